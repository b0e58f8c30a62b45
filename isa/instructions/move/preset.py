"""Not an instruction of the chip: how a test puts its inputs straight into a memory that no copy reaches."""

from ascemu.isa.instructions.move.segments import Segment, call_for
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import Field, Form, Instruction, Plan, ScalarWork


def _plan(form: Form) -> Plan:
    data = Segment(form["bytes"])
    return Plan(form, Pipe.S, ScalarWork("register"), (data.written(), data.read()), (1, 1), call_for([data]))


PRESET = Instruction(
    "preset",
    (),
    "not on the chip: the test bench's way to place an input in any on-chip memory",
    Pipe.S,
    ("dst", "src"),
    (Field("bytes", 1 << 30, 1),),
    _plan,
)
