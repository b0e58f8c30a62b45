"""Measures the rows whose names hold any of the words, or all of them."""

import argparse
import platform
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.table import Table

from benchmarks.speed.against import before_and_after
from benchmarks.speed.measure import Unavailable
from benchmarks.speed.rows import ROWS
from benchmarks.speed.workloads import WORKLOADS

Lines = Iterator[tuple[str, ...]]


def _against_baselines(wanted: Callable[[str], bool]) -> Lines:
    yield "work", "ascemu", "baseline", "ratio", "target", ""
    for row in (each for each in ROWS if wanted(each.name)):
        target = f"{'at least' if row.at_least else 'at most'} {row.target:g}×"
        try:
            ours, baseline = row.measure()
        except Unavailable as reason:
            yield row.name, "", "", "", target, f"not measured: {reason}"
            continue
        ratio = baseline / ours if row.at_least else ours / baseline
        met = ratio >= row.target if row.at_least else ratio <= row.target
        figures = f"{ours:.3f} {row.unit}", f"{row.baseline}: {baseline:.3f} {row.unit}"
        yield row.name, *figures, f"{ratio:.2f}×", target, "met" if met else "MISSED"


def _against_a_commit(commit: str, wanted: Callable[[str], bool]) -> Lines:
    yield "work", "time then", "now", "speed-up", "peak memory then", "now"
    for name in filter(wanted, WORKLOADS):
        before, after = before_and_after(commit, name)
        times = f"{before.seconds:.3f} s", f"{after.seconds:.3f} s", f"{before.seconds / after.seconds:.2f}×"
        yield name, *times, f"{before.megabytes:.0f} MiB", f"{after.megabytes:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--against", metavar="COMMIT", help="compare with an earlier commit, not with other programs")
    parser.add_argument("--markdown", action="store_true", help="print the table of docs/performance.md as it goes")
    arguments = parser.parse_args()

    def wanted(name: str) -> bool:
        return not arguments.words or any(word in name for word in arguments.words)

    lines = _against_a_commit(arguments.against, wanted) if arguments.against else _against_baselines(wanted)
    if arguments.markdown:
        for number, line in enumerate(lines):
            cells = line if arguments.against else line[:4]
            print("| " + " | ".join(cells) + " |" + ("" if number else "\n" + "|---" * len(cells) + "|"), flush=True)
        return
    table, console = Table(*next(lines), box=None, title=platform.platform()), Console(width=max(140, Console().width))
    with console.status("measuring") as status:
        for line in lines:
            table.add_row(*line)
            status.update(f"measured: {line[0]}")
    console.print(table)


if __name__ == "__main__":
    main()
