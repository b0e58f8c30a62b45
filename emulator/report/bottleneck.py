"""The one resource that bounds a launch."""

from __future__ import annotations

from collections.abc import Collection

from ascemu.report.model import Bottleneck, Core, Line, Profile, share
from ascemu.report.words import percent, pipe_name, whole

SATURATED = 0.7  # of a peak rate, or of the time that the cores run
GM_PIPES = ("MTE2", "MTE3", "FIX")


def running_cycles(profile: Profile, cycles: int) -> int:
    return max(cycles - (profile.launch_cycles or 0), *(core.cycles for core in profile.cores), 1)


def cores_using(profile: Profile, pipe: str) -> int:
    return sum(bool(core.instructions.get(pipe)) for core in profile.cores)


def on_path(profile: Profile, line: Line) -> float:
    """A line's cycles on the critical path. Without a timeline: its busy time on a core, if its pipe is the busiest."""
    if line.critical is not None:
        return line.critical
    busiest = max(profile.pipes, key=lambda name: profile.pipes[name].busy).partition(".")[2]
    return share(line.busy, cores_using(profile, line.pipe)) if line.pipe == busiest else 0


def load_while_running(profile: Profile, cycles: int, path: str) -> float:
    """A path's rate against its peak, from the first core's start: it moves data while the others are launched."""
    starts, ends = [core.start for core in profile.cores], [core.end for core in profile.cores]
    span = max(max(ends, default=0) - min(starts, default=0), running_cycles(profile, cycles))
    return (profile.paths[path].utilisation or 0) * cycles / span


def busiest_pipe(profile: Profile) -> tuple[Core, str]:
    return max(((core, pipe) for core in profile.cores for pipe in core.busy), key=lambda each: each[0].busy[each[1]])


def heaviest_line(profile: Profile, pipes: Collection[str] | None = None) -> Line | None:
    """The line with most of the critical path. Every line's issue cost falls on the scalar unit."""
    if pipes is not None and set(pipes) == {"S"}:
        return max(profile.lines, key=lambda line: line.issue or line.busy * (line.pipe == "S"), default=None)
    lines = [line for line in profile.lines if pipes is None or line.pipe in pipes]
    return max(lines, key=lambda line: (on_path(profile, line), line.busy), default=None)


def find_bottleneck(profile: Profile, cycles: int) -> Bottleneck:
    launch = profile.launch_cycles or 0
    if 2 * launch >= cycles or not profile.cores:
        took = f"{percent(share(launch, cycles))} of the time ({whole(launch)} cycles)"
        return Bottleneck("launch", f"Bound by launch overhead: starting and ending the cores takes {took}.", None)
    core, pipe = busiest_pipe(profile)
    busy = share(core.busy[pipe], running_cycles(profile, cycles))
    path = max(("HBM", "L2"), key=lambda name: load_while_running(profile, cycles, name))
    load = load_while_running(profile, cycles, path)
    # A copy pipe is busy while it waits for memory, so a saturated memory is the cause and the pipe the symptom.
    if load >= SATURATED and (pipe in GM_PIPES or load >= busy):
        peak = profile.paths[path].peak_gb_per_s or 0
        rate = f"{whole(load * peak)} GB/s while the cores run, {percent(load)} of its peak"
        resource, sentence, line = path, f"Bound by {path} bandwidth: {rate}", heaviest_line(profile, GM_PIPES)
    elif busy >= SATURATED:
        sentence = f"Bound by {pipe_name(pipe)}: busy {percent(busy)} of the time on {core.name}"
        resource, line = f"{core.kind}.{pipe}", heaviest_line(profile, (pipe,))
    else:
        busiest = f"the busiest, {pipe_name(pipe)}, works {percent(busy)} of the time on {core.name}"
        resource, sentence = "waiting", f"Bound by pipes waiting for each other: {busiest}"
        line = heaviest_line(profile)
    if line is None:
        return Bottleneck(resource, f"{sentence}.", None)
    return Bottleneck(resource, f"{sentence}; the costliest line is {line.where}.", line.where)
