"""The compiled scheduler against the reference, and what must hold for any program."""

import dataclasses
import random

import numpy as np
import pytest

from ascemu import files
from ascemu.chips import Figure, load_chip
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.record import ATOMIC, WRITE
from ascemu.timing import CoreClock, simulate
from tests.timing import programs as p


def random_step(rng, open_flags):
    address = rng.randrange(64) * rng.choice([2, 128, 512, 4096])
    after = rng.sample(list(Pipe), rng.choice([0, 0, 0, 1, 2]))
    choice = rng.randrange(13)
    if choice == 11:
        return p.read_gm(address, rng.randrange(2), after)
    if choice == 12:
        return p.read_ub(rng.choice([0, 32]))
    if choice == 0:
        at = [rng.randrange(4096) * 32 for _ in range(3)]
        return p.vector(rng.randrange(80), at, dst_stride=rng.choice([0, 1, 8]), masks=rng.randrange(5), after=after)
    if choice == 1:
        shape = rng.choice([32, 640, 9000]), address, rng.randint(1, 9), rng.choice([0, 1024, 9002])
        return p.load(*shape, skips_l2=rng.random() < 0.2, after=after)
    if choice == 2:
        return p.store(rng.choice([2, 512, 20000]), address, rng.choice([WRITE, ATOMIC]), after=after)
    if choice == 3:
        return p.mmad(64, 64, 16 * rng.randint(1, 20), unit_flag=rng.choice([0, 3]), l0c=rng.choice([0, 65536]))
    if choice == 4:
        return p.fixpipe(rng.choice([512, 16384]), address, unit_flag=rng.choice([0, 3]))
    if choice == 5:
        return p.to_l0(Space.L0B, rng.randint(1, 30))
    if choice == 6:
        return p.spin(rng.randrange(100), after)
    if choice == 7:
        return p.barrier(rng.choice([None, *list(Pipe)[1:]]))
    if choice == 8 or not open_flags:
        open_flags.append((*rng.sample(list(Pipe), 2), rng.randrange(2)))
        return p.set_flag(*open_flags[-1], from_queue=rng.random() < 0.5)
    return p.wait_flag(*open_flags.pop(rng.randrange(len(open_flags))))


def random_launch(seed):
    """Blocks of one or three cores, which meet inside their block, or over the chip if all run at once."""
    rng = random.Random(seed)
    per_group, groups, wave = rng.choice([1, 3]), rng.randint(1, 5), rng.randint(1, 5)
    party = per_group * groups if groups <= wave else per_group
    meetings = rng.randrange(4)
    programs = []
    for index in range(per_group * groups):
        own, steps, open_flags = random.Random(seed + index * (seed % 2)), [], []  # identical programs make ties
        for meeting in range(meetings + 1):
            steps += [random_step(own, open_flags) for _ in range(own.randrange(25))]
            if meeting < meetings:
                number = index // party * meetings + meeting
                steps += [p.signal(own.choice(list(Pipe)), number), p.meet(number)][: own.choice([1, 2, 2])]
        programs.append(steps)
    trace = p.trace_of(*programs, wave=wave, rendezvous=[party] * meetings * groups, per_group=per_group)
    changes = {
        "scalar.queue_depth": rng.choice([1, 3, 32]),
        "memory.l2_bytes": rng.choice([0, 1 << 16, 1 << 27]),
        "dma.read_requests": rng.choice([2, 64]),
        "hbm.gb_per_s": rng.choice([50, 1500]),
    }
    chip = rng.choice([load_chip("910B1"), p.round_chip()])
    return (
        trace,
        chip.with_figures({k: Figure(v, "assumed", "") for k, v in changes.items()}),
        rng.choice(["cold", "warm"]),
    )


def plain(timing):
    cores = [core._replace(ticks=core.ticks.tolist()) for core in timing.cores]
    arrays = {name: getattr(timing, name).tolist() for name in ("sites", "causes", "critical_path")}
    return dataclasses.replace(timing, cores=cores, **arrays)


@pytest.mark.parametrize("seed", range(120))
def test_both_schedulers_give_the_same_answer_in_every_detail(seed):
    trace, chip, l2 = random_launch(seed)
    compiled, reference = (simulate(trace, chip, l2=l2, timeline=True, scheduler=s) for s in ("compiled", "reference"))
    assert plain(compiled) == plain(reference)
    assert simulate(trace, chip, l2=l2).cycles == compiled.cycles
    assert compiled.sites["critical"].sum() + compiled.launch_cycles == compiled.cycles
    assert (compiled.sites["critical"] >= 0).all()
    for core in compiled.cores:
        assert max(np.add(core.busy, core.waiting)) <= core.end - core.start
        assert ((core.start <= core.spans) & (core.spans <= core.end)).all()


@pytest.mark.parametrize("scheduler", ["compiled", "reference"])
def test_a_wait_without_a_set_is_refused_and_does_not_hang(scheduler):
    with pytest.raises(ValueError, match="AIV1 waits for something that never comes"):
        simulate(p.trace_of([p.spin(1)], [p.wait_flag(Pipe.V, Pipe.S)]), p.round_chip(), scheduler=scheduler)


def test_an_unknown_scheduler_is_named():
    with pytest.raises(files.InputError, match="did you mean 'reference'"):
        simulate(p.trace_of([]), p.round_chip(), scheduler="referense")


def test_a_long_program_reports_progress_and_keeps_its_count():
    trace = p.trace_of([p.spin(1)])
    trace = dataclasses.replace(
        trace, programs=[dataclasses.replace(trace.programs[0], steps=np.tile(trace.programs[0].steps, 2_500_000))]
    )
    shares = []
    assert simulate(trace, p.round_chip(), progress=shares.append).cycles == 2_500_000
    assert shares == sorted(shares) and 0 < shares[0] < 0.5 and shares[-1] == 1


def test_more_signals_than_one_batch_of_notices_holds():
    signals = [step for number in range(1000) for step in (p.spin(2), p.signal(Pipe.V, number))]
    assert p.time(signals, [p.meet(999), p.spin(5)], rendezvous=[1] * 1000).cycles == 2005


def test_absurd_scalar_work_saturates_and_negative_work_is_free():
    assert p.time([p.spin(-(2**62)), p.spin(7)]).cycles == 7
    assert p.time([p.spin(2**62)] * 3000).cycles == 2**49


def test_core_clock_follows_the_scalar_unit_step_by_step():
    program = [p.spin(10), p.load(1024), p.spin(5), p.barrier(), p.meet(0), p.spin(1), p.vector(64), p.barrier()]
    trace = p.trace_of(program)
    clock, steps = CoreClock(p.round_chip(), trace.programs[0].core_id), trace.programs[0].steps
    readings = [clock.advance(trace.plans, steps[:count]) for count in range(len(program) + 1)]
    # The load takes 200 + 300 + 1024 / 128, and the Add 64 + 22.
    assert readings == [0, 10, 10, 15, 518, 518, 519, 519, 605]
