"""The kernel language: `from ascemu import asc`. A source-compatible superset of pyasc's `asc`."""

from ascemu.asc import adv as adv
from ascemu.jit.decorator import *
from ascemu.jit.pyasc import *
from ascemu.jit.pyasc.lacking import module_getattr as _module_getattr
from ascemu.lang.api import declare_remaining as _declare_remaining
from ascemu.lang.blocks import *
from ascemu.lang.buffers import *
from ascemu.lang.cross_core import *
from ascemu.lang.cube import *
from ascemu.lang.enums import *
from ascemu.lang.filling import *
from ascemu.lang.flags import *
from ascemu.lang.gm_flags import *
from ascemu.lang.move import *
from ascemu.lang.pipe import *
from ascemu.lang.queues import *
from ascemu.lang.shapes import *
from ascemu.lang.system import *
from ascemu.lang.tensor import *
from ascemu.lang.types import *
from ascemu.lang.vector import *

_declare_remaining(globals())
__getattr__ = _module_getattr(__name__)
