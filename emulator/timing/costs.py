"""What a chip's figures make of each plan: all the cost that does not depend on addresses or on other work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import ceil

import numpy as np

from ascemu.chips import Chip
from ascemu.errors import InternalError
from ascemu.isa.instructions.scalar import CACHE_LINE_BYTES
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe, Space
from ascemu.isa.plan import Access, CubeWork, MoveWork, Plan, ScalarWork, SyncKind, SyncWork, VectorWork
from ascemu.isa.record import ATOMIC, READ
from ascemu.isa.trace import Trace
from ascemu.timing import layout
from ascemu.timing.layout import COST, LINE_BYTES, RATE_SHIFT, SECTOR_BYTES, TICKS

Fields = dict[str, int]

_COST_FIELDS = COST.names or ()
_OTHER_PATHS = {(Space.GM, Space.L0A), (Space.GM, Space.L0B), (Space.L1, Space.GM)}
_QUEUE_FIGURES = ("scalar.flag", "scalar.queue", "scalar.deep_queue")  # by `SyncWork.from_queue`
_SYNC_KINDS = {
    SyncKind.SET: layout.SET,
    SyncKind.WAIT: layout.WAIT,
    SyncKind.BARRIER: layout.BARRIER,
    SyncKind.BARRIER_ALL: layout.WORK,
    SyncKind.SIGNAL: layout.SIGNAL,
    SyncKind.AWAIT: layout.AWAIT,
}


def ticks(cycles: float) -> int:
    return round(cycles * TICKS)


def nanoseconds(chip: Chip, key: str) -> int:
    """A figure in nanoseconds, in ticks."""
    return ticks(chip[key] * chip.clock_mhz / 1000)


@dataclass(frozen=True)
class LaunchCost:
    """In ticks."""

    fixed: int = 0
    code: int = 0  # follows `fixed`, before the first block runs
    dispatch: int = 0  # between the starts of two blocks


def launch_cost(chip: Chip, trace: Trace, cold: bool) -> LaunchCost:
    """A kernel has more code to fetch the more pipes it uses."""
    kinds = {program.core_id.kind for program in trace.programs}
    pieces = [{_code(plan) for plan in trace.plans if plan.runs_on(kind)} - {None} for kind in kinds]
    return LaunchCost(
        fixed=nanoseconds(chip, "launch.fixed_ns") + (nanoseconds(chip, "launch.mixed_ns") if len(kinds) > 1 else 0),
        code=nanoseconds(chip, "launch.cold_code_ns" if cold else "launch.code_ns") * max(map(len, pieces), default=0),
        dispatch=nanoseconds(chip, "launch.block_ns"),
    )


def _code(plan: Plan) -> Pipe | str | None:
    work = plan.work
    if isinstance(work, SyncWork):
        return "queue" if work.from_queue else None
    if isinstance(work, ScalarWork):
        return "queue" if work.cost_class == "queue" else None
    return plan.pipe


def hbm_bytes_per_cycle(chip: Chip) -> float:
    return chip["hbm.gb_per_s"] * 1000 / chip.clock_mhz


def path_rate(chip: Chip, source: Space | None, target: Space, style: str = "plain") -> float:
    """Bytes a cycle through one core's port."""
    if source is None:
        return chip["rate.fill"]
    if source is Space.GM and style == "nd2nz":
        return chip["rate.nd_to_nz"]
    if (source, target) in _OTHER_PATHS:
        return chip["rate.other"]
    return _figure(chip, "rate", f"{source.name}_to_{target.name}".lower())


@lru_cache(maxsize=64)
def peak_rates(chip: Chip) -> dict[str, float]:
    """The most bytes a cycle that each path can carry. To and from GM, the requests in flight limit it too."""
    peaks = {"HBM": hbm_bytes_per_cycle(chip), "L2": chip["l2.bytes_per_cycle"]}
    for source, target in product(Space, Space):
        if (source, target) in _OTHER_PATHS or f"rate.{source.name}_to_{target.name}".lower() in chip.figures:
            rate = path_rate(chip, source, target)
            if Space.GM in (source, target):
                way = "read" if source is Space.GM else "write"
                rate = min(rate, chip[f"dma.{way}_requests"] * LINE_BYTES / chip[f"l2.{way}_latency"])
            peaks[f"{source.name}->{target.name}"] = rate
    return peaks


@lru_cache(maxsize=64)
def constants(chip: Chip) -> Fields:
    """The MODEL record's constants."""
    hbm_byte = 1 / hbm_bytes_per_cycle(chip)
    cycles = {
        "flag_issue": chip["scalar.flag"],
        "flag_latency": chip["sync.flag"],
        "barrier_latency": chip["sync.barrier"],
        "cross_core_latency": chip["sync.cross_core"],
        "bank_access": REPEAT_BYTES / chip["vector.width_bytes"],
        "request_interval": chip["dma.request_interval"],
        "instruction_interval": chip["dma.instruction_interval"],
        "flag_overlap": chip["dma.flag_overlap"],
        "next_load": chip["scalar.ub_load_next"],
        "same_block_load": chip["scalar.ub_load_same_block"],
        "l2_sector": SECTOR_BYTES / chip["l2.bytes_per_cycle"],
        "l2_loaded": chip["l2.loaded_latency"],
        "l2_shared_line": chip["l2.shared_line"],
        "scalar_wake": chip["sync.to_scalar"],
        "hbm_turnaround": chip["hbm.turnaround"] * LINE_BYTES * hbm_byte,
        "write_interval": chip["l2.shared_write"],
        "partial_write": chip["l2.partial_write"],
        "shared_line_time": chip["l2.shared_line_window"],
        "hbm_sector": SECTOR_BYTES * hbm_byte,
        "hbm_request": chip["hbm.request_bytes"] * hbm_byte,
        "hbm_shared_line": chip["hbm.shared_line_bytes"] * hbm_byte,
        "write_back_slack": chip["l2.write_back_bytes"] * hbm_byte,
    }
    return {name: ticks(value) for name, value in cycles.items()} | {
        "hbm_latency": nanoseconds(chip, "hbm.latency_ns"),
        "hbm_spread": nanoseconds(chip, "hbm.spread_ns"),
        "hbm_loaded": nanoseconds(chip, "hbm.loaded_latency_ns"),
        "queue_depth": int(chip["scalar.queue_depth"]),
        "bank_groups": int(chip["vector.bank_groups"]),
        "group_banks": int(chip["vector.group_banks"]),
        "group_reads": int(chip["vector.group_reads"]),
        "bank_shift": (int(chip["vector.bank_span_bytes"]) // BLOCK_BYTES).bit_length() - 1,
        "write_lag": int(chip["vector.write_lag"]),
        "write_backlog_share": round(1024 * chip["l2.write_backlog_share"]),
    }


class Cost:
    """A COST row followed by its details, at an address that lasts as long as this object."""

    def __init__(self, fields: Fields, details: Sequence[tuple[int, ...]] = ()) -> None:
        self._words = np.array([fields.get(name, 0) for name in _COST_FIELDS] + [w for row in details for w in row])
        self.address: int = self._words.ctypes.data
        row = layout.cost_at(self.address, 0)
        row.details, row.detail_count = self.address + COST.itemsize, len(details)


@lru_cache(maxsize=4096)
def hit_and_miss(plan: Plan, chip: Chip) -> tuple[Cost, Cost]:
    """A plan's cost, and its cost in a step that misses the scalar unit's data cache."""
    work = plan.work
    if not isinstance(work, ScalarWork) or work.cost_class not in ("gm_load", "gm_store"):
        cost = _cost(plan, chip)
        return cost, cost
    (access,) = plan.accesses
    miss = Cost(_cache_miss(work, chip), [_run(access)])
    bypasses_cache = work.cost_class == "gm_load" and not plan.form.fields.get("cached")
    return miss if bypasses_cache else _cost(plan, chip), miss


def _cost(plan: Plan, chip: Chip) -> Cost:
    work = plan.work
    if isinstance(work, VectorWork):
        streams = [(s.operand, int(s.writes), s.block_stride, s.repeat_stride, s.blocks) for s in work.streams]
        return Cost({"pipe": plan.pipe} | _vector(work, chip), streams)
    if isinstance(work, SyncWork):
        return Cost({"pipe": plan.pipe} | _sync(work, chip))
    if isinstance(work, ScalarWork):
        return Cost(_scalar(work, chip))
    fields = {"pipe": plan.pipe} | _unit_flag(plan)
    if isinstance(work, CubeWork):
        return Cost(fields | _cube(work, chip))
    in_gm = [each for each in plan.accesses if plan.form.operands[each.operand].space is Space.GM and each.size > 0]
    if not in_gm or plan.pipe is Pipe.S:
        return Cost(fields | _local_move(work, chip))
    return Cost(fields | _transfer(plan, work, in_gm, chip), [_run(each) for each in in_gm])


def _figure(chip: Chip, section: str, cost_class: str) -> float:
    if f"{section}.{cost_class}" not in chip.figures:
        raise InternalError(f"an instruction has the cost class {cost_class!r}, which a chip's [{section}] lacks")
    return chip[f"{section}.{cost_class}"]


def _vector(work: VectorWork, chip: Chip) -> Fields:
    rate = _figure(chip, "vector_32bit" if work.bits >= 32 else "vector_16bit", work.cost_class)
    repeat = ticks(rate * REPEAT_BYTES / chip["vector.width_bytes"])
    return {
        "issue": ticks(chip["scalar.vector"] + work.mask_setups * chip["scalar.register"]),
        "repeats": work.repeats,
        "rate": repeat,
        "occupancy": repeat * work.repeats,
        "floor": ticks(chip["vector.interval"]),
        "setup": ticks(work.mask_setups * chip["vector.mask_setup"]),
        # The last repeat's passage through a slow unit is part of the measured fixed cost.
        "latency": ticks(max(0, _figure(chip, "vector_latency", work.cost_class) - max(0, rate - 1))),
    }


def _cube(work: CubeWork, chip: Chip) -> Fields:
    depth = max(1, 256 // work.dtype.bits)  # a fractal is 32 bytes along K
    blocks = ceil(work.m / 16) * ceil(work.n / 16) * ceil(work.k / depth) * depth / 16
    return {
        "issue": ticks(chip["scalar.cube"]),
        "occupancy": ticks(blocks / chip.cube_blocks_per_cycle(work.dtype.bits, work.hf32) + chip["cube.interval"]),
        "latency": ticks(chip["cube.latency"]),
    }


def _local_move(work: MoveWork, chip: Chip) -> Fields:
    burst = max(1, work.burst_bytes / path_rate(chip, work.source, work.target, work.style))
    return {
        "issue": ticks(chip["scalar.move"]),
        "occupancy": ticks(work.bursts * burst + chip["dma.local_interval"]),
        "latency": ticks(chip["dma.local_latency"]),
    }


def _transfer(plan: Plan, work: MoveWork, in_gm: list[Access], chip: Chip) -> Fields:
    first = in_gm[0]
    place, writes = plan.form.operands[first.operand], first.mode != READ
    size, way = sum(each.size for each in in_gm), "write" if writes else "read"
    byte_ticks = ticks((1 << RATE_SHIFT) / path_rate(chip, work.source, work.target, work.style))
    return {
        "kind": layout.TRANSFER,
        "issue": ticks(chip["scalar.move"]),
        "occupancy": size * byte_ticks >> RATE_SHIFT,
        "latency": ticks(chip[f"l2.{way}_latency"]),
        "window": _window(chip, way, work.style, min(first.length, LINE_BYTES)),
        "unaligned_window": _window(chip, way, work.style, min(first.length, SECTOR_BYTES)),
        "bytes": size,
        "byte_ticks": byte_ticks,
        "writes": writes,
        "atomic": first.mode == ATOMIC,
        "skips_l2": chip.l2_bytes < LINE_BYTES or (place.write_skips_l2 if writes else place.read_skips_l2),
        "aligned_requests": sum(each.size // each.length * ceil(each.length / LINE_BYTES) for each in in_gm),
    }


def _window(chip: Chip, way: str, style: str, request_bytes: int) -> int:
    """How many requests of this size a copy can have in flight."""
    requests = int(chip[f"dma.{way}_requests"])
    return min(requests, round(chip["dma.nd_to_nz_bytes"] / request_bytes)) if style == "nd2nz" else requests


def _run(access: Access) -> tuple[int, ...]:
    """A RUN row. It always has three dimensions, each a count and a stride."""
    inner, middle, outer = [*access.dims] + [(1, 0)] * (3 - len(access.dims))
    return access.offset, access.length, *inner, *middle, *outer


def _unit_flag(plan: Plan) -> Fields:
    for access in plan.accesses if plan.unit_flag else ():
        if plan.form.operands[access.operand].space is Space.L0C:
            return {"unit_flag": 1, "l0c": access.operand, "l0c_blocks": access.extent[1] // BLOCK_BYTES}
    return {}


def _sync(work: SyncWork, chip: Chip) -> Fields:
    return {
        "kind": _SYNC_KINDS[work.kind],
        "flag": layout.flag_number(*work.flag),
        "issue": ticks(chip[_QUEUE_FIGURES[work.from_queue]]),
        "drains": work.kind is SyncKind.BARRIER_ALL,
    }


def _scalar(work: ScalarWork, chip: Chip) -> Fields:
    if work.cost_class == "cycles":
        return {"counted": 1, "occupancy": TICKS}
    return {
        "counted": work.counted,
        "reads_ub": work.cost_class == "ub_load",
        "occupancy": ticks(_figure(chip, "scalar", work.cost_class)),
    }


def _cache_miss(work: ScalarWork, chip: Chip) -> Fields:
    """The line is one read request, for which the scalar unit waits."""
    return {
        "kind": layout.TRANSFER,
        "issue": ticks(_figure(chip, "scalar", work.cost_class)),
        "latency": ticks(chip["scalar.cache_miss"]),
        "bytes": CACHE_LINE_BYTES,
        "window": 1,
        "unaligned_window": 1,
        "skips_l2": chip.l2_bytes < LINE_BYTES,
        "aligned_requests": 1,
    }
