"""The manual's commands and code run, and its stated winners win."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from ascemu.cli import main
from ascemu.tuning import runner
from ascemu.tuning.store import Store

ROOT = Path(__file__).parents[2]
HOW_TO = re.findall(r"```sh\nascemu (.*)\n```\n\n`(.*?)` wins", (ROOT / "docs/comparing-tilings.md").read_text("utf-8"))
TUNING = (ROOT / "docs/tuning.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(runner, "Store", lambda _, digest: Store(False, digest))
    yield
    sys.modules.pop("streaming", None)


def candidates(command, capsys):
    assert main([*shlex.split(command), "--json", "-", "--workers", "1"]) == 0
    return json.loads(capsys.readouterr().out)["candidates"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUNING, re.DOTALL)


def test_there_are_six_comparisons():
    assert len(HOW_TO) == 6


@pytest.mark.parametrize(("command", "winner"), HOW_TO, ids=[winner for _, winner in HOW_TO])
def test_the_how_to(command, winner, capsys):
    found = candidates(command, capsys)
    assert {(each["status"], each["correct"]) for each in found} == {("ok", None if "--no-values" in command else True)}
    assert {each["rank"] for each in found if each["name"] == winner} == {1}
    assert all(each["speedup"] > 1.03 for each in found if each["name"] == winner)


def test_the_l2_example_computes_correctly(capsys):
    found = candidates("compare examples/tilings/l2_weights.py --grid bypass=false,true", capsys)
    assert [each["correct"] for each in found] == [True, True]


def test_the_reference_page(tmp_path, capsys):
    for line in "".join(blocks("sh")).splitlines():
        assert candidates(line.removeprefix("ascemu "), capsys)[0]["correct"]
    (tmp_path / "sweep.toml").write_text(*blocks("toml"))
    assert len(candidates(f"compare '{tmp_path / 'sweep.toml'}'", capsys)) == 8
    namespace = {"__name__": "manual"}
    exec("".join(blocks("python")), namespace)
    assert namespace["best"].correct
