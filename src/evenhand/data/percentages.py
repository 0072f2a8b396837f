"""A percentage is read as it is written, so "36%" is 36. This refuses what was meant for 0.36."""

from evenhand.data.columns import Columns
from evenhand.data.source import Source
from evenhand.errors import InputError


def refuse_mixed_scales(source: Source, columns: Columns) -> None:
    """Refuse a cut-off, an edge or a label that is a share, beside a column of percentages."""
    edges = {name: max(own) for name, own in columns.bins.items()}
    if columns.score is not None and columns.threshold is not None and columns.top is None:
        edges[columns.score] = columns.threshold
    for name, edge in edges.items():
        if source.signs.is_percent(name) and 0 < edge < 1 and 100 * edge <= source.span(name)[1]:
            raise InputError(
                f'Column "{name}" holds percentages, which are read as written, so it would be cut at {edge:g}%. '
                f"For {100 * edge:g}%, give {100 * edge:g}. If {edge:g}% is meant, save the column as plain numbers."
            )
    if columns.task != "regression" or columns.score is None or columns.label is None:
        return
    if source.signs.is_percent(columns.score) != source.signs.is_percent(columns.label):
        raise InputError(
            f'Only one of "{columns.score}" and "{columns.label}" has percent signs, so they may be on different '
            "scales. Write both alike."
        )
