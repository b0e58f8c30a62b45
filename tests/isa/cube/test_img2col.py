import numpy as np
import pytest

from ascemu.isa.dtypes import float16, float32, int4, int8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.img2col import LOAD_3D
from ascemu.isa.machine import Space
from tests.isa.cube.bench import garbage_after, padded, plan_of, random_values, run, stored, zn, zz

PAD = 3
ONES = ("stride_w", "stride_h", "filter_w", "filter_h", "dilation_filter_w", "dilation_filter_h", "repeat_time", "l1_h")


def load(dtype, target=Space.L0A, **fields):
    defaults = {**dict.fromkeys(ONES, 1), "pad_list": (0, 0, 0, 0)}
    return plan_of(LOAD_3D, [(target, dtype), (Space.L1, dtype)], **{**defaults, **fields})


def unrolled(groups, f):
    """The convolution's matrix from a list of (H, W, channels) arrays."""
    left, right, top, bottom = f["pad_list"]
    parts = []
    for group in groups:
        image = np.pad(group, ((top, bottom), (left, right), (0, 0)), constant_values=PAD)
        reach = [(f[f"filter_{side}"] - 1) * f[f"dilation_filter_{side}"] + 1 for side in "hw"]
        windows = np.lib.stride_tricks.sliding_window_view(image, reach, (0, 1))
        windows = windows[:: f["stride_h"], :: f["stride_w"], :, :: f["dilation_filter_h"], :: f["dilation_filter_w"]]
        parts.append(windows.transpose(0, 1, 3, 4, 2).reshape(windows.shape[0] * windows.shape[1], -1))
    return np.hstack(parts)


@pytest.mark.parametrize(
    ("dtype", "target", "turned"),
    [(dtype, Space.L0A, False) for dtype in (float16, float32, int8, int4)]
    + [(dtype, target, True) for dtype in (float16, float32) for target in (Space.L0A, Space.L0B)],
    ids=repr,
)
def test_random_convolutions_unroll_as_numpy_does(dtype, target, turned):
    rng, width = np.random.default_rng(dtype.bits + target), 256 // dtype.bits
    for _ in range(25):
        f = {name: int(rng.integers(1, 4)) for name in ONES[:6]}
        f |= {"l1_h": int(rng.integers(7, 12)), "l1_w": int(rng.integers(7, 12))}
        f["pad_list"] = tuple(rng.integers(0, 3, 4).tolist())
        channels = [width] * int(rng.integers(1, 3)) + [width // 2] * int(rng.integers(2))
        groups = [random_values(rng, (f["l1_h"], f["l1_w"], count), dtype) for count in channels]
        matrix = unrolled(groups, f)
        row, column = int(rng.integers(len(matrix))), int(rng.integers(matrix.shape[1] // width)) * width
        window = matrix[row : row + 32, column : column + 2 * width]
        f |= {"m_start_pt": row, "k_start_pt": column, "m_extension": len(window), "k_extension": window.shape[1]}
        if target is Space.L0B:
            expected = stored(zn(window, width, PAD), dtype)
        else:
            expected = stored(zz(padded(window, 16, 1, PAD).T if turned else window, width, PAD), dtype)
        plan = load(dtype, target, channel_size=sum(channels), en_transpose=turned and target is Space.L0A, **f)
        source = stored(np.concatenate([group.ravel() for group in groups]), dtype)
        padding = int(stored(np.full(64 // dtype.bits, PAD), dtype).view(np.int64)[0])
        assert (run(plan, np.zeros_like(expected), source, immediate=padding) == expected).all()


@pytest.mark.parametrize("mode", [0, 1])
def test_repeats_form_one_matrix(mode):
    matrix = np.arange(64 * 64).reshape(64, 64) % 2000
    shape = {"l1_w": 64, "channel_size": 64, "m_extension": 16, "k_extension": 16}
    plan = load(float16, repeat_time=2, repeat_stride=3, repeat_mode=mode, **shape)
    got = run(plan, np.zeros(512, np.float16), stored(zn(matrix.T, 16), float16))
    assert (got == np.r_[matrix[:16, :16].ravel(), (matrix[:16, 48:] if mode else matrix[48:, :16]).ravel()]).all()


def test_padding_is_never_garbage():
    plan = load(float16, l1_w=14, pad_list=(1, 1, 0, 0), channel_size=16, m_extension=16, k_extension=16)
    got = garbage_after(plan, (np.zeros(256, np.float16), np.zeros(224, np.float16)), (np.ones(256), np.ones(224)))
    assert got.reshape(16, 16).all(axis=1).tolist() == got.reshape(16, 16).any(axis=1).tolist() == [0, *[1] * 14, 0]


@pytest.mark.parametrize(
    ("dtype", "fields", "message"),
    [
        (int8, {"target": Space.L0B}, "dtype.*cannot transpose int8"),
        (float16, {"channel_size": 35}, "field-range.*plus 0, 4, 8"),
        (float16, {"k_start_pt": 8}, "misaligned.*multiples of 16"),
        (float16, {"m_extension": 8}, "misaligned.*last fractal"),
        (float16, {"m_start_pt": 64}, "out-of-bounds.*64 output pixels"),
        (float16, {"filter_h": 2}, "field-range.*filter must fit"),
        (float16, {"stride_w": 64}, "field-range.*0..63"),
        (float16, {"pad_list": (256, 0, 0, 0)}, "field-range.*0..255"),
        (float16, {"m_extension": 65535, "k_extension": 65535}, "capacity"),
    ],
)
def test_broken_rules_are_named(dtype, fields, message):
    with pytest.raises(Fault, match=message):
        load(dtype, **{"l1_w": 64, "channel_size": 64, "m_extension": 16, "k_extension": 32, **fields})
