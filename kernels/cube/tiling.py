"""On the host: tiles that suit a product and fit the cube core's buffers."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from ascemu import ops
from ascemu.kernels.common import BUFFERS, capacity, ceil_div, round_down, round_up, useful_capacity
from ascemu.kernels.cube.operands import FRACTAL, square_side

ACCUMULATOR = 4  # bytes in an element of L0C
_SIDES = (256, 128, 64, 32, 16)
_DEEPEST_STEP = 512
_STEPS_IN_CHUNK = 4
_L1_RESERVED = 4096  # for a bias row, and the bytes that the system keeps
# Rough costs to a core, counted in multiply-adds.
_OWN_FETCH = 64  # of an element that it fetches
_ANY_FETCH = 8  # of one that any core fetches, as they share L2
_START = 1 << 17  # of each core that the launch has to start


def _core_counts(chip: ops.Chip) -> list[int]:
    return sorted({max(1, chip.cube_cores // share) for share in (4, 2, 1)})


CORES = ops.Option("cores", _core_counts, "cube cores to spread the work over")
OPTIONS = (
    ops.Option("tile_m", (64, 128, 256), "rows of a tile of the result"),
    ops.Option("tile_n", (64, 128, 256), "columns of a tile of the result"),
    ops.Option("tile_k", (32, 64, 128), "depth of one Mmad"),
    BUFFERS,
    CORES,
)


@dataclass(frozen=True, kw_only=True)
class CubeTiling(ops.Tiling):
    """A result tile is `tile_m` by `tile_n`. Of K, `chunk_k` comes to L1 at once, and `tile_k` goes to one Mmad."""

    tile_m: int
    tile_n: int
    tile_k: int
    chunk_k: int
    buffers: int  # in L1, L0A and L0B
    accumulators: int  # buffers in L0C


def l1_budget(chip: ops.Chip) -> int:
    return useful_capacity(chip, "l1") - _L1_RESERVED


def require_cube_type(chip: ops.Chip, tensor: ops.TensorSpec) -> None:
    lacks = tensor.dtype.name != "float16" and not chip.has("fixpipe")
    cause = "loads cannot transpose" if tensor.itemsize == 1 else "cube has no"
    ops.require(not lacks, f"the {chip.name}'s {cause} {tensor.dtype.name}; use float16")


def require_mixed_blocks(chip: ops.Chip) -> None:
    reason = f"it runs on cube and vector cores that signal each other, and the {chip.name} has one core for both"
    ops.require(chip.has("cross_core_flags"), reason)


def require_multiples(unit: int, **sizes: int | None) -> None:
    for name, size in sizes.items():
        ops.require(not size or size % unit == 0, f"{name} is {size}, but must be a multiple of {unit}")


def result_tile(
    chip: ops.Chip,
    m: int,
    n: int,
    k: int,
    cores: int,
    tile_m: int | None,
    tile_n: int | None,
    unit: int = FRACTAL,
    reuse: int = 1,
) -> tuple[int, int]:
    """The tile that should finish first. Large tiles fetch less, and small ones use more cores.

    `reuse` is how often each element fetched for the left side appears in it.
    A side that was asked for is only clipped to the shape, whether or not it fits.
    """
    require_multiples(unit, tile_m=tile_m, tile_n=tile_n)

    def choices(asked: int | None, size: int) -> list[int]:
        size = max(size, 1)
        # Equal parts, so that no sliver at the edge fetches the whole of the other side again.
        sides = [min(asked, size)] if asked else [ceil_div(size, ceil_div(size, side)) for side in _SIDES]
        return [round_up(side, unit) for side in sides]

    def cost(tile: tuple[int, int]) -> tuple[int, int, int]:
        rows, columns = tile
        excess = max(0, rows * columns * ACCUMULATOR - useful_capacity(chip, "l0c"))
        tiles, fetched = ceil_div(m, rows) * ceil_div(n, columns), rows // reuse + columns
        busiest = ceil_div(tiles, cores) * (rows * columns + _OWN_FETCH * fetched)
        return excess, k * (busiest + _ANY_FETCH * tiles * fetched) + _START * min(tiles, cores), rows

    return min(product(choices(tile_m, m), choices(tile_n, n)), key=cost)


def cube_tiling(
    chip: ops.Chip,
    itemsize: int,
    tile_m: int,
    tile_n: int,
    k: int,
    *,
    blocks: int,
    buffers: int = 2,
    tile_k: int | None = None,
    workspace: int = 0,
) -> CubeTiling:
    """Complete a result tile with the deepest steps and chunks of K that fit."""
    side = square_side(itemsize)
    require_multiples(side, tile_k=tile_k)
    left, right = (buffers * itemsize * length for length in (tile_m, round_up(tile_n, side)))  # bytes for each k
    fitting = min(useful_capacity(chip, "l0a") // left, useful_capacity(chip, "l0b") // right, _DEEPEST_STEP)
    whole_k = round_up(max(k, 1), side)
    tile_k = min(whole_k, tile_k or max(side, round_down(fitting, side)))
    steps = max(1, min(_STEPS_IN_CHUNK, l1_budget(chip) // ((left + right) * tile_k)))
    return CubeTiling(
        blocks=blocks,
        workspace=workspace,
        tile_m=tile_m,
        tile_n=tile_n,
        tile_k=tile_k,
        chunk_k=min(whole_k, steps * tile_k),
        buffers=buffers,
        accumulators=max(1, min(buffers, capacity(chip, "l0c") // (tile_m * tile_n * ACCUMULATOR))),
    )
