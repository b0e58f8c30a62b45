"""A vector core's matrices reach the cube core, and come back, through a workspace in GM."""

from __future__ import annotations

from itertools import count

from ascemu.isa.dtypes import DType, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import ceil_div
from ascemu.isa.machine import Space
from ascemu.isa.record import address_of
from ascemu.lang.core import current
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent
from ascemu.lang.move import DataCopyExtParams, data_copy_pad
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, Tensor


def global_tensor(address: GlobalAddress, size: int | None = None) -> GlobalTensor:
    tensor = GlobalTensor()
    tensor.set_global_buffer(address, size)
    return tensor


def room_in(tensor: Tensor) -> int:
    """The elements from a tensor in UB to the end of its buffer."""
    _, end = current().sink.bounds(Space.UB, tensor._ref)
    return max(0, end - address_of(tensor._ref)) * 8 // tensor.dtype.bits


def _copy(target: Tensor, source: Tensor, elements: int) -> None:
    size = ceil_div(elements * source.dtype.bits, 8)
    data_copy_pad(target.reinterpret_cast(uint8), source.reinterpret_cast(uint8), DataCopyExtParams(1, size))


def bring_back(target: Tensor, source: Tensor, elements: int, sync: bool) -> None:
    _copy(target, source, elements)
    hand_over(HardEvent.MTE2_MTE3)  # the next message lets the cube core overwrite the source
    if sync:
        hand_over(HardEvent.MTE2_V)


class _Numbers:
    def __init__(self) -> None:
        self.objects = count()


class Staging:
    """One Matmul object's areas of the workspace. An area is not reused while the cube core may still read it."""

    def __init__(self) -> None:
        self._number = next(current().state(_Numbers).objects)
        self._in_use: set[int] = set()

    def _area(self, role: str, index: int, dtype: DType) -> GlobalTensor:
        core = current()
        key = (Staging, core.core_id, self._number, role, index)
        return global_tensor(GlobalAddress(dtype, core.sink.allocate_global(key, core.launch.capacity[Space.UB])))

    def send(self, role: str, tensor: Tensor, elements: int) -> GlobalTensor:
        areas = (self._area(role, index, tensor.dtype) for index in count())
        area = next(each for each in areas if each._ref not in self._in_use)
        hand_over(HardEvent.V_MTE3)
        _copy(area, tensor, elements)
        return area

    def keep(self, area: Tensor) -> None:
        self._in_use.add(area._ref)

    def all_read(self) -> None:
        self._in_use.clear()

    def area_for(self, target: Tensor, elements: int) -> GlobalTensor:
        """Where the cube core writes `elements` of C that are meant for `target`."""
        if elements > room_in(target):
            raise Fault(
                "capacity",
                f"Matmul writes C over {elements} elements, but the tensor in UB has room for {room_in(target)}; "
                "enlarge it, or fetch one packed tile at a time with en_sequential_write=True",
            )
        return self._area("C", 0, target.dtype)
