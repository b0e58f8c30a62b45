import numpy as np
import pytest

from ascemu import kernels
from tests.kernels.cube_checks import awkward_shapes, whole_numbers
from tests.kernels.vector_checks import checked, on_both_chips, refused

leaky = kernels.matmul_leakyrelu


@on_both_chips
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_matches_its_reference_on_awkward_shapes(chip, dtype):
    for shape in [(1, 1, 1), (3, 5, 0), *awkward_shapes(list((chip + dtype).encode()), 3, 3)]:
        checked(leaky, *leaky.make_inputs(shape, dtype), chip=chip)


@pytest.mark.parametrize("bias_type", [np.float16, np.float32])
@pytest.mark.parametrize("options", [{"cores": 1}, {"cores": 2, "tile_m": 32, "tile_n": 80, "buffers": 1}], ids=str)
def test_slabs_are_reused_for_many_tiles(bias_type, options):
    a, b = whole_numbers((257, 40), np.float16, 1), whole_numbers((40, 301), np.float16, 2)
    bias = whole_numbers((1, 301), bias_type, 3)
    sums = a.astype(np.int64) @ b.astype(np.int64) + bias.astype(np.int64)
    c = checked(leaky, a, b, bias, alpha=0.25, timing=True, **options).output
    np.testing.assert_array_equal(c, np.maximum(sums, sums / 4))


def test_the_default_slope_is_a_thousandth():
    a, b, bias = np.float16([[1, 2]]), np.float16([[1, -1], [1, -1]]), np.float32([1, -997])
    np.testing.assert_allclose(leaky(a, b, bias), [[4, -1]], rtol=1e-6)


def test_refusals():
    a, b, bias = leaky.make_inputs((4, 5, 6))
    refused(leaky, a, b, bias[:4], match=r"bias has shape \[4\], but must be \[5\]")
    refused(leaky, a, b, None, match="bias is missing", status="ACLNN_ERR_PARAM_NULLPTR")
    refused(leaky, a, b.T, bias, match="K is 5")
    refused(leaky, a.astype(np.int8), b.astype(np.int8), bias, match="supported dtypes")
