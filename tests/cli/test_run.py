import json
from pathlib import Path

import numpy as np
import pytest

import ascemu

A, B = np.arange(35, dtype=np.float16).reshape(5, 7), np.full((5, 7), 0.5, np.float16)
SCRIPT = """\
import sys
import numpy as np
import asc

@asc.jit
def fill(y, count):
    out = asc.GlobalTensor()
    out.set_global_buffer(y)
    local = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 0, 64)
    asc.duplicate(local, 1.0, 64)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(out, local, count)

for word in sys.argv[1:]:
    print("launching", word)
    fill[1](np.zeros(32, np.float32), int(word))
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    A.tofile(tmp_path / "a.bin")
    B.tofile(tmp_path / "b.bin")
    np.savez(tmp_path / "both.npz", y=B, x=A)
    (tmp_path / "script.py").write_text(SCRIPT)


def test_run_add(command):
    status, out, err = command("run add")
    assert status == 0, err
    assert "cycles" in out
    assert out.splitlines()[-1].startswith("PASSED against the reference. z: all 1,048,576 elements match")


@pytest.mark.parametrize(
    "inputs",
    [
        "--input x=a.npy --input y=b.npy",
        "--input b.npy --input x=a.npy",
        "--input both.npz",
        "--input x=a.bin --input y=b.bin --shape 5x7 --dtype fp16",
        "--input x=a.bin:half:5,7 --input y=both.npz",
        "--input x=a.bin:half --input y=b.bin:half --shape 5,7",
    ],
)
def test_users_arrays(inputs, command):
    assert command(f"run add {inputs} --output z=c.npy").status == 0
    np.testing.assert_array_equal(np.load("c.npy"), A + B, strict=True)


def test_a_list_of_inputs_with_attributes(command):
    line = "run chunk_cat --input a.npy --input tensors=b.npy --num-chunks 5 --set out_dtype=fp32 --output c.bin"
    assert command(line).status == 0
    assert Path("c.bin").read_bytes() == np.hstack([A, B]).astype(np.float32).tobytes()


def test_json_is_alone_on_standard_output(command):
    status, out, err = command("run axpy --shape 999 --scalar -2 --tile=128 --cores 3 --chip 910b4 --json -")
    document = json.loads(out)
    assert (status, document["chip"], document["blocks"]) == (0, "910B4", 3)
    assert document["run"]["settings"] == {"scalar": -2.0, "tile": 128, "cores": 3}
    assert document["run"]["passed"]
    assert "PASSED" in err


def test_every_export(command):
    assert command("run add --shape 5000 --json r.json --html r.html --trace t.json --msprof prof").status == 0
    assert ascemu.Report.load("r.json").kernel == "add_kernel"
    assert "add_kernel" in Path("r.html").read_text(encoding="utf-8")
    assert json.loads(Path("t.json").read_text(encoding="utf-8"))["traceEvents"]
    assert Path("prof/PipeUtilization.csv").exists()


def test_values_off_needs_no_data(command):
    status, out, _ = command("run gelu --shape 4096,4096 --no-values --no-checks")
    assert status == 0
    assert "Not checked: values are off." in out


def test_a_kernel_error_exits_with_1(command):
    status, out, err = command("run add --shape 64 --tile 65536 --json - --output c.npy")
    assert status == 1
    assert "error[capacity]" in err
    assert [diagnostic["code"] for diagnostic in json.loads(out)["diagnostics"]] == ["capacity"]
    assert not Path("c.npy").exists()


def test_a_golden_file_is_strict_unless_the_samples_rule_is_asked_for(command):
    x = np.ones(20000, np.float32)
    x.tofile("x.bin")
    np.append(2 * x[1:], np.float32(7)).tofile("golden.bin")
    line = "run add --input x.bin --input x.bin --dtype float --golden golden.bin"
    status, out, _ = command(line)
    assert status == 1
    assert "FAILED against golden.bin. z: 1 of 20,000 elements differ" in out
    assert "[19999]: expected 7.0, got 2.0" in out
    assert command(f"{line} --tolerance samples").status == 0
    assert command(f"{line} --tolerance samples --error-ratio 0").status == 1
    assert command(f"{line} --atol 5").status == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ad", "did you mean 'add'"),
        ("add --chip 910Z", "910Z"),
        ("add --shape 3,x", "not a shape"),
        ("add --shape 99999999999999", "bytes of GM"),
        ("add --shape 0,99999999999,99999999999", "no tensor can have"),
        ("--tile 64 add", "name the operator before its options"),
        ("op.json", "use: ascemu new op.json"),
        ("add --no-timing --trace t.json", "needs timing"),
        ("add --dtype fp64", "supported dtypes are"),
        ("add --tiel 8", "did you mean '--tile'"),
        ("add --shap 8", "did you mean '--shape'"),
        ("add --tile", "--tile needs a value"),
        ("add --tile big", "tile must be a whole number"),
        ("add --tile 8 --set tile=16", "tile is given twice"),
        ("add --seed -1", "--seed must be"),
        ("add a.npy", "give files with --input"),
        ("add -- 1", "add is an operator"),
        ("add_dynamic --shape 3,4", "must be N,C,H,W"),
        ("add --input x=a.npy", "also needs the input y"),
        ("add --input x=a.npy --input w=b.npy", "unknown input 'w'"),
        ("add --input a.npy --input b.npy --input a.npy", "one file too many"),
        ("add --input a.npy --input gone.npy", "cannot read gone.npy"),
        ("add --input a.npy --input b.npy --dtype fp32", "files are not converted"),
        ("add --input a.npy --input b.npy --shape 7,5", "a.npy has shape [5, 7]"),
        ("add --input a.bin --input b.bin --shape 5,7", "give --dtype and --shape"),
        ("add --input a.bin --input b.bin --shape 5,8 --dtype fp16", "a.bin has 70 bytes, but float16[5, 8] takes 80"),
        ("add --shape 9 --golden a.bin", "a.bin has 70 bytes, but float32[9] takes 36"),
        ("add --shape 9 --golden a.npy", "a.npy has shape [5, 7], but z has [9]"),
        ("add --shape 5,7 --golden a.npy --rtol -1", "rtol must be"),
        ("add --rtol 0.1", "give one with --golden"),
        ("add --no-values --output c.npy", "needs values"),
        ("add --output c.csv", ".npy, .npz or .bin"),
        ("add --input a.npy --input b.npy --output a.npy", "would overwrite"),
        ("add --json r --html r", "both write r"),
        ("add --html nowhere/r.html", "no folder nowhere"),
        ("gone.py", "cannot read gone.py"),
        ("script.py --json script.py", "would overwrite"),
        ("script.py --size 4", "after --"),
    ],
)
def test_bad_input_is_named_before_anything_runs(line, message, command):
    status, out, err = command(f"run {line}")
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1


def test_a_script_reports_each_launch(command):
    status, out, _ = command("run script.py --chip 910B3 --trace t.json -- 8 32")
    assert status == 0
    assert out.count("fill on 910B3") == 2
    assert out.index("fill on") < out.index("launching 32")
    assert sorted(path.name for path in Path().glob("t*.json")) == ["t-2.json", "t.json"]


def test_a_scripts_prints_stay_out_of_the_json(command):
    Path("script.py").write_text(SCRIPT + "import os\nos.write(1, b'from C')\n")
    _, out, err = command("run script.py --json - -- 8 32")
    document = json.loads(out)
    assert document["cycles"] == sum(report["cycles"] for report in document["reports"])
    assert len(document["reports"]) == 2
    assert "launching 8" in err
    assert "from C" in err


def test_a_scripts_kernel_error_names_its_line(command):
    status, _, err = command("run script.py -- 64")
    assert status == 1
    assert "error[out-of-bounds]" in err
    assert "script.py:12" in err
    assert "Traceback" not in err


def test_a_scripts_exception_shows_only_its_own_frames(command):
    status, _, err = command("run script.py -- eight")
    assert status == 1
    assert err.count("  File ") == 1
    assert 'script.py", line 16' in err
    assert "ValueError" in err


@pytest.mark.parametrize(("ending", "status"), [("0", 0), ("3", 1), ("'mismatch'", 1)])
def test_a_scripts_own_exit(ending, status, command):
    Path("script.py").write_text(f"import sys\nsys.exit({ending})")
    assert command("run script.py").status == status
