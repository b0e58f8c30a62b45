"""The ways to tile one core's share of a product: the base tiles that fit, and how much of K each load brings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.mmad import MAX_SIDE
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, ceil_div, round_up
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.lang.cube.formats import CubeFormat
from ascemu.lang.enums import space_of
from ascemu.lang.matmul.config import MatmulType
from ascemu.lang.matmul.geometry import Geometry, geometry_of
from ascemu.lang.matmul.rules import needs_scale
from ascemu.lang.matmul.tiling import TCubeTiling

Triple = tuple[int, int, int]  # for M, N and K; 0 or less leaves one free

FREE: Triple = (0, 0, 0)
LARGEST_BASE = 256
_UB_TILES = 3  # a tile of C in UB leaves room for a second buffer and for temporaries
_SCRATCH_BYTES = (8 << 10, 64 << 10)  # the least and the most local workspace that the 310P is given


@dataclass(frozen=True)
class Request:
    """What a tiler has been told."""

    a: MatmulType
    b: MatmulType
    c: MatmulType
    bias: MatmulType | None
    shape: Triple
    spec: ArchSpec
    capacity: Mapping[Space, int]
    cores: int = 1
    split_k: bool = False
    single: Triple = FREE
    single_range: tuple[Triple, Triple] = (FREE, FREE)  # least, most
    single_unit: Triple = FREE
    base: Triple = FREE
    base_range: tuple[Triple, Triple] = (FREE, FREE)
    ub_for_c: int = 0  # the bytes that a tile of C may take in UB
    double_buffer: bool = True

    @property
    def transposed(self) -> tuple[bool, bool]:
        """Whether A and B lie in memory as their transposes."""
        a, b = (bool(each.is_trans) != (each.format == CubeFormat.COLUMN_MAJOR) for each in (self.a, self.b))
        return a, b

    @property
    def c_in_ub(self) -> bool:
        return space_of(self.c.position) is Space.UB

    def unit(self, axis: int) -> int:
        """What base tiles are multiples of. Where an axis runs along a row in memory, that is a whole block."""
        along_rows = (self.transposed[0], not self.transposed[1], True)[axis]
        unit = max(FRACTAL_ROWS, block_elements(self.a.dtype)) if along_rows else FRACTAL_ROWS
        in_blocks = self.c.format != CubeFormat.ND or not self.spec.has(Feature.FIXPIPE)
        return max(unit, BLOCK_BYTES) if axis == 1 and in_blocks and self.c.dtype.bits == 8 else unit


class Base(NamedTuple):
    """A base tile, and the number of its buffers in L0A, L0B and L1."""

    m: int
    n: int
    k: int
    buffers: int


def within(size: int, limits: tuple[Triple, Triple], axis: int) -> bool:
    least, most = limits[0][axis], limits[1][axis]
    return size >= least and (most <= 0 or size <= most)


def base_sizes(request: Request, axis: int, single: int) -> list[int]:
    """The sizes that a base tile may have along one axis, largest first."""
    if request.base[axis] > 0:
        return [request.base[axis]]
    unit = request.unit(axis)
    largest = max(LARGEST_BASE, request.base_range[0][axis]) if axis < 2 else MAX_SIDE
    sizes = list(range(unit, min(round_up(single, unit), largest) + 1, unit))
    if axis == 2:  # powers of two keep each load into L1 on whole cache lines
        sizes = [size for size in sizes if size >= single or size.bit_count() == 1]
    return [size for size in reversed(sizes) if within(size, request.base_range, axis)]


def _c_fits(request: Request, m: int, n: int) -> bool:
    if 4 * round_up(m, request.unit(0)) * round_up(n, request.unit(1)) > request.capacity[Space.L0C]:
        return False
    if not request.c_in_ub:
        return True
    whole = request.capacity[Space.UB]
    limit = request.ub_for_c or (whole if max(request.base[:2]) > 0 else whole // _UB_TILES)
    return m * n * request.c.dtype.sizeof() <= limit


def _deepest(request: Request, m: int, n: int, buffers: int) -> int:
    """The most that base_k can be."""
    room, bits = request.capacity, buffers * request.a.dtype.bits
    m, n = round_up(m, request.unit(0)), round_up(n, request.unit(1))
    per_column = (4 if request.bias else 0) + (uint64.sizeof() if needs_scale(request.c.dtype, request.a.dtype) else 0)
    l1 = room[Space.L1] - per_column * round_up(n, BLOCK_BYTES)
    return min(room[Space.L0A] // m, room[Space.L0B] // n, l1 // (m + n)) * 8 // bits


def fitting_bases(request: Request, heights: Iterable[int], widths: Iterable[int], depths: list[int]) -> list[Base]:
    """Each tile that fits, as deep as it can be. They have two buffers if any tile has room for that."""
    tiles = [(m, n) for m, n in product(heights, widths) if _c_fits(request, m, n)]
    if request.bias and request.spec.has(Feature.FIXPIPE):
        tiles = [(m, n) for m, n in tiles if 4 * n <= request.capacity[Space.BT]]
    for buffers in (2, 1) if request.double_buffer else (1,):
        deepest = ((m, n, _deepest(request, m, n, buffers)) for m, n in tiles)
        bases = [Base(m, n, max((k for k in depths if k <= most), default=0), buffers) for m, n, most in deepest]
        if any(base.k for base in bases):
            return [base for base in bases if base.k]
    return []


def bases_for(request: Request, share: Triple) -> list[Base]:
    """Every base tile that fits. If there is none, a fault says which memory is too small."""
    heights, widths, depths = (base_sizes(request, axis, share[axis]) for axis in range(3))
    bases = fitting_bases(request, heights, widths, depths)
    if bases:
        return bases
    if heights and widths and depths:
        smallest = _plain(request, share, Base(heights[-1], widths[-1], depths[-1], buffers=1))
        _geometry(request, smallest).require_fit(request.capacity)
    raise Fault("capacity", "no base tile meets the limits on the split and fits the buffers; loosen them")


def _plain(request: Request, share: Triple, base: Base) -> TCubeTiling:
    """A tiling with one base tile to each load into L1."""
    t = TCubeTiling(step_m=1, step_n=1, step_k_a=1, step_k_b=1, db_l0c=1, is_bias=request.bias is not None)
    t.single_core_m, t.single_core_n, t.single_core_k = share
    t.base_m, t.base_n, t.base_k = base.m, base.n, base.k
    t.db_l0a = t.db_l0b = t.depth_a1 = t.depth_b1 = base.buffers
    return t


def _geometry(request: Request, tiling: TCubeTiling) -> Geometry:
    return geometry_of(
        tiling,
        request.a.dtype,
        request.transposed,
        request.spec,
        request.capacity,
        has_bias=bool(tiling.is_bias),
        has_scales=needs_scale(request.c.dtype, request.a.dtype),
    )


def _steps(geometry: Geometry, total: int, room: int) -> tuple[int, int]:
    """The base tiles of K in one load of A and of B: as even as L1 allows, and then as long.

    The MDL template needs one count of loads to be a multiple of the other.
    """
    a, b = geometry.a, geometry.b
    sizes = {min(1 << power, total) for power in range(total.bit_length() + 1)}
    room -= geometry.bias_bytes + geometry.scale_bytes

    def is_allowed(steps: tuple[int, int]) -> bool:
        fewer, more = sorted(ceil_div(total, step) for step in steps)
        return more % fewer == 0 and a.slots * a.l1_bytes * steps[0] + b.slots * b.l1_bytes * steps[1] <= room

    return max(filter(is_allowed, product(sizes, sizes)), key=lambda steps: (min(steps), *steps))


def buffered(request: Request, share: Triple, base: Base) -> TCubeTiling:
    """Every field of the tiling but the cores, the original shape and the layout of a batch."""
    t, room = _plain(request, share, base), request.capacity
    geometry, total = _geometry(request, t), ceil_div(share[2], base.k)
    geometry.require_fit(room)
    t.step_k_a, t.step_k_b = _steps(geometry, total, room[Space.L1])
    t.depth_a1, t.depth_b1 = base.buffers * t.step_k_a, base.buffers * t.step_k_b
    t.db_l0c = 2 if request.double_buffer and 2 * geometry.c_bytes <= room[Space.L0C] else 1
    # Going along N reuses an A that stays in L1. A kernel that takes tiles into UB usually assumes the default order.
    t.iterate_order = not request.c_in_ub and t.depth_a1 >= total > t.depth_b1 and share[1] > base.n
    if request.spec.has(Feature.ONE_CORE):
        least, most = _SCRATCH_BYTES
        tile_and_words = base.n * (base.m * request.c.dtype.sizeof() + uint64.sizeof())
        t.trans_length = round_up(min(max(tile_and_words, least), most), BLOCK_BYTES)
    return t
