"""The decorators that mark code for compiling."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import os
import subprocess
import sys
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
        self._other_process: subprocess.Popen[bytes] | None = None

    def __call__(self, *args: int | bytes) -> int:
        return self.function(*args)

    @cached_property
    def function(self) -> Callable[..., int]:
        """The bare C function, for hot callers. `bytes` are passed by address."""
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * self.body.__code__.co_argcount)(self.address)

    @cached_property
    def address(self) -> int:
        with _BUILDING:
            if self._other_process is not None:
                self._other_process.wait()
            return objects.load(self._key) or self._compile()

    @cached_property
    def _key(self) -> str:
        return fingerprint(self.body)

    def compile_ahead(self) -> None:
        """Have another process fill the cache with this module-level entry, while this one compiles others.

        If that comes to nothing, `address` compiles it here as usual.
        """
        with _BUILDING:
            if "address" in vars(self) or self._other_process or (os.cpu_count() or 1) < 2:
                return
            if not objects.can_add(self._key) or not sys.executable:
                return
            if Entry.on_compile is not None:
                Entry.on_compile()
            program = f"from {self.body.__module__} import {self.body.__name__} as entry; entry.address"
            nowhere = subprocess.DEVNULL
            with contextlib.suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-Pc", program], stdin=nowhere, stdout=nowhere, stderr=nowhere
                )
                self._other_process = process
                atexit.register(process.wait)
                atexit.register(process.kill)  # the last registered runs first

    def _compile(self) -> int:
        if Entry.on_compile is not None:
            Entry.on_compile()
        signature = numba.int64(*[numba.int64] * self.body.__code__.co_argcount)
        collecting = gc.isenabled()
        gc.disable()  # numba makes millions of objects, and searching them for cycles only slows it
        try:
            self._compiled = numba.cfunc(signature, **_OPTIONS, forceinline=True)(self.body)
        finally:
            if collecting:
                gc.enable()
        objects.store(self._key, self._compiled.inspect_llvm(), self._compiled.native_name)
        return self._compiled.address


def entry(body: Callable[..., int]) -> Entry:
    """A function that Python calls, or that compiled code calls by address. It may be a closure over constants."""
    return Entry(body)
