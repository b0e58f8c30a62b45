"""LoadData 2D and LoadDataWithTranspose: whole fractals from L1 or GM, as they are or transposed."""

from collections.abc import Callable
from functools import cache
from itertools import product
from operator import mul
from typing import NamedTuple

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.rules import FRACTAL_BYTES, FRACTAL_ROWS, UINT16_MAX
from ascemu.isa.instructions.cube.simd import transposer
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.native import i64, memmove, u8
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, MoveWork, Plan
from ascemu.isa.record import DONE, POINTER, READ, SCRATCH, WRITE

# A mover takes one square: `move(target, bytes between target fractals, source, scratch)`.
Mover = Callable[[int, int, int, int], None]

_transpose_8, _transpose_16, _transpose_32 = transposer(32, 32, 8), transposer(16, 16, 16), transposer(8, 8, 32)
_HALF_FRACTAL = FRACTAL_BYTES // 2


@native.inline
def _copy(target: int, step: int, source: int, scratch: int) -> None:
    memmove(target, source, FRACTAL_BYTES)


@native.inline
def _turn_nibbles(target: int, step: int, source: int, scratch: int) -> None:
    for row in range(64):
        block = u8(target + row // FRACTAL_ROWS * step + row % FRACTAL_ROWS * BLOCK_BYTES)
        column, shift = u8(source + row // 2), row % 2 * 4
        for pair in range(BLOCK_BYTES):
            low, high = column[2 * pair * BLOCK_BYTES], column[(2 * pair + 1) * BLOCK_BYTES]
            block[pair] = ((low >> shift) & 15) | (((high >> shift) & 15) << 4)


@native.inline
def _turn_bytes(target: int, step: int, source: int, scratch: int) -> None:
    _transpose_8(scratch, source)
    memmove(target, scratch, FRACTAL_BYTES)
    memmove(target + step, scratch + FRACTAL_BYTES, FRACTAL_BYTES)


@native.inline
def _turn_halves(target: int, step: int, source: int, scratch: int) -> None:
    _transpose_16(target, source)


@native.inline
def _turn_words(target: int, step: int, source: int, scratch: int) -> None:
    """The square is two 16×8 fractals side by side, so it turns as four 8×8 quarters."""
    for quarter in range(4):
        _transpose_32(target + quarter % 2 * step + quarter // 2 * _HALF_FRACTAL, source + quarter * _HALF_FRACTAL)


# By element width: the mover, and the fractals in a square.
_TURNS = {4: (_turn_nibbles, 4), 8: (_turn_bytes, 2), 16: (_turn_halves, 1), 32: (_turn_words, 2)}


class Walk(NamedTuple):
    """Where a load's squares lie: `runs` runs of `squares`, each of `fractals` fractals. Steps are in bytes."""

    first: int  # of the source
    squares: int
    source_step: int
    target_step: int
    fractals: int = 1
    source_fractal_step: int = FRACTAL_BYTES
    target_fractal_step: int = FRACTAL_BYTES
    runs: int = 1
    source_run_step: int = 0
    target_run_step: int = 0


_walk_at = native.struct(native.words(*Walk._fields))
_GATHERED = 4 * FRACTAL_BYTES  # where in the scratch a scattered square is joined; the movers use what is below


@cache
def _loop(move: Mover) -> native.Entry:
    def load(params: int, frame: int) -> int:
        walk, words = _walk_at(params, 0), i64(frame)
        scratch = words[SCRATCH]
        for run in range(walk.runs):
            for square in range(walk.squares):
                source = words[POINTER + 1] + walk.first + run * walk.source_run_step + square * walk.source_step
                if walk.source_fractal_step != FRACTAL_BYTES:
                    for index in range(walk.fractals):
                        fractal = source + index * walk.source_fractal_step
                        memmove(scratch + _GATHERED + index * FRACTAL_BYTES, fractal, FRACTAL_BYTES)
                    source = scratch + _GATHERED
                target = words[POINTER] + run * walk.target_run_step + square * walk.target_step
                move(target, walk.target_fractal_step, source, scratch)
        return DONE

    return native.entry(load)


def _plan_walk(form: Form, alignment: tuple[int, ...], move: Mover, walk: Walk, gaps: str = "") -> Plan:
    """`gaps` names the fields that can make two fractals land on each other."""
    dst, src = form.operands
    pipe, count = Pipe.MTE2 if src.space is Space.GM else Pipe.MTE1, walk.runs * walk.squares * walk.fractals
    work = MoveWork(src.space, dst.space, count, FRACTAL_BYTES, "load2d" if move is _copy else "transpose")
    if not count:
        return Plan(form, pipe, work)
    counts = (walk.fractals, walk.squares, walk.runs)
    target_steps = (walk.target_fractal_step, walk.target_step, walk.target_run_step)
    source_steps = (walk.source_fractal_step, walk.source_step, walk.source_run_step)
    if gaps and len({sum(map(mul, index, target_steps)) for index in product(*map(range, counts))}) < count:
        raise Fault("overlap", f"{form.instruction.name}: with {gaps}, a fractal of dst is written twice; widen it")
    written = Access(0, WRITE, 0, FRACTAL_BYTES, tuple(zip(counts, target_steps, strict=True)))
    read = Access(1, READ, walk.first, FRACTAL_BYTES, tuple(zip(counts, source_steps, strict=True)))
    call = Call(_loop(move), walk)
    return Plan(form, pipe, work, (written, read), alignment, call, call)


def _check_path(form: Form) -> tuple[int, ...]:
    dst, src = form.operands
    from_gm = src.space is Space.GM
    targets = (Space.L0A, Space.L0B, Space.L1) if from_gm else (Space.L0A, Space.L0B)
    alignment = rules.check_operands(form, targets, (Space.L1, Space.GM))
    if from_gm and dst.space is not Space.L1:
        form.spec.require(Feature.GM_TO_L0, f"LoadData from GM to {dst.space.name}", "Go through L1")
    if from_gm and src.dtype is int4:
        raise Fault("dtype", "LoadData: int4 loads only from L1; reinterpret it as int8 to load it from GM")
    if from_gm and form["if_transpose"]:
        raise Fault("dtype", "LoadData: if_transpose works only from L1, not from GM")
    return alignment


def _plan_load(form: Form) -> Plan:
    alignment = _check_path(form)
    dst, src = form.operands
    if form["if_transpose"] and src.dtype.bits != 16:
        raise Fault(
            "dtype",
            f"LoadData: if_transpose works only on 16-bit types from L1, not on {src.dtype}; use LoadDataWithTranspose",
        )
    to_l1 = dst.space is Space.L1
    direction = -1 if form["addr_mode"] and to_l1 else 1  # addr_mode counts only from GM to L1
    walk = Walk(
        first=form["start_index"] * FRACTAL_BYTES,
        squares=form["repeat_times"],
        source_step=direction * form["src_stride"] * FRACTAL_BYTES,
        target_step=(form["dst_gap"] + 1) * FRACTAL_BYTES,  # on the 950 too: CANN obeys it, though its manual says not
    )
    return _plan_walk(form, alignment, _turn_halves if form["if_transpose"] else _copy, walk)


def _plan_block(form: Form) -> Plan:
    """Source and target are both columns of fractals, `src_stride` and `dst_stride` apart."""
    alignment, dtype = _check_path(form), form.operands[1].dtype
    down, across = form["m_step"], form["k_step"]
    source_column, target_column = form["src_stride"] * FRACTAL_BYTES, form["dst_stride"] * FRACTAL_BYTES
    first = form["k_start_position"] * abs(source_column) + form["m_start_position"] * FRACTAL_BYTES
    gaps = f"dst_stride {form['dst_stride']}"
    if not form["if_transpose"]:
        walk = Walk(first, down, FRACTAL_BYTES, FRACTAL_BYTES, runs=across)
        walk = walk._replace(source_run_step=source_column, target_run_step=target_column)
        return _plan_walk(form, alignment, _copy, walk, gaps)
    move, fractals = _TURNS[dtype.bits]
    tall, wide = (1, fractals) if dtype.bits == 32 else (fractals, 1)  # a square, in fractals
    if down % tall or across % wide:
        name = "m_step" if down % tall else "k_step"
        raise Fault(
            "field-range", f"LoadData: {name} is {form[name]}, but transposing {dtype} needs a multiple of {fractals}"
        )
    walk = Walk(
        first,
        squares=down // tall,
        source_step=tall * FRACTAL_BYTES,
        target_step=wide * target_column,
        fractals=fractals,
        source_fractal_step=source_column if wide > 1 else FRACTAL_BYTES,
        target_fractal_step=target_column if wide > 1 else FRACTAL_BYTES,
        runs=across // wide,
        source_run_step=wide * source_column,
        target_run_step=tall * FRACTAL_BYTES,
    )
    return _plan_walk(form, alignment, move, walk, gaps)


def _plan_transpose(form: Form) -> Plan:
    """The first form counts its source in squares, and the second in fractals."""
    targets = (Space.L0B,) if form.spec.has(Feature.NZ_IN_L0A) else (Space.L0A, Space.L0B)
    alignment = rules.check_operands(form, targets, (Space.L1,))
    dst, src = form.operands
    if src.dtype is int4 and dst.space is Space.L0A:
        raise Fault("dtype", "LoadDataWithTranspose: int4 can be transposed only into L0B; store A untransposed")
    move, fractals = _TURNS[src.dtype.bits]
    source_gap = form.fields.get("src_frac_gap")
    unit = fractals * FRACTAL_BYTES if source_gap is None else FRACTAL_BYTES
    backwards = form["addr_mode"] and source_gap is not None  # the vendor's library drops it from the first form
    walk = Walk(
        first=form["start_index"] * unit,
        squares=form["repeat_times"],
        source_step=form["src_stride"] * (-unit if backwards else unit),
        target_step=(form["dst_gap"] + 1) * FRACTAL_BYTES,
        fractals=fractals,
        source_fractal_step=((source_gap or 0) + 1) * FRACTAL_BYTES,
        target_fractal_step=(form["dst_frac_gap"] + 1) * FRACTAL_BYTES,
    )
    gaps = f"dst_gap {form['dst_gap']} and dst_frac_gap {form['dst_frac_gap']} for squares of {fractals} fractals"
    return _plan_walk(form, alignment, move, walk, gaps)


_WALK = (
    Field("start_index", UINT16_MAX),
    Field("repeat_times", 255, mend="split the load"),
    Field("src_stride", UINT16_MAX),
    Field("dst_gap", UINT16_MAX),
    Field("addr_mode", 1),
)
_SINCE_A2 = (int8, uint8, float16, bfloat16, int32, uint32, float32)
LOADABLE = {
    Arch.V2002: rules.same_type(int4, int8, uint8, float16),
    Arch.V2201: rules.same_type(int4, *_SINCE_A2),
    Arch.V3510: rules.same_type(*_SINCE_A2),
}

LOAD_2D = Instruction(
    "load2d",
    ("LoadData",),
    "copies 512-byte fractals into L0A, L0B or L1, and can transpose each 16-bit one",
    None,
    ("dst", "src"),
    (*_WALK, Field("if_transpose", 1)),
    _plan_load,
    {arch: (*types, *rules.same_type(int16, uint16)) for arch, types in LOADABLE.items()},
)
LOAD_2D_V2 = Instruction(
    "load2d_v2",
    ("LoadData",),
    "copies a block of an NZ matrix into L0A, L0B or L1, and can transpose it as a whole",
    None,
    ("dst", "src"),
    (
        Field("m_start_position", (1 << 32) - 1),
        Field("k_start_position", (1 << 32) - 1),
        Field("m_step", 255, mend="split the load"),
        Field("k_step", 255, mend="split the load"),
        Field("src_stride", (1 << 31) - 1, -(1 << 31)),
        Field("dst_stride", UINT16_MAX),
        Field("if_transpose", 1),
    ),
    _plan_block,
    {Arch.V3510: LOADABLE[Arch.V3510]},
)
LOAD_TRANSPOSED = Instruction(
    "load2d_transpose",
    ("LoadDataWithTranspose",),
    "transposes squares of one, two or four fractals from L1 into L0A or L0B",
    Pipe.MTE1,
    ("dst", "src"),
    (*_WALK, Field("dst_frac_gap", UINT16_MAX)),
    _plan_transpose,
    {arch: LOADABLE[arch] for arch in (Arch.V2201, Arch.V3510)},
)
LOAD_TRANSPOSED_V2 = Instruction(
    "load2d_transpose_v2",
    ("LoadDataWithTranspose",),
    "transposes squares into L0B, whose fractals may lie apart in L1",
    Pipe.MTE1,
    ("dst", "src"),
    (*_WALK, Field("dst_frac_gap", UINT16_MAX), Field("src_frac_gap", UINT16_MAX)),
    _plan_transpose,
    {Arch.V3510: LOADABLE[Arch.V3510]},
    accuracy="exact; a 32-bit square is assumed to be two fractals, as in the first form",
)
