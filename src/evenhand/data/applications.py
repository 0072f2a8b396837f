"""Tables with several rows for one application, such as a history of statuses, as one row for each."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data import no_shows
from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.conditions import Condition, conditions_of
from evenhand.data.cut_down import CutDown
from evenhand.data.groups import as_groups
from evenhand.data.history_exclusions import checked_exclusions
from evenhand.data.memory import MemorySource
from evenhand.data.outcomes import answer_of, as_outcome, read_outcome
from evenhand.data.repeats import PLAINLY, comparable, first_filled, id_key, repeats_in, requisitions_among
from evenhand.data.retests import Retest, retest_sentence
from evenhand.data.same import renamed
from evenhand.data.scored_exclusions import assessed_error, scores_left_out
from evenhand.data.selection import Selection, without_values
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tag_option import Listed
from evenhand.data.values import at_precision, fold, name_of
from evenhand.errors import InputError, flags, listing, option, plural, quoted
from evenhand.stats.bounds import Bools, Floats, Ints

Merger = Callable[[Factor, Ints], Factor]
"""From a column's rows, and the application of each, to one value for each application."""


def as_applications(
    source: Source,
    columns: Columns,
    application: Names,
    rows: str | None,
    retest: Retest | None,
    *,
    publishes: bool = False,
) -> tuple[Source, list[str]]:
    """The table with one row for each application, and lines on how it was read.

    A job that `publishes` how many were left out looks for a history even where each row is said to be an application.
    """
    by = names_of(application)
    if rows not in (None, "applications", "reached"):
        raise InputError(f'rows is "{rows}". Give "applications", or "reached" for a history of statuses.')
    if by and (rows == "applications" or columns.count):
        raise InputError(f"application merges rows, so it cannot go with {'count' if columns.count else 'rows'}.")
    if rows == "reached" and not by:
        raise InputError(f"Say which rows of the history belong together: {option('application', 'Candidate ID')}")
    if by:
        merged = Applications(source, columns, by, is_history=rows == "reached", retest=retest)
        lines = [merged.line]
        if retest:
            lines.append(retest_sentence(retest.rule))
        if rows == "reached" or retest:
            merged.refuse_several_jobs(by)
        if rows == "reached" and columns.decision is not None:
            lines.append(f'An application\'s "{columns.decision}" is positive if that of any of its rows is.')
            lines += merged.checked_exclusions() if columns.exclude else []
        lines += merged.on_excluded_scores()
        return open_table(merged, columns), lines
    if columns.id or columns.count or (rows and not publishes):
        return source, []
    if source.selection is None or not source.selection.conditions:
        return source, [] if rows else _check_repeats(source, columns)
    return _with_rows_left_out(source, source.selection, columns, are_applications=bool(rows))


def _with_rows_left_out(
    source: Source, selection: Selection, columns: Columns, *, are_applications: bool
) -> tuple[Source, list[str]]:
    """Check the rows that are kept, and count those who are left out once each."""
    in_all_rows = list(repeats_in(selection.everyone, columns))
    lines = []
    if in_all_rows and not are_applications:
        lines = _check_repeats(source, columns)
    plain = next((repeats for repeats in in_all_rows if repeats.are_plain), None)
    if plain is None:
        return source, lines
    history = CutDown(selection, plain)
    if are_applications and not history.is_plainly_a_history:
        return source, lines
    table, on_history = history.counted_once(columns)
    return table, [*on_history, *lines]


def merging_option(source: Source, by: Sequence[str]) -> str:
    """The option that merges rows by some columns, and by the requisition if the table seems to have one."""
    names = list(names_of([*by, *requisitions_among(source.columns)[:1]]))
    return f"{' '.join(flags('application', name) for name in names)} (in Python, application={names!r})"


def _everyone(source: Source) -> Source:
    return source.selection.everyone if source.selection else source


def _check_repeats(source: Source, columns: Columns) -> list[str]:
    """Refuse a table in which people plainly have several rows, and say so if only a few have."""
    lines = []
    for repeats in repeats_in(source, columns):
        name, values = repeats.by[0], plural(repeats.people, "different value")
        found = (
            f"{' with '.join(quoted([one]) for one in repeats.by)} has {values} in {plural(len(repeats.person), 'row')}"
        )
        if not repeats.are_plain:
            lines.append(
                f"{found}, so a few people count more than once. {flags('application', name)} merges their rows."
            )
            continue
        ways = option("rows", "applications")
        if columns.honours("id") and len(repeats.by) == 1:
            ways += f", or {flags('id', name)} for intervals that allow for people who apply again"
        raise InputError(
            f"{found}, so people would be counted more than once. If an application has several rows, as in a history "
            f"of statuses, merge them with {merging_option(source, repeats.by)}. If each row is a different "
            f"application, give {ways}."
        )
    return lines


class Applications(MemorySource):
    """One row for each application, before `where` and `exclude`.

    A column is merged when it is asked for, so only those in use must agree.

    Parameters
    ----------
    is_history
        Whether statuses change from row to row. An application then has a positive decision, or matches a `where` or
        an `exclude`, if any of its rows does.
    mergers
        For some columns, a rule of the caller's own.
    retest
        Which score counts, if they may differ.
    """

    def __init__(
        self,
        source: Source,
        columns: Columns,
        by: Sequence[str],
        *,
        is_history: bool,
        mergers: Mapping[str, Merger] | None = None,
        retest: Retest | None = None,
    ) -> None:
        self._retest = retest
        self._below, self._options, self._by, self._is_history = _everyone(source), columns, by, is_history
        self._before_missing = source.selection.before_missing if source.selection else source
        self._mergers = {fold(name): merger for name, merger in (mergers or {}).items()}
        self.application = self._number_the_applications()
        """For each row that was read, a code from 0."""
        size = int(self.application.max(initial=-1)) + 1
        super().__init__(source.columns, functools.cache(self._merged_column), size)
        self.read_like(source)

    @property
    def line(self) -> str:
        """What was done, for the lines on how the data was read."""
        return (
            f"Rows with the same {listing(self._by)} were merged: {plural(len(self.application), 'row')} became "
            f"{self.rows:,}, one for each application."
        )

    def as_written(self, column: str) -> Factor:
        """A column's value in each row that was read."""
        return self._below.fetch([column])[0][column]

    def refuse_several_jobs(self, stated: Sequence[str]) -> None:
        """Refuse to take a person's applications to different jobs for one, unless the user `stated` the id alone."""
        columns, by = self._options, self._by
        tells_them_apart = requisitions_among(by) or any(fold(name).startswith("application") for name in by)
        if tells_them_apart or list(map(columns.spelled, stated)) == [columns.id]:
            return
        for name in requisitions_among(self.columns):
            mixed = first_filled(comparable(self.as_written(name)), self.application, self.rows)[1]
            if mixed <= PLAINLY * self.rows:
                continue
            message = (
                f'Rows with the same {listing(by)} have more than one "{name}" for {mixed:,} of '
                f"{plural(self.rows, 'person', 'people')}, so different applications would become one. Tell them "
                f"apart with {merging_option(self, [*by, name])}."
            )
            if columns.honours("id") and len(by) == 1:
                once = f"{flags('application', by[0])} {flags('id', by[0])}"
                message += f" To count each person once, however many times they applied, give {once}."
            raise InputError(message)

    def checked_exclusions(self) -> list[str]:
        """In a history, refuse or mention a status in `exclude` that takes applications with a positive decision."""
        columns, decision = self._options, self._options.decision
        assert decision is not None
        merged = self.column(decision)  # A value with no meaning is refused first.
        kept = np.zeros(self.rows)
        kept[Selection(self, conditions_of(columns)).positions] = 1
        positive = set(map(answer_of, read_outcome(self, columns, decision, merged, kept)[1]["positive"]))
        positive |= set(map(answer_of, columns.positive.get(decision, ())))
        is_positive_row = self.as_written(decision).flags(lambda value: answer_of(value) in positive)
        is_positive = np.bincount(self.application, is_positive_row) > 0
        lines = []
        for condition in conditions_of(columns):
            if condition.setting != "exclude" or not condition.values:
                continue
            name = columns.spelled(condition.column)
            is_excluded = ~self._kept_by(condition)
            changes = np.isin(self.application[~is_excluded], self.application[is_excluded]).any()
            if changes:
                statuses = self.as_written(name)
                lines += checked_exclusions(columns, name, statuses, is_excluded, self.application, is_positive)
        return lines

    def on_excluded_scores(self) -> list[str]:
        """Lines on applications that have both a row that `exclude` matches and a score in another."""
        if not self._score_exclusions:
            return []
        came_back = len(np.unique(self.application[self._is_passed_over]))
        lines = [no_shows.no_shows_sentence(came_back)] if came_back else []
        return [*lines, *self._on_words_among_scores()]

    def _on_words_among_scores(self) -> list[str]:
        """An excluded word takes the place of an application's score, so the merged table cannot show that loss."""
        name = self._options.score
        if name not in self._score_exclusions:
            return []
        is_word = self._is_excluded_word(name) & ~self._is_passed_over
        takes_a_score = is_word & np.isin(self.application, self.application[self._has_score])
        if not takes_a_score.any():
            return []
        written = self.as_written(name)
        words = sorted({name_of(written.levels[code]) or "" for code in written.codes[takes_a_score].tolist()})
        lost = len(np.unique(self.application[takes_a_score]))
        if any(map(no_shows.is_dropping_out, words)) and self._options.has_placeholders(name):
            raise assessed_error(self._score_exclusions[name], words, lost)
        return [scores_left_out(self._score_exclusions[name], words, lost)]

    @functools.cached_property
    def _score_exclusions(self) -> dict[str, Condition]:
        """The exclusions by value, if the score is what decides."""
        columns = self._options
        return no_shows.exclusions_by_value(columns) if columns.score and not columns.decision else {}

    @functools.cached_property
    def _has_score(self) -> Bools:
        assert self._options.score is not None
        return ~np.isnan(self._numbers_as_written(self._options.score))

    @functools.cached_property
    def _stand_ins(self) -> Ints:
        """For each row that was read, itself; or for an excluded no-show, a sitting that the person came to."""
        rows = np.arange(len(self.application))
        is_no_show = np.zeros(len(rows), dtype=bool)
        for name, condition in self._score_exclusions.items():
            is_no_show |= no_shows.no_show_rows(self.as_written(name), condition)
        if not is_no_show.any():
            return rows
        sittings = np.flatnonzero(self._has_score & ~is_no_show)
        sitting = np.full(self.rows, -1)
        sitting[self.application[sittings]] = sittings
        theirs = sitting[self.application]
        return np.where(is_no_show & (theirs >= 0), theirs, rows)

    @property
    def _is_passed_over(self) -> Bools:
        return np.asarray(self._stand_ins != np.arange(len(self.application)))

    def _is_excluded_word(self, name: str) -> Bools:
        words = no_shows.excluded_words(self._options, name)
        return self.as_written(name).flags(lambda level: fold(level) in words)

    def _numbers_as_written(self, name: str) -> Floats:
        if words := no_shows.excluded_words(self._options, name):
            return no_shows.numbers_without(self._before_missing, self._options, name, words)
        return self._below.fetch([], [name])[1][name]

    def _kept_by(self, condition: Condition) -> Bools:
        """For each row that was read, whether one condition keeps it."""
        is_kept = np.isin(np.arange(len(self.application)), Selection(self._below, [condition]).positions)
        return is_kept[self._stand_ins] if condition.setting == "exclude" else is_kept

    def _number_the_applications(self) -> Ints:
        columns, written = self._options, self._below.fetch(self._by)[0]
        jobs = [name for name in self._by[1:] if name in columns.control or requisitions_among([name])]
        keys: list[Factor] = []
        for name in sorted(self._by, key=jobs.__contains__):
            key, blank = id_key(written[name], placeholders=columns.has_placeholders(name) and name not in jobs)
            if blank.any() and name in jobs:
                key, blank = _filled_in(key, blank, distinct(keys, len(blank))[0])
            if blank.any() and not (name == columns.id and columns.drop_missing):
                raise InputError(
                    f'Column "{name}" is missing in {plural(int(blank.sum()), "row")}, so they belong to no '
                    "application. Fill it in."
                )
            keys.append(key)
            if blank.any():  # Each stays a row of its own, until those without an id are left out and counted.
                keys.append(Factor(np.where(blank, np.cumsum(blank), 0), range(int(blank.sum()) + 1)))
        return distinct(keys, len(keys[0].codes))[0]

    def _merged_column(self, position: int) -> Any:
        columns = self._options
        name = columns.spelled(self.columns[position])
        if name in (columns.score, *columns.bins, *columns.probabilities):
            return self._merged_numbers(name)
        key = self.as_written(Listed(name) if name in columns.tags else name)
        if fold(name) in self._mergers:
            return self._mergers[fold(name)](key, self.application)
        if name in self._score_exclusions:
            key = Factor(key.codes[self._stand_ins], key.levels)
        if self._is_history and name not in (*columns.keys, columns.id) and name not in self._by:
            rows = self._telling_rows(name, key)
        elif name in columns.plain_groups:
            named = as_groups(name, renamed(key, columns.same_in(name)), placeholders=columns.has_placeholders(name))
            rows = self._agreed_rows(name, comparable(named[0]))
        else:
            rows = self._agreed_rows(name, comparable(key))
        return Factor(key.codes[rows], key.levels)

    def _merged_numbers(self, name: str) -> Any:
        """A score must agree exactly, unless a rule picks one. An age need only stay in its range."""
        numbers, dtype = self._numbers_as_written(name), self._below.dtype(name)
        if name == self._options.score and self._score_exclusions:
            numbers = np.where(self._is_passed_over, np.nan, numbers)  # A no-show may be given 0.
        compared = numbers
        if name in self._options.bins and name != self._options.score:
            edges = [at_precision(edge, dtype) for edge in self._options.bins[name]]
            compared = np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers, side="right"))
        if self._retest and name == self._options.score:
            compared = np.where(self._retest.counts(self._below, numbers, self.application), numbers, np.nan)
        merged = numbers[self._agreed_rows(name, compared)]
        if dtype == "other" and no_shows.excluded_words(self._options, name):
            return self._with_excluded_words(name, merged)
        return merged.astype(np.float32) if dtype == "float32" else merged

    def _with_excluded_words(self, name: str, merged: Floats) -> Factor:
        """Each application's number, or the word in one of its rows by which `exclude` takes it."""
        written = self.as_written(name)
        is_word = self._is_excluded_word(name) & ~self._is_passed_over
        rows = first_filled(np.where(is_word, 1.0, np.nan), self.application, self.rows)[0]
        return no_shows.with_words(merged, Factor(written.codes[rows], written.levels), is_word[rows])

    def _telling_rows(self, name: str, key: Factor) -> Ints:
        """For a status that changes, a row of each application: one that settles a condition, or is positive."""
        is_excluded = is_wanted = np.zeros(len(key.codes), dtype=bool)
        for condition in conditions_of(self._options):
            if fold(condition.column) == fold(name):
                is_kept = self._kept_by(condition)
                if condition.setting == "exclude":
                    is_excluded = ~is_kept
                else:
                    is_wanted = is_kept
        decision = np.zeros(len(key.codes))
        if name == self._options.decision:
            if is_wanted.any():
                raise InputError(
                    f'In a history, "{name}" cannot be both the decision and a column of where. For the rate among '
                    "those who reached a stage, use evenhand funnel."
                )
            counted = ~np.isin(self.application, self.application[is_excluded])
            outcome = as_outcome(self._below, self._options, name, key, counted.astype(float), in_history=True)
            decision = np.nan_to_num(outcome.numbers(), nan=-1)
            self._refuse_unknown_as_negative(name, np.where(counted, decision, -1))
        in_order = np.lexsort([decision, is_wanted, is_excluded, self.application])
        return in_order[np.cumsum(np.bincount(self.application)) - 1]

    def _refuse_unknown_as_negative(self, name: str, decision: Floats) -> None:
        """Refuse a status that is "not known" where earlier ones, such as "Applied", would make it a rejection.

        `decision` is 1, 0 or -1 for each row that was read, and -1 says nothing.
        """
        values = self._options.missing.get(name)
        if not values:
            return
        written = self._before_missing.fetch([name])[0][name]
        is_blank = written.flags(lambda level: name_of(level) is None)
        is_unknown = without_values(written, values).flags(lambda level: level is None) & ~is_blank
        negative = np.setdiff1d(self.application[decision == 0], self.application[decision == 1])
        in_doubt = np.intersect1d(negative, self.application[is_unknown])
        if len(in_doubt):
            stated = {name: list(values)}
            raise InputError(
                f"In a history, {flags('missing', stated)} passes over only those rows, so the other rows would "
                f'make "{name}" negative for {plural(len(in_doubt), "application")}. In its place, give '
                f"{option('exclude', stated)} to leave such applications out, as for people who withdrew, or "
                f"{flags('negative', stated)} to count them as negative."
            )

    def _agreed_rows(self, name: str, values: Floats) -> Ints:
        chosen, clashing = first_filled(values, self.application, self.rows)
        if not clashing:
            return chosen
        columns = self._options
        fix = "Otherwise correct those rows."
        if not self._is_history and name not in (*columns.keys, columns.score, *columns.probabilities):
            fix = (
                f"If it is a status that changes, add {option('rows', 'reached')}: an application then has each status "
                "that any of its rows has, so one row with a positive decision makes it positive."
            )
            if name in columns.exclude:
                fix += " --exclude then takes the whole application if any of its rows matches."
        if name == columns.score and self._retest:
            fix = f"Otherwise they have two scores on one day. Correct them, or give {flags('retest', 'highest')}."
        elif name == columns.score:
            fix = (
                f"If they are retests, say which score counts: {option('retest', 'highest')}, or "
                f"{flags('retest', 'latest')} {flags('retest_date', 'COLUMN')}."
            )
        raise InputError(
            f'Rows with the same {listing(self._by)} disagree on "{name}" for {plural(clashing, "application")}, '
            "so they cannot be merged. If they are different applications, add the column that tells them apart, "
            f"such as the requisition, with another --application. {fix}"
        )


def _filled_in(jobs: Factor, blank: Bools, person: Ints) -> tuple[Factor, Bools]:
    """The jobs, with a blank taken for the person's only one; and the blanks of people who have several."""
    chosen = first_filled(np.where(blank, np.nan, jobs.codes), person, int(person.max()) + 1)[0]
    one_of_theirs = jobs.codes[chosen][person]
    has_several = np.isin(person, person[~blank & (jobs.codes != one_of_theirs)])
    return Factor(np.where(blank, one_of_theirs, jobs.codes), jobs.levels), blank & has_several
