"""What one core executed, as assembly text."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

from ascemu.assembly.encoding import statement_of
from ascemu.errors import InputError, unknown
from ascemu.isa.machine import Pipe, Space
from ascemu.isa.trace import operands_of
from ascemu.report.outcome import Outcome
from ascemu.report.source import statement_at

_COMMENT_COLUMN = 72
_STEPS_AT_ONCE = 4096
_REMEMBERED_LINES = 1 << 14


def listing(outcome: Outcome, core: int | str) -> Iterator[str]:
    """The lines of a core's listing, made as they are read. The core is looked up at once."""
    names = [str(program.core_id) for program in outcome.trace.programs]
    if isinstance(core, str) and core.upper() in names:
        return _lines(outcome, names.index(core.upper()))
    if isinstance(core, str):
        raise InputError(unknown("core", core, names))
    if not 0 <= core < len(names):
        raise InputError(f"there is no core {core}: this launch had cores 0 to {len(names) - 1}")
    return _lines(outcome, core)


def _lines(outcome: Outcome, index: int) -> Iterator[str]:
    trace, program = outcome.trace, outcome.trace.programs[index]
    spans = outcome.timing.cores[index].spans if outcome.timing else None
    origin = min((start for start, _ in trace.arrays), default=0)
    yield f"# {outcome.kernel} on {outcome.chip.name}, core {program.core_id}: {len(program.steps):,} instructions"
    for number, (start, size) in enumerate(trace.arrays):
        yield f"# gm[{start - origin:#x}] is array {number}, of {size:,} bytes"

    @functools.lru_cache(_REMEMBERED_LINES)
    def text_of(number: int, addresses: tuple[int, ...], immediate: int) -> str:
        plan = trace.plans[number]
        located = zip(plan.form.operands, addresses, strict=True)
        addresses = tuple(address - origin if each.space is Space.GM else address for each, address in located)
        return str(statement_of(plan, addresses, immediate))

    @functools.cache
    def source_of(site: int) -> str:
        file, line = outcome.resolve(site)
        return " ".join(f"# {os.path.basename(file)}:{line}: {statement_at(file, line)}".split())

    last_source = ""
    for first in range(0, len(program.steps), _STEPS_AT_ONCE):
        for position, step in enumerate(program.steps[first : first + _STEPS_AT_ONCE], first):
            number = int(step["plan"])
            plan, source = trace.plans[number], source_of(int(step["site"]))
            if source != last_source:
                yield (last_source := source)
            remarks = [plan.pipe.name]
            if spans is not None:
                remarks.append("{}..{}".format(*spans[position].tolist()))
            if step["after"]:
                remarks.append("auto-sync after " + ", ".join(pipe.name for pipe in Pipe if step["after"] >> pipe & 1))
            yield f"    {text_of(number, *operands_of(step, plan)):<{_COMMENT_COLUMN}} # {' '.join(remarks)}"
