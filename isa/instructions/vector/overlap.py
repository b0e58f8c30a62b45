"""The rules on a destination that shares bytes with a source."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from ascemu.isa.instructions.vector.geometry import Walk, pieces_of
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.plan import Access, Form
from ascemu.isa.record import READ

Rule = Callable[[Sequence[int]], str | None]

# More than any UB. A walk that reaches further is out of bounds, and one with more repeats than this has blocks is
# standing still.
_MEMORY_BYTES = 1 << 19

_IN_PART = "they overlap in part in repeat {}, where they must coincide exactly or be disjoint"
_READS_RESULTS = "repeat {} reads bytes that an earlier repeat writes, and may see either value"


def _bitmaps(walk: Walk, address: int) -> Iterator[int]:
    """For each repeat, an integer with a bit for each byte touched."""
    for first, repeats, mask in walk.sweeps:
        pattern = 0
        for piece in pieces_of(walk.layout, mask):
            for run in range(piece.runs):
                pattern |= (1 << piece.length) - 1 << piece.offset + run * piece.step
        for repeat in range(first, first + repeats):
            yield pattern << address + repeat * walk.layout.repeat_step


def repeats_are_apart(walk: Walk) -> bool:
    """True when no two repeats can share a byte. It may also be False for repeats that interleave."""
    if len(walk.sweeps) == 0 or (len(walk.sweeps) == 1 and walk.sweeps[0].repeats == 1):
        return True
    first = walk.sweeps[0]
    return walk._replace(sweeps=(first._replace(repeats=1),)).reach <= walk.layout.repeat_step


@lru_cache(maxsize=4096)
def _clash(dst: Walk, src: Walk, distance: int, whole: bool, feeds_back: bool) -> str | None:
    if distance == 0 and dst[1:] == src[1:] and (feeds_back or repeats_are_apart(dst)):
        return None
    if distance >= dst.reach or -distance >= src.reach or max(dst.reach, src.reach) > _MEMORY_BYTES:
        return None
    written = 0
    pairs = zip(_bitmaps(dst, max(0, -distance)), _bitmaps(src, max(0, distance)), strict=False)
    for repeat, (writes, reads) in enumerate(islice(pairs, _MEMORY_BYTES // BLOCK_BYTES)):
        if whole and writes & reads and writes != reads:
            return _IN_PART.format(repeat)
        if reads & written and not feeds_back:
            return _READS_RESULTS.format(repeat)
        written |= writes
    return None


def _message(form: Form, source: int, distance: int, problem: str) -> str:
    name = form.instruction.operands[source]
    place = f"{abs(distance)} bytes {'after' if distance > 0 else 'before'}" if distance else "at"
    return f"{form.instruction.name}: {name} starts {place} dst and {problem}; give dst a buffer of its own"


def in_order(form: Form, dst: Walk, sources: Sequence[Walk], *, packs: bool = False, feedback: int = -1) -> Rule:
    """The general rule: no repeat reads what an earlier one wrote, and within a repeat overlap is all or nothing.

    The second half cannot apply where the result is of another width or `packs` its lanes. The operand `feedback` is
    exempt from the first: it is how a sum accumulates.
    """

    def rule(addresses: Sequence[int]) -> str | None:
        for src in sources:
            distance = int(addresses[src.operand] - addresses[dst.operand])
            whole = not packs and src.layout.bits == dst.layout.bits
            problem = _clash(dst, src, distance, whole, src.operand == feedback)
            if problem:
                return _message(form, src.operand, distance, problem)
        return None

    return rule


def _bitmap(accesses: Sequence[Access], operand: int) -> int:
    whole = 0
    for access in accesses:
        if access.operand == operand and access.extent[1] <= _MEMORY_BYTES:
            pattern = (1 << access.length) - 1
            for count, stride in access.dims:
                for _ in range(count - 1 if stride else 0):
                    pattern |= pattern << stride
            whole |= pattern << access.offset
    return whole


def disjoint(form: Form, accesses: Sequence[Access]) -> Rule:
    """No source may share a byte with dst."""

    @lru_cache(maxsize=256)
    def meets(source: int, distance: int) -> bool:
        writes, reads = _bitmap(accesses, 0), _bitmap(accesses, source)
        return abs(distance) < _MEMORY_BYTES and writes << max(0, -distance) & reads << max(0, distance) != 0

    def rule(addresses: Sequence[int]) -> str | None:
        for source in sorted({access.operand for access in accesses if access.mode == READ} - {0}):
            distance = int(addresses[source] - addresses[0])
            if meets(source, distance):
                return _message(form, source, distance, "they overlap, which this instruction does not allow")
        return None

    return rule


def for_gather(form: Form, dst: Walk, offsets: Walk) -> Rule:
    """A gather may write over its offsets, but not among the elements that it reads."""
    over_offsets = in_order(form, dst, (offsets,), packs=True)

    def rule(addresses: Sequence[int]) -> str | None:
        if -offsets.reach < addresses[offsets.operand] - addresses[0] < dst.reach:
            return over_offsets(addresses)
        return _message(form, 1, int(addresses[1] - addresses[0]), "the elements gathered lie where dst is written")

    return rule


def for_packing(form: Form, src: Walk) -> Rule:
    """Kept elements may be packed in place, where the writes trail the reads, but not further into their source."""

    def rule(addresses: Sequence[int]) -> str | None:
        distance = int(addresses[src.operand] - addresses[0])
        if 0 < -distance < src.reach:
            return _message(form, src.operand, distance, "the results overwrite elements that are still to be read")
        return None

    return rule


def for_tiles(form: Form, repeats: int, steps: Sequence[int], rows: Sequence[Sequence[int]]) -> Rule:
    """The general rule, for dst and src given as the offsets of their rows and the steps between their repeats."""

    @lru_cache(maxsize=256)
    def clash(distance: int) -> str | None:
        written: set[int] = set()
        for repeat in range(repeats):
            writes = {offset + repeat * steps[0] for offset in rows[0]}
            reads = {offset + repeat * steps[1] + distance for offset in rows[1]}
            if writes & reads and writes != reads:
                return _IN_PART.format(repeat)
            if reads & written:
                return _READS_RESULTS.format(repeat)
            written |= writes
        return None

    def rule(addresses: Sequence[int]) -> str | None:
        distance = int(addresses[1] - addresses[0])
        problem = clash(distance)
        return problem and _message(form, 1, distance, problem)

    return rule


def for_two_results(form: Form, lengths: Sequence[int], *, in_place: bool) -> Rule:
    """Neither result may share a byte with the other, nor with a source unless `in_place` lets the two coincide."""
    names = form.instruction.operands

    def rule(addresses: Sequence[int]) -> str | None:
        for result in (0, 1):
            for other in range(result + 1, len(lengths)):
                distance = int(addresses[other] - addresses[result])
                coincides = in_place and other > 1 and distance == 0
                if -lengths[other] < distance < lengths[result] and not coincides:
                    pair = f"{names[result]} and {names[other]}"
                    return f"{form.instruction.name}: {pair} overlap; give {names[result]} a buffer of its own"
        return None

    return rule
