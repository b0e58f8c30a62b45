import math

import numpy as np
import pytest

import ascemu
from ascemu import AscendC, asc
from tests.lang.highlevel.harness import Temp, assert_close, call, junk, normal

adv = asc.adv
FLOATS = [np.float32, np.float16]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def quadratic_gelu(x):
    return x * (np.sign(x) * (-0.1444 * (np.minimum(np.abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5) + 0.5)


def digamma(x):
    return (math.lgamma(x + 1e-6) - math.lgamma(x - 1e-6)) / 2e-6


# Those that round each step to half, and how much wider that makes their error.
IN_OWN_TYPE = {"sigmoid": 2, "silu": 2, "log10": 2, "gelu": 3, "faster_gelu": 3, "faster_gelu_v2": 8}
UNARY = {
    "acos": (np.arccos, -1, 1),
    "acosh": (np.arccosh, 1, 500),
    "asin": (np.arcsin, -1, 1),
    "asinh": (np.arcsinh, -60, 60),
    "atan": (np.arctan, -30, 30),
    "atanh": (np.arctanh, -0.99, 0.99),
    "ceil": (np.ceil, -9, 9),
    "cos": (np.cos, -60000, 60000),
    "cosh": (np.cosh, -10, 10),
    "digamma": (np.vectorize(digamma), 0.05, 40),
    "erf": (np.vectorize(math.erf), -5, 5),
    "erfc": (np.vectorize(math.erfc), -5, 12),
    "faster_gelu": (lambda x: x * sigmoid(1.702 * x), -9, 9),
    "faster_gelu_v2": (quadratic_gelu, -9, 9),
    "floor": (np.floor, -9, 9),
    "frac": (lambda x: x - np.trunc(x), -9, 9),
    "gelu": (gelu, -9, 9),
    "lgamma": (np.vectorize(math.lgamma), 0.01, 30),
    "log": (np.log, 0.01, 100),
    "log2": (np.log2, 0.01, 100),
    "log10": (np.log10, 0.01, 100),
    "round": (np.rint, -10, 10),
    "sigmoid": (sigmoid, -15, 15),
    "sign": (np.sign, -1, 1),
    "silu": (lambda x: x * sigmoid(x), -10, 10),
    "sin": (np.sin, -60000, 60000),
    "sinh": (np.sinh, -10, 10),
    "tan": (np.tan, -20, 20),
    "tanh": (np.tanh, -15, 15),
    "trunc": (np.trunc, -9, 9),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_functions_agree_with_float64(name, dtype):
    reference, low, high = UNARY[name]
    x = np.linspace(low, high, 1001).astype(dtype)
    y = junk(1008, dtype)
    call(getattr(adv, name), y, x, Temp(8192), 1001)
    assert_close(y[:1001], reference(x.astype(np.float64)), IN_OWN_TYPE.get(name, 1))
    assert (y[1001:] == 77).all()


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("sign", [np.nan, -np.inf, 1e-45, -0.0], [0, -1, 1, 0]),
        ("tanh", [np.inf, -1e30, np.nan], [1, -1, np.nan]),
        ("atan", [np.inf, -np.inf, 0], [math.pi / 2, -math.pi / 2, 0]),
        ("asin", [1.5, np.nan], [np.nan, np.nan]),
        ("acosh", [0.5, -2, 65504, np.inf], [np.nan, np.nan, math.acosh(65504), np.inf]),
        ("asinh", [-65504, np.inf], [math.asinh(-65504), np.inf]),
        ("cosh", [89, -100], [math.cosh(89), np.inf]),
        ("erf", [np.inf, -1e20, 0, np.nan], [1, -1, 0, np.nan]),
        ("gelu", [-1e10, 1e10], [0, 1e10]),
        ("lgamma", [0, -3, -2.5, -0.5, 1, 1e20], [np.inf, np.inf, *map(math.lgamma, (-2.5, -0.5, 1, 1e20))]),
        ("digamma", [-0.25, -7.75], [digamma(-0.25), digamma(-7.75)]),
    ],
)
def test_the_edges_of_each_domain(name, x, expected):
    x = np.array(x, np.float32)
    call(getattr(adv, name), y := junk(x.size, np.float32), x)
    assert_close(y, expected)


@pytest.mark.parametrize("size", [2048, 5000, None])
def test_the_result_does_not_depend_on_the_temporary_space(size):
    x = normal(3000, np.float16, scale=3)
    roomy, cramped = junk(3000, np.float16), junk(3000, np.float16)
    call(adv.erf, roomy, x, 3000, Temp(100_000))
    call(AscendC.Erf, cramped, x, *[Temp(size)] * bool(size), 3000)
    assert roomy.tobytes() == cramped.tobytes()


def test_silu_needs_no_temporary_space():
    x, y = np.ones(184 * 128, np.float32), junk(184 * 128, np.float32)
    call(adv.silu, y, x, 64)
    assert_close(y[:64], sigmoid(1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_calls_with_two_operands(dtype):
    a, b = normal(200, dtype, 1, 3), normal(200, dtype, 2, 2)
    x, y = a.astype(np.float64), b.astype(np.float64)
    for function, arguments, expected in [
        (adv.fmod, (a, b), np.fmod(x, y)),
        (adv.geglu, (a, b, 200), x * gelu(y)),
        (adv.reglu, (a, b, Temp(2048), 200), x * np.maximum(y, 0)),
        (adv.swiglu, (a, b, 1.5, Temp(2048), 200), x * y * sigmoid(1.5 * y)),
        (adv.swish, (a, 200, 0.5), x * sigmoid(0.5 * x)),
        (adv.clamp_max, (a, Temp(256), 1, 200), np.minimum(x, 1)),
        (adv.clamp_min, (a, 1, 200), np.maximum(x, 1)),
        (adv.axpy, (a, 3, 200), 77 + 3 * x),
        (adv.exp, (b, 200, 12), np.exp(y)),
        (adv.power, (np.abs(a), b), np.abs(x) ** y.clip(-9, 9)),
        (adv.power, (a, 3), x**3),
        (adv.power, (2, b, Temp(4096), 200), 2**y),
    ]:
        out = junk(200, dtype)
        call(function, out, *arguments)
        with np.errstate(over="ignore"):
            assert_close(out, expected.astype(dtype), 4)


def test_power_at_its_special_values():
    x, y = (
        np.array(each, np.float32)
        for each in ([0, 0, -2, -2, -2, 1, -0.0, np.inf], [0, -1, 0.5, 3, -2, np.inf, 0.5, 0])
    )
    with np.errstate(all="ignore"):
        expected = x.astype(np.float64) ** y
    call(adv.power, out := junk(8, np.float32), x, y)
    assert_close(out, expected)


def test_a_short_taylor_series_has_the_error_of_its_missing_terms():
    x = np.linspace(-3, 3, 64).astype(np.float32)
    call(adv.exp, y := junk(64, np.float32), x, 64, 2)
    whole, rest = np.floor(x).astype(np.float64), x - np.floor(x)
    assert_close(y, np.exp(whole) * (1 + rest + rest.astype(np.float64) ** 2 / 2))


def test_the_options_of_gelu_change_its_precision():
    x = np.linspace(-4, 4, 512).astype(np.float16)
    exact, errors = gelu(x.astype(np.float64)), {}
    for option in "high_precision", "is_reuse_source", "high_performance":
        call(adv.gelu, y := junk(512, np.float16), x, **{option: True})
        errors[option] = np.abs(y - exact).mean()
    assert errors["high_precision"] < errors["is_reuse_source"] < errors["high_performance"] < 2e-3


def test_integer_calls_are_exact():
    base, exponent = np.array([3, -3, 46340, -1, 0, 2], np.int32), np.array([19, 5, 2, 1001, 0, 30], np.int32)
    out = junk(6, np.int32)
    call(adv.power, out, base, exponent)
    assert out.tolist() == [int(x) ** int(y) for x, y in zip(base, exponent, strict=True)]
    call(adv.power, out, np.array([1, -1, -1, 2, -5, 7], np.int32), np.array([-3, -3, -4, -1, -2, -70], np.int32))
    assert out.tolist() == [1, -1, 1, 0, 0, 0]
    a, b, out = normal(300, np.int16, 1, 9000), normal(300, np.int16, 2, 9000), junk(300, np.int16)
    call(adv.xor, out, a, b)
    assert (out == a ^ b).all()


def test_a_wrong_type_is_named():
    with pytest.raises(ascemu.KernelError, match=r"dtype.*Tanh: dst, src must share one type.*src is float16"):
        call(adv.tanh, junk(8, np.float32), junk(8, np.float16))


def test_a_call_costs_what_its_instructions_cost():
    def by_hand(y, x):
        for operation, *operands in (asc.muls, x, -1), (asc.exp, y), (asc.adds, y, 1), (asc.div, x, y):
            operation(y, *operands, 4096)
            asc.pipe_barrier(asc.PipeID.PIPE_V)

    @asc.jit
    def kernel(function: asc.ConstExpr):
        x, y = (asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, start, 4096) for start in (0, 16384))
        asc.duplicate(x, 1, 4096)
        function(y, x)

    assert kernel[1](adv.silu).cycles == kernel[1](by_hand).cycles


@pytest.mark.parametrize("name", ["floor", "round", "sin", "asin"])
def test_the_310p_does_without_shifts_and_the_cast_that_rounds(name):
    reference, low, high = UNARY[name]
    x = np.append(np.linspace(low, high, 63), 3e10 if name in ("floor", "round") else 0).astype(np.float32)
    call(getattr(adv, name), y := junk(64, np.float32), x, chip="310P")
    assert_close(y, reference(x.astype(np.float64)))
