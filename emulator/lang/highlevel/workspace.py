"""A call's temporary space: the buffer that it was given, or else the UB that no buffer holds."""

from __future__ import annotations

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.core import current, operand_type
from ascemu.lang.highlevel.temp_sizes import TempSize, align
from ascemu.lang.pipe import pop_stack_buffer, stack_bounds
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.routines import room


def _unallocated() -> LocalTensor | None:
    start, end = stack_bounds(current(), Space.UB)
    return pop_stack_buffer(uint8) if end > start else None


class Workspace:
    """`at_once` is how many rows or elements CANN would take at a time in this space, if it has a limit."""

    def __init__(self, api: str, memory: LocalTensor | None, at_once: int | None = None) -> None:
        self.api = api
        self.memory = memory
        self.at_once = at_once
        self._is_unallocated = False

    @classmethod
    def of(cls, api: str, buffer: LocalTensor | None, size: TempSize, planned: int = 0) -> Workspace:
        """The space for a call that needs `size`. Less than CANN's least is an error, even where ours would fit."""
        if buffer is not None and buffer._type is None and not size.least:
            buffer = None
        if buffer is not None and operand_type(buffer, f"{api}: the temporary buffer").space is not Space.UB:
            raise Fault("dtype", f"{api}: the temporary buffer must be in UB")
        workspace = cls(api, _unallocated() if buffer is None else buffer.reinterpret_cast(uint8))
        workspace._is_unallocated = buffer is None
        if not current().launch.spec.has(Feature.LIBRARY_IN_REGISTERS):
            hint = "pass a temporary buffer, or allocate less" if buffer is None else "enlarge it"
            workspace._require(size.least, "needs at least", hint)
            workspace._require(planned * size.each, "has a tiling that needs", "make the tiling for that size")
            workspace.at_once = planned if planned and size.each else size.at_once(workspace.room)
        return workspace

    def _require(self, size: int, needs: str, hint: str) -> None:
        held = 0 if self.memory is None else self.memory.get_size()
        if held < size:
            has = f"UB has only {held} unallocated" if self._is_unallocated else f"its buffer has {held}"
            raise Fault("capacity", f"{self.api} {needs} {size} bytes of temporary space, but {has}; {hint}")

    @property
    def room(self) -> int:
        """Its bytes, up to the end of their last block if the allocation reaches that far."""
        if self.memory is None:
            return 0
        return min(align(self.memory.get_size()), room(current(), self.memory))

    def rest(self, least: int) -> LocalTensor:
        """All the bytes that have not been taken, of which there are at least `least`.

        Where CANN needs less than our sequence does, as on the 950, the unallocated UB makes up for it.
        """
        if (self.memory is None or self.room < least) and not self._is_unallocated:
            self.memory, self._is_unallocated = _unallocated(), True
        if self.memory is None or self.room < least:
            raise Fault(
                "not-modelled",
                f"{self.api}: the emulator's sequence needs {least} more bytes of temporary space than it has, though "
                "CANN's would fit; pass a larger buffer",
            )
        return self.memory

    def take(self, dtype: DType, count: int) -> LocalTensor:
        size = align(count * dtype.bits // 8)
        free = self.rest(size)
        self.memory = free[size:] if self.room > size else None
        return free.reinterpret_cast(dtype)
