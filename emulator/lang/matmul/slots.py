"""Buffers that two pipes hand back and forth."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.sync import SET_FLAG, WAIT_FLAG
from ascemu.isa.machine import Pipe
from ascemu.lang.core import SKIPPED, current
from ascemu.lang.enums import HardEvent
from ascemu.lang.pipe import get_tpipe_ptr


def _flag_plans(source: Pipe, target: Pipe) -> tuple[int, int]:
    """Flags are half of all that Matmul issues, so it keeps the numbers of their plans."""
    core, fields = current(), (source, target, 0, 0)
    if core.launch.insert_sync:
        return SKIPPED, SKIPPED
    return core.plan(SET_FLAG, fields), core.plan(WAIT_FLAG, fields)


class Slots:
    """A ring of buffers that `producer` fills and `consumer` reads, with a flag each way for each buffer."""

    def __init__(self, count: int, producer: Pipe, consumer: Pipe, reserved_ids: Sequence[int] = ()) -> None:
        """`reserved_ids` are ids for the way back that TPipe keeps for Matmul. They are set, and are left so."""
        self._pipe = get_tpipe_ptr()
        filled, freed = HardEvent[f"{producer.name}_{consumer.name}"], HardEvent[f"{consumer.name}_{producer.name}"]
        self._emit = current().emit
        self._set_filled, self._wait_filled = _flag_plans(producer, consumer)
        self._set_freed, self._wait_freed = _flag_plans(consumer, producer)
        self._taken: list[tuple[int, HardEvent]] = []
        self._filled_ids = [self._take(filled) for _ in range(count)]
        self._freed_ids = list(reserved_ids[:count]) or [self._take(freed) for _ in range(count)]
        self._freed, self._preset = freed, bool(reserved_ids)
        self._released = [self._preset] * count
        self._next = 0

    def _take(self, event: HardEvent) -> int:
        self._taken.append((self._pipe.alloc_event_id(event), event))
        return self._taken[-1][0]

    def snapshot(self) -> tuple[Any, ...]:
        plans = self._set_filled, self._wait_filled, self._set_freed, self._wait_freed
        return self._next, tuple(self._released), plans, *self._filled_ids, *self._freed_ids

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        self._next, self._released = snapshot[0], list(snapshot[1])

    def acquire(self) -> int:
        """The next buffer, which the producer may fill once its last contents have been read."""
        slot = self._next
        self._next = (slot + 1) % len(self._released)
        self._reclaim(slot)
        return slot

    def publish(self, slot: int) -> None:
        self._emit(self._set_filled, 0, self._filled_ids[slot])
        self._emit(self._wait_filled, 0, self._filled_ids[slot])

    def release(self, slot: int) -> None:
        """The consumer has read it. If it reads it again, it releases it again."""
        if self._released[slot]:
            self._reclaim(slot)
        self._emit(self._set_freed, 0, self._freed_ids[slot])
        self._released[slot] = True

    def _reclaim(self, slot: int) -> None:
        if self._released[slot]:
            self._emit(self._wait_freed, 0, self._freed_ids[slot])
            self._released[slot] = False

    def close(self) -> None:
        if not self._preset:
            for slot in range(len(self._released)):
                self._reclaim(slot)
        elif self._released:
            event_id = self._pipe.fetch_event_id(self._freed)
            self._emit(self._set_freed, 0, event_id)
            self._emit(self._wait_freed, 0, event_id)
        for event_id, event in self._taken:
            with contextlib.suppress(Fault):  # resetting the TPipe has already taken them back
                self._pipe.release_event_id(event_id, event)
