"""Tables in HTML. The page's script adds sorting, filtering and copying to what is written here."""

import re
from collections.abc import Sequence

from evenhand.report.blocks import Table
from evenhand.report.markup import Html, escaped, joined, tag

FIRST_ROWS = 50
"""A longer table folds the rest away, since a browser takes seconds to lay out thousands of rows."""
_LONG_TEXT = 30
_MOST_PARSED = 1000
"""More rows than this go into <noscript>, which a browser that runs scripts does not parse until the script asks."""
_IF_BLOCKED = "If no rows follow, this viewer has blocked the page's script. Save the page and open it in a browser."
_ESTIMATE = re.compile(r"(\S+) (\(\S+ to \S+\))")


def table_html(table: Table) -> Html:
    """All its rows, which can be read with scripts off."""
    parts = [_scrolling(table, table.rows[:FIRST_ROWS])]
    rest = table.rows[FIRST_ROWS:]
    if rest:
        summary = tag("summary", f"The rest of the {len(table.rows):,} rows")
        folded = _scrolling(table, rest)
        if len(rest) > _MOST_PARSED:
            folded = joined(tag("p", _IF_BLOCKED, css="caption"), tag("noscript", folded))
        parts.append(tag("details", summary, folded, css="rest"))
    if table.caption:
        parts.append(tag("p", table.caption, css="caption"))
    return tag("div", *parts, css="table", data_labels=str(table.labels), data_rows=str(len(table.rows)))


def _scrolling(table: Table, rows: Sequence[Sequence[str]]) -> Html:
    header = [tag("th", cell, scope="col", css=_column_class(table, i)) for i, cell in enumerate(table.header)]
    body = Html("".join(_row(row, table.labels) for row in rows))
    whole = tag("table", tag("thead", tag("tr", *header)), tag("tbody", body))
    name = f"Table: {', '.join(table.header)}"
    return tag("div", whole, css="scroll", tabindex="0", role="group", aria_label=name)


def _column_class(table: Table, column: int) -> str:
    """Figures line up on the right, and long text gets room, so that a phone does not show it a word to a line."""
    if column >= table.labels:
        return "n"
    return "long" if any(len(row[column]) > _LONG_TEXT for row in table.rows[:FIRST_ROWS]) else ""


def _row(row: Sequence[str], labels: int) -> str:
    """Written without `tag`, which would be slow for a hundred thousand cells."""
    first = f'<th scope="row">{escaped(row[0])}</th>'
    names = "".join(f'<td class="t">{escaped(cell)}</td>' for cell in row[1:labels])
    figures = "".join(f"<td>{_figure(cell)}</td>" for cell in row[max(labels, 1) :])
    return f"<tr>{first}{names}{figures}</tr>\n"


def _figure(cell: str) -> str:
    """Set an estimate's interval below its value."""
    found = _ESTIMATE.fullmatch(cell)
    return f"{escaped(found[1])} <small>{escaped(found[2])}</small>" if found else escaped(cell)
