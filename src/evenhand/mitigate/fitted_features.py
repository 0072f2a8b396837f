"""What a saved model remembers of its numeric features, to tell when new ones are in another unit."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Self

import numpy as np

from evenhand.data.sentinels import is_written_like_a_code
from evenhand.data.signs import Notation
from evenhand.errors import InputError, flags, plural
from evenhand.parts import Part
from evenhand.stats.bounds import Bools, Floats

_FEWEST_TO_REFUSE = 10
_LEAST_FACTOR = 8
"""Units differ by 10, by 12 for months and years, or by more. Medians miss that a little by chance."""
_TAIL = 0.05
_MARGIN = 0.1
"""The share of the fitted range by which a number may pass it and still be usual."""
_LONG_TAIL = 0.01
"""This share of new rows may pass that a little, with no note."""
_MOST_UNUSUAL = 0.5
_FAR = 3
"""A size is far out if it is this many times beyond the 5th or 95th percentile."""
_DRIFT, _LEAST_PART = 3, 0.02
"""Far sizes may become this many times as common as they were, or reach this share, with no change of unit."""
_SURPRISE = math.log(1e6)
_FEWEST_FOR_TAILS = 50
_LEAST_TAIL_FACTOR = 5
"""A tail's percentile misses a unit's factor by more than the median does."""


class FittedFeature(Part, frozen=True, kw_only=True):
    """A feature's numbers in the search, rounded so that none is a person's own amount."""

    lowest: float
    highest: float
    small: float
    typical: float
    large: float
    """The 5th, 50th and 95th percentiles of their sizes. Zeros, which are alike in any unit, are left out."""
    sign: str = ""
    """The currency's sign, or "%", if they were written with one."""
    mark: str = "."
    far_below: float = _TAIL
    far_above: float = _TAIL
    """The shares of sizes that were far out. A file without them says only that they are within the tails."""

    @classmethod
    def of(cls, numbers: Floats, notation: Notation | None) -> Self | None:
        """None for a feature that was always blank or zero."""
        sizes = _sizes(numbers)
        if not len(sizes):
            return None
        small, typical, large = (float(f"{size:.3g}") for size in np.quantile(sizes, [_TAIL, 0.5, 1 - _TAIL]))
        lowest, highest = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        width = highest - lowest or abs(highest)
        return cls(
            lowest=_rounded(lowest, width, math.floor),
            highest=_rounded(highest, width, math.ceil),
            small=small,
            typical=typical,
            large=large,
            sign=notation.sign if notation else "",
            mark=notation.mark if notation else ".",
            far_below=_cautious_share(sizes < small / _FAR),
            far_above=_cautious_share(sizes > large * _FAR),
        )

    @property
    def _range(self) -> str:
        return f"ran from {_written(self.lowest, 12)} to {_written(self.highest, 12)} in the search"

    def check(self, name: str, numbers: Floats, notation: Notation | None) -> list[str]:
        """Refuse numbers in another unit, and codes that the model never saw. Too few rows to tell get a note."""
        numbers = numbers[~np.isnan(numbers)]
        sign = notation.sign if notation else ""
        if sign and self.sign and sign != self.sign:
            raise _refusal(name, f'"{name}" is now in "{sign}", and the model was trained on "{self.sign}".')
        self._refuse_codes(name, numbers)

        sizes = _sizes(numbers)
        if len(sizes):
            typical = float(np.median(sizes))
            fact = f'"{name}" is typically {_written(typical)}{_percent(sign)} here, and was {_written(self.typical)}'
            fact += f"{_percent(self.sign)} in the search."
            is_rescaled = self._is_rescaled(sizes)
            if self._has_percent_as_share(typical, sign) or (is_rescaled and len(sizes) >= _FEWEST_TO_REFUSE):
                raise _refusal(name, fact)
            if is_rescaled:
                return [f"{fact} Check its unit."]
        return self._check_parts(name, sizes) + self._check_range(name, numbers)

    def _check_parts(self, name: str, sizes: Floats) -> list[str]:
        """Refuse a cluster of rows a unit's factor away from the rest. A tail that has only thickened gets a note."""
        tails = [
            (sizes < self.small / _FAR, sizes < self.small, self.far_below),
            (sizes > self.large * _FAR, sizes > self.large, self.far_above),
        ]
        notes = []
        for is_far, is_in_tail, usual_share in tails:
            far = int(is_far.sum())
            if not are_too_many(far, len(sizes), max(_DRIFT * usual_share, _LEAST_PART)):
                continue
            theirs = float(np.median(sizes[is_far]))
            if self.typical / _LEAST_FACTOR < theirs < self.typical * _LEAST_FACTOR:
                continue
            fact = (
                f'"{name}" is typically {_written(theirs)} in {plural(far, "row")}, and was {_written(self.typical)} '
                "in the search, where few were so far out. Those rows may be in another unit."
            )
            between, usual = int(is_in_tail.sum()) - far, int((~is_in_tail).sum())
            if between < min(far, usual):
                raise _refusal(name, fact)
            notes.append(fact)
        return notes

    def _check_range(self, name: str, numbers: Floats) -> list[str]:
        beyond = self._beyond(numbers)
        unusual = np.count_nonzero(beyond > _MARGIN)
        if unusual <= _LONG_TAIL * len(numbers) and not (beyond > 1).any():
            return []
        fact = f'"{name}" {self._range}, and is well outside that in {unusual:,} of {plural(len(numbers), "row")}.'
        if unusual >= _FEWEST_TO_REFUSE and unusual > _MOST_UNUSUAL * len(numbers):
            raise _refusal(name, fact)
        return [f"{fact} Check those values."]

    def _beyond(self, numbers: Floats) -> Floats:
        """How far each number is outside the fitted range, in widths of that range."""
        width = self.highest - self.lowest or abs(self.highest)
        return np.maximum(self.lowest - numbers, numbers - self.highest) / width

    def _is_rescaled(self, sizes: Floats) -> bool:
        """Whether the sizes differ by a unit's factor, and three quarters lie in one tail or both tails moved too."""
        if len(sizes) >= _FEWEST_FOR_TAILS:
            factors = np.quantile(sizes, [_TAIL, 0.5, 1 - _TAIL]) / [self.small, self.typical, self.large]
            least = np.array([_LEAST_TAIL_FACTOR, _LEAST_FACTOR, _LEAST_TAIL_FACTOR])
            if (factors >= least).all() or (factors <= 1 / least).all():
                return True
        lower, middle, upper = np.quantile(sizes, [0.25, 0.5, 0.75])
        have_shrunk = middle * _LEAST_FACTOR <= self.typical and upper < self.small
        have_grown = middle >= self.typical * _LEAST_FACTOR and lower > self.large
        return bool(have_shrunk or have_grown)

    def _has_percent_as_share(self, typical: float, sign: str) -> bool:
        """Where only one side has "%", 18% may be 18 or 0.18. Even one row is then nearer to one than the other."""
        if self.sign == "%" and not sign:
            return typical < self.typical / 10
        return sign == "%" and not self.sign and typical > self.typical * 10

    def _refuse_codes(self, name: str, numbers: Floats) -> None:
        """A 0 among credit scores, or a -1 among counts, most likely means that there is none."""
        beyond = self._beyond(numbers)
        is_new_negative = (numbers < 0) & (self.lowest >= 0)
        is_new_zero = (numbers == 0) & (beyond > _MARGIN)
        is_suspect = is_new_negative | is_new_zero | (beyond > 1)
        suspects, counts = np.unique(numbers[is_suspect], return_counts=True)
        for place in np.argsort(-counts, kind="stable")[:3]:
            number, rows = float(suspects[place]), int(counts[place])
            is_among_others = rows < is_suspect.sum() / 4  # In another unit, a few numbers look like codes by chance.
            if not is_among_others and (number == 0 or is_written_like_a_code(number)):
                code = f"{number:.15g}"
                raise InputError(
                    f'"{name}" is {code} in {plural(rows, "row")}, and {self._range}. If that means not known, say '
                    f"so: {flags('missing', {name: code})}. If it is a real value, give {flags('as_is', name)}."
                )


def _sizes(numbers: Floats) -> Floats:
    sizes: Floats = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    return sizes


def _cautious_share(is_far: Bools) -> float:
    """A share with one more case than was seen, since a small search may have met none."""
    return float(f"{(is_far.sum() + 1) / (len(is_far) + 1):.2g}")


def are_too_many(count: int, size: int, usual: float) -> bool:
    """Whether a share of `usual` all but never gives so many, by Chernoff's bound exp(-size * KL(share, usual))."""
    share = count / max(size, 1)
    if count < _FEWEST_TO_REFUSE or share <= usual:
        return False
    divergence = share * math.log(share / usual)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - usual))
    return size * divergence > _SURPRISE


def _written(number: float, digits: int = 6) -> str:
    """A number as people write it, with no exponent."""
    text = np.format_float_positional(number, digits, fractional=False, trim="-")
    return f"{Decimal(text):,f}"


def _rounded(number: float, width: float, way: Callable[[float], int]) -> float:
    """A number moved outwards, by at most a tenth of a range's width."""
    step = 10.0 ** (math.floor(math.log10(width)) - 1)
    return float(f"{way(round(number / step, 6)) * step:.12g}")


def _percent(sign: str) -> str:
    return "%" if sign == "%" else ""


def _refusal(name: str, fact: str) -> InputError:
    return InputError(
        f"{fact} The model would not decide as it was measured to. Put it in the unit of the search, or search again "
        f"on data like this. If the unit is the same and these people really differ so, give {flags('as_is', name)}."
    )
