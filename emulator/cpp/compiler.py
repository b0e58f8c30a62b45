"""Finding the host's C++ compiler, running it, and cutting its complaints down to the user's lines."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ascemu.cpp.lines import read_lines
from ascemu.errors import CompileError, InputError

LANGUAGE = ("-std=c++20", "-w", "-fPIE", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE")
RUNTIME = (*LANGUAGE, "-O2", "-g0", "-fno-omit-frame-pointer", "-fno-threadsafe-statics", "-fno-sanitize=all")
# The sanitizers' own libraries are not linked: runtime/hooks.cpp answers their calls.
_INSTRUMENTED = (
    *("-O0", "-gdwarf-4", "-g1", "-ffp-contract=off", "-fno-threadsafe-statics", "-fno-builtin", "-fwrapv"),
    *("-fno-omit-frame-pointer", "-fno-sanitize=all", "-fsanitize=thread,integer-divide-by-zero"),
    *("-fsanitize-coverage=trace-pc", "-fstack-clash-protection", "-fdiagnostics-color=never"),
)
_FOR_CLANG = (
    *("-Wno-c++11-narrowing", "-Wno-non-pod-varargs", "-fno-strict-return", "-ferror-limit=10"),
    *("-mllvm", "-tsan-instrument-read-before-write", "-mllvm", "-tsan-instrument-func-entry-exit=0"),
)
_FOR_GCC = (
    *("-Wno-narrowing", "-fpermissive", "-fmax-errors=10"),
    # g++ has no hook for a structure that a call takes or returns through a pointer. With these, and the hook at each
    # function's exit, every access ends a basic block and so drops the scratch. The access with no hook then faults.
    *("-fnon-call-exceptions", "-fno-enforce-eh-specs"),
)
LINK = ("-pie", "-pthread", *(f"-Wl,--wrap={name}" for name in ("main", "memcpy", "memmove", "memset", "printf")))

_DIAGNOSTIC = re.compile(
    r"^(?:In file included from |\s+from )?(.+?):(\d+)(?::\d+)?[:,] *(?:((?:fatal )?error): )?(.*)$"
)
_MOST_ERRORS = 5
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Compiler:
    """`identity` changes when the compiler does, and is found without running it."""

    command: tuple[str, ...]
    identity: str

    @property
    def kernel_flags(self) -> tuple[str, ...]:
        return (*LANGUAGE, *_INSTRUMENTED, *(_FOR_CLANG if _is_clang(self) else _FOR_GCC))

    @property
    def type_flags(self) -> tuple[str, ...]:
        """For debug information with every field of each type, and an index of the types' names."""
        return ("-g2", "-gpubnames", "-fstandalone-debug" if _is_clang(self) else "-femit-class-debug-always")

    def run(self, arguments: Sequence[str], is_users: Callable[[str], bool] = lambda file: False) -> str:
        """What it writes to standard output."""
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=os.environ | {"LC_ALL": "C"},
            )
        except OSError as error:
            raise InputError(f"cannot run the C++ compiler {shlex.join(self.command)}: {error.strerror}") from None
        if done.returncode:
            output = done.stderr.decode(errors="replace")
            ending = f"{shlex.join(self.command)} ended with status {done.returncode}"
            raise CompileError(f"the C++ build failed:\n{_summary(output, is_users) or ending}", output)
        return done.stdout.decode(errors="surrogateescape")


@functools.cache
def _is_clang(compiler: Compiler) -> bool:
    return "clang" in compiler.run(["--version"])


def find_compiler(preferred: str = "clang++") -> Compiler:
    if not sys.platform.startswith("linux"):
        raise InputError(f"C++ kernels run on Linux only, and this is {sys.platform}")
    if chosen := os.environ.get("CXX", "").strip():
        try:
            command = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        except ValueError as error:
            raise InputError(f"CXX is {chosen!r}, which is no command: {error}") from None
        if not shutil.which(command[0]):
            raise InputError(f"CXX names the compiler {command[0]}, which was not found; {_HOW_TO_GET_ONE}")
        return _identified(command, [path for word in command if (path := shutil.which(word))])
    if path := shutil.which(preferred) or shutil.which("clang++") or shutil.which("g++"):
        return _identified([path], [path])
    if (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        path = os.path.join(os.path.dirname(zig.origin), "zig")
        return _identified([path, "c++"], [path])
    raise InputError(f"C++ kernels need a compiler, and none was found; {_HOW_TO_GET_ONE}")


_HOW_TO_GET_ONE = "install clang++ or g++, set CXX to one, or leave CXX unset and run: pip install 'ascemu[cpp]'"


def _identified(command: Sequence[str], programs: Sequence[str]) -> Compiler:
    stamps = [(os.path.realpath(each), os.stat(each).st_size, os.stat(each).st_mtime_ns) for each in programs]
    return Compiler(tuple(command), repr((command, stamps)))


def _summary(output: str, is_users: Callable[[str], bool]) -> str:
    """Each error at the user's line that caused it."""
    lines = [found for line in output.splitlines() if (found := _DIAGNOSTIC.match(line))]
    errors = [index for index, found in enumerate(lines) if found[3]]
    shown: dict[tuple[str, int], str] = {}
    for before, index, after in zip([-1, *errors], errors, [*errors[1:], len(lines)], strict=False):
        # g++ says where a template was needed before the error, and clang after it.
        needed = [each for each in lines[before + 1 : index] if "required from" in each[4]]
        nearby = (lines[index], *needed, *lines[index + 1 : after], *reversed(lines[before + 1 : index]))
        place = next((each for each in nearby if is_users(each[1])), lines[index])
        shown.setdefault((place[1], int(place[2])), _explained(lines[index][4]))
    parts = []
    for (file, line), message in list(shown.items())[:_MOST_ERRORS]:
        text = "".join(read_lines(file)[line - 1 : line]).strip()
        parts.append(f"{file}:{line}: error: {message}" + (f"\n    {_shortened(text)}" if text else ""))
    missing = dict.fromkeys(re.findall(r"undefined (?:reference to `|symbol: )(.*?)'?$", output, re.MULTILINE))
    parts += [f"{name} is used, but no file that was given defines it" for name in list(missing)[:_MOST_ERRORS]]
    return "\n".join(parts or map(_shortened, output.splitlines()[-_MOST_ERRORS:]))


def _explained(message: str) -> str:
    if "AscemuTilingData" in message:
        return "GET_TILING_DATA does not know the tiling's type; name it first with REGISTER_TILING_DEFAULT(Type)"
    return _shortened(message)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."
