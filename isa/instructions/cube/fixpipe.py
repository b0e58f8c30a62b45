"""Fixpipe: C leaves L0C for GM, L1 or UB, with ReLU, conversion or quantisation, and a change of layout."""

from enum import IntEnum

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import bfloat16, float16, float32, int8, int32, uint8, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.fixpipe_loops import SHADOW_LOOP, Job, Run, add_garbage, value_loop
from ascemu.isa.instructions.cube.rules import (
    ACCUMULATOR_ROW_BYTES,
    FRACTAL_ROWS,
    UINT16_MAX,
    ceil_div,
)
from ascemu.isa.instructions.move import atomics
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, MoveWork, Plan
from ascemu.isa.record import ATOMIC, READ, WRITE

MAX_ND_ROWS = 8192


class QuantModes(IntEnum):
    """What Fixpipe does to each element. A mode that starts with V takes a quantisation word for each column."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2
    DEQF16 = 3
    VDEQF16 = 4
    QF322B8_PRE = 5
    VQF322B8_PRE = 6
    REQ8 = 7
    VREQ8 = 8
    QF322FP8_PRE = 9
    VQF322FP8_PRE = 10
    QF322HIF8_PRE = 11
    VQF322HIF8_PRE = 12
    QF322HIF8_PRE_HYBRID = 13
    VQF322HIF8_PRE_HYBRID = 14
    QS322BF16_PRE = 15
    VQS322BF16_PRE = 16
    QF322F16_PRE = 17
    VQF322F16_PRE = 18
    QF322BF16_PRE = 19
    VQF322BF16_PRE = 20
    QF322F32_PRE = 21
    VQF322F32_PRE = 22


# Both tables are by (dst, src). Of two scaling modes, the first takes one word and the second one for each column.
CASTS = {
    (float32, float32): QuantModes.NoQuant,
    (int32, int32): QuantModes.NoQuant,
    (float16, float32): QuantModes.F322F16,
    (bfloat16, float32): QuantModes.F322BF16,
}
_SCALINGS_SINCE_A2 = {
    (float16, int32): (QuantModes.DEQF16, QuantModes.VDEQF16),
    **{(byte, float32): (QuantModes.QF322B8_PRE, QuantModes.VQF322B8_PRE) for byte in (int8, uint8)},
    **{(byte, int32): (QuantModes.REQ8, QuantModes.VREQ8) for byte in (int8, uint8)},
}
SCALINGS = {
    Arch.V2201: _SCALINGS_SINCE_A2,
    Arch.V3510: {
        **_SCALINGS_SINCE_A2,
        (bfloat16, int32): (QuantModes.QS322BF16_PRE, QuantModes.VQS322BF16_PRE),
        (float16, float32): (QuantModes.QF322F16_PRE, QuantModes.VQF322F16_PRE),
        (bfloat16, float32): (QuantModes.QF322BF16_PRE, QuantModes.VQF322BF16_PRE),
        (float32, float32): (QuantModes.QF322F32_PRE, QuantModes.VQF322F32_PRE),
    },
}
ONE_WORD = frozenset(modes[0] for scalings in SCALINGS.values() for modes in scalings.values())
PER_COLUMN = frozenset(modes[1] for scalings in SCALINGS.values() for modes in scalings.values())


def _check_conversion(form: Form) -> None:
    dst, src, *scales = form.operands
    mode, pair = QuantModes(form["quant_pre"]), (dst.dtype, src.dtype)
    if QuantModes.QF322FP8_PRE <= mode <= QuantModes.VQF322HIF8_PRE_HYBRID:
        raise Fault("not-modelled", f"Fixpipe: {mode.name} gives an 8-bit float, and those are not modelled")
    modes = [each for each in (CASTS.get(pair), *SCALINGS[form.arch].get(pair, ())) if each is not None]
    if mode not in modes:
        wanted = " or ".join(each.name for each in modes)
        raise Fault(
            "dtype", f"Fixpipe: {src.dtype}→{dst.dtype} needs quant_pre {wanted}, not {mode.name}; it is never deduced"
        )
    if dst.space is Space.L1 and mode is QuantModes.NoQuant and not form.spec.has(Feature.FIXPIPE_ANY_LAYOUT):
        raise Fault("dtype", f"Fixpipe cannot write {dst.dtype} to L1; convert it to 16 or 8 bits, or write it to GM")
    if mode in PER_COLUMN and (not scales or scales[0].dtype is not uint64):
        raise Fault(
            "dtype",
            f"Fixpipe: {mode.name} needs a uint64 quantisation word for each column; pass them as cbuf_workspace, "
            "or name them with set_fix_pipe_config before a DataCopy",
        )


def _check_layout(form: Form) -> None:
    dst, columns, to_nz = form.operands[0], form["n_size"], not (form["nz2nd"] or form["nz2dn"])
    if dst.space is Space.UB:
        form.spec.require(Feature.DIRECT_CUBE_VECTOR_PATHS, "Fixpipe to UB", "Write C to GM")
    if form["dual"] and (form["quant_pre"] or form["relu"] or form["nz2dn"]):
        raise Fault("field-range", "Fixpipe: dual_dst_ctl works only for NZ or ND output, with no conversion or ReLU")
    if form["channel_split"] and (not to_nz or dst.dtype is not float32 or form["unit_flag"]):
        raise Fault("dtype", "Fixpipe: channel split works only for float NZ output, with the unit flag off")
    if not form["dst_stride"] and columns and form["m_size"]:
        raise Fault("field-range", "Fixpipe: dst_stride must not be 0")
    if to_nz and columns % (unit := 8 if form["channel_split"] else FRACTAL_ROWS):
        raise Fault(
            "field-range", f"Fixpipe: n_size is {columns}, but NZ output needs a multiple of {unit}; round it up"
        )
    if form["nz2dn"]:
        form.spec.require(Feature.FIXPIPE_ANY_LAYOUT, "Fixpipe's COLUMN_MAJOR output", "Use CFG_ROW_MAJOR or CFG_NZ")
        if form["nz2nd"] or not form["src_nz_c0_stride"] or (form["unit_flag"] and form["src_nz_c0_stride"] > 1):
            raise Fault(
                "field-range",
                "Fixpipe: COLUMN_MAJOR output needs a src_nz_c0_stride above 0, and of 1 with the unit flag; "
                f"it is {form['src_nz_c0_stride']}",
            )
    if not to_nz and dst.space is Space.UB:
        side = "n_size" if form["nz2nd"] else "m_size"
        if form[side] * dst.dtype.sizeof() % BLOCK_BYTES:
            raise Fault("misaligned", f"Fixpipe to UB: {side} is {form[side]}, but a row must be whole 32-byte blocks")
    if form["nz2nd"] and not form.spec.has(Feature.FIXPIPE_ANY_LAYOUT):
        if dst.space is Space.L1:
            raise Fault("dtype", "Fixpipe writes L1 only in the NZ layout; pass CFG_NZ")
        Field("m_size", MAX_ND_ROWS, mend="that is the limit for ND output").checked(form["m_size"], "Fixpipe")
        Field("dst_nd_stride", UINT16_MAX).checked(form["dst_nd_stride"], "Fixpipe")
        if form["nd_num"] > 1:
            Field("src_nd_stride", 512).checked(form["src_nd_stride"], "Fixpipe")


def _runs(form: Form) -> list[Run]:
    size, columns, stride = form.operands[0].dtype.sizeof(), form["n_size"], form["dst_stride"]
    if form["nz2nd"]:
        return [Run(offset=0, length=columns * size, pieces=1, piece_step=0, row_step=stride * size)]
    if form["nz2dn"]:
        return [Run(offset=0, length=size, pieces=columns, piece_step=stride * size, row_step=size)]
    # Bytes merge two fractals into one of 32 columns, and an odd last one stays 16 wide.
    length = BLOCK_BYTES if size == 1 or form["channel_split"] else FRACTAL_ROWS * size
    pieces, rest = divmod(columns * size, length)
    runs = [Run(0, length, pieces, stride * BLOCK_BYTES, length), Run(pieces * stride * BLOCK_BYTES, rest, 1, 0, rest)]
    return [run for run in runs if run.length and run.pieces]


def _check_disjoint(form: Form, runs: list[Run], job: Job) -> None:
    first, rows = runs[0], form["m_size"]
    if form["nz2nd"] or form["nz2dn"]:
        side, lines = ("n_size", rows) if form["nz2nd"] else ("m_size", form["n_size"])
        length, stride = form[side], form["dst_stride"]
        if lines > 1 and stride < length:
            raise Fault(
                "overlap",
                f"Fixpipe: rows of {side} {length} overlap at dst_stride {stride}, and the chip "
                "writes them in no fixed order; for ND output dst_stride is the elements in a row of dst",
            )
        distances = np.arange(1, job.matrices) * form["dst_nd_stride"]
        nearest_line = np.minimum(np.rint(distances / stride), lines - 1) * stride
        if not job.combiner and (abs(distances - nearest_line) < length).any():
            raise Fault(
                "overlap",
                f"Fixpipe: {job.matrices} matrices {form['dst_nd_stride']} elements apart overlap in dst, and the "
                "chip writes them in no fixed order",
            )
    elif sum(run.pieces for run in runs) > 1 and first.piece_step < rows * first.length:
        raise Fault(
            "overlap",
            f"Fixpipe: a column of fractals takes {rows * first.length // BLOCK_BYTES} blocks of 32 bytes, but "
            f"dst_stride is {form['dst_stride']} of them, so the columns overlap",
        )


def _reads(job: Job) -> list[Access]:
    strips, rest = divmod(job.columns, FRACTAL_ROWS)
    rows, matrices = (job.rows, job.source_row_step), (job.matrices, job.source_matrix_step)
    reads = [
        Access(1, READ, 0, ACCUMULATOR_ROW_BYTES, (rows, (strips, job.source_strip_step), matrices)),
        Access(1, READ, strips * job.source_strip_step, 4 * rest, (rows, matrices)),
        Access(2, READ, 0, 8 * job.columns * job.scale_step),
    ]
    return [read.merged() for read in reads if read.size]


def _plan(form: Form) -> Plan:
    alignment = rules.check_operands(form, (Space.GM, Space.L1, Space.UB), (Space.L0C,), (Space.FB,))
    dst, src = form.operands[:2]
    unit_flag = rules.unit_flag(form)
    _check_conversion(form)
    _check_layout(form)
    rows, size = form["m_size"], dst.dtype.sizeof()
    remote = form["sub_block"] if dst.space is Space.UB else None
    matrices = form["nd_num"] if form["nz2nd"] or form["nz2dn"] else 1
    if not (rows and matrices and form["n_size"]):
        return Plan(form, Pipe.FIX, MoveWork(Space.L0C, dst.space, 0, 0, "fixpipe"), remote=remote)

    runs = _runs(form)
    atomic = form["atomic"] if dst.space is Space.GM else 0
    job = Job(
        matrices,
        rows,
        form["n_size"],
        source_row_step=(form["src_nz_c0_stride"] if form["nz2dn"] else 1) * ACCUMULATOR_ROW_BYTES,
        source_strip_step=form["src_stride"] * ACCUMULATOR_ROW_BYTES,
        source_matrix_step=form["src_nd_stride"] * form.spec.nd_stride_bytes,
        target_matrix_step=form["dst_nd_stride"] * size,
        target_bytes=size,
        relu=form["relu"],
        saturate=form["saturate"],
        scale_step=int(form["quant_pre"] in PER_COLUMN),
        shifts=form.spec.has(Feature.FIXPIPE_SHIFTS),
        combiner=atomics.combiner(atomic).address if atomic else 0,
        runs=len(runs),
    )
    _check_disjoint(form, runs, job)
    writes = []
    for run in runs:
        atomics.check_whole_elements(atomic, run.length, "Fixpipe")
        if form["nz2nd"]:
            length, dims = run.length, ((rows, run.row_step), (matrices, job.target_matrix_step))
        else:
            length, dims = rows * run.length, ((run.pieces, run.piece_step), (matrices, job.target_matrix_step))
        writes.append(Access(0, ATOMIC if atomic else WRITE, run.offset, length, dims))
    bursts = sum(write.size // write.length for write in writes)
    burst_bytes = sum(write.size for write in writes) // bursts
    tail = tuple(word for run in runs for word in run)
    return Plan(
        form,
        Pipe.FIX,
        MoveWork(Space.L0C, dst.space, ceil_div(bursts, 2) if form["dual"] else bursts, burst_bytes, "fixpipe"),
        (*_reads(job), *writes),
        (1 if form["nz2nd"] and dst.space is Space.GM else BLOCK_BYTES, *alignment[1:]),
        Call(value_loop(dst.dtype, src.dtype, form["quant_pre"] not in CASTS.values()), (*job, *tail)),
        Call(SHADOW_LOOP, (*job._replace(combiner=add_garbage.address if atomic else 0), *tail)),
        unit_flag=unit_flag,
        remote=remote,
    )


FIXPIPE = Instruction(
    "fixpipe",
    ("Fixpipe", "DataCopy"),
    "moves C from L0C to GM, L1 or UB, with ReLU, conversion or quantisation (by the immediate or by a word a column)",
    Pipe.FIX,
    ("dst", "src", "scales"),
    (
        Field("n_size", 4095),
        Field("m_size", UINT16_MAX),
        Field("src_stride", UINT16_MAX),
        Field("dst_stride", (1 << 32) - 1),
        Field.of("quant_pre", QuantModes),
        Field("relu", 1),
        rules.UNIT_FLAG,
        Field("channel_split", 1),
        Field("nz2nd", 1),
        Field("nd_num", UINT16_MAX),
        Field("src_nd_stride", UINT16_MAX),
        Field("dst_nd_stride", (1 << 32) - 1),
        atomics.ATOMIC_MODE,
        Field("saturate", 1),
        Field("nz2dn", 1),
        Field("src_nz_c0_stride", UINT16_MAX),
        Field("sub_block", 1),
        Field("dual", 1),  # one half of a move to both vector cores, whose halves travel together
    ),
    _plan,
    {arch: tuple(CASTS | scalings) for arch, scalings in SCALINGS.items()},
    typed=(0, 1),
)
