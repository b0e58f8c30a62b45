"""The reductions that are one instruction: over pairs, blocks or repeats.

dst_rep_stride counts whole outputs of a repeat, not blocks. The older names of the block and pair reductions take the
repeat count before the mask.
"""

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import reduce as instructions
from ascemu.isa.instructions.vector.folding import ReduceType
from ascemu.isa.instructions.vector.reduce import ReduceOrder
from ascemu.lang.api import Task
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import ONE_TYPE_MASKED, TWO_TYPES_MASKED, Mask, masked, vector_call
from ascemu.lang.vector.results import note_extreme

_BY_TYPE = ("reduce_type", *TWO_TYPES_MASKED)


def _reduce_type(name: str, given: ReduceType) -> ReduceType:
    if not isinstance(given, ReduceType):
        raise Fault("dtype", f"{name}: reduce_type must be a ReduceType, not {given!r}")
    return given


# Each signature keeps to two or three lines, so that the calls can be read side by side.
# fmt: off


@vector_call("BlockReduceSum", Task.REDUCTION, ONE_TYPE_MASKED)
def block_reduce_sum(dst: LocalTensor, src: LocalTensor, repeat: int, mask: Mask, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """dst = the sum of each 32-byte block, by a binary tree in which every node rounds.

    Checked: types, alignment, bounds and overlap.
    """
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    current().issue(instructions.VCGADD, masked(mask, repeat, is_set_mask) + strides, dst, src)


@vector_call("BlockReduceMax", Task.REDUCTION, ONE_TYPE_MASKED)
def block_reduce_max(dst: LocalTensor, src: LocalTensor, repeat: int, mask: Mask, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """dst = the maximum of each 32-byte block. Checked: types, alignment, bounds and overlap."""
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    current().issue(instructions.VCGMAX, masked(mask, repeat, is_set_mask) + strides, dst, src)


@vector_call("BlockReduceMin", Task.REDUCTION, ONE_TYPE_MASKED)
def block_reduce_min(dst: LocalTensor, src: LocalTensor, repeat: int, mask: Mask, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """dst = the minimum of each 32-byte block. Checked: types, alignment, bounds and overlap."""
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    current().issue(instructions.VCGMIN, masked(mask, repeat, is_set_mask) + strides, dst, src)


@vector_call("PairReduceSum", Task.REDUCTION, ONE_TYPE_MASKED)
def pair_reduce_sum(dst: LocalTensor, src: LocalTensor, repeat_time: int, mask: Mask, dst_rep_stride: int,
                    src_blk_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """dst = the sum of each adjacent pair. Checked: types, alignment, bounds and overlap."""
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    current().issue(instructions.VCPADD, masked(mask, repeat_time, is_set_mask) + strides, dst, src)


@vector_call("WholeReduceSum", Task.REDUCTION, ONE_TYPE_MASKED)
def whole_reduce_sum(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """dst = the sum of each repeat, by a binary tree in which every node rounds.

    Checked: types, alignment, bounds and overlap.
    """
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    current().issue(instructions.VCADD, masked(mask, repeat_time, is_set_mask) + strides, dst, src)


@vector_call("WholeReduceMax", Task.REDUCTION, ONE_TYPE_MASKED)
def whole_reduce_max(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
                     is_set_mask: bool = True) -> None:
    """dst = the maximum of each repeat and its first lane, as `order` arranges them.

    Checked: types, alignment, bounds and overlap.
    """
    core, fields = current(), masked(mask, repeat_time, is_set_mask)
    core.issue(instructions.VCMAX, (*fields, dst_rep_stride, src_blk_stride, src_rep_stride, order), dst, src)
    note_extreme(core, src, src_blk_stride, src_rep_stride, repeat_time)


@vector_call("WholeReduceMin", Task.REDUCTION, ONE_TYPE_MASKED)
def whole_reduce_min(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
                     is_set_mask: bool = True) -> None:
    """dst = the minimum of each repeat and its first lane, as `order` arranges them.

    Checked: types, alignment, bounds and overlap.
    """
    core, fields = current(), masked(mask, repeat_time, is_set_mask)
    core.issue(instructions.VCMIN, (*fields, dst_rep_stride, src_blk_stride, src_rep_stride, order), dst, src)
    note_extreme(core, src, src_blk_stride, src_rep_stride, repeat_time)


@vector_call("RepeatReduceSum", Task.REDUCTION, ONE_TYPE_MASKED, no_ops=("dst_blk_stride",),
             keywords={"elemsInOneRepeat": "mask"})
def repeat_reduce_sum(dst: LocalTensor, src: LocalTensor, repeat_time: int, mask: Mask, dst_blk_stride: int,
                      src_blk_stride: int, dst_rep_stride: int, src_rep_stride: int, is_set_mask: bool = True) -> None:
    """`whole_reduce_sum`, with its arguments in an older order."""
    whole_reduce_sum(dst, src, mask, repeat_time, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask)


@vector_call("ReduceRepeat", Task.REDUCTION, _BY_TYPE)
def reduce_repeat(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                  src_blk_stride: int, src_rep_stride: int, reduce_type: ReduceType,
                  order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX, is_set_mask: bool = True) -> None:
    """`whole_reduce_sum`, `whole_reduce_max` or `whole_reduce_min`. For a sum, `order` is a no-op."""
    strides = (dst_rep_stride, src_blk_stride, src_rep_stride)
    if _reduce_type("ReduceRepeat", reduce_type) == ReduceType.SUM:
        whole_reduce_sum(dst, src, mask, repeat_time, *strides, is_set_mask)
    else:
        extreme = whole_reduce_max if reduce_type == ReduceType.MAX else whole_reduce_min
        extreme(dst, src, mask, repeat_time, *strides, order, is_set_mask)


@vector_call("ReduceDataBlock", Task.REDUCTION, _BY_TYPE)
def reduce_data_block(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                      src_blk_stride: int, src_rep_stride: int, reduce_type: ReduceType,
                      is_set_mask: bool = True) -> None:
    """`block_reduce_sum`, `block_reduce_max` or `block_reduce_min`, with the mask before the repeats."""
    call = (block_reduce_sum, block_reduce_max, block_reduce_min)[_reduce_type("ReduceDataBlock", reduce_type)]
    call(dst, src, repeat_time, mask, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask)


@vector_call("ReducePairElem", Task.REDUCTION, _BY_TYPE)
def reduce_pair_elem(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_time: int, dst_rep_stride: int,
                     src_blk_stride: int, src_rep_stride: int, reduce_type: ReduceType = ReduceType.SUM,
                     is_set_mask: bool = True) -> None:
    """`pair_reduce_sum`, with the mask before the repeats. Checked also: that `reduce_type` is SUM."""
    if reduce_type is not ReduceType.SUM:
        raise Fault("dtype", f"ReducePairElem: reduce_type must be ReduceType.SUM, not {reduce_type!r}")
    pair_reduce_sum(dst, src, repeat_time, mask, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask)
