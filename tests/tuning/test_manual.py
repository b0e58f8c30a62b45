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
COMPARING = (ROOT / "docs/comparing-tilings.md").read_text("utf-8")
HOW_TO = re.findall(r"```sh\nascemu (compare .*)\n```\n\n`(.*?)` wins", COMPARING)
STRATEGIES, WHAT_IF, RULE = re.findall(r"```sh\nascemu (tune .*)\n```", COMPARING)
TUNING = (ROOT / "docs/tuning.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(runner, "Store", lambda _, digest: Store(False, digest))
    yield
    sys.modules.pop("streaming", None)


def document(command, capsys):
    assert main([*shlex.split(command), "--json", "-", "--workers", "1"]) == 0
    return json.loads(capsys.readouterr().out)


def candidates(command, capsys):
    return document(command, capsys)["candidates"]


def blocks(language, page=TUNING):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_two_strategies(capsys):
    winners = document(STRATEGIES, capsys)["best"]
    assert [(each["strategy"], each["correct"]) for each in winners] == [("column", True), ("row", True), ("row", True)]


def test_a_what_if_chip(capsys):
    slow, slow_wide, usual, wide = document(WHAT_IF, capsys)["best"]
    assert slow["bottleneck"] == "HBM"
    assert slow["cycles"] / slow_wide["cycles"] < min(1.1, usual["cycles"] / wide["cycles"])


def test_a_rule(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rule = document(RULE, capsys)["rule"]
    cores = [choice["params"]["cores"] for choice in rule["choices"]]
    assert len(cores) > 1 and cores == sorted(cores)
    assert rule["loss"]["mean"] < rule["single_loss"]["mean"]
    assert "Choose(" in (tmp_path / "add_rule.h").read_text()


def test_the_page_on_rules(capsys):
    exec("".join(blocks("python", (ROOT / "docs/tiling-rules.md").read_text("utf-8"))), {"__name__": "manual"})
    assert "struct ChooseTiling" in capsys.readouterr().out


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
