"""Re-ranking a table with one row for each user and candidate."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, combine
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.errors import InputError, plural, quoted
from evenhand.output import PathLike, table_format, write_csv
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.reranking import Reranking, rerank
from evenhand.ranking.tables import Tables, open_log
from evenhand.stats.bounds import Ints

MAX_CELLS = 200_000_000


def rerank_table(
    data: Any,
    tables: Tables,
    score: str,
    out: PathLike,
    options: Columns,
    *,
    min_exposure_ratio: float | None,
    floors: Mapping[str, float],
    targets: Mapping[str, float],
    max_user_gap: float | None,
    discount: bool,
    seed: int = 0,
) -> Reranking:
    """Write each user's list as CSV. A least exposure ratio becomes a floor for every group of the catalogue."""
    if len(tables.item_groups) != 1 or len(tables.user_groups) > 1:
        raise InputError("Re-ranking takes one --item-group, and at most one --user-group.")
    table_format(out, parquet=False)
    k = tables.k or 10
    catalogue = Catalogue.of(tables, options)
    if tables.users is not None:
        options = options.with_reading(join=tables.users, on=tables.user)
    source = open_log(data, [tables.user, tables.item, score, *tables.user_groups], tables, options)
    rows = load_rows(source, replace(tables.grouping(tables.user_groups, options), score=score))
    written, _ = source.fetch([tables.user, tables.item])
    users = _ids(written[tables.user])
    items = _ids(written[tables.item])
    place = {one: i for i, one in enumerate(catalogue.ids)}
    unknown = [one for one in items.levels if one not in place]
    if unknown:
        raise InputError(f"Some candidates are not in the catalogue: {quoted(sorted(unknown, key=str), 5)}.")
    pairs, _ = combine([users, items], len(rows))
    if None in users.levels or len(np.unique(pairs)) < len(rows):
        raise InputError("Every row needs a user, and no user may have the same candidate twice.")

    grid = _rows_by_user(users, k)
    key = catalogue.keys[tables.item_groups[0]]
    place_of_row = np.array([place[one] for one in items.levels])[items.codes]
    item_groups = key.codes[place_of_row]
    if min_exposure_ratio:
        sizes = Counter(filter(None, key.tolist()))
        floors = {name: min_exposure_ratio * size / len(place) for name, size in sizes.items()} | dict(floors)
    user_groups = None
    if tables.user_groups:
        of_rows = rows.cells.keys[tables.user_groups[0]]
        first_rows = grid[:, 0]
        user_groups = _used(Factor(of_rows.codes[first_rows], of_rows.levels))
    scores = rows.cells.sums["score"]
    candidates = np.where(grid >= 0, scores[grid], np.nan)
    result = rerank(
        candidates,
        Factor(item_groups[grid], key.levels),
        k,
        floors=floors,
        targets=targets,
        user_groups=user_groups,
        max_user_gap=max_user_gap,
        discount=discount,
        seed=seed,
    )

    chosen = np.where(result.top >= 0, np.take_along_axis(grid, result.top, 1), -1)
    lines = (
        (user, items.levels[items.codes[row]], rank, scores[row])
        for user, own_rows in zip(users.levels, chosen.tolist(), strict=True)
        for rank, row in enumerate(own_rows, tables.first_rank)
        if row >= 0
    )
    write_csv(out, [tables.user, tables.item, tables.rank, score], lines)
    notes = [*catalogue.notes, *rows.notes]
    if rows.account.left_out is not None:
        notes.append(f"where and exclude left out {plural(rows.account.left_out.sums['rows'].sum(), 'candidate')}.")
    return result.with_notes(notes)


def _ids(key: Factor) -> Factor:
    return _used(key.recode([id_of(level) for level in key.levels]))


def _used(key: Factor) -> Factor:
    """A factor without the levels that no row has. The solver takes each level for a user, or a group of them."""
    used, codes = np.unique(key.codes, return_inverse=True)
    return Factor(codes, [key.levels[code] for code in used.tolist()])


def _rows_by_user(users: Factor, k: int) -> Ints:
    """A (users, candidates) array of the rows of the table, at least `k` wide, with -1 where a user has no more."""
    order = np.argsort(users.codes, kind="stable")
    sizes = np.bincount(users.codes)
    if sizes.max() * len(sizes) > MAX_CELLS:
        raise InputError(
            f"Users times their most candidates is over the limit of {MAX_CELLS:,}. Keep each user's best few hundred."
        )
    grid = np.full((len(sizes), max(sizes.max(), k)), -1)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    grid[users.codes[order], np.arange(len(order)) - starts] = order
    return grid
