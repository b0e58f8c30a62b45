"""The high-level vector library. Every call is a sequence of basic instructions, and costs what they cost."""

from ascemu.lang.api import Unit, declare_remaining
from ascemu.lang.highlevel import (
    elementwise,
    layout,
    norms,
    params,
    quantization,
    reductions,
    selection,
    softmaxes,
    tilings,
)
from ascemu.lang.highlevel.elementwise import *
from ascemu.lang.highlevel.layout import *
from ascemu.lang.highlevel.norms import *
from ascemu.lang.highlevel.params import *
from ascemu.lang.highlevel.quantization import *
from ascemu.lang.highlevel.reductions import *
from ascemu.lang.highlevel.selection import *
from ascemu.lang.highlevel.softmaxes import *
from ascemu.lang.highlevel.tilings import *
from ascemu.lang.vector import concat, extract, mrg_sort, sort

__all__ = ["concat", "extract", "mrg_sort", "sort"]
__all__ += elementwise.__all__
__all__ += layout.__all__
__all__ += norms.__all__
__all__ += params.__all__
__all__ += quantization.__all__
__all__ += reductions.__all__
__all__ += selection.__all__
__all__ += softmaxes.__all__
__all__ += tilings.__all__

declare_remaining({name: globals()[name] for name in __all__}, Unit.VECTOR)
