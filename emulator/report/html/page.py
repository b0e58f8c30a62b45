"""A page around some sections, with its style, its script and plotly inside it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascemu.report.html.markup import Markup, tag

_HERE = Path(__file__).parent
# The browser itself then refuses any request to the network.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"


def _asset(name: str) -> Markup:
    return Markup((_HERE / name).read_text(encoding="utf-8"))


def drawing(kind: str, content: dict[str, Any]) -> Markup:
    """A place where the page's script draws `content`. `kind` is "chart" or "timeline"."""
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return tag(f"div.{kind}", tag("script", Markup(data), type="application/json"))


def fragment(*sections: str) -> Markup:
    """Sections with their style and no script, to be set into another page."""
    return tag("div.ascemu", tag("style", _asset("report.css")), *sections)


def page(title: str, *sections: str) -> str:
    from plotly.offline import get_plotlyjs

    head = Markup(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    )
    scripts = (tag("script", script) for script in (Markup(get_plotlyjs()), _asset("report.js")))
    body = tag("body", fragment(*sections), *scripts, style="margin:0;background:#f3f5f8")
    return f"<!doctype html>\n{tag('html', tag('head', head, tag('title', title)), body, lang='en')}\n"


@dataclass(frozen=True, repr=False)
class Frame:
    """A whole page, as a notebook shows it."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:900px;border:0"
        return tag("iframe", srcdoc=self.html, sandbox="allow-scripts allow-downloads", style=style)
