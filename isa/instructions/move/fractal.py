"""DataCopy between row-major matrices (ND) in GM and the cube's columns of 32-byte blocks (NZ)."""

from __future__ import annotations

import math

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float32, int4
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.atomics import ATOMIC_MODE
from ascemu.isa.instructions.move.paths import WHOLE_BYTES, alignment_of, path_of, unchanged, whole_blocks
from ascemu.isa.instructions.move.segments import ZERO, Segment, Step, call_for
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Field, Form, Instruction, MoveWork, Plan

_NZ_COLUMN = 16
_BAND_ROWS = 16
_LONGEST_STRIDE = (1 << 40) - 1
_SHORT_STRIDES = (
    Field("d_value", 65535),
    Field("src_nd_matrix_stride", 65535, mend="copy the matrices one by one"),
    Field("src_d_value", 65535, 1, mend="for longer rows, copy them one by one"),
)


def _column_bytes(form: Form) -> int:
    """A column is one block wide, except that the A2 library copies float32 to UB sixteen elements at a time."""
    dst = form.operands[0]
    wide = dst.space is Space.UB and dst.dtype is float32 and form.spec.has(Feature.WIDE_FLOAT_COLUMNS)
    return 2 * BLOCK_BYTES if wide else BLOCK_BYTES


def _check_layout(form: Form, columns: int, matrix_bytes: int) -> None:
    column_stride, row_stride = form["dst_nz_c0_stride"], form["dst_nz_n_stride"]
    common = math.gcd(column_stride, row_stride)
    if _column_bytes(form) > BLOCK_BYTES * row_stride and form["n_value"] > 1 and form["d_value"] > 8:
        raise Fault(
            "overlap",
            f"DataCopy with Nd2NzParams: on {form.arch.chips} a float32 column in UB is 16 elements, two blocks, "
            "wide, so rows one block apart overlap; double dst_nz_n_stride and dst_nz_c0_stride",
        )
    if column_stride // common < form["n_value"] and row_stride // common < columns:
        raise Fault(
            "overlap",
            f"DataCopy with Nd2NzParams: {form['n_value']} rows {row_stride} blocks apart run into the next column, "
            f"which starts {column_stride} blocks on; make dst_nz_c0_stride at least the rows times dst_nz_n_stride",
        )
    if form["nd_num"] > 1 and matrix_bytes % BLOCK_BYTES:
        raise Fault(
            "misaligned",
            f"DataCopy with Nd2NzParams: dst_nz_matrix_stride is {matrix_bytes} bytes, but each matrix must start "
            "on a 32-byte block",
        )


def _in_bands(data: Segment) -> list[Segment]:
    """The same copy a few rows at a time, which fills whole lines of the host's cache on both sides."""
    if len(data.steps) < 3 or data.steps[2].times > 1:
        return [data]
    columns, rows, _ = data.steps
    bands, rest = divmod(rows.times, _BAND_ROWS)
    band = Step(bands, _BAND_ROWS * rows.dst, _BAND_ROWS * rows.src)
    last = Segment(data.length, (rows._replace(times=rest), columns), dst=bands * band.dst, src=bands * band.src)
    return [Segment(data.length, (rows._replace(times=_BAND_ROWS), columns, band)), *[last] * bool(rest)]


def _plan_to_nz(form: Form) -> Plan:
    _, target = path_of(form, [(Space.GM, Space.L1), (Space.GM, Space.UB)])
    if not form.spec.has(Feature.LONG_ND_ROWS):
        for field in _SHORT_STRIDES:
            field.checked(form[field.name], "DataCopy")
    size = form.operands[0].dtype.sizeof()  # int4 is described in bytes
    row_bytes, width = form["d_value"] * size, _column_bytes(form)
    rows = Step(form["n_value"], form["dst_nz_n_stride"] * BLOCK_BYTES, form["src_d_value"] * size)
    matrices = Step(form["nd_num"], form["dst_nz_matrix_stride"] * size, form["src_nd_matrix_stride"] * size)
    if not row_bytes * rows.times * matrices.times:
        return Plan(form, Pipe.MTE2, MoveWork(Space.GM, target, 0, 0, "nd2nz"))
    full, tail = divmod(row_bytes, width)
    columns = Step(full, form["dst_nz_c0_stride"] * BLOCK_BYTES, width)
    _check_layout(form, full + bool(tail), matrices.dst)
    body = Segment(width, (columns, rows, matrices))
    edge = Segment(tail, (rows, matrices), dst=full * columns.dst, src=full * width)
    zeros = Segment(whole_blocks(tail) - tail, edge.steps, ZERO, edge.dst + tail)
    copies = [body] * bool(full) + [edge] * bool(tail)
    written = [each._replace(length=whole_blocks(each.length)).written().merged() for each in copies]
    if target is Space.L1:
        read = [Segment(row_bytes, (rows, matrices)).read()]
        work = MoveWork(Space.GM, target, rows.times * matrices.times, row_bytes, "nd2nz")
    else:  # the vendor's library loops over the columns, so each row of each is a burst of its own
        read = [each.read() for each in copies]
        bursts = (full + bool(tail)) * rows.times * matrices.times
        work = MoveWork(Space.GM, target, bursts, min(row_bytes, width), "pad")
    call = call_for([*_in_bands(copies[0]), *copies[1:], *[zeros] * bool(zeros.length)])
    return Plan(form, Pipe.MTE2, work, (*written, *read), alignment_of(form, 1), call)


def _plan_to_nd(form: Form) -> Plan:
    """The vendor's library loops over columns of sixteen elements, whatever their width."""
    path_of(form, [(Space.UB, Space.GM)])
    size, atomic = form.operands[0].dtype.sizeof(), form["atomic"]
    width = _NZ_COLUMN * size
    if form["d_value"] % _NZ_COLUMN:
        raise Fault(
            "field-range",
            f"DataCopy with Nz2NdParamsFull: d_value is {form['d_value']}, but must be a multiple of {_NZ_COLUMN}; "
            "copy a ragged last column with data_copy_pad",
        )
    steps = (
        Step(form["n_value"], form["dst_d_stride"] * size, width),
        Step(form["d_value"] // _NZ_COLUMN, width, form["src_n_stride"] * width),
        Step(form["nd_num"], form["dst_nd_matrix_stride"] * size, form["src_nd_matrix_stride"] * _NZ_COLUMN * width),
    )
    work = MoveWork(Space.UB, Space.GM, math.prod(step.times for step in steps), width, "pad")
    if not work.bursts:
        return Plan(form, Pipe.MTE3, work)
    data = Segment(width, steps)
    accesses = (data.written(atomic), data.read().merged())
    return Plan(form, Pipe.MTE3, work, accesses, alignment_of(form, 1), call_for([data], atomic=atomic))


UP_TO_32_BITS = [dtype for dtype in WHOLE_BYTES if dtype.bits <= 32]
TO_NZ_FIELDS = (
    Field("nd_num", 4095),
    Field("n_value", 16384),
    Field("d_value", (1 << 21) - 1),
    Field("src_nd_matrix_stride", _LONGEST_STRIDE),
    Field("src_d_value", _LONGEST_STRIDE, 1),
    Field("dst_nz_c0_stride", 16384, 1),
    Field("dst_nz_n_stride", 16384, 1),
    Field("dst_nz_matrix_stride", 65535),
)

ND_TO_NZ = Instruction(
    "mov_nd2nz",
    ("DataCopy",),
    "copies row-major matrices from GM to L1 or UB as columns of 32-byte blocks, zero-filling the last column",
    Pipe.MTE2,
    ("dst", "src"),
    TO_NZ_FIELDS,
    _plan_to_nz,
    {
        **unchanged([dtype for dtype in UP_TO_32_BITS if dtype.bits >= 16], [Arch.V2002]),
        **unchanged([int4, *UP_TO_32_BITS], [Arch.V2201]),
        **unchanged(UP_TO_32_BITS, [Arch.V3510]),
    },
)
NZ_TO_ND = Instruction(
    "mov_nz2nd",
    ("DataCopy",),
    "copies columns of 16 elements from UB to row-major matrices in GM",
    Pipe.MTE3,
    ("dst", "src"),
    (
        Field("nd_num", 4095),
        Field("n_value", 8192, 1),
        Field("d_value", 8192, 1),
        Field("src_nd_matrix_stride", 512, 1, "it counts 256 elements"),
        Field("src_n_stride", 4096, mend="it counts 16 elements"),
        Field("dst_d_stride", 65535, 1),
        Field("dst_nd_matrix_stride", 65535, 1),
        ATOMIC_MODE,
    ),
    _plan_to_nd,
    unchanged(dtype for dtype in UP_TO_32_BITS if dtype.bits >= 16),
)
