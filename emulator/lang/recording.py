"""Recording what a composite call issues, so that an equal call can issue the same without running its Python.

The caller keys a recording on everything that the call reads, its site included. It holds plan numbers and references,
so it serves only cores of one kind in one launch. With ASCEMU_CHECK_REPLAY=1, each call that could be replayed runs
as well, and the two must issue the same records.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

from ascemu.isa.machine import Space
from ascemu.isa.record import LAYOUT
from ascemu.lang.core import Core
from ascemu.lang.sink import Sink

CHECKING = os.environ.get("ASCEMU_CHECK_REPLAY") == "1"


@dataclass
class Recording:
    """Registers and other state of the language are the caller's to restore."""

    records: list[bytes] = field(default_factory=list)
    reserved: dict[tuple[Space, int, int | None, str, int], int] = field(default_factory=dict)
    replayable: bool = True  # false if the call read a value, or met another core

    def replay(self, core: Core) -> bool:
        """False, with nothing issued, if this core numbers its allocations differently."""
        for arguments, ref in self.reserved.items():
            if core.sink.reserve(*arguments) != ref:
                return False
        core.extend(self.records)
        return True


class _Recorder:
    """A sink that passes everything on. A diagnostic needs no replay, as each is reported once for its site."""

    def __init__(self, sink: Sink, recording: Recording) -> None:
        self._sink, self._recording = sink, recording
        self.warn, self.error, self.bounds = sink.warn, sink.error, sink.bounds

    def run(self, records: bytes) -> None:
        self._recording.records += (records[at : at + LAYOUT.size] for at in range(0, len(records), LAYOUT.size))
        self._sink.run(records)

    def reserve(self, space: Space, start: int, size: int | None, label: str, site: int) -> int:
        ref = self._sink.reserve(space, start, size, label, site)
        self._recording.reserved[space, start, size, label, site] = ref
        return ref

    def __getattr__(self, name: str) -> Any:
        self._recording.replayable = False
        return getattr(self._sink, name)


def record(core: Core, work: Callable[[], object]) -> Recording:
    """Run `work` as usual, and return what it issued."""
    recording, sink = Recording(), core.sink
    core.flush()
    core.sink = cast(Sink, _Recorder(sink, recording))
    try:
        work()
        core.flush()
    finally:
        core.sink = sink
    return recording
