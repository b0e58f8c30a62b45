import contextlib
import linecache
import subprocess
import sys
import textwrap

import pytest

import ascemu
from ascemu import asc
from tests.jit.rewrite.kernels import on_core, without_source

SOURCE = """
    from ascemu import asc
    WIDTH, HELD = -7, asc.ConstExpr(-7)

    @asc.jit
    def mixed(n, fixed: asc.ConstExpr[int]):
        local = fixed * 1
        halved = n
        halved //= 2
        count = 0
        while count < 3:
            count += 1
        inner = [each // 2 for each in (n, n)]
        try:
            tiles = (-n).ceildiv(count)
        finally:
            count = 0
        return n // 2, halved, inner, tiles, fixed / 2, local // 2, WIDTH % 2, HELD / 2

    @asc.jit
    def spin(n):
        while n:
            n = n % 5 + 1
"""
EXPECTED = (-3, -3, [-3, -3], 3, -3.5, -4, 1, -3.5)


def from_a_notebook():
    text, names = textwrap.dedent(SOURCE), {}
    linecache.cache["<cell 1>"] = (len(text), None, text.splitlines(keepends=True), "<cell 1>")
    code = compile(text, "<cell 1>", "exec")
    del text
    exec(code, names)
    return names


def from_a_string():
    exec(textwrap.dedent(SOURCE), names := {})
    return names


@pytest.mark.parametrize("define", [from_a_notebook, from_a_string])
def test_the_rules_hold_wherever_a_kernel_was_defined(define):
    names = define()
    assert on_core(names["mixed"], -7, -7)[0] == EXPECTED
    with ascemu.Device(limits=ascemu.Limits(loop_iterations=100)), pytest.raises(ascemu.KernelError, match="deadlock"):
        on_core(names["spin"], 1)


def test_a_kernel_piped_to_python():
    script = textwrap.dedent(SOURCE) + "print(mixed(-7, -7))"
    done = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(EXPECTED)


@asc.jit
def everyday_python(n, width: asc.ConstExpr[int]):
    first, rest = 64, n
    seen, table = [1 / first, 1 / max(2, width), -rest // 2], {"n": n}
    for index, (name, value) in enumerate(table.items()):
        table[name] += value // -2 + index
    for step in asc.range(3):
        if 0 < step <= n and not step % 2:
            continue
        seen.append((step - 3) % 2)
    with contextlib.nullcontext(n) as kept:
        seen += [(-kept // each, f"{kept - 1:>3}") for each in range(2, 4) if each != n]
    try:
        seen.append({}[n])
    except KeyError as error:
        seen.append(-error.args[0] // 2)
    match n - 5:
        case 2:
            seen.append((lambda m, *, by=2: -m // by)(n))
    while (rest := rest - 3) > -4:
        seen.append(rest // 2)
    return seen, table, sum(-each // 2 for each in (n, n)), n.ceildiv(2), isinstance(range(1), range)


def test_everyday_python_gives_the_same_numbers_without_source():
    loops = [-1, 0, (-3, "  6"), (-2, "  6")]
    expected = [1 / 64, 0.25, -3, *loops, -3, -3, 2, 0, -1], {"n": 4}, -6, 4, True
    assert on_core(everyday_python, 7, 4)[0] == expected
    assert on_core(without_source(everyday_python), 7, 4)[0] == expected
