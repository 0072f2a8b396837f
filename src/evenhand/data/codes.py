"""Numbers that name things, such as branches, ZIP codes and products. Their size and order mean nothing."""

import math
import re
from collections.abc import Iterable, Mapping

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.features import Feature, category_of
from evenhand.data.memory import factorize
from evenhand.data.values import fold
from evenhand.errors import InputError, option
from evenhand.stats.bounds import Floats

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_WHOSE = r"((census|property|home|mailing|borrower|applicant|customer|loan|originating|orig|work|sales|bank) )?"
_PLACE = r"(branch|zip|tract|block group|county|state|region|district|store|office|msa|msa md|msamd|cbsa|fips|geoid)"
_KIND = r"(product|dealer|broker|officer|underwriter|department|dept|job|occupation|industry|naics|sic|cost center)"
_CODE_NAME = re.compile(
    rf"(\w+ )*(code|cd|id|zipcode|postcode|jobcode|fips)|{_WHOSE}({_PLACE}|{_KIND})( (no|nbr|num|number|#))?"
)
_MEASURE = re.compile(r"\b(of|in|by|per|at|to|for|since|with)\b")
"""As in "median income by zip code"."""
_AMOUNT_NAME = re.compile(r"\b(age|years?|months?|days?|time|score|fico|income|amount|term|size)\b")
_NEARLY_ALL = 0.9
"""A column with more different values, as a share of its rows, is an id and has checks of its own."""
_FEWEST_CODES, _ROWS_PER_CODE = 20, 5
_LEAST_JUMP, _STANDARD_ERRORS, _UNEXPLAINED_BY_ORDER = 2, 6, 0.6


def is_named_as_a_code(name: str) -> bool:
    """Whether a column's name says that its numbers are labels.

    >>> [is_named_as_a_code(name) for name in ("Branch Code", "productID", "zip5", "years_at_job", "paid")]
    [True, True, True, False, False]
    """
    return bool(_CODE_NAME.fullmatch(_words(name))) and not _MEASURE.search(_words(name))


def _words(name: str) -> str:
    return " ".join(_WORDS.findall(name)).lower()


def codes_among(features: Mapping[str, Feature], columns: Columns, amounts: Iterable[str] = ()) -> list[str]:
    """The features that are named as codes and hold whole numbers, but for those stated to be `amounts`."""
    named = [name for name in _open_to_doubt(features, columns, amounts) if is_named_as_a_code(name)]
    return [name for name in named if _could_be_codes(np.asarray(features[name]))]


def with_codes_as_categories(
    features: Mapping[str, Feature], columns: Columns, notes: list[str], amounts: Iterable[str] = ()
) -> dict[str, Feature]:
    """The features, with a category for each value of those that are named as codes."""
    typed = dict(features)
    for name in codes_among(features, columns, amounts):
        typed[name] = category_of(name, factorize(features[name]))
        notes.append(
            f'"{name}" is named as a code, so each of its numbers is a category. If they are amounts, give '
            f"{option('missing', {name: []})}."
        )
    return typed


def notes_on_codes_as_amounts(features: Mapping[str, Feature], columns: Columns) -> list[str]:
    """For features that go to the user's own model, which may well take them as numbers in use."""
    return [
        f'"{name}" is named as a code, but was taken as an amount. For categories, give {option("categorical", name)}.'
        for name in codes_among(features, columns)
    ]


def refuse_unnamed_codes(
    factors: Mapping[str, Feature], columns: Columns, outcome: Floats, amounts: Iterable[str] = ()
) -> None:
    """Refuse a factor that is written as codes are, if neighbouring values have quite unrelated outcomes."""
    for name in _open_to_doubt(factors, columns, amounts):
        numbers = np.asarray(factors[name])
        is_known = ~np.isnan(numbers) & ~np.isnan(outcome)
        if _AMOUNT_NAME.search(_words(name)) or not _are_whole(numbers[is_known]):
            continue
        values, codes = np.unique(numbers[is_known], return_inverse=True)
        if _are_written_as_codes(values, len(codes)) and _jumps(Factor(codes, range(len(values))), outcome[is_known]):
            raise InputError(
                f'Factor "{name}" has {len(values):,} whole numbers, and the outcome jumps from each to the next, as '
                f"it would between branches or products. If they are codes, give {option('categorical', name)}. If "
                f"they are amounts, give {option('missing', {name: []})}."
            )


def _open_to_doubt(features: Mapping[str, Feature], columns: Columns, amounts: Iterable[str]) -> list[str]:
    stated = set(map(fold, amounts))
    numeric = [name for name, feature in features.items() if not isinstance(feature, Factor)]
    return [name for name in numeric if fold(name) not in stated and columns.has_placeholders(name)]


def _are_whole(numbers: Floats) -> bool:
    return not (numbers[:100] % 1).any() and not (numbers % 1).any()


def _could_be_codes(numbers: Floats) -> bool:
    """A census tract may have two decimals. Two values are the same as amounts or as categories."""
    known = numbers[~np.isnan(numbers)]
    is_whole = _are_whole(known) or (known.min() >= 1 and np.allclose(known, known.round(2), rtol=0, atol=1e-9))
    return is_whole and 2 < len(np.unique(known)) <= _NEARLY_ALL * len(known)


def _are_written_as_codes(values: Floats, rows: int) -> bool:
    """Whether many values, each on several rows, have the same number of digits or run on from 1."""
    if not _FEWEST_CODES <= len(values) <= rows / _ROWS_PER_CODE or values[0] < 1:
        return False
    return len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}") or len(values) >= _NEARLY_ALL * values[-1]


def _jumps(key: Factor, outcome: Floats) -> bool:
    """Whether the means of neighbouring values differ beyond chance, and about as much as those of any two.

    This is von Neumann's ratio. Along a smooth curve, the mean square of the k - 1 standardised steps is the variance
    within values, give or take sqrt(3 / k) of it. With no order at all, it is the mean square between values.
    """
    sizes, count = key.totals(), len(key.levels)
    means = key.totals(outcome) / sizes
    within = np.sum((outcome - means[key.codes]) ** 2) / (len(outcome) - count)
    between = np.sum(sizes * (means - outcome.mean()) ** 2) / (count - 1)
    steps = np.mean(np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]))
    by_chance = max(_LEAST_JUMP, 1 + _STANDARD_ERRORS * math.sqrt(3 / count))
    return bool(steps > by_chance * within and steps > _UNEXPLAINED_BY_ORDER * between)
