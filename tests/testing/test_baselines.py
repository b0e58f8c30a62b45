"""Baselines of cycles, as a user's suite meets them."""

import json
import sys

import pytest

pytest_plugins = ["pytester"]

SUITE = """
import ascemu
from ascemu import asc

@asc.jit
def busy(cycles):
    asc.scalar_work(cycles)

def test_steady():
    busy[1](1000)

def test_changing():
    {body}

def test_without_a_launch():
    pass
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda _: forget_suite())

    def run(body, *options):
        pytester.makepyfile(test_suite=SUITE.format(body=body))
        return pytester.runpytest_inprocess("-p", "ascemu.testing.plugin", *options)

    return run


def forget_suite():
    """The emulator's modules stay loaded, since its compiled parts cannot be imported twice."""

    sys.modules.pop("test_suite", None)


def saved(pytester):
    return sorted(path.name for path in (pytester.path / ".ascemu-baselines").glob("*"))


def test_a_slower_test_fails_and_the_rest_pass(run, pytester):
    run("busy[1](50_000)", "--ascemu-save=main").assert_outcomes(passed=3)
    tests = json.loads((pytester.path / ".ascemu-baselines/0001_main.json").read_text())["tests"]
    assert list(tests) == ["test_suite.py::test_changing", "test_suite.py::test_steady"]
    assert tests["test_suite.py::test_changing"]["cycles"] - tests["test_suite.py::test_steady"]["cycles"] == 49_000

    run("busy[1](52_000)", "--ascemu-compare-fail=5%").assert_outcomes(passed=3)
    slower = run("busy[1](60_000)", "--ascemu-compare=main", "--ascemu-compare-fail=5", "--ascemu-save=next")
    slower.assert_outcomes(passed=2, failed=1)
    slower.stdout.fnmatch_lines(["*% slower than 0001_main.json, where 5% is allowed*", "*1 unchanged*"])
    assert saved(pytester) == ["0001_main.json"]

    shown = run("busy[1](60_000)", "--ascemu-compare=1", "--ascemu-save=main")
    assert shown.ret == 0
    shown.stdout.fnmatch_lines(["*test_changing*+1*%*"])
    assert saved(pytester) == ["0001_main.json", "0002_main.json"]
    run("busy[1](60_000)", "--ascemu-compare=main", "--ascemu-compare-fail=0").assert_outcomes(passed=3)


def test_the_gate_cannot_pass_unseen(run, pytester):
    run("busy[1](50_000)", "--ascemu-save=main")
    untimed = run("with ascemu.Device(timing=False): busy[1](90_000)", "--ascemu-compare-fail=5")
    untimed.stdout.fnmatch_lines(["*it timed no launch*"])
    untimed.assert_outcomes(passed=2, failed=1)
    other_chip = run("with ascemu.Device('910B4'): busy[1](50_000)", "--ascemu-compare-fail=5")
    other_chip.stdout.fnmatch_lines(["*chip is 910B1 in the baseline and 910B4 now*"])
    assert run("pass", "--ascemu-compare-fail=5", "-k", "without").ret == pytest.ExitCode.TESTS_FAILED


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--ascemu-compare", "holds no baseline"),
        ("--ascemu-compare=absent.json", "cannot read"),
        ("--ascemu-compare=other.json", "not an ascemu baseline"),
        ("--ascemu-compare-fail=lots", "must be a percentage"),
        ("--ascemu-save=../up", "made of letters"),
    ],
)
def test_bad_options(option, message, run, pytester):
    pytester.makefile(".json", other="{}")
    result = run("pass", option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()
