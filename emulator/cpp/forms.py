"""A form: one call in the source, with the types of its arguments. runtime/calls.cpp spells it out once."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

# How many words of a call each kind of argument takes. Text is part of the form.
_WORDS = {"number": 1, "enum": 1, "pointer": 1, "object": 1, "local": 2, "global": 4}


@dataclass(frozen=True)
class Node:
    """An argument. `detail` names its element type, enumeration or structure, and `at` is its first word."""

    kind: str
    detail: str
    at: int
    children: tuple[Node, ...] = ()

    def leaves(self) -> Iterator[Node]:
        if self.kind != "group":
            yield self
        for child in self.children:
            yield from child.leaves()


@dataclass(frozen=True, eq=False)
class Form:
    """With no `file`, `line` is an address in the program. `size` counts a call's words; the first is `number`."""

    number: int
    name: str
    file: str
    line: int
    callers: tuple[int, ...]  # return addresses, the innermost first
    templates: tuple[Node, ...]
    arguments: tuple[Node, ...]
    result: Node
    size: int


def parse_form(text: bytes) -> Form:
    parts = map(os.fsdecode, text.split(b"\0"))
    number, addresses, name, file, _, line = (next(parts) for _ in range(6))
    size = 1

    def node() -> Node | None:
        nonlocal size
        kind, detail, at = next(parts), next(parts), size
        if kind == "(":
            return Node("group", detail, at, tuple(iter(node, None)))
        size += _WORDS.get(kind, 0)
        return None if kind == ")" else Node(kind, detail, at)

    templates, arguments, result = node(), node(), node()
    assert templates and arguments and result
    file = file and os.path.normpath(file)
    callers = tuple(map(int, addresses.split()))
    return Form(int(number), name, file, int(line), callers, templates.children, arguments.children, result, size)
