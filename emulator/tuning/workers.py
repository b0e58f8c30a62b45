"""Where trials run: here, in local processes, or on the caller's executor."""

from __future__ import annotations

import concurrent.futures as futures
import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Iterator, Mapping

from ascemu.errors import InputError
from ascemu.tuning.payload import Outcome, Payload, run
from ascemu.tuning.pool import Pool
from ascemu.tuning.results import CRASHED, Measurement
from ascemu.tuning.time_limit import TimeIsUp, time_limit, timed_out
from ascemu.tuning.trial import Trial

# A fork starts at once and needs no pickling. Elsewhere it is unsafe or absent.
FORKS = sys.platform == "linux"
_HANG_IN_FORKS = ("tensorflow", "jax", "mindspore")  # they wait for threads that a fork does not have
_MOST_IN_FLIGHT = 1024  # on an executor whose size is unknown
_CONNECT_SECONDS = 10

Outcomes = Iterator[tuple[str, Outcome]]

_spare_pools: dict[int, list[Pool]] = {}  # in an executor's process, by its id, since a fork must not share them


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fork_is_safe() -> bool:
    """A lock that another thread holds now would stay locked in the fork for ever."""
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return all(thread.daemon for thread in others) and not any(name in sys.modules for name in _HANG_IN_FORKS)


def _in_this_process(payload: Payload, timeout: float | None, trial: Trial) -> Outcome:
    try:
        return run(payload, trial, time_limit(timeout))
    except TimeIsUp:
        return timed_out(timeout or 0), {}


def _in_a_child(payload: Payload, timeout: float | None, trial: Trial) -> Outcome:
    """An executor's task. The child keeps a crash away from the executor's process, and can be stopped."""
    spare = _spare_pools.setdefault(os.getpid(), [])
    try:
        pool = spare.pop()
    except IndexError:
        pool = Pool(1, forks=False)
    try:
        ((_, outcome),) = pool.run(payload, timeout, {"": trial})
    except BaseException:
        pool.close()
        raise
    spare.append(pool)
    return outcome


def run_here(payload: Payload, timeout: float | None, trials: Mapping[str, Trial]) -> Outcomes:
    return ((key, _in_this_process(payload, timeout, trial)) for key, trial in trials.items())


def run_on(
    executor: futures.Executor, payload: Payload, timeout: float | None, trials: Mapping[str, Trial]
) -> Outcomes:
    task = _in_a_child if payload.content else _in_this_process
    waiting, running = iter(trials), dict[futures.Future[Outcome], str]()
    try:
        while True:
            for key in itertools.islice(waiting, _MOST_IN_FLIGHT - len(running)):
                running[executor.submit(task, payload, timeout, trials[key])] = key
            if not running:
                return
            done, _ = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            # Results come before errors, so that they are stored even if the sweep stops here.
            for future in sorted(done, key=lambda each: each.cancelled() or each.exception() is not None):
                key, error = running.pop(future), future.exception()
                if isinstance(error, InputError | futures.BrokenExecutor | KeyboardInterrupt):
                    raise error
                yield key, _lost(error) if error else future.result()
    except (futures.BrokenExecutor, futures.CancelledError) as error:
        raise InputError(f"the executor stopped ({error!r}); run the sweep again to resume it") from None
    finally:
        for future in running:
            future.cancel()


def _lost(error: BaseException) -> Outcome:
    return Measurement(status=CRASHED, reason=f"its worker failed: {type(error).__name__}: {error}"), {}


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
