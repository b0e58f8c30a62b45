"""Reductions over pairs, blocks, repeats and whole tensors."""

from collections.abc import Callable
from enum import IntEnum

from ascemu.isa import native
from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import FLOATS, I32, MASK_SETUPS, U16, Support, everywhere, on, ub_dtypes
from ascemu.isa.instructions.vector.folding import (
    Fold,
    ReduceType,
    folding_calls,
    get_element,
    put_element,
    result_register,
)
from ascemu.isa.instructions.vector.geometry import Layout, Sweep, Walk, lanes_in, repeats_in, sweeps_of
from ascemu.isa.instructions.vector.lanewise import saturates
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe
from ascemu.isa.native import i64
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, Plan, RegisterUse, Stream, VectorWork
from ascemu.isa.record import DATA, DONE, POINTER, READ, WRITE


class ReduceOrder(IntEnum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


_STRIDES = (Field("dst_rep_stride", U16), Field("src_blk_stride", U16), Field("src_rep_stride", U16))
_ORDER = Field.of("order", ReduceOrder)
_INDEX_BYTES = 4
_TREE = "adjacent pairs are added in a binary tree, and every node rounds"


def _plan(form: Form, cost_class: str, fold: Fold, slot_size: int, alignment: int) -> Plan:
    dtype = ub_dtypes(form)[1]
    lanes = REPEAT_BYTES // dtype.sizeof()
    src = Walk(1, Layout.of(form, "src", dtype.bits, lanes), sweeps_of(form, lanes))
    results = tuple(sweep._replace(mask=fold.slots(sweep.mask, lanes)) for sweep in src.sweeps)
    dst = Walk(0, Layout.packed(8 * slot_size, fold.repeat_step), (Sweep(0, 1, 1),) if fold.total else results)
    written = Stream(
        0, True, 1, fold.repeat_step // BLOCK_BYTES, max(1, lanes // fold.group * slot_size // BLOCK_BYTES)
    )
    setups = MASK_SETUPS[form["masking"]]
    work = VectorWork(
        cost_class, dtype.bits, repeats_in(src.sweeps), (written, src.stream()), setups, lanes_in(src.sweeps)
    )
    if not src.sweeps:
        return Plan(form, Pipe.V, work, (), (alignment, BLOCK_BYTES))
    call, shadow = folding_calls(fold, dtype, src, saturates(form, dtype, dtype))
    rule = None if fold.total else overlap.in_order(form, dst, (src,), packs=True)
    accesses = (*src.accesses(READ), *dst.accesses(WRITE))
    offset = result_register(fold, dtype)
    register = RegisterUse(WRITE, offset, dtype.sizeof()) if offset else None
    return Plan(form, Pipe.V, work, accesses, (alignment, BLOCK_BYTES), call, shadow, rule, register=register)


def _plan_repeats(form: Form, kind: ReduceType, total: bool = False) -> Plan:
    size = form.operands[1].dtype.sizeof()
    order = ReduceOrder.ORDER_ONLY_VALUE if kind == ReduceType.SUM else ReduceOrder(form["order"])
    if kind != ReduceType.SUM and order > ReduceOrder.ORDER_INDEX_VALUE:
        form.spec.require(Feature.REDUCE_ONLY_VALUE_OR_INDEX, f"{form.instruction.name} with {order.name}")
    slot_size, *parts = {
        ReduceOrder.ORDER_VALUE_INDEX: (2 * size, 0, size, size),
        ReduceOrder.ORDER_INDEX_VALUE: (2 * size, size, 0, size),
        ReduceOrder.ORDER_ONLY_VALUE: (size, 0, -1, 0),
        ReduceOrder.ORDER_ONLY_INDEX: (_INDEX_BYTES, -1, 0, _INDEX_BYTES),
    }[order]
    value_at, index_at, index_size = parts
    fold = Fold(kind, REPEAT_BYTES // size, form["dst_rep_stride"] * slot_size, value_at, index_at, index_size, total)
    return _plan(form, "reduce_repeat", fold, slot_size, slot_size)


def _plan_blocks(form: Form, kind: ReduceType) -> Plan:
    size = form.operands[1].dtype.sizeof()
    fold = Fold(
        kind, BLOCK_BYTES // size, form["dst_rep_stride"] * 8 * size, fills=form.spec.has(Feature.REDUCE_FILLS_MASKED)
    )
    return _plan(form, "reduce_block", fold, size, 8 * size)


def _plan_pairs(form: Form, kind: ReduceType) -> Plan:
    fold = Fold(kind, 2, form["dst_rep_stride"] * REPEAT_BYTES // 2, fills=form.spec.has(Feature.REDUCE_FILLS_MASKED))
    return _plan(form, "reduce_pair", fold, form.operands[1].dtype.sizeof(), BLOCK_BYTES)


def _plan_total(form: Form, kind: ReduceType) -> Plan:
    return _plan_repeats(form, kind, total=True)


def _reduction(
    mnemonic: str,
    apis: str,
    summary: str,
    plan: Callable[[Form, ReduceType], Plan],
    kind: ReduceType,
    support: Support,
    accuracy: str = "exact",
) -> Instruction:
    masked = (*fields.MASKED[:-1], Field("repeat_times", fields.MOST_LANES)) if plan is _plan_total else fields.MASKED
    has_order = kind != ReduceType.SUM and plan in (_plan_repeats, _plan_total)
    return Instruction(
        mnemonic,
        tuple(apis.split()),
        summary,
        Pipe.V,
        ("dst", "src"),
        (*masked, *_STRIDES, _ORDER) if has_order else (*masked, *_STRIDES),
        lambda form: plan(form, kind),
        fields.signatures(support, 2),
        accuracy=accuracy,
    )


_SUM, _MAX, _MIN = ReduceType
_FLOATS = everywhere(FLOATS)
_ORDERED = f"{FLOATS} int16 uint16 int32 uint32"
_EXTREMES = on(FLOATS, FLOATS, _ORDERED)

VCADD = _reduction(
    "vcadd",
    "WholeReduceSum RepeatReduceSum ReduceRepeat",
    f"the sum of each repeat: {_TREE}",
    _plan_repeats,
    _SUM,
    everywhere(FLOATS, "int32 uint32"),
)
VCMAX = _reduction(
    "vcmax", "WholeReduceMax ReduceRepeat", "each repeat's maximum and its first lane", _plan_repeats, _MAX, _EXTREMES
)
VCMIN = _reduction(
    "vcmin", "WholeReduceMin ReduceRepeat", "each repeat's minimum and its first lane", _plan_repeats, _MIN, _EXTREMES
)
VCGADD = _reduction(
    "vcgadd", "BlockReduceSum ReduceDataBlock", f"the sum of each block: {_TREE}", _plan_blocks, _SUM, _FLOATS
)
VCGMAX = _reduction("vcgmax", "BlockReduceMax ReduceDataBlock", "each block's maximum", _plan_blocks, _MAX, _FLOATS)
VCGMIN = _reduction("vcgmin", "BlockReduceMin ReduceDataBlock", "each block's minimum", _plan_blocks, _MIN, _FLOATS)
VCPADD = _reduction(
    "vcpadd", "ReducePairElem PairReduceSum", "the sum of each adjacent pair", _plan_pairs, _SUM, _FLOATS
)
VCADD_ALL = _reduction(
    "vcadd_all",
    "ReduceSum",
    "the sum of all lanes: a tree within each repeat, and then the repeats in order",
    _plan_total,
    _SUM,
    on(v2201=FLOATS, v3510=FLOATS),
    "the running sum is assumed to round to the operand's type; the 950 adds its repeats in another order",
)
VCMAX_ALL = _reduction(
    "vcmax_all", "ReduceMax", "the maximum of all lanes, and its index", _plan_total, _MAX, on(v3510=_ORDERED)
)
VCMIN_ALL = _reduction(
    "vcmin_all", "ReduceMin", "the minimum of all lanes, and its index", _plan_total, _MIN, on(v3510=_ORDERED)
)


_COLLECT = native.words("size", "with_index", "repeat_elements", "shadow", "levels")
_collect_at, _level_at = native.struct(_COLLECT), native.struct(native.words("start", "length"))
_LEVELS_AT = _COLLECT.itemsize


@native.entry
def _collect(params: int, frame: int) -> int:
    """The levels come last first. Each one's index says which pair of the level before holds the result."""
    header, words = _collect_at(params, 0), i64(frame)
    size = header.size
    value = get_element(words[POINTER + 1] + _level_at(params + _LEVELS_AT, 0).start * size, size)
    pair = lane = 0
    for number in range(header.levels if header.with_index else 0):
        level = _level_at(params + _LEVELS_AT, number)
        position = min(pair * (REPEAT_BYTES // size) + lane, level.length - 2)
        pair, lane = position >> 1, get_element(words[DATA + 1] + (level.start + position + 1) * size, size)
    put_element(words[POINTER], size, value)
    if header.with_index:
        put_element(words[POINTER] + size, size, value if header.shadow else pair * header.repeat_elements + lane)
    return DONE


def _plan_collect(form: Form) -> Plan:
    size, with_index = ub_dtypes(form)[0].sizeof(), form["with_index"]
    levels = list(zip(form["starts"], form["lengths"], strict=True))[::-1]
    if not levels or min(form["lengths"]) < 1 + with_index:
        raise Fault("field-range", "a reduction's levels each hold a value, and an index if one is wanted")
    reads = (Access(1, READ, start * size, length * size) for start, length in levels)
    accesses = (*reads, Access(0, WRITE, 0, size << with_index))
    table = (len(levels), *(word for level in levels for word in level))
    call, shadow = (Call(_collect, (size, with_index, form["repeat_elements"], flag, *table)) for flag in (0, 1))
    work = VectorWork("copy", 8 * size, 1, (Stream(0, True, blocks=1), Stream(1, False, blocks=1)))
    return Plan(form, Pipe.V, work, accesses, (size << with_index, size), call, shadow)


COLLECT = Instruction(
    "reduce_result",
    (),
    "ends a whole-tensor reduction: stores the value, and traces its index back",
    Pipe.V,
    ("dst", "levels"),
    (Field("with_index", 1), Field("repeat_elements", I32), Field("starts", I32), Field("lengths", I32)),
    _plan_collect,
)
