"""Finding, reading and checking chip files."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from ascemu import files
from ascemu.chips.chip import ORIGINS, Chip, Figure
from ascemu.chips.schema import FORMAT, PARAMETERS
from ascemu.errors import InputError
from ascemu.isa.machine import Arch

BUILT_IN = Path(__file__).parent / "data"
_HEADER = {"format": int, "name": str, "extends": str, "arch": int, "calibrated": bool, "description": str}
_SECTIONS = tuple(dict.fromkeys(key.partition(".")[0] for key in PARAMETERS))
_LONGEST_CHAIN = 16
# A family's name stands for one of its members.
_FAMILIES = {"910b": "910B1", "a2": "910B1", "a3": "910_9392", "910c": "910_9392", "91093": "910_9392"}
_FAMILIES |= {"310p": "310P3", "950": "950PR_9589", "950pr": "950PR_9589"}


@cache
def chip_names() -> tuple[str, ...]:
    """The built-in chips, the default first."""
    names = (path.stem for path in BUILT_IN.glob("*.toml"))
    return tuple(sorted(names, key=lambda name: (not name.startswith("910"), name)))


def load_chip(chip: Any = "910B1") -> Chip:
    """A built-in chip by any usual spelling of its name (also pyasc's `Platform`), or the chip in a TOML file."""
    if isinstance(chip, Chip):
        return chip
    chip = getattr(chip, "value", chip)
    if not isinstance(chip, str | os.PathLike):
        raise InputError(f"a chip is a name or the path of a TOML file, not {chip!r}")
    return _load(os.fspath(chip), Path(), ())


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower()).removeprefix("ascend").removeprefix("atlas")


@cache
def _spellings() -> dict[str, str]:
    return _FAMILIES | {_plain(name): name for name in chip_names()}


@cache
def _built_in(name: str) -> Chip:
    return _read(BUILT_IN / f"{name}.toml", ())


def _load(name: str, folder: Path, chain: tuple[Path, ...]) -> Chip:
    if built_in := _spellings().get(_plain(name)):
        return _built_in(built_in)
    if name.lower().endswith(".toml") or os.sep in name or os.path.isfile(folder / name):
        return _read(folder / os.path.expanduser(name), chain)
    where = f"{chain[-1]}: extends an " if chain else ""
    raise InputError(
        f"{where}unknown chip {name!r}; the chips are {', '.join(chip_names())}, or give the path of a TOML file"
    )


def _read(path: Path, chain: tuple[Path, ...]) -> Chip:
    if path in chain or len(chain) >= _LONGEST_CHAIN:
        raise InputError(f"{chain[0]}: `extends` goes round in a circle, or through more than {_LONGEST_CHAIN} files")
    table = files.read_toml(path)
    version = next((value for key, value in table.items() if key.lower() == "format"), FORMAT)
    if type(version) is not int or not 1 <= version <= FORMAT:
        raise InputError(
            f"{path} has format {version!r}, but this ascemu reads format {FORMAT}; a newer one may read it"
        )
    table = files.known_keys(table, (*_HEADER, *_SECTIONS), str(path))
    for key, kind in _HEADER.items():
        if key in table and type(table[key]) is not kind:
            wanted = {int: "a whole number", str: "text in quotes", bool: "true or false"}[kind]
            raise InputError(f"{path}: {key} must be {wanted}, not {table[key]!r}")

    base = _load(table["extends"], path.parent, (*chain, path)) if "extends" in table else None
    figures = {**(base.figures if base else {}), **_figures(table, path)}
    missing = [key for key in PARAMETERS if key not in figures] + ([] if base or "arch" in table else ["arch"])
    if missing:
        listed = ", ".join(missing[:3]) + (f" and {len(missing) - 3} more" if len(missing) > 3 else "")
        raise InputError(f'{path} lacks {listed}; give them, or take them from a chip with extends = "910B1"')
    arch = table.get("arch", base.arch if base else None)
    if arch not in list(Arch):
        raise InputError(f"{path}: arch is {arch}, but must be one of {', '.join(str(int(each)) for each in Arch)}")
    # A file that changes figures has not been calibrated unless it says so.
    calibrated = table.get("calibrated", base is not None and base.calibrated and figures == base.figures)
    return Chip(table.get("name", path.stem), Arch(arch), calibrated, table.get("description", ""), figures)


def _figures(table: dict[str, Any], path: Path) -> dict[str, Figure]:
    figures = {}
    for section in _SECTIONS:
        names = [key.partition(".")[2] for key in PARAMETERS if key.startswith(f"{section}.")]
        for name, entry in files.known_keys(table.get(section, {}), names, f"{path}, [{section}]").items():
            figures[f"{section}.{name}"] = _figure(f"{section}.{name}", entry, path)
    return figures


def _figure(key: str, entry: Any, path: Path) -> Figure:
    """`entry` is a number, or a table such as `{ value = 24, documented = "where" }`."""
    value, origin, source = entry, "assumed", f"given in {path.name}"
    if isinstance(entry, dict):
        entry = files.known_keys(entry, ("value", *ORIGINS), f"{path}, {key}")
        value = entry.pop("value", None)
        if value is None or len(entry) > 1 or not all(isinstance(each, str) for each in entry.values()):
            raise InputError(f'{path}: write {key} as a number, or as {{ value = 1, measured = "where and how" }}')
        origin, source = next(iter(entry.items()), (origin, source))
    rule = PARAMETERS[key]
    if type(value) not in (int, float):
        raise InputError(f"{path}: {key} ({rule.meaning}) must be a number, not {value!r}")
    if not rule.low <= value <= rule.high:
        raise InputError(f"{path}: {key} ({rule.meaning}) is {value}, but must be from {rule.low} to {rule.high}")
    if rule.multiple and value % rule.multiple:
        wanted = "a whole number" if rule.multiple == 1 else f"a multiple of {rule.multiple}"
        raise InputError(f"{path}: {key} ({rule.meaning}) is {value}, but must be {wanted}")
    if rule.power_of_two and int(value).bit_count() != 1:
        raise InputError(f"{path}: {key} ({rule.meaning}) is {value}, but must be a power of two")
    return Figure(int(value) if rule.multiple else value, origin, source)
