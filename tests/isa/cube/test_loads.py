import numpy as np
import pytest

from ascemu.isa.dtypes import float16, float32, int4, int8, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.loads import LOAD_2D, LOAD_TRANSPOSED
from ascemu.isa.instructions.cube.tables import COPY_BIAS, COPY_SCALES, FILL
from ascemu.isa.machine import Pipe, Space
from tests.isa.cube.bench import garbage_after, plan_of, random_values, run, stored


@pytest.mark.parametrize(("target", "source"), [(Space.L0A, Space.L1), (Space.L0B, Space.GM), (Space.L1, Space.GM)])
def test_fractals_follow_start_stride_and_gap(target, source):
    rng = np.random.default_rng(target)
    for _ in range(20):
        repeats, stride, gap, downward = int(rng.integers(1, 5)), *rng.integers(0, [3, 3, 2]).tolist()
        turned = source is Space.L1 and bool(rng.integers(2))
        src, dst = rng.integers(0, 9999, (2, 20, 16, 16)).astype(np.float16)
        fields = {"repeat_times": repeats, "src_stride": stride, "dst_gap": gap, "addr_mode": downward}
        plan = plan_of(LOAD_2D, [(target, float16), (source, float16)], start_index=8, if_transpose=turned, **fields)
        got = run(plan, dst, src)
        for repeat in range(repeats):
            fractal = src[8 + repeat * (-stride if downward and target is Space.L1 else stride)]
            dst[repeat * (gap + 1)] = fractal.T if turned else fractal
        assert (got == dst.ravel()).all()
        assert plan.pipe is (Pipe.MTE1 if source is Space.L1 else Pipe.MTE2)


@pytest.mark.parametrize(("dtype", "side"), [(int4, 64), (int8, 32), (float16, 16), (float32, 16)], ids=repr)
@pytest.mark.parametrize(("gap", "fractal_gap"), [(3, 0), (0, 2)])
def test_squares_are_transposed(dtype, side, gap, fractal_gap):
    width = 256 // dtype.bits

    def fractals(square):
        return square.reshape(side // 16, 16, side // width, width).transpose(0, 2, 1, 3).reshape(-1, 16, width)

    squares = random_values(np.random.default_rng(0), (6, side, side), dtype)
    expected = np.zeros((16, 16, width))
    for repeat in range(3):
        for index, fractal in enumerate(fractals(squares[1 + 2 * repeat].T)):
            expected[repeat * (gap + 1) + index * (fractal_gap + 1)] = fractal
    fields = {"start_index": 1, "repeat_times": 3, "src_stride": 2, "dst_gap": gap, "dst_frac_gap": fractal_gap}
    plan = plan_of(LOAD_TRANSPOSED, [(Space.L0B, dtype), (Space.L1, dtype)], **fields)
    got = run(plan, stored(np.zeros(expected.shape), dtype), stored([fractals(each) for each in squares], dtype))
    assert (got == stored(expected if dtype.is_float() else expected.astype(int), dtype).ravel()).all()


@pytest.mark.parametrize(("space", "unit"), [(Space.L1, 32), (Space.L0A, 512)])
def test_fill_counts_in_the_blocks_of_its_memory(space, unit):
    plan = plan_of(FILL, [(space, int32)], repeat_times=2, block_num=2, dst_gap=1)
    got = run(plan, np.zeros(6 * unit // 4, np.int32), immediate=7 << 32 | 7)
    assert (got.reshape(6, -1).T == [7, 7, 0, 7, 7, 0]).all()


def test_a_half_bias_is_widened_and_carries_its_garbage():
    plan = plan_of(COPY_BIAS, [(Space.BT, float32), (Space.L1, float16)], block_count=2, block_len=1, src_stride=1)
    arrays = np.zeros(64, np.float32), np.arange(80, dtype=np.float16)
    assert run(plan, *arrays).tolist() == [*range(32), *range(48, 80)]
    assert np.flatnonzero(garbage_after(plan, arrays, (np.ones(64), np.arange(80) == 50))).tolist() == [34]


def test_quantisation_words_move_in_units_of_128_bytes():
    plan = plan_of(COPY_SCALES, [(Space.FB, uint64), (Space.L1, uint64)], block_count=2, block_len=1, dst_stride=1)
    got = run(plan, np.zeros(48, np.uint64), np.arange(32, dtype=np.uint64))
    assert got.tolist() == [*range(16), *[0] * 16, *range(16, 32)]
    assert plan.pipe is Pipe.FIX


@pytest.mark.parametrize(
    ("row", "spaces", "limits"),
    [
        (LOAD_2D, (Space.L0A, Space.L1), {"repeat_times": 255, "start_index": 65535, "src_stride": 65535}),
        (LOAD_TRANSPOSED, (Space.L0B, Space.L1), {"repeat_times": 255, "start_index": 65535, "dst_frac_gap": 65535}),
        (FILL, (Space.L1,), {"repeat_times": 32767, "block_num": 32767, "dst_gap": 32767}),
        (COPY_BIAS, (Space.BT, Space.L1), {"block_count": 4095, "block_len": 65535}),
    ],
)
def test_fields_hold_their_limits_and_no_more(row, spaces, limits):
    operands = [(space, float32) for space in spaces]
    assert not plan_of(row, operands).accesses
    for name, limit in limits.items():
        assert plan_of(row, operands, **limits).form[name] == limit
        with pytest.raises(Fault, match=f"field-range.*{name} is {limit + 1}"):
            plan_of(row, operands, **{name: limit + 1})


@pytest.mark.parametrize(
    ("row", "target", "source", "dtype", "fields", "message"),
    [
        (LOAD_2D, Space.L0C, Space.L1, float16, {}, "dtype.*dst must be in L0A"),
        (LOAD_2D, Space.L0A, Space.UB, float16, {}, "dtype.*src must be in L1"),
        (LOAD_2D, Space.L0A, Space.L1, int8, {"if_transpose": 1}, "dtype.*use LoadDataWithTranspose"),
        (LOAD_2D, Space.L0A, Space.GM, float16, {"if_transpose": 1}, "dtype.*not from GM"),
        (LOAD_2D, Space.L0A, Space.GM, int4, {}, "dtype.*only from L1"),
        (LOAD_TRANSPOSED, Space.L0A, Space.L1, int4, {}, "dtype.*only into L0B"),
        (LOAD_TRANSPOSED, Space.L0B, Space.L1, int8, {"repeat_times": 2}, "overlap.*written twice"),
        (COPY_BIAS, Space.BT, Space.GM, float32, {}, "dtype.*src must be in L1"),
    ],
)
def test_broken_rules_are_named(row, target, source, dtype, fields, message):
    with pytest.raises(Fault, match=message):
        plan_of(row, [(target, dtype), (source, dtype)], **fields)
