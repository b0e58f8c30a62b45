"""Running an expression on a core and bringing its value back."""

import importlib.util

from ascemu import asc


@asc.jit
def _caller(function: asc.ConstExpr, arguments: asc.ConstExpr, results: asc.ConstExpr):
    results.append(function(*arguments))


def on_core(function, *arguments):
    """The value of a marked function called inside a launch, and the launch's diagnostics."""
    results = []
    report = _caller[1](function, arguments, results)
    return results[0], report.diagnostics


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
