"""Timing a whole launch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ascemu.chips import Chip
from ascemu.errors import InputError, unknown
from ascemu.isa.machine import PIPES
from ascemu.isa.trace import Trace
from ascemu.timing import cache, costs, critical, layout
from ascemu.timing.cache import L2Contents
from ascemu.timing.costs import LaunchCost
from ascemu.timing.layout import TICKS
from ascemu.timing.result import SITE_TIMING, Timing
from ascemu.timing.state import State

L2_STATES = ("cold", "warm", "carry")
SCHEDULERS = ("compiled", "reference")
_IN_TICKS = ("busy", "waiting", "stalled", "issue", "bank_conflict", "alignment", "short_bursts", "contention")
_REPLAY_SLICES = 64  # the cores of a wave take this many turns at filling L2
_NEGLIGIBLE_DISPATCH = 0.02  # of a launch's cycles


def simulate(
    trace: Trace,
    chip: Chip,
    *,
    l2: str = "cold",
    contents: L2Contents | None = None,
    timeline: bool = False,
    scheduler: str = "compiled",
    progress: Callable[[float], None] | None = None,
) -> Timing:
    """Time a trace.

    `l2="warm"` is a launch repeated on the same data. In the other states the code comes from HBM, and L2 starts empty
    or with `contents`, which the launch updates. With `timeline`, each step's span and the critical path are kept.
    `progress` is given the share of the steps done.
    """
    for what, name, known in (("L2 state", l2, L2_STATES), ("scheduler", scheduler, SCHEDULERS)):
        if name not in known:
            raise InputError(unknown(what, name, known))
    warm, before = l2 == "warm", contents and contents.copy()
    cost = costs.launch_cost(chip, trace, cold=not warm)
    timing = run_model(trace, chip, cost, warm, contents, timeline, scheduler, progress)
    blocks = trace.programs[-1].core_id.group + 1 if trace.programs else 1
    turns = min(blocks, trace.wave) - 1 + (blocks - 1) // max(1, trace.wave)
    if turns * cost.dispatch < _NEGLIGIBLE_DISPATCH * timing.cycles * TICKS:
        return timing

    def attribute() -> Timing:
        """Early blocks work while later ones start, so only a run without the launch's costs shows what these add."""
        bare = run_model(trace, chip, LaunchCost(), warm, before, timeline, scheduler)
        if bare.cycles > timing.cycles:  # the staggered start has helped
            return timing
        sites = _with_critical(timing.sites, bare.sites)
        return replace(timing, launch_cycles=timing.cycles - bare.cycles, sites=sites)

    return timing.attributed_later(attribute)


def run_model(
    trace: Trace,
    chip: Chip,
    cost: LaunchCost,
    warm: bool,
    contents: L2Contents | None = None,
    timeline: bool = False,
    scheduler: str = "compiled",
    progress: Callable[[float], None] | None = None,
) -> Timing:
    """One run of the model. Its `launch_cycles` are those before the block slot that ends last had its first block."""
    import simpy  # these take a tenth of a second to import, which a run without timing need not pay

    from ascemu.timing.compiled import CompiledScheduler
    from ascemu.timing.launch import Rendezvous, TimedLaunch, groups_of
    from ascemu.timing.reference import ReferenceScheduler

    state = _prepare(trace, chip, warm, contents, timeline, groups_of(trace))
    env = simpy.Environment()
    kind = CompiledScheduler if scheduler == "compiled" else ReferenceScheduler
    cores = kind(env, state, Rendezvous(env, trace))
    launch = TimedLaunch(env, trace, state, cores, cost)
    cores.run(lambda steps: progress(steps / max(1, state.steps)) if progress else None)
    if len(launch.cores) < len(trace.programs):
        stuck = next(program for index, program in enumerate(trace.programs) if index not in launch.cores)
        raise ValueError(
            f"the trace cannot be timed: the block of {stuck.core_id} waits for something that never comes"
        )

    end, by, opened = launch.last
    cycles, launch_cycles = -(-end // TICKS), -(-opened // TICKS)
    causes = path = None
    if timeline:
        path = critical.attribute(state, trace, launch.first_steps, (end, by), launch_cycles)
        causes = state.tables["nodes"]["work_by"][: state.steps]
    return Timing(
        cycles,
        launch_cycles,
        [launch.cores[index] for index in range(len(trace.programs))],
        _site_rows(state),
        state.model.hbm_read_bytes,
        state.model.hbm_write_bytes,
        costs.peak_rates(chip) | {"HBM": _hbm_peak(chip, state)},
        causes,
        path,
    )


def _prepare(
    trace: Trace, chip: Chip, warm: bool, contents: L2Contents | None, timeline: bool, groups: list[list[int]]
) -> State:
    wave = max(1, trace.wave)
    lowest = min((start for start, _ in trace.arrays), default=0)
    reach = max((start + size for start, size in trace.arrays), default=0) - lowest
    steps = sum(len(program.steps) for program in trace.programs)
    cores = min(wave, len(groups)) * max(map(len, groups), default=0)
    state = State(chip, contents or L2Contents(chip, lowest), cores, steps, reach)
    state.learn(trace.plans)
    state.allocate("sites", max(1, trace.sites) * PIPES, layout.SITE)
    state.model.site_mask = -1
    if timeline:
        state.allocate("nodes", steps + 1, layout.NODE, zeroed=False)
    if warm and sum(size for _, size in trace.arrays) <= chip.l2_bytes:
        state.model.preloaded = True
    elif warm:
        _fill_l2(state, trace, [groups[first : first + wave] for first in range(0, len(groups), wave)])
    return state


def _fill_l2(state: State, trace: Trace, waves: list[list[list[int]]]) -> None:
    """The arrays do not all fit, so start from what the same launch leaves in L2, dirty lines included."""
    slices = max(1, _REPLAY_SLICES // max(1, len(waves)))
    for wave in waves:
        programs = [np.ascontiguousarray(trace.programs[index].steps) for group in wave for index in group]
        extents = [(steps.ctypes.data, len(steps), steps.itemsize) for steps in programs]
        for turn in range(slices):
            for address, count, size in extents:
                first, last = count * turn // slices, count * (turn + 1) // slices
                cache.replay(state.address, address + first * size, last - first)


def _hbm_peak(chip: Chip, state: State) -> float:
    """The bytes a cycle that HBM can carry of this launch's mix of reads and writes."""
    moved = state.model.hbm_read_bytes + state.model.hbm_write_bytes
    lost = state.model.hbm_turnarounds * layout.LINE_BYTES * chip["hbm.turnaround"]
    return costs.hbm_bytes_per_cycle(chip) * (moved / (moved + lost) if lost else 1)


def _with_critical(sites: NDArray[np.void], other: NDArray[np.void]) -> NDArray[np.void]:
    """The rows of one run, with the critical path of another run of the same trace."""
    sites = sites.copy()
    sites["critical"][sites["count"] > 0] = other["critical"][other["count"] > 0]
    return sites


def _site_rows(state: State) -> NDArray[np.void]:
    table = state.tables["sites"].view(np.int64).reshape(-1, SITE_TIMING.itemsize // 8)
    used = np.flatnonzero(state.tables["sites"]["count"] | state.tables["sites"]["stalled"])
    rows = table[used].view(SITE_TIMING).reshape(-1)
    rows["site"], rows["pipe"] = np.divmod(used, PIPES)
    for name in _IN_TICKS:
        rows[name] = (rows[name] + TICKS // 2) // TICKS
    return rows
