"""TQue and TBuf. A queue hands buffers between two pipes, and emits the flags that its positions imply."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ascemu.isa.dtypes import DType, as_dtype, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import OperandType, operand
from ascemu.isa.record import REGION_SHIFT
from ascemu.lang.core import Core, operand_type
from ascemu.lang.enums import EVENT_PIPES, HardEvent, TPosition, space_of
from ascemu.lang.events import LOWEST_FREE, EventIds
from ascemu.lang.tensor import LocalTensor, ShapeInfo, local_view, whole_number

__all__ = ["TSCM", "TBuf", "TQue", "TQueBind"]

_P = TPosition
# TQue(position) is TQueBind(source, target).
_ENDS = {
    _P.VECIN: (_P.GM, _P.VECIN),
    _P.VECOUT: (_P.VECOUT, _P.GM),
    _P.VECCALC: (_P.VECCALC, _P.VECCALC),
    _P.A1: (_P.GM, _P.A1),
    _P.B1: (_P.GM, _P.B1),
    _P.C1: (_P.GM, _P.C1),
    _P.TSCM: (_P.GM, _P.TSCM),
    _P.A2: (_P.A1, _P.A2),
    _P.B2: (_P.B1, _P.B2),
    _P.C2: (_P.C1, _P.C2),
    _P.C2PIPE2GM: (_P.B1, _P.C2PIPE2GM),
    _P.CO1: (_P.CO1, _P.CO2),
}
# The event that EnQue sets and DeQue waits for. FreeTensor and the next AllocTensor use its reverse.
_FORWARD = {
    (Space.GM, Space.UB): HardEvent.MTE2_V,
    (Space.GM, Space.L1): HardEvent.MTE2_MTE1,
    (Space.GM, Space.L0A): HardEvent.MTE2_M,
    (Space.GM, Space.L0B): HardEvent.MTE2_M,
    (Space.UB, Space.GM): HardEvent.V_MTE3,
    (Space.UB, Space.L1): HardEvent.MTE3_MTE1,
    (Space.UB, Space.UB): HardEvent.MTE2_MTE3,
    (Space.L1, Space.L0A): HardEvent.MTE1_M,
    (Space.L1, Space.L0B): HardEvent.MTE1_M,
    (Space.L1, Space.BT): HardEvent.MTE1_M,
    (Space.L1, Space.FB): HardEvent.MTE1_FIX,
    (Space.L0C, Space.GM): HardEvent.M_FIX,
}
_REVERSE = {event: HardEvent["_".join(reversed(event.name.split("_")))] for event in _FORWARD.values()}
_FREE, _HELD, _QUEUED = range(3)
_new = object.__new__


def _forward_event(source: TPosition, target: TPosition) -> HardEvent:
    event = _FORWARD.get((space_of(source), space_of(target)))
    if event is None:
        raise Fault("queue", f"there is no queue from {TPosition(source).name} to {TPosition(target).name}")
    return event


class _Flag:
    """One direction of a queue: its pool of ids, and the plans of its set and its wait."""

    __slots__ = ("ids", "set", "wait")

    def __init__(self, core: Core, ids: EventIds, buffer: OperandType, leases: bool) -> None:
        pipes = EVENT_PIPES[ids.event]
        self.ids = ids
        self.set = core.plan(sync.SET_FLAG, (*pipes, 1, -leases), buffer)
        self.wait = core.plan(sync.WAIT_FLAG, (*pipes, 1, leases), buffer)


class _Slot:
    __slots__ = ("end", "event_id", "flag", "following", "notes", "ref", "state")
    following: _Slot
    flag: _Flag

    def __init__(self, ref: int, size: int) -> None:
        self.ref, self.end = ref, ref + size
        self.state = _FREE
        self.event_id = -1  # of the flag that its last free or enque set
        self.notes: dict[str, Any] | None = None


class _Places(dict[Any, OperandType]):
    def __init__(self, space: Space) -> None:
        self._space = space

    def __missing__(self, dtype: Any) -> OperandType:
        self[dtype] = operand(self._space, as_dtype(dtype))
        return self[dtype]


class TQueBind:
    """A queue between two positions. `depth` is how many tensors may be queued at once; 0 is the in-place form."""

    def __init__(
        self, src: TPosition = TPosition.VECIN, dst: TPosition = TPosition.VECIN, depth: int = 0, mask: int = 0
    ) -> None:
        self._event = _forward_event(src, dst)
        self._position = TPosition(src if space_of(dst) is Space.GM else dst)
        self._depth = whole_number(depth, "a queue's depth")
        if self._depth < 0:
            raise Fault("field-range", f"a queue's depth is {depth}, but cannot be negative")
        self._places = _Places(space_of(self._position))
        self._slots: dict[int, _Slot] = {}  # by allocation number
        self._queued: deque[_Slot] = deque()

    @property
    def _name(self) -> str:
        return f"{type(self).__name__} {self._position.name}"

    def _attach(self, core: Core, events: Callable[[HardEvent], EventIds], refs: Sequence[int], size: int) -> None:
        buffer = self._places[uint8]
        self._core, self._events = core, events
        self._forward = _Flag(core, events(self._event), buffer, leases=False)
        self._backward = _Flag(core, events(_REVERSE[self._event]), buffer, leases=True)
        self._first_lease = core.plan(sync.QUEUE_STEP, (1,), buffer)
        slots = [_Slot(ref, size) for ref in refs]
        for slot, following in zip(slots, slots[1:] + slots[:1], strict=True):
            slot.following = following
        self._cursor = slots[0]
        self._slots = {slot.ref >> REGION_SHIFT: slot for slot in slots}
        self._queued.clear()

    def _detach(self) -> None:
        self.free_all_event()
        self._slots = {}
        self._queued.clear()

    def _require_buffers(self) -> None:
        if not self._slots:
            raise Fault("queue", f"this {self._name} has no buffers; call init_buffer on a live TPipe first")

    def _idle_slot(self) -> _Slot:
        self._require_buffers()
        slot = self._cursor
        for _ in self._slots:
            if slot.state == _FREE:
                return slot
            slot = slot.following
        raise Fault(
            "deadlock",
            f"alloc_tensor waits for a free buffer of this {self._name}, but all {len(self._slots)} are in use "
            f"({len(self._queued)} of them queued), so the chip would spin for ever; call free_tensor first, or give "
            "init_buffer more buffers",
        )

    def _misuse(self, tensor: Any, call: str) -> Fault:
        self._require_buffers()
        slot = self._slot_of(tensor, call)
        if slot is None:
            return Fault("queue", f"{call}: the tensor did not come from this {self._name}; use the queue that made it")
        if slot.state == _QUEUED:
            return Fault("queue", f"{call}: the tensor is still in this {self._name}; deque it first")
        twice = "a double free" if call == "free_tensor" else "a use after free"
        return Fault("queue", f"{call}: the tensor has already been freed, so this is {twice}; allocate it again first")

    def _slot_of(self, tensor: Any, call: str) -> _Slot | None:
        ours = operand_type(tensor, f"{call}: the argument").space is space_of(self._position)
        return self._slots.get(tensor._ref >> REGION_SHIFT) if ours else None

    def _hand_over(self, slot: _Slot, wanted: Any) -> Any:
        """The general case of making a slot's tensor: any spelling of a dtype, or a tensor to fill in place."""
        in_place = isinstance(wanted, LocalTensor)
        if in_place and wanted._type is None:
            raise Fault("dtype", "the in-place form needs a tensor with a type, such as LocalTensor(float32)")
        view = local_view(
            self._places[wanted.dtype if in_place else wanted], slot.ref, slot.end - slot.ref, self._position
        )
        view._notes = slot.notes
        return wanted._become(view) if in_place else view

    def alloc_tensor(self, dtype: Any = None, *, tensor: LocalTensor | None = None) -> LocalTensor:
        """Take the next free buffer. Its contents are whatever was there."""
        slot = self._cursor if self._slots and self._cursor.state == _FREE else self._idle_slot()
        self._cursor = slot.following
        slot.state = _HELD
        slot.notes = None
        event_id = slot.event_id
        if event_id < 0:
            self._core.emit(self._first_lease, slot.ref, 0)
        else:
            flag = self._backward
            flag.ids.taken &= ~(1 << event_id)
            self._core.emit(flag.wait, slot.ref, event_id)
        if type(dtype) is not DType:
            return self._hand_over(slot, dtype if tensor is None else tensor)
        view = _new(LocalTensor)
        view._type, view._ref, view._end = self._places[dtype], slot.ref, slot.end
        view._position, view._notes = self._position, None
        return view

    def enque(
        self, tensor: LocalTensor, src_user_pos: TPosition | None = None, dst_user_pos: TPosition | None = None
    ) -> bool:
        """Queue a tensor for the consuming pipe. Two positions choose other pipes for this one hand-over."""
        slot = (
            self._slots.get(tensor._ref >> REGION_SHIFT)
            if type(tensor) is LocalTensor
            else self._slot_of(tensor, "enque")
        )
        if slot is None or slot.state != _HELD:
            raise self._misuse(tensor, "enque")
        if 0 < self._depth <= len(self._queued):
            raise Fault(
                "deadlock",
                f"enque waits for room in this {self._name}, which is full at its depth of {self._depth}; deque "
                "first, or declare a greater depth",
            )
        flag = self._forward
        if src_user_pos is not None and dst_user_pos is not None:
            ids = self._events(_forward_event(src_user_pos, dst_user_pos))
            flag = _Flag(self._core, ids, self._places[uint8], leases=False)
        ids = flag.ids
        event_id = LOWEST_FREE[ids.taken] if ids.taken < 255 else ids.lowest()
        ids.taken |= 1 << event_id
        slot.state, slot.event_id, slot.flag, slot.notes = _QUEUED, event_id, flag, tensor._notes
        self._queued.append(slot)
        self._core.emit(flag.set, slot.ref, event_id)
        return True

    def deque(
        self,
        dtype: Any = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        *,
        tensor: LocalTensor | None = None,
    ) -> LocalTensor:
        """Take the oldest queued tensor. The consuming pipe waits for it; the scalar unit does not."""
        if not self._queued:
            self._require_buffers()
            raise Fault("deadlock", f"deque waits on this {self._name}, but it is empty; enque a tensor first")
        plain = type(dtype) is DType
        slot = self._queued.popleft() if plain else self._take_queued(dtype if tensor is None else tensor)
        flag = slot.flag
        flag.ids.taken &= ~(1 << slot.event_id)
        slot.state = _HELD
        self._core.emit(flag.wait, slot.ref, slot.event_id)
        if not plain:
            return self._hand_over(slot, dtype if tensor is None else tensor)
        view = _new(LocalTensor)
        view._type, view._ref, view._end = self._places[dtype], slot.ref, slot.end
        view._position, view._notes = self._position, slot.notes
        return view

    def _take_queued(self, wanted: Any) -> _Slot:
        """In place, that is the tensor given; otherwise the oldest."""
        slot = self._slots.get(wanted._ref >> REGION_SHIFT) if isinstance(wanted, LocalTensor) else None
        if self._depth or slot is None or slot.state != _QUEUED:
            slot = self._queued[0]
        self._queued.remove(slot)
        return slot

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back. Its next producer waits for this consumer."""
        plain = type(tensor) is LocalTensor
        slot = self._slots.get(tensor._ref >> REGION_SHIFT) if plain else self._slot_of(tensor, "free_tensor")
        if slot is None or slot.state != _HELD:
            raise self._misuse(tensor, "free_tensor")
        flag = self._backward
        ids = flag.ids
        event_id = LOWEST_FREE[ids.taken] if ids.taken < 255 else ids.lowest()
        ids.taken |= 1 << event_id
        slot.state, slot.event_id = _FREE, event_id
        self._core.emit(flag.set, slot.ref, event_id)

    def free_all_event(self) -> None:
        """Wait for the flags that freed buffers still hold, and release their ids."""
        for slot in self._slots.values():
            if slot.state == _FREE and slot.event_id >= 0:
                ids = self._backward.ids
                ids.taken &= ~(1 << slot.event_id)
                self._core.issue(sync.WAIT_FLAG, (*EVENT_PIPES[ids.event], 0, 0), immediate=slot.event_id)
                slot.event_id = -1

    def init_buf_handle(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Fault("not-modelled", "custom buffer pools are not modelled; use TBufPool")

    init_start_buf_handle = init_buf_handle

    def get_tensor_count_in_que(self) -> int:
        return len(self._queued)

    def has_tensor_in_que(self) -> bool:
        return bool(self._queued)

    def vacant_in_que(self) -> bool:
        return len(self._queued) < (self._depth or len(self._slots))

    def has_idle_buffer(self) -> bool:
        return any(slot.state == _FREE for slot in self._slots.values())


class TQue(TQueBind):
    """A queue at one position. Double buffering comes from `init_buffer`'s count, not from `depth`."""

    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0) -> None:
        space_of(pos)
        if pos not in _ENDS:
            raise Fault("queue", f"a TQue cannot be at {TPosition(pos).name}; use VECIN, VECOUT or a cube position")
        super().__init__(*_ENDS[pos], 1 if depth is None else depth, mask)


class TSCM(TQueBind):
    """A queue into L1 from GM or from a vector position."""

    def __init__(self, pos: TPosition, depth: int = 1, mask: int = 0) -> None:
        super().__init__(pos, TPosition.TSCM, depth, mask)


class TBuf:
    """A scratch buffer. It has no flags, so only the kernel or auto-sync orders its accesses."""

    def __init__(self, pos: TPosition = TPosition.VECCALC) -> None:
        self._places = _Places(space_of(pos))
        self._position = TPosition(pos)
        self._ref = self._size = -1

    @property
    def _name(self) -> str:
        return f"TBuf {self._position.name}"

    def _attach(self, core: Core, events: Callable[[HardEvent], EventIds], refs: Sequence[int], size: int) -> None:
        (self._ref,), self._size = refs, size

    def _detach(self) -> None:
        """Its tensors stay usable, as on the chip."""

    def _view(self, dtype: Any, offset: int, size: int | None) -> LocalTensor:
        if self._size < 0:
            raise Fault("queue", f"this {self._name} has no memory; call init_buffer first")
        size = self._size if size is None else size
        if offset < 0 or size < 0 or offset + size > self._size:
            raise Fault(
                "out-of-bounds",
                f"bytes {offset}..{offset + size} were asked of a {self._name} of {self._size} bytes; ask for fewer "
                "elements, or give init_buffer more bytes",
            )
        return local_view(self._places[dtype], self._ref + offset, size, self._position)

    def get(self, dtype: Any, len: int | None = None, shape: Sequence[int] | None = None) -> LocalTensor:
        """The buffer as a tensor of `len` elements, or all of it."""
        view = self._view(dtype, 0, None if len is None else whole_number(len, "len") * as_dtype(dtype).bits // 8)
        if shape is not None:
            view.set_shape_info(ShapeInfo(shape))
        return view

    def alloc_tensor(self, dtype: Any) -> LocalTensor:
        """As in C++, a TBuf has a queue's calls, which give the whole buffer or do nothing."""
        return self.get(dtype)

    deque = alloc_tensor

    def free_tensor(self, tensor: LocalTensor) -> None:
        """There is nothing to give back."""

    enque = free_tensor

    def get_with_offset(self, size: Any, buf_offset: int, dtype: Any) -> LocalTensor:
        """`size` elements, starting `buf_offset` bytes in."""
        if isinstance(size, DType):  # the C++ order
            dtype, size, buf_offset = size, buf_offset, dtype
        offset = whole_number(buf_offset, "buf_offset")
        if offset % BLOCK_BYTES:
            raise Fault("misaligned", f"buf_offset is {offset}, but must be a multiple of {BLOCK_BYTES} bytes")
        return self._view(dtype, offset, whole_number(size, "size") * as_dtype(dtype).bits // 8)

    def get_buffer_by_byte(self, offset: int, dtype: Any) -> LocalTensor:
        """The rest of the buffer from `offset` bytes in."""
        offset = whole_number(offset, "offset")
        return self._view(dtype, offset, self._size - offset)
