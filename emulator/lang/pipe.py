"""Who gives out on-chip memory: TPipe, TBufPool and LocalMemAllocator. Each counts upward through its range."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ascemu.isa.dtypes import as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.isa.plan import operand
from ascemu.lang.buffers import TBuf
from ascemu.lang.core import Core, current
from ascemu.lang.enums import HardEvent, Hardware, TPosition, space_of
from ascemu.lang.events import EventIds
from ascemu.lang.flags import checked_event, checked_event_id
from ascemu.lang.integers import whole_number
from ascemu.lang.queues import TQueBind
from ascemu.lang.tensor import LocalTensor, local_view

__all__ = ["LocalMemAllocator", "TBufPool", "TPipe", "get_tpipe_ptr", "pop_stack_buffer"]

MAX_BUFFERS = 64
STACK_LABEL = "unallocated stack"
_MATMUL_IDS = 0b111  # the M_MTE1 ids that TPipe keeps for the Matmul library on a cube core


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

    def init_buffer(
        self,
        que: TQueBind | TBuf | None = None,
        num: int | None = None,
        len: int | None = None,
        *,
        buf: TBuf | None = None,
    ) -> bool:
        """`(que, num, len)` gives a queue `num` buffers of `len` bytes; `(buf, len)` gives a TBuf one."""
        user = buf if que is None else que
        if isinstance(user, TBuf) and (num is None) != (len is None):
            count, size = 1, _length(len if num is None else num, "the buffer's length")
        elif isinstance(user, TQueBind) and len is not None:
            count, size = whole_number(num, "the number of buffers"), _length(len, "the buffers' length")
        else:
            raise Fault("dtype", "init_buffer takes a TQue with a count and a length in bytes, or a TBuf with a length")
        if count < 1:
            raise Fault("field-range", f"the number of buffers is {count}, but must be at least 1")
        self._buffers += count
        if self._buffers > self._max_buffers:
            raise Fault(
                "capacity",
                f"this makes {self._buffers} buffers, but this {type(self).__name__} has room for {self._max_buffers}; "
                "merge some, and take views with get_with_offset",
            )
        core, space = current(), space_of(user._position)
        if space is Space.GM:
            raise Fault("dtype", "init_buffer gives out on-chip memory; GM comes from the kernel's arguments")
        name, site = user._name, core.site()
        labels = [name] if isinstance(user, TBuf) else [f"{name} buffer {n}" for n in range(count)]
        refs = [core.sink.reserve(space, self._take(space, size), size, label, site) for label in labels]
        user._attach(core, core.state(_CoreState).ids, [(ref, size) for ref in refs])
        self._users.append(user)
        return True

    def init_buf_pool(self, buf_pool: TBufPool, len: int = 0, share_buf: TBufPool | None = None) -> bool:
        """Give a pool `len` bytes of its own, or the start of the bytes of `share_buf`."""
        if not isinstance(buf_pool, TBufPool) or not isinstance(share_buf, TBufPool | None):
            raise Fault("dtype", "init_buf_pool takes a TBufPool, a length in bytes, and optionally a pool to share")
        size, space = _length(len, "the pool's length"), buf_pool._space
        if share_buf is None:
            start = self._take(space, size)
        elif share_buf._space is space and size <= share_buf._size:
            start = share_buf._start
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


class TPipe(_Allocator):
    """The owner of a kernel's on-chip memory and event ids. Only one lives at a time: making one ends the last."""

    def __init__(self) -> None:
        super().__init__(MAX_BUFFERS)
        self.init()

    def init(self) -> None:
        core = current()
        self._state = core.state(_CoreState)
        if self._state.pipe is not None:
            self._state.pipe.destroy()
        self._state.pipe = self
        self._reset_core(core)
        core.at_exit.append(self.destroy)

    def _take(self, space: Space, size: int) -> int:
        if space is Space.UB:
            self._tops[space] = max(self._tops[space], self._state.kept)
        return super()._take(space, size)

    def _reset_core(self, core: Core) -> None:
        core.registers.reset_modes()
        for ids in self._state.events.values():
            ids.taken = 0
        if core.core_id.kind is CoreKind.AIC:
            self._state.ids(HardEvent.M_MTE1).taken = _MATMUL_IDS

    def reset(self) -> None:
        """Take back all memory and event ids. It drains no pipe."""
        self._detach()
        self._reset_core(current())

    def destroy(self) -> None:
        """Wait for the queues' last flags, then for every pipe."""
        if self._state.pipe is self:
            self.destroy_without_pipe_all()
            current().issue(sync.BARRIER_ALL)

    def destroy_without_pipe_all(self) -> None:
        if self._state.pipe is self:
            self._detach()
            self._state.pipe = None

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        """A free id, without reserving it."""
        return self._state.ids(checked_event(event)).lowest()

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> int:
        return self._state.ids(checked_event(event)).take()

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        if type(id) is HardEvent and type(event) is not HardEvent:  # the C++ order
            id, event = event, id
        ids, bit = self._state.ids(checked_event(event)), 1 << checked_event_id(id)
        if not ids.taken & bit:
            raise Fault("queue", f"id {id} of {event.name} is not taken, so it cannot be released")
        ids.taken &= ~bit

    def init_spm_buffer(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Fault("not-modelled", "the SPM buffer is not modelled; spill to a workspace with data_copy")

    read_spm_buffer = write_spm_buffer = init_spm_buffer

    def get_base_addr(self, logic_pos: TPosition | None = None) -> int:
        """Every on-chip memory starts at 0."""
        return 0


class TBufPool(_Allocator):
    """Part of a memory that stages of a kernel can lay out afresh."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, buf_id_size: int = 4) -> None:
        super().__init__(whole_number(buf_id_size, "buf_id_size"))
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

    def reset(self) -> None:
        """Take back the pool's buffers. It waits for their queues' last flags, but drains no pipe."""
        self._detach()


class LocalMemAllocator:
    """Gives out static tensors from address 0 upward. It orders nothing."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if not isinstance(hard, Hardware) or hard in (Hardware.GM, Hardware.MAX):
            raise Fault("dtype", f"LocalMemAllocator needs an on-chip memory such as Hardware.UB, not {hard!r}")
        self._space = Space(hard)
        self._top = 0

    def get_cur_addr(self) -> int:
        return self._top

    def alloc(self, pos: Any, data_type: Any, tile_size: int | None = None) -> LocalTensor:
        """`tile_size` elements. As in C++, the position may be left out."""
        if tile_size is None:
            pos, data_type, tile_size = _DEFAULT_POSITIONS[self._space], pos, data_type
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


def get_tpipe_ptr() -> TPipe:
    pipe = current().state(_CoreState).pipe
    if pipe is None:
        raise Fault("queue", "get_tpipe_ptr needs a live TPipe; make one first")
    return pipe


def stack_bounds(core: Core, space: Space) -> tuple[int, int]:
    """The part of a memory above every buffer, which library calls take their temporaries from."""
    pipe = core.state(_CoreState).pipe
    start = max(core.static_tops.get(space, 0), pipe._tops[space] if pipe else 0)
    end = core.launch.capacity.get(space, 0)
    if space is Space.UB:
        end -= core.launch.spec.ub_scratch_bytes
    return start, max(start, end)


def pop_stack_buffer(dtype: Any, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All the memory that no buffer holds, as one tensor."""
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
