"""The budgets that stop a loop which never ends."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, NoReturn

from ascemu.isa.fault import Fault
from ascemu.lang.core import Core, current

__ascemu_operators__ = True  # see `arithmetic`

_LONGEST_RANGE = 100_000_000  # a longer one stands for "for ever"


def tick() -> None:
    """Count one iteration of a `while` loop. Outside a kernel it does nothing."""
    core = current()
    if type(core) is Core:
        core.loop_iterations += 1
        if core.loop_iterations > core.launch.max_loop_iterations:
            _give_up(f"this core's while loops have run {core.launch.max_loop_iterations:,} times, so this one")


def bounded(items: Iterable[Any]) -> Iterable[Any]:
    """What a `for` loop goes over, held to the budget unless it is sure to end."""
    if (type(items) is range and -_LONGEST_RANGE < items.stop - items.start < _LONGEST_RANGE) or type(items) is tuple:
        return items
    core = current()
    if type(core) is not Core:
        return items
    iterator = iter(items)
    return chain(islice(iterator, core.launch.max_loop_iterations), map(_past_the_budget, iterator))


def _past_the_budget(item: Any) -> NoReturn:
    _give_up(f"this for loop has run {current().launch.max_loop_iterations:,} times, so it")


def _give_up(subject: str) -> NoReturn:
    mend = "if it does, raise the budget with Device(limits=Limits(loop_iterations=...))"
    raise Fault("deadlock", f"{subject} may never end; {mend}")
