"""The pool of event ids from which queues take their flags."""

from __future__ import annotations

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.lang.enums import HardEvent

ALL_TAKEN = (1 << EVENT_IDS) - 1
# Queues take and release ids so often that both are tables, indexed by the set of taken ids. The first gives the lowest
# free id and the set with it, and has no entry for ALL_TAKEN. The second has a table for each id.
TAKING = [(((taken + 1) & ~taken).bit_length() - 1, taken | (taken + 1)) for taken in range(ALL_TAKEN)]
RELEASING = [[taken & ~(1 << number) for taken in range(ALL_TAKEN + 1)] for number in range(EVENT_IDS)]


class EventIds:
    """The ids of one event type. `taken` has a bit for each."""

    __slots__ = ("event", "taken")

    def __init__(self, event: HardEvent, taken: int = 0) -> None:
        self.event = event
        self.taken = taken

    def lowest(self) -> int:
        if self.taken == ALL_TAKEN:
            raise self.exhausted()
        return TAKING[self.taken][0]

    def take(self) -> int:
        event_id = self.lowest()
        self.taken |= 1 << event_id
        return event_id

    def exhausted(self) -> Fault:
        return Fault(
            "deadlock",
            f"all {EVENT_IDS} ids of the event {self.event.name} are in use, so the chip would hang. A freed queue "
            f"buffer holds one until it is allocated again: use at most {EVENT_IDS} buffers a position, call "
            "free_all_event on queues that are done, and release the ids taken with alloc_event_id",
        )
