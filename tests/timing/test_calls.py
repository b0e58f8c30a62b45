"""Whole calls of the language, against published instruction-level measurements."""

import pytest

import ascemu
from ascemu import asc


def test_select_with_a_scalar_has_the_fixed_cost_that_was_measured():
    @asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
    def kernel():
        dst, src = (asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, at, 64) for at in (0, 256))
        bits = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 512, 32)
        asc.select(dst, bits, src, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)

    with ascemu.Device(values=False, checks=False):
        report = kernel[1]()
    # hicann/graph-autofusion gives 44 cycles, and 1.5 for the one repeat.
    assert report.profile.cores[0].busy["V"] == pytest.approx(45.5, rel=0.1)
