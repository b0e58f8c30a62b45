"""A project's folder with its builds: the host program for each architecture, and the kernels."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ascemu.cpp.build import Build, Request
from ascemu.cpp.module import Entry, Module, Paths
from ascemu.cpp.operators.host_program import HostProgram, build_host
from ascemu.cpp.operators.layout import Layout, snake_case
from ascemu.errors import CompileError, InputError, unknown
from ascemu.files import FilePath
from ascemu.isa.arch import ArchSpec
from ascemu.isa.machine import Arch
from ascemu.runtime.device import current_device

# What to do about a failed build, by the words of clang and g++.
_ADVICE = {
    r"file not found|No such file": "If the header is the project's, add its folder with -I or include_dirs. If it is "
    "CANN's, ascemu has no stand-in for it; write one with what the project needs, and add that folder.",
    r"no (member|type) named|undeclared identifier|unknown type name|not (been )?declared|is not a member": "If this "
    "is a name of CANN's, ascemu does not support it; docs/operator-projects.md lists what a project may use.",
}


@contextlib.contextmanager
def _advising() -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        advice = [text for words, text in _ADVICE.items() if re.search(words, error.output)]
        raise CompileError("\n".join((str(error), *advice[:1])), error.output) from None


class Project:
    def __init__(self, layout: Layout, settings: Request, digests: tuple[str, ...] = ()) -> None:
        """`settings` has the user's macros and include folders."""
        self.layout, self._settings, self._digests = layout, settings, digests
        self._host_builds: dict[Arch, Build] = {}
        self._modules: dict[Request, Module] = {}
        self._threads = threading.local()  # a child ends with the thread that started it, so each has its own

    @classmethod
    def of(cls, folder: FilePath, defines: Mapping[str, object] | None, include_dirs: Paths) -> Project:
        layout, spec = Layout.of(folder), current_device().chip.spec
        project = cls(layout, Request.of(layout.host_sources(spec), defines, include_dirs))
        project._digests = layout.digest(), project.host(spec).process.build.executable.name
        return project

    def __reduce__(self) -> tuple[Any, ...]:
        """With digests of its text and its host program, so that a sweep's stored trials are of these alone."""
        return Project, (self.layout, self._settings, self._digests)

    def request(self, part: str, sources: Iterable[FilePath]) -> Request:
        """To build files of op_host or op_kernel."""
        folders = (*self._settings.include_dirs, *map(str, self.layout.include_dirs(part)))
        return replace(Request.of(sources, None, folders), defines=self._settings.defines)

    def host(self, spec: ArchSpec) -> HostProgram:
        """This thread's, which is started anew after a failure."""
        programs, arch = vars(self._threads), spec.arch
        if arch.name not in programs or not programs[arch.name].process.is_running():
            if arch not in self._host_builds or not self._host_builds[arch].executable.exists():
                with _advising():
                    self._host_builds[arch] = build_host(self.request("op_host", self.layout.host_sources(spec)), spec)
            programs[arch.name] = HostProgram(self._host_builds[arch], spec)
        return programs[arch.name]

    def entry(self, request: Request, name: str) -> Entry:
        with _advising():
            return self._modules.setdefault(request, Module(request))[name]

    def operator_names(self) -> list[str]:
        names = list(self.host(current_device().chip.spec).definitions)
        if not names:
            raise InputError(f"{self.layout.folder / 'op_host'} defines no operator; it needs an OpDef and its OP_ADD")
        return names

    def choose(self, name: str | None) -> str:
        """The operator of this name. With none, the only one, or the one that the folder is named after."""
        names, folder = self.operator_names(), self.layout.folder
        fitting = [each for each in names if (name or folder.name) in (each, snake_case(each))]
        if fitting or (len(names) == 1 and not name):
            return (fitting or names)[0]
        if name:
            raise InputError(f"{folder}: {unknown('operator', name, names)}")
        raise InputError(f"{folder} defines {', '.join(names)}; choose one, as in {folder.name}:{names[0]}")
