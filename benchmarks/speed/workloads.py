"""What is timed. Each function prepares its inputs and returns the work. They also run under earlier commits."""

import importlib.util
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ascemu
from ascemu import asc, kernels
from ascemu.asc.lib import host
from benchmarks.speed import programs

MILLION = 1 << 20
Work = Callable[[], object]


def inputs(shape: Any, dtype: Any = np.float32, count: int = 2) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32).astype(dtype) for _ in range(count)]


def on_device(work: Work, **settings: Any) -> Work:
    def run() -> None:
        with ascemu.Device(**settings):
            work()

    return run


def add(length: int, tile: int, dtype: Any = np.float32, buffers: int = 2) -> Work:
    return partial(kernels.add, *inputs(length, dtype), tile=tile, buffers=buffers)


def cpp_add(length: int, tile: int) -> Work:
    """Under a commit that cannot run C++, its Python twin."""
    if importlib.util.find_spec("ascemu.cpp") is None:
        return add(length, tile)
    from benchmarks.speed import cpp

    return cpp.add(length, tile)


def numpy_add(length: int, dtype: Any = np.float32) -> Work:
    return partial(np.add, *inputs(length, dtype))


def matmul(size: int, **tiles: int) -> Work:
    return partial(kernels.matmul, *inputs((size, size), np.float16), **tiles)


def library_matmul(size: int) -> Work:
    tiler, tiling = host.MultiCoreMatmulTiling(host.get_ascendc_platform()), asc.adv.TCubeTiling()
    in_gm = asc.TPosition.GM, asc.CubeFormat.ND
    tiler.set_a_type(*in_gm, host.DataType.DT_FLOAT16)
    tiler.set_b_type(*in_gm, host.DataType.DT_FLOAT16)
    tiler.set_c_type(*in_gm, host.DataType.DT_FLOAT)
    tiler.set_dim(24)
    tiler.set_org_shape(size, size, size)
    tiler.get_tiling(tiling)
    result = np.empty((size, size), np.float32)
    return partial(programs.product[tiling.used_core_num], *inputs((size, size), np.float16), result, tiling)


def by_rows(compute: Callable[..., None]) -> Work:
    (x,) = inputs(4 * MILLION, count=1)
    return partial(programs.by_rows[48], x, np.empty_like(x), len(x) // programs.TILE, compute)


def attention_without_values(heads: int) -> Work:
    tensors = [ascemu.placeholder((1, heads, 4096, 128), "float16") for _ in range(3)]
    return on_device(partial(kernels.flash_attention, *tensors), values=False)


def tuning() -> Work:
    tiles = [1024, 1536, 2048, 3072, 4096, 5120, 6144, 7168, 7680, 8192]
    grid = {"tile": tiles, "buffers": [1, 2], "cores": [8, 16, 20, 24, 28, 32, 36, 40, 44, 48]}

    def run() -> None:
        with tempfile.TemporaryDirectory() as empty:
            running: dict[str, Any] = {"search": "exhaustive", "workers": 2, "progress": False}
            ascemu.tune("add", grid, shape=16 * MILLION, store=f"{empty}/sweep", **running)

    return run


def chained_blocks(blocks: int) -> Work:
    return lambda: programs.chain[blocks](np.zeros(16 * blocks, np.int32), np.zeros(8, np.int32))


def handshakes(turns: int) -> Work:
    return lambda: programs.handshakes[2](np.zeros(32, np.int32), turns)


def column_strips(rows: int) -> Work:
    x, y = (ascemu.placeholder((rows, 4096), "float32") for _ in range(2))
    return on_device(partial(programs.column_strips[48], x, y, rows, 4096), values=False, timing=False)


WORKLOADS: dict[str, Callable[[], Work]] = {
    "one tile": partial(add, 64, 64),
    "1M add, tile 8192": partial(add, MILLION, 8192),
    "16M fp32 add, tile 8192": partial(add, 16 * MILLION, 8192),
    "16M fp16 add, tile 8192": partial(add, 16 * MILLION, 8192, np.float16),
    "4M add, tile 128": partial(add, 4 * MILLION, 128),
    "C++ 4M add, tile 128": partial(cpp_add, 4 * MILLION, 128),
    "2048³ fp16 matmul": partial(matmul, 2048),
    "2048³ adv.Matmul": partial(library_matmul, 2048),
    "2048³ adv.Matmul, values off": lambda: on_device(library_matmul(2048), values=False),
    "4M adv.softmax": partial(by_rows, programs.softmax),
    "4M adv.gelu": partial(by_rows, programs.gelu),
    "4096² transpose": lambda: partial(kernels.transpose, *inputs((4096, 4096), count=1)),
    "attention, 6 × 2048 × 128": lambda: partial(kernels.flash_attention, *inputs((1, 6, 2048, 128), np.float16, 3)),
    "attention, 32 × 4096 × 128, values off": partial(attention_without_values, 32),
    "tuning the 16M add, 200 tilings": tuning,
}
