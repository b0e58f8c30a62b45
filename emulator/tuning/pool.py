"""Worker processes. Each runs one trial at a time, so a crash or a hang condemns only its own candidate.

They are plain child processes. Unlike multiprocessing's, they need no `__main__` guard in the user's script, and a
daemon such as a Dask worker may start them.
"""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from typing import IO, Any, NoReturn

from ascemu.errors import InputError
from ascemu.tuning.payload import Outcome, Payload, opened, run
from ascemu.tuning.results import CRASHED, Measurement
from ascemu.tuning.time_limit import timed_out
from ascemu.tuning.trial import Trial

_STARTED, _DIED = "started", "died"
_START = "import sys; sys.path[:] = sys.argv[1:]; from ascemu.tuning.pool import serve_standard_streams as s; s()"
# This process's ends of the pipes. A fork closes them, or no worker would notice when this process ends.
_pipe_ends: set[int] = set()


class _Worker:
    """Whatever the process says arrives in `inbox`, as (worker, message)."""

    def __init__(self, inbox: queue.SimpleQueue[tuple[_Worker, Any]], forks: bool) -> None:
        self.key = ""  # of the trial that it runs
        self.deadline = math.inf
        self._token = ""  # of the payload that it has
        self._process: subprocess.Popen[bytes] | None = None
        replies = self._fork() if forks else self._spawn()
        _pipe_ends.add(self._requests.fileno())
        threading.Thread(target=self._listen, args=(replies, inbox), daemon=True).start()

    def _fork(self) -> IO[bytes]:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about threads; the caller has looked at them
            self._pid = os.fork()
        if self._pid == 0:
            for end in (requests, replies, *_pipe_ends):
                os.close(end)
            _pipe_ends.clear()
            _serve(open(their_requests, "rb"), open(their_replies, "wb"))  # noqa: SIM115
        os.close(their_requests)
        os.close(their_replies)
        self._requests: IO[bytes] = open(requests, "wb")  # noqa: SIM115
        return open(replies, "rb")

    def _spawn(self) -> IO[bytes]:
        command = [sys.executable, "-c", _START, *sys.path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._pid, self._requests = self._process.pid, self._process.stdin
        return self._process.stdout

    def _listen(self, replies: IO[bytes], inbox: queue.SimpleQueue[tuple[_Worker, Any]]) -> None:
        with replies, contextlib.suppress(Exception):
            while True:
                inbox.put((self, pickle.load(replies)))
        inbox.put((self, _DIED))

    def give(self, payload: Payload, key: str, trial: Trial) -> None:
        self.key, self.deadline = key, math.inf
        request = pickle.dumps((None if payload.token == self._token else payload, pickle.dumps(trial)))
        self._token = payload.token
        with contextlib.suppress(OSError):  # the listener reports its death
            self._requests.write(request)
            self._requests.flush()

    def end(self) -> int:
        """Returns the exit status, negative for a signal."""
        _pipe_ends.discard(self._requests.fileno())
        if self._process is not None:
            self._process.kill()
            status = self._process.wait()
        else:
            os.kill(self._pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with contextlib.suppress(OSError):
            self._requests.close()
        return status


class Pool:
    """Up to `size` workers, started as they are needed. They end with this process, however it ends."""

    def __init__(self, size: int, forks: bool) -> None:
        self._size, self._forks = size, forks
        self._inbox: queue.SimpleQueue[tuple[_Worker, Any]] = queue.SimpleQueue()
        self._idle: list[_Worker] = []
        self._busy: list[_Worker] = []

    def run(
        self, payload: Payload, timeout: float | None, trials: Mapping[str, Trial]
    ) -> Iterator[tuple[str, Outcome]]:
        waiting = deque(trials)
        finished: list[tuple[str, Outcome]] = []
        while waiting or self._busy or finished:
            while waiting and len(self._busy) < self._size:
                self._busy.append(self._idle.pop() if self._idle else _Worker(self._inbox, self._forks))
                key = waiting.popleft()
                self._busy[-1].give(payload, key, trials[key])
            yield from finished  # only now, so that no worker waits while a result is stored
            finished = list(self._receive(timeout)) if self._busy else []

    def _receive(self, timeout: float | None) -> Iterator[tuple[str, Outcome]]:
        """Wait for one message, or for the first deadline."""
        first = min(self._busy, key=lambda worker: worker.deadline)
        try:
            worker, message = self._inbox.get(timeout=min(max(first.deadline - time.monotonic(), 0), 3600))
        except queue.Empty:
            if timeout is not None and time.monotonic() >= first.deadline:
                self._busy.remove(first)
                first.end()
                yield first.key, (timed_out(timeout), {})
            return
        if worker in self._idle:
            self._idle.remove(worker)
            worker.end()
        elif worker not in self._busy:
            return  # it has been ended
        elif isinstance(message, InputError):
            raise message
        elif message == _STARTED:
            worker.deadline = time.monotonic() + (timeout or math.inf)
        elif message == _DIED:
            self._busy.remove(worker)
            yield worker.key, (_crashed(worker.end()), {})
        else:
            self._busy.remove(worker)
            self._idle.append(worker)
            yield worker.key, message

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.end()
        self._idle, self._busy = [], []


def _crashed(status: int) -> Measurement:
    if status >= 0:
        return Measurement(status=CRASHED, reason=f"its process ended with status {status}")
    hint = ", perhaps for want of memory" if -status == signal.SIGKILL else ""
    return Measurement(status=CRASHED, reason=f"its process was ended by signal {-status}{hint}")


class _NoTerminal:
    """A stream on which launches draw no progress, since theirs would overwrite the sweep's."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def isatty(self) -> bool:
        return False


def serve_standard_streams() -> NoReturn:
    """The main function of a spawned worker. What its trials print goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _serve(requests, replies)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        """It runs beside the trial, so that the worker ends at once when its parent does."""
        with contextlib.suppress(EOFError):
            while True:
                inbox.put(pickle.load(requests))
        os._exit(0)

    def reply(message: Any) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if sys.stderr is not None:
            sys.stderr = _NoTerminal(sys.stderr)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # its pool of threads does not survive a fork
        threading.Thread(target=listen, daemon=True).start()
        payload, pickled = inbox.get()
        while True:
            try:
                opened(payload)
                reply(_STARTED)
                reply(run(payload, pickle.loads(pickled), contextlib.nullcontext()))
            except InputError as error:
                reply(InputError(str(error)))
            sent, pickled = inbox.get()
            payload = sent or payload
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
