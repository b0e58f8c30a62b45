"""From a sweep's command line, and the sweep file that it may name, to the arguments of `compare` and `tune`."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ascemu import ops
from ascemu.cli.options import parse_settings, setting_types
from ascemu.errors import InputError, unknown
from ascemu.ops.values import parse_value
from ascemu.tuning.loading import Loaded, find
from ascemu.tuning.ranges import literal, parse_values, words
from ascemu.tuning.sweep_file import is_sweep_file, read_sweep

_NAMED_TARGET = re.compile(r"([\w-]+)=(.+)")


def read_arguments(args: argparse.Namespace, search_keys: Sequence[str]) -> dict[str, Any]:
    """The sweep file's, with each part that the command line gives put in its place. The targets are loaded."""
    sweep = _targets(args.targets)
    for key in ("l2", "values", "timeout", "max_loss", *search_keys):
        if getattr(args, key) is not None:
            sweep[key] = getattr(args, key)
    sweep |= {"workers": args.workers, "scheduler": args.scheduler, "store": args.store or True}
    sweep |= {"fresh": args.fresh, "progress": not args.quiet}
    chips = [chip for text in args.chip for chip in ([text] if os.path.exists(text) else words(text) or [text])]
    dtypes = [dtype for text in args.dtype for dtype in words(text) or [text]]
    lists = {"shapes": args.shape, "dtypes": dtypes, "chips": chips, "where": args.where}
    sweep |= {key: given for key, given in lists.items() if given}
    vary = {key: parse_values(text, key) for key, text in _assignments(args.vary, "--vary").items()}
    sweep["vary"] = _merged(sweep.get("vary", {}), vary)

    names, defined = [name for text in args.strategy for name in words(text)], sweep.get("strategies")
    if names:
        sweep["strategies"] = {name: defined.get(name) if isinstance(defined, dict) else None for name in names}
    operators = [each.value for each in _load(sweep) if isinstance(each.value, ops.Operator)]
    types = {name.lower(): kind for operator in operators for name, kind in setting_types(operator).items()}

    def parser(name: str) -> Callable[[str], Any]:
        """An operator states each type. For a function, the text is whatever it looks like."""
        return (lambda text: parse_value(text, types[name.lower()], name)) if name.lower() in types else literal

    sweep["attributes"] = _merged(sweep.get("attributes", {}), _settings(args, operators, parser))
    sweep.setdefault("grid", {})
    for key, text in _assignments(args.grid, "--grid").items():
        owner, name = _owner(sweep, key)
        owner["grid"] = _merged(owner.get("grid", {}), {name: parse_values(text, name, parser(name))})
    for key, text in _assignments(args.derive, "--derive").items():
        owner, name = _owner(sweep, key)
        owner["derive"] = _merged(owner.get("derive", {}), {name: text})
    return sweep


def _targets(texts: Sequence[str]) -> dict[str, Any]:
    named = [None if os.path.exists(text.partition(":")[0]) else _NAMED_TARGET.fullmatch(text) for text in texts]
    if len(texts) == 1 and not named[0]:
        return read_sweep(texts[0]) if is_sweep_file(texts[0]) else {"target": texts[0]}
    strategies = {}
    for text, found in zip(texts, named, strict=True):
        last_word = os.path.basename(os.path.normpath(text)).rpartition(":")[2]
        name, target = found.groups() if found else (os.path.splitext(last_word)[0], text)
        if is_sweep_file(target):
            raise InputError(f"the sweep file {target} must be the only target")
        if name in strategies:
            raise InputError(f"two strategies are called {name}; name each, as in first={target}")
        strategies[name] = {"target": target}
    return {"target": strategies}


def _load(sweep: dict[str, Any]) -> list[Loaded]:
    """Put each target in the place of its name. One that several strategies share is loaded once."""
    holders = list(sweep["target"].values()) if isinstance(sweep["target"], dict) else [sweep]
    loaded = {name: find(name) for name in dict.fromkeys(holder["target"] for holder in holders)}
    for holder in holders:
        holder["target"] = loaded[holder["target"]]
    return list(loaded.values())


def _settings(
    args: argparse.Namespace, operators: Sequence[ops.Operator], parser: Callable[[str], Callable[[str], Any]]
) -> dict[str, Any]:
    if args.extra and len(operators) != 1:
        raise InputError(f"{unknown('option', args.extra[0], args.own_flags)} (a target's parameters go in --set)")
    settings = parse_settings(operators[0], (), args.extra, args.own_flags) if args.extra else {}
    aliases = {alias: name for operator in operators for alias, name in operator.aliases.items()}
    for key, text in _assignments(args.set, "--set").items():
        name = aliases.get(key, key).replace("-", "_")
        if name in settings:
            raise InputError(f"{name} is given twice")
        settings[name] = parser(name)(text)
    return settings


def _owner(sweep: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    """Whose grid `tile` or `row.tile` belongs to, and the parameter's name."""
    strategy, _, name = key.rpartition(".")
    if not strategy:
        return sweep, name.replace("-", "_")
    if not isinstance(sweep["target"], dict):
        _give_strategies_the_target(sweep)
    spelling = {known.lower(): known for known in sweep["target"]}
    if strategy.lower() not in spelling:
        raise InputError(f"{key}: {unknown('strategy', strategy, sweep['target'])}")
    return sweep["target"][spelling[strategy.lower()]], name.replace("-", "_")


def _give_strategies_the_target(sweep: dict[str, Any]) -> None:
    """So that each of one target's named strategies can have a grid of its own."""
    loaded = sweep["target"]
    strategies = sweep.pop("strategies", None) or list(getattr(loaded.value, "strategies", ()))
    defined = strategies if isinstance(strategies, dict) else dict.fromkeys(strategies)
    sweep["target"] = {
        name: {"target": loaded, "params": name if params is None else params} for name, params in defined.items()
    }


def _assignments(texts: Iterable[str], flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            example = "hbm.gb_per_s=707" if flag == "--vary" else "tile=4096"
            raise InputError(f"{flag} takes a name, = and what it is to be, as in {flag} {example}; not {text!r}")
        if name.lower() in map(str.lower, found):
            raise InputError(f"{flag} gives {name} twice")
        found[name] = value
    return found


def _merged(older: dict[str, Any], newer: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in older.items() if name.lower() not in map(str.lower, newer)} | newer
