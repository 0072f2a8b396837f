"""A document as one page that needs no script, font or network."""

import functools
import re

import jinja2
from markupsafe import Markup, escape

from evenhand.report.blocks import Document, Plot

_ESTIMATE = re.compile(r"(\S+) (\(\S+ to \S+\))")


def to_html(document: Document, *, embedded: bool = False) -> str:
    """The whole page, or with `embedded` a fragment whose styles reach nothing around it."""
    return _environment().get_template("page.html").render(document=document, embedded=embedded)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evenhand.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "svg": _svg, "figure": _figure}
    return environment


def _svg(plot: Plot) -> Markup:
    from evenhand.report.plots import svg_of

    return Markup(svg_of(plot))  # matplotlib escapes the text that it writes.


def _figure(cell: str) -> Markup:
    """Set an estimate's interval below its value."""
    found = _ESTIMATE.fullmatch(cell)
    return Markup("{}<small>{}</small>").format(*found.groups()) if found else escape(cell)
