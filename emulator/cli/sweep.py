"""What `ascemu compare` and `ascemu tune` share: their options, and what they print and save."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import ascemu
from ascemu import ops
from ascemu.cli import FAILED
from ascemu.cli.destinations import STANDARD_OUTPUT, Destination
from ascemu.cli.options import add_limit_option, parse_limits, parse_settings, parse_value, setting_types
from ascemu.cli.output import text_aside, write_json
from ascemu.errors import InputError, unknown
from ascemu.ops.datafiles import parse_shape
from ascemu.tuning import Ranking
from ascemu.tuning.space import MOST_CANDIDATES
from ascemu.tuning.sweep_file import is_sweep_file, read_sweep
from ascemu.tuning.targets import find

_RANGE = re.compile(r"(-?\d{1,18}):(-?\d{1,18})(?::([x*]?)(\d{1,18}))?")
_WORDS = {"true": True, "false": False, "none": None}
_DEVICE_KEYS = ("chip", "l2", "values")


def add_sweep_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="a library operator; FILE.py[:NAME] with an operator or a function that launches a kernel; "
        "or a sweep file (.toml or .json)",
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group = parser.add_argument_group("candidates", "Every strategy runs with every point of the grid.")
    group.add_argument(
        "--grid", **repeated, metavar="NAME=VALUES", help="as in tile=256,4096 or cores=8:48:8 or tile=256:8192:x2"
    )
    group.add_argument("--strategy", **repeated, metavar="NAME[,NAME]", help="the operator's named tilings")
    group.add_argument("--shape", **repeated, help="as in 8,2048; repeat it for several shapes")
    group.add_argument("--dtype", help="the inputs' element type, as in fp16")
    group.add_argument("--set", **repeated, metavar="NAME=VALUE", help="for every candidate; also --NAME VALUE")
    group = parser.add_argument_group("device")
    group.add_argument("--chip", help="a name from `ascemu chips`, or a TOML file (default: 910B1)")
    group.add_argument("--l2", choices=("cold", "warm"), help="L2 at each launch (default: cold)")
    group.add_argument(
        "--no-values", dest="values", action="store_false", default=None, help="compute no values, so check no results"
    )
    add_limit_option(group)
    group = parser.add_argument_group("running", "Results are saved as they come; the same command resumes a sweep.")
    group.add_argument("--workers", "-j", type=int, metavar="N", help="local processes (default: one for each core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    group.add_argument("--store", metavar="FOLDER", help="where results are saved (default: the user's cache)")
    group.add_argument("--fresh", action="store_true", help="run everything again, whatever is saved")
    group.add_argument("--quiet", action="store_true", help="show no progress")
    group = parser.add_argument_group("output")
    group.add_argument("--top", type=int, metavar="N", help="rows to print for each shape")
    group.add_argument("--json", type=Destination, metavar="FILE", help="every candidate; - for standard output")
    group.add_argument("--csv", type=Destination, metavar="FILE", help="the table, for a spreadsheet")
    group.add_argument("--html", type=Destination, metavar="FILE", help="one page with the candidates side by side")
    parser.set_defaults(extra=[], own_flags=list(parser._option_string_actions))


def run_sweep(sweeper: Callable[..., Ranking], args: argparse.Namespace, own_keys: Iterable[str] = ()) -> int:
    """`own_keys` are the options that only this command takes."""
    if args.top is not None and args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}")
    sweep = read_sweep(args.target) if is_sweep_file(args.target) else {"target": args.target}
    sweep |= {key: getattr(args, key) for key in ("dtype", *_DEVICE_KEYS, *own_keys) if getattr(args, key) is not None}
    device = ascemu.Device(limits=parse_limits(args.limit), **{key: sweep[key] for key in _DEVICE_KEYS if key in sweep})
    with text_aside(args.json), device:
        found = find(sweep["target"])
        candidates = _candidates(args, sweep, found.value if isinstance(found.value, ops.Operator) else None)
        try:
            ranking = sweeper(
                found,
                **candidates,
                **{key: sweep[key] for key in ("dtype", *own_keys) if key in sweep},
                workers=args.workers,
                scheduler=args.scheduler,
                store=args.store or True,
                fresh=args.fresh,
                progress=not args.quiet,
            )
        except KeyboardInterrupt:
            print("ascemu: finished results are saved; run the same command to resume", file=sys.stderr)
            raise
    if args.csv:
        ranking.save_csv(args.csv)
    if args.html:
        ranking.save_html(args.html)
    if args.json:
        write_json(args.json, ranking.to_dict())
    if args.json != STANDARD_OUTPUT:
        ranking.show(top=args.top)
    return 0 if any(ranking.best_by_shape.values()) else FAILED


def _candidates(args: argparse.Namespace, sweep: dict[str, Any], operator: ops.Operator | None) -> dict[str, Any]:
    """The sweep file's, with each part that the command line gives put in its place."""
    if args.extra and operator is None:
        raise InputError(f"{unknown('option', args.extra[0], args.own_flags)} (a function's parameters go in --set)")
    types = {name.lower(): kind for name, kind in (setting_types(operator) if operator else {}).items()}
    grid, attributes = {}, parse_settings(operator, (), args.extra, args.own_flags) if operator else {}
    for name, text in _assignments(args.grid, "--grid").items():
        grid[name] = [value for word in _words(text) for value in _values(word, types.get(name.lower()), name)]
    for name, text in _assignments(args.set, "--set").items():
        name = operator.aliases.get(name, name) if operator else name
        if name in attributes:
            raise InputError(f"{name} is given twice")
        attributes[name] = _value(text, types.get(name.lower()), name)
    for key, given in (("grid", grid), ("attributes", attributes)):
        kept = {name: value for name, value in sweep.get(key, {}).items() if name.lower() not in map(str.lower, given)}
        sweep[key] = kept | given
    names, defined = [name for text in args.strategy for name in _words(text)], sweep.get("strategies")
    shapes = args.shape or [*([sweep["shape"]] if "shape" in sweep else []), *sweep.get("shapes", ())]
    return {
        "grid": sweep["grid"],
        "attributes": sweep["attributes"],
        "strategies": {name: defined.get(name) if isinstance(defined, dict) else None for name in names} or defined,
        "shapes": [parse_shape(shape) if isinstance(shape, str) else shape for shape in shapes] or None,
    }


def _assignments(texts: list[str], flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{flag} takes a name, = and what it is to be, as in {flag} tile=4096; not {text!r}")
        if (name := name.replace("-", "_")) in found:
            raise InputError(f"{flag} gives {name} twice")
        found[name] = value
    return found


def _words(text: str) -> list[str]:
    return [word.strip() for word in re.split("[,;]", text) if word.strip()]


def _values(word: str, kind: str | None, name: str) -> Iterable[Any]:
    """One value, or the range FIRST:LAST[:STEP] with its last value included. A step such as x2 multiplies."""
    if not (found := _RANGE.fullmatch(word)):
        return [_value(word, kind, name)]
    first, last, multiplies, step = int(found[1]), int(found[2]), bool(found[3]), int(found[4] or 1)
    if last < first or step < 1 + multiplies or (multiplies and first < 1):
        raise InputError(f"the range {name}={word} must rise from its first value to its last, as in 8:48:8 or 1:64:x2")
    if multiplies:
        return [value for power in range(last.bit_length()) if (value := first * step**power) <= last]
    return range(first, last + 1, step)[: MOST_CANDIDATES + 1]


def _value(text: str, kind: str | None, name: str) -> Any:
    """An operator states each type. For a function, the text is whatever it looks like."""
    if kind:
        return parse_value(text, kind, name)
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)
