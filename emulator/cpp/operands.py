"""C++'s tensors and pointers as the language's. The words of each are laid out in include/ascemu/call.h."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from ascemu.cpp.addresses import Pointers
from ascemu.engine.rows import Rows
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.isa.plan import operand
from ascemu.lang.core import Core
from ascemu.lang.enums import TPosition
from ascemu.lang.tensor import GlobalTensor, LocalTensor, Tensor, local_view

K = TypeVar("K", bound=Hashable)
Notes = tuple[tuple[str, Any], ...]

_WORD = np.dtype(np.int64)
_UNSET = 0  # the number of the LocalTensor that has no memory, whose handle is ~0


class Numbering(Generic[K]):
    """Gives equal things the same number."""

    def __init__(self, first: K) -> None:
        self.things = [first]
        self._numbers = {first: 0}

    def number_of(self, thing: K) -> int:
        number = self._numbers.setdefault(thing, len(self.things))
        if number == len(self.things):
            self.things.append(thing)
        return number


class LaunchOperands:
    """What the cores of a launch share, so that the same tensor has the same number on each."""

    def __init__(self, pointers: Pointers) -> None:
        self.pointers = pointers
        self.locals: Numbering[tuple[Space, int, int, TPosition, Notes]]
        self.locals = Numbering((Space.GM, 0, 0, TPosition.VECIN, ()))
        self.traits: Numbering[tuple[bool, bool, Notes]] = Numbering((False, False, ()))  # skipping L2, and a shape


class Operands:
    """One core's. A LocalTensor's handle counts the tensors that the core has made, or is a number's complement."""

    def __init__(self, shared: LaunchOperands, core: Core) -> None:
        self.pointers = shared.pointers
        self.handles = Rows(_WORD, 64)  # the number of each
        self._locals, self._traits, self._core = shared.locals, shared.traits, core

    def local_tensor(self, dtype: DType, handle: int, offset: int) -> LocalTensor:
        try:
            number = self.handles.array.item(handle) if handle >= 0 else ~handle
            space, ref, end, position, notes = self._locals.things[number]
        except IndexError:
            raise Fault("dtype", "this LocalTensor was never constructed, or belongs to another launch") from None
        if number == _UNSET:
            return LocalTensor()
        tensor = local_view(operand(space, dtype), ref + offset, end - ref - offset, position)
        if notes and not offset:
            tensor._notes = dict(notes)
        return tensor

    def number_of(self, tensor: Tensor) -> int:
        if tensor._type is None:
            return _UNSET
        described = (tensor._type.space, tensor._ref, tensor._end, tensor._position, _notes(tensor._notes))
        return self._locals.number_of(described)

    def add_handle(self, tensor: Tensor) -> None:
        self.handles.append(self.number_of(tensor))  # type: ignore[arg-type]

    def global_tensor(self, dtype: DType, buffer: int, offset: int, size: int, traits: int) -> GlobalTensor:
        tensor = GlobalTensor()
        if traits >= 0:  # SetGlobalBuffer has been called
            read_skips_l2, write_skips_l2, notes = self._traits.things[traits]
            start = self.pointers.global_reference(buffer)
            tensor._type = operand(Space.GM, dtype, read_skips_l2, write_skips_l2)
            tensor._ref, tensor._end, tensor._notes = start + _within_reach(offset), start + size, dict(notes) or None
        return tensor

    def global_words(self, tensor: Tensor) -> tuple[int, int, int, int]:
        kind = tensor._type
        traits = self._traits.number_of((kind.read_skips_l2, kind.write_skips_l2, _notes(tensor._notes)))
        return self.pointers.to_global(tensor._ref), 0, tensor._end - tensor._ref, traits

    def tensor_at(self, dtype: DType, address: int, is_local: bool = False) -> Tensor:
        """The tensor that starts at a raw pointer. Where `is_local`, a small number is an address in UB."""
        if found := self.pointers.on_chip(address):
            return local_view(operand(found[0], dtype), found[1], 0, TPosition.VECCALC)
        if not is_local:
            return self.global_tensor(dtype, address, 0, 0, 0)
        if not 0 <= address < 1 << 31:
            raise Fault("dtype", "a pointer into UB is needed here, but this one points into GM or the core's stack")
        whole = self._core.sink.reserve(Space.UB, 0, None, "UB by address", self._core.site())
        return local_view(operand(Space.UB, dtype), whole + address, 0, TPosition.VECCALC)


MOST_OFFSET = 1 << 43


def _within_reach(offset: int) -> int:
    if not -MOST_OFFSET < offset < MOST_OFFSET:
        raise Fault("out-of-bounds", f"an offset of {offset} bytes is beyond any memory")
    return offset


def _notes(notes: Mapping[str, Any] | None) -> Notes:
    return tuple(notes.items()) if notes else ()
