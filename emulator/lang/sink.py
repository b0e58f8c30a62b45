"""What the kernel language needs from whoever runs it. The runtime provides one sink for each core."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import OperandType
from ascemu.isa.trace import CoreId


class Sink(Protocol):
    """Every method but `run` and `reserve` expects the core's pending records to have been run."""

    def run(self, records: bytes) -> None:
        """Execute a batch of records."""

    def warn(self, code: str, message: str, site: int) -> None: ...

    def error(self, code: str, message: str, site: int) -> None: ...

    def reserve(self, space: Space, start: int, size: int | None, label: str, site: int) -> int:
        """Declare an on-chip allocation and return a reference to its start. None reaches to the memory's end."""

    def bounds(self, space: Space, ref: int) -> tuple[int, int]:
        """The first address of the allocation behind a reference, and one past its last."""

    def has_written(self, ref: int) -> bool:
        """Whether the launch has written the array in GM behind a reference."""

    def allocate_global(self, key: Hashable, size: int) -> int:
        """A reference to zeroed GM that the launch owns. All cores that give the same key share it."""

    def load(self, operand: OperandType, ref: int, cached: bool, site: int) -> int:
        """The bits that the scalar load just run has read."""

    def store(self, operand: OperandType, ref: int, bits: int, cached: bool) -> None:
        """Complete the scalar store to GM just run."""

    def flush_cache(self, ref: int | None) -> None:
        """Write back and drop the data cache's line at a GM reference, or every line."""

    def peek(self, space: Space, ref: int, size: int) -> bytes:
        """Memory as it stands, for debugging output. It costs no time and is not checked for races."""

    def unwritten(self, space: Space, ref: int, size: int) -> bytes:
        """For each byte that `peek` gives, one with a bit set wherever it is garbage. Zeros where that is not known."""

    def poke(self, space: Space, ref: int, data: bytes, unwritten: bytes | None = None) -> None:
        """Change on-chip memory from outside the program. It costs no time, and is ordered before all later work."""

    def data_registers(self) -> bytes:
        """The registers that compiled loops write, such as the compare mask. Like `peek`, it is not checked."""

    def read_register(self, offset: int, site: int) -> int:
        """Eight bytes of those registers, as the scalar unit reads them."""

    def sync_area(self, ref: int, size: int) -> None:
        """These bytes of GM hold a barrier's counters, which every core may have zeroed."""

    def signal(
        self, key: tuple[Hashable, ...], pipe: Pipe, signallers: Sequence[CoreId], waiters: Sequence[CoreId], site: int
    ) -> int:
        """Arrive at this core's next rendezvous on `key`, and return its number for the SIGNAL record.

        Once all `signallers` have arrived, each of `waiters` may pass one `wait` on `key[0]`.
        With no `waiters`, the first core to wait passes.
        """

    def pending(self, flag: Hashable, core_id: CoreId | None) -> int:
        """How many completed rendezvous on `flag` a core has yet to wait for."""

    def wait(self, flag: Hashable, what: str, site: int) -> int:
        """Block until a rendezvous on `flag` is complete, and return its number for the AWAIT record."""

    def wait_on_pipe(self, flag: Hashable, what: str, site: int, pipe: Pipe, plan: int) -> None:
        """Hold one pipe in the same way, and then run the wait whose plan has this number. Issue goes on meanwhile."""

    def block_until(self, ready: Callable[[], bool], what: str, site: int) -> None:
        """Let other cores run until `ready()`. `what` finishes "waits for ..." if that can never happen."""

    def pause(self) -> None:
        """Let every other core that can run have a turn."""

    def cycle(self) -> int:
        """The core clock, in cycles since the launch began."""

    def cycles_so_far(self) -> int:
        """What a launch of this one core would take if its program ended here."""
