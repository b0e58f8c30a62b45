"""What lasts through the launches of one operator: garbage in GM, which must not reach an output, and cores' modes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np

from ascemu.check.shadows import Extent, Shadows
from ascemu.engine.memory import GlobalMemory
from ascemu.engine.rows import address
from ascemu.errors import Diagnostic, KernelError
from ascemu.lang.registers import Registers
from ascemu.runtime.device import announce
from ascemu.runtime.findings import Findings


class Watch:
    def __init__(self, has_outputs: bool) -> None:
        self.shadows = Shadows(has_outputs)
        self.stores: list[tuple[Extent, Diagnostic]] = []
        self.modes_left_on: dict[Hashable, Registers] = {}  # by physical core, from the launch before
        self.leaving_on: dict[Hashable, Registers] = {}

    def end_launch(self, memory: GlobalMemory, findings: Findings) -> None:
        """Sites mean nothing outside their launch, so resolve them now."""
        self.modes_left_on, self.leaving_on = self.leaving_on, {}
        self.shadows.remember_contents(memory)
        if not findings.silences("uninitialized"):
            self.stores += [(extent, findings.resolve(finding)) for extent, finding in self.shadows.stores]


_watch: ContextVar[Watch | None] = ContextVar("ascemu outputs", default=None)


def current_watch() -> Watch:
    return _watch.get() or Watch(has_outputs=False)


@contextlib.contextmanager
def watch_outputs(outputs: Mapping[str, Any]) -> Iterator[None]:
    """Follow garbage through the launches inside, and raise `KernelError` if it ends up in one of these arrays."""
    watch = Watch(has_outputs=True)
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)
    errors = [_error(watch, name, array) for name, array in outputs.items() if isinstance(array, np.ndarray)]
    if any(errors):
        announce(failure := KernelError([error for error in errors if error]))
        raise failure


def _error(watch: Watch, name: str, array: np.ndarray) -> Diagnostic | None:
    for extent, store in reversed(watch.stores):
        offsets = watch.shadows.garbage_in(extent, address(array), array.nbytes)
        if len(offsets):
            elements = np.unique(offsets // array.itemsize)
            message = (
                f"{len(elements):,} of the output {name}'s elements, from element {elements[0]:,}, would be arbitrary "
                f"on the chip: {store.message}"
            )
            return dataclasses.replace(store, severity="error", message=message)
    return None
