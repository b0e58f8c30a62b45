"""The basic cube API."""

from ascemu.lang.cube import formats, loads, multiply, params, results, unmodelled
from ascemu.lang.cube.formats import *
from ascemu.lang.cube.loads import *
from ascemu.lang.cube.multiply import *
from ascemu.lang.cube.params import *
from ascemu.lang.cube.results import *
from ascemu.lang.cube.unmodelled import *

__all__: list[str] = []
__all__ += formats.__all__
__all__ += loads.__all__
__all__ += multiply.__all__
__all__ += params.__all__
__all__ += results.__all__
__all__ += unmodelled.__all__
