"""A check can fail: each wrong kernel here once passed, and has a right twin."""

from dataclasses import replace

import numpy as np
import pytest

import ascemu
from ascemu import asc, kernels, ops
from ascemu.kernels.common import copy_exact, global_tensor, scratch
from ascemu.ops.binding import bind
from ascemu.ops.spec import call_by_name


@asc.jit
def copy(source, target, count):
    tile = scratch(asc.TPipe(), source.dtype, 1024)
    copy_exact(tile, global_tensor(source), count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    copy_exact(global_tensor(target), tile, count)


def operator(kernel, dtype="float32", output="y", reference=lambda x: x, **parts):
    tensors = ([ops.Tensor(name, dtype, shape=["N"])] for name in ("x", output))
    parts = {"tiling": lambda: ops.Tiling(blocks=1), "reference": reference} | parts
    return ops.Operator(ops.Prototype("mine", *tensors), kernel=lambda x, y, workspace, tiling: kernel(x, y), **parts)


def filling(values):
    def fill(x, y):
        y[...] = values

    return fill


@pytest.mark.parametrize(
    ("dtype", "size"), [("bfloat16", 2e-4), ("float16", 1e-4), ("float32", 1e-20), ("float32", 1e6)]
)
def test_the_default_tolerance_follows_the_expected_values(dtype, size):
    values = size * np.linspace(0.5, 2, 100)
    x = np.zeros(100, ops.TensorSpec((), dtype).dtype)
    right, zeros, too_large = (
        operator(filling(values * factor), dtype, reference=lambda: values).verify(x) for factor in (1.00001, 0, 1.1)
    )
    assert right.passed
    assert zeros.comparisons[0].wrong == 100
    assert too_large.comparisons[0].wrong == 100


def test_one_huge_value_does_not_excuse_the_rest():
    values = np.array([1e30, *[1] * 99], np.float32)
    result = operator(filling([1e30, *[0] * 99])).verify(values)
    assert result.comparisons[0].wrong == 99


@pytest.mark.parametrize(
    ("dtype", "value"), [("float32", np.nan), ("int32", -1), ("uint8", 255), ("uint8", 0xA5), ("int16", -0x5A5B)]
)
def test_an_element_never_written_fails_whatever_was_expected(dtype, value):
    x = np.full(100, value, dtype)
    lenient = {"tolerance": ops.Tolerance(error_ratio=0.5)}
    assert operator(lambda x, y: copy[1](x, y, 100), dtype, **lenient).verify(x).passed
    short = operator(lambda x, y: copy[1](x, y, 97), dtype, **lenient)
    (comparison,) = short.verify(x).comparisons
    assert not comparison.passed
    assert [(each.index, each.origin) for each in comparison.first] == [((at,), "never written") for at in (97, 98, 99)]
    for keywords in ({}, {"out": x.copy()}, {"out": np.repeat(x, 2)[::2]}):
        with pytest.raises(ascemu.KernelError, match=r"never writes 3 of the 100 elements of its output y.*\[97\]"):
            short(x, **keywords)


def test_a_long_launch_without_its_trace_is_judged_alike(monkeypatch):
    monkeypatch.setattr("ascemu.report.report._LONGEST_KEPT_TRACE", 0)
    x = np.full(100, 0xA5, np.uint8)
    with ascemu.Device(timing=False):
        assert operator(lambda x, y: copy[1](x, y, 100), "uint8").verify(x).passed
        assert operator(lambda x, y: copy[1](x, y, 99), "uint8").verify(x).comparisons[0].unwritten == 1


def test_bytes_that_host_code_wrote_may_equal_the_poison():
    x = np.arange(256, dtype=np.uint8)
    assert operator(filling(x), "uint8").verify(x).passed
    assert not operator(lambda x, y: None, "uint8").verify(np.full(8, 0xA5, np.uint8)).passed


def test_no_blocks_write_no_output():
    idle = operator(lambda x, y: copy[1](x, y, 8), tiling=lambda: ops.Tiling(blocks=0))
    assert idle(np.zeros(0, np.float32)).size == 0
    with pytest.raises(ascemu.KernelError, match="never writes 8 of the 8"):
        idle(np.zeros(8, np.float32))


def test_outputs_are_poison_until_the_stream_is_synchronised():
    x = np.ones(8, np.float32)
    assert np.isnan(kernels.add.get_workspace_size(x, x)[1].outputs[0]).all()


def test_an_input_is_read_only():
    x = np.arange(64, dtype=np.float32)
    with pytest.raises(ascemu.KernelError, match="writes to target, which is a read-only array"):
        operator(lambda x, y: copy[1](y, x, 64)).verify(x)
    assert x.tolist() == list(range(64))


def test_a_reference_sees_copies():
    def doubling(x):
        x *= 2
        return x

    x = np.ones(8, np.float32)
    assert not operator(lambda x, y: copy[1](x, y, 8), reference=doubling).verify(x).passed
    assert x.tolist() == [1] * 8


def test_an_output_with_an_inputs_name_is_updated_in_place():
    shift = operator(lambda x, y: copy[1](x[4:], y, 2), output="x", reference=lambda x: [*x[4:6], *x[2:]])
    x, expected = np.arange(8, dtype=np.float32), [4, 5, 2, 3, 4, 5, 6, 7]
    assert shift(x, out=np.zeros(8, np.float32)).tolist() == expected
    assert x.tolist() == list(range(8))
    assert shift.verify(x).passed
    assert x.tolist() == expected
    spaced = np.repeat(np.arange(8, dtype=np.float32), 2)
    shift(spaced[::2])
    assert spaced[::2].tolist() == expected
    assert not operator(lambda x, y: None, output="x", reference=lambda x: x + 1).verify(x).passed


def test_a_failed_call_leaves_an_input_that_was_also_its_output():
    x = np.ones(8, np.float32)
    with pytest.raises(ascemu.KernelError):
        kernels.add(x, x, out=x, tile=1 << 20)
    assert x.tolist() == [1] * 8


@pytest.mark.parametrize("name", kernels.__all__)
@pytest.mark.parametrize("span", [2, 1e-4, 1e-9])
def test_no_library_tolerance_accepts_zeros(name, span):
    def write_zeros(*arguments):
        arguments[-3][...] = 0

    library = getattr(kernels, name)
    idle = replace(library, kernel=write_zeros, example=replace(library.example, span=span))
    shape = [min(size, 16) for size in library.example.shape]
    for combination in range(library.prototype.combinations):
        inputs = idle.make_inputs(shape, combination)
        result = idle.verify(*inputs, **library.example.attributes)
        call = bind(library, inputs, library.example.attributes)
        expected = call_by_name(library.reference, call.inputs | call.attributes)
        underflows = np.abs(expected).max() <= (2.0**-22 if result.output.dtype == np.float16 else 0)
        assert underflows or not result.passed, library.prototype.tensors[0].dtype_at(combination)


@pytest.mark.parametrize(
    ("values", "text"), [(("row", "column"), "column"), ((0, 1), "0"), ((0.5, 2), "0.5"), (((8, 4), (4, 8)), "(4, 8)")]
)
def test_an_option_takes_its_own_values(values, text):
    seen = []

    def tiling(split):
        seen.append(split)
        return ops.Tiling(blocks=1)

    choosing = operator(filling(0), tiling=lambda split=None: tiling(split), options=[ops.Option("split", values)])
    for value in (*values, text):
        choosing(np.zeros(1, np.float32), split=value)
    assert seen[:2] == list(values)
    assert str(seen[2]) == text
    with pytest.raises(ops.OperatorError, match="split"):
        choosing(np.zeros(1, np.float32), split="diagonal")


def test_inputs_can_be_asked_for_by_keyword():
    assert kernels.add.input_specs(shape=(8,), dtype="fp16") == [ops.TensorSpec((8,), "float16")] * 2
    np.testing.assert_array_equal(kernels.add.make_inputs(shape=(8,), seed=3), kernels.add.make_inputs((8,), None, 3))
    with pytest.raises(ops.OperatorError, match="unknown argument 'shapes'"):
        kernels.add.input_specs(shapes=(8,))


def test_the_launches_of_one_call_share_l2():
    x = np.ones(1024, np.float32)
    twice = operator(lambda x, y: [copy[1](x, y, 1024) for _ in range(2)])
    first, second = twice.run(x).reports
    assert second.cycles < first.cycles
    assert twice.run(x).reports[0].cycles == first.cycles


def test_infinities_agree_with_the_references():
    pulse = kernels.pulse_conv.verify(np.ones(4, np.float32), np.float32([1, 0, np.inf]), 1.0)
    assert pulse.passed
    assert pulse.output.tolist() == [1, 1, np.inf, np.inf]
    x, coefficient = np.ones((1, 2, 8), np.complex64), np.full((1, 3, 2), 1 + 2j, np.complex64)
    x[0, 0, 0] = np.inf
    assert kernels.interp_with_coeff.verify(x, coefficient).passed


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_an_atomic_add_needs_a_store_before_it(dtype):
    @asc.jit
    def accumulate(x, y, workspace, tiling):
        tile = scratch(asc.TPipe(), x.dtype, 64)
        copy_exact(tile, global_tensor(x), 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        copy_exact(global_tensor(y), tile, tiling.workspace)  # the count of elements that are stored first
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.set_atomic_add(x.dtype)
        copy_exact(global_tensor(y), tile, 64)
        asc.set_atomic_none()

    def doubling(stored):
        return replace(operator(None, dtype), kernel=accumulate, tiling=lambda: ops.Tiling(blocks=1, workspace=stored))

    assert doubling(64)(np.ones(64, dtype)).tolist() == [2] * 64
    with pytest.raises(ascemu.KernelError, match="never writes 8 of the 64"):
        doubling(56)(np.ones(64, dtype))
