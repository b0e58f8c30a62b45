"""LoadData 3D: a window of the matrix that unrolls an NC1HWC0 feature map for convolution.

The matrix has a row for each output pixel. Its columns run over channel groups, then filter rows, filter columns, and
the channels of a group. The plan works out where each piece comes from, so the loop only gathers and transposes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.loads import LOADABLE
from ascemu.isa.instructions.cube.rules import FRACTAL_BYTES, FRACTAL_ROWS, UINT16_MAX, round_up
from ascemu.isa.instructions.cube.simd import transposer
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
from ascemu.isa.native import i64, memmove
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, MoveWork, Plan
from ascemu.isa.record import DONE, POINTER, READ, SCALAR, SCRATCH, WRITE

Indices = NDArray[np.int64]

_PADDING = -1  # in place of a source offset
_LARGEST_LOAD = 1 << 20  # far beyond any L0A, and small enough to plan
_TURNS = {8: transposer(32, 32, 8), 16: transposer(16, 16, 16), 32: transposer(8, 16, 32)}


class _Job(NamedTuple):
    """The loop's first parameters. Each piece's offset in the source follows."""

    runs: int  # of fractals that lie side by side in the target
    run_step: int  # bytes
    pieces: int  # in one run
    piece: int  # bytes
    pad_mask: int  # 0 for the shadow, in which padding counts as written


_job_at = native.struct(native.words(*_Job._fields))
_JOB_BYTES = 8 * len(_Job._fields)


@cache
def _loop(turned_bits: int) -> native.Entry:
    turn = _TURNS[turned_bits or 16]
    square = 2 * FRACTAL_BYTES if turned_bits == 8 else FRACTAL_BYTES

    def gather(params: int, frame: int) -> int:
        job, offsets, words = _job_at(params, 0), i64(params + _JOB_BYTES), i64(frame)
        pieces, piece, source, padding = job.pieces, job.piece, words[POINTER + 1], words[SCRATCH]
        for index in range(BLOCK_BYTES // 8):
            i64(padding)[index] = words[SCALAR] & job.pad_mask
        for run in range(job.runs):
            target = words[POINTER] + run * job.run_step
            for index in range(pieces):
                offset = offsets[run * pieces + index]
                origin = padding if offset == _PADDING else source + offset
                if piece == BLOCK_BYTES:  # a constant size compiles to one move
                    memmove(target + index * BLOCK_BYTES, origin, BLOCK_BYTES)
                else:
                    memmove(target + index * piece, origin, piece)
            if turned_bits:
                for index in range(pieces * piece // square):
                    turn(target + index * square, target + index * square)
        return DONE

    return native.entry(gather)


@dataclass(frozen=True)
class _Axis:
    """How the filter slides along the height or the width."""

    size: int
    before: int
    stride: int
    taps: int
    dilation: int
    outputs: int

    @staticmethod
    def of(form: Form, side: str, before: int, after: int) -> _Axis:
        size, stride, dilation = form[f"l1_{side}"], form[f"stride_{side}"], form[f"dilation_filter_{side}"]
        taps = form[f"filter_{side}"] + 256 * form[f"filter_size_{side}"]
        reach, padded = (taps - 1) * dilation + 1, size + before + after
        if size and taps and (reach > padded or not stride):
            raise Fault(
                "field-range",
                f"LoadData: filter_{side} spans {reach} with stride_{side} {stride} over a padded l1_{side} of "
                f"{padded}; the filter must fit and the stride be at least 1",
            )
        return _Axis(size, before, stride, taps, dilation, (padded - reach) // max(stride, 1) + 1)

    def position(self, output: Indices, tap: Indices) -> Indices:
        return output[:, None] * self.stride + tap * self.dilation - self.before


def _window(form: Form, axis: str, total: int, unit: int, whole: int, step: int) -> Indices:
    """The matrix's rows (`axis` "m") or columns ("k") that are loaded, `step` apart and filled up to `whole`."""
    start, extension = form[f"{axis}_start_pt"], form[f"{axis}_extension"]
    repeats = form["repeat_time"] if form["repeat_mode"] == "mk".index(axis) else 1
    starts = start + np.arange(repeats) * form["repeat_stride"] * unit
    end = int(starts[-1]) + extension
    what = f"LoadData: {axis}_start_pt {start} and {axis}_extension {extension}"
    if end > round_up(total, max(unit, FRACTAL_ROWS)):
        side = "output pixels" if axis == "m" else "columns (channels × filter taps)"
        raise Fault("out-of-bounds", f"{what} reach {end}, but the feature map unrolls to {total} {side}")
    any_length = end > (total - 1) // unit * unit or (axis == "m" and form.operands[1].dtype.bits == 32)
    if (axis == "k" and start % unit) or (extension % unit and not any_length):
        raise Fault("misaligned", f"{what} must be multiples of {unit}; only the last fractal may be cut short")
    within = np.arange(0, round_up(extension, whole), step)
    indices = starts[:, None] + within
    return np.where((within < extension) & (indices < total), indices, _PADDING).ravel()


def _source_offsets(form: Form, down: _Axis, across: _Axis, rows: Indices, columns: Indices) -> Indices:
    """The byte offset in L1 of each chosen row and column. Channels left over from whole groups are packed."""
    dtype, taps = form.operands[1].dtype, down.taps * across.taps
    width = rules.block_elements(dtype)
    groups, left_over = divmod(form["channel_size"], width)
    group = np.minimum(columns // (taps * width), groups)
    channels = np.where(group < groups, width, max(left_over, 1))
    tap, channel = np.divmod(columns - group * taps * width, channels)
    y = down.position(rows // across.outputs, tap // across.taps)
    x = across.position(rows % across.outputs, tap % across.taps)
    inside = (y >= 0) & (y < down.size) & (x >= 0) & (x < across.size) & (rows[:, None] >= 0) & (columns >= 0)
    elements = group * down.size * across.size * width + (y * across.size + x) * channels + channel
    return np.where(inside, elements * dtype.bits // 8, _PADDING)


def _reads(offsets: Indices, piece: int) -> Iterator[Access]:
    """The pieces as runs, with equal runs at an equal distance folded into one access."""
    used = np.sort(offsets[offsets != _PADDING])
    if not used.size:
        return
    used = used[np.r_[True, used[1:] != used[:-1]]]
    breaks = np.flatnonzero(np.diff(used) != piece) + 1
    starts = used[np.r_[0, breaks]]
    lengths, steps = np.diff(np.r_[0, breaks, used.size]) * piece, np.diff(starts).tolist()
    runs = zip(starts.tolist(), lengths.tolist(), steps + (steps[-1:] or [0]), strict=True)
    for (length, step), alike in groupby(runs, key=lambda run: run[1:]):
        first, *others = alike
        yield Access(1, READ, first[0], length, ((1 + len(others), step),))


def _piece_elements(form: Form, turned: bool) -> int:
    """The elements that always move together, after checking the type and channel rules."""
    dst, src = form.operands
    if turned and src.dtype.bits < 16 and not form.spec.has(Feature.LOAD_3D_TURNS_BYTES):
        raise Fault(
            "dtype",
            f"LoadData 3D cannot transpose {src.dtype}{', which a load into L0B does' * (dst.space is Space.L0B)}; "
            "use LoadDataWithTranspose",
        )
    width = rules.block_elements(src.dtype)
    allowed = [count for count in (4, 8, 16, 32) if count < width and count * src.dtype.bits >= 32]
    left_over = form["channel_size"] % width
    if left_over and left_over not in allowed:
        raise Fault(
            "field-range",
            f"LoadData: channel_size is {form['channel_size']}, but for {src.dtype} it must be a multiple of {width} "
            f"plus 0, {', '.join(map(str, allowed))}; pad the channels",
        )
    return left_over or width


def _plan(form: Form) -> Plan:
    alignment = rules.check_operands(form, (Space.L0A, Space.L0B), (Space.L1,))
    dst, dtype = form.operands[0], form.operands[1].dtype
    turned = dst.space is Space.L0B or bool(form["en_transpose"])
    step, width = _piece_elements(form, turned), rules.block_elements(dtype)
    if not isinstance(form["pad_list"], tuple) or len(form["pad_list"]) != 4:
        raise Fault("dtype", f"LoadData: pad_list must be [left, right, top, bottom], not {form['pad_list']}")
    if form["dst_stride"]:
        form.spec.require(Feature.NZ_IN_L0A, "LoadData 3D's dst_stride")
    left, right, top, bottom = form["pad_list"]
    down, across = _Axis.of(form, "h", top, bottom), _Axis.of(form, "w", left, right)
    depth = form["channel_size"] * down.taps * across.taps
    size = form["m_extension"] * form["k_extension"] * form["repeat_time"] * dtype.bits // 8
    if not (
        down.size and across.size and depth and form["m_extension"] and form["k_extension"] and form["repeat_time"]
    ):
        return Plan(form, Pipe.MTE1, MoveWork(Space.L1, dst.space, 0, FRACTAL_BYTES, "load3d"))
    if size > _LARGEST_LOAD:
        raise Fault(
            "capacity", f"LoadData: the window takes {size} bytes, far more than {dst.space.name} holds; tile it"
        )

    # Before it is transposed, what turns as one is this much of the matrix.
    height, length = (width, max(width, FRACTAL_ROWS)) if turned else (FRACTAL_ROWS, width)
    k_first = dst.space is Space.L0B or form.spec.has(Feature.NZ_IN_L0A)  # the target's outer axis is K
    whole_rows = height if k_first else FRACTAL_ROWS
    rows = _window(form, "m", down.outputs * across.outputs, FRACTAL_ROWS, whole_rows, 1)
    columns = _window(form, "k", depth, width, length, step)
    offsets = _source_offsets(form, down, across, rows, columns)
    tiles = offsets.reshape(len(rows) // height, height, -1, length // step)
    ordered = tiles.transpose((0, 2, 1, 3) if turned == k_first else (2, 0, 1, 3))

    runs, piece = len(ordered), step * dtype.bits // 8
    run_bytes = ordered[0].size * piece
    run_step = form["dst_stride"] * FRACTAL_BYTES or run_bytes
    if runs > 1 and run_step < run_bytes:
        raise Fault(
            "overlap",
            f"LoadData: a column of the result is {run_bytes // FRACTAL_BYTES} fractals, but dst_stride is "
            f"{form['dst_stride']}, so the columns overlap",
        )
    job, table = _Job(runs, run_step, ordered[0].size, piece, pad_mask=-1), ordered.ravel().tolist()
    loop = _loop(dtype.bits if turned else 0)
    call, shadow = Call(loop, (*job, *table)), Call(loop, (*job._replace(pad_mask=0), *table))
    accesses = (Access(0, WRITE, 0, run_bytes, ((runs, run_step),)).merged(), *_reads(offsets, piece))
    work = MoveWork(Space.L1, dst.space, runs * run_bytes // FRACTAL_BYTES, FRACTAL_BYTES, "load3d")
    return Plan(form, Pipe.MTE1, work, accesses, alignment, call, shadow)


def _sides(name: str, high: int) -> tuple[Field, Field]:
    return Field(f"{name}_w", high), Field(f"{name}_h", high)


# The fields that the instruction holds itself; the others come from registers.
WINDOW_FIELDS = (
    *(Field(name, UINT16_MAX) for name in ("channel_size", "k_extension", "m_extension", "k_start_pt")),
    Field("m_start_pt", 32767),
    *_sides("stride", 63),
    *_sides("filter", 255),
    *_sides("dilation_filter", 255),
    *_sides("filter_size", 1),
    Field("en_transpose", 1),
)

LOAD_3D = Instruction(
    "load3d",
    ("LoadData", "LoadDataWithStride"),
    "unrolls part of a feature map in L1 into a matrix in L0A or L0B; the immediate holds 8 bytes of padding",
    Pipe.MTE1,
    ("dst", "src"),
    (
        *_sides("l1", 32767),
        Field("pad_list", 255),
        Field("repeat_time", 255),
        Field("repeat_stride", UINT16_MAX),
        Field("repeat_mode", 1),
        *WINDOW_FIELDS,
        Field("dst_stride", UINT16_MAX),
    ),
    _plan,
    LOADABLE,
)
