"""Getting trials measured: from the store if they are there, else by the workers, with progress shown."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from rich import progress
from rich.console import Console

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.tuning import workers
from ascemu.tuning.fingerprint import Fingerprint, emulator_digest
from ascemu.tuning.payload import Payload, packed, sharing
from ascemu.tuning.plan import Choice, Plan
from ascemu.tuning.pool import Pool
from ascemu.tuning.programs import ProgramTarget
from ascemu.tuning.results import Case, Measurement
from ascemu.tuning.store import Store
from ascemu.tuning.trial import Job, Reference, Trial

USUAL_TIMEOUT = 600
_SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_DRAWINGS = 0.1
_PLAIN = (type(None), bool, int, float, str)

Run = Callable[[Mapping[str, Trial]], workers.Outcomes]


@dataclass(frozen=True, kw_only=True)
class Running:
    """How a sweep runs. `timeout` is in seconds for each candidate; 0 or None sets no limit."""

    workers: int | None = None
    executor: Any = None
    scheduler: str | None = None
    store: FilePath | bool = True
    fresh: bool = False
    progress: bool = True
    timeout: float | None = USUAL_TIMEOUT

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.workers, self.executor, self.scheduler)) > 1:
            raise InputError("give only one of workers, executor and scheduler")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers >= 1):
            raise InputError(f"workers must be a whole number from 1, not {self.workers!r}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures.Executor or a Dask client, not {self.executor!r}")
        if self.timeout is not None and not (isinstance(self.timeout, numbers.Real) and self.timeout >= 0):
            raise InputError(f"timeout must be a number of seconds, or 0 for no limit; not {self.timeout!r}")


class _Counter:
    """Progress on standard error: a bar in a terminal, and a line now and then in a log or a notebook."""

    def __init__(self, name: str, shown: bool) -> None:
        self._name, self._shown = name, shown
        self._total = self._ran = self._reused = 0
        self._began = self._written = time.monotonic()
        self._live = shown and sys.stderr.isatty()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True, force_jupyter=False),
            auto_refresh=False,  # a thread that draws could hold a lock when a worker is forked
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._live,
        )
        self._task = self._bar.add_task(name, total=None)
        self._bar.start()

    def expect(self, more: int) -> None:
        self._total += more
        self._bar.update(self._task, total=self._total, refresh=True)

    def advance(self, *, reused: bool) -> None:
        self._reused += reused
        self._ran += not reused
        self._bar.advance(self._task)
        now = time.monotonic()
        if self._shown and now - self._written >= (_SECONDS_BETWEEN_DRAWINGS if self._live else _SECONDS_BETWEEN_LINES):
            self._written = now
            if self._live:
                self._bar.refresh()
            else:
                left = self._bar.tasks[0].time_remaining
                estimate = "" if left is None else f", about {left:.0f} s left"
                print(f"{self._name}: {self._ran + self._reused} of {self._total} done{estimate}", file=sys.stderr)

    def close(self) -> None:
        if self._live:
            self._bar.stop()
        if self._shown and self._ran + self._reused:
            took = time.monotonic() - self._began
            print(f"{self._name}: {self._ran} run in {took:.1f} s, {self._reused} reused", file=sys.stderr)


class Runner:
    def __init__(self, plan: Plan, job: Job, digests: Sequence[str], how: Running, run: Run, counter: _Counter) -> None:
        self._plan, self._run, self._fresh, self._counter = plan, run, how.fresh, counter
        self._targets = {id(target): index for index, target in enumerate(job.targets)}
        self._devices = {id(device): index for index, device in enumerate(job.devices)}
        self._references = {id(value): Reference(index) for index, value in enumerate(job.objects)}
        # The files that a program opens cannot be seen, so nothing could tell when its results had gone stale.
        places = [False if isinstance(target, ProgramTarget) else how.store for target in job.targets]
        self._stores = [
            [Store(place, Fingerprint((digest, device, emulator_digest())).digest) for device in job.devices]
            for place, digest in zip(places, digests, strict=True)
        ]
        self._digests = digests
        self.files_read: set[str] = set()
        self._object_digests = {id(value): Fingerprint(value).digest for value in job.objects}

    def measure(self, requests: Sequence[tuple[Case, Choice]], *, quick: bool) -> list[Measurement]:
        """All go to the workers together, so that none of them waits at the end of a case."""
        keyed = [self._trial(case, choice, quick) for case, choice in requests]
        missing, found = dict(keyed), dict[str, Measurement]()
        self._counter.expect(len(missing))
        for key, trial in [] if self._fresh else list(missing.items()):
            if saved := self._stores[trial.target][trial.device].load(key):
                found[key] = saved
                del missing[key]
                self._counter.advance(reused=True)
        for key, (measurement, reads) in self._run(missing):
            trial = missing[key]
            self._stores[trial.target][trial.device].save(
                key, measurement, self._plan.loaded[trial.target].reads | reads
            )
            self.files_read.update(filter(os.path.isfile, reads))
            found[key] = measurement
            self._counter.advance(reused=False)
        return [found[key] for key, _ in keyed]

    def _trial(self, case: Case, choice: Choice, quick: bool) -> tuple[str, Trial]:
        """A trial, and the key that it is stored under."""
        strategy, device = self._plan.strategy(case, choice), self._plan.machine(case).device
        params = strategy.settings | (self._plan.params(case, choice) or {})
        target, dtype = self._targets[id(strategy.target)], self._plan.dtype(case)
        outline = [(name, self._object_digests.get(id(params[name]), params[name])) for name in sorted(params)]
        key = Fingerprint((self._digests[target], device.chip, case.shape, dtype, outline, quick)).digest
        sent = {name: self._references.get(id(value), value) for name, value in params.items()}
        return key, Trial(target, self._devices[id(device)], case.shape, dtype, sent, quick)


@contextlib.contextmanager
def start(plan: Plan, how: Running) -> Iterator[Runner]:
    job = Job(plan.targets, [machine.device for machine in plan.machines.values()], _objects(plan))
    fingerprints = [
        Fingerprint.of_file(target, loaded.file, (target.name, loaded.name, getattr(target, "inputs", None)))
        if loaded.file
        else Fingerprint(target)
        for target, loaded in zip(plan.targets, plan.loaded, strict=True)
    ]
    with contextlib.ExitStack() as stack:
        payload = stack.enter_context(sharing(job, fingerprints, watches_reads=how.store is not False))
        run = _workers(stack, how, payload, lambda: packed(payload, [*fingerprints, Fingerprint(job.objects)]))
        counter = stack.enter_context(contextlib.closing(_Counter(plan.name, how.progress)))
        yield Runner(plan, job, payload.digests, how, run, counter)


def _objects(plan: Plan) -> list[Any]:
    found: dict[int, Any] = {}
    for machine in plan.machines.values():
        for strategy in machine.strategies:
            for values in (strategy.settings.values(), strategy.params.values(), *strategy.grid.values()):
                found |= {id(value): value for value in values if type(value) not in _PLAIN}
    return list(found.values())


def _workers(stack: contextlib.ExitStack, how: Running, payload: Payload, pack: Callable[[], Payload]) -> Run:
    timeout = how.timeout or None
    executor: Executor | None = how.executor
    if how.scheduler is not None:
        executor = stack.enter_context(workers.dask_executor(how.scheduler))
    elif hasattr(how.executor, "get_executor"):
        executor = how.executor.get_executor(pure=False)
    if executor is not None:
        sent = payload if isinstance(executor, ThreadPoolExecutor) else pack()
        return functools.partial(workers.run_on, executor, sent, timeout)
    if how.workers == 1:
        return functools.partial(workers.run_here, payload, timeout)
    if not workers.FORKS:
        payload = pack()
    elif not workers.fork_is_safe():
        with contextlib.suppress(InputError):  # what cannot be sent is forked after all, under the time limit
            payload = pack()
    pool = Pool(how.workers or workers.local_cores(), forks=not payload.content)
    return functools.partial(stack.enter_context(contextlib.closing(pool)).run, payload, timeout)
