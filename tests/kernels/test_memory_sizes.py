"""Default tilings on chips with other memories than the 910B1's."""

import pytest

import ascemu
from ascemu import kernels
from ascemu.chips import load_chip

BASE = load_chip("910B1")
MEMORIES = [f"memory.{name}_bytes" for name in ("ub", "l1", "l0a", "l0b", "l0c")]


def scaled(factor):
    return BASE.varied({key: int(BASE[key] * factor) for key in MEMORIES})


def cycles(operator, chip, shape=None, dtype=None):
    with ascemu.Device(chip, values=False, checks=False, timeline=False):
        return operator.run(*operator.input_specs(shape, dtype), **operator.example.attributes).cycles


@pytest.mark.parametrize("name", kernels.__all__)
def test_half_the_memory_is_enough_and_twice_is_no_slower(name):
    operator = getattr(kernels, name)
    assert cycles(operator, scaled(0.5)) > 0
    assert cycles(operator, scaled(2)) <= cycles(operator, BASE)


@pytest.mark.parametrize(
    ("name", "shape"), [("matmul_leakyrelu", (256, 256, 32)), ("flash_attention", (1, 1, 384, 64))]
)
def test_mixed_kernels_are_right_with_a_quarter_of_the_ub(name, shape):
    operator = getattr(kernels, name)
    with ascemu.Device(BASE.varied({"memory.ub_bytes": 49152})):
        assert operator.verify(*operator.make_inputs(shape)).passed


def test_a_larger_ub_keeps_a_long_row_whole():
    assert cycles(kernels.softmax, scaled(2), (4, 15000), "fp16") < cycles(kernels.softmax, BASE, (4, 15000), "fp16")
