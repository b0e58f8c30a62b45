"""The 950's copies: NDDMA, the loop mode, compact padding, and the further ones into L1."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.cube.bench import nz
from tests.support import Event, Position, codes, drain, gm, only, sync, ub

IN, OUT = asc.DataCopyMVType.OUT_TO_UB, asc.DataCopyMVType.UB_TO_OUT


def loaded(copy, source, size, position=Position.VECIN):
    """The first `size` elements on chip after `copy(dst, src)`, over a fill of 120."""
    seen, in_l1 = [], position != Position.VECIN

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY if in_l1 else asc.KernelType.AIV_ONLY)
    def kernel(x, fill):
        tile = asc.LocalTensor(x.dtype, position, 0, 8192)
        asc.data_copy(tile, gm(fill), 8192)
        drain()
        copy(tile, gm(x))
        seen.append(tile.numpy()[:size])

    assert codes(kernel, source, np.full(8192, 120, source.dtype), chip="950") == []
    return seen[0]


def nddma(*lists, value=0, **config):
    params = asc.NdDmaParams(asc.NdDmaLoopInfo(*lists), value)
    return lambda dst, src: asc.data_copy(dst, src, params, asc.NdDmaConfig(**config))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32], ids=str)
@pytest.mark.parametrize("dims", range(1, 6))
def test_nddma_permutes_slices_and_pads_as_numpy_does(dims, dtype):
    rng = np.random.default_rng(dims)
    for nearest in (False, True):
        whole = rng.integers(-99, 99, rng.integers(3, 5, dims)).astype(dtype)
        part, pads = whole.transpose(rng.permutation(dims))[..., :-1], rng.integers(0, 2, (dims, 2))
        expected = np.pad(part, pads, "edge") if nearest else np.pad(part, pads, constant_values=5)
        strides = ([step // whole.itemsize for step in each.strides[::-1]] for each in (part, expected.copy()))
        lists = (*strides, part.shape[::-1], *pads[::-1].T.tolist())
        copy = nddma(*lists, value=5, is_nearest_value_mode=nearest)
        assert loaded(copy, whole, expected.size + 1).tolist() == [*expected.ravel().tolist(), 120]


def test_nddma_broadcasts_and_takes_pads_from_its_config():
    row = np.arange(3, dtype=np.int32)
    got = loaded(nddma([1, 0], [1, 4], [3, 2], value=9, loop_lp_size=1), row, 12)
    assert got.tolist() == [9, 9, 9, 9, 9, 0, 1, 2, 9, 0, 1, 2]


@pytest.mark.parametrize(("refreshes", "expected"), [(False, ["stale-cache"]), (True, [])])
def test_nddma_must_not_read_again_from_its_cache(refreshes, expected):
    @asc.jit
    def kernel(x):
        for _ in range(2):
            if refreshes:
                asc.nd_dma_dci()
            nddma([1], [1], [64])(ub(), gm(x))
            drain()
            asc.adds(ub(), ub(), 1, 64)
            sync(Event.V_MTE3)
            asc.data_copy(gm(x), ub(), 64)
            drain()

    assert codes(kernel, np.zeros(64, np.float32), chip="950") == expected


def looped(direction, loops, copy):
    def in_loops(dst, src):
        asc.set_loop_mode_para(asc.LoopModeParams(*loops), direction)
        copy(dst, src)
        asc.reset_loop_mode_para(direction)

    return in_loops


def compact_in(dst, src):
    pads = asc.DataCopyPadExtParams(is_pad=True, padding_value=-1)
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(2, 40, 8, 0), pads, mode=asc.PaddingMode.Compact)


@pytest.mark.parametrize("position", [Position.VECIN, Position.A1])
def test_compact_padding_joins_the_bursts(position):
    source = np.arange(96, dtype=np.int8)
    assert loaded(compact_in, source, 97, position).tolist() == [*range(40), *range(48, 88), *[-1] * 16, 120]


def test_the_loop_mode_wraps_a_padded_copy():
    source, expected = (np.arange(384) % 100).astype(np.int8), np.full(512, 120)
    for start, target in zip((0, 96, 192, 288), (0, 128, 288, 416), strict=True):
        expected[target : target + 96] = [*source[start : start + 40], *source[start + 48 : start + 88], *[-1] * 16]
    assert (loaded(looped(IN, (2, 2, 96, 128, 192, 288), compact_in), source, 512) == expected).all()


def test_each_direction_has_its_own_loops_and_both_wrap_plain_copies():
    x, y = np.arange(96, dtype=np.float32).reshape(3, 4, 8), np.zeros((4, 3, 8), np.float32)

    @asc.jit
    def kernel(x, y):
        asc.set_loop_mode_para(asc.LoopModeParams(4, 1, 32, 96), OUT)
        looped(IN, (3, 1, 128, 128), lambda dst, src: asc.data_copy(dst, src, 32))(ub(size=96), gm(x))
        sync(Event.MTE2_MTE3)
        asc.data_copy(gm(y), ub(size=96), asc.DataCopyParams(3, 1, 3, 0))
        asc.reset_loop_mode_para(OUT)

    assert codes(kernel, x, y, chip="950") == []
    assert (y == x.transpose(1, 0, 2)).all()


def test_a_compact_copy_out_reads_bursts_that_adjoin():
    x, y = np.arange(16, dtype=np.float32), np.zeros((3, 4), np.float32)

    @asc.jit
    def kernel(x, y):
        asc.data_copy(ub(), gm(x), 16)
        sync(Event.MTE2_MTE3)
        asc.data_copy_pad(gm(y), ub(), asc.DataCopyExtParams(3, 12, 0, 4), mode=asc.PaddingMode.Compact)

    assert codes(kernel, x, y, chip="950") == []
    assert y.tolist() == [[0, 1, 2, 0], [3, 4, 5, 0], [6, 7, 8, 0]]


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32], ids=str)
def test_column_major_matrices_arrive_as_nz(dtype):
    matrices = np.random.default_rng(0).integers(-99, 99, (2, 16, 43)).astype(dtype)
    expected = np.concatenate([nz(each, 32 // matrices.itemsize) for each in matrices])
    params = asc.Dn2NzParams(2, 16, 43, 16 * 43, 16, 16, 1, expected.size // 2)
    stored = matrices.transpose(0, 2, 1).copy()
    got = loaded(lambda dst, src: asc.data_copy(dst, src, params), stored, expected.size, Position.A1)
    assert (got == expected).all()


@pytest.mark.parametrize("by_columns", [False, True])
def test_a_small_c0_packs_rows_of_four(by_columns):
    matrix = np.arange(1, 16, dtype=np.float16).reshape(5, 3)
    params = asc.Dn2NzParams(1, 5, 3, 0, 5) if by_columns else asc.Nd2NzParams(1, 5, 3, 0, 3)
    stored = matrix.T.copy() if by_columns else matrix
    got = loaded(lambda dst, src: asc.data_copy(dst, src, params, enable_small_c0=True), stored, 33, Position.A1)
    assert got.tolist() == [*np.pad(matrix, ((0, 3), (0, 1))).ravel(), 120]


def plain(dst, src):
    asc.data_copy(dst, src, 16)


@pytest.mark.parametrize(
    ("copy", "chip", "code", "words"),
    [
        (nddma([1, 4], [1, 2], [4, 2]), "950", "overlap", "twice"),
        (nddma([1, 4], [1], [4, 2]), "950", "field-range", "one length"),
        (nddma([1], [1], [65]), "950", "out-of-bounds", "dst"),
        (nddma([2], [1], [33]), "950", "out-of-bounds", "src"),
        (nddma([0, 0], [1, 9999], [9999, 9999]), "950", "capacity", "far more"),
        (nddma([1], [1], [8]), "910B1", "not-modelled", "950"),
        (compact_in, "910B1", "not-modelled", "950"),
        (looped(IN, (2, 1, 64, 32), plain), "950", "overlap", "twice"),
        (looped(IN, (2, 1, 64, 72), plain), "950", "misaligned", "loop1_dst_stride"),
        (looped(IN, (2, 1, 64, 64), plain), "910B1", "not-modelled", "950"),
        (lambda dst, src: asc.set_loop_mode_para(asc.LoopModeParams(), IN), "950", "mode-leak", "reset_loop_mode"),
    ],
)
def test_a_wrong_copy_is_named(copy, chip, code, words):
    diagnostic = only(asc.jit(lambda x: copy(ub(), gm(x))), np.zeros(64, np.float32), chip=chip)
    assert diagnostic.code == code
    assert words in diagnostic.message
