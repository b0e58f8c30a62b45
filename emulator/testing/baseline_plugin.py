"""The part of the pytest plugin that saves baselines of cycles and compares with them. Its options load it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import pytest

from ascemu import __version__
from ascemu.errors import InputError, KernelError
from ascemu.report import Report, gate, terminal
from ascemu.report.launches import total_cycles, total_us
from ascemu.report.words import counted
from ascemu.runtime.device import observing
from ascemu.testing import baselines
from ascemu.testing.baselines import Baseline, Timed
from ascemu.testing.budgets import costliest

_PROPERTY = "ascemu_timed"  # a test's user properties reach the controller from pytest-xdist's workers


class BaselinePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._folder = config.rootpath / config.getoption("ascemu_storage")
        self._name = config.getoption("ascemu_save")
        limit, which = config.getoption("ascemu_compare_fail"), config.getoption("ascemu_compare")
        self._limit = None if limit is None else gate.parse_percent(limit)
        if self._name is not None:
            baselines.check_name(self._name)
        self._baseline: Baseline | None = None
        if which is not None or limit is not None:
            self._path = baselines.find(self._folder, which or baselines.LATEST)
            self._baseline = baselines.load(self._path)
        self._timed: dict[str, Timed] = {}
        self._failed: set[str] = set()
        self._saved = ""
        self._errors: list[str] = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            item.runtest = functools.partial(self._run, item, item.runtest)  # type: ignore[method-assign]

    def _run(self, item: pytest.Item, test: Callable[[], None]) -> None:
        __tracebackhide__ = True
        reports: list[Report] = []

        def keep(launch: Report | KernelError) -> None:
            if isinstance(launch, Report) and launch.cycles is not None:
                reports.append(launch)

        with observing(keep):
            test()
        before = self._baseline.tests.get(item.nodeid) if self._baseline else None
        if reports:
            cycles, duration = total_cycles(reports) or 0, total_us(reports) or 0
            now = Timed(cycles, duration, len(reports), gate.settings_of(reports))
            item.user_properties.append((_PROPERTY, dataclasses.asdict(now)))
        if before is None or self._limit is None:
            return
        if not reports:
            pytest.fail(f"{self._path.name} has {before.cycles:,} cycles for it, but it timed no launch", pytrace=False)
        if gate.is_above(now.change(before), self._limit):
            pytest.fail(self._regression(before, now, reports), pytrace=False)

    def _regression(self, before: Timed, now: Timed, reports: list[Report]) -> str:
        lines = [
            f"{now.change(before):.1%} slower than {self._path.name}, where {self._limit:g}% is allowed: "
            f"{now.cycles:,} cycles against {before.cycles:,}"
        ]
        if differences := now.differences(before):
            lines.append(f"  The settings differ: {'; '.join(differences)}.")
        return "\n".join([*lines, *costliest(reports)])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._failed.add(report.nodeid)
        figures: Any = dict(report.user_properties).get(_PROPERTY)
        if report.when == "call" and figures:
            self._timed[report.nodeid] = Timed(**figures)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput") or session.config.getoption("collectonly"):
            return
        try:
            self._save(session)
            if self._limit is not None and self._baseline and self._baseline.tests.keys().isdisjoint(self._timed):
                raise InputError(f"no test that was timed is in {self._path.name}, so the limit checked nothing")
        except InputError as error:
            self._errors.append(str(error))
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _save(self, session: pytest.Session) -> None:
        """A failed run is never saved: as the latest baseline, it would let its failed tests go unchecked."""
        if self._name is None:
            return
        if session.exitstatus != pytest.ExitCode.OK:
            raise InputError("no baseline was saved, because the run did not pass")
        passed = {test: timed for test, timed in self._timed.items() if test not in self._failed}
        if not passed:
            raise InputError("no baseline was saved, because no test launched a kernel with timing on")
        self._saved = f"Saved {counted(len(passed), 'test')} in {baselines.save(self._folder, self._name, passed)}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("ascemu cycles")
        if self._baseline is not None:
            table = baselines.comparison(self._baseline, self._timed, self._limit)
            if table.rows:
                terminalreporter.line(terminal.as_text([table]))
            absent = len(self._baseline.tests.keys() - self._timed.keys())
            counts = f"{len(self._timed) - len(table.rows):,} unchanged, {absent:,} not timed in this run"
            terminalreporter.line(f"Against {self._path.name}: {counts}")
            if self._baseline.ascemu != __version__:
                terminalreporter.line(f"It was saved by ascemu {self._baseline.ascemu}, whose model may differ.")
        if self._saved:
            terminalreporter.line(self._saved)
        for error in self._errors:
            terminalreporter.line(f"ERROR: {error}", red=True)
