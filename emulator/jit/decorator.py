"""`asc.jit`: marks kernels, their helpers and their classes."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ascemu.errors import InputError, unknown
from ascemu.jit.kernel import PythonKernel
from ascemu.jit.rewrite.marked import Marked, clone, mark_class
from ascemu.jit.rewrite.uses import Use, uses
from ascemu.lang.api import Task, api
from ascemu.lang.blocks import KernelType
from ascemu.lang.dialect import ASCEMU, PYASC, Dialect
from ascemu.runtime.kernel import LaunchOptions
from ascemu.runtime.launch import launch

if TYPE_CHECKING:
    from ascemu.report import Report

__all__ = ["jit"]

C = TypeVar("C", bound=type)

_MODELLED = ("kernel_type", "auto_sync", "insert_sync", "matmul_cube_only")
_OF_THE_COMPILER = (  # pyasc's other options, which change nothing that a kernel does
    *("always_compile", "auto_sync_log", "bisheng_options", "capture_exceptions", "debug", "ir_multithreading"),
    *("opt_level", "print_ir_before_all", "run_passes", "strip_loc", "verify_sync"),
)
_OPTIONS = (*_MODELLED, *_OF_THE_COMPILER)


class JITFunction(Marked):
    """Launch it as `kernel[blocks](...)` or `kernel[blocks, stream](...)`. Inside a kernel, call it as a function."""

    __iter__ = None  # indexing launches, so it must not make a sequence

    def __init__(self, function: FunctionType, dialect: Dialect, options: Mapping[str, Any]) -> None:
        super().__init__(function, dialect)
        self.options = dict(options)

    def __getitem__(self, configuration: Any) -> Callable[..., Report]:
        with_stream = isinstance(configuration, tuple) and len(configuration) in (1, 2)
        return functools.partial(self._launch, configuration[0] if with_stream else configuration)

    def _launch(self, blocks: Any, /, *args: Any, **kwargs: Any) -> Report:
        options = self.options
        if kwargs:
            parameters = inspect.signature(self.written).parameters
            given = {name: kwargs.pop(name) for name in _OPTIONS if name in kwargs and name not in parameters}
            options = options | _checked(given)
        kernel_type, insert_sync = options.get("kernel_type"), options.get("insert_sync")
        used = uses(self, *args, *kwargs.values())
        cube_only = bool(options.get("matmul_cube_only"))
        chosen = LaunchOptions(
            kernel_type=_infer(used, cube_only, self.dialect) if kernel_type is None else kernel_type,
            inferred=kernel_type is None,
            auto_sync=bool(options.get("auto_sync", True)),
            insert_sync=Use.AUTO_TENSOR in used if insert_sync is None else bool(insert_sync),
            dialect=self.dialect,
            matmul_cube_only=cube_only,
        )
        return launch(PythonKernel(self.body, args, kwargs, chosen), blocks)

    def __reduce__(self) -> Any:
        """By name where another process can import it. Otherwise by its parts, which cloudpickle sends by value."""
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is self and self.__module__ != "__main__":
            return self.__qualname__
        if found is self:  # pickle finds a function by its name, and the kernel has taken the function's
            self.original = clone(self.original) if self.original.__qualname__ == self.__qualname__ else self.original
            self.original.__qualname__ = f"{self.__qualname__}.original"
        return object.__new__, (type(self),), self.__getstate__()

    def __repr__(self) -> str:
        return f"<marked function {self.__module__}.{self.__qualname__}>"


def _infer(used: set[Use], cube_only: bool, dialect: Dialect) -> KernelType:
    if Use.MATMUL in used:
        return KernelType.AIC_ONLY if cube_only else KernelType.MIX_AIC_1_2
    if Use.CUBE in used:
        mixed = not cube_only and (Use.VECTOR in used or Use.CORE_KIND in used)
        return KernelType.MIX_AIC_1_2 if mixed else KernelType.AIC_ONLY
    return KernelType.MIX_AIC_1_2 if Use.CORE_KIND in used and dialect.core_kind_makes_mixed else KernelType.AIV_ONLY


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    for name in options:
        if name not in _OPTIONS:
            raise InputError(unknown("option of asc.jit", name, _OPTIONS))
    kernel_type = options.get("kernel_type")
    if isinstance(kernel_type, KernelType | None):
        return options
    if not isinstance(kernel_type, str) or kernel_type not in KernelType.__members__:
        raise InputError(unknown("kernel type", kernel_type, KernelType.__members__))
    return options | {"kernel_type": KernelType[kernel_type]}


@overload
def jit(target: C, /, **options: Any) -> C: ...
@overload
def jit(target: Callable[..., Any], /, **options: Any) -> JITFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JITFunction]: ...
@api(task=Task.KERNELS)
def jit(target: Any = None, /, **options: Any) -> Any:
    """Mark a function, a method or a class as code for the chip, where run-time integers divide as in C.

    `kernel_type`, `auto_sync`, `insert_sync`, `matmul_cube_only` and pyasc's other options may be given here, or as
    keywords of a launch.
    """
    return _mark(ASCEMU, target, **options)


def pyasc_jit(target: Any = None, /, **options: Any) -> Any:
    """`jit` as a program that says `import asc` gets it: what it marks follows pyasc's compiler."""
    return _mark(PYASC, target, **options)


def _mark(dialect: Dialect, target: Any = None, /, **options: Any) -> Any:
    options = _checked(options)
    if target is None:
        return functools.partial(_mark, dialect, **options)
    if isinstance(target, type):
        return mark_class(target, dialect)
    if isinstance(target, staticmethod | classmethod):
        return type(target)(_mark(dialect, target.__func__, **options))
    if isinstance(target, JITFunction):
        return JITFunction(target.original, target.dialect, target.options | options)
    if not isinstance(target, FunctionType):
        raise InputError(f"asc.jit marks a function or a class, not {target!r}; give its options by keyword")
    return JITFunction(target, dialect, options)
