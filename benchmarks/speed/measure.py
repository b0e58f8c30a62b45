"""Ways to time things."""

import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Unavailable(Exception):
    """A row needs something that is not installed."""


def cpu_clock() -> float:
    """The CPU time of this process and of those that it has waited for. Other work on the machine barely moves it."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Callable[[], object], clock: Callable[[], float] = cpu_clock) -> float:
    start = clock()
    work()
    return clock() - start


def peak_mebibytes(work: Callable[[], object]) -> float:
    """The most memory that Python and NumPy have allocated at once for the work."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def best_of(
    rounds: int, first: Callable[[], object], second: Callable[[], object], clock: Callable[[], float] = cpu_clock
) -> tuple[float, float]:
    """The best time of each after a warm-up. They take turns, so that a busy machine slows both alike."""
    first(), second()
    times = [(seconds(first, clock), seconds(second, clock)) for _ in range(rounds)]
    return min(a for a, _ in times), min(b for _, b in times)


def against_process(
    work: Callable[[], object], other: Callable[[], subprocess.CompletedProcess[str]]
) -> tuple[float, float]:
    """Like `best_of`, for a baseline that times itself in a process of its own and prints the seconds."""
    times = [(best_of(3, work, lambda: None)[0], float(other().stdout)) for _ in range(3)]
    return min(a for a, _ in times), min(b for _, b in times)


def python(*arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    """A fresh interpreter that, like an installed program, keeps its bytecode."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, cwd=ROOT, check=True, capture_output=True, text=True)
