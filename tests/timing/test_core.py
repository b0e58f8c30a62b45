"""Each mechanism inside a core, against a count made by hand on a chip with round numbers."""

from dataclasses import replace

import pytest

from ascemu.chips import load_chip
from ascemu.errors import InternalError
from ascemu.isa import dtypes
from ascemu.isa.machine import CoreKind, Pipe, Space
from ascemu.isa.trace import CoreId
from ascemu.timing import simulate
from tests.timing import programs as p

ADD_LATENCY = 22


def test_vector_work_overlaps_its_latency_unless_a_barrier_separates_it():
    assert p.time([p.vector(64)] * 3).cycles == 3 * 64 + ADD_LATENCY
    assert p.time([p.vector(64), p.barrier(Pipe.V), p.vector(64)], sync__barrier=5).cycles == 2 * 86 + 5


def test_short_vector_instructions_are_three_cycles_apart_and_mask_instructions_take_one_each():
    assert p.time([p.vector(1)] * 10).cycles == 9 * 3 + 1 + ADD_LATENCY
    assert p.time([p.vector(2, masks=4, after=[Pipe.V])] * 10).cycles == 10 * (4 + 2 + ADD_LATENCY)


@pytest.mark.parametrize(
    ("kind", "bits", "cycles"),
    [("exp", 32, 10 * 2 + 27), ("exp", 16, 10 * 4 + 25), ("reduce_repeat", 32, 10 * 7 + 27)],
)
def test_a_class_has_its_rate_and_latency(kind, bits, cycles):
    assert p.time([p.vector(10, kind=kind, bits=bits)]).cycles == cycles


@pytest.mark.parametrize(
    ("dst", "src1", "dst_stride", "cycles"),
    [
        (0x20000, 0x10100, 1, 64),  # the sources are in opposite halves of the groups
        (0x10000, 0x04000, 1, 128),  # both read the same groups
        (0x04000, 0x10100, 1, 64),  # the write is in src0's bank, but always in the other half of the groups
        (0x04020, 0x10100, 1, 64 + 49),  # one block off: every write that overlaps a read meets it
        (0x20000, 0x10100, 8, 4 * 64),  # eight writes go to two groups
        (0x20000, 0x10100, 16, 8 * 64),  # and here to one
    ],
)
def test_bank_conflicts_follow_from_addresses_and_strides(dst, src1, dst_stride, cycles):
    timing = p.time([p.vector(64, (dst, 0, src1), dst_stride=dst_stride)])
    assert timing.cycles == cycles + ADD_LATENCY
    assert timing.sites["bank_conflict"].sum() == timing.cores[0].bank_conflict == cycles - 64


@pytest.mark.parametrize(
    ("at", "dst_stride", "cycles"),
    [
        ((0x1000, 0), 1, 64),  # a read and a write
        ((0x1000, 0, 0x2100), 1, 2 * 64),  # two reads in different banks share a cycle, and the write takes another
        ((0x1000, 0), 8, 8 * 64),  # eight writes go to one group
    ],
)
def test_a_bank_group_of_the_950_serves_two_accesses_a_cycle(at, dst_stride, cycles):
    chip = load_chip("950")
    banks = {f"vector__{name}": chip[f"vector.{name}"] for name in ("bank_groups", "group_banks", "group_reads")}
    timing = p.time([p.vector(64, at, dst_stride=dst_stride)], **banks, vector__bank_span_bytes=256)
    assert timing.cycles == cycles + ADD_LATENCY


def test_the_scalar_unit_takes_longer_than_a_pipe_to_see_a_flag():
    def cycles(target):
        return p.time([p.vector(64), *p.flag(Pipe.V, target)], sync__to_scalar=20).cycles

    assert (cycles(Pipe.S), cycles(Pipe.MTE3)) == (64 + ADD_LATENCY + 20, 64 + ADD_LATENCY)


def test_an_unknown_cost_class_is_an_error():
    with pytest.raises(InternalError, match="cost class 'novel'"):
        p.time([p.vector(10, kind="novel")])


def test_a_conflict_hides_behind_a_slow_unit():
    assert p.time([p.vector(10, (0x20000, 0, 0x4000), "div", 16)]).sites["bank_conflict"].sum() == 0


def test_the_scalar_unit_limits_a_stream_of_short_instructions():
    timing = p.time([p.vector(1, masks=4)] * 10, scalar__vector=12, scalar__register=2)
    assert timing.cycles == 10 * 20 + 4 + 1 + ADD_LATENCY
    assert timing.cores[0].busy[Pipe.S] == timing.sites["issue"].sum() == 200
    assert timing.cores[0].issues[3].tolist() == [60, 80]


def test_a_scalar_load_from_ub_overlaps_the_one_before_unless_both_are_turns_of_a_loop():
    figures = {"scalar__ub_load": 20, "scalar__ub_load_next": 10, "scalar__ub_load_same_block": 1}
    assert p.time([p.read_ub(0), p.spin(0), p.read_ub(0)], **figures).cycles == 20 + 20
    assert p.time([p.read_ub(0), p.read_ub(64), p.read_ub(64)], **figures).cycles == 20 + 10 + 1
    loop = p.trace_of([p.read_ub(0)] * 3)
    loop.programs[0].steps["site"] = 0
    assert simulate(loop, p.round_chip(**figures)).cycles == 3 * 20


def test_a_full_queue_stalls_the_scalar_unit():
    program = [*[p.vector(100)] * 6, p.spin(1000)]
    assert p.time(program).cycles == 1000
    timing = p.time(program, scalar__queue_depth=2)  # the sixth gets its place when the fourth starts
    assert (timing.cycles, timing.cores[0].stalled[Pipe.V]) == (1300, 300)


def test_the_launch_fetches_code_once_for_each_pipe_and_more_slowly_when_cold():
    program = [p.vector(64), p.vector(64), p.load(512), p.spin(1)]
    costs = {"launch__code_ns": 100, "launch__cold_code_ns": 1000}
    assert [p.time(program, l2=l2, **costs).launch_cycles for l2 in ("warm", "cold")] == [200, 2000]


def test_a_flag_and_its_automatic_twin_cost_the_same():
    by_hand = p.time([p.vector(64), *p.flag(Pipe.V, Pipe.S), p.spin(10)], sync__flag=7)
    automatic = p.time([p.vector(64), p.spin(10, after=[Pipe.V])], sync__flag=7)
    assert by_hand.cycles == automatic.cycles == 86 + 7 + 10
    assert by_hand.cores[0].waiting[Pipe.S] == automatic.cores[0].waiting[Pipe.S] == 93


def test_flags_pair_first_in_first_out():
    sets = [p.vector(64), p.set_flag(Pipe.V, Pipe.S)] * 2
    assert p.time([*sets, p.wait_flag(Pipe.V, Pipe.S), p.spin(1000)]).cycles == 86 + 1000


@pytest.mark.parametrize(("dtype", "blocks"), [(dtypes.float16, 64), (dtypes.int8, 32), (dtypes.float32, 256)])
def test_mmad_rate_depends_on_the_type_and_rounds_up_to_fractals(dtype, blocks):
    assert p.time([p.mmad(49, 64, 64, dtype)] * 2, cube__interval=2).cycles == 2 * (blocks + 2) + 60


def test_l0b_loads_at_half_the_rate_of_l0a():
    assert p.time([p.to_l0(Space.L0A, 32), p.to_l0(Space.L0B, 32)]).cycles == 64 + 128 + 30


def test_the_unit_flag_lets_fixpipe_overlap_its_mmad():
    fixpipe = 200 + 16384 // 128
    assert p.time([p.mmad(128, 128, 128), *p.flag(Pipe.M, Pipe.FIX), p.fixpipe(16384)]).cycles == 572 + fixpipe
    overlapped = [p.mmad(128, 128, 128, unit_flag=3), p.fixpipe(16384, unit_flag=3)]
    assert p.time(overlapped).cycles == 572 - 128 + fixpipe


def test_the_next_unit_flag_mmad_waits_only_if_it_uses_the_same_l0c():
    first = [p.mmad(64, 64, 64, unit_flag=3), p.fixpipe(16384, unit_flag=3)]
    # The Fixpipe starts at once and ends at 328. An Mmad of 64 cycles may run into the last 64 of them.
    assert p.time([*first, p.mmad(64, 64, 64, unit_flag=3)]).cores[0].spans[2, 0] == 328 - 64
    assert p.time([*first, p.mmad(64, 64, 64, unit_flag=3, l0c=65536)]).cores[0].spans[2, 0] == 64


def test_launch_cost_grows_with_the_cores():
    timing = p.time(*[[p.spin(5)]] * 10, launch__fixed_ns=600, launch__block_ns=40)
    assert (timing.cycles, timing.launch_cycles) == (600 + 9 * 40 + 5, 960)


def test_launch_overhead_is_what_a_free_launch_would_save():
    """HBM is busy from the first block's start, so the 1,500 cycles in which the others start cost nothing."""
    blocks = [[p.load(1 << 16, block << 16)] for block in range(16)]
    figures = {"l2": "cold", "hbm__gb_per_s": 64}
    timing = p.time(*blocks, launch__fixed_ns=600, launch__block_ns=100, **figures)
    assert timing.launch_cycles == timing.cycles - p.time(*blocks, **figures).cycles == 600
    assert timing.sites["critical"].sum() + 600 == timing.cycles


def test_a_mixed_launch_costs_more():
    trace = p.trace_of([p.spin(5)], [p.spin(5)], per_group=2)
    cube = replace(trace.programs[0], core_id=CoreId(CoreKind.AIC, 0, 0, 0))
    mixed = replace(trace, programs=[cube, trace.programs[1]])
    assert [simulate(each, p.round_chip(launch__mixed_ns=300)).cycles for each in (trace, mixed)] == [5, 305]


def test_a_later_block_takes_the_first_core_that_falls_free():
    timing = p.time([p.spin(100)], [p.spin(10)], [p.spin(20)], [p.spin(30)], wave=2)
    assert [(core.core, core.start, core.end) for core in timing.cores] == [
        (0, 0, 100),
        (1, 0, 10),
        (1, 10, 30),
        (1, 30, 60),
    ]


def test_the_critical_path_crosses_cores_and_skips_what_is_hidden():
    producer = [p.spin(10), p.vector(200), p.signal(Pipe.V, 0), p.spin(50)]
    consumer = [p.spin(30), p.to_l0(Space.L0A, 1), p.meet(0), p.barrier(), p.spin(7)]
    timing = p.time(producer, consumer, rendezvous=[1], sync__cross_core=400)
    assert timing.cycles == 10 + 222 + 400 + 7
    critical = {(row["site"], row["pipe"]): row["critical"] for row in timing.sites if row["critical"]}
    assert critical == {(0, Pipe.S): 10, (1, Pipe.V): 222 + 400, (4, Pipe.S): 7}
