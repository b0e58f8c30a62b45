import json
import subprocess
import sys
from pathlib import Path

import pytest

from ascemu import ops
from tests.ops.prototypes import MSOPGEN, TUTORIAL


def tensor(name, dtype="float16", **more):
    return {"name": name, "type": dtype, **more}


AWKWARD = {
    "no inputs": {"output_desc": [tensor("y", "int64")]},
    "a list": {"input_desc": [tensor("x", param_type="dynamic")], "output_desc": [tensor("out")]},
    "every type": {
        "input_desc": [tensor("x", "bool,uint8,bf16,int64,double,complex64,complex32")],
        "output_desc": [tensor("y", "bool,uint8,bf16,int64,double,complex64,complex32")],
    },
    "other shapes and types": {
        "input_desc": [tensor("a", shape=["M", "K"]), tensor("b", shape=["K", "N"]), tensor("c", shape=[-1, 3])],
        "output_desc": [tensor("product", "float", shape=["M", "N"]), tensor("index", "int32", shape=["M"])],
    },
    "fixed sizes": {"input_desc": [tensor("x", shape=[8, 2048])], "output_desc": [tensor("y", shape=[8, 2048])]},
    "names that the template uses": {
        "input_desc": [tensor(name) for name in ("tile", "pipe", "count", "tiling", "asc", "workspace")],
        "output_desc": [tensor("result")],
        "attr": [{"name": name, "type": "list_int"} for name in ("shape", "dtype", "cores", "self")],
    },
    "names that the host functions use": {
        "input_desc": [tensor("x"), tensor("np")],
        "output_desc": [tensor("y"), tensor("numbers")],
        "attr": [{"name": name, "type": "float"} for name in ("min", "max", "max_", "ops", "strategy", "x", "seed")],
    },
    "in place": {
        "input_desc": [tensor("updates"), tensor("table"), tensor("moment"), tensor("table_ref")],
        "output_desc": [tensor("table"), tensor("moment"), tensor("y")],
    },
}


def test_the_generated_operator_and_its_test_run(command):
    Path("op.json").write_text(json.dumps([*MSOPGEN, TUTORIAL]))
    assert command("new op.json --out mine").status == 0
    status, out, err = command("run mine/scale_custom.py")
    assert (status, "PASSED" in out) == (0, True), err
    status, out, _ = command("run mine/add_dynamic.py --shape 1,2,3,5 --tile 16")
    assert (status, "all 30 elements match" in out) == (0, True)
    finished = subprocess.run([sys.executable, "-m", "pytest", "-q", "mine"], capture_output=True, text=True)
    assert "16 passed" in finished.stdout, finished.stdout


@pytest.mark.parametrize("case", AWKWARD)
def test_any_prototype_gives_an_operator_that_runs(case, command):
    Path("op.json").write_text(json.dumps({"op": "Select", **AWKWARD[case]}))
    assert command("new op.json").status == 0
    operator = ops.find("select_op.py")  # select.py would hide Python's module
    for combination in range(operator.prototype.combinations):
        result = operator.verify(*operator.make_inputs(None, combination), **operator.example.attributes)
        assert (result.passed, result.diagnostics) == (True, [])


def test_a_wrong_kernel_fails_its_check(command):
    Path("op.json").write_text(json.dumps(TUTORIAL))
    command("new op.json")
    source = Path("add_dynamic.py")
    source.write_text(source.read_text().replace("asc.data_copy(c_local, a_local", "asc.data_copy(c_local, b_local"))
    status, out, _ = command("run add_dynamic.py")
    assert status == 1
    assert "FAILED against the reference" in out


def test_nothing_is_overwritten_or_half_written(command):
    Path("op.json").write_text(json.dumps(MSOPGEN))
    Path("test_scale_custom.py").write_text("mine")
    status, _, err = command("new op.json")
    assert status == 2
    assert "test_scale_custom.py would be overwritten" in err
    assert Path("test_scale_custom.py").read_text() == "mine"
    assert not Path("scale_custom.py").exists()
