import numpy as np
import pytest

from ascemu import kernels, ops
from tests.kernels.cube_checks import timed
from tests.kernels.vector_checks import checked, on_both_chips, refused

interp = kernels.interp_with_coeff
both_types = pytest.mark.parametrize("dtype", ["complex64", "complex32"])
CASES = [(1, 2, 32), (4, 4, 64), (8, 2, 128), (8, 2, 192), (3, 4, 3276)]
WORKSPACE = 2_621_440


@on_both_chips
@both_types
def test_matches_its_reference(chip, dtype):
    for shape in [*CASES, (1, 2, 1), (23, 4, 67)]:
        checked(interp, *interp.make_inputs(shape, dtype), chip=chip)


def test_no_rows_of_coefficients_launch_nothing():
    result = interp.run(np.ones((3, 2, 8), np.complex64), np.ones((3, 0, 2), np.complex64))
    assert (result.output.shape, result.reports) == ((3, 0, 8), ())


@pytest.mark.parametrize(("chip", "dtype"), [("910B1", "complex64"), ("910B4", "complex32")])
@pytest.mark.parametrize("shape", [(1024, 2, 3), (1, 4, 32760)])
def test_the_largest_batch_and_the_largest_n(chip, dtype, shape):
    assert checked(interp, *interp.make_inputs(shape, dtype), chip=chip).tiling.blocks == 20


@both_types
@pytest.mark.parametrize("n_rs", [2, 4])
def test_a_long_row_takes_turns_through_full_slabs(dtype, n_rs):
    checked(interp, *interp.make_inputs((1, n_rs, 8209), dtype), cores=1, buffers=n_rs // 2)


@both_types
@pytest.mark.parametrize("m", [1, 14])
def test_agrees_with_torch_bmm(dtype, m):
    torch = pytest.importorskip("torch")
    generator = torch.Generator().manual_seed(m)
    parts = [torch.randn(*shape, 2, generator=generator).half() for shape in ((5, 4, 101), (5, m, 4))]
    x, coefficient = (torch.view_as_complex(each.float()) for each in parts)
    if dtype == "complex64":
        y, tolerance = torch.from_numpy(interp(x, coefficient)), 1e-3
    else:
        y, tolerance = torch.view_as_complex(torch.from_numpy(interp(*parts)).float()), 1e-2
    torch.testing.assert_close(y, torch.bmm(coefficient, x), rtol=tolerance, atol=tolerance)


def test_it_is_a_matrix_product():
    x, coefficient = np.complex64([[[1 + 1j, 1], [2 + 2j, 1j]]]), np.complex64([[[1 + 1j, 1 + 1j], [1j, 3]]])
    np.testing.assert_array_equal(interp(x, coefficient), [[[6j, 2j], [5 + 7j, 4j]]])


def test_whole_batches_go_evenly_and_leftovers_are_cut_along_n():
    result = timed(interp, (42, 2, 640), "complex32")
    for group in range(20):
        whole = [(2 * group, 0, 1280), (2 * group + 1, 0, 1280)]
        assert result.tiling.pieces(group) == [*whole, (40 + group // 10, 128 * (group % 10), 128)]
    assert {"cube", "vector"} <= result.reports[0].profile.arithmetic.keys()


def test_two_phase_call():
    x, coefficient = interp.make_inputs((25, 2, 40))
    y = np.zeros((25, 12, 40), np.complex64)
    size, executor = interp.get_workspace_size(x, coefficient, out=y, cores=24)
    assert (size, executor.tiling.blocks) == (WORKSPACE, 20)
    stream = ops.Stream()
    with pytest.raises(ops.OperatorError, match=f"but {WORKSPACE} are needed"):
        executor.run(np.empty(size - 1, np.uint8), stream)
    executor.run(np.empty(size, np.uint8), stream)
    assert not y.any()
    assert len(stream.synchronize()) == 1
    np.testing.assert_allclose(y, coefficient @ x, atol=1e-4)


@both_types
@pytest.mark.parametrize(
    ("x_shape", "coefficient_shape", "match"),
    [
        ((0, 2, 8), (0, 12, 2), "batch of x is 0"),
        ((1025, 2, 8), (1025, 12, 2), "batch of x is 1025"),
        ((1, 3, 8), (1, 11, 3), "nRs of x is 3"),
        ((1, 2, 0), (1, 12, 2), "N of x is 0"),
        ((1, 2, 32761), (1, 12, 2), "N of x is 32761"),
        ((1, 2, 8), (1, 15, 2), "M of coefficient is 15"),
        ((2, 8), (1, 12, 2), "x has shape .* must be 3-D"),
        ((1, 2, 8), (1, 1, 12, 2), "coefficient has shape .* must be 3-D"),
        ((2, 2, 8), (3, 12, 2), "batch of coefficient is 3, but that of x is 2"),
        ((1, 2, 8), (1, 10, 4), "nRs of coefficient is 4, but that of x is 2"),
    ],
)
def test_refuses_shapes_and_leaves_the_output_alone(dtype, x_shape, coefficient_shape, match):
    specs = (ops.TensorSpec(shape, dtype) for shape in (x_shape, coefficient_shape, (1, 12, 8)))
    x, coefficient, y = (np.ones(spec.shape, spec.dtype) for spec in specs)
    refused(interp, x, coefficient, out=y, match=match, status="ACL_ERROR_OP_INPUT_NOT_MATCH")
    assert (y == 1).all()


def test_refuses_other_types_and_outputs():
    x, coefficient = interp.make_inputs((1, 2, 8), "complex64")
    half_x, half_coefficient = interp.make_inputs((1, 2, 8), "complex32")
    unsupported = "ACL_ERROR_UNSUPPORTED_DATA_TYPE"
    refused(interp, x, half_coefficient, match="coefficient is float16", status=unsupported)
    refused(interp, x.real, coefficient.real, match="x is float32", status=unsupported)
    refused(interp, half_x[..., :1], half_coefficient, match="axis of 2", status="ACL_ERROR_OP_INPUT_NOT_MATCH")
    refused(interp, x, coefficient, out=np.zeros_like(x), match="output y", status="ACL_ERROR_OP_OUTPUT_NOT_MATCH")
    refused(interp, x, None, match="coefficient is missing", status="ACL_ERROR_INVALID_PARAM")
