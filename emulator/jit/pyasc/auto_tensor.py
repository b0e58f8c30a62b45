"""Tensors that the compiler places."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Iterable
from types import FrameType
from typing import Any

from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import operand
from ascemu.jit.pyasc.ranges import Unrolling
from ascemu.lang.api import Task, api
from ascemu.lang.core import current
from ascemu.lang.enums import TPosition
from ascemu.lang.integers import whole_number
from ascemu.lang.pipe import reserve_until_exit
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.tensor import LocalTensor, local_view


class _Buffers(dict[Hashable, tuple[int, int]]):
    """A core's buffers by call site: each one's reference and size."""


def _call_path(frame: FrameType | None) -> Iterable[tuple[int, int]]:
    """pyasc inlines helpers, so a site is the whole chain of calls. A core's stack ends where the core began."""
    while frame is not None:
        yield id(frame.f_code), frame.f_lasti
        frame = frame.f_back


@api(task=Task.TENSORS)
class LocalTensorAuto(LocalTensor):
    """A UB tensor with one buffer for each call site, which a loop reuses. Using it implies `insert_sync`."""

    __slots__ = ()

    def __init__(self, dtype: Any, shape: int | Iterable[int]) -> None:
        dtype = as_dtype(dtype)
        sizes = [whole_number(each, "a shape's size") for each in (shape if isinstance(shape, Iterable) else [shape])]
        if min(sizes, default=0) < 0:
            raise Fault("field-range", f"the shape {tuple(sizes)} has a negative size")
        size = (math.prod(sizes) * dtype.bits + 7) // 8
        core = current()
        buffers, site = core.state(_Buffers), (*_call_path(sys._getframe(1)), *core.state(Unrolling))
        if site not in buffers or buffers[site][1] < size:
            buffers[site] = reserve_until_exit(size, "LocalTensorAuto"), size
        self._become(local_view(operand(Space.UB, dtype), buffers[site][0], size, TPosition.VECCALC))
        self.set_shape_info(ShapeInfo(sizes))
