"""What the vector operators share: sizes, the usual tiling options, and copies of any length."""

from __future__ import annotations

from typing import Any

import numpy as np

import ascemu
from ascemu import asc, ops
from ascemu.kernels.ragged import BLOCK as BLOCK
from ascemu.kernels.ragged import load_rows, store_rows

__ascemu_helpers__ = True  # reports and diagnostics name the line that called these

REPEAT = 256  # bytes that a vector instruction handles in one repeat
LINE = 512  # bytes: cores that split GM at multiples of this never queue for one cache line
MAX_REPEATS = 255
FLOATS = ("float32", "float16", "bfloat16")
_WORTH_A_CORE = 8192  # bytes: each further core lengthens the launch, so it should have at least this much to do
# Default tiles stop growing at these sizes of memory. Larger tiles save no more fixed costs than they lose in filling
# and draining the pipeline. A tile that is asked for may use all that the chip has.
_ENOUGH_BYTES = {"ub": 192 << 10, "l1": 512 << 10, "l0a": 64 << 10, "l0b": 64 << 10, "l0c": 128 << 10}
_UB_SLACK = 4096  # bytes that go to rounding and staggering the buffers
_UB_SLACK_FOR_BLOCKS = 16 << 10  # on the 310P also to ragged copies, and to the 8 KiB that Brcb overwrites


def _core_counts(chip: ops.Chip) -> list[int]:
    return sorted({max(1, chip.vector_cores // share) for share in (8, 4, 2, 1)})


BUFFERS = ops.Option("buffers", (1, 2), "buffers in each queue; with 2, copies overlap compute")
CORES = ops.Option("cores", _core_counts, "vector cores to spread the work over")
BUFFERING = {"single_buffer": {"buffers": 1}, "double_buffer": {"buffers": 2}}


def ceil_div(value: int, divisor: int) -> int:
    return (value + divisor - 1) // divisor


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def round_down(value: int, unit: int) -> int:
    return value - value % unit


def capacity(chip: ops.Chip, memory: str) -> int:
    return int(chip[f"memory.{memory}_bytes"])


def useful_capacity(chip: ops.Chip, memory: str) -> int:
    """The bytes of an on-chip memory that are worth filling."""
    return min(capacity(chip, memory), _ENOUGH_BYTES[memory])


def ub_budget(chip: ops.Chip) -> int:
    """The bytes of UB that a default tiling plans with."""
    return min(useful_capacity(chip, "ub") - _UB_SLACK, ub_limit(chip))


def ub_limit(chip: ops.Chip) -> int:
    """The most bytes of UB that a tiling can plan with."""
    return capacity(chip, "ub") - (_UB_SLACK if chip.has("padded_copy") else _UB_SLACK_FOR_BLOCKS)


def cores_for(chip: ops.Chip, nbytes: int) -> int:
    """How many vector cores are worth starting for this many bytes."""
    return max(1, min(chip.vector_cores, nbytes // _WORTH_A_CORE))


def cores_to_write(chip: ops.Chip, cores: int, length: int, piece: int, itemsize: int) -> int:
    """How many of `cores` may write rows of `length` elements in pieces. Scalar stores need them all on one."""
    shortest = min(piece, length % max(piece, 1) or piece)
    by_scalars = shortest * itemsize < BLOCK or (itemsize == 1 and (length % BLOCK or piece % BLOCK))
    return min(cores, 1) if by_scalars and not chip.has("padded_copy") else cores


def chip_has(feature: str) -> bool:
    """In a kernel, what C++ would test with the preprocessor."""
    return ascemu.current_device().chip.has(feature)


def require_types(chip: ops.Chip, *tensors: ops.TensorSpec) -> None:
    lacks = any(tensor.dtype.name == "bfloat16" for tensor in tensors) and not chip.has("bfloat16")
    ops.require(not lacks, f"the {chip.name} has no bfloat16; use float16 or float32")


def my_share(items: int, unit: int = 1) -> range:
    """This core's part of `range(items)`. The parts start on multiples of `unit`, and differ by one unit at most."""
    block, blocks, units = asc.get_block_idx(), asc.get_block_num(), ceil_div(items, unit)
    return range(units * block // blocks * unit, min(items, units * (block + 1) // blocks * unit))


def global_tensor(address: asc.GlobalAddress, offset: int = 0) -> asc.GlobalTensor:
    """GM from `offset` elements on. The offset is taken in 64 bits, since a tensor may pass 2**31 elements."""
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address + asc.int64(offset))
    return tensor


def new_queue(pipe: asc.TPipe, position: asc.TPosition, buffers: int, nbytes: int) -> asc.TQue:
    queue = asc.TQue(position, 1)
    pipe.init_buffer(queue, buffers, nbytes)
    return queue


def scratch(pipe: asc.TPipe, dtype: asc.DataType, count: int) -> asc.LocalTensor:
    """UB for `count` elements, which only the vector unit will use."""
    buffer = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(buffer, count * dtype.sizeof())
    return buffer.get(dtype)


def staggered(pipe: asc.TPipe, count: int, dtype: asc.DataType = asc.float32) -> asc.LocalTensor:
    """Scratch that ends half-way round UB's 16 bank groups, so that it and the next can be read at once."""
    return scratch(pipe, dtype, (round_up(count * dtype.sizeof(), 2 * REPEAT) + REPEAT) // dtype.sizeof())


def padded(count: int, dtype: asc.DataType) -> int:
    """The elements that `count` take up in UB, where a row is whole blocks."""
    return round_up(count, BLOCK // dtype.sizeof())


def copy_exact(dst: Any, src: Any, count: int) -> None:
    """Copy `count` elements between GM and UB. `data_copy` would drop a last, partial block."""
    copy_rows(dst, src, 1, count, count)


def copy_rows(dst: Any, src: Any, rows: int, columns: int, gm_pitch: int, ub_pitch: int = 0) -> None:
    """Copy a rectangle between GM and UB. In UB its rows are whole blocks: `ub_pitch` elements, or the fewest."""
    size = src.dtype.sizeof()
    gm_gap = (gm_pitch - columns) * size if rows > 1 else 0
    ub_gap = (ub_pitch - columns) * size // BLOCK if ub_pitch else 0
    length = columns * size
    if not gm_gap and not ub_gap and length % BLOCK == 0:
        asc.data_copy(dst, src, rows * columns)
    elif not chip_has("padded_copy"):
        ub_pitch, gm_pitch = ub_pitch or padded(columns, src.dtype), max(gm_pitch, columns)
        if isinstance(src, asc.GlobalTensor):
            load_rows(dst, ub_pitch, src, gm_pitch, rows, columns)
        else:
            store_rows(dst, gm_pitch, src, ub_pitch, rows, columns)
    elif isinstance(src, asc.GlobalTensor):
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, length, gm_gap, ub_gap), asc.DataCopyPadExtParams())
    else:
        asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, length, ub_gap, gm_gap))


def convert(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    """Copy within UB, to or from float32, rounding to nearest even."""
    if dst.dtype is src.dtype:
        asc.muls(dst, src, 1, count)
    else:
        # CAST_NONE rounds to nearest even too, and is the 310P's only such mode; bfloat16 lacks it.
        asc.cast(dst, src, asc.RoundMode.CAST_RINT if dst.dtype is asc.bfloat16 else asc.RoundMode.CAST_NONE, count)


def carve(workspace: Any, offset: int, spec: ops.TensorSpec) -> Any:
    """On the host: the tensor that starts `offset` bytes into the workspace."""
    if isinstance(workspace, np.ndarray):
        return workspace[offset : offset + spec.nbytes].view(spec.dtype).reshape(spec.shape)
    return ascemu.placeholder(spec.shape, spec.dtype)


def require_within_limit(instructions: int) -> None:
    """Refuse at once a tiling that needs at least this many instructions, if the launch would be stopped for them."""
    limit = ascemu.current_device().limits.instructions
    ops.require(
        instructions <= limit,
        f"this tiling needs at least {instructions:,} instructions, but the limit is {limit:,}; use larger tiles, "
        "or raise it with --limit instructions=N or Device(limits=Limits(instructions=N))",
    )


def axis_number(axis: int, rank: int, name: str = "axis") -> int:
    """An axis of x, counted from the front."""
    ops.require(-rank <= axis < rank, f"{name} is {axis}, but x has {rank} axes")
    return axis % rank


def require_same_shape(**tensors: ops.TensorSpec) -> None:
    shapes = " and ".join(f"{name} has shape {list(tensor.shape)}" for name, tensor in tensors.items())
    first, *others = tensors.values()
    same = all(tensor.shape == first.shape for tensor in others)
    ops.require(same, f"{shapes}, but they must be equal", ops.Status.ACL_ERROR_OP_INPUT_NOT_MATCH)


def largest(array: np.ndarray) -> float:
    """The largest finite magnitude. A sum's rounding error follows the size of its terms, so tolerances scale by it."""
    magnitudes = np.abs(array.astype(np.result_type(np.float32, array.dtype), copy=False))
    return float(magnitudes.max(initial=0, where=np.isfinite(magnitudes)))


def float32_tolerance(dtype: np.dtype[Any], scale: float) -> ops.Tolerance:
    """For a result that is computed in float32 from terms of size `scale`, then rounded once to `dtype`."""
    last_place = {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(dtype.name, 0)
    return ops.Tolerance(rtol=last_place + 1e-5, atol=2e-6 * scale + (2.0**-24 if dtype.name == "float16" else 1e-37))
