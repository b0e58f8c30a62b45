"""TQue. A queue hands buffers between two pipes, and emits the flags that its positions imply.

A kernel makes four of these calls for each tile, so their common case is written out in line.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, overload

from ascemu.isa.dtypes import DType, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import Space
from ascemu.isa.plan import TYPES_IN, OperandType
from ascemu.isa.record import region_of
from ascemu.lang.api import Task, api
from ascemu.lang.buffers import EventPools, Extent
from ascemu.lang.core import Core, operand_type
from ascemu.lang.enums import EVENT_PIPES, HardEvent, TPosition, space_of
from ascemu.lang.events import ALL_TAKEN, RELEASING, TAKING, EventIds
from ascemu.lang.flags import FLAG_FIELDS
from ascemu.lang.integers import Int32, whole_number
from ascemu.lang.tensor import LocalTensor, local_view

__all__ = ["TSCM", "TQue", "TQueBind"]

# TQue(position) is TQueBind(source, target).
_ENDS = {
    TPosition.VECIN: (TPosition.GM, TPosition.VECIN),
    TPosition.VECOUT: (TPosition.VECOUT, TPosition.GM),
    TPosition.VECCALC: (TPosition.VECCALC, TPosition.VECCALC),
    TPosition.A1: (TPosition.GM, TPosition.A1),
    TPosition.B1: (TPosition.GM, TPosition.B1),
    TPosition.C1: (TPosition.GM, TPosition.C1),
    TPosition.TSCM: (TPosition.GM, TPosition.TSCM),
    TPosition.A2: (TPosition.A1, TPosition.A2),
    TPosition.B2: (TPosition.B1, TPosition.B2),
    TPosition.C2: (TPosition.C1, TPosition.C2),
    TPosition.C2PIPE2GM: (TPosition.B1, TPosition.C2PIPE2GM),
    TPosition.CO1: (TPosition.CO1, TPosition.CO2),
    TPosition.CO2: (TPosition.CO2, TPosition.GM),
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
    (Space.L0C, Space.UB): HardEvent.M_V,
}
_REVERSE = {event: HardEvent["_".join(reversed(event.name.split("_")))] for event in _FORWARD.values()}
_FREE, _HELD, _QUEUED, _MISSING = range(4)
_GM, _CO1 = Space.GM, TPosition.CO1
_new = object.__new__


def _forward_event(source: TPosition, target: TPosition) -> HardEvent:
    event = _FORWARD.get((space_of(source), space_of(target)))
    if event is None:
        raise Fault("queue", f"there is no queue from {TPosition(source).name} to {TPosition(target).name}")
    return event


class _Flag:
    """One direction of a queue: its pool of ids, and the plans of its set and its wait."""

    __slots__ = ("ids", "set", "wait")

    def __init__(self, core: Core, ids: EventIds, buffer: OperandType, depth: int, lease: int) -> None:
        """If `lease` is 1, the set tells the checker that the buffer is given back, and the wait that it is taken."""
        self.ids = ids
        key, known = (_Flag, core.core_id.kind, ids.event, buffer, depth, lease), core.launch.shared
        if key not in known:
            fields = (*EVENT_PIPES[ids.event], 2 if depth > 1 else 1)
            known[key] = (
                core.plan(sync.SET_FLAG, (*fields, -lease), buffer),
                core.plan(sync.WAIT_FLAG, (*fields, lease), buffer),
            )
        self.set, self.wait = known[key]


class _Slot:
    __slots__ = ("end", "event_id", "flag", "following", "notes", "ref", "state")
    following: _Slot
    flag: _Flag

    def __init__(self, ref: int, size: int) -> None:
        self.ref, self.end = ref, ref + size
        self.state = _FREE
        self.event_id = -1  # of the flag that its last free or enque set
        self.notes: dict[str, Any] | None = None

    def snapshot(self) -> tuple[Any, ...]:
        event = self.flag.ids.event if self.state == _QUEUED else None
        return self.ref, self.end, self.state, self.event_id, event, tuple(self.notes.items()) if self.notes else ()


_NO_SLOT = _Slot(0, 0)  # stands for a missing one, so that the common case need not test for that
_NO_SLOT.state = _MISSING


@api(cpp="TQueBind", task=Task.QUEUES, template=("src", "dst", "depth", "mask"), no_ops=("mask",))
class TQueBind:
    """A queue between two positions. `depth` is how many tensors may be queued at once.

    A queue of depth 0 takes only the in-place forms of `alloc_tensor` and `deque`, and holds an event id in each
    direction for each buffer; any other depth takes only the forms that return a tensor. With no depth, both work.
    """

    def __init__(
        self,
        src: TPosition = TPosition.VECIN,
        dst: TPosition = TPosition.VECIN,
        depth: int | None = None,
        mask: int = 0,
    ) -> None:
        self._event = _forward_event(src, dst)
        position = src if space_of(dst) is _GM or src == _CO1 else dst
        self._position = position if type(position) is TPosition else TPosition(position)
        self._depth = 0 if depth is None else whole_number(depth, "a queue's depth")
        if self._depth < 0:
            raise Fault("field-range", f"a queue's depth is {depth}, but cannot be negative")
        self._in_place = depth is not None and self._depth == 0
        self._types = TYPES_IN[space_of(position)]
        self._plain_types: Mapping[Any, OperandType] = {} if self._in_place else self._types  # those of the quick case
        self._slots: dict[int, _Slot] = {}  # by reference
        self._cursor = _NO_SLOT
        self._queued: deque[_Slot] = deque()
        self._held_ids: list[tuple[EventIds, int]] = []

    @property
    def _name(self) -> str:
        return f"{type(self).__name__} {self._position._name_}"

    def _attach(self, core: Core, events: EventPools, extents: Sequence[Extent]) -> None:
        forward, backward = events(self._event), events(_REVERSE[self._event])
        if self._in_place:
            forward, backward = self._hold_ids(forward, len(extents)), self._hold_ids(backward, len(extents))
        buffer = self._types[uint8]
        self._core, self._events = core, events
        self._forward = _Flag(core, forward, buffer, self._depth, 0)
        self._backward = _Flag(core, backward, buffer, self._depth, 1)
        self._flags = {self._event: self._forward}
        self._first_lease = core.plan(sync.QUEUE_STEP, (1,), buffer)
        slots = [_Slot(ref, size) for ref, size in extents]
        self._cursor, self._slots, previous = slots[0], {}, slots[-1]
        for slot in slots:
            previous.following = self._slots[slot.ref] = slot
            previous = slot
        self._queued.clear()

    def _hold_ids(self, shared: EventIds, count: int) -> EventIds:
        """Take ids from the core's pool until the queue ends, and make a pool of just those."""
        held = sum(1 << shared.take() for _ in range(count))
        self._held_ids.append((shared, held))
        return EventIds(shared.event, ALL_TAKEN & ~held)

    def _detach(self) -> None:
        self._wait_for_freed_buffers()
        for shared, held in self._held_ids:
            shared.taken &= ~held
        self._held_ids.clear()
        self._slots, self._cursor = {}, _NO_SLOT
        self._queued.clear()

    def _wait_for_freed_buffers(self) -> None:
        for slot in self._slots.values():
            if slot.state == _FREE and slot.event_id >= 0:
                ids = self._backward.ids
                ids.taken = RELEASING[slot.event_id][ids.taken]
                self._core.issue(sync.WAIT_FLAG, FLAG_FIELDS[ids.event], immediate=slot.event_id)
                slot.event_id = -1

    def snapshot(self) -> tuple[Any, ...]:
        """All that its calls read, as a value that is equal for a queue in the same state on another core."""
        if not self._slots:
            return ()
        slots = tuple(slot.snapshot() for slot in self._slots.values())
        queued = tuple(slot.ref for slot in self._queued)
        fixed = self._position, self._event, self._depth, self._in_place
        return fixed, self._forward.ids.taken, self._backward.ids.taken, self._cursor.ref, queued, slots

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        """Take on a state that this queue's own calls lead to."""
        _, self._forward.ids.taken, self._backward.ids.taken, cursor, queued, slots = snapshot
        self._cursor = self._slots[cursor]
        self._queued = deque(self._slots[ref] for ref in queued)
        for slot, (_, _, state, event_id, event, notes) in zip(self._slots.values(), slots, strict=True):
            slot.state, slot.event_id, slot.notes = state, event_id, dict(notes) or None
            if event is not None:
                slot.flag = self._flags[event]

    def _require_buffers(self) -> None:
        if not self._slots:
            raise Fault("queue", f"this {self._name} has no buffers; call init_buffer on a live TPipe first")

    def _require_depth(self, call: str) -> None:
        if self._in_place:
            raise Fault("queue", f"{call} is not supported on a {self._name} of depth 0; declare a depth of 1 or more")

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
        operand_type(tensor, f"{call}: the argument")
        slot = self._slot_of(tensor)
        if slot is _NO_SLOT:
            return Fault("queue", f"{call}: the tensor did not come from this {self._name}; use the queue that made it")
        if slot.state == _QUEUED:
            return Fault("queue", f"{call}: the tensor is still in this {self._name}; deque it first")
        twice = "a double free" if call == "free_tensor" else "a use after free"
        return Fault("queue", f"{call}: the tensor has already been freed, so this is {twice}; allocate it again first")

    def _slot_of(self, tensor: Any) -> _Slot:
        ours = getattr(tensor, "_type", None) is not None and tensor._type.space is self._types.space
        return self._holder(tensor._ref) if ours else _NO_SLOT

    def _holder(self, ref: int) -> _Slot:
        holders = (slot for slot in self._slots.values() if region_of(slot.ref) == region_of(ref))
        return self._slots.get(ref) or next(holders, _NO_SLOT)

    def _flag_between(self, source: TPosition | None, target: TPosition | None) -> _Flag:
        """The flag of a hand-over for which the kernel names the positions."""
        if source is None or target is None:
            raise Fault("dtype", "give both src_user_pos and dst_user_pos, or neither")
        self._require_depth("a hand-over between given positions")
        event = _forward_event(source, target)
        if event not in self._flags:
            self._flags[event] = _Flag(self._core, self._events(event), self._types[uint8], self._depth, 0)
        return self._flags[event]

    def _hand_over(self, slot: _Slot, wanted: Any, call: str) -> LocalTensor | None:
        """The general case of making a slot's tensor: any spelling of a dtype, or a tensor to fill in place."""
        in_place = isinstance(wanted, LocalTensor)
        if not in_place:
            self._require_depth(f"the {call} that returns a tensor")
        elif self._depth:
            raise Fault("queue", f"the in-place {call} needs a queue of depth 0, but this one's is {self._depth}")
        elif wanted._type is None:
            raise Fault("dtype", "the in-place form needs a tensor with a type, such as LocalTensor(float32)")
        kind = self._types[wanted.dtype if in_place else wanted]
        view = local_view(kind, slot.ref, slot.end - slot.ref, self._position)
        view._notes = slot.notes
        return wanted._become(view) if in_place else view

    @overload
    def alloc_tensor(self, dtype: DType) -> LocalTensor: ...
    @overload
    @api(cpp="AllocTensor", template=("T",))
    def alloc_tensor(self, tensor: LocalTensor) -> None: ...
    @api(cpp="AllocTensor", template=("dtype",))  # type: ignore[misc]
    def alloc_tensor(self, dtype: Any = None, *, tensor: LocalTensor | None = None) -> LocalTensor | None:
        """Take the next free buffer, whose contents are whatever was there. With none free, the chip would hang."""
        slot = self._cursor
        if slot.state != _FREE:
            slot = self._idle_slot()
        self._cursor = slot.following
        slot.state = _HELD
        slot.notes = None
        event_id = slot.event_id
        if event_id < 0:
            self._core.emit(self._first_lease, slot.ref, 0)
        else:
            flag = self._backward
            ids = flag.ids
            ids.taken = RELEASING[event_id][ids.taken]
            self._core.emit(flag.wait, slot.ref, event_id)
        kind = self._plain_types.get(dtype)
        if kind is None:
            return self._hand_over(slot, dtype if tensor is None else tensor, "alloc_tensor")
        view = _new(LocalTensor)
        view._type, view._ref, view._end = kind, slot.ref, slot.end
        view._position, view._notes = self._position, None
        return view

    @overload
    def enque(self, tensor: LocalTensor) -> bool: ...
    @overload
    @api(cpp="EnQue", template=("src_user_pos", "dst_user_pos", "T"))
    def enque(self, tensor: LocalTensor, src_user_pos: TPosition, dst_user_pos: TPosition) -> bool: ...
    @api(cpp="EnQue", template=("T",))
    def enque(
        self, tensor: LocalTensor, src_user_pos: TPosition | None = None, dst_user_pos: TPosition | None = None
    ) -> bool:
        """Queue a tensor of this queue for the consuming pipe. Two positions choose other pipes for this hand-over.

        A full queue, a tensor that is queued or freed already, and running out of event ids are errors.
        """
        try:
            slot = self._slots[tensor._ref]
        except (AttributeError, KeyError):
            slot = self._slot_of(tensor)
        if slot.state != _HELD:
            raise self._misuse(tensor, "enque")
        if self._queued and 0 < self._depth <= len(self._queued):
            raise Fault(
                "deadlock",
                f"enque waits for room in this {self._name}, which is full at its depth of {self._depth}; deque "
                "first, or declare a greater depth",
            )
        flag = self._forward
        if src_user_pos is not None or dst_user_pos is not None:
            flag = self._flag_between(src_user_pos, dst_user_pos)
        ids = flag.ids
        try:
            slot.event_id, ids.taken = TAKING[ids.taken]
        except IndexError:
            raise ids.exhausted() from None
        slot.state, slot.flag, slot.notes = _QUEUED, flag, tensor._notes
        self._queued.append(slot)
        self._core.emit(flag.set, slot.ref, slot.event_id)
        return True

    @overload
    def deque(self, dtype: DType) -> LocalTensor: ...
    @overload
    @api(cpp="DeQue", template=("src_user_pos", "dst_user_pos", "dtype"))
    def deque(self, dtype: DType, src_user_pos: TPosition, dst_user_pos: TPosition) -> LocalTensor: ...
    @overload
    @api(cpp="DeQue", template=("T",))
    def deque(self, tensor: LocalTensor) -> None: ...
    @api(cpp="DeQue", template=("dtype",))  # type: ignore[misc]
    def deque(
        self,
        dtype: Any = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        tensor: LocalTensor | None = None,
    ) -> LocalTensor | None:
        """Take the oldest queued tensor. The consuming pipe waits for it; the scalar unit does not.

        An empty queue is an error, and so are positions that imply another flag than the `enque` set.
        """
        if not self._queued:
            self._require_buffers()
            raise Fault("deadlock", f"deque waits on this {self._name}, but it is empty; enque a tensor first")
        kind = self._plain_types.get(dtype)
        slot = self._take_queued(dtype if tensor is None else tensor) if kind is None else self._queued.popleft()
        flag = self._forward
        if src_user_pos is not None or dst_user_pos is not None:
            flag = self._flag_between(src_user_pos, dst_user_pos)
        if flag is not slot.flag:
            raise Fault(
                "deadlock",
                f"deque waits for {flag.ids.event.name}, but enque set {slot.flag.ids.event.name}; give both calls the "
                "same positions",
            )
        ids = flag.ids
        ids.taken = RELEASING[slot.event_id][ids.taken]
        slot.state = _HELD
        self._core.emit(flag.wait, slot.ref, slot.event_id)
        if kind is None:
            return self._hand_over(slot, dtype if tensor is None else tensor, "deque")
        view = _new(LocalTensor)
        view._type, view._ref, view._end = kind, slot.ref, slot.end
        view._position, view._notes = self._position, slot.notes
        return view

    def _take_queued(self, wanted: Any) -> _Slot:
        """In place, that is the tensor given; otherwise the oldest."""
        slot = self._holder(wanted._ref) if isinstance(wanted, LocalTensor) else _NO_SLOT
        if slot.state != _QUEUED:
            slot = self._queued[0]
        self._queued.remove(slot)
        return slot

    @api(cpp="FreeTensor", template=("T",))
    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back. Its next producer waits for this consumer. A double free is an error."""
        try:
            slot = self._slots[tensor._ref]
        except (AttributeError, KeyError):
            slot = self._slot_of(tensor)
        if slot.state != _HELD:
            raise self._misuse(tensor, "free_tensor")
        flag = self._backward
        ids = flag.ids
        try:
            slot.event_id, ids.taken = TAKING[ids.taken]
        except IndexError:
            raise ids.exhausted() from None
        slot.state = _FREE
        self._core.emit(flag.set, slot.ref, slot.event_id)

    @api(cpp="FreeAllEvent")
    def free_all_event(self) -> None:
        """Wait for the flags that freed buffers still hold, and release their ids. Not at depth 0."""
        self._require_depth("free_all_event")
        self._wait_for_freed_buffers()

    @api(cpp="GetTensorCountInQue")
    def get_tensor_count_in_que(self) -> Int32:
        """How many tensors are queued. Not at depth 0."""
        self._require_depth("get_tensor_count_in_que")
        return len(self._queued)

    @api(cpp="HasTensorInQue")
    def has_tensor_in_que(self) -> bool:
        """Whether `deque` would find a tensor. Not at depth 0."""
        self._require_depth("has_tensor_in_que")
        return bool(self._queued)

    @api(cpp="VacantInQue")
    def vacant_in_que(self) -> bool:
        """Whether `enque` would find room. Not at depth 0."""
        self._require_depth("vacant_in_que")
        return len(self._queued) < (self._depth or len(self._slots))

    @api(cpp="HasIdleBuffer")
    def has_idle_buffer(self) -> bool:
        """Whether `alloc_tensor` would find a buffer. Not at depth 0."""
        self._require_depth("has_idle_buffer")
        return any(slot.state == _FREE for slot in self._slots.values())

    def init_buf_handle(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Fault("not-modelled", "custom buffer pools are not modelled; use TBufPool")

    init_start_buf_handle = InitBufHandle = InitStartBufHandle = init_buf_handle

    if TYPE_CHECKING:  # at run time `@api` adds these
        AllocTensor = alloc_tensor
        EnQue = enque
        DeQue = deque
        FreeTensor = free_tensor
        FreeAllEvent = free_all_event
        GetTensorCountInQue = get_tensor_count_in_que
        HasTensorInQue = has_tensor_in_que
        VacantInQue = vacant_in_que
        HasIdleBuffer = has_idle_buffer


@api(cpp="TQue", task=Task.QUEUES, template=("pos", "depth", "mask"), no_ops=("mask",))
class TQue(TQueBind):
    """A queue at one position. Double buffering comes from `init_buffer`'s `num`, not from `depth`."""

    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1, mask: int = 0) -> None:
        space_of(pos)
        if pos not in _ENDS:
            raise Fault("queue", f"a TQue cannot be at {TPosition(pos).name}; use VECIN, VECOUT or a cube position")
        super().__init__(*_ENDS[pos], depth, mask)


@api(cpp="TSCM", task=Task.QUEUES, template=("pos", "depth", "mask"), no_ops=("mask",))
class TSCM(TQueBind):
    """A queue into L1 from GM or from a vector position."""

    def __init__(self, pos: TPosition, depth: int = 1, mask: int = 0) -> None:
        super().__init__(pos, TPosition.TSCM, depth, mask)
