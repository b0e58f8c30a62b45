"""The scalar unit's own instructions. Loads and GM stores get their values from the engine's scalar port."""

from enum import IntEnum

from ascemu.isa import native
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.native import i64, memmove
from ascemu.isa.plan import Access, Call, Field, Form, Immediate, Instruction, Plan, ScalarWork
from ascemu.isa.record import DONE, POINTER, READ, SCALAR, WRITE

CACHE_LINE_BYTES = 64


@native.entry
def _store_immediate(params: int, frame: int) -> int:
    memmove(i64(frame)[POINTER], frame + 8 * SCALAR, i64(params)[0])
    return DONE


def _element(form: Form, mode: int) -> Plan:
    (place,) = form.operands
    if place.space not in (Space.GM, Space.UB):
        raise Fault("dtype", f"{form.instruction.name}: the scalar unit reaches only GM and UB, not {place.space.name}")
    size = place.dtype.sizeof()
    work = ScalarWork(f"{place.space.name.lower()}_{'load' if mode == READ else 'store'}")
    call = Call(_store_immediate, (size,)) if mode == WRITE and place.space is Space.UB else None
    return Plan(form, Pipe.S, work, (Access(0, mode, 0, size),), (size,), call)


_CACHED = Field("cached", 1)

LOAD = Instruction(
    "load", ("GetValue",), "reads one element of UB or GM", Pipe.S, ("src",), (_CACHED,), lambda f: _element(f, READ)
)
STORE = Instruction(
    "store",
    ("SetValue",),
    "writes one element of UB or GM",
    Pipe.S,
    ("dst",),
    (_CACHED,),
    lambda f: _element(f, WRITE),
    immediate=Immediate("value", 0),
)
CACHE_FLUSH = Instruction(
    "dcci",
    ("DataCacheCleanAndInvalid",),
    "writes back and drops a line of the scalar data cache, or all of it",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, ScalarWork("cache_flush")),
)
SET_REGISTER = Instruction(
    "set_spr",
    (),
    "writes or reads a special register: mask, atomic mode, pad value and the like",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, ScalarWork("register")),
)
SPIN = Instruction(
    "scalar",
    (),
    "stands for scalar arithmetic that takes a given number of cycles",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, ScalarWork("cycles")),
    immediate=Immediate("cycles", high=(1 << 32) - 1),
)


class Routine(IntEnum):
    """Compiled scalar code whose cost is the chip figure of the same name, such as `scalar.matmul_step`."""

    MATMUL_START = 0
    MATMUL_START_CONSTANT = 1  # with a tiling that is known at compile time
    MATMUL_STEP = 2
    MATMUL_STEP_CONSTANT = 3
    MATMUL_LOAD = 4
    MATMUL_MESSAGE = 5
    UB_LOAD = 6  # a read whose value the emulator has no need of


ROUTINE = Instruction(
    "routine",
    (),
    "stands for a given number of runs of scalar code whose cost the chip file gives",
    Pipe.S,
    (),
    (Field.of("routine", Routine),),
    lambda form: Plan(form, Pipe.S, ScalarWork(Routine(form["routine"]).name.lower(), counted=True)),
    immediate=Immediate("runs", high=(1 << 32) - 1),
)
