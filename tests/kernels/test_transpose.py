import itertools

import numpy as np
import pytest

from ascemu.kernels import transpose
from tests.kernels.vector_checks import checked, on_both_chips, refused


@on_both_chips
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
@pytest.mark.parametrize("shape", [(1, 1), (0, 3), (16, 16), (3, 17, 33), (211, 307), (9001, 2), (3, 9001)], ids=str)
def test_transpose(shape, dtype, chip):
    (x,) = transpose.make_inputs(shape, dtype)
    assert checked(transpose, x, chip=chip).output.shape == (*shape[:-2], shape[-1], shape[-2])


def test_every_bit_pattern_survives():
    x = np.arange(1 << 16, dtype=np.uint16).reshape(128, 512)
    output = transpose(x.view(np.float16), tile_rows=50, tile_columns=70)
    np.testing.assert_array_equal(output.view(np.uint16), x.T)


def test_a_vector_is_refused():
    refused(transpose, np.ones(3, np.float32), match="at least two axes")


@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (3, 1, 17, 1), (2, 0, 3, 1)], ids=str)
def test_every_order_of_four_axes(shape):
    (x,) = transpose.make_inputs(shape, "float32")
    for perm in itertools.permutations(range(4)):
        np.testing.assert_array_equal(checked(transpose, x, perm).output, x.transpose(perm))


def test_adjacent_axes_move_in_one_launch():
    assert len(checked(transpose, np.ones((2, 3, 5, 7), np.float32), axes=(0, 2, -1, 1)).reports) == 1


@pytest.mark.parametrize("perm", [(0,), (0, 0), (0, 2), ()])
def test_perm_names_each_axis_once(perm):
    refused(transpose, np.ones((2, 3), np.float32), perm, match="perm is")
