"""Running an expression on a core and bringing its value back."""

import importlib.util

import pytest

import ascemu
from ascemu import asc
from ascemu.jit.rewrite.marked import clone


@asc.jit
def _caller(function: asc.ConstExpr, arguments: asc.ConstExpr, results: asc.ConstExpr):
    results.append(function(*arguments))


def on_core(function, *arguments):
    """The value of a marked function called inside a launch, and the launch's diagnostics."""
    results = []
    with ascemu.Device(timing=False):
        report = _caller[1](function, arguments, results)
    return results[0], report.diagnostics


def without_source(function):
    """A marked function as `exec` would have made it."""
    written = function.original
    return asc.jit(clone(written, written.__code__.replace(co_filename="<gone>")))


either_way = pytest.mark.parametrize("route", [lambda function: function, without_source], ids=["file", "no source"])


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
