import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from ascemu.isa.instructions.move.plain import MOVE, MOVE_BURSTS
from ascemu.isa.machine import Pipe
from ascemu.testing.calls import Step
from tests.lang.move.harness import UNTIMED, blank, copied, decode, numbered, refused

PATHS = {"GM>UB": Pipe.MTE2, "UB>GM": Pipe.MTE3, "UB>UB": Pipe.V, "GM>L1": Pipe.MTE2, "L1>GM": Pipe.MTE3}
DTYPES = (np.int8, np.float16, ml_dtypes.bfloat16, np.uint32, np.float64)
small = st.integers(0, 4)


@pytest.mark.parametrize("path", PATHS)
def test_each_path_runs_on_its_pipe(path):
    assert decode(MOVE, path, {"count": 64}).pipe is PATHS[path]


@given(st.sampled_from(list(PATHS)), st.sampled_from(DTYPES), st.integers(0, 128))
def test_a_count_is_rounded_down_to_blocks_with_a_warning(path, dtype, count):
    src, expected = numbered(128, dtype), blank(128, dtype)
    kept = count - count % (32 // src.itemsize)
    expected[:kept] = src[:kept]
    result, report = copied("DataCopy", path, blank(128, dtype), src, count=count)
    assert result.tobytes() == expected.tobytes()
    assert [each.code for each in report.diagnostics] == ["truncated-copy"] * (kept != count)


@given(st.sampled_from(list(PATHS)), st.sampled_from(DTYPES), small, small, small, small)
def test_bursts_leave_their_gaps_alone(path, dtype, bursts, length, src_gap, dst_gap):
    block = 32 // np.dtype(dtype).itemsize
    src, expected = numbered(32 * block, dtype).reshape(32, block), blank(32 * block, dtype).reshape(32, block)
    for burst in range(bursts):
        for each in range(length):
            expected[burst * (length + dst_gap) + each] = src[burst * (length + src_gap) + each]
    params = asc.DataCopyParams(bursts, length, src_gap, dst_gap)
    result, _ = copied("DataCopy", path, blank(32 * block, dtype), src.ravel(), repeat_params=params)
    assert result.tobytes() == expected.tobytes()


@given(st.integers(0, 12), st.integers(0, 12), st.integers(1, 3), st.integers(1, 3), small, small)
def test_a_copy_within_ub_may_not_read_what_it_has_written(dst, src, bursts, length, src_gap, dst_gap):
    written, broken = set(), False
    for burst in range(bursts):
        for each in range(length):
            broken |= src + burst * (length + src_gap) + each in written
            written.add(dst + burst * (length + dst_gap) + each)
    fields = {"block_count": bursts, "block_len": length, "src_stride": src_gap, "dst_stride": dst_gap}
    assert (decode(MOVE_BURSTS, "UB>UB", fields).overlap((32 * dst, 32 * src)) is not None) == broken


ATOMIC_DTYPES = (np.int8, np.int16, np.int32, np.float16, ml_dtypes.bfloat16, np.float32)
ATOMIC_CASES = [*(("Add", np.add, each) for each in ATOMIC_DTYPES)]
ATOMIC_CASES += [("Max", np.maximum, np.float32), ("Max", np.maximum, np.int8), ("Min", np.minimum, np.float16)]


@pytest.mark.parametrize(("name", "reference", "dtype"), ATOMIC_CASES)
@pytest.mark.parametrize("api", ["DataCopy", "DataCopyPad"])
def test_atomic_copies_combine_with_gm(api, name, reference, dtype):
    old, new = np.random.default_rng(1).uniform(-120, 120, (2, 64)).astype(dtype)
    args = {"count": 64} if api == "DataCopy" else {"data_copy_params": asc.DataCopyExtParams(1, old.nbytes)}
    result, _ = copied(api, "UB>GM", old, new, setup=[Step(f"SetAtomic{name}", args={"dtype": dtype})], **args)
    assert result.tobytes() == reference(old, new).tobytes()


@pytest.mark.parametrize(
    ("name", "saturates", "expected"),
    [
        ("Add", False, [np.inf, np.nan, 0.0, -np.inf]),
        ("Add", True, [65504, 0, 0.0, -65504]),
        ("Min", False, [60000, np.nan, -0.0, -np.inf]),
    ],
)
def test_atomics_on_special_values(name, saturates, expected):
    old, new = (np.tile(np.float16(each), 4) for each in ([60000, 1, 0.0, 1], [60000, np.nan, -0.0, -np.inf]))
    setup = [
        Step("SetSaturationFlag", args={"mode": "FLOAT", "enable_sat": saturates}),
        Step(f"SetAtomic{name}", args={"dtype": "half"}),
    ]
    result, _ = copied("DataCopy", "UB>GM", old, new, setup=setup, count=16)
    assert list(map(repr, result[:4])) == list(map(repr, np.float16(expected)))


def test_the_atomic_mode_spares_copies_into_ub_and_ends_with_none():
    src, add = numbered(16, np.float32), Step("SetAtomicAdd", args={"dtype": "float"})
    assert (copied("DataCopy", "GM>UB", src, src, setup=[add], count=16)[0] == src).all()
    assert (copied("DataCopy", "UB>GM", src, src, setup=[add, Step("DisableDmaAtomic")], count=16)[0] == src).all()


@asc.jit
def accumulate(x, total, switch_off):
    pipe, queue = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1)
    pipe.init_buffer(queue, 1, 32)
    source, target = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x + 8 * asc.get_block_idx())
    target.set_global_buffer(total)
    tile = queue.alloc_tensor(asc.int32)
    asc.data_copy(tile, source, 8)
    queue.enque(tile)
    asc.set_atomic_add(asc.int32)
    asc.data_copy(target, queue.deque(asc.int32), 8)
    if switch_off:
        asc.set_atomic_none()
    queue.free_tensor(tile)


@pytest.mark.parametrize("switch_off", [True, False])
def test_cores_sum_into_one_place_without_a_race(switch_off):
    x, total = np.arange(40, dtype=np.int32), np.zeros(8, np.int32)
    with UNTIMED:
        report = accumulate[5](x, total, switch_off)
    assert (total == x.reshape(5, 8).sum(axis=0)).all()
    assert {(each.code, each.locations[0].text) for each in report.diagnostics} == (
        set() if switch_off else {("mode-leak", "asc.set_atomic_add(asc.int32)")}
    )


@pytest.mark.parametrize(
    ("chip", "path", "dtype", "setup", "code", "words"),
    [
        ("910B1", "GM>GM", np.float16, [], "dtype", "no GM→GM path"),
        ("910B1", "UB>L1", np.float16, [], "not-modelled", "pass the data through GM"),
        ("310P", "GM>UB", ml_dtypes.bfloat16, [], "dtype", "910B"),
        ("950", "L1>GM", np.float16, [], "not-modelled", "910B"),
        ("310P", "UB>GM", np.float16, [Step("SetAtomicMax", args={"dtype": "half"})], "not-modelled", "SetAtomicMax"),
        ("910B1", "UB>GM", np.uint32, [Step("SetAtomicAdd", args={"dtype": "uint32"})], "dtype", "no uint32 form"),
    ],
)
def test_what_a_chip_lacks_is_refused_by_name(chip, path, dtype, setup, code, words):
    data = numbered(16, dtype)
    with refused(code, words):
        copied("DataCopy", path, data, data, ascemu.Device(chip, timing=False), setup, count=16)


def test_a_copy_converts_nothing():
    with refused("dtype", "float16→float32"):
        copied("DataCopy", "GM>UB", blank(16, np.float32), numbered(16, np.float16), count=16)
