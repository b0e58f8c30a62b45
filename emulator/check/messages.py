"""Words for the hazards between two accesses."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from ascemu.check import replay
from ascemu.engine.finding import Finding
from ascemu.isa.instructions.scalar import CACHE_LINE_BYTES
from ascemu.isa.machine import CoreKind, Pipe
from ascemu.isa.trace import CoreId

_FLUSH = "data_cache_clean_and_invalid"


@dataclass(frozen=True)
class Side:
    """One of the two accesses."""

    core_id: CoreId
    pipe: Pipe
    site: int
    writes: bool

    @property
    def who(self) -> str:
        return f"{self.core_id} {self.pipe.name}"

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"


def _finding(code: str, message: str, earlier: Side, later: Side) -> Finding:
    sites = (
        (later.site, f"{later.who} {later.verb} here"),
        (earlier.site, f"{earlier.who} {earlier.verb} here, earlier"),
    )
    return Finding(code, message, later.core_id, later.pipe, sites)


def race(earlier: Side, later: Side, where: str, has_event: Callable[[Pipe, Pipe], bool]) -> Finding:
    hazard = f"{'write' if later.writes else 'read'}-after-{'write' if earlier.writes else 'read'}"
    first = "write" if earlier.writes else "read"
    if earlier.core_id.group == later.core_id.group and earlier.core_id.kind is not later.core_id.kind:
        mend = f"set a cross-core flag on {earlier.who} after the {first}, and wait for it on {later.who}"
    elif earlier.core_id != later.core_id:
        mend = "give each core its own bytes, or order the cores with sync_all or a cross-core flag"
        if earlier.writes and later.writes:
            mend += ", or make both writes atomic"
    elif earlier.pipe is later.pipe:
        mend = f"a pipe's instructions overlap in time, so add pipe_barrier(PipeID.PIPE_{later.pipe.name}) between them"
    elif has_event(earlier.pipe, later.pipe):
        event = f"HardEvent.{earlier.pipe.name}_{later.pipe.name}"
        mend = f"add set_flag({event}, id) after the {first} and wait_flag({event}, id) before this access"
    else:
        mend = "add pipe_barrier(PipeID.PIPE_ALL) between them"
    if earlier.core_id == later.core_id and later.core_id.kind is CoreKind.AIC and Pipe.S in (earlier.pipe, later.pipe):
        mend += " (auto-sync does nothing on a cube core)"
    unordered = f"{later.who} {later.verb} them, but nothing orders that after {earlier.who}'s {first}"
    finding = _finding("race", f"{hazard} on {where}: {unordered}; {mend}", earlier, later)
    # The vendor asks for this barrier on MTE2 and MTE3 only, and its own samples load L0 twice without one.
    reloads = (
        earlier.core_id == later.core_id and earlier.pipe is later.pipe is Pipe.MTE1 and earlier.writes and later.writes
    )
    return dataclasses.replace(finding, harmless=reloads)


def harmless(race: Finding, advice: str = "a mixed launch needs only half as many blocks") -> Finding:
    note = f"The cores write the same values, so the result is right, but {advice}"
    return dataclasses.replace(race, message=f"{race.message}. {note}", harmless=True)


def stale_cache(verdict: int, earlier: Side, later: Side, where: str) -> Finding:
    if verdict == replay.UNFLUSHED:
        message = (
            f"{later.who} {later.verb} {where}, but {earlier.core_id}'s set_value may still be in its data cache, "
            f"which no barrier flushes; call {_FLUSH} after the store and before the synchronisation, or "
            "store with data_copy"
        )
    elif verdict == replay.STALE_READ:
        message = (
            f"{later.who} reads {where} from a cache line that it fetched before {earlier.who}'s write was done; "
            f"call {_FLUSH} after the synchronisation and before get_value"
        )
    else:
        message = (
            f"{earlier.who} and {later.who} both write the {CACHE_LINE_BYTES}-byte cache line that holds {where}. "
            f"set_value writes back the whole line, so one undoes the other; keep them {CACHE_LINE_BYTES} bytes apart, "
            "or store with data_copy_pad"
        )
    return _finding("stale-cache", message, earlier, later)
