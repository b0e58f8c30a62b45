"""The plugin, as a user's suite meets it."""

import subprocess
import sys

import pytest

import ascemu
from ascemu import asc
from ascemu.testing import cycle_budget

SUITE = """
import asc, ascemu, numpy as np, pytest

@asc.jit
def busy():
    asc.scalar_work(10_000)

def test_chip_option(ascemu_reports, backend):
    busy[1]()
    assert [report.chip for report in ascemu_reports] == ["910B3"]
    assert backend.name == "Model"

@pytest.mark.ascemu_device("910B4", timing=False)
def test_device_mark():
    assert (busy[1]().chip, busy[1]().cycles) == ("910B4", None)

def test_instruction(run_instruction):
    assert run_instruction("clz", 1).value == 63

def test_budget_fixture(cycle_budget):
    with cycle_budget(20_000):
        busy[1]()

@pytest.mark.cycle_budget(10_000)
def test_over_budget():
    busy[1]()
"""


def pytest_on(folder, source, *options):
    (folder / "test_suite.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_options_fixtures_and_marks(tmp_path):
    (tmp_path / "conftest.py").write_text("import asc\n")
    output = pytest_on(tmp_path, SUITE, "--ascemu-pyasc", "--ascemu-chip", "910b3", "--strict-markers").stdout
    assert "1 failed, 4 passed" in output
    assert "over the budget of 10,000" in output


def test_a_suite_that_does_not_use_it_pays_nothing(tmp_path):
    source = "import sys\ndef test_light():\n    assert 'ascemu.testing.plugin' in sys.modules\n"
    source += "    assert not {'numba', 'ascemu.isa', 'asc'} & set(sys.modules)\n"
    assert "1 passed" in pytest_on(tmp_path, source).stdout


def test_an_unknown_chip_is_a_usage_error(tmp_path):
    result = pytest_on(tmp_path, "", "--ascemu-chip", "910Z")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "unknown chip" in result.stderr


@asc.jit
def busy():
    asc.scalar_work(10_000)


def test_a_budget_covers_all_the_launches_inside_it():
    spent = busy[1]().cycles
    with cycle_budget(2 * spent) as reports:
        busy[1](), busy[1]()
    assert len(reports) == 2
    with pytest.raises(AssertionError, match=f"{2 * spent:,} cycles is .* over"), cycle_budget(2 * spent - 1):
        busy[1](), busy[1]()


def test_a_budget_cannot_pass_for_want_of_a_measurement():
    with pytest.raises(AssertionError, match="covers no launch"), cycle_budget(100):
        pass
    with pytest.raises(AssertionError, match="timing off"), ascemu.Device(timing=False), cycle_budget(100):
        busy[1]()
    with pytest.raises(ascemu.InputError, match="above 0"), cycle_budget(float("nan")):
        pass


ORDER = """
import ascemu, pytest
from concurrent.futures import ThreadPoolExecutor

def chip():
    return ascemu.current_device().chip.name

@pytest.fixture(scope="module")
def wide():
    assert chip() == "910B1"
    with ascemu.Device("910B4"):
        yield

@pytest.fixture
def own():
    yield chip()
    assert chip() == "910B3"

@pytest.mark.ascemu_device("910B3")
def test_marked(own, wide):
    assert own == chip() == "910B3"
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(chip).result() == "910B3"

@pytest.mark.cycle_budget(1)
def test_a_threads_launch_counts(ascemu_reports):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ascemu.asc.jit(lambda: None)[1]).result()
    print("reports:", len(ascemu_reports))

def test_the_next(wide):
    assert chip() == "910B4"
"""


def test_the_mark_holds_for_its_test_its_fixtures_and_its_threads_alone(tmp_path):
    output = pytest_on(tmp_path, ORDER, "-s").stdout
    assert "1 failed, 2 passed in" in output
    assert "reports: 1" in output
    assert "over the budget of 1" in output
