import json
import subprocess
import sys

import pytest

import ascemu
from ascemu.cli import COMMANDS, chips


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, command):
    status, out, _ = command(f"{name} --help")
    assert status == 0
    assert f"usage: ascemu {name}" in out


def test_version(command):
    assert command("--version") == (0, f"ascemu {ascemu.__version__}\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [("", "commands:"), ("rnu add", "did you mean 'run'"), ("run", "required"), ("chips --x", "unrecognized")],
)
def test_bad_usage_exits_with_2(line, message, command):
    status, out, err = command(line)
    assert (status, out) == (2, "")
    assert message in err


def test_ctrl_c_ends_quietly(command, monkeypatch):
    def interrupt(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(chips, "execute", interrupt)
    assert command("chips") == (130, "", "ascemu: interrupted\n")


@pytest.mark.parametrize("line", ["chips 910B1", "run add --shape 64 --no-values --no-checks --no-timing"])
def test_a_reader_that_leaves_causes_no_traceback(line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "ascemu", *line.split()], **pipes) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_chips(command):
    assert any(line.split()[:3] == ["910B4", "20", "40"] for line in command("chips").out.splitlines())
    (chip,) = json.loads(command("chips ascend910b1 --json -").out)["chips"]
    assert chip["figures"]["memory.ub_bytes"]["value"] == 192 * 1024
    assert "documented" in command("chips 910b1").out


def test_list(command):
    assert [line.partition("(")[0] for line in command("list").out.splitlines()] == ascemu.kernels.__all__
    described = command("list chunk_cat").out
    assert "--num-chunks" in described
    assert "(bfloat16) -> float32" in described
    (operator,) = json.loads(command("list add_dynamic --json -").out)["operators"]
    assert operator["strategies"]["32x32"] == {"tile_h": 32, "tile_w": 32}
