"""The registers in which reductions and merges leave results. Each is defined only after certain calls."""

from dataclasses import dataclass
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import registers
from ascemu.isa.instructions.vector.sort import LISTS
from ascemu.isa.machine import CoreKind
from ascemu.lang.api import Task
from ascemu.lang.core import Core, current
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import vector_call
from ascemu.lang.vector.routines import read_register


@dataclass
class Results:
    """The type of what each register holds, or None while that is undefined."""

    total: DType | None = None
    extreme: DType | None = None
    merged_counts: bool = False


def note_extreme(core: Core, src: LocalTensor, block_stride: int, repeat_stride: int, repeats: int) -> None:
    """A maximum or minimum has run. The register is defined if it ran over contiguous data, in normal mode."""
    is_defined = block_stride == 1 and (repeat_stride == 8 or repeats == 1) and not core.registers.counter_mode
    core.state(Results).extreme = src._type.dtype if is_defined else None


def _require_held(core: Core, name: str, dtype: Any, held: DType | None, after: str) -> DType:
    wanted = as_dtype(dtype)
    if wanted.name not in ("float16", "float32"):
        raise Fault("dtype", f"{name} has no {wanted.name} form; it takes float16, float32")
    if held is None:
        raise Fault("uninitialized", f"{name} reads a register that is defined only after {after}")
    if held is not wanted and core.core_id.kind is not CoreKind.AIC:
        raise Fault("dtype", f"{name} reads {wanted.name}, but the last reduction was of {held.name}")
    return wanted


@vector_call("GetReduceRepeatSumSpr", Task.REDUCTION, ("dtype",), cpp_aliases=("GetAccVal",))
def get_reduce_repeat_sum_spr(dtype: DType) -> Any:
    """The result of the last count-form `reduce_sum`. Checked: that there was one, of this type."""
    core, name = current(), "GetReduceRepeatSumSpr"
    core.launch.spec.require(Feature.SUM_REGISTER, name)
    dtype = _require_held(core, name, dtype, core.state(Results).total, "the count form of ReduceSum")
    return dtype.decode(read_register(core, registers.SUM))


@vector_call(
    "GetReduceRepeatMaxMinSpr",
    Task.REDUCTION,
    ("dtype",),
    cpp_aliases=("GetReduceMaxMinCount",),
    results=("max_min_value", "max_min_index"),
)
def get_reduce_repeat_max_min_spr(dtype: DType) -> tuple[float, int]:
    """The value and index, over all its repeats, that the last maximum or minimum found.

    After `reduce_max` and `reduce_min` the index is that of their last step. Checked: that the reduction was of this
    type, of contiguous data, and not in counter mode.
    """
    core, name = current(), "GetReduceRepeatMaxMinSpr"
    core.launch.spec.require(Feature.EXTREME_REGISTER, name)
    after = "a maximum or minimum with src_blk_stride=1 and src_rep_stride=8, in normal mask mode"
    dtype = _require_held(core, name, dtype, core.state(Results).extreme, after)
    return dtype.decode(read_register(core, registers.EXTREME)), read_register(core, registers.EXTREME + 8)


get_acc_val = get_reduce_repeat_sum_spr
get_reduce_max_min_count = get_reduce_repeat_max_min_spr


@vector_call("GetMrgSortResult", Task.SORTING, (), results=tuple(f"mrg_sort_list{n + 1}" for n in range(LISTS)))
def get_mrg_sort_result() -> tuple[int, int, int, int]:
    """How many records each of the four lists gave to the last merge. Checked: that it was one that can suspend."""
    core = current()
    if not core.state(Results).merged_counts:
        raise Fault("uninitialized", "GetMrgSortResult is defined only after a MrgSort with if_exhausted_suspension")
    first, second, third, fourth = (read_register(core, registers.MERGED_COUNTS + 8 * n) for n in range(LISTS))
    return first, second, third, fourth
