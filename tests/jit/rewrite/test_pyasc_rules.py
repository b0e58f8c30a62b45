"""The rules that apply only to a file that says `import asc`."""

import textwrap

import numpy as np
import pytest

import ascemu
from ascemu import compat
from tests.jit.rewrite.kernels import load, on_core


@pytest.fixture
def define(tmp_path):
    def define(body, header="import asc"):
        text = f"{header}\n@asc.jit\ndef f(n, x):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        with compat.pyasc():
            return load(tmp_path / "program.py", text).f

    return define


@pytest.mark.parametrize(
    ("expression", "in_pyasc", "in_ascemu"),
    [
        ("n * 1.5", 4, 6.0),
        ("1.0 / n", 0, 0.25),
        ("n + x", 6, 6.5),
        ("n < 4.5", False, True),
    ],
)
def test_the_run_time_integers_type_wins_with_a_warning(define, expression, in_pyasc, in_ascemu):
    value, diagnostics = on_core(define(f"return {expression}"), 4, 2.5)
    assert (value, [each.code for each in diagnostics]) == (in_pyasc, ["int-division"])
    assert on_core(define(f"return {expression}", "from ascemu import asc"), 4, 2.5) == (in_ascemu, [])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n * (8 / 2)", 16),
        ("x * n", 10.0),
        ("1.0 / n.cast(asc.float32)", 0.25),
        ("x // 2", 1.25),
        ("x * 0.1", float(np.float32(2.5) * np.float32(0.1))),
        ("n and 6", True),
        ("(n - 4) or 0", False),
        ("n.dtype.sizeof() * 1.5", 6.0),
        ("len(range(7 / 2))", 3),
        ("n.ceildiv(3)", 2),
    ],
)
def test_what_pyasc_computes_quietly(define, expression, expected):
    value, diagnostics = on_core(define(f"return {expression}"), 4, 2.5)
    assert (value, type(value), diagnostics) == (expected, type(expected), [])


def test_both_sides_of_and_are_evaluated(define):
    header = "import asc\ncalls = []\n@asc.jit\ndef note():\n    calls.append(1)\n    return 1"
    assert on_core(define("return (n < 0 and note()), calls", header), 4, 0)[0] == (False, [1])


@pytest.mark.parametrize("expression", ["(n + 3) / 2", "(7 if True else 9) / 2"])
def test_an_inexact_quotient_is_pyascs_with_a_warning(define, expression):
    value, diagnostics = on_core(define(f"return {expression}"), 4, 0)
    assert (value, [each.code for each in diagnostics]) == (3, ["int-division"])


def test_the_import_decides_the_dialect_even_without_source():
    text = "{}\nhalve = asc.jit(lambda n: n * 1.5)"
    with compat.pyasc():
        exec(text.format("import asc"), theirs := {})
        exec(text.format("from ascemu import asc"), ours := {})
    assert (on_core(theirs["halve"], 4)[0], on_core(ours["halve"], 4)[0]) == (4, 6.0)


@pytest.mark.parametrize(
    ("body", "expected", "message"),
    [
        ("while n > 1:\n    n -= 1\nreturn n", 1, "value that n had before the loop"),
        ("return list(range(n, 2, -1))", [4, 3], "would not count down"),
        ("return times(n, 2), times(n, 3)", (8, 12), "would use the first for every call"),
    ],
)
def test_what_pyasc_would_miscompile_is_an_error_only_in_its_dialect(define, body, expected, message):
    helper = "\n@asc.jit\ndef times(n, k: asc.ConstExpr[int]):\n    return n * k"
    with pytest.raises(ascemu.KernelError, match=message) as caught:
        on_core(define(body, "import asc" + helper), 4, 0)
    assert caught.value.diagnostics[0].code == "portability"
    assert caught.value.diagnostics[0].locations[0].file.endswith("program.py")
    assert on_core(define(body, "from ascemu import asc" + helper), 4, 0) == (expected, [])
