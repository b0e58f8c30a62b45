"""Finding, reading and checking chip files."""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ascemu import files
from ascemu.chips.chip import ORIGINS, Chip, Figure
from ascemu.chips.schema import FORMAT, PARAMETERS, checked
from ascemu.errors import InputError
from ascemu.isa.machine import Arch

BUILT_IN = Path(__file__).parent / "data"
DEFAULT = "910B1"
_ENTRY_KEYS = ("value", *ORIGINS)
_SECTIONS = tuple(dict.fromkeys(key.partition(".")[0] for key in PARAMETERS))
_LONGEST_CHAIN = 16
# A family's name stands for one of its members.
_FAMILIES = {"910b": "910B1", "a2": "910B1", "a3": "910_9392", "910c": "910_9392", "91093": "910_9392"}
_FAMILIES |= {"310p": "310P3", "950": "950PR_9589", "950pr": "950PR_9589"}


class _Header(msgspec.Struct):
    """What a chip file says besides its figures."""

    format: int = FORMAT
    name: str = ""
    description: str = ""
    extends: str | None = None
    arch: Arch | None = None
    calibrated: bool | None = None


@cache
def chip_names() -> tuple[str, ...]:
    """The built-in chips, the default first."""
    names = (path.stem for path in BUILT_IN.glob("*.toml"))
    return tuple(sorted(names, key=lambda name: (not name.startswith("910"), name)))


def load_chip(chip: Any = DEFAULT) -> Chip:
    """A built-in chip by any usual spelling of its name (also pyasc's `Platform`), or the chip in a TOML file."""
    if isinstance(chip, Chip):
        return chip
    chip = getattr(chip, "value", chip)
    if not isinstance(chip, str | os.PathLike):
        raise InputError(f"a chip is a name or the path of a TOML file, not {chip!r}")
    return _load(os.fspath(chip), Path(), ())


@lru_cache(maxsize=256)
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
    header, given = _parse(path)
    base = None if header.extends is None else _load(header.extends, path.parent, (*chain, path))
    if base is None:
        missing = [key for key, rule in PARAMETERS.items() if key not in given and not rule.optional]
        if missing or header.arch is None:
            listed = ", ".join(missing[:3] or ["arch"]) + (f" and {len(missing) - 3} more" if len(missing) > 3 else "")
            raise InputError(f'{path} lacks {listed}; give them, or take them from a chip with extends = "910B1"')
        arch = header.arch
        inherited = {} if len(given) == len(PARAMETERS) else _borrowed(_built_in(DEFAULT))
    else:
        arch = header.arch or base.arch
        inherited = dict(base.figures) if arch is base.arch else _borrowed(base)
    figures = inherited | given
    calibrated = header.calibrated
    if calibrated is None:  # a file that changes figures has not been calibrated unless it says so
        calibrated = base is not None and base.calibrated and figures == base.figures
    return Chip(header.name or path.stem, arch, calibrated, header.description, figures)


def _borrowed(chip: Chip) -> dict[str, Figure]:
    """What was documented or measured for one chip is only an assumption about a chip of another design."""
    return {key: Figure(figure.value, "assumed", f"as {chip.name}") for key, figure in chip.figures.items()}


def _parse(path: Path) -> tuple[_Header, dict[str, Figure]]:
    table = files.read_toml(path)
    version = next((value for key, value in table.items() if key.lower() == "format"), FORMAT)
    if type(version) is not int:
        raise InputError(f"{path}: format must be a whole number without quotes, not {version!r}")
    if not 1 <= version <= FORMAT:
        raise InputError(
            f"{path} has format {version!r}, but this ascemu reads format {FORMAT}; a newer one may read it"
        )
    table = files.known_keys(table, (*_Header.__struct_fields__, *_SECTIONS), str(path))
    try:
        header = msgspec.convert(table, _Header)
    except msgspec.ValidationError as error:
        architectures = f"; the architectures are {', '.join(str(each.value) for each in Arch)}"
        raise InputError(f"{path}: {error}{architectures if '$.arch' in str(error) else ''}") from None
    figures = {}
    for section in _SECTIONS:
        names = [key.partition(".")[2] for key in PARAMETERS if key.startswith(f"{section}.")]
        for name, entry in files.known_keys(table.get(section, {}), names, f"{path}, [{section}]").items():
            figures[f"{section}.{name}"] = _figure(f"{section}.{name}", entry, path)
    return header, figures


def _figure(key: str, entry: Any, path: Path) -> Figure:
    """`entry` is a number, or a table such as `{ value = 24, documented = "where" }`."""
    entry = files.known_keys(entry if isinstance(entry, dict) else {"value": entry}, _ENTRY_KEYS, f"{path}, {key}")
    value = entry.pop("value", None)
    if value is None or len(entry) > 1 or not all(isinstance(each, str) for each in entry.values()):
        raise InputError(f'{path}: write {key} as a number, or as {{ value = 1, measured = "where and how" }}')
    origin, source = next(iter(entry.items()), ("assumed", f"given in {path.name}"))
    try:
        return Figure(checked(key, value), origin, source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
