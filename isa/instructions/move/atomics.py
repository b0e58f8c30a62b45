"""DMA atomics: while the mode is on, a write to GM combines with what is there.

A row that writes GM takes the field `ATOMIC_MODE`. Where it is not 0, the row's GM accesses are ATOMIC, its
parameters carry `combiner(mode).address`, and its loop calls `combine` in place of `memmove`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int8, int16, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Arch, Pipe
from ascemu.isa.native import halves, i64
from ascemu.isa.plan import Field, Instruction
from ascemu.isa.record import DONE, SCRATCH, SCRATCH_BYTES

OPERATIONS = ("add", "max", "min")
DTYPES = (int8, int16, float16, bfloat16, int32, float32)
_LARGEST = {float16: 65504.0, bfloat16: bfloat16.decode(0x7F7F)}  # the types on which float saturation acts
_MODES = [(operation, dtype, False) for operation in OPERATIONS for dtype in DTYPES]
_MODES += [(operation, dtype, True) for operation in OPERATIONS for dtype in _LARGEST]
_NUMBERS = {mode: number for number, mode in enumerate(_MODES, 1)}

_NAMES = {f"{op}_{dtype}{'_saturating' * saturates}": number for (op, dtype, saturates), number in _NUMBERS.items()}

ATOMIC_MODE = Field("atomic", len(_MODES), names=_NAMES)


def mode_number(operation: str | None, dtype: DType | None, saturate_float: bool) -> int:
    """The value of `ATOMIC_MODE` for the state of the atomic registers."""
    return 0 if operation is None else _NUMBERS[operation, dtype or float32, saturate_float and dtype in _LARGEST]


def mode_dtype(mode: int) -> DType:
    return _MODES[mode - 1][1]


def check_whole_elements(mode: int, run_bytes: int, api: str) -> None:
    if mode and run_bytes % mode_dtype(mode).sizeof():
        raise Fault(
            "dtype",
            f"{api}: the atomic mode works on {mode_dtype(mode).name}, but a burst of {run_bytes} bytes holds no whole "
            "number of them; set the atomic type to the tensor's",
        )


@native.inline
def combine(address: int, frame: int, target: int, source: int, size: int) -> None:
    """Combine `size` bytes into `target` by the combiner at `address`. It uses the scratch area's last 16 bytes."""
    job = i64(frame)[SCRATCH] + SCRATCH_BYTES - 16
    i64(job)[0], i64(job)[1] = source, size
    native.call(address, target, job)


@native.inline
def _same(value: Any) -> Any:
    return value


@native.inline
def _add(old: Any, new: Any) -> Any:
    return old + new


@native.inline
def _max(old: Any, new: Any) -> Any:
    return old + new if old == 0 and new == 0 else new if new > old or new != new else old  # +0 beats -0


@native.inline
def _min(old: Any, new: Any) -> Any:
    return -(-old - new) if old == 0 and new == 0 else new if new < old or new != new else old


def _saturation(largest: np.float32) -> Callable[[Any], Any]:
    @native.inline
    def saturate(value: Any) -> Any:
        return np.float32(0) if value != value else min(max(value, -largest), largest)

    return saturate


def _storage(dtype: DType) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    """How to address an element, widen it for arithmetic and narrow the result."""
    if dtype.bits != 16 or dtype.kind != "f":
        return native.pointer_to(dtype.name), _same, _same
    if dtype is float16:
        return native.u16, halves.half_to_float, halves.float_to_half
    return native.u16, halves.bfloat_to_float, halves.float_to_bfloat


@cache
def combiner(mode: int) -> native.Entry:
    """Integers wrap, floats round to nearest even, and max and min keep a NaN. Saturation turns NaN into 0."""
    operation, dtype, saturates = _MODES[mode - 1]
    apply = {"add": _add, "max": _max, "min": _min}[operation]
    elements, widen, narrow = _storage(dtype)
    width = dtype.sizeof()
    finish = _saturation(np.float32(_LARGEST[dtype])) if saturates else _same

    @native.entry
    def combine_run(target: int, job: int) -> int:
        old, new = elements(target), elements(i64(job)[0])
        for i in range(i64(job)[1] // width):
            old[i] = narrow(finish(apply(widen(old[i]), widen(new[i]))))
        return DONE

    return combine_run


def _setter(name: str, summary: str, on_310p: bool) -> Instruction:
    """The operand is a type, with no memory behind it."""
    dtypes = dict.fromkeys((Arch.V2201, Arch.V3510), tuple((dtype,) for dtype in DTYPES))
    if on_310p:
        dtypes = {Arch.V2002: ((int16,), (float16,), (float32,)), **dtypes}
    return Instruction(
        f"set_atomic_{name}", (f"SetAtomic{name.title()}",), summary, Pipe.S, ("type",), (), SET_REGISTER.plan, dtypes
    )


SET_ATOMIC = {
    "add": _setter("add", "later writes to GM add to what is there", on_310p=True),
    "max": _setter("max", "later writes to GM keep the larger value", on_310p=False),
    "min": _setter("min", "later writes to GM keep the smaller value", on_310p=False),
}
SET_ATOMIC_TYPE = _setter("type", "sets the type in which atomic writes to GM combine", on_310p=True)
SET_ATOMIC_NONE = Instruction(
    "set_atomic_none",
    ("DisableDmaAtomic", "SetAtomicNone"),
    "later writes to GM replace what is there",
    Pipe.S,
    (),
    (),
    SET_REGISTER.plan,
)
