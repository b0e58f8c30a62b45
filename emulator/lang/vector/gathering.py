"""The calls that pick elements by offsets or by a pattern of bits."""

import itertools
from collections.abc import Mapping
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float16, uint16
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import MASKED, REPEATS, U8, U16
from ascemu.isa.instructions.vector.gather import VGATHER, VGATHERB, VREDUCE, VSCATTER, kept_by, pattern_sweeps
from ascemu.isa.instructions.vector.registers import KEPT_COUNT
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.plan import Field, Instruction
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.integers import UInt64
from ascemu.lang.overloads import bind
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.binary import add, mul
from ascemu.lang.vector.fill import brcb
from ascemu.lang.vector.forms import Mask, counted, mask_words, masked, params_of, vector_call
from ascemu.lang.vector.params import Braces, BrcbRepeatParams, GatherMaskMode, GatherMaskParams, GatherRepeatParams
from ascemu.lang.vector.routines import OneSite, barrier, read_register, scratch
from ascemu.lang.vector.with_scalar import adds

_BASE = Field("the base offset", (1 << 32) - 1)
_BLOCKS_IN_A_REPEAT = REPEAT_BYTES // BLOCK_BYTES


def _by_offsets(
    instruction: Instruction,
    dst: LocalTensor,
    src: LocalTensor,
    offsets: LocalTensor,
    base: int,
    given: Mapping[str, Any],
) -> None:
    with OneSite() as core:
        name, size = instruction.name, operand_type(dst, f"{instruction.name}: dst").dtype.sizeof()
        base = _BASE.checked(base, name)
        if base % size:
            raise Fault(
                "misaligned", f"{name}: the base offset is {base} bytes, not a multiple of the element's {size}"
            )
        if "count" not in given:
            stride = given["dst_rep_stride" if instruction is VGATHER else "src_rep_stride"]
            fields = (*masked(given["mask"], given["repeat_times"]), stride)
            core.issue(instruction, fields, dst, src, offsets, immediate=base)
        elif core.launch.spec.has(Feature.COUNT_FORMS_IN_HARDWARE):
            fields = counted(given["count"], BrcbRepeatParams)[: len(instruction.fields)]
            core.issue(instruction, fields, dst, src, offsets, immediate=base)
        else:
            _by_mask_forms(core, instruction, (dst, src, offsets), base, MASKED[0].checked(given["count"], name))


def _by_mask_forms(
    core: Core, instruction: Instruction, tensors: tuple[LocalTensor, LocalTensor, LocalTensor], base: int, count: int
) -> None:
    """The count form before the 950: a mask form for the whole repeats, and another for the rest."""
    dst, src, offsets = tensors
    lanes = REPEAT_BYTES // dst.dtype.sizeof()
    whole, rest = divmod(count, lanes)
    if whole > REPEATS.high:
        raise Fault(
            "field-range",
            f"{instruction.name}: a count of {count} is {whole} repeats, but the chip keeps only 8 bits of that; "
            f"split it into calls of at most {REPEATS.high * lanes} elements",
        )
    if whole > 1 and core.registers.counter_mode:
        core.warn(
            "mode-leak",
            f"{instruction.name} does not leave counter mode, so only the first of its {whole} whole repeats runs; "
            "call set_mask_norm() first",
        )
    if whole or not rest:
        fields = (*masked(lanes, whole, is_set_mask=whole > 0), _BLOCKS_IN_A_REPEAT)
        core.issue(instruction, fields, dst, src, offsets, immediate=base)
    if rest:
        done = whole * lanes
        operands = (dst[done], src) if instruction is VGATHER else (dst, src[done])
        core.issue(instruction, (*masked(rest, 1), _BLOCKS_IN_A_REPEAT), *operands, offsets[done], immediate=base)


# fmt: off
@overload
def gather(dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: int, count: int) -> None: ...
@overload
def gather(dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: int, mask: Mask, repeat_times: int,
           dst_rep_stride: int) -> None: ...
# fmt: on
@vector_call("Gather", Task.REARRANGING, keywords={"srcBaseAddr": "src_base", "srcBaseOffset": "src_base"})
def gather(
    dst: LocalTensor, src: LocalTensor, src_offset: LocalTensor, src_base: int, *args: Any, **named: Any
) -> None:
    """dst[i] = the element `src_base + src_offset[i]` bytes into src.

    Before the 950 the count form is limited to 255 repeats, and leaves the mask of its last one. Checked: that limit,
    types, the alignment and bounds of every offset, and that no element is read from where dst is written.
    """
    _by_offsets(VGATHER, dst, src, src_offset, src_base, bind(gather, args, named, skip=4))


# fmt: off
@overload
def scatter(dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: int, count: int) -> None: ...
@overload
def scatter(dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: int, mask: Mask, repeat_times: int,
            src_rep_stride: int) -> None: ...
# fmt: on
@vector_call("Scatter", Task.REARRANGING, keywords={"dstBaseAddr": "dst_base", "dstBaseOffset": "dst_base"})
def scatter(
    dst: LocalTensor, src: LocalTensor, dst_offset: LocalTensor, dst_base: int, *args: Any, **named: Any
) -> None:
    """The reverse of `gather`, which A2 lacks. Checked: as `gather`, and that no two offsets are equal."""
    _by_offsets(VSCATTER, dst, src, dst_offset, dst_base, bind(scatter, args, named, skip=4))


@vector_call("Gatherb", Task.REARRANGING, keywords={"src": "src0"})
def gatherb(
    dst: LocalTensor,
    src0: LocalTensor,
    offset: LocalTensor,
    repeat_times: int,
    repeat_params: GatherRepeatParams | Braces,
) -> None:
    """Copy the 32-byte block at each byte offset into src0, eight a repeat. It resets the mask.

    Checked: types, the alignment and bounds of every offset, and that no block is read from where dst is written.
    """
    core = current()
    core.registers.mask_low = core.registers.mask_high = ALL_LANES
    core.issue(VGATHERB, (repeat_times, *params_of(repeat_params, GatherRepeatParams).strides()), dst, src0, offset)


# fmt: off
@overload
def gather_mask(dst: LocalTensor, src0: LocalTensor, src1_pattern: LocalTensor, reduce_mode: bool, mask: int,
                params: GatherMaskParams | Braces, gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT
                ) -> UInt64: ...
@overload
@api(template=("T", "gather_mask_mode"), results=("rsvd_cnt",))
def gather_mask(dst: LocalTensor, src0: LocalTensor, src1_pattern: int, reduce_mode: bool, mask: int,
                params: GatherMaskParams | Braces, gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT
                ) -> UInt64: ...
# fmt: on
@vector_call(
    "GatherMask",
    Task.COMPARISON,
    ("T", "U", "gather_mask_mode"),
    keywords={"gatherMaskParams": "params", "mode": "gather_mask_mode"},
    results=("rsvd_cnt",),
    no_ops=("gather_mask_mode",),
)
def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: LocalTensor | int,
    reduce_mode: bool,
    mask: int,
    params: GatherMaskParams | Braces,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> UInt64:
    """Pack the elements of src0 that a pattern keeps into dst, and return how many.

    The pattern is a tensor of bits, or 1 and 2 for even and odd lanes, 3 to 6 for one of every four, or 7 for all.
    With `reduce_mode` each repeat has `mask` elements; without, 256 bytes. It leaves `mask` in the mask register, in
    normal mode. Checked: types, alignment, bounds, that `mask` is at least 1 where it counts, and that dst does not
    start within src0.
    """
    core, params = current(), params_of(params, GatherMaskParams)
    strides = (params.src0_repeat_stride, params.src1_repeat_stride)
    fields = (reduce_mode, mask, params.src0_block_stride, params.repeat_times, *strides)
    if isinstance(src1_pattern, LocalTensor):
        kept = read_register(core, KEPT_COUNT) if core.issue(VREDUCE, (0, *fields), dst, src0, src1_pattern) else 0
    else:
        core.issue(VREDUCE, (src1_pattern, *fields), dst, src0)
        sweeps = pattern_sweeps(core.launch.spec, src0.dtype, reduce_mode, int(mask), int(params.repeat_times))
        kept = kept_by(int(src1_pattern), sweeps)
    core.registers.mask_low, core.registers.mask_high, core.registers.counter_mode = int(mask), 0, False
    return kept


@vector_call("GetGatherMaskRemainCount", Task.COMPARISON, ())
def get_gather_mask_remain_count() -> int:
    """How many elements the last `gather_mask` kept."""
    return read_register(current(), KEPT_COUNT)


_BILINEAR = "BilinearInterpolation"
_BILINEAR_LIMITS = (Field("h_repeat", U8, 1), Field("v_repeat", U8, 1), Field("v_r_offset", U16 - 1, 128))


def _require_apart(sizes: Mapping[str, tuple[LocalTensor, int]]) -> None:
    """Refuse two sources, each given with the bytes that are read from its start, that share any."""
    for (first, (one, one_size)), (second, (other, other_size)) in itertools.combinations(sizes.items(), 2):
        if -other_size < other.get_phy_addr() - one.get_phy_addr() < one_size:
            raise Fault("overlap", f"{_BILINEAR}: {first} and {second} overlap; give each a buffer of its own")


def _require_distinct_rows(mask: Mask, block_stride: int, row_blocks: int, rows: int) -> None:
    low, high = mask_words(mask)
    lanes_in_a_block = BLOCK_BYTES // float16.sizeof()
    block_masks = [(high << 64 | low) >> lanes_in_a_block * block & 0xFFFF for block in range(_BLOCKS_IN_A_REPEAT)]
    for (first, one), (second, other) in itertools.combinations(enumerate(block_masks), 2):
        rows_apart, rest = divmod((second - first) * block_stride, row_blocks)
        if one & other and not rest and 0 < rows_apart < rows:
            raise Fault("overlap", f"{_BILINEAR}: the rows of dst overlap; raise v_r_offset or lower dst_blk_stride")


@vector_call(_BILINEAR, Task.ARITHMETIC, keywords={"vROffset": "v_r_offset"})
def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    h_repeat: int,
    repeat_mode: bool,
    dst_blk_stride: int,
    v_r_offset: int,
    v_repeat: int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """Gather blocks of src0, weight them by src1, and sum each `h_repeat` repeats into one of dst's `v_repeat` rows.

    With `repeat_mode` each block has a weight of its own; without, each repeat has. The temporary buffer takes 32 bytes
    for each block gathered and each weight. Checked: that size, types, the limits of the fields, the alignment and
    bounds of every offset, and that neither the sources nor the rows of dst overlap each other.
    """
    with OneSite() as core:
        if {operand_type(each, f"{_BILINEAR}: each tensor").dtype for each in (dst, src0, src1)} != {float16}:
            raise Fault("dtype", f"{_BILINEAR} takes float16 only")
        if not core.launch.spec.has(Feature.BILINEAR_INTERPOLATION):
            raise Fault("not-modelled", f"{_BILINEAR} is not modelled on {core.launch.arch.chips}")
        operand_type(shared_tmp_buffer, f"{_BILINEAR}: shared_tmp_buffer")
        operand_type(src0_offset, f"{_BILINEAR}: src0_offset")
        across, down, row_step = (
            limit.checked(value, _BILINEAR)
            for limit, value in zip(_BILINEAR_LIMITS, (h_repeat, v_repeat, v_r_offset), strict=True)
        )
        lanes, block, repeats = REPEAT_BYTES // 2, BLOCK_BYTES // 2, across * down
        if row_step % block:
            raise Fault("misaligned", f"{_BILINEAR}: v_r_offset is {row_step}, not a multiple of {block} elements")
        spreads = repeats if repeat_mode else -(-repeats // 8)
        # How much of src0 is read depends on the offsets, so only its first block is certain.
        read = {"src0": (src0, BLOCK_BYTES), "src0_offset": (src0_offset, 32 * repeats), "src1": (src1, 16 * spreads)}
        _require_apart(read)
        _require_distinct_rows(mask, dst_blk_stride, row_step // block, down)
        needed = (repeats + spreads) * REPEAT_BYTES
        values = scratch(core, _BILINEAR, shared_tmp_buffer, needed).reinterpret_cast(float16)
        weights = values[repeats * lanes]
        core.registers.counter_mode = False
        gatherb(values.reinterpret_cast(uint16), src0.reinterpret_cast(uint16), src0_offset, repeats, (1, 8))
        brcb(weights, src1, spreads, (1, 8))
        barrier(core)
        mul(values, weights, values, lanes, repeats, (1, 1, 1, 8, 8, 8) if repeat_mode else (1, 0, 1, 8, 1, 8))
        barrier(core)
        for row in range(down if across > 1 else 0):
            total = values[row * across * lanes]
            add(total, total[lanes], total, mask, across - 1, (1, 1, 1, 0, 8, 0))
        barrier(core)
        adds(dst, values, 0, mask, down, (dst_blk_stride, 1, row_step // block, 8 * across))
