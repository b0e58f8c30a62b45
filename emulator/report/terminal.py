"""Drawing paragraphs and tables in a terminal."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator, Sequence
from typing import IO

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from ascemu.report.view import Block, Cell, Meter, Paragraph, Styled, Table
from ascemu.report.words import percent

_STYLES = {
    "plain": "",
    "title": "bold cyan",
    "strong": "bold",
    "dim": "dim",
    "code": "dim italic",
    "good": "green",
    "warning": "yellow",
    "bad": "red",
}
_FILE_WIDTH = 120
_METER_WIDTH = 12
_GAP = 2
_NARROWEST_COLUMN = 12
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ASCII = str.maketrans({"µ": "u", "–": "-", "━": "#", "╸": "-", "×": "x", "…": "~", "→": ">"})


def show(blocks: Sequence[Block], file: IO[str] | None = None) -> None:
    file = file or sys.stdout
    screen = Console(file=file, force_jupyter=False)
    text = _drawn(blocks, screen if screen.is_terminal else _plain_console())
    encoding = getattr(file, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII).encode(encoding, "replace").decode(encoding)
    print(text, file=file)


def as_text(blocks: Sequence[Block]) -> str:
    return _drawn(blocks, _plain_console())


def _plain_console() -> Console:
    return Console(file=io.StringIO(), width=_FILE_WIDTH, color_system=None, force_jupyter=False)


def _drawn(blocks: Sequence[Block], console: Console) -> str:
    with console.capture() as captured:
        for block in blocks:
            if block.title:
                console.print(_text(Styled(block.title, "strong")))
            for part in _paragraph(block) if isinstance(block, Paragraph) else [_table(block, console.width)]:
                console.print(part)
            console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n"))


def _text(cell: Cell) -> Text:
    """Names and source are shown as they are: neither rich's markup nor a terminal's escape codes act in them."""
    if isinstance(cell, Meter):
        halves = round(2 * _METER_WIDTH * min(cell.fraction or 0, 1))
        return Text.assemble(f"{percent(cell.fraction):>4} ", ("━" * (halves // 2) + "╸" * (halves % 2), "cyan"))
    text, style = (cell.text, _STYLES[cell.tone]) if isinstance(cell, Styled) else (cell, "")
    return Text.assemble((_UNPRINTABLE.sub(" ", text), style))


def _paragraph(paragraph: Paragraph) -> Iterator[RenderableType]:
    for pieces in paragraph.lines:
        line = Text.assemble(*map(_text, pieces))
        indent = len(line) - len(line.plain.lstrip())
        yield Padding(line[indent:], (0, 0, 0, indent + _GAP * bool(paragraph.title)), expand=False)


def _table(table: Table, width: int) -> RenderableType:
    rows = [[_text(cell) for cell in row] for row in table.rows]
    headers = [_text(Styled(header, "dim")) for header in table.headers]
    widths = [max(cell.cell_len for cell in column) for column in zip(headers, *rows, strict=True)]
    # Where it is too wide, the widest column of words gives way. Figures are never cut.
    words = [index for index, align in enumerate(table.align) if align != "r"]
    for _ in range(sum(widths) + _GAP * len(widths) - width):
        widest = max(words, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST_COLUMN:
            break
        widths[widest] -= 1
    grid = Grid(box=None, padding=(0, 0, 0, _GAP), header_style="")
    for header, align, most in zip(headers, table.align, widths, strict=True):
        grid.add_column(
            header,
            justify="right" if align == "r" else "left",
            no_wrap=align != "w",
            overflow="fold" if align == "w" else "ellipsis",
            max_width=most,
        )
    for row in rows:
        grid.add_row(*row)
    return grid
