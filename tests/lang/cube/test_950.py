"""The 950's cube: NZ in L0A, its own loads and Fixpipe, and the paths that join it to the vector cores."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.cube.bench import nz, zn
from tests.support import Event, Pipe, Position, codes, diagnose, drain, gm, line_of, only, sync, ub

MIXED, CUBE_ONLY = asc.KernelType.MIX_AIC_1_2, asc.KernelType.AIC_ONLY
TO_UB = asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True)
M, N, K = 32, 64, 96


def matrices(dtype=np.float16):
    rng = np.random.default_rng(0)
    return rng.integers(-4, 5, (M, K)).astype(dtype), rng.integers(-4, 5, (K, N)).astype(dtype)


def in_l1(address, start, rows, columns):
    tile = asc.LocalTensor(address.dtype, Position.A1, start, rows * columns)
    asc.data_copy(tile, gm(address), asc.Nd2NzParams(1, rows, columns, 0, columns, rows, 1, 0))
    return tile


def multiplied(left, right):
    """L0C after the product of an NZ A and an NZ B in L1, of which B is transposed on its way."""
    dtype, width = left.dtype, 32 // left.dtype.sizeof()
    a2, b2 = asc.LocalTensor(dtype, Position.A2, 0, M * K), asc.LocalTensor(dtype, Position.B2, 0, K * N)
    sums = asc.LocalTensor(asc.float32 if dtype.is_float() else asc.int32, Position.CO1, 0, M * N)
    sync(Event.MTE2_MTE1)
    asc.load_data(a2, left, asc.LoadData2DParamsV2(0, 0, M // 16, K // width, M // 16, M // 16))
    asc.load_data(b2, right, asc.LoadData2DParamsV2(0, 0, K // 16, N // width, K // 16, N // 16, True))
    sync(Event.MTE1_M)
    asc.mmad(sums, a2, b2, asc.MmadParams(M, N, K))
    sync(Event.M_FIX)
    return sums


def product_of(a, b):
    return multiplied(in_l1(a, 0, M, K), in_l1(b, 32768, K, N))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8], ids=str)
@pytest.mark.parametrize("layout", list(asc.CO2Layout), ids=repr)
def test_a_product_leaves_in_each_layout(dtype, layout):
    (a, b), c = matrices(dtype), np.zeros(M * N, np.int32 if dtype is np.int8 else np.float32)
    product = a.astype(int) @ b.astype(int)
    stride, expected = [(M * 16, nz(product, 16)), (N, product), (M, product.T)][layout]

    @asc.jit(kernel_type=CUBE_ONLY)
    def kernel(a, b, c):
        params = asc.FixpipeParamsArch3510(N, M, M, stride, params=asc.Nz2DnParams(1, 0, 0, 1))
        asc.fixpipe(gm(c), product_of(a, b), params, asc.FixpipeConfig(layout))

    assert codes(kernel, a, b, c, chip="950") == []
    assert (c == expected.ravel()).all()


@pytest.mark.parametrize(("chip", "right"), [("950", True), ("910B1", False)])
def test_a_lies_in_l0a_as_nz(chip, right):
    (a, b), c = matrices(), np.zeros((M, N), np.float32)

    @asc.jit(kernel_type=CUBE_ONLY)
    def kernel(a, b, c):
        tiles = []
        for address, start, size, position in ((a, 0, M * K, Position.A2), (b, 32768, K * N, Position.B2)):
            staged = asc.LocalTensor(asc.half, Position.A1, start, size)
            tiles.append(asc.LocalTensor(asc.half, position, 0, size))
            asc.data_copy(staged, gm(address), size)
            drain()
            asc.load_data(tiles[-1], staged, asc.LoadData2DParams(0, size // 256, 1))
        drain()
        sums = asc.LocalTensor(asc.float32, Position.CO1, 0, M * N)
        asc.mmad(sums, *tiles, asc.MmadParams(M, N, K))
        drain()
        asc.fixpipe(gm(c), sums, asc.FixpipeParamsV220(N, M, M, N))

    assert codes(kernel, nz(a, 16), zn(b, 16), c, chip=chip) == []
    assert (c == a @ b).all() == right


def into_ub(split=1, signalling=Pipe.PIPE_FIX, waiting=Pipe.PIPE_V, rounds=1, gives_back=True):
    """Each vector core takes its half of C from the cube core, applies ReLU and stores it."""

    @asc.jit(kernel_type=MIXED)
    def kernel(a, b, c):
        half, result = ub(0, M * N // 2), ub(8192, M * N // 2)
        sums = product_of(a, b) if asc.ascend_is_aic() else None
        for turn in range(rounds):
            if sums is not None:
                if turn and gives_back:
                    asc.cross_core_wait_flag(1, 2, Pipe.PIPE_FIX)
                params = asc.FixpipeParamsArch3510(N, M, M, N // split, dual_dst_ctl=split)
                asc.fixpipe(half, sums, params, TO_UB)
                asc.cross_core_set_flag(0, 2, signalling)
                continue
            asc.cross_core_wait_flag(0, 2, waiting)
            asc.relu(result, half, M * N // 2)
            if turn + 1 < rounds and gives_back:
                asc.cross_core_set_flag(1, 2, Pipe.PIPE_V)
            sync(Event.V_MTE3)
            asc.data_copy(gm(c)[asc.get_sub_block_idx() * M * N // 2], result, M * N // 2)
            drain()

    return kernel


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("split", [1, 2])
def test_fixpipe_splits_c_between_the_vector_cores(split, checks):
    (a, b), c = matrices(), np.zeros((2, M * N // 2), np.float32)
    assert codes(into_ub(split, rounds=3), a, b, c, chip="950", checks=checks) == []
    assert (c == [part.ravel() for part in np.split(np.maximum(a @ b, 0), 2, axis=split - 1)]).all()


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"waiting": Pipe.PIPE_MTE2}, "read-after-write"),
        ({"signalling": Pipe.PIPE_MTE2}, "read-after-write"),
        ({"rounds": 2, "gives_back": False}, "write-after-write"),
    ],
)
def test_a_missing_order_between_the_cores_is_a_race_in_ub(broken, words):
    kernel = into_ub(**broken)
    diagnostic = diagnose(kernel, *matrices(), np.zeros(M * N, np.float32), chip="950")[0]
    assert diagnostic.code == "race"
    assert words in diagnostic.message
    assert "AIC0 FIX" in diagnostic.message
    assert line_of(kernel, "asc.fixpipe") in [each.line for each in diagnostic.locations]


def test_a_write_into_ub_must_follow_the_vector_cores_reads_even_if_that_has_ended():
    @asc.jit(kernel_type=MIXED)
    def kernel(a, b):
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(0, 2)
            asc.fixpipe(ub(0, M * N), product_of(a, b), asc.FixpipeParamsArch3510(N, M, M, N, sub_block_id=1), TO_UB)
        else:
            asc.cross_core_set_flag(0, 2, Pipe.PIPE_V)
            asc.abs(ub(16384), ub(), 64)

    diagnostic = only(kernel, *matrices(), chip="950")
    assert "write-after-read on AIV1's UB" in diagnostic.message
    assert [each.line for each in diagnostic.locations] == [line_of(kernel, "fixpipe"), line_of(kernel, "asc.abs")]


def from_ub(waiting=Pipe.PIPE_MTE1, rows_apart=M // 2):
    """Each vector core puts half of A's rows in L1."""

    @asc.jit(kernel_type=MIXED)
    def kernel(a, b, c):
        left = asc.LocalTensor(asc.half, Position.A1, 0, M * K)
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(0, 2, waiting)
            asc.fixpipe(gm(c), multiplied(left, in_l1(b, 32768, K, N)), asc.FixpipeParamsV220(N, M, M, N))
            return
        rows, index = ub(0, M * K // 2, asc.half), asc.get_sub_block_idx()
        asc.data_copy(rows, gm(a)[index * M * K // 2], M * K // 2)
        sync(Event.MTE2_MTE3)
        asc.data_copy(left[index * rows_apart * 16], rows, asc.Nd2NzParams(1, M // 2, K, 0, K, M, 1, 0))
        asc.cross_core_set_flag(0, 2, Pipe.PIPE_MTE3)

    return kernel


def test_vector_cores_write_l1():
    (a, b), c = matrices(), np.zeros((M, N), np.float32)
    assert codes(from_ub(), a, b, c, chip="950") == []
    assert (c == a @ b).all()


@pytest.mark.parametrize(("broken", "who"), [({"waiting": Pipe.PIPE_M}, "AIC0 MTE1"), ({"rows_apart": 8}, "AIV1 MTE3")])
def test_writes_into_l1_race_with_the_cube_and_with_each_other(broken, who):
    diagnostic = diagnose(from_ub(**broken), *matrices(), np.zeros((M, N), np.float32), chip="950")[0]
    assert diagnostic.code == "race"
    assert f"{who} " in diagnostic.message
    assert "AIV0 MTE3's write" in diagnostic.message


@pytest.mark.parametrize(("values", "severity"), [(np.ones(128), "warning"), (np.arange(128), "error")])
def test_both_vector_cores_may_copy_the_same_values_to_l1(values, severity):
    @asc.jit(kernel_type=MIXED)
    def kernel(x):
        if asc.ascend_is_aiv():
            asc.data_copy(ub(), gm(x)[64 * asc.get_sub_block_idx()], 64)
            sync(Event.MTE2_MTE3)
            asc.data_copy(asc.LocalTensor(asc.float32, Position.A1, 0, 64), ub(), 64)

    diagnostic = only(kernel, values.astype(np.float32), chip="950")
    assert (diagnostic.code, diagnostic.severity) == ("race", severity)


@pytest.mark.parametrize(("filled", "expected"), [(64, []), (32, ["uninitialized"])])
def test_l1_reaches_one_vector_core_with_its_garbage(filled, expected):
    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)

    @asc.jit(kernel_type=MIXED)
    def kernel(x, y):
        staged = asc.LocalTensor(asc.float32, Position.A1, 0, 64)
        if asc.ascend_is_aic():
            asc.data_copy(staged, gm(x), filled)
            sync(Event.MTE2_MTE1)
            asc.data_copy_l1_to_ub(ub(), staged, 64, sub_block_id=1)
            asc.cross_core_set_flag(16, 4, Pipe.PIPE_MTE1)
        elif asc.get_sub_block_idx():
            asc.cross_core_wait_flag(0, 4, Pipe.PIPE_MTE3)
            asc.data_copy(gm(y), ub(), 64)

    assert codes(kernel, x, y, chip="950") == expected
    assert (y[:filled] == x[:filled]).all()


def tile(position, dtype=asc.half):
    return asc.LocalTensor(dtype, position, 0, 1024)


def move_out(dst, config, **fields):
    asc.fixpipe(dst, tile(Position.CO1, asc.float32), asc.FixpipeParamsArch3510(16, 16, 16, 16, **fields), config)


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda x: asc.load_data(tile(Position.A2), gm(x), asc.LoadData2DParams()), "not-modelled", "Go through L1"),
        (lambda x: asc.data_copy(gm(x), tile(Position.A1), 16), "not-modelled", "L1 to GM"),
        (lambda x: asc.fill(tile(Position.A2), asc.InitConstValueParams(1, 1)), "not-modelled", "Fill L1"),
        (lambda x: asc.set_load_data_boundary(0), "not-modelled", "A3 have it"),
        (lambda x: asc.mmad_mx(), "not-modelled", "MmadMx"),
        (lambda x: move_out(ub(0, 256), TO_UB), "not-modelled", "MIX_AIC_1_2"),
        (lambda x: move_out(ub(0, 256), asc.CFG_ROW_MAJOR), "dtype", "is_to_ub"),
        (lambda x: move_out(ub(0, 256), TO_UB, dual_dst_ctl=2), "field-range", "multiple of 32"),
        (lambda x: move_out(ub(0, 256), TO_UB, dual_dst_ctl=1, relu_en=True), "field-range", "no conversion or ReLU"),
    ],
)
def test_a_wrong_call_is_named(call, code, words):
    diagnostic = only(asc.jit(kernel_type=CUBE_ONLY)(call), np.zeros(256, np.float16), chip="950")
    assert diagnostic.code == code
    assert words in diagnostic.message


def test_the_older_calls_keep_the_950s_units():
    """A2's load obeys its gap, Mmad drops k_direction_align, and Fixpipe's matrices are counted in rows."""
    a, c = np.arange(512, dtype=np.float16).reshape(32, 16), np.zeros((2, 16, 16), np.float32)

    @asc.jit
    def kernel(a, b, c):
        left, right = in_l1(a, 0, 32, 16), in_l1(b, 4096, 16, 16)
        a2, b2, sums = tile(Position.A2), tile(Position.B2), tile(Position.CO1, asc.float32)
        sync(Event.MTE2_MTE1)
        asc.load_data(a2, left, asc.LoadData2DParams(0, 2, 1, dst_gap=1))
        asc.load_data(b2, right, asc.LoadData2DParams(0, 1, 1))
        sync(Event.MTE1_M)
        for half in range(2):
            asc.mmad(sums[256 * half], a2[512 * half], b2, asc.MmadParams(16, 16, 16, k_direction_align=True))
        sync(Event.M_FIX)
        asc.fixpipe(gm(c), sums, asc.FixpipeParamsV220(16, 16, 16, 16, nd_num=2, src_nd_stride=16, dst_nd_stride=256))

    assert codes(kernel, a, np.eye(16, dtype=np.float16), c, chip="950") == ["field-range"]
    assert (c.reshape(32, 16) == a).all()
