"""Which bytes a mask, a repeat count and a pair of strides select."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ascemu.isa import native
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import U16, U64, Masking
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.plan import Access, Form, Stream

BLOCK_BITS = 8 * BLOCK_BYTES
REPEAT_BITS = 8 * REPEAT_BYTES


class Sweep(NamedTuple):
    """Consecutive repeats that share a mask, which has a bit for each lane."""

    first: int
    repeats: int
    mask: int


Sweeps = tuple[Sweep, ...]


def first_lanes(count: int) -> int:
    return (1 << count) - 1


def counted(count: int, lanes: int) -> Sweeps:
    """Whole repeats, and then one that takes what is left."""
    whole, rest = divmod(count, lanes)
    return repeated(whole, first_lanes(lanes)) + ((Sweep(whole, 1, first_lanes(rest)),) if rest else ())


def repeated(repeats: int, mask: int) -> Sweeps:
    return (Sweep(0, repeats, mask),) if repeats and mask else ()


def sweeps_of(form: Form, lanes: int) -> Sweeps:
    """The active lanes of a masked form that has `lanes` in a repeat."""
    if form["masking"] in (Masking.BITS, Masking.BITS_KEPT):
        return repeated(form["repeat_times"], (form["mask_high"] << 64 | form["mask_low"]) & first_lanes(lanes))
    if form["masking"] != Masking.COUNT_FORM and form["count"] > U16 * lanes:
        raise Fault(
            "out-of-bounds",
            f"{form.instruction.name}: in counter mode the mask is a count, and {form['count']} elements are more "
            "than UB holds; call set_mask_norm() first, or set a smaller count",
        )
    return counted(form["count"], lanes)


def repeats_in(sweeps: Sweeps) -> int:
    return sum(sweep.repeats for sweep in sweeps)


def lanes_in(sweeps: Sweeps) -> int:
    return sum(sweep.repeats * sweep.mask.bit_count() for sweep in sweeps)


# A sweep as every compiled loop reads it: `low` and `high` are its mask's words, and `lanes` counts the bits set.
SWEEP_FIELDS = ("first", "repeats", "low", "high", "lanes")
sweep_at = native.struct(native.words(*SWEEP_FIELDS))


def sweep_words(sweep: Sweep) -> tuple[int, ...]:
    return sweep.first, sweep.repeats, sweep.mask & U64, sweep.mask >> 64 & U64, sweep.mask.bit_count()


def sweep_table(sweeps: Sweeps) -> tuple[int, ...]:
    """Their number, and then each one's words."""
    return len(sweeps), *(word for sweep in sweeps for word in sweep_words(sweep))


@native.inline
def is_on(low: int, high: int, lane: int) -> bool:
    """Whether a mask of two words has a lane's bit."""
    return ((low if lane < 64 else high) >> (lane & 63)) & 1 != 0


class Piece(NamedTuple):
    """`runs` runs of `length` bytes, `step` apart, from `offset` within a repeat."""

    offset: int
    length: int
    runs: int = 1
    step: int = 0


class Layout(NamedTuple):
    """Where an operand keeps each lane. Steps and `start` are in bytes."""

    bits: int
    block_lanes: int
    block_step: int
    repeat_step: int
    start: int = 0

    @classmethod
    def strided(cls, bits: int, block_stride: int, repeat_stride: int) -> Layout:
        return cls(bits, BLOCK_BITS // bits, block_stride * BLOCK_BYTES, repeat_stride * BLOCK_BYTES)

    @classmethod
    def packed(cls, bits: int, repeat_step: int) -> Layout:
        """Adjacent lanes, in repeats that start `repeat_step` bytes apart."""
        return cls(bits, BLOCK_BITS // bits, BLOCK_BYTES, repeat_step)

    @classmethod
    def of(cls, form: Form, name: str, bits: int, lanes: int) -> Layout:
        """The layout that a masked form's strides give the operand `name`."""
        if form["masking"] == Masking.COUNT_FORM:
            return cls.packed(bits, lanes * bits // 8)
        return cls.strided(bits, form[f"{name}_blk_stride"], form[f"{name}_rep_stride"])

    @property
    def blocks_adjoin(self) -> bool:
        return self.block_step * 8 == self.block_lanes * self.bits

    def offset_of(self, lane: int) -> int:
        block, within = divmod(lane, self.block_lanes)
        return self.start + block * self.block_step + within * self.bits // 8


def _runs(mask: int) -> Iterator[tuple[int, int]]:
    """The first lane and the length of each run of set bits."""
    while mask:
        lowest = mask & -mask
        rest = mask & (mask + lowest)
        yield lowest.bit_length() - 1, (mask ^ rest).bit_count()
        mask = rest


def _cut_at_blocks(layout: Layout, lane: int, count: int) -> Iterator[Piece]:
    head = count if layout.blocks_adjoin else min(count, -lane % layout.block_lanes)
    blocks, tail = divmod(count - head, layout.block_lanes)
    for first, lanes, runs in (
        (lane, head, 1),
        (lane + head, layout.block_lanes, blocks),
        (lane + count - tail, tail, 1),
    ):
        if lanes and runs:
            length = -(-(first * layout.bits % 8 + lanes * layout.bits) // 8)
            yield Piece(layout.offset_of(first), length, runs, layout.block_step)


@lru_cache(maxsize=4096)
def pieces_of(layout: Layout, mask: int) -> tuple[Piece, ...]:
    """The bytes that hold one repeat's active lanes, in lane order."""
    pieces: list[Piece] = []
    for lane, count in _runs(mask):
        for piece in _cut_at_blocks(layout, lane, count):
            last = pieces[-1] if pieces else None
            if last and piece.runs == 1 and piece.length == last.length and piece.offset > last.offset:
                step = piece.offset - last.offset if last.runs == 1 else last.step
                if piece.offset == last.offset + last.runs * step:
                    pieces[-1] = Piece(last.offset, last.length, last.runs + 1, step)
                    continue
            pieces.append(piece)
    return tuple(pieces)


class Walk(NamedTuple):
    """One operand's way through UB."""

    operand: int
    layout: Layout
    sweeps: Sweeps

    @property
    def contiguous(self) -> bool:
        """Whether its active lanes lie one after another from the operand's address."""
        layout = self.layout
        for index, (_, repeats, mask) in enumerate(self.sweeps):
            lanes = mask.bit_length()
            has_gaps = mask & (mask + 1) or (lanes > layout.block_lanes and not layout.blocks_adjoin)
            is_followed = repeats > 1 or index + 1 < len(self.sweeps)
            if has_gaps or (is_followed and lanes * layout.bits != layout.repeat_step * 8):
                return False
        return layout.start == 0

    @property
    def reach(self) -> int:
        """One past the last byte touched."""
        return max((access.extent[1] for access in self.accesses(0)), default=0)

    def accesses(self, mode: int) -> tuple[Access, ...]:
        if self.sweeps and self.contiguous:
            return (Access(self.operand, mode, 0, -(-lanes_in(self.sweeps) * self.layout.bits // 8)),)
        step = self.layout.repeat_step
        return tuple(
            Access(
                self.operand,
                mode,
                first * step + piece.offset,
                piece.length,
                tuple(dim for dim in ((piece.runs, piece.step), (repeats, step)) if dim[0] > 1),
            )
            for first, repeats, mask in self.sweeps
            for piece in pieces_of(self.layout, mask)
        )

    @property
    def blocks(self) -> int:
        """Blocks in a repeat, up to the last that has an active lane."""
        return -(-self.sweeps[0].mask.bit_length() // self.layout.block_lanes) if self.sweeps else 0

    def stream(self, writes: bool = False) -> Stream:
        block_stride, repeat_stride = self.layout.block_step // BLOCK_BYTES, self.layout.repeat_step // BLOCK_BYTES
        return Stream(self.operand, writes, block_stride, repeat_stride, min(max(self.blocks, 1), 8))


def require_distinct_blocks(form: Form, dst: Walk) -> None:
    if dst.layout.block_step == 0 and dst.blocks > 1:
        raise Fault(
            "field-range",
            f"{form.instruction.name}: dst's block stride is 0, which is undefined when a repeat writes "
            f"{dst.blocks} blocks; use 1 for adjacent blocks",
        )
