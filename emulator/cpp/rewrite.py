"""Turns the vendor's extensions into plain C++. It works on preprocessed text, and keeps every line's number."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ascemu.cpp.inference import CORE_KIND, infer_kernel_type, names_reached
from ascemu.cpp.vendor_headers import CUBE_ONLY_MARK
from ascemu.errors import InputError
from ascemu.lang.blocks import KernelType

_MARKER = re.compile(r'^# \d+ "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.MULTILINE)
_NOT_CODE = re.compile(
    r"""^\#.*$ | R"([^ ()\\]{0,16})\((?s:.*?)\)\1" | "(?:[^"\\\n]|\\.)*" | (?<![0-9a-fA-F])'(?:[^'\\\n]|\\.)+'""",
    re.MULTILINE | re.VERBOSE,
)
_QUALIFIER = re.compile(r"\b__(?:global|vector|cube)__\b|(?<![\])])\[\s*(?:host\s*,\s*)?aicore\s*\]")
_WITH_ARGUMENTS = re.compile(r"\b(__mix__|__ascemu_kernel_type__)\s*\(")
_CALLED = re.compile(r"(\w+)\s*(?:<[^(){};]*>\s*)?\(")
_TYPE_WORDS = ("char", "short", "int", "long", "double", "const", "__restrict", "__restrict__")
_STATEMENT = re.compile(r"[^;{}]*(?:[;{}]|\Z)")
_CLASS_HEAD = re.compile(r"\b(?:class|struct)\s+\w+[^()=]*\{$")
_STATIC_CONSTANT = re.compile(
    r"(?<!inline )(?<!constexpr )\b(?:static\s+const|const\s+static)(?:\s+(?!inline|constexpr)[\w:]+)+\s*="
)
_BRACKETS = re.compile(r"[(){}\[\]]")
# The 310P's kinds of kernel run on its one kind of core.
_TYPES = {f"KERNEL_TYPE_{each.name}": each.name for each in KernelType} | {
    f"KERNEL_TYPE_{name}": "AIV_ONLY" for name in ("AICORE", "VECTORCORE", "MIX_AICORE", "MIX_VECTOR_CORE")
}


def unescaped(name: str) -> str:
    """A file's name as the preprocessor quotes it."""
    return os.fsdecode(os.fsencode(name).decode("unicode_escape").encode("latin-1"))


@dataclass(frozen=True)
class _Parameter:
    declaration: str
    name: str
    is_pointer: bool


@dataclass(frozen=True)
class _Kernel:
    """A definition of a `__global__` function. `head` is all before its name, and the numbers are offsets."""

    name: str
    head: str
    parameters: list[_Parameter]
    start: int
    opening: int  # of its body
    closing: int


class Source:
    """One preprocessed file. `files` are all that went into it, and `user_files` those that are rewritten."""

    def __init__(self, text: str, is_ours: Callable[[str], bool]) -> None:
        self._text = text
        self._cube_only = CUBE_ONLY_MARK in text
        self._edits: list[tuple[int, int, str]] = []
        self._is_users: dict[str, bool] = {}
        self._markers = markers = list(_MARKER.finditer(text))
        pieces = []
        for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(text)], strict=True):
            if marker[1] not in self._is_users:
                is_system = "3" in marker[2].split() or marker[1].startswith("<")
                self._is_users[marker[1]] = not is_system and not is_ours(unescaped(marker[1]))
            region = text[marker.start() : end]
            pieces.append(_NOT_CODE.sub(_blank, region) if self._is_users[marker[1]] else " " * len(region))
        # The user's code alone, at the same offsets: no literals, directives or headers of others.
        self._code = "".join(pieces).rjust(len(text))
        self.files = [unescaped(name) for name in self._is_users if not name.startswith("<")]
        self.user_files = [unescaped(name) for name, is_users in self._is_users.items() if is_users]

    def rewritten(self, instances: Sequence[str] = (), twin: Source | None = None) -> str:
        """`instances` are instances of kernel templates to make entries of, such as "add<half, 2>".

        `twin` is the same file as preprocessed for the other kind of core, if there are two builds.
        """
        code = self._code
        tail = "".join(self._kernel(kernel, instances, twin) for kernel in self._kernels())
        for found in re.finditer(r"(?<!operator)<<<(.*?)>>>\s*\(", code, re.DOTALL):
            launch = f", ::ascemu::Start({self._site(found.start())}, {' '.join(found[1].split())})"
            self._remove(found.start(), found.end() - 1)
            self._insert(self._closing(found.end() - 1) + 1, launch)
        for found in re.finditer(r"\bif\s*(constexpr)\s*\(", code):
            if "ascemu::core" in code[found.end() : self._closing(found.end() - 1)]:
                self._remove(*found.span(1))  # the kind of core is known only at run time
        for start in self._constant_members():
            self._insert(start, "constexpr ")  # our calls take references, so each needs a definition
        for found in _QUALIFIER.finditer(code):
            self._remove(*found.span())
        for found in _WITH_ARGUMENTS.finditer(code):
            self._remove(found.start(), self._closing(found.end() - 1) + 1)
        pieces: list[str] = []
        done = 0
        for start, end, replacement in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += self._text[done:start], replacement
            done = max(done, end)
        return "".join((*pieces, self._text[done:], tail))

    def _constant_members(self) -> Iterator[int]:
        """Where a class declares a `static const` number with its value."""
        in_class = [False]
        for statement in _STATEMENT.finditer(self._code):
            if in_class[-1] and (found := _STATIC_CONSTANT.search(statement[0])):
                yield statement.start() + found.start()
            if statement[0].endswith("{"):
                in_class.append(_CLASS_HEAD.search(statement[0]) is not None)
            elif statement[0].endswith("}") and len(in_class) > 1:
                in_class.pop()

    def _insert(self, at: int, text: str) -> None:
        self._edits.append((at, at, text))

    def _remove(self, start: int, end: int) -> None:
        kept = re.sub(r"(?m)^(?!# \d+ \").+", " ", self._text[start:end])
        self._edits.append((start, end, kept))

    def _closing(self, opening: int) -> int:
        """Where the bracket that opens here closes, or the end of the text, which the compiler will complain of."""
        depth = 0
        for found in _BRACKETS.finditer(self._code, opening):
            depth += 1 if found[0] in "({[" else -1
            if depth == 0:
                return found.start()
        return len(self._code) - 1

    def _kernels(self) -> Iterator[_Kernel]:
        code = self._code
        for mark in re.finditer(r"\b__global__\b", code):
            called = _CALLED.search(code, mark.start())
            while called and called[1].startswith("__") and called[1].endswith("__"):  # an attribute
                called = _CALLED.search(code, self._closing(called.end() - 1))
            close = self._closing(called.end() - 1) if called else len(code)
            opening = re.compile(r"[{;]").search(code, close)
            if called and opening and opening[0] == "{":
                head = code[max(code.rfind(each, 0, mark.start()) for each in ";{}") + 1 : called.start()]
                parameters = list(_parameters(code[called.end() : close]))
                body = opening.start(), self._closing(opening.start())
                yield _Kernel(called[1], head, parameters, called.start(), *body)

    def _kernel(self, kernel: _Kernel, instances: Sequence[str], twin: Source | None) -> str:
        """Make a kernel's body a lambda and the kernel an entry. Returns what must be added to the file's end."""
        name, site, parameters = kernel.name, self._site(kernel.start), kernel.parameters
        pointers = [each.name for each in parameters if each.is_pointer and each.name]
        kernel_type, inferred = self._kernel_type(kernel, twin)
        info = f'{{"{name}", {site}, {kernel_type}, {inferred:d}, {self._cube_only:d}, "{" ".join(pointers)}"}}'
        launcher, captures = "::ascemu::Kernel", "="
        if twin:  # both lambdas must hold the same bytes, whichever parameters each uses
            launcher = "struct AscemuTag; ::ascemu::TwinKernel<AscemuTag>"
            captures = ", ".join(each.name for each in parameters if each.name)
        # The body takes its parameters anew, since g++ gives every use of a captured variable the line of one.
        named = [each for each in parameters if each.name]
        body = f"[{captures}]() mutable {{ [&]({', '.join(each.declaration for each in named)}) {{"
        self._insert(kernel.opening + 1, f"{launcher}({info}, {{{', '.join(pointers)}}}, {body}")
        self._insert(kernel.closing, f"}}({', '.join(each.name for each in named)}); }});")
        names = " ".join(each.name or f"argument{index}" for index, each in enumerate(parameters))
        variable = f"static bool ascemu_entry_{kernel.start}"
        if not re.search(r"\btemplate\b", kernel.head):
            pointer = f"static_cast<void (*)({', '.join(each.declaration for each in parameters)})>({name})"
            self._insert(kernel.closing + 1, f' {variable} = ::ascemu::Entry("{name}", "{names}", {pointer}, {site});')
            return ""
        self._insert(kernel.closing + 1, f' {variable} = ::ascemu::Template("{name}");')
        return "".join(
            f'\n{variable}_{number} = ::ascemu::Entry("{each}", "{names}", &{each}, {site});\n'
            for number, each in enumerate(instances)
            if template_name(each) == name
        )

    def _names_reached(self, name: str) -> set[str]:
        bodies = (self._code[each.opening : each.closing] for each in self._kernels() if each.name == name)
        return names_reached(self._code, " ".join(bodies))

    def _site(self, at: int) -> str:
        """A C++ initialiser for the file and line of this place."""
        marker = next(each for each in reversed(self._markers) if each.end() < at)
        line = int(marker[0].split()[1]) + self._text.count("\n", marker.end() + 1, at)
        return f'{{"{marker[1]}", {line}}}'

    def _kernel_type(self, kernel: _Kernel, twin: Source | None) -> tuple[str, bool]:
        """A C++ expression for the name of the kernel's type, and whether it gets the flags that it uses."""
        declared, has_flags = None, False
        if mixed := re.search(r"\b__mix__\s*(\((?:[^()]|\([^()]*\))*\))", kernel.head):
            declared = f"::ascemu::MixedType{' '.join(mixed[1].split())}"
        elif only := re.search(r"\b__(vector|cube)__\b", kernel.head):
            declared = '"AIV_ONLY"' if only[1] == "vector" else '"AIC_ONLY"'
            has_flags = True  # the vendor's own examples call SyncAll in such kernels
        by_key = ""
        for found in re.compile(r"\b__ascemu_kernel_type__\s*\(").finditer(self._code, kernel.opening, kernel.closing):
            key, _, name = self._code[found.end() : self._closing(found.end() - 1)].rpartition(",")
            name = name.rpartition("::")[2].strip()
            if name not in _TYPES:
                raise InputError(f"{name} is not a kernel type; those are {', '.join(_TYPES)}")
            if key:
                by_key += f'::ascemu::tiling_key == ({" ".join(key.split())}) ? "{_TYPES[name]}" : '
            else:
                declared, has_flags = f'"{_TYPES[name]}"', False
        if declared:
            return by_key + declared, has_flags
        reached = self._names_reached(kernel.name) | ({CORE_KIND, *twin._names_reached(kernel.name)} if twin else set())
        return f'{by_key}"{infer_kernel_type(reached, self._cube_only).name}"', True


def template_name(instance: str) -> str:
    """The `add` of `ops::add<half, 2>`."""
    return instance.partition("<")[0].rpartition("::")[2].strip()


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _parameters(text: str) -> Iterator[_Parameter]:
    depth, start = 0, 0
    for found in re.finditer(r"[(<\[{]|[)>\]}]|,|$", text.rstrip()):
        if found[0] in (",", "") and depth <= 0:
            declaration = " ".join(text[start : found.start()].partition("=")[0].split())
            start = found.end()
            if declaration not in ("", "void"):
                named = re.search(r"[\w>][\s*&]+(?:const\b[\s*&]*)?([A-Za-z_]\w*)\s*(\[[^\]]*\])?$", declaration)
                is_named = named and named[1] not in _TYPE_WORDS and declaration.split()[:-1] != ["const"]
                yield _Parameter(declaration, named[1] if named and is_named else "", "*" in declaration)
        elif found[0] not in (",", ""):
            depth += 1 if found[0] in "(<[{" else -1
