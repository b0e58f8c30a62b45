"""Who gives out on-chip memory: TPipe, TBufPool and LocalMemAllocator. Each counts upward through its range."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, overload

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.isa.plan import Field, Instruction, operand
from ascemu.lang.api import Task, api
from ascemu.lang.buffers import TBuf
from ascemu.lang.core import Core, current
from ascemu.lang.enums import HardEvent, Hardware, TPosition, space_of
from ascemu.lang.events import EventIds
from ascemu.lang.flags import FLAG_FIELDS, checked_event, checked_event_id
from ascemu.lang.integers import Int32, UInt32, UInt64, whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.queues import TQueBind
from ascemu.lang.tensor import LocalTensor, local_view

__all__ = ["LocalMemAllocator", "TBufPool", "TPipe", "get_tpipe_ptr", "pop_stack_buffer"]

MAX_BUFFERS = 64
STACK_LABEL = "unallocated stack"
_GM, _UB = Space.GM, Space.UB
_MATMUL_IDS = 3  # on a cube core, TPipe takes this many ids of M_MTE1 and sets them, for the Matmul library
_POOL_BUFFERS = Field("buf_id_size", 16, 1)


@dataclass
class _CoreState:
    pipe: TPipe | None = None
    events: dict[HardEvent, EventIds] = field(default_factory=dict)
    kept: int = 0  # the top of the UB that is held until the kernel returns

    def ids(self, event: HardEvent) -> EventIds:
        if event not in self.events:
            self.events[event] = EventIds(event)
        return self.events[event]


def _length(value: Any, what: str) -> int:
    """Rounded up to whole blocks."""
    length = whole_number(value, what)
    if length < 0:
        raise Fault("field-range", f"{what} is {length}, but cannot be negative")
    return -(-length // BLOCK_BYTES) * BLOCK_BYTES


class _Allocator:
    """What TPipe and TBufPool share."""

    def __init__(self, max_buffers: int) -> None:
        self._max_buffers = max_buffers
        self._buffers = 0
        self._tops: defaultdict[Space, int] = defaultdict(int)
        self._users: list[TQueBind | TBuf | TBufPool] = []

    def _take(self, space: Space, size: int) -> int:
        self._tops[space] += size
        return self._tops[space] - size

    @overload
    def init_buffer(self, que: TQueBind, num: int, len: int) -> bool: ...
    @overload
    def init_buffer(self, buf: TBuf, len: int) -> bool: ...
    @overload
    def init_buffer(self, buf: TBuf, *, num: int) -> bool: ...
    @overload
    def init_buffer(self, que: TQueBind, addr0: tuple[int, int], *addrs: tuple[int, int]) -> bool: ...
    @api(cpp="InitBuffer", template=("T",))
    def init_buffer(self, *args: Any, **named: Any) -> bool:
        """Give a queue `num` buffers of `len` bytes, or a TBuf one. Lengths are rounded up to 32 bytes.

        pyasc calls a TBuf's length `num`. A TPipe can also give a queue buffers at (address, length) pairs. Memory's
        capacity and the limit of 64 buffers are checked, and a length of 0 gets a warning.
        """
        if len(args) == 3 and isinstance(args[0], TQueBind) and type(args[1]) is int is type(args[2]) and not named:
            return self._give_to_queue(*args)
        if args[1:] and all(type(each) is tuple for each in args[1:]):
            return self._give(args[0], [self._placed(*extent) for extent in args[1:]])
        given = bind(_Allocator.init_buffer, args, named, skip=1)
        if "buf" in given:
            return self._give(
                given["buf"], [(None, _length(given.get("len", given.get("num")), "the buffer's length"))]
            )
        return self._give_to_queue(given["que"], whole_number(given["num"], "the number of buffers"), given["len"])

    def _give_to_queue(self, queue: TQueBind, count: int, length: int) -> bool:
        if count < 1:
            raise Fault("field-range", f"the number of buffers is {count}, but must be at least 1")
        self._require_room(count)
        return self._give(queue, [(None, _length(length, "the buffers' length"))] * count)

    def _placed(self, address: int, length: int) -> tuple[int | None, int]:
        raise Fault("dtype", "a TBufPool places buffers itself; give a count and a length")

    def _require_room(self, count: int) -> None:
        if self._buffers + count > self._max_buffers:
            raise Fault(
                "capacity",
                f"this makes {self._buffers + count} buffers, but this {type(self).__name__} has room for "
                f"{self._max_buffers}; merge some, and take views with get_with_offset",
            )

    def _give(self, user: TQueBind | TBuf, wanted: Sequence[tuple[int | None, int]]) -> bool:
        """Reserve buffers by start and size. One without a start goes above the last."""
        self._require_room(len(wanted))
        self._buffers += len(wanted)
        core, space = current(), user._types.space
        if space is _GM:
            raise Fault("dtype", "init_buffer gives out on-chip memory; GM comes from the kernel's arguments")
        name, site, extents, is_queue = user._name, core.site(), [], isinstance(user, TQueBind)
        for number, (start, size) in enumerate(wanted):
            if start is None:
                start = self._take(space, size)
            else:
                core.static_tops[space] = max(core.static_tops.get(space, 0), start + size)
            if not size:
                core.warn("empty-buffer", f"this {name} gets 0 bytes, which the vendor's debug build refuses")
            label = f"{name} buffer {number}" if is_queue else name
            extents.append((core.sink.reserve(space, start, size, label, site), size))
        user._attach(core, core.state(_CoreState).ids, extents)
        self._users.append(user)
        return True

    @api(cpp="InitBufPool", template=("T", "U"))
    def init_buf_pool(self, buf_pool: TBufPool, len: int = 0, share_buf: TBufPool | None = None) -> bool:
        """Give a pool `len` bytes of its own, or all the bytes of `share_buf`, which must have at least `len`."""
        if not isinstance(buf_pool, TBufPool) or not isinstance(share_buf, TBufPool | None):
            raise Fault("dtype", "init_buf_pool takes a TBufPool, a length in bytes, and optionally a pool to share")
        size, space = _length(len, "the pool's length"), buf_pool._space
        if share_buf is None:
            start = self._take(space, size)
        elif share_buf._space is space and size <= share_buf._size:
            start, size = share_buf._start, share_buf._size
        else:
            raise Fault(
                "capacity",
                f"a pool of {size} bytes of {space.name} cannot share one of {max(0, share_buf._size)} bytes of "
                f"{share_buf._space.name}; it must fit inside",
            )
        core = current()
        core.sink.reserve(space, start, size, "TBufPool", core.site())
        buf_pool._start, buf_pool._size = start, size
        buf_pool._detach()
        self._users.append(buf_pool)
        return True

    def _detach(self) -> None:
        for user in self._users:
            user._detach()
        self._users.clear()
        self._tops.clear()
        self._buffers = 0

    if TYPE_CHECKING:  # at run time `@api` adds these
        InitBuffer = init_buffer
        InitBufPool = init_buf_pool


@api(cpp="TPipe", task=Task.QUEUES)
class TPipe(_Allocator):
    """The owner of a kernel's on-chip memory and event ids. Only one lives at a time: making one ends the last.

    On a cube core it sets ids 0 to 2 of M_MTE1 as it starts, and waits for them as it ends.
    """

    def __init__(self) -> None:
        super().__init__(MAX_BUFFERS)
        self.init()

    @api(cpp="Init")
    def init(self) -> None:
        """Start afresh, as the constructor does. Atomics and the counter mask go off, and every lane is enabled."""
        core = current()
        self._state = core.state(_CoreState)
        if self._state.pipe is not None:
            self._state.pipe.destroy()
        self._state.pipe = self
        self._reset_core(core)
        _for_matmul_flags(core, sync.SET_FLAG)
        core.at_exit.append(self.destroy)

    def _require_live(self) -> None:
        if self._state.pipe is not self:
            raise Fault(
                "queue", "this TPipe has ended, by destroy or by the making of another; only one lives at a time"
            )

    def _take(self, space: Space, size: int) -> int:
        self._require_live()
        start = max(self._tops[space], self._state.kept if space is _UB else 0)
        self._tops[space] = start + size
        return start

    def _placed(self, address: int, length: int) -> tuple[int | None, int]:
        self._require_live()
        start = whole_number(address, "a buffer's address")
        if start % BLOCK_BYTES:
            raise Fault("misaligned", f"a buffer's address is {start}, but must be a multiple of {BLOCK_BYTES} bytes")
        return start, _length(length, "a buffer's length")

    def _reset_core(self, core: Core) -> None:
        core.registers.reset_modes()
        for ids in self._state.events.values():
            ids.taken = 0
        if core.core_id.kind is CoreKind.AIC:
            self._state.ids(HardEvent.M_MTE1).taken = (1 << _MATMUL_IDS) - 1

    @api(cpp="Reset")
    def reset(self) -> None:
        """Take back all memory and event ids. It waits for the queues' last flags, but drains no pipe."""
        self._require_live()
        self._detach()
        self._reset_core(current())

    @api(cpp="Destroy")
    def destroy(self) -> None:
        """Wait for the queues' last flags, then for every pipe. The end of the kernel does so too."""
        if self._state.pipe is self:
            self.destroy_without_pipe_all()
            current().issue(sync.BARRIER_ALL)

    @api(cpp="DestroyWithoutPipeAll")
    def destroy_without_pipe_all(self) -> None:
        """`destroy`, without the wait for every pipe."""
        if self._state.pipe is self:
            self._detach()
            self._state.pipe = None
            _for_matmul_flags(current(), sync.WAIT_FLAG)

    @api(cpp="FetchEventID", template=("event",))
    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> Int32:
        """A free id, without reserving it."""
        return self._state.ids(checked_event(event)).lowest()

    @api(cpp="AllocEventID", template=("event",))
    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> Int32:
        """Reserve a free id. Each event type has 8."""
        return self._state.ids(checked_event(event)).take()

    @overload
    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None: ...
    @overload
    def release_event_id(self, event: HardEvent, id: int) -> None: ...
    @api(cpp="ReleaseEventID", template=("event",))
    def release_event_id(self, *args: Any, **named: Any) -> None:
        """Give back an id, which must be reserved."""
        given = bind(TPipe.release_event_id, args, named, skip=1)
        ids, number = self._state.ids(checked_event(given["event"])), checked_event_id(given["id"])
        if not ids.taken >> number & 1:
            raise Fault("queue", f"id {number} of {ids.event.name} is not taken, so it cannot be released")
        ids.taken &= ~(1 << number)

    def init_spm_buffer(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Fault("not-modelled", "the SPM buffer is not modelled; spill to a workspace with data_copy")

    read_spm_buffer = write_spm_buffer = InitSpmBuffer = ReadSpmBuffer = WriteSpmBuffer = init_spm_buffer

    @api(cpp="GetBaseAddr")
    def get_base_addr(self, logic_pos: TPosition | None = None) -> UInt64:
        """0, where every on-chip memory starts."""
        return 0

    if TYPE_CHECKING:  # at run time `@api` adds these
        Init = init
        Reset = reset
        Destroy = destroy
        DestroyWithoutPipeAll = destroy_without_pipe_all
        FetchEventID = fetch_event_id
        AllocEventID = alloc_event_id
        ReleaseEventID = release_event_id
        GetBaseAddr = get_base_addr


def _for_matmul_flags(core: Core, instruction: Instruction) -> None:
    if core.core_id.kind is CoreKind.AIC:
        for event_id in range(_MATMUL_IDS):
            core.issue(instruction, FLAG_FIELDS[HardEvent.M_MTE1], immediate=event_id)


@api(cpp="TBufPool", task=Task.QUEUES, template=("pos", "buf_id_size"))
class TBufPool(_Allocator):
    """Part of a memory that stages of a kernel can lay out afresh, in up to `buf_id_size` buffers (at most 16)."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, buf_id_size: int = 4) -> None:
        super().__init__(_POOL_BUFFERS.checked(buf_id_size, "TBufPool"))
        self._space = space_of(pos)
        self._start, self._size = 0, -1

    def _take(self, space: Space, size: int) -> int:
        if self._size < 0:
            raise Fault("queue", "this TBufPool has no memory; call init_buf_pool first")
        if space is not self._space:
            raise Fault("dtype", f"a TBufPool in {self._space.name} cannot hold a buffer in {space.name}")
        offset = super()._take(space, size)
        if offset + size > self._size:
            raise Fault(
                "capacity",
                f"this TBufPool holds {self._size} bytes, {offset} of them in use, so {size} more do not fit; "
                "enlarge the pool, or reset it between stages",
            )
        return self._start + offset

    def _first_address(self) -> int:
        self._take(self._space, 0)  # which refuses a pool that has no memory
        return self._start

    def _place(self, user: TQueBind | TBuf, addresses: Sequence[int], length: int) -> None:
        """Give a queue or a TBuf buffers at addresses that the kernel has chosen, as C++'s custom pools do."""
        start, size = self._first_address(), _length(length, "the buffers' length")
        if space_of(user._position) is not self._space:
            raise Fault("dtype", f"a TBufPool in {self._space.name} cannot hold a {user._name}")
        for address in addresses:
            if not start <= address <= start + self._size - size:
                message = f"bytes {address}..{address + size} lie outside this pool's {start}..{start + self._size}"
                raise Fault("capacity", message)
        self._give(user, [(address, size) for address in addresses])

    @api(cpp="Reset")
    def reset(self) -> None:
        """Take back the pool's buffers. It waits for their queues' last flags, but drains no pipe."""
        self._detach()

    if TYPE_CHECKING:  # at run time `@api` adds these
        Reset = reset


@api(cpp="LocalMemAllocator", task=Task.QUEUES, template=("hard",))
class LocalMemAllocator:
    """Gives out static tensors from address 0 upward. It orders nothing."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if not isinstance(hard, Hardware) or hard in (Hardware.GM, Hardware.MAX):
            raise Fault("dtype", f"LocalMemAllocator needs an on-chip memory such as Hardware.UB, not {hard!r}")
        self._space = Space(hard)
        self._top = 0

    @api(cpp="GetCurAddr")
    def get_cur_addr(self) -> UInt32:
        """Where the next tensor will start."""
        return self._top

    @overload
    def alloc(self, pos: TPosition, data_type: DType, tile_size: int) -> LocalTensor: ...
    @overload
    @api(cpp="Alloc", template=("data_type", "tile_size"))
    def alloc(self, data_type: DType, tile_size: int) -> LocalTensor: ...
    @api(cpp="Alloc", template=("pos", "data_type", "tile_size"))
    def alloc(self, *args: Any, **named: Any) -> LocalTensor:
        """A tensor of `tile_size` elements, at a position of this allocator's memory."""
        given = bind(LocalMemAllocator.alloc, args, named, skip=1)
        pos, data_type, tile_size = (
            given.get("pos", _DEFAULT_POSITIONS[self._space]),
            given["data_type"],
            given["tile_size"],
        )
        if space_of(pos) is not self._space:
            raise Fault("dtype", f"an allocator of {self._space.name} cannot place a tensor at {TPosition(pos).name}")
        tensor = LocalTensor(data_type, pos, self._top, tile_size)
        self._top += _length(whole_number(tile_size, "tile_size") * as_dtype(data_type).bits // 8, "tile_size")
        return tensor


_DEFAULT_POSITIONS = {
    Space.UB: TPosition.VECCALC,
    Space.L1: TPosition.A1,
    Space.L0A: TPosition.A2,
    Space.L0B: TPosition.B2,
    Space.L0C: TPosition.CO1,
    Space.BT: TPosition.C2,
    Space.FB: TPosition.C2PIPE2GM,
}


@api(cpp="GetTPipePtr", task=Task.QUEUES)
def get_tpipe_ptr() -> TPipe:
    """The TPipe that is alive. With none, it is an error."""
    pipe = current().state(_CoreState).pipe
    if pipe is None:
        raise Fault("queue", "get_tpipe_ptr needs a live TPipe; make one first")
    return pipe


def queue_buffer_count(core: Core) -> int:
    """How many buffers in UB the live TPipe has given to queues."""
    pipe = core.state(_CoreState).pipe
    queues = [each for each in pipe._users if isinstance(each, TQueBind)] if pipe else []
    return sum(len(queue._slots) for queue in queues if space_of(queue._position) is Space.UB)


def free_event_id(core: Core, event: HardEvent) -> int:
    """An id that no queue holds, whether or not there is a TPipe."""
    return core.state(_CoreState).ids(event).lowest()


def stack_bounds(core: Core, space: Space) -> tuple[int, int]:
    """The part of a memory above every buffer, which library calls take their temporaries from."""
    pipe = core.state(_CoreState).pipe
    start = max(core.static_tops.get(space, 0), pipe._tops[space] if pipe else 0)
    end = core.launch.capacity.get(space, 0)
    if space is Space.UB:
        end -= core.launch.spec.stack_gap_bytes
    return start, max(start, end)


@api(cpp="PopStackBuffer", task=Task.QUEUES, template=("dtype", "position"), results=("pop_local",))
def pop_stack_buffer(dtype: DType, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All the memory above the buffers, as one tensor. The high-level calls take their temporaries from it too."""
    core, space = current(), space_of(position)
    start, end = stack_bounds(core, space)
    ref = core.sink.reserve(space, start, end - start, STACK_LABEL, core.site())
    return local_view(operand(space, as_dtype(dtype)), ref, end - start, TPosition(position))


def reserve_until_exit(size: int, label: str) -> int:
    """A reference to UB above every buffer, which neither a TPipe nor the stack will give out again."""
    core, size = current(), _length(size, "the size")
    start, _ = stack_bounds(core, Space.UB)
    core.static_tops[Space.UB] = core.state(_CoreState).kept = start + size
    return core.sink.reserve(Space.UB, start, size, label, core.site())


def require_ub_scratch(core: Core, api_name: str) -> None:
    """Refuse an operation that uses the top of UB as scratch, if the kernel has allocated it."""
    scratch = core.launch.spec.ub_scratch_bytes
    if not scratch or core.core_id.kind is CoreKind.AIC:
        return
    start, _ = stack_bounds(core, Space.UB)
    limit = core.launch.capacity[Space.UB] - scratch
    if start > limit:
        raise Fault(
            "capacity",
            f"{api_name} uses the top {scratch} bytes of UB as scratch, but the kernel's buffers reach to "
            f"{start}; keep them below {limit}",
        )
