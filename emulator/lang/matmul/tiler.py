"""Chooses a tiling: each core's share first, then the base tile, then how much of K one load into L1 brings.

It minimises a rough count of cycles. It is not CANN's tiler, and may choose otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad import MAX_SIDE
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, ceil_div, round_up
from ascemu.isa.machine import Space
from ascemu.lang.cube.formats import CubeFormat
from ascemu.lang.enums import space_of
from ascemu.lang.matmul.config import MatmulType
from ascemu.lang.matmul.geometry import Geometry, geometry_of
from ascemu.lang.matmul.tiling import TCubeTiling

Triple = tuple[int, int, int]  # for M, N and K; 0 or less leaves one free

A2_CAPACITY = {
    Space.UB: 192 << 10,
    Space.L1: 512 << 10,
    Space.L0A: 64 << 10,
    Space.L0B: 64 << 10,
    Space.L0C: 128 << 10,
    Space.BT: 1 << 10,
}

_FREE: Triple = (0, 0, 0)
_LARGEST_BASE = 256
_ROWS_LOADED_PER_BLOCK = 3  # rows of a fractal that reach L1 in the time of one 16×16×16 block, roughly
_RAGGED_COST = 1.1  # even shares spare the kernel its tail handling, which many kernels leave out
_LINE_ELEMENTS = 64  # tiles that are multiples of this start on a cache line
_UB_TILES = 3  # a tile of C in UB leaves room for a second buffer and for temporaries


@dataclass(frozen=True)
class Request:
    a: MatmulType
    b: MatmulType
    c: MatmulType
    bias: MatmulType | None
    shape: Triple
    capacity: Mapping[Space, int]
    cores: int = 1
    split_k: bool = False
    single: Triple = _FREE
    single_range: tuple[Triple, Triple] = (_FREE, _FREE)  # least, most
    single_unit: Triple = _FREE
    base: Triple = _FREE
    base_range: tuple[Triple, Triple] = (_FREE, _FREE)
    ub_for_c: int = 0  # the bytes that a tile of C may take in UB
    double_buffer: bool = True

    def unit(self, axis: int) -> int:
        """What base tiles are multiples of. Where an axis runs along a row in memory, that is a whole block."""
        along_rows = (self.a.is_trans, not self.b.is_trans, True)[axis]
        merged = 32 if axis == 1 and self.c.format == CubeFormat.NZ and self.c.dtype.bits == 8 else 0
        return max(FRACTAL_ROWS, block_elements(self.a.dtype) * along_rows, merged)


def _within(size: int, limits: tuple[Triple, Triple], axis: int) -> bool:
    least, most = limits[0][axis], limits[1][axis]
    return size >= least and (most <= 0 or size <= most)


def _shares(request: Request, axis: int) -> list[int]:
    total = request.shape[axis]
    if request.single[axis] > 0:
        return [min(request.single[axis], total)]
    unit = max(request.unit(axis), request.base[axis], request.single_unit[axis])
    splits = request.cores if axis < 2 or request.split_k else 1
    shares = {min(round_up(ceil_div(total, parts), unit), total) for parts in range(1, splits + 1)}
    return sorted((size for size in shares if _within(size, request.single_range, axis)), reverse=True)


def _cores_for(shape: Triple, single: Triple) -> int:
    return ceil_div(shape[0], single[0]) * ceil_div(shape[1], single[1]) * ceil_div(shape[2], single[2])


def _choose_single(request: Request) -> Triple:
    def cost(single: Triple) -> tuple[float, int]:
        m, n, k = single
        blocks = ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS)
        rows_loaded = m * ceil_div(n, _LARGEST_BASE) + n * ceil_div(m, _LARGEST_BASE // 2)
        ragged = any(total % share for total, share in zip(request.shape, single, strict=True))
        return k * (blocks + rows_loaded / _ROWS_LOADED_PER_BLOCK) * _RAGGED_COST**ragged, _cores_for(
            request.shape, single
        )

    options = list(product(_shares(request, 0), _shares(request, 1), _shares(request, 2)))
    fitting = [single for single in options if _cores_for(request.shape, single) <= request.cores]
    if options and not fitting and min(request.single[:2]) > 0:
        return options[0]  # the kernel loops over the shares that it asked for
    if not fitting:
        raise Fault(
            "field-range", f"no split of {request.shape} over {request.cores} cores meets the single-core limits"
        )
    return min(fitting, key=cost)


def _bases(request: Request, axis: int, single: int) -> list[int]:
    """Largest first."""
    if request.base[axis] > 0:
        return [request.base[axis]]
    unit = request.unit(axis)
    largest = max(_LARGEST_BASE, request.base_range[0][axis]) if axis < 2 else MAX_SIDE
    sizes = list(range(unit, min(round_up(single, unit), largest) + 1, unit))
    if axis == 2:  # powers of two keep each load into L1 on whole cache lines
        sizes = [size for size in sizes if size >= single or not size & size - 1]
    return [size for size in reversed(sizes) if _within(size, request.base_range, axis)]


def _tiles(request: Request, single: Triple) -> list[tuple[int, int]]:
    """Every base_m and base_n, the best first."""
    m, n, _ = single
    tiles = list(product(_bases(request, 0, m), _bases(request, 1, n)))
    to_ub = space_of(request.c.position) is Space.UB
    if to_ub:
        whole = request.capacity[Space.UB]
        limit = request.ub_for_c or (whole if max(request.base[:2]) > 0 else whole // _UB_TILES)
        tiles = [tile for tile in tiles if tile[0] * tile[1] * request.c.dtype.sizeof() <= limit]

    def cost(tile: tuple[int, int]) -> tuple[bool, float, bool, int]:
        ragged = bool(round_up(m, FRACTAL_ROWS) % tile[0] or round_up(n, FRACTAL_ROWS) % tile[1])
        rows_loaded = m * ceil_div(n, tile[1]) + n * ceil_div(m, tile[0])
        split_lines = sum(base < size and base % _LINE_ELEMENTS > 0 for base, size in zip(tile, (m, n), strict=True))
        return ragged and to_ub, rows_loaded * _RAGGED_COST**split_lines, ragged, -tile[1]

    return sorted(tiles, key=cost)


def _candidates(request: Request, single: Triple) -> Iterator[TCubeTiling]:
    """Tilings with one base tile to each load into L1, the best first."""
    tiling = TCubeTiling(
        used_core_num=min(request.cores, _cores_for(request.shape, single)), step_m=1, step_n=1, db_l0c=1
    )
    tiling.single_core_m, tiling.single_core_n, tiling.single_core_k = single
    tiling.is_bias = request.bias is not None
    depths = _bases(request, 2, single[2])
    for buffers in (2, 1) if request.double_buffer else (1,):
        tiling.db_l0a = tiling.db_l0b = tiling.depth_a1 = tiling.depth_b1 = buffers
        for tiling.base_m, tiling.base_n in _tiles(request, single):
            if 4 * tiling.base_m * tiling.base_n <= request.capacity[Space.L0C] or min(request.base[:2]) > 0:
                for tiling.base_k in depths:
                    yield tiling


def _geometry(request: Request, tiling: TCubeTiling) -> Geometry:
    has_scales = request.c.dtype.bits == 8 or (request.a.dtype.is_int() and request.c.dtype.is_float())
    transposed = (bool(request.a.is_trans), bool(request.b.is_trans))
    return geometry_of(
        tiling, request.a.dtype, transposed, request.capacity, has_bias=bool(tiling.is_bias), has_scales=has_scales
    )


def _fits(request: Request, tiling: TCubeTiling) -> bool:
    return all(size <= request.capacity[space] for space, (size, _) in _geometry(request, tiling).needs().items())


def _deepen(request: Request, tiling: TCubeTiling) -> None:
    """Double the loads of A and of B in turn while L1 has room, and L0C's buffers if it has."""
    steps = ceil_div(tiling.single_core_k, tiling.base_k)
    tiling.step_k_a = tiling.step_k_b = 1
    for side in "ab" * steps.bit_length():
        step, depth = getattr(tiling, f"step_k_{side}"), getattr(tiling, f"depth_{side}1")
        for size in (min(2 * step, steps), step):
            setattr(tiling, f"step_k_{side}", size)
            setattr(tiling, f"depth_{side}1", depth // step * size)
            if _fits(request, tiling):
                break
    tiling.db_l0c = 1 + (
        request.double_buffer and 2 * _geometry(request, tiling).c_bytes <= request.capacity[Space.L0C]
    )


def choose_tiling(request: Request) -> TCubeTiling:
    """Every field but the original shape, the order and the batch layout. A fault says why there is none."""
    if min(request.shape) <= 0:
        raise Fault("field-range", f"the shape is {request.shape}, but each of M, N and K must be at least 1")
    tiling = None
    for tiling in _candidates(request, _choose_single(request)):
        if _fits(request, tiling):
            _deepen(request, tiling)
            return tiling
    if tiling is not None:
        _geometry(request, tiling).require_fit(request.capacity)
    raise Fault("capacity", "no base tile meets the limits on the split and fits the buffers; loosen them")
