"""Layouts: nested shapes and strides that turn a coordinate into an index."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ascemu.isa.fault import Fault

Nested = Any  # an integer, or a tuple of these


def make_shape(*parts: Nested) -> tuple[Nested, ...]:
    return parts


make_stride = make_coord = make_shape


@dataclass(frozen=True)
class Layout:
    shape: Nested
    stride: Nested

    def get_shape(self) -> Nested:
        return self.shape

    def get_stride(self) -> Nested:
        return self.stride

    def __call__(self, coord: Nested) -> int:
        return crd2idx(coord, self.shape, self.stride)


def make_layout(shape: Nested, stride: Nested) -> Layout:
    return Layout(shape, stride)


def _size(shape: Nested) -> int:
    return math.prod(map(_size, shape)) if isinstance(shape, tuple) else shape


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
