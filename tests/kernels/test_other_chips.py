"""The library on the 310P and the 950, at sizes that end inside a block."""

import pytest

import ascemu
from ascemu import kernels, ops
from ascemu.chips import load_chip

ROWS = [(37, 203), (70, 3)]
SHAPES = {
    "add": [(3,), (20001,)],
    "add_dynamic": [(2, 3, 17, 45), (1, 2, 1, 3)],
    "axpy": [(1003,)],
    "chunk_cat": [(101, 57), (64, 64)],
    "complex_mul": [(1003,), (1,)],
    "conv2d": [(2, 3, 9, 11, 21, 3, 3), (1, 5, 6, 6, 3, 1, 1)],
    "flash_attention": [(1, 2, 70, 40)],
    "gelu": [(1003,)],
    "interp_with_coeff": [None],
    "layer_norm": ROWS,
    "matmul": [(100, 133, 77), (1, 1, 1), (33, 5, 0)],
    "matmul_leakyrelu": [(100, 133, 77)],
    "pulse_conv": [(5,), (2, 1027)],
    "reduce_sum": [*ROWS, (1, 70000)],
    "rms_norm": ROWS,
    "softmax": [*ROWS, (2, 40003)],
    "transpose": [(37, 67), (3, 50), (50, 3)],
}
MIXED = ["flash_attention", "interp_with_coeff", "matmul_leakyrelu"]


@pytest.mark.parametrize("chip", ["310P", "950"])
@pytest.mark.parametrize("name", kernels.__all__)
def test_what_the_host_accepts_is_right_and_draws_no_diagnostic(name, chip):
    operator = ops.find(name)
    for combination in operator.combinations_on(load_chip(chip)):
        for shape in SHAPES[name]:
            with ascemu.Device(chip, timing=False):
                result = operator.verify(*operator.make_inputs(shape, combination), **operator.example.attributes)
            assert result.passed, (shape, combination)
            assert not [each for report in result.reports for each in report.diagnostics]


@pytest.mark.parametrize("name", kernels.__all__)
def test_only_the_310p_goes_without_some(name):
    operator = ops.find(name)
    every = list(range(operator.prototype.combinations))
    assert operator.combinations_on(load_chip("910B")) == operator.combinations_on(load_chip("950")) == every
    assert bool(operator.combinations_on(load_chip("310P"))) == (name not in MIXED)


@pytest.mark.parametrize(
    ("name", "dtype", "reason"),
    [
        ("gelu", "bfloat16", "the 310P3 has no bfloat16"),
        ("matmul", "float32", "cube has no float32"),
        ("matmul", "int8", "cannot transpose int8"),
        ("flash_attention", "float16", "one core for both"),
    ],
)
def test_the_310p_refuses_on_the_host(name, dtype, reason):
    operator = ops.find(name)
    with ascemu.Device("310P"), pytest.raises(ascemu.InputError, match=reason):
        operator(*operator.make_inputs(None, dtype))


def test_an_unknown_feature_is_refused():
    with pytest.raises(ascemu.InputError, match="bfloat16"):
        load_chip("310P").has("bfloat")
