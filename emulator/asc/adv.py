"""The high-level API: Matmul and the vector library, built from basic instructions."""

from ascemu.jit.pyasc.lacking import module_getattr as _module_getattr
from ascemu.lang.api import declare_remaining as _declare_remaining
from ascemu.lang.highlevel import *
from ascemu.lang.matmul import *

_declare_remaining(globals())
__getattr__ = _module_getattr(__name__)
