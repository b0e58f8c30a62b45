"""The same workloads under an earlier commit and under this one, each in a process of its own, taking turns."""

import contextlib
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.revisions import ROOT, environment_of
from benchmarks.speed.measure import cpu_clock, seconds

_SECONDS_A_SIDE = 6
_MOST_ROUNDS = 40


class Cost(NamedTuple):
    seconds: float  # of CPU time, with that of any worker processes; for C++, whose process lives on, of wall time
    megabytes: float  # the process's peak


def serve(name: str) -> None:
    """Run a workload once for each line of standard input, and print its cost."""
    from benchmarks.speed.workloads import WORKLOADS

    work = WORKLOADS[name]()
    for _ in sys.stdin:
        taken = seconds(work, time.perf_counter if name.startswith("C++") else cpu_clock)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(taken, peak, flush=True)


@contextlib.contextmanager
def _runner(commit: str | None, name: str) -> Iterator[Callable[[], Cost]]:
    command = [sys.executable, "-m", __name__, name]
    with (
        environment_of(commit) as variables,
        subprocess.Popen(command, env=variables, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):

        def run() -> Cost:
            assert process.stdin is not None and process.stdout is not None
            process.stdin.write(b"\n")
            process.stdin.flush()
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"{name} failed under {commit or 'the working tree'}")
            return Cost(*map(float, answer.split()))

        yield run


def before_and_after(commit: str, name: str) -> tuple[Cost, Cost]:
    """The best run of each. Quick work gets many."""
    for side in (commit, None):
        with _runner(side, name) as run:
            run()  # compiling would count towards the peak
    with _runner(commit, name) as before, _runner(None, name) as after:
        rounds = [(before(), after())]
        while len(rounds) < _MOST_ROUNDS and sum(first.seconds for first, _ in rounds) < _SECONDS_A_SIDE:
            rounds.append((before(), after()))
    return min(first for first, _ in rounds), min(second for _, second in rounds)


if __name__ == "__main__":
    serve(sys.argv[1])
