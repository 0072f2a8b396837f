"""What says that an item was relevant: a column of the log, or a table of pairs."""

import os
import re
from dataclasses import dataclass

from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, option, plural, quoted
from evenhand.passwords import is_address
from evenhand.ranking.feedback import Feedback, holds_yes_and_no
from evenhand.ranking.logs import Log
from evenhand.ranking.tables import open_beside
from evenhand.ranking.tallies import MANY_HITS

_MOST_UNKNOWN = 0.05
"""The share of lists that may be left out for having only blanks, before the user is asked what a blank means."""
_LIKE_A_LABEL = re.compile(
    r"click|like|relevan|label|target|purchas|bought|convert|conversion|engag|watched|played|positive|gain|^(rel|y|hit)$"
)


@dataclass(frozen=True)
class Relevance:
    """The checked `relevant` and `gain` of a log."""

    log: Log
    pairs: Source | None
    """The table of pairs, or None if relevance is a column of the log."""
    gain: Feedback | None
    """That column, or the table's column of gains if it has one."""

    @classmethod
    def of(cls, log: Log) -> "Relevance":
        """Open and check whichever `relevant` names."""
        tables = log.tables
        if _names_a_column(log):
            if tables.gain and fold(tables.gain) != fold(tables.relevant):
                raise InputError(
                    f'gain is a column of a table of relevant pairs, but "{tables.relevant}" is a column of the log. '
                    f"Leave gain out, or for gains that are in the log give {option('relevant', tables.gain)}."
                )
            return cls(log, None, Feedback.of_relevance(log.whole, tables.relevant, tables))
        pairs = open_beside(tables.relevant, [tables.user, tables.item, *filter(None, [tables.gain])], log.options)
        if tables.gain:
            return cls(log, pairs, Feedback.of_relevance(pairs, tables.gain, tables))
        relevance = cls(log, pairs, None)
        relevance.refuse_unused_answers(by_name=True)
        return relevance

    @property
    def is_graded(self) -> bool:
        """Whether gains may differ from 1."""
        return self.gain is not None and not self.gain.words

    @property
    def blank_is_unknown(self) -> bool:
        """Whether a blank in the log's column means not known, and not no."""
        if self.pairs is not None or self.gain is None:
            return False
        return self.gain.has_no and "" not in self.log.tables.negative.get(self.gain.column, ())

    def meanings(self) -> list[str]:
        """Sentences on how it is read."""
        if self.pairs is None:
            assert self.gain is not None
            return [self.gain.meaning, "A list with nothing relevant is a miss, with an NDCG of 0."]
        if self.gain is not None:
            return [self.gain.meaning]
        unused = self._unused_columns()
        aside = f" Not used: {quoted(unused)}." if unused else ""
        return [f"Every row of the table of relevant pairs counts as relevant.{aside}"]

    def refuse_unused_answers(self, *, by_name: bool) -> None:
        """Refuse a table in which a column says no to some rows: any column, or one that is named like a label."""
        if self.pairs is None or self.gain is not None:
            return
        for column in self._unused_columns():
            if by_name and not _LIKE_A_LABEL.search(fold(column)):
                continue
            if _says_no(self.pairs, column, in_grades_too=by_name):
                raise InputError(
                    f'Every row of the table of relevant pairs would count, even where "{column}" is no or 0. If that '
                    f"is the response to the lists, give it as a column of the log: {option('relevant', column)}. "
                    f"If it is a separate judgement, give {option('gain', column)}. If all rows count, take it out."
                )

    def refuse_own_feedback(self, with_hits: float, users: float) -> None:
        """For a table that gives every measured user a hit: refuse it if it says no to the others, who are misses."""
        if self.gain is not None and self.gain.has_no and MANY_HITS <= with_hits < users:
            raise InputError(
                f'Every user with a yes in "{self.gain.column}" has a hit and the others would be left out, so the hit '
                "rate would be 100% whatever was shown. The table seems to be the response to these lists. Give it as "
                f"a column of the log: {option('relevant', self.gain.column)}."
            )

    def check_unknown_lists(self, unknown: float, lists: float) -> None:
        """Ask what a blank means if many lists have nothing else, since leaving out misses would flatter the rest."""
        if self.gain is None or unknown <= _MOST_UNKNOWN * lists:
            return
        column = self.gain.column
        if fold(column) not in map(fold, self.log.options.missing):
            raise InputError(
                f'"{column}" is blank throughout {unknown:,.0f} of {plural(lists, "list")}, and says no in other rows. '
                f"If a blank means not relevant too, give {option('negative', {column: ''})}. If it means not known, "
                f"give {option('missing', {column: ''})}, which leaves those lists out."
            )

    def _unused_columns(self) -> list[str]:
        assert self.pairs is not None
        ids = {fold(self.log.tables.user), fold(self.log.tables.item)}
        return [name for name in self.pairs.columns if name and fold(name) not in ids]


def _names_a_column(log: Log) -> bool:
    """Whether `relevant` names a column of the log, and not a table."""
    relevant = log.tables.relevant
    if not isinstance(relevant, str) or is_address(relevant):
        return False
    if fold(relevant) in map(fold, log.source.columns):
        return True
    _, suffix = os.path.splitext(relevant)  # noqa: PTH122
    if not suffix:
        log.source.position(relevant)  # It is no file's name either, so this refuses it as a misspelt column.
    return False


def _says_no(source: Source, column: str, *, in_grades_too: bool) -> bool:
    """Whether a column has both yes and no, or else grades that start at 0 and go higher."""
    try:
        if holds_yes_and_no(source, column):
            return True
        least, most = source.span(column)
    except InputError:  # It holds lists, or other words.
        return False
    return in_grades_too and least == 0 < most
