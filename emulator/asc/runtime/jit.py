"""pyasc's `asc.runtime.jit`."""

from ascemu.runtime.jit import JITFunction, jit

__all__ = ["JITFunction", "jit"]
