import decimal

import ml_dtypes
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ascemu import asc
from ascemu.isa.fault import Fault

words = st.one_of(st.integers(0, 2**64 - 1), st.integers(0, 63).map(lambda shift: (2**64 - 1) >> shift))


@given(words)
@example(0)
@example(2**64 - 1)
@example(2**63)
def test_bit_operations_equal_a_search_of_the_digits(word):
    digits = f"{word:064b}"
    for bit in (0, 1):
        assert asc.get_bit_count(word, bit) == digits.count(str(bit))
        assert asc.get_sff_value(np.uint64(word), bit) == digits[::-1].find(str(bit))
    assert asc.count_leading_zero(word) == (digits + "1").index("1")
    signed = int(np.uint64(word).view(np.int64))
    assert asc.count_bits_cnt_same_as_sign_bit(signed) == digits[1:].find("1" if signed >= 0 else "0")


ROUNDINGS = {"RINT": "ROUND_HALF_EVEN", "ROUND": "ROUND_HALF_UP", "FLOOR": "ROUND_FLOOR", "CEIL": "ROUND_CEILING"}


@pytest.mark.parametrize("mode", ROUNDINGS)
@given(st.one_of(st.floats(-(2.0**33), 2.0**33, width=32), st.integers(-9, 9).map(lambda n: n / 2)))
def test_casts_to_int32_round_and_saturate(mode, value):
    exact = int(decimal.Decimal(value).to_integral_value(ROUNDINGS[mode]))
    assert asc.scalar_cast(value, asc.int32, asc.RoundMode[f"CAST_{mode}"]) == min(max(exact, -(2**31)), 2**31 - 1)


HALVES = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64)


@given(st.floats(0, 70000, width=32))
@example(2.0**-30)
@example(1 + 2.0**-20)
def test_round_to_odd_picks_the_neighbour_with_an_odd_last_bit(value):
    below = np.searchsorted(HALVES, value, "right") - 1
    expected = HALVES[below if HALVES[below] == value else below | 1]
    assert asc.scalar_cast(value, asc.half, asc.RoundMode.CAST_ODD) == expected
    assert asc.scalar_cast(-value, asc.half, asc.RoundMode.CAST_ODD) == -expected


@given(st.floats(width=32, allow_nan=False))
def test_bfloat16_rounds_to_nearest_even_and_widens_exactly(value):
    expected = np.float32(value).astype(ml_dtypes.bfloat16)
    assert asc.to_bfloat16(value) == asc.scalar_cast(value) == asc.to_float(expected) == float(expected)


def test_nan_casts_to_zero_and_other_forms_are_refused():
    assert asc.scalar_cast(float("nan"), asc.int32, asc.RoundMode.CAST_RINT) == 0
    with pytest.raises(Fault, match="no float32→float16 form with CAST_FLOOR"):
        asc.scalar_cast(1.5, asc.half, asc.RoundMode.CAST_FLOOR)
    with pytest.raises(Fault, match="count_value is 2"):
        asc.get_bit_count(5, 2)


def test_rounding_up():
    assert [asc.ceildiv(n, 8) for n in (0, 1, 8, 9)] == [0, 1, 1, 2]
    assert [asc.align_up(n, 32) for n in (0, 1, 32, 33)] == [0, 32, 32, 64]
    assert (asc.ceil_division(9, 4), asc.ceil_division(9, 0)) == (3, 0)


def test_layouts_index_as_numpy_does():
    strides = tuple(each // 8 for each in np.zeros((3, 4, 5), order="F").strides)
    layout = asc.make_layout(asc.make_shape(3, 4, 5), asc.make_stride(*strides))
    assert layout(asc.make_coord(1, 2, 3)) == np.ravel_multi_index((1, 2, 3), (3, 4, 5), order="F")
    assert [asc.crd2idx(n, layout) for n in range(60)] == list(range(60))
    assert asc.crd2idx((11, 12), ((2, 4), (3, 5)), ((3, 6), (1, 24))) == 1 * 3 + 5 * 6 + 0 * 1 + 4 * 24
    with pytest.raises(Fault, match="nest alike"):
        layout((1, 2))
