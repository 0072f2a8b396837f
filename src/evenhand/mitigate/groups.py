"""The groups of a fit, and finding new people among them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.arrays import Missing, column_at, column_names, missing_by_attribute, read_attribute
from evenhand.data.cells import Factor, distinct
from evenhand.data.determined import determines
from evenhand.data.memory import check_aligned, factorize
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, listing, quoted
from evenhand.metrics.table import Group, group_name
from evenhand.stats.bounds import Ints

MAX_GROUPS = 1000
_MOST_CODED_FRACTIONS = 10
"""Up to this many numbers from 0 to 1 may be codes for groups, as after scaling."""
_FEWEST_TO_REFUSE = 100
"""scikit-learn's checks of an estimator put random fractions in every column of tables that are smaller than this."""
_FEWEST_TO_MATCH = 100
"""In fewer rows, a feature may agree with an attribute by chance."""


def groups_of(columns: Mapping[str, Any], missing: Missing = None) -> tuple[Ints, list[Group]]:
    """Each row's intersection, and the intersections."""
    size = check_aligned(columns)
    stated = missing_by_attribute(missing, list(columns))
    keys = {}
    for name, column in columns.items():
        values = factorize(column)
        _refuse_probabilities(name, values)
        keys[name] = read_attribute(name, values, stated.get(name))
    return _intersections(keys, size)


def _refuse_probabilities(name: str, values: Factor) -> None:
    """Each distinct probability would become a group, and the limit would hold between those."""
    if len(values.codes) < _FEWEST_TO_REFUSE:
        return
    numbers = [level for level in values.levels if isinstance(level, float | np.floating) and not np.isnan(level)]
    if len(numbers) > _MOST_CODED_FRACTIONS and all(0 <= number <= 1 for number in numbers):
        raise InputError(
            f'"{name}" holds {len(numbers):,} different numbers from 0 to 1, as probabilities do, and each would be a '
            "group. Only ConstrainedModel takes groups as probabilities, with probabilities=. If they are something "
            "else, put them into ranges first."
        )


def attributes_among_features(X: Any, attributes: Mapping[str, Any]) -> list[Any]:
    """The columns of a frame that copy an attribute, or have its name, as an age does that was put into ranges."""
    copies = copies_of_attributes(X, attributes)
    names = set(map(fold, attributes))
    return [name for name in column_names(X) if name in copies or fold(name) in names]


def copies_of_attributes(X: Any, attributes: Mapping[str, Any]) -> list[Any]:
    """The columns of a frame that follow from some attribute, under any name or coding, as its dummies do."""
    names = column_names(X)
    if not names or len(X) < _FEWEST_TO_MATCH:
        return []
    keys = [read_attribute(name, factorize(column), None) for name, column in attributes.items()]
    keys = [key for key in keys if np.count_nonzero(key.totals()) > 1]
    return [name for place, name in enumerate(names) if any(_is_copy(column_at(X, place), key) for key in keys)]


def _is_copy(column: Any, attribute: Factor) -> bool:
    """Whether the column has one value in each known group, and not the same in all. Its first rows rule out most."""
    is_known = attribute.flags(lambda level: level is not None)
    for rows in (_FEWEST_TO_MATCH, len(is_known)):
        known = is_known[:rows]
        values = read_attribute("feature", factorize(np.asarray(column[:rows])), None)
        values = Factor(values.codes[known], values.levels)
        groups = Factor(attribute.codes[:rows][known], attribute.levels)
        pairs = values.codes.astype(np.int64) * len(groups.levels) + groups.codes
        if len(np.unique(groups.codes)) != len(np.unique(pairs)):
            return False
    is_one_to_one = np.count_nonzero(values.totals()) == np.count_nonzero(groups.totals())
    return is_one_to_one or determines(groups, values, least=1)


def known_groups(columns: Mapping[str, Any], seen: Sequence[Group], missing: Missing = None) -> Ints:
    """Each row's place among the groups that fit saw. Nobody is decided by another group's rule."""
    places, unseen = places_among(columns, seen, missing)
    if unseen:
        raise InputError(
            f"There is no rule for {quoted(map(group_name, unseen))}, which fit did not see. It saw "
            f"{listing(map(group_name, seen))}. Write them alike, or fit on data that has every group."
        )
    return places


def places_among(columns: Mapping[str, Any], seen: Sequence[Group], missing: Missing) -> tuple[Ints, list[Group]]:
    """Each row's place among the groups that fit saw, or else -1, and the groups that it did not see."""
    attributes = list(seen[0])
    if len(columns) != len(attributes):
        raise InputError(
            f"Fit had {len(attributes)} attributes ({quoted(attributes)}), but now there are {len(columns)}."
        )
    size = check_aligned(columns)
    stated = missing_by_attribute(missing, attributes)
    keys = {}
    for name, column in zip(attributes, _in_order(columns, attributes), strict=True):
        names = [text_of(group[name]) for group in seen]
        keys[name] = _as_seen(name, factorize(column), names, stated.get(name))
    index, groups = _intersections(keys, size)
    place = {tuple(text_of(group[name]) for name in attributes): i for i, group in enumerate(seen)}
    unseen = [group for group in groups if tuple(group.values()) not in place]
    return np.array([place.get(tuple(group.values()), -1) for group in groups], dtype=np.intp)[index], unseen


def _as_seen(attribute: str, key: Factor, seen: Sequence[str | None], missing: Sequence[str] | None) -> Factor:
    """An attribute's values under the names that fit gave them.

    A saved rule may have a group "Unknown", or both "1" and "1.0". Its own names come before the usual reading, so
    that those people go on being decided by their own thresholds.
    """
    by_spelling = {name.casefold(): name for name in seen if name}
    by_value = {fold(name): name for name in seen if name}
    unknown = set(map(fold, missing or ()))
    usual = read_attribute(attribute, Factor(np.arange(len(key.levels)), key.levels), missing).tolist()
    names: list[str | None] = []
    for level, usual_name in zip(key.levels, usual, strict=True):
        spelling = (text_of(level) or "").casefold()
        if fold(level) in unknown:
            names.append(None)
        else:
            names.append(by_spelling.get(spelling) or by_value.get(fold(level)) or usual_name)
    return key.recode(names)


def _in_order(columns: Mapping[str, Any], attributes: Sequence[str]) -> list[Any]:
    """The columns by the attributes' names, or as they come if they are called something else."""
    by_name = {fold(name): column for name, column in columns.items()}
    if by_name.keys() == set(map(fold, attributes)):
        return [by_name[fold(name)] for name in attributes]
    return list(columns.values())


def _intersections(keys: Mapping[str, Factor], size: int) -> tuple[Ints, list[Group]]:
    index, examples = distinct(list(keys.values()), size)
    if len(examples) > MAX_GROUPS:
        raise InputError(
            f"The attributes form {len(examples):,} groups, over the limit of {MAX_GROUPS:,}. Put numbers into "
            f"ranges first."
        )
    return index, [{name: key.levels[key.codes[row]] for name, key in keys.items()} for row in examples.tolist()]
