"""Reading the shapes and types that the host functions of the high-level calls are given."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from ascemu.asc.lib.tilers import DataType
from ascemu.errors import InputError
from ascemu.isa.instructions.vector.transpose import TransposeType
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.temp_sizes import FLOAT, HALF, TempSize, align

Shape = Sequence[int]
Pair = tuple[int, int]


def dimensions(shape: Shape, *allowed: int) -> list[int]:
    """The sizes of a shape, which must have one of the `allowed` numbers of them, if any are given."""
    sizes = [int(each) for each in shape]
    if not sizes or min(sizes) < 1 or (allowed and len(sizes) not in allowed):
        wanted = " or ".join(map(str, allowed)) or "one or more"
        raise InputError(f"the shape must be {wanted} positive sizes, not {sizes}")
    return sizes


def rows_and_width(shape: Shape) -> Pair:
    *outer, width = dimensions(shape)
    return math.prod(outer), width


def element_size(size: int, allowed: Sequence[int] = (HALF, FLOAT)) -> int:
    if size not in allowed:
        raise InputError(f"the size of an element must be {' or '.join(map(str, allowed))} bytes, not {size}")
    return int(size)


def size_of(data_type: DataType) -> int:
    """A type's name ends in its bits, but for those of float, double and bool."""
    name = DataType(data_type).name
    bits = re.search(r"\d+$", name)
    return -(-int(bits[0]) // 8) if bits else {"DT_FLOAT": 4, "DT_DOUBLE": 8, "DT_BOOL": 1}[name]


def count_of(shape: Shape) -> int:
    return math.prod(dimensions(shape))


def batch_rows(src_shape: Shape) -> Pair:
    """The rows and width of [B, S, H], which may be followed by the original H."""
    batch, sequence, width, *_ = dimensions(src_shape, 3, 4)
    return batch * sequence, width


def batch_norm_size(src_shape: Shape, origin_src_shape: Shape, type_size: int, is_basic_block: bool) -> TempSize:
    _, sequence, hidden = dimensions(src_shape, 3)
    rows = dimensions(origin_src_shape, 3)[0]
    return temp_sizes.batch_norm(rows, sequence * hidden, element_size(type_size), is_basic_block)


def group_rows(src_shape: Shape, type_size: int, group_num: int) -> Pair:
    """The number of groups in [N, C, H, W], and the padded elements of each."""
    images, channels, height, width = dimensions(src_shape, 4)
    if group_num < 1 or channels % group_num:
        raise InputError(f"{channels} channels do not divide into {group_num} groups")
    return images * group_num, channels // group_num * align(height * width, BLOCK_BYTES // element_size(type_size))


def transpose_kind(number: int) -> TransposeType:
    if not TransposeType.TRANSPOSE_NZ2ND_0213 <= number <= TransposeType.TRANSPOSE_ND2ND_ONLY:
        raise InputError(f"the type of a transposition must be 1 to 7, not {number}")
    return TransposeType(number)
