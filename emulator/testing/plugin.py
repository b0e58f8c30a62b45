"""The pytest plugin. It loads in every pytest run, so it imports the emulator only when a test asks for it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ascemu.report import Reports
    from ascemu.runtime.device import Device
    from ascemu.testing.instructions import InstructionResult
    from ascemu.workbench.machine import Machine

_prepared: weakref.WeakSet[pytest.Item] = weakref.WeakSet()  # the tests whose device has been asked for


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascemu")
    group.addoption("--ascemu-chip", metavar="CHIP", help="run launches on this chip, a name or a TOML file")
    group.addoption("--ascemu-pyasc", action="store_true", help="make `import asc` give ascemu's kernel language")
    group.addoption("--ascemu-save", metavar="NAME", help="save each test's cycles as a baseline, in NNNN_NAME.json")
    group.addoption(
        "--ascemu-compare",
        metavar="BASELINE",
        nargs="?",
        const="",
        help="compare each test's cycles with a baseline: a name, a number or a file (default: the latest)",
    )
    group.addoption("--ascemu-compare-fail", metavar="PERCENT", help="fail a test that is slower by more than this")
    group.addoption(
        "--ascemu-storage",
        metavar="FOLDER",
        default=".ascemu-baselines",
        help="where baselines are kept, from pytest's root folder (default: %(default)s)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because pyasc's conftest files import `asc`."""
    if early_config.known_args_namespace.ascemu_pyasc:
        from ascemu import compat

        compat.install()
        early_config.add_cleanup(compat.uninstall)


class _PyascFixtures:
    """What pyasc's tests ask for. A suite's own fixtures of these names take precedence."""

    @pytest.fixture
    def backend(self) -> Any:
        from ascemu.asc.runtime import config

        return config.Backend.Model

    @pytest.fixture
    def platform(self) -> Any:
        from ascemu.asc.runtime import config

        return config.Platform.Ascend910B1


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ascemu_device(chip, **settings): run the test's launches on this Device")
    config.addinivalue_line("markers", "cycle_budget(cycles): fail if the test's launches take more cycles in all")
    if config.getoption("ascemu_pyasc"):
        config.pluginmanager.register(_PyascFixtures(), "ascemu-pyasc")
    if config.getoption("ascemu_chip") is not None:
        from ascemu.errors import InputError
        from ascemu.runtime.device import Device, set_default_device

        try:
            set_default_device(Device(config.getoption("ascemu_chip")))
        except InputError as error:
            raise pytest.UsageError(f"--ascemu-chip: {error}") from None
        config.add_cleanup(lambda: set_default_device(None))
    if any(config.getoption(f"ascemu_{name}") is not None for name in ("save", "compare", "compare_fail")):
        _use_baselines(config)


def _use_baselines(config: pytest.Config) -> None:
    from ascemu.errors import InputError
    from ascemu.testing.baseline_plugin import BaselinePlugin

    try:
        config.pluginmanager.register(BaselinePlugin(config), "ascemu-baselines")
    except InputError as error:
        raise pytest.UsageError(f"ascemu: {error}") from None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Only marked tests are touched, and by no hook wrapper, whose form differs between versions of pluggy."""
    for item in items:
        if not isinstance(item, pytest.Function):
            continue
        if item.get_closest_marker("ascemu_device") and "ascemu_device" not in item.fixturenames:
            item.fixturenames.append("ascemu_device")
        if marker := item.get_closest_marker("cycle_budget"):
            item.runtest = functools.partial(_within_budget, item.runtest, marker)  # type: ignore[method-assign]


def _within_budget(test: Callable[[], None], marker: pytest.Mark) -> None:
    __tracebackhide__ = True
    from ascemu.testing.budgets import cycle_budget

    with cycle_budget(*marker.args, **marker.kwargs, every_thread=True):
        test()


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> None:
    """A marked test's device is entered after the fixtures of wider scope, and before the test's own."""
    node = request.node
    if request.scope != "function" or not node.get_closest_marker("ascemu_device") or node in _prepared:
        return
    _prepared.add(node)
    if request.fixturename != "ascemu_device":
        request.getfixturevalue("ascemu_device")


@pytest.fixture
def ascemu_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """The device of the test's launches, in any thread: that of --ascemu-chip, changed by the `ascemu_device` mark."""
    from ascemu.runtime.device import current_device, in_every_thread

    marker = request.node.get_closest_marker("ascemu_device")
    settings = {} if marker is None else dict(zip(["chip"], marker.args, strict=bool(marker.args))) | marker.kwargs
    device = current_device().replace(**settings)
    with in_every_thread(device):
        yield device


@pytest.fixture
def ascemu_reports(ascemu_device: Device) -> Iterator[Reports]:
    """The reports of the test's launches so far."""
    from ascemu.runtime.device import collect_every_threads_reports

    with collect_every_threads_reports() as reports:
        yield reports


@pytest.fixture(name="run_instruction")
def run_instruction_fixture(ascemu_device: Device) -> Callable[..., InstructionResult]:
    """`ascemu.run_instruction`, on the test's device."""
    from ascemu.testing.instructions import run_instruction

    return run_instruction


@pytest.fixture
def machine(ascemu_device: Device) -> Machine:
    """A new `ascemu.Machine`: one vector core of the test's device."""
    from ascemu.workbench.machine import Machine

    return Machine()


@pytest.fixture
def cube_machine(ascemu_device: Device) -> Machine:
    """A new `ascemu.Machine`: one cube core of the test's device."""
    from ascemu.workbench.machine import Machine

    return Machine(core="AIC")


@pytest.fixture(name="cycle_budget")
def cycle_budget_fixture(ascemu_device: Device) -> Callable[[float], Any]:
    """`with cycle_budget(5000): ...` fails if the launches inside take more cycles in all."""
    from ascemu.testing.budgets import cycle_budget

    return functools.partial(cycle_budget, every_thread=True)
