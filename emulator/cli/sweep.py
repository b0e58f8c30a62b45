"""What `ascemu compare` and `ascemu tune` share: their options, and what they print and save."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import ascemu
from ascemu.cli import FAILED
from ascemu.cli.destinations import STANDARD_OUTPUT, Destination, protect
from ascemu.cli.options import add_limit_option, parse_limits
from ascemu.cli.output import text_aside, write_json
from ascemu.cli.sweep_arguments import read_arguments
from ascemu.errors import InputError
from ascemu.runtime.l2 import L2_STATES
from ascemu.tuning import Ranking, Rule, learning, rule_code, sweeps
from ascemu.tuning.rule import is_header
from ascemu.tuning.runner import USUAL_TIMEOUT
from ascemu.tuning.search import Search


def add_sweep_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="+",
        metavar="TARGET",
        help="a library operator; FILE.py[:NAME] with an operator or a function that launches a kernel; "
        "a C++ program; a sweep file (.toml or .json); or STRATEGY=TARGET for each of several strategies",
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group = parser.add_argument_group("candidates", "Each of these may be repeated.")
    group.add_argument(
        "--grid",
        **repeated,
        metavar="[STRATEGY.]NAME=VALUES",
        help="as in tile=256,4096 or cores=8:48:8 or row.tile=256:8192:x2",
    )
    group.add_argument("--where", **repeated, metavar="CONDITION", help="as in 'tile * buffers <= 16384'")
    group.add_argument(
        "--derive", **repeated, metavar="[STRATEGY.]NAME=EXPRESSION", help="as in 'tile=rows * shape[1]'"
    )
    group.add_argument("--strategy", **repeated, metavar="NAME[,NAME]", help="the operator's named tilings")
    group.add_argument("--set", **repeated, metavar="NAME=VALUE", help="for every candidate; also --NAME VALUE")
    group = parser.add_argument_group("cases", "Each may be repeated. Every combination gets its own ranking.")
    group.add_argument("--shape", **repeated, help="as in 8,2048, or with ranges: 1:512:x2,4096")
    group.add_argument("--dtype", **repeated, metavar="TYPE[,TYPE]", help="the inputs' element type, as in fp16")
    group.add_argument("--chip", **repeated, help="a name from `ascemu chips`, or a TOML file (default: 910B1)")
    group.add_argument(
        "--vary", **repeated, metavar="KEY=VALUES", help="a figure of the chip, as in hbm.gb_per_s=707,1414"
    )
    group = parser.add_argument_group("device")
    group.add_argument("--l2", choices=L2_STATES, help="L2 at the start of each trial (default: cold)")
    group.add_argument(
        "--no-values", dest="values", action="store_false", default=None, help="compute no values, so check no results"
    )
    add_limit_option(group)
    group = parser.add_argument_group("running", "Results are saved as they come; the same command resumes a sweep.")
    group.add_argument("--workers", "-j", type=int, metavar="N", help="local processes (default: one for each core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    group.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"time limit for each candidate; 0 for none (default: {USUAL_TIMEOUT})",
    )
    group.add_argument("--store", metavar="FOLDER", help="where results are saved (default: the user's cache)")
    group.add_argument("--fresh", action="store_true", help="run everything again, whatever is saved")
    group.add_argument("--quiet", action="store_true", help="show no progress")
    group = parser.add_argument_group(
        "rule", "A rule chooses a tiling from the shape. It needs a sweep of many shapes."
    )
    group.add_argument(
        "--rule", type=Destination, metavar="FILE", help="save it as a C++11 header (.h) or as Python (.py)"
    )
    group.add_argument("--rule-name", metavar="NAME", help="of its function (default: Choose, or choose in Python)")
    group.add_argument(
        "--max-loss",
        type=_fraction,
        metavar="FRACTION",
        help=f"against each shape's best, as in 0.05 or 5%% (default: {learning.USUAL_MAX_LOSS})",
    )
    group = parser.add_argument_group("output")
    group.add_argument("--top", type=int, metavar="N", help="print each case's table, with this many rows")
    group.add_argument("--json", type=Destination, metavar="FILE", help="every candidate; - for standard output")
    group.add_argument("--csv", type=Destination, metavar="FILE", help="the table, for a spreadsheet")
    group.add_argument("--html", type=Destination, metavar="FILE", help="one page with the candidates side by side")
    parser.set_defaults(extra=[], own_flags=list(parser._option_string_actions))


def _fraction(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no fraction, such as 0.05 or 5%") from None


def run_sweep(args: argparse.Namespace, search_keys: Sequence[str] = ()) -> int:
    """`search_keys` are the options that only `tune` takes."""
    if args.top is not None and args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}")
    with text_aside(args.json):
        sweep = read_arguments(args, search_keys)
        device = ascemu.Device(limits=parse_limits(args.limit), **_taken(sweep, "l2", "values"))
        tuning, max_loss = _taken(sweep, "search", "trials", "seed"), sweep.pop("max_loss", None)
        if max_loss is None and (args.rule or args.rule_name):
            max_loss = learning.USUAL_MAX_LOSS
        with device:
            search = sweeps.prepare(sweep.pop("target"), sweep.pop("grid"), sweep, tuning if search_keys else None)
        if max_loss is not None:
            _check_rule(args, search, max_loss)
        ranking, rule = _run(search, max_loss)
    if args.csv:
        ranking.save_csv(args.csv)
    if args.html:
        ranking.save_html(args.html, rule)
    if args.rule and rule:
        rule.save(args.rule, args.rule_name)
    if args.json:
        write_json(args.json, ranking.to_dict() | ({"rule": rule.to_dict()} if rule else {}))
    if args.json != STANDARD_OUTPUT:
        ranking.show(top=args.top)
        if rule:
            print()
            rule.show()
    return 0 if ranking.solved and not (rule and rule.loss.failed) else FAILED


def _taken(sweep: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: sweep.pop(key) for key in keys if key in sweep}


def _check_rule(args: argparse.Namespace, search: Search, max_loss: float) -> None:
    """Refuse now what would otherwise be refused only after the sweep."""
    learning.check_request(search.cases, max_loss)
    if args.rule and is_header(args.rule):
        rule_code.check_cpp_name("Choose" if args.rule_name is None else args.rule_name, "the function's name")
        for strategy in search.plan.machine(search.cases[0]).strategies:
            for name in {**strategy.params, **strategy.grid, **strategy.derive}.keys() - strategy.helpers:
                rule_code.check_cpp_name(name, "the parameter")
    elif args.rule_name is not None:
        rule_code.check_python_name(args.rule_name)


def _run(search: Search, max_loss: float | None) -> tuple[Ranking, Rule | None]:
    try:
        ranking = sweeps.run(search)
        if max_loss is not None and not ranking.solved:
            print("ascemu: no rule is made, because a shape has no winner", file=sys.stderr)
        return ranking, ranking.rule(max_loss) if max_loss is not None and ranking.solved else None
    except KeyboardInterrupt:
        print("ascemu: finished results are saved; run the same command to resume", file=sys.stderr)
        raise
    finally:
        protect(search.files_read)
