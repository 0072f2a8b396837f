"""Reading the probabilities of groups for a fit, and keeping them out of the features."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evenhand.data.arrays import column_at, column_names, shaped
from evenhand.data.columns import PROBABILITIES, Columns
from evenhand.data.probabilities import InferredGroups, check_probabilities, probability_keys, probability_sums
from evenhand.data.table import open_table
from evenhand.errors import InputError, quoted
from evenhand.mitigate.base import check_rows, rows_of
from evenhand.mitigate.inferred import InferredPeople
from evenhand.mitigate.people import People
from evenhand.parts import Group
from evenhand.stats.bounds import Floats

_SLACK = 0.02
"""How far rounding may take a sum of probabilities past 1."""
_LEAST_IN_PERCENT = 50
_FEWEST_TO_MATCH = 100
_ROWS_COMPARED = 5000
_COPY = 0.999
"""The correlation from which a feature is a probability in other units."""
_TELLING_SHARE = 0.02
"""A feature that always fits into what the named probabilities leave is one more of them, if by chance it would
overflow in this share of the rows."""


def with_probabilities(people: People, columns: Mapping[str, Any]) -> InferredPeople:
    """The same people, in groups that are named after the columns."""
    check_rows(people.X, columns)
    names, chances = _read(columns)
    is_known = chances.any(1)
    _refuse_among_features(people.X, chances[:, : len(columns)], np.flatnonzero(is_known))

    groups: list[Group] = [{PROBABILITIES: name} for name in names]
    if not is_known.all():
        groups.append({PROBABILITIES: None})
    likeliest = np.where(is_known, chances.argmax(1), len(names))
    inferred = InferredPeople(
        people.X, people.y, likeliest, groups, people.weight, people.ids, people.labelled, chances=chances
    )
    if not inferred.memberships().separable:
        raise InputError(
            "The probabilities do not vary enough between people to tell the groups apart. Leave out any column that "
            "is constant, or add it to one that it follows."
        )
    return inferred


def _read(table: Mapping[str, Any]) -> tuple[list[str], Floats]:
    """The groups and each row's (rows, groups) chances, as an audit reads them. A row that lacks them is all 0."""
    columns = Columns.for_job("tally", probabilities=list(table))
    source = open_table(dict(table), columns)
    cells = source.aggregate(probability_keys(columns), probability_sums(columns))
    check_probabilities(source, columns, cells)
    groups = InferredGroups.of(columns, cells)

    _, numbers = source.fetch(numbers=columns.probabilities)
    given = np.column_stack(list(numbers.values()))
    total = given.sum(1)
    is_known = total > 0 if groups.zeros_are_unknown else total >= 0
    scale = 100 if np.nanmax(total) > _LEAST_IN_PERCENT else 1
    chances = np.where(is_known[:, None], given / scale, 0)
    if groups.has_left_over:
        chances = np.column_stack([chances, is_known - chances.sum(1)])
    return groups.names, chances


def _refuse_among_features(X: Any, given: Floats, known_rows: np.ndarray) -> None:
    """A model that read a probability would decide by it. One that was not named is as much a probability."""
    if len(known_rows) < _FEWEST_TO_MATCH or hasattr(X, "tocsr"):
        return
    rows = known_rows[:: -(-len(known_rows) // _ROWS_COMPARED)]
    named = given[rows]
    rest = 1 - named.sum(1)
    found = [
        name
        for name, feature in _numeric_features(rows_of(X, rows))
        if any(_is_copy(feature, chance) for chance in [*named.T, rest]) or _is_part_of(rest, feature)
    ]
    if found:
        raise InputError(
            f"X has {quoted(found)}, with probabilities of groups, so the model would read them when it decides. Leave "
            "that out of X, or name it in probabilities=."
        )


def _numeric_features(X: Any) -> Iterator[tuple[str, Floats]]:
    names = column_names(X) or [f"column {place}" for place in range(shaped(X).shape[1])]
    for place, name in enumerate(names):
        column = column_at(X, place)
        try:
            numbers = column.to_numpy(dtype=float, na_value=np.nan) if hasattr(column, "iloc") else column
            yield str(name), np.asarray(numbers, dtype=float)
        except (TypeError, ValueError):
            continue


def _is_copy(feature: Floats, chance: Floats) -> bool:
    present = np.isfinite(feature)
    if present.sum() < _FEWEST_TO_MATCH or not np.ptp(feature[present]) or not np.ptp(chance[present]):
        return False
    return bool(abs(np.corrcoef(feature[present], chance[present])[0, 1]) > _COPY)


def _is_part_of(rest: Floats, feature: Floats) -> bool:
    if not ((feature >= 0) & (feature <= rest + _SLACK)).all():
        return False
    someone_elses = np.random.default_rng(0).permutation(feature)
    return bool(np.mean(someone_elses > rest + _SLACK) > _TELLING_SHARE)
