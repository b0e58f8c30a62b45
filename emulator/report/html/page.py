"""A page around some sections, with its style, its script and plotly inside it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ascemu.report.html.markup import tag

_TEMPLATES = Path(__file__).with_name("templates")
_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, /, **values: Any) -> Markup:
    """A file of templates/, in which every value is text unless it is `Markup`."""
    return Markup(_JINJA.get_template(template).render(asset=_asset, **values))


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def drawing(kind: str, content: dict[str, Any]) -> Markup:
    """A place where the page's script draws `content`. `kind` is "chart" or "timeline"."""
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return tag(f"div.{kind}", tag("script", Markup(data), type="application/json"))


def fragment(*sections: str) -> str:
    """Sections with their style and no script, to be set into another page."""
    return str(render("fragment.html", sections=sections))


def page(title: str, *sections: str) -> str:
    from plotly.offline import get_plotlyjs

    return str(render("page.html", title=title, sections=sections, plotly=Markup(get_plotlyjs())))


@dataclass(frozen=True, repr=False)
class Frame:
    """A whole page, as a notebook shows it."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:900px;border:0"
        return str(tag("iframe", srcdoc=self.html, sandbox="allow-scripts allow-downloads", style=style))
