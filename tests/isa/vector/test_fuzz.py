"""Any fields and any addresses give a result or a KernelError, and only the declared bytes change."""

import itertools
import random

import numpy as np
import pytest

import ascemu
from ascemu.isa import record
from ascemu.isa.dtypes import int32
from ascemu.isa.table import instructions
from ascemu.lang.core import current
from tests.isa.vector.harness import launch

CHIPS = {2201: "910B1", 2002: "310P3", 3510: "950PR_9589"}
ROWS = [row for row in instructions().values() if row.plan.__module__.startswith("ascemu.isa.instructions.vector")]
SIZE = 8192
ATTEMPTS = 40
LENGTHS = {"dst_list": 16, "src_list": 16, "element_lengths": 4, "starts": 2, "lengths": 2}
LIKELY = {
    "valid_bit": [3, 7, 15],
    "count": [64, 256, 333],
    "h_size": [4],
    "w_size": [8],
    "saturation": [4],
    "masking": [0, 0, 1, 1, 2, 3, 4],
    "round_mode": [0, 1],
}


def field_value(rng, field):
    if field.name in LENGTHS:
        scale = 32 if field.name.endswith("list") else 1
        return tuple(scale * rng.randrange(40) for _ in range(LENGTHS[field.name]))
    if rng.random() < 0.04:
        return rng.choice([field.high, field.high + 1, -1, field.high // 2])
    if field.name.startswith("mask_"):
        return rng.choice([rng.getrandbits(64), field.high])
    return min(field.high, rng.choice(LIKELY.get(field.name, [0, 1, 1, 2, 3, 8])))


def declared(plan, addresses):
    written = np.zeros(SIZE * len(addresses), bool)
    for access in plan.accesses:
        if access.mode != record.READ:
            for shifts in itertools.product(
                *({step * stride for step in range(count if stride else 1)} for count, stride in access.dims)
            ):
                written[addresses[access.operand] + access.offset + sum(shifts) :][: access.length] = True
    return written


def dtypes_for(row, arch):
    """A signature that the row has. Operands outside it hold offsets, indices, bits or shifts."""
    signatures = row.dtypes[arch] or [()]
    signature = next((each for each in reversed(signatures) if each and each[-1].bits == 32), signatures[-1])
    typed = dict(zip(row.typed or range(len(row.operands)), signature, strict=False))
    return [typed.get(index, typed[0] if "dst0" in row.operands else int32) for index in range(len(row.operands))]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.mnemonic)
def test_only_declared_bytes_change(row):
    rng, ran = random.Random(row.mnemonic), 0
    arch = next(arch for arch in CHIPS if arch in row.dtypes)
    dtypes = dtypes_for(row, arch)
    for attempt in range(ATTEMPTS):
        # Small multiples of 32, so that as offsets they mostly stay in bounds.
        memory = [np.random.default_rng(attempt).integers(0, 200, SIZE // 4, np.uint32) * 32 for _ in row.operands]
        fields = tuple(field_value(rng, field) for field in row.fields)
        addresses = [
            SIZE * rng.choice([index] * 5 + [0]) + rng.choice([0] * 12 + [32, 256, 4, SIZE - 32])
            for index in range(len(dtypes))
        ]

        def body(*buffers, fields=fields, addresses=addresses):
            tensors = [
                buffers[at // SIZE][at % SIZE // 4].reinterpret_cast(dtype)
                for at, dtype in zip(addresses, dtypes, strict=True)
            ]
            core = current()
            core.issue(row, fields, *tensors)
            return core.launch.plans[core.plan(row, fields, *(tensor._type for tensor in tensors))]

        try:
            after, plan, _ = launch(body, memory, CHIPS[arch], checks=attempt % 2 == 0)
        except ascemu.KernelError:
            continue
        ran += 1
        allowed = declared(plan, addresses)
        if not any(access.mode == record.WRITE for access in plan.accesses) and "dst" in row.operands and plan.accesses:
            allowed[addresses[0] // SIZE * SIZE :][:SIZE] = True  # the data decide where, within dst's buffer
        changed = np.concatenate(after).view(np.uint8) != np.concatenate(memory).view(np.uint8)
        assert not (changed & ~allowed).any(), (fields, addresses)
    assert ran >= 2
