"""Orderings between cores. Cross-core flags, SyncAll and IBSet all reduce to: some cores signal, then some may pass."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from ascemu.isa.machine import CoreKind
from ascemu.isa.trace import CoreId


@dataclass
class Meeting:
    number: int
    flag: Hashable
    signallers: Sequence[CoreId]
    waiters: Sequence[CoreId]
    arrived: dict[CoreId, int] = field(default_factory=dict)  # with the site of each signal


class Rendezvous:
    def __init__(self) -> None:
        self.needed: list[int] = []  # signals for each rendezvous, by number
        self._signals: Counter[tuple[Hashable, CoreId]] = Counter()
        self._open: dict[tuple[Hashable, int], Meeting] = {}
        self._complete: defaultdict[tuple[Hashable, CoreId | None], deque[Meeting]] = defaultdict(deque)

    def number(self, signals: int) -> int:
        """A new rendezvous that `signals` signals complete."""
        self.needed.append(signals)
        return len(self.needed) - 1

    def signal(
        self,
        key: tuple[Hashable, ...],
        core_id: CoreId,
        signallers: Sequence[CoreId],
        waiters: Sequence[CoreId],
        site: int,
    ) -> Meeting:
        """A core's n-th signal on a key meets the other signallers' n-th."""
        turn = (key, self._signals[key, core_id])
        self._signals[key, core_id] += 1
        if turn not in self._open:
            self._open[turn] = Meeting(self.number(len(signallers)), key[0], signallers, waiters)
        meeting = self._open[turn]
        meeting.arrived[core_id] = site
        if len(meeting.arrived) == self.needed[meeting.number]:
            del self._open[turn]
            for waiter in meeting.waiters or (None,):
                self._complete[meeting.flag, waiter].append(meeting)
        return meeting

    def _queue(self, flag: Hashable, core_id: CoreId | None) -> deque[Meeting] | None:
        return self._complete.get((flag, core_id)) or self._complete.get((flag, None))

    def pending(self, flag: Hashable, core_id: CoreId | None) -> int:
        return len(self._queue(flag, core_id) or ())

    def take(self, flag: Hashable, core_id: CoreId) -> Meeting:
        return (self._queue(flag, core_id) or deque()).popleft()

    def absentees(self, flag: Hashable, core_id: CoreId) -> str:
        """Who has signalled the flag that a core waits for and who has not, as the end of a sentence."""
        for meeting in self._open.values():
            if meeting.flag == flag and core_id in meeting.waiters:
                missing = [each for each in meeting.signallers if each not in meeting.arrived]
                return f" (arrived: {core_names(meeting.arrived)}; never arrived: {core_names(missing)})"
        return ", which no core has set"

    def never_awaited(self) -> Iterable[Meeting]:
        yield from self._open.values()
        yield from (queue[0] for queue in self._complete.values() if queue)


def core_names(core_ids: Iterable[CoreId]) -> str:
    """`AIC0, AIV0-3, AIV7`."""
    runs: list[tuple[CoreKind, int, int]] = []
    for kind, index in sorted((core_id.kind, core_id.block_idx) for core_id in core_ids):
        if runs and runs[-1][0] is kind and runs[-1][2] == index - 1:
            runs[-1] = (kind, runs[-1][1], index)
        else:
            runs.append((kind, index, index))
    return ", ".join(f"{kind.name}{first}" + (f"-{last}" if last > first else "") for kind, first, last in runs)
