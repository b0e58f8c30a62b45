"""The instructions that move elements about: broadcasts, indices, gathers and transposes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu import asc
from tests.isa.vector.harness import assert_same, launch, refusal, run, shapes, values, zeros

WORDS = [np.dtype("u2"), np.dtype("u4")]


def block_starts(shape, dtype):
    across, along = shape.block_strides[0], shape.repeat_strides[0]
    return [
        (repeat * along + block * across) * 32 // dtype.itemsize
        for repeat in range(shape.repeats)
        for block in range(8)
    ]


@pytest.mark.parametrize("dtype", WORDS, ids=str)
@settings(max_examples=12)
@given(shape=shapes(("mask",)))
def test_brcb_and_gatherb_fill_whole_blocks(dtype, shape):
    rng, block = shape.rng, 32 // dtype.itemsize
    dst, src, offsets = values(rng, dtype), values(rng, dtype), 32 * rng.integers(0, 512, 64, np.uint32)
    filled, gathered = dst.copy(), dst.copy()
    for index, start in enumerate(block_starts(shape, dtype)):
        filled[start : start + block] = src[index]
        gathered[start : start + block] = src[offsets[index] // dtype.itemsize :][:block]

    def body(first, second, source, table):
        asc.brcb(first, source, *shape.arguments(1)[1:])
        asc.gatherb(second, source, table, *shape.arguments(1)[1:])

    got = run(body, dst, dst, src, offsets)
    assert_same(got[0], filled)
    assert_same(got[1], gathered)


@pytest.mark.parametrize("dtype", ["i2", "f2", "i4", "f4"])
@settings(max_examples=12)
@given(shape=shapes(("count", "mask", "bits")))
def test_create_vec_index(dtype, shape):
    dst, lanes = values(shape.rng, dtype), 256 // np.dtype(dtype).itemsize
    expected = dst.copy()
    expected[shape.elements(0, dtype, lanes)] = [repeat * lanes + lane - 5 for repeat, lane in shape.lanes(lanes)]
    mask, *rest = shape.arguments(1)
    assert_same(
        run(lambda d: asc.create_vec_index(d, -5, mask, *rest[:1], *(rest[1] if rest else ())), dst)[0], expected
    )


@pytest.mark.parametrize("dtype", WORDS, ids=str)
@pytest.mark.parametrize("name", ["gather", "scatter"])
@settings(max_examples=15)
@given(shape=shapes())
def test_by_offsets(name, dtype, shape):
    rng, lanes, shape.block_strides[0] = shape.rng, 256 // dtype.itemsize, 1
    dst, src, places = values(rng, dtype), values(rng, dtype), rng.permutation(1024).astype("u4")
    walked = shape.elements(0, dtype, lanes)
    addressed = 3 + places[[repeat * lanes + lane for repeat, lane in shape.lanes(lanes)]]
    expected = dst.copy()
    expected[walked if name == "gather" else addressed] = src[addressed if name == "gather" else walked]

    def body(d, s, offsets):
        mask, *rest = shape.arguments(1)
        getattr(asc, name)(d, s, offsets, 3 * dtype.itemsize, mask, *((rest[0], rest[1][1]) if rest else ()))

    assert_same(
        run(body, dst, src, places * dtype.itemsize, chip="910B1" if name == "gather" else "310P3")[0], expected
    )


@pytest.mark.parametrize(("offset", "code"), [(256, "out-of-bounds"), (0xFFFFFFFC, "out-of-bounds"), (6, "misaligned")])
def test_a_bad_offset_is_named(offset, code):
    error = refusal(lambda d, s, o: asc.gather(d, s, o, 0, 2), zeros("f4"), zeros("f4", 256), np.uint32([252, offset]))
    assert error.code == code


@pytest.mark.parametrize(("written", "races"), [(8, False), (16, True)])
@pytest.mark.parametrize("far", [17, 2000], ids=["dense", "sparse"])
def test_a_gather_reads_only_the_elements_that_it_names(far, written, races):
    def body(dst, src, offsets):
        asc.duplicate(src[written], 1, 8)
        asc.gather(dst, src, offsets, 0, 3)

    arrays = (zeros("f4", 32), zeros("f4"), 4 * np.uint32([16, 7, far]))
    if races:
        assert refusal(body, *arrays, auto_sync=False).code == "race"
    else:
        assert not run(body, *arrays, auto_sync=False)[0].any()


PATTERNS = {1: [1, 0], 2: [0, 1], 3: [1, 0, 0, 0], 4: [0, 1, 0, 0], 5: [0, 0, 1, 0], 6: [0, 0, 0, 1], 7: [1]}


@pytest.mark.parametrize("dtype", WORDS, ids=str)
@settings(max_examples=30)
@given(shape=shapes(("counter",)), pattern=st.integers(-3, 7), counter=st.booleans(), pattern_stride=st.integers(0, 2))
def test_gather_mask(dtype, shape, pattern, counter, pattern_stride):
    rng, block, shape.mask = shape.rng, 32 // dtype.itemsize, max(shape.mask, 1)
    dst, src, table = values(rng, dtype), values(rng, dtype), rng.integers(0, 256, 1024, np.uint8)
    across, along, kept = shape.block_strides[1], shape.repeat_strides[1], []
    for repeat in range(shape.repeats):
        bits = (
            np.unpackbits(table[32 * repeat * pattern_stride :], bitorder="little")
            if pattern < 1
            else PATTERNS[pattern] * 1024
        )
        lanes = range(shape.mask if counter else 8 * block)
        kept += [src[(repeat * along + lane // block * across) * block + lane % block] for lane in lanes if bits[lane]]

    def body(d, s, bits):
        params = asc.GatherMaskParams(across, shape.repeats, along, pattern_stride)
        return asc.gather_mask(
            d, s, bits if pattern < 1 else pattern, counter, shape.mask, params
        ), asc.get_gather_mask_remain_count()

    (got, *_), counts, _ = launch(body, (dst, src, table.view(dtype)))
    assert counts == (len(kept), len(kept))
    assert_same(got, np.concatenate([np.array(kept, dtype), dst[len(kept) :]]))


def test_transpose_in_place():
    matrix = np.arange(256, dtype="f2").reshape(16, 16)
    assert_same(run(lambda x: asc.transpose(x, x), matrix.ravel())[0], matrix.T.ravel())


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4"])
@pytest.mark.parametrize(
    ("kind", "shape", "axes"), [("NCHW2NHWC", (2, 3, 4, 8), (0, 2, 3, 1)), ("NHWC2NCHW", (2, 4, 8, 3), (0, 3, 1, 2))]
)
def test_image_transposes(dtype, kind, shape, axes):
    image = np.arange(192).astype(dtype).reshape(shape)
    params = asc.TransposeParamsExt(2, 3, 4, 8, asc.TransposeType[f"TRANSPOSE_{kind}"])

    def body(dst, src, work):
        asc.transpose(dst, src, work, params)
        asc.duplicate(work.reinterpret_cast(asc.int32), 0, 2048)

    assert_same(run(body, np.zeros(192, dtype), image.ravel(), zeros("u1", 8192))[0], image.transpose(axes).ravel())


@pytest.mark.parametrize("dtype", [np.dtype("u1"), *WORDS], ids=str)
@settings(max_examples=15)
@given(
    seed=st.integers(0, 99),
    repeats=st.integers(0, 3),
    high=st.tuples(st.booleans(), st.booleans()),
    given_as=st.sampled_from(["tensors", "addresses", "tables"]),
)
def test_trans_data_to_5hd(dtype, seed, repeats, high, given_as):
    rng, block = np.random.default_rng(seed), 32 // dtype.itemsize
    dst, src = values(rng, dtype), values(rng, dtype)
    dst_rows, src_rows = (
        (rng.permutation(16), 5 * rng.permutation(16)) if seed % 2 else (np.arange(16), 5 * np.arange(16))
    )
    width, (dst_half, src_half) = min(block, 16), (16 * (each and dtype.itemsize == 1) for each in high)
    expected = dst.reshape(-1, block).copy()
    for repeat in [1] if repeats == 1 else range(repeats):
        tile = src.reshape(-1, block)[src_rows + repeat, src_half : src_half + width]
        expected[dst_rows + 16 * repeat, dst_half : dst_half + width] = tile.T.reshape(16, width)

    def body(d, s, table):
        lists = [[tensor[int(row) * block] for row in rows] for tensor, rows in ((d, dst_rows), (s, src_rows))]
        if given_as != "tensors":
            lists = [[each.get_phy_addr() for each in entries] for entries in lists]
        if given_as == "tables":
            for index, address in enumerate(lists[0] + lists[1]):
                table.set_value(index, address)
            lists = [table, table[16]]
        asc.trans_data_to_5hd(*lists, asc.TransDataTo5HDParams(*high, repeats, 16, 1), dtype=dtype)

    assert_same(run(body, dst, src, zeros("u8", 256))[0], expected.ravel())


@pytest.mark.parametrize(("repeats", "fits"), [(2, True), (3, False)])
def test_5hd_holds_each_tensor_to_its_own_buffer(repeats, fits):
    def body(dst, first, second):
        sources = [tensor[32 * row] for tensor in (first, second) for row in range(8)]
        asc.trans_data_to_5hd(
            [dst[16 * row] for row in range(16)], sources, asc.TransDataTo5HDParams(False, False, repeats, 16, 1)
        )

    matrix = np.arange(512, dtype="u2").reshape(16, 32)
    arrays = (zeros("u2", 2048), matrix[:8].ravel(), matrix[8:].ravel())
    if fits:
        assert_same(run(body, *arrays)[0][:512], matrix.T.ravel())
    else:
        assert refusal(body, *arrays).code == "out-of-bounds"


@pytest.mark.parametrize("weight_per_block", [False, True])
def test_bilinear_interpolation(weight_per_block):
    rng = np.random.default_rng(7)
    src, weights, blocks = (
        rng.normal(size=(64, 16)).astype("f2"),
        rng.normal(size=48).astype("f2"),
        rng.integers(0, 64, 48),
    )
    products = (src[blocks] * (weights if weight_per_block else weights[:6].repeat(8))[:, None]).reshape(2, 3, 128)
    expected = np.zeros((2, 160), "f2")
    expected[:, :100] = (products[:, 2] + (products[:, 1] + products[:, 0]))[:, :100]

    def body(dst, values, offsets, factors, work):
        asc.bilinear_interpolation(dst, values, offsets, factors, 100, 3, weight_per_block, 1, 160, 2, work)

    got = run(body, zeros("f2", 640), src.ravel(), (32 * blocks).astype("u4"), weights, zeros("u1", 4096))[0]
    assert_same(got, expected.ravel())
