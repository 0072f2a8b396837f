"""The creators' side of a log: its impressions by the groups of the items shown, beside what each group is due."""

from collections.abc import Collection

import narwhals as nw
import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.ids import id_of
from evenhand.data.lazy import Frame
from evenhand.data.source import Formula
from evenhand.errors import InputError, quoted
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.engine import bucketed, fits_int64, spellings_of, with_text_ids
from evenhand.ranking.logs import Log
from evenhand.ranking.quality import discount
from evenhand.ranking.tallies import CreatorTally
from evenhand.stats.bounds import Floats, Ints


def impressions_by_item(log: Log) -> dict[object, float]:
    """The impressions of each item that was shown in the top k, under its id as the log writes it."""
    tables = log.tables
    if tables.score or tables.beside or log.merges_events:
        return _impressions_by_item_in_engine(log)
    last_rank = tables.first_rank + log.k - 1
    sums: dict[str, Formula] = {}
    if log.is_cut:
        sums["shown"] = lambda terms: terms.when(terms.number(tables.rank) <= last_rank, 1, 0)
    cells = log.source.aggregate({"item": tables.item}, sums)
    items = cells.keys["item"]
    counts = items.totals(cells.sums["shown" if log.is_cut else "rows"])
    return {item: count for item, count in zip(items.levels, counts.tolist(), strict=True) if count}


def _impressions_by_item_in_engine(log: Log) -> dict[object, float]:
    counted = log.engine.run(lambda: log.top(log.frame({})).group_by("item").agg(n=nw.len()))
    keys, sums = counted.fetch(["item"], ["n"])
    return dict(zip(keys["item"].levels, keys["item"].totals(sums["n"]).tolist(), strict=True))


def count_creators(log: Log, catalogue: Catalogue, shown: Collection[object]) -> CreatorTally:
    """Tally the impressions by the items' groups and the users' buckets. `shown` is the log's items."""
    _refuse_unknown_items(catalogue, shown)
    # Each combination of the attributes gets a number, so that the engine joins one small column.
    group_of_item, item_of_group = distinct(list(catalogue.keys.values()), len(catalogue.ids))
    seen = _count_impressions(log, _groups_table(log, catalogue, group_of_item, shown))

    # Every group gets one more cell, for its part of the catalogue. So a group that is never shown is there too.
    group_count = len(item_of_group)
    due = {
        "group": np.arange(group_count, dtype=float),
        "items": np.bincount(group_of_item, minlength=group_count).astype(float),
        "merit": np.bincount(group_of_item, catalogue.merit, group_count).astype(float),
    }
    cells = {}
    for name in ("group", "bucket", "n", *CreatorTally.own_sums):
        of_log = seen.get(name, np.zeros(len(seen["n"])))
        of_catalogue = due.get(name, np.zeros(group_count))
        cells[name] = np.concatenate([of_log, of_catalogue])

    item_of_cell = item_of_group[cells["group"].astype(np.intp)]
    return CreatorTally.of(
        log.tally_columns(log.tables.item_groups),
        groups={name: Factor(key.codes[item_of_cell], key.levels) for name, key in catalogue.keys.items()},
        buckets=cells["bucket"],
        sums=cells,
        notes=[*log.notes, *catalogue.notes],
        files=[*log.files, *catalogue.files],
        account=catalogue.account,
    )


def _refuse_unknown_items(catalogue: Catalogue, shown: Collection[object]) -> None:
    unknown = set(map(id_of, shown)) - set(catalogue.ids)
    if unknown:
        raise InputError(
            f"The log shows items that are not in the catalogue: {quoted(sorted(unknown, key=str), 5)}. Add them to "
            "it, with an empty group if that is unknown."
        )


def _groups_table(log: Log, catalogue: Catalogue, group_of_item: Ints, shown: Collection[object]) -> Frame:
    """Each "item" with its group's number, "g". Ids are spelt as the log has them, so no row of it needs tidying."""
    group_of_id = dict(zip(catalogue.ids, group_of_item.tolist(), strict=True))
    group_of_text = {text: group_of_id[id_of(item)] for item in shown for text in spellings_of(item)}
    return log.engine.lookup("item", "g", group_of_text, np.int64)


def _count_impressions(log: Log, groups: Frame) -> dict[str, Floats]:
    """For each "group" and "bucket" that occur together: the impressions, "n", and their "discounted" sum."""
    counted = log.engine.run(lambda: _exposure_query(log, groups))
    _, fetched = counted.fetch(numbers=["g", "bucket", "n", "discounted", "anonymous"])
    found = {name: np.nan_to_num(values) for name, values in fetched.items()}
    log.refuse_anonymous(found.pop("anonymous").sum())
    if found["n"].sum() != log.impressions:
        raise InputError(f'The ids in "{log.tables.item}" cannot be matched. Store them as text or whole numbers.')
    found["group"] = found.pop("g")
    return found


def _exposure_query(log: Log, groups: Frame) -> Frame:
    rows = log.frame({})
    stored_as = rows.collect_schema()["item"]
    if stored_as.is_numeric() and not fits_int64(stored_as):
        rows = with_text_ids(rows, "item")
    item = nw.col("item").cast(nw.Int64 if fits_int64(stored_as) else nw.String)
    shown = bucketed(log.top(rows.with_columns(item)))
    joined = shown.join(groups.with_columns(item), on="item")

    # Counting by rank first takes one logarithm for each rank, and not one for each row.
    joined = joined.with_columns(nw.col("rank").cast(nw.Int32), anonymous=nw.col("user").is_null().cast(nw.Int64))
    by_rank = joined.group_by("g", "bucket", "rank").agg(nw.col("anonymous").sum(), n=nw.len())
    by_rank = by_rank.with_columns(discounted=nw.col("n") * discount(nw.col("rank")))
    return by_rank.group_by("g", "bucket").agg(nw.col("anonymous", "discounted", "n").sum())
