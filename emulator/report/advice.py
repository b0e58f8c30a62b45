"""Advice: the causes that cost a launch most, each with its line and its evidence.

A loss counts only as far as it lies on the critical path, so a conflict hidden behind a longer copy earns no advice.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ascemu.chips import Chip
from ascemu.report.bottleneck import GM_PIPES, SATURATED, heaviest_line, load_while_running, running_cycles
from ascemu.report.model import Advice, Line, Profile, share
from ascemu.report.words import percent, pipe_name, size, whole

WORTH_SAYING = 0.03  # of the launch's cycles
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
        "GM addresses that split requests",
        "Start each burst on a multiple of 512 bytes, or at least of 128: round each core's share and the row pitch.",
    ),
    "short_bursts": (
        "short-bursts",
        "the fixed cost of short bursts",
        "Move more in each burst: use larger tiles, or tiles of whole rows so that they are contiguous.",
    ),
    "contention": (
        "contention",
        "other cores using the same 512-byte lines of GM",
        "Give each core lines of its own, or start each core at a different part of the data that they share.",
    ),
}


def advise(profile: Profile, cycles: int, chip: Chip, arrays: Sequence[tuple[int, int]]) -> list[Advice]:
    if not profile.lines:
        return []
    found = [
        *_line_losses(profile),
        *_overlap(profile, cycles),
        *_scalar_issue(profile, cycles),
        *_core_use(profile, cycles),
        *_l2_misses(profile, cycles, chip, sum(length for _, length in arrays)),
    ]
    return sorted((each for each in found if each.cycles >= WORTH_SAYING * cycles), key=lambda each: -each.cycles)


def _line_losses(profile: Profile) -> Iterator[Advice]:
    for cause, (code, lost_to, mend) in _LINE_CAUSES.items():
        found = []
        for line in profile.lines:
            if part := min(1.0, share(getattr(line, cause), line.busy)):
                bursts = f", in bursts of {size(line.bytes / line.bursts)} on average" if line.bursts else ""
                evidence = f"{percent(part)} of this line's {line.pipe} time goes to {lost_to}{bursts}."
                found.append(Advice(code, evidence, mend, round(part * line.critical), line.where))
        yield from sorted(found, key=lambda each: -each.cycles)[:_MOST_PER_CAUSE]


def _memory_floor(profile: Profile, cycles: int) -> float:
    """The share of the running time that the traffic would take at the memory system's peak."""
    return min(1.0, max(load_while_running(profile, cycles, path) for path in ("HBM", "L2")))


def _overlap(profile: Profile, cycles: int) -> Iterator[Advice]:
    critical = Counter[str]()
    for line in profile.lines:
        critical[line.pipe] += line.critical
    del critical["S"]
    running = running_cycles(profile, cycles)
    busiest = max(busy for core in profile.cores for busy in core.busy.values())
    at_stake = running - max(busiest, _memory_floor(profile, cycles) * running)
    in_turn = [(pipe, part) for pipe, part in critical.most_common(3) if part >= WORTH_SAYING * running]
    if len(in_turn) < 2 or at_stake < 0.1 * running:
        return
    held = in_turn[0][0]
    line = max((each for each in profile.lines if each.pipe == held), key=lambda each: (each.waiting, each.critical))
    turns = ", ".join(f"{pipe_name(pipe)} {percent(part / running)}" for pipe, part in in_turn)
    waits = f" {held} waits here for {whole(share(line.waiting, _cores_using(profile, line)))} cycles a core."
    yield Advice(
        "no-overlap",
        f"Pipes take turns on the critical path: {turns}.{waits if line.waiting else ''}",
        "Give each queue two buffers and each core several tiles, so that one tile moves while another is computed; "
        "drop barriers that hold every pipe.",
        round(at_stake),
        line.where,
    )


def _cores_using(profile: Profile, line: Line) -> int:
    return sum(bool(core.instructions.get(line.pipe)) for core in profile.cores)


def _scalar_issue(profile: Profile, cycles: int) -> Iterator[Advice]:
    core, line = max(profile.cores, key=lambda each: each.busy["S"]), heaviest_line(profile, ("S",))
    others = max(busy for each in profile.cores for pipe, busy in each.busy.items() if pipe != "S")
    part = share(core.busy["S"], running_cycles(profile, cycles))
    if line is not None and part >= 0.5 and core.busy["S"] > 0.8 * others:
        yield Advice(
            "scalar-bound",
            f"The scalar unit of {core.name} works {percent(part)} of the time, issuing "
            f"{whole(sum(core.instructions.values()))} instructions; this line costs it most.",
            "Do more in each call: use larger tiles, repeats instead of loops, and vector instructions instead of "
            "get_value and set_value.",
            max(core.busy["S"] - others, core.busy["S"] // 4),
            line.where,
        )


def _core_use(profile: Profile, cycles: int) -> Iterator[Advice]:
    line, running = heaviest_line(profile), running_cycles(profile, cycles)
    floor = _memory_floor(profile, cycles)
    if line is None or floor >= SATURATED:  # then other cores would only wait for the same memory
        return
    kind = max(profile.cores, key=lambda core: max(core.busy.values())).kind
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


def _l2_misses(profile: Profile, cycles: int, chip: Chip, array_bytes: int) -> Iterator[Advice]:
    """Reading each byte once from HBM cannot be helped; misses beyond that, and write-backs, can."""
    hbm, l2 = profile.paths["HBM"].bytes, profile.l2
    line = max((each for each in profile.lines if each.pipe == "MTE2"), key=lambda x: x.l2_miss_bytes, default=None)
    if l2 is None or line is None or not line.l2_miss_bytes:
        return
    written = l2.write_hit_bytes + l2.write_miss_bytes
    unavoidable = min(l2.read_miss_bytes, max(array_bytes - written, 0)) + max(written - chip.l2_bytes, 0)
    on_path = sum(each.critical for each in profile.lines if each.pipe in GM_PIPES)
    missed = percent(share(line.l2_miss_bytes, line.l2_miss_bytes + line.l2_hit_bytes))
    yield Advice(
        "l2-misses",
        f"{missed} of this line's reads miss L2. HBM moves {size(hbm)} for {size(array_bytes)} of arrays, "
        f"with an L2 of {size(chip.l2_bytes)}.",
        "Let data that is read once bypass L2 (set_l2_cache_hint), and order the tiles so that what is read again "
        "is still there.",
        round(min(on_path, cycles * (profile.paths["HBM"].utilisation or 0)) * share(hbm - unavoidable, hbm)),
        line.where,
    )
