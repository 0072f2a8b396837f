"""Columns of events that neither a setting nor their name gives away. They are known by how their values fall.

One value, that of being shown, is at nearly every place of every list. The others come in further rows at its places.
"""

import math

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, option
from evenhand.ranking.engine import Engine, bucketed
from evenhand.ranking.events import place_keys, places_by_event, with_event
from evenhand.ranking.tables import Tables
from evenhand.stats.clusters import BUCKETS

_MOST_KINDS = 30
_ROWS_SEARCHED = 500_000
"""In a longer log, only some users' rows are searched."""


def unnamed_event_columns(engine: Engine, source: Source, tables: Tables, rows: int) -> list[str]:
    """The first such column of a log of so many `rows`, if it has one."""
    parts = [tables.user, tables.item, tables.request, tables.order, tables.beside, tables.relevant, tables.completed]
    named = {fold(name) for name in (*parts, *tables.user_groups) if isinstance(name, str)}
    spare = [name for name in source.columns if fold(name) not in named]
    keys = {"user": tables.user, "item": tables.item} | ({"request": tables.request} if tables.request else {})

    def searched(**raw: str) -> Frame:
        found = engine.frame(source, keys | raw, {"rank": tables.order}).drop_nulls("rank")
        if rows <= _ROWS_SEARCHED:
            return found
        return bucketed(found).filter(nw.col("bucket") < math.ceil(BUCKETS * _ROWS_SEARCHED / rows))

    def repeats() -> Frame:
        places = searched().group_by(*place_keys(searched())).agg(n=nw.len())
        return places.filter(nw.col("n") > 1).select(n=nw.len())

    def holds_events(column: str) -> bool:
        found = engine.run(lambda: places_by_event(with_event(searched(value=column), ["value"])).head(_MOST_KINDS))
        _, counts = found.fetch(numbers=["differ", "n"])
        differing = counts["differ"].sum()
        alone = counts["n"] - counts["differ"]
        if len(alone) == _MOST_KINDS or (not tables.request and alone.max() < differing):
            return False
        return bool(alone.sum() - alone.max() < differing)

    if not spare or not engine.run(repeats).span("n")[0]:
        return []
    for column in spare:
        try:
            is_found = holds_events(column)
        except (TypeError, nw.exceptions.NarwhalsError):  # Lists and the like have no text.
            continue
        if is_found and not tables.request:
            raise InputError(
                f'Some users have several rows for one item at one place, which differ in "{column}". If it says what '
                f'happened, such as a click, rename it "event". If users have several lists, name the column that '
                f"tells them apart, as in {option('request', 'COLUMN')}."
            )
        if is_found:
            return [column]
    return []
