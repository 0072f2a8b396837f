"""Sittings of a test that were missed. They say nothing of someone who has a score from another sitting."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.conditions import Condition, conditions_of
from evenhand.data.selection import selected
from evenhand.data.source import Source
from evenhand.data.values import fold, number_of
from evenhand.errors import plural
from evenhand.stats.bounds import Bools, Floats

_NO_SHOW = re.compile(
    r"no.?show|absen|missed|resched|rebook|^dn[as]$|(not|n.t|failed to|non).?(attend|appear|show|sit|sat\b|tak|test)"
)
_WITHDRAWAL = re.compile(r"withdr|drop(ped)?.?out|(offer|candidate|applicant).declin|declined.(offer|interview)")


def is_dropping_out(status: str) -> bool:
    """Whether a status is named like a withdrawal or a missed appointment."""
    return bool(_WITHDRAWAL.search(fold(status)) or _NO_SHOW.search(fold(status)))


def exclusions_by_value(columns: Columns) -> dict[str, Condition]:
    """For each column in which `exclude` names values, its condition."""
    conditions = [one for one in conditions_of(columns) if one.setting == "exclude" and one.values]
    return {columns.spelled(one.column): one for one in conditions}


def excluded_words(columns: Columns, name: str) -> list[str]:
    """What `exclude` names in a column of numbers that is no number, such as "No show" among scores."""
    condition = exclusions_by_value(columns).get(name)
    return sorted(value for value in condition.values if math.isinf(number_of(value))) if condition else []


def numbers_without(source: Source, columns: Columns, name: str, words: list[str]) -> Floats:
    """A column's number in each row, with NaN for some words and for the values in `missing`."""
    blanks = {name: (*columns.missing.get(name, ()), *words)}
    return selected(source, replace(columns, missing=blanks, exclude={}, where={})).fetch([], [name])[1][name]


def no_show_rows(statuses: Factor, condition: Condition) -> Bools:
    """For each row, whether it is excluded by a status that is named like a missed sitting."""

    def is_no_show(status: Any) -> bool:
        return fold(status) in condition.values and bool(_NO_SHOW.search(fold(status)))

    return statuses.flags(is_no_show)


def with_words(numbers: Floats, words: Factor, is_word: Bools) -> Factor:
    """Numbers, with the words in place of some, so that `exclude` finds and counts those."""
    amounts, codes = np.unique(numbers, return_inverse=True)
    levels = [None if math.isnan(amount) else amount for amount in amounts.tolist()]
    used, word_codes = np.unique(words.codes[is_word], return_inverse=True)
    codes[is_word] = len(levels) + word_codes
    return Factor(codes, [*levels, *(words.levels[code] for code in used.tolist())])


def no_shows_sentence(applications: int) -> str:
    """For a reader, on those who missed one sitting and came to another."""
    return (
        f"{plural(applications, 'application')} with a missed sitting and a score from another counted by that score."
    )
