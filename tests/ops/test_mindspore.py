import numpy as np
import pytest

import ascemu
from ascemu import kernels
from tests.ops.networks import BATCHES, FAULTY, SHAPE, WEIGHTS, batch_of, expected

ms = pytest.importorskip("mindspore")
add = ascemu.mindspore.wrap("add_dynamic")


@pytest.fixture(autouse=True, params=["PYNATIVE_MODE", "GRAPH_MODE"])
def mode(request):
    ms.set_context(mode=getattr(ms, request.param))


class Network(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = ascemu.mindspore.wrap(kernels.pulse_conv)
        self.weights = ms.Parameter(ms.Tensor(WEIGHTS))
        self.dense = ms.nn.Dense(
            SHAPE[-1], SHAPE[-1], weight_init=ms.Tensor(np.eye(SHAPE[-1], dtype="f")), has_bias=False
        )

    def construct(self, x):
        return self.dense(ms.ops.relu(add(self.conv(x, self.weights, tau=4.0), x)))


class Calling(ms.nn.Cell):
    def __init__(self, operator):
        super().__init__()
        self.function = ascemu.mindspore.wrap(operator)

    def construct(self, x):
        return self.function(x, x)


def test_a_network_at_three_batch_sizes_each_on_its_own_device():
    network = Network()
    network.set_inputs(ms.Tensor(shape=[None, *SHAPE], dtype=ms.float32))
    for size, chip in zip(BATCHES, ("910B4", "910B3", "910B1"), strict=True):
        with ascemu.Device(chip), ascemu.collect_reports() as reports:
            y = network(ms.Tensor(batch_of(size)))
        np.testing.assert_allclose(y.asnumpy(), expected(batch_of(size)), atol=1e-5)
        assert [report.chip for report in reports] == [chip] * 2
    network(ms.Tensor(batch_of(1)))
    assert len(reports) == 2


def test_lists_and_bfloat16():
    join = ascemu.mindspore.wrap("chunk_cat")

    class Joining(ms.nn.Cell):
        def construct(self, x, y):
            return join([x, y], num_chunks=2)

    x, y = (ms.Tensor(np.float32(values)).astype(ms.bfloat16) for values in ([[3, 4], [6, 8]], [1, 2]))
    joined = Joining()(x, y)
    assert joined.dtype == ms.bfloat16
    assert joined.astype(ms.float32).asnumpy().tolist() == [[3, 4, 1], [6, 8, 2]]


def test_a_graph_of_constants_still_launches_at_each_call():
    ones = ms.Tensor(np.ones((1, 1, 1, 8), np.float32))

    class Constant(ms.nn.Cell):
        def construct(self, x):
            return x + add(ones, ones)

    network = Constant()
    for _ in range(2):
        with ascemu.collect_reports() as reports:
            assert network(ones).asnumpy().sum() == 24
        assert len(reports) == 1


def test_a_kernels_error_reaches_the_caller():
    with pytest.raises(ascemu.KernelError, match=r"(?s)error\[out-of-bounds\].*networks.py"):
        Calling(FAULTY)(ms.Tensor(np.ones(8, np.float32))).asnumpy()


def test_an_operator_takes_tensors_as_they_are():
    assert kernels.softmax(ms.Tensor(np.ones(4, np.float32))).tolist() == [0.25] * 4
