"""c = a + b for [N, C, H, W] tensors whose shape is known only at the call, cut into two-dimensional tiles."""

from __future__ import annotations

from dataclasses import dataclass

from ascemu import asc, ops
from ascemu.kernels.common import (
    BLOCK,
    BUFFERS,
    CORES,
    ceil_div,
    copy_rows,
    cores_for,
    cores_to_write,
    global_tensor,
    my_share,
    new_queue,
    padded,
    round_up,
    ub_budget,
)
from ascemu.kernels.elementwise import split_flat

DTYPES = ("float32", "float16", "int32", "int16")
MAX_BATCH, MAX_SIDE = 1024, 2048


@dataclass(frozen=True, kw_only=True)
class PlaneTiling(ops.Tiling):
    height: int
    width: int
    tile_h: int
    tile_w: int
    tile_num_h: int
    tile_num_w: int
    total_tile: int
    buffers: int


@asc.jit
class KernelAddDynamic:
    def init(self, a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, tiling: PlaneTiling) -> None:
        self.a_gm, self.b_gm, self.c_gm = global_tensor(a), global_tensor(b), global_tensor(c)
        self.tiling, self.dtype = tiling, a.dtype
        # Rows are this far apart in GM. tile_num_w * tile_w is more, unless the tiles happen to divide the width.
        self.pitch = tiling.width
        self.pipe = asc.TPipe()
        nbytes = tiling.tile_h * padded(tiling.tile_w, self.dtype) * self.dtype.sizeof()
        self.a_queue = new_queue(self.pipe, asc.TPosition.VECIN, tiling.buffers, nbytes)
        self.b_queue = new_queue(self.pipe, asc.TPosition.VECIN, tiling.buffers, nbytes)
        self.c_queue = new_queue(self.pipe, asc.TPosition.VECOUT, tiling.buffers, nbytes)

    def process(self) -> None:
        t = self.tiling
        for tile in my_share(t.total_tile):
            plane, within = divmod(tile, t.tile_num_h * t.tile_num_w)
            top, left = within // t.tile_num_w * t.tile_h, within % t.tile_num_w * t.tile_w
            rows, columns = min(t.tile_h, t.height - top), min(t.tile_w, t.width - left)
            if columns == self.pitch:  # whole rows lie end to end, so one burst moves them all
                rows, columns = 1, rows * columns
            offset = asc.int64(plane * t.height + top) * self.pitch + left
            self.copy_in(offset, rows, columns)
            self.compute(rows * padded(columns, self.dtype))
            self.copy_out(offset, rows, columns)

    def copy_in(self, offset: int, rows: int, columns: int) -> None:
        for queue, source in ((self.a_queue, self.a_gm), (self.b_queue, self.b_gm)):
            local = queue.alloc_tensor(self.dtype)
            copy_rows(local, source[offset:], rows, columns, self.pitch)
            queue.enque(local)

    def compute(self, count: int) -> None:
        a, b = self.a_queue.deque(self.dtype), self.b_queue.deque(self.dtype)
        c = self.c_queue.alloc_tensor(self.dtype)
        asc.add(c, a, b, count)
        self.c_queue.enque(c)
        self.a_queue.free_tensor(a)
        self.b_queue.free_tensor(b)

    def copy_out(self, offset: int, rows: int, columns: int) -> None:
        c = self.c_queue.deque(self.dtype)
        copy_rows(self.c_gm[offset:], c, rows, columns, self.pitch)
        self.c_queue.free_tensor(c)


@asc.jit
def add_dynamic_kernel(
    a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: PlaneTiling
) -> None:
    kernel = KernelAddDynamic()
    kernel.init(a, b, c, tiling)
    kernel.process()


def infer(a: ops.TensorSpec) -> ops.TensorSpec:
    batch, _, height, width = a.shape
    ops.require(1 <= batch <= MAX_BATCH, f"N of a is {batch}, but must be from 1 to {MAX_BATCH}")
    ops.require(max(height, width) <= MAX_SIDE, f"H and W of a are {height} and {width}, but {MAX_SIDE} is the most")
    return a


def plane_tiling(
    chip: ops.Chip,
    a: ops.TensorSpec,
    tile_h: int | None = None,
    tile_w: int | None = None,
    flat: bool = False,
    buffers: int = 2,
    cores: int | None = None,
) -> PlaneTiling:
    """Tiles are clipped to the shape. Left to itself it takes whole rows: as many as fit and still occupy each core."""
    cores = cores or cores_for(chip, a.nbytes)
    planes, height, width = a.shape[0] * a.shape[1], max(1, a.shape[2]), max(1, a.shape[3])
    if flat:  # one row, holding everything
        planes, height, width = 1, 1, max(1, a.size)
        tile_w = tile_w or split_flat(chip, a, None, buffers, cores, queued=3 * a.itemsize).tile
    tile_w = min(tile_w or width, width)
    if tile_h is None:
        fitting = max(1, ub_budget(chip) // (3 * buffers * round_up(tile_w * a.itemsize, BLOCK)))
        tile_h = ceil_div(height, max(ceil_div(height, fitting), cores // max(1, planes * ceil_div(width, tile_w))))
    tile_h = min(tile_h, height)
    tile_num_h, tile_num_w = ceil_div(height, tile_h), ceil_div(width, tile_w)
    total_tile = planes * tile_num_h * tile_num_w if a.size else 0
    row, piece = (height * width, tile_h * width) if tile_w == width else (width, tile_w)
    return PlaneTiling(
        blocks=min(cores_to_write(chip, cores, row, piece, a.itemsize), total_tile),
        height=height,
        width=width,
        tile_h=tile_h,
        tile_w=tile_w,
        tile_num_h=tile_num_h,
        tile_num_w=tile_num_w,
        total_tile=total_tile,
        buffers=buffers,
    )


def _tensor(name: str) -> ops.Tensor:
    return ops.Tensor(name, DTYPES, shape=("N", "C", "H", "W"))


add_dynamic = ops.register(
    ops.Operator(
        ops.Prototype("add_dynamic", [_tensor("a"), _tensor("b")], [_tensor("c")]),
        summary="c = a + b for 4-D tensors, in two-dimensional tiles",
        infer=infer,
        tiling=plane_tiling,
        kernel=add_dynamic_kernel,
        reference=lambda a, b: a + b,
        tolerance=ops.EXACT,
        options=[
            ops.Option("tile_h", (4, 16, 32, 64), "rows in a tile"),
            ops.Option("tile_w", (32, 64, 256, 2048), "columns in a tile"),
            ops.Option("flat", help="ignore the shape and cut the tensor as one row", type="bool"),
            BUFFERS,
            CORES,
        ],
        strategies={
            "32x32": {"tile_h": 32, "tile_w": 32},
            "64x64": {"tile_h": 64, "tile_w": 64},
            "adaptive": {},
            "flat": {"flat": True},
        },
        example=ops.Example(shape=(4, 3, 224, 224), axes="N,C,H,W"),
    )
)
