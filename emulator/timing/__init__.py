"""The timing model: how many cycles a trace takes on a chip, and why. docs/timing.md describes the mechanisms."""

from ascemu.timing.cache import L2Contents
from ascemu.timing.clock import CoreClock
from ascemu.timing.result import CoreTiming, Timing
from ascemu.timing.simulation import L2_STATES, SCHEDULERS, simulate

__all__ = ["L2_STATES", "SCHEDULERS", "CoreClock", "CoreTiming", "L2Contents", "Timing", "simulate"]
