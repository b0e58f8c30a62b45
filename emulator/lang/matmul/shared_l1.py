"""A vector core's tensors in L1 (TSCM). It only names them: its cube core holds them, and copies on its behalf."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascemu.isa.machine import Space
from ascemu.isa.plan import OperandType
from ascemu.isa.record import address_of
from ascemu.isa.trace import CoreId
from ascemu.lang.core import current
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, PipeID, TPosition
from ascemu.lang.flags import pipe_barrier
from ascemu.lang.move import data_copy
from ascemu.lang.pipe import stack_bounds
from ascemu.lang.tensor import LocalTensor, Tensor, local_view


class _Held:
    def __init__(self) -> None:
        self.refs: dict[tuple[CoreId, int, int], int] = {}


class SharedTensor(NamedTuple):
    """`start` and `end` bound its buffer as the vector core placed it."""

    owner: CoreId
    start: int
    end: int
    offset: int
    kind: OperandType

    @classmethod
    def of(cls, tensor: Tensor) -> SharedTensor:
        core = current()
        start, end = core.sink.bounds(Space.L1, tensor._ref)
        return cls(core.core_id, start, end, address_of(tensor._ref) - start, tensor._type)

    def is_placed(self) -> bool:
        return (self.owner, self.start, self.end) in current().state(_Held).refs

    def on_cube(self) -> LocalTensor:
        """Each vector core's buffers get room of their own, below those of Matmul."""
        core, key, size = current(), (self.owner, self.start, self.end), self.end - self.start
        refs = core.state(_Held).refs
        if key not in refs:
            start, _ = stack_bounds(core, Space.L1)
            refs[key] = core.sink.reserve(Space.L1, start, size, f"TSCM buffer of {self.owner}", core.site())
            core.static_tops[Space.L1] = start + size
        return local_view(self.kind, refs[key] + self.offset, size - self.offset, TPosition.TSCM)

    def fill_from(self, source: Tensor, params: Any) -> None:
        hand_over(HardEvent.MTE1_MTE2)
        pipe_barrier(PipeID.PIPE_MTE2)
        data_copy(self.on_cube(), source, params)
        hand_over(HardEvent.MTE2_MTE1)
