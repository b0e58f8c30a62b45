"""The 950's copies that move single elements: NDDMA into UB, and column-major matrices into L1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ascemu.isa.arch import Feature, archs_with
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.fractal import TO_NZ_FIELDS, UP_TO_32_BITS
from ascemu.isa.instructions.move.paths import WHOLE_BYTES, alignment_of, path_of, unchanged, whole_blocks
from ascemu.isa.instructions.move.segments import COPY, PAD, ZERO, Segment, Step, call_for, require_disjoint
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.plan import Field, Form, Immediate, Instruction, MoveWork, Plan

MAX_DIMS = 5
_STEPS = 3  # that one segment has
_LARGEST_COPY = 1 << 20  # far beyond any UB or L1, and small enough to plan
_SMALL_COLUMN = 4  # elements
_ARCHS = archs_with(Feature.STRIDED_COPIES)


def _segments(size: int, steps: Sequence[Step], kind: int = COPY, dst: int = 0, src: int = 0) -> Iterator[Segment]:
    """Any number of loops around one element, as few segments."""
    if not all(step.times for step in steps):
        return
    loops = []
    for step in sorted((step for step in steps if step.times > 1), key=lambda step: step.dst):
        if step.dst == size and (kind != COPY or step.src == size):
            size *= step.times
        else:
            loops.append(step)
    loops.sort(key=lambda step: -step.times)
    inner, outer = tuple(loops[:_STEPS]), loops[_STEPS:]
    for turn in product(*(range(step.times) for step in outer)):
        places = list(zip(turn, outer, strict=True))
        yield Segment(
            size,
            inner,
            kind,
            dst + sum(i * step.dst for i, step in places),
            src + sum(i * step.src for i, step in places),
        )


def _plan_of(form: Form, segments: list[Segment], reads: list[Segment], style: str) -> Plan:
    target, size = form.operands[0].space, form.operands[0].dtype.sizeof()
    if not reads:
        return Plan(form, Pipe.MTE2, MoveWork(Space.GM, target, 0, 0, style))
    require_disjoint(segments, "DataCopy")
    read = [each.read().merged() for each in reads]
    bursts = sum(each.size // each.length for each in read)
    work = MoveWork(Space.GM, target, bursts, sum(each.size for each in read) // bursts, style)
    written = [each.written().merged() for each in segments]
    return Plan(form, Pipe.MTE2, work, (*written, *read), alignment_of(form, 1), call_for(segments, size))


def _require_plannable(form: Form, elements: int) -> None:
    target = form.operands[0]
    if elements * target.dtype.sizeof() > _LARGEST_COPY:
        raise Fault("capacity", f"DataCopy: {elements} elements are far more than {target.space.name} holds; tile them")


class _Zone(NamedTuple):
    """The left pad, the data or the right pad along one dimension. Offsets are in bytes."""

    step: Step
    dst: int
    src: int
    is_pad: bool


def _zones(size: int, src_stride: int, dst_stride: int, length: int, left: int, right: int) -> list[_Zone]:
    """A pad reads the nearest element, over and over."""
    src, dst = src_stride * size, dst_stride * size
    zones = [
        _Zone(Step(length, dst, src), left * dst, 0, False),
        _Zone(Step(left, dst, 0), 0, 0, True),
        _Zone(Step(right, dst, 0), (left + length) * dst, (length - 1) * src, True),
    ]
    return [zone for zone in zones if zone.step.times]


def _plan_nddma(form: Form) -> Plan:
    path_of(form, [(Space.GM, Space.UB)])
    dtype, lists = form.operands[0].dtype, [form[field.name] for field in _LOOPS]
    lengths = {len(each) if isinstance(each, tuple) else 0 for each in lists}
    if len(lengths) > 1 or not 1 <= min(lengths) <= MAX_DIMS:
        raise Fault("field-range", f"DataCopy: NdDmaLoopInfo's lists must all have one length, from 1 to {MAX_DIMS}")
    if form["nearest"] and dtype.bits == 64:
        raise Fault("dtype", f"DataCopy: {dtype} cannot be padded with the nearest value; pad it with 0")
    dims = list(zip(*lists, strict=True))
    _require_plannable(form, prod(length + left + right for _, _, length, left, right in dims))
    segments: list[Segment] = []
    reads: list[Segment] = []
    for box in product(*(_zones(dtype.sizeof(), *dim) for dim in dims)) if all(form["loop_size"]) else ():
        is_pad = any(zone.is_pad for zone in box)
        kind = PAD if is_pad and not form["nearest"] else COPY
        corner = (sum(zone.dst for zone in box), sum(zone.src for zone in box))
        found = list(_segments(dtype.sizeof(), [zone.step for zone in box], kind, *corner))
        segments += found
        reads += [] if is_pad else found
    return _plan_of(form, segments, reads, "pad")


def _plan_to_nz(form: Form, by_columns: bool) -> Plan:
    """A row's last block is filled up with zeros. With `small_c0` a row takes four elements, and not a block."""
    path_of(form, [(Space.GM, Space.L1)])
    size, count, rows, depth = form.operands[0].dtype.sizeof(), form["nd_num"], form["n_value"], form["d_value"]
    _require_plannable(form, count * rows * depth)
    small = form.fields.get("small_c0", True)
    if small and depth > _SMALL_COLUMN:
        raise Fault("field-range", f"DataCopy: enable_small_c0 needs a d_value of at most {_SMALL_COLUMN}, not {depth}")
    width = _SMALL_COLUMN if small else BLOCK_BYTES // size
    pitch, column_bytes = form["src_d_value"] * size, form["dst_nz_c0_stride"] * BLOCK_BYTES
    down, across = (size, pitch) if by_columns else (pitch, size)
    each_row = Step(rows, width * size if small else form["dst_nz_n_stride"] * BLOCK_BYTES, down)
    each_matrix = Step(count, form["dst_nz_matrix_stride"] * size, form["src_nd_matrix_stride"] * size)
    whole, tail = divmod(depth, width)
    outer, edge = [each_row, each_matrix], whole * column_bytes
    data = [
        *_segments(size, [Step(width, size, across), Step(whole, column_bytes, width * across), *outer]),
        *_segments(size, [Step(tail, size, across), *outer], COPY, edge, whole * width * across),
    ]
    zeros = list(_segments(size, [Step(-depth % width, size, 0), *outer], ZERO, edge + tail * size))
    if small:
        end = rows * width * size
        zeros += _segments(1, [Step(whole_blocks(end) - end, 1, 0), each_matrix], ZERO, end)
    return _plan_of(form, data + zeros, data, "nd2nz")


_LOOPS = (
    Field("loop_src_stride", (1 << 40) - 1),
    Field("loop_dst_stride", (1 << 20) - 1),
    Field("loop_size", (1 << 20) - 1),
    Field("loop_lp_size", 255),
    Field("loop_rp_size", 255),
)

NDDMA = Instruction(
    "mov_nddma",
    ("DataCopy",),
    "copies up to five dimensions from GM to UB, each with its own strides in elements and its own pads",
    Pipe.MTE2,
    ("dst", "src"),
    (*_LOOPS, Field("nearest", 1)),
    _plan_nddma,
    unchanged(WHOLE_BYTES, _ARCHS),
    immediate=Immediate("constant_value", 0),
)
DN_TO_NZ = Instruction(
    "mov_dn2nz",
    ("DataCopy",),
    "copies column-major matrices from GM to L1 as columns of 32-byte blocks, zero-filling the last column",
    Pipe.MTE2,
    ("dst", "src"),
    (*TO_NZ_FIELDS, Field("small_c0", 1)),
    lambda form: _plan_to_nz(form, by_columns=True),
    unchanged(UP_TO_32_BITS, _ARCHS),
)
ND_TO_SMALL_NZ = Instruction(
    "mov_nd2nz_small",
    ("DataCopy",),
    "copies row-major matrices of up to four columns from GM to L1, padding each row to four elements",
    Pipe.MTE2,
    ("dst", "src"),
    TO_NZ_FIELDS,
    lambda form: _plan_to_nz(form, by_columns=False),
    unchanged(UP_TO_32_BITS, _ARCHS),
)
