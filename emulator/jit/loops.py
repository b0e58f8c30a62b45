"""The budget that stops a loop which never ends."""

from ascemu.isa.fault import Fault
from ascemu.lang.core import Core, current


def tick() -> None:
    """Count one iteration of a `while` loop. Outside a kernel it does nothing."""
    core = current()
    if type(core) is Core:
        core.loop_iterations += 1
        if core.loop_iterations > core.launch.max_loop_iterations:
            raise Fault(
                "deadlock",
                f"this core's while loops have run {core.launch.max_loop_iterations:,} times, so this one may never "
                "end; if it does, raise the budget with Device(limits=Limits(loop_iterations=...))",
            )
