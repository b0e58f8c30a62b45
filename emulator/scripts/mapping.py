"""pyasc's module names, mapped onto ours. Nothing is installed on disk, and a real pyasc is only hidden."""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType

from ascemu.jit.pyasc import npu

# What each `install` has displaced, so that calls can nest.
_displaced: list[dict[str, ModuleType]] = []


def _modules() -> dict[str, ModuleType]:
    from ascemu import asc
    from ascemu.asc import language

    names = [asc.__name__, *(each.name for each in pkgutil.walk_packages(asc.__path__, f"{asc.__name__}."))]
    modules = {name.removeprefix("ascemu."): importlib.import_module(name) for name in names}
    for package, inner in language.SUBMODULES.items():
        modules |= {".".join(("asc.language", package, name)).rstrip("."): language for name in ("", *inner)}
    return {name: _in_pyascs_dialect(module) for name, module in modules.items()}


@functools.cache
def _in_pyascs_dialect(module: ModuleType) -> ModuleType:
    """A module that offers `jit` is mapped to a copy with pyasc's, so the import decides a kernel's dialect."""
    from ascemu.jit.decorator import jit, pyasc_jit

    if vars(module).get("jit") is not jit:
        return module
    twin = ModuleType(module.__name__)
    vars(twin).update(vars(module), jit=pyasc_jit)
    return twin


def _exchange(modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
    removed = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "asc"}
    sys.modules.update(modules)
    return removed


def install() -> None:
    """From now on `asc`, `asc.runtime.config`, `asc.lib.runtime`, `asc.lib.host` and `asc.language` are ours."""
    _displaced.append(_exchange(_modules()))


def uninstall() -> None:
    """Undo the latest `install`, if there is one."""
    if _displaced:
        _exchange(_displaced.pop())
        if not _displaced:
            npu.withdraw()


@contextlib.contextmanager
def pyasc() -> Iterator[None]:
    """`install` for the length of a `with` block. The platform chosen within it ends with it."""
    from ascemu.runtime.device import set_default_chip

    install()
    chip = set_default_chip(None)
    try:
        set_default_chip(chip)
        yield
    finally:
        set_default_chip(chip)
        uninstall()
