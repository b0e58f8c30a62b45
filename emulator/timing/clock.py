"""The time as one core sees it while its kernel is still running."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ascemu.chips import Chip
from ascemu.isa.plan import Plan
from ascemu.isa.trace import CoreId
from ascemu.timing import costs, dataflow, layout, pipes
from ascemu.timing.cache import L2Contents
from ascemu.timing.state import State

_GM_BYTES = 16 << 20  # sizes the table of recently used lines, which one core needs little of


class CoreClock:
    """Times one core as if it were alone on the chip and never had to wait for another."""

    def __init__(self, chip: Chip, core_id: CoreId, l2: str = "cold") -> None:
        from ascemu.timing.compiled import NativeCores

        self._state = State(chip, L2Contents(chip), 1, 0, _GM_BYTES)
        self._state.model.preloaded = l2 == "warm"
        start = costs.nanoseconds(chip, "launch.fixed_ns") + core_id.group * costs.nanoseconds(chip, "launch.block_ns")
        self._state.start_program(0, 0, 0, (start, layout.NOBODY))
        self._state.core(0).open = 1
        self._cores = NativeCores(self._state)

    def advance(self, plans: Sequence[Plan], steps: NDArray[np.void]) -> int:
        """The cycle that the scalar unit has reached after `steps`, which must begin with those given before."""
        state, cores = self._state, self._cores
        state.learn(plans)
        state.feed(0, steps)
        cores.expect(len(steps))
        core = state.core(0)
        while core.cursor < core.count or core.state != dataflow.READY:
            interrupted, notices = cores.advance(0, layout.FOREVER)
            for kind, _, pipe, *_ in notices:
                if kind == layout.AWAIT:
                    cores.release(0, pipe, (0, layout.NOBODY))
            if interrupted == dataflow.NO_CORE and not notices and cores.model.budget > 0:
                break  # it has caught up, or stands at a wait whose set is not among the steps
        return state.pipe(0, pipes.SCALAR).free // layout.TICKS
