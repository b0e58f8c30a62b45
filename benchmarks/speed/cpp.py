"""C++: the example's add, and how long a small kernel takes to build."""

import itertools
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from ascemu import InputError, cpp
from ascemu.cpp.compiler import Compiler, find_compiler
from benchmarks.speed.measure import ROOT, Unavailable, best_of
from benchmarks.speed.workloads import Work, inputs

_EXAMPLE = ROOT / "examples" / "add.cpp"
_BLOCKS = 48


def _compiler() -> Compiler:
    try:
        return find_compiler()
    except InputError as error:
        raise Unavailable("a C++ compiler is needed") from error


def add(length: int, tile: int) -> Work:
    """Like the library's add, it makes its output each time."""
    _compiler()
    launch, (x, y) = cpp.load(_EXAMPLE, {"TILE": tile}).add[_BLOCKS], inputs(length)
    return lambda: launch(x, y, np.empty_like(x), length)


def building(cached: bool) -> tuple[float, float]:
    """Loading the example's kernel, against compiling a file that only includes three standard headers."""
    text = _EXAMPLE.read_text()
    kernel = '#include "kernel_operator.h"\n' + text[text.index("#ifndef TILE") : text.index("int main(")]
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "kernel.cpp"), Path(folder, "headers.cpp")
        ours.write_text(kernel)
        theirs.write_text("#include <iostream>\n#include <vector>\n#include <regex>\n")
        command = [*_compiler().command, "-std=c++20", "-c", str(theirs), "-o", f"{folder}/headers.o"]
        versions = itertools.repeat(0) if cached else itertools.count()
        return best_of(
            3, lambda: cpp.load(ours, {"VERSION": next(versions)}), partial(subprocess.run, command, check=True)
        )
