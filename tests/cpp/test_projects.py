"""Operator projects: their definitions, their host functions, their kernels' builds, and what they refuse."""

import functools
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import ascemu
from ascemu import cpp, ops
from ascemu.ops.prototype import REQUIRED
from tests.cpp.support import PAIR, SCALE_SHIFT, WEIGHTED_SUM, places

load = functools.cache(cpp.load_operator)
X = [np.arange(5, dtype=np.float32), np.full(5, 10, np.float32)]
SYSTEM_WORKSPACE = 16 << 20


def weighted_sum(inputs=X, count=3, **keywords):
    return load(WEIGHTED_SUM).run(inputs, np.array([count]), **{"weights": [2, 0.5]} | keywords)


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(SCALE_SHIFT, tmp_path / "a copy é"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_prototype_is_the_definitions():
    prototype = load(WEIGHTED_SUM).prototype
    assert [(each.name, each.kind, each.dtypes) for each in prototype.tensors] == [
        ("x", "dynamic", ("float16", "float16", "float32")),
        ("count", "required", ("int64",) * 3),
        ("y", "required", ("float32", "float16", "float32")),
    ]
    assert {each.name: each.default for each in prototype.attributes} == {
        "weights": REQUIRED,
        "lambda_": 0.1,
        "fault": "none",
        "rows": [[1], [2, 3]],
        "staged": True,
        "y_dtype": None,
    }


@pytest.mark.parametrize("length", [1, 2048, 100_003])
@pytest.mark.parametrize("has_bias", [False, True])
def test_tiling_keys_and_optional_inputs(length, has_bias):
    x, bias = np.random.default_rng(0).integers(-99, 99, (2, length)).astype(np.float32)
    result = load(SCALE_SHIFT).run(x, bias if has_bias else None, scale=2.0)
    np.testing.assert_array_equal(result.output, 2 * x + bias * has_bias)
    assert (result.tiling.key, result.tiling.blocks) == (1 + has_bias, min(48, -(-length // 2048)))


def test_the_tiling_function_sees_the_chosen_chip_and_needs_no_values():
    with ascemu.Device("910B4", values=False):
        assert load(SCALE_SHIFT).run(ops.TensorSpec([1 << 20], "fp32")).tiling.blocks == 40


def test_an_empty_output_calls_neither_tiling_nor_kernel():
    assert load(SCALE_SHIFT).run(np.empty((3, 0), np.float32)).reports == ()


def test_a_plain_structure_and_a_template_key(cxx):
    result = cpp.load_operator(WEIGHTED_SUM).run(X, np.array([3]), [2, 0.5], lambda_=1, rows=[[], [0, -7]])
    assert result.output.tolist() == [6, 8, 10]
    assert result.tiling.fields == {
        "route": 1,
        "span.count": 3,
        "span.inputs": 2,
        "weights": [2, 0.5, 0, 0],
        "lambda": 1,
        "blocks": 48,
        "lastOfRows": -7,
    }
    assert result.tiling.key == 2 << 8  # 8 is the third of unroll's values, and float is type 0
    assert result.tiling.template == {"T": "float", "unroll": "8"}
    assert result.tiling.workspace == SYSTEM_WORKSPACE + 12
    assert result.reports[0].kernel_type == "MIX_AIV_1_0"


def test_an_outputs_type_is_the_inputs_unless_the_caller_chooses():
    halves = [each.astype(np.float16) for each in X]
    assert weighted_sum(halves).output.dtype == np.float16
    assert weighted_sum(halves, y_dtype="fp32").output.dtype == np.float32
    assert weighted_sum(halves, lambda_=0, out=np.empty(3, np.float32)).output.tolist() == [5, 7, 9]
    with pytest.raises(ops.OperatorError, match="supported dtypes"):
        weighted_sum(y_dtype="fp16")


def test_overrides_reach_the_kernel_and_the_report():
    result = weighted_sum(tiling_weights=[1], tiling_lambda=0, span_inputs=1, platform_cores=2)
    assert result.output.tolist() == [0, 1, 2]
    assert result.tiling.fields["blocks"] == 4
    report = ascemu.Report.from_json(result.reports[0].to_json())
    assert report.tiling["span.inputs"] == "1, in place of 2"
    assert "512 (T = float, unroll = 8)" in str(report)
    assert "span.count" in report.to_html()
    assert str(WEIGHTED_SUM) not in report.to_json()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"weights": [1]}, r"tiling function refuses this call: 1 weights for 2 inputs \(weighted_sum_tiling.cpp:\d+"),
        ({"fault": "silent"}, "refuses this call, and logs no error"),
        ({"fault": "blocks"}, "must call SetBlockDim"),
        ({"fault": "undeclared"}, r"unroll is 3, which is not declared for it \(weighted_sum_tiling.cpp:\d+"),
        ({"fault": "unselected"}, "ASCENDC_TPL_SEL does not list T = 0, unroll = 2"),
        ({"tiling_key": 3 << 8}, "stands for no values of T, unroll"),
        ({"span_inputs": 256}, "span.inputs is of type uint8, which cannot hold 256"),
        ({"tiling_weights": [0] * 5}, "weights has 4 elements, not 5"),
        ({"platform_cores": 25}, "910B1 has 24"),
        ({"out": np.empty(4, np.float32)}, r"these inputs give float32\[3\]"),
    ],
)
def test_refusals_name_their_cause_and_do_no_harm(keywords, message):
    with pytest.raises(ops.OperatorError, match=message):
        weighted_sum(**keywords)
    assert weighted_sum(lambda_=0).output.tolist() == [5, 7, 9]


@pytest.mark.parametrize(("fault", "code"), [("null", "crash"), ("loop", "deadlock")])
def test_a_tiling_function_that_crashes_or_never_ends_gives_its_line(fault, code):
    with ascemu.Device(limits=ascemu.Limits(loop_iterations=1000)), pytest.raises(ascemu.KernelError) as raised:
        weighted_sum(fault=fault)
    (diagnostic,) = raised.value.diagnostics
    assert diagnostic.code == code
    assert f'fault == "{fault}"' in diagnostic.locations[0].text
    assert weighted_sum(lambda_=0).output.tolist() == [5, 7, 9]


def test_a_workspace_that_is_too_small_is_overrun():
    with pytest.raises(ascemu.KernelError, match="out-of-bounds") as raised:
        weighted_sum(workspace=SYSTEM_WORKSPACE + 8)
    assert places(raised.value.diagnostics[0])[0][0].endswith("weighted_sum.cpp")


def test_a_chip_that_the_definition_lacks_is_named():
    operator = load(SCALE_SHIFT)
    with ascemu.Device("310P"), pytest.raises(ops.OperatorError, match="for ascend910b, ascend910_93, not for 310P"):
        operator(X[0])


def test_a_folder_of_several_operators():
    with pytest.raises(ascemu.InputError, match="defines CountUp, KeepPositive; choose one, as in Pair:CountUp"):
        cpp.load_operator(PAIR)
    assert ops.find(f"{PAIR}:keep_positive").name == "KeepPositive"


def test_without_shape_inference_the_caller_gives_the_shape():
    operator, step = cpp.load_operator(PAIR, name="CountUp", zeroed="y"), np.int32([3])
    result = operator.run(step, y_shape=[2, 2])
    assert result.output.tolist() == [[0, 3], [6, 9]]
    assert (result.tiling.fields["cube.baseM"], result.tiling.fields["extent.sizes"]) == (16, [1, 4])
    assert operator(step, out=np.ones(2, np.int32)).tolist() == [0, 3]
    with pytest.raises(ops.OperatorError, match="no shape inference; give the attribute y_shape"):
        operator(step)


def test_initial_values_and_shapes_that_the_kernel_computes():
    operator = cpp.load_operator(PAIR, name="KeepPositive", reference=lambda x: (x[x > 0], [3, 1, 1, 1]))
    result = operator.verify(np.int32([-1, 5, 0, 7]))
    assert result.outputs[0].tolist() == [5, 7]
    assert result.passed


def test_a_tail_bug_is_found_and_nothing_is_written_into_the_project(copy):
    before = pickle.dumps(cpp.load_operator(copy))
    edit(copy / "op_host/scale_shift.cpp", "set_length(length)", "set_length(length / kTile * kTile)")
    files = sorted(copy.rglob("*"))
    operator = cpp.load_operator(copy)
    assert pickle.dumps(operator) != before
    assert (pickle.loads(pickle.dumps(operator))(np.ones(4096, np.float32), shift=1) == 2).all()
    with pytest.raises(ascemu.KernelError, match="never writes 4 of the 4,100 elements"):
        operator(np.ones(4100, np.float32))
    assert sorted(copy.rglob("*")) == files


def test_a_tail_may_be_rounded_up_only_into_padding():
    x = np.arange(1001, dtype=np.float32)
    with pytest.raises(ascemu.KernelError, match="out-of-bounds"):
        load(SCALE_SHIFT)(x, length=1008)
    padded = cpp.load_operator(SCALE_SHIFT, padded=True)
    np.testing.assert_array_equal(padded(x, x, length=1024), 2 * x)
    for length, message in ((1025, "out-of-bounds"), (1000, "never writes 1 of")):
        with pytest.raises(ascemu.KernelError, match=message):
            padded(x, x, length=length)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"log/log.h"', '"mine/log.h"', r"scale_shift.cpp:\d+: .*mine/log.h(?s:.*)-I"),
        ("SetTilingKey", "SetSomethingNew", r"scale_shift.cpp:\d+: .*SetSomethingNew(?s:.*)operator-projects.md"),
    ],
)
def test_a_missing_header_or_host_call_is_named_with_what_to_do(copy, old, new, message):
    edit(copy / "op_host/scale_shift.cpp", old, new)
    with pytest.raises(ascemu.InputError, match=message):
        cpp.load_operator(copy)


def test_a_folder_that_is_no_project(tmp_path):
    with pytest.raises(ascemu.InputError, match="no such folder"):
        cpp.load_operator(tmp_path / "missing")
    with pytest.raises(ascemu.InputError, match=r"no op_host folder; name one of the projects inside it.*ScaleShift"):
        cpp.load_operator(SCALE_SHIFT.parent)


def test_a_sweep_holds_each_override_to_the_hosts_own_tiling():
    ranking = ascemu.compare(load(SCALE_SHIFT), {"length": [4096], "tiling_scale": [1, 3]}, shape=4096, store=False)
    assert {each.params["tiling_scale"]: each.rank is not None for each in ranking.candidates} == {1: True, 3: False}
