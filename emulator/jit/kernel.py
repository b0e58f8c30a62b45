"""A Python function and its arguments, as the runtime's `Kernel`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.jit import blame
from ascemu.jit.arguments import Arguments
from ascemu.jit.frames import FrameSites
from ascemu.lang.core import Core
from ascemu.lang.sites import Sites
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.kernel import LaunchOptions


class PythonKernel:
    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], options: LaunchOptions
    ) -> None:
        self.name = function.__name__
        self.options = options
        self.sites: Sites = FrameSites(function.__code__)
        self._function, self._args, self._kwargs = function, args, kwargs

    def bind(self, arrays: LaunchArrays) -> None:
        self._arguments = Arguments(self._function, _bind(self._function, self._args, self._kwargs), arrays)

    def run(self, core: Core) -> None:
        try:
            self._arguments.call()
        except Exception as error:
            verdict = self._arguments.misuse(error) or blame.translated(error)
            if verdict is error:
                raise
            raise verdict.with_traceback(error.__traceback__) from (None if isinstance(verdict, Fault) else error)


def _bind(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
    signature = inspect.signature(function)
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise Fault("not-modelled", f"the kernel {function.__name__} must be a plain function, with no yield or await")
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Fault("dtype", f"{function.__name__}({', '.join(signature.parameters)}): {error}") from None
    bound.apply_defaults()
    return bound
