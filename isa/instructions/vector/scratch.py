"""A marker for the temporary space that a routine of the vendor's library has overwritten."""

from ascemu.isa.fault import Fault
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import Access, Field, Form, Instruction, Plan, ScalarWork
from ascemu.isa.record import JUNK


def _spoil(form: Form) -> Plan:
    if form.operands[0].space is not Space.UB:
        raise Fault("dtype", "spoil: dst must be in UB")
    # The checker orders it as a write of the vector pipe. It is timed as no cycles of scalar work.
    return Plan(form, Pipe.V, ScalarWork("cycles"), (Access(0, JUNK, 0, form["bytes"]),), (1,))


SPOIL = Instruction(
    "spoil",
    (),
    "marks bytes of UB as garbage, as a high-level call leaves its temporary space; it takes no time",
    Pipe.V,
    ("dst",),
    (Field("bytes", (1 << 20) - 1, 1),),
    _spoil,
)
