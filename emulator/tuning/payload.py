"""A job on its way to a worker, with the user's code inside, so that the worker needs none of the user's files."""

from __future__ import annotations

import contextlib
import contextvars
import importlib.abc
import importlib.machinery
import io
import linecache
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from ascemu.errors import InputError
from ascemu.jit.rewrite.marked import Marked
from ascemu.tuning.fingerprint import Fingerprint, emulator_digest
from ascemu.tuning.reads import Reads, recording
from ascemu.tuning.results import Measurement
from ascemu.tuning.targets import OperatorTarget
from ascemu.tuning.trial import Job, Trial, measure

Outcome = tuple[Measurement, Reads]

_received: dict[str, Job] = {}  # the job that this process was last sent
_own: dict[str, Job] = {}  # those of its own sweeps, which its threads and its forks see as they are
# For each target, all that its trials have read in this process: a later trial may use what an earlier one cached.
_reads: dict[str, Reads] = {}
# A launch holds the interpreter's lock nearly throughout, so threads lose nothing by taking turns.
_turn = threading.RLock()


def _unlock_in_fork() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_fork)


@dataclass(frozen=True)
class Payload:
    """`content` is empty for workers that share this process's memory, so their job need not be picklable."""

    token: str
    emulator: str
    digests: tuple[str, ...] = ()  # of the job's targets
    watches_reads: bool = False
    content: bytes = b""


@contextlib.contextmanager
def sharing(job: Job, fingerprints: Sequence[Fingerprint], watches_reads: bool = False) -> Iterator[Payload]:
    payload = Payload(uuid.uuid4().hex, emulator_digest(), tuple(each.digest for each in fingerprints), watches_reads)
    _own[payload.token] = job
    try:
        yield payload
    finally:
        del _own[payload.token]


def packed(payload: Payload, fingerprints: Sequence[Fingerprint]) -> Payload:
    """The payload for a process that is no fork of this one."""
    job = _own[payload.token]
    modules = {name: module for each in fingerprints for name, module in each.modules.items()}
    sources = {file: lines for each in fingerprints for file, lines in each.sources.items()}
    importable = {name: _file_of(module) for name, module in modules.items() if getattr(module, "__spec__", None)}
    importable.pop("__main__", None)
    by_value = [modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(pickled := io.BytesIO()).dump(job)
    except Exception as error:
        raise InputError(
            f"{', '.join(target.name for target in job.targets)} cannot be sent to other processes ({error}); "
            "make what cannot be pickled inside the function, or use one worker"
        ) from error
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return replace(payload, content=pickle.dumps((sources, importable, pickled.getvalue())))


def _file_of(module: ModuleType) -> str:
    """Empty for a namespace package."""
    return vars(module).get("__file__") or ""


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # some versions of cloudpickle drop the file's name, which reports need
            return _code_from, (value.co_filename, *self.dispatch_table[CodeType](value))
        if isinstance(value, ModuleType) and type(value) is not ModuleType:  # cloudpickle goes by the exact type
            return importlib.import_module, (value.__name__,)
        # Left to itself, a kernel goes by name wherever this process could import it.
        if isinstance(value, Marked) and value.__module__ in cloudpickle.list_registry_pickle_by_value():
            return object.__new__, (type(value),), value.__getstate__()
        return super().reducer_override(value)


def _code_from(file: str, constructor: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return constructor(*arguments).replace(co_filename=file)


class _SentModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the user's modules from the text that came with the job, for imports inside functions."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}

    def offer(self, files: dict[str, str], sources: dict[str, list[str]]) -> None:
        for name in (*self._files, *files):
            sys.modules.pop(name, None)
        for file, lines in sources.items():
            linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
        self._files = {name: file for name, file in files.items() if not file or file in sources}
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if (file := self._files.get(name)) is None:
            return None
        spec = importlib.machinery.ModuleSpec(name, self, origin=file or None)
        spec.has_location = bool(file)
        if os.path.basename(file) in ("", "__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(file)] if file else []
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if file := self._files[module.__name__]:
            exec(compile("".join(linecache.getlines(file)), file, "exec", dont_inherit=True), vars(module))


_sent_modules = _SentModules()


def opened(payload: Payload) -> Job:
    if job := _own.get(payload.token) or _received.get(payload.token):
        return job
    if payload.emulator != emulator_digest():
        raise InputError("a worker has another version of ascemu; install the same one on every worker")
    sources, importable, pickled = pickle.loads(payload.content)
    _sent_modules.offer(importable, sources)
    try:
        job = pickle.loads(pickled)
    except Exception as error:
        raise InputError(f"a worker cannot load the kernel: {type(error).__name__}: {error}") from None
    _received.clear()
    _received[payload.token] = job
    return job


def run(payload: Payload, trial: Trial, limit: contextlib.AbstractContextManager[Any]) -> Outcome:
    """Run a trial in this process. In a context of its own, the caller's device and collectors do not apply."""
    with _turn:
        job = opened(payload)
        target, reads = job.targets[trial.target], _reads.setdefault(payload.digests[trial.target], {})
        in_library = isinstance(target, OperatorTarget) and isinstance(target.operator, str)
        watches = payload.watches_reads and not in_library  # whose operators read nothing
        try:
            with recording(reads) if watches else contextlib.nullcontext(), limit:
                measurement = contextvars.Context().run(measure, job, trial)
        finally:
            print(end="", flush=True)  # a worker may be ended without notice
        return measurement, dict(reads)
