import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from tests.jit.rewrite.kernels import either_way, on_core, without_source

WIDTH = -7
HELD = asc.ConstExpr(-7)


def host_width():
    return WIDTH


def host_block():
    return asc.get_block_idx() - 7


@asc.jit
def marked_width():
    return WIDTH


@asc.jit
def divide(a, b):
    quotient = rest = a
    quotient //= b
    rest %= b
    return a // b, a % b, quotient, rest


@pytest.mark.filterwarnings("ignore:.*on the chip")
@given(st.integers(-(2**62), 2**62), st.integers(-(2**31), 2**31).filter(bool))
def test_run_time_integers_divide_as_in_c(a, b):
    quotient = math.trunc(Fraction(a, b))
    result = divide(a, b)
    assert result == (quotient, a - quotient * b, quotient, a - quotient * b)
    assert {type(each) for each in result} == {int}


@pytest.mark.parametrize(("a", "b", "lines"), [(7, 2, []), (-8, 2, []), (-7, -2, []), (-7, 2, [3, 4, 5])])
def test_it_warns_only_where_python_would_differ(a, b, lines):
    _, diagnostics = on_core(divide, a, b)
    first = divide.original.__code__.co_firstlineno
    assert sorted({each.locations[0].line - first for each in diagnostics}) == lines
    assert {(each.code, each.locations[0].file) for each in diagnostics} <= {("int-division", __file__)}


@either_way
def test_true_division_must_be_exact(route):
    tiles = route(asc.jit(lambda n: math.ceil(n / 256)))
    assert on_core(tiles, 1024) == (4, [])
    with pytest.raises(ascemu.KernelError, match=r"1000 / 256 is 3 .* write // .* cast") as caught:
        on_core(tiles, 1000)
    assert caught.value.diagnostics[0].code == "int-division"
    assert caught.value.diagnostics[0].locations[0].line == tiles.original.__code__.co_firstlineno


def test_a_constant_of_the_class_is_one_through_self():
    @asc.jit
    class Mean:
        WIDTH = rows = 64

        def __init__(self):
            self.rows = 8

        def of_columns(self):
            return 1 / self.WIDTH

        def of_rows(self):
            return 1 / self.rows

    assert on_core(Mean().of_columns) == (1 / 64, [])
    with pytest.raises(ascemu.KernelError, match="int-division"):
        on_core(Mean().of_rows)


def test_without_source_a_value_that_may_be_either_kind_is_refused():
    @asc.jit
    def halve(negative: asc.ConstExpr[bool] | None):
        width = 7
        if negative:
            width = -7
        return width // 2

    assert on_core(halve, True) == (-4, [])
    assert on_core(without_source(halve), False) == (3, [])
    with pytest.raises(ascemu.KernelError, match="cannot be told without the kernel's source"):
        on_core(without_source(halve), True)


def test_dividing_by_zero_is_a_diagnostic():
    with pytest.raises(ascemu.KernelError, match="7 is divided by 0") as caught:
        on_core(divide, 7, 0)
    assert caught.value.diagnostics[0].locations[0].text == "quotient //= b"


@either_way
def test_compile_time_values_keep_pythons_rules(route):
    outer = -7

    @asc.jit
    def constants(n: asc.ConstExpr[int], quoted: "asc.ConstExpr[int]", x):
        local, _ = n * 1, x
        x = -7
        values = [-7 / 2, WIDTH / 2, HELD / 2, outer / 2, n / 2, quoted / 2, local / 2, x / 2, host_width() / 2]
        for i in asc.static_range(-7, -6):
            values.append(i / 2)
        chosen = n
        return [*values, chosen / 2, min(n, 0) / 2, asc.ceildiv(n, 1) / 2], (n // 2, n % 2, HELD.value)

    (halves, rest), diagnostics = on_core(route(constants), -7, -7, 0)
    assert (halves, rest, diagnostics) == ([-3.5] * 13, (-4, 1, -7), [])


def test_the_size_of_a_run_time_arguments_type_is_a_compile_time_value():
    assert asc.jit(lambda x: x.dtype.sizeof() / 8)(asc.array(asc.float32, [1])) == 0.5


def test_values_become_run_time_as_in_pyasc():
    @asc.jit
    def variables(n):
        branch = carried = WIDTH
        box, grown = [0], []
        if n:
            branch = WIDTH
        values = [n // 2, branch // 2, marked_width() // 2, host_block() // 2, asc.number(WIDTH, asc.int32) // 2]
        for i in range(WIDTH, WIDTH + 1):
            values += [i // 2, carried // 2]
            carried = WIDTH
        box[0] = n
        grown.append(n)

        def nested():
            return late // 2

        try:
            raise ValueError(n)
        except ValueError as error:
            values.append(error.args[0] // 2)
        late = n
        return [*values, box[0] // 2, grown[0] // 2, nested(), *[each // 2 for each in (n,)], (lambda m: m // 2)(-7)]

    assert on_core(variables, -7)[0] == [-3] * 13


@either_way
def test_other_types_keep_their_meaning(route):
    @asc.jit
    def others(n, x, text, array):
        alias = array
        array //= 2
        return 1.0 / n, n * 1.5, x // 2, x % 2, text % n, alias.tolist(), -x / (n - 4)

    assert route(others)(4, -7.0, "%d!", np.array([-7])) == (0.25, 6.0, -4.0, 1.0, "4!", [-4], math.inf)


def test_64_bit_integers_stay_typed():
    assert [(type(each), each) for each in divide(np.int64(2**40 + 1), 2)[:2]] == [(np.int64, 2**39), (np.int64, 1)]


def test_an_augmented_target_is_evaluated_once():
    @asc.jit
    def halve(rows, order):
        rows[order.pop()][order.pop()] //= 2
        return rows, order

    assert halve([[1, 2], [7, 4]], [9, 0, 1]) == ([[1, 2], [3, 4]], [9])


def test_unmarked_code_is_plain_python():
    def plain(n):
        return n / 2

    assert on_core(asc.jit(lambda n: plain(n)), 7) == (3.5, [])


def test_scalars_and_struct_fields_have_pyascs_methods():
    class Tiling(asc.Struct):
        length = asc.Field(asc.int32)

    class Own:
        def cast(self, dtype):
            return "own"

    @asc.jit
    def methods(tiling, x, own):
        length = tiling.length
        return (
            tiling.length.ceildiv(8),
            length.cast(asc.int8),
            length.cast(asc.float32) / 8,
            x.cast(asc.int32),
            own.cast(0),
        )

    assert methods(Tiling(length=257), -2.7, Own()) == (33, 1, 32.125, -2, "own")
