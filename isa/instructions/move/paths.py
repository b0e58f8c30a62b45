"""What the copy instructions share: the paths between memories, and the types that travel on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ascemu.isa import dtypes
from ascemu.isa.arch import SPECS, Feature
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Form, Signature

Path = tuple[Space, Space]  # source, target

PIPE_OF: dict[Path, Pipe] = {
    (Space.GM, Space.UB): Pipe.MTE2,
    (Space.GM, Space.L1): Pipe.MTE2,
    (Space.UB, Space.GM): Pipe.MTE3,
    (Space.L1, Space.GM): Pipe.MTE3,
    (Space.UB, Space.L1): Pipe.MTE3,
    (Space.UB, Space.UB): Pipe.V,
}

WHOLE_BYTES = tuple(dtype for dtype in dtypes.ALL if dtype.bits >= 8)


def unchanged(types: Iterable[DType], archs: Iterable[Arch] = Arch) -> Mapping[Arch, tuple[Signature, ...]]:
    """An instruction's `dtypes` for a copy that converts nothing. The 310P has no bfloat16."""
    types = tuple(types)
    return {
        arch: tuple(
            (dtype, dtype) for dtype in types if dtype is not dtypes.bfloat16 or SPECS[arch].has(Feature.BFLOAT16)
        )
        for arch in archs
    }


def path_of(form: Form, allowed: Iterable[Path]) -> Path:
    target, source = (each.space for each in form.operands)
    name = form.instruction.name
    if (source, target) not in allowed:
        paths = ", ".join(f"{start.name}→{end.name}" for start, end in allowed)
        raise Fault(
            "dtype", f"{name} has no {source.name}→{target.name} path in this form, only {paths}; dst comes first"
        )
    if (source, target) == (Space.UB, Space.L1):
        form.spec.require(Feature.UB_TO_L1, f"{name} from UB to L1 as one instruction")
    if (source, target) == (Space.L1, Space.GM):
        form.spec.require(Feature.L1_TO_GM, f"{name} from L1 to GM")
    return source, target


def alignment_of(form: Form, in_gm: int) -> tuple[int, ...]:
    return tuple(in_gm if each.space is Space.GM else BLOCK_BYTES for each in form.operands)


def whole_blocks(size: int) -> int:
    """`size` bytes rounded up to 32."""
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES
