"""Re-ranking a table with one row for each user and candidate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.data.sentinels import refuse_sentinels_among
from evenhand.data.source import Source
from evenhand.errors import InputError, plural, quoted
from evenhand.output import PathLike, table_format
from evenhand.ranking.catalogue import Catalogue
from evenhand.ranking.demands import place_weights
from evenhand.ranking.reranked import LowestRatio
from evenhand.ranking.reranking import Reranking, rerank, without_masks
from evenhand.ranking.tables import Tables, open_log
from evenhand.ranking.written import write_lists
from evenhand.stats.bounds import Floats, Ints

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
    """Write each user's list. A least exposure ratio becomes a floor for every group of the catalogue."""
    if len(tables.item_groups) != 1 or len(tables.user_groups) > 1:
        raise InputError("Re-ranking takes one --item-group, and at most one --user-group.")
    table_format(out)
    if tables.rank in (tables.user, tables.request, tables.item, score):
        raise InputError(f'The lists already have a column "{tables.rank}". Give their places another name: --rank.')
    k = tables.k or 10
    catalogue = Catalogue.of(tables, options)
    if tables.users is not None:
        options = options.with_reading(join=tables.users, on=tables.user)
    list_columns = [tables.user, *filter(None, [tables.request])]
    source = open_log(data, [*list_columns, tables.item, score, *tables.user_groups], tables, options, score)
    scores, kept, score_notes = _candidate_scores(source, score, options)
    written, _ = source.fetch([*list_columns, tables.item])
    list_keys = [_ids(written[column], kept) for column in list_columns]
    items = _ids(written[tables.item], kept)
    place = {one: i for i, one in enumerate(catalogue.ids)}
    unknown = [one for one in items.levels if one not in place]
    if unknown:
        raise InputError(f"Some candidates are not in the catalogue: {quoted(sorted(unknown, key=str), 5)}.")
    for column, ids in zip(list_columns, list_keys, strict=True):
        if None in ids.levels:
            raise InputError(f'Column "{column}" is blank in some rows. Fill it in, or leave those rows out.')
    _refuse_repeats(list_keys, items, tables)

    lists, one_row_each = distinct(list_keys, len(kept))
    grid = _rows_by_list(lists, k)
    key = catalogue.keys[tables.item_groups[0]]
    place_of_row = np.array([place[one] for one in items.levels])[items.codes]
    item_groups = key.codes[place_of_row]
    if min_exposure_ratio:
        sizes = Counter(filter(None, key.tolist()))
        floors = {name: min_exposure_ratio * size / len(place) for name, size in sizes.items()} | dict(floors)
    user_groups = None
    notes = [*catalogue.notes, *_reading_notes(source), *score_notes]
    if tables.user_groups:
        rows = load_rows(source, tables.grouping(tables.user_groups, options))
        notes += rows.notes
        of_rows = rows.cells.keys[tables.user_groups[0]]
        user_groups = _used(Factor(of_rows.codes[kept[one_row_each]], of_rows.levels))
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
    shown = chosen[chosen >= 0]
    _, places = np.nonzero(chosen >= 0)
    keys = dict(zip(list_columns, list_keys, strict=True)) | {tables.item: items}
    shown_ids = {column: Factor(ids.codes[shown], ids.levels) for column, ids in keys.items()}
    write_lists(out, source, shown_ids, {tables.rank: places + tables.first_rank, score: scores[shown]})
    lowest = _lowest_ratios(key, item_groups[shown], places, k, discount=discount)
    return result.with_lowest(lowest).with_notes(dict.fromkeys([*notes, *result.notes]))


def _lowest_ratios(catalogue: Factor, groups: Ints, places: Ints, k: int, *, discount: bool) -> list[LowestRatio]:
    """What a gate would measure in the lists, given each impression's group and place. The demands' criterion first."""
    items = catalogue.totals()
    known = [group for group, name in enumerate(catalogue.levels) if name and items[group]]
    if not known:
        return []
    lowest = []
    for is_discounted in (discount, not discount):
        exposure = np.bincount(groups, place_weights(k, discount=is_discounted)[places], len(items))
        ratios = (exposure[known] / exposure.sum()) / (items[known] / items.sum())
        criterion = "discounted_exposure_ratio" if is_discounted else "exposure_ratio"
        name = str(catalogue.levels[known[ratios.argmin()]])
        lowest.append(LowestRatio(criterion=criterion, name=name, value=float(ratios.min())))
    return lowest


def _reading_notes(source: Source) -> list[str]:
    """Notes on how the table was read, and on the rows that `where` and `exclude` left out."""
    selection = source.selection
    if selection is None or not selection.conditions:
        return list(source.notes)
    left_out = selection.left_out({}, {}).sums["rows"].sum()
    return [*source.notes, *selection.notes, f"where and exclude left out {plural(left_out, 'candidate')}."]


def _candidate_scores(source: Source, score: str, options: Columns) -> tuple[Floats, Ints, list[str]]:
    """The scores that are neither blank nor masks, the rows that have them, and notes on the others."""
    _, numbers = source.fetch([], [score])
    blank = np.isnan(numbers[score])
    if blank.all():
        raise InputError(f'"{score}" has no scores.')
    scores, on_masks = without_masks(numbers[score])
    notes = list(on_masks)
    if blank.any():
        notes.append(f"Taken as no candidate: {plural(blank.sum(), 'row')} whose score is missing or -inf.")
    kept = np.flatnonzero(~np.isnan(scores))
    refuse_sentinels_among({score: scores[kept]}, options)
    return scores[kept], kept, notes


def _ids(key: Factor, rows: Ints) -> Factor:
    ids = key.recode([id_of(level) for level in key.levels])
    return _used(Factor(ids.codes[rows], ids.levels))


def _used(key: Factor) -> Factor:
    """A factor without the levels that no row has. The solver takes each level for a user, or a group of them."""
    used, codes = np.unique(key.codes, return_inverse=True)
    return Factor(codes, [key.levels[code] for code in used.tolist()])


def _refuse_repeats(list_keys: Sequence[Factor], items: Factor, tables: Tables) -> None:
    pairs, example_rows = distinct([*list_keys, items], len(items.codes))
    counts = np.bincount(pairs)
    if counts.max() == 1:
        return
    row = example_rows[counts.argmax()]
    user, item = (key.levels[key.codes[row]] for key in (list_keys[0], items))
    advice = "Keep one row for each."
    if tables.request is None:
        advice = "If users have several requests, name the column that tells them apart with --request."
    raise InputError(f'User "{user}" has the candidate "{item}" {counts.max():,} times in one list. {advice}')


def _rows_by_list(lists: Ints, k: int) -> Ints:
    """A (lists, candidates) array of the rows of the table, at least `k` wide, with -1 where a list has no more."""
    order = np.argsort(lists, kind="stable")
    sizes = np.bincount(lists)
    if sizes.max() * len(sizes) > MAX_CELLS:
        raise InputError(
            f"Lists times their most candidates is over the limit of {MAX_CELLS:,}. Keep the best few hundred of each."
        )
    grid = np.full((len(sizes), max(sizes.max(), k)), -1)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    grid[lists[order], np.arange(len(order)) - starts] = order
    return grid
