"""The shape that can travel with a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, overload

from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, api
from ascemu.lang.enums import DataFormat
from ascemu.lang.integers import Int32, UInt32
from ascemu.lang.overloads import bind

__all__ = ["ShapeInfo", "get_shape_size"]

_MAX_AXES = 8


@api(cpp="ShapeInfo", task=Task.TENSORS)
class ShapeInfo:
    """A shape of up to 8 axes, for the calls that ask a tensor for one. C++ gives each list's length before it."""

    @overload
    def __init__(
        self,
        shape: Sequence[int] = (),
        original_shape: Sequence[int] | None = None,
        data_format: DataFormat | None = None,
    ) -> None: ...
    @overload
    def __init__(self, shape: Sequence[int], data_format: DataFormat) -> None: ...
    @overload
    def __init__(self, shape_dim: int, shape: Sequence[int], data_format: DataFormat = DataFormat.ND) -> None: ...
    @overload
    def __init__(
        self,
        shape_dim: int,
        shape: Sequence[int],
        original_shape_dim: int,
        original_shape: Sequence[int],
        data_format: DataFormat = DataFormat.ND,
    ) -> None: ...
    def __init__(self, *args: Any, **named: Any) -> None:
        given = bind(ShapeInfo, args, named)
        self._shape: tuple[int, ...] = tuple(given["shape"])[: given.get("shape_dim")]
        original = given.get("original_shape")
        self._original_shape = self._shape if original is None else tuple(original)[: given.get("original_shape_dim")]
        self.data_format = DataFormat(given["data_format"] or DataFormat.ND)
        if max(len(self._shape), len(self._original_shape)) > _MAX_AXES:
            raise Fault("field-range", f"a ShapeInfo holds at most {_MAX_AXES} axes")

    @api()
    def shape(self, dim: int) -> UInt32:
        """The length of one axis."""
        return self._shape[dim]

    @api()
    def original_shape(self, dim: int) -> UInt32:
        """The length of one axis before padding."""
        return self._original_shape[dim]

    originalShape = original_shape  # these two are fields in C++
    dataFormat = property(lambda self: self.data_format)


@api(cpp="GetShapeSize", task=Task.TENSORS)
def get_shape_size(shape_info: ShapeInfo) -> Int32:
    """The product of the axes."""
    return math.prod(shape_info._shape)
