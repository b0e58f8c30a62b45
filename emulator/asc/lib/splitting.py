"""Choosing a Matmul's tiling: each core's share of the product, and then its base tile.

Many kernels assume the split that CANN's tiler gives them. So the candidates are put in the order that its results
suggest, and the first is taken whose estimated time is near the best one's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import gcd, inf, prod
from typing import TypeVar

from ascemu.chips import Chip
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, ceil_div, round_up
from ascemu.isa.machine import Space
from ascemu.lang.cube.formats import CubeFormat
from ascemu.lang.enums import space_of
from ascemu.lang.matmul.config import MatmulType
from ascemu.lang.matmul.tiler import Base, Request, Triple, base_sizes, bases_for, buffered, fitting_bases, within
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.timing.costs import hbm_bytes_per_cycle
from ascemu.timing.layout import LINE_BYTES, SECTOR_BYTES

T = TypeVar("T")

_NEAR_BEST = 1.1
_NEAR_BEST_IN_TWO = 1.3  # a kernel for two cores often has its split written into it
_USUAL_BASE = (128, 256)  # the vendor's recommendation
_DEEP_BYTES = 1024  # from rows of A this long, CANN's tiler splits whole base tiles along M first


def parts_of(shape: Triple, share: Triple) -> Triple:
    m, n, k = (ceil_div(total, size) for total, size in zip(shape, share, strict=True))
    return m, n, k


def _requests(row_bytes: int, alignment: int) -> float:
    """How many requests to L2 fetch one row that starts on a multiple of `alignment` bytes."""
    if alignment < SECTOR_BYTES:
        return (row_bytes + SECTOR_BYTES - alignment) / SECTOR_BYTES
    return min(ceil_div(row_bytes, alignment), ceil_div(row_bytes, LINE_BYTES) + (LINE_BYTES // alignment) // 2)


def _tile_requests(kind: MatmulType, rows: int, columns: int, *column_steps: int) -> float:
    """`column_steps` are the distances in elements, one of which lies between any two rows' starts."""
    bits = kind.dtype.bits
    if kind.format == CubeFormat.NZ:
        return rows * columns * bits / 8 / LINE_BYTES
    return rows * _requests(columns * bits // 8, gcd(LINE_BYTES * 8, *(step * bits for step in column_steps)) // 8)


def estimated_cycles(chip: Chip, request: Request, share: Triple, base: Base) -> float:
    """The time of the busiest pipe on one core, or of the memory that all share, after the start-up."""
    shape, size = request.shape, request.a.dtype.bits / 8
    cores, counts = prod(parts_of(shape, share)), parts_of(share, (base.m, base.n, base.k))
    mean = [ceil_div(length, count) for length, count in zip(share, counts, strict=True)]

    def requests_for(kind: MatmulType, down: int, across: int) -> float:
        starts = [each for each in (share[across], base[across]) if each < shape[across]]
        return prod(counts) * _tile_requests(kind, mean[down], mean[across], shape[across], *starts)

    a_turned, b_turned = request.transposed
    requests = requests_for(request.a, *((2, 0) if a_turned else (0, 2)))
    requests += requests_for(request.b, *((1, 2) if b_turned else (2, 1)))
    loaded = (share[0] * counts[1] + share[1] * counts[0]) * share[2] * size
    distinct = (shape[0] + shape[1]) * shape[2] * size
    from_hbm = (chip["hbm.latency_ns"] + chip["hbm.loaded_latency_ns"]) * chip.clock_mhz / 1000
    latency = (
        chip["l2.read_latency"] + chip["l2.loaded_latency"] + from_hbm * min(1, distinct / (cores * loaded)) ** 0.5
    )
    blocks = prod(ceil_div(length, FRACTAL_ROWS) for length in share)
    busiest = max(
        blocks / chip.cube_blocks_per_cycle(request.a.dtype.bits),
        prod(counts) * (chip["scalar.matmul_step"] + 2 * chip["scalar.matmul_load"]),
        requests * latency / chip["dma.read_requests"],
        loaded / chip["rate.nd_to_nz"],
        cores * loaded / chip["l2.bytes_per_cycle"],
        distinct / hbm_bytes_per_cycle(chip),
    )
    stored = share[0] * share[1] * request.c.dtype.sizeof() / chip["rate.l0c_to_gm"]
    start = chip["scalar.matmul_start"] + cores * chip["launch.block_ns"] * chip.clock_mhz / 1000
    return start + max(busiest, stored) + stored / (counts[0] * counts[1])


def _first_near_best(options: Sequence[T], cycles: Callable[[T], float], near: float = _NEAR_BEST) -> T:
    times = [cycles(each) for each in options]
    limit = near * min(times)
    return next(each for each, time in zip(options, times, strict=True) if time <= limit)


def _share_sizes(request: Request, axis: int) -> list[int]:
    total = request.shape[axis]
    if request.single[axis] > 0:
        return [min(request.single[axis], total)]
    unit = max(request.unit(axis), request.base[axis], request.single_unit[axis])
    units = {unit}
    if axis < 2 and request.transposed[axis] != bool(axis):  # the axis runs along the rows, so try whole lines too
        lines = (length * 8 // request.a.dtype.bits for length in (SECTOR_BYTES, LINE_BYTES // 2, LINE_BYTES))
        units |= {round_up(length, unit) for length in lines}
    most = request.cores if axis < 2 or request.split_k else 1
    sizes = {min(round_up(ceil_div(total, parts), each), total) for parts in range(1, most + 1) for each in units}
    sizes = {size for size in sizes if within(size, request.single_range, axis)}
    even = {size for size in sizes if total % size == 0}
    return sorted(even if axis == 2 and even else sizes)  # kernels that split K seldom handle a tail of it


def _as_cann_would(request: Request, share: Triple) -> tuple[int, ...]:
    """Sorts the shares that CANN's tiler tends to give first."""
    (m, n, k), parts = request.shape, parts_of(request.shape, share)
    usual_m, usual_n = _USUAL_BASE
    along_n = not request.transposed[1]
    too_narrow = along_n and n >= usual_n > share[1] and m > FRACTAL_ROWS
    deep = k * request.a.dtype.bits // 8 >= _DEEP_BYTES and m % usual_n == n % usual_n == 0
    leaning = 0
    if along_n and n < usual_n:
        leaning = -parts[1]
    elif deep and share[0] >= usual_m:
        leaning = -parts[0]
    ragged = any(total % size for total, size in zip(request.shape, share, strict=True))
    cuts_l1 = any(
        space_of(kind.position) is Space.L1 and part > 1
        for kind, part in zip((request.a, request.b), parts[:2], strict=True)
    )
    return cuts_l1, too_narrow, -prod(parts), parts[2], leaning, ragged, share[0] + share[1], -parts[0]


def _best_cycles(chip: Chip, request: Request, share: Triple) -> float:
    """For speed, only the largest tile and those whose sides are powers of two are tried."""
    heights, widths, depths = (base_sizes(request, axis, share[axis]) for axis in range(3))
    heights, widths = (
        [size for size in all_ if size == all_[0] or size.bit_count() == 1] for all_ in (heights, widths)
    )
    bases = fitting_bases(request, heights, widths, depths)
    return min((estimated_cycles(chip, request, share, base) for base in bases), default=inf)


def _is_tiny(request: Request) -> bool:
    """CANN's tiler gives one core a product that fits L0 and has no more fractals of C than there are cores."""
    m, n, k = (round_up(size, FRACTAL_ROWS) for size in request.shape)
    fits = max(m, n) * k * request.a.dtype.bits // 8 <= request.capacity[Space.L0A]
    return fits and not request.split_k and m * n <= request.cores * FRACTAL_ROWS**2


def _choose_share(chip: Chip, request: Request) -> Triple:
    options = list(product(_share_sizes(request, 0), _share_sizes(request, 1), _share_sizes(request, 2)))
    fitting = [share for share in options if prod(parts_of(request.shape, share)) <= request.cores]
    if options and not fitting and min(request.single[:2]) > 0:
        return options[-1]  # the kernel loops over the shares that it asked for
    if not fitting:
        raise Fault(
            "field-range", f"no split of {request.shape} over {request.cores} cores meets the single-core limits"
        )
    if request.shape in fitting and _is_tiny(request):
        return request.shape
    fitting.sort(key=partial(_as_cann_would, request))
    return _first_near_best(
        fitting, partial(_best_cycles, chip, request), _NEAR_BEST_IN_TWO if request.cores == 2 else _NEAR_BEST
    )


def _choose_base(chip: Chip, request: Request, share: Triple) -> Base:
    def is_ragged(base: Base) -> bool:
        return bool(round_up(share[0], FRACTAL_ROWS) % base.m or round_up(share[1], FRACTAL_ROWS) % base.n)

    bases = sorted(bases_for(request, share), key=lambda base: (-base.m * base.n, -base.n))
    if request.c_in_ub:  # a kernel that takes tiles into UB often has no code for a tail
        bases = [base for base in bases if not is_ragged(base)] or bases
    return _first_near_best(bases, partial(estimated_cycles, chip, request, share))


def choose_tiling(chip: Chip, request: Request) -> TCubeTiling:
    """Every field but the original shape and the layout of a batch. A fault says why there is no tiling."""
    if min(request.shape) <= 0:
        raise Fault("field-range", f"the shape is {request.shape}, but each of M, N and K must be at least 1")
    share = _choose_share(chip, request)
    for axis, name in enumerate("mn"):
        if request.base[axis] > round_up(share[axis], request.unit(axis)):
            raise Fault(
                "field-range", f"the fixed base_{name} of {request.base[axis]} exceeds a core's share of {share[axis]}"
            )
    tiling = buffered(request, share, _choose_base(chip, request, share))
    tiling.used_core_num = min(request.cores, prod(parts_of(request.shape, share)))
    return tiling
