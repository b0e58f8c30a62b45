"""From source files to an executable, through a cache that is keyed on everything that the build read."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ascemu.cpp import compiler as flags
from ascemu.cpp import headers
from ascemu.cpp.compiler import Compiler, find_compiler
from ascemu.cpp.inference import units
from ascemu.cpp.lines import Line, line_table, read_lines, remember_lines
from ascemu.cpp.rewrite import Source
from ascemu.cpp.vendor_headers import missed_header, stand_in
from ascemu.errors import CompileError, InputError
from ascemu.files import FilePath, cache_folder
from ascemu.isa.arch import ArchSpec, Feature

_HERE = Path(__file__).parent
INCLUDE = _HERE / "include"
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX")
_INCLUDED = re.compile(r'(?:#\s*include|__has_include\s*\()\s*["<]([^">\n]+)')
_TESTS_CORE_KIND = re.compile(r"\b__DAV_\w*(VEC|CUBE)__\b")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_LARGEST_SOURCE = 64 << 20


@dataclass(frozen=True)
class Request:
    """What to build. Paths are absolute. `forced_includes` are read before each source, as with `-include`."""

    sources: tuple[str, ...]
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    forced_includes: tuple[str, ...] = ()
    # An operator's host code is written for g++, and its tiling structures are read from its debug information.
    is_op_host: bool = False

    @classmethod
    def of(
        cls,
        sources: FilePath | Iterable[FilePath],
        defines: Mapping[str, object] | None = None,
        include_dirs: FilePath | Iterable[FilePath] = (),
    ) -> Request:
        """From a user's arguments, which it checks."""
        files, folders = _paths(sources), _paths(include_dirs)
        if not files:
            raise InputError("no C++ file was given")
        for file in files:
            _check_source(file)
        for folder in folders:
            if not os.path.isdir(folder):
                raise InputError(f"the include folder {folder} does not exist")
        if not isinstance(defines, Mapping | None):
            raise InputError(f"defines must map each macro's name to its value, not be a {type(defines).__name__}")
        return cls(files, tuple(_macro(name, value) for name, value in (defines or {}).items()), folders)


def _paths(given: FilePath | Iterable[FilePath]) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(dict.fromkeys(os.path.abspath(path) for path in listed))


def _check_source(file: str) -> None:
    if not os.path.isfile(file):
        raise InputError(f"cannot read {file}: {'it is not a file' if os.path.exists(file) else 'no such file'}")
    if os.path.getsize(file) > _LARGEST_SOURCE:
        raise InputError(f"{file} is larger than {_LARGEST_SOURCE >> 20} MiB, the limit for a C++ file")
    if any("\0" in line for line in read_lines(file)):
        raise InputError(f"{file} is binary or UTF-16, which compilers do not read; save it as UTF-8")


def _macro(name: str, value: object) -> tuple[str, str]:
    if not isinstance(name, str) or not _MACRO.fullmatch(name):
        raise InputError(f"{name!r} is not the name of a macro")
    text = "1" if value is None else str(int(value)) if isinstance(value, bool) else str(value)
    if re.search(r"[\r\n\0]", text):
        raise InputError(f"the value of the macro {name} must be one line, not {text!r}")
    return name, text


@dataclass(frozen=True)
class Build:
    executable: Path
    sources: dict[str, list[str]] = field(repr=False)  # the lines of each of the user's files, as they were built
    for_cubes: Build | None = None  # if the preprocessor is asked for the kind of core

    def line_of(self, addresses: Iterable[int]) -> Line | None:
        """The first of these addresses in the program that lies in the user's own code."""
        lines = map(line_table(self.executable).at, addresses)
        return next((line for line in lines if line[0] in self.sources), None)

    def show_sources(self) -> None:
        for file, lines in self.sources.items():
            remember_lines(file, lines)


class _Manifest(msgspec.Struct):
    """What a build read. The system's headers are known by size and time, and the user's files by their contents."""

    executables: list[str]  # the digest of each, which is also its name; a second is for cube cores
    contents: dict[str, str]
    stamps: dict[str, str]  # also of places where a header was looked for in vain

    def holds(self, folder: Path) -> bool:
        contents = self.contents | {str(folder / name): name for name in self.executables}
        return all(_stamp(path) == stamp for path, stamp in self.stamps.items()) and all(
            _file_digest(path) == digest for path, digest in contents.items()
        )


def build(request: Request, spec: ArchSpec) -> Build:
    """A cached build runs no compiler."""
    compiler, folder = find_compiler("g++" if request.is_op_host else "clang++"), build_folder()
    environment = [os.environ.get(name) for name in _SEARCH_VARIABLES]
    key = _digest(request, spec.arch, compiler.identity, environment, _library_digest())
    manifest, place = None, folder / f"{key}.json"
    with contextlib.suppress(OSError, msgspec.DecodeError):
        manifest = msgspec.json.decode(place.read_bytes(), type=_Manifest)
    if manifest is None or not manifest.holds(folder):
        with tempfile.TemporaryDirectory(dir=folder, prefix="building-") as scratch:
            started = time.time_ns()
            manifest = _Builder(request, spec, compiler, Path(scratch)).run()
            # A file that was saved during the build may not be the one that was compiled.
            if not any(started <= os.stat(path).st_mtime_ns <= time.time_ns() for path in manifest.contents):
                with contextlib.suppress(UnicodeError):  # a path that JSON cannot hold is built each time
                    (Path(scratch) / "manifest").write_bytes(msgspec.json.encode(manifest))
                    os.replace(Path(scratch) / "manifest", place)
    sources = {os.path.normpath(path): read_lines(path) for path in manifest.contents}
    first, *others = (folder / name for name in manifest.executables)
    return Build(first, sources, Build(others[0], sources) if others else None)


class _Builder:
    def __init__(self, request: Request, spec: ArchSpec, compiler: Compiler, scratch: Path) -> None:
        self._request, self._spec, self._compiler, self._scratch = request, spec, compiler, scratch
        self._own_headers = scratch / "include"  # written for each build, so that none can be stale
        for name, text in headers.generated().items():
            self._write_header(name, text)

    def run(self) -> _Manifest:
        sources = [self._preprocessed(path, "VEC") for path in self._request.sources]
        texts = ("".join(read_lines(file)) for source in sources for file in source.user_files)
        if self._spec.has(Feature.ONE_CORE) or not any(map(_TESTS_CORE_KIND.search, texts)):
            executables = [self._linked(sources, [None] * len(sources))]
        else:
            for_cubes = [self._preprocessed(path, "CUBE") for path in self._request.sources]
            executables = [self._linked(sources, for_cubes), self._linked(for_cubes, sources)]
            sources += for_cubes
        files = {file for source in sources for file in source.files if not self._is_ours(file)}
        user_files = {file for source in sources for file in source.user_files if os.path.isfile(file)}
        stamps = {path: _stamp(path) for path in (files | self._places_searched(user_files)) - user_files}
        return _Manifest(executables, {path: _file_digest(path) for path in sorted(user_files)}, stamps)

    def _linked(self, sources: Sequence[Source], twins: Sequence[Source | None]) -> str:
        """The name of the executable in the cache."""
        objects, program = [], self._scratch / "program"
        for number, (source, twin) in enumerate(zip(sources, twins, strict=True)):
            rewritten = self._scratch / f"{number}.ii"
            rewritten.write_text(source.rewritten(self._request.instances, twin), "utf-8", "surrogateescape")
            objects.append(str(rewritten.with_suffix(".o")))
            types = self._compiler.type_flags if self._request.is_op_host else ()
            arguments = [*self._compiler.kernel_flags, *types, "-c", str(rewritten), "-o", objects[-1]]
            self._compiler.run(arguments, source.user_files.__contains__)
        self._compiler.run([*objects, str(self._runtime()), *flags.LINK, "-o", str(program)])
        name = _file_digest(program)
        os.replace(program, self._scratch.parent / name)
        return name

    def _macros(self, core_kind: str) -> dict[str, object]:
        """What the vendor's compiler defines, and then the user's."""
        version = f"{self._spec.core_version:x}"
        names = (f"__DAV_C{version}__", f"__DAV_C{version}_{core_kind}__", f"__DAV_{core_kind}__")
        ones = dict.fromkeys((f"__DAV_M{version}__",) if self._spec.has(Feature.ONE_CORE) else names, 1)
        chip = {"__NPU_ARCH__": self._spec.arch.value, "__CCE_AICORE__": version, "__CCE__": 1}
        return {**chip, **ones, **dict(self._request.defines)}

    def _is_ours(self, file: str) -> bool:
        return file.startswith((str(INCLUDE), str(self._scratch.parent)))

    def _preprocessed(self, path: str, core_kind: str) -> Source:
        forced = ("ascemu/prelude.h", *self._request.forced_includes)
        arguments = [
            *flags.LANGUAGE,
            *(f"-D{name}={value}" for name, value in self._macros(core_kind).items()),
            *(f"-I{folder}" for folder in (*self._request.include_dirs, INCLUDE, self._own_headers)),
            *(word for header in forced for word in ("-include", header)),
            *("-E", "-x", "c++", path),
        ]
        while True:
            try:
                return Source(self._compiler.run(arguments, lambda file: not self._is_ours(file)), self._is_ours)
            except CompileError as error:
                missed = missed_header(error.output)
                if missed is None or (text := stand_in(missed)) is None or (self._own_headers / missed).exists():
                    raise
                self._write_header(missed, text)

    def _places_searched(self, user_files: set[str]) -> set[str]:
        """Where a new file would take the place of a header that was found further on."""
        return {
            os.path.join(folder, name)
            for file in user_files
            for name in _INCLUDED.findall("".join(read_lines(file)))
            for folder in (os.path.dirname(file), *self._request.include_dirs)
        }

    def _write_header(self, name: str, text: str) -> None:
        path = self._own_headers / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def _runtime(self) -> Path:
        sources = sorted((_HERE / "runtime").glob("*.cpp"))
        read = (*sources, _HERE / "runtime/runtime.h", INCLUDE / "ascemu/call.h", INCLUDE / "ascemu/prelude.h")
        key = _digest(self._compiler.identity, flags.RUNTIME, [_file_digest(path) for path in read])
        target = self._scratch.parent / f"runtime-{key}.o"
        if not target.is_file() or not target.stat().st_size:
            whole, made = self._scratch / "runtime.cpp", self._scratch / "runtime.o"
            whole.write_text("".join(f'#include "{path.name}"\n' for path in sources))
            folders = (f"-I{INCLUDE}", f"-I{_HERE / 'runtime'}")
            self._compiler.run([*flags.RUNTIME, *folders, "-c", str(whole), "-o", str(made)])
            os.replace(made, target)
        return target


def build_folder() -> Path:
    folder = cache_folder().absolute() / "cpp"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK | os.X_OK) else _temporary_folder()


@functools.cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="ascemu-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@functools.cache
def _library_digest() -> str:
    """Of all that ascemu puts into a program."""
    modules = [_HERE / f"{name}.py" for name in ("build", "compiler", "inference", "rewrite", "vendor_headers")]
    files = sorted((*modules, *_HERE.rglob("*.h"), *_HERE.rglob("*.cpp")))
    return _digest(headers.generated(), units(), [_file_digest(path) for path in files])


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _file_digest(path: FilePath) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:32]
    except OSError:
        return ""


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
