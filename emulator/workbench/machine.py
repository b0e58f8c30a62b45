"""`Machine`: one core that runs assembly text a step at a time.

A program is an ordinary launch of one block. Its kernel runs in a greenlet and does whatever it is asked next, so the
launch stands still between steps. When the launch ends, its memories are kept for the next program.
"""

from __future__ import annotations

import itertools
import linecache
import math
import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import ArrayLike, NDArray

from ascemu.assembly.syntax import memory_named
from ascemu.chips import Chip
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, as_dtype, packed, unpacked
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind, Space
from ascemu.isa.plan import Plan, operand
from ascemu.lang.blocks import KernelType
from ascemu.lang.core import Core
from ascemu.lang.enums import TPosition, space_of
from ascemu.lang.integers import whole_number
from ascemu.lang.registers import Registers
from ascemu.lang.sites import Sites
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, Tensor, local_view
from ascemu.report import Report
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.device import Device, announce, current_device
from ascemu.runtime.kernel import LaunchOptions
from ascemu.runtime.launch import launch
from ascemu.workbench.issuing import compare_mask
from ascemu.workbench.program import Line, assemble, split_lines

T = TypeVar("T")

GM_BYTES = 64 << 20
_program_numbers = itertools.count(1)


class _Memories:
    """What lasts from one program to the next. Each on-chip memory is its bytes, and which were never written."""

    def __init__(self, gm_bytes: int) -> None:
        self.gm = np.zeros(gm_bytes, np.uint8)
        self.on_chip: dict[Space, tuple[bytes, bytes]] = {}
        self.registers = Registers()


class _Session:
    """The kernel of one launch."""

    def __init__(self, device: Device, kind: CoreKind, memories: _Memories, source: str) -> None:
        self.name = "assembly"
        self.options = LaunchOptions(KernelType.AIC_ONLY if kind is CoreKind.AIC else KernelType.AIV_ONLY)
        self.sites = Sites(source, 1)
        self.refs: dict[Space, int] = {}
        self._device, self._memories = device, memories
        self._waiting = greenlet(self._launch)
        self._caller = getcurrent()
        self._waiting.switch()

    def _launch(self) -> Report:
        with self._device:
            return launch(self, 1)

    def bind(self, arrays: LaunchArrays) -> None:
        self._arrays = arrays
        self._gm = arrays.add("gm", self._memories.gm).number

    def run(self, core: Core) -> None:
        self._launcher, self._waiting = self._waiting, getcurrent()
        core.registers, capacity = self._memories.registers, core.launch.capacity
        own = [space for space in core.launch.spec.spaces_of(core.core_id.kind) if capacity.get(space)]
        self.refs = {space: core.sink.reserve(space, 0, None, f"all of {space.name}", 0) for space in Space if space}
        self.refs[Space.GM] = self._arrays.memory.reference(self._gm)
        for space, (data, unwritten) in self._memories.on_chip.items():
            core.sink.poke(space, self.refs[space], data, unwritten)
        try:
            result = None
            while (request := self._caller.switch(result)) is not None:
                result = request(core)
        finally:
            for space in own:
                whole = (space, self.refs[space], capacity[space])
                self._memories.on_chip[space] = core.sink.peek(*whole), core.sink.unwritten(*whole)

    def ask(self, request: Callable[[Core], T] | None) -> Any:
        """Have the core do something, or with None end the launch. A launch that fails raises its error here."""
        self._caller = self._launcher.parent = getcurrent()
        return self._waiting.switch(request)

    def abandon(self) -> None:
        if not self._launcher.dead:
            self._launcher.parent = getcurrent()
            self._waiting.throw(_Abandoned)


class _Abandoned(BaseException):
    """Unwinds the launch of a machine that is no longer used."""


def _abandon(sessions: list[_Session]) -> None:
    for session in sessions:
        try:
            session.abandon()
        except _Abandoned:
            continue


class Machine:
    """One vector core, or with `core="AIC"` one cube core, and `gm_bytes` of zeroed GM.

    Other keywords are those of `Device`; what is not given comes from the current one. The rules, diagnostics and
    cycles are a kernel's.
    """

    def __init__(
        self,
        chip: str | os.PathLike[str] | Chip | None = None,
        *,
        core: str = "AIV",
        gm_bytes: int = GM_BYTES,
        **settings: Any,
    ) -> None:
        if str(core).upper() not in CoreKind.__members__:
            raise InputError(unknown("kind of core", core, CoreKind.__members__))
        if not isinstance(gm_bytes, int) or not 0 < gm_bytes <= 1 << 32:
            raise InputError(f"gm_bytes is {gm_bytes!r}, but must be a whole number from 1 to 2**32")
        device = current_device()
        self.device = device.replace(chip=device.chip if chip is None else chip, **settings, values=True, eager=True)
        self.result: Any = None  # what the last instruction returned, if it was a scalar one
        self._kind = CoreKind[core.upper()]
        self._memories = _Memories(gm_bytes)
        self._lines: deque[Line] = deque()
        self._source = "<assembly>"
        self._sessions: list[_Session] = []  # the launch that is under way, if any
        self._last_cycle: int | None = 0
        weakref.finalize(self, _abandon, self._sessions).atexit = False

    def load(self, text: str, name: str | None = None) -> None:
        """Make `text` the program, in place of any lines not yet run. `name` is what diagnostics call it."""
        if not isinstance(text, str):
            raise InputError(f"load takes the program's text, not {type(text).__name__}")
        source = name or f"<assembly {next(_program_numbers)}>"
        self._lines, self._source = deque(assemble(text, name or "the program")), source
        linecache.cache[source] = (len(text), None, [f"{line}\n" for line in split_lines(text)], source)

    @property
    def line(self) -> int | None:
        """The number of the line that `step` will run, or None at the end."""
        return self._lines[0].number if self._lines else None

    def step(self) -> str | None:
        """Run the next line, and return its text. At the end it does nothing, and returns None."""
        if not self._lines:
            return None
        line, source = self._lines.popleft(), self._source
        session = self._session()
        self.result = self._ask(lambda core: _execute(core, session.refs, source, line))
        return line.text

    def run(self) -> Report:
        """Run the rest, and end the program as a kernel ends. The memories keep their contents for another."""
        while self.step():
            pass
        report = self._ask(None)
        self._sessions.clear()
        self._last_cycle = report.cycles
        announce(report)
        return report

    @property
    def cycle(self) -> int | None:
        """The cycles that the program would take if it ended here, its launch included. None with timing off."""
        if not self.device.timing:
            return None
        return self._ask(lambda core: core.sink.cycles_so_far()) if self._sessions else self._last_cycle

    @property
    def registers(self) -> Registers:
        """The mask and the modes, to read or to assign."""
        return self._memories.registers

    @property
    def compare_mask(self) -> NDArray[np.uint8]:
        """The compare register, a bit for each lane. `set_cmpmask` writes it."""
        return self._ask(compare_mask)

    @property
    def plans(self) -> list[Plan]:
        """Each distinct instruction of the running program so far, decoded: its fields and the bytes it touches."""
        return self._ask(lambda core: list(core.launch.plans))

    def write(self, memory: str, address: int, values: ArrayLike | bytes) -> None:
        """Put an array's bytes at a byte address. They count as written, and as ordered before what runs next."""
        if isinstance(values, list | tuple | int | float):
            raise InputError("write takes a NumPy array or bytes, since the type decides what the bytes are")
        try:
            array = np.frombuffer(values, np.uint8) if isinstance(values, bytes | bytearray) else np.asarray(values)
            dtype = as_dtype(array.dtype.newbyteorder("=") if array.dtype.byteorder in "<>" else array.dtype)
        except Fault as fault:
            raise InputError(fault.message) from None
        data = packed(array, dtype)
        space, start = self._locate(memory, address, len(data))
        if space is Space.GM:
            self._memories.gm[start : start + len(data)] = np.frombuffer(data, np.uint8)
        else:
            refs = self._session().refs
            self._ask(lambda core: core.sink.poke(space, refs[space] + start, data))

    def read(self, memory: str, address: int, dtype: Any, count: int | tuple[int, ...]) -> NDArray[Any]:
        """A copy of `count` elements, or of an array of that shape, from a byte address."""
        try:
            kind, shape = as_dtype(dtype), [whole_number(each, "count") for each in np.atleast_1d(count)]
        except Fault as fault:
            raise InputError(fault.message) from None
        if min(shape, default=0) < 0:
            raise InputError(f"count is {count}, but cannot be negative")
        size = -(-math.prod(shape) * kind.bits // 8)
        space, start = self._locate(memory, address, size)
        if space is Space.GM:
            data = self._memories.gm[start : start + size].tobytes()
        elif self._sessions or space not in self._memories.on_chip:
            refs = self._session().refs
            data = self._ask(lambda core: core.sink.peek(space, refs[space] + start, size))
        else:
            data = self._memories.on_chip[space][0][start : start + size]
        return unpacked(data, kind, math.prod(shape)).reshape(shape)

    def _locate(self, memory: str, address: int, size: int) -> tuple[Space, int]:
        space, capacity = memory_named(str(getattr(memory, "name", memory))), self.device.chip.capacity
        own = {Space.GM: len(self._memories.gm)} | {
            each: capacity.get(each, 0) for each in self.device.chip.spec.spaces_of(self._kind)
        }
        if space not in own:
            other = CoreKind(1 - self._kind).name
            raise InputError(f'an {self._kind.name} has no {space.name}; make a Machine with core="{other}"')
        if not isinstance(address, int | np.integer) or not 0 <= address <= own[space] - size:
            raise InputError(f"{size} bytes at address {address!r} do not lie in {space.name}, of {own[space]} bytes")
        return space, int(address)

    def _session(self) -> _Session:
        if not self._sessions:
            self._sessions.append(_Session(self.device, self._kind, self._memories, self._source))
        return self._sessions[0]

    def _ask(self, request: Callable[[Core], Any] | None) -> Any:
        session = self._session()
        try:
            return session.ask(request)
        except BaseException:
            self._sessions.clear()
            self._lines.clear()
            raise


def _execute(core: Core, refs: dict[Space, int], source: str, line: Line) -> Any:
    core.pinned_site = core.launch.sites.register(source, line.number)
    tensors = [_tensor(refs, at.space, at.byte, dtype, line.bypass_l2) for at, dtype in line.operands]
    result = line.work(tensors)
    core.flush()
    return result


def _tensor(refs: dict[Space, int], space: Space, address: int, dtype: DType, bypass_l2: bool) -> Tensor:
    if abs(address) >> 40:
        raise Fault("out-of-bounds", f"the address {address:#x} is beyond any memory")
    if space is not Space.GM:
        position = next(each for each in TPosition if each is not TPosition.MAX and space_of(each) is space)
        return local_view(operand(space, dtype), refs[space] + address, 0, position)
    tensor = GlobalTensor()
    tensor.set_global_buffer(GlobalAddress(dtype, refs[space] + address))
    tensor._type = operand(space, dtype, bypass_l2, bypass_l2)
    return tensor
