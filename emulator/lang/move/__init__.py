"""Data movement."""

from ascemu.lang.move import atomics, copies, params
from ascemu.lang.move.atomics import *
from ascemu.lang.move.copies import *
from ascemu.lang.move.params import *

__all__: list[str] = []
__all__ += atomics.__all__
__all__ += copies.__all__
__all__ += params.__all__
