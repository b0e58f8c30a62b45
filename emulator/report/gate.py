"""What `ascemu diff --fail-above` and the pytest baselines share: the limit, and the settings that must be alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from ascemu.errors import InputError
from ascemu.report.data import ReportData


def parse_percent(text: str) -> float:
    """From "5" or "5%"."""
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise InputError(f"the limit must be a percentage of 0 or more, such as 5 or 2.5%, not {text!r}")
    return percent


def is_above(change: float, percent: float) -> bool:
    """A change of exactly the limit passes, whatever the division's last bit."""
    return round(100 * change, 9) > percent


def settings_of(reports: Iterable[ReportData]) -> dict[str, str]:
    """What decides a time besides the kernel and its tiling: the chip, the device's settings, and the problem."""
    values: dict[str, dict[str, None]] = {}
    for report in reports:
        found = {"chip": report.chip, "clock_mhz": f"{report.clock_mhz:g}", **report.settings}
        if call := report.call:
            found |= {f"{call.name}'s {name}": text for name, text in (call.tensors | call.attributes).items()}
        else:
            arrays = {name: text for name, text in report.arguments.items() if text.endswith("]")}
            found |= {f"{report.kernel}'s {name}": text for name, text in arrays.items()}
        for name, value in found.items():
            values.setdefault(name, {})[str(value)] = None
    return {name: " and ".join(sorted(texts)) for name, texts in values.items()}


def differences(a: Mapping[str, str], b: Mapping[str, str], in_a: str, in_b: str) -> list[str]:
    """A setting that one side does not record is not known to differ."""
    return [f"{name} is {a[name]} {in_a} and {b[name]} {in_b}" for name in a if a[name] != b.get(name, a[name])]
