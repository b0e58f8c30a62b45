import numpy as np
import pytest

from ascemu import kernels
from tests.kernels.cube_checks import whole_numbers
from tests.kernels.vector_checks import checked, on_both_chips, random, refused

conv2d = kernels.conv2d


@on_both_chips
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_matches_its_reference_on_awkward_shapes(chip, dtype):
    generator = np.random.default_rng(list((chip + dtype).encode()))
    checked(conv2d, *conv2d.make_inputs([1] * 7, dtype), chip=chip)
    for images in (1, 2):
        channels, filters = generator.choice([1, 3, 17, 37], 2)
        sides, (taps, stride, dilation) = generator.choice([7, 13, 19], 2), generator.integers(1, 4, (3, 2))
        x, weight, bias = conv2d.make_inputs((images, channels, *sides, filters, *taps), dtype)
        checked(
            conv2d, x, weight, bias if images == 1 else None, stride, generator.integers(0, 4, 2), dilation, chip=chip
        )


@pytest.mark.parametrize(
    "attributes",
    [{}, {"stride": 2, "padding": 1}, {"stride": (1, 3), "padding": (4, 0), "dilation": (2, 1)}],
    ids=str,
)
def test_follows_torch(attributes):
    torch = pytest.importorskip("torch")
    inputs = [whole_numbers(shape, np.float32, len(shape)) for shape in ((2, 5, 9, 11), (7, 5, 3, 2), (7,))]
    expected = torch.nn.functional.conv2d(*map(torch.from_numpy, inputs), **attributes)
    np.testing.assert_array_equal(conv2d(*inputs, **attributes), expected.numpy())


@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        pytest.param((1, 3, 3, 601, 5, 2, 3), {"padding": 1, "cores": 1}, id="rows longer than a tile"),
        pytest.param((1, 150, 6, 6, 150, 3, 3), {"cores": 1, "tile_k": 32}, id="several chunks of channels"),
        pytest.param((1, 3, 64, 64, 20, 32, 32), {"stride": 32}, id="a filter taken row by row"),
        pytest.param((1, 2, 2, 2, 3, 1, 1), {"padding": (255, 20), "stride": (63, 1)}, id="tiles of padding alone"),
        pytest.param((1, 1, 1, 260, 1, 1, 255), {"buffers": 1}, id="the widest filter"),
        pytest.param((1, 1, 257, 257, 2, 2, 2), {"dilation": 255}, id="the widest dilation"),
        pytest.param((0, 3, 5, 5, 2, 3, 3), {}, id="no images"),
    ],
)
def test_limits(shape, keywords):
    checked(conv2d, *conv2d.make_inputs(shape, "float16"), **keywords)


def test_a_box_filter_counts_the_pixels_under_it():
    y = conv2d(np.ones((1, 1, 3, 3), np.float16), np.ones((1, 1, 3, 3), np.float16), padding=1)
    assert y.dtype == np.float16
    np.testing.assert_array_equal(y, [[[[4, 6, 4], [6, 9, 6], [4, 6, 4]]]])


def test_refusals():
    x, weight, bias = conv2d.make_inputs((1, 3, 5, 5, 2, 3, 3))
    refused(conv2d, x[0], weight, match="must be 4-D")
    refused(conv2d, x, weight[:, :2], match="C is 2, but in x it is 3")
    refused(conv2d, x[:, :0], weight[:, :0], match="C, H and W must be at least 1")
    refused(conv2d, x, weight, bias[:1], match="F is 1, but in weight it is 2")
    refused(conv2d, x, weight.astype(np.float32), match="supported dtypes")
    refused(conv2d, x, weight, stride=0, match="from 1 to 63")
    refused(conv2d, x, weight, stride=(1, 64), match="from 1 to 63")
    refused(conv2d, x, weight, padding=-1, match="from 0 to 255")
    refused(conv2d, x, weight, dilation=(1, 1, 1), match="one number, or two")
    refused(conv2d, x, weight, dilation=(1, 3), match="spans a width of 7, but x with its padding has only 5")
    wide, taps = random((1, 1, 1, 20000), "float16"), random((1, 1, 1, 70), "float16")
    refused(conv2d, wide, taps, dilation=255, match="spans 17596 pixels, which do not fit L1")
