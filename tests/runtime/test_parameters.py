import dataclasses

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.isa.scalars import Half


class Tiling(asc.Struct):
    count = asc.Field(asc.int32, default=1)
    stride = asc.Field(asc.int64, default=2)


@dataclasses.dataclass(frozen=True)
class Plain:
    mode: str


def received(value):
    seen = []
    asc.jit(lambda argument: seen.append(argument))[1](value)
    return seen[0]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (7, 7),
        (True, True),
        (0.1, float(np.float32(0.1))),
        (np.float64(0.1), np.float64(0.1)),
        (np.float16(0.1), Half(np.float16(0.1))),
        (np.uint8(200), 200),
        (np.int64(2**40), np.int64(2**40)),
        (None, None),
        ((2, 3), (2, 3)),
        (Plain("fast"), Plain("fast")),
    ],
)
def test_arguments_are_typed_by_value(given, expected):
    value = received(given)
    assert (value, type(value)) == (expected, type(expected))


def test_a_compile_time_float_keeps_its_precision():
    seen = []

    @asc.jit
    def kernel(x: asc.ConstExpr[float], n: asc.ConstExpr[int]):
        seen.append((x, n, type(n)))

    kernel[1](0.1, np.int16(3))
    assert seen == [(0.1, 3, int)]


def test_each_core_has_its_own_copy_of_a_struct():
    seen, tiling = [], Tiling()

    @asc.jit
    def kernel(own: Tiling):
        own.count += 1
        seen.append((own.count, type(own.stride)))

    kernel[3](tiling)
    assert (seen, tiling.count) == ([(2, np.int64)] * 3, 1)


@asc.jit
def copy(source: asc.GlobalAddress, target: asc.GlobalAddress, n: int, tile: asc.ConstExpr[int] = 32, spare=None):
    x, y = asc.GlobalTensor(), asc.GlobalTensor()
    x.set_global_buffer(source)
    y.set_global_buffer(target)
    local = asc.LocalTensorAuto(source.dtype, tile)
    asc.data_copy(local, x, n)
    asc.data_copy(y, local, n)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"source": [1.0, 2.0]}, "source must be an array, but was given the list"),
        ({"n": "32"}, "n must be a number, but was given the str '32'"),
        ({"n": np.complex64(1)}, "the scalar n"),
        ({"tile": 32.5}, r"tile is a ConstExpr\[int\], but was given the float"),
        ({"spare": "text"}, "spare must be an array, a number or a struct"),
        ({"extra": 1}, "unexpected keyword"),
    ],
)
def test_a_wrong_argument_is_refused_at_the_kernel(wrong, message):
    arguments = {"source": np.ones(32, np.float32), "target": np.zeros(32, np.float32), "n": 32}
    with pytest.raises(ascemu.KernelError, match=message) as caught:
        copy[1](**arguments | wrong)
    (diagnostic,) = caught.value.diagnostics
    kernel, call = diagnostic.locations
    assert (diagnostic.code, kernel.file, kernel.line) == ("dtype", __file__, copy.original.__code__.co_firstlineno)
    assert call.text == "copy[1](**arguments | wrong)"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_torch_tensors_are_updated_in_place(dtype):
    torch = pytest.importorskip("torch")
    source = torch.arange(32).to(getattr(torch, dtype)).requires_grad_(dtype != "int8")
    whole = torch.zeros(32, 2, dtype=source.dtype)
    copy[1](source, whole[:, 1], 32)
    assert whole.tolist() == [[0, each] for each in range(32)]
    assert received(source).dtype.name == dtype


def test_tensors_without_plain_memory_are_refused():
    torch = pytest.importorskip("torch")
    for tensor, message in (torch.zeros(4, device="meta"), "is on meta"), (torch.eye(4).to_sparse(), "dense"):
        with pytest.raises(ascemu.KernelError, match=message):
            received(tensor)
