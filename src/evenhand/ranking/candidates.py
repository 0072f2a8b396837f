"""Re-ranking a table with one row for each user and candidate."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.reading import Reading, open_source
from evenhand.data.rows import load_rows
from evenhand.errors import InputError, quoted
from evenhand.output import PathLike, write_csv
from evenhand.ranking.logs import Catalogue, Tables
from evenhand.ranking.reranking import Reranking, rerank

MAX_CELLS = 200_000_000


def rerank_table(
    data: Any,
    tables: Tables,
    score: str,
    out: PathLike,
    reading: Reading,
    *,
    min_exposure_ratio: float | None,
    floors: Mapping[str, float],
    **settings: Any,
) -> Reranking:
    """Write each user's list as CSV. A least exposure ratio becomes a floor for every group of the catalogue."""
    if len(tables.item_groups) != 1 or len(tables.user_groups) > 1:
        raise InputError("Re-ranking takes one --item-group, and at most one --user-group.")
    catalogue = Catalogue.of(tables, Reading(encoding=reading.get("encoding")))
    if tables.users is not None:
        reading = {**reading, "join": tables.users, "on": tables.user}
    source = open_source(data, [tables.user, tables.item, score], **reading)
    rows = load_rows(
        source,
        Columns.of(
            groups=tables.user_groups,
            score=score,
            bins={k: v for k, v in tables.bins.items() if k in tables.user_groups},
        ),
    )
    users, items = (
        key.recode([id_of(level) for level in key.levels])
        for key in source.fetch([tables.user, tables.item])[0].values()
    )
    place = {one: i for i, one in enumerate(catalogue.ids)}
    if unknown := [one for one in set(items.tolist()) if one not in place]:
        raise InputError(f"Some candidates are not in the catalogue: {quoted(sorted(unknown, key=str), 5)}.")
    if None in set(users.tolist()) or len(np.unique(users.codes * len(items.levels) + items.codes)) < len(rows):
        raise InputError("Every row needs a user, and no user may have the same candidate twice.")
    order, sizes = np.argsort(users.codes, kind="stable"), np.bincount(users.codes, minlength=len(users.levels))
    if sizes.max() * len(sizes) > MAX_CELLS:
        raise InputError(
            f"Users times their most candidates is over the limit of {MAX_CELLS:,}. Keep each user's best few hundred."
        )
    at = np.full((len(sizes), max(sizes.max(), tables.k or 10)), -1)
    at[users.codes[order], np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)] = order
    key = catalogue.keys[tables.item_groups[0]]
    group = key.codes[np.array([place.get(one, 0) for one in items.levels])[items.codes]]
    due = Counter(filter(None, key.tolist())) if min_exposure_ratio else {}
    floors = {**{name: (min_exposure_ratio or 0) * count / len(place) for name, count in due.items()}, **floors}
    own = next(
        (Factor(rows.cells.keys[name].codes[at[:, 0]], rows.cells.keys[name].levels) for name in tables.user_groups),
        None,
    )
    scores = np.where(at >= 0, rows.cells.sums["score"][at], np.nan)
    result = rerank(scores, Factor(group[at], key.levels), tables.k or 10, floors=floors, user_groups=own, **settings)
    chosen = np.where(result.top >= 0, np.take_along_axis(at, result.top, 1), -1)
    lines = (
        (users.levels[u], items.levels[items.codes[row]], rank, rows.cells.sums["score"][row])
        for u, own_rows in enumerate(chosen.tolist())
        for rank, row in enumerate(own_rows, 1)
        if row >= 0
    )
    write_csv(out, [tables.user, tables.item, tables.rank, score], lines)
    return result
