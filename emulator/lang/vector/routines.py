"""What the calls that the vendor writes in software, as several instructions, have in common."""

from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.plan import operand
from ascemu.lang.core import Core, current
from ascemu.lang.enums import HardEvent, TPosition
from ascemu.lang.flags import set_flag, wait_flag
from ascemu.lang.pipe import get_tpipe_ptr, require_ub_scratch, stack_bounds
from ascemu.lang.tensor import LocalTensor, local_view


class OneSite:
    """`with OneSite() as core:` looks the kernel's line up once, for all the instructions that the block issues."""

    __slots__ = ("_before", "_core")

    def __enter__(self) -> Core:
        core = self._core = current()
        self._before, core.pinned_site = core.pinned_site, core.site()
        return core

    def __exit__(self, *_: object) -> None:
        self._core.pinned_site = self._before


def barrier(core: Core) -> None:
    core.issue(sync.BARRIER, (Pipe.V,))


def free_event_id(event: HardEvent) -> int:
    """An id that no queue holds."""
    try:
        pipe = get_tpipe_ptr()
    except Fault:
        return 0
    return pipe.fetch_event_id(event)


def handshake(*events: HardEvent) -> None:
    """Set each flag and wait for it."""
    for event in events:
        event_id = free_event_id(event)
        set_flag(event, event_id)
        wait_flag(event, event_id)


def read_register(core: Core, offset: int) -> int:
    """A 64-bit word of the registers that vector instructions write."""
    core.issue(SET_REGISTER)
    core.flush()
    return core.sink.read_register(offset, core.site())


def room(core: Core, tensor: LocalTensor) -> int:
    """The bytes from a tensor's start to the end of its allocation."""
    return core.sink.bounds(tensor._type.space, tensor._ref)[1] - tensor.get_phy_addr()


def library_scratch(core: Core, api: str, dtype: DType) -> LocalTensor:
    """The top of UB, which the vendor's library overwrites without being given it."""
    require_ub_scratch(core, api)
    return whole_ub(core, dtype, core.launch.capacity[Space.UB] - core.launch.spec.ub_scratch_bytes)


def scratch(core: Core, api: str, buffer: LocalTensor, size: int) -> LocalTensor:
    """A routine's temporary buffer. A pyasc program may overrun it, with a warning, into UB that nothing holds."""
    if not core.launch.dialect.scratch_overrun or buffer._type.space is not Space.UB:
        return buffer
    start, (_, end) = buffer.get_phy_addr(), core.sink.bounds(Space.UB, buffer._ref)
    free, limit = stack_bounds(core, Space.UB)
    if not free == end < start + size <= limit:
        return buffer
    core.warn(
        "out-of-bounds",
        f"{api} needs {size} bytes of its temporary buffer, which has {end - start}; that does no harm only because "
        "no buffer comes after it, so enlarge it",
    )
    return whole_ub(core, buffer.dtype, start)


def whole_ub(core: Core, dtype: DType, address: int) -> LocalTensor:
    """A tensor at a raw address, which only the end of UB bounds."""
    ref = core.sink.reserve(Space.UB, 0, None, "UB, by address", core.site())
    if not 0 <= address < core.launch.capacity[Space.UB]:
        raise Fault("out-of-bounds", f"{address:#x} is not an address in UB; take addresses from get_phy_addr()")
    return local_view(operand(Space.UB, dtype), ref + address, 0, TPosition.VECCALC)
