"""UB bank conflicts, from an instruction's real addresses and strides.

Consecutive 32-byte blocks lie in consecutive bank groups. In a cycle a bank serves one access, and a group a read and
a write, or on some chips two reads. A repeat's results are written `write_lag` repeats after it was read.
"""

from ascemu.isa import native
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.native import Row
from ascemu.timing.layout import bank_group_at, bank_memo_at, block_of, stream_at

MEMO_BITS = 15  # at most; a short launch has fewer rows
_SAMPLES = 16  # the pattern of groups repeats after this many repeats, whatever the strides
_GROUP_PORTS = 2
_SPREAD = 2654435769  # the golden ratio of 2**32
_REPEAT_BLOCKS = REPEAT_BYTES // BLOCK_BYTES


@native.shared
def _ceil_div(count: int, size: int) -> int:
    return (count + size - 1) // size


@native.shared
def _repeat_cycles(model: Row, cost: Row, step: Row, repeat: int) -> tuple[int, bool]:
    """The cycles that the busiest group or bank needs, and whether a write meets a read in a bank."""
    for index in range(model.bank_groups):
        group = bank_group_at(model.banks, index)
        group.reads = group.writes = group.bank_reads = 0
    most, reads, accesses, collides = 1, 0, 0, False
    for writing in range(2):
        for index in range(cost.detail_count):
            stream = stream_at(cost.details, index)
            if stream.writes != writing:
                continue
            first = block_of(step, stream.operand) + repeat * stream.repeat_stride
            behind = writing * model.write_lag * stream.repeat_stride
            for position in range(stream.blocks if stream.block_stride else 1):
                block = first + position * stream.block_stride
                group = bank_group_at(model.banks, (block - behind) % model.bank_groups)
                bank_byte = 8 * ((block >> model.bank_shift) % model.group_banks)
                if writing:
                    group.writes += 1
                    collides = collides or (group.bank_reads >> bank_byte) & 0xFF != 0
                else:
                    group.reads += 1
                    group.bank_reads += 1 << bank_byte
                    most = max(most, (group.bank_reads >> bank_byte) & 0xFF)
                most, reads = max(most, group.writes), max(reads, group.reads)
                accesses = max(accesses, group.reads + group.writes)
    most = max(most, max(_ceil_div(reads, model.group_reads), _ceil_div(accesses, _GROUP_PORTS)))
    # Where each repeat lies in another bank, a write that has waited once stays out of step with the reads.
    return most, collides and (1 << model.bank_shift) > _REPEAT_BLOCKS


@native.shared
def vector_ticks(model: Row, cost: Row, step: Row) -> int:
    """How long the repeats take, conflicts included."""
    key = ((step.plan + 1) << 16) + step.last_block
    mixed = (step.blocks % 1_000_003 + key % 1_000_003 * 61) * _SPREAD
    memo = bank_memo_at(model.bank_memo, (mixed >> 16) & model.memo_mask)
    if memo.plan == key and memo.blocks == step.blocks:
        return memo.ticks
    samples = min(cost.repeats, _SAMPLES)
    plain = extra = 0
    for sample in range(samples):
        repeat = sample + cost.repeats // _SAMPLES * sample // _SAMPLES * _SAMPLES  # spread over the operands
        cycles, collides = _repeat_cycles(model, cost, step, repeat)
        alone = max(cost.rate, cycles * model.bank_access)
        plain += alone
        extra += max(0, 2 * model.bank_access - alone) if collides else 0
    overlapped = max(0, cost.repeats - model.write_lag)
    memo.plan, memo.blocks = key, step.blocks
    memo.ticks = (plain * cost.repeats + extra * overlapped) // max(1, samples)
    return memo.ticks
