"""What each kind of host value becomes in a kernel, and which are refused. Arguments are typed by value."""

from __future__ import annotations

import numbers
import re
import reprlib
from typing import Any

import numpy as np

from ascemu.isa.dtypes import as_dtype, float32, int32, int64, uint32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.scalars import BrainFloat, Half, Unsigned32
from ascemu.jit.pyasc.constexpr import ConstExpr
from ascemu.lang.structs import Struct

_DECLARABLE = {dtype.name: dtype for dtype in (uint32, int64, uint64)}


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
        return _integer(name, value, annotation)
    if isinstance(value, np.bool_ | np.float64):
        return value if isinstance(value, float) else bool(value)
    if isinstance(value, float) and not isinstance(value, Half | BrainFloat):
        return float32(value)
    if isinstance(value, np.generic):
        try:
            return as_dtype(value.dtype)(value)
        except Fault as fault:
            raise Fault("dtype", f"the scalar {name}: {fault.message}") from None
    if not isinstance(value, Struct):
        _refuse_a_slip(name, value, annotation)
    return value


def _type_name(annotation: Any) -> str:
    spelled = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", str(annotation))
    return re.sub(r"^(\w+\.)+", "", spelled)


def _integer(name: str, value: int, annotation: Any) -> Any:
    """An `int` is an int32, unless the parameter names a wider or an unsigned type."""
    dtype = _DECLARABLE.get(_type_name(annotation).removesuffix("_t"), uint32 if type(value) is Unsigned32 else int32)
    if dtype.decode(value) != value:
        mend = "annotate it asc.int64 or asc.uint64, or pass a NumPy scalar of that type"
        raise Fault("int-overflow", f"{name} is {value}, which does not fit its {dtype}; {mend}")
    return value if dtype is int32 else dtype(value)


def _refuse_a_slip(name: str, value: Any, annotation: Any) -> None:
    declared = _type_name(annotation)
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
