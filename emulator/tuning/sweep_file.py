"""A sweep written down in TOML or JSON."""

from __future__ import annotations

import reprlib
from pathlib import Path
from typing import Any

from ascemu import files
from ascemu.errors import InputError
from ascemu.schema import NewerFormatError
from ascemu.tuning.targets import names_file

VERSION = 1
_WANTED = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}
_KEYS: dict[str, tuple[type, ...]] = {
    "version": (int,),
    "target": (str,),
    "shape": (int, str, list),
    "shapes": (list,),
    "dtype": (str,),
    "attributes": (dict,),
    "grid": (dict,),
    "strategies": (list, dict),
    "chip": (str,),
    "l2": (str,),
    "values": (bool,),
    "search": (str,),
    "trials": (int,),
    "seed": (int,),
}


def is_sweep_file(target: str) -> bool:
    return target.lower().endswith((".toml", ".json"))


def read_sweep(path: str) -> dict[str, Any]:
    """Its keys, checked. The files that it names are relative to its own folder."""
    table = files.read_toml(path) if path.lower().endswith(".toml") else files.read_json(path)
    for key, version in table.items() if isinstance(table, dict) else ():
        if key.lower() == "version" and type(version) is int and version > VERSION:
            raise NewerFormatError(path, version, VERSION)
    sweep = files.known_keys(table, _KEYS, path)
    for key, value in sweep.items():
        if type(value) not in _KEYS[key]:
            wanted = " or ".join(_WANTED[kind] for kind in _KEYS[key])
            raise InputError(f"{path}: {key} must be {wanted}, not {reprlib.repr(value)}")
    if "target" not in sweep:
        raise InputError(f'{path} lacks its target; add one such as target = "add" or target = "my_kernel.py:run"')
    sweep.pop("version", None)
    if names_file(sweep["target"]):
        sweep["target"] = str(Path(path).parent / sweep["target"])
    if sweep.get("chip", "").lower().endswith(".toml"):
        sweep["chip"] = str(Path(path).parent / sweep["chip"])
    return sweep | {key: sweep[key].lower() for key in ("l2", "search") if key in sweep}
