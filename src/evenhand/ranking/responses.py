"""Rows for responses, such as purchases, which may lack their rank, come days later, or have no impression at all.

Each frame here is a log `with_event`.
"""

from collections.abc import Callable, Sequence

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.errors import InputError, plural
from evenhand.ranking.engine import Engine
from evenhand.ranking.events import place_keys

_MOST_SHOWINGS = 1.1
"""With more impressions than this for each place of a request, its id stands for several lists."""


def has_unranked_responses(engine: Engine, rows: Callable[[], Frame]) -> bool:
    """Whether most rows with no rank are other events of an item that has a rank in their list."""

    def unranked() -> Frame:
        keys = [*_list_keys(rows()), "item"]
        rank, event = nw.col("rank"), nw.col("event")
        items = rows().with_columns(blank=rank.is_null().cast(nw.Int64)).group_by(*keys)
        found = items.agg(nw.col("blank").sum(), top=rank.min(), low=rank.max(), first=event.min(), last=event.max())
        is_matched = ~nw.col("top").is_null() & (nw.col("first") != nw.col("last"))
        return found.filter(nw.col("blank") > 0).select(
            n=nw.len(),
            matched=is_matched.cast(nw.Int64).sum(),
            unsure=(nw.col("top") != nw.col("low")).cast(nw.Int64).sum(),
        )

    _, found = engine.run(unranked).fetch(numbers=["n", "matched", "unsure"])
    if not found["matched"][0] > found["n"][0] / 2:
        return False
    if found["unsure"][0] and "request" not in _list_keys(rows()):
        raise InputError(
            "Some responses have no rank, and their user saw the item at several. Name the column that tells a user's "
            "lists apart with --request, or give each response the rank of its impression."
        )
    return True


def with_ranks_filled(rows: Frame) -> Frame:
    """The rows, in which a blank rank is the best that the item has in that list, if it has any."""
    best = nw.col("rank").min().over(*_list_keys(rows), "item")
    return rows.with_columns(best=best).with_columns(rank=nw.coalesce("rank", "best")).drop("best")


def response_events(engine: Engine, rows: Callable[[], Frame]) -> list[str]:
    """The events that follow the commonest one, which is being shown: in its lists, they are mostly at its places."""
    commonest = engine.run(lambda: rows().group_by("event").agg(n=nw.len()).sort("n", "event", descending=True).head(1))
    shown = commonest.fetch(["event"])[0]["event"].tolist()[0] or ""

    def following() -> Frame:
        found = rows().with_columns(shown=(nw.col("event") == shown).cast(nw.Int64))
        found = found.with_columns(
            at_place=nw.col("shown").max().over(*place_keys(found)),
            in_list=nw.col("shown").max().over(*_list_keys(found)),
        )
        events = found.filter(nw.col("shown") == 0).group_by("event").agg(nw.col("at_place", "in_list").sum())
        return events.filter(nw.col("at_place") * 2 > nw.col("in_list"))

    return [event or "" for event in engine.run(following).fetch(["event"])[0]["event"].tolist()]


def in_shown_lists(rows: Frame, responses: Sequence[str]) -> Frame:
    """The rows, less those with no rank and the lists that hold nothing but responses."""
    if "rank" in place_keys(rows):
        rows = rows.drop_nulls("rank")
    if not responses:
        return rows
    return _with_shown(rows, responses, _list_keys(rows)).filter(nw.col("shown") == 1).drop("shown")


def requests_are_lists(engine: Engine, rows: Callable[[], Frame], responses: Sequence[str]) -> bool:
    """Whether a request's id stands for one list in the whole log, and is not used again each day."""

    def showings() -> Frame:
        shown = rows().filter(~nw.col("event").is_in(responses))
        place = "rank" if "rank" in place_keys(shown) else "item"
        return shown.group_by(*_list_keys(shown), place).agg(n=nw.len()).select(nw.col("n").mean())

    return engine.run(showings).span("n")[0] <= _MOST_SHOWINGS


def with_their_responses(period: Frame, whole: Frame, responses: Sequence[str]) -> Frame:
    """What was shown in a period, with the responses to it from the whole log, whenever they came."""
    is_response = nw.col("event").is_in(responses)
    request = nw.col("request").cast(nw.String).fill_null("")  # A join matches no blanks.
    shown = period.filter(~is_response).with_columns(request)
    lists, places = _list_keys(shown), place_keys(shown)
    related = whole.with_columns(request).join(shown.select(lists), on=lists, how="semi")
    found = _with_shown(related, responses, places).filter(is_response)
    at_its_places = found.join(shown.select(places), on=places, how="semi")
    at_no_place = found.filter(nw.col("shown") == 0)
    return nw.concat([shown, at_its_places.drop("shown"), at_no_place.drop("shown")])


def strays_note(rows: int) -> str:
    """The note on responses that were left out."""
    return f"{plural(rows, 'row is a response', 'rows are responses')} with no impression in the log, and not counted."


def _with_shown(rows: Frame, responses: Sequence[str], keys: Sequence[str]) -> Frame:
    """Add "shown": 1 if some row with the same keys is no response, and otherwise 0."""
    rows = rows.with_columns(shown=(~nw.col("event").is_in(responses)).cast(nw.Int64))
    return rows.with_columns(nw.col("shown").max().over(*keys))


def _list_keys(rows: Frame) -> list[str]:
    return [name for name in place_keys(rows) if name in ("user", "request")]
