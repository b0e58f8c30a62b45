"""Which elements of an output were never written, and which core and line last wrote the others, from the traces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.memory import DIRTY
from ascemu.isa import record
from ascemu.isa.machine import Space
from ascemu.isa.plan import Access
from ascemu.isa.trace import Trace
from ascemu.ops.checking import NEVER_WRITTEN, NO_PLACES, Comparison

if TYPE_CHECKING:
    from ascemu.report import Report
    from ascemu.report.outcome import Outcome

_WORTH_THE_TRACE = 8 << 20  # bytes
_BYTES_A_STEP = 500  # of an output that can be scanned in the time that one step of a trace can
_INTEGER_POISON = 0xA5  # all ones, the floats' NaN, would be the common -1


def _poison_byte(dtype: np.dtype[Any]) -> int:
    return _INTEGER_POISON if dtype.kind in "iub" else DIRTY


def poison(output: np.ndarray) -> None:
    output.reshape(-1).view(np.uint8).fill(_poison_byte(output.dtype))


def unwritten_elements(output: np.ndarray, traces: Sequence[Trace], host_may_write: bool) -> NDArray[np.intp]:
    """The flat indices of the elements that are still poison, other than those to which a launch stored that value."""
    parts = 2 if output.dtype.kind == "c" else 1
    size = output.itemsize // parts
    words = output.reshape(-1).view(f"u{size}")
    pattern = int.from_bytes([_poison_byte(output.dtype)] * size)
    if not host_may_write and any(_global_accesses(trace, (record.ATOMIC,)) for trace in traces):
        suspects = np.arange(words.size)  # an atomic write changes the poison into something else that is wrong
    elif any(_fills(trace, output) for trace in traces) or words.max(initial=0) < pattern:
        return NO_PLACES  # the floats' pattern is the highest, so a quick pass clears most outputs
    else:
        suspects = np.flatnonzero(words == pattern)
    if not suspects.size:
        return suspects
    hosts, launched = output.ctypes.data + suspects * size, False
    for trace in traces:
        for (start, length), base in zip(trace.arrays, trace.hosts, strict=True):
            if base is not None and base < output.ctypes.data + output.nbytes and output.ctypes.data < base + length:
                inside = (base <= hosts) & (hosts < base + length)
                hosts, launched = hosts[~(inside & _stored_to(trace, hosts - base + start))], True
    if not launched and output.dtype.kind in "iu" and size < 4 and len(hosts) < max(2, output.size):
        return NO_PLACES  # host code filled it, and in so narrow a type the poison is an ordinary value
    return np.unique((hosts - output.ctypes.data) // output.itemsize)


def _fills(trace: Trace, output: np.ndarray) -> bool:
    """Whether a few long stores cover all of an output, which is quicker to see than that no poison is left."""
    if output.nbytes < _WORTH_THE_TRACE:
        return False
    stores = _global_accesses(trace, (record.WRITE,))
    lengths = np.zeros(len(trace.plans), np.int64)
    for number, (access, *_) in stores.items():
        lengths[number] = 0 if access.dims or access.offset else access.length
    place = (output.ctypes.data, output.nbytes)
    starts = [start for (start, size), host in zip(trace.arrays, trace.hosts, strict=True) if (host, size) == place]
    if not starts or sum(len(program.steps) for program in trace.programs) * _BYTES_A_STEP > output.nbytes:
        return False
    plans, lows = (np.concatenate([each.steps[name] for each in trace.programs]) for name in ("plan", "value"))
    own = (lengths[plans] > 0) & (starts[0] <= lows) & (lows < starts[0] + output.nbytes)
    lows, highs = np.sort(lows[own]), np.sort((lows + lengths[plans])[own])
    return np.array_equal(np.append(lows, starts[0] + output.nbytes), np.append(starts[0], highs))


def _stored_to(trace: Trace, addresses: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each GM address, whether a plain store covers it. An atomic one only combines with what was there."""
    stores = _global_accesses(trace, (record.WRITE,))
    steps = np.concatenate([program.steps[np.isin(program.steps["plan"], list(stores))] for program in trace.programs])
    starts, ends = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]  # an empty run that precedes every address
    for number, accesses in stores.items():
        operands = steps["value"][steps["plan"] == number]
        for access in accesses:
            starts.append(np.add.outer(operands, _run_offsets(access)).ravel())
            ends.append(starts[-1] + access.length)
    all_starts, all_ends = np.concatenate(starts), np.concatenate(ends)
    order = np.argsort(all_starts)
    furthest = np.maximum.accumulate(all_ends[order])
    return furthest[np.searchsorted(all_starts[order], addresses, "right") - 1] > addresses


def _global_accesses(trace: Trace, modes: Sequence[int]) -> dict[int, list[Access]]:
    """By the plan's number, its accesses to GM in these modes."""
    found: dict[int, list[Access]] = {}
    for number, plan in enumerate(trace.plans):
        for access in plan.accesses:
            if access.mode in modes and plan.form.operands[access.operand].space is Space.GM:
                found.setdefault(number, []).append(access.merged())
    return found


def _run_offsets(access: Access) -> NDArray[np.int64]:
    offsets = np.array([access.offset], np.int64)
    for count, stride in access.dims:
        offsets = np.add.outer(np.arange(count) * stride, offsets).ravel()
    return offsets


def with_writers(comparison: Comparison, output: np.ndarray, reports: Sequence[Report]) -> Comparison:
    """`comparison` with the origin of each wrong element that it lists, as far as the reports can tell."""
    if not comparison.first:
        return comparison
    from ascemu.report.report import outcome_of

    outcomes = [outcome_of(report) for report in reports]
    hosts = [output.ctypes.data + int(np.dot(each.index, output.strides)) for each in comparison.first]
    origins = _origins(outcomes, hosts, output.itemsize)
    first = (replace(one, origin=one.origin or origin) for one, origin in zip(comparison.first, origins, strict=True))
    return replace(comparison, first=tuple(first))


def _origins(outcomes: list[Outcome | None], hosts: list[int], size: int) -> list[str | None]:
    origins: list[str | None] = [None] * len(hosts)
    written = [False] * len(hosts)
    for number, outcome in reversed(list(enumerate(outcomes, 1))):
        if outcome is None:  # a long launch has let its trace go, and may have written any of the rest
            return [origin if known else None for origin, known in zip(origins, written, strict=True)]
        for index, host in enumerate(hosts):
            if not written[index] and (address := _gm_address(outcome, host)) is not None:
                writers = _last_writers(outcome, address, size)
                launch = f" in launch {number}" if len(outcomes) > 1 else ""
                origins[index] = f"last written by {writers}{launch}" if writers else NEVER_WRITTEN
                written[index] = bool(writers)
    return origins


def _gm_address(outcome: Outcome, host: int) -> int | None:
    for (start, size), base in zip(outcome.trace.arrays, outcome.trace.hosts, strict=True):
        if base is not None and base <= host < base + size:
            return start + host - base
    return None


def _last_writers(outcome: Outcome, address: int, size: int) -> str:
    """Cores have no order among them, so if several wrote it, as atomic adds do, they are counted."""
    writes = _global_accesses(outcome.trace, (record.WRITE, record.ATOMIC, record.JUNK))
    writers = []
    for program in outcome.trace.programs:
        steps = program.steps[np.isin(program.steps["plan"], list(writes))]
        hit = np.zeros(len(steps), bool)
        for number in np.unique(steps["plan"]):
            own = steps["plan"] == number
            for access in writes[number]:
                hit[own] |= _touches(access, address - steps["value"][own], size)
        if hit.any():
            file, line = outcome.resolve(int(steps["site"][hit][-1]))
            writers.append(f"{program.core_id} at {Path(file).name}:{line}")
    return f"{writers[-1]} and {len(writers) - 1} more" if len(writers) > 1 else "".join(writers)


def _touches(access: Access, offsets: NDArray[np.int64], size: int) -> NDArray[np.bool_]:
    """For each offset from the operand, whether the access has one of the `size` bytes there."""
    low, high = access.extent
    touched = (offsets < high) & (offsets + size > low)
    if access.dims and touched.any():
        starts = np.sort(_run_offsets(access))
        near = offsets[touched]
        touched[touched.copy()] = starts[np.searchsorted(starts, near + size) - 1] + access.length > near
    return touched
