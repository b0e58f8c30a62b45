"""Layouts: nested shapes and strides that turn a coordinate into an index."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, api

Nested = Any  # an integer, or a tuple of these


@api(cpp="MakeShape", task=Task.TENSORS, pure=True)
def make_shape(*parts: Nested) -> tuple[Nested, ...]:
    """A shape, whose axes may be shapes themselves."""
    return parts


@api(cpp="MakeStride", task=Task.TENSORS, pure=True)
def make_stride(*parts: Nested) -> tuple[Nested, ...]:
    """Strides, nested as their shape is."""
    return parts


@api(cpp="MakeCoord", task=Task.TENSORS, pure=True)
def make_coord(*parts: Nested) -> tuple[Nested, ...]:
    """A coordinate, nested as its shape is."""
    return parts


@api(cpp="Layout", task=Task.TENSORS, pure=True)
@dataclass(frozen=True)
class Layout:
    """A shape with its strides. Calling it turns a coordinate into an index."""

    shape: Nested
    stride: Nested

    @api(cpp="GetShape")
    def get_shape(self) -> Nested:
        """Its shape."""
        return self.shape

    @api(cpp="GetStride")
    def get_stride(self) -> Nested:
        """Its strides."""
        return self.stride

    def __call__(self, coord: Nested) -> int:
        return crd2idx(coord, self.shape, self.stride)


@api(cpp="MakeLayout", task=Task.TENSORS, pure=True)
def make_layout(shape: Nested, stride: Nested) -> Layout:
    """The Layout of a shape and its strides."""
    return Layout(shape, stride)


def _size(shape: Nested) -> int:
    return math.prod(map(_size, shape)) if isinstance(shape, tuple) else shape


@api(cpp="Crd2Idx", task=Task.TENSORS, pure=True)
def crd2idx(coord: Nested, shape: Layout | Nested, stride: Nested = None) -> int:
    """The index of `coord`. One number that stands for several axes is spread over them, the first fastest."""
    if isinstance(shape, Layout):
        return shape(coord)
    lengths = {len(each) if isinstance(each, tuple) else None for each in (shape, stride)}
    if stride is None or len(lengths | ({len(coord)} if isinstance(coord, tuple) else set())) > 1:
        raise Fault("dtype", f"Crd2Idx: the coordinate {coord}, shape {shape} and stride {stride} must nest alike")
    if not isinstance(shape, tuple):
        return coord * stride
    if not isinstance(coord, tuple):
        rest, coord = coord, ()
        for axis in shape[:-1]:
            rest, part = divmod(rest, _size(axis))
            coord += (part,)
        coord += (rest,)
    return sum(map(crd2idx, coord, shape, stride))
