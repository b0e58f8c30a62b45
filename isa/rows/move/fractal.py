"""DataCopy from row-major matrices (ND) in GM to the cube's columns of 32-byte blocks (NZ)."""

from __future__ import annotations

import math

from ascemu.isa.dtypes import int4
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Form, MoveWork, Plan
from ascemu.isa.rows.move.paths import WHOLE_BYTES, alignment_of, path_of, unchanged
from ascemu.isa.rows.move.segments import ZERO, Segment, Step, call_for
from ascemu.isa.table import Field, Instruction


def _check_layout(form: Form, columns: int, matrix_bytes: int) -> None:
    column_stride, row_stride = form["dst_nz_c0_stride"], form["dst_nz_n_stride"]
    common = math.gcd(column_stride, row_stride)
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


def _plan(form: Form) -> Plan:
    _, target = path_of(form, [(Space.GM, Space.L1), (Space.GM, Space.UB)])
    size = form.operands[0].dtype.sizeof()  # int4 is described in bytes
    row_bytes = form["d_value"] * size
    rows = Step(form["n_value"], form["dst_nz_n_stride"] * BLOCK_BYTES, form["src_d_value"] * size)
    matrices = Step(form["nd_num"], form["dst_nz_matrix_stride"] * size, form["src_nd_matrix_stride"] * size)
    if not row_bytes * rows.times * matrices.times:
        return Plan(form, Pipe.MTE2, MoveWork(Space.GM, target, 0, 0, "nd2nz"))
    full, tail = divmod(row_bytes, BLOCK_BYTES)
    columns = Step(full + bool(tail), form["dst_nz_c0_stride"] * BLOCK_BYTES, BLOCK_BYTES)
    _check_layout(form, columns.times, matrices.dst)
    segments = [Segment(BLOCK_BYTES, (columns._replace(times=full), rows, matrices))] if full else []
    if tail:
        last = full * columns.dst
        segments.append(Segment(tail, (rows, matrices), dst=last, src=full * BLOCK_BYTES))
        segments.append(Segment(BLOCK_BYTES - tail, (rows, matrices), ZERO, dst=last + tail))
    blocks = Segment(BLOCK_BYTES, (rows, columns, matrices))
    if target is Space.L1:
        read, work = Segment(row_bytes, (rows, matrices)).read(), (rows.times * matrices.times, row_bytes, "nd2nz")
        reads = [read]
    else:  # the vendor's library loops over the columns, so each block is a burst of its own
        reads = [segment.read() for segment in segments if segment.kind != ZERO]
        work = (rows.times * columns.times * matrices.times, min(row_bytes, BLOCK_BYTES), "pad")
    accesses = (blocks.written().merged(), *reads)
    return Plan(form, Pipe.MTE2, MoveWork(Space.GM, target, *work), accesses, alignment_of(form, 1), call_for(segments))


_UP_TO_32_BITS = [dtype for dtype in WHOLE_BYTES if dtype.bits <= 32]

ND_TO_NZ = Instruction(
    "mov_nd2nz",
    ("DataCopy",),
    "copies row-major matrices from GM to L1 or UB as columns of 32-byte blocks, zero-filling the last column",
    Pipe.MTE2,
    ("dst", "src"),
    (
        Field("nd_num", 4095),
        Field("n_value", 16384),
        Field("d_value", 65535),
        Field("src_nd_matrix_stride", 65535, mend="copy the matrices one by one"),
        Field("src_d_value", 65535, 1, mend="for longer rows, copy them one by one"),
        Field("dst_nz_c0_stride", 16384, 1),
        Field("dst_nz_n_stride", 16384, 1),
        Field("dst_nz_matrix_stride", 65535),
    ),
    _plan,
    {**unchanged(_UP_TO_32_BITS), **unchanged([int4, *_UP_TO_32_BITS], [Arch.V2201])},
)
