"""Loop ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ascemu.isa.fault import Fault
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current
from ascemu.lang.integers import whole_number

T = TypeVar("T")


class Unrolling(list[int]):
    """The iteration that a core has reached in each unrolled loop around the running line."""


@api(task=Task.KERNELS, pure=True)
def loop_range(*bounds: Any) -> range:
    """A loop that runs on the chip: its variable is a run-time integer."""
    try:
        return range(*bounds)
    except TypeError:
        return range(*(whole_number(bound, "a loop's bound") for bound in bounds))
    except ValueError:
        raise Fault("field-range", "a loop's step must not be 0, or the loop would never end") from None


@api(task=Task.KERNELS, pure=True)
def static_range(*bounds: Any) -> Iterator[int]:
    """A loop that the compiler unrolls: its variable is a compile-time value."""
    return unrolled(loop_range(*bounds))


def unrolled(items: Iterable[T]) -> Iterator[T]:
    """Each iteration counts as another call site, and so has its own `LocalTensorAuto` buffers."""
    core = current()
    iterations = core.state(Unrolling) if isinstance(core, Core) else Unrolling()
    depth = len(iterations)
    try:
        for index, item in enumerate(items):
            iterations[depth:] = [index]
            yield item
    finally:
        del iterations[depth:]
