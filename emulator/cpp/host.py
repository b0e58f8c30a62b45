"""The host's side of a C++ program: its entries, its device memory, and its launches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.asc.lib import host as library
from ascemu.cpp.addresses import DeviceMemory, is_global
from ascemu.cpp.arguments import EntryPoint, Parameter, pack_arguments
from ascemu.cpp.binding import Call, Calls, Mode, builtin
from ascemu.cpp.build import Build
from ascemu.cpp.lines import Line
from ascemu.cpp.process import HOST, Ended, Process
from ascemu.cpp.replay import CoreReplay, CppKernel, Launched, crash
from ascemu.cpp.spelling import in_cpp_words
from ascemu.cpp.values import Caller
from ascemu.errors import Diagnostic, KernelError, Location, unknown
from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, declaration
from ascemu.runtime.device import announce, current_device
from ascemu.runtime.launch import launch

if TYPE_CHECKING:
    from ascemu.report import Report

_MOST_DEVICE_BYTES = 64 << 30


class Host(Caller):
    """A started program, stopped before its `main`. After any error it is dead, and another must be started."""

    def __init__(self, build: Build, command_line: Sequence[str]) -> None:
        super().__init__(Process(build, command_line))
        self.entries: dict[str, EntryPoint] = {}
        self.templates: set[str] = set()  # the names of kernels that are templates
        self.memory = DeviceMemory()
        self.has_main = False
        self.milliseconds = 0.0  # the emulated time of all launches
        self.line: Line = (next(iter(build.sources), ""), 1)  # of the call that is being answered
        self._tiling_key = self._tiling_key_address = 0
        self._for_cubes: Host | None = None
        self._adopters: dict[str, int] = {}  # for each kernel's tag, the function that launches it from its lambda
        self._calls = Calls(self.process)
        self._invoked: tuple[Any, DeviceMemory] | None = None
        self._report: Report | None = None
        with self._diagnosing():
            self._reply = self._serve(until="ascemu::ready")

    def run_main(self) -> int:
        """The program's exit status."""
        with self._diagnosing():
            try:
                self._resume(self._reply)
                self._serve(until="")
            except Ended as ended:
                if ended.status < 0:
                    raise
                return ended.status
        raise AssertionError("serving ends only with the program")

    def launch_entry(
        self, entry: EntryPoint, blocks: Any, arguments: bytes, memory: DeviceMemory, line: Line, tiling_key: int = 0
    ) -> Report:
        """`arguments` are from `pack_arguments`, and their pointers are into `memory`."""
        with self._diagnosing():
            self.line, self._invoked = line, (blocks, memory)
            self._invoke(entry.invoker, entry.address, arguments, tiling_key)
            self._resume(self._serve(until="ascemu::launch"))
        report, self._report = self._report, None
        assert report is not None
        return report

    @contextlib.contextmanager
    def _diagnosing(self) -> Iterator[None]:
        self.process.build.show_sources()
        try:
            yield
        except (Fault, Ended) as error:
            self.process.close()
            fault = error if isinstance(error, Fault) else Fault("crash", f"{error}, after this line")
            raise refusal(fault, self.line) from None
        except BaseException:
            self.process.close()
            raise

    def _serve(self, until: str) -> list[int]:
        """Answer the host's calls, each of which waits. The reply to the one named is returned unsent."""
        while True:
            words = self.process.receive().words.tolist()
            self.process.pass_on_output()
            call = self._calls[words[0]]
            if call.form.file in self.process.build.sources:
                self.line = call.form.file, call.form.line
            _require_host_call(call)
            call.run(self, words)
            words[0] = call.mode if call.mode == Mode.SUCCEEDS else Mode.WAITS
            if call.form.name == until:
                return words
            self._resume(words)

    def _resume(self, reply: list[int]) -> None:
        self.process.pass_on_output()
        self.process.resume(HOST, reply)

    def bytes_at(self, address: int, size: int) -> memoryview:
        """Part of an allocation."""
        holder = self.memory.holder(address)
        if holder is None:
            raise Fault("out-of-bounds", "this device pointer has been freed, or lies far outside any allocation")
        start = address - holder.start
        if start < 0 or start + size > holder.array.size:
            message = f"bytes {start}..{start + size} lie outside {holder.name}, which has {holder.array.size}"
            raise Fault("out-of-bounds", message)
        return holder.array[start : start + size].data

    @builtin("ready")
    def _ready(self, has_main: bool, tiling_key_address: int) -> None:
        self.has_main, self._tiling_key_address = has_main, tiling_key_address

    @builtin("entry")
    def _entry(self, name: str, names: str, invoker: int, address: int, kinds: Sequence[Any]) -> None:
        parameters = (Parameter(each, *kind) for each, kind in zip(names.split(), kinds, strict=True))
        self.entries.setdefault(name, EntryPoint(name, self.line, tuple(parameters), invoker, address))

    @builtin("template")
    def _template(self, name: str) -> None:
        self.templates.add(name)

    @builtin("twin")
    def _twin(self, tag: str, adopter: int) -> None:
        self._adopters[tag] = adopter

    @builtin("launch")
    def _launch(self, blocks: Any, name: str, line: Any, options: Any, names: str, values: Any, body: Any) -> None:
        if not name:
            return  # this process only lends its cube cores to another's launch
        blocks, memory = self._invoked or (blocks, self.memory)
        self._invoked = None
        kernel_type, inferred, cube_only = options
        launched = Launched(name, line, kernel_type, inferred, cube_only, dict(zip(names.split(), values, strict=True)))
        with self._cube_cores(name, *body) as for_cubes:
            self._report = launch(CppKernel([self._calls, *for_cubes], launched, memory, self.line), blocks)
        self.milliseconds += (self._report.duration_us or 0) / 1000

    @contextlib.contextmanager
    def _cube_cores(self, name: str, tag: str, address: int, size: int) -> Iterator[list[Calls]]:
        """Launch the same kernel, with the same arguments, in the build for cube cores, if there is one."""
        build = self.process.build.for_cubes
        if build is not None and self._for_cubes is None:
            self._for_cubes = Host(build, [name])
        other = self._for_cubes
        if other is None or tag not in other._adopters:
            yield []
            return
        body = bytearray(size)
        self.process.peek(address, memoryview(body))
        with other._diagnosing():
            other._invoke(other._adopters[tag], 0, bytes(body), self._tiling_key)
            reply = other._serve(until="ascemu::launch")
            yield [other._calls]
            other._resume(reply)

    def _invoke(self, invoker: int, kernel: int, arguments: bytes, tiling_key: int) -> None:
        self._tiling_key = tiling_key
        self.process.poke(self._tiling_key_address, tiling_key.to_bytes(8, "little"))
        self.process.invoke(invoker, kernel, arguments)

    @builtin("launch_entry")
    def _launch_entry(self, name: str, blocks: int, values: Sequence[Any]) -> None:
        """For `aclrtlaunch_`. Each value is a number, or in braces the address of a structure or a pointer's value."""
        if name not in self.entries:
            raise Fault("dtype", unknown("entry", name, self.entries) + "; give the kernel's file to the command too")
        entry = self.entries[name]
        arguments = pack_arguments(entry, values, {}, self._from_host)
        self.launch_entry(entry, blocks, arguments, self.memory, self.line)

    def _from_host(self, parameter: Parameter, value: Any) -> Any:
        if parameter.kind == "pointer":
            return value[0] if isinstance(value, tuple) else value
        if parameter.kind or not isinstance(value, tuple):
            return value
        data = bytearray(parameter.size)
        self.process.peek(value[0], memoryview(data))
        return data

    @builtin("unlaunched")
    def _unlaunched(self, name: str) -> None:
        if name:
            raise Fault("dtype", f"the host calls the kernel {name} as a plain function; launch it with <<<blocks>>>")
        raise Fault("dtype", "<<<...>>> launches a function that is not marked __global__, or is used inside a kernel")

    @builtin("allocate")
    def _allocate(self, size: int) -> int:
        try:
            array = np.zeros(size, np.uint8) if size <= _MOST_DEVICE_BYTES else None
        except MemoryError:
            array = None
        return 0 if array is None else self.memory.add(f"the allocation of line {self.line[1]}", array)

    @builtin("free")
    def _free(self, address: int) -> bool:
        return self.memory.free(address)

    @builtin("copy")
    def _copy(self, target: int, source: int, size: int) -> None:
        if is_global(source) and is_global(target):
            self.bytes_at(target, size)[:] = self.bytes_at(source, size)
        elif is_global(source):
            self.process.poke(target, self.bytes_at(source, size))
        else:
            self.process.peek(source, self.bytes_at(target, size))

    @builtin("fill")
    def _fill(self, target: int, value: int, size: int) -> None:
        np.frombuffer(self.bytes_at(target, size), np.uint8).fill(value & 0xFF)

    @builtin("milliseconds")
    def _milliseconds(self) -> float:
        return self.milliseconds

    @builtin("core_count")
    def _core_count(self, of_vectors: bool) -> int:
        chip = current_device().chip
        return chip.vector_cores if of_vectors else chip.cube_cores

    @builtin("chip_name")
    def _chip_name(self, target: int, room: int) -> None:
        self.process.poke(target, f"Ascend{current_device().chip.name}".encode()[: room - 1] + b"\0")

    @builtin("platform")
    def _platform(self, number: int, chip: str | None = None) -> None:
        self.objects[number] = library.PlatformAscendCManager.get_instance(chip)


@builtin("stop")
def _stop(caller: Caller, cause: str, addresses: Sequence[int]) -> None:
    """A signal, or an endless loop."""
    if isinstance(caller, CoreReplay):
        caller.pin(addresses)
    elif isinstance(caller, Host):
        caller.line = caller.process.build.line_of(addresses) or caller.line
    raise crash(cause)


def _require_host_call(call: Call) -> None:
    if call.overload is None:
        return
    if call.form.name == "ascendc_assert":
        raise Fault("crash", "assertion failed")
    declared = declaration(call.overload.function) or call.overload.api
    owner = vars(library).get(call.form.name.partition("::")[0])
    if not (declared.task is Task.HOST or declared.pure or owner):
        raise Fault("not-modelled", f"{call.form.name} works only inside a kernel, but the host calls it here")


def refusal(fault: Fault, *lines: Line) -> KernelError:
    """An error outside any core, which has been announced to those who listen."""
    places = tuple(Location.read(*line) for line in lines)
    error = KernelError([Diagnostic(fault.code, "error", in_cpp_words(fault.message), locations=places)])
    announce(error)
    return error
