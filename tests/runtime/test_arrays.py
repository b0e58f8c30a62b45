"""Views and other libraries' tensors as a launch's arguments."""

import numpy as np
import pytest

import ascemu
from ascemu import asc, kernels
from ascemu.kernels.common import copy_exact, global_tensor, scratch


@asc.jit
def copy(source, target):
    tile = scratch(asc.TPipe(), source.dtype, 8)
    copy_exact(tile, global_tensor(source), 8)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    copy_exact(global_tensor(target), tile, 8)


class Exported:
    """A tensor of some other library."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **keywords):
        return self.tensor.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


def matrix():
    return np.arange(64, dtype=np.float32).reshape(4, 16)


@pytest.mark.parametrize("views", [lambda m: (m[3], m[:, :8]), lambda m: (m[:, :8], m[3]), lambda m: (m.T, m[:, 4:])])
def test_a_write_is_refused_where_a_strided_view_overlaps_another(views):
    m = matrix()
    with pytest.raises(ascemu.KernelError, match="writes to target, which shares memory with source"):
        copy[1](*views(m))
    np.testing.assert_array_equal(m, matrix())


def test_interleaved_views_and_one_view_given_twice_are_written():
    m = matrix()
    copy[1](m[:, ::2], m[:, 1::2])
    assert m[0].tolist() == [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14]
    copy[1](m[:, ::2], m[:, ::2])
    np.testing.assert_array_equal(m[1:], matrix()[1:])


def test_a_view_that_overlaps_itself_is_read_but_not_written():
    repeated, out = np.lib.stride_tricks.as_strided(np.float32([1, 2]), (4, 2), (0, 4)), np.zeros(8, np.float32)
    copy[1](repeated, out)
    assert out.tolist() == [1, 2] * 4
    with pytest.raises(ascemu.KernelError, match="elements share their memory"):
        copy[1](out, repeated)
    with pytest.raises(ascemu.InputError, match="share their memory"):
        kernels.add(repeated, repeated, out=repeated)


def test_dlpack_tensors_are_read_and_written():
    x, y = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
    copy[1](Exported(x), Exported(y))
    assert y.tolist() == list(range(8))
    kernels.add(Exported(x), Exported(x), out=Exported(y))
    assert y.tolist() == list(range(0, 16, 2))


def test_bfloat16_by_dlpack():
    torch = pytest.importorskip("torch")
    x, y = torch.arange(8, dtype=torch.bfloat16), torch.zeros(8, dtype=torch.bfloat16)
    copy[1](Exported(x), Exported(y))
    assert y.tolist() == list(range(8))


@pytest.mark.parametrize("write", [lambda x, out: copy[1](x, out), lambda x, out: kernels.add(x, x, out=out)])
def test_autograd_hears_of_writes_and_not_of_reads(write):
    torch = pytest.importorskip("torch")
    weight, saved = torch.ones(8, requires_grad=True), torch.ones(8)
    loss = (weight * saved).sum()
    write(saved, torch.zeros(8))
    loss.backward(retain_graph=True)
    write(torch.full((8,), 5.0), saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_conjugate_view_gets_its_result():
    torch = pytest.importorskip("torch")
    x, out = torch.full((4,), 1 + 2j), torch.zeros(4, dtype=torch.complex64).conj()
    kernels.complex_mul(x, x, out=out)
    assert out.tolist() == [-3 + 4j] * 4
