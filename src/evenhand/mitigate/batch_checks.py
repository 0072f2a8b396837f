"""Refusing a batch whose scores or groups are plainly broken, before a threshold rule decides on it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evenhand.data.sentinels import Sentinel
from evenhand.errors import InputError, flags
from evenhand.metrics.table import Group
from evenhand.mitigate.about import About
from evenhand.mitigate.fitted_features import are_too_many
from evenhand.mitigate.fitted_scores import NewScores
from evenhand.stats.bounds import Floats, Ints

_FEWEST_TO_REFUSE = 30
_UNRECORDED_BLANK_SHARE = 0.8
"""A rule that does not record how often an attribute was blank is given the benefit of the doubt."""


def check_scores(
    column: str, about: About, new: NewScores, find_sentinel: Callable[[float], Sentinel | None]
) -> list[str]:
    """Refuse codes such as -999, and scores that the rule is not for. What is only unusual gets a note.

    `find_sentinel` holds the lowest or the highest score against the batch's others.
    """
    fitted = about.fitted_scores
    ends = (new.lowest, new.highest)
    for end in ends:
        if not _was_real_in_the_fit(end, about) and (sentinel := find_sentinel(end)):
            raise InputError(f"{sentinel} {_code_advice(column, sentinel.code)}")
    if fitted is None:
        return []
    if fault := fitted.fault(column, new):
        raise _unless_right(fault, column)
    for end in filter(fitted.takes_for_a_code, ends):
        code = f"{end:.15g}"
        raise InputError(f'Column "{column}" has {code}, and {fitted.range_in_words}. {_code_advice(column, code)}')
    if fitted.rules_out(new):
        raise _unless_right(fitted.on_another_scale(column, new), column)
    return fitted.notes(column, new)


def _unless_right(fault: str, column: str) -> InputError:
    return InputError(f"{fault} If the scores are right, give {_as_is(column)}.")


def _was_real_in_the_fit(score: float, about: About) -> bool:
    """A fit from the command line refuses codes. One from Python does not, so it cannot vouch for a -999."""
    fitted = about.fitted_scores
    if fitted is None or not fitted.lowest <= score <= fitted.highest:
        return False
    return about.score is not None or score >= -1


def blank_shares(groups: Sequence[Group], rows: Floats | Ints) -> dict[str, float]:
    """The share of rows in which each attribute is missing, from the (groups,) rows of each group."""
    is_blank = {name: np.array([group[name] is None for group in groups]) for name in groups[0]}
    return {name: float(rows[blank].sum() / rows.sum()) for name, blank in is_blank.items()}


def refuse_blank_attributes(
    groups: Sequence[Group], rows: Floats | Ints, fitted: Mapping[str, float] | None, as_is: Sequence[str] = ()
) -> None:
    """Refuse an attribute that has gone blank for over half of the people who would have had it in the fit."""
    size = int(rows.sum())
    if size < _FEWEST_TO_REFUSE:
        return
    for name, share in blank_shares(groups, rows).items():
        usual = _UNRECORDED_BLANK_SHARE if fitted is None else fitted[name]
        blank = round(share * size)
        # A fit with very few blanks says little of their rate.
        is_beyond_chance = are_too_many(blank, size, max(usual, 1 / size))
        if name in as_is or share <= (1 + usual) / 2 or not is_beyond_chance:
            continue
        before = "" if fitted is None else f", and was in {usual:.1%} of those of the fit"
        raise InputError(
            f'"{name}" is missing in {blank:,} of {size:,} rows{before}. They would get the thresholds for people of '
            "no known group, and the rule's limit would not hold. Fill it in. If it really is not known for these "
            f"people, give {_as_is(name)}."
        )


def _code_advice(column: str, code: str) -> str:
    return (
        f"If that means not known, say so: {flags('missing', {column: code})}, with --drop-missing to keep those rows "
        f"with an empty decision (in Python, leave those people out). If it is a real value, give {_as_is(column)}."
    )


def _as_is(column: str) -> str:
    return f"{flags('as_is', column)} (in Python, as_is=True)"
