"""Leaving applications out of a history by a status, which takes all their rows and so their decisions too."""

import re

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.repeats import PLAINLY
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, option, plural
from evenhand.stats.bounds import Bools, Ints

_ENDING = re.compile(r"withdr|declin|cancel|rescind|reneg|duplicat|no.?show")
"""Statuses by which an application ends, whatever had been decided."""
_FEWER_IF_AN_ENDING = 0.5
"""Applications that ended early are positive less than this many times as often as the rest."""


def checked_exclusions(
    columns: Columns, column: str, statuses: Factor, is_excluded: Bools, application: Ints, is_positive: Bools
) -> list[str]:
    """Refuse to exclude a step on the way to the positive decision, and give a line on other positives that go.

    `statuses`, `is_excluded` and `application` are for each row, and `is_positive` for each application.
    """
    statuses = statuses.recode([name_of(level) for level in statuses.levels])
    is_kept = np.bincount(application, is_excluded) == 0
    usual_rate = is_positive[is_kept].mean() if is_kept.any() else 0
    # Every value of the decision must be named, so one may be excluded only to be rid of it.
    may_be_a_slip = column == columns.decision and columns.has_placeholders(column)
    lines = []
    for code in np.unique(statuses.codes[is_excluded & is_positive[application]]).tolist():
        status = statuses.levels[code] or ""
        has_status = np.bincount(application, statuses.codes == code) > 0
        total, lost = int(has_status.sum()), int(is_positive[has_status].sum())
        found = (
            f"{flags('exclude', {column: status})} leaves out {plural(total, 'whole application')}, {lost:,} of them "
            "with the positive decision."
        )
        is_a_step = lost / total >= _FEWER_IF_AN_ENDING * usual_rate and not _ENDING.search(fold(status))
        if is_a_step and lost > PLAINLY * is_positive.sum() and may_be_a_slip:
            raise InputError(
                f"In a history, {found} If it is a step on the way, give {option('negative', {column: status})} in "
                "its place: an application is still positive if another of its rows is. To leave them out all the "
                f"same, add {option('missing', {column: []})}, which takes the column as it is stated."
            )
        lines.append(found)
    return lines
