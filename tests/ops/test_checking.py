import numpy as np
import pytest

from ascemu import InputError, ops


def test_nan_equals_nan_and_infinities_need_their_sign():
    actual = np.array([np.nan, np.inf, np.inf, np.nan, 1], np.float32)
    comparison = ops.compare(actual, [np.nan, np.inf, -np.inf, 0, np.nan], ops.Tolerance(1, 1))
    assert [mismatch.index for mismatch in comparison.first] == [(2,), (3,), (4,)]


def test_the_tolerance_is_relative_to_the_expected_value():
    actual, tolerance = np.array([101.4, 101.6, 0.4, 0.6]), ops.Tolerance(rtol=0.01, atol=0.5)
    assert [mismatch.index for mismatch in ops.compare(actual, [100, 100, 0, 0], tolerance).first] == [(1,), (3,)]


def test_large_integers_are_compared_exactly():
    assert not ops.compare(np.array([2**60]), np.array([2**60 + 1])).passed


def test_the_samples_rule_hides_a_wrong_tail_and_the_strict_one_does_not():
    expected = np.zeros((3, 700_000), np.float32)
    actual = expected.copy()
    actual[2, -17:] = 1
    assert ops.compare(actual, expected, ops.Tolerance(1e-4, 1e-5, 1e-4)).passed
    strict = ops.compare(actual, expected, name="z")
    assert not strict.passed
    lines = str(strict).splitlines()
    assert lines[:2] == ["z: 17 of 2,100,000 elements differ (exact)", "  [2, 699983]: expected 0.0, got 1.0"]
    assert lines[-1] == "  and 7 more"


def test_shapes_are_never_broadcast():
    with pytest.raises(InputError, match=r"shape \[2, 3\].*\[3\]"):
        ops.compare(np.zeros((2, 3)), np.zeros(3))


@pytest.mark.parametrize("rtol", [-1, np.nan, np.inf])
def test_a_senseless_tolerance_is_refused(rtol):
    with pytest.raises(InputError, match="rtol must be"):
        ops.Tolerance(rtol)
