"""Stable, descending sorts and merges of records.

A record is 8 bytes, a score and a uint32 index. The 310P sorts region proposals instead: eight elements, of which
the fifth is the score.
"""

from dataclasses import replace

import numpy as np

from ascemu.isa import native
from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import FLOATS, U8, U12, on, ub_dtypes
from ascemu.isa.instructions.vector.fill import COPY
from ascemu.isa.instructions.vector.folding import get_element
from ascemu.isa.instructions.vector.geometry import Layout, Walk, first_lanes, repeated
from ascemu.isa.instructions.vector.lanewise import plan_lanes
from ascemu.isa.instructions.vector.registers import MERGED_COUNTS
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES, Pipe
from ascemu.isa.native import i64, memmove, memset, u32
from ascemu.isa.plan import Access, Call, Field, Form, Instruction, Plan, Stream, VectorWork
from ascemu.isa.record import BROKEN, DATA, DONE, OUT_OF_BOUNDS, POINTER, READ, REGISTERS, SCRATCH, WRITE, touch

RECORD_BYTES = 8
SORTED_AT_ONCE = 32
PROPOSAL_ELEMENTS, PROPOSAL_SCORE, PROPOSALS_AT_ONCE = 8, 4, 16
LISTS = 4
_UNSORTED = (
    "is not sorted: the record at its byte {offset} has a higher score than the one before; "
    "merge only runs that a sort or an earlier merge made, at their own lengths"
)
_NAN_ORDER = "exact; a NaN is assumed to sort by its bits, beyond the infinity of its sign"


def record_bytes(spec: ArchSpec, dtype: DType) -> int:
    return PROPOSAL_ELEMENTS * dtype.sizeof() if spec.has(Feature.REGION_PROPOSALS) else RECORD_BYTES


def _score_offset(spec: ArchSpec, dtype: DType) -> int:
    return PROPOSAL_SCORE * dtype.sizeof() if spec.has(Feature.REGION_PROPOSALS) else 0


@native.function
def _rank(address: int, size: int) -> int:
    """An integer that orders as the float at `address` does, with the zeros equal."""
    bits, sign = get_element(address, size), 1 << 8 * size - 1
    return sign - bits if bits & sign else bits


_SORT = native.words("repeats", "size", "group", "record", "score_at", "score_step", "shadow")
_sort_at = native.struct(_SORT)


@native.entry
def _sort(params: int, frame: int) -> int:
    header, words = _sort_at(params, 0), i64(frame)
    size, group, record = header.size, header.group, header.record
    ranks, staged = i64(words[SCRATCH]), words[SCRATCH] + 8 * SORTED_AT_ONCE
    for repeat in range(header.repeats):
        is_garbage = False
        for item in range(group):
            score_at = (repeat * group + item) * header.score_step + header.score_at
            ranks[item] = _rank(words[DATA + 1] + score_at, size) * group - item
            if header.shadow and get_element(words[POINTER + 1] + score_at, size):
                is_garbage = True  # it could have displaced any other
        for item in range(group):
            place, index = 0, repeat * group + item
            for other in range(group):
                place += ranks[other] > ranks[item]
            if record == RECORD_BYTES:
                score = get_element(words[POINTER + 1] + index * size, size)
                i64(staged)[place] = score | np.int64(u32(words[POINTER + 2])[index]) << 32
            else:
                memmove(staged + place * record, words[POINTER + 1] + index * record, record)
        if is_garbage:
            memset(staged, 0xFF, group * record)
        memmove(words[POINTER] + repeat * group * record, staged, group * record)
    return DONE


def _plan_sort(form: Form) -> Plan:
    dtype, _, *index = ub_dtypes(form)
    if index and (index[0].bits != 32 or index[0].kind == "f"):
        raise Fault("dtype", f"Sort32: src1 holds uint32 indices, not {index[0].name}")
    repeats, size, record = form["repeat_times"], dtype.sizeof(), record_bytes(form.spec, dtype)
    group, widths = (SORTED_AT_ONCE, (record, size, 4)) if index else (PROPOSALS_AT_ONCE, (record, record))
    sweeps = repeated(repeats, first_lanes(group))
    dst, *sources = (Walk(each, Layout.packed(8 * width, group * width), sweeps) for each, width in enumerate(widths))
    accesses = (*(access for walk in sources for access in walk.accesses(READ)), *dst.accesses(WRITE))
    work = VectorWork("sort", dtype.bits, repeats, (dst.stream(writes=True), *(walk.stream() for walk in sources)))
    header = (repeats, size, group, record, _score_offset(form.spec, dtype), widths[1])
    values, shadow = (Call(_sort, (*header, flag)) for flag in (0, 1))
    rule = overlap.in_order(form, dst, sources, packs=True)
    return Plan(form, Pipe.V, work, accesses, (BLOCK_BYTES,) * len(widths), values, shadow, rule)


_MERGE = native.words("repeats", "size", "record", "score_at", "suspends", "total", "shadow")
_merge_at = native.struct(_MERGE)
_LENGTHS_AT = _MERGE.itemsize


@native.entry
def _merge(params: int, frame: int) -> int:
    header, words, lengths = _merge_at(params, 0), i64(frame), i64(params + _LENGTHS_AT)
    size, record = header.size, header.record
    taken = i64(words[SCRATCH] if header.shadow else words[REGISTERS] + MERGED_COUNTS)
    for repeat in range(header.repeats):
        start, is_garbage = repeat * header.total, False
        taken[0] = taken[1] = taken[2] = taken[3] = 0
        for place in range(start, start + header.total):
            best, best_rank = -1, 0
            for each in range(LISTS):
                if taken[each] < lengths[each]:
                    score_at = (start + taken[each]) * record + header.score_at
                    rank = _rank(words[DATA + 1 + each] + score_at, size)
                    if best < 0 or rank > best_rank:
                        best, best_rank = each, rank
                    if header.shadow and get_element(words[POINTER + 1 + each] + score_at, size):
                        is_garbage = True
            following = (start + taken[best] + 1) * record
            has_more = not header.shadow and taken[best] + 1 < lengths[best]
            if has_more and _rank(words[DATA + 1 + best] + following + header.score_at, size) > best_rank:
                touch(frame, 1 + best, READ, following, record)
                return BROKEN
            if header.suspends and not header.shadow and not touch(frame, 0, WRITE, place * record, record):
                return OUT_OF_BOUNDS
            memmove(words[POINTER] + place * record, words[POINTER + 1 + best] + (start + taken[best]) * record, record)
            if is_garbage:
                memset(words[POINTER] + place * record, 0xFF, record)
            taken[best] += 1
            if header.suspends and taken[best] == lengths[best]:
                break
    return DONE


def _plan_merge(form: Form) -> Plan:
    name, dtype = form.instruction.name, ub_dtypes(form)[0]
    valid, repeats, suspends = form["valid_bit"], form["repeat_times"], form["if_exhausted_suspension"]
    if valid not in (3, 7, 15):
        raise Fault("field-range", f"{name}: valid_bit is {valid}, but must be 3, 7 or 15, for 2, 3 or 4 lists")
    given = form["element_lengths"]
    if not isinstance(given, tuple) or not valid.bit_count() <= len(given) <= LISTS:
        raise Fault("dtype", f"{name}: element_lengths must have a length for each of the {LISTS} lists")
    lengths = [given[each] if valid >> each & 1 else 0 for each in range(LISTS)]
    if repeats > 1 and (suspends or len(set(lengths)) > 1):
        raise Fault(
            "field-range",
            f"{name}: repeat_times is {repeats}, but repeats need four adjacent lists of one length and no suspension",
        )
    record, total = record_bytes(form.spec, dtype), sum(lengths)
    each_repeat = ((repeats, total * record),)
    accesses = [
        Access(1 + each, READ, 0, length * record, each_repeat) for each, length in enumerate(lengths) if length
    ]
    whole = Access(0, WRITE, 0, repeats * total * record)
    work = VectorWork("merge", dtype.bits, -(-whole.length // REPEAT_BYTES), (Stream(0, True), Stream(1, False)))
    alignment = (
        min(record, BLOCK_BYTES) if form.spec.has(Feature.REGION_PROPOSALS) else BLOCK_BYTES,
        *[record] * LISTS,
    )
    if not whole.length:
        return Plan(form, Pipe.V, work, (), alignment)
    header = (repeats, dtype.sizeof(), record, _score_offset(form.spec, dtype), suspends, total)
    values, shadow = (Call(_merge, (*header, flag, *lengths)) for flag in (0, 1))
    rule = overlap.disjoint(form, (*accesses, whole))
    if not suspends:  # otherwise the data decide how much is written
        accesses.append(whole)
    return Plan(form, Pipe.V, work, tuple(accesses), alignment, values, shadow, rule, preconditions=(_UNSORTED,))


def _plan_proposal_field(form: Form, proposals: int) -> Plan:
    dtype = ub_dtypes(form)[0]
    size, record = dtype.sizeof(), record_bytes(form.spec, dtype)
    layouts = [Layout.packed(dtype.bits, PROPOSALS_AT_ONCE * size)] * 2
    layouts[proposals] = Layout(dtype.bits, 1, record, PROPOSALS_AT_ONCE * record, form["mode_number"] * size)
    sweeps = repeated(form["repeat_times"], first_lanes(PROPOSALS_AT_ONCE))
    return plan_lanes(
        form, replace(COPY, uses_mask=False), [Walk(operand, layout, sweeps) for operand, layout in enumerate(layouts)]
    )


_SINCE_A2, _ON_310P = on(v2201=FLOATS, v3510=FLOATS), on(v2002=FLOATS)


def _merge_row(mnemonic: str, api: str, summary: str, support: fields.Support) -> Instruction:
    return Instruction(
        mnemonic,
        (api,),
        summary,
        Pipe.V,
        ("dst", "src1", "src2", "src3", "src4"),
        (
            Field("element_lengths", U12),
            Field("if_exhausted_suspension", 1),
            Field("valid_bit", 15),
            Field("repeat_times", U8),
        ),
        _plan_merge,
        fields.signatures(support, 1 + LISTS),
        accuracy=_NAN_ORDER,
    )


def _proposal_row(mnemonic: str, api: str, summary: str, proposals: int) -> Instruction:
    return Instruction(
        mnemonic,
        (api,),
        summary,
        Pipe.V,
        ("dst", "src"),
        (fields.REPEATS, Field("mode_number", 5)),
        lambda form: _plan_proposal_field(form, proposals),
        fields.signatures(_ON_310P, 2),
    )


VBITSORT = Instruction(
    "vbitsort",
    ("Sort32",),
    "sorts each 32 scores, largest first, into records of score and index",
    Pipe.V,
    ("dst", "src0", "src1"),
    (fields.REPEATS,),
    _plan_sort,
    fields.signatures(_SINCE_A2, 2),
    typed=(0, 1),
    accuracy=_NAN_ORDER,
)
VRPSORT16 = Instruction(
    "vrpsort16",
    ("RpSort16",),
    "sorts each 16 region proposals, largest score first",
    Pipe.V,
    ("dst", "src"),
    (fields.REPEATS,),
    _plan_sort,
    fields.signatures(_ON_310P, 2),
    accuracy=_NAN_ORDER,
)
VMRGSORT = _merge_row("vmrgsort", "MrgSort", "merges up to four sorted lists of records", _SINCE_A2)
VMRGSORT4 = _merge_row("vmrgsort4", "MrgSort4", "merges up to four sorted lists of region proposals", _ON_310P)
VCONCAT = _proposal_row("vconcat", "ProposalConcat", "writes one field of 16 region proposals a repeat", 0)
VEXTRACT = _proposal_row("vextract", "ProposalExtract", "reads one field of 16 region proposals a repeat", 1)
