"""`load` and `run`: C++ kernels as things that Python launches, and C++ programs as a whole."""

from __future__ import annotations

import functools
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascemu.cpp.arguments import ArrayPlacer, EntryPoint, pack_arguments
from ascemu.cpp.build import Build, Request, build
from ascemu.cpp.host import Host, refusal
from ascemu.cpp.lines import Line
from ascemu.cpp.rewrite import template_name
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath
from ascemu.isa.arch import SPECS
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Arch
from ascemu.runtime.device import current_device

if TYPE_CHECKING:
    from ascemu.report import Report

Paths = FilePath | Iterable[FilePath]
_INSTANCE = re.compile(r"[\w:]+\s*<[\w\s:,<>+*/-]*>", re.ASCII)


def load(sources: Paths, defines: Mapping[str, object] | None = None, include_dirs: Paths = ()) -> Module:
    """Build one C++ file or several. Launch a kernel of theirs as `module.name[blocks](...)`.

    A failed build raises `InputError`.
    """
    module = Module(Request.of(sources, defines, include_dirs))
    module._host()
    return module


def run(
    sources: Paths,
    arguments: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    include_dirs: Paths = (),
) -> int:
    """Run a program's `main` with these arguments, and return its exit status. `collect_reports` gets its reports."""
    return Module(Request.of(sources, defines, include_dirs), arguments).run_main()


class Module:
    """Built C++ files. Their kernels are its attributes, and `module["add<half, 2>"]` is an instance of a template.

    The files are built for each architecture that they are launched on, since `__NPU_ARCH__` tells them which.
    """

    def __init__(self, request: Request, arguments: Sequence[str] = ()) -> None:
        """`arguments` are for `main`."""
        self._request = request
        self._command_line = [Path(request.sources[0]).stem, *map(os.fspath, arguments)]
        self._builds: dict[Arch, Build] = {}
        self._instances: dict[str, Module] = {}
        self._threads = threading.local()  # a child ends with the thread that started it, so each has its own

    def __getattr__(self, name: str) -> Entry:
        if name.startswith("_") and (name.startswith("__") or "_request" not in vars(self)):
            raise AttributeError(name)
        try:
            return self[name]
        except InputError as error:
            raise _NoSuchEntry(*error.args) from None

    def __getitem__(self, name: str) -> Entry:
        host = self._host()
        if name in host.entries:
            return Entry(self, name)
        if name in host.templates:
            raise InputError(f'the kernel {name} is a template; give its arguments, as in "{name}<half>"')
        if not _INSTANCE.fullmatch(name) or template_name(name) not in host.templates:
            raise InputError(unknown("kernel", name, self.kernel_names))
        name = " ".join(name.split())
        if name not in self._instances:
            self._instances[name] = Module(replace(self._request, instances=(name,)))
        return self._instances[name][name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.kernel_names]

    def __reduce__(self) -> tuple[Any, ...]:
        """With the digest of the program, so that a sweep's stored trials are of this text alone."""
        return _unpickled, (self._request, self._host().process.build.executable.name)

    @property
    def kernel_names(self) -> list[str]:
        host = self._host()
        return [*host.entries, *sorted(host.templates)]

    @property
    def has_main(self) -> bool:
        return self._host().has_main

    def __repr__(self) -> str:
        return f"<C++ module {', '.join(self._request.sources)}>"

    def _host(self) -> Host:
        """This thread's process for the current device, which is started anew after a failure."""
        arch, hosts = current_device().chip.arch, vars(self._threads)
        if arch.name not in hosts or not hosts[arch.name].process.is_running():
            hosts[arch.name] = self._start()
        return hosts[arch.name]

    def run_main(self) -> int:
        """Run the files' `main`, and return its exit status."""
        host = self._host()
        if not host.has_main:
            raise InputError(f"{self._request.sources[0]} has no main; launch one of its kernels instead")
        return host.run_main()

    def _start(self) -> Host:
        arch = current_device().chip.arch
        if arch not in self._builds or not self._builds[arch].executable.exists():
            self._builds[arch] = build(self._request, SPECS[arch])
        return Host(self._builds[arch], self._command_line)


def _unpickled(request: Request, digest: str) -> Module:
    return Module(request)


class _NoSuchEntry(InputError, AttributeError):
    """Both, so that `hasattr` works and the command shows it as bad input."""


@dataclass(frozen=True)
class Entry:
    """A C++ kernel. Launch it as `kernel[blocks](...)`; the keyword `tiling_key` sets what TILING_KEY_IS tests."""

    module: Module
    name: str

    __iter__ = None  # indexing launches, so it must not make a sequence

    @property
    def parameters(self) -> dict[str, str]:
        """Each parameter's kind: "pointer", a scalar's type, or "structure"."""
        return {each.name: each.kind or "structure" for each in self._entry_point(self.module._host()).parameters}

    def __getitem__(self, configuration: Any) -> Callable[..., Report]:
        with_stream = isinstance(configuration, tuple) and len(configuration) in (1, 2)
        return functools.partial(self._launch, configuration[0] if with_stream else configuration)

    def __call__(self, *args: Any, **named: Any) -> None:
        raise InputError(f"say how many blocks to launch, as in {self.name}[8](...)")

    def _entry_point(self, host: Host) -> EntryPoint:
        if self.name not in host.entries:
            raise InputError(f"the kernel {self.name} is not defined when it is built for {current_device().chip.name}")
        return host.entries[self.name]

    def _launch(self, blocks: Any, /, *args: Any, **named: Any) -> Report:
        host, frame = self.module._host(), sys._getframe(1)
        entry, placer = self._entry_point(host), ArrayPlacer()
        line: Line = frame.f_code.co_filename, frame.f_lineno
        key = 0 if any(each.name == "tiling_key" for each in entry.parameters) else named.pop("tiling_key", 0)
        try:
            if not hasattr(key, "__index__") or not 0 <= key < 1 << 64:
                raise Fault("dtype", f"tiling_key must be a whole number of 64 bits, not {key!r}")
            arguments = pack_arguments(entry, args, named, placer)
        except Fault as fault:
            host.process.build.show_sources()
            raise refusal(fault, entry.line, line) from None
        return host.launch_entry(entry, blocks, arguments, placer.memory, line, int(key))
