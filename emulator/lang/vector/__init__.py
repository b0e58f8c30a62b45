"""The basic vector API."""

from ascemu.lang.vector import conversion, fill, lanewise, params, special
from ascemu.lang.vector.conversion import *
from ascemu.lang.vector.fill import *
from ascemu.lang.vector.lanewise import *
from ascemu.lang.vector.params import *
from ascemu.lang.vector.special import *

__all__ = [*conversion.__all__, *fill.__all__, *lanewise.__all__, *params.__all__, *special.__all__]
