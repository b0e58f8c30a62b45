import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascemu.isa import dtypes
from ascemu.isa.fault import Fault


@pytest.mark.parametrize("numpy_type", [np.float16, np.float32, ml_dtypes.bfloat16])
@given(value=st.floats(allow_nan=False, width=32))
def test_floats_round_as_numpy_does(numpy_type, value):
    with np.errstate(over="ignore"):
        expected = np.float32(value).astype(numpy_type)
    dtype = dtypes.as_dtype(numpy_type)
    assert dtype.encode(value) == int.from_bytes(expected.tobytes(), "little")
    assert dtype(value) == float(expected)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [(dtypes.int8, 200, -56), (dtypes.uint16, -1, 65535), (dtypes.int32, -2.9, -2), (dtypes.uint64, -1, 2**64 - 1)],
)
def test_integers_convert_as_in_c(dtype, value, expected):
    assert dtype(value) == expected


def test_spellings():
    assert {dtypes.as_dtype(each) for each in ("half", "FP16", np.float16, np.dtype("f2"), "torch.float16")} == {
        dtypes.float16
    }
    with pytest.raises(Fault, match="complex64 is not an element type"):
        dtypes.as_dtype(np.complex64)
