"""Puts polls into the trace as the timing model needs them: a wait for the writer, in place of the turns that spun."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.rendezvous import Rendezvous
from ascemu.isa.instructions import sync
from ascemu.isa.plan import Instruction
from ascemu.isa.trace import STEP
from ascemu.lang.core import LaunchConfig
from ascemu.runtime.polling import Delivery

Steps = NDArray[np.void]


def with_polls(
    traces: Sequence[Steps], deliveries: Mapping[int, list[Delivery]], launch: LaunchConfig, rendezvous: Rendezvous
) -> list[Steps]:
    """Each core's steps, with a signal after each write that a poll saw, and a wait before the read that saw it."""

    @functools.cache
    def plan(instruction: Instruction, *fields: int) -> int:
        launch.plans.append(instruction.decode((), fields, launch.arch))
        return len(launch.plans) - 1

    added: defaultdict[int, list[tuple[int, int, int, int]]] = defaultdict(list)  # position, value, plan, site
    for core, own in deliveries.items():
        for delivery in own:
            number = rendezvous.number(len(delivery.writes))
            for write in delivery.writes:
                step = traces[write.core][write.stored - 1]
                signal = plan(sync.SIGNAL, launch.plans[step["plan"]].pipe)
                added[write.core].append((write.time, number, signal, int(step["site"])))
            added[core].append((delivery.step, number, plan(sync.AWAIT), int(traces[core]["site"][delivery.step])))
    result = list(traces)
    for core, rows in added.items():
        steps = np.zeros(len(rows), STEP)
        positions, steps["value"], steps["plan"], steps["site"] = zip(*sorted(rows), strict=True)
        kept = _without_idle_turns(traces[core], deliveries.get(core, []))
        result[core] = np.insert(traces[core], positions, steps)[np.insert(kept, positions, True)]
    return result


def _without_idle_turns(steps: Steps, deliveries: list[Delivery]) -> NDArray[np.bool_]:
    """Which steps to keep. How often a loop spun here says nothing about the chip, so equal turns are dropped."""
    kept = np.ones(len(steps), bool)
    trace = list(zip(steps["plan"].tolist(), steps["value"].tolist(), strict=True)) if deliveries else []
    floor = 0
    for delivery in deliveries:
        end = delivery.step
        earlier = (at for at in range(end - 1, max(floor, delivery.first) - 1, -1) if trace[at] == trace[end])
        period = end - next(earlier, end)
        start = end - period
        while period and start - period >= floor and trace[start - period : start] == trace[end - period : end]:
            start -= period
        if start < end - period:
            kept[start:end] = False
        floor = end + 1
    return kept
