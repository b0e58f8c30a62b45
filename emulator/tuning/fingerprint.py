"""A digest of a target and its inputs that is the same in every process: the hash of a canonical pickle."""

from __future__ import annotations

import contextlib
import dis
import enum
import hashlib
import importlib
import importlib.util
import linecache
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import ascemu
from ascemu import isa, kernels
from ascemu.chips import Chip
from ascemu.jit.rewrite.marked import Marked
from ascemu.tuning.reads import file_digest, is_installed

_PROTOCOL = 5


@cache
def emulator_digest() -> str:
    """A version number would miss an edit to a checkout."""
    digest = hashlib.sha256()
    for package in (ascemu, isa, kernels):
        folder = Path(package.__file__ or "").parent
        sources = (path for path in folder.rglob("*") if path.suffix in (".py", ".toml", ".h", ".hpp", ".cpp"))
        for name in sorted(path.relative_to(folder).as_posix() for path in sources):
            if package is not ascemu or not name.startswith(("isa/", "kernels/")):  # a wheel has them inside
                digest.update(name.encode() + (folder / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _is_users(namespace: Mapping[str, Any]) -> bool:
    """Of a module's globals: whether it is the user's own, or an installed one that holds kernels."""
    package, file = str(namespace.get("__name__")).partition(".")[0], namespace.get("__file__")
    if package == "ascemu":
        return False
    if not file:
        return package not in sys.stdlib_module_names and not any(map(is_installed, namespace.get("__path__", ())))
    imported = (value.__name__ for value in list(namespace.values()) if isinstance(value, ModuleType))
    return not is_installed(file) or "ascemu.asc" in imported


class Fingerprint(pickle.Pickler):
    """The user's functions, classes and modules count by their contents, and installed ones by name and version.

    It notes the user's `modules` and `sources` that it meets, which a worker on another machine will need.
    """

    def __init__(self, value: Any) -> None:
        digest = hashlib.sha256()
        super().__init__(SimpleNamespace(write=digest.update), _PROTOCOL)
        self.modules: dict[str, ModuleType] = {}
        self.sources: dict[str, list[str]] = {}
        self.dump(value)
        self.clear_memo()
        self.digest = digest.hexdigest()[:32]

    @classmethod
    def of_file(cls, value: Any, file: str, label: Any) -> Fingerprint:
        """Of a value that `file` has just made. The file's text stands for its own data, which may be random."""
        whole = cls(value)
        lines = linecache.getlines(file)
        code = compile("".join(lines), file, "exec", dont_inherit=True)
        others = [module for module in whole.modules.values() if getattr(module, "__file__", None) != file]
        imports = [sys.modules.get(name) for name in _imported_names(dis.get_instructions(code), None)]
        outline = cls((file, lines, label, _variables_named(code), others, imports))
        outline.modules |= whole.modules
        outline.sources |= whole.sources
        return outline

    def persistent_id(self, value: Any) -> Any:
        """Whether equal constants are one object is up to the compiler, and the order of a set is up to chance."""
        kind = type(value)
        if kind is str:
            return bytearray(value.encode(errors="surrogatepass"))
        if kind is bytes:
            return bytearray(value)
        if kind is tuple:
            return [None, *value]
        return sorted(value, key=repr) if kind in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        """The parts go in as the state of an empty dict. Pickle saves state last, so circles end."""
        return NotImplemented if value is dict else (dict, (), self._parts(value))

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if issubclass(kind, np.ndarray) and not value.dtype.hasobject:
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return [value.shape, str(value.dtype), hashlib.sha256(data.data).digest()]
        if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
            data = value.detach().to_dense().resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy()
            return [tuple(value.shape), str(value.dtype), data]
        if kind is CodeType:
            return [value.co_code, value.co_names, value.co_varnames, value.co_consts]
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, ModuleType):
            return self._module(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, Marked):
            return [value.original, getattr(value, "options", None)]
        if issubclass(kind, enum.Enum):
            return [kind, value.name, value.value]
        if kind is Chip:
            return [value.name, value.fingerprint]
        if kind is property:
            return [value.fget, value.fset]
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is MappingProxyType:
            return [dict(value)]
        if value is os.environ:
            return ["environ"]  # only the variables that the code names count
        attributes = getattr(value, "__dict__", {})
        try:
            reduced = value.__reduce_ex__(_PROTOCOL - 1)
        except Exception:  # such as a lock or an open file
            return [kind, dict(attributes)]
        if isinstance(reduced, str):  # such as a cached function
            return [reduced, attributes.get("__wrapped__")]
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]

    def _function(self, function: FunctionType) -> list[Any]:
        parts: list[Any] = [function.__qualname__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not yet assigned
                parts.append(cell.cell_contents)
        namespace, code = function.__globals__, function.__code__
        if not self._note(namespace):
            return [*parts, sys.modules.get(str(namespace.get("__name__")))]
        instructions = [instruction for inner in _nested(code) for instruction in dis.get_instructions(inner)]
        names = [each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        return [
            *parts,
            code,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            self._source(code.co_filename),
            {name: namespace[name] for name in names if name in namespace},
            [_imported_early(name) for name in _imported_names(instructions, namespace.get("__package__"))],
            _variables_named(code),
        ]

    def _module(self, module: ModuleType) -> list[Any]:
        namespace = vars(module)
        if not self._note(namespace):
            package = sys.modules.get(module.__name__.partition(".")[0])
            return [module.__name__, str(vars(package or module).get("__version__")), _installed_digest(module)]
        file = namespace.get("__file__") or ""
        contents = {name: namespace[name] for name in sorted(namespace) if not name.startswith("__")}
        if not file.endswith(".py"):
            return [module.__name__, contents, file_digest(file)]
        source = self._source(file)
        with contextlib.suppress(SyntaxError):
            statements = dis.get_instructions(compile("".join(source[1]), file, "exec", dont_inherit=True))
            contents["__imports__"] = [*map(sys.modules.get, _imported_names(statements, module.__package__))]
        return [module.__name__, contents, source]

    def _class(self, cls: type) -> list[Any]:
        module = sys.modules.get(cls.__module__)
        if module is not None and not self._note(vars(module)):
            return [cls.__qualname__, module]
        # A marked method leaves its rewritten body in its place at its first use, so the body counts from the start.
        members = {name: each.body if isinstance(each, Marked) else each for name, each in vars(cls).items()}
        members.pop("__slotnames__", None)  # pickle's own cache
        return [cls.__qualname__, cls.__bases__, members]

    def _note(self, namespace: Mapping[str, Any]) -> bool:
        if not _is_users(namespace):
            return False
        if (module := sys.modules.get(str(namespace.get("__name__")))) is not None:
            self.modules[module.__name__] = module
        return True

    def _source(self, file: str) -> tuple[str, list[str]]:
        """The name of a notebook's cell changes with each restart, so only a real file's counts."""
        if file not in self.sources:
            linecache.checkcache(file)
            self.sources[file] = list(linecache.getlines(file))
        return file if os.path.isfile(file) else "", self.sources[file]


@cache
def _installed_digest(module: ModuleType) -> str | None:
    file = vars(module).get("__file__") or ""
    return file_digest(file) if file.endswith(".py") else None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _variables_named(code: CodeType) -> dict[str, str]:
    """The environment variables whose names stand in the code as text."""
    texts = (constant for inner in _nested(code) for constant in inner.co_consts if isinstance(constant, str))
    return {text: os.environ[text] for text in texts if text.isidentifier() and text in os.environ}


def _imported_names(instructions: Any, package: str | None) -> Iterator[str]:
    """The full names that import statements ask for. `from a import b` gives a and a.b, which may be a module."""
    constants: list[Any] = []
    for instruction in instructions:
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            constants.append(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            level, members = constants[-2:]
            with contextlib.suppress(ImportError):
                name = importlib.util.resolve_name("." * level + instruction.argval, package)
                parts = name.split(".")
                yield from (".".join(parts[: count + 1]) for count in range(len(parts)))
                yield from (f"{name}.{member}" for member in members or ())


def _imported_early(name: str) -> ModuleType | None:
    """A module of the user's that a function imports when it runs. If the import fails, the trial will say so."""
    package = name.partition(".")[0]
    with contextlib.suppress(Exception):
        spec = None if package == "ascemu" else importlib.util.find_spec(package)
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
        if places and all(os.path.exists(place) and not is_installed(place) for place in places):
            return importlib.import_module(name)
    return None
