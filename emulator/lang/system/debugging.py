"""Printing and stopping from inside a kernel. None of it costs cycles."""

from __future__ import annotations

import math
import re
from typing import Any, NoReturn

import numpy as np

from ascemu.isa import record
from ascemu.isa.fault import Fault
from ascemu.lang import inspection
from ascemu.lang.api import Task, api
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.system.state import system_cycle
from ascemu.lang.tensor import GlobalAddress, Tensor

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(hh|h|ll|l|z)?(.?)", re.DOTALL)


def _convert(flags: str, length: str | None, kind: str, value: Any) -> str:
    if isinstance(value, GlobalAddress):
        value = record.address_of(value._ref)
    if kind in "uxXop" and isinstance(value, int | np.integer) and value < 0:
        wide = length in ("l", "ll", "z") or kind == "p" or value < -(1 << 31)
        value = int(value) % (1 << (64 if wide else 32))
    return f"%{flags}{kind}".replace("%p", "%#x") % (value,)


def _formatted(template: Any, values: tuple[Any, ...]) -> str:
    if not isinstance(template, str):
        raise Fault("dtype", f"printf starts with a format string, not {type(template).__name__}")
    waiting = list(values)

    def fill(found: re.Match[str]) -> str:
        if found[3] == "%":
            return "%"
        if not waiting:
            raise Fault("dtype", f"printf: {template!r} needs more than the {len(values)} values given")
        value = waiting.pop(0)
        try:
            return _convert(found[1], found[2], found[3], value)
        except (TypeError, ValueError, OverflowError):
            raise Fault("dtype", f"printf: {found[0]} cannot print {value!r}") from None

    return _CONVERSION.sub(fill, template)


@api(cpp="printf", task=Task.DEBUGGING, cpp_aliases=("PRINTF",))
def printf(desc: str, *params: Any) -> None:
    """Print as C does, at once and at no cost. No newline is added."""
    current().flush()  # so that nothing is printed after an instruction that failed
    print(_formatted(desc, params), end="")


def _nested(cells: list[str], shape: tuple[int, ...]) -> str:
    if len(shape) <= 1:
        return f"[{','.join(cells)}]"
    step = math.prod(shape[1:])
    return "[" + ",\n".join(_nested(cells[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])) + "]"


@api(cpp="DumpTensor", task=Task.DEBUGGING, template=("T",))
def dump_tensor(tensor: Tensor, desc: int, dump_size: int, shape_info: ShapeInfo | None = None) -> None:
    """Print the first `dump_size` elements in the vendor's format, labelled `desc`, with the core and the line."""
    core, place = current(), operand_type(tensor, "DumpTensor: tensor")
    count = whole_number(dump_size, "DumpTensor: dump_size")
    if count < 0:
        raise Fault("field-range", f"DumpTensor: dump_size is {count}, but must not be negative")
    if not inspection.is_reachable(tensor):
        return
    core.flush()
    address = record.address_of(tensor._ref)
    print(
        f"DumpTensor: desc={desc}, addr={address:#x}, data_type={place.dtype.name}, position={place.space.name}, "
        f"dump_size={count}, on {inspection.here()}"
    )
    if not core.launch.values:
        print("[values are off]")
        return
    cells = [f"{value:f}" if place.dtype.is_float() else str(value) for value in tensor.numpy(count).tolist()]
    if shape_info is None:
        print(f"[{', '.join(cells)}]")
    else:
        room = math.prod(shape_info._shape)
        print(_nested((cells + ["-"] * (room - count))[:room], shape_info._shape))


@api(cpp="DumpAccChkPoint", task=Task.DEBUGGING, template=("T",))
def dump_acc_chk_point(tensor: Tensor, index: int, count_off: int, dump_size: int) -> None:
    """`dump_tensor` from `count_off` elements in."""
    operand_type(tensor, "DumpAccChkPoint: tensor")
    dump_tensor(tensor[count_off:], index, dump_size)


@api(cpp="PrintTimeStamp", task=Task.DEBUGGING)
def print_time_stamp(desc_id: int) -> None:
    """Print the system counter, labelled `desc_id`."""
    print(f"descId is {desc_id}, timeStamp is {system_cycle()}, on {inspection.here()}")


@api(cpp="MetricsProfStart", task=Task.DEBUGGING)
def metrics_prof_start() -> None:
    """A no-op. On the chip the profiler's window opens here; a report covers the whole launch."""


@api(cpp="MetricsProfStop", task=Task.DEBUGGING)
def metrics_prof_stop() -> None:
    """A no-op. On the chip the profiler's window closes here."""


def _stop(reason: str) -> NoReturn:
    core = current()
    core.flush()
    file, line = core.launch.sites.resolve(core.site())
    raise AssertionError(f"{reason} on {core.core_id} at {file}:{line}")


@api(cpp="Trap", task=Task.DEBUGGING)
def trap() -> NoReturn:
    """Stop the launch with an AssertionError, as a failed `assert` does."""
    _stop("Trap")


@api(cpp="ascendc_assert", task=Task.DEBUGGING, cpp_aliases=("ASCENDC_ASSERT",))
def ascendc_assert(expr: Any, fmt: str = "", *params: Any) -> None:
    """Unless `expr` holds, stop the launch with an AssertionError that has the formatted message."""
    if not expr:
        _stop(f"assertion failed: {_formatted(fmt, params).strip()}" if fmt else "assertion failed")
