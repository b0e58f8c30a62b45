"""What each kind of host value becomes in a kernel, and which are refused. Arguments are typed by value."""

from __future__ import annotations

import numbers
import re
import reprlib
from typing import Any

import numpy as np

from ascemu.isa.dtypes import as_dtype, float32
from ascemu.isa.fault import Fault
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.lang.structs import Struct


def compile_time_value(name: str, value: Any, allowed: tuple[type, ...]) -> Any:
    value = ConstExpr.unwrap(value)
    if not allowed or isinstance(value, allowed):
        return value
    if int in allowed and isinstance(value, numbers.Integral):
        return int(value)
    if float in allowed and isinstance(value, numbers.Real):
        return float(value)
    names = ", ".join(kind.__name__ for kind in allowed)
    raise Fault("dtype", f"{name} is a ConstExpr[{names}], but was given {_described(value)}")


def run_time_value(name: str, value: Any, annotation: Any) -> Any:
    """A scalar is converted to its type on the chip. Other objects pass as they are, unless they are plainly a slip."""
    value = ConstExpr.unwrap(value)
    if isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 64:
            raise Fault("dtype", f"{name} is {value}, which does not fit the chip's widest integer of 64 bits")
        return value
    if isinstance(value, np.bool_ | np.float64):
        return value if isinstance(value, float) else bool(value)
    if isinstance(value, float):
        return float32(value)
    if isinstance(value, np.generic):
        try:
            return as_dtype(value.dtype)(value)
        except Fault as fault:
            raise Fault("dtype", f"the scalar {name}: {fault.message}") from None
    if not isinstance(value, Struct):
        _refuse_a_slip(name, value, annotation)
    return value


def _refuse_a_slip(name: str, value: Any, annotation: Any) -> None:
    spelled = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", str(annotation))
    declared = re.sub(r"^(\w+\.)+", "", spelled)
    if declared == "GlobalAddress":
        wanted = None if value is None or (isinstance(value, list | tuple) and not value) else "an array"
    elif declared in ("int", "float", "bool"):
        wanted = None if value is None else "a number"
    else:
        numeric_list = type(value) is list and value and all(isinstance(each, numbers.Number) for each in value)
        odd = numeric_list or isinstance(value, str | bytes | complex) or hasattr(type(value), "__array__")
        wanted = "an array, a number or a struct" if odd and annotation is None else None
    if wanted:
        raise Fault(
            "dtype",
            f"{name} must be {wanted}, but was given {_described(value)}; arrays are NumPy arrays or CPU torch "
            "tensors, and a parameter annotated asc.ConstExpr takes any Python value",
        )


def _described(value: Any) -> str:
    return f"the {type(value).__name__} {reprlib.repr(value)}"
