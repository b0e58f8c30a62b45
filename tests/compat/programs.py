"""A pyasc program of our own, in the style of those that users bring."""

SCALE = """
import sys

import numpy as np

import asc
import asc.lib.runtime as rt
import asc.runtime.config as config
from asc.language.core.dtype import KnownTypes as KT
from asc.language.core.struct import Field, Struct


class Tiling(Struct):
    length = Field(dtype=KT.int32, default=0, name="totalLength")
    factor = Field(dtype=KT.float32, default=1.0)


@asc.jit(always_compile=True)
def scale(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: Tiling, tile: asc.ConstExpr[int]):
    share = tiling.length / asc.get_block_num()
    x_gm = asc.GlobalTensor()
    y_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * share)
    y_gm.set_global_buffer(y + asc.get_block_idx() * share)
    if asc.ascend_is_aiv():
        for i in asc.range(share.ceildiv(tile)):
            step(x_gm[i * tile :], y_gm[i * tile :], tiling.factor, tile)


@asc.jit
def step(x_gm: asc.GlobalTensor, y_gm: asc.GlobalTensor, factor: float, tile: asc.ConstExpr[int]):
    source = asc.LocalTensorAuto(x_gm.dtype, tile)
    result = asc.LocalTensorAuto(y_gm.dtype, tile)
    asc.data_copy(source, x_gm, count=tile)
    asc.muls(result, source, factor, count=tile)
    asc.adds(result, result, source.get_value(0), count=tile)
    asc.data_copy(y_gm, result, count=tile)


if __name__ == "__main__":
    config.set_platform(config.Backend.Model, config.Platform(sys.argv[1]))
    x = np.arange(4 * 16 * 8192, dtype=np.float32) % 1000
    y = np.zeros_like(x)
    scale[4, rt.current_stream()](x, y, Tiling(length=x.size, factor=2.0), 8192)
    rt.synchronize()
    tiles = x.reshape(-1, 8192)
    np.testing.assert_array_equal(y, (tiles * 2 + tiles[:, :1]).ravel())
"""
