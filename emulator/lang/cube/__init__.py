"""The basic cube API."""

from ascemu.lang.api import Unit, declare_remaining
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

declare_remaining({name: globals()[name] for name in __all__}, Unit.CUBE)
