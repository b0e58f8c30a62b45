"""A job on its way to a worker, with the user's code inside, so that the worker needs none of the user's files."""

from __future__ import annotations

import contextlib
import contextvars
import io
import linecache
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

import cloudpickle

from ascemu.errors import InputError
from ascemu.jit.rewrite.marked import Marked
from ascemu.tuning.fingerprint import Fingerprint, emulator_digest
from ascemu.tuning.trial import Job, Measurement, Trial, measure

_opened: dict[str, Job] = {}  # the job that this process was last sent
_held: dict[str, Job] = {}  # those of its own sweeps, which its threads and its forks see as they are
# A launch holds the interpreter's lock nearly throughout, so threads lose nothing by taking turns.
_turn = threading.RLock()


@dataclass(frozen=True)
class Parcel:
    token: str
    emulator: str
    content: bytes


@contextlib.contextmanager
def sending(job: Job, fingerprint: Fingerprint, *, far: bool) -> Iterator[Parcel]:
    """Unless it must go `far`, to a process that is no fork of this one, the job need not be picklable."""
    parcel = Parcel(uuid.uuid4().hex, emulator_digest(), _pickled(job, fingerprint) if far else b"")
    _held[parcel.token] = job
    try:
        yield parcel
    finally:
        del _held[parcel.token]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # some versions of cloudpickle drop the file's name, which reports need
            return _code_from, (value.co_filename, *self.dispatch_table[CodeType](value))
        # Left to itself, a kernel goes by name wherever this process could import it.
        if isinstance(value, Marked) and value.__module__ in cloudpickle.list_registry_pickle_by_value():
            return object.__new__, (type(value),), value.__getstate__()
        return super().reducer_override(value)


def _code_from(file: str, constructor: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return constructor(*arguments).replace(co_filename=file)


def _pickled(job: Job, fingerprint: Fingerprint) -> bytes:
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for name, module in fingerprint.modules.items() if name not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(pickled := io.BytesIO()).dump(job)
        return pickle.dumps((fingerprint.sources, pickled.getvalue()))
    except Exception as error:
        raise InputError(
            f"{job.target.name} cannot be sent to other processes ({error}); "
            "make what cannot be pickled inside the function, or use one worker"
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def run(parcel: Parcel, trial: Trial) -> Measurement:
    """A worker's task. In a context of its own, the caller's device and collectors of reports do not apply."""
    with _turn:
        try:
            return contextvars.Context().run(measure, _open(parcel), trial)
        finally:
            print(end="", flush=True)  # a worker may be ended without notice


def is_running() -> bool:
    """Whether another thread is in `run`."""
    if idle := _turn.acquire(blocking=False):
        _turn.release()
    return not idle


def _open(parcel: Parcel) -> Job:
    if job := _held.get(parcel.token) or _opened.get(parcel.token):
        return job
    if parcel.emulator != emulator_digest():
        raise InputError("a worker has another version of ascemu; install the same one on every worker")
    sources, pickled = pickle.loads(parcel.content)
    for file, lines in sources.items():
        linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
    try:
        job = pickle.loads(pickled)
    except Exception as error:
        raise InputError(f"a worker cannot load the kernel: {type(error).__name__}: {error}") from None
    _opened.clear()
    _opened[parcel.token] = job
    return job
