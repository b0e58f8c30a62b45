"""Advice: the causes that cost a launch most, each with its line and its evidence.

A loss counts only as far as it lies on the critical path, so a conflict hidden behind a longer copy earns no advice.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ascemu.chips import Chip
from ascemu.isa.trace import Trace
from ascemu.report.bottleneck import (
    GM_PIPES,
    SATURATED,
    busiest_pipe,
    cores_using,
    heaviest_line,
    load_while_running,
    on_path,
    running_cycles,
)
from ascemu.report.model import Advice, Profile, share
from ascemu.report.tally import bytes_read_once
from ascemu.report.words import percent, pipe_name, size, whole

WORTH_SAYING = 0.03  # of the launch's cycles
_WORTH_OVERLAPPING = 0.15  # of the running time; filling and draining any pipeline costs some
_BUSY_MEMORY = 0.5  # of its peak, from which cores queue for it whatever their addresses
_MANY_INSTRUCTIONS = 100  # on a core; with fewer, the scalar unit's time is mostly that of fetching its code
_MOST_PER_CAUSE = 2

# A field of Line, with the advice's code, what the cycles are lost to, and the mend.
_LINE_CAUSES = {
    "bank_conflict": (
        "bank-conflict",
        "UB bank conflicts",
        "Start the sources 256 bytes apart modulo 512, and avoid block strides that are multiples of 8.",
    ),
    "alignment": (
        "misaligned-bursts",
        "bursts that start off a boundary and are split",
        "Start each burst on a multiple of 512 bytes, or at least of 128: round each core's share and the row pitch.",
    ),
    "short_bursts": (
        "short-bursts",
        "the fixed cost of short bursts",
        "Move more in each burst: use larger tiles, or tiles of whole rows so that they are contiguous.",
    ),
    "contention": (
        "contention",
        "queueing behind other cores, though memory is far from its peak",
        "Where cores share 512-byte lines of GM, give each its own, or start each at a different part of the data.",
    ),
}


def advise(profile: Profile, cycles: int, chip: Chip, trace: Trace) -> list[Advice]:
    if not profile.lines:
        return []
    found = [
        *_line_losses(profile, cycles),
        *_overlap(profile, cycles),
        *_scalar_issue(profile, cycles),
        *_core_use(profile, cycles),
        *_l2_misses(profile, cycles, chip, trace),
    ]
    return sorted((each for each in found if each.cycles >= WORTH_SAYING * cycles), key=lambda each: -each.cycles)


def _memory_floor(profile: Profile, cycles: int) -> float:
    """The share of the running time that the traffic would take at the memory system's peak."""
    return min(1.0, max(load_while_running(profile, cycles, path) for path in ("HBM", "L2")))


def _line_losses(profile: Profile, cycles: int) -> Iterator[Advice]:
    floor = _memory_floor(profile, cycles)
    for cause, (code, lost_to, mend) in _LINE_CAUSES.items():
        if cause == "contention" and floor >= _BUSY_MEMORY:
            continue
        found = []
        for line in profile.lines:
            if part := min(1.0, share(getattr(line, cause), line.busy)):
                shown = line.bursts and cause != "contention"
                bursts = f"; they average {size(line.bytes / line.bursts)}" if shown else ""
                evidence = f"{percent(part)} of this line's {line.pipe} time goes to {lost_to}{bursts}."
                at_stake = min(part * on_path(profile, line), (1 - floor) * running_cycles(profile, cycles))
                found.append(Advice(code, evidence, mend, round(at_stake), line.where))
        yield from sorted(found, key=lambda each: -each.cycles)[:_MOST_PER_CAUSE]


def _overlap(profile: Profile, cycles: int) -> Iterator[Advice]:
    running = running_cycles(profile, cycles)
    # Without a critical path, the pipes' busy times show the same: they add up to no more than the whole.
    turns = Counter[str]()
    for line in profile.lines:
        known = line.critical is not None
        turns[line.pipe] += round(
            on_path(profile, line) if known else share(line.busy, cores_using(profile, line.pipe))
        )
    del turns["S"]
    in_turn = [(pipe, part) for pipe, part in turns.most_common(3) if part >= WORTH_SAYING * running]
    busiest = max(busy for core in profile.cores for busy in core.busy.values())
    at_stake = running - max(busiest, _memory_floor(profile, cycles) * running)
    if len(in_turn) < 2 or min(at_stake, sum(part for _, part in in_turn[1:])) < _WORTH_OVERLAPPING * running:
        return
    held = in_turn[0][0]
    lines = [line for line in profile.lines if line.pipe == held]
    # A pipe also idles while the scalar unit stands at a barrier, other than the one that ends every block.
    blocks = sum(core.blocks for core in profile.cores)
    barriers = [line for line in profile.lines if line.pipe == "S" and line.count > blocks]
    evidence = f"Pipes take turns: {', '.join(f'{pipe_name(p)} {percent(part / running)}' for p, part in in_turn)}."
    for line in (max(group, key=lambda each: each.waiting) for group in (lines, barriers) if group):
        if (waited := share(line.waiting, cores_using(profile, line.pipe))) >= at_stake / 4:
            evidence += f" {line.pipe} waits here for {whole(waited)} cycles a core."
            break
    else:
        line = max(lines, key=lambda each: on_path(profile, each))
    yield Advice(
        "no-overlap",
        evidence,
        "Give each queue two buffers and each core several tiles, so that one tile moves while another is computed; "
        "drop barriers that hold every pipe.",
        round(at_stake),
        line.where,
    )


def _scalar_issue(profile: Profile, cycles: int) -> Iterator[Advice]:
    (core, pipe), line = busiest_pipe(profile), heaviest_line(profile, ("S",))
    running = running_cycles(profile, cycles)
    others = max(busy for each in profile.cores for name, busy in each.busy.items() if name != "S")
    issued = sum(core.instructions.values())
    if line is not None and pipe == "S" and 2 * core.busy["S"] >= running and issued >= _MANY_INSTRUCTIONS:
        yield Advice(
            "scalar-bound",
            f"The scalar unit of {core.name} works {percent(core.busy['S'] / running)} of the time, issuing "
            f"{whole(issued)} instructions; this line costs it most.",
            "Do more in each call: use larger tiles, repeats instead of loops, and vector instructions instead of "
            "get_value and set_value.",
            round(core.busy["S"] - max(others, _memory_floor(profile, cycles) * running)),
            line.where,
        )


def _core_use(profile: Profile, cycles: int) -> Iterator[Advice]:
    line, running = heaviest_line(profile), running_cycles(profile, cycles)
    floor = _memory_floor(profile, cycles)
    if line is None or floor >= SATURATED:  # then other cores would only wait for the same memory
        return
    kind = busiest_pipe(profile)[0].kind
    cores = profile.balance[kind]
    if cores.balance < 0.85:
        slowest = max((core for core in profile.cores if core.kind == kind), key=lambda core: core.cycles)
        yield Advice(
            "unbalanced-cores",
            f"{slowest.name} runs for {whole(cores.slowest)} cycles, against a mean of {whole(cores.mean)}.",
            "Split the work into pieces that divide evenly among the cores, and spread the remainder.",
            round(running * (1 - max(cores.balance, floor))),
            line.where,
        )
    # Each further core adds to the launch overhead, which a short kernel cannot win back.
    dearer_launch = (profile.launch_cycles or 0) * (cores.available / cores.used) ** 0.5 - (profile.launch_cycles or 0)
    at_stake = running * (1 - max(cores.used / cores.available, floor)) - dearer_launch
    if cores.used <= SATURATED * cores.available and at_stake > 0:
        yield Advice(
            "idle-cores",
            f"{cores.used} of {cores.available} {kind} cores work, and memory runs at {percent(floor)} of its peak.",
            "Launch more blocks and give each a smaller share.",
            round(at_stake),
            line.where,
        )


def _l2_misses(profile: Profile, cycles: int, chip: Chip, trace: Trace) -> Iterator[Advice]:
    """Fetching each byte once cannot be helped, nor writing back more than L2 holds. HBM's other traffic can."""
    hbm, load = profile.paths["HBM"].bytes, profile.paths["HBM"].utilisation or 0
    line = max((each for each in profile.lines if each.pipe == "MTE2"), key=lambda x: x.l2_miss_bytes, default=None)
    if line is None or not line.l2_miss_bytes or load < WORTH_SAYING:
        return
    written = sum(use.bytes for path, use in profile.paths.items() if path.endswith("->GM"))
    unavoidable = bytes_read_once(trace) + (written if written > chip.l2_bytes else 0)
    copying = sum(on_path(profile, each) for each in profile.lines if each.pipe in GM_PIPES)
    missed = percent(share(line.l2_miss_bytes, line.l2_miss_bytes + line.l2_hit_bytes))
    yield Advice(
        "l2-misses",
        f"{missed} of this line's reads miss L2. HBM moves {size(hbm)} where {size(unavoidable)} might do.",
        "Let data that is read once bypass L2 (set_l2_cache_hint), keep what is read again in it, and order the tiles "
        f"so that this fits in {size(chip.l2_bytes)}.",
        round(min(copying, cycles * load) * share(hbm - unavoidable, hbm)),
        line.where,
    )
