"""The type of a kernel that declares none, from the calls and positions that it and its helpers name."""

from __future__ import annotations

import functools
import re
from collections import defaultdict

from ascemu.cpp.interface import interface
from ascemu.lang.api import Unit
from ascemu.lang.blocks import KernelType

CORE_KIND = "ascemu::core.kind"  # what the macros that ask for it expand to
_NAMES = re.compile(r"(?:T|Que)Position\s*::\s*\w+|ascemu::core\.kind|[A-Za-z_]\w*")
_STRUCTURE = re.compile(r"(\bnamespace\b[\w\s:]*\{|\bextern\s*\{)|[{};]")
_TEMPLATE_HEAD = re.compile(r"\btemplate\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>|__attribute__\s*\(\(.*?\)\)")
# What a declaration defines: a class, the class of a method, a function, or else a variable or an alias.
_DEFINED = (
    re.compile(r"\b(?:class|struct|union)\s+(\w+)"),
    re.compile(r"^[^(=]*?(\w+)\s*(?:<[^()]*>)?\s*::\s*~?\w+\s*\("),
    re.compile(r"^[^(=]*?(\w+)\s*\("),
    re.compile(r"(\w+)\s*(?:=|$)"),
)
_CUBE_POSITIONS = ("A1", "A2", "B1", "B2", "C1", "C2", "CO1")


@functools.cache
def units() -> dict[str, Unit]:
    """What naming each thing says of a kernel."""
    declared = ((name, each.api.unit) for name, overloads in interface().calls.items() for each in overloads)
    return (
        {name: unit for name, unit in declared if unit and "::" not in name}
        | {f"TPosition::{name}": Unit.CUBE for name in _CUBE_POSITIONS}
        | {f"TPosition::{name}": Unit.VECTOR for name in ("VECIN", "VECOUT", "VECCALC")}
        | {"MatmulImpl": Unit.CUBE, CORE_KIND: Unit.EITHER}
    )


def _names(code: str) -> set[str]:
    return {"".join(name.split()).replace("QuePosition", "TPosition") for name in _NAMES.findall(code)}


@functools.lru_cache(maxsize=2)
def _definitions(code: str) -> dict[str, set[str]]:
    """For each name that is defined outside any class or function, the names that its definitions use."""
    found: dict[str, set[str]] = defaultdict(set)
    depth, start, head = 0, 0, ""
    for mark in _STRUCTURE.finditer(code):
        if depth == 0:
            head = code[start : mark.start()]
        if not mark[1]:  # a namespace's braces do not count, and the closing one is lost at depth 0
            depth = max(0, depth + (mark[0] == "{") - (mark[0] == "}"))
        if depth == 0:
            head = _TEMPLATE_HEAD.sub(" ", " ".join(head.split()))
            if defined := next(filter(None, (pattern.search(head) for pattern in _DEFINED)), None):
                found[defined[1]] |= _names(code[start : mark.end()])
            start = mark.end()
    return found


def names_reached(code: str, body: str) -> set[str]:
    """The names that a body uses, itself or through the user's definitions, less those that the user defines."""
    definitions = _definitions(code)
    reached, waiting = set[str](), _names(body)
    while waiting:
        reached |= waiting
        waiting = {used for name in waiting for used in definitions.get(name, ())} - reached
    return reached - definitions.keys()


def infer_kernel_type(reached: set[str], cube_only: bool) -> KernelType:
    used = {units()[name] for name in reached if name in units()}
    if Unit.MATMUL in used or Unit.CUBE in used:
        return KernelType.AIC_ONLY if cube_only or used == {Unit.CUBE} else KernelType.MIX_AIC_1_2
    # Vector kernels often return at once on a cube core, in case they are given one. That does not ask for one.
    is_mixed = Unit.EITHER in used and (Unit.VECTOR not in used or "CrossCoreWaitFlag" in reached)
    return KernelType.MIX_AIC_1_2 if is_mixed else KernelType.AIV_ONLY
