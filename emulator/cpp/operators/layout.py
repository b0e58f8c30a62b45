"""Where a project keeps its host code, its kernels and its headers."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ascemu.cpp.lines import read_lines
from ascemu.errors import InputError
from ascemu.files import CPP_SUFFIXES, FilePath
from ascemu.isa.arch import ArchSpec

_HEADER_SUFFIXES = (".h", ".hpp", ".inc")
_DEEPEST_IN_REPOSITORY = 3  # as in ops-math/experimental/math/acos
_NOT_BUILT = {"op_api", "config", "test", "tests", "build", "build_out", "CMakeFiles"}
# The repositories put code for one architecture in a folder such as arch35, or end its file's name so.
_ARCHITECTURE = re.compile(r"(?:^|[/_])arch(\d\d)(?:/|\.\w+$)")
_OTHER_NUMBERS = {"32": "22"}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ENTRY = re.compile(r"([^;{}]*\b__global__\b[^;{}]*?\bvoid\s+)(\w+)\s*\(")


def snake_case(name: str) -> str:
    """An operator's name as its kernel's, by the vendor's rule."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def code_of(file: Path) -> str:
    return _COMMENT.sub(" ", "".join(read_lines(str(file))))


@dataclass(frozen=True)
class KernelEntry:
    file: Path
    name: str
    is_template: bool


@dataclass(frozen=True)
class Layout:
    folder: Path

    @classmethod
    def of(cls, folder: FilePath) -> Layout:
        path = Path(os.path.abspath(folder))
        if not path.is_dir():
            raise InputError(
                f"cannot read the project {folder}: {'it is a file' if path.exists() else 'no such folder'}"
            )
        for part in ("op_host", "op_kernel"):
            if not (path / part).is_dir():
                inner = sorted(each.parent.name for each in path.glob("*/op_host"))
                hint = (
                    f"; name one of the projects inside it, such as {os.path.join(folder, inner[0])}" if inner else ""
                )
                raise InputError(f"{folder} is not an operator project, since it has no {part} folder{hint}")
        return cls(path)

    def _files(self, part: str, suffixes: tuple[str, ...], spec: ArchSpec | None = None) -> list[Path]:
        """With `spec`, only those that are not marked for another architecture."""
        found = []
        for file in sorted((self.folder / part).rglob("*")):
            within = file.relative_to(self.folder)
            is_hidden = any(name.startswith(".") for name in within.parts)
            if file.suffix.lower() in suffixes and not is_hidden and _NOT_BUILT.isdisjoint(within.parts):
                marked = _ARCHITECTURE.search(within.as_posix())
                if not (spec and marked) or str(spec.arch.value).startswith(_OTHER_NUMBERS.get(marked[1], marked[1])):
                    found.append(file)
        return found

    def host_sources(self, spec: ArchSpec) -> list[Path]:
        sources = [each for each in self._files("op_host", CPP_SUFFIXES, spec) if not each.name.startswith("aclnn_")]
        if not sources:
            raise InputError(f"{self.folder / 'op_host'} has no C++ file for this chip")
        return sources

    def kernel_code(self, spec: ArchSpec) -> str:
        return "\n".join(map(code_of, self._files("op_kernel", (*CPP_SUFFIXES, *_HEADER_SUFFIXES), spec)))

    def include_dirs(self, part: str) -> list[Path]:
        """The project's own, then those of the repository around it: up to the highest folder with a CMakeLists.txt."""
        above = list(self.folder.parents[:_DEEPEST_IN_REPOSITORY])
        while above and not (above[-1] / "CMakeLists.txt").is_file():
            above.pop()
        names = ("", "common/inc", f"common/{part}", "include")
        shared = (each / name for each in (self.folder, *above) for name in names)
        own = (self.folder / name for name in (part, "op_host", "op_kernel"))
        return [each for each in dict.fromkeys((*own, *shared)) if each.is_dir()]

    def entry(self, name: str, file_name: str, spec: ArchSpec) -> KernelEntry:
        """The `__global__` function of this name, or else the only one. `file_name` chooses among several."""
        entries = [
            KernelEntry(file, found[2], re.search(r"\btemplate\b", found[1]) is not None)
            for file in self._files("op_kernel", CPP_SUFFIXES, spec)
            if "__global__" in (code := code_of(file))
            for found in _ENTRY.finditer(code)
        ]
        names = sorted({each.name for each in entries})
        fitting = [each for each in entries if each.name == name or len(names) == 1]
        if not fitting:
            others = f"; it has {', '.join(names)}" if names else ""
            raise InputError(f"{self.folder / 'op_kernel'} has no __global__ function {name} for this chip{others}")

        def preference(each: KernelEntry) -> tuple[bool, ...]:
            """A file may also define a plain twin of a template, for unit tests."""
            is_marked = _ARCHITECTURE.search(each.file.relative_to(self.folder).as_posix()) is not None
            return is_marked, each.file.stem == file_name, each.is_template

        return max(fitting, key=preference)

    def digest(self) -> str:
        """Of the text of the project's own C++."""
        suffixes = (*CPP_SUFFIXES, *_HEADER_SUFFIXES)
        files = [file for part in ("op_host", "op_kernel") for file in self._files(part, suffixes)]
        return hashlib.sha256(ascii([(str(file), read_lines(str(file))) for file in files]).encode()).hexdigest()
