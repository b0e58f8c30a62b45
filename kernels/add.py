"""z = x + y: the classic kernel of three stages, which queues let overlap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ascemu import asc, ops
from ascemu.kernels.common import BLOCK, BUFFERING, copy_exact, global_tensor, require_same_shape
from ascemu.kernels.elementwise import OPTIONS, FlatTiling, split_flat

DTYPES = ("float32", "float16", "int32", "int16")


@dataclass(frozen=True, kw_only=True)
class AddTiling(FlatTiling):
    bypass_l2: bool


@asc.jit
class KernelAdd:
    def init(self, x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, tiling: AddTiling) -> None:
        start, self.length = tiling.my_span()
        self.tile, self.dtype = tiling.tile, x.dtype
        self.x_gm, self.y_gm, self.z_gm = global_tensor(x, start), global_tensor(y, start), global_tensor(z, start)
        if tiling.bypass_l2:  # the inputs are read once, so they need not push the output out of L2
            self.x_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
            self.y_gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
        self.pipe = asc.TPipe()
        self.x_queue = asc.TQue(asc.TPosition.VECIN, 1)
        self.y_queue = asc.TQue(asc.TPosition.VECIN, 1)
        self.z_queue = asc.TQue(asc.TPosition.VECOUT, 1)
        for queue in (self.x_queue, self.y_queue, self.z_queue):
            self.pipe.init_buffer(queue, tiling.buffers, self.tile * self.dtype.sizeof())

    def process(self) -> None:
        tail = self.length % self.tile
        # data_copy moves whole 32-byte blocks only.
        copy = copy_exact if self.tile * self.dtype.sizeof() % BLOCK else asc.data_copy
        self.process_tiles(range(0, self.length - tail, self.tile), self.tile, copy)
        if tail:
            self.process_tiles(range(self.length - tail, self.length, tail), tail, copy_exact)

    def process_tiles(self, offsets: range, count: int, copy: Callable[..., None]) -> None:
        for offset in offsets:
            self.copy_in(offset, count, copy)
            self.compute(count)
            self.copy_out(offset, count, copy)

    def copy_in(self, offset: int, count: int, copy: Callable[..., None]) -> None:
        x = self.x_queue.alloc_tensor(self.dtype)
        y = self.y_queue.alloc_tensor(self.dtype)
        copy(x, self.x_gm[offset], count)
        copy(y, self.y_gm[offset], count)
        self.x_queue.enque(x)
        self.y_queue.enque(y)

    def compute(self, count: int) -> None:
        x = self.x_queue.deque(self.dtype)
        y = self.y_queue.deque(self.dtype)
        z = self.z_queue.alloc_tensor(self.dtype)
        asc.add(z, x, y, count)
        self.z_queue.enque(z)
        self.x_queue.free_tensor(x)
        self.y_queue.free_tensor(y)

    def copy_out(self, offset: int, count: int, copy: Callable[..., None]) -> None:
        z = self.z_queue.deque(self.dtype)
        copy(self.z_gm[offset], z, count)
        self.z_queue.free_tensor(z)


@asc.jit
def add_kernel(
    x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: AddTiling
) -> None:
    kernel = KernelAdd()
    kernel.init(x, y, z, tiling)
    kernel.process()


def infer(x: ops.TensorSpec, y: ops.TensorSpec) -> ops.TensorSpec:
    require_same_shape(x=x, y=y)
    return x


def add_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
    l2_hint: str = "normal",
) -> AddTiling:
    flat = split_flat(chip, x, tile, buffers, cores, queued=3 * x.itemsize)
    return AddTiling(**vars(flat), bypass_l2=l2_hint == "bypass")


add = ops.register(
    ops.Operator(
        ops.Prototype("add", [ops.Tensor("x", DTYPES), ops.Tensor("y", DTYPES)], [ops.Tensor("z", DTYPES)]),
        summary="z = x + y, element by element",
        infer=infer,
        tiling=add_tiling,
        kernel=add_kernel,
        reference=lambda x, y: x + y,
        tolerance=ops.EXACT,
        options=[*OPTIONS, ops.Option("l2_hint", ("normal", "bypass"), "whether the inputs bypass L2", "string")],
        strategies=BUFFERING,
        example=ops.Example(shape=(1 << 20,)),
    )
)
