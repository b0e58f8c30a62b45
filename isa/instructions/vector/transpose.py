"""Instructions that transpose 16×16 tiles and image layouts."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import I32, U12, U16, everywhere, ub_dtypes, unsigned
from ascemu.isa.instructions.vector.numerics import storage
from ascemu.isa.machine import BLOCK_BYTES, Pipe
from ascemu.isa.native import Entry, i64, memmove
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import DONE, JUNK, POINTER, READ, SCRATCH, WRITE


class TransposeType(IntEnum):
    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_NZ2ND_0213 = 1
    TRANSPOSE_NZ2NZ_0213 = 2
    TRANSPOSE_NZ2NZ_012_WITH_N = 3
    TRANSPOSE_NZ2ND_012_WITH_N = 4
    TRANSPOSE_NZ2ND_012_WITHOUT_N = 5
    TRANSPOSE_NZ2NZ_012_WITHOUT_N = 6
    TRANSPOSE_ND2ND_ONLY = 7
    TRANSPOSE_ND_UB_GM = 8
    TRANSPOSE_GRAD_ND_UB_GM = 9
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


ROWS = 16  # blocks that a repeat reads, and writes
_TILE_BYTES = ROWS * BLOCK_BYTES
_TRANSPOSABLE = everywhere("int8 uint8 int16 uint16 half int32 uint32 float", "bfloat16")


_TILES = native.words("repeats", "dst_step", "src_step")  # and then the offsets of dst's rows, and of src's
_tiles_at, _ROWS_AT = native.struct(_TILES), _TILES.itemsize
_matrices_at = native.struct(native.words("matrices", "rows", "columns"))


@cache
def _tile_loop(bits: int) -> Entry:
    elements = storage(unsigned(bits))
    row_bytes = min(BLOCK_BYTES, ROWS * bits // 8)
    columns = row_bytes * 8 // bits

    @native.entry
    def transpose(params: int, frame: int) -> int:
        header, words = _tiles_at(params, 0), i64(frame)
        dst_rows, src_rows = i64(params + _ROWS_AT), i64(params + _ROWS_AT + 8 * ROWS)
        tile = words[SCRATCH]
        for repeat in range(header.repeats):
            for row in range(ROWS):
                source = elements(words[POINTER + 1] + repeat * header.src_step + src_rows[row])
                for column in range(columns):
                    elements(tile)[column * ROWS + row] = source[column]
            for row in range(ROWS):
                memmove(words[POINTER] + repeat * header.dst_step + dst_rows[row], tile + row * row_bytes, row_bytes)
        return DONE

    return transpose


def _row_accesses(operand: int, mode: int, rows: Sequence[int], length: int, repeats: tuple[int, int]) -> list[Access]:
    step = rows[1] - rows[0]
    if step >= 0 and all(offset == rows[0] + index * step for index, offset in enumerate(rows)):
        return [Access(operand, mode, rows[0], length, ((ROWS, step), repeats))]
    return [Access(operand, mode, offset, length, (repeats,)) for offset in sorted(set(rows))]


def _plan_tiles(form: Form, repeats: int, steps: Sequence[int], rows: Sequence[Sequence[int]]) -> Plan:
    bits = ub_dtypes(form)[0].bits
    accesses, streams = [], []
    for operand, mode in enumerate((WRITE, READ)):
        step = steps[operand]
        accesses += _row_accesses(operand, mode, rows[operand], min(BLOCK_BYTES, ROWS * bits // 8), (repeats, step))
        block_stride = abs(rows[operand][1] - rows[operand][0]) // BLOCK_BYTES
        streams.append(Stream(operand, mode == WRITE, block_stride, step // BLOCK_BYTES, ROWS))
    work = VectorWork("transpose", bits, repeats, tuple(streams))
    if not repeats:
        return Plan(form, Pipe.V, work, (), (BLOCK_BYTES,) * 2)
    call = Call(_tile_loop(bits), (repeats, *steps, *rows[0], *rows[1]))
    rule = overlap.for_tiles(form, repeats, steps, rows)
    return Plan(form, Pipe.V, work, tuple(accesses), (BLOCK_BYTES,) * 2, call, call, rule)


def _plan_5hd(form: Form) -> Plan:
    repeats, is_bytes = form["repeat_times"], form.operands[0].dtype.bits == 8
    steps, rows = [], []
    for name in ("dst", "src"):
        offsets = form[f"{name}_list"]
        if not isinstance(offsets, tuple) or len(offsets) != ROWS:
            raise Fault("dtype", f"TransDataTo5HD: {name}_list must have {ROWS} entries")
        if any(offset % BLOCK_BYTES for offset in offsets):
            raise Fault("misaligned", f"TransDataTo5HD: every entry of {name}_list must start on a 32-byte boundary")
        steps.append(form[f"{name}_rep_stride"] * BLOCK_BYTES)
        # A lone repeat has its stride applied before it, as if it were the second.
        shift = steps[-1] if repeats == 1 else 0
        if is_bytes and form[f"{name}_high_half"]:
            shift += BLOCK_BYTES // 2
        rows.append([offset + shift for offset in offsets])
    return _plan_tiles(form, repeats, steps, rows)


@cache
def _matrix_loop(bits: int) -> Entry:
    elements = storage(unsigned(bits))

    @native.entry
    def transpose(params: int, frame: int) -> int:
        header = _matrices_at(params, 0)
        matrices, rows, columns = header.matrices, header.rows, header.columns
        dst, src = elements(i64(frame)[POINTER]), elements(i64(frame)[POINTER + 1])
        for row in range(matrices * rows):
            first = row // rows * rows * columns + row % rows
            for column in range(columns):
                dst[first + column * rows] = src[row * columns + column]
        return DONE

    return transpose


def _plan_image(form: Form) -> Plan:
    dtype = ub_dtypes(form)[0]
    images, channels, pixels = form["n_size"], form["c_size"], form["h_size"] * form["w_size"]
    if pixels > U12:
        raise Fault("field-range", f"Transpose: h_size × w_size is {pixels}, but may be at most {U12}")
    if pixels * dtype.sizeof() % BLOCK_BYTES:
        raise Fault("misaligned", f"Transpose: a plane of {pixels} {dtype.name} elements is not whole 32-byte blocks")
    size, to_nhwc = images * channels * pixels * dtype.sizeof(), form["to_nhwc"]
    # The vendor's routine transposes each tile twice and copies it once.
    work = VectorWork("transpose", dtype.bits, 3 * -(-size // _TILE_BYTES), (Stream(0, True), Stream(1, False)))
    if not size:
        return Plan(form, Pipe.V, work, (), (BLOCK_BYTES,) * 3)
    accesses = [Access(1, READ, 0, size), Access(0, WRITE, 0, size)]
    if form.spec.has(Feature.TRANSPOSE_USES_TEMPORARY):
        tiles = channels + 2 if to_nhwc else 2 * channels + 1
        accesses.append(Access(2, JUNK, 0, tiles * _TILE_BYTES * (2 if dtype.bits == 8 else 1)))
    call = Call(_matrix_loop(dtype.bits), (images, channels, pixels) if to_nhwc else (images, pixels, channels))
    return Plan(form, Pipe.V, work, tuple(accesses), (BLOCK_BYTES,) * 3, call, call, overlap.disjoint(form, accesses))


VTRANSPOSE = Instruction(
    "vtranspose",
    ("Transpose",),
    "the transpose of a 16×16 matrix",
    Pipe.V,
    ("dst", "src"),
    (),
    lambda form: _plan_tiles(form, 1, (0, 0), [range(0, _TILE_BYTES, BLOCK_BYTES)] * 2),
    fields.signatures(everywhere("int16 uint16 half"), 2),
)
VNCHWCONV = Instruction(
    "vnchwconv",
    ("TransDataTo5HD",),
    "transposes 16 blocks into 16 others; 8-bit data moves half of each block",
    Pipe.V,
    ("dst", "src"),
    (
        Field("dst_list", I32),
        Field("src_list", I32),
        Field("dst_high_half", 1),
        Field("src_high_half", 1),
        fields.REPEATS,
        Field("dst_rep_stride", U16),
        Field("src_rep_stride", U16),
    ),
    _plan_5hd,
    fields.signatures(_TRANSPOSABLE, 2),
)
VTRANSPOSE_IMAGE = Instruction(
    "vtranspose_image",
    ("Transpose",),
    "NCHW to NHWC, or back; a library routine, whose cost is estimated",
    Pipe.V,
    ("dst", "src", "shared_tmp_buffer"),
    (Field("n_size", U16), Field("c_size", U12), Field("h_size", U12), Field("w_size", U12), Field("to_nhwc", 1)),
    _plan_image,
    fields.signatures(_TRANSPOSABLE, 2),
    typed=(0, 1),
)
