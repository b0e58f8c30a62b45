"""The kernel language: `from ascemu import asc`. A source-compatible superset of pyasc's `asc`."""

import typing as _typing

from ascemu.asc import adv as adv
from ascemu.jit.decorator import *
from ascemu.jit.pyasc import *
from ascemu.jit.pyasc import lacking as _lacking
from ascemu.lang.blocks import *
from ascemu.lang.buffers import *
from ascemu.lang.cross_core import *
from ascemu.lang.cube import *
from ascemu.lang.enums import *
from ascemu.lang.filling import *
from ascemu.lang.flags import *
from ascemu.lang.gm_flags import *
from ascemu.lang.move import *
from ascemu.lang.mutex import *
from ascemu.lang.pipe import *
from ascemu.lang.queues import *
from ascemu.lang.shapes import *
from ascemu.lang.system import *
from ascemu.lang.tensor import *
from ascemu.lang.types import *
from ascemu.lang.vector import *

# C++ has one namespace, so the high-level names are here too. A basic call keeps its name: it is imported before them
# for mypy, which takes the first, and again after them for Python.
# isort: off
from ascemu.asc.adv import *  # type: ignore[assignment, no-redef]
from ascemu.lang.system import ceil as ceil
from ascemu.lang.vector import axpy as axpy, exp as exp, select as select
from ascemu.lang.vector import reduce_max as reduce_max, reduce_min as reduce_min, reduce_sum as reduce_sum

if _typing.TYPE_CHECKING:  # they load on first use
    from ascemu.asc import language as language, lib as lib, runtime as runtime
else:  # a type checker that saw `__getattr__` would accept any name
    # As with pyasc, `from asc import *` leaves Python's own `sum` and `round`.
    __all__ = [name for name in dir() if name[0].isalpha() and name not in ("round", "sum")]
    __getattr__ = _lacking.module_getattr(__name__)
