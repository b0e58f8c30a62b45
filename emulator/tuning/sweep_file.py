"""A sweep written down in TOML or JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import msgspec

from ascemu import files, ops, schema
from ascemu.errors import InputError
from ascemu.tuning.loading import names_file

VERSION = 1


class _Strategy(msgspec.Struct, omit_defaults=True):
    """A strategy with a target of its own."""

    target: str
    grid: dict[str, Any] = {}
    where: str | list[str] = []
    derive: dict[str, str] = {}
    params: str | dict[str, Any] = {}


class _Sweep(msgspec.Struct):
    version: int | None = None
    target: str | None = None
    strategies: list[str] | dict[str, dict[str, Any] | None] | None = None
    grid: dict[str, Any] | None = None
    where: str | list[str] | None = None
    derive: dict[str, str] | None = None
    attributes: dict[str, Any] | None = None
    shape: int | str | list[Any] | None = None
    shapes: str | list[Any] | None = None
    dtype: str | None = None
    dtypes: list[str] | None = None
    chip: str | None = None
    chips: list[str] | None = None
    vary: dict[str, Any] | None = None
    l2: str | None = None
    values: bool | None = None
    timeout: float | None = None
    search: str | None = None
    trials: int | None = None
    seed: int | None = None
    max_loss: float | None = None


def is_sweep_file(target: str) -> bool:
    return target.lower().endswith((".toml", ".json"))


def read_sweep(path: str) -> dict[str, Any]:
    """Its keys, as `compare` and `tune` take them. The files that it names are relative to its own folder."""
    table = files.read_toml(path) if path.lower().endswith(".toml") else files.read_json(path)
    table = files.known_keys(_of_known_version(table, path), _Sweep.__struct_fields__, path)
    decoded = msgspec.structs.asdict(schema.decode(_Sweep, table, path))
    sweep = {key: value for key, value in decoded.items() if value is not None and key != "version"}
    folder = Path(path).parent
    if "target" in sweep:
        sweep["target"] = _beside(folder, sweep["target"])
    else:
        sweep["target"] = _own_targets(sweep.pop("strategies", None), path)
    for name in ("shape", "dtype", "chip"):
        several = sweep.pop(f"{name}s", [])
        given = [*([sweep.pop(name)] if name in sweep else []), *([several] if isinstance(several, str) else several)]
        if given:
            sweep[f"{name}s"] = given
    if "chips" in sweep:
        sweep["chips"] = [str(folder / chip) if chip.lower().endswith(".toml") else chip for chip in sweep["chips"]]
    if "vary" in sweep:
        sweep["vary"] = _dotted(sweep["vary"])
    return sweep | {key: sweep[key].lower() for key in ("l2", "search") if key in sweep}


def _of_known_version(table: Any, path: str) -> Any:
    for key, version in table.items() if isinstance(table, dict) else ():
        if key.lower() == "version" and type(version) is int and version > VERSION:
            raise schema.NewerFormatError(path, version, VERSION)
    return table


def _beside(folder: Path, target: str) -> str:
    """An operator's name wins over a file or a folder of that name."""
    is_path = names_file(target) or (target not in ops.names() and (folder / target).exists())
    return str(folder / target) if is_path else target


def _own_targets(strategies: Any, path: str) -> dict[str, dict[str, Any]]:
    tables = strategies.values() if isinstance(strategies, dict) else ()
    if not any("target" in map(str.lower, table or ()) for table in tables):
        raise InputError(
            f'{path} lacks its target; add one such as target = "add" or target = "my_kernel.py:run", '
            "or give each strategy its own"
        )
    found = {}
    for name, table in strategies.items():
        strategy = schema.decode(_Strategy, table, f"{path}, the strategy {name}")
        found[name] = msgspec.structs.asdict(strategy) | {"target": _beside(Path(path).parent, strategy.target)}
    return found


def _dotted(vary: dict[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted hbm.gb_per_s as a table within a table."""
    flat: dict[str, Any] = {}
    for key, values in vary.items():
        if isinstance(values, dict):
            flat.update({f"{key}.{name}": inner for name, inner in _dotted(values).items()})
        else:
            flat[key] = values
    return flat
