import numpy as np
import pytest

from ascemu import asc
from tests.support import Position, codes, drain, gm, sync


def multiply(unit_flag, m=32):
    def step(sums, _):
        left, right = (asc.LocalTensor(asc.half, each, 0, 512) for each in (Position.A2, Position.B2))
        asc.mmad(sums, left, right, asc.MmadParams(m=m, n=32, k=16, unit_flag=unit_flag))

    return step


def move_out(unit_flag, first=0, n=32, m=32):
    return lambda sums, c: asc.fixpipe(c, sums[first * 32], asc.FixpipeParamsV220(n, m, 32, 32, unit_flag=unit_flag))


def reset(sums, _):
    asc.set_fix_pipe_config(sums, is_unit_flag=True)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([multiply(2), multiply(3), move_out(2), move_out(3)] * 2, []),
        ([multiply(3), move_out(3, 0, 16), move_out(3, 16, 16)] * 2, []),
        ([multiply(3, m=20), move_out(3, m=20)] * 2, []),
        ([multiply(3), move_out(3, 0, 16), reset, multiply(3), move_out(3)], []),
        ([multiply(0), move_out(3)], ["deadlock"]),
        ([multiply(2), move_out(3)], ["deadlock"]),
        ([multiply(3), multiply(3)], ["deadlock"]),
        ([multiply(3), move_out(3), move_out(3)], ["deadlock"]),
        ([multiply(3), move_out(3, 0, 16), multiply(2)], ["deadlock"]),
        ([multiply(3), move_out(2)], ["flag-leak"]),
    ],
)
def test_the_full_and_empty_bits_must_alternate(steps, expected):
    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel(c):
        for step in steps:
            step(asc.LocalTensor(asc.float32, Position.CO1, 0, 1024), gm(c))
            drain()

    assert codes(kernel, np.zeros(1024, np.float32), timing=False, silence=["uninitialized"]) == expected


@pytest.mark.parametrize(("waits", "expected"), [(True, []), (False, ["race"])])
def test_what_waits_for_a_fixpipe_follows_its_mmad_on_every_core(waits, expected):
    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel(c):
        sums = asc.LocalTensor(asc.float32, Position.CO1, 0, 1024)
        multiply(3)(sums, None)
        move_out(3)(sums, gm(c)[1024 * asc.get_block_idx()])
        if waits:
            sync(asc.HardEvent.FIX_MTE1)
        left, staged = (asc.LocalTensor(asc.half, each, 0, 512) for each in (Position.A2, Position.A1))
        asc.load_data(left, staged, asc.LoadData2DParams(0, 2, 1))

    assert codes(kernel, np.zeros(3 * 1024, np.float32), blocks=3, silence=["uninitialized"]) == expected
