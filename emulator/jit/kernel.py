"""A Python function and its arguments, as the runtime's `Kernel`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.jit.arguments import Arguments
from ascemu.jit.frames import FrameSites, is_kernel_frame
from ascemu.lang.core import Core
from ascemu.lang.sites import Sites
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.kernel import LaunchOptions

_BAD_CALL = re.compile(r"[\w.<>]+\(\) (missing|takes|got) ")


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
        except (TypeError, AttributeError, OverflowError) as error:
            if isinstance(error, Fault) or not _is_wrong_call(error):
                raise
            fault = Fault("dtype", f"this call has a wrong argument: {error}")
            raise fault.with_traceback(error.__traceback__) from None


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


def _is_wrong_call(error: Exception) -> bool:
    """A call with the wrong arguments is a fault; any other Python error in the kernel's own code is left as it is."""
    innermost = error.__traceback__
    while innermost is not None and innermost.tb_next is not None:
        innermost = innermost.tb_next
    in_library = innermost is not None and not is_kernel_frame(innermost.tb_frame)
    return in_library or (isinstance(error, TypeError) and bool(_BAD_CALL.match(str(error))))
