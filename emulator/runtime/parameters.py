"""What each kind of host value becomes in a kernel, and which are refused. Arguments are typed by value."""

from __future__ import annotations

import numbers
import re
import reprlib
import sys
from typing import Any

import numpy as np

from ascemu.isa.dtypes import as_dtype, bfloat16, float32
from ascemu.isa.fault import Fault
from ascemu.lang.pyasc.constexpr import ConstExpr
from ascemu.lang.pyasc.structs import Struct
from ascemu.runtime.placeholder import Placeholder


def is_array(value: Any) -> bool:
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    return isinstance(value, (np.ndarray, Placeholder, getattr(torch, "Tensor", np.ndarray)))


def as_array(name: str, value: Any) -> np.ndarray | Placeholder:
    """A torch tensor becomes an array over the same memory, so that it is updated in place."""
    if isinstance(value, np.ndarray | Placeholder):
        return value
    torch = sys.modules["torch"]
    if value.device.type != "cpu":
        raise Fault("dtype", f"the tensor {name} is on {value.device}, but kernels run on the CPU; move it with .cpu()")
    try:
        if value.dtype == torch.bfloat16:
            return value.detach().view(torch.int16).numpy().view(bfloat16.numpy)
        return value.detach().numpy()
    except (TypeError, RuntimeError) as error:
        raise Fault("dtype", f"the tensor {name} has no plain dense memory that a kernel could use: {error}") from None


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
