"""The one way in. Every job opens its data here, and so gets `missing`, `exclude` and `where` applied."""

from collections.abc import Iterable
from typing import Any

from evenhand.data.columns import Columns
from evenhand.data.one_of import asked_for, with_attributes, with_flags_for
from evenhand.data.reading import source_of
from evenhand.data.source import Source
from evenhand.data.tag_option import stored_columns
from evenhand.data.values import fold


def open_table(data: Any, columns: Columns, also: Iterable[str | None] = ()) -> Source:
    """Open data without reading its rows. A table that is already open is returned as it is.

    Parameters
    ----------
    also
        More columns that the job will ask for, which helps to find the header.
    """
    named = [*columns.named, *columns.missing, *columns.exclude, *columns.where, *filter(None, also)]
    named += columns.reading.latest_columns
    one_of = asked_for(columns.reading.one_of or {}, named)
    if isinstance(data, Source):
        source = data
        present = set(map(fold, source.columns))
        one_of = {name: flags for name, flags in one_of.items() if fold(name) not in present}
    else:
        source = source_of(data, with_flags_for(one_of, stored_columns(named, columns.tags)), columns.reading)
    if one_of:
        source = with_attributes(source, one_of)
    source.counts.update(name for name in (columns.count, columns.selected) if name is not None)
    source.signs.decimal = columns.reading.decimal or source.signs.decimal
    source.signs.allow(_may_have_signs(columns), _cuts(columns))
    if columns.reading.latest_of and source.cut is None and source.selection is None:
        from evenhand.data.latest import LatestRows

        source = LatestRows(source, columns)
    if source.selection is not None or not (columns.missing or columns.exclude or columns.where):
        return source
    from evenhand.data.selection import selected

    return selected(source, columns)


def _cuts(columns: Columns) -> dict[str, float]:
    cuts = {name: max(edges) for name, edges in columns.bins.items()}
    if columns.score is not None and columns.threshold is not None and columns.top is None:
        cuts[columns.score] = columns.threshold
    return cuts


def _may_have_signs(columns: Columns) -> list[str]:
    """The columns that may hold money or percentages. A saved rule does not record units, so it takes neither."""
    if columns.job in (None, "mitigate"):
        return []
    label = columns.label if columns.task == "regression" else None
    return [*filter(None, [columns.score, label, columns.weight]), *columns.bins, *columns.exclude, *columns.where]
