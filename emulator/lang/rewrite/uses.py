"""Which kinds of work a kernel names, from which its type is inferred."""

from __future__ import annotations

from enum import Enum, auto
from types import FunctionType
from typing import Any

from ascemu.lang.enums import TPosition
from ascemu.lang.rewrite.reach import home, reachable


class Use(Enum):
    MATMUL = auto()
    CUBE = auto()
    VECTOR = auto()
    CORE_KIND = auto()  # it asks which kind of core it is on
    AUTO_TENSOR = auto()


_BY_NAME = {
    "Matmul": Use.MATMUL,
    "register_matmul": Use.MATMUL,
    "ascend_is_aic": Use.CORE_KIND,
    "ascend_is_aiv": Use.CORE_KIND,
    "LocalTensorAuto": Use.AUTO_TENSOR,
}
_BY_PACKAGE = {"cube": Use.CUBE, "vector": Use.VECTOR, "highlevel": Use.VECTOR}
_BY_POSITION = dict.fromkeys(("A1", "A2", "B1", "B2", "C1", "C2", "CO1"), Use.CUBE) | dict.fromkeys(
    ("VECIN", "VECOUT", "VECCALC"), Use.VECTOR
)


def _use(thing: Any) -> Use | None:
    if isinstance(thing, TPosition):
        return _BY_POSITION.get(thing.name)
    if not isinstance(thing, FunctionType | type) or not home(thing).startswith("ascemu.lang."):
        return None
    by_package = _BY_PACKAGE.get(home(thing).split(".")[2]) if isinstance(thing, FunctionType) else None
    return _BY_NAME.get(thing.__name__, by_package)


def uses(*roots: Any) -> set[Use]:
    return {use for thing in reachable(*roots) if (use := _use(thing)) is not None}
