"""A column that has one unit in some files or sheets and another in the rest, such as 36.0 beside 0.36."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evenhand.data.columns import Columns
from evenhand.data.part_scans import Scans
from evenhand.data.repeated_parts import Place, namer
from evenhand.data.units import rounded
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError, listing, option
from evenhand.stats.bounds import Floats

if TYPE_CHECKING:
    from evenhand.data.files import FileSource, Part

_HEAD_ROWS, _MOST_SCREENED = 1000, 100
_WORTH_A_PASS = 4
"""How many times greater one part's median must be than another's, in their first rows."""
_FEWEST_AMOUNTS = 20
_RATIOS = (
    (8, 16, "monthly and yearly amounts"),
    (40, 65, "weekly and yearly amounts"),
    (65, 200, "shares and percentages"),
    (500, 1500, "thousands and dollars"),
    (1500, math.inf, "hourly and yearly pay"),
)
"""The ratios of medians that two units would give, allowing for real differences between the parts."""
_SAME_SHAPE = 1.6
"""A change of unit multiplies all quartiles alike. Their ratios may differ by this factor."""


class Spread(NamedTuple):
    """The sizes of a column's numbers in one part, without zeros."""

    amounts: int
    quartiles: Floats

    @property
    def median(self) -> float:
        """The middle size."""
        return float(self.quartiles[1])


def refuse_units_by_file(source: "FileSource", parts: Sequence["Part"], columns: Columns, names: Sequence[str]) -> None:
    """Refuse a column whose numbers in one part are those of another, times a usual ratio between units."""
    scans = Scans(source, parts, names)
    if not scans.shared:
        return
    spelled = {fold(name): name for name in names}
    checked = [spelled[name] for name in scans.shared]
    everything = range(len(scans.places))
    heads = _spreads(scans, columns, checked, everything[:: math.ceil(len(everything) / _MOST_SCREENED)], _HEAD_ROWS)
    suspects = [name for name in checked if _are_far_apart([spread.median for spread in heads[name].values()])]
    if not suspects:
        return
    spreads = _spreads(scans, columns, checked, everything, None)
    for name in suspects:
        _refuse_other_unit(name, spreads[name], scans.places, is_score=name == columns.score and not columns.task)


def _are_far_apart(medians: Sequence[float]) -> bool:
    return len(medians) > 1 and max(medians) >= _WORTH_A_PASS * min(medians)


def _spreads(
    scans: Scans, columns: Columns, names: Sequence[str], parts: Sequence[int], rows: int | None
) -> dict[str, dict[int, Spread]]:
    """For each column, its spread in each part that has enough numbers."""
    sizes = [f"{_size(f'v{i}', columns, name)} AS s{i}" for i, name in enumerate(names)]
    summaries = [f"count(s{i}) AS n{i}, quantile_disc(s{i}, [0.25, 0.5, 0.75]) AS q{i}" for i in range(len(names))]

    def query() -> str:
        cells = f"SELECT part, {', '.join(sizes)} FROM ({scans.sql(parts, rows)})"
        return f"SELECT part, {', '.join(summaries)} FROM ({cells}) GROUP BY part ORDER BY part"

    found = scans.answer(query)
    spreads = {}
    for i, name in enumerate(names):
        by_part = zip(found["part"].tolist(), found[f"n{i}"].tolist(), found[f"q{i}"], strict=True)
        spreads[name] = {part: Spread(n, np.asarray(q, dtype=float)) for part, n, q in by_part if n >= _FEWEST_AMOUNTS}
    return spreads


def _size(cell: str, columns: Columns, name: str) -> str:
    """SQL for a cell's absolute value, whatever its signs and separators. Zeros and missing values are null."""
    digits = rf"regexp_replace({cell}::VARCHAR, '[$€£¥%\pZ]', '', 'g')"
    has_decimal_comma = "true" if columns.reading.decimal == "," else rf"regexp_matches({digits}, '^-?0,|,\d\d?$')"
    pointed = f"CASE WHEN {has_decimal_comma} AND contains({digits}, ',') THEN translate({digits}, ',.', '.') "
    pointed += f"ELSE replace({digits}, ',', '') END"
    number = f"TRY_CAST({pointed} AS DOUBLE)"
    missing = [value for column, values in columns.missing.items() if fold(column) == fold(name) for value in values]
    for code in [0.0, *filter(math.isfinite, map(number_of, missing))]:
        number = f"nullif({number}, {code!r})"
    return f"abs(nullif({number}, 'nan'::DOUBLE))"


def like_two_units(one: Spread, other: Spread) -> str | None:
    """The pair of units that would explain two spreads, if any would."""
    small, large = sorted([one, other], key=lambda spread: spread.median)
    # A number that is the same all through a file, such as a branch's size, has no shape to compare.
    if not np.ptp(small.quartiles) or not np.ptp(large.quartiles) or not np.isfinite(large.quartiles).all():
        return None
    ratios = large.quartiles / small.quartiles
    if ratios.max() > _SAME_SHAPE * ratios.min() or large.quartiles[0] <= small.quartiles[2]:
        return None
    return next((units for least, most, units in _RATIOS if least <= ratios[1] < most), None)


def _refuse_other_unit(name: str, spreads: dict[int, Spread], places: Sequence[Place], *, is_score: bool) -> None:
    if is_score and all(spread.quartiles[2] <= 1 for spread in spreads.values()):  # Chances may be of any size.
        return
    largest = max(spreads, key=lambda part: spreads[part].amounts)
    units = {part: like_two_units(spreads[largest], spread) for part, spread in spreads.items()}
    others = [part for part in spreads if units[part]]
    if not others:
        return
    name_of = namer(places)
    first, rest = others[0], [places[part] for part in others[1:]]
    more = f" It is out of line in {listing(rest, name=name_of)} too." if rest else ""
    raise InputError(
        f'Column "{name}" has a median of {rounded(spreads[largest].median)} in {name_of(places[largest])} and of '
        f"{rounded(spreads[first].median)} in {name_of(places[first])}. It seems to be in two units, as with "
        f"{units[first]}.{more} Write it in one unit, or read one kind at a time. If it is in one unit, give "
        f"{option('missing', {name: []})}."
    )
