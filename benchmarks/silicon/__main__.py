"""Predict measured kernels, and show the predictions beside the measurements."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from statistics import median

from ascemu import files
from ascemu.cli.destinations import Destination
from ascemu.cli.output import text_aside, write_json
from ascemu.errors import InputError
from benchmarks.silicon.cases import Case
from benchmarks.silicon.command import chosen_cases, parser_for, run_command
from benchmarks.silicon.running import Prediction, record
from benchmarks.silicon.scoring import summary

_MAJOR = 0.1  # a pipe that is busy for less of the time is left out of the table and the summary


def main(argv: Sequence[str] | None = None) -> int:
    parser = parser_for("benchmarks.silicon", __doc__)
    parser.add_argument(
        "--json", type=Destination, metavar="OUT", help="write {id: predicted µs}; - for standard output"
    )
    parser.add_argument("--plot", type=Destination, metavar="OUT", help="write a scatter plot as an HTML page")
    return run_command(parser, _execute, argv)


def _execute(args: argparse.Namespace) -> int:
    cases = chosen_cases(args)
    predictions: dict[str, Prediction] = {}
    with text_aside(args.json):
        width = max(len(case.id) for case in cases) + 1
        print(f"{'case':{width}} {'predicted µs':>12} {'measured':>12} {'error':>7}  busy µs, predicted/measured")
        for case in cases:
            try:
                predictions[case.id] = record(case).predict(case.chip)
            except InputError as error:
                print(error, file=sys.stderr)
                continue
            print(_row(case, predictions[case.id], width), flush=True)
        done = [case for case in cases if case.id in predictions]
        if any(each.scale != 1 for each in predictions.values()):
            print("* scaled from a shorter run")
        for line in ("", *summary(done, {name: each.us for name, each in predictions.items()})):
            print(line)
        if misses := [
            abs(ours / theirs - 1) for case in done for _, ours, theirs in _pipes(case, predictions[case.id])
        ]:
            print(f"The median error of {len(misses)} pipes' busy times is {median(misses):.1%}.")
        if args.plot:
            from benchmarks.silicon.plot import scatter_page

            files.write_text(args.plot, scatter_page(done, predictions))
            print(f"The scatter plot is in {args.plot}.")
    if args.json:
        write_json(args.json, {name: round(each.us, 4) for name, each in predictions.items()})
    return 0 if len(done) == len(cases) else 1


def _pipes(case: Case, prediction: Prediction) -> list[tuple[str, float, float]]:
    major = ((name, us) for name, us in case.pipes_us.items() if us > _MAJOR * (case.measured_us or 0))
    return [(name, prediction.pipes_us.get(name, 0), us) for name, us in major]


def _row(case: Case, prediction: Prediction, width: int) -> str:
    text = f"{case.id + '*' * (prediction.scale != 1):{width}} {prediction.us:12.2f}"
    if case.measured_us:
        text += f" {case.measured_us:12.2f} {prediction.us / case.measured_us - 1:+7.1%}"
    for name, ours, theirs in _pipes(case, prediction):
        digits = 0 if theirs >= 100 else 1 if theirs >= 10 else 2
        text += f"  {name} {ours:.{digits}f}/{theirs:.{digits}f}"
    return text


if __name__ == "__main__":
    sys.exit(main())
