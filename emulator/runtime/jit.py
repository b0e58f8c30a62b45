"""`asc.jit`: marks kernels and their helpers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ascemu.lang.blocks import KernelType
from ascemu.runtime.launch import LaunchOptions, launch

if TYPE_CHECKING:
    from ascemu.report import Report

__all__ = ["jit"]


class Kernel:
    """Launch it as `kernel[blocks](...)`. Inside another kernel, call it as a function."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._options = options

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __getitem__(self, configuration: Any) -> Callable[..., Report]:
        blocks = configuration[0] if isinstance(configuration, tuple) else configuration
        declared = self._options.get("kernel_type")
        options = LaunchOptions(
            kernel_type=KernelType.AIV_ONLY if declared is None else declared,
            inferred=declared is None,
            auto_sync=self._options.get("auto_sync", True),
            insert_sync=self._options.get("insert_sync", False),
        )
        return lambda *args, **kwargs: launch(self._function, blocks, args, kwargs, options)


def jit(target: Any = None, **options: Any) -> Any:
    if target is None:
        return functools.partial(jit, **options)
    return target if inspect.isclass(target) else Kernel(target, options)
