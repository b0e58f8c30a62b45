import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import ascemu
from ascemu import asc, ops
from ascemu.kernels import add, chunk_cat, reduce_sum
from tests.kernels.vector_checks import refused

X, Y = np.arange(12, dtype=np.float32).reshape(3, 4), np.full((3, 4), 10, np.float32)


def test_two_phases_run_only_when_synchronised():
    first, second, stream = np.zeros_like(X), np.zeros_like(X), ops.Stream()
    for inputs, out in (((X, Y), first), ((first, first), second)):
        size, executor = add.get_workspace_size(*inputs, out=out)
        assert size == 0
        executor.run(None, stream)
    assert not first.any()
    reports = stream.synchronize()
    np.testing.assert_array_equal(second, 2 * (X + 10))
    assert [report.kernel for report in reports] == ["add_kernel"] * 2
    assert stream.synchronize() == []


def test_an_executor_keeps_the_device_that_it_was_tiled_for():
    with ascemu.Device("910B4"):
        _, executor = add.get_workspace_size(X, Y)
    stream = ops.Stream()
    executor.run(None, stream)
    assert [report.chip for report in stream.synchronize()] == ["910B4"]
    np.testing.assert_array_equal(executor.outputs[0], X + 10)


def test_a_failure_drops_the_work_behind_it():
    out, stream = np.zeros_like(X), ops.Stream()
    add.get_workspace_size(X, Y, tile=1 << 20)[1].run(None, stream)
    add.get_workspace_size(X, Y, out=out)[1].run(None, stream)
    with pytest.raises(ascemu.KernelError):
        stream.synchronize()
    assert stream.synchronize() == []
    assert not out.any()


def test_the_workspace_is_checked():
    x, out, stream = np.ones(1 << 17, np.float32), np.zeros((), np.float32), ops.Stream()
    size, executor = reduce_sum.get_workspace_size(x, out=out)
    assert size > 0
    refused(executor.run, None, stream, match=f"{size} bytes are needed", status="ACLNN_ERR_PARAM_NULLPTR")
    refused(executor.run, np.empty(size - 1, np.uint8), stream, match=f"has {size - 1} bytes, but {size} are needed")
    refused(executor.run, np.empty(2 * size, np.uint8)[::2], stream, match="contiguous")
    refused(executor.run, x, stream, match="overlaps")
    refused(executor.run, np.empty(size, np.uint8), None, match="must be an ascemu.ops.Stream")
    assert stream.synchronize() == []
    assert out == 0
    executor.run(np.empty(size, np.uint8), stream)
    assert len(stream.synchronize()) == 2
    assert out == 1 << 17


def test_any_memory_layout_works():
    out = np.zeros((4, 6), np.float32)
    frozen = np.broadcast_to(np.float32(10), (3, 4))
    add(X.astype(">f4")[::-1], frozen, out=out.T[::2])
    np.testing.assert_array_equal(out.T[::2], X[::-1] + 10)
    assert not out.T[1::2].any()


def test_an_output_may_overlap_an_input():
    line = np.arange(5001, dtype=np.float32)
    assert add.verify(line[:-1], line[:-1], out=line[1:], tile=64).passed
    np.testing.assert_array_equal(line[1:], 2 * np.arange(5000))


def test_the_supplied_output_chooses_among_the_dtypes():
    out = np.zeros((1, 2), np.float32)
    assert chunk_cat([np.array([1, 2], np.float16)], 0, 1, out=out) is out
    assert out.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X, Y, X), {}, "3 arguments were given, but it takes x, y"),
        ((X, Y), {"x": X}, "x is given twice"),
        ((X, Y), {"tiles": 8}, "did you mean 'tile'"),
        ((X, Y), {"tile": 0}, "tile must be at least 1"),
        ((X, Y), {"tile": 2.5}, "tile must be of type int"),
        ((X, Y), {"cores": True}, "cores must be of type int"),
        ((X, Y), {"l2_hint": "bypas"}, "did you mean 'bypass'"),
        ((X, Y), {"strategy": "double"}, "did you mean 'double_buffer'"),
        ((X, "text"), {}, "y must be an array of numbers"),
        ((X, [[1], [2, 3]]), {}, "y must be an array of numbers"),
        ((X, ascemu.placeholder((3, 4), "float32")), {}, "y has no data"),
        ((X, Y), {"out": np.broadcast_to(np.float32(0), (3, 4))}, "read-only"),
        ((X, Y), {"out": (X, Y)}, "out has 2 tensors"),
    ],
)
def test_bad_calls_are_refused_by_name(arguments, keywords, message):
    refused(add, *arguments, match=message, **keywords)


def test_tensors_larger_than_the_chips_memory_are_refused_before_they_are_made():
    refused(add.make_inputs, (1 << 40,), match="bytes of GM")


def test_inputs_larger_than_the_hosts_memory_are_not_generated(monkeypatch):
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 10, "SC_PAGE_SIZE": 4096}.get, raising=False)
    with pytest.raises(ascemu.InputError, match="take 120,000 bytes, but this machine has 40,960; run without values"):
        add.make_inputs((10_000,))


def test_a_refusal_survives_pickling():
    with pytest.raises(ops.OperatorError) as refusal:
        add(X)
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert str(copy) == "add: y is missing (None); pass an array (ACLNN_ERR_PARAM_NULLPTR)"
    assert copy.status == 161001


def test_an_option_overrides_its_strategy():
    assert add.run(X, Y, strategy="single_buffer").tiling.buffers == 1
    assert add.run(X, Y, strategy="single_buffer", buffers=3).tiling.buffers == 3


def test_generated_inputs_follow_the_seed():
    first, again, other = (add.make_inputs((5, 7), "fp16", seed) for seed in (1, 1, 2))
    assert (first[0].shape, first[0].dtype) == ((5, 7), np.float16)
    np.testing.assert_array_equal(first, again)
    assert (first[0] != other[0]).any()
    assert (first[0] != first[1]).any()


def test_the_search_space_follows_the_chip():
    with ascemu.Device("910B4"):
        assert max(add.search_space()["cores"]) == 40
    assert max(add.search_space()["cores"]) == 48


@dataclass(frozen=True, kw_only=True)
class Count(ops.Tiling):
    count: int


@asc.jit
def copy_whole_blocks(x, y, workspace, tiling):
    source, target, queue = (
        asc.GlobalTensor(),
        asc.GlobalTensor(),
        asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1),
    )
    source.set_global_buffer(x)
    target.set_global_buffer(y)
    asc.TPipe().init_buffer(queue, 1, 1024)
    local = queue.alloc_tensor(x.dtype)
    asc.data_copy(local, source, tiling.count // 8 * 8)
    queue.enque(local)
    asc.data_copy(target, queue.deque(x.dtype), tiling.count // 8 * 8)
    queue.free_tensor(local)


def copier(**changes):
    tensors = ([ops.Tensor(name, "float32", shape=["N"])] for name in "xy")
    parts = {"tiling": lambda x: Count(blocks=1, count=x.size), "kernel": copy_whole_blocks, "reference": lambda x: x}
    return ops.Operator(ops.Prototype("copier", *tensors), **parts | changes)


def test_a_forgotten_tail_cannot_pass_by_luck():
    assert copier().verify(np.zeros(16, np.float32)).passed
    (comparison,) = copier().verify(np.zeros(19, np.float32)).comparisons
    assert [mismatch.index for mismatch in comparison.first] == [(16,), (17,), (18,)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tiling": lambda chips: None}, "did you mean 'chip'"),
        ({"reference": lambda y: y}, "reference function asks for an unknown name 'y'"),
        ({"options": [ops.Option("x")]}, "already in use"),
        ({"strategies": {"fast": {"tile": 1}}}, "unknown option 'tile'"),
    ],
)
def test_a_wrong_definition_is_refused_at_once(changes, message):
    with pytest.raises(ascemu.InputError, match=message):
        copier(**changes)
