"""Timing a whole launch."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ascemu.chips import Chip
from ascemu.errors import InputError, unknown
from ascemu.isa.machine import PIPES
from ascemu.isa.trace import Trace
from ascemu.timing import cache, critical, layout, tariff
from ascemu.timing.layout import TICKS
from ascemu.timing.result import SITE_TIMING, Timing
from ascemu.timing.state import State

L2_STATES = ("cold", "warm")
SCHEDULERS = ("compiled", "reference")
_IN_TICKS = ("busy", "waiting", "stalled", "issue", "bank_conflict", "alignment", "short_bursts", "contention")
_REPLAY_SLICES = 64  # the cores of a wave take this many turns at filling L2


def simulate(
    trace: Trace,
    chip: Chip,
    *,
    l2: str = "cold",
    timeline: bool = False,
    scheduler: str = "compiled",
    progress: Callable[[float], None] | None = None,
) -> Timing:
    """Time a trace.

    `l2="warm"` is a launch repeated on the same data, and "cold" one whose code and inputs have to come from HBM. With
    `timeline`, each step's span and the critical path are kept. `progress` is given the share of the steps done.
    """
    import simpy  # these take a tenth of a second to import, which a run without timing need not pay

    from ascemu.timing.compiled import CompiledScheduler
    from ascemu.timing.launch import Launch, Rendezvous, groups_of
    from ascemu.timing.reference import ReferenceScheduler

    for what, name, known in (("L2 state", l2, L2_STATES), ("scheduler", scheduler, SCHEDULERS)):
        if name not in known:
            raise InputError(unknown(what, name, known))
    groups = groups_of(trace)
    state = _prepare(trace, chip, l2 == "cold", timeline, groups)
    env = simpy.Environment()
    kind = CompiledScheduler if scheduler == "compiled" else ReferenceScheduler
    cores = kind(env, state, Rendezvous(env, trace))
    launch = Launch(env, trace, state, cores)
    cores.run(lambda steps: progress(steps / max(1, state.steps)) if progress else None)
    if len(launch.cores) < len(trace.programs):
        stuck = next(each for index, each in enumerate(trace.programs) if index not in launch.cores)
        raise ValueError(
            f"the trace cannot be timed: the block of {stuck.core_id} waits for something that never comes"
        )

    end, by, opened = launch.last
    cycles, launch_cycles = -(-end // TICKS), -(-opened // TICKS)
    if timeline:
        critical.attribute(state, trace, launch.first_steps, (end, by), launch_cycles)
    return Timing(
        cycles,
        launch_cycles,
        [launch.cores[index] for index in range(len(trace.programs))],
        _site_rows(state),
        state.world.hbm_read_bytes,
        state.world.hbm_write_bytes,
        dict(tariff.peak_rates(chip)),
    )


def _prepare(trace: Trace, chip: Chip, cold: bool, timeline: bool, groups: list[list[int]]) -> State:
    wave = max(1, trace.wave)
    reach = max((a + size for a, size in trace.arrays), default=0) - min((a for a, _ in trace.arrays), default=0)
    steps = sum(len(program.steps) for program in trace.programs)
    state = State(chip, cold, min(wave, len(groups)) * max(map(len, groups), default=0), steps, reach)
    state.learn(trace.plans)
    state.allocate("sites", max(1, trace.sites) * PIPES, layout.SITE)
    state.world.site_mask = -1
    if timeline:
        state.allocate("nodes", steps + 1, layout.NODE)
    if sum(size for _, size in trace.arrays) <= chip.l2_bytes:
        state.world.preloaded = not cold
    else:
        _fill_l2(state, trace, [groups[first : first + wave] for first in range(0, len(groups), wave)])
    return state


def _fill_l2(state: State, trace: Trace, waves: list[list[list[int]]]) -> None:
    """The arrays do not all fit, so start from what the launch before this one has left in L2, dirty lines included."""
    slices = max(1, _REPLAY_SLICES // max(1, len(waves)))
    for wave in waves:
        programs = [np.ascontiguousarray(trace.programs[index].steps) for group in wave for index in group]
        extents = [(steps.ctypes.data, len(steps), steps.itemsize) for steps in programs]
        for turn in range(slices):
            for address, count, size in extents:
                first, last = count * turn // slices, count * (turn + 1) // slices
                cache.replay(state.address, address + first * size, last - first)
    if state.cold:  # that launch had other inputs
        world = state.world
        world.fresh_epoch = world.epoch + 1
        cache.close_epoch(world)


def _site_rows(state: State) -> NDArray[np.void]:
    table = state.tables["sites"].view(np.int64).reshape(-1, SITE_TIMING.itemsize // 8)
    used = np.flatnonzero(state.tables["sites"]["count"] | state.tables["sites"]["stalled"])
    rows = table[used].view(SITE_TIMING).reshape(-1)
    rows["site"], rows["pipe"] = np.divmod(used, PIPES)
    for name in _IN_TICKS:
        rows[name] = (rows[name] + TICKS // 2) // TICKS
    return rows
