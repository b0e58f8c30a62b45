"""Integers have C's widths, and halves have no arithmetic. The expected values come from ctypes or from C's rules."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from tests.jit.rewrite.kernels import either_way, on_core
from tests.support import codes, diagnose, gm, line_of, only


@asc.jit
def operators(a, b):
    total = a
    total += b
    return total, a - b, a * b, a << 7, -a, ~a, a ^ b


@either_way
@pytest.mark.parametrize(("dtype", "c_type"), [(asc.uint32, ctypes.c_uint32), (asc.uint64, ctypes.c_uint64)])
@given(st.integers(0, 2**32 - 1), st.integers(-(2**31), 2**31 - 1))
def test_unsigned_arithmetic_wraps(route, dtype, c_type, a, b):
    exact = (a + b, a - b, a * b, a << 7, -a, ~a, a ^ b)
    assert route(operators)(dtype(a), b) == tuple(c_type(each).value for each in exact)


class Tiling(asc.Struct):
    length = asc.Field(asc.uint32)


@asc.jit
def tails(argument, declared: asc.uint32, tiling, array, seen: asc.ConstExpr):
    for length in (argument, declared, tiling.length, gm(array).get_value(0), asc.uint32(7)):
        seen.append(length - 8)
    seen.append(tiling.length - (asc.get_block_idx() + 8))


@either_way
def test_a_value_is_unsigned_wherever_it_came_from(route):
    seen = []
    assert codes(route(tails), np.uint32(7), 7, Tiling(length=7), np.full(16, 7, np.uint32), seen) == []
    assert seen == [2**32 - 1] * 5 + [-1]  # the block's index is an int64_t


@either_way
def test_a_negative_integer_compares_as_unsigned(route):
    value, diagnostics = on_core(route(asc.jit(lambda a, b: a < b)), -1, asc.uint32(4))
    assert (value, [each.code for each in diagnostics]) == (False, ["int-overflow"])


@asc.jit
def mark(y, part, length, parts, widen: asc.ConstExpr):
    start = widen(part) * length // parts
    gm(y)[asc.int64(start) + asc.get_block_idx() :].set_value(0, 1)


@either_way
@pytest.mark.parametrize("sizes", [(47, 48 << 20, 48), (65536, 65536, 1)])
def test_an_overflow_that_reaches_an_address_is_an_error(route, sizes):
    y = ascemu.placeholder(2**32 + 64, "int8")
    assert codes(route(mark), y, *sizes, asc.int64, values=False) == []
    error, warning = diagnose(route(mark), y, *sizes, asc.int32, values=False)
    assert (error.code, error.severity, warning.code) == ("int-overflow", "error", "int-overflow")
    assert error.locations[0].line == line_of(mark, "set_value")
    assert warning.locations[0].line == line_of(mark, "start =")


@either_way
def test_an_overflow_elsewhere_wraps_with_a_warning(route):
    value, diagnostics = on_core(route(asc.jit(lambda seed: seed * 1103515245 + 12345)), 77)
    assert value == ctypes.c_int32(77 * 1103515245 + 12345).value
    assert [each.code for each in diagnostics] == ["int-overflow"]


@either_way
def test_integers_of_no_known_width_are_left_whole(route):
    @asc.jit
    def wide(lanes):
        return (1 << lanes) - 1, (asc.get_block_idx() + 65536) * 65536

    assert on_core(route(wide), 40) == ((2**40 - 1, 2**32), [])


def test_an_argument_must_fit_its_type():
    assert only(asc.jit(lambda n: None), 2**32 + 5).code == "int-overflow"

    @asc.jit
    def declared(n: asc.int64):
        assert n * 2 == 2**33 + 10

    assert codes(declared, 2**32 + 5) == []


@either_way
@pytest.mark.parametrize(("dtype", "expected"), [(asc.float16, ["dtype"]), (asc.float32, [])])
def test_the_scalar_unit_cannot_add_halves(route, dtype, expected):
    @asc.jit
    def add(x):
        first, second = gm(x).get_value(0), gm(x).get_value(1)
        gm(x).set_value(0, first.cast(dtype) + second)

    assert codes(route(add), np.ones(32, np.float16)) == expected


@pytest.mark.parametrize("kind", [asc.uint32, asc.int64, asc.uint64])
def test_an_operator_keeps_its_rules_once_it_has_met_small_values(kind):
    seen = []

    @asc.jit
    def kernel(one: int):
        for left, right in (7, 3), (9, 4), (3, 5), (1 << 30, 8):
            wide = kind(left * one)
            seen.append((wide - right, wide * right, wide // right, wide < right))

    kernel[1](1)
    wrapped = {asc.uint32: ((1 << 32) - 2, 0), asc.int64: (-2, 1 << 33), asc.uint64: ((1 << 64) - 2, 1 << 33)}[kind]
    assert seen == [
        (4, 21, 2, False),
        (5, 36, 2, False),
        (wrapped[0], 15, 0, True),
        ((1 << 30) - 8, wrapped[1], 1 << 27, False),
    ]
    assert {type(value) for row in seen for value in row[:3]} == {type(kind(1))}
