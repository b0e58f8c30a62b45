"""Fit a chip's timing figures to measured kernels, and write them to a chip file."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ascemu import files
from ascemu.chips import Chip, chip_names, load_chip
from ascemu.chips.loading import BUILT_IN
from ascemu.chips.schema import FORMAT
from ascemu.cli.output import check_writable
from benchmarks.silicon.cases import PUBLISHED
from benchmarks.silicon.command import chosen_cases, parser_for, run_command
from benchmarks.silicon.running import run
from benchmarks.silicon.scoring import summary
from benchmarks.silicon.solver import Prior, Problem

# The figures that are fitted. The published fit starts from these values, read by eye from published latencies and
# rates, so that it does not depend on its own last result. A fit to other cases starts from the chip's own.
PRIORS = {
    "launch.fixed_ns": Prior(600, 0.3),
    "launch.block_ns": Prior(40, 0.5),
    "launch.mixed_ns": Prior(500, 0.7),
    "launch.code_ns": Prior(100, 0.7),
    "launch.stream_gap_ns": Prior(5000, 1),
    "scalar.queue": Prior(25, 0.5),
    "sync.cross_core": Prior(500, 0.7),
    "rate.nd_to_nz": Prior(128, 0.3),
    "rate.ub_to_gm": Prior(128, 0.3),
    "dma.instruction_interval": Prior(20, 0.5),
    "l2.read_latency": Prior(190, 0.2),
    "l2.write_latency": Prior(190, 0.2),
    "l2.loaded_latency": Prior(100, 1),
    "l2.shared_line": Prior(0.08, 1),
    "l2.shared_write": Prior(80, 0.5),
    "hbm.gb_per_s": Prior(1500, 0.2),
    "hbm.latency_ns": Prior(125, 0.3),
    "hbm.spread_ns": Prior(80, 0.7),
    "hbm.loaded_latency_ns": Prior(80, 1),
    "hbm.request_bytes": Prior(200, 0.5),
    "hbm.shared_line_bytes": Prior(150, 0.7),
}
_SMALLEST_GAIN = 0.01


def main(argv: Sequence[str] | None = None) -> int:
    parser = parser_for("benchmarks.silicon.fit", __doc__)
    parser.add_argument("--chip", help="the chip that all the cases ran on; default: the one that each names")
    parser.add_argument("--rounds", type=int, default=3, help="the most steps of the fit (default 3)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", metavar="FILE", help="write a chip file that extends the chip with the fitted figures")
    where.add_argument("--update", action="store_true", help="rewrite the fitted figures of the built-in 910B1")
    return run_command(parser, _execute, argv)


def _execute(args: argparse.Namespace) -> int:
    published = args.cases == PUBLISHED and not (args.chip or args.only)
    if args.update and not published:
        raise files.InputError("--update is for the fit to all the published cases; use --out FILE for any other")
    if args.rounds < 1:
        raise files.InputError(f"--rounds is {args.rounds}, but must be at least 1")
    check_writable([("--out", args.out)], [str(args.cases), *([args.chip] if args.chip else [])])
    cases = [case for case in chosen_cases(args) if case.measured_us]
    if not cases:
        raise files.InputError(f"no case in {args.cases} has a task_duration_us or a region_us to fit to")
    if args.chip:
        cases = [replace(case, chip=load_chip(args.chip)) for case in cases]
    base = cases[0].chip if len({case.chip for case in cases}) == 1 else load_chip("910B1")
    priors = PRIORS if published else {k: Prior(base[k], p.spread) for k, p in PRIORS.items() if base[k] > 0}

    print(f"Recording {len(cases)} cases.", flush=True)
    problem = Problem([run(case)[0] for case in cases], base, priors)
    point, residuals = problem.start, problem.residuals(problem.start)
    for number in range(1, args.rounds + 1):
        before, slopes = problem.loss(point, residuals), problem.slopes(point)
        point, residuals = problem.improve(point, residuals, slopes)
        print(f"Round {number}: the loss goes from {before:.2f} to {problem.loss(point, residuals):.2f}.", flush=True)
        if problem.loss(point, residuals) >= before * (1 - _SMALLEST_GAIN):
            break

    # A figure on which no case depends has not been fitted, and keeps its origin.
    felt = abs(slopes).max(axis=0) > 0
    values = {key: value for (key, value), used in zip(problem.values(point).items(), felt, strict=True) if used}
    print(*(f"  {key:26} {base[key]:10g} -> {value:g}" for key, value in values.items()), sep="\n")
    if args.update:
        _update(BUILT_IN / "910B1.toml", values)
    elif args.out:
        files.write_text(args.out, _chip_file(base, args, values, len(cases)))
    print("\nFitted error:", *summary(cases, problem.totals(residuals)), sep="\n")
    if len({case.ladder for case in cases}) > 1:
        print("\nWith each ladder left out:", *summary(cases, problem.held_out(point, residuals, slopes)), sep="\n")
    return 0


def _update(path: Path, values: Mapping[str, float]) -> None:
    text = files.read_text(path)
    for key, value in values.items():
        section, name = key.split(".")
        text = re.sub(rf"(?ms)(^\[{section}\]$.*?^{name} = \{{ value = )[^,]+", rf"\g<1>{value:g}", text, count=1)
    files.write_text(path, text)


def _chip_file(base: Chip, args: argparse.Namespace, values: Mapping[str, float], cases: int) -> str:
    """It extends a built-in chip, and spells out whatever else `base` has changed, so that it stands on its own."""
    related = [chip for chip in map(load_chip, chip_names()) if chip.arch is base.arch]
    parent = min(related, key=lambda chip: (sum(chip.figures[k] != f for k, f in base.figures.items()), chip != base))
    entries = {k: (f.value, f.origin, f.source) for k, f in base.figures.items() if f != parent.figures[k]}
    entries |= {key: (value, "fitted", f"{cases} cases in {args.cases.name}") for key, value in values.items()}
    name = json.dumps(os.path.splitext(os.path.basename(args.out))[0], ensure_ascii=False)
    lines = [f"format = {FORMAT}", f"name = {name}", f'extends = "{parent.name}"', "calibrated = true", ""]
    for key, (value, origin, source) in sorted(entries.items()):
        lines.append(f"{key} = {{ value = {value!r}, {origin} = {json.dumps(source, ensure_ascii=False)} }}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.exit(main())
