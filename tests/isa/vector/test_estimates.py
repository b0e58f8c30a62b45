"""Reciprocal and Rsqrt before the 950, against the vendor's printed results and a reference in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from ascemu import asc
from tests.isa.vector.harness import assert_same, run


def computed(name, x, chip="910B1"):
    return run(lambda tensor: getattr(asc, name)(tensor, tensor, x.size), x, chip=chip)[0]


def middle(x, intervals):
    fraction, exponent = math.frexp(x)
    return Fraction(2 * int(fraction * 2 * intervals) + 1, 4 * intervals) * Fraction(2) ** exponent


def nine_bits(value):
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 512), exponent - 9)


REFERENCES = {
    "reciprocal": lambda x: nine_bits(1 / middle(x, 256)),
    "rsqrt": lambda x: nine_bits(math.sqrt(1 / middle(x, 128))),
}


@pytest.mark.parametrize(
    ("name", "inputs", "printed"),
    [
        ("rsqrt", [0.8335, 2.2, 2.672, 2.312, 5.36], [1.094, 0.676, 0.6113, 0.6562, 0.4316]),
        ("reciprocal", [-7.152, -7.24, 1.771, -1.339, 4.473], [-0.1396, -0.1382, 0.5645, -0.748, 0.2231]),
    ],
)
def test_the_results_that_the_vendor_prints(name, inputs, printed):
    assert_same(computed(name, np.float16(inputs)), printed)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("scale", [1, 2.0**-128, 2.0**125])
def test_every_interval_of_two_binades(name, scale):
    x = (np.linspace(1.001, 3.999, 2048) * scale).astype(np.float32)
    assert_same(computed(name, x), [REFERENCES[name](float(each)) for each in x])


def test_special_values():
    x = np.float32([0, -0.0, np.inf, -np.inf, np.nan, -1])
    assert_same(computed("reciprocal", x), [np.inf, -np.inf, 0, -0.0, np.nan, -511 / 512])
    assert_same(computed("rsqrt", x), [np.inf, -np.inf, 0, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(("chip", "expected"), [("310P3", 511 / 1024), ("950", 0.5)])
def test_only_the_950_is_exact(chip, expected):
    assert computed("rsqrt", np.float32([4]), chip).tolist() == [expected]
