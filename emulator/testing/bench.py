"""A test bench: a kernel that places named buffers in any memory, makes some calls on them and reads them back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu import asc
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, packed, unpacked
from ascemu.isa.machine import BLOCK_BYTES, SPACES_OF, CoreKind, Space
from ascemu.lang.core import current
from ascemu.lang.enums import TPosition, space_of
from ascemu.report import Report
from ascemu.runtime.device import current_device

Temporary = Callable[[DType, int], asc.LocalTensor]  # allocates so many elements of UB
# Makes a call on the named tensors, and returns by name whatever else it has to show.
Action = Callable[[dict[str, Any], Temporary], Mapping[str, Any]]

_POSITIONS = {"UB": TPosition.VECCALC, **{k: v for k, v in TPosition.__members__.items() if v is not TPosition.MAX}}
_ALIGNMENT = {Space.L0A: 512, Space.L0B: 512, Space.L0C: 1024, Space.BT: 64, Space.FB: 128}


@dataclass
class Buffer:
    """`size` elements, zero but for the first `values`, which has one entry even for each 4-bit element."""

    dtype: DType
    size: int
    position: TPosition = TPosition.VECCALC
    values: NDArray[Any] | None = None

    @property
    def space(self) -> Space:
        return space_of(self.position)

    @property
    def nbytes(self) -> int:
        return -(-self.size * self.dtype.bits // 8)


@dataclass
class BenchRun:
    """Each buffer's contents afterwards. What the calls returned is under the names that their steps gave it."""

    report: Report
    contents: dict[str, Any] = field(default_factory=dict)


def position_named(name: Any, what: str) -> TPosition:
    found = _POSITIONS.get(str(getattr(name, "name", name)).strip().upper())
    if found is None:
        raise InputError(f"{what}: {unknown('position', name, _POSITIONS)}")
    return found


def _rounded(size: int, unit: int) -> int:
    return max(1, -(-size // unit)) * unit


def _array(buffer: Buffer) -> NDArray[np.uint8]:
    """The buffer's bytes in GM. What its values do not cover is zero."""
    array = np.zeros(_rounded(buffer.nbytes, BLOCK_BYTES), np.uint8)
    if buffer.values is not None:
        data = packed(buffer.values, buffer.dtype)
        array[: len(data)] = np.frombuffer(data, np.uint8)
    return array


def _allocate(pipe: asc.TPipe, buffer: Buffer) -> asc.LocalTensor:
    memory = asc.TBuf(buffer.position)
    pipe.init_buffer(memory, _rounded(buffer.nbytes, _ALIGNMENT.get(buffer.space, BLOCK_BYTES)))
    tensor = memory.get(buffer.dtype)
    tensor.set_buffer_len(buffer.nbytes)
    return tensor


class _Bench:
    def __init__(self, buffers: Mapping[str, Buffer], steps: Sequence[Action]) -> None:
        self.buffers, self.steps = buffers, steps
        self.contents: dict[str, Any] = {}
        self.arrays = {name: _array(each) for name, each in buffers.items()}
        spaces = {each.space for each in buffers.values()}
        self.on_cube = not spaces.isdisjoint(SPACES_OF[CoreKind.AIC])
        self.mixed = self.on_cube and not spaces <= {Space.GM, *current_device().chip.spec.spaces_of(CoreKind.AIC)}

    def body(self, addresses: Sequence[asc.GlobalAddress]) -> None:
        core, pipe = current(), asc.TPipe()
        tensors: dict[str, Any] = {}
        for (name, buffer), address in zip(self.buffers.items(), addresses, strict=True):
            tensors[name] = in_gm = asc.GlobalTensor(buffer.dtype)
            in_gm.set_global_buffer(address, buffer.size)
            if buffer.space is not Space.GM:
                tensors[name] = _allocate(pipe, buffer)
                core.sink.poke(buffer.space, tensors[name]._ref, self.arrays[name].tobytes())

        def temporary(dtype: DType, size: int) -> asc.LocalTensor:
            return _allocate(pipe, Buffer(dtype, size))

        for step in self.steps:
            self.contents |= step(tensors, temporary)
            if self.mixed:
                asc.sync_all(is_aiv_only=False)
            else:
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        core.flush()
        for name, buffer in self.buffers.items():
            if buffer.space in core.launch.spec.spaces_of(core.core_id.kind):
                data = core.sink.peek(buffer.space, tensors[name]._ref, buffer.nbytes)
                self.arrays[name][: len(data)] = np.frombuffer(data, np.uint8)
        core.registers.reset_modes()  # a mode that the steps set is no leak


def run_steps(buffers: Mapping[str, Buffer], steps: Sequence[Action]) -> BenchRun:
    """Launch one block on the current device. Everything is ordered between one step and the next."""
    bench = _Bench(buffers, steps)
    kinds = asc.KernelType
    kind = kinds.MIX_AIC_1_1 if bench.mixed else kinds.AIC_ONLY if bench.on_cube else kinds.AIV_ONLY

    @asc.jit(kernel_type=kind)
    def instruction(addresses: Sequence[asc.GlobalAddress]) -> None:
        bench.body(addresses)

    report = instruction[1](list(bench.arrays.values()))
    for name, array in bench.arrays.items():
        bench.contents.setdefault(name, unpacked(array.tobytes(), buffers[name].dtype, buffers[name].size))
    return BenchRun(report, bench.contents)
