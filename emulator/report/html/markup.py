"""Small pieces of HTML for the templates. Every string is text unless it is `Markup`."""

from __future__ import annotations

import html

from markupsafe import Markup

from ascemu.report.view import Block, Cell, Meter, Paragraph, Styled
from ascemu.report.words import percent


def joined(*parts: str) -> Markup:
    return Markup().join(parts)


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """`name` may carry classes, as in "td.r.dim". A `_` in an attribute's name stands for `-`."""
    name, *classes = name.split(".")
    given = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key.replace("_", "-")}="{html.escape(value)}"' for key, value in given.items() if value)
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def cell(content: Cell) -> Markup:
    if isinstance(content, Meter):
        bar = tag("span.bar", tag("span", style=f"width:{min(content.fraction or 0, 1):.1%}"))
        return tag("span.meter", tag("span.share", percent(content.fraction)), bar)
    return tag(f"span.{content.tone}", content.text) if isinstance(content, Styled) else joined(content)


def block(content: Block) -> Markup:
    if isinstance(content, Paragraph):
        return card(content.title, *(tag("p", *map(cell, line)) for line in content.lines))
    head = tag("tr", *(tag(f"th.{side}", name) for side, name in zip(content.align, content.headers, strict=True)))
    rows = (
        tag("tr", *(tag(f"td.{side}", cell(each)) for side, each in zip(content.align, row, strict=True)))
        for row in content.rows
    )
    return card(content.title, tag("table", tag("thead", head), tag("tbody", *rows)))


def card(title: str, *children: str) -> Markup:
    return tag("section", tag("h2", title) if title else "", *children)
