"""The pool of event ids from which queues take their flags."""

from __future__ import annotations

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.lang.enums import HardEvent

ALL_TAKEN = (1 << EVENT_IDS) - 1
# The lowest free id for each set of taken ones; EVENT_IDS when there is none.
LOWEST_FREE = [
    next((number for number in range(EVENT_IDS) if not taken >> number & 1), EVENT_IDS)
    for taken in range(ALL_TAKEN + 1)
]

WITHOUT = [[taken & ~(1 << number) for taken in range(ALL_TAKEN + 1)] for number in range(EVENT_IDS)]  # by id, then set
WITH_LOWEST = [taken | taken + 1 for taken in range(ALL_TAKEN + 1)]


class EventIds:
    """The ids of one event type. `taken` has a bit for each."""

    __slots__ = ("event", "taken")

    def __init__(self, event: HardEvent, taken: int = 0) -> None:
        self.event = event
        self.taken = taken

    def lowest(self) -> int:
        event_id = LOWEST_FREE[self.taken]
        if event_id == EVENT_IDS:
            raise Fault(
                "deadlock",
                f"all {EVENT_IDS} ids of the event {self.event.name} are in use, so the chip would hang. A freed queue "
                f"buffer holds one until it is allocated again: use at most {EVENT_IDS} buffers a position, call "
                "free_all_event on queues that are done, and release the ids taken with alloc_event_id",
            )
        return event_id

    def take(self) -> int:
        event_id = self.lowest()
        self.taken |= 1 << event_id
        return event_id
