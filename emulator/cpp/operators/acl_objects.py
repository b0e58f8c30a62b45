"""What a program's aclTensor, aclScalar and other pointers stand for."""

from __future__ import annotations

import itertools
import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.cpp.binding import builtin
from ascemu.cpp.host import Host
from ascemu.cpp.operators.element_types import BY_NUMBER
from ascemu.isa.fault import Fault

_handles = itertools.count(1 << 12, 8)  # they are never followed as addresses
_objects: weakref.WeakKeyDictionary[Host, dict[int, Any]] = weakref.WeakKeyDictionary()


def keep(host: Host, thing: Any) -> int:
    handle = next(_handles)
    _objects.setdefault(host, {})[handle] = thing
    return handle


def object_of(host: Host, handle: int) -> Any:
    """None for a null pointer."""
    if handle and handle not in _objects.get(host, {}):
        message = "an aclTensor, executor or other object of this call was never made, or is destroyed or used up"
        raise Fault("crash", message)
    return _objects[host][handle] if handle else None


def _spec(shape: tuple[int, ...], number: int) -> ops.TensorSpec:
    reason = f"the aclDataType {number} is not supported"
    ops.require(number in BY_NUMBER, reason, ops.Status.ACL_ERROR_UNSUPPORTED_DATA_TYPE)
    return ops.TensorSpec(shape, BY_NUMBER[number].name)


@dataclass(frozen=True)
class View:
    """An aclTensor. Its strides and offset count elements, and with no strides it is contiguous."""

    shape: tuple[int, ...]
    type: int
    strides: tuple[int, ...]
    offset: int
    address: int

    def array(self, host: Host) -> np.ndarray:
        """It shares the device's memory."""
        ops.require(min((*self.shape, *self.strides), default=0) >= 0, "a tensor has a negative size or stride")
        spec, element = _spec(self.shape, self.type), _spec((), self.type)
        if not math.prod(self.shape):
            return np.empty(spec.shape, spec.dtype)
        ops.require(self.address, "a tensor's data is null", ops.Status.ACLNN_ERR_PARAM_NULLPTR)
        strides = self.strides or [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, strides, strict=True))
        memory = host.bytes_at(self.address + self.offset * element.nbytes, span * element.nbytes)
        steps = [*(stride * element.nbytes for stride in strides), *[element.itemsize] * element.ndim]
        return np.ndarray(spec.shape, spec.dtype, np.frombuffer(memory, np.uint8), strides=steps)


@builtin("tensor")
def _tensor(host: Host, shape: Any, number: int, strides: Any, offset: int, address: int) -> int:
    return keep(host, View(shape, number, strides, offset, address))


@builtin("scalar")
def _scalar(host: Host, address: int, number: int) -> int:
    if number not in BY_NUMBER:
        return 0
    spec = _spec((), number)
    data = bytearray(spec.nbytes)
    host.process.peek(address, memoryview(data))
    return keep(host, np.frombuffer(data, spec.dtype).reshape(spec.shape))


@builtin("numbers")
def _numbers(host: Host, values: Any) -> int:
    return keep(host, list(values))


@builtin("objects")
def _list_of_objects(host: Host, handles: Any) -> int:
    return keep(host, [object_of(host, each) for each in handles])


@builtin("destroy")
def destroy(host: Host, handle: int) -> None:
    _objects.get(host, {}).pop(handle, None)
