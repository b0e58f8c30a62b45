"""The checker's Python side: it owns the compiled side's memory, carries clocks between cores, and words findings."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable

import numpy as np

from ascemu.check import garbage, history, layout, messages, repeats, replay, sweep
from ascemu.check.knowledge import Knowledge, Writer
from ascemu.check.messages import Side
from ascemu.check.observe import observe, observe_remote_write
from ascemu.check.shadows import Shadows
from ascemu.engine.core import CoreEngine, Engine
from ascemu.engine.core_order import CoreOrder
from ascemu.engine.finding import Finding
from ascemu.engine.flag_writes import FlagWrite
from ascemu.engine.layout import CORE, FLAGS_SHAPE, PLAN
from ascemu.engine.rendezvous import Meeting
from ascemu.engine.rows import Rows, aligned
from ascemu.engine.scalar_cache import Line
from ascemu.engine.tables import Tables
from ascemu.isa import record
from ascemu.isa.instructions.vector.registers import COMPARE_MASK, COMPARE_MASK_BYTES
from ascemu.isa.machine import PIPES, CoreKind, Pipe, Space

_FIRST_NODES = 32
_FIRST_STREAM_NODES, _MOST_STREAM_NODES = 256, 1 << 18
_FIRST_LOG_ROWS, _MOST_NEW_LOG_ROWS = 1024, 1 << 16

IsPoll = Callable[[int, int, int, int], bool]  # from a read's core, plan, address and site


class Checker:
    """What the cores of a launch share."""

    def __init__(
        self, engine: Engine, has_event: Callable[[Pipe, Pipe], bool], shadows: Shadows, allow_repeats: bool = False
    ) -> None:
        self.engine = engine
        self.has_event = has_event
        self.shadows = shadows
        self.order = CoreOrder(engine.cores)
        self.dirty_lines: list[tuple[int, int, int]] = []
        self.sync_areas: set[tuple[int, int]] = set()
        self.spare: dict[CoreKind, list[Tables]] = {kind: [] for kind in CoreKind}
        self.log = Rows(layout.LOG, 0)
        self.shared = Tables(layout.SHARED, digests=allow_repeats and engine.values)
        self.shared.attach("notes", np.zeros(layout.MAX_NOTES, layout.NOTE), None)
        self.shared.attach("seen", np.empty(layout.SEEN_SLOTS, np.int64))
        self._rows: dict[tuple[int, int], int] = {}  # by core and time, for the log's first `_indexed` rows
        self._indexed = 0
        self.shared.attach("late_clock", np.empty(PIPES, np.int64), layout.NEVER)
        self.shared.attach("touched", np.empty(layout.MOST_TOUCHED, record.ACCESS), None)
        self.shared["stream_count"], self.shared["stream_limit"] = 1, _MOST_STREAM_NODES  # node 0 is the root
        self._streams = Rows(layout.STREAM_NODE, 0)
        self.grow_log()
        self.grow_streams()
        if engine.values:
            shadows.attach_known(engine.memory)

    def tables(self, kind: CoreKind) -> Tables:
        """What is known of a core at the start of a kernel: nothing is ordered, and every byte is garbage."""
        if self.spare[kind]:
            tables = self.spare[kind].pop()
            tables.reset()
            return tables
        offsets, size = self.engine.offsets[kind]
        tables = Tables(layout.STATE, shared=self.shared.address)
        if self.engine.cores == 1 or self.engine.shares_memories:  # another core's write is in no node
            tables.fix("stream_node", layout.OFF_THE_TREE)
        tables.attach("clocks", np.empty((PIPES, PIPES), np.int64))
        tables.attach("flag_clocks", np.empty((*FLAGS_SHAPE, PIPES), np.int64), None)
        tables.attach("epochs", np.empty(PIPES, np.int64))
        tables.attach("unknown_waits", np.empty((PIPES, PIPES), np.int64), layout.NEVER)
        tables.attach("offsets", np.array([offsets.get(space, 0) for space in Space], np.int64), None)
        tables.attach("pages", np.empty(size // history.PAGE_BYTES * history.CELL_WORDS, np.int64))
        tables.attach("last_cell", np.empty(history.CELL_WORDS, np.int64), None)
        if self.engine.values:
            tables.attach("shadow", aligned(size), 0xFF)
            tables.attach("register_shadow", np.empty(record.REGISTER_BYTES, np.uint8))
            tables.attach("tainted_pages", np.empty(size // garbage.PAGE_BYTES, np.uint8), 1)
        return tables

    def grow_log(self) -> None:
        self.log.reserve(len(self.log.array) + min(len(self.log.array) + _FIRST_LOG_ROWS, _MOST_NEW_LOG_ROWS))
        self.shared["log"], self.shared["log_capacity"] = self.log.address, len(self.log.array)

    def grow_streams(self) -> None:
        self._streams.reserve(2 * len(self._streams.array) + _FIRST_STREAM_NODES)
        self.shared["streams"] = self._streams.address
        self.shared["stream_capacity"] = min(len(self._streams.array), _MOST_STREAM_NODES)

    def logged(self) -> np.ndarray:
        return self.log.array[: self.shared["log_count"]]

    def row_of(self, write: FlagWrite) -> np.void:
        fresh = self.logged()[self._indexed :]
        keys = zip(fresh["core"].tolist(), fresh["time"].tolist(), strict=True)
        self._rows.update(zip(keys, itertools.count(self._indexed), strict=False))
        self._indexed += len(fresh)
        return self.log.array[self._rows[write.core, write.stored]]

    def check_global_memory(self, polled: Collection[int], is_poll: IsPoll) -> None:
        """Report the conflicts among all GM accesses made so far. `polled` are the addresses that may have polls."""
        log, plans = self.logged(), self.engine.table.plans
        if polled:
            rows = np.flatnonzero(np.isin(log["address"], list(polled)))
            log["excused"][rows] = [is_poll(*row) for row in log[["core", "plan", "address", "site"]][rows].tolist()]
        if self.sync_areas:
            log["excused"][repeats.zeroing(log, plans, self.sync_areas)] = True
        found = sweep.conflicts(log, plans, self.dirty_lines, self.order)
        if not (found and self.shared["digests"]):
            self._report(found)
            return
        originals = log.copy()
        originals["excused"][repeats.repeated(log)] = True
        self._report(sweep.conflicts(originals, plans, self.dirty_lines, self.order))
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
        return Side(self.engine.core_ids[row["core"]], Pipe(row["pipe"]), int(row["site"]), kind != replay.READ)


class CoreChecker:
    def __init__(self, checker: Checker, core: CoreEngine) -> None:
        self._checker, self._core = checker, core
        self._number = core.number
        self._state = state = checker.tables(core.core_id.kind)
        self._knowledge = Knowledge(checker.order, core.number, state)
        state["number"], state["shadow_distance"] = self._number, state["shadow"] - core.state["memory"]
        if state["shadow"]:  # the other registers hold counts, or are written before they can be read
            state.arrays["register_shadow"][COMPARE_MASK : COMPARE_MASK + COMPARE_MASK_BYTES] = 0xFF
        core.observe(observe.address, state.address, self._attend)

    def close(self) -> None:
        self._checker.spare[self._core.core_id.kind].append(self._state)

    def shadow(self, space: Space, address: int, size: int) -> np.ndarray:
        """A view of the shadow of on-chip bytes, in which a set bit marks garbage. The caller may change it."""
        first = self._base(space) + address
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
            elif need == layout.MORE_STREAMS:
                checker.grow_streams()
            elif need == layout.EPOCHS:
                self._knowledge.update()
            elif need == layout.GLOBAL_SHADOW:
                for index, operand in enumerate(self._core.plan.form.operands):
                    if operand.space is Space.GM:
                        checker.shadows.attach(checker.engine.memory, self._core.region_number(index))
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
        space, number = plan.form.operands[operand].space, core.region_number(operand)
        if space is Space.GM:
            return self._garbage(self._checker.engine.memory.describe(low, high, number))
        where = core.memory.describe(space, low, high, number)
        if kind == layout.RACE:
            later = Side(core.core_id, plan.pipe, core.state["site"], mode != record.READ)
            return messages.race(self._side_of(stamp, stamp_writes), later, where, self._checker.has_event)
        if kind == layout.USE_AFTER_FREE:
            return core.finding(
                "queue",
                f"use after free: {core.operand_name(operand)} is {where}, which has been given back to its queue; "
                "move free_tensor after the last use",
            )
        return self._garbage(where)

    def _side_of(self, stamp: int, writes: int) -> Side:
        core_id, pipe = self._core.core_id, Pipe(history.stamp_pipe(stamp))
        if pipe in self._knowledge.writers:
            core_id, _, pipe = self._knowledge.writers[pipe]
        return Side(core_id, pipe, history.stamp_site(stamp), bool(writes))

    def written_by(self, other: CoreChecker, runs: Iterable[tuple[int, int]], unchanged: bool) -> None:
        """Check and record the write to this core's memory that another core has just made.

        `unchanged` says that the bytes held those values already, as when both vector cores run the same copy.
        """
        checker, source, pipe = self._checker, other._core, other._core.plan.pipe
        column = self._knowledge.expect(Writer(source.core_id, source.number, pipe))
        # The stand-in pipe takes the writer's knowledge for as long as the check lasts.
        clock = self._state.arrays["clocks"][column]
        clock[:] = checker.order.times(other._knowledge.epochs[pipe], self._number)[:PIPES]
        for each, writer in self._knowledge.writers.items():
            clock[each] = other._time_known_to(pipe, writer)
        plan = Tables(PLAN, pipe=column)
        core = Tables(CORE, plan=plan.address, site=source.state["site"], step_count=source.steps.count)
        space = source.plan.form.operands[0].space
        for low, high in runs:
            while observe_remote_write(self._state.address, core.address, self._base(space), low, high):
                checker.shared["need"] = layout.NOTHING
                self._grow_nodes()
        clock[:] = 0
        later = Side(source.core_id, pipe, source.state["site"], writes=True)
        for *_, low, high, stamp, writes in checker.shared.arrays["notes"][: checker.shared["note_count"]].tolist():
            where = f"{self._core.core_id}'s {self._core.memory.describe(space, low, high)}"
            earlier = self._side_of(stamp, writes)
            race = messages.race(earlier, later, where, checker.has_event)
            repeated = unchanged and earlier.writes and earlier.site == later.site and earlier.core_id != later.core_id
            checker.engine.report(messages.harmless(race, "one vector core is enough") if repeated else race)
        checker.shared["note_count"] = 0

    def _time_known_to(self, pipe: Pipe, writer: Writer) -> int:
        if writer.number == self._number:
            return self._knowledge.own_times(pipe)[writer.pipe]
        return self._checker.order.times(self._knowledge.epochs[pipe], writer.number)[writer.pipe]

    def _base(self, space: Space) -> int:
        return self._checker.engine.offsets[self._core.core_id.kind][0][space]

    def _garbage(self, where: str) -> Finding:
        core, plan = self._core, self._core.plan
        fate = "reads" if plan.pipe is Pipe.S else "stores to GM"
        finding = core.finding(
            "uninitialized",
            f"{plan.form.instruction.name} {fate} {where}, which hold data that was never written, or was computed "
            "from such data; fill them first, or leave them out",
            harmless=True,
        )
        if plan.pipe is Pipe.S:
            return self._checker.shadows.read_by_scalar(finding)
        self._checker.shadows.stored(self._checker.engine.memory.arrays[core.region_number(0)], finding)
        return finding

    def register_read(self, offset: int, site: int) -> None:
        """The scalar unit reads a data register."""
        if self._state["shadow"] and self._state.arrays["register_shadow"][offset]:
            message = "this reads a result register that was never written, or was computed from data that was not"
            finding = Finding("uninitialized", message, self._core.core_id, Pipe.S, ((site, ""),), harmless=True)
            self._checker.engine.report(self._checker.shadows.read_by_scalar(finding))

    def signalled(self, meeting: Meeting, pipe: Pipe) -> None:
        """The core is about to signal. The scalar unit has finished its own accesses by then."""
        times = self._knowledge.own_times(pipe)
        times[pipe] = times[Pipe.S] = self._core.steps.count
        self._checker.order.signal(self._number, meeting, times, int(self._knowledge.epochs[pipe]))

    def passed(self, meeting: Meeting, pipe: Pipe) -> None:
        """The core is about to pass a rendezvous, with all its pipes if `pipe` is the scalar unit."""
        if pipe is Pipe.S:
            self._checker.order.wait(self._number, meeting)
            self._knowledge.update()
        else:
            self._knowledge.pass_alone(pipe, meeting, self._core.steps.count + 1)

    def saw(self, writes: Iterable[FlagWrite], logged: bool) -> None:
        """A poll has seen these writes, and so follows them. `logged` says whether its read has run yet."""
        checker = self._checker
        for write in writes:
            row, times = checker.row_of(write), [0] * PIPES
            for number, pipe in enumerate(layout.GLOBAL_PIPES):
                times[pipe] = int(row[f"clock{number}"])
            times[row["pipe"]] = write.time
            times[Pipe.S] = max(times[Pipe.S], write.stored - 1)  # as at a signal
            checker.order.learn(self._number, write.core, int(row["epoch"]), times)
        self._knowledge.update()
        if logged:
            row = checker.logged()[-1]
            row["epoch"] = self._knowledge.epochs[row["pipe"]]

    def accessed(self, line: Line, dirties: bool) -> None:
        """The GM access just logged went through the scalar cache."""
        row = self._checker.shared["log_count"] - 1
        if line.fetch_row is None:
            line.fetch_row = row
        self._checker.log.array["fetch"][row] = line.fetch_row
        if dirties and not line.stored:
            low = record.address_of(line.ref)
            self._checker.dirty_lines.append((row, low, low + len(line.data)))

    def written_back(self, line: Line) -> None:
        self._checker.log.array["flushed"][line.fetch_row] = self._core.steps.count
