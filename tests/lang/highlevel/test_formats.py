"""Changes of format, against NumPy's reshapes."""

import numpy as np
import pytest

import ascemu
from ascemu import AscendC, asc
from ascemu.asc.lib import host
from tests.lang.highlevel.harness import Temp, call, junk

adv, Format = asc.adv, asc.DataFormat


def numbered(shape, dtype):
    return (np.arange(np.prod(shape)) % 2039 + 1).reshape(shape).astype(dtype)


def padded(x, axis=-1):
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % 16)
    return np.pad(x, widths)


def nz(x):
    """Strips of 16 columns, one after another."""
    x = padded(x)
    return np.ascontiguousarray(x.reshape(*x.shape[:-1], -1, 16).swapaxes(-2, -3))


@pytest.mark.parametrize(("dtype", "width"), [(np.float16, 32), (np.float32, 16), (np.float16, 10)])
@pytest.mark.parametrize("kind", range(1, 7))
def test_heads_are_swapped_split_and_merged(kind, dtype, width):
    heads = numbered((2, 3, 32, width), dtype)
    swapped = heads.swapaxes(1, 2)
    merged = swapped.reshape(2, 32, -1)
    source = nz(merged if kind in (3, 4) else heads)
    expected = [padded(swapped), nz(swapped), nz(heads), padded(heads), padded(merged), nz(merged)][kind - 1]
    tiling, out = adv.ConfusionTransposeTiling(), junk(expected.shape, dtype)
    _, least = host.get_transpose_max_min_tmp_size(heads.shape, heads.itemsize, kind)
    host.get_transpose_tiling_info(heads.shape, least, heads.itemsize, kind, tiling)
    call(AscendC.Transpose, out, source, Temp(least), asc.TransposeType(kind), tiling, fill_ub=True)
    assert (out == expected)[expected != 0].all()


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_a_matrix_is_transposed(dtype):
    x, out, tiling = numbered((32, 48), dtype), junk((48, 32), dtype), adv.ConfusionTransposeTiling()
    host.get_transpose_only_tiling_info(x.shape, 0, x.itemsize, tiling)
    call(adv.confusion_transpose, out, x, asc.TransposeType.TRANSPOSE_ND2ND_ONLY, tiling)
    assert (out == x.T).all()


@pytest.mark.parametrize("blocked", [Format.NDC1HWC0, Format.FRACTAL_Z_3D])
def test_volumes_go_to_a_blocked_format_and_back(blocked):
    x = numbered((3, 18, 2, 3, 6), np.float16)
    expected = padded(x, 1).reshape(3, 2, 16, 2, 3, 6).transpose(0, 3, 1, 4, 5, 2)
    if blocked is Format.FRACTAL_Z_3D:
        expected = padded(expected, 0).reshape(1, 16, 2, 2, 3, 6, 16).transpose(2, 3, 4, 5, 0, 1, 6)
    plain, out = padded(x.reshape(3, 18, 2, 18)), junk(expected.size, np.float16)
    call(adv.trans_data, out, plain, (x.shape, expected.shape), config=(Format.NCDHW, blocked))
    assert (out == expected.ravel()).all()
    back, layouts = junk(plain.shape, np.float16), [asc.make_layout(each.shape, ()) for each in (expected, x)]
    call(adv.trans_data, back, out, adv.TransDataParams(*layouts), config=(blocked, Format.NCDHW))
    assert (back[..., :18] == plain[..., :18]).all()


def test_shapes_that_do_not_belong_together_are_refused():
    x, config = junk(256, np.float16), (Format.NCDHW, Format.NDC1HWC0)
    with pytest.raises(ascemu.KernelError, match=r"must be \(1, 1, 1, 4, 4, 16\)"):
        call(adv.trans_data, x.copy(), x, ((1, 16, 1, 4, 4), (1, 1, 2, 4, 4, 16)), config=config)
