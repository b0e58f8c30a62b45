"""Runs vector calls in a kernel, over an image of UB, and gives back every byte of it."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st

import ascemu
from ascemu import asc

AREA = 16384  # bytes of UB for each operand
ALL = (1 << 64) - 1
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@asc.jit
def _kernel(address, steps):
    steps(address)


def launch(body, arrays, chip="910B1", **settings):
    """Call `body` with a UB tensor for each array. Returns what they then hold, what `body` did, and the report."""
    images = [np.ascontiguousarray(array).view(np.uint8).copy() for array in arrays]
    padded = [np.pad(image, (0, -image.size % 32)) for image in images]
    memory, returned = np.concatenate(padded), []
    starts = np.cumsum([0, *map(len, padded)]).tolist()

    def steps(address):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(address)
        buffers = [
            asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, at, len(p)) for at, p in zip(starts, padded, strict=False)
        ]
        for buffer, start, image in zip(buffers, starts, padded, strict=False):
            asc.data_copy(buffer, gm[start:], image.size)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        returned.append(
            body(*(buffer.reinterpret_cast(array.dtype) for buffer, array in zip(buffers, arrays, strict=True)))
        )
        asc.set_mask_norm()
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        for buffer, start, image in zip(buffers, starts, padded, strict=False):
            asc.data_copy(gm[start:], buffer, image.size)

    with ascemu.Device(chip, **{"timing": False, **settings}):
        report = _kernel[1](memory, steps)
    after = [
        memory[at : at + image.size].view(array.dtype) for at, image, array in zip(starts, images, arrays, strict=False)
    ]
    return after, returned[0], report


def run(body, *arrays, **settings):
    """What the arrays hold after `body`, which must earn no warning."""
    after, _, report = launch(body, arrays, **settings)
    assert not report.diagnostics
    return after


def refusal(body, *arrays, **settings):
    """The error that `body` earns."""
    with pytest.raises(ascemu.KernelError) as caught:
        launch(body, arrays, **settings)
    return caught.value.diagnostics[0]


def zeros(dtype, size=AREA):
    return np.zeros(size, np.uint8).view(dtype)


def is_float(dtype):
    return np.dtype(dtype).kind == "f" or np.dtype(dtype) == BFLOAT16


@np.errstate(all="ignore")
def values(rng, dtype, size=AREA):
    """`size` bytes of ordinary values, arbitrary bit patterns and special values."""
    dtype = np.dtype(dtype)
    arbitrary = rng.integers(0, 256, size, np.uint8).view(dtype)
    if is_float(dtype):
        limits = ml_dtypes.finfo(dtype)
        special = np.array(
            [0, -0.0, np.nan, np.inf, -np.inf, limits.max, limits.min, limits.smallest_subnormal, 1], dtype
        )
        ordinary = (rng.integers(-600, 600, arbitrary.size) / rng.choice([2, 37], arbitrary.size)).astype(dtype)
    else:
        special = np.array([0, 1, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
        ordinary = rng.integers(-100, 100, arbitrary.size).astype(dtype)
    pick = rng.integers(0, 4, arbitrary.size)
    return np.where(pick == 0, arbitrary, np.where(pick == 1, rng.choice(special, arbitrary.size), ordinary))


@np.errstate(all="ignore")
def assert_same(got, expected):
    """Bit for bit, except that one NaN is as good as another."""
    expected = np.asarray(expected, got.dtype)
    wrong = got.view(f"u{got.itemsize}") != expected.view(f"u{got.itemsize}")
    if is_float(got.dtype):
        wrong &= ~(np.isnan(got.astype(np.float32)) & np.isnan(expected.astype(np.float32)))
    where = np.flatnonzero(wrong)[:5]
    assert not wrong.any(), f"at {where}: got {got[where]}, expected {expected[where]}"


@dataclass
class Shape:
    """One way to call an instruction. `form` is "count", "mask", "bits" or "counter"."""

    form: str
    mask: object
    repeats: int
    block_strides: list
    repeat_strides: list
    seed: int

    def lanes(self, per_repeat):
        """The active (repeat, lane) pairs, in order."""
        if self.form in ("count", "counter"):
            return [divmod(index, per_repeat) for index in range(self.mask)]
        bits = self.mask[0] | self.mask[1] << 64 if self.form == "bits" else 2**self.mask - 1
        return [(repeat, lane) for repeat in range(self.repeats) for lane in range(per_repeat) if bits >> lane & 1]

    def elements(self, operand, dtype, per_repeat):
        """The element of an operand that each active lane uses."""
        block, across, along = 32 // np.dtype(dtype).itemsize, self.block_strides[operand], self.repeat_strides[operand]
        if self.form == "count":
            return np.arange(self.mask)
        places = [
            (repeat * along + lane // block * across) * block + lane % block for repeat, lane in self.lanes(per_repeat)
        ]
        return np.array(places, int)

    def enter(self):
        if self.form == "counter":
            asc.set_mask_count()

    def arguments(self, operands):
        """What follows the operands in a call."""
        self.enter()
        strides = (*self.block_strides[:operands], *self.repeat_strides[:operands])
        return (self.mask,) if self.form == "count" else (self.mask, self.repeats, strides)

    @property
    def rng(self):
        return np.random.default_rng(self.seed)


_WORDS = st.one_of(st.integers(0, ALL), st.sampled_from([0, ALL, 0x5555555555555555, 0xFF00FF00FF00FF00, 1 << 63]))
_MASKS = {
    "count": st.integers(0, 700),
    "counter": st.integers(0, 700),
    "mask": st.one_of(st.integers(0, 130), st.sampled_from([64, 128])),
    "bits": st.lists(_WORDS, min_size=2, max_size=2),
}


@st.composite
def shapes(draw, forms=tuple(_MASKS)):
    """dst's repeats never meet, so the result does not depend on their order. The sources' may."""
    form, across = draw(st.sampled_from(forms)), draw(st.sampled_from([1, 1, 2]))
    block_strides = [across, *(draw(st.sampled_from([1, 1, 0, 2])) for _ in range(2))]
    repeat_strides = [
        8 * across + draw(st.sampled_from([0, 0, 3])),
        *(draw(st.sampled_from([8, 8, 0, 1, 4, 17])) for _ in range(2)),
    ]
    return Shape(
        form,
        draw(_MASKS[form]),
        draw(st.sampled_from([1, 2, 5, 0])),
        block_strides,
        repeat_strides,
        draw(st.integers(0, 999)),
    )
