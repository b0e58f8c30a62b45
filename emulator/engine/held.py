"""Pipes that wait for a flag which has not been set yet.

The scalar unit does not stop at a wait, so the set may still come later in the program. Until it does, the waiting
pipe's records are held back, which keeps the values in an order that the chip could produce. A pipe that waits for
other cores is held in the same way, behind a gate.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ascemu.isa import record
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import Plan, SyncKind, SyncWork


class Stuck(Exception):
    """The scalar unit cannot issue this record until a held pipe goes on."""

    def __init__(self, full: Pipe | None = None) -> None:
        self.full = full  # the pipe whose queue has no room, if that is why


class Gate(NamedTuple):
    """A pipe's wait for other cores."""

    pipe: Pipe
    ready: Callable[[], bool]
    take: Callable[[], bytes]  # once it is ready: passes the rendezvous, and returns the wait's record
    block_until: Callable[[Callable[[], bool]], None]  # lets other cores run


class HeldPipes:
    def __init__(self, plans: Sequence[Plan], auto_sync: bool, depth: int, run: Callable[[bytes], bool]) -> None:
        """`run` executes one record, or returns False for a wait whose flag is clear."""
        self.queues: dict[Pipe, deque[bytes | Gate]] = {}
        self._plans = plans
        self._auto_sync = auto_sync
        self._depth = depth
        self._run = run

    def feed(self, entry: bytes | Gate) -> None:
        """Run or queue an entry. On `Stuck` it has done neither."""
        pipe, kind = (entry.pipe, None) if isinstance(entry, Gate) else self._admit(entry)
        if pipe in self.queues:
            if len(self.queues[pipe]) >= self._depth:
                raise Stuck(pipe)
            self.queues[pipe].append(entry)
        elif not self._attempt(entry):
            self.queues[pipe] = deque([entry])
        elif kind is SyncKind.SET:
            self.release()

    def _admit(self, packed: bytes) -> tuple[Pipe, SyncKind | None]:
        plan = self._plan(packed)
        kind = plan.work.kind if isinstance(plan.work, SyncWork) else None
        if self.queues and (kind is SyncKind.BARRIER_ALL or self._scalar_depends_on_held(packed, plan)):
            raise Stuck
        if (
            plan.unit_flag
            and plan.pipe not in self.queues
            and any(self._plan(each).unit_flag for each in self._records())
        ):
            raise Stuck  # the unit flag is followed in program order
        return plan.pipe, kind

    def _attempt(self, entry: bytes | Gate) -> bool:
        if isinstance(entry, Gate):
            return entry.ready() and self._run(entry.take())
        return self._run(entry)

    def gates(self) -> list[Gate]:
        """Those at which pipes stand."""
        return [queue[0] for queue in self.queues.values() if isinstance(queue[0], Gate)]

    def _records(self) -> list[bytes]:
        return [entry for queue in self.queues.values() for entry in queue if not isinstance(entry, Gate)]

    def waits(self) -> list[tuple[SyncWork, int, int, bool]]:
        """Each held pipe's wait, oldest first: its flag, event id and site, and whether a held record would set it."""
        sets = {self._flag(packed, SyncKind.SET) for packed in self._records()}
        waits = []
        for packed, *_ in self.queues.values():
            assert not isinstance(packed, Gate)
            work, words = self._plan(packed).work, record.LAYOUT.unpack(packed)
            assert isinstance(work, SyncWork)
            waits.append((work, words[record.IMMEDIATE], words[record.SITE], self._flag(packed, SyncKind.WAIT) in sets))
        return waits

    def _flag(self, packed: bytes, kind: SyncKind) -> tuple[int, int, int] | None:
        work = self._plan(packed).work
        if isinstance(work, SyncWork) and work.kind is kind:
            return work.source, work.target, record.LAYOUT.unpack(packed)[record.IMMEDIATE]
        return None

    def _plan(self, packed: bytes) -> Plan:
        return self._plans[record.LAYOUT.unpack(packed)[record.PLAN]]

    def _allocations(self, packed: bytes) -> set[tuple[int, int]]:
        plan, refs = self._plan(packed), record.LAYOUT.unpack(packed)[record.OPERAND :]
        return {(plan.form.operands[a.operand].space, record.region_of(refs[a.operand])) for a in plan.accesses}

    def _scalar_depends_on_held(self, packed: bytes, plan: Plan) -> bool:
        if not self._auto_sync or plan.pipe is not Pipe.S:
            return False
        own = self._allocations(packed)
        return any(own & self._allocations(held) for held in self._records())

    def release(self) -> None:
        moved = True
        while moved:
            moved = False
            for pipe, queue in list(self.queues.items()):
                while queue and self._attempt(queue[0]):
                    queue.popleft()
                    moved = True
                if not queue:
                    del self.queues[pipe]
