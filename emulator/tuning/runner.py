"""Getting trials measured: from the store if they are there, else by the workers, with progress shown."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.tuning import workers
from ascemu.tuning.fingerprint import Fingerprint, emulator_digest
from ascemu.tuning.parcel import sending
from ascemu.tuning.store import Store
from ascemu.tuning.trial import Job, Measurement, Trial

_SECONDS_BETWEEN_LINES = 5


@dataclass(frozen=True, kw_only=True)
class Running:
    """How a sweep runs. None of it changes the results."""

    workers: int | None = None
    executor: Executor | None = None
    scheduler: str | None = None
    store: FilePath | bool = True
    fresh: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.workers, self.executor, self.scheduler)) > 1:
            raise InputError("give only one of workers, executor and scheduler")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers >= 1):
            raise InputError(f"workers must be a whole number from 1, not {self.workers!r}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures.Executor, not {self.executor!r}")


class Progress:
    """One line on standard error: redrawn in a terminal, and written now and then to a log or a notebook."""

    def __init__(self, name: str, total: int, shown: bool) -> None:
        self.total, self.done, self.reused = total, 0, 0
        self._name, self._shown = name, shown
        self._live = shown and sys.stderr.isatty()
        self._began = self._written = time.monotonic()
        if self._live:
            print(f"{name}: 0 of {total} done", end="", file=sys.stderr, flush=True)

    def advance(self, *, reused: bool) -> None:
        self.done += 1
        self.reused += reused
        self.total = max(self.total, self.done)
        now = time.monotonic()
        if self._live or (self._shown and now - self._written >= _SECONDS_BETWEEN_LINES):
            ran, self._written = self.done - self.reused, now
            left = f", about {(now - self._began) / ran * (self.total - self.done):.0f} s left" if ran else ""
            line = f"{self._name}: {self.done} of {self.total} done{left}"
            print(f"\r{line}\x1b[K" if self._live else f"{line}\n", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr)
        if self._shown and self.done:
            took = f"{time.monotonic() - self._began:.1f} s"
            print(f"{self._name}: {self.done - self.reused} run in {took}, {self.reused} reused", file=sys.stderr)


class Runner:
    def __init__(
        self, run: Callable[[Mapping[str, Trial]], workers.Results], store: Store, fresh: bool, progress: Progress
    ) -> None:
        self._run, self._store, self._fresh, self._progress = run, store, fresh, progress

    def measure(self, trials: Sequence[Trial]) -> list[Measurement]:
        keys = [Fingerprint((trial.shape, sorted(trial.params.items()), trial.quick)).digest for trial in trials]
        missing, found = dict(zip(keys, trials, strict=True)), dict[str, Measurement]()
        for key in () if self._fresh else list(missing):
            if saved := self._store.load(key):
                found[key] = saved
                del missing[key]
                self._progress.advance(reused=True)
        for key, measurement in self._run(missing):
            self._store.save(key, measurement)
            found[key] = measurement
            self._progress.advance(reused=False)
        return [found[key] for key in keys]


@contextlib.contextmanager
def start(job: Job, how: Running, expected: int) -> Iterator[Runner]:
    fingerprint = Fingerprint((job.target, job.device, emulator_digest()), files=job.files)
    store, count = Store(how.store, fingerprint.digest), how.workers or workers.local_cores()
    with contextlib.ExitStack() as stack:
        executor = how.executor if how.scheduler is None else stack.enter_context(workers.dask_executor(how.scheduler))
        far = not isinstance(executor, ThreadPoolExecutor) if executor else count > 1 and not workers.FORKS
        parcel = stack.enter_context(sending(job, fingerprint, far=far))
        if executor is not None:
            run = functools.partial(workers.run_on, executor, parcel)
        elif count == 1:
            run = functools.partial(workers.run_here, parcel)
        else:
            run = functools.partial(stack.enter_context(contextlib.closing(workers.LocalPool(count))).run, parcel)
        progress = stack.enter_context(contextlib.closing(Progress(job.target.name, expected, how.progress)))
        yield Runner(run, store, how.fresh, progress)
