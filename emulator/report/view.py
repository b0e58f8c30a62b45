"""Paragraphs and tables that say nothing of how they are drawn. The terminal and the HTML page both draw these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ascemu.report.model import Where


@dataclass(frozen=True)
class Styled:
    """`tone` is "title", "strong", "dim", "code", "good", "warning", "bad" or "plain".

    In a page, it leads to the source line or the `anchor` that is its `link`.
    """

    text: str
    tone: str
    link: Where | str | None = None
    anchor: str = ""


def place(where: Where, tone: str = "plain") -> Styled:
    return Styled(str(where), tone, where)


@dataclass(frozen=True)
class Meter:
    """A share, drawn as a bar beside its percentage."""

    fraction: float | None


@dataclass(frozen=True)
class Paragraph:
    """Lines, each made of pieces of text, under an optional title."""

    lines: Sequence[Sequence[str | Styled]]
    title: str = ""


Cell = str | Styled | Meter


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: l left, r right, w left and free to wrap."""

    title: str
    headers: Sequence[str]
    align: str
    rows: Sequence[Sequence[Cell]]


Block = Paragraph | Table
