"""Buffers that two pipes hand back and forth."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ascemu.isa.fault import Fault
from ascemu.isa.machine import Pipe
from ascemu.lang.enums import HardEvent
from ascemu.lang.flags import set_flag, wait_flag
from ascemu.lang.pipe import get_tpipe_ptr


class Slots:
    """A ring of buffers that `producer` fills and `consumer` reads, with a flag each way for each buffer."""

    def __init__(self, count: int, producer: Pipe, consumer: Pipe, reserved_ids: Sequence[int] = ()) -> None:
        """`reserved_ids` are ids for the way back that TPipe keeps for Matmul."""
        self._pipe = get_tpipe_ptr()
        self._filled = HardEvent[f"{producer.name}_{consumer.name}"]
        self._freed = HardEvent[f"{consumer.name}_{producer.name}"]
        self._taken: list[tuple[int, HardEvent]] = []
        self._filled_ids = [self._take(self._filled) for _ in range(count)]
        self._freed_ids = list(reserved_ids[:count]) or [self._take(self._freed) for _ in range(count)]
        self._released = [False] * count
        self._next = 0

    def _take(self, event: HardEvent) -> int:
        self._taken.append((self._pipe.alloc_event_id(event), event))
        return self._taken[-1][0]

    def acquire(self) -> int:
        """The next buffer, which the producer may fill once its last contents have been read."""
        slot = self._next
        self._next = (slot + 1) % len(self._released)
        self._reclaim(slot)
        return slot

    def publish(self, slot: int) -> None:
        set_flag(self._filled, self._filled_ids[slot])
        wait_flag(self._filled, self._filled_ids[slot])

    def release(self, slot: int) -> None:
        """The consumer has read it. If it reads it again, it releases it again."""
        self._reclaim(slot)
        set_flag(self._freed, self._freed_ids[slot])
        self._released[slot] = True

    def _reclaim(self, slot: int) -> None:
        if self._released[slot]:
            wait_flag(self._freed, self._freed_ids[slot])
            self._released[slot] = False

    def close(self) -> None:
        for slot in range(len(self._released)):
            self._reclaim(slot)
        for event_id, event in self._taken:
            with contextlib.suppress(Fault):  # resetting the TPipe has already taken them back
                self._pipe.release_event_id(event_id, event)


def hand_over(event: HardEvent) -> None:
    """Make the event's target pipe wait for all that its source pipe has been given."""
    event_id = get_tpipe_ptr().fetch_event_id(event)
    set_flag(event, event_id)
    wait_flag(event, event_id)
