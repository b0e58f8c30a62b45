import ml_dtypes
import numpy as np
import pytest

from ascemu.isa import native
from ascemu.isa.native import halves

EVERY_PATTERN = np.arange(1 << 16, dtype=np.uint16)
FORMATS = {
    "half": (np.float16, halves.half_to_float, halves.float_to_half),
    "half by bits": (np.float16, halves._half_to_float_by_bits, halves._float_to_half_by_bits),
    "bfloat": (ml_dtypes.bfloat16, halves.bfloat_to_float, halves.float_to_bfloat),
}


def converted(convert, values, dtype):
    source, target = native.pointer_to(values.dtype), native.pointer_to(np.dtype(dtype))

    @native.entry
    def loop(out, given, count):
        for index in range(count):
            target(out)[index] = convert(source(given)[index])
        return 0

    result = np.empty(values.size, dtype)
    loop(result.ctypes.data, values.ctypes.data, values.size)
    return result


@pytest.mark.parametrize(("dtype", "widen", "narrow"), FORMATS.values(), ids=FORMATS)
@np.errstate(all="ignore")
def test_conversions_match_numpy_on_every_value_and_around_every_tie(dtype, widen, narrow):
    exact = EVERY_PATTERN.view(dtype).astype(np.float32)
    np.testing.assert_array_equal(converted(widen, EVERY_PATTERN, np.float32), exact)

    ties = (exact[:-1] / 2 + exact[1:] / 2).astype(np.float32)
    values = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([65520, 1e9])])
    got, expected = converted(narrow, values, np.uint16), values.astype(dtype)
    numbers = ~np.isnan(values)
    np.testing.assert_array_equal(got[numbers], expected.view(np.uint16)[numbers])
    assert np.isnan(got[~numbers].view(dtype).astype(np.float32)).all()
