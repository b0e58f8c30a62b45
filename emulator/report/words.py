"""Figures and pipes in words. Whatever is unknown reads as a dash, never as 0."""

UNKNOWN = "–"

_PIPES = {
    "S": "scalar",
    "V": "vector",
    "M": "cube",
    "MTE1": "L1 to L0",
    "MTE2": "copy in",
    "MTE3": "copy out",
    "FIX": "L0C out",
}


def pipe_role(pipe: str) -> str:
    return _PIPES.get(pipe, pipe)


def pipe_name(pipe: str) -> str:
    return f"the {_PIPES[pipe]} unit" if pipe in ("S", "V", "M") else f"{pipe} ({pipe_role(pipe)})"


def whole(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def figure(value: float | None) -> str:
    """Three significant digits at least."""
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if abs(value) >= 1000 or not value else f"{value:.{1 if abs(value) >= 100 else 2}f}"


def percent(fraction: float | None) -> str:
    if fraction is None:
        return UNKNOWN
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def size(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 1 << power:
            return f"{count / (1 << power):,.1f}".removesuffix(".0") + f" {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
