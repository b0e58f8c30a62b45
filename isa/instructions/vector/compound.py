"""Instructions of two or three steps. Before the 950 each step rounds, unless dst is the wider type."""

import numpy as np

from ascemu.isa.instructions.vector.arithmetic import WITHIN_AN_ULP
from ascemu.isa.instructions.vector.fields import FLOATS, everywhere, on
from ascemu.isa.instructions.vector.lanewise import Operation, lanewise
from ascemu.isa.instructions.vector.numerics import Lane, RoundMode, exponential, relu

_INTO_DST = f"{FLOATS} half>float"
_RELUS = everywhere(f"int16 {FLOATS}", "int64 uint64")
_RELU_CASTS = everywhere("half>int8 int16>int8 float>half", "int64>float int64>int32")


def _add_product(a: Lane, b: Lane, dst: Lane, rounded: Lane) -> Lane:
    return rounded(a * b) + dst


def _add_product_fused(a: Lane, b: Lane, dst: Lane, rounded: Lane) -> Lane:
    return rounded(np.float64(a) * b + dst)


def _sum_if_positive(a: Lane, b: Lane, dst: Lane, rounded: Lane) -> Lane:
    total = rounded(a + b)
    return total if total > 0 else type(total)(0)


def _difference_if_positive(a: Lane, b: Lane, dst: Lane, rounded: Lane) -> Lane:
    difference = rounded(a - b)
    return difference if difference > 0 else type(difference)(0)


VAXPY = lanewise(
    "vaxpy",
    "Axpy",
    "src × scalar + dst",
    everywhere(_INTO_DST, "bfloat16 int64 uint64"),
    Operation("fma", _add_product, fused=_add_product_fused, scalar=True, reads_dst=True, operations=2),
)
VMLA = lanewise(
    "vmla",
    "MulAddDst",
    "src0 × src1 + dst",
    everywhere(_INTO_DST, "int64 uint64"),
    Operation("fma", _add_product, fused=_add_product_fused, reads_dst=True, operations=2),
    sources=2,
)
VMADD = lanewise(
    "vmadd",
    "FusedMulAdd",
    "src0 × dst + src1",
    everywhere(FLOATS, "bfloat16 int64 uint64"),
    Operation(
        "fma",
        lambda a, b, dst, rounded: rounded(a * dst) + b,
        fused=lambda a, b, dst, rounded: rounded(np.float64(a) * dst + b),
        reads_dst=True,
        operations=2,
    ),
    sources=2,
)
VMADDRELU = lanewise(
    "vmaddrelu",
    "MulAddRelu FusedMulAddRelu",
    "relu(src0 × dst + src1)",
    everywhere(FLOATS, "int64 uint64"),
    Operation(
        "fma",
        lambda a, b, dst, rounded: relu(rounded(a * dst) + b),
        fused=lambda a, b, dst, rounded: relu(rounded(np.float64(a) * dst + b)),
        reads_dst=True,
        operations=3,
    ),
    sources=2,
)
VADDRELU = lanewise(
    "vaddrelu",
    "AddRelu",
    "relu(src0 + src1)",
    _RELUS,
    Operation("add", lambda a, b: relu(a + b), _sum_if_positive, accumulates=True, operations=2),
    sources=2,
)
VSUBRELU = lanewise(
    "vsubrelu",
    "SubRelu",
    "relu(src0 - src1)",
    _RELUS,
    Operation("add", lambda a, b: relu(a - b), _difference_if_positive, accumulates=True, operations=2),
    sources=2,
)
VADDRELUCONV = lanewise(
    "vaddreluconv",
    "AddReluCast",
    "relu(src0 + src1) in a narrower type; a NaN gives 0",
    _RELU_CASTS,
    Operation("cast", _sum_if_positive, operations=2),
    sources=2,
)
VSUBRELUCONV = lanewise(
    "vsubreluconv",
    "SubReluCast",
    "relu(src0 - src1) in a narrower type; a NaN gives 0",
    _RELU_CASTS,
    Operation("cast", _difference_if_positive, operations=2),
    sources=2,
)
VMULCONV = lanewise(
    "vmulconv",
    "MulCast",
    "src0 × src1 in a narrower type",
    everywhere("half>int8 half>uint8", "int64>float int64>int32"),
    Operation("cast", lambda a, b, dst, rounded: rounded(a * b)),
    sources=2,
)
VMULSCONV = lanewise(
    "vmulsconv",
    "MulsCast",
    "src × scalar in a narrower type",
    on(v3510="float>half"),
    Operation("cast", lambda a, scalar: a * scalar, scalar=True, round_mode=RoundMode.CAST_ROUND),
)
VABSSUB = lanewise(
    "vabssub",
    "AbsSub",
    "|src0 - src1|",
    on(v3510=FLOATS),
    Operation("add", lambda a, b: abs(a - b), operations=2),
    sources=2,
)
VEXPSUB = lanewise(
    "vexpsub",
    "ExpSub",
    "e^(src0 - src1)",
    on(v3510="float half>float"),
    Operation("exp", lambda a, b: exponential(a - b), operations=2),
    sources=2,
    accuracy=WITHIN_AN_ULP,
)
