"""What makes two files alike: the same value in some columns, and a difference within tolerance in the others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.assess.matching.results import Better, MatchRule
from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import by_column
from evenhand.data.features import Feature
from evenhand.data.memory import factorize
from evenhand.data.rows import blanks_in
from evenhand.errors import InputError, option
from evenhand.stats.bounds import Bools, Floats, Ints

_TAIL = 0.01
_SIGNS = {"higher": 1, "lower": -1, None: 0}


@dataclass(frozen=True)
class Likeness:
    """Every file as a point. Two are alike if they share a stratum and no coordinate differs by more than 1."""

    points: Floats
    """(files, factors with a tolerance), in tolerances."""
    strata: Ints
    signs: Floats
    """For each coordinate, 1 if higher is better, -1 if lower is, and otherwise 0."""
    comparable: Bools
    """Which files have every value that is needed."""
    strength_known: Bools
    """Which files have every factor that has a better direction."""
    rules: tuple[MatchRule, ...]

    @property
    def has_directions(self) -> bool:
        return any(rule.better for rule in self.rules)

    @classmethod
    def of(
        cls,
        features: Mapping[str, Feature],
        files: Ints,
        *,
        max_distance: float,
        tolerance: Mapping[str, float],
        better: Mapping[str, Better],
        keep_missing: Sequence[str],
    ) -> "Likeness":
        """Categories must be the same. In `keep_missing`, a blank matches a blank; any other blank matches nothing.

        `files` is one row of each file, so that a repeated one does not count twice in a spread.
        """
        size = len(blanks_in(next(iter(features.values()))))
        comparable, strength_known = np.ones(size, dtype=bool), np.ones(size, dtype=bool)
        keys: list[Factor] = []
        coordinates, signs, rules = [], [], []
        for name, feature in features.items():
            blank = blanks_in(feature)
            _check_feature(name, feature, blank, is_ordered=name in tolerance or name in better)
            if name in keep_missing:
                keys.append(Factor(blank.astype(np.intp), (False, True)))
            else:
                comparable &= ~blank
            if name in better:
                strength_known &= ~blank

            allowed = None
            if isinstance(feature, Factor):
                keys.append(feature)
            else:
                known = feature[files][~blank[files]]
                allowed = tolerance[name] if name in tolerance else max_distance * spread(known)
                centred = np.where(blank, 0, feature - np.median(known))
                if allowed > 0:
                    coordinates.append(centred / allowed)
                    signs.append(_SIGNS[better.get(name)])
                else:
                    keys.append(factorize(centred))
            rules.append(
                MatchRule(
                    name=name,
                    tolerance=allowed or None,
                    stated=name in tolerance,
                    better=better.get(name),
                    missing=int(blank[files].sum()),
                )
            )
        return cls(
            points=np.column_stack(coordinates) if coordinates else np.empty((size, 0)),
            strata=distinct(keys, size)[0],
            signs=np.array(signs, dtype=float),
            comparable=comparable,
            strength_known=strength_known,
            rules=tuple(rules),
        )


def spread(numbers: Floats) -> float:
    """The standard deviation with the outer 1% on each side drawn in, lest one wild value make everyone alike."""
    if numbers.min() == numbers.max():
        return 0.0
    drawn = max(int(_TAIL * len(numbers)), 1)
    low, high = np.sort(numbers)[[drawn, -1 - drawn]]
    return float(numbers.clip(low, high).std()) if low < high else 0.0


def _check_feature(name: str, feature: Feature, blank: Bools, *, is_ordered: bool) -> None:
    if blank.all():
        raise InputError(f'"{name}" has no values, so nobody can be matched on it. Leave it out.')
    if is_ordered and isinstance(feature, Factor):
        raise InputError(
            f'"{name}" holds categories, which match only if they are the same, so it takes no tolerance or better '
            "direction. Leave that out, or write its values as numbers or as ranges that do not overlap."
        )


def checked_tolerances(given: Mapping[str, Any] | None, factors: Sequence[str]) -> dict[str, float]:
    """The tolerances as numbers, under the factors' own spellings."""
    found = {}
    for name, value in by_column("tolerance", given, factors).items():
        try:
            found[name] = float(value)
        except (TypeError, ValueError):
            found[name] = math.nan
        if not 0 <= found[name] < math.inf:
            raise InputError(
                f'The tolerance of "{name}" is {value}. Give the greatest difference in its own units, zero or more.'
            )
    return found


def checked_directions(given: Mapping[str, Any] | None, factors: Sequence[str]) -> dict[str, Better]:
    """Which way is better, under the factors' own spellings."""
    found = by_column("better", given, factors)
    for name, way in found.items():
        if way not in ("higher", "lower"):
            raise InputError(
                f'better is "{way}" for "{name}". Give "higher" or "lower", as in {option("better", {name: "lower"})}'
            )
    return found
