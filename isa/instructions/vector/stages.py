"""The compiled stages of a lane-wise instruction.

A *pass* applies one formula to contiguous arrays, and is compiled for each formula and dtype that a kernel uses. Two
drivers, compiled once, feed it: one hands it UB itself, and the other packs the active lanes for it and puts the
results back.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ascemu.isa import native
from ascemu.isa.dtypes import DType
from ascemu.isa.instructions.vector.geometry import (
    SWEEP_FIELDS,
    Layout,
    Piece,
    Walk,
    lanes_in,
    pieces_of,
    sweep_at,
    sweep_words,
)
from ascemu.isa.instructions.vector.numerics import Formula, Lane, storage, widening
from ascemu.isa.instructions.vector.overlap import repeats_are_apart
from ascemu.isa.native import Entry, call, i64, memmove, u8, u16, u64
from ascemu.isa.plan import Call
from ascemu.isa.record import DONE, POINTER, SCALAR, SCRATCH

# A pass is `run(arguments, lanes)`. The arguments, at the start of the scratch, are an address for each slot (the
# result and three inputs) and then the scalar.
SLOTS = 4
_SCALAR = SLOTS
_AREA_BYTES = 1 << 19  # the scratch is cut into areas: one for the arguments, one for each slot, and one for bits
_AREA_SKEW = 1088  # keeps the areas from competing for the same cache sets
_UNPACKED_AT = (SLOTS + 1) * (_AREA_BYTES + _AREA_SKEW)
FREE_SCRATCH_AT = _UNPACKED_AT + _AREA_BYTES  # from here on the drivers leave the scratch alone
_BATCH_LANES = 2048  # staged at once: few enough to stay in the host's first cache


@native.inline
def _no_input(address: int, index: int) -> Lane:
    return 0


@native.inline
def _read_nibble(address: int, index: int) -> Lane:
    return np.int64(np.int8(u8(address)[index >> 1] << (4 - 4 * (index & 1)))) >> 4


@cache
def reader(dtype: DType | None) -> Formula:
    """`reader(dtype)(address, index)` gives a lane."""
    if dtype is None or dtype.bits == 4:
        return _no_input if dtype is None else _read_nibble
    pointer, widen = storage(dtype), widening(dtype)
    return native.inline(lambda address, index: widen(pointer(address)[index]))


@native.function
def _pack(target: int, unpacked: int, lanes: int, bits: int) -> None:
    """Put lanes of 1 or 4 bits, each now in a byte, side by side."""
    if bits == 4:
        for index in range(lanes >> 1):
            pair = np.int64(u16(unpacked)[index])
            u8(target)[index] = pair & 0x0F | pair >> 4 & 0xF0
    else:
        for index in range(lanes >> 3):
            eight = np.int64(u64(unpacked)[index]) & 0x0101010101010101
            u8(target)[index] = eight * 0x0102040810204080 >> 56


_inlined = cache(native.inline)


@cache
def compiled_pass(
    formula: Formula,
    inputs: tuple[DType | None, ...],
    takes_scalar: bool,
    target: DType,
    narrow: Formula,
    rounded: Formula | None = None,
) -> Entry:
    """`formula` takes one, two or three inputs, or three and `rounded`. The second may be the scalar."""
    apply, arity = _inlined(formula), formula.__code__.co_argcount
    takes_one, takes_two, takes_three = arity == 1, arity == 2, arity == 3
    read_a, read_b, read_c = (reader(dtype) for dtype in inputs)
    store, bits, packs = storage(target), target.bits, target.bits < 8

    @native.entry
    def run(arguments: int, lanes: int) -> int:
        native.widest_vectors()
        words = i64(arguments)
        results = store(arguments + _UNPACKED_AT if packs else words[0])
        at_a, at_b, at_c = words[1], words[2], words[3]
        scalar = read_b(arguments + 8 * _SCALAR, 0)
        for lane in range(lanes):
            a = read_a(at_a, lane)
            b = scalar if takes_scalar else read_b(at_b, lane)
            if takes_one:
                value = apply(a)
            elif takes_two:
                value = apply(a, b)
            elif takes_three:
                value = apply(a, b, read_c(at_c, lane))
            else:
                value = apply(a, b, read_c(at_c, lane), rounded)
            results[lane] = narrow(value)
        if packs:
            _pack(words[0], arguments + _UNPACKED_AT, lanes, bits)
        return DONE

    return run


# A driver's params: the pass, a constant to add to the scalar, a count, and a _SLOT for each slot. The count is of
# lanes for `_run_in_place`. For `_run_packed` it is of sweeps, which follow.
_PASS, _CONSTANT, _COUNT, _HEADER_WORDS = 0, 1, 2, 3
_SLOT = native.words("number", "bits", "reach", "repeat_step", "may_coincide")
_slot_at = native.struct(_SLOT)
_piece_at = native.struct(native.words(*Piece._fields))
_SWEEP_WORDS = len(SWEEP_FIELDS) + SLOTS  # each sweep is followed by the offset of every slot's pieces
_SWEEPS_AT = 8 * _HEADER_WORDS + SLOTS * _SLOT.itemsize


@native.inline
def _area(scratch: int, slot: int) -> int:
    return scratch + (slot + 1) * (_AREA_BYTES + _AREA_SKEW)


@native.inline
def _meets_result(slots: int, frame: int, slot: int) -> bool:
    result, given = _slot_at(slots, 0), _slot_at(slots, slot)
    distance = i64(frame)[POINTER + given.number] - i64(frame)[POINTER + result.number]
    return (given.reach > 0) & (distance < result.reach) & (-distance < given.reach)


@native.entry
def _run_in_place(params: int, frame: int) -> int:
    """Every operand is contiguous. A result that meets an input is staged, or LLVM would fall back to scalar code."""
    header, words, slots = i64(params), i64(frame), params + 8 * _HEADER_WORDS
    scratch = words[SCRATCH]
    arguments = i64(scratch)
    arguments[_SCALAR] = words[SCALAR] + header[_CONSTANT]
    staged = False
    for slot in range(1, SLOTS):
        staged |= _meets_result(slots, frame, slot)
    done, count = 0, header[_COUNT]
    while done < count:
        lanes = _BATCH_LANES if staged and count - done > _BATCH_LANES else count - done
        for slot in range(SLOTS):
            operand = _slot_at(slots, slot)
            arguments[slot] = words[POINTER + operand.number] + (done * operand.bits >> 3)
        target = arguments[0]
        if staged:
            arguments[0] = _area(scratch, 0)
        call(header[_PASS], scratch, lanes)
        if staged:
            memmove(target, arguments[0], lanes * _slot_at(slots, 0).bits >> 3)
        done += lanes
    return DONE


@native.function
def shuttle(packed: int, address: int, repeats: int, repeat_step: int, pieces: int, stores: bool) -> None:
    """Copy the active lanes of some repeats from UB to `packed`, or back. `pieces` points at a count and the Pieces."""
    for repeat in range(repeats):
        for index in range(i64(pieces)[0]):
            piece = _piece_at(pieces + 8, index)
            at, length, step = address + repeat * repeat_step + piece.offset, piece.length, piece.step
            for _ in range(piece.runs):
                target, source = (at, packed) if stores else (packed, at)
                if length == 32:  # a constant size compiles to one move
                    memmove(target, source, 32)
                else:
                    memmove(target, source, length)
                at += step
                packed += length


@native.entry
def _run_packed(params: int, frame: int) -> int:
    """The inputs' active lanes are packed into the scratch, and the results are spread back from it."""
    header, words, slots = i64(params), i64(frame), params + 8 * _HEADER_WORDS
    scratch = words[SCRATCH]
    arguments = i64(scratch)
    arguments[_SCALAR] = words[SCALAR] + header[_CONSTANT]
    one_by_one = False  # a repeat may read what the one before wrote
    for slot in range(SLOTS):
        arguments[slot] = _area(scratch, slot)
        operand = _slot_at(slots, slot)
        coincides = operand.may_coincide != 0 and words[POINTER + operand.number] == words[POINTER]
        one_by_one |= slot > 0 and _meets_result(slots, frame, slot) and not coincides
    for index in range(header[_COUNT]):
        at = params + _SWEEPS_AT + index * 8 * _SWEEP_WORDS
        sweep, pieces = sweep_at(at, 0), i64(at + 8 * (_SWEEP_WORDS - SLOTS))
        repeat, end, lanes = sweep.first, sweep.first + sweep.repeats, sweep.lanes
        while repeat < end:
            repeats = 1 if one_by_one or lanes > _BATCH_LANES else min(end - repeat, _BATCH_LANES // lanes)
            for turn in range(1, SLOTS + 1):
                slot = turn % SLOTS  # the inputs, and then the result
                if slot == 0:
                    call(header[_PASS], scratch, repeats * lanes)
                operand = _slot_at(slots, slot)
                address = words[POINTER + operand.number] + repeat * operand.repeat_step
                shuttle(arguments[slot], address, repeats, operand.repeat_step, params + pieces[slot], slot == 0)
            repeat += repeats
    return DONE


def piece_table(layout: Layout, mask: int) -> tuple[int, ...]:
    """What `shuttle` reads."""
    pieces = pieces_of(layout, mask)
    return (len(pieces), *(word for piece in pieces for word in piece))


def driven(run: Entry, walks: Sequence[Walk | None], constant: int = 0) -> Call:
    """The call that runs a pass over a result and three inputs, of which any may be missing."""
    result = walks[0]
    assert result is not None
    contiguous = all(walk.contiguous for walk in walks if walk)
    apart = contiguous or repeats_are_apart(result)
    params: list[Any] = [run, constant, lanes_in(result.sweeps) if contiguous else len(result.sweeps)]
    for walk in walks:
        if walk is None:
            params += (0, 0, 0, 0, 0)
        else:
            layout = walk.layout
            params += (
                walk.operand,
                layout.bits,
                walk.reach,
                layout.repeat_step,
                int(apart and layout == result.layout),
            )
    if contiguous:
        return Call(_run_in_place, tuple(params))
    tables: list[int] = []
    tables_at = len(params) + len(result.sweeps) * _SWEEP_WORDS
    for sweep in result.sweeps:
        params += sweep_words(sweep)
        for walk in walks:
            params.append(8 * (tables_at + len(tables)))
            tables += piece_table(walk.layout, sweep.mask) if walk else (0,)
    return Call(_run_packed, (*params, *tables))
