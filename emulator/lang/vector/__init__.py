"""The basic vector API."""

from ascemu.lang.api import Unit, declare_remaining
from ascemu.lang.vector import (
    comparing,
    conversion,
    fill,
    gathering,
    lanewise,
    params,
    reduce,
    shuffle,
    sorting,
    special,
    totals,
    transposing,
)
from ascemu.lang.vector.comparing import *
from ascemu.lang.vector.conversion import *
from ascemu.lang.vector.fill import *
from ascemu.lang.vector.gathering import *
from ascemu.lang.vector.lanewise import *
from ascemu.lang.vector.params import *
from ascemu.lang.vector.reduce import *
from ascemu.lang.vector.shuffle import *
from ascemu.lang.vector.sorting import *
from ascemu.lang.vector.special import *
from ascemu.lang.vector.totals import *
from ascemu.lang.vector.transposing import *

__all__: list[str] = []
__all__ += comparing.__all__
__all__ += conversion.__all__
__all__ += fill.__all__
__all__ += gathering.__all__
__all__ += lanewise.__all__
__all__ += params.__all__
__all__ += reduce.__all__
__all__ += shuffle.__all__
__all__ += sorting.__all__
__all__ += special.__all__
__all__ += totals.__all__
__all__ += transposing.__all__

declare_remaining({name: globals()[name] for name in __all__}, Unit.VECTOR)
