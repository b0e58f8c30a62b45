"""A short program for each instruction, and what it does to small numbers.

The example comes from the declaration: its first usual type, operands in UB, and one repeat. Only the instructions
that need other memories or fields are listed here.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.assembly import encoding
from ascemu.assembly.syntax import Address, Statement, parse
from ascemu.chips import Chip, chip_names, load_chip
from ascemu.isa.dtypes import DType, float16
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import Instruction
from ascemu.workbench.machine import Machine
from ascemu.workbench.program import assemble, kind_of_core

_OPERAND_BYTES = 0x1000
_SHOWN = 8  # elements of each operand
_ACTIVE_LANES = 4
_SCALAR = 2
_DESTINATIONS = ("dst", "dst0", "dst1")

NEED_TWO_CORES = ("mov_l1_to_ub",)  # so a Machine cannot run them

_FIELDS = {
    **dict.fromkeys(("vcmp", "vcmpv", "vcmpvs"), "cmp_mode=LT"),
    **dict.fromkeys(("vmrgsort", "vmrgsort4"), "element_lengths=[1,1,1,1] valid_bit=15 repeat=1"),
    **dict.fromkeys(("vconcat", "vextract"), "mode_number=0 repeat=1"),
    **dict.fromkeys(("vintlv", "vdintlv", "vmull"), "count=64"),
    **dict.fromkeys(("vbrcb", "vgatherb", "vrpsort16"), "repeat=1"),
    **dict.fromkeys(("clz", "sflbits"), "5"),
    **dict.fromkeys(("bcnt", "sff"), "12 count_value=1"),
    "vsel": "sel_mode=VSEL_TENSOR_TENSOR_MODE",
    "vtrunc": "round_mode=CAST_FLOOR count=4",
    **dict.fromkeys(("vshlv", "vshrv"), "count=4"),
    "vpadding": "pad_mode=0 pad_side=0",
    "vtranspose_image": "n_size=1 c_size=2 h_size=4 w_size=4 to_nhwc=1",
    "conv": "2.5 dtype=int32 round_mode=CAST_CEIL",
    "conv_bf162f32": "2.5",
    "conv_f322bf16": "2.501",
    "pipe_barrier": "V",
    **dict.fromkeys(("nop", "preload"), "1"),
    **dict.fromkeys(("vshl", "vshr"), "shift=1"),
    "vadddeqrelu": "deq_bits=0x3c00",
    "scalar": "cycles=10",
}
_PROGRAMS = {
    **{f"atomic_{name}": f"atomic_{name}.u32 gm[0] 5" for name in ("add", "max", "min", "exch")},
    **{f"set_atomic_{name}": f"set_atomic_{name}.f32\nset_atomic_none" for name in ("add", "max", "min", "type")},
    **dict.fromkeys(("set_flag", "wait_flag"), "set_flag MTE2_V 0\nwait_flag MTE2_V 0"),
    **dict.fromkeys(("set_cross_core", "wait_cross_core"), "set_cross_core 8 mode_id=0 pipe=MTE3\nwait_cross_core 8"),
    **dict.fromkeys(("mutex_lock", "mutex_unlock"), "mutex_lock pipe=V id=0\nmutex_unlock pipe=V id=0"),
    "wait_cross_core_pipe": "set_cross_core 8 mode_id=0 pipe=MTE3\nwait_cross_core_pipe 8 mode_id=0 pipe=V",
    "mov_nddma": "mov_nddma.f16 ub[0], gm[0] loop_src_stride=[1,4] loop_dst_stride=[2,1] loop_size=[4,2]",
    "mov_dn2nz": (
        "mov_dn2nz.f16 l1[0], gm[0] dn_num=1 n_value=2 d_value=4 src_d_value=2 dst_nz_c0_stride=2 dst_nz_n_stride=1"
    ),
    "mov_nd2nz_small": "mov_nd2nz_small.f16 l1[0], gm[0] nd_num=1 n_value=2 d_value=3 src_d_value=3 enable_small_c0=1",
    "mov_pad_in_v2": "mov_pad_in_v2.f16 ub[0], gm[0] block_count=2 block_len=6 src_stride=2 mode=Compact",
    "mov_pad_out_v2": "mov_pad_out_v2.f16 gm[0], ub[0] block_count=2 block_len=6 dst_stride=2 mode=Compact",
    "atomic_cas": "atomic_cas.u32 gm[0] 1 5",
    "broadcast_ub_to_l0c": "broadcast_ub_to_l0c.f16 l0c[0], ub[0] block_count=1 block_len=1 src_gap=0 dst_gap=0",
    "copy_l0c_to_ub": "copy_l0c_to_ub.f32 ub[0], l0c[0] block_count=1 block_len=1 block_mode=BLOCK_MODE_MATRIX",
    "load2d_transpose_v2": "load2d_transpose_v2.f16 l0b[0], l1[0] repeat=1 src_stride=1 src_frac_gap=0",
    "load2d_v2": "load2d_v2.f16 l0a[0], l1[0] m_step=1 k_step=1 src_stride=1 dst_stride=1",
    "mov_l1_to_ub": "mov_l1_to_ub.f16 ub[0], l1[0] count=16",
    "copy_l1_to_bt": "copy_l1_to_bt.f32 bt[0], l1[0] block_count=1 block_len=1",
    "copy_l1_to_fb": "copy_l1_to_fb.u64 fb[0], l1[0] block_count=1 block_len=1",
    "dc_preload": "dc_preload.u64 gm[0] 0",
    "dcci": "dcci.f16 gm[0]",
    "fill_cube": "fill_cube.f16 l1[0] repeat=1 block_num=1 init_value=2",
    "fixpipe": "fixpipe.f32 gm[0], l0c[0] n_size=16 m_size=16 src_stride=16 dst_stride=16",
    "load2d": "load2d.f16 l0a[0], l1[0] repeat=1 src_stride=1",
    "load2d_transpose": "load2d_transpose.f16 l0b[0], l1[0] repeat=1 src_stride=1",
    "load3d": (
        "load3d.f16 l0a[0], l1[0] l1_h=4 l1_w=4 channel_size=16 k_extension=16 m_extension=16 "
        "stride_w=1 stride_h=1 filter_w=1 filter_h=1"
    ),
    "mmad": "mmad.f16 l0c[0], l0a[0], l0b[0] m=16 n=16 k=16",
    "mov": "mov.f16 ub[0], gm[0] count=16",
    "mov_bursts": "mov_bursts.u64 ub[0], gm[0] block_count=2 block_len=1 src_stride=1",
    "mov_nd2nz": (
        "mov_nd2nz.f16 l1[0], gm[0] nd_num=1 n_value=16 d_value=32 src_d_value=32 dst_nz_c0_stride=16 dst_nz_n_stride=1"
    ),
    "mov_nz2nd": "mov_nz2nd.f16 gm[0], ub[0] nd_num=1 n_value=16 d_value=32 src_n_stride=16 dst_d_stride=32",
    "mov_pad_in": "mov_pad_in.f16 ub[0], gm[0] block_len=6 is_pad=True right_padding=2 padding_value=-1",
    "mov_pad_out": "mov_pad_out.f16 gm[0], ub[0] block_len=6",
    "set_mov_pad_val": "set_mov_pad_val.f16 2",
    "spoil": "spoil.u8 ub[0] bytes=32",
    "st_atomic_cfg": "st_atomic_cfg ATOMIC_F32 ATOMIC_SUM",
    "reduce_result": "reduce_result.f16 ub[0], ub[0x1000] with_index=0 repeat_elements=128 starts=[0] lengths=[1]",
    "vbitsort": "vbitsort.f16.f16.u32 ub[0], ub[0x1000], ub[0x2000] repeat=1",
    "vconv": "vconv.f32.f16 ub[0], ub[0x1000] count=4 round_mode=CAST_NONE",
    "vconv_deq": "vconv_deq.i8.i16 ub[0], ub[0x1000] count=4 deq_bits=0x3f800000",
    "vnchwconv": (
        f"vnchwconv.f16 ub[0], ub[0x1000] repeat=1 dst_list={[*range(0, 512, 32)]} src_list={[*range(0, 512, 32)]}"
    ),
    "vreducev2": "vreducev2.f16 ub[0], ub[0x1000] src1_pattern=1 repeat=1 src0_block_stride=1 src0_repeat_stride=8",
}


def program_of(instruction: Instruction, types: tuple[DType, ...] = ()) -> list[Statement]:
    """`types` take the place of the example's own."""
    name = instruction.mnemonic
    if name in _PROGRAMS or name in _FIELDS:
        lines = _PROGRAMS.get(name) or f"{name} {_FIELDS[name]}"
        program = [each for each in map(parse, lines.splitlines()) if each]
    else:
        program = [Statement(name)]
    if name not in _PROGRAMS and instruction.apis:
        program = [_completed(instruction, program[0])]
    return [dataclasses.replace(each, types=types) if types and each.types else each for each in program]


def _completed(instruction: Instruction, statement: Statement) -> Statement:
    count, keywords = len(instruction.operands), dict(statement.keywords)
    signatures = instruction.dtypes[chip_for(instruction).arch]
    signature = next((each for each in signatures if float16 in each), signatures[0] if signatures else (float16,))
    if instruction.typed is not None:
        signature = signature[-1:]
    elif len(set(signature)) > 1:
        signature += signature[-1:] * count
    if encoding.is_masked(instruction) and "count" not in keywords:
        keywords |= {"mask": _ACTIVE_LANES, "repeat": 1}
    if instruction.immediate is not None and instruction.immediate.operand is not None:
        keywords.setdefault(instruction.immediate.name, _SCALAR)
    operands = tuple(Address(Space.UB, index * _OPERAND_BYTES) for index in range(count))
    types = encoding.suffixes_for(instruction, encoding.operand_types(instruction, signature, count)) if count else ()
    return dataclasses.replace(statement, types=types, operands=operands, keywords=keywords)


def chip_for(instruction: Instruction) -> Chip:
    """The default chip, or else the first that has the instruction."""
    return next(chip for chip in (load_chip(), *map(load_chip, chip_names())) if chip.arch in instruction.dtypes)


def machine_for(program: list[Statement], chip: Chip) -> Machine:
    kind = kind_of_core(operand for each in program for operand in each.operands)
    machine = Machine(chip, core=kind.name, timing=False, checks=False)
    machine.load("\n".join(map(str, program)), "the example")
    return machine


def _inputs(name: str, count: int, element_bytes: int) -> NDArray[Any]:
    counting = np.arange(count) % 100 + 1
    falling = _SHOWN - np.arange(count) % _SHOWN
    if name.endswith("offset"):
        return (falling - 1) * (BLOCK_BYTES if name == "offset" else element_bytes)
    if name in _DESTINATIONS:
        return np.zeros(count)
    return np.full(count, 0b0101) if name == "sel_mask" else falling if name == "src1" else counting


def fill_operands(
    machine: Machine, instruction: Instruction, program: list[Statement]
) -> dict[str, tuple[Address, DType]]:
    """Put small numbers in each operand of the instruction's line, and say where the operands are."""
    line = next(each for each in program if each.mnemonic == instruction.mnemonic)
    operands = dict(zip(instruction.operands or ["src"], assemble(str(line), "the example")[0].operands, strict=False))
    for name, (address, dtype) in operands.items():
        size = min(_OPERAND_BYTES, machine.device.chip.capacity.get(address.space, _OPERAND_BYTES))
        values = _inputs(name, size // dtype.sizeof(), line.types[-1].sizeof())
        machine.write(address.space.name, address.byte, values.astype(dtype.numpy))
    return operands


def worked(instruction: Instruction, program: list[Statement], chip: Chip) -> Mapping[str, str]:
    """Run the program. The result has the first elements of each operand: a source's before, a destination's after."""
    machine = machine_for(program, chip)
    operands = fill_operands(machine, instruction, program)
    shown = {name: machine.read(at.space.name, at.byte, dtype, _SHOWN) for name, (at, dtype) in operands.items()}
    while machine.step():
        if machine.result is not None:
            shown["returns"] = np.ravel(machine.result)
    for name, (address, dtype) in operands.items():
        after = machine.read(address.space.name, address.byte, dtype, _SHOWN)
        if name in _DESTINATIONS:
            del shown[name]
            shown[name] = after
        elif after.tobytes() != shown[name].tobytes():
            shown[f"{name} after"] = after
    if instruction.mnemonic in ("vcmp", "set_cmpmask"):
        shown["compare mask"] = machine.compare_mask[:_SHOWN]
    machine.run()
    return {name: " ".join(map(_number, values.tolist())) for name, values in shown.items()}


def _number(value: float) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
