"""The gate for refactorings: the library's kernels must give the cycles, bytes and diagnostics that a commit gave.

`python -m benchmarks.unchanged BEFORE [AFTER]` compares two commits, or a commit with the working tree, and exits
with 1 if anything differs. Both sides run this file, so it uses only the public interface.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Results = dict[str, dict[str, Any]]


def observe(names: Sequence[str]) -> Results:
    """What each operator's example gives, under its default tiling and under each of its strategies."""
    from ascemu import ops

    results = {}
    for name in names or ops.names():
        operator = ops.find(name)
        for strategy in (None, *operator.strategies):
            results[f"{name} ({strategy or 'default'})"] = _observe_call(operator, strategy)
    return results


def _observe_call(operator: Any, strategy: str | None) -> dict[str, Any]:
    from ascemu import KernelError

    try:
        result = operator.run(*operator.make_inputs(), **operator.example.attributes, strategy=strategy)
    except KernelError as error:
        return {"diagnostics": [diagnostic.code for diagnostic in error.diagnostics]}
    return {
        "cycles": [report.cycles for report in result.reports],
        "bytes": [hashlib.sha256(np.asarray(output).tobytes()).hexdigest()[:16] for output in result.outputs],
        "diagnostics": [diagnostic.code for report in result.reports for diagnostic in report.diagnostics],
    }


def differences(before: Results, after: Results) -> Iterator[str]:
    """A line for each figure of `before` that `after` does not repeat. A new operator is no difference."""
    for case, old in before.items():
        new = after.get(case, {})
        for figure in dict.fromkeys([*old, *new]):
            if old.get(figure) != new.get(figure):
                yield f"{case}: {figure} {old.get(figure)} -> {new.get(figure)}"


def _observe_commit(commit: str | None, names: Sequence[str]) -> Results:
    from benchmarks.revisions import environment_of

    with environment_of(commit) as environment, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.json")
        command = [sys.executable, "-P", __file__, "--save", str(path), "--only", *names]
        subprocess.run(command, env=environment, check=True)
        return json.loads(path.read_text(encoding="utf-8"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.unchanged", description=__doc__)
    parser.add_argument("before", nargs="?", default="HEAD", help="a commit (default: HEAD)")
    parser.add_argument("after", nargs="?", help="a commit (default: the working tree)")
    parser.add_argument("--only", nargs="*", default=[], metavar="OPERATOR", help="run only these operators")
    parser.add_argument("--save", type=Path, help="save the installed version's results, and compare nothing")
    args = parser.parse_args()
    if args.save:
        args.save.write_text(json.dumps(observe(args.only)), encoding="utf-8")
        return 0
    before = _observe_commit(args.before, args.only)
    changes = list(differences(before, _observe_commit(args.after, args.only)))
    print("\n".join(changes) or f"No change in the cycles, bytes or diagnostics of {len(before)} runs.")
    return 1 if changes else 0


if __name__ == "__main__":
    sys.exit(main())
