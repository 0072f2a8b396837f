"""People who have a score, and are left out by a status. Where the score decides, the tool assessed them.

Those who withdraw or miss an interview mostly passed first, so to leave them out takes passes from their group.
"""

import re

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.conditions import Condition
from evenhand.data.no_shows import is_dropping_out
from evenhand.data.selection import Selection
from evenhand.data.signs import signed_number
from evenhand.data.source import Source
from evenhand.data.values import fold, name_of, number_of
from evenhand.errors import InputError, flags, option, plural, quoted
from evenhand.stats.bounds import Floats, Ints

_STATUS = re.compile(r"status|stage|step|disposition|outcome|result|reason|action|decision")
_OF_THE_PERSON = re.compile(r"marital|veteran|disab|citizen|visa|employ|student")
"""Statuses that people have before they apply."""
_CLEARED = 0.1
"""A status follows from the score only if all who have it are above, or below, this share of those who are kept."""
_BY_CHANCE = 1e-4


def checked_scored_exclusions(source: Source, columns: Columns) -> list[str]:
    """Refuse to leave out scored people for what they did afterwards, and give a line on other scores that go."""
    selection = source.selection
    if selection is None or columns.score is None or columns.decision or columns.selected:
        return []
    statuses = _statuses_left_out(selection, columns)
    if not statuses:
        return []
    others = [condition for condition in selection.conditions if condition not in statuses]
    in_scope = Selection(selection.everyone, others).positions if others else slice(None)
    written = selection.everyone.fetch([columns.score])[0][columns.score]
    written = Factor(written.codes[in_scope], written.levels)
    kept = source.fetch([], [columns.score])[1][columns.score]
    kept = kept[~np.isnan(kept)]
    lines = []
    for condition, key in statuses.items():
        key_in_scope = Factor(key.codes[in_scope], key.levels)
        lost = _scores_by_status(key_in_scope, written, kept, source.signs.decimal)
        name = fold(condition.column)
        is_status = bool(_STATUS.search(name)) and not _OF_THE_PERSON.search(name)
        later = {
            status: scores
            for status, scores in lost.items()
            if is_dropping_out(status) or (is_status and _lie_to_one_side(scores, kept))
        }
        if later and columns.has_placeholders(condition.column):
            raise assessed_error(condition, list(later), sum(map(len, later.values())))
        if lost:
            lines.append(scores_left_out(condition, list(lost), sum(map(len, lost.values()))))
    return lines


def _statuses_left_out(selection: Selection, columns: Columns) -> dict[Condition, Factor]:
    """For each condition that may be on a status, its column, with None in place of the values that it keeps."""
    found = {}
    for condition in selection.conditions:
        name = columns.spelled(condition.column)
        if not condition.values or condition.days or name in (columns.score, *columns.groups):
            continue
        if condition.setting == "where" and columns.id:  # It may cut a history down to one row of each person.
            continue
        key = selection.everyone.fetch([name])[0][name]
        dropped = [name_of(level) if condition.drops(condition.matches(level)) else None for level in key.levels]
        if condition.setting == "where":  # It says who is of interest, and other jobs' scores are not.
            dropped = [status if status and is_dropping_out(status) else None for status in dropped]
        if any(dropped):
            found[condition] = key.recode(dropped)
    return found


def _scores_by_status(statuses: Factor, written: Factor, kept: Floats, decimal: str | None) -> dict[str, Floats]:
    """For each status with which some go, its scores."""
    found = {}
    for code, status in enumerate(statuses.levels):
        if status is None:
            continue
        scores = _real_scores(written, written.codes[statuses.codes == code], kept, decimal)
        if len(scores):
            found[status] = scores
    return found


def _real_scores(written: Factor, codes: Ints, kept: Floats, decimal: str | None) -> Floats:
    """The numbers in some rows, less what stands for no score: 0, or one value for all that nobody kept comes near."""
    used, position = np.unique(codes, return_inverse=True)
    cells = [written.levels[code] for code in used.tolist()]
    plain = np.array([number_of(cell) for cell in cells], dtype=float)
    signed = np.array([signed_number(cell, decimal) for cell in cells], dtype=float)
    scores: Floats = np.where(np.isfinite(plain), plain, signed)[position]
    scores = scores[np.isfinite(scores) & (scores != 0)]
    is_a_code = len(np.unique(scores)) == 1 and _share_cleared(scores, kept) == 1
    return np.empty(0) if is_a_code else np.asarray(scores)


def _share_cleared(scores: Floats, kept: Floats) -> float:
    """The share of the kept scores that are under all of these, or over them all."""
    if not len(kept):
        return 0.0
    return float(max(np.mean(kept < scores.min()), np.mean(kept > scores.max())))


def _lie_to_one_side(scores: Floats, kept: Floats) -> bool:
    """Whether some scores keep clear of one end of the rest beyond chance, as those of people who passed do."""
    cleared = _share_cleared(scores, kept)
    return cleared >= _CLEARED and (1 - cleared) ** min(len(scores), len(kept)) < _BY_CHANCE


def scores_left_out(condition: Condition, statuses: list[str], applications: int) -> str:
    """For a reader, on the scores that go with some statuses."""
    return (
        f"--{condition.setting} leaves out {plural(applications, 'application')} with a score, where "
        f'"{condition.column}" is {quoted(statuses)}.'
    )


def assessed_error(condition: Condition, statuses: list[str], applications: int) -> InputError:
    """The refusal to leave out some applications that have a score."""
    stated = {condition.column: statuses}
    fix = f"give {option('missing', stated)} in place of excluding them"
    if condition.setting == "where":
        fix = f"add {option('where', stated)}"
    return InputError(
        f"{scores_left_out(condition, statuses, applications)} The score is what decides, so they were assessed, and "
        f"the rates would be wrong without them. To count everyone who has a score, {fix}, with --drop-missing for "
        f"those who have none. If their scores are void, keep the {condition.setting} and add "
        f"{flags('missing', {condition.column: []})}, which takes the column as it is stated."
    )
