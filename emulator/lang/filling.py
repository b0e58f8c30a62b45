"""Filling GM with a value. As in the vendor's library, unallocated UB is filled once and copied out repeatedly."""

from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import int64
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, CoreKind, Space
from ascemu.isa.plan import Field
from ascemu.lang import vector
from ascemu.lang.api import Task, api
from ascemu.lang.core import current, operand_type
from ascemu.lang.enums import HardEvent, PipeID
from ascemu.lang.flags import pipe_barrier, set_flag, wait_flag
from ascemu.lang.move import DataCopyExtParams, data_copy, data_copy_pad
from ascemu.lang.pipe import get_tpipe_ptr, pop_stack_buffer
from ascemu.lang.tensor import GlobalTensor

__all__ = ["init_global_memory", "init_output"]

_MAX_REPEATS = 255
_SIZE = Field("size", (1 << 63) - 1)


def _fill(call: str, gm: GlobalTensor, size: int, value: Any, tile_bytes: int) -> None:
    core, kind = current(), operand_type(gm, f"{call}: the tensor")
    if kind.space is not Space.GM:
        raise Fault("dtype", f"{call} fills GM, not {kind.space.name}; use duplicate")
    size, width = _SIZE.checked(size, call), kind.dtype.sizeof()
    if core.core_id.kind is CoreKind.AIC:
        return
    stack = pop_stack_buffer(kind.dtype)
    tile = min(stack.get_length(), tile_bytes) // width
    if not tile:
        raise Fault("capacity", f"{call} needs some UB that no buffer holds; call it before init_buffer")
    vector.duplicate(stack, value, tile)
    event_id = get_tpipe_ptr().fetch_event_id(HardEvent.V_MTE3)
    set_flag(HardEvent.V_MTE3, event_id)
    wait_flag(HardEvent.V_MTE3, event_id)
    for start in range(0, size, tile):
        count = min(tile, size - start)
        part = gm[int64(start) :]
        if not core.launch.spec.has(Feature.PADDED_COPY):
            data_copy(part, stack, count)
        else:
            data_copy_pad(part, stack, DataCopyExtParams(1, count * width))


@api(cpp="InitGlobalMemory", task=Task.COPIES, template=("T",), cpp_aliases=("Fill",))
def init_global_memory(gm_workspace_addr: GlobalTensor, size: int, value: float = 0) -> None:
    """Set `size` elements of GM to `value`, by way of UB that no buffer holds. It needs a live TPipe.

    Only MTE3 waits for it, so order other pipes and cores yourself.
    """
    _fill("InitGlobalMemory", gm_workspace_addr, size, value, _MAX_REPEATS * REPEAT_BYTES)
    pipe_barrier(PipeID.PIPE_MTE3)


@api(cpp="InitOutput", task=Task.COPIES, template=("T",))
def init_output(gm_workspace_addr: GlobalTensor, size: int, value: float = 0) -> None:
    """`init_global_memory` in smaller tiles. No pipe waits for it."""
    _fill("InitOutput", gm_workspace_addr, size, value, _MAX_REPEATS * BLOCK_BYTES)
