"""Where trials run: here, in a pool of local processes, or on the caller's executor."""

from __future__ import annotations

import concurrent.futures as futures
import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from ascemu.errors import InputError
from ascemu.tuning.parcel import Parcel, is_running, run
from ascemu.tuning.trial import CRASHED, Measurement, Trial

# A fork starts at once and needs no `__main__` guard in the user's script. Elsewhere it is unsafe or absent.
FORKS = sys.platform == "linux"
_MOST_IN_FLIGHT = 1024  # on an executor whose size is unknown
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 2

Results = Iterator[tuple[str, Measurement]]


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_here(parcel: Parcel, trials: Mapping[str, Trial]) -> Results:
    return ((key, run(parcel, trial)) for key, trial in trials.items())


def run_on(executor: futures.Executor, parcel: Parcel, trials: Mapping[str, Trial]) -> Results:
    try:
        yield from _as_completed(executor, parcel, dict(trials), set(), _MOST_IN_FLIGHT)
    except (futures.BrokenExecutor, futures.CancelledError) as error:
        raise InputError(f"the executor stopped ({error!r}); run the sweep again to resume it") from None


def _as_completed(
    executor: futures.Executor, parcel: Parcel, left: dict[str, Trial], started: set[str], at_once: int
) -> Results:
    """Finished trials are taken out of `left`, so that a caller who catches an error knows what remains."""
    waiting, running = iter(list(left)), dict[futures.Future[Measurement], str]()
    try:
        while left:
            for key in itertools.islice(waiting, at_once - len(running)):
                started.add(key)
                running[executor.submit(run, parcel, left[key])] = key
            done, _ = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            for future in sorted(done, key=lambda each: each.cancelled() or each.exception() is not None):
                key, error = running.pop(future), future.exception()
                if isinstance(error, InputError | futures.BrokenExecutor | KeyboardInterrupt):
                    raise error
                del left[key]
                yield key, _crashed(f"{type(error).__name__}: {error}") if error else future.result()
    finally:
        for future in running:
            future.cancel()


def _crashed(cause: str) -> Measurement:
    return Measurement(status=CRASHED, reason=f"its worker failed: {cause}")


class LocalPool:
    """Processes that end with this one, however it ends, and that are replaced if a trial kills one."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._executor: futures.Executor | None = None
        self._size = 0
        self._lifeline: tuple[Any, ...] = ()

    def run(self, parcel: Parcel, trials: Mapping[str, Trial]) -> Results:
        left = dict(trials)
        while left:
            started: set[str] = set()
            try:
                yield from _as_completed(self._started(len(left)), parcel, left, started, 2 * self._workers)
            except futures.BrokenExecutor:
                self.close()
                for key in sorted(started & left.keys()):  # alone, to learn which one it was
                    yield from self._alone(parcel, key, left.pop(key))

    def _alone(self, parcel: Parcel, key: str, trial: Trial) -> Results:
        try:
            yield from _as_completed(self._started(1), parcel, {key: trial}, set(), 1)
        except futures.BrokenExecutor:
            self.close()
            yield key, _crashed("the process died, perhaps for want of memory")

    def _started(self, trials: int) -> futures.Executor:
        size = min(self._workers, trials)
        if self._executor is None or self._size < size:
            self.close()
            context = multiprocessing.get_context("fork" if FORKS else "spawn")
            self._size, self._lifeline = size, context.Pipe(duplex=False)
            self._executor = futures.ProcessPoolExecutor(size, context, _start_worker, self._lifeline)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # about threads, whose locks no worker takes
                self._executor.submit(int)  # the forks happen here
        return self._executor

    def close(self) -> None:
        for end in self._lifeline:
            end.close()
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)
        self._executor, self._lifeline = None, ()


class _NoTerminal:
    """A stream on which launches draw no progress, since theirs would overwrite the sweep's."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def isatty(self) -> bool:
        return False


def _start_worker(reader: Any, writer: Any) -> None:
    def end_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            reader.recv()
        # To die while sending a result would leave the parent waiting for the rest of it.
        deadline = time.monotonic() + _GRACE_SECONDS
        while not is_running() and time.monotonic() < deadline:
            time.sleep(0.01)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    writer.close()
    if sys.stderr is not None:
        sys.stderr = _NoTerminal(sys.stderr)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its pool of threads does not survive a fork
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[futures.Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler's address needs Dask; install it with: pip install 'ascemu[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print(f"ascemu: waiting for a worker to join {address}", file=sys.stderr)
        yield client.get_executor(pure=False)
