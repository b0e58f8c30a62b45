"""`python -m benchmarks.speed [WORD ...]` measures the rows whose names hold any of the words, or all of them."""

import argparse
import platform

from rich.console import Console
from rich.table import Table

from benchmarks.speed.measure import Unavailable
from benchmarks.speed.rows import ROWS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    table = Table("work", "ascemu", "baseline", "ratio", "target", "", box=None, title=platform.platform())
    console = Console(width=max(130, Console().width))
    for row in ROWS:
        if words and not any(word in row.name for word in words):
            continue
        target = f"{'at least' if row.at_least else 'at most'} {row.target:g}×"
        with console.status(row.name):
            try:
                ours, baseline = row.measure()
            except Unavailable as reason:
                table.add_row(row.name, "", "", "", target, f"not measured: {reason}")
                continue
        ratio = baseline / ours if row.at_least else ours / baseline
        met = ratio >= row.target if row.at_least else ratio <= row.target
        figures = f"{ours:.3f} {row.unit}", f"{baseline:.3f} {row.unit}  {row.baseline}"
        table.add_row(row.name, *figures, f"{ratio:.2f}×", target, "met" if met else "MISSED")
    console.print(table)


if __name__ == "__main__":
    main()
