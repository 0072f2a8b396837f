"""Reading groups from their few distinct values, never row by row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.placeholders import is_placeholder
from evenhand.data.source import Source
from evenhand.data.values import TOTAL_PHRASE, fold_name, is_sheet_error, name_of, natural_order
from evenhand.errors import InputError, option, quoted
from evenhand.stats.bounds import Floats

_MANY_NUMBERS, _MANY_VALUES = 20, 50
_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?(e-?\d+)?")
_PEOPLE_PER_STRATUM, _MOST_STRATA = 200, 20


def as_groups(
    column: str, key: Factor, rows: Floats | None = None, *, placeholders: bool = True
) -> tuple[Factor, list[str]]:
    """Values as sorted group names, with notes on merged spellings and on placeholders that became missing."""
    names = [name_of(level) for level in key.levels]
    folds = [fold_name(name or "") for name in names]
    totals = key.totals(rows).tolist()
    chosen: dict[str, str | None] = {
        folded: name for folded, name in zip(folds, names, strict=True) if name is not None
    }
    unknown = [folded for folded in chosen if is_placeholder(folded)] if placeholders else []
    # There may be a hundred thousand groups, and only these few have spellings to choose among or to report.
    notable = {folded for folded, levels in Counter(folds).items() if levels > 1}.union(unknown)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    raw: dict[str, set[str]] = defaultdict(set)
    for level, name, folded, total in zip(key.levels, names, folds, totals, strict=True):
        if name is not None and folded in notable:
            spellings[folded][name] += total
            raw[folded].add(level if isinstance(level, str) else name)
    chosen |= {folded: commonest(found) for folded, found in spellings.items()}
    notes = _placeholder_notes(column, [spellings[folded] for folded in unknown])
    chosen |= dict.fromkeys(unknown)
    merged = [
        f'{quoted(sorted(written))} as "{chosen[folded]}"'
        for folded, written in raw.items()
        if chosen[folded] and len(written) > 1
    ]
    if merged:
        notes.append(f'Spellings in "{column}" were merged: {"; ".join(sorted(merged)[:20])}.')
    return key.recode([chosen.get(folded) for folded in folds], natural_order), notes


def commonest(spellings: Counter[str]) -> str:
    """The spelling that most rows have, whatever the order in which an engine sends them."""
    return min(spellings, key=lambda text: (-spellings[text], text))


def _placeholder_notes(column: str, found: Sequence[Counter[str]]) -> list[str]:
    used = sorted(commonest(spellings) for spellings in found if spellings.total())
    if not used:
        return []
    return [
        f'In "{column}", {quoted(used)} {"was" if len(used) == 1 else "were"} read as missing. '
        f"To keep such values as groups, use {option('missing', {column: []})}."
    ]


def refuse_identifiers(column: str, key: Factor, people: Floats | None = None, *, control: bool = False) -> None:
    """Refuse a column with about one value for each person, before any work is spent on its values."""
    if len(key.levels) <= _MANY_VALUES:
        return
    if not _are_nearly_all_different(key.totals(people)):
        return
    key = key.recode(key.levels)  # Equal values may have come as separate levels.
    sizes = key.totals(people)
    if not _are_nearly_all_different(sizes):
        return
    sample = np.linspace(0, len(sizes) - 1, min(len(sizes), 5000)).astype(np.intp)
    edges = _quantile_edges([name_of(key.levels[i]) for i in sample.tolist()], sizes[sample], control=control)
    fix = "Choose a column that many people share."
    if edges:
        fix = f"If it is a quantity, put it into ranges: {option('bins', {column: edges})}"
    raise InputError(
        f'Column "{column}" has {np.count_nonzero(sizes):,} different values for {sizes.sum():,.0f} people, so it '
        f"tells people apart and forms no groups. {fix}"
    )


def _are_nearly_all_different(sizes: Floats) -> bool:
    present = np.count_nonzero(sizes)
    # The commonest value is passed over, as it may be the blank of everyone who has no such id.
    return bool(present > _MANY_VALUES and present >= 0.8 * (sizes.sum() - sizes.max()))


def check_groups(
    source: Source, column: str, key: Factor, people: Floats | None = None, *, control: bool = False
) -> list[str]:
    """Refuse values that cannot be groups of people, and note those that may not be."""
    for name in key.levels:
        if is_sheet_error(name):
            raise source.sheet_error(column, name)
    if len(key.levels) <= _MANY_NUMBERS:
        return [
            note for look in (near_twins, _named_like_totals, _coded_like_unknown) for note in look(column, key.levels)
        ]
    edges = _quantile_edges(key.levels, key.totals(people), control=control)
    if not edges:
        return []
    advice = option("bins", {column: edges})
    if any(name and _NUMBER.fullmatch(name) and not name.lstrip("-").isdigit() for name in key.levels):
        raise InputError(
            f'Column "{column}" is continuous, with {len(key.levels):,} values. Put it into ranges: {advice}'
        )
    return [
        f'"{column}" holds {len(key.levels):,} different numbers, and each is a group. If it is a quantity, '
        f"use {advice}."
    ]


def near_twins(column: str, names: Sequence[str | None]) -> list[str]:
    """A note on groups that differ only in dots, hyphens or underscores. Only their owner knows if they are one."""
    by_letters: dict[str, list[str]] = defaultdict(list)
    for name in filter(None, names):
        if not any(map(str.isdigit, name)):
            by_letters[re.sub(r"[._]|[- ](?=\w)", "", name.casefold())].append(name)
    return [
        f'In "{column}", {quoted(twins)} are separate groups. If they are one, write them alike.'
        for twins in by_letters.values()
        if len(twins) > 1
    ]


def _named_like_totals(column: str, names: Sequence[str | None]) -> list[str]:
    """A name alone shows nothing, so such a group is counted."""
    totals = [name for name in names if name and TOTAL_PHRASE.search(name.casefold())]
    if not totals:
        return []
    return [
        f'"{column}" has {quoted(totals)} among its groups. If such rows are totals, leave them out with '
        f"{option('exclude', {column: totals})}."
    ]


def _coded_like_unknown(column: str, names: Sequence[str | None]) -> list[str]:
    """A note on a code such as 9 beside 1 and 2. It may be a real answer, so it is counted."""
    codes = sorted(int(name) for name in names if name and re.fullmatch(r"-?[0-9]{1,4}", name))
    if len(codes) < 3 or len(codes) < len(names) - 1:
        return []
    suspects = [codes[0]] if codes[0] < 0 <= codes[1] else []
    if set(str(codes[-1])) == {"9"} and codes[-1] > codes[-2] + 1:
        suspects.append(codes[-1])
    if not suspects:
        return []
    return [
        f'In "{column}", {quoted(suspects)} was read as a group. If it is a code for not known, use '
        f"{option('missing', {column: suspects})}."
    ]


def _quantile_edges(names: Sequence[str | None], sizes: Floats, *, control: bool) -> list[float]:
    """Edges that put about as many people in each range, or none if the values are not numbers.

    A control gets narrow ranges, since what still varies within a stratum is not controlled for.
    """
    numeric = [i for i, name in enumerate(names) if name and _NUMBER.fullmatch(name)]
    if len(numeric) < 0.95 * len(names):
        return []
    numbers = np.array([float(str(names[i]).replace(",", ".")) for i in numeric])
    order = np.argsort(numbers)
    reach = np.cumsum(sizes[numeric][order])
    ranges = 4
    if control:
        ranges = int(np.clip(reach[-1] // (4 * _PEOPLE_PER_STRATUM) * 4, 4, _MOST_STRATA))
    places = np.searchsorted(reach, reach[-1] * np.arange(1, ranges) / ranges, side="right").clip(max=len(reach) - 1)
    edges = dict.fromkeys(float(f"{edge:.3g}") for edge in numbers[order][places])
    return [int(edge) if edge.is_integer() else edge for edge in edges]
