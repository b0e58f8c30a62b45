"""DataCopyPad: bursts of any number of bytes between GM and UB. In UB each burst takes whole blocks."""

from __future__ import annotations

from ascemu.isa.arch import SPECS, Feature, archs_with
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import ATOMIC_MODE, check_whole_elements
from ascemu.isa.instructions.move.paths import WHOLE_BYTES, alignment_of, path_of, unchanged, whole_blocks
from ascemu.isa.instructions.move.plain import BLOCK_COUNT
from ascemu.isa.instructions.move.segments import PAD, SPREAD, UNSPECIFIED, Segment, Step, call_for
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


def _plan_in(form: Form) -> Plan:
    path_of(form, [(Space.GM, Space.UB)])
    size, length, bursts = form.operands[0].dtype.sizeof(), _burst_bytes(form), form["block_count"]
    left, right = (
        Field(side, BLOCK_BYTES // size, mend="a pad is at most 32 bytes").checked(form[side], "DataCopyPad") * size
        for side in ("left_padding", "right_padding")
    )
    row = whole_blocks(left + length + right)
    steps = (Step(bursts, row + _gap(form, "dst_stride", Space.UB), length + _gap(form, "src_stride", Space.GM)),)
    work = MoveWork(Space.GM, Space.UB, bursts if length else 0, length, "pad")
    if not work.bursts:
        return Plan(form, Pipe.MTE2, work)
    filler = SPREAD if not left and not right else PAD if form["has_pad_value"] else UNSPECIFIED
    data = Segment(length, steps, dst=left)
    pads = [Segment(left, steps, filler), Segment(row - left - length, steps, filler, dst=left + length)]
    segments = [data, *(pad for pad in pads if pad.length)]
    written = segments if filler == UNSPECIFIED else [Segment(row, steps)]
    accesses = (*(segment.written() for segment in written), data.read())
    return Plan(form, Pipe.MTE2, work, accesses, alignment_of(form, 1), call_for(segments, size))


def _plan_out(form: Form) -> Plan:
    path_of(form, [(Space.UB, Space.GM)])
    length, bursts, atomic = _burst_bytes(form), form["block_count"], form["atomic"]
    check_whole_elements(atomic, length, "DataCopyPad")
    dst_gap, src_gap = _gap(form, "dst_stride", Space.GM), _gap(form, "src_stride", Space.UB)
    work = MoveWork(Space.UB, Space.GM, bursts if length else 0, length, "pad")
    if not work.bursts:
        return Plan(form, Pipe.MTE3, work)
    data = Segment(length, (Step(bursts, length + dst_gap, whole_blocks(length) + src_gap),))
    accesses = (data.written(atomic), data.read())
    return Plan(form, Pipe.MTE3, work, accesses, alignment_of(form, 1), call_for([data], atomic=atomic))


PAD_IN = Instruction(
    "mov_pad_in",
    ("DataCopyPad",),
    "copies bursts of any length from GM to UB, padding each to whole 32-byte blocks",
    Pipe.MTE2,
    ("dst", "src"),
    (
        *_BURSTS,
        Field("left_padding", BLOCK_BYTES, mend="a pad is at most 32 bytes"),
        Field("right_padding", BLOCK_BYTES, mend="a pad is at most 32 bytes"),
        Field("has_pad_value", 1),
    ),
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
