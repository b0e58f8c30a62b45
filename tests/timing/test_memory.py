"""Each mechanism between a core and GM, against a count made by hand.

The chip has a latency of 200 cycles to L2 and 500 to HBM, and ports of 128 bytes a cycle.
"""

import pytest

from ascemu.isa.machine import Pipe
from tests.timing import programs as p

KIB, MIB = 1 << 10, 1 << 20


def lost(timing):
    return [timing.sites[cause].sum() for cause in ("alignment", "short_bursts", "contention")]


def l2_bytes(timing):
    return timing.sites["l2_hit_bytes"].sum(), timing.sites["l2_miss_bytes"].sum()


def test_a_copy_takes_its_latency_and_its_bytes():
    warm, cold = p.time([p.load(8 * KIB)]), p.time([p.load(8 * KIB)], l2="cold", hbm__spread_ns=50)
    assert (warm.cycles, l2_bytes(warm), warm.hbm_read_bytes, lost(warm)) == (200 + 64, (8 * KIB, 0), 0, [0, 0, 0])
    assert (cold.cycles, l2_bytes(cold), cold.hbm_read_bytes) == (550 + 64, (0, 8 * KIB), 8 * KIB)


def test_queued_copies_share_their_latency_but_a_flag_between_them_limits_that():
    flagged = [p.load(KIB), p.set_flag(Pipe.MTE2, Pipe.V)] * 4
    assert p.time([p.load(KIB)] * 4).cycles == 200 + 4 * 8
    assert p.time(flagged).cycles == 4 * 208
    assert p.time(flagged, dma__flag_overlap=50).cycles == 4 * 208 - 3 * 50


def test_tiny_copies_are_an_interval_apart():
    assert p.time([p.load(128)] * 10, dma__instruction_interval=20).cycles == 9 * 20 + 201


def test_the_window_of_requests_limits_a_stream():
    # 256 requests go in four rounds of 64, and the last round takes 256 cycles through the port.
    assert p.time([p.load(128 * KIB)], l2="cold").cycles == 4 * 500 + 256
    assert p.time([p.store(64 * KIB)]).cycles == 4 * 200 + 128  # writes have a window of 32


def test_nd_to_nz_has_a_window_of_bytes_as_well():
    def cycles(size, bursts):
        return p.time([p.load(size, 0, bursts, 1024, "nd2nz")], dma__nd_to_nz_bytes=8 * KIB, rate__nd_to_nz=128).cycles

    assert cycles(512, 64) == 4 * 200 + 64  # four rounds of 16 requests
    assert cycles(64, 256) == 4 * 200 + 64  # four rounds of 64


def test_waiting_for_a_line_that_the_same_core_is_fetching_is_not_contention():
    timing = p.time([p.load(256, bursts=128, pitch=256)], l2="cold")
    alignment, short_bursts, contention = lost(timing)
    assert (alignment, contention) == (0, 0)
    assert short_bursts >= timing.cycles - (500 + 256)  # what one burst of 32 KiB takes


def test_a_write_back_among_reads_takes_hbm_longer():
    def timing(turnaround):
        program = [p.store(64 * KIB, MIB), p.barrier(), p.load(8 * KIB)]
        changes = {"memory__l2_bytes": 8 * KIB, "hbm__gb_per_s": 8, "hbm__turnaround": turnaround}
        return p.time(program, l2="cold", **changes)

    # Each line that is read evicts a dirty one, which takes 64 cycles. All but the first follow a read.
    assert timing(0.5).cycles - timing(0).cycles == 15 * 32
    lines = 128 + 16  # written back, and read
    assert timing(0.5).peak_bytes_per_cycle["HBM"] == pytest.approx(8 * lines / (lines + 15 * 0.5))


def test_short_bursts_use_up_the_window():
    timing = p.time([p.load(128, bursts=256, pitch=1024)])
    assert timing.cycles == 4 * 200 + 64
    assert lost(timing) == [0, timing.cycles - (200 + 256), 0]


@pytest.mark.parametrize(("address", "cycles"), [(0, 200 + 256), (32, 1001), (2, 1001)])
def test_a_misaligned_burst_is_cut_into_smaller_requests(address, cycles):
    timing = p.time([p.load(32 * KIB, address)])
    assert timing.cycles == cycles
    assert lost(timing)[0] == pytest.approx(cycles - 456, abs=1)


def test_a_burst_that_starts_on_128_bytes_has_small_requests_only_until_the_next_line():
    # One at a time: 128 and 256 bytes, three whole lines, and the last 128 bytes.
    assert p.time([p.load(2 * KIB, 128)], dma__read_requests=1).cycles == 6 * 200 + 1


def test_the_scalar_unit_waits_for_a_line_that_its_cache_misses():
    program = [p.read_gm(0, miss=1), p.read_gm(4, miss=0), p.read_gm(64, miss=1)]
    assert p.time(program).cycles == 3 * 4 + 2 * (150 + 1)
    assert p.time(program, l2="cold").cycles == 3 * 4 + 2 * (150 + 1) + 300  # both are in one line of L2


def test_cores_share_hbm_so_more_of_them_stop_helping():
    def cycles(cores):
        size = 8 * MIB // cores
        return p.time(*[[p.load(size, core * size)] for core in range(cores)], l2="cold", hbm__gb_per_s=256).cycles

    assert cycles(1) == pytest.approx(8 * MIB / (32 * KIB) * 500, rel=0.01)
    assert cycles(2) == pytest.approx(cycles(1) / 2, rel=0.02)
    assert cycles(16) == cycles(32) == 8 * MIB // 256 + 500 + 4


def test_cores_share_l2_and_the_wait_counts_as_contention():
    timing = p.time(*[[p.load(8 * KIB, core * MIB)] for core in range(4)], l2__bytes_per_cycle=64)
    assert [core.end for core in timing.cores] == [128 * turn + 200 + 4 for turn in (1, 2, 3, 4)]
    assert lost(timing)[2] == sum(core.end - 264 for core in timing.cores)


@pytest.mark.parametrize(("key", "l2", "idle"), [("l2", "warm", 204), ("hbm", "cold", 504)])
def test_latency_rises_with_load(key, l2, idle):
    rate = {"l2__bytes_per_cycle" if key == "l2" else "hbm__gb_per_s": 32}
    loaded = {"l2__loaded_latency" if key == "l2" else "hbm__loaded_latency_ns": 6400}
    # The flood books 16.5 KiB at once: 528 cycles of the 2048 over which load is averaged. It fades for 1024 more.
    flood, probe = [p.load(33 * 512, MIB)], [p.spin(1024), p.load(512)]
    timing = p.time(flood, probe, l2=l2, **rate, **loaded)
    assert timing.cores[1].end == pytest.approx(1024 + 16 + idle + 6400 * (528 / 2048 / 2) ** 2, abs=1)


def test_a_reader_waits_for_a_line_that_another_core_is_fetching():
    timing = p.time([p.load(512)], [p.spin(100), p.load(512)], l2="cold")
    assert ([core.end for core in timing.cores], timing.hbm_read_bytes) == ([504, 504], 512)


def test_a_line_that_another_core_has_just_used_costs_more():
    def end(address, delay):
        return p.time([p.load(512)], [p.spin(delay), p.load(512, address)], l2__shared_line=30).cores[1].end - delay

    assert (end(0, 10), end(512, 10), end(0, 5000)) == (234, 204, 204)


def test_writes_to_one_line_take_turns():
    assert p.time(*[[p.store(32, 32 * core)] for core in range(5)], l2__shared_write=80).cycles == 4 * 80 + 201
    assert p.time([p.store(32, 32 * each) for each in range(5)], l2__shared_write=80).cycles == 4 * 80 + 201
    assert p.time(*[[p.store(32, 512 * core)] for core in range(5)], l2__shared_write=80).cycles == 201


def test_a_write_of_part_of_a_block_holds_its_line_longer():
    stores = [p.store(2, 2 * each) for each in range(5)]
    assert p.time(stores, l2__shared_write=40, l2__partial_write=30).cycles == 4 * 40 + 5 * 30 + 201


def test_a_store_waits_for_a_share_of_the_loads_that_are_queued_for_hbm():
    programs = [p.load(16 * KIB)], [p.store(512, MIB)]  # HBM has 2,048 cycles of work
    timing = p.time(*programs, l2="cold", hbm__gb_per_s=8, l2__write_backlog_share=0.25)
    assert timing.cores[1].end == 2048 // 4 + 200 + 4


def test_hits_fall_gradually_as_the_data_outgrows_l2():
    def misses(lines):
        timing = p.time([p.load(512 * lines)], gm_bytes=512 * lines, memory__l2_bytes=MIB)
        return l2_bytes(timing)[1] // 512

    # Each line beyond the 2,048 that fit makes one set of 16 ways cycle through 17 lines.
    assert [misses(2048 + extra) for extra in (0, 1, 10, 128)] == [0, 17, 170, 2048 + 128]


def test_lines_that_are_gigabytes_apart_do_not_evict_each_other():
    program = [p.load(8 * KIB, part << 31) for part in range(40)] * 2
    assert l2_bytes(p.time(program, l2="cold", gm_bytes=40 << 31)) == (320 * KIB, 320 * KIB)


def test_l2_evicts_the_least_recently_used():
    def hits(*chunks):
        program = [p.load(256 * KIB, chunk * 256 * KIB) for chunk in chunks]
        return l2_bytes(p.time(program, l2="cold", memory__l2_bytes=900 * KIB))[0] / (256 * KIB)

    assert hits(0, 1, 2, 0, 1, 2) == 3
    assert hits(0, 1, 2, 3, 4, 0, 1, 2, 3, 4) == 0
    assert hits(0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0) == 5


def test_a_warm_launch_hits_only_if_its_data_fits():
    program = [p.load(MIB), p.load(MIB, MIB)]
    assert l2_bytes(p.time(program, memory__l2_bytes=3 * MIB)) == (2 * MIB, 0)
    assert l2_bytes(p.time(program, memory__l2_bytes=MIB)) == (0, 2 * MIB)


def test_dirty_lines_are_written_back_unless_the_inputs_bypass_l2():
    def traffic(skips_l2):
        copy = []
        for at in range(0, MIB, 16 * KIB):
            copy += [p.load(16 * KIB, at, skips_l2=skips_l2), p.store(16 * KIB, MIB + at), p.barrier()]
        timing = p.time(copy, memory__l2_bytes=1200 * KIB)
        return timing.hbm_read_bytes / MIB, timing.hbm_write_bytes / MIB

    assert traffic(False) == pytest.approx((1, 1), abs=0.02)
    assert traffic(True) == (1, 0)


def test_a_cold_launch_starts_with_no_dirty_lines():
    timing = p.time([p.store(3 * MIB)], l2="cold", memory__l2_bytes=MIB)
    assert timing.hbm_write_bytes == 2 * MIB


def test_a_stream_of_writes_slows_to_the_rate_of_its_write_backs():
    timing = p.time([p.store(4 * MIB)], memory__l2_bytes=MIB, hbm__gb_per_s=16, l2__write_back_bytes=0)
    assert timing.cycles == pytest.approx(4 * MIB / 16, rel=0.01)


def test_a_small_uncached_request_takes_hbm_as_long_as_a_larger_one():
    timing = p.time([p.load(128, bursts=10, pitch=512, skips_l2=True)], hbm__gb_per_s=8, hbm__request_bytes=256)
    assert timing.cycles == 10 * 32 + 500 + 1
