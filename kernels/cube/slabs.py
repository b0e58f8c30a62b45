"""A block's cube core and vector cores share no memory but GM, so they hand data over in slabs of the workspace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ascemu import asc
from ascemu.kernels.common import global_tensor

Item = TypeVar("Item")
SLABS = 2  # for each block: one is filled while the other is read
_FILLED, _EMPTIED = 0, SLABS  # the first flag of each kind; every slab has its own
_CUBE_AND_VECTORS = 2  # the mode in which the cube's set releases both vector cores, and it waits for both of theirs


def my_block() -> int:
    """The number of this core's block. Vector cores are numbered two to a block."""
    return asc.get_block_idx() // asc.get_task_ratio()


def my_half(count: int) -> range:
    """This vector core's part of its block's `count` rows."""
    half = (count + 1) // 2
    return range(count)[half:] if asc.get_sub_block_idx() else range(half)


def my_slabs(workspace: asc.GlobalAddress, dtype: asc.DataType, nbytes: int) -> list[asc.GlobalTensor]:
    first = my_block() * SLABS
    return [global_tensor((workspace + slab * nbytes).reinterpret_cast(dtype)) for slab in range(first, first + SLABS)]


def signal(flag: int, pipe: asc.PipeID) -> None:
    """Tell the block's cores of the other kind, once `pipe` has finished its work so far."""
    asc.cross_core_set_flag(flag, _CUBE_AND_VECTORS, pipe)


def fill_in_turn(
    slabs: Sequence[asc.GlobalTensor], items: Sequence[Item], pipe: asc.PipeID
) -> Iterator[tuple[Item, asc.GlobalTensor]]:
    """The producer's loop: each item comes with an empty slab, to be written on `pipe`."""
    for index, item in enumerate(items):
        turn = index % SLABS
        if index >= SLABS:
            asc.cross_core_wait_flag(_EMPTIED + turn)
        yield item, slabs[turn]
        signal(_FILLED + turn, pipe)


def empty_in_turn(slabs: Sequence[asc.GlobalTensor], items: Sequence[Item]) -> Iterator[tuple[Item, asc.GlobalTensor]]:
    """The consumer's loop: each item comes with the slab that was filled for it."""
    for index, item in enumerate(items):
        turn = index % SLABS
        asc.cross_core_wait_flag(_FILLED + turn)
        yield item, slabs[turn]
        if index + SLABS < len(items):  # a flag that nobody waits for would leak into the next kernel
            signal(_EMPTIED + turn, asc.PipeID.PIPE_MTE2)
