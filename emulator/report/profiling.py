"""From a launch's outcome to its profile."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np

from ascemu.errors import Diagnostic
from ascemu.isa.machine import PIPES, CoreKind, Pipe
from ascemu.isa.plan import CubeWork, MoveWork, VectorWork
from ascemu.report.bottleneck import find_bottleneck
from ascemu.report.model import (
    Arithmetic,
    Balance,
    Buffer,
    Call,
    Core,
    L2Use,
    Line,
    Loss,
    MemoryUse,
    PathUse,
    PipeUse,
    Profile,
    Where,
    ratio,
    share,
)
from ascemu.report.outcome import Outcome
from ascemu.report.source import buffer_name, excerpts, statement_at
from ascemu.report.tally import Tally, path_bytes, tally, work_done
from ascemu.timing.result import SITE_TIMING, Timing

CAUSES = ("bank_conflict", "alignment", "short_bursts", "contention")
_SUMMED = ("count", "bytes", "bursts", "busy", "waiting", "stalled", "issue", *CAUSES, "l2_hit_bytes", "l2_miss_bytes")
_LATER_OF_A_QUEUE = re.compile(r" buffer [1-9]\d*$")
Locator = Callable[[int], Where]


def locator(outcome: Outcome) -> Locator:
    @cache
    def locate(site: int) -> Where:
        file, line = outcome.resolve(site)
        return Where(file, line, statement_at(file, line))

    return locate


def callers_of(outcome: Outcome, site: int, locate: Locator) -> list[Where]:
    callers, caller = [], outcome.caller(site)
    while caller is not None:
        callers.append(locate(caller))
        caller = outcome.caller(caller)
    return callers


def programs_by_core(outcome: Outcome) -> dict[tuple[CoreKind, int], list[int]]:
    """The indices of the programs that each physical core ran. With timing off, one core stands for its kind."""
    cores: dict[tuple[CoreKind, int], list[int]] = {}
    for index, program in enumerate(outcome.trace.programs):
        number = outcome.timing.cores[index].core if outcome.timing else 0
        cores.setdefault((program.core_id.kind, int(number)), []).append(index)
    return dict(sorted(cores.items()))


def make_profile(outcome: Outcome) -> Profile:
    trace, timing, locate = outcome.trace, outcome.timing, locator(outcome)
    ran = programs_by_core(outcome)
    counts = tally([[trace.programs[index] for index in indices] for indices in ran.values()])
    moved = counts.totals([path_bytes(plan) for plan in trace.plans], counts.core, len(ran))
    untimed = Profile(
        instructions=int(counts.count.sum()),
        launch_cycles=None,
        bottleneck=None,
        pipes={},
        paths=_paths(outcome, moved),
        memories=_memories(outcome, locate),
        balance={},
        l2=None,
        l2_hit_rate=None,
        lost={},
        arithmetic=_arithmetic(outcome, counts),
        cores=[],
        lines=[],
        source=[],
    )
    if timing is None:
        return replace(untimed, source=excerpts(places_named(untimed, outcome.diagnostics)))
    cores = _cores(outcome, timing, counts, moved)
    lines = _lines(outcome, timing, counts, locate)
    l2 = L2Use(*(sum(vars(core.l2)[name] for core in cores) for name in L2Use.__annotations__))
    available = {"AIC": outcome.chip.cube_cores, "AIV": outcome.chip.vector_cores}
    kinds = {kind: alike for kind in available if (alike := [core for core in cores if core.kind == kind])}
    profile = replace(
        untimed,
        launch_cycles=int(timing.launch_cycles),
        pipes={f"{kind}.{pipe}": _pipe(alike, pipe) for kind, alike in kinds.items() for pipe in alike[0].busy},
        balance={kind: _balance(alike, available[kind]) for kind, alike in kinds.items()},
        l2=l2,
        l2_hit_rate=l2.read_hit_rate,
        lost={cause: _loss(cause, lines, cores) for cause in CAUSES},
        cores=cores,
        lines=lines,
    )
    source = excerpts(places_named(profile, outcome.diagnostics))
    return replace(profile, source=source, bottleneck=find_bottleneck(profile, int(timing.cycles)))


def places_named(profile: Profile, diagnostics: Sequence[Diagnostic]) -> list[Where]:
    """Every line of source that a figure or a diagnostic refers to."""
    places = [Where(each.file, each.line, each.text) for found in diagnostics for each in found.locations]
    for line in profile.lines:
        places += [line.where, *(caller for call in line.calls for caller in call.callers)]
    for memory in profile.memories.values():
        places += [where for buffer in memory.buffers for where in (buffer.where, *buffer.callers)]
    return list(dict.fromkeys(places))


def _paths(outcome: Outcome, moved: Sequence[dict[str, int]]) -> dict[str, PathUse]:
    totals, users = Counter[str](), Counter[str]()
    for core in moved:
        totals.update(core)
        users.update(core.keys())
    timing = outcome.timing
    if timing is None:
        return {name: PathUse(size, None, None, None) for name, size in sorted(totals.items())}
    sizes = dict(sorted(totals.items()))
    sizes["L2"] = sum(size for name, size in totals.items() if "GM" in name.split("->"))
    sizes["HBM"] = int(timing.hbm_read_bytes + timing.hbm_write_bytes)
    giga_cycles_per_s = outcome.chip.clock_mhz / 1000
    paths = {}
    for name, size in sizes.items():
        rate = ratio(size * giga_cycles_per_s, int(timing.cycles))
        each = timing.peak_bytes_per_cycle.get(name)
        peak = float(each * users.get(name, 1) * giga_cycles_per_s) if each else None
        paths[name] = PathUse(size, rate, peak, ratio(rate, peak))
    return paths


def _memories(outcome: Outcome, locate: Locator) -> dict[str, MemoryUse]:
    memories = {}
    for space, held in sorted(outcome.buffers.items()):
        buffers, made = [], Counter[tuple[Where, ...]]()
        for start, size, label, site in sorted(held):
            where, callers = locate(site), callers_of(outcome, site, locate)
            stack = (where, *callers)
            made[stack] += not _LATER_OF_A_QUEUE.search(label)
            buffers.append(Buffer(int(start), int(size), label, where, buffer_name(stack, made[stack] - 1), callers))
        used = reached = 0
        for buffer in buffers:  # bytes that several buffers share count once
            used += max(0, buffer.start + buffer.size - max(reached, buffer.start))
            reached = max(reached, buffer.start + buffer.size)
        capacity = outcome.chip.capacity[space]
        if buffers:
            memories[space.name] = MemoryUse(used, capacity, share(used, capacity), buffers)
    return memories


def _arithmetic(outcome: Outcome, counts: Tally) -> dict[str, Arithmetic]:
    chip, plans = outcome.chip, outcome.trace.plans
    operations, cycles_at_peak = Counter[str](), {"cube": 0.0, "vector": 0.0}
    for plan, runs in zip(plans, np.bincount(counts.plan, counts.count, len(plans)).tolist(), strict=True):
        if isinstance(plan.work, CubeWork):
            unit, peak = "cube", chip.cube_cores * chip.peak_cube_operations(plan.work.dtype, plan.work.hf32)
        elif isinstance(plan.work, VectorWork):
            unit, peak = "vector", chip.vector_cores * chip.peak_vector_operations(plan.work.bits)
        else:
            continue
        done = int(runs) * work_done(plan)[f"{unit}_operations"]
        operations[unit] += done
        cycles_at_peak[unit] += done / peak
    return {unit: Arithmetic(done, done / cycles_at_peak[unit]) for unit, done in sorted(operations.items()) if done}


def _cores(outcome: Outcome, timing: Timing, counts: Tally, moved: Sequence[dict[str, int]]) -> list[Core]:
    plans, ran = outcome.trace.plans, programs_by_core(outcome)
    work = counts.totals([work_done(plan) for plan in plans], counts.core, len(ran))
    issued = counts.totals([Counter({plan.busy_pipe.name: 1}) for plan in plans], counts.core, len(ran))
    cores = []
    for row, ((kind, number), indices) in enumerate(ran.items()):
        times, place = [timing.cores[index] for index in indices], outcome.trace.programs[indices[0]].core_id
        busy, waiting, stalled = (
            {
                pipe.name: int(sum(getattr(each, what)[pipe] for each in times))
                for pipe in outcome.chip.spec.pipes_of(kind)
            }
            for what in ("busy", "waiting", "stalled")
        )
        cores.append(
            Core(
                name=f"{kind.name}{number}",
                kind=kind.name,
                block=place.group,
                sub_block=place.sub_block,
                blocks=len(indices),
                start=int(min(each.start for each in times)),
                end=int(max(each.end for each in times)),
                cycles=int(sum(each.end - each.start for each in times)),
                busy=busy,
                waiting=waiting,
                stalled=stalled,
                instructions={pipe: issued[row].get(pipe, 0) for pipe in busy},
                bytes=moved[row],
                work=work[row],
                bank_conflict=int(sum(each.bank_conflict for each in times)),
                l2=L2Use(*(int(sum(getattr(each, f"l2_{name}") for each in times)) for name in L2Use.__annotations__)),
            )
        )
    return cores


def _lines(outcome: Outcome, timing: Timing, counts: Tally, locate: Locator) -> list[Line]:
    plans = outcome.trace.plans
    pipe_of = np.array([plan.busy_pipe for plan in plans], np.int64)
    keys, group = np.unique(counts.site * PIPES + pipe_of[counts.plan], return_inverse=True)
    amounts = [
        Counter(bytes=path_bytes(plan).total(), bursts=plan.work.bursts if isinstance(plan.work, MoveWork) else 0)
        for plan in plans
    ]
    sums: dict[tuple[Where, int], Counter[str]] = {}
    names: dict[tuple[Where, int], dict[str, None]] = {}
    calls: dict[tuple[Where, int], dict[tuple[Where, ...], Counter[str]]] = {}
    for row in timing.sites.tolist():
        figures = dict(zip(SITE_TIMING.names or (), row, strict=True))
        site, pipe = figures.pop("site"), figures.pop("pipe")
        sums.setdefault((locate(site), pipe), Counter()).update(figures)
        if callers := tuple(callers_of(outcome, site, locate)):
            calls.setdefault((locate(site), pipe), {}).setdefault(callers, Counter()).update(figures)
    for key, totals in zip(keys.tolist(), counts.totals(amounts, group, len(keys)), strict=True):
        sums.setdefault((locate(key // PIPES), key % PIPES), Counter()).update(totals)
    for site, plan in dict.fromkeys(zip(counts.site.tolist(), counts.plan.tolist(), strict=True)):
        names.setdefault((locate(site), plans[plan].pipe), {})[plans[plan].form.instruction.name] = None
    lines, has_path = [], outcome.has_timeline
    for (where, pipe), summed in sums.items():
        lines.append(
            Line(
                where,
                Pipe(pipe).name,
                list(names.get((where, pipe), ())),
                **{name: summed[name] for name in _SUMMED},
                critical=summed["critical"] if has_path else None,
                calls=_calls(calls.get((where, pipe), {}), has_path),
            )
        )
    return sorted(lines, key=lambda line: (line.where.file, line.where.line, line.pipe))


def _calls(sums: dict[tuple[Where, ...], Counter[str]], has_path: bool) -> list[Call]:
    calls = [
        Call(list(callers), each["count"], each["busy"], each["waiting"], each["critical"] if has_path else None)
        for callers, each in sums.items()
    ]
    return sorted(calls, key=lambda call: (call.critical or 0, call.busy + call.waiting), reverse=True)


def _pipe(cores: Sequence[Core], pipe: str) -> PipeUse:
    busy = fmean(core.busy[pipe] for core in cores)
    return PipeUse(
        busy=busy,
        waiting=fmean(core.waiting[pipe] for core in cores),
        stalled=fmean(core.stalled[pipe] for core in cores),
        utilisation=share(busy, fmean(core.cycles for core in cores)),
        instructions=sum(core.instructions[pipe] for core in cores),
    )


def _balance(cores: Sequence[Core], available: int) -> Balance:
    times = [core.cycles for core in cores]
    mean, slowest = fmean(times), max(times)
    return Balance(len(cores), available, min(times), mean, slowest, mean / slowest if slowest else 1.0)


def _loss(cause: str, lines: Sequence[Line], cores: Sequence[Core]) -> Loss:
    losing = [line for line in lines if getattr(line, cause)]
    pipes = {line.pipe for line in losing}
    affected = sum(any(core.instructions.get(pipe) for pipe in pipes) for core in cores)
    worst = max(losing, key=lambda line: getattr(line, cause), default=None)
    return Loss(share(sum(getattr(line, cause) for line in losing), affected), worst.where if worst else None)
