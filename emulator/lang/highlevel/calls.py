"""What every high-level call does first: sort out its arguments, and find room for its temporaries."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from ascemu.isa.dtypes import DType, float16, float32, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.lang import spelling
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.pipe import pop_stack_buffer
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor, Tensor

F = TypeVar("F", bound=Callable[..., Any])

FLOATS = (float16, float32)

# Template arguments that let the vendor's code take a shorter path. They change no result here.
_HINTS = (
    "isreusesource",
    "isreusesrc",
    "reusesource",
    "isbasicblock",
    "basicblock",
    "highprecision",
    "highperformance",
    "isreusemask",
    "reducedim",
)


def library(function: F) -> F:
    """Take a call in pyasc's order or in that of C++, which puts the temporary buffer among the other arguments."""
    parameters = inspect.signature(function).parameters
    positional = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    others = [name for name in positional if name != "temp_buffer"]
    # A tensor of bytes at one of these places is an operand. Anywhere else it is the temporary buffer.
    operands = max(2, others.index("mask") + 1 if "mask" in others else 0, 5 * ("finish" in others))

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        core = current()
        if core.core_id.kind is CoreKind.AIC and core.launch.vectors:
            return None
        if named:
            named = spelling.respelled(function, named)
            named = {key: value for key, value in named.items() if key in parameters or _is_no_hint(key, value)}
        at = next((i for i in range(operands, len(args)) if _is_bytes(args[i])), None)
        if at is not None and positional[at : at + 1] != ["temp_buffer"] and len(args) <= len(others) + 1:
            named = {"temp_buffer": args[at], **dict(zip(others, args[:at] + args[at + 1 :], strict=False)), **named}
            args = ()
        registers = core.registers
        registers.counter_mode = False
        result = function(*args, **named)
        registers.mask_low = registers.mask_high = ALL_LANES
        return result

    return cast(F, call)


def _is_bytes(value: Any) -> bool:
    return isinstance(value, LocalTensor) and value._type is not None and value._type.dtype is uint8


def _is_no_hint(key: str, value: Any) -> bool:
    if spelling.plain(key) == "isdataformatnz":
        require_nd(value)
        return False
    return spelling.plain(key) not in _HINTS


def require_nd(is_nz: bool) -> None:
    if is_nz:
        raise Fault("not-modelled", "the high-level calls are modelled for ND data only; convert the NZ tensor to ND")


def dtype_of(api: str, allowed: Sequence[DType], **tensors: Any) -> DType:
    """The one type that the tensors share. Those given as None are left out."""
    found = {name: operand_type(each, f"{api}: {name}") for name, each in tensors.items() if each is not None}
    for name, place in found.items():
        if place.space is not Space.UB:
            raise Fault("dtype", f"{api}: {name} must be in UB, not in {place.space.name}; copy it there first")
    dtypes = {place.dtype for place in found.values()}
    if len(dtypes) != 1 or not dtypes <= set(allowed):
        given = ", ".join(f"{name} is {place.dtype.name}" for name, place in found.items()) or "none was given"
        what = "must share one type of" if len(tensors) > 1 else "must be one of"
        raise Fault("dtype", f"{api}: {', '.join(tensors)} {what} {', '.join(map(str, allowed))}, but {given}")
    return dtypes.pop()


def size_of(api: str, what: str, value: Any, least: int = 0) -> int:
    size = whole_number(value, f"{api}: {what}")
    if size < least:
        raise Fault("field-range", f"{api}: {what} is {size}, but must be at least {least}")
    return size


def count_of(api: str, count: Any, *tensors: Any) -> int:
    """With no count, a call covers the whole of its smallest source."""
    if count is None:
        return min(each.get_size() for each in tensors if isinstance(each, Tensor))
    return size_of(api, "count", count)


def align(size: int, unit: int = BLOCK_BYTES) -> int:
    return -(-size // unit) * unit


def per_block(dtype: DType) -> int:
    return BLOCK_BYTES * 8 // dtype.bits


def padded(count: int, dtype: DType) -> int:
    """`count` elements, rounded up to whole blocks."""
    return align(count, per_block(dtype))


class Workspace:
    """The caller's temporary buffer, or the UB that no buffer holds.

    Our instruction sequences are not the vendor's, and some need more room. A buffer that is too small for ours may be
    right on the chip, so the free UB then stands in for it.
    """

    def __init__(self, api: str, buffer: LocalTensor | None) -> None:
        self.api = api
        if buffer is not None and operand_type(buffer, f"{api}: the temporary buffer").space is not Space.UB:
            raise Fault("dtype", f"{api}: the temporary buffer must be in UB")
        self._free = None if buffer is None else buffer.reinterpret_cast(uint8)
        self._on_stack = False

    def rest(self, least: int) -> LocalTensor:
        """All the bytes that have not been taken, of which there are at least `least`."""
        if not self._on_stack and (self._free is None or self._free.get_size() < least):
            had = 0 if self._free is None else self._free.get_size()
            self._free, self._on_stack = pop_stack_buffer(uint8), True
        else:
            had = 0
        assert self._free is not None
        if self._free.get_size() < least:
            raise Fault(
                "capacity",
                f"{self.api} needs {least} more bytes for temporaries, but its temporary buffer has {had} and UB has "
                f"{self._free.get_size()} unallocated; pass a larger buffer, or use smaller tiles",
            )
        return self._free

    def take(self, dtype: DType, count: int) -> LocalTensor:
        size = align(count * dtype.bits // 8)
        free = self.rest(size)
        self._free = free[size:]
        return free.reinterpret_cast(dtype)
