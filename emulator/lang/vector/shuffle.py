"""Rearrangements that A2 lacks."""

from typing import Any, overload

from ascemu.isa.instructions.vector.shuffle import VDINTLV, VINTLV, VMULL, VPADDING
from ascemu.lang.api import Task, api
from ascemu.lang.core import current
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import ONE_TYPE, ONE_TYPE_MASKED, Mask, lanes, vector_call
from ascemu.lang.vector.params import UnaryRepeatParams, UnaryStrides


@vector_call("Interleave", Task.REARRANGING)
def interleave(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """Take from src0 and src1 in turn, filling dst0 and then dst1.

    Only on the 950. Checked: types, alignment, bounds, the count, and that no result overlaps a source.
    """
    current().issue(VINTLV, (count,), dst0, dst1, src0, src1)


@overload
def de_interleave(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None: ...
@overload
def de_interleave(dst0: LocalTensor, dst1: LocalTensor, src: LocalTensor, src_count: int) -> None: ...
@vector_call("DeInterleave", Task.REARRANGING)
def de_interleave(dst0: LocalTensor, dst1: LocalTensor, *args: Any, **named: Any) -> None:
    """The reverse of `interleave`, with the same checks. From one source, each result is half of it."""
    given = bind(de_interleave, args, named, skip=2)
    if "src" in given:
        current().issue(VDINTLV, (given["src_count"],), dst0, dst1, given["src"])
    else:
        current().issue(VDINTLV, (given["count"],), dst0, dst1, given["src0"], given["src1"])


@vector_call("Mull", Task.ARITHMETIC)
def mull(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """The 64-bit products of src0 and src1: the low words in dst0 and the high ones in dst1.

    Only on the 950. Checked: types, alignment, bounds and overlap.
    """
    current().issue(VMULL, (count,), dst0, dst1, src0, src1)


# fmt: off
@overload
@api(template=ONE_TYPE)
def vector_padding(dst: LocalTensor, src: LocalTensor, pad_mode: int, pad_side: bool, count: int) -> None: ...
@overload
def vector_padding(dst: LocalTensor, src: LocalTensor, pad_mode: int, pad_side: bool, mask: Mask, repeat_times: int,
                   repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("VectorPadding", Task.REARRANGING, ONE_TYPE_MASKED)
def vector_padding(dst: LocalTensor, src: LocalTensor, pad_mode: int, pad_side: bool, *args: Any, **named: Any) -> None:
    """dst = the padding for each block of src, on the right if `pad_side`. Modes: 0 edge, 1 symmetric, 2 reflect.

    Only on the 310P. Checked: types, alignment, bounds and the mode.
    """
    current().issue(VPADDING, (*lanes(vector_padding, UnaryRepeatParams, args, named), pad_mode, pad_side), dst, src)
