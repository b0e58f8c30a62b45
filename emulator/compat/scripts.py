"""Running a user's script as `python script.py` would, with `asc` mapped."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ascemu.compat.mapping import pyasc
from ascemu.files import FilePath, read_source


def run_script(path: FilePath, argv: Sequence[str] = ()) -> dict[str, Any]:
    """Run a script as `__main__` with the arguments `argv`, and return its globals.

    Its exceptions propagate, and so does a `SystemExit` that reports failure.
    """
    text = read_source(path)
    filename = os.path.abspath(path)
    code = compile(text, filename, "exec", dont_inherit=True)
    # With no time stamp the entry is never reloaded, so kernels are read as they ran, whatever the file's encoding.
    linecache.cache[filename] = (len(text), None, [f"{line}\n" for line in text.split("\n")], filename)
    main = ModuleType("__main__")
    main.__file__ = filename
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
