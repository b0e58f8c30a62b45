"""Options that several commands share: the device, and an operator's attributes and tiling options."""

from __future__ import annotations

import argparse
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import ascemu
from ascemu.errors import InputError, unknown
from ascemu.files import known_keys
from ascemu.ops import Operator
from ascemu.ops.values import parse_value
from ascemu.runtime.l2 import L2_STATES

_LIMITS = [field.name for field in fields(ascemu.Limits)]
_SWITCHES = {
    "values": "compute no values, and so check no results: fast, and needs no memory for the tensors",
    "checks": "do not look for races and uninitialised data",
    "timing": "do not count cycles",
    "auto_sync": "model a build without the compiler's automatic synchronisation",
}


def add_device_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("device")
    group.add_argument("--chip", help="a name from `ascemu chips`, or a TOML file (default: 910B1)")
    group.add_argument("--l2", choices=L2_STATES, default="cold", help="L2 at the launch (default: cold)")
    for name, meaning in _SWITCHES.items():
        group.add_argument(f"--no-{name.replace('_', '-')}", dest=name, action="store_false", help=meaning)
    add_limit_option(group)
    group.add_argument("--simpy", action="store_true", help="time with the plain SimPy model: the same cycles, slowly")
    group = parser.add_argument_group("debugging")
    group.add_argument("--eager", action="store_true", help="run each call at once, so a debugger stops on its line")
    group.add_argument("--pdb", action="store_true", help="open pdb on the kernel's line that fails")
    group.add_argument("--trap-nonfinite", action="store_true", help="stop where a NaN or an infinity is first made")


def add_limit_option(group: argparse._ArgumentGroup) -> None:
    names = ", ".join(_LIMITS)
    group.add_argument("--limit", action="append", default=[], metavar="NAME=N", help=f"a launch's bound on {names}")


def parse_limits(assignments: Sequence[str]) -> ascemu.Limits:
    texts = known_keys(
        {name.replace("-", "_"): text for name, text in map(_assignment, assignments)}, _LIMITS, "--limit"
    )
    return ascemu.Limits(**{name: parse_value(text, "int", name) for name, text in texts.items()})


def make_device(args: argparse.Namespace, **settings: Any) -> ascemu.Device:
    if args.chip is not None:  # otherwise a pyasc script may choose it, with config.set_platform
        settings["chip"] = args.chip
    settings |= {"scheduler": "reference" if args.simpy else "compiled", "eager": args.eager}
    settings |= {"pdb": args.pdb or (args.eager and _is_under_pdb()), "trap_nonfinite": args.trap_nonfinite}
    return ascemu.Device(
        l2=args.l2, limits=parse_limits(args.limit), **{name: getattr(args, name) for name in _SWITCHES}, **settings
    )


def _is_under_pdb() -> bool:
    """The command reports a kernel's error itself, so `python -m pdb` would never see it."""
    return any(frame.f_globals.get("__name__") == "bdb" for frame, _ in traceback.walk_stack(None))


def setting_types(operator: Operator) -> dict[str, str]:
    """The type of each keyword that a call takes besides its tensors."""
    attributes = {attribute.name: attribute.type for attribute in operator.prototype.attributes}
    return attributes | {option.name: option.type for option in operator.options}


def parse_settings(
    operator: Operator, assignments: Sequence[str], flags: Sequence[str] = (), other_flags: Iterable[str] = ()
) -> dict[str, Any]:
    """Keywords for a call, from `NAME=VALUE` assignments and from flags such as `--tile 4096` or `--keepdims`.

    `other_flags` are the command's own, offered when a flag is misspelt.
    """
    types = setting_types(operator)
    pairs = [*map(_assignment, assignments), *_flag_pairs(flags)]
    settings: dict[str, Any] = {}
    for spelling, text in pairs:
        name = spelling.removeprefix("--").replace("-", "_")
        name = operator.aliases.get(name, name)
        if name not in types:
            flag_names = [*(f"--{each.replace('_', '-')}" for each in types), *other_flags]
            known = flag_names if spelling.startswith("--") else types
            raise InputError(f"{operator.name}: {unknown('option', spelling, known)}")
        if name in settings:
            raise InputError(f"{name} is given twice")
        if text is None and types[name] != "bool":
            raise InputError(f"{spelling} needs a value")
        settings[name] = True if text is None else parse_value(text, types[name], name)
    return settings


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} must be NAME=VALUE")
    return name.strip(), value


def _flag_pairs(words: Sequence[str]) -> list[tuple[str, str | None]]:
    pairs: list[tuple[str, str | None]] = []
    for word in words:
        if word.startswith("--"):
            pairs.append(_assignment(word) if "=" in word else (word, None))
        elif pairs and pairs[-1][1] is None:
            pairs[-1] = (pairs[-1][0], word)
        else:
            raise InputError(f"unexpected argument {word!r}; give files with --input, and settings as in --tile 4096")
    return pairs
