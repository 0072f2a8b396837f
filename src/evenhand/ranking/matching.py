"""Ids that a log and another table write differently. Such rows would pass for misses, or for users of no group."""

from collections.abc import Callable, Collection, Sequence

import narwhals as nw
import numpy as np

from evenhand.data.ids import id_of
from evenhand.data.lazy import Frame
from evenhand.data.source import Source
from evenhand.errors import InputError, plural, quoted
from evenhand.ranking.engine import matched, with_text_ids
from evenhand.ranking.logs import Log
from evenhand.ranking.tables import open_beside

PAIRS = "the table of relevant pairs"
_MOST_OUTSIDE = 0.5
"""The share of relevant pairs whose item may be outside the catalogue, as one that has been withdrawn is."""
_BY_CHANCE = 0.01
"""Ids in which case matters, such as short hashes, give this share of twins at most."""


def refuse_near_users(log: Log, table: Source, name: str, unmatched: Sequence[object]) -> None:
    """Refuse if some of the log's users that a table lacks are there but for leading zeros or letter case."""
    ids = sorted(set(filter(None, map(id_of, unmatched))))
    if not ids or log.source.dtype(log.tables.user) == table.dtype(log.tables.user) == "number":
        return
    ours = log.engine.upload({"ours": np.array(ids, object), "loose": np.array(list(map(_loosely, ids)), object)})

    def users_of(source: Source) -> Frame:
        return with_text_ids(log.engine.frame(source, {"user": log.tables.user}, {}), "user")

    def twins() -> Frame:
        loose = nw.col("user").str.replace_all("^0+", "").str.to_lowercase()
        found = users_of(table).with_columns(loose=loose).join(ours, on="loose")
        return found.filter(nw.col("user") != nw.col("ours")).select("ours", "user").unique()

    def twins_without_lists() -> Frame:
        return twins().join(users_of(log.source), on="user", how="anti")

    # The second query reads the log again, so it waits for a suspect.
    if not _pairs(log, twins):
        return
    _refuse_twins(log.tables.user, "the log", name, _pairs(log, twins_without_lists), len(ids))


def _pairs(log: Log, query: Callable[[], Frame]) -> list[tuple[str, str]]:
    found, _ = log.engine.run(query).fetch(["ours", "user"])
    return sorted(zip(map(str, found["ours"].tolist()), map(str, found["user"].tolist()), strict=True))


def check_relevant_items(log: Log, pairs: Source, *, has_hits: bool) -> list[str]:
    """Hold the relevant items against the catalogue, or else the log. Returns a note on any outside the catalogue."""
    tables = log.tables
    has_catalogue = tables.items is not None
    known_in = open_beside(tables.items, [tables.item], log.options) if has_catalogue else log.source
    if has_hits and not has_catalogue and known_in.dtype(tables.item) == pairs.dtype(tables.item) == "number":
        return []
    if has_catalogue and not _has_item_outside(log, pairs, known_in):
        return []
    known = _rows_by_id(known_in, tables.item)
    wanted = _rows_by_id(pairs, tables.item)
    outside = {item: rows for item, rows in wanted.items() if item not in known}
    if not outside:
        return []
    twins = _twins(outside, known.keys() - wanted.keys())
    _refuse_twins(tables.item, PAIRS, "the catalogue" if has_catalogue else "the log", twins, len(outside))

    share = sum(outside.values()) / sum(wanted.values())
    examples = quoted(sorted(outside), 3)
    if has_catalogue and share > _MOST_OUTSIDE:
        raise InputError(
            f"{share:.0%} of the relevant pairs have an item that is not in the catalogue: {examples}. It has "
            f"{quoted(sorted(known), 3)}. Write the ids alike in both, or take out the items that could not be shown."
        )
    if share == 1:
        raise InputError(
            f"No relevant item is anywhere in the log, so every list would be a miss. The table has {examples}, and "
            f"the log {quoted(sorted(known), 3)}. Write the ids alike in both, or give the catalogue that has them all "
            "with --items."
        )
    if not has_catalogue:
        return []
    return [
        f"The catalogue lacks the item of {plural(sum(outside.values()), 'relevant pair')} ({share:.1%}): {examples}. "
        "They count as relevant items that were not shown."
    ]


def _has_item_outside(log: Log, pairs: Source, catalogue: Source) -> bool:
    """Ask the engine, which spares bringing every id into Python when all is well."""

    def outside() -> Frame:
        frames = [log.engine.frame(table, {"item": log.tables.item}, {}) for table in (pairs, catalogue)]
        wanted, known = matched(frames, "item")
        return wanted.join(known, on="item", how="anti").select(n=nw.len())

    _, counted = log.engine.run(outside).fetch(numbers=["n"])
    return bool(counted["n"][0])


def _rows_by_id(source: Source, column: str) -> dict[str, float]:
    cells = source.aggregate({"id": column}, {})
    key = cells.keys["id"]
    key = key.recode([id_of(level) for level in key.levels])
    each = zip(key.levels, key.totals(cells.sums["rows"]).tolist(), strict=True)
    return {one: rows for one, rows in each if one is not None and rows}


def _loosely(one: str) -> str:
    return one.lstrip("0").lower()


def _twins(ours: Collection[str], theirs: Collection[str]) -> list[tuple[str, str]]:
    by_loose = {_loosely(one): one for one in theirs}
    return sorted((one, by_loose[_loosely(one)]) for one in ours if _loosely(one) in by_loose)


def _refuse_twins(column: str, ours: str, theirs: str, twins: Sequence[tuple[str, str]], unmatched: int) -> None:
    by_zeros = [(one, twin) for one, twin in twins if one.lstrip("0") == twin.lstrip("0")]
    if not by_zeros and len(twins) <= _BY_CHANCE * unmatched:
        return
    one, twin = (by_zeros or twins)[0]
    raise InputError(
        f'Some ids in "{column}" of {ours} would match those of {theirs} but for '
        f'{"leading zeros" if by_zeros else "letter case"}, as with "{one}" and "{twin}". Write them alike in both; in '
        "a spreadsheet, store them as text."
    )
