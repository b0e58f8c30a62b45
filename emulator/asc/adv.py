"""The high-level API: Matmul and the vector library, built from basic instructions."""

from ascemu.lang.highlevel import *
from ascemu.lang.matmul import *
from ascemu.lang.pyasc.lacking import module_getattr as _module_getattr

__getattr__ = _module_getattr(__name__)
