"""pyasc's `asc.runtime`: the choice of platform, and `jit`."""

from ascemu.jit.pyasc.lacking import module_getattr

__getattr__ = module_getattr(__name__)
