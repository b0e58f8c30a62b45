"""A C++ kernel as the runtime's `Kernel`: each core runs in the child, and its calls are replayed into the language."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascemu.asc import MatmulPolicy, adv
from ascemu.cpp.addresses import DeviceMemory, Pointers
from ascemu.cpp.binding import Call, Calls, Mode, builtin
from ascemu.cpp.build import Build
from ascemu.cpp.lines import Line
from ascemu.cpp.memo import CoreMemo, Memo
from ascemu.cpp.operands import LaunchOperands, Operands
from ascemu.cpp.process import Chunk, Ended
from ascemu.cpp.spelling import in_cpp_words
from ascemu.cpp.values import Caller
from ascemu.isa.dtypes import uint8, uint16, uint32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.blocks import KernelType, ascend_is_aic, ascend_is_aiv, get_task_ratio
from ascemu.lang.core import Core, operand_type
from ascemu.lang.dialect import ASCEMU
from ascemu.lang.pipe import TBufPool
from ascemu.lang.sites import Sites
from ascemu.lang.tensor import LocalTensor, load_element, store_element
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.kernel import LaunchOptions

# The vendor's own mixed kernels often let a block's second vector core redo the work of the first.
CPP = replace(ASCEMU, reword=in_cpp_words, surplus_cores=True)

_BLOCKS_PER_ITERATION = 1000  # a core may run this many basic blocks for each of `Limits.loop_iterations`
_UNSIGNED = {1: uint8, 2: uint16, 4: uint32, 8: uint64}
_CRASHES = {
    "null": "a null pointer is read or written here",
    "address": "a pointer that leads to no memory is read or written here",
    "unseen": "g++ does not show this access through a device pointer; copy the value to a variable first",
    "division": "an integer is divided by zero here, or the lowest integer by -1",
    "stack": "the stack overflows here; look for endless recursion or a large array",
    "abort": "the program aborts here",
    "illegal": "the program traps here, or runs past the end of a function",
    "jump": "the stack has been overwritten, or a bad function pointer called, at or after this line",
    "host": "the host reads or writes device memory here; copy it with aclrtMemcpy",
}


def crash(cause: str) -> Fault:
    """The diagnostic for one of the causes that runtime/hooks.cpp gives."""
    if cause not in ("budget", "spin"):
        return Fault("crash", _CRASHES[cause])
    return Fault(
        "deadlock",
        "this loop has run for so long that it may never end; if it does, raise the budget with "
        "Device(limits=Limits(loop_iterations=...))",
    )


@dataclass(frozen=True)
class Launched:
    """What C++ says of a kernel as it launches it. `pointers` has each pointer parameter's value."""

    name: str
    line: Line
    kernel_type: str
    inferred: bool
    matmul_cube_only: bool
    pointers: dict[str, int]


class CppSites(Sites):
    def __init__(self, kernel: Line, launch: Line) -> None:
        super().__init__(*kernel)
        self._launch = launch
        self._calls: dict[tuple[Line, tuple[int, ...]], int] = {}
        self._unread: dict[int, tuple[Build, tuple[int, ...]]] = {}  # by site

    def of_call(self, line: Line, build: Build, addresses: tuple[int, ...]) -> int:
        """A site for each stack of return addresses. Their lines are slow to find, so that waits until one is shown."""
        if (line, addresses) not in self._calls:
            self._calls[line, addresses] = self.count
            self._unread[self.count] = build, addresses
            self._lines.append((*line, None))
        return self._calls[line, addresses]

    def caller(self, site: int) -> int | None:
        if site in self._unread:
            build, addresses = self._unread.pop(site)
            with contextlib.suppress(OSError):  # the cache that held the program may have been emptied since
                own = [line for each in addresses if (line := build.line_of([each]))]
                caller = None
                # The first is the site's own, and the last is the call that the rewriter wraps a kernel's body in.
                for line in reversed(own[1:-1]):
                    caller = self.register(*line, caller)
                self._lines[site] = (*self.resolve(site), caller)
        return super().caller(site)

    def running(self) -> int:
        """Cores pin their sites, so this is asked only of a launch that is refused."""
        return self.register(*self._launch)


class _Side:
    """One process's part in a launch."""

    def __init__(self, calls: Calls, pointers: Pointers) -> None:
        self.calls = calls
        self.memo = Memo(pointers)
        self.site_of_form: dict[int, int | None] = {}
        self.busy_slots: set[int] = set()


class CppKernel:
    def __init__(self, calls: Sequence[Calls], launched: Launched, memory: DeviceMemory, line: Line) -> None:
        """Cube cores run in the process of the last of `calls`, and others in the first's. `line` is the launch's."""
        self.name = launched.name
        self.sites: Sites = CppSites(launched.line, line)
        self.options = LaunchOptions(
            KernelType.__members__.get(launched.kernel_type, KernelType.AIV_ONLY),
            launched.inferred,
            dialect=CPP,
            matmul_cube_only=launched.matmul_cube_only,
        )
        self._calls, self._launched, self._memory = calls, launched, memory

    def bind(self, arrays: LaunchArrays) -> None:
        if self._launched.kernel_type not in KernelType.__members__:
            raise Fault("field-range", "__mix__ takes 0 or 1 cube cores and 0 to 2 vector cores, and needs one core")
        names: dict[int, str] = {}
        for name, address in self._launched.pointers.items():
            if holder := self._memory.holder(address):
                names.setdefault(holder.start, name)
                arrays.arguments[name] = holder.array
        self._operands = LaunchOperands(Pointers(self._memory, names, arrays))
        self._sides = [_Side(each, self._operands.pointers) for each in self._calls]

    def run(self, core: Core) -> None:
        side = self._sides[-1 if ascend_is_aic() else 0]
        slot = next(slot for slot in itertools.count(1) if slot not in side.busy_slots)
        side.busy_slots.add(slot)
        try:
            CoreReplay(side, self._operands, core).run(slot)
        except Ended as ended:
            raise Fault("crash", f"{ended} during the kernel, after this line") from None
        except AssertionError as failure:
            if not str(failure).startswith(("Trap", "assertion failed")):
                raise
            raise Fault("crash", str(failure).rpartition(f" on {core.core_id} at ")[0]) from None
        finally:
            side.busy_slots.remove(slot)


class CoreReplay(Caller):
    def __init__(self, side: _Side, operands: LaunchOperands, core: Core) -> None:
        super().__init__(side.calls.process)
        self.operands = Operands(operands, core)
        self._side, self._core = side, core
        self._memo = CoreMemo(side.memo, core, self.objects, self.operands.handles)

    def run(self, slot: int) -> None:
        launch, place = self._core.launch, self._core.core_id
        kind = ascend_is_aic() + 2 * ascend_is_aiv()  # as MIX, AIC and AIV are numbered in C++
        budget = min(launch.max_loop_iterations * _BLOCKS_PER_ITERATION, 1 << 62)
        self._core.pinned_site = 0
        self.process.start(
            slot, (budget, True, kind, place.group, place.block_idx, launch.blocks, place.sub_block, get_task_ratio())
        )
        while True:
            chunk = self.process.receive(slot)
            is_asking = chunk.asked < len(chunk.words)
            if not is_asking and not chunk.is_last:
                self.process.run_ahead(slot)
            reply = self._replay(chunk)
            if chunk.is_last:
                return self._memo.leave()
            if is_asking:
                self.process.resume(slot, reply)

    def _replay(self, chunk: Chunk) -> list[int]:
        words, calls, memo, at = chunk.words, self._side.calls, self._memo, 0
        while at < chunk.asked:
            call = calls[words.item(at)]
            if memo.takes(call):
                at = memo.replay(words, at, chunk.asked, calls, self._perform)
            else:
                self._perform(call, words[at : at + call.form.size].tolist())
                at += call.form.size
        if at == len(words):
            return []
        call, reply = calls[words.item(at)], words[at:].tolist()
        self._perform(call, reply)
        reply[0] = call.mode
        return reply

    def _perform(self, call: Call, words: list[int]) -> None:
        self._memo.leave()
        sites, form = self._side.site_of_form, call.form
        if form.number not in sites:
            line = (form.file, form.line) if form.file else self.process.build.line_of([form.line] if form.line else [])
            is_users = line is not None and line[0] in self.process.build.sources
            known = self._core.launch.sites
            assert isinstance(known, CppSites)
            sites[form.number] = known.of_call(line, self.process.build, form.callers) if line and is_users else None
        if (site := sites[form.number]) is not None:
            self._core.pinned_site = site
        call.run(self, words)

    def pin(self, addresses: Sequence[int]) -> None:
        """Put what follows down to the innermost of these callers that is the user's."""
        if line := self.process.build.line_of(addresses):
            self._core.pinned_site = self._core.launch.sites.register(*line)


def _pieces(address: int, size: int) -> Iterator[tuple[int, int]]:
    """The aligned loads that cover some bytes."""
    end = address + size
    while address < end:
        piece = next(piece for piece in (8, 4, 2, 1) if address % piece == 0 and address + piece <= end)
        yield address, piece
        address += piece


@builtin("read")
def _read(core: CoreReplay, address: int, size: int, callers: Sequence[int]) -> None:
    core.pin(callers)
    data = bytearray()
    for start, piece in _pieces(address, size):
        bits = load_element(core.operands.tensor_at(_UNSIGNED[piece], start), 0, cached=True)
        data += int(bits).to_bytes(piece, "little")
    core.process.poke(address, bytes(data))


@builtin("write", Mode.RUNS_ON)
def _write(core: CoreReplay, address: int, size: int, bits: int, callers: Sequence[int]) -> None:
    core.pin(callers)
    store_element(core.operands.tensor_at(_UNSIGNED[size], address), 0, bits, cached=True)


@builtin("pointer_to")
def _pointer_to(core: CoreReplay, tensor: LocalTensor) -> LocalTensor:
    operand_type(tensor, "the tensor")
    return tensor


@builtin("pointer_into_ub")
def _pointer_into_ub(core: CoreReplay, address: int) -> int:
    start = core.operands.tensor_at(uint8, address, is_local=True)
    return core.operands.pointers.to_local(Space.UB, start._ref)


@builtin("pool_start")
def _pool_start(core: CoreReplay, pool: TBufPool) -> int:
    return pool._first_address()


@builtin("place_buffers", Mode.RUNS_ON)
def _place_buffers(core: CoreReplay, pool: TBufPool, user: Any, addresses: Sequence[int], length: int) -> None:
    pool._place(user, addresses, length)


@builtin("matmul", Mode.RUNS_ON)
def _matmul(
    core: CoreReplay, number: int, types: Sequence[adv.MatmulType], config: Any, has_callbacks: bool, policy: str
) -> None:
    if has_callbacks:
        raise Fault("not-modelled", "Matmul's callbacks are not modelled; leave out MatmulCallBackFunc's arguments")
    a, b, c, bias = types
    if isinstance(config, tuple):  # from GetMatmulApiTiling, with any fields that the kernel has changed since
        changed, plain, l1_size = config
        config = adv.get_matmul_api_tiling(plain, a, b, c, bias, l1_size or None)
        vars(config).update({name: value for name, value in vars(changed).items() if value})
    core.objects[number] = adv.Matmul(a, b, c, bias, config, MatmulPolicy[policy])
