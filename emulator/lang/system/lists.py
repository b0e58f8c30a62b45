"""Tensor lists: an argument that is a list of arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault
from ascemu.lang.integers import whole_number
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.tensor import GlobalAddress, GlobalTensor

_UNKNOWN = 0xFFFFFFFF


class TensorDesc:
    """One tensor of a list, once `ListTensorDesc.get_desc` has filled it. Without `dtype` it has its array's."""

    def __init__(self, dtype: Any = None) -> None:
        self._dtype = None if dtype is None else as_dtype(dtype)
        self._address: GlobalAddress | None = None
        self._shape: tuple[int, ...] = ()
        self._index = 0

    def set_shape_addr(self, shape_ptr: Any) -> None:
        """On the chip this lends the descriptor room for its shape. Here it needs none."""

    def get_dim(self) -> int:
        return len(self._shape)

    def get_index(self) -> int:
        return self._index

    def get_shape(self, offset: int) -> int:
        return self._shape[_index(offset, len(self._shape), "TensorDesc.GetShape", "axes")]

    def get_data_ptr(self) -> GlobalAddress:
        if self._address is None:
            raise Fault("dtype", "this TensorDesc describes no tensor yet; fill it with ListTensorDesc.get_desc")
        return self._address.reinterpret_cast(self._dtype or self._address.dtype)

    def get_data_obj(self) -> GlobalTensor:
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.get_data_ptr(), math.prod(self._shape))
        tensor.set_shape_info(ShapeInfo(self._shape))
        return tensor


class ListTensorDesc:
    """The tensors of an argument that was launched as a list or tuple of arrays."""

    def __init__(self, data: Any = None, length: int = _UNKNOWN, shape_size: int = _UNKNOWN) -> None:
        self._addresses: Sequence[GlobalAddress] = ()
        if data is not None:
            self.init(data, length, shape_size)

    def init(self, data: Any, length: int = _UNKNOWN, shape_size: int = _UNKNOWN) -> None:
        """`length` and `shape_size` help the chip to decode the list's header, which a Python list does not have."""
        if not isinstance(data, Sequence) or not all(isinstance(each, GlobalAddress) for each in data):
            raise Fault(
                "dtype", f"ListTensorDesc needs a tensor list, not {type(data).__name__}; launch with a list of arrays"
            )
        self._addresses = data

    def get_size(self) -> int:
        return len(self._addresses)

    def get_data_ptr(self, index: int, dtype: Any = None) -> GlobalAddress:
        address = self._addresses[_index(index, len(self._addresses), "ListTensorDesc", "tensors")]
        return address if dtype is None else address.reinterpret_cast(dtype)

    def get_desc(self, desc: TensorDesc, index: int) -> None:
        desc._address = self.get_data_ptr(index)
        desc._shape, desc._index = tuple(desc._address._shape or ()), int(index)


def _index(index: Any, count: int, api: str, things: str) -> int:
    index = whole_number(index, f"{api}: the index")
    if not 0 <= index < count:
        raise Fault("out-of-bounds", f"{api}: the index is {index}, but there are {count} {things}")
    return index
