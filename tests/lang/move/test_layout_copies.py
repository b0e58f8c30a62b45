import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascemu import asc
from tests.lang.move.harness import blank, copied, numbered, refused

small = st.integers(0, 2)
ND2NZ_CASES = [("GM>L1", np.int8), ("GM>L1", np.float16), ("GM>L1", np.float32), ("GM>UB", np.float16)]


@given(st.sampled_from(ND2NZ_CASES), small, st.integers(0, 40), st.integers(0, 70), small, st.integers(1, 2), small)
def test_nd_to_nz_puts_each_element_in_its_column(case, matrices, rows, width, slack, row_stride, spare_rows):
    path, dtype = case
    c = 32 // np.dtype(dtype).itemsize
    pitch, column_stride, columns = width + slack + 1, rows * row_stride + spare_rows + 1, -(-width // c)
    src_matrix, dst_matrix = rows * pitch + slack, columns * column_stride * c
    src, expected = numbered(2 * src_matrix + 1, dtype), blank(2 * dst_matrix + c, dtype)
    for q, i, j in np.ndindex(matrices, rows, columns * c):
        value = src[q * src_matrix + i * pitch + j] if j < width else 0
        expected[q * dst_matrix + (j // c * column_stride + i * row_stride) * c + j % c] = value
    params = asc.Nd2NzParams(matrices, rows, width, src_matrix, pitch, column_stride, row_stride, dst_matrix)
    result, _ = copied("DataCopy", path, blank(expected.size, dtype), src, intri_params=params)
    assert (result == expected).all()


def test_float_columns_in_ub_are_sixteen_wide():
    src = numbered(4 * 32, np.float32)
    result, _ = copied("DataCopy", "GM>UB", src * 0, src, intri_params=asc.Nd2NzParams(1, 4, 32, 0, 32, 8, 2, 0))
    assert (result.reshape(2, 4, 16) == src.reshape(4, 2, 16).transpose(1, 0, 2)).all()


@pytest.mark.parametrize(
    ("path", "dtype", "params", "code"),
    [
        ("GM>L1", np.float16, asc.Nd2NzParams(1, 4, 32, 0, 32, 3, 1, 0), "overlap"),
        ("GM>UB", np.float32, asc.Nd2NzParams(1, 4, 32, 0, 32, 4, 1, 0), "overlap"),
        ("GM>L1", np.float16, asc.Nd2NzParams(2, 1, 16, 16, 16, 1, 1, 24), "misaligned"),
        ("GM>L1", np.float16, asc.Nd2NzParams(1, 4, 32, 0, 33, 4, 1, 0), "out-of-bounds"),
        ("UB>GM", np.float16, asc.Nz2NdParamsFull(1, 4, 24, 1, 4, 32, 1), "field-range"),
        ("UB>GM", np.int8, asc.Nz2NdParamsFull(1, 4, 32, 1, 4, 32, 1), "dtype"),
    ],
)
def test_layouts_that_break_a_rule(path, dtype, params, code):
    with refused(code):
        copied("DataCopy", path, blank(128, dtype), numbered(128, dtype), intri_params=params)


@given(st.sampled_from((np.float16, np.float32)), small, st.integers(1, 5), st.integers(1, 3), small, small)
def test_nz_to_nd_restores_rows(dtype, matrices, rows, columns, spare_rows, slack):
    pitch, height = 16 * columns + slack, rows + spare_rows
    src, expected = numbered(1024, dtype), blank(2 * rows * pitch, dtype)
    for q, i, j in np.ndindex(matrices, rows, 16 * columns):
        expected[(q * rows + i) * pitch + j] = src[q * 512 + (j // 16 * height + i) * 16 + j % 16]
    params = asc.Nz2NdParamsFull(matrices, rows, 16 * columns, 2, height, pitch, rows * pitch)
    result, _ = copied("DataCopy", "UB>GM", blank(expected.size, dtype), src, intri_params=params)
    assert (result == expected).all()


def slices(gap):
    """Two runs of 8 from rows 1 and 3 of planes 0 and 2 of a (3, 5, 40) array, and the dense (2, 2, 16) array."""
    sparse = [asc.SliceInfo(3, 18 + gap, gap, 1, 40), asc.SliceInfo(1, 3, 1, 1, 5), asc.SliceInfo(0, 2, 1, 1, 3)]
    dense = [asc.SliceInfo(0, 15, 0, 1, 16), asc.SliceInfo(0, 1, 0, 1, 2), asc.SliceInfo(0, 1, 0, 1, 2)]
    return sparse, dense, np.ix_([0, 2], [1, 3], [*range(3, 11), *range(11 + gap, 19 + gap)])


@pytest.mark.parametrize("gap", [0, 5, 8])
def test_slices_equal_numpy_indexing(gap):
    sparse, dense, picks = slices(gap)
    large, part, expected = numbered(600, np.float32), numbered(64, np.float32), blank(600, np.float32)
    result, _ = copied("DataCopy", "GM>UB", part * 0, large, slice_list1=dense, slice_list2=sparse, dim_value=3)
    assert (result == large.reshape(3, 5, 40)[picks].ravel()).all()
    result, _ = copied("DataCopy", "UB>GM", expected, part, dstSliceInfo=sparse, srcSliceInfo=dense, dimValue=3)
    expected.reshape(3, 5, 40)[picks] = part.reshape(2, 2, 16)
    assert (result == expected).all()


def test_slices_must_pick_alike():
    sparse, dense, _ = slices(0)
    dense[2].end_index = 0
    data = numbered(600, np.float32)
    with refused("field-range", "src has 4 rows .* dst has 2"):
        copied("DataCopy", "GM>UB", data, data, slice_list1=dense, slice_list2=sparse, dim_value=3)
