"""The memory of one simulation: its tables, and the cores on which programs run."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.chips import Chip
from ascemu.engine.rows import address
from ascemu.isa.machine import PIPES
from ascemu.isa.plan import Plan
from ascemu.isa.trace import STEP
from ascemu.timing import costs, layout
from ascemu.timing.banks import MEMO_BITS
from ascemu.timing.cache import RECENT_BITS, L2Contents
from ascemu.timing.layout import TICKS
from ascemu.timing.pipes import BETWEEN_STEPS
from ascemu.timing.transfers import MAX_WINDOW

Stamp = tuple[int, int]  # a time, and the node whose work it is due to
Cycles = tuple[int, ...]  # by pipe

_PIPE_FIELDS = layout.PIPE.names or ()
_FREE = _PIPE_FIELDS.index("free")  # the fields before it name the pipe, and the one after it is `free_by`
_STALLED = _PIPE_FIELDS.index("stalled")
_LEAST_MEMO_BITS = 10
_IDLE = (0,) * (len(_PIPE_FIELDS) - _FREE - 2)


class State:
    """`model` is the MODEL record, and `tables` keeps alive the arrays that it points to."""

    def __init__(self, chip: Chip, l2: L2Contents, cores: int, steps: int, gm_bytes: int) -> None:
        self.chip, self.l2 = chip, l2
        self.tables: dict[str, NDArray[Any]] = {"model": np.zeros(1, layout.MODEL)}
        self.address: int = address(self.tables["model"])
        self.model = model = layout.model_at(self.address, 0)
        for name, value in costs.constants(chip).items():
            setattr(model, name, value)
        model.recent_mask = (1 << min(RECENT_BITS, (gm_bytes // layout.LINE_BYTES + 1).bit_length())) - 1
        model.memo_mask = (1 << min(MEMO_BITS, max(_LEAST_MEMO_BITS, steps.bit_length() - 2))) - 1
        model.l2_tags, model.l2_sets, model.l2_ways = address(l2.tags), l2.sets, l2.ways
        model.l2_origin = l2.origin // layout.LINE_BYTES
        self.cores, self.steps = cores, steps
        self._costs: list[tuple[costs.Cost, costs.Cost]] = []
        self._steps: list[NDArray[np.void] | None] = [None] * cores
        for name, rows, dtype in (
            ("cores", cores, layout.CORE),
            ("pipes", cores * PIPES, layout.PIPE),
            ("credits", cores * PIPES * MAX_WINDOW, np.int64),
            ("recent_lines", model.recent_mask + 1, layout.RECENT_LINE),
            ("banks", model.bank_groups, layout.BANK_GROUP),
            ("bank_memo", model.memo_mask + 1, layout.BANK_MEMO),
            ("sites", PIPES, layout.SITE),
        ):
            self.allocate(name, rows, dtype)
        self._pipe_words = self.tables["pipes"].view(np.int64).reshape(cores, PIPES, len(_PIPE_FIELDS))
        self.tables["pipes"]["index"] = np.arange(cores * PIPES)
        self.tables["pipes"]["number"] = np.arange(cores * PIPES) % PIPES

    def allocate(self, name: str, rows: int, dtype: Any, zeroed: bool = True) -> None:
        self.tables[name] = (np.zeros if zeroed else np.empty)(rows, dtype)
        setattr(self.model, name, address(self.tables[name]))

    def reserve(self, name: str, rows: int, dtype: Any) -> None:
        """Grow a table to at least this many rows, keeping its contents. The new rows are not cleared."""
        old = self.tables.get(name)
        if old is None:
            self.allocate(name, rows, dtype, zeroed=False)
        elif len(old) < rows:
            self.allocate(name, 2 * rows, dtype, zeroed=False)
            self.tables[name][: len(old)] = old

    def learn(self, plans: Sequence[Plan]) -> None:
        """Work out the costs of the plans beyond those already known."""
        known = len(self._costs)
        if len(plans) > known:
            self._costs += [costs.hit_and_miss(plans[index], self.chip) for index in range(known, len(plans))]
            self.reserve("costs", 2 * len(plans), np.int64)
            addresses = [cost.address for pair in self._costs[known:] for cost in pair]
            self.tables["costs"][2 * known : 2 * len(plans)] = addresses

    def core(self, index: int) -> Any:
        return layout.core_at(self.model.cores, index)

    def pipe(self, core: int, number: int) -> Any:
        return layout.pipe_at(self.model.pipes, core * PIPES + number)

    def pipe_totals(self, core: int) -> tuple[Stamp, tuple[Cycles, Cycles, Cycles]]:
        """When a core's last work ended, and the cycles for which each pipe was busy, then waiting, then stalled."""
        free, free_by, _, drained, drained_by, *totals = self._pipe_words[core, :, _FREE : _STALLED + 1].T.tolist()
        busy, waiting, stalled = [tuple([ticks // TICKS for ticks in total]) for total in totals]
        return max(zip(free + drained, free_by + drained_by, strict=True)), (busy, waiting, stalled)

    def start_program(self, index: int, program: int, first_step: int, start: Stamp) -> None:
        """Make a core ready to run a program from `start`."""
        core = self.core(index)
        ctypes.memset(ctypes.addressof(core), 0, ctypes.sizeof(core))
        core.index, core.program, core.first_step = index, program, first_step
        core.implied = BETWEEN_STEPS
        self._pipe_words[index, :, _FREE:] = start + _IDLE

    def feed(self, index: int, steps: NDArray[np.void]) -> None:
        """Give a core its steps, or more of them."""
        self._steps[index] = steps = np.ascontiguousarray(steps, STEP)
        core = self.core(index)
        core.steps, core.count = address(steps), len(steps)
