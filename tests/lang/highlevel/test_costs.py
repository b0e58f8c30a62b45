"""The calls take about as many instructions as CANN 9.1.0's headers for Atlas A2, and rank tiles as those do."""

import pytest

from ascemu import asc

adv = asc.adv


@asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
def _kernel(function: asc.ConstExpr):
    y, x, a, b = (asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, start << 15, 8192) for start in range(4))
    asc.duplicate(asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 32768), 1, 32768)
    function(y, x, a, b)


def instructions(function):
    timeline = _kernel[1](function).timeline
    labels = [timeline.labels[index] for index in timeline.label.tolist()]
    return sum(label.role == "work" and label.pipe == "V" for label in labels) - 1


def room(tensor, size):
    return asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, tensor.get_phy_addr(), size)


def rms_norm(rows, width):
    return lambda y, x, a, b: adv.rms_norm(y, x, a, 0.1, adv.RmsNormTiling(b_length=1, s_length=rows, h_length=width))


def layer_norm(rows, width):
    tiling = adv.LayerNormTiling(b_length=1, s_length=rows, h_length=width)
    return lambda y, x, a, b: adv.layer_norm(y, a, a[64:], x, b, b, 0.1, tiling)


def softmax(rows, width):
    return lambda y, x, a, b: adv.softmax(y, a, b, x, None, (rows, width, rows, width))


def row_sums(rows, width):
    return lambda y, x, a, b: adv.sum(y, x, (rows, width, width))


def top_eight(y, x, a, b):
    indices, labels = a.reinterpret_cast(asc.int32), b.reinterpret_cast(asc.int32)
    adv.topk(y, indices, x, labels, None, 8, None, (64, 32, 32), is_init_index=True, topk_mode=adv.TopKMode.TOPK_NSMALL)


@pytest.mark.parametrize(
    ("function", "theirs"),
    [
        (lambda y, x, a, b: adv.erf(y, x, 4096), 24),
        (lambda y, x, a, b: adv.tanh(y, x, 4096), 7),
        (lambda y, x, a, b: adv.sin(y, x, 4096), 27),
        (lambda y, x, a, b: adv.gelu(y, x, 4096), 13),
        (lambda y, x, a, b: adv.gelu(y, x, 4096, room(a, 768)), 43 * 13),
        (lambda y, x, a, b: adv.broadcast(y, x, (64, 100), (64, 1)), 3),
        (lambda y, x, a, b: adv.broadcast(y, x, (64, 128), (64, 1)), 2),
        (top_eight, 3),
        (row_sums(64, 128), 128),
        (softmax(64, 128), 43),
        (softmax(32, 256), 79),
        (rms_norm(64, 128), 200),
        (layer_norm(32, 128), 270),
    ],
)
def test_the_number_of_vector_instructions(function, theirs):
    assert instructions(function) == pytest.approx(theirs, rel=0.1)


@pytest.mark.parametrize(
    ("make", "quicker", "slower"),
    [(softmax, (32, 256), (64, 128)), (layer_norm, (8, 512), (32, 128)), (rms_norm, (8, 1024), (64, 128))],
)
def test_few_long_rows_are_quicker_than_many_short_ones(make, quicker, slower):
    assert _kernel[1](make(*quicker)).cycles < _kernel[1](make(*slower)).cycles


def test_short_rows_are_summed_in_one_step_each():
    assert _kernel[1](row_sums(128, 64)).cycles < _kernel[1](row_sums(16, 512)).cycles
