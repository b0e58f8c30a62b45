"""The device that launches run on."""

from __future__ import annotations

import contextlib
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from ascemu.chips import Chip, load_chip
from ascemu.errors import CODES, InputError, KernelError, unknown
from ascemu.runtime.l2 import L2_STATES, SharedL2

if TYPE_CHECKING:
    from ascemu.report import Report, Reports


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on one launch, set well above real use."""

    blocks: int = 65_535
    instructions: int = 50_000_000
    loop_iterations: int = 1_000_000  # in marked code: of all `while` loops on a core, and of any one `for` loop
    polls: int = 100_000  # scalar loads, on all cores, while none reads or does anything new
    timeline: int = 2_000_000  # instructions; a longer launch keeps no timeline

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, numbers.Integral) or value < 1:
                raise InputError(f"the limit on {field.name} must be a whole number above 0, not {value!r}")


def _choice(what: str, value: Any, known: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value.lower() not in known:
        raise InputError(unknown(what, value, known))
    return value.lower()


class Device:
    """A chip and how to emulate it. Launches inside `with device:` use it.

    With no chip named it is a 910B1, or the platform that a pyasc program has set.
    """

    def __init__(
        self,
        chip: str | os.PathLike[str] | Chip | None = None,
        *,
        values: bool = True,
        checks: bool = True,
        timing: bool = True,
        l2: str = "cold",
        auto_sync: bool = True,
        timeline: bool = True,
        source_lines: bool = True,
        silence: Iterable[str] = (),
        limits: Limits | None = None,
        scheduler: str = "compiled",
        assume_value: float | None = None,
        eager: bool = False,
        pdb: bool = False,
        trap_nonfinite: bool = False,
    ) -> None:
        self._chip = None if chip is None else load_chip(chip)
        self.values = bool(values)
        self.checks = bool(checks)
        self.timing = bool(timing)
        self.l2 = _choice("L2 state", l2, L2_STATES)
        self.carried_l2 = SharedL2()  # what L2 holds between launches under l2="carry"
        self.auto_sync = bool(auto_sync)
        self.timeline = bool(timeline)
        self.source_lines = bool(source_lines)
        codes = [silence] if isinstance(silence, str) else silence
        self.silence = frozenset(_choice("diagnostic code", code, CODES) for code in codes)
        self.limits = Limits() if limits is None else limits
        self.scheduler = _choice("scheduler", scheduler, ("compiled", "reference"))
        self.assume_value = assume_value
        self.pdb = bool(pdb)
        self.eager = bool(eager or pdb)
        self.trap_nonfinite = bool(trap_nonfinite)
        if self.trap_nonfinite and not self.values:
            raise InputError("trap_nonfinite looks at values, so it cannot be used with values off")
        if self.checks and not self.source_lines:
            raise InputError("the checks tell accesses apart by their lines, so source_lines=False needs checks=False")
        if not isinstance(self.limits, Limits):
            raise InputError(f"limits must be an ascemu.Limits, not {type(limits).__name__}")
        if not isinstance(assume_value, numbers.Real | None):
            raise InputError(f"assume_value must be a number or None, not {assume_value!r}")

    @property
    def chip(self) -> Chip:
        return self._chip or load_chip(*_default_chip)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_chip": self.chip}  # another process has another default

    def replace(self, **settings: Any) -> Device:
        """A device like this one but for `settings`. The two carry the same L2."""
        device = Device(**self._settings() | settings)
        device.carried_l2 = self.carried_l2
        return device

    def _settings(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in vars(self).items() if name != "carried_l2"}

    def __enter__(self) -> Device:
        _entered.set((*_entered.get(), self))
        publish_context()
        return self

    def __exit__(self, *exception: object) -> None:
        # It need not be the innermost: generators, such as pytest's fixtures, may end in any order.
        devices = list(reversed(_entered.get()))
        if self in devices:
            devices.remove(self)
        _entered.set(tuple(reversed(devices)))
        publish_context()

    def __repr__(self) -> str:
        defaults, settings = Device(self._chip)._settings(), self._settings()
        changed = "".join(f", {name}={value!r}" for name, value in settings.items() if value != defaults[name])
        return f"Device({self.chip.name!r}{changed})"


_entered: ContextVar[tuple[Device, ...]] = ContextVar("ascemu devices", default=())
_listeners: ContextVar[tuple[Callable[[Report], object], ...]] = ContextVar("ascemu listeners", default=())
Observer = Callable[["Report | KernelError"], object]
_observers: ContextVar[tuple[Observer, ...]] = ContextVar("ascemu observers", default=())
_other_threads_observers: list[tuple[threading.Thread, Observer]] = []  # each with the thread that added it
_default: list[Device] = []
_default_chip: list[Chip] = []
_published: weakref.WeakValueDictionary[int, Context] = weakref.WeakValueDictionary()  # by the thread's id
_own = threading.local()  # keeps a thread's published context alive for as long as the thread


def current_device() -> Device:
    """The innermost device that this thread has entered, or the default."""
    return (_entered.get() or _default or [Device()])[-1]


def publish_context() -> None:
    """Let a framework's threads, which work for this one, find its device and its collectors."""
    _published[threading.get_ident()] = _own.context = copy_context()


def context_of(thread: int) -> Context:
    """A copy of what the thread with this id has published."""
    return _published.get(thread, Context()).copy()


def surroundings() -> Hashable:
    """Equal in two contexts if their launches have the same device and the same collectors."""
    return _entered.get(), _listeners.get()


def set_default_device(device: Device | None) -> None:
    """Choose the device of every thread that has entered none."""
    _default[:] = [] if device is None else [device]


def set_default_chip(chip: str | Chip | None) -> Chip | None:
    """Choose the chip of every device that names none, and return the previous choice."""
    previous = _default_chip[0] if _default_chip else None
    _default_chip[:] = [] if chip is None else [load_chip(chip)]
    return previous


@contextlib.contextmanager
def collect_reports(callback: Callable[[Report], object] | None = None) -> Iterator[Reports]:
    """Gather the reports of this thread's launches, and pass each to `callback` as it comes."""
    from ascemu.report import Reports

    reports = Reports()
    token = _listeners.set((*_listeners.get(), reports.append, *([callback] if callback else [])))
    publish_context()
    try:
        yield reports
    finally:
        _listeners.reset(token)
        publish_context()


@contextlib.contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Tell `observer` how each launch of any thread ends."""
    token = _observers.set((*_observers.get(), observer))
    _other_threads_observers.insert(0, (threading.current_thread(), observer))
    publish_context()
    try:
        yield
    finally:
        del _other_threads_observers[0]
        _observers.reset(token)
        publish_context()


@contextlib.contextmanager
def in_every_thread(device: Device, observer: Observer | None = None) -> Iterator[None]:
    """Use `device` here and in every thread that enters none, and tell `observer` how each launch of theirs ends."""
    default = _default[:]
    set_default_device(device)
    try:
        with observing(observer) if observer else contextlib.nullcontext(), device:
            yield
    finally:
        _default[:] = default


@contextlib.contextmanager
def collect_every_threads_reports() -> Iterator[Reports]:
    """As `collect_reports`, for a test, whose threads are its own."""
    from ascemu.report import Reports

    reports = Reports()

    def keep(launch: Report | KernelError) -> None:
        if not isinstance(launch, KernelError):
            reports.append(launch)

    with in_every_thread(current_device(), keep):
        yield reports


def announce(launch: Report | KernelError) -> None:
    """Tell those who listen of a launch's report, or of its failure."""
    if not isinstance(launch, KernelError):
        for listener in _listeners.get():
            listener(launch)
    foreign = [observer for thread, observer in _other_threads_observers if thread is not threading.current_thread()]
    for observer in dict.fromkeys((*_observers.get(), *foreign)):
        observer(launch)
