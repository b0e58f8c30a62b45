"""pyasc's `asc.runtime.jit`."""

from ascemu.jit.decorator import JITFunction, jit

__all__ = ["JITFunction", "jit"]
