"""Fixpipe: C leaves L0C for GM or L1, with ReLU, conversion or quantisation, and a change of layout on the way."""

from enum import IntEnum

from ascemu.isa.dtypes import bfloat16, float16, float32, int8, int32, uint8, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.fixpipe_loops import SHADOW_LOOP, Job, Run, add_garbage, value_loop
from ascemu.isa.instructions.cube.rules import (
    ACCUMULATOR_FRACTAL_BYTES,
    ACCUMULATOR_ROW_BYTES,
    FRACTAL_ROWS,
    UINT16_MAX,
)
from ascemu.isa.instructions.move import atomics
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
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


# By (dst, src). Where there are two modes, the first takes one quantisation word and the second one for each column.
MODES = {
    (float32, float32): (QuantModes.NoQuant,),
    (int32, int32): (QuantModes.NoQuant,),
    (float16, float32): (QuantModes.F322F16,),
    (bfloat16, float32): (QuantModes.F322BF16,),
    (float16, int32): (QuantModes.DEQF16, QuantModes.VDEQF16),
    **{(byte, float32): (QuantModes.QF322B8_PRE, QuantModes.VQF322B8_PRE) for byte in (int8, uint8)},
    **{(byte, int32): (QuantModes.REQ8, QuantModes.VREQ8) for byte in (int8, uint8)},
}
PER_COLUMN = frozenset(mode for modes in MODES.values() for mode in modes[1:])


def _check_conversion(form: Form) -> None:
    dst, src, *scales = form.operands
    mode, modes = QuantModes(form["quant_pre"]), MODES[dst.dtype, src.dtype]
    if mode not in modes:
        wanted = " or ".join(each.name for each in modes)
        raise Fault(
            "dtype", f"Fixpipe: {src.dtype}→{dst.dtype} needs quant_pre {wanted}, not {mode.name}; it is never deduced"
        )
    if dst.space is Space.L1 and mode is QuantModes.NoQuant:
        raise Fault("dtype", f"Fixpipe cannot write {dst.dtype} to L1; convert it to 16 or 8 bits, or write it to GM")
    if mode in PER_COLUMN and (not scales or scales[0].dtype is not uint64):
        raise Fault(
            "dtype",
            f"Fixpipe: {mode.name} needs a uint64 quantisation word for each column; pass them as cbuf_workspace, "
            "or name them with set_fix_pipe_config before a DataCopy",
        )


def _check_layout(form: Form) -> None:
    dst, columns = form.operands[0], form["n_size"]
    if form["channel_split"] and (form["nz2nd"] or dst.dtype is not float32 or form["unit_flag"]):
        raise Fault("dtype", "Fixpipe: channel split works only for float NZ output to GM, with the unit flag off")
    if form["nz2nd"]:
        if dst.space is Space.L1:
            raise Fault("dtype", "Fixpipe writes L1 only in the NZ layout; pass CFG_NZ")
        Field("m_size", MAX_ND_ROWS, mend="that is the limit for ND output").checked(form["m_size"], "Fixpipe")
        if form["nd_num"] > 1:
            Field("src_nd_stride", 512).checked(form["src_nd_stride"], "Fixpipe")
    elif columns % (unit := 8 if form["channel_split"] else FRACTAL_ROWS):
        raise Fault(
            "field-range", f"Fixpipe: n_size is {columns}, but NZ output needs a multiple of {unit}; round it up"
        )


def _runs(form: Form) -> list[Run]:
    size, columns, stride = form.operands[0].dtype.sizeof(), form["n_size"], form["dst_stride"]
    if form["nz2nd"]:
        return [Run(0, columns * size, 1, 0, stride * size)]
    # Bytes merge two fractals into one of 32 columns, and an odd last one stays 16 wide.
    length = BLOCK_BYTES if size == 1 or form["channel_split"] else FRACTAL_ROWS * size
    pieces, rest = divmod(columns * size, length)
    runs = [Run(0, length, pieces, stride * BLOCK_BYTES, length), Run(pieces * stride * BLOCK_BYTES, rest, 1, 0, rest)]
    return [run for run in runs if run.length and run.pieces]


def _check_disjoint(form: Form, runs: list[Run]) -> None:
    first, rows = runs[0], form["m_size"]
    if form["nz2nd"]:
        if rows > 1 and first.row_step < first.length:
            raise Fault(
                "overlap",
                f"Fixpipe: rows of n_size {form['n_size']} overlap at dst_stride {form['dst_stride']}, and the chip "
                "writes them in no fixed order; for ND output dst_stride is the elements in a row of dst",
            )
    elif sum(run.pieces for run in runs) > 1 and first.piece_step < rows * first.length:
        raise Fault(
            "overlap",
            f"Fixpipe: a column of fractals takes {rows * first.length // BLOCK_BYTES} blocks of 32 bytes, but "
            f"dst_stride is {form['dst_stride']}, so they overlap; for NZ output dst_stride counts such blocks",
        )


def _reads(job: Job) -> list[Access]:
    strips, rest = divmod(job.columns, FRACTAL_ROWS)
    rows, matrices = (job.rows, ACCUMULATOR_ROW_BYTES), (job.matrices, job.source_matrix_step)
    reads = [
        Access(1, READ, 0, job.rows * ACCUMULATOR_ROW_BYTES, ((strips, job.source_strip_step), matrices)),
        Access(1, READ, strips * job.source_strip_step, 4 * rest, (rows, matrices)),
        Access(2, READ, 0, 8 * job.columns * job.scale_step),
    ]
    return [read for read in reads if read.size]


def _plan(form: Form) -> Plan:
    alignment = rules.check_operands(form, (Space.GM, Space.L1), (Space.L0C,), (Space.FB,))
    dst, src = form.operands[:2]
    unit_flag = rules.unit_flag(form)
    _check_conversion(form)
    _check_layout(form)
    rows, matrices, size = form["m_size"], form["nd_num"] if form["nz2nd"] else 1, dst.dtype.sizeof()
    if not (rows and matrices and form["n_size"]):
        return Plan(form, Pipe.FIX, MoveWork(Space.L0C, dst.space, 0, 0, "fixpipe"))

    runs = _runs(form)
    _check_disjoint(form, runs)
    atomic = form["atomic"] if dst.space is Space.GM else 0
    job = Job(
        matrices,
        rows,
        form["n_size"],
        source_strip_step=form["src_stride"] * ACCUMULATOR_ROW_BYTES,
        source_matrix_step=form["src_nd_stride"] * ACCUMULATOR_FRACTAL_BYTES,
        target_matrix_step=form["dst_nd_stride"] * size,
        target_bytes=size,
        relu=form["relu"],
        saturate=form["saturate"],
        scale_step=int(form["quant_pre"] in PER_COLUMN),
        combiner=atomics.combiner(atomic).address if atomic else 0,
        runs=len(runs),
    )
    writes = []
    for run in runs:
        atomics.check_whole_elements(atomic, run.length, "Fixpipe")
        if form["nz2nd"]:
            length, dims = run.length, ((rows, run.row_step), (matrices, job.target_matrix_step))
        else:
            length, dims = rows * run.length, ((run.pieces, run.piece_step), (1, 0))
        writes.append(Access(0, ATOMIC if atomic else WRITE, run.offset, length, dims))
    bursts = sum(write.size // write.length for write in writes)
    tail = tuple(word for run in runs for word in run)
    return Plan(
        form,
        Pipe.FIX,
        MoveWork(Space.L0C, dst.space, bursts, sum(write.size for write in writes) // bursts, "fixpipe"),
        (*_reads(job), *writes),
        (1 if form["nz2nd"] else BLOCK_BYTES, *alignment[1:]),
        Call(value_loop(dst.dtype, src.dtype), (*job, *tail)),
        Call(SHADOW_LOOP, (*job._replace(combiner=add_garbage.address if atomic else 0), *tail)),
        unit_flag=unit_flag,
    )


FIXPIPE = Instruction(
    "fixpipe",
    ("Fixpipe", "DataCopy"),
    "moves C from L0C to GM or L1, with ReLU, conversion or quantisation (by the immediate or by a word a column)",
    Pipe.FIX,
    ("dst", "src", "scales"),
    (
        Field("n_size", 4095),
        Field("m_size", UINT16_MAX),
        Field("src_stride", UINT16_MAX),
        Field("dst_stride", (1 << 32) - 1),
        Field("quant_pre", max(QuantModes)),
        Field("relu", 1),
        rules.UNIT_FLAG,
        Field("channel_split", 1),
        Field("nz2nd", 1),
        *(Field(name, UINT16_MAX) for name in ("nd_num", "src_nd_stride", "dst_nd_stride")),
        atomics.ATOMIC_MODE,
        Field("saturate", 1),
    ),
    _plan,
    rules.on_fixpipe_chips(tuple(MODES)),
    typed=(0, 1),
)
