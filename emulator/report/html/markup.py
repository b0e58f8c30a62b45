"""Small pieces of HTML for the templates. Every string is text unless it is `Markup`."""

from __future__ import annotations

import html
import zlib
from dataclasses import dataclass

from markupsafe import Markup

from ascemu.report.model import Where
from ascemu.report.view import Block, Cell, Meter, Paragraph, Styled
from ascemu.report.words import percent


@dataclass(frozen=True)
class Scope:
    """One launch's part of a page, within which links lead. The ids of its elements begin with `prefix`."""

    prefix: str = ""

    def id(self, target: Where | str) -> str:
        if isinstance(target, str):
            return self.prefix + target
        return f"{self.prefix}source-{zlib.crc32(ascii(target.file).encode()):x}-{target.line}"

    def href(self, target: Where | str) -> str:
        return f"#{self.id(target)}"


def joined(*parts: str) -> Markup:
    return Markup().join(parts)


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """`name` may carry classes, as in "td.r.dim". A `_` in an attribute's name stands for `-`."""
    name, *classes = name.split(".")
    given = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key.replace("_", "-")}="{html.escape(value)}"' for key, value in given.items() if value)
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def cell(content: Cell, scope: Scope | None = None) -> Markup:
    """Without a scope there is nothing to link to."""
    if isinstance(content, Meter):
        bar = tag("span.bar", tag("span", style=f"width:{min(content.fraction or 0, 1):.1%}"))
        return tag("span.meter", tag("span.share", percent(content.fraction)), bar)
    if not isinstance(content, Styled):
        return joined(content)
    if scope and content.link:
        return tag(f"a.{content.tone}", content.text, href=scope.href(content.link))
    anchor = scope.id(content.anchor) if scope and content.anchor else ""
    return tag(f"span.{content.tone}", content.text, id=anchor, title=content.text if content.tone == "code" else "")


def block(content: Block, scope: Scope | None = None) -> Markup:
    return card(content.title, body(content, scope))


def body(content: Block, scope: Scope | None = None) -> Markup:
    """A block without its title or its frame."""
    if isinstance(content, Paragraph):
        return joined(*(tag("p", *(cell(piece, scope) for piece in line)) for line in content.lines))
    head = tag("tr", *(tag(f"th.{side}", name) for side, name in zip(content.align, content.headers, strict=True)))
    rows = (
        tag("tr", *(tag(f"td.{side}", cell(each, scope)) for side, each in zip(content.align, row, strict=True)))
        for row in content.rows
    )
    return tag("table", tag("thead", head), tag("tbody", *rows))


def card(title: str, *children: str, **attributes: str) -> Markup:
    return tag("section", tag("h2", title) if title else "", *children, **attributes)


def folded(title: str, *children: str, **attributes: str) -> Markup:
    return tag("details", tag("summary", title), *children, **attributes)
