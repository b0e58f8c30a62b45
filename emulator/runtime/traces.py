"""The traces of a series of launches, for a caller who must know what they wrote. A report may let its own go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from ascemu.isa.trace import Trace

_keepers: ContextVar[tuple[list[Trace], ...]] = ContextVar("ascemu traces", default=())


@contextlib.contextmanager
def keep_traces() -> Iterator[list[Trace]]:
    traces: list[Trace] = []
    token = _keepers.set((*_keepers.get(), traces))
    try:
        yield traces
    finally:
        _keepers.reset(token)


def offer_trace(trace: Trace) -> None:
    for traces in _keepers.get():
        traces.append(trace)
