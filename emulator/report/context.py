"""What was launched, and whether its result was right. These names too are keys of a report's JSON."""

from __future__ import annotations

import dataclasses
import enum
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascemu.report.model import Count

_LONGEST_SEQUENCE = 8
_LONGEST_TEXT = 200
_MOST_MEMBERS = 40
_DEEPEST = 2


@dataclass(frozen=True)
class OperatorCall:
    """The call of an operator that made a launch. Values are text, such as "float16[8, 2048]"."""

    name: str
    tensors: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    tiling: dict[str, str] = field(default_factory=dict)
    launch: Count = 0  # how many launches the same call made before this one


@dataclass(frozen=True)
class Verdict:
    """`reason` says what the result was checked against, or why it failed."""

    passed: bool
    reason: str


def fields_as_text(value: Any, depth: int = _DEEPEST) -> dict[str, str]:
    """The members of a dataclass or a mapping, in brief. Anything else has none."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if not isinstance(value, Mapping):
        return {}
    return {str(name): _as_text(member, depth) for name, member in value.items()}


def _as_text(value: Any, depth: int) -> str:
    """It is the same on every run, which the address in an object's repr would not be."""
    if isinstance(value, enum.Enum):
        return str(value.name)
    if isinstance(value, numbers.Number | np.generic | str | None):
        return str(value) if len(str(value)) <= _LONGEST_TEXT else f"{str(value)[:_LONGEST_TEXT]}…"
    if isinstance(getattr(value, "shape", None), tuple) and hasattr(value, "dtype"):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if depth and isinstance(value, list | tuple):
        return _listed([_as_text(each, depth - 1) for each in value[:_LONGEST_SEQUENCE]], len(value))
    if depth and (members := fields_as_text(value, depth - 1)):
        return _listed([f"{name}={text}" for name, text in members.items()][:_MOST_MEMBERS], len(members))
    name = getattr(value, "name", getattr(value, "__name__", None))
    return name if isinstance(name, str) else type(value).__name__


def _listed(texts: list[str], count: int) -> str:
    more = f", and {count - len(texts):,} more" if count > len(texts) else ""
    return f"({', '.join(texts)}{more})"


def verdict_of_run(run: Any) -> Verdict | None:
    """From the `run` key of what `ascemu run --json` saves. None if nothing was checked."""
    if not isinstance(run, Mapping) or not isinstance(run.get("passed"), bool):
        return None
    checks = run.get("checks")
    checks = [each for each in checks if isinstance(each, Mapping)] if isinstance(checks, list) else []
    names = " and ".join(dict.fromkeys(str(c.get("against")) for c in checks if c.get("passed") == run["passed"]))
    if isinstance(error := run.get("error"), Mapping):
        return Verdict(False, str(error.get("message")))
    if names:
        return Verdict(run["passed"], f"against {names}")
    return Verdict(True, "the program ended without an error") if run["passed"] else Verdict(False, "the run failed")


def call_of_run(run: Any) -> OperatorCall | None:
    """From the same key, for a report that was stored without its own `call`."""
    if not isinstance(run, Mapping) or not isinstance(run.get("operator"), str):
        return None
    inputs, outputs, settings, tiling = (
        fields_as_text(run.get(key)) for key in ("inputs", "outputs", "settings", "tiling")
    )
    return OperatorCall(run["operator"], inputs | outputs, settings, tiling)
