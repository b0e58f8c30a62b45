import numpy as np
import pytest

import ascemu
from ascemu.kernels import chunk_cat
from ascemu.kernels.chunk_cat.kernel import KernelChunkCat
from tests.kernels.vector_checks import checked, on_both_chips, random, refused

PAIRS = [(a, b) for a in ("float16", "bfloat16") for b in ("float16", "bfloat16", "float32")] + [("float32", "float32")]
# For each path: the inputs' shapes, num_chunks, and the join that it uses.
PATHS = {
    "aligned": ([(5, 16), (7, 2, 16), (1, 48)], 3, "join_by_copying"),
    "one unaligned row": ([(5, 3), (7,), (2, 11)], 1, None),
    "one aligned input": ([(37, 16)], 5, None),
    "transposed": ([(50, 3), (7,), (101, 2, 5), (1,)], 19, "join_by_transposing"),
    "wide and unaligned": ([(5, 1031), (3, 2053)], 2, None),
    "more than 32 pieces": ([(n % 7 + 1, n % 3 + 1) for n in range(75)], 2, "join_by_transposing"),
}


def tensors_of(shapes, dtype):
    return [random(shape, dtype, seed, scale=100) for seed, shape in enumerate(shapes)]


def test_the_documented_example():
    tensors = [np.array([[1, 2, 3], [4, 5, 6]], np.float16), np.array([[7, 8, 9]], np.float16)]
    assert chunk_cat(tensors, dim=0, num_chunks=2).tolist() == [[1, 2, 3, 7, 8, 9], [4, 5, 6, 0, 0, 0]]


@pytest.mark.parametrize(("source", "target"), PAIRS)
@pytest.mark.parametrize("path", PATHS)
def test_every_path_with_every_dtype_pair(path, source, target, monkeypatch):
    shapes, num_chunks, join = PATHS[path]
    used = set()
    for name in ("join_by_copying", "join_by_transposing"):
        method = getattr(KernelChunkCat, name)
        monkeypatch.setattr(KernelChunkCat, name, lambda *args, m=method, n=name: used.add(n) or m(*args))
    output = checked(chunk_cat, tensors_of(shapes, source), 0, num_chunks, target, cores=1).output
    assert output.dtype.name == target
    assert used == ({join} if join else set())


@on_both_chips
@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_match_torch(seed, chip):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    source, target = (getattr(torch, name) for name in PAIRS[seed % len(PAIRS)])
    shapes = [(rng.integers(1, 300), *rng.integers(1, 12, rng.integers(0, 3))) for _ in range(rng.integers(1, 9))]
    tensors = [torch.from_numpy(each).to(source) for each in tensors_of(shapes, "float32")]
    num_chunks = int(rng.choice([1, 2, 7, 64, 333]))
    ours = checked(chunk_cat, tensors, 0, num_chunks, target, chip=chip).output
    theirs = torch._chunk_cat(tensors, 0, num_chunks, out=torch.empty(ours.shape, dtype=target))
    np.testing.assert_array_equal(ours.astype(np.float32), theirs.float().numpy(), strict=True)


def test_an_output_larger_than_ub_on_one_core():
    checked(chunk_cat, tensors_of([(1500, 31), (999, 47), (70, 16)], "float16"), 0, 70, "float32", cores=1)


def test_conversions_round_to_nearest_even():
    ties = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-10], np.float16)
    output = chunk_cat([ties], num_chunks=1, out_dtype="bf16")
    assert output.astype(float).tolist() == [[1, 1 + 2**-6, 1 + 2**-7]]


@pytest.mark.parametrize(("count", "launches"), [(512, 1), (513, 3), (1100, 4)])
def test_more_than_512_inputs_go_in_groups(count, launches):
    tensors = [np.full((n % 3 + 1, n % 2 + 1), n, np.float16) for n in range(count)]
    result = checked(chunk_cat, tensors, 0, 2, "float32", chip="910B4")
    assert len(result.reports) == launches
    assert (result.tiling.workspace > 0) == (launches > 1)


def test_groups_run_with_values_off_too():
    with ascemu.Device(values=False):
        result = chunk_cat.run([ascemu.placeholder((3, 5), "float16")] * 600)
    assert result.output.shape == (2, 6000)
    assert len(result.reports) == 3


def test_an_empty_list_does_nothing():
    out = np.full((2, 3), 7, np.float16)
    assert not chunk_cat.run([], out=out).reports
    assert (out == 7).all()
    assert chunk_cat([], num_chunks=4).shape == (4, 0)


def test_empty_tensors_are_dropped_and_strided_ones_packed():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensors = [np.ones((0, 4), np.float32), matrix.T, np.ones((3, 0), np.float32), matrix[0, ::-2]]
    assert checked(chunk_cat, tensors).output.tolist() == [[0, 3, 1, 4, 2], [2, 5, 0, 0, 0]]


def test_two_runs_agree():
    tensors = tensors_of(PATHS["transposed"][0], "float16")
    first, second = (checked(chunk_cat, tensors, 0, 19, timing=True) for _ in range(2))
    assert first.output.tobytes() == second.output.tobytes()
    assert first.cycles == second.cycles > 0


HALF = np.ones((2, 3), np.float16)


@pytest.mark.parametrize(
    ("tensors", "keywords", "message", "status"),
    [
        ([HALF], {"dim": 1}, "dim is 1", "INVALID"),
        ([HALF], {"num_chunks": 0}, "num_chunks is 0", "INVALID"),
        (None, {}, "tensors is missing", "NULLPTR"),
        ([HALF, None], {}, r"tensors\[1\] is missing", "NULLPTR"),
        ([HALF, np.float16(1)], {}, r"tensors\[1\] has rank 0", "INVALID"),
        ([np.ones((1,) * 9, np.float16)], {}, "has rank 9", "INVALID"),
        ([HALF, HALF.astype(np.float32)], {}, r"tensors\[1\] is float32", "INVALID"),
        ([HALF, HALF], {}, r"output is float16\[2, 3\], but these inputs give float16\[2, 6\]", "INVALID"),
        ([HALF.astype(np.float32)], {}, "tensors is float32, output is float16", "INVALID"),
        ([HALF.astype(np.int32)], {}, "tensors is int32", "INVALID"),
        (HALF, {}, "must be a list", "INVALID"),
    ],
)
def test_refusals_leave_the_output_untouched(tensors, keywords, message, status):
    out = np.full((2, 3), 7, np.float16)
    refused(chunk_cat, tensors, out=out, match=message, status=f"ACLNN_ERR_PARAM_{status}", **keywords)
    assert (out == 7).all()
