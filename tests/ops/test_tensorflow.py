from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ascemu
from ascemu import kernels, ops
from tests.ops.networks import BATCHES, FAULTY, SHAPE, WEIGHTS, batch_of, expected

tf = pytest.importorskip("tensorflow")
conv, add = ascemu.tensorflow.wrap(kernels.pulse_conv), ascemu.tensorflow.wrap("add_dynamic")
ANY_BATCH = [tf.TensorSpec([None, *SHAPE])]
weights = tf.Variable(WEIGHTS)


def network(x):
    return tf.nn.relu(add(conv(x, weights, tau=4.0), x))


@pytest.mark.parametrize("in_graph", [False, True])
def test_a_network_at_three_batch_sizes_each_on_its_own_device(in_graph):
    run = tf.function(network, input_signature=ANY_BATCH) if in_graph else network
    for size, chip in zip(BATCHES, ("910B4", "910B3", "910B1"), strict=True):
        with ascemu.Device(chip), ascemu.collect_reports() as reports:
            y = run(tf.constant(batch_of(size)))
        np.testing.assert_allclose(y, expected(batch_of(size)), atol=1e-5)
        assert [report.chip for report in reports] == [chip] * 2
    run(tf.constant(batch_of(1)))
    assert len(reports) == 2
    assert not in_graph or run.experimental_get_tracing_count() == 1


def test_threads_that_share_a_nested_graph_keep_their_devices():
    inner = tf.function(network)
    outer = tf.function(lambda x: inner(x) + 1, input_signature=ANY_BATCH)

    def chips_seen(chip):
        with ascemu.Device(chip), ascemu.collect_reports() as reports:
            for _ in range(3):
                outer(batch_of(2))
        return [report.chip for report in reports]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(chips_seen, ["910B3", "910B4"])) == [["910B3"] * 6, ["910B4"] * 6]


def test_a_keras_model():
    inputs = tf.keras.Input(SHAPE)
    hidden = tf.keras.layers.Lambda(network, output_shape=SHAPE)(inputs)
    model = tf.keras.Model(inputs, tf.keras.layers.Flatten()(hidden))
    with ascemu.Device("910B4"), ascemu.collect_reports() as reports:
        y = model.predict(batch_of(5), batch_size=3, verbose=0)
    np.testing.assert_allclose(y, expected(batch_of(5)).reshape(5, -1), atol=1e-5)
    assert [report.chip for report in reports] == ["910B4"] * 4


@pytest.mark.parametrize(
    ("name", "shapes", "keywords", "shape", "dtype"),
    [
        ("matmul", [[None, 8], [8, 3]], {}, [None, 3], "float32"),
        ("matmul", [[None, None], [8, 3]], {"out_dtype": tf.float16}, [None, 3], "float16"),
        ("reduce_sum", [[None, 8]], {"axis": 0}, [8], "float16"),
        ("softmax", [None], {}, None, "float16"),
    ],
)
def test_a_graph_knows_what_it_can_of_the_output(name, shapes, keywords, shape, dtype):
    function = tf.function(lambda *tensors: ascemu.tensorflow.wrap(name)(*tensors, **keywords))
    output = function.get_concrete_function(*(tf.TensorSpec(each, tf.float16) for each in shapes)).structured_outputs
    assert (output.shape, output.dtype) == (tf.TensorShape(shape), tf.as_dtype(dtype))


@pytest.mark.parametrize("compiled", [lambda function: function, tf.function])
def test_lists_absent_inputs_and_bfloat16(compiled):
    x = tf.constant([[3, 4], [6, 8]], tf.bfloat16)
    joined = compiled(ascemu.tensorflow.wrap("chunk_cat"))([x, x[0]], num_chunks=2)
    assert (joined.dtype, tf.cast(joined, tf.int32).numpy().tolist()) == (tf.bfloat16, [[3, 4, 3], [6, 8, 4]])
    normed = compiled(ascemu.tensorflow.wrap("rms_norm"))(tf.constant([[2.0, -2.0]]), eps=0.0)
    np.testing.assert_allclose(normed, [[1, -1]], rtol=1e-5)


def test_errors_reach_the_caller():
    faulty, x = ascemu.tensorflow.wrap(FAULTY), tf.ones(8)
    with pytest.raises(ascemu.KernelError, match="out-of-bounds"):
        faulty(x, x)
    with pytest.raises(tf.errors.OpError, match=r"(?s)error\[out-of-bounds\].*networks.py"):
        tf.function(faulty)(x, x)
    with pytest.raises(ops.OperatorError, match="must be 4-D"):
        tf.function(add)(x, x)


def test_a_gradient_is_refused():
    with tf.GradientTape() as tape:
        y = conv(tf.ones(8), weights, tau=4.0)
    with pytest.raises(NotImplementedError, match="pulse_conv has no gradient"):
        tape.gradient(y, weights)


def test_an_operator_takes_eager_tensors_as_they_are():
    for dtype in (tf.float32, tf.bfloat16):
        assert kernels.softmax(tf.ones(4, dtype)).tolist() == [0.25] * 4
    with pytest.raises(ops.OperatorError, match="read-only"):
        kernels.softmax(tf.ones(4), out=tf.ones(4))
