import numpy as np
import pytest

from ascemu import kernels
from tests.kernels.cube_checks import awkward_shapes, cube_work, timed
from tests.kernels.vector_checks import checked, on_both_chips, random, refused

attention = kernels.flash_attention
either_mask = pytest.mark.parametrize("causal", [False, True])


def inputs(queries, keys, head_size, value_size, dtype="float16", heads=()):
    shapes = ((queries, head_size), (keys, head_size), (keys, value_size))
    return [random((*heads, *shape), dtype, seed) for seed, shape in enumerate(shapes)]


@on_both_chips
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_matches_its_reference_on_awkward_shapes(chip, dtype):
    for index, sizes in enumerate([(1, 1, 1, 1), *awkward_shapes(list((chip + dtype).encode()), 2, 4)]):
        checked(attention, *inputs(*sizes, dtype), causal=index == 1, chip=chip)


@either_mask
@pytest.mark.parametrize("options", [{"tile_kv": 256}, {"tile_q": 48, "tile_kv": 64, "buffers": 1}], ids=str)
def test_one_block_takes_many_steps(causal, options):
    checked(attention, *inputs(271, 293, 24, 40, heads=(2,)), causal=causal, cores=1, **options)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_largest_head_size(dtype):
    checked(attention, *inputs(70, 521, 512, 512, dtype), cores=1)


@either_mask
@pytest.mark.parametrize("scale", [None, 0.7])
def test_follows_torch(causal, scale):
    torch = pytest.importorskip("torch")
    q, k, v = inputs(19, 70, 16, 8, "float32", heads=(2, 1))
    tensors = map(torch.from_numpy, (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*tensors, is_causal=causal, scale=scale)
    np.testing.assert_allclose(attention(q, k, v, scale, causal), expected.numpy(), atol=1e-5)


@pytest.mark.parametrize("winner", [0, 100, 199])
def test_a_huge_score_in_any_tile_takes_all_the_weight(winner):
    q, k, v = np.full((3, 4), 100, np.float16), np.full((200, 4), -100, np.float16), random((200, 5), "float16")
    k[winner] = 100
    np.testing.assert_array_equal(attention(q, k, v, tile_kv=64), v[[winner] * 3])


def test_equal_scores_give_the_running_mean():
    q, v = np.zeros((150, 1), np.float32), np.arange(150, dtype=np.float32)[:, None]
    np.testing.assert_allclose(attention(q, q, v, causal=True, tile_kv=64, cores=1), v / 2, rtol=1e-6)


def test_causal_skips_the_hidden_tiles_and_the_workspace_does_not_grow():
    full, causal = (timed(attention, (512, 64), "float16", causal=each, cores=1) for each in (False, True))
    assert cube_work(causal).operations == cube_work(full).operations * 10 // 16
    assert timed(attention, (768, 64), "float16", cores=1).tiling.workspace == full.tiling.workspace


def test_no_queries_is_no_work():
    assert attention(*inputs(0, 5, 4, 3)).shape == (0, 3)


def test_refusals():
    q, k, v = inputs(3, 5, 4, 6, heads=(2,))
    refused(attention, q[0, 0], k, v, match=r"must be \[..., S, D\]")
    refused(attention, q[:1], k, v, match="axes before S and D must agree")
    refused(attention, q, k[..., :3], v, match="the same D")
    refused(attention, q, k, v[:, :4], match="the same S")
    refused(attention, *inputs(3, 0, 4, 4), match="at least 1")
    refused(attention, *inputs(3, 5, 513, 4), match="from 1 to 512")
    refused(attention, q, k, v.astype(np.float32), match="supported dtypes")
    refused(attention, q, k, v, scale=np.inf, match="must be finite")
    refused(attention, q, k, v, tile_kv=100, match="multiple of 64")
