"""Bugs that Ascend kernel writers have reported in public, each broken and mended. The cube's are with its tests."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import Event, Pipe, Position, codes, diagnose, drain, floats, flush, gm, only, sync, ub


@asc.jit
def scalar_reads_a_vector_result(x, mended):
    data, result, work = ub(0), ub(256, 8), ub(512)
    asc.data_copy(data, gm(x), 64)
    sync(Event.MTE2_V)
    asc.reduce_max(result, data, work, 64)
    asc.pipe_barrier(Pipe.PIPE_V)
    if mended:
        sync(Event.V_S)
    assert result.get_value(0) == 63


@asc.jit
def scalar_reads_indices_being_loaded(x, mended):
    indices = ub(0, 8, asc.int32)
    asc.data_copy(indices, gm(x.reinterpret_cast(asc.int32)), 8)
    if mended:
        sync(Event.MTE2_S)
    gm(x).get_value(indices.get_value(0))


@asc.jit
def ping_pong_never_primed(x, mended):
    asc.set_flag(Event.V_MTE2, 0)
    if mended:
        asc.set_flag(Event.V_MTE2, 1)
    for step in range(4):
        tile = ub(256 * (step % 2))
        asc.wait_flag(Event.V_MTE2, step % 2)
        asc.data_copy(tile, gm(x), 64)
        sync(Event.MTE2_V)
        asc.adds(tile, tile, 1, 64)
        asc.set_flag(Event.V_MTE2, step % 2)
    asc.wait_flag(Event.V_MTE2, 0)
    asc.wait_flag(Event.V_MTE2, 1)


@asc.jit
def flag_left_set(x, mended):
    asc.set_flag(Event.V_MTE2, 3)
    if mended:
        asc.wait_flag(Event.V_MTE2, 3)


@asc.jit
def one_core_skips_the_barrier(x, mended):
    if mended or asc.get_block_idx() != 2:
        asc.sync_all()


@asc.jit
def unaligned_copy_length(x, mended, count=12):
    if asc.get_block_idx() == 0:
        asc.duplicate(ub(), -1, 64)
        sync(Event.V_MTE3)
        if mended:
            asc.data_copy_pad(gm(x), ub(), asc.DataCopyExtParams(1, 4 * count, 0, 0, 0))
        else:
            asc.data_copy(gm(x), ub(), count)


@asc.jit
def unaligned_ub_address(x, mended):
    asc.data_copy(ub()[8 if mended else 1 :], gm(x)[1:], 8)


@asc.jit
def too_many_repeats(x, mended):
    tensor = ub(0, 313 * 64)
    for first, repeats in [(0, 255), (255, 58)] if mended else [(0, 313)]:
        asc.duplicate(tensor[first * 64 :], 1, 64, repeats, 1, 8)


@asc.jit
def source_gap_too_wide(x, mended):
    asc.data_copy(ub(), gm(x), asc.DataCopyParams(2, 1, 65535 if mended else 65536, 0))


@asc.jit
def tile_does_not_fit_twice(x, mended):
    asc.TPipe().init_buffer(asc.TQue(Position.VECIN), 1 if mended else 2, 48_000 * 4)


@asc.jit
def neighbours_on_one_line(x, mended):
    slot = gm(x)[asc.get_block_idx() * (16 if mended else 1) :]
    slot.set_value(0, 1)
    flush(slot)


@asc.jit
def scalar_store_never_flushed(x, mended):
    if asc.get_block_idx() == 0:
        gm(x).set_value(0, 42)
        if mended:
            flush(gm(x))
    drain()
    asc.sync_all()
    if asc.get_block_idx() == 1:
        assert gm(x).get_value(0) == (42 if mended else 0)


@asc.jit
def counter_mode_left_on(x, mended):
    asc.set_mask_count()
    if mended:
        asc.set_mask_norm()


@asc.jit
def atomic_mode_left_on(x, mended):
    asc.set_atomic_add(asc.float32)
    if mended:
        asc.set_atomic_none()


SCENARIOS = [
    (scalar_reads_a_vector_result, "race", "set_flag(HardEvent.V_S"),
    (scalar_reads_indices_being_loaded, "race", "set_flag(HardEvent.MTE2_S"),
    (ping_pong_never_primed, "deadlock", "MTE2 waits for flag V_MTE2 id 1"),
    (flag_left_set, "flag-leak", "V_MTE2 id 3"),
    (one_core_skips_the_barrier, "deadlock", "arrived: AIV0-1, AIV3; never arrived: AIV2"),
    (unaligned_copy_length, "truncated-copy", "12"),
    (unaligned_ub_address, "misaligned", "UB byte 4"),
    (too_many_repeats, "field-range", "313"),
    (source_gap_too_wide, "field-range", "65535"),
    (tile_does_not_fit_twice, "capacity", "192000  TQue VECIN buffer 1"),
    (neighbours_on_one_line, "stale-cache", "64-byte cache line"),
    (scalar_store_never_flushed, "stale-cache", "data_cache_clean_and_invalid"),
    (counter_mode_left_on, "mode-leak", "set_mask_norm"),
    (atomic_mode_left_on, "mode-leak", "set_atomic_none"),
]
NAMES = [kernel.__name__ for kernel, _, _ in SCENARIOS]


@pytest.mark.parametrize(("kernel", "code", "words"), SCENARIOS, ids=NAMES)
def test_the_broken_kernel_gives_its_code(kernel, code, words):
    diagnostic = only(kernel, floats(1 << 20), False, blocks=4, auto_sync=False)
    assert diagnostic.code == code
    assert words in diagnostic.message
    assert diagnostic.locations[0].file == __file__


@pytest.mark.parametrize("kernel", [kernel for kernel, _, _ in SCENARIOS], ids=NAMES)
def test_the_mended_kernel_gives_nothing(kernel):
    assert diagnose(kernel, floats(1 << 20), True, blocks=4, auto_sync=False) == []


@pytest.mark.parametrize("kernel", [scalar_reads_a_vector_result, scalar_reads_indices_being_loaded])
def test_auto_sync_mends_the_scalar_races(kernel):
    assert codes(kernel, floats(), False) == []


@pytest.mark.parametrize(("count", "moved"), [(4, 0), (12, 8)])
def test_the_truncation_is_reproduced(count, moved):
    x = floats()
    assert codes(unaligned_copy_length, x, False, count) == ["truncated-copy"]
    assert np.count_nonzero(x == -1) == moved


def test_a_barrier_hangs_with_more_blocks_than_cores():
    assert codes(one_core_skips_the_barrier, floats(), True, blocks=48) == []
    diagnostic = only(one_core_skips_the_barrier, floats(), True, blocks=50)
    assert diagnostic.code == "deadlock"
    assert "launch at most 48" in diagnostic.message


@pytest.mark.parametrize(("index_type", "expected"), [(int, ["int-overflow"]), (asc.int64, [])])
def test_an_offset_past_32_bits(index_type, expected):
    @asc.jit
    def load_row(x, row, stride):
        asc.data_copy(ub(), gm(x)[index_type(row) * stride :], 64)

    x = ascemu.placeholder((50_000, 65_536), np.float32)
    assert codes(load_row, x, 42_000, 65_536, values=False) == expected
