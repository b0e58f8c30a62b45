"""Documented rules for flags, barriers and memory: each fault is named at its line, and its twin is silent."""

import numpy as np
import pytest

from ascemu import asc
from tests.support import Event, Pipe, Position, codes, drain, gm, line_of, only, ub

Type = asc.KernelType


def words(count, address=0):
    return ub(address, count, asc.int32)


def zeros(count=1024):
    return np.zeros(count, np.int32)


def assert_named(diagnostic, code, kernel, text):
    assert (diagnostic.severity, diagnostic.code) == ("error", code)
    assert line_of(kernel, text) in [each.line for each in diagnostic.locations]


@pytest.mark.parametrize("flag", [11, 12, 13, 14])
def test_sync_all_holds_flags_11_to_14(flag):
    @asc.jit(kernel_type=Type.MIX_AIV_1_0)
    def kernel(flag, wait_first):
        asc.cross_core_set_flag(flag, 0, Pipe.PIPE_MTE3)
        if wait_first:
            asc.cross_core_wait_flag(flag)
        asc.sync_all()
        if not wait_first:
            asc.cross_core_wait_flag(flag)

    assert_named(only(kernel, flag, False, blocks=4), "flag-leak", kernel, "asc.sync_all")
    assert codes(kernel, flag, True, blocks=4) == []
    assert codes(kernel, flag - 4, False, blocks=4) == []


def test_sync_all_sees_a_flag_that_the_cube_left_for_the_vector_cores():
    @asc.jit(kernel_type=Type.MIX_AIC_1_2)
    def kernel(flag):
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(flag, 2, Pipe.PIPE_FIX)
        asc.sync_all(is_aiv_only=False)
        if asc.ascend_is_aiv():
            asc.cross_core_wait_flag(flag)

    assert_named(only(kernel, 13, blocks=2), "flag-leak", kernel, "asc.sync_all")
    assert codes(kernel, 3, blocks=2) == []


def test_a_flag_keeps_its_mode_until_it_is_waited_for():
    @asc.jit(kernel_type=Type.MIX_AIC_1_2)
    def kernel(second):
        if asc.ascend_is_aiv():
            asc.cross_core_set_flag(1, 0, Pipe.PIPE_V)
            asc.cross_core_set_flag(second, 1, Pipe.PIPE_V)
            asc.cross_core_wait_flag(1)
            asc.cross_core_wait_flag(second)

    assert_named(only(kernel, 1), "flag-leak", kernel, "set_flag(second")
    assert codes(kernel, 2) == []


@pytest.mark.parametrize(
    ("kernel_type", "blocks", "expected"),
    [(Type.MIX_AIV_1_0, 48, []), (Type.MIX_AIV_1_0, 49, ["deadlock"]), (Type.AIV_ONLY, 8, ["deadlock"])],
)
def test_the_hardware_barrier_needs_a_mixed_type_and_one_wave(kernel_type, blocks, expected):
    assert codes(asc.jit(kernel_type=kernel_type)(lambda: asc.sync_all()), blocks=blocks) == expected


@pytest.mark.parametrize(
    ("workspace", "scratch", "used", "code"),
    [
        (zeros(32), 32, 0, None),
        (np.repeat(np.int32([0, 0, 2, 0]), 8), 32, 0, "deadlock"),
        (zeros(24), 32, 0, "out-of-bounds"),
        (zeros(32), 24, 0, "out-of-bounds"),
        (np.zeros(32, np.float32), 32, 0, "dtype"),
        (zeros(64), 64, 5, "field-range"),
    ],
)
def test_the_software_barrier_checks_its_workspaces(workspace, scratch, used, code):
    @asc.jit
    def kernel(counters):
        asc.sync_all(gm(counters), words(scratch), used)

    if code is None:
        assert codes(kernel, workspace, blocks=4) == []
    else:
        assert_named(only(kernel, workspace, blocks=4), code, kernel, "asc.sync_all")


def test_the_software_barrier_overwrites_its_ub_workspace():
    @asc.jit
    def kernel(counters, y):
        asc.duplicate(words(16), 77, 16)
        asc.sync_all(gm(counters), words(8))
        asc.data_copy(gm(y), words(16), 16)

    y = zeros(16)
    assert codes(kernel, zeros(), y) == []
    assert y[0] != 77
    assert (y[8:] == 77).all()


@pytest.mark.parametrize(
    ("workspace", "is_aiv_only", "expected"),
    [
        (zeros(56), True, []),  # 32 × (2 × 3 + 0 + 1) bytes
        (zeros(48), True, ["out-of-bounds"]),
        (zeros(104), False, []),
        (zeros(96), False, ["out-of-bounds"]),
        (np.ones(56, np.int32), True, ["deadlock"]),
    ],
)
def test_ib_flags_need_a_zeroed_slot_for_each_event_and_core(workspace, is_aiv_only, expected):
    @asc.jit
    def kernel(counters):
        call = asc.ib_wait if asc.get_block_idx() else asc.ib_set
        call(gm(counters), words(8), 0, 3, is_aiv_only)

    assert codes(kernel, workspace, blocks=2) == expected


@pytest.mark.parametrize(
    ("prepare", "scratch", "blocks", "expected"),
    [(True, 40, 4, []), (False, 40, 4, ["deadlock"]), (True, 32, 4, ["out-of-bounds"]), (True, 800, 49, ["deadlock"])],
)
def test_taking_turns_needs_a_prepared_workspace_but_not_a_zeroed_one(prepare, scratch, blocks, expected):
    @asc.jit
    def kernel(counters):
        if prepare:
            asc.init_determine_compute_workspace(gm(counters), words(scratch))
        asc.wait_pre_block(gm(counters), words(scratch))
        asc.notify_next_block(gm(counters), words(scratch))

    assert codes(kernel, np.full(1024, 5, np.int32), blocks=blocks) == expected


def test_a_tpipe_sets_three_flags_on_a_cube_core():
    @asc.jit(kernel_type=Type.AIC_ONLY)
    def primes(event_id):
        asc.TPipe()
        asc.set_flag(Event.M_MTE1, event_id)
        asc.wait_flag(Event.M_MTE1, event_id)

    @asc.jit(kernel_type=Type.AIC_ONLY)
    def relies():
        asc.TPipe()
        asc.wait_flag(Event.M_MTE1, 2)
        drain()
        asc.set_flag(Event.M_MTE1, 2)

    assert "flag-leak" in codes(primes, 2)
    assert codes(primes, 3) == codes(relies) == []


def test_a_vector_kernel_has_no_cube_pipes():
    def kernel(pipe):
        asc.pipe_barrier(pipe)

    vector, mixed = (asc.jit(kernel_type=each)(kernel) for each in (Type.AIV_ONLY, Type.MIX_AIC_1_2))
    assert_named(only(vector, Pipe.PIPE_FIX), "field-range", kernel, "asc.pipe_barrier")
    assert codes(vector, Pipe.PIPE_V) == codes(mixed, Pipe.PIPE_FIX) == []


@pytest.mark.parametrize(("lines", "expected"), [("CACHELINE_OUT", []), ("CACHELINE_UB", ["stale-cache"])])
def test_flushing_the_lines_of_ub_leaves_gm_unwritten(lines, expected):
    @asc.jit
    def kernel(x):
        gm(x).set_value(0, 1)
        asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, asc.DcciDst[lines], gm(x))
        drain()
        asc.data_copy(words(8), gm(x), 8)

    assert codes(kernel, zeros()) == expected


def test_the_stack_and_l1_end_where_canns_do():
    sizes = []

    @asc.jit
    def kernel():
        asc.TPipe().init_buffer(asc.TBuf(), 1000)
        sizes.extend([asc.pop_stack_buffer(asc.uint8).get_size(), asc.property(asc.TOTAL_L1_SIZE)])

    kernel[1]()
    assert sizes == [196480 - 1024, 524160]


def test_a_pool_that_shares_another_gets_all_of_it():
    @asc.jit
    def kernel(size):
        pipe, first, second = asc.TPipe(), asc.TBufPool(), asc.TBufPool()
        pipe.init_buf_pool(first, 4096)
        pipe.init_buf_pool(second, 1024, first)
        second.init_buffer(asc.TBuf(), size)

    assert codes(kernel, 4096) == []
    assert_named(only(kernel, 4128), "capacity", kernel, "second.init_buffer")


def test_a_queue_takes_buffers_at_given_addresses():
    found = []

    @asc.jit
    def kernel():
        queue = asc.TQue(Position.VECIN, 1)
        asc.TPipe().init_buffer(queue, (4096, 256), (1024, 100))
        for _ in range(2):
            tensor = queue.alloc_tensor(asc.uint8)
            found.append((tensor.get_phy_addr(), tensor.get_size()))

    kernel[1]()
    assert found == [(4096, 256), (1024, 128)]


def ended_pipe():
    pipe = asc.TPipe()
    pipe.destroy()
    pipe.init_buffer(asc.TBuf(), 32)


def queue_of_depth(depth):
    queue = asc.TQue(Position.VECIN, depth)
    asc.TPipe().init_buffer(queue, 1, 32)
    return queue


def padded(x, dtype):
    asc.data_copy_pad(words(8), gm(x), asc.DataCopyExtParams(1, 4), asc.DataCopyPadExtParams(dtype, True, 0, 1, 0))


def sliced(x, end_index):
    asc.data_copy(words(64), gm(x), [asc.SliceInfo(0, 15, 0, 1, 16)], [asc.SliceInfo(0, end_index, 8, 1, 64)])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda x: asc.TPipe().init_buffer(asc.TBuf(), 0), ["empty-buffer"]),
        (lambda x: ended_pipe(), ["queue"]),
        (lambda x: asc.TBufPool(Position.VECCALC, 17), ["field-range"]),
        (lambda x: asc.TBufPool(Position.VECCALC, 16), []),
        (lambda x: words(8, address=16), ["misaligned"]),
        (lambda x: queue_of_depth(0).alloc_tensor(asc.int32), ["queue"]),
        (lambda x: queue_of_depth(0).alloc_tensor(asc.LocalTensor(asc.int32)), []),
        (lambda x: queue_of_depth(1).alloc_tensor(asc.LocalTensor(asc.int32)), ["queue"]),
        (lambda x: padded(x, asc.float16), ["dtype"]),
        (lambda x: padded(x, asc.int32), []),
        (lambda x: sliced(x, 23), []),
        (lambda x: sliced(x, 25), ["field-range"]),
        (lambda x: asc.icache_preload(8), ["field-range"]),
        (lambda x: asc.icache_preload(7), []),
        (lambda x: asc.data_cache_preload(gm(x), 0), ["dtype"]),
        (lambda x: asc.data_cache_preload(gm(x).reinterpret_cast(asc.uint64), 0), []),
        (lambda x: asc.ceil_division(-1, 2), ["field-range"]),
    ],
)
def test_documented_limits(body, expected):
    def kernel(x):
        body(x)

    assert codes(asc.jit(kernel), zeros()) == expected
