"""A memo of what the language did, so that a loop's later turns are decoded by compiled code.

The language is a state machine. Its state is the core's registers and queues; a call takes it to another state, and
issues records. Python runs each pair of a state and a call once, and the memo keeps the outcome, with addresses in GM
made relative. So the memo knows no rule, and a call that breaks one is never in it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ascemu.cpp.addresses import WINDOW_SHIFT, WINDOWS, Pointers
from ascemu.cpp.binding import Call, Mode
from ascemu.cpp.operands import MOST_OFFSET, Numbering
from ascemu.engine.rows import Rows, address
from ascemu.isa import native, record
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.native import i64
from ascemu.lang.api import Task
from ascemu.lang.buffers import TBuf
from ascemu.lang.core import Core
from ascemu.lang.queues import TQueBind
from ascemu.lang.recording import record as recording_of

# Calls that read nothing but their arguments and the state. One that turns out to ask for more is dropped.
_TASKS = (Task.COPIES, Task.ARITHMETIC, Task.COMPARISON, Task.CONVERSION, Task.REDUCTION, Task.REARRANGING, Task.MASKS)
_NAMES = ("SetFlag", "WaitFlag", "PipeBarrier")
_METHODS = ("AllocTensor", "EnQue", "DeQue", "FreeTensor", "Get", "GetWithOffset")
_OWNERS = ("TQue", "TQueBind", "TBuf")

# What a call's word is to its key. A GlobalTensor's pointer is followed by its offset and its size.
_VALUE, _HANDLE, _POINTER, _IGNORED = range(4)
_DONE, _MISSED, _FULL, _FOREIGN = range(4)
_FORMS, _BUCKETS, _POOL_WORDS, _MOST_RECORDS, _MOST_KEY_WORDS = 1 << 12, 1 << 15, 1 << 20, 2048, 64
_MOST_RECORDS_OF_CALL = 256

# The memo starts once a launch has made so many calls, and stops if it costs more calls' time than it has saved.
_WARM_UP, _CREDIT, _COST_OF_SNAPSHOT, _COST_OF_MISS = 100, 6000, 3, 12

_FORM = native.words("size", "roles")  # `roles` is an index into the pool; a size of 0 keeps the form out
_FRAME = native.words(
    *("words", "at", "stop", "state", "handles", "handle_count"),  # of this run
    *("record_count", "hits", "bucket", "global_ref"),  # what it leaves; the last two are for a miss
    *("forms", "pool", "buckets", "key", "records", "offsets"),  # addresses of the launch's tables
)
# In the pool, an entry is its key and then these words. Each record follows a mask of its operands that are in GM.
_NEXT_STATE, _TENSOR, _RECORD_COUNT, _RECORDS = range(4)
_form_at, _frame_at = native.struct(_FORM), native.struct(_FRAME)


@native.inline
def _make_key(frame: native.Row, size: int, roles: int) -> bool:
    """False for a tensor that Python must complain of."""
    words, key, pool = i64(frame.words + 8 * frame.at), i64(frame.key), i64(frame.pool)
    key[size] = frame.state
    for index in range(size):
        role, word = pool[roles + index], words[index]
        if role == _HANDLE:
            if word >= frame.handle_count:
                return False
            word = i64(frame.handles)[word] if word >= 0 else ~word
        elif role == _POINTER:
            window, offset = word >> WINDOW_SHIFT, words[index + 1]
            if not (0 <= window < WINDOWS and i64(frame.offsets)[window] and -MOST_OFFSET < offset < MOST_OFFSET):
                return False
            frame.global_ref = i64(frame.offsets)[window] + word + offset
            word = frame.global_ref % BLOCK_BYTES
        elif role == _IGNORED:
            word = 0
        key[index] = word
    return True


@native.inline
def _find(frame: native.Row, length: int) -> int:
    """Where the outcome of the key's entry is in the pool, or 0, with `bucket` left at the place for one."""
    key, pool, buckets = i64(frame.key), i64(frame.pool), i64(frame.buckets)
    mixed = 0
    for index in range(length):
        mixed = (mixed + key[index]) * 0x2545F4914F6CDD1D
    bucket = (mixed >> 40) & (_BUCKETS - 1)
    while buckets[bucket]:
        entry, same = buckets[bucket], 0
        while same < length and pool[entry + same] == key[same]:
            same += 1
        if same == length:
            return entry + length
        bucket = (bucket + 1) & (_BUCKETS - 1)
    frame.bucket = bucket
    return 0


@native.entry
def _decode(frame_address: int) -> int:
    frame = _frame_at(frame_address, 0)
    pool, records = i64(frame.pool), i64(frame.records)
    while frame.at < frame.stop:
        number = i64(frame.words)[frame.at]
        form = _form_at(frame.forms, min(number, _FORMS))
        if form.size == 0 or not _make_key(frame, form.size, form.roles):
            return _FOREIGN
        outcome = _find(frame, form.size + 1)
        if outcome == 0:
            return _MISSED
        if frame.record_count + pool[outcome + _RECORD_COUNT] > _MOST_RECORDS:
            return _FULL
        source = outcome + _RECORDS
        for _ in range(pool[outcome + _RECORD_COUNT]):
            target = frame.record_count * record.WORDS
            for index in range(record.WORDS):
                is_in_gm = (pool[source] >> index) & 1
                records[target + index] = pool[source + 1 + index] + (frame.global_ref if is_in_gm else 0)
            frame.record_count += 1
            source += 1 + record.WORDS
        if pool[outcome + _TENSOR] >= 0:
            i64(frame.handles)[frame.handle_count] = pool[outcome + _TENSOR]
            frame.handle_count += 1
        frame.state = pool[outcome + _NEXT_STATE]
        frame.at += form.size
        frame.hits += 1
    return _DONE


def _roles(call: Call) -> list[int] | None:
    """What each word is to the key, or None for a call that the memo cannot hold."""
    form, (owner, _, name) = call.form, call.form.name.rpartition("::")
    if call.overload is None or call.mode == Mode.WAITS or form.number >= _FORMS or form.size >= _MOST_KEY_WORDS:
        return None
    if not (owner in _OWNERS and name in _METHODS if owner else name in _NAMES or call.overload.api.task in _TASKS):
        return None
    leaves = [leaf for node in (*form.templates, *form.arguments) for leaf in node.leaves()]
    kinds = [leaf.kind for leaf in leaves]
    if "pointer" in kinds or kinds.count("global") > 1 or (owner and "enum" in kinds):
        return None
    roles = [_VALUE] * form.size
    for leaf in leaves:
        if leaf.kind == "local":
            roles[leaf.at] = _HANDLE
        elif leaf.kind == "global":
            roles[leaf.at : leaf.at + 3] = _POINTER, _IGNORED, _IGNORED
    return roles


class Memo:
    """One launch's. A state holds all that its calls read, so the cores share what each has learnt."""

    warm_up: ClassVar[float] = _WARM_UP  # tests change it, to compare runs with and without the memo

    def __init__(self, pointers: Pointers) -> None:
        self.credit, self.calls_to_wait = _CREDIT, self.warm_up
        self.holds: dict[int, bool] = {}  # for each form that has been seen
        self.states: Numbering[tuple[Any, ...]] = Numbering(())
        self.frame = np.zeros(1, _FRAME)
        self.records = np.empty(_MOST_RECORDS * record.WORDS, np.int64)
        self._forms, self._buckets = np.zeros(_FORMS + 1, _FORM), np.zeros(_BUCKETS, np.int64)
        self._pool, self._key = np.empty(_POOL_WORDS, np.int64), np.empty(_MOST_KEY_WORDS, np.int64)
        self._used, self._entries = 1, 0
        tables = (self._forms, self._pool, self._buckets, self._key, self.records, pointers.offsets)
        self.addresses = tuple(map(address, tables))
        self.frame_address = address(self.frame)

    def consider(self, call: Call) -> bool:
        roles = _roles(call)
        self.holds[call.form.number] = roles is not None
        if roles is not None:
            self._forms[call.form.number] = len(roles), self._append(roles)
        return roles is not None

    def drop(self, call: Call) -> None:
        self.holds[call.form.number] = False
        self._forms[call.form.number] = 0, 0

    def missed_key(self, call: Call) -> list[int]:
        return self._key[: call.form.size + 1].tolist()

    def add(self, bucket: int, entry: list[int]) -> None:
        self._buckets[bucket] = self._append(entry)
        self._entries += 1
        if self._entries > _BUCKETS // 2 or self._used > _POOL_WORDS // 2:
            self.calls_to_wait = float("inf")

    def _append(self, words: list[int]) -> int:
        self._pool[self._used : self._used + len(words)] = words
        self._used += len(words)
        return self._used - len(words)


class CoreMemo:
    """While compiled code decodes, only the number of the state moves on. Python's objects catch up in `leave`."""

    def __init__(self, memo: Memo, core: Core, objects: Mapping[int, Any], handles: Rows) -> None:
        self._memo, self._core, self._objects, self._handles = memo, core, objects, handles
        self._state = self._state_of_objects = 0  # 0 while Python alone knows it
        self._is_off = core.launch.batch == 1

    def takes(self, call: Call) -> bool:
        memo = self._memo
        if memo.calls_to_wait > 0 or memo.credit < 0 or self._is_off:
            memo.calls_to_wait -= 1
            return False
        holds = memo.holds.get(call.form.number)
        return memo.consider(call) if holds is None else holds

    def replay(
        self,
        words: NDArray[np.int64],
        at: int,
        stop: int,
        calls: Mapping[int, Call],
        perform: Callable[[Call, list[int]], None],
    ) -> int:
        """Take one call or more from `at` on, and return where they end."""
        memo, handles, core, start = self._memo, self._handles, self._core, at
        self._state = self._state or self._snapshot()
        handles.reserve(handles.count + stop - at)
        run = (address(words), at, stop, self._state, handles.address, handles.count)
        memo.frame[0] = (*run, 0, 0, 0, 0, *memo.addresses)
        status = _decode(memo.frame_address)
        _, at, _, self._state, _, handles.count, count, hits, bucket, global_ref, *_ = memo.frame.item(0)
        memo.credit += hits
        call = calls[words.item(at)] if at < stop else None
        key = memo.missed_key(call) if call and status == _MISSED and not hits else None
        if count:
            core.extend([memo.records[: count * record.WORDS].tobytes()])
            if count >= _MOST_RECORDS_OF_CALL:
                core.flush()
        if call is None or at > start:
            return at
        given = words[at : at + call.form.size].tolist()
        if key is None:
            perform(call, given)
        else:
            self._learn(call, key, bucket, global_ref, lambda: perform(call, given))
        return at + call.form.size

    def _learn(self, call: Call, key: list[int], bucket: int, global_ref: int, work: Callable[[], None]) -> None:
        memo, core, handles = self._memo, self._core, self._handles
        memo.credit -= _COST_OF_MISS
        states_asked, handle_count = core.states_asked, handles.count
        recording = recording_of(core, work)
        is_pure = recording.replayable and not recording.reserved and core.states_asked == states_asked
        if not is_pure or len(recording.records) > _MOST_RECORDS_OF_CALL:
            return memo.drop(call)
        self._state = self._snapshot()
        tensor = handles.array.item(handle_count) if handles.count > handle_count else -1
        entry = [*key, self._state, tensor, len(recording.records)]
        for packed in recording.records:
            words, in_gm = list(record.LAYOUT.unpack(packed)), 0
            for index, operand in enumerate(core.launch.plans[words[record.PLAN]].form.operands, record.OPERAND):
                if operand.space is Space.GM:
                    in_gm |= 1 << index
                    words[index] -= global_ref
            entry += in_gm, *words
        memo.add(bucket, entry)
        return None

    def _snapshot(self) -> int:
        core = self._core
        kept = [
            (number, each.snapshot()) for number, each in self._objects.items() if isinstance(each, TQueBind | TBuf)
        ]
        self._memo.credit -= _COST_OF_SNAPSHOT + len(kept) // 2
        self._state_of_objects = self._memo.states.number_of((core.core_id.kind, core.registers.snapshot(), *kept))
        return self._state_of_objects

    def leave(self) -> None:
        """Bring the registers and queues up to date, as Python is about to use them."""
        if self._state != self._state_of_objects:
            states = self._memo.states.things
            (_, registers, *queues), (_, old_registers, *old_queues) = (
                states[self._state],
                states[self._state_of_objects],
            )
            if registers != old_registers:
                self._core.registers.restore(registers)
            for (number, snapshot), (_, old) in zip(queues, old_queues, strict=True):
                if snapshot != old:
                    self._objects[number].restore(snapshot)
        self._state = self._state_of_objects = 0
