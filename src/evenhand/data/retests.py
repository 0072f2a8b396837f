"""Which score counts for an application that has several, as when a test is taken again."""

from dataclasses import dataclass

import numpy as np

from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.dates import days_of
from evenhand.data.source import Day, Source
from evenhand.errors import InputError, flags, option, plural
from evenhand.stats.bounds import Bools, Floats, Ints

_BY_SCORE, _BY_DATE = ("highest", "lowest"), ("latest", "earliest")


@dataclass(frozen=True)
class Retest:
    """A rule, and for one that goes by time the column of dates."""

    rule: str
    date: str | None

    @classmethod
    def of(cls, columns: Columns, application: Names, rule: str | None, date: str | None) -> "Retest | None":
        """Check the options. None if they give no rule."""
        if rule is None and date is None:
            return None
        if rule not in (_BY_SCORE if date is None else _BY_DATE):
            raise InputError(
                'retest is "highest" or "lowest", or else "latest" or "earliest" with the column of dates, as in '
                f"{flags('retest', 'latest')} {option('retest_date', 'Test date')}."
            )
        if columns.score is None or not names_of(application):
            raise InputError("retest picks one of an application's scores. Give it with --score and --application.")
        assert rule is not None
        return cls(rule, date)

    def counts(self, source: Source, scores: Floats, application: Ints) -> Bools:
        """For each row, whether its score is the one that the rule picks. Several may tie."""
        order = scores if self.date is None else self._days(source, self.date, scores, application)
        if self.rule in ("lowest", "earliest"):
            order = -order
        order = np.where(np.isnan(scores), -np.inf, order)
        greatest = np.full(application.max(initial=-1) + 1, -np.inf)
        np.maximum.at(greatest, application, order)
        return np.asarray(order == greatest[application])

    @staticmethod
    def _days(source: Source, column: str, scores: Floats, application: Ints) -> Floats:
        """Each row's date as a number. Only an application with several scores needs them."""
        written = source.fetch([Day(column)])[0][column]
        of_levels = [day.toordinal() if day else 0 for day in days_of(source, column, written.levels)]
        days = np.array(of_levels, dtype=float)[written.codes]
        has_score = ~np.isnan(scores)
        is_one_of_several = has_score & (np.bincount(application, has_score)[application] > 1)
        if undated := int((is_one_of_several & (days == 0)).sum()):
            raise InputError(
                f'Column "{column}" is missing in {plural(undated, "row")} of people with several scores, so their '
                f"order is not known. Fill it in, or give {flags('retest', 'highest')}."
            )
        return days


def retest_sentence(rule: str) -> str:
    """The rule, for a reader."""
    return f"Where an application has several scores, the {rule} counts."
