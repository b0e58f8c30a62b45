"""Rearrangements that A2 lacks."""

from __future__ import annotations

from typing import Any

from ascemu.isa.instructions.vector.shuffle import VDINTLV, VINTLV, VMULL, VPADDING
from ascemu.lang.core import current
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import api, either_form
from ascemu.lang.vector.params import UnaryRepeatParams

__all__ = ["de_interleave", "interleave", "mull", "vector_padding"]


@api
def interleave(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """Take from src0 and src1 in turn, filling dst0 and then dst1."""
    current().issue(VINTLV, (count,), dst0, dst1, src0, src1)


@api
def de_interleave(
    dst0: LocalTensor,
    dst1: LocalTensor,
    src0: LocalTensor,
    src1: Any = None,
    count: Any = None,
    *,
    src_count: Any = None,
) -> None:
    """The reverse of `interleave`. With `(dst0, dst1, src, src_count)`, each result is half of one source."""
    if isinstance(src1, Tensor):
        current().issue(VDINTLV, (count,), dst0, dst1, src0, src1)
    else:
        current().issue(VDINTLV, (src_count if src1 is None else src1,), dst0, dst1, src0)


@api
def mull(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """The 64-bit products of src0 and src1: the low words in dst0 and the high ones in dst1."""
    current().issue(VMULL, (count,), dst0, dst1, src0, src1)


@api
def vector_padding(dst: LocalTensor, src: LocalTensor, pad_mode: int, pad_side: bool, *args: Any, **named: Any) -> None:
    """dst = the padding for each block of src, on the right if `pad_side`. Modes: 0 edge, 1 symmetric, 2 reflect."""
    core = current()
    fields = either_form(core, VPADDING, UnaryRepeatParams, None, args, named, 2)
    core.issue(VPADDING, (*fields, pad_mode, pad_side), dst, src)
