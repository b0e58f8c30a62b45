"""The temporary space that CANN's high-level calls need on Atlas A2 and A3.

The figures are those that its host functions return (cannmirror/asc-devkit, CANN 9.1.0). The calls hold a buffer to
them, and `asc.lib.host` gives them out. A `size` is that of an element in bytes.
"""

from __future__ import annotations

from dataclasses import dataclass

from ascemu.isa.dtypes import DType
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES

HALF, FLOAT = 2, 4
LANES = REPEAT_BYTES // FLOAT
STRIP = 16  # the columns of a strip of NZ data, and the channels of a block


def align(size: int, unit: int = BLOCK_BYTES) -> int:
    return -(-size // unit) * unit


def per_block(dtype: DType) -> int:
    return BLOCK_BYTES * 8 // dtype.bits


def padded(count: int, dtype: DType) -> int:
    """`count` elements, rounded up to whole blocks."""
    return align(count, per_block(dtype))


def power_of_two_below(count: int) -> int:
    """The largest power of two that is less than `count`, or 1."""
    return 1 << max(0, (count - 1).bit_length() - 1)


@dataclass(frozen=True)
class TempSize:
    """A call needs `least` bytes, and gains nothing beyond `most`.

    It works in parts, and needs `fixed` bytes, and `each` more for every row or element of a part.
    """

    least: int
    most: int
    each: int = 0
    fixed: int = 0

    def at_once(self, room: int) -> int | None:
        return max(1, (room - self.fixed) // self.each) if self.each else None


def exactly(size: int) -> TempSize:
    return TempSize(size, size)


NOTHING = exactly(0)


def by_rows(rows: int, each: int, fixed: int = 0, least_rows: int = 1) -> TempSize:
    least = fixed + least_rows * each
    return TempSize(least, max(least, fixed + rows * each), each, fixed)


# Element by element: how many times its source's bytes a call needs, for half and for float.
FACTORS = {
    "Acos": (6, 2),
    "Acosh": (2, 1),
    "Asin": (6, 2),
    "Asinh": (3, 3),
    "Atan": (12, 5),
    "Atanh": (4, 1),
    "Axpy": (4, 0),
    "Ceil": (2, 1),
    "Cos": (8, 3),
    "Cosh": (6, 2),
    "Digamma": (16, 7),
    "Erf": (8, 3),
    "Erfc": (16, 7),
    "Exp": (8, 3),
    "Floor": (2, 0),
    "Fmod": (8, 1),
    "Frac": (4, 0),
    "GeGLU": (4, 0),
    "Lgamma": (26, 8),
    "Log": (0, 0),
    "Log10": (0, 0),
    "Log2": (2, 0),
    "ReGlu": (6, 0),
    "Round": (1, 0),
    "Sigmoid": (1, 1),
    "Sign": (3, 3),
    "Silu": (0, 0),
    "Sin": (8, 3),
    "Sinh": (4, 1),
    "SwiGLU": (6, 0),
    "Swish": (0, 0),
    "Tan": (10, 4),
    "Tanh": (4, 1),
    "Trunc": (2, 1),
    "Xor": (1, 1),
}
REUSE_SOURCE = frozenset({"Cos", "Digamma", "Exp", "Lgamma", "Sin"})  # these can use a float source as one temporary
_LEAST_IS_ONE_FLOAT_REPEAT = frozenset({"Exp", "Log2"})  # of each temporary; the others need a repeat of their type


def factor(api: str, size: int, reuses_source: bool = False) -> int:
    for_half, for_float = FACTORS[api]
    if size != FLOAT:
        return for_half
    return for_float - 1 if reuses_source and api in REUSE_SOURCE else for_float


def elementwise(api: str, count: int, size: int, reuses_source: bool = False) -> TempSize:
    if api == "ReGlu" and size == FLOAT:
        return exactly(REPEAT_BYTES)
    if api == "Fmod" and size == FLOAT:  # which it asks for, but does not use
        return TempSize(REPEAT_BYTES, max(REPEAT_BYTES, count * size))
    if api == "Acosh" and size == FLOAT:
        return TempSize(REPEAT_BYTES, max(4 * REPEAT_BYTES, count * size), size)
    least_count = LANES if api in _LEAST_IS_ONE_FLOAT_REPEAT else REPEAT_BYTES // size
    return by_rows(count, factor(api, size, reuses_source) * size, least_rows=least_count)


def clamp(count: int, size: int) -> TempSize:
    return TempSize(REPEAT_BYTES // size, max(REPEAT_BYTES // size, count))


def gelu(count: int, each: int = 0) -> TempSize:
    """All three GELUs ask for room for three float temporaries, whatever they use."""
    return TempSize(3 * REPEAT_BYTES, 3 * FLOAT * max(count, LANES), each)


def power_factor(size: int, is_integer: bool, has_scalar: bool) -> int:
    if size == HALF:
        return 14
    of_tensors = 6 if is_integer else 4
    return of_tensors + 1 if has_scalar else of_tensors


def power(count: int, size: int, is_integer: bool, has_scalar: bool) -> TempSize:
    return by_rows(count, power_factor(size, is_integer, has_scalar) * size, 0 if is_integer else REPEAT_BYTES, LANES)


def softmax(rows: int, width: int, size: int) -> TempSize:
    return by_rows(rows, FLOAT * (BLOCK_BYTES // size + width + LANES))


def softmax_rows(rows: int, width: int, fitting: int) -> int:
    """How many rows a softmax takes at a time, when its temporary space holds `fitting` rows."""
    part = min(rows, fitting)
    if 8 < part < rows:
        part -= part % 8
    if part > 8 and rows % 8 == 0 and width % LANES == 0:
        # Basic blocks are equal parts, whose repeats one instruction can count.
        part = max(each for each in range(8, part + 1, 8) if rows % each == 0)
        while part > 1 and part * width >= LANES * REPEAT_BYTES:
            part //= 2
    return part


def softmax_flash(rows: int, width: int, size: int, is_update: bool) -> TempSize:
    return by_rows(rows, FLOAT * (4 * BLOCK_BYTES // size + 2 * width)) if is_update else softmax(rows, width, size)


def softmax_flash_v2(
    rows: int, width: int, size: int, statistic_size: int, is_basic_block: bool, is_packed: bool = False
) -> TempSize:
    block, widened = BLOCK_BYTES // statistic_size, width if size == HALF else 0
    if is_basic_block and width % LANES == 0:
        each, least_rows = block + widened + (2 * LANES if width == 1024 else LANES), 8
    else:
        each, least_rows = (2 * block if size == HALF else block) + widened + LANES, 1
    if is_packed:
        least_rows = min(BLOCK_BYTES // size, rows)
    while is_basic_block and rows % 8 == 0 and rows * width >= LANES * REPEAT_BYTES:
        rows //= 2
    return by_rows(rows, FLOAT * each, least_rows=least_rows)


def softmax_flash_v3(rows: int, width: int) -> TempSize:
    return by_rows(rows, FLOAT * (5 * BLOCK_BYTES // FLOAT + 2 * width + LANES))


def softmax_grad(rows: int, width: int, size: int, is_front: bool) -> TempSize:
    blocks = 1 if is_front and size == FLOAT else 2
    return by_rows(rows, FLOAT * (blocks * BLOCK_BYTES // size + (3 if size == HALF else 1) * width + LANES))


def rms_norm(rows: int, width: int, size: int) -> TempSize:
    each = FLOAT * width * (2 if size == HALF else 1)
    return TempSize(each + BLOCK_BYTES, rows * each + FLOAT * align(rows, BLOCK_BYTES // size), each + FLOAT)


def layer_norm(rows: int, width: int, size: int, reuses_source: bool) -> TempSize:
    """Also DeepNorm's, and GroupNorm's with a group as a row."""
    copies = 2 if reuses_source and size == FLOAT else 3
    return by_rows(rows, copies * align(FLOAT * width), 2 * align(FLOAT * rows))


def normalize(rows: int, width: int, weight_size: int) -> TempSize:
    row = align(FLOAT * width)
    weights = 0 if weight_size == FLOAT else 2 * row
    return TempSize(max(align(FLOAT * rows), 2 * row + weights), 2 * row * (1 + align(rows, 8)), 2 * row, weights)


def layer_norm_with_rstd(rows: int, width: int, size: int) -> TempSize:
    inner, variances = normalize(rows, width, size), align(FLOAT * rows)
    return TempSize(inner.least + variances, max(inner.least, inner.most) + variances, inner.each, variances)


def batch_norm(rows: int, width: int, size: int, is_basic_block: bool) -> TempSize:
    """Its parts are columns."""
    return by_rows(width, 3 * FLOAT * rows, 2 * align(FLOAT * width), LANES if is_basic_block else BLOCK_BYTES // size)


def layer_norm_grad(rows: int, width: int, size: int, reuses_source: bool) -> TempSize:
    copies = 9 if size == HALF else 4 if reuses_source else 6
    least, most = sorted(copies * size * width * count for count in (rows, width))
    return TempSize(least, most, copies * FLOAT * width)


def layer_norm_grad_beta(rows: int, width: int, size: int) -> TempSize:
    return by_rows(rows, (4 if size == HALF else 2) * FLOAT * width)


def welford_update(count: int, size: int, reuses_source: bool) -> TempSize:
    copies = 3 if size == HALF else 1 if reuses_source else 2
    return by_rows(align(count, LANES), copies * FLOAT, least_rows=LANES)


def welford_finalize(count: int) -> TempSize:
    return by_rows(count, 2 * FLOAT, 2 * REPEAT_BYTES, LANES)


def row_sum(length: int, size: int) -> TempSize:
    return exactly(align(-(-length * size // REPEAT_BYTES) * size))


def row_mean(length: int, size: int, sum_size: int) -> TempSize:
    widened = FLOAT * align(length, BLOCK_BYTES // size) if sum_size > size else 0
    return exactly(align(-(-length * sum_size // REPEAT_BYTES)) + widened)


def reduction(api: str, rows: int, length: int, size: int, along_rows: bool, reuses_source: bool) -> TempSize:
    """ReduceSum and its relatives."""
    if along_rows and size == 1:
        return exactly(HALF * align(length) + rows * BLOCK_BYTES)
    if reuses_source:
        return exactly(REPEAT_BYTES if along_rows and api == "ReduceProd" else 0)
    if not along_rows:
        return exactly(power_of_two_below(rows) * align(length * size))
    folded = power_of_two_below(length if rows > 1 else length + 1)
    if api == "ReduceProd":
        return exactly(max(BLOCK_BYTES, folded * size) + rows * BLOCK_BYTES + REPEAT_BYTES)
    if api in ("ReduceSum", "ReduceMean"):
        return exactly(rows * folded * size if length > LANES else 0)
    if length * size <= BLOCK_BYTES:
        return NOTHING
    return exactly(rows * (BLOCK_BYTES if length * size < REPEAT_BYTES else REPEAT_BYTES))


def reduce_xor_sum(count: int, size: int, reuses_source: bool) -> TempSize:
    return exactly((2 if reuses_source else 3) * max(count * size, REPEAT_BYTES))


def cumsum(rows: int, width: int, size: int, is_last_axis: bool) -> TempSize:
    if not is_last_axis:
        return exactly(FLOAT * rows * width if size == HALF else 0)
    return by_rows(align(rows, 16), (3 * HALF if size == HALF else 2 * FLOAT) * width, least_rows=16)


def topk(rows: int, width: int, is_small: bool, has_indices: bool, is_largest: bool) -> TempSize:
    indices = 0 if has_indices else FLOAT
    if not is_small:
        return exactly((16 + indices) * width)
    negated = 0 if is_largest else FLOAT
    return exactly((8 + negated + indices) * rows * width + 2 * BLOCK_BYTES)


def select(count: int, mask_copy: int) -> TempSize:
    """`mask_copy` is the bytes for a packed copy of the mask, if it has padding and may not be overwritten."""
    least, most = (max(1024, HALF * align(each) + 512) + align(mask_copy) for each in (min(count, 4096), count))
    return TempSize(least, most)


def dropout(count: int, size: int) -> TempSize:
    """It asks for two floats for each element, and uses a half, and for float a float as well."""
    return TempSize(2 * REPEAT_BYTES, 2 * FLOAT * max(count, LANES), HALF if size == HALF else HALF + FLOAT)


def broadcast(src: tuple[int, int], dst: tuple[int, int], size: int) -> TempSize:
    """Each shape is rows and width."""
    counts = src[0] * src[1], dst[0] * dst[1]
    widened = HALF * sum(align(count, 16) for count in counts) if size == 1 else 0
    if counts[0] in (1, counts[1]):
        return exactly(widened + BLOCK_BYTES if widened else 0)
    if src[1] != 1:
        return exactly(widened + BLOCK_BYTES)
    size = max(size, HALF)
    row = align(dst[1] * size) if dst[1] * size % BLOCK_BYTES else 0
    least = widened + BLOCK_BYTES // size * (BLOCK_BYTES + row)
    most = widened + align(dst[0], 8) * BLOCK_BYTES + dst[0] * row
    return TempSize(least, max(least, most), BLOCK_BYTES + row, widened)


def pad(count: int) -> TempSize:
    return by_rows(align(count, 16), 2 * BLOCK_BYTES, least_rows=16)


def transpose(kind: TransposeType, rows: int, size: int) -> TempSize:
    if kind in (TransposeType.TRANSPOSE_NZ2ND_0213, TransposeType.TRANSPOSE_NZ2NZ_0213):
        return TempSize(STRIP * STRIP * size, align(rows, STRIP) * STRIP * size)
    return NOTHING if kind is TransposeType.TRANSPOSE_ND2ND_ONLY else exactly(2 * STRIP * STRIP * size)


def trans_data(images: int, channels: int, depth: int, area: int, is_fractal: bool, from_ncdhw: bool) -> TempSize:
    channel, all_images = HALF * depth * align(area, STRIP), align(images, STRIP)
    image = align(channels, STRIP) * channel
    if not is_fractal:
        return exactly(image + (channel if from_ncdhw else 2 * REPEAT_BYTES))
    if from_ncdhw:
        return exactly(all_images * image + max(channels * channel, HALF * depth * area * all_images))
    is_padded = images % STRIP or channels % STRIP
    return exactly(all_images * image * (2 if is_padded else 1))


def quant(count: int) -> TempSize:
    return by_rows(align(count, 16), HALF, least_rows=REPEAT_BYTES)


def dequant(rows: int, width: int) -> TempSize:
    return by_rows(rows, FLOAT * width, FLOAT * width + BLOCK_BYTES + REPEAT_BYTES)


def anti_quant(count: int, scales: int, k: int, is_transpose: bool, is_to_half: bool) -> TempSize:
    if is_to_half:
        return NOTHING
    if scales == 1:
        return by_rows(count, FLOAT, least_rows=min(count, 256))
    return exactly(FLOAT * (80 * scales if is_transpose else 2 * scales + LANES * k))
