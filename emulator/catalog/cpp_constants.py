"""The constants, macros and compiler intrinsics that C++ kernels use, and that `asc` has no name for."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any

from ascemu import asc
from ascemu.isa import dtypes
from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.lang.api import api
from ascemu.lang.enums import pipe_of

__ascemu_forwarding__ = True  # a wrong argument that these wrappers pass on is the kernel's fault


class CoreTest(functools.partial[bool]):
    """`if ASCEND_IS_AIV:`, a macro in C++."""

    def __bool__(self) -> bool:
        return self()


@api(pure=True)
def sizeof(dtype: Any) -> int:
    return dtypes.as_dtype(dtype).sizeof()


def _intrinsic(flag_call: Callable[..., None]) -> Callable[..., None]:
    """The compiler's own `set_flag(PIPE_MTE2, PIPE_V, id)` names two pipes where the API names one event."""

    @api()
    def call(*args: Any, **named: Any) -> None:
        if len(args) == 3:
            event = f"{pipe_of(args[0]).name}_{pipe_of(args[1]).name}"
            args = (asc.HardEvent.__members__.get(event, event), args[2])
        flag_call(*args, **named)

    return call


CONSTANTS: dict[str, Any] = {
    **asc.PipeID.__members__,
    **{f"EVENT_ID{number}": number for number in range(EVENT_IDS)},
    **{f"{dtype.name}_t": dtype for dtype in dtypes.ALL},
    "int4b_t": dtypes.int4,
    "float": dtypes.float32,
    "event_t": int,
    "TEventID": int,
    "pipe_t": asc.PipeID,
    "GM_ADDR": asc.GlobalAddress,
    "ASCEND_IS_AIC": CoreTest(asc.ascend_is_aic),
    "ASCEND_IS_AIV": CoreTest(asc.ascend_is_aiv),
    "ONE_BLK_SIZE": BLOCK_BYTES,
    "DEFAULT_C0_SIZE": BLOCK_BYTES,
    "ONE_REPEAT_BYTE_SIZE": REPEAT_BYTES,
    "BLOCK_CUBE": 16,
    "MAX_REPEAT_TIMES": 255,
    "DEFAULT_BLK_STRIDE": 1,
    "DEFAULT_REPEAT_STRIDE": 8,
    "DEFAULT_BLK_NUM": REPEAT_BYTES // BLOCK_BYTES,
    "CUBE_MAX_SIZE": 256,
    "ONE_BYTE_BIT_SIZE": 8,
    "ONE_BLK_HALF_NUM": BLOCK_BYTES // 2,
    "ONE_BLK_FLOAT_NUM": BLOCK_BYTES // 4,
    "ONE_REPEAT_HALF_SIZE": REPEAT_BYTES // 2,
    "ONE_REPEAT_FLOAT_SIZE": REPEAT_BYTES // 4,
    **{f"B{8 * size}_BYTE_SIZE": size for size in (1, 2, 4, 8)},
    **{f"B{8 * size}_DATA_NUM_PER_BLOCK": BLOCK_BYTES // size for size in (2, 4)},
    **{f"B{8 * size}_DATA_NUM_PER_REPEAT": REPEAT_BYTES // size for size in (2, 4, 8)},
    "Std": types.SimpleNamespace(min=min, max=max),
    "jit": asc.jit,
    "ScalarWork": asc.scalar_work,
    "sizeof": sizeof,
    "pipe_barrier": asc.pipe_barrier,
    "set_flag": _intrinsic(asc.set_flag),
    "wait_flag": _intrinsic(asc.wait_flag),
}
