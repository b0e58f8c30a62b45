"""Stopping a trial that runs for too long, from inside its own process."""

from __future__ import annotations

import bdb
import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ascemu.tuning.results import TIMEOUT, Measurement

_SECONDS_BETWEEN_TRIES = 0.5


class TimeIsUp(BaseException):
    """No Exception, so that the code under trial does not take it for an error of its own."""


def timed_out(seconds: float) -> Measurement:
    reason = f"it was stopped after {seconds:g} s; raise the limit with --timeout, or timeout= in Python"
    return Measurement(status=TIMEOUT, reason=reason)


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise TimeIsUp in this thread after `seconds`, and again until it leaves. A debugger is never interrupted."""
    if seconds is None:
        yield
        return
    thread, ended = threading.get_ident(), threading.Event()
    # Only a signal wakes a thread that sleeps, and only the main thread takes signals.
    by_signal = hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()

    def on_signal(*_: Any) -> None:
        if not ended.is_set() and not isinstance(getattr(sys.gettrace(), "__self__", None), bdb.Bdb):
            raise TimeIsUp

    def watch() -> None:
        wait = min(seconds, threading.TIMEOUT_MAX)
        while not ended.wait(wait):
            if by_signal:
                signal.pthread_kill(thread, signal.SIGALRM)
            else:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(TimeIsUp))
            wait = _SECONDS_BETWEEN_TRIES

    previous = signal.signal(signal.SIGALRM, on_signal) if by_signal else None
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        if by_signal:
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)
