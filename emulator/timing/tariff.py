"""What a chip's figures make of each plan: all the cost that does not depend on addresses or on other work."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from math import ceil

import numpy as np

from ascemu.chips import Chip
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, CoreKind, Pipe, Space
from ascemu.isa.plan import Access, CubeWork, MoveWork, Plan, ScalarWork, SyncKind, SyncWork, VectorWork
from ascemu.isa.record import ATOMIC, READ
from ascemu.timing import layout
from ascemu.timing.layout import LINE_BYTES, PRICE, RATE_SHIFT, SECTOR_BYTES, TICKS

Fields = dict[str, int]
Details = list[tuple[int, ...]]

EPOCHS_IN_L2 = 128  # how finely L2 remembers the order of use
_PRICE_FIELDS = PRICE.names or ()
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


def start_up(chip: Chip, cold: bool, plans: Sequence[Plan], kinds: Collection[CoreKind]) -> int:
    """The time before the first block runs. A kernel has more code to fetch the more pipes it uses."""
    code = max((len({_code(plan) for plan in plans if plan.runs_on(kind)} - {None}) for kind in kinds), default=0)
    return (
        nanoseconds(chip, "launch.fixed_ns")
        + nanoseconds(chip, "launch.mixed_ns") * (len(kinds) > 1)
        + nanoseconds(chip, "launch.cold_code_ns" if cold else "launch.code_ns") * code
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
    key = f"rate.{source.name}_to_{target.name}".lower()
    return chip[key if key in chip.figures else "rate.other"]


@lru_cache(maxsize=64)
def peak_rates(chip: Chip) -> dict[str, float]:
    """The most bytes a cycle that each path can carry. To and from GM, the requests in flight limit it too."""
    peaks = {"HBM": hbm_bytes_per_cycle(chip), "L2": chip["l2.bytes_per_cycle"]}
    for source in Space:
        for target in Space:
            rate = path_rate(chip, source, target)
            if Space.GM in (source, target):
                way = "read" if source is Space.GM else "write"
                rate = min(rate, chip[f"dma.{way}_requests"] * LINE_BYTES / chip[f"l2.{way}_latency"])
            peaks[f"{source.name}->{target.name}"] = rate
    return peaks


@lru_cache(maxsize=64)
def constants(chip: Chip) -> Fields:
    """The WORLD record's constants."""
    hbm_byte = 1 / hbm_bytes_per_cycle(chip)
    l2_lines = chip.l2_bytes // LINE_BYTES
    cycles = {
        "flag_issue": chip["scalar.flag"],
        "flag_latency": chip["sync.flag"],
        "barrier_latency": chip["sync.barrier"],
        "cross_core_latency": chip["sync.cross_core"],
        "bank_access": REPEAT_BYTES / chip["vector.width_bytes"],
        "request_interval": chip["dma.request_interval"],
        "instruction_interval": chip["dma.instruction_interval"],
        "read_latency": chip["l2.read_latency"],
        "write_latency": chip["l2.write_latency"],
        "l2_sector": SECTOR_BYTES / chip["l2.bytes_per_cycle"],
        "l2_loaded": chip["l2.loaded_latency"],
        "l2_shared_line": chip["l2.shared_line"],
        "write_serial": chip["l2.shared_write"],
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
        "bank_shift": (int(chip["vector.bank_span_bytes"]) // BLOCK_BYTES).bit_length() - 1,
        "write_lag": int(chip["vector.write_lag"]),
        "read_window": int(chip["dma.read_requests"]),
        "write_window": int(chip["dma.write_requests"]),
        "l2_lines": l2_lines,
        "epoch_lines": max(1, l2_lines // EPOCHS_IN_L2),
    }


class Price:
    """A PRICE row followed by its details, at an address that lasts as long as this object."""

    def __init__(self, fields: Fields, details: Details) -> None:
        self._words = np.array([fields.get(name, 0) for name in _PRICE_FIELDS] + [w for row in details for w in row])
        self.address: int = self._words.ctypes.data
        row = layout.price_at(self.address, 0)
        row.details, row.detail_count = self.address + PRICE.itemsize, len(details)


def price(plan: Plan, chip: Chip, cold: bool) -> Price:
    work, details = plan.work, []
    if isinstance(work, VectorWork):
        fields = _vector(work, chip)
        details = [(s.operand, int(s.writes), s.block_stride, s.repeat_stride, s.blocks) for s in work.streams]
        return Price({"pipe": plan.pipe} | fields, list(details))
    if isinstance(work, SyncWork):
        return Price({"pipe": plan.pipe} | _sync(work, chip), [])
    if isinstance(work, ScalarWork):
        return Price(_scalar(work, chip, cold), [])
    fields = {"pipe": plan.pipe} | _unit_flag(plan)
    if isinstance(work, CubeWork):
        return Price(fields | _cube(work, chip), [])
    in_gm = [each for each in plan.accesses if plan.form.operands[each.operand].space is Space.GM and each.size > 0]
    if not in_gm or plan.pipe is Pipe.S:
        return Price(fields | _local_move(work, chip), [])
    return Price(fields | _transfer(plan, work, in_gm, chip), [_run(each) for each in in_gm])


def _vector(work: VectorWork, chip: Chip) -> Fields:
    kind = work.cost_class if f"vector_latency.{work.cost_class}" in chip.figures else "simple"
    rate = chip[f"vector_{'32' if work.bits >= 32 else '16'}bit.{kind}"]
    return {
        "issue": ticks(chip["scalar.vector"] + work.mask_setups * chip["scalar.register"]),
        "repeats": work.repeats,
        "rate": ticks(rate * REPEAT_BYTES / chip["vector.width_bytes"]),
        "occupancy": ticks(rate * REPEAT_BYTES / chip["vector.width_bytes"]) * work.repeats,
        "floor": ticks(chip["vector.interval"]),
        "setup": ticks(work.mask_setups * chip["vector.mask_setup"]),
        # The last repeat's passage through a slow unit is part of the measured fixed cost.
        "latency": ticks(max(0, chip[f"vector_latency.{kind}"] - max(0, rate - 1))),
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
    size = sum(each.size for each in in_gm)
    byte_ticks = ticks((1 << RATE_SHIFT) / path_rate(chip, work.source, work.target, work.style))
    return {
        "kind": layout.TRANSFER,
        "issue": ticks(chip["scalar.move"]),
        "occupancy": size * byte_ticks >> RATE_SHIFT,
        "bytes": size,
        "byte_ticks": byte_ticks,
        "writes": writes,
        "atomic": first.mode == ATOMIC,
        "skips_l2": not chip.l2_bytes >= LINE_BYTES or (place.write_skips_l2 if writes else place.read_skips_l2),
        "aligned_requests": sum(each.size // each.length * ceil(each.length / LINE_BYTES) for each in in_gm),
    }


def _run(access: Access) -> tuple[int, ...]:
    dims = (*access.dims, (1, 0), (1, 0), (1, 0))[:3]
    return access.offset, access.length, *dims[0], *dims[1], *dims[2]


def _unit_flag(plan: Plan) -> Fields:
    for access in plan.accesses if plan.unit_flag else ():
        if plan.form.operands[access.operand].space is Space.L0C:
            return {"unit_flag": 1, "l0c": access.operand, "l0c_blocks": access.extent[1] // BLOCK_BYTES}
    return {}


def _sync(work: SyncWork, chip: Chip) -> Fields:
    return {
        "kind": _SYNC_KINDS[work.kind],
        "flag": layout.flag_number(work.source, work.target, 0),
        "issue": ticks(chip[("scalar.flag", "scalar.queue", "scalar.deep_queue")[work.from_queue]]),
        "drains": work.kind is SyncKind.BARRIER_ALL,
    }


def _scalar(work: ScalarWork, chip: Chip, cold: bool) -> Fields:
    if work.cost_class == "cycles":
        return {"counted": 1, "occupancy": TICKS}
    if work.counted:
        return {"counted": 1, "occupancy": ticks(chip[f"scalar.{work.cost_class}"])}
    return {
        "occupancy": ticks(chip[f"scalar.{work.cost_class}"]),
        "miss": ticks(chip["l2.read_latency"]) + (nanoseconds(chip, "hbm.latency_ns") if cold else 0),
    }
