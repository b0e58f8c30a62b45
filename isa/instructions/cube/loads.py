"""LoadData 2D and LoadDataWithTranspose: whole fractals from L1 or GM, as they are or transposed."""

from collections.abc import Callable
from functools import cache

from ascemu.isa import native
from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int16, int32, uint8, uint16, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube import rules
from ascemu.isa.instructions.cube.rules import FRACTAL_BYTES, FRACTAL_ROWS, UINT16_MAX
from ascemu.isa.instructions.cube.simd import transposer
from ascemu.isa.machine import BLOCK_BYTES, Pipe, Space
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
            block[pair] = low >> shift & 15 | (high >> shift & 15) << 4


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


@cache
def _loop(move: Mover) -> native.Entry:
    def load(params: int, frame: int) -> int:
        given, words = i64(params), i64(frame)
        repeats, first, source_step, target_step, fractal_step = given[0], given[1], given[2], given[3], given[4]
        target, source = words[POINTER], words[POINTER + 1] + first
        for repeat in range(repeats):
            move(target + repeat * target_step, fractal_step, source + repeat * source_step, words[SCRATCH])
        return DONE

    return native.entry(load)


def _plan_squares(
    form: Form, alignment: tuple[int, ...], move: Mover, fractals: int, fractal_step: int, style: str, downward: bool
) -> Plan:
    dst, src = form.operands
    repeats, square = form["repeat_times"], fractals * FRACTAL_BYTES
    pipe = Pipe.MTE2 if src.space is Space.GM else Pipe.MTE1
    work = MoveWork(src.space, dst.space, repeats * fractals, FRACTAL_BYTES, style)
    if not repeats:
        return Plan(form, pipe, work)
    first, source_step = form["start_index"] * square, form["src_stride"] * (-square if downward else square)
    target_step = (form["dst_gap"] + 1) * FRACTAL_BYTES
    accesses = (
        Access(0, WRITE, 0, FRACTAL_BYTES, ((fractals, fractal_step), (repeats, target_step))),
        Access(1, READ, first, square, ((repeats, source_step),)),
    )
    call = Call(_loop(move), (repeats, first, source_step, target_step, fractal_step))
    return Plan(form, pipe, work, accesses, alignment, call, call)


def _plan_load(form: Form) -> Plan:
    dst, src = form.operands
    from_gm = src.space is Space.GM
    targets = (Space.L0A, Space.L0B, Space.L1) if from_gm else (Space.L0A, Space.L0B)
    alignment = rules.check_operands(form, targets, (Space.L1, Space.GM))
    if from_gm and src.dtype is int4:
        raise Fault("dtype", "LoadData: int4 loads only from L1; reinterpret it as int8 to load it from GM")
    if form["if_transpose"] and (from_gm or src.dtype.bits != 16):
        raise Fault(
            "dtype",
            f"LoadData: if_transpose works only on 16-bit types from L1, not on {src.dtype} from {src.space.name}; "
            "use LoadDataWithTranspose from L1",
        )
    move, style = (_turn_halves, "transpose") if form["if_transpose"] else (_copy, "load2d")
    # The vendor's headers pass addr_mode on only for GM to L1.
    return _plan_squares(form, alignment, move, 1, FRACTAL_BYTES, style, form["addr_mode"] and dst.space is Space.L1)


def _plan_transpose(form: Form) -> Plan:
    alignment = rules.check_operands(form, (Space.L0A, Space.L0B), (Space.L1,))
    dst, src = form.operands
    if src.dtype is int4 and dst.space is Space.L0A:
        raise Fault("dtype", "LoadDataWithTranspose: int4 can be transposed only into L0B; store A untransposed")
    move, fractals = _TURNS[src.dtype.bits]
    square_step, step = form["dst_gap"] + 1, form["dst_frac_gap"] + 1
    firsts = range(0, form["repeat_times"] * square_step, square_step)
    if any(later * step in firsts for later in range(1, fractals)):
        raise Fault(
            "overlap",
            f"LoadDataWithTranspose: each {src.dtype} square is {fractals} fractals, and with dst_gap "
            f"{form['dst_gap']} and dst_frac_gap {form['dst_frac_gap']} two squares write the same fractal; "
            "widen one of the gaps",
        )
    return _plan_squares(form, alignment, move, fractals, step * FRACTAL_BYTES, "transpose", bool(form["addr_mode"]))


_WALK = (
    Field("start_index", UINT16_MAX),
    Field("repeat_times", 255, mend="split the load"),
    Field("src_stride", UINT16_MAX),
    Field("dst_gap", UINT16_MAX),
    Field("addr_mode", 1),
)
LOADABLE = (int4, int8, uint8, float16, bfloat16, int32, uint32, float32)

LOAD_2D = Instruction(
    "load2d",
    ("LoadData",),
    "copies 512-byte fractals into L0A, L0B or L1, and can transpose each 16-bit one",
    None,
    ("dst", "src"),
    (*_WALK, Field("if_transpose", 1)),
    _plan_load,
    rules.on_every_chip(rules.same_type(*LOADABLE, int16, uint16)),
)
LOAD_TRANSPOSED = Instruction(
    "load2d_transpose",
    ("LoadDataWithTranspose",),
    "transposes squares of one, two or four fractals from L1 into L0A or L0B",
    Pipe.MTE1,
    ("dst", "src"),
    (*_WALK, Field("dst_frac_gap", UINT16_MAX)),
    _plan_transpose,
    rules.on_fixpipe_chips(rules.same_type(*LOADABLE)),
)
