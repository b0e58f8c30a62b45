"""Any field values either break a named rule, or give a loop that touches exactly the bytes declared."""

import numpy as np
import pytest

from ascemu.isa.dtypes import uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import CASTS, FIXPIPE, SCALINGS
from ascemu.isa.instructions.cube.img2col import LOAD_3D
from ascemu.isa.instructions.cube.loads import LOAD_2D, LOAD_TRANSPOSED
from ascemu.isa.instructions.cube.mmad import MMAD
from ascemu.isa.instructions.cube.tables import COPY_BIAS, COPY_SCALES, FILL
from ascemu.isa.machine import Space
from tests.isa.cube.bench import plan_of, run

LARGEST = 1 << 17
INTO_L0 = [(Space.L0A, Space.L1), (Space.L0B, Space.L1)]
# With the values that get past the rules most often.
ROWS = [
    (LOAD_2D, [*INTO_L0, (Space.L1, Space.GM)], {}),
    (LOAD_TRANSPOSED, INTO_L0, {}),
    (
        LOAD_3D,
        INTO_L0,
        {"l1_w": 9, "l1_h": 9, "channel_size": 64, "k_extension": 64, "m_extension": 16, "k_start_pt": 0}
        | {
            "dst_stride": 0,
            "filter_size_w": 0,
            "filter_size_h": 0,
            "repeat_time": 1,
            "stride_w": 1,
            "stride_h": 2,
            "filter_w": 2,
            "filter_h": 3,
        },
    ),
    (FILL, [(Space.L1,), (Space.L0B,)], {}),
    (COPY_BIAS, [(Space.BT, Space.L1)], {}),
    (COPY_SCALES, [(Space.FB, Space.L1)], {}),
    (MMAD, [(Space.L0C, Space.L0A, Space.L0B, Space.BT)], {"unit_flag": 0, "disable_gemv": 0, "k_direction_align": 0}),
    (
        FIXPIPE,
        [(Space.GM, Space.L0C, Space.FB), (Space.L1, Space.L0C, Space.FB)],
        {"n_size": 48, "dst_stride": 99, "unit_flag": 0, "channel_split": 0, "atomic": 0, "dual": 0, "nz2dn": 0},
    ),
]


def any_value(rng, field):
    choices = [0, 1, 1, 1, 2, 2, 3, 3, 5, 16, 17, 33, field.high]
    if field.name == "pad_list":
        return tuple(int(each) for each in rng.choice(choices, 4))
    return min(int(rng.choice(choices)), field.high) if rng.random() < 0.99 else field.high + 1


CASES = [pytest.param(*each, arch, id=f"{each[0].mnemonic}-{arch}") for each in ROWS for arch in each[0].dtypes]


@pytest.mark.parametrize(("row", "paths", "usual", "arch"), CASES)
def test_random_fields(row, paths, usual, arch):
    rng, signatures, ran = np.random.default_rng(0), row.dtypes[arch], 0
    for _ in range(200):
        dtypes = signatures[rng.integers(len(signatures))]
        fields = {field.name: any_value(rng, field) for field in row.fields}
        fields |= {name: value for name, value in usual.items() if rng.random() < 0.9}
        if row is FIXPIPE:
            modes = SCALINGS[arch].get(dtypes, ()) + ((CASTS[dtypes],) if dtypes in CASTS else ())
            fields["quant_pre"], fields["atomic"] = int(rng.choice(modes)), fields["atomic"] % 2
        operands = zip(
            paths[rng.integers(len(paths))], (*dtypes, uint64 if row is FIXPIPE else dtypes[0]), strict=False
        )
        try:
            plan = plan_of(row, list(operands), arch, **fields)
        except Fault:
            continue
        if plan.call and all(a.extent[0] >= 0 and a.extent[1] <= LARGEST and a.size <= LARGEST for a in plan.accesses):
            ends = [
                max([a.extent[1] for a in plan.accesses if a.operand == index], default=0)
                for index in range(len(plan.form.operands))
            ]
            run(plan, *(rng.integers(0, 64, end + 64, np.uint8) for end in ends))
            ran += 1
    assert ran >= 10
