"""The decorators that mark code for compiling."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numba
from numba.extending import register_jitable

from ascemu.isa.native import objects
from ascemu.isa.native.fingerprint import fingerprint

F = TypeVar("F", bound=Callable[..., Any])

# No reference counting, and division by zero gives a value as in NumPy, so compiled code cannot raise.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_BUILDING = threading.RLock()


def function(body: F) -> F:
    """A function that only compiled code calls."""
    return numba.njit(**_INTERNAL)(body)


def inline(body: F) -> F:
    """Like `function`, and always inlined, so that a loop around it can vectorise."""
    return numba.njit(**_INTERNAL, forceinline=True)(body)


def shared(body: F) -> F:
    """A function that is plain Python when Python calls it, and compiled when compiled code does."""
    return register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(body)


class Entry:
    """A compiled function of int64 arguments that returns an int64. Python calls it, or takes its `address`."""

    on_compile: ClassVar[Callable[[], None] | None] = None  # called before each compile, to show a notice

    def __init__(self, body: Callable[..., int]) -> None:
        self.body = body

    def __call__(self, *args: int | bytes) -> int:
        return self.function(*args)

    @cached_property
    def function(self) -> Callable[..., int]:
        """The bare C function, for hot callers. `bytes` are passed by address."""
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * self.body.__code__.co_argcount)(self.address)

    @cached_property
    def address(self) -> int:
        with _BUILDING:
            key = fingerprint(self.body)
            return objects.load(key) or self._compile(key)

    def _compile(self, key: str) -> int:
        if Entry.on_compile is not None:
            Entry.on_compile()
        signature = numba.int64(*[numba.int64] * self.body.__code__.co_argcount)
        self._compiled = numba.cfunc(signature, **_OPTIONS, forceinline=True)(self.body)
        objects.store(key, self._compiled.inspect_llvm(), self._compiled.native_name)
        return self._compiled.address


def entry(body: Callable[..., int]) -> Entry:
    """A function that Python calls, or that compiled code calls by address. It may be a closure over constants."""
    return Entry(body)
