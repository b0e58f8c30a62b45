"""The checker's Python side: it owns the compiled side's memory, carries clocks between cores, and words findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ascemu.check import garbage, history, layout, messages, repeats, replay, sweep
from ascemu.check.messages import Side
from ascemu.check.observe import observe
from ascemu.engine.core import CoreEngine, Engine
from ascemu.engine.finding import Finding
from ascemu.engine.rendezvous import Meeting
from ascemu.engine.rows import Rows, aligned
from ascemu.engine.scalar_cache import Line
from ascemu.engine.tables import Tables
from ascemu.isa import record
from ascemu.isa.instructions.sync import EVENT_IDS
from ascemu.isa.machine import PIPES, CoreKind, Pipe, Space
from ascemu.isa.trace import CoreId

Clock = dict[int, int]  # core * PIPES + pipe -> the latest time there that is known to have finished

_FIRST_NODES = 32


@dataclass
class _Signalled:
    """What a rendezvous tells those who wait for it. `includes` are the epochs already merged in."""

    clock: Clock = field(default_factory=dict)
    includes: set[int] = field(default_factory=lambda: {0})
    epoch: int | None = None
    waits: int = 0


def _merge(into: Clock, pairs: Iterable[tuple[int, int]]) -> None:
    for key, time in pairs:
        if time > into.get(key, 0):
            into[key] = time


class Checker:
    """What the cores of a launch share."""

    def __init__(self, engine: Engine, has_event: Callable[[Pipe, Pipe], bool], allow_repeats: bool = False) -> None:
        self.engine = engine
        self.has_event = has_event
        self.core_ids: list[CoreId] = []
        self.epochs: list[Clock] = [{}]
        self.signalled: dict[int, _Signalled] = {}
        self.dirty_lines: list[tuple[int, int, int]] = []
        self.spare: dict[CoreKind, list[Tables]] = {kind: [] for kind in CoreKind}
        self.log = Rows(layout.LOG, 0)
        self.shared = Tables(layout.SHARED, digests=allow_repeats and engine.values)
        self.shared.attach("notes", np.zeros(layout.MAX_NOTES, layout.NOTE), None)
        self.shared.attach("seen", np.empty(layout.SEEN_SLOTS, np.int64))
        self.grow_log()

    def tables(self, kind: CoreKind) -> Tables:
        """What is known of a core at the start of a kernel: nothing is ordered, and every byte is garbage."""
        if self.spare[kind]:
            tables = self.spare[kind].pop()
            tables.reset()
            return tables
        offsets, size = self.engine.offsets[kind]
        tables = Tables(layout.STATE, shared=self.shared.address)
        tables.attach("clocks", np.empty((PIPES, PIPES), np.int64))
        tables.attach("flag_clocks", np.empty(PIPES * PIPES * EVENT_IDS * PIPES, np.int64), None)
        tables.attach("offsets", np.array([offsets.get(space, 0) for space in Space], np.int64), None)
        tables.attach("pages", np.empty(size // history.PAGE_BYTES * history.CELL_WORDS, np.int64))
        tables.attach("last_page", np.empty(history.CELL_WORDS, np.int64), None)
        if self.engine.values:
            tables.attach("shadow", aligned(size), 0xFF)
            tables.attach("tainted_pages", np.empty(size // garbage.PAGE_BYTES, np.uint8), 1)
        return tables

    def grow_log(self) -> None:
        self.log.reserve(len(self.log.array) + 1024)
        self.shared["log"], self.shared["log_capacity"] = self.log.address, len(self.log.array)

    def logged(self) -> np.ndarray:
        return self.log.array[: self.shared["log_count"]]

    def new_epoch(self, clock: Clock) -> int:
        self.epochs.append(clock)
        return len(self.epochs) - 1

    def check_global_memory(self) -> None:
        """Report the conflicts among all GM accesses made so far."""
        log, plans = self.logged(), self.engine.table.plans
        found = sweep.conflicts(log, plans, self.dirty_lines, self.epochs)
        if not (found and self.shared["digests"]):
            self._report(found)
            return
        originals = log.copy()
        originals["polled"][repeats.repeated(log)] = 1  # which leaves a row out
        self._report(sweep.conflicts(originals, plans, self.dirty_lines, self.epochs))
        self._report(found, harmless=True)  # those reported already stay errors

    def _report(self, found: list[sweep.Conflict], harmless: bool = False) -> None:
        raced = {(c.earlier["site"], c.later["site"]) for c in found if c.verdict == replay.RACE}
        for conflict in found:
            earlier, later = (
                self._side(conflict.earlier, conflict.earlier_kind),
                self._side(conflict.later, conflict.later_kind),
            )
            where = self.engine.memory.describe(conflict.low, conflict.high)
            if conflict.verdict == replay.RACE:
                race = messages.race(earlier, later, where, self.has_event)
                self.engine.report(messages.harmless(race) if harmless else race)
            elif (earlier.site, later.site) not in raced:
                self.engine.report(messages.stale_cache(conflict.verdict, earlier, later, where))

    def _side(self, row: np.void, kind: int) -> Side:
        return Side(self.core_ids[row["core"]], Pipe(row["pipe"]), int(row["site"]), kind != replay.READ)


class CoreChecker:
    def __init__(self, checker: Checker, core: CoreEngine) -> None:
        self._checker, self._core = checker, core
        self._number = len(checker.core_ids)
        checker.core_ids.append(core.core_id)
        self._epoch = 0
        self._state = state = checker.tables(core.core_id.kind)
        self._clocks = state.arrays["clocks"]
        state["number"], state["shadow_distance"] = self._number, state["shadow"] - core.state["memory"]
        core.observe(observe.address, state.address, self._attend)

    def close(self) -> None:
        self._checker.spare[self._core.core_id.kind].append(self._state)

    def shadow(self, space: Space, address: int, size: int) -> np.ndarray:
        """A view of the shadow of on-chip bytes, in which a set bit marks garbage. The caller may change it."""
        first = self._checker.engine.offsets[self._core.core_id.kind][0][space] + address
        self._state.arrays["tainted_pages"][first // garbage.PAGE_BYTES : -(-(first + size) // garbage.PAGE_BYTES)] = 1
        return self._state.arrays["shadow"][first : first + size]

    def _attend(self) -> None:
        checker, shared = self._checker, self._checker.shared
        while need := shared["need"]:
            shared["need"] = layout.NOTHING
            if need == layout.MORE_LOG:
                checker.grow_log()
            elif need == layout.MORE_NODES:
                self._grow_nodes()
            else:
                checker.engine.table.resolve_shadow(self._core.state["plan_number"])
            observe(self._state.address, self._core.state.address)
        for _, *note in shared.arrays["notes"][: shared["note_count"]].tolist():
            finding = self._read(*note)
            if finding is not None:
                checker.engine.report(finding)
        shared["note_count"] = 0

    def _grow_nodes(self) -> None:
        """The room stays with the tables, for the cores that have them later."""
        used = self._state["node_count"]
        nodes = np.empty((2 * used + _FIRST_NODES, history.NODE_WORDS), np.int64)
        if used:
            nodes[:used] = self._state.arrays["nodes"][:used]
        self._state.attach("nodes", nodes, None)
        self._state.fix("node_capacity", len(nodes))

    def _read(
        self, kind: int, operand: int, mode: int, low: int, high: int, stamp: int, stamp_writes: int
    ) -> Finding | None:
        core, plan = self._core, self._core.plan
        if kind == layout.OVERLAP:
            assert plan.overlap is not None
            broken = plan.overlap(core.bound["address"][: len(plan.form.operands)].tolist())
            return None if broken is None else core.finding("overlap", broken)
        where = core.memory.describe(plan.form.operands[operand].space, low, high, core.region_number(operand))
        if kind == layout.RACE:
            earlier = Side(core.core_id, Pipe(history.stamp_pipe(stamp)), history.stamp_site(stamp), bool(stamp_writes))
            later = Side(core.core_id, plan.pipe, core.state["site"], mode != record.READ)
            return messages.race(earlier, later, where, self._checker.has_event)
        if kind == layout.USE_AFTER_FREE:
            return core.finding(
                "queue",
                f"use after free: {core.operand_name(operand)} is {where}, which has been given back to its queue; "
                "move free_tensor after the last use",
            )
        fate = "reads" if plan.pipe is Pipe.S else "stores to GM"
        return core.finding(
            "uninitialized",
            f"{plan.form.instruction.name} {fate} {where}, which hold data that was never written, or was computed "
            "from such data; fill them first, or leave them out",
            harmless=True,
        )

    def signalled(self, meeting: Meeting, pipe: Pipe) -> None:
        """The core is about to signal. The scalar unit has finished its own accesses by then."""
        signalled = self._checker.signalled.setdefault(meeting.number, _Signalled())
        if self._epoch not in signalled.includes:
            signalled.includes.add(self._epoch)
            _merge(signalled.clock, self._checker.epochs[self._epoch].items())
        times = self._clocks[pipe].tolist()
        times[pipe] = times[Pipe.S] = self._core.steps.count
        _merge(signalled.clock, enumerate(times, self._number * PIPES))

    def passed(self, meeting: Meeting) -> None:
        signalled = self._checker.signalled[meeting.number]
        signalled.waits += 1
        if signalled.waits >= len(meeting.waiters):
            del self._checker.signalled[meeting.number]
        if self._epoch in signalled.includes:  # as after a barrier, where all cores then share one clock
            signalled.epoch = signalled.epoch or self._checker.new_epoch(signalled.clock)
            self._enter(signalled.epoch)
        else:
            self._learn(signalled.clock.items())

    def _learn(self, pairs: Iterable[tuple[int, int]]) -> None:
        clock = dict(self._checker.epochs[self._epoch])
        _merge(clock, pairs)
        self._enter(self._checker.new_epoch(clock))

    def _enter(self, epoch: int) -> None:
        self._epoch = self._state["epoch"] = epoch
        clock = self._checker.epochs[epoch]
        np.maximum(self._clocks, [clock.get(self._number * PIPES + pipe, 0) for pipe in Pipe], out=self._clocks)

    def polled(self, time: int, writers: Iterable[tuple[CoreId, int]]) -> None:
        """The GM read at `time` polls a flag, and so is ordered after the writes that it has seen."""
        checker, log = self._checker, self._checker.logged()
        for core_id, written in writers:
            core = checker.core_ids.index(core_id)
            for row in log[(log["core"] == core) & (log["time"] == written)]:
                end = int(log[row["fetch"]]["flushed"] if row["fetch"] >= 0 else row["time"])
                if end:
                    times = {pipe: int(row[f"clock{n}"]) for n, pipe in enumerate(layout.GLOBAL_PIPES)}
                    times[Pipe(row["pipe"])] = end
                    own = [(core * PIPES + pipe, time) for pipe, time in times.items()]
                    self._learn([*checker.epochs[row["epoch"]].items(), *own])
        index = len(log) - 1
        while log["core"][index] != self._number or log["time"][index] > time:
            index -= 1
        log["polled"][index], log["epoch"][index] = 1, self._epoch

    def accessed(self, line: Line, dirties: bool) -> None:
        """The GM access just logged went through the scalar cache."""
        row = self._checker.shared["log_count"] - 1
        if line.note is None:
            line.note = row
        self._checker.log.array["fetch"][row] = line.note
        if dirties and not line.dirty:
            low = record.address_of(line.ref)
            self._checker.dirty_lines.append((row, low, low + len(line.data)))

    def written_back(self, line: Line) -> None:
        self._checker.log.array["flushed"][line.note] = self._core.steps.count
