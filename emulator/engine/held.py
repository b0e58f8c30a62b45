"""Pipes that wait for a flag which has not been set yet.

The scalar unit does not stop at a wait, so the set may still come later in the program. Until it does, the waiting
pipe's records are held back, which keeps the values in an order that the chip could produce.
"""

from collections import deque
from collections.abc import Callable, Sequence

from ascemu.isa import record
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import Plan, SyncKind, SyncWork


class Stuck(Exception):
    """The scalar unit can issue nothing more, so the held pipes will wait for ever."""

    def __init__(self, full: Pipe | None = None) -> None:
        self.full = full  # the pipe whose queue has no room, if that is why


class HeldPipes:
    def __init__(self, plans: Sequence[Plan], auto_sync: bool, depth: int, run: Callable[[bytes], bool]) -> None:
        """`run` executes one record, or returns False for a wait whose flag is clear."""
        self.queues: dict[Pipe, deque[bytes]] = {}
        self._plans = plans
        self._auto_sync = auto_sync
        self._depth = depth
        self._run = run

    def feed(self, packed: bytes) -> None:
        plan = self._plan(packed)
        kind = plan.work.kind if isinstance(plan.work, SyncWork) else None
        if self.queues and (kind is SyncKind.BARRIER_ALL or self._scalar_depends_on_held(packed, plan)):
            raise Stuck
        if plan.pipe in self.queues:
            self.queues[plan.pipe].append(packed)
            if kind is SyncKind.SIGNAL:
                raise Stuck
            if len(self.queues[plan.pipe]) > self._depth:
                raise Stuck(plan.pipe)
        elif not self._run(packed):
            self.queues[plan.pipe] = deque([packed])
            if plan.pipe is Pipe.S:
                raise Stuck
        elif kind is SyncKind.SET:
            self._release()

    def waits(self) -> list[tuple[SyncWork, int, int, bool]]:
        """Each held pipe's wait, oldest first: its flag, event id and site, and whether a held record would set it."""
        sets = {self._flag(packed, SyncKind.SET) for queue in self.queues.values() for packed in queue}
        waits = []
        for queue in self.queues.values():
            work, words = self._plan(queue[0]).work, record.LAYOUT.unpack(queue[0])
            assert isinstance(work, SyncWork)
            waits.append(
                (work, words[record.IMMEDIATE], words[record.SITE], self._flag(queue[0], SyncKind.WAIT) in sets)
            )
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
        return any(own & self._allocations(held) for queue in self.queues.values() for held in queue)

    def _release(self) -> None:
        moved = True
        while moved:
            moved = False
            for pipe, queue in list(self.queues.items()):
                while queue and self._run(queue[0]):
                    queue.popleft()
                    moved = True
                if not queue:
                    del self.queues[pipe]
