"""What `--json` says of a run: passed, failed with the cause, or not checked."""

import json
from pathlib import Path

import pytest
import simpy

START = """import threading
import numpy as np
import ascemu
from ascemu import kernels
x = np.ones(1 << 17, np.float32)
"""


def run(command, line, script=""):
    Path("s.py").write_text(START + script)
    ending = command(f"{line} --json -")
    return ending.status, json.loads(ending.out)


@pytest.mark.parametrize(
    ("line", "script", "status", "kind", "words"),
    [
        ("run s.py", "assert x[0] == 3, 'first ' + 'differs'", 1, "exception", "AssertionError: first differs"),
        ("run s.py", "def (", 1, "exception", "SyntaxError"),
        ("run s.py", "open('absent')", 1, "exception", "FileNotFoundError"),
        ("run s.py", "raise SystemExit('gave up')", 1, "exit", "gave up"),
        ("run s.py", "t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()", 1, "exception", "ZeroDivision"),
        ("run add --tile 65536 --shape 131072", "", 1, "kernel", "capacity"),
        ("run add --dtype bf16", "", 2, "input", "bfloat16"),
        ("run add --seed many", "", 2, "input", "--seed"),
        ("run add --chip 910Z", "", 2, "input", "910Z"),
    ],
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_failure_has_its_cause(command, line, script, status, kind, words):
    found, document = run(command, line, script)
    assert found == status
    assert document["run"]["passed"] is False
    assert document["run"]["error"]["kind"] == kind
    assert words in document["run"]["error"]["message"]
    if kind == "exception":
        assert (document["run"]["error"]["file"], document["run"]["error"]["line"]) == ("s.py", 6)


@pytest.mark.parametrize(
    "line", ["chips absent", "list absent", "diff absent absent", "isa check absent", "tune absent"]
)
def test_every_command_gives_a_document(command, line):
    status, document = run(command, line)
    assert (status, document["format"]) == (2, "ascemu-failure")
    assert "absent" in document["error"]["message"]


@pytest.mark.parametrize(
    ("line", "script"),
    [("run add --no-values", ""), ("run s.py", ""), ("run s.py --no-values", "kernels.add(x, x)")],
)
def test_what_was_not_checked_is_null(command, line, script):
    status, document = run(command, line, script)
    assert (status, document["run"]["passed"]) == (0, None)


def test_a_launch_that_the_script_catches_is_recorded(command):
    _, document = run(command, "run s.py", "try:\n kernels.add(x, x, tile=65536)\nexcept ascemu.KernelError:\n pass")
    assert document["run"]["passed"] is False
    assert document["diagnostics"][0]["code"] == "capacity"


def test_the_tiling_that_the_host_chose(command):
    _, document = run(command, "run add --shape 4096 --tile 512 --cores 2")
    assert document["run"]["passed"] is True
    assert document["run"]["tiling"]["blocks"] == document["blocks"] == 2
    assert document["run"]["tiling"]["tile"] == 512


def test_a_scripts_threads_use_the_commands_device(command):
    script = "t = threading.Thread(target=kernels.add, args=(x[:64], x[:64])); t.start(); t.join()"
    _, document = run(command, "run s.py --chip 910B4", script)
    assert document["chip"] == "910B4"


@pytest.mark.parametrize(
    "call",
    [
        "add --shape 20003 --tile 512",
        "softmax --shape 50,300",
        "matmul --shape 70,150,90",
        "matmul_leakyrelu --shape 64,96,48",
        "reduce_sum --shape 40000 --l2 warm",
    ],
)
def test_the_simpy_model_gives_the_same_report(command, call, monkeypatch):
    _, compiled = run(command, f"run {call}")
    events, step = [], simpy.Environment.step
    monkeypatch.setattr(simpy.Environment, "step", lambda self: events.append(step(self)))
    _, plain = run(command, f"run {call} --simpy")
    assert plain == compiled
    assert len(events) > sum(report["instructions"] for report in plain.get("reports", [plain]))


def test_l2_carries_over_between_a_scripts_launches(command):
    Path("s.py").write_text(START + "kernels.add(x, x); kernels.add(x, x)")
    for state, is_faster in (("cold", False), ("carry", True)):
        first, second = json.loads(command(f"run s.py --l2 {state} --json -").out)["reports"]
        assert (second["cycles"] < first["cycles"]) == is_faster
