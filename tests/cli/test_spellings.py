"""What people type without having read the help."""

import json

import numpy as np
import pytest

X, Y = np.arange(6, dtype=np.float32), np.ones(6, np.float32)


def test_an_archive_without_names_gives_the_inputs_in_order(command):
    np.savez("two.npz", X, Y)
    assert command("run axpy --input two.npz --alpha 3 --output z.npy").status == 0
    np.testing.assert_array_equal(np.load("z.npy"), X + 3)
    np.savez("three.npz", X, Y, Y)
    assert "has 3 arrays, but the inputs are x, y" in command("run add --input three.npz").err


def test_names_shapes_types_and_attributes(command):
    run = json.loads(command("run rms_norm --shape 3x5 --dtype fp32 --set eps=0.5 --json -").out)["run"]
    assert (run["operator"], run["inputs"]["x"], run["settings"]) == ("rms_norm", "float32[3, 5]", {"epsilon": 0.5})


def test_a_sweep_takes_flags_as_run_does(command):
    line = "compare add --shape 4096 --json - --workers 1 --store saved"
    pinned, grid = (
        json.loads(command(f"{line} {more}").out)["candidates"]
        for more in ("--grid tile=64 --cores 1 --buffers 1", "--grid tile=64 --cores 1 --grid buffers=2,1")
    )
    assert [each["params"]["buffers"] for each in grid] == [2, 1]
    assert [each["cycles"] for each in pinned] == [grid[1]["cycles"]]
    assert "did you mean '--workers'" in command(f"{line} --worker 1").err


@pytest.mark.parametrize("flags", ["--msprof file", "--msprof file/below"])
def test_a_destination_is_refused_before_the_run(command, tmp_path, flags):
    (tmp_path / "file").write_text("kept")
    ending = command(f"run add --shape 8 {flags}")
    assert (ending.status, ending.out, (tmp_path / "file").read_text()) == (2, "", "kept")


def test_a_prototype_may_use_pythons_keywords(command, tmp_path):
    inputs, outputs = ([{"name": name, "type": "float"}] for name in ("in", "y"))
    prototype = {"op": "Shrink", "input_desc": inputs, "output_desc": outputs}
    (tmp_path / "op.json").write_text(json.dumps(prototype | {"attr": [{"name": "lambda", "type": "float"}]}))
    assert command("new op.json").status == 0
    run = json.loads(command("run shrink.py --shape 8 --lambda_ 2 --json -").out)["run"]
    assert (list(run["inputs"]), run["settings"], run["passed"]) == (["in_"], {"lambda_": 2}, True)
