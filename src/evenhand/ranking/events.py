"""Event logs, which have a row for each item shown and another for each response to it.

Rows for one item at one place of a list that differ in what happened are one impression. Rows that do not differ are
repeats, and each of those is an impression.
"""

import re
from collections.abc import Callable, Sequence

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, quoted
from evenhand.ranking.engine import Engine, matched
from evenhand.ranking.tables import Tables

_LIKE_AN_EVENT = re.compile(r"(action|event|interaction)([ _]?(type|name))?")
_OF_A_PLACE = ("user", "request", "item", "rank", "score")
_FEEDBACK = ("gain", "completed")


def event_columns(source: Source, tables: Tables) -> list[str]:
    """The columns of a log that say what happened: its feedback, and any that is named for events."""
    feedback = {fold(name) for name in (tables.relevant, tables.completed) if isinstance(name, str)}
    return [name for name in source.columns if fold(name) in feedback or _LIKE_AN_EVENT.fullmatch(fold(name))]


def may_name_events(columns: Sequence[str], tables: Tables) -> bool:
    """Whether some of those columns hold words for events, and not just yes and no."""
    return bool(tables.positive or tables.negative) or is_named_for_events(columns)


def is_named_for_events(columns: Sequence[str]) -> bool:
    """Whether one of some columns has a name such as "action"."""
    return any(_LIKE_AN_EVENT.fullmatch(fold(name)) for name in columns)


def with_event(rows: Frame, names: Sequence[str]) -> Frame:
    """The rows with one text, "event", in place of some columns, and with each id written in one way."""
    texts = [nw.col(name).cast(nw.String).fill_null("") for name in names]
    rows = rows.with_columns(event=nw.concat_str(texts, separator="|")).drop(*names)
    for key in ("user", "item"):
        [rows] = matched([rows], key)
    return rows


def places_by_event(rows: Frame) -> Frame:
    """How many places have each event alone, and how many of those repeat it. Those that `differ` have no event."""
    event, first, last = nw.col("event"), nw.col("first"), nw.col("last")
    places = rows.group_by(*place_keys(rows)).agg(first=event.min(), last=event.max(), n=nw.len())
    places = places.with_columns(
        differ=(first != last).cast(nw.Int64),
        event=nw.when(first == last).then(first),
        repeated=((first == last) & (nw.col("n") > 1)).cast(nw.Int64),
    )
    return places.group_by("event").agg(nw.col("differ", "repeated").sum(), n=nw.len())


def has_event_rows(engine: Engine, rows: Callable[[], Frame], columns: Sequence[str], tables: Tables) -> bool:
    """Whether some impressions have several rows. `rows` gives the log `with_event`."""
    _, found = engine.run(lambda: places_by_event(rows())).fetch(numbers=["differ", "repeated", "n"])
    differing = found["differ"].sum()
    if not differing or tables.request or not found["repeated"].any():
        return bool(differing)

    # The rows may be from several showings. In an event log, only the event of being shown often stands alone.
    alone = found["n"] - found["differ"]
    if alone.sum() - alone.max() >= differing:
        return False
    raise InputError(
        f"Some users have several rows for one item at one place, of which some differ in {quoted(columns)} and some "
        "repeat. They may be events of one impression, or impressions in several lists. Name the column that tells a "
        "user's lists apart with --request, or if each user has one list, remove the repeated rows."
    )


def as_impressions(rows: Frame) -> Frame:
    """A log `with_event`, in which the rows of one impression are one row that has the best of their feedback."""
    keys = place_keys(rows)
    event = nw.col("event")
    rows = rows.with_columns(first=event.min().over(*keys), last=event.max().over(*keys))
    differ = nw.col("first") != nw.col("last")
    names = [name for name in rows.collect_schema().names() if name not in ("event", "first", "last")]
    feedback = [name for name in names if name in _FEEDBACK]
    others = [name for name in names if name not in _FEEDBACK]
    merged = rows.filter(differ).group_by(*others).agg(nw.col("event", *feedback).max())
    return nw.concat([rows.filter(~differ).select(names), merged.select(names)])


def merging_note(columns: Sequence[str]) -> str:
    """The note on a log whose events were merged."""
    return f"Rows for one item at one place of a list that differ in {quoted(columns)} count as one impression."


def place_keys(rows: Frame) -> list[str]:
    """The columns that together name one item at one place of a list."""
    return [name for name in rows.collect_schema().names() if name in _OF_A_PLACE]
