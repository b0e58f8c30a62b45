"""pyasc programs of our own, in the style of those that users bring."""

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

MATMUL = """
import numpy as np

import asc
import asc.lib.host as host


@asc.jit
def doubled_product(a, b, c, tiling: asc.adv.TCubeTiling, workspace):
    first_row = asc.get_block_idx() * tiling.single_core_m
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a + first_row * tiling.k_a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c + first_row * tiling.n)
    size = tiling.base_m * tiling.base_n
    pipe = asc.TPipe()
    scratch = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(buf=scratch, num=size * c.dtype.sizeof())
    matmul = asc.adv.Matmul(
        asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, a.dtype),
        asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, b.dtype),
        asc.adv.MatmulType(asc.TPosition.VECIN, asc.CubeFormat.ND, c.dtype),
    )
    asc.adv.register_matmul(pipe, workspace, matmul, tiling)
    matmul.set_tensor_a(a_gm)
    matmul.set_tensor_b(b_gm)
    with matmul.iterate() as tile:
        product = scratch.alloc_tensor(c.dtype)
        result = asc.LocalTensorAuto(c.dtype, size)
        matmul.get_tensor_c(product, en_sequential_write=True)
        asc.muls(result, product, 2, count=size)
        asc.data_copy(c_gm[tile * size :], result, count=size)
        scratch.free_tensor(product)
    matmul.end()


tiler = host.MatmulApiTiling(host.get_ascendc_platform())
tiler.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
tiler.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, False)
tiler.set_c_type(host.TPosition.VECIN, host.CubeFormat.ND, host.DataType.DT_FLOAT)
tiler.set_org_shape(192, 32, 48)
tiler.set_shape(96, 32, 48)
tiler.set_fix_split(32, 32, -1)
tiling = asc.adv.TCubeTiling()
tiler.get_tiling(tiling)
a, b = (np.random.default_rng(0).integers(-4, 4, shape).astype(np.float16) for shape in ((192, 48), (48, 32)))
c = np.zeros((192, 32), np.float32)
report = doubled_product[1](a, b, c, tiling, np.zeros(16 << 20, np.uint8))
np.testing.assert_array_equal(c, 2 * a.astype(np.float64) @ b)
"""
