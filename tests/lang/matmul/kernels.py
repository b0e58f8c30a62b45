"""A Matmul kernel that tests vary: its types, its tiling, and what it does once its tensors are set."""

from ascemu import asc
from ascemu.asc.lib import host
from tests.isa.cube.bench import nz, stored

GM, ND, NZ = asc.TPosition.GM, asc.CubeFormat.ND, asc.CubeFormat.NZ
CUBE_ONLY, MIXED = asc.KernelType.AIC_ONLY, asc.KernelType.MIX_AIC_1_2


def kind(dtype, layout=ND, transposed=False, position=GM, batch=asc.LayoutMode.NONE):
    return asc.adv.MatmulType(position, layout, dtype, transposed, batch)


def total_of(dtype):
    return asc.float32 if dtype.is_float() else asc.int32


def in_gm(address, dtype=None):
    tensor = asc.GlobalTensor(dtype)
    tensor.set_global_buffer(address)
    return tensor


def laid_out(matrix, matrix_type):
    matrix = matrix.T if matrix_type.is_trans else matrix
    flat = nz(matrix, 256 // matrix_type.dtype.bits) if matrix_type.format == NZ else matrix.ravel()
    return stored(flat, matrix_type.dtype)


def tiler_for(types, shape, cores=1, bias=False):
    tiler = host.MultiCoreMatmulTiling(host.get_ascendc_platform())
    a, b, c = types[:3]
    tiler.set_a_type(a.position, a.format, a.dtype, a.is_trans)
    tiler.set_b_type(b.position, b.format, b.dtype, b.is_trans)
    tiler.set_c_type(c.position, c.format, c.dtype)
    tiler.set_dim(cores)
    tiler.set_org_shape(*shape)
    tiler.enable_bias(bias)
    return tiler


def tiling_from(tiler):
    tiling = asc.adv.TCubeTiling()
    assert tiler.get_tiling(tiling) == 0
    return tiling


def by_hand(shape, base, **fields):
    (m, n, k), sizes = shape, dict(zip(("base_m", "base_n", "base_k"), base, strict=True))
    whole = {"m": m, "n": n, "k_a": k, "k_b": k, "single_core_m": m, "single_core_n": n, "single_core_k": k}
    return asc.adv.TCubeTiling(used_core_num=1, **(whole | sizes | fields))


def launch(body, types, tiling, *arrays, kernel_type=CUBE_ONLY, config=None, **options):
    """Runs `body(matmul, *tensors)` on each core that the tiling uses."""

    def kernel(*addresses):
        matmul = asc.adv.Matmul(*types, matmul_config=config)
        asc.adv.register_matmul(asc.TPipe(), None, matmul, tiling)
        if asc.get_block_idx() < tiling.used_core_num:
            dtypes = [each.dtype for each in types[:3]] + [None] * len(addresses)
            body(matmul, *map(in_gm, addresses, dtypes))
            matmul.end()

    blocks = -(-tiling.used_core_num // (2 if kernel_type is MIXED else 1))
    return asc.jit(kernel_type=kernel_type, **options)(kernel)[blocks](*arrays)


def shared_out(types, tiling):
    """The usual body for ND matrices: each core takes one block of C."""
    t, a_turned, b_turned = tiling, types[0].is_trans, types[1].is_trans

    def body(matmul, a, b, c, bias=None):
        across, down = divmod(asc.get_block_idx(), -(-t.m // t.single_core_m))
        row, column = down * t.single_core_m, across * t.single_core_n
        matmul.set_tensor_a(a[row * (1 if a_turned else t.k_a)], a_turned)
        matmul.set_tensor_b(b[column * (t.k_b if b_turned else 1)], b_turned)
        if bias is not None:
            matmul.set_bias(bias[column])
        matmul.set_tail(min(t.single_core_m, t.m - row), min(t.single_core_n, t.n - column))
        matmul.iterate_all(c[row * t.n + column])

    return body
