"""Which kinds of work a kernel names, from which its type is inferred."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

from ascemu.jit.pyasc.auto_tensor import LocalTensorAuto
from ascemu.jit.rewrite.reach import reachable
from ascemu.lang.api import Unit, declaration
from ascemu.lang.enums import TPosition


class Use(Enum):
    MATMUL = auto()
    CUBE = auto()
    VECTOR = auto()
    CORE_KIND = auto()  # it asks which kind of core it is on
    AUTO_TENSOR = auto()


_BY_UNIT = {Unit.MATMUL: Use.MATMUL, Unit.CUBE: Use.CUBE, Unit.VECTOR: Use.VECTOR, Unit.EITHER: Use.CORE_KIND}
_BY_POSITION = dict.fromkeys(("A1", "A2", "B1", "B2", "C1", "C2", "CO1"), Use.CUBE) | dict.fromkeys(
    ("VECIN", "VECOUT", "VECCALC"), Use.VECTOR
)


def _use(thing: Any) -> Use | None:
    if isinstance(thing, TPosition):
        return _BY_POSITION.get(thing.name)
    if thing is LocalTensorAuto:
        return Use.AUTO_TENSOR
    declared = declaration(thing)
    return _BY_UNIT[declared.unit] if declared and declared.unit else None


def uses(*roots: Any) -> set[Use]:
    return {use for thing in reachable(*roots) if (use := _use(thing)) is not None}
