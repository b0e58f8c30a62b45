"""Running a user's Python file as a script or as a module, with `asc` mapped."""

from __future__ import annotations

import linecache
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ascemu.files import FilePath, read_source
from ascemu.scripts.mapping import pyasc


def _compiled(path: FilePath, filename: str) -> CodeType:
    text = read_source(path)
    # With no time stamp the entry is never reloaded, so kernels are read as they ran.
    linecache.cache[filename] = (len(text), None, [f"{line}\n" for line in text.split("\n")], filename)
    return compile(text, filename, "exec", dont_inherit=True)


def run_script(path: FilePath, argv: Sequence[str] = ()) -> dict[str, Any]:
    """Run a script as `__main__` with the arguments `argv`, and return its globals.

    Its exceptions propagate, and so does a `SystemExit` that reports failure.
    """
    main = ModuleType("__main__")
    main.__file__ = os.path.abspath(path)
    code = _compiled(path, main.__file__)
    outer = sys.modules["__main__"], sys.argv, sys.path[:]
    sys.modules["__main__"], sys.argv = main, [os.fspath(path), *argv]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        with pyasc():
            exec(code, vars(main))
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:] = outer
    return vars(main)


def run_module(path: FilePath) -> ModuleType:
    """Run a file afresh as a module, which can import its neighbours."""
    file = Path(path).resolve()
    code = _compiled(path, str(file))
    # A name of its own, so that a file called add.py or json.py takes no other module's place.
    name = f"_ascemu_operator_{zlib.crc32(os.fsencode(file)):08x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    with pyasc():
        exec(code, vars(module))
    return module
