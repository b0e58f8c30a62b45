"""pyasc's `asc.lib`: host-side tiling, and the runtime's queries."""

from ascemu.jit.pyasc.lacking import module_getattr

__getattr__ = module_getattr(__name__)
