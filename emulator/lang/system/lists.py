"""Tensor lists: an argument that is a list of arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, api
from ascemu.lang.integers import UInt32, UInt64, whole_number
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.tensor import GlobalAddress, GlobalTensor

_UNKNOWN = 0xFFFFFFFF


@api(cpp="TensorDesc", task=Task.TENSORS, template=("dtype",))
class TensorDesc:
    """One tensor of a list, once `ListTensorDesc.get_desc` has filled it. Without `dtype` it has its array's."""

    def __init__(self, dtype: DType | None = None) -> None:
        self._dtype = None if dtype is None else as_dtype(dtype)
        self._address: GlobalAddress | None = None
        self._shape: tuple[int, ...] = ()
        self._index = 0

    @api(cpp="SetShapeAddr", no_ops=("shape_ptr",))
    def set_shape_addr(self, shape_ptr: Any) -> None:
        """A no-op. On the chip this lends the descriptor room for its shape."""

    @api(cpp="GetDim")
    def get_dim(self) -> UInt64:
        """How many axes it has."""
        return len(self._shape)

    @api(cpp="GetIndex")
    def get_index(self) -> UInt64:
        """Its place in the list."""
        return self._index

    @api(cpp="GetShape")
    def get_shape(self, offset: int) -> UInt64:
        """The length of one axis."""
        return self._shape[_index(offset, len(self._shape), "TensorDesc.GetShape", "axes")]

    @api(cpp="GetDataPtr")
    def get_data_ptr(self) -> GlobalAddress:
        """A pointer to its first element."""
        if self._address is None:
            raise Fault("dtype", "this TensorDesc describes no tensor yet; fill it with ListTensorDesc.get_desc")
        return self._address.reinterpret_cast(self._dtype or self._address.dtype)

    @api(cpp="GetDataObj")
    def get_data_obj(self) -> GlobalTensor:
        """It as a tensor with its shape."""
        tensor = GlobalTensor()
        tensor.set_global_buffer(self.get_data_ptr(), math.prod(self._shape))
        tensor.set_shape_info(ShapeInfo(self._shape))
        return tensor


@api(cpp="ListTensorDesc", task=Task.TENSORS)
class ListTensorDesc:
    """The tensors of an argument that was launched as a list or tuple of arrays."""

    def __init__(
        self, data: Sequence[GlobalAddress] | None = None, length: int = _UNKNOWN, shape_size: int = _UNKNOWN
    ) -> None:
        self._addresses: Sequence[GlobalAddress] = ()
        if data is not None:
            self.init(data, length, shape_size)

    @api(cpp="Init", no_ops=("length", "shape_size"))
    def init(self, data: Sequence[GlobalAddress], length: int = _UNKNOWN, shape_size: int = _UNKNOWN) -> None:
        """`length` and `shape_size` help the chip to decode the list's header, which a Python list does not have."""
        if not isinstance(data, Sequence) or not all(isinstance(each, GlobalAddress) for each in data):
            raise Fault(
                "dtype", f"ListTensorDesc needs a tensor list, not {type(data).__name__}; launch with a list of arrays"
            )
        self._addresses = data

    @api(cpp="GetSize")
    def get_size(self) -> UInt32:
        """How many tensors there are."""
        return len(self._addresses)

    @api(cpp="GetDataPtr", template=("dtype",))
    def get_data_ptr(self, index: int, dtype: DType | None = None) -> GlobalAddress:
        """A pointer to one tensor of the list."""
        address = self._addresses[_index(index, len(self._addresses), "ListTensorDesc", "tensors")]
        return address if dtype is None else address.reinterpret_cast(dtype)

    @api(cpp="GetDesc", template=("T",))
    def get_desc(self, desc: TensorDesc, index: int) -> None:
        """Fill `desc` with one tensor's address and shape."""
        desc._address = self.get_data_ptr(index)
        desc._shape, desc._index = tuple(desc._address._shape or ()), int(index)


def _index(index: Any, count: int, call: str, things: str) -> int:
    index = whole_number(index, f"{call}: the index")
    if not 0 <= index < count:
        raise Fault("out-of-bounds", f"{call}: the index is {index}, but there are {count} {things}")
    return index
