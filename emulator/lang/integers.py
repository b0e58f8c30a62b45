"""Integer arguments and results of the language's calls."""

import operator
from typing import Annotated, Any

import numpy as np

from ascemu.isa.dtypes import int32, uint32, uint64
from ascemu.isa.fault import Fault

# A plain `int` is int64_t in C++. These name the results that have another type there.
Int32 = Annotated[int, int32]
UInt32 = Annotated[int, uint32]
UInt64 = Annotated[int, uint64]


def whole_number(value: Any, what: str) -> int:
    """`value` as an int, or a fault that names `what` it was for."""
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, float | np.floating) and float(value).is_integer():
            return int(value)
        raise Fault("dtype", f"{what} must be an integer, not {value!r}") from None
