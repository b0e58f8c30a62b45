"""DataCopyPad: bursts of any number of bytes between GM and UB. In UB each burst takes whole blocks."""

from __future__ import annotations

from math import prod

from ascemu.isa.arch import SPECS, Feature, archs_with
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import ATOMIC_MODE, check_whole_elements
from ascemu.isa.instructions.move.paths import WHOLE_BYTES, alignment_of, path_of, unchanged, whole_blocks
from ascemu.isa.instructions.move.plain import BLOCK_COUNT
from ascemu.isa.instructions.move.segments import PAD, SPREAD, UNSPECIFIED, Segment, Step, call_for, require_disjoint
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.plan import Field, Form, Immediate, Instruction, MoveWork, Plan

_ARCHS = archs_with(Feature.PADDED_COPY)
_WIDEST_GAP = max(spec.most_gm_gap for spec in SPECS.values())
_BURSTS = (
    BLOCK_COUNT,
    Field("block_len", (1 << 21) - 1, mend="it counts bytes"),
    # The widest that any architecture takes; `_gap` applies each one's own limits.
    Field("src_stride", _WIDEST_GAP, -(1 << 21) + 1),
    Field("dst_stride", _WIDEST_GAP),
)


def _gap(form: Form, name: str, space: Space) -> int:
    """The bytes between two bursts. Only the 950 can step back in a GM source, to read a burst again."""
    high = form.spec.most_gm_gap if space is Space.GM else form.spec.most_ub_gap
    low = -form["block_len"] if space is Space.GM and form.spec.has(Feature.BACKWARD_GM_GAP) else 0
    unit = "bytes" if space is Space.GM else "32-byte blocks"
    gap = Field(name, high, low, f"it is the gap between bursts in {space.name}, in {unit}")
    return gap.checked(form[name], "DataCopyPad") * (1 if space is Space.GM else BLOCK_BYTES)


def _burst_bytes(form: Form) -> int:
    dtype, length = form.operands[0].dtype, form["block_len"]
    if length % dtype.sizeof():
        raise Fault(
            "field-range",
            f"DataCopyPad: block_len is {length} bytes, which is no whole number of {dtype.name} elements; "
            f"multiply the element count by {dtype.sizeof()}",
        )
    return length


def _loops(form: Form) -> tuple[Step, ...]:
    """The loops of the loop mode, in the instructions that have them."""
    if "loop1_size" not in form.fields:
        return ()
    on_chip = "src" if form.operands[0].space is Space.GM else "dst"
    for name in (f"loop1_{on_chip}_stride", f"loop2_{on_chip}_stride"):
        if Field(name, (1 << 21) - 1).checked(form[name], "SetLoopModePara") % BLOCK_BYTES:
            raise Fault("misaligned", f"SetLoopModePara: {name} is {form[name]}, but in UB it must be a multiple of 32")
    return tuple(Step(*(form[f"loop{n}_{name}"] for name in ("size", "dst_stride", "src_stride"))) for n in (1, 2))


def _compact_in(form: Form, bursts: Step, length: int, loops: tuple[Step, ...]) -> list[Segment]:
    """The data, and then the one pad at its end."""
    end = bursts.times * length
    filler = PAD if form["has_pad_value"] else UNSPECIFIED
    return [
        Segment(length, (bursts._replace(dst=length), *loops)),
        Segment(whole_blocks(end) - end, loops, filler, end),
    ]


def _padded_in(form: Form, bursts: Step, length: int, loops: tuple[Step, ...]) -> list[Segment]:
    """The data, and then the pads on the left and on the right of each burst."""
    size = form.operands[0].dtype.sizeof()
    left, right = (
        Field(side, BLOCK_BYTES // size, mend="a pad is at most 32 bytes").checked(form[side], "DataCopyPad") * size
        for side in ("left_padding", "right_padding")
    )
    row = whole_blocks(left + length + right)
    steps = (bursts._replace(dst=row + _gap(form, "dst_stride", Space.UB)), *loops)
    filler = SPREAD if not left and not right else PAD if form["has_pad_value"] else UNSPECIFIED
    pads = [Segment(left, steps, filler), Segment(row - left - length, steps, filler, dst=left + length)]
    return [Segment(length, steps, dst=left), *pads]


def _plan_in(form: Form) -> Plan:
    loops, length = _loops(form), _burst_bytes(form)
    _, target = path_of(form, [(Space.GM, Space.UB), (Space.GM, Space.L1)] if loops else [(Space.GM, Space.UB)])
    bursts = Step(form["block_count"], 0, length + _gap(form, "src_stride", Space.GM))
    compact = form.fields.get("compact")
    data, *pads = (_compact_in if compact else _padded_in)(form, bursts, length, loops)
    work = MoveWork(Space.GM, target, prod(step.times for step in data.steps) if length else 0, length, "pad")
    if not work.bursts:
        return Plan(form, Pipe.MTE2, work)
    written = segments = [data, *(pad for pad in pads if pad.length)]
    if not compact and pads[0].kind != UNSPECIFIED:
        written = [Segment(sum(segment.length for segment in segments), data.steps)]
    if loops:
        require_disjoint(written, "DataCopyPad")
    accesses = (*(segment.written() for segment in written), data.read())
    call = call_for(segments, form.operands[0].dtype.sizeof())
    return Plan(form, Pipe.MTE2, work, accesses, alignment_of(form, 1), call)


def _plan_out(form: Form) -> Plan:
    path_of(form, [(Space.UB, Space.GM)])
    length, atomic, loops = _burst_bytes(form), form["atomic"], _loops(form)
    check_whole_elements(atomic, length, "DataCopyPad")
    row = length if form.fields.get("compact") else whole_blocks(length) + _gap(form, "src_stride", Space.UB)
    data = Segment(length, (Step(form["block_count"], length + _gap(form, "dst_stride", Space.GM), row), *loops))
    work = MoveWork(Space.UB, Space.GM, prod(step.times for step in data.steps) if length else 0, length, "pad")
    if not work.bursts:
        return Plan(form, Pipe.MTE3, work)
    if loops and not atomic:
        require_disjoint([data], "DataCopyPad")
    accesses = (data.written(atomic), data.read())
    return Plan(form, Pipe.MTE3, work, accesses, alignment_of(form, 1), call_for([data], atomic=atomic))


_PADS = (
    Field("left_padding", BLOCK_BYTES, mend="a pad is at most 32 bytes"),
    Field("right_padding", BLOCK_BYTES, mend="a pad is at most 32 bytes"),
    Field("has_pad_value", 1),
)
_SINCE_3510 = (
    Field("compact", 1),
    *(Field(f"loop{number}_size", (1 << 21) - 1) for number in (1, 2)),
    *(Field(f"loop{number}_{side}_stride", _WIDEST_GAP) for number in (1, 2) for side in ("src", "dst")),
)
NO_LOOPS = (1, 1, 0, 0, 0, 0)

PAD_IN = Instruction(
    "mov_pad_in",
    ("DataCopyPad",),
    "copies bursts of any length from GM to UB, padding each to whole 32-byte blocks",
    Pipe.MTE2,
    ("dst", "src"),
    (*_BURSTS, *_PADS),
    _plan_in,
    unchanged(WHOLE_BYTES, _ARCHS),
    immediate=Immediate("padding_value", 0),
)
PAD_OUT = Instruction(
    "mov_pad_out",
    ("DataCopyPad",),
    "copies bursts of any length from UB to GM",
    Pipe.MTE3,
    ("dst", "src"),
    (*_BURSTS, ATOMIC_MODE),
    _plan_out,
    unchanged(WHOLE_BYTES, _ARCHS),
)
PAD_IN_V2 = Instruction(
    "mov_pad_in_v2",
    ("DataCopyPad",),
    "as mov_pad_in, also to L1, inside two loops, and with `compact` padding only the end",
    Pipe.MTE2,
    ("dst", "src"),
    (*_BURSTS, *_PADS, *_SINCE_3510),
    _plan_in,
    unchanged(WHOLE_BYTES, archs_with(Feature.STRIDED_COPIES)),
    immediate=Immediate("padding_value", 0),
)
PAD_OUT_V2 = Instruction(
    "mov_pad_out_v2",
    ("DataCopyPad",),
    "as mov_pad_out, inside two loops, and with `compact` from bursts that adjoin in UB",
    Pipe.MTE3,
    ("dst", "src"),
    (*_BURSTS, ATOMIC_MODE, *_SINCE_3510),
    _plan_out,
    unchanged(WHOLE_BYTES, archs_with(Feature.STRIDED_COPIES)),
)
SET_PAD_VALUE = Instruction(
    "set_mov_pad_val",
    ("SetPadValue",),
    "sets the value with which DataCopyPad pads when it is given none",
    Pipe.S,
    (),
    (),
    SET_REGISTER.plan,
    dict.fromkeys(_ARCHS, ()),
)
