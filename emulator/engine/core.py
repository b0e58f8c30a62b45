"""One emulated core: it runs batches of records, and names what goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np

from ascemu.engine import auto_sync, execute, layout
from ascemu.engine.finding import Finding, Halt
from ascemu.engine.flag_writes import Journal
from ascemu.engine.held import Gate, HeldPipes, Stuck
from ascemu.engine.memory import DIRTY, GlobalMemory, LocalMemory, memory_offsets
from ascemu.engine.plans import PlanTable
from ascemu.engine.rows import Rows, address, aligned
from ascemu.engine.tables import Tables
from ascemu.isa import record
from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.machine import PIPES, CoreKind, Pipe, Space
from ascemu.isa.plan import Plan, SyncWork
from ascemu.isa.trace import STEP, CoreId

_RECORD_BYTES = record.LAYOUT.size
# What a core can write of the block's other kind of core. It does so by way of a copy of its own.
_REMOTE_SPACES: dict[CoreKind, tuple[Space, ...]] = {CoreKind.AIC: (Space.UB,), CoreKind.AIV: (Space.L1,)}
_PLACED_FREELY = (Space.L0A, Space.L0B, Space.L0C)  # where the vendor's samples leave the padding out of sizes


class Engine:
    """What the cores of a launch share."""

    def __init__(
        self,
        plans: Sequence[Plan],
        memory: GlobalMemory,
        spec: ArchSpec,
        capacity: Mapping[Space, int],
        report: Callable[[Finding], None],
        *,
        cores: int,
        mixed: bool,
        queue_depth: int,
        values: bool,
        auto_sync: bool,
        insert_sync: bool,
    ) -> None:
        self.table = PlanTable(plans, values)
        self.memory = memory
        self.spec = spec
        self.capacity = capacity
        self.report = report
        self.cores = cores
        self.core_ids: list[CoreId] = []  # by number, which is the order in which they start
        self.traces: list[Rows] = []
        self.last_length: dict[CoreKind, int] = {}  # of a finished core's trace, as a guess at the next one's
        self.journal = Journal()
        self.queue_depth = queue_depth
        self.values = values
        self.auto_sync = auto_sync
        self.insert_sync = insert_sync
        self.spare: dict[CoreKind, list[tuple[Tables, Rows]]] = {kind: [] for kind in CoreKind}
        self.shares_memories = mixed and spec.has(Feature.DIRECT_CUBE_VECTOR_PATHS)
        remote = _REMOTE_SPACES if self.shares_memories else dict.fromkeys(CoreKind, ())
        self.offsets = {kind: memory_offsets((*spec.spaces_of(kind), *remote[kind]), capacity) for kind in CoreKind}
        self._scratch = aligned(record.SCRATCH_BYTES if values else 0)
        self._touched = np.empty(record.MAX_TOUCHED if values else 0, record.ACCESS)
        self.frame = np.zeros(record.FRAME_WORDS, np.int64)
        self.frame[record.SCRATCH], self.frame[record.TOUCHED] = address(self._scratch), address(self._touched)

    def tables(self, kind: CoreKind) -> tuple[Tables, Rows]:
        """A core's state at the start of a kernel, and room for its allocations."""
        if self.spare[kind]:
            tables, regions = self.spare[kind].pop()
            tables.reset()
            return tables, regions
        shared = {"journal": self.journal.state.address, "first_region": self.memory.first_region}
        tables = Tables(layout.CORE, frame=address(self.frame), **shared)
        tables.fix("ub_bytes", self.capacity[Space.UB])
        tables.attach("recent_reads", np.empty(layout.RECENT_READS, np.int64))
        tables.attach("memory", aligned(self.offsets[kind][1] if self.values else 0), DIRTY)
        tables.attach("flags", np.empty(layout.FLAGS_SHAPE, np.int64))
        tables.attach("pending", np.empty(auto_sync.PENDING_WORDS, np.int64))
        tables.attach("registers", np.empty(record.REGISTER_BYTES, np.uint8))
        tables.attach("bound", np.zeros(record.OPERANDS, layout.BOUND), None)
        tables.attach("watchers", auto_sync.watchers(kind, self.auto_sync, self.insert_sync), None)
        return tables, Rows(layout.REGION)


class CoreEngine:
    # Given a copy's GM address, the ends of what it reads and the array's `host`, sets GM up as this core sees it.
    showing: Callable[[int, int, int, int], AbstractContextManager[None]]

    def __init__(self, engine: Engine, core_id: CoreId) -> None:
        self.engine = engine
        self.core_id = core_id
        state, regions = engine.tables(core_id.kind)
        self.state = state  # laid out as `layout.CORE`
        offsets, _ = engine.offsets[core_id.kind]
        self.memory = LocalMemory(engine.capacity, offsets, state["memory"], engine.memory.first_region, regions)
        self.steps = Rows(STEP, engine.last_length.get(core_id.kind, 0))
        self.number = state["number"] = len(engine.core_ids)
        engine.core_ids.append(core_id)
        engine.traces.append(self.steps)
        arrays = state.arrays
        self.registers, self.bound, self._flags = arrays["registers"], arrays["bound"], arrays["flags"]
        self.on_observed: Callable[[], None] | None = None
        self.on_remote_write: Callable[[], None] = lambda: None
        self._lost_sets: dict[tuple[int, int, int], int] = {}
        self._held: HeldPipes | None = None
        self._laid_out: tuple[int, ...] = ()

    @property
    def plan(self) -> Plan:
        """That of the instruction being run."""
        return self.engine.table.plans[self.state["plan_number"]]

    def observe(self, observer: int, state: int, on_observed: Callable[[], None]) -> None:
        """Call a compiled observer after each instruction, and `on_observed` whenever it returns non-zero."""
        self.state["observer"], self.state["observer_state"] = observer, state
        self.on_observed = on_observed

    def bytes_at(self, space: Space, at: int, size: int) -> np.ndarray:
        """A view of on-chip memory."""
        first = self.engine.offsets[self.core_id.kind][0][space] + at
        return self.state.arrays["memory"][first : first + size]

    def run(self, records: bytes) -> None:
        count = len(records) // _RECORD_BYTES
        self.open_gates()
        first = 0 if self._held else self._run(records, count)
        for index in range(first, count):
            self.feed(records[index * _RECORD_BYTES : (index + 1) * _RECORD_BYTES])

    def feed(self, entry: bytes | Gate) -> None:
        """Issue one record, or a wait for other cores that holds one pipe, while some pipe may be held."""
        engine = self.engine
        held = self._held = self._held or HeldPipes(
            engine.table.plans, engine.auto_sync, engine.queue_depth, self._run_one
        )
        while True:
            try:
                held.feed(entry)
                break
            except Stuck as stuck:
                self._unblock(stuck.full)
        self.free_pipe(Pipe.S)
        self._held = held if held.queues else None

    def has_open_gate(self) -> bool:
        return self._held is not None and any(gate.ready() for gate in self._held.gates())

    def open_gates(self) -> None:
        """Let the pipes go on for which other cores have signalled by now."""
        if self._held is not None and self.has_open_gate():
            self._held.release()

    def free_pipe(self, pipe: Pipe | None = None) -> None:
        """Stop issuing until a pipe, or every pipe, is no longer held."""
        while self._held is not None and (self._held.queues if pipe is None else pipe in self._held.queues):
            self._unblock()

    def _unblock(self, full: Pipe | None = None) -> None:
        """The scalar unit can go no further, so only another core can help."""
        assert self._held is not None
        gates = self._held.gates()
        if not gates:
            self.require_no_held_pipe(full)
        gates[0].block_until(self.has_open_gate)
        self._held.release()

    def _run_one(self, packed: bytes) -> bool:
        return self._run(packed, 1) == 1

    def _run(self, records: bytes, count: int) -> int:
        """Run up to the first wait whose flag is clear, and return its index, or `count`."""
        table, steps, state = self.engine.table, self.steps, self.state
        shared, own = self.engine.memory.regions, self.memory.regions
        sizes = (len(table.plans), shared.count, own.count)
        if steps.reserve(steps.count + count) or sizes != self._laid_out:
            self._laid_out = sizes
            table.catch_up()
            state["plans"], state["steps"] = table.rows.address, steps.address
            state["global_regions"], state["global_count"] = shared.address, shared.count
            state["local_regions"], state["local_count"] = own.address, own.count
        index = 0
        while True:
            index = execute.run.function(state.address, records, index, count)
            steps.count, status = state["step_count"], state["status"]
            if index == count or status == layout.FLAG_CLEAR:
                return index
            if status == layout.JOURNAL_FULL:
                self.engine.journal.grow()
                continue
            if status == layout.OUT_OF_BOUNDS and self._passes_stated_size():
                continue
            if status == layout.SHARED_READ:
                status = self._run_shared_read(records, index)
            if status == layout.FLAG_SET_TWICE:
                self._lose_set()
            elif status == layout.OBSERVED and self.on_observed is not None:
                self.on_observed()
            elif status != layout.RUNNING:
                raise Halt(self.finding(*self._bad_operand(status)))
            if self.engine.shares_memories and self.plan.remote is not None and self.plan.accesses:
                self.on_remote_write()
            index += 1

    def _run_shared_read(self, records: bytes, index: int) -> int:
        state = self.state
        operand = self.engine.table.rows.array["flag_operand"][state["plan_number"]]
        _, at, low, high, *_ = self.bound[operand].item()
        host = self.engine.memory.regions.array["host"][self.region_number(operand)]
        with self.showing(at, low, high, int(host)):
            state["shown"] = True
            execute.run.function(state.address, records, index, index + 1)
            state["shown"] = False
        self.steps.count = state["step_count"]
        return state["status"]

    def finding(self, code: str, message: str, harmless: bool = False) -> Finding:
        """A finding at the instruction being run."""
        return Finding(code, message, self.core_id, self.plan.pipe, ((self.state["site"], ""),), harmless)

    def operand_name(self, index: int) -> str:
        instruction = self.plan.form.instruction
        return f"{instruction.name}'s {instruction.operands[index]}"

    def region_number(self, index: int) -> int:
        """Which allocation an operand of the instruction being run came from."""
        bound = self.bound[index]
        table = (self.engine.memory if bound["space"] == Space.GM else self.memory).regions
        return (int(bound["region"]) - table.address) // layout.REGION.itemsize

    def _passes_stated_size(self) -> bool:
        """Warn of an access past a size that the chip does not know, and from now on let it through."""
        index = self.state["culprit"]
        space, _, low, high, *_ = self.bound[index].item()
        if space not in _PLACED_FREELY:
            return False
        code, message = self._bad_operand(layout.OUT_OF_BOUNDS)
        if not self.memory.extend(self.region_number(index), low, high):
            return False
        self.engine.report(self.finding(code, message, harmless=True))
        return True

    def _bad_operand(self, status: int) -> tuple[str, str]:
        index = self.state["culprit"]
        name = self.operand_name(index)
        if status == layout.BAD_REFERENCE:
            return "out-of-bounds", f"{name} belongs to another core or launch; make it inside the kernel"
        space, at, low, high, modes, _ = self.bound[index].item()
        number = self.region_number(index)
        verb = "reads" if modes == 1 << record.READ else "writes"
        if status >= layout.BROKEN:
            return "precondition", f"{name} {self.plan.preconditions[status - layout.BROKEN].format(offset=low - at)}"
        if status == layout.MISALIGNED:
            alignment = self.plan.alignment[index] if index < len(self.plan.alignment) else 1
            if at % alignment == 0:
                return "misaligned", f"an offset into {name} leads to the misaligned {Space(space).name} address {low}"
            per = alignment * 8 // self.plan.form.operands[index].dtype.bits
            if space == Space.GM:
                at -= self.engine.memory.starts[number]
            return "misaligned", (
                f"{name} is at {Space(space).name} byte {at}, but must be aligned to {alignment} bytes; "
                f"start it a multiple of {per} elements into an aligned buffer"
            )
        if space == Space.GM:
            array = self.engine.memory.arrays[number]
            if status == layout.READ_ONLY:
                return "dtype", f"{name} writes to {array.name}, which {array.read_only}"
            where = f"{self.engine.memory.describe(low, high, number)}, which has {array.size} bytes"
            return "out-of-bounds", f"{name} {verb} {where}; check the offset and the length of the last tile"
        if not modes:
            return "out-of-bounds", (
                f"{name} is at byte {at}, outside UB, where the chip faults even if no lane is on; "
                "skip the call when there is nothing to do"
            )
        _, start, end, *_ = self.memory.regions.array[number].item()
        return "out-of-bounds", (
            f"{name} {verb} {Space(space).name} bytes {low}..{high}, but its {self.memory.buffers[number].label} is "
            f"bytes {start}..{end}; shorten the access or enlarge the buffer (buffer lengths are in bytes)"
        )

    def _lose_set(self) -> None:
        work, event_id, site = self.plan.work, self.state["immediate"], self.state["site"]
        assert isinstance(work, SyncWork)
        if work.mutex is not None:
            raise Halt(self.finding("flag-leak", f"mutex {work.mutex} is unlocked, but nothing has locked it"))
        flag = (work.source, work.target, event_id)
        self._lost_sets[flag] = site
        message = (
            f"{flag_name(*flag)} is set again before anything has waited for it. A flag is one bit, so a set is lost "
            "and the chip can hang; wait between the two, or use another id"
        )
        sites = ((site, "set again here"), (int(self._flags[flag]) - 1, "first set here"))
        self.engine.report(Finding("flag-leak", message, self.core_id, work.source, sites))

    def require_no_held_pipe(self, full: Pipe | None = None) -> None:
        """Report a deadlock if a pipe still waits for a flag. `full` is one whose queue has stopped the scalar unit."""
        if not self._held or not self._held.queues or self._held.gates():
            return
        waits = self._held.waits()
        work, event_id, _, set_is_held = waits[0]
        flag = (work.source, work.target, event_id)
        sites = [
            (site, f"{each.target.name} waits for {flag_name(each.source, each.target, n)}")
            for each, n, site, _ in waits
        ]
        if flag in self._lost_sets:
            cause = "which was set twice in a row and so only counted once; use another id"
            sites.append((self._lost_sets[flag], "this set was lost"))
        elif full is not None and not set_is_held:
            cause = (
                f"and {full.name}'s queue of {self.engine.queue_depth} instructions is full behind a wait, so the "
                "scalar unit can issue no set; set the flag earlier"
            )
        elif set_is_held:
            cause = "whose only set is itself behind this wait; prime the flag with a set before the loop"
        else:
            cause = f"which nothing sets; add set_flag(HardEvent.{work.source.name}_{work.target.name}, {event_id})"
        message = f"{work.target.name} waits for {flag_name(*flag)}, {cause}"
        raise Halt(Finding("deadlock", message, self.core_id, work.target, tuple(sites)))

    def flags_left_set(self) -> list[tuple[Pipe, Pipe, int, int]]:
        """The source, target, event id and setter's site of each flag that is still set."""
        if not np.count_nonzero(self._flags[:PIPES]):
            return []
        return [
            (Pipe(s), Pipe(t), n, int(self._flags[s, t, n]) - 1)
            for s, t, n in np.argwhere(self._flags[:PIPES]).tolist()
        ]

    def close(self) -> None:
        """Give up the core's memory. Its trace stays."""
        self.engine.spare[self.core_id.kind].append((self.state, self.memory.regions))
        self.on_observed = self._held = None
        for callback in ("showing", "on_remote_write"):
            vars(self).pop(callback, None)
        self.steps.trim()
        self.engine.last_length[self.core_id.kind] = self.steps.count


def flag_name(source: Pipe, target: Pipe, event_id: int) -> str:
    return f"flag {source.name}_{target.name} id {event_id}"
