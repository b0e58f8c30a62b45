"""The calls that change a tensor's type, and the scale that some of them multiply by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float16, float32, int8, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.instructions.vector.arithmetic import VADD, VMAXS, VMULS
from ascemu.isa.instructions.vector.conversion import VADDDEQRELU, VCONV, VCONV_DEQ, VTRUNC
from ascemu.isa.instructions.vector.numerics import RoundMode
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, CoreKind
from ascemu.isa.plan import Instruction
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.pipe import require_ub_scratch
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.forms import (
    ONE_TYPE,
    TWO_TYPES,
    TWO_TYPES_MASKED,
    Fields,
    Mask,
    Scalar,
    bound_lanes,
    counted,
    lanes,
    params_of,
    vector_call,
)
from ascemu.lang.vector.params import (
    BinaryRepeatParams,
    BinaryStrides,
    Braces,
    UnaryRepeatParams,
    UnaryStrides,
    VdeqInfo,
)
from ascemu.lang.vector.routines import OneSite, barrier, library_scratch

_VDEQ_ENTRIES = 16
_OFFSET_BIT, _SIGN_MODE_BIT = 37, 46  # in a quantisation word, whose low half is a float32 scale
_PRESCALE = 2.0**17  # AddDeqRelu divides its sum by this before it scales it, and multiplies by it after


class _ScaleKind(Enum):
    """What the dequantisation register holds, named by the arguments of `set_deq_scale` that put it there."""

    HALF = "scale"
    WORD = "scale, offset, sign_mode"
    TABLE = "vdeq, vdeq_info"


@dataclass
class _DeqRegister:
    kind: _ScaleKind | None = None
    table: LocalTensor | None = None
    sign_modes: Sequence[bool] = ()


def _quantisation_word(scale: float, offset: int, sign_mode: bool) -> int:
    nine_bits = whole_number(offset, "offset") & 0x1FF
    return float32.encode(scale) | nine_bits << _OFFSET_BIT | bool(sign_mode) << _SIGN_MODE_BIT


def _write_table(vdeq: LocalTensor, info: VdeqInfo) -> None:
    if operand_type(vdeq, "SetDeqScale: vdeq").dtype is not uint64:
        raise Fault("dtype", f"SetDeqScale: vdeq must be a uint64 LocalTensor, not {vdeq!r}")
    if {len(info.scale), len(info.offset), len(info.sign_mode)} != {_VDEQ_ENTRIES}:
        raise Fault("dtype", f"SetDeqScale: a VdeqInfo holds {_VDEQ_ENTRIES} scales, offsets and sign modes")
    for index, entry in enumerate(zip(info.scale, info.offset, info.sign_mode, strict=True)):
        vdeq.set_value(index, _quantisation_word(*entry))


@overload
def set_deq_scale(scale: Scalar) -> None: ...
@overload
def set_deq_scale(scale: Scalar, offset: int, sign_mode: bool) -> None: ...
@overload
@api(template=ONE_TYPE)
def set_deq_scale(vdeq: LocalTensor, vdeq_info: VdeqInfo | Braces) -> None: ...
@vector_call("SetDeqScale", Task.CONVERSION, ())
def set_deq_scale(*args: Any, **named: Any) -> None:
    """Set the dequantisation register: a lone scale for int32 to float16, and the other forms for int16 to 8 bits.

    The last form writes its 16 entries to `vdeq`. Checked: that tensor's type and size.
    """
    core, given = current(), bind(set_deq_scale, args, named)
    register = core.state(_DeqRegister)
    if "vdeq" in given:
        info = params_of(given["vdeq_info"], VdeqInfo)
        _write_table(given["vdeq"], info)
        register.kind, register.table, register.sign_modes = _ScaleKind.TABLE, given["vdeq"][0], tuple(info.sign_mode)
        core.registers.deq_scale = None
    elif "offset" in given:
        register.kind, register.sign_modes = _ScaleKind.WORD, (given["sign_mode"],)
        core.registers.deq_scale = _quantisation_word(given["scale"], given["offset"], given["sign_mode"])
    else:
        register.kind = _ScaleKind.HALF
        core.registers.deq_scale = float16.encode(given["scale"])
    core.issue(SET_REGISTER)


def _scale_bits(core: Core, name: str, kind: _ScaleKind) -> int:
    """The register's bits, for an instruction that reads them as this kind of scale."""
    held = core.state(_DeqRegister).kind
    if held is None:
        raise Fault("uninitialized", f"{name} reads a scale that was never set; call set_deq_scale({kind.value}) first")
    if held is not kind:
        raise Fault(
            "dtype", f"{name} needs set_deq_scale({kind.value}), but the last call was set_deq_scale({held.value})"
        )
    return core.registers.deq_scale or 0


# fmt: off
@overload
@api(template=TWO_TYPES)
def cast(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, count: int) -> None: ...
@overload
def cast(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, mask: Mask, repeat_times: int,
         repeat_params: UnaryStrides, is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("Cast", Task.CONVERSION, TWO_TYPES_MASKED)
def cast(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, *args: Any, **named: Any) -> None:
    """dst = src in dst's type. The wider type sets the lanes in a repeat.

    From int32 to float16 it multiplies by `set_deq_scale(scale)`, and `round_mode` is a no-op. Checked: the pair of
    types and its mode, alignment, bounds, overlap, that int4 lanes come in pairs, and that such a scale is set.
    """
    core, fields = current(), lanes(cast, UnaryRepeatParams, args, named)
    scales = operand_type(src, "Cast: src").dtype is int32 and operand_type(dst, "Cast: dst").dtype is float16
    scale = _scale_bits(core, "Cast from int32 to float16", _ScaleKind.HALF) if scales else 0
    core.issue(VCONV, (*fields, round_mode), dst, src, immediate=scale)


@vector_call("Truncate", Task.CONVERSION, ("T", "round_mode"))
def truncate(dst: LocalTensor, src: LocalTensor, count: int, round_mode: RoundMode = RoundMode.CAST_TRUNC) -> None:
    """dst = src rounded to an integer, in the same type. Only on the 950. Checked: as `cast`."""
    current().issue(VTRUNC, (*counted(count, UnaryRepeatParams), round_mode), dst, src)


# fmt: off
@overload
@api(template=("T", "U", "is_vec_deq", "half_block"))
def cast_dequant(dst: LocalTensor, src: LocalTensor, count: int, is_vec_deq: bool = True,
                 half_block: bool = True) -> None: ...
@overload
def cast_dequant(dst: LocalTensor, src: LocalTensor, mask: Mask, repeat_times: int, repeat_params: UnaryStrides,
                 is_set_mask: bool = True, is_vec_deq: bool = True, half_block: bool = True) -> None: ...
# fmt: on
@vector_call("CastDequant", Task.CONVERSION, (*TWO_TYPES_MASKED, "is_vec_deq", "half_block"), cpp_aliases=("CastDeq",))
def cast_dequant(dst: LocalTensor, src: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = src × scale + offset, by `set_deq_scale`. `half_block` puts 8-bit results in each block's second half.

    From int32, `is_vec_deq` and `half_block` are no-ops. Checked: types, alignment, bounds, overlap, that the matching
    form of `set_deq_scale` came last, and that its `sign_mode` is true for int8 and false for uint8.
    """
    core, given = current(), bind(cast_dequant, args, named, skip=2)
    fields = (*bound_lanes(given, UnaryRepeatParams), given["half_block"])
    if operand_type(src, "CastDequant: src").dtype is int32:
        core.issue(VCONV_DEQ, fields, dst, src, immediate=_scale_bits(core, "CastDequant from int32", _ScaleKind.HALF))
        return
    by_table = bool(given["is_vec_deq"])
    kind = _ScaleKind.TABLE if by_table else _ScaleKind.WORD
    bits, register = _scale_bits(core, f"CastDequant with is_vec_deq={by_table}", kind), core.state(_DeqRegister)
    target = operand_type(dst, "CastDequant: dst").dtype
    if target.bits == 8 and any(bool(sign_mode) != (target is int8) for sign_mode in register.sign_modes):
        raise Fault("dtype", f"CastDequant to {target.name} needs sign_mode={target is int8} in set_deq_scale")
    if by_table:
        core.issue(VCONV_DEQ, fields, dst, src, register.table)
    else:
        core.issue(VCONV_DEQ, fields, dst, src, immediate=bits)


cast_deq = cast_dequant


def _deq_relu_part(
    core: Core, tensors: Sequence[LocalTensor], lanes_fields: Fields, strides: BinaryRepeatParams, scale: float
) -> None:
    """As much of AddDeqRelu as the library's scratch holds. The floats go to src0 and the halves to src1."""
    dst, src0, src1 = tensors
    sums, floats, halves = (
        library_scratch(core, "AddDeqRelu", int32),
        src0.reinterpret_cast(float32),
        src1.reinterpret_cast(float16),
    )
    adding = BinaryRepeatParams(
        1, strides.src0_blk_stride, strides.src1_blk_stride, 8, strides.src0_rep_stride, strides.src1_rep_stride
    )
    adjacent = (*lanes_fields, *UnaryRepeatParams().strides())
    narrowing = (*lanes_fields, *UnaryRepeatParams(dst_rep_stride=4).strides())
    storing = (*lanes_fields, *UnaryRepeatParams(strides.dst_blk_stride, 1, strides.dst_rep_stride, 4).strides())

    def step(instruction: Instruction, fields: Fields, target: LocalTensor, source: LocalTensor, bits: int = 0) -> None:
        core.issue(instruction, fields, target, source, immediate=bits)
        barrier(core)

    core.issue(VADD, (*lanes_fields, *adding.strides()), sums, src0, src1)
    barrier(core)
    step(VCONV, (*adjacent, RoundMode.CAST_NONE), floats, sums)
    for factor in (1 / _PRESCALE, scale, _PRESCALE):
        step(VMULS, adjacent, floats, floats, float32.encode(factor))
    step(VCONV, (*narrowing, RoundMode.CAST_NONE), halves, floats)
    step(VMAXS, storing, dst, halves)


def _deq_relu_in_sources(core: Core, tensors: Sequence[LocalTensor], given: Mapping[str, Any], scale: float) -> None:
    """A2's AddDeqRelu, a routine that works through its operands in parts."""
    fields = bound_lanes(given, BinaryRepeatParams)
    VADDDEQRELU.decode(
        tuple(operand_type(each, "AddDeqRelu: each tensor") for each in tensors), fields, core.launch.arch
    )
    count, saturation, masking, mask_low, _, repeats = fields[:6]
    part_bytes = core.launch.spec.ub_scratch_bytes
    if "count" in given:
        part = part_bytes // int32.sizeof()
        for start in range(0, int(count), part):
            lanes_fields = (min(part, count - start), *fields[1:6])
            _deq_relu_part(core, [tensor[start] for tensor in tensors], lanes_fields, BinaryRepeatParams(), scale)
        return
    if core.registers.counter_mode:
        raise Fault(
            "not-modelled", "AddDeqRelu changes the mask mode as it runs; call set_mask_norm(), or pass a count"
        )
    strides, part = params_of(given["repeat_params"], BinaryRepeatParams), part_bytes // REPEAT_BYTES
    steps = (strides.dst_rep_stride, strides.src0_rep_stride, strides.src1_rep_stride)
    for first in range(0, int(repeats), part):
        views = [_blocks_on(tensor, first * step) for tensor, step in zip(tensors, steps, strict=True)]
        _deq_relu_part(core, views, (0, saturation, masking, mask_low, 0, min(part, repeats - first)), strides, scale)


def _blocks_on(tensor: LocalTensor, blocks: int) -> LocalTensor:
    return tensor[blocks * BLOCK_BYTES // tensor.dtype.sizeof()]


# fmt: off
@overload
def add_deq_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int,
                 is_set_mask: bool = True) -> None: ...
@overload
def add_deq_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, mask: Mask, repeat_times: int,
                 repeat_params: BinaryStrides, is_set_mask: bool = True) -> None: ...
# fmt: on
@vector_call("AddDeqRelu", Task.CONVERSION, TWO_TYPES_MASKED)
def add_deq_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **named: Any) -> None:
    """dst = relu((src0 + src1) × the `set_deq_scale` value), from int32 to float16.

    On A2 it overwrites both sources, and the scratch at the top of UB. Checked: types, alignment, bounds, overlap,
    that the scale is set, and that no buffer lies in the scratch.
    """
    given = bind(add_deq_relu, args, named, skip=3)
    with OneSite() as core:
        require_ub_scratch(core, "AddDeqRelu")
        bits = _scale_bits(core, "AddDeqRelu", _ScaleKind.HALF)
        if core.launch.spec.has(Feature.DEQ_RELU_IN_SOURCES) and core.core_id.kind is not CoreKind.AIC:
            _deq_relu_in_sources(core, (dst, src0, src1), given, float16.decode(bits))
        else:
            core.issue(VADDDEQRELU, bound_lanes(given, BinaryRepeatParams), dst, src0, src1, immediate=bits)
