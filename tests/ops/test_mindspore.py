import numpy as np
import pytest

import ascemu
from ascemu import kernels
from tests.ops.networks import BATCHES, FAULTY, SHAPE, WEIGHTS, batch_of, expected

ms = pytest.importorskip("mindspore")
add = ascemu.mindspore.wrap("add_dynamic")


@pytest.fixture(autouse=True, params=["PYNATIVE_MODE", "GRAPH_MODE"])
def mode(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a graph that fails leaves files behind
    ms.set_context(mode=getattr(ms, request.param))


class Network(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = ascemu.mindspore.wrap(kernels.pulse_conv)
        self.weights = ms.Parameter(ms.Tensor(WEIGHTS))
        size = int(np.prod(SHAPE))
        self.dense = ms.nn.Dense(size, size, weight_init=ms.Tensor(np.eye(size, dtype="f")), has_bias=False)

    def construct(self, x):
        y = ms.ops.relu(add(self.conv(x, self.weights, tau=4.0), x))
        return self.dense(ms.ops.Flatten()(y))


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
        np.testing.assert_allclose(y.asnumpy(), expected(batch_of(size)).reshape(size, -1), atol=1e-5)
        assert [report.chip for report in reports] == [chip] * 2
    network(ms.Tensor(batch_of(1)))
    assert len(reports) == 2


@pytest.mark.parametrize("batch", [3, None])
def test_results_of_one_shape_are_kept_apart(batch):
    class Twice(ms.nn.Cell):
        def construct(self, x, y):
            return add(x, x), add(y, b=y), add(x, y)

    network, ones = Twice(), np.ones((3, 1, 1, 8), np.float16)
    network.set_inputs(*[ms.Tensor(ones) if batch else ms.Tensor(shape=[None, 1, 1, 8], dtype=ms.float16)] * 2)
    first, second = (network(ms.Tensor(ones * scale), ms.Tensor(ones * 10)) for scale in (1, 2))
    assert [np.unique(each.asnumpy()).tolist() for each in (*first, *second)] == [[2], [20], [11], [4], [20], [12]]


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
    with pytest.raises((ascemu.KernelError, RuntimeError), match=r"(?s)error\[out-of-bounds\].*networks.py"):
        Calling(FAULTY)(ms.Tensor(np.ones(8, np.float32))).asnumpy()


def test_an_operator_takes_tensors_as_they_are():
    assert kernels.softmax(ms.Tensor(np.ones(4, np.float32))).tolist() == [0.25] * 4


@pytest.mark.parametrize("dtype", ["int32", "int16", "float16"])
def test_a_result_keeps_its_type_and_value(dtype):
    x = np.array([2**30 - 1 if dtype == "int32" else 1001, -3], dtype)
    y = Calling("add")(ms.Tensor(x)).asnumpy()
    assert (y.dtype, y.tolist()) == (x.dtype, [2 * int(x[0]), -6])


def test_a_size_that_no_input_has():
    join = ascemu.mindspore.wrap("chunk_cat")

    class Joining(ms.nn.Cell):
        def construct(self, x):
            return join([x, x], 0, 1) + 1

    network = Joining()
    network.set_inputs(ms.Tensor(shape=[None], dtype=ms.float32))
    for size in (2, 3):
        assert network(ms.Tensor(np.ones(size, np.float32))).asnumpy().tolist() == [[2] * 2 * size]


def test_a_result_of_another_type_than_the_inputs():
    y = Calling("matmul")(ms.Tensor(np.full((2, 2), 1001, np.float16))).asnumpy()
    assert (y.dtype, y.tolist()) == (np.float32, [[2_004_002] * 2] * 2)


def test_a_loop_in_a_jit_function():
    @ms.jit
    def doubling(x):
        kept = []
        for _ in range(3):
            x = add(x, x)
            kept.append(x)
        return kept[0] + kept[1] + kept[2]

    with ascemu.Device("910B4"), ascemu.collect_reports() as reports:
        assert doubling(ms.Tensor(np.ones((1, 1, 1, 2), np.float32))).asnumpy().sum() == 28
    assert [report.chip for report in reports] == ["910B4"] * 3
