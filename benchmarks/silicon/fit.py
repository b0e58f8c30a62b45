"""Fit a chip's timing figures to measured kernels, and write them to a chip file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tomlkit

from ascemu import files
from ascemu.chips import Chip, Figure, chip_names, load_chip
from ascemu.chips.loading import BUILT_IN
from ascemu.chips.schema import FORMAT
from ascemu.cli.destinations import Destination
from ascemu.errors import InputError
from benchmarks.silicon.cases import Case
from benchmarks.silicon.command import chosen_cases, parser_for, run_command
from benchmarks.silicon.priors import PRIORS, SPREADS
from benchmarks.silicon.running import record
from benchmarks.silicon.scoring import errors, summary
from benchmarks.silicon.solver import Prior, Problem, Unknown


def main(argv: Sequence[str] | None = None) -> int:
    parser = parser_for("benchmarks.silicon.fit", __doc__)
    parser.add_argument("--rounds", type=int, default=1, help="how often the slopes are found afresh (default 1)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--out",
        type=Destination,
        metavar="FILE",
        help="write a chip file that extends the chip with the fitted figures",
    )
    where.add_argument("--update", action="store_true", help="rewrite the fitted figures of the built-in chips")
    return run_command(parser, _execute, argv)


def _execute(args: argparse.Namespace) -> int:
    published = None if args.chip or args.only else PRIORS.get(args.cases.resolve())
    if args.update and published is None:
        raise InputError("--update is for the fit to a whole file of published cases; use --out FILE for any other")
    if args.rounds < 1:
        raise InputError(f"--rounds is {args.rounds}, but must be at least 1")
    cases = [case for case in chosen_cases(args) if case.measured_us]
    if not cases:
        raise InputError(f"no case in {args.cases} has a task_duration_us or a region_us to fit to")
    if published is None:
        base = cases[0].chip if len({case.chip for case in cases}) == 1 else load_chip()
        priors = {Unknown(base, key): Prior(base[key], spread) for key, spread in SPREADS.items() if base[key] > 0}
    else:
        base = load_chip(next(iter(published)))
        priors = {
            Unknown(load_chip(name), key): Prior(value, SPREADS[key])
            for name, values in published.items()
            for key, value in values.items()
        }

    print(f"Recording {len(cases)} cases.", flush=True)
    values = _fit(Problem([record(case) for case in cases], priors), cases, base, args.rounds)
    if args.update:
        _update(values)
    elif args.out:
        source = f"{len(cases)} cases in {args.cases.name}"
        fitted = {key: Figure(value, "fitted", source) for (chip, key), value in values.items() if chip is base}
        files.write_text(args.out, _chip_file(base, Path(args.out).stem, fitted))
    return 0


def _fit(problem: Problem, cases: Sequence[Case], base: Chip, rounds: int) -> dict[Unknown, float]:
    """The fitted figures, among them the error that reports on `base` will state."""
    point = problem.start
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}.", flush=True)
        problem.anchor(point)
        point = problem.solve()
    # A figure on which no case depends has not been fitted, and keeps its origin.
    values = {unknown: value for unknown, value in problem.values(point).items() if unknown in problem.felt()}
    for (chip, key), value in values.items():
        print(f"  {chip.name:11} {key:30} {chip[key]:10g} -> {value:g}", flush=True)
    predicted = problem.predictions(point)
    print("\nFitted error:", *summary(cases, predicted), sep="\n", flush=True)

    ladders = sorted({case.ladder for case in cases})
    if len(ladders) > 1:
        for ladder in ladders:
            predicted |= problem.predictions(problem.solve(without=ladder), ladder)
        print("\nWith each ladder left out:", *summary(cases, predicted), sep="\n")
    sizes = np.abs(list(errors(cases, predicted).values()))
    for key, share in (("model.median_error", 0.5), ("model.error_90", 0.9)):
        values[Unknown(base, key)] = round(float(np.quantile(sizes, share)), 3)
    return values


def _update(values: Mapping[Unknown, float]) -> None:
    for (chip, key), value in values.items():
        path, (section, name) = BUILT_IN / f"{chip.name}.toml", key.split(".")
        document = tomlkit.parse(files.read_text(path))
        document[section][name]["value"] = value
        files.write_text(path, document.as_string())


def _chip_file(base: Chip, name: str, fitted: Mapping[str, Figure]) -> str:
    """It extends a built-in chip, and spells out whatever else `base` has changed, so that it stands on its own."""

    def changes(parent: Chip) -> dict[str, Figure]:
        return {key: figure for key, figure in base.figures.items() if figure != parent.figures[key]}

    related = [chip for chip in map(load_chip, chip_names()) if chip.arch is base.arch]
    parent = min(related, key=lambda chip: (len(changes(chip)), chip != base))
    document = tomlkit.document()
    document.update(format=FORMAT, name=name, extends=parent.name, calibrated=True)
    for key, figure in sorted((changes(parent) | dict(fitted)).items()):
        section, entry = key.split(".")
        table = tomlkit.inline_table()
        table.update({"value": figure.value, figure.origin: figure.source})
        document.setdefault(section, tomlkit.table())[entry] = table
    return document.as_string()


if __name__ == "__main__":
    sys.exit(main())
