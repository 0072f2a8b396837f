"""From a table's own values to groups, decisions and labels: the one path behind tallies and rows.

`role_keys` says what to ask the engine for. The answer is `Cells`, with one cell for each combination of values
or for each row, and `interpret` gives them their meaning.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data import two_counts
from evenhand.data.account import Account, with_reason
from evenhand.data.bins import bin_names
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.directions import check_directions, refuse_unstated_ranks
from evenhand.data.exclusive import checked_flags
from evenhand.data.groups import as_groups, check_groups, refuse_identifiers
from evenhand.data.histories import refuse_history
from evenhand.data.margins import margin_error, margin_in, refuse_separate_totals, rows_where
from evenhand.data.outcomes import read_outcome
from evenhand.data.pivots import (
    SMALL_TABLE_COLUMNS,
    SMALL_TABLE_ROWS,
    check_unused_counts,
    refuse_compact_layout,
    refuse_labels_left_blank,
)
from evenhand.data.probabilities import probability_keys, probability_sum_names, probability_sums, with_terms
from evenhand.data.same import renamed, synonyms_in
from evenhand.data.sentinels import USUAL_RANGE, refuse_sentinels
from evenhand.data.source import HAS_ID, Day, Formula, Key, Source, Terms
from evenhand.data.tag_option import flag_columns
from evenhand.data.tag_reading import as_tag_sets, check_tags, like_tags_notes, tag_keys, tags_among, with_flags_merged
from evenhand.data.tally import BIN, BUCKET, DECISION, LABEL, missing_last
from evenhand.data.units import refuse_mixed_units
from evenhand.data.values import NOT_GIVEN, at_precision, fold, name_of, number_of
from evenhand.data.zeros import NEAR_ZERO, WITHOUT_AN_AMOUNT, checked_zero_scores, checked_zeros, rows_at_and_near_zero
from evenhand.errors import InputError, NobodyLeftError, NoRowsError, option, plural

_USABLE, _UNUSABLE, _ABSENT, _UNUSUAL, _OVER_THE_COUNT, _ZERO, _JUST_ABOVE_ZERO = range(7)


@dataclass(frozen=True)
class Interpreted:
    """Cells with checked group names, and with `DECISION` and `LABEL` as 1, 0 or None where the job has them."""

    cells: Cells
    account: Account
    notes: list[str]


def role_keys(source: Source, columns: Columns, *, binned: bool = False) -> dict[str, Key]:
    """The keys that `interpret` needs. With `binned`, the caller adds `BIN`, which shows a missing score too."""
    keys = _attribute_keys(source, columns, columns.keys)
    if columns.task != "regression":
        keys |= {role: name for role, name in ((DECISION, columns.decision), (LABEL, columns.label)) if name}
    if columns.threshold is not None:
        keys[DECISION] = _threshold_key(source, columns)
    for name in [*_required(columns, binned), *columns.bins]:
        keys[_state_of(name)] = functools.partial(_state, columns, name)
    return keys


def _attribute_keys(source: Source, columns: Columns, names: Sequence[str]) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for name in names:
        keys |= tag_keys(columns, name) if name in columns.tags else {name: _attribute_key(source, columns, name)}
    return keys


def _attribute_key(source: Source, columns: Columns, name: str) -> Key:
    if name not in columns.bins:
        return name
    dtype = source.dtype(name)
    edges = [at_precision(edge, dtype) for edge in columns.bins[name]]

    def range_number(t: Terms) -> Any:
        value = t.number(name)
        return sum((t.when(value >= edge, 1, 0) for edge in edges), value * 0)

    return range_number


def _threshold_key(source: Source, columns: Columns) -> Formula:
    score = columns.score
    assert score is not None and columns.threshold is not None
    edge = at_precision(columns.threshold, source.dtype(score))
    above, below = (0, 1) if columns.score_direction == "opposite" else (1, 0)
    return lambda t: t.when(t.number(score) >= edge, above, below)


def _required(columns: Columns, binned: bool) -> list[str]:
    """The columns in which every row needs a number."""
    names = [columns.count, columns.selected, columns.weight, None if binned else columns.score]
    return [name for name in dict.fromkeys(names) if name is not None]


def _measured(columns: Columns) -> list[str]:
    """The columns whose numbers have a unit."""
    label = columns.label if columns.task == "regression" else None
    return [*filter(None, [columns.score, label]), *columns.bins]


def _state_of(column: str) -> str:
    return f"@state {column}"


def _state(columns: Columns, column: str, t: Terms) -> Any:
    value = t.number(column)
    present = value > -1e300
    if column in (columns.count, columns.selected):
        usable = (value >= 0) & (t.floor(value) == value)
    elif column == columns.weight:
        usable = value >= 0
    else:
        usual = (value >= USUAL_RANGE[0]) & (value < USUAL_RANGE[1])
        state = t.when(usual, _USABLE, t.when(present, _UNUSUAL, _ABSENT))
        if column != columns.score or columns.job != "impact":  # Elsewhere a score's bins show its zeros.
            return state
        is_low = usual & (value <= NEAR_ZERO * max(columns.threshold or 0, 0))
        return t.when(is_low, t.when(value > 0, _JUST_ABOVE_ZERO, _ZERO), state)
    state = t.when(usable, _USABLE, t.when(present, _UNUSABLE, _ABSENT))
    if column == columns.selected and columns.count is not None:
        return t.when(value > t.number(columns.count), _OVER_THE_COUNT, state)
    return state


def excluded(source: Source, columns: Columns) -> Cells | None:
    """The rows that `exclude` and `where` leave out, by group. Ask for them first, and a pass is saved."""
    if source.selection is None or not source.selection.conditions:
        return None
    everyone, count = source.selection.everyone, columns.count
    keys = _attribute_keys(everyone, columns, _account_keys(columns))
    sums: dict[str, Formula] = {} if count is None else {"n": lambda t: t.number(count)}
    cells = with_flags_merged(
        columns,
        source.selection.left_out(keys | probability_keys(columns), sums | probability_sums(columns)),
        strict=False,
    )
    for name in _account_keys(columns):
        cells = _with_date_ranges(source, columns, cells, name, strict=False)
        cells = cells.with_key(name, _named(columns, name, cells)[0])
    return with_terms(columns, cells)


def _account_keys(columns: Columns) -> list[str]:
    """What those who are left out are counted by: the groups, and the day so that a history can be split."""
    return [*columns.groups, *(name for name in columns.control if isinstance(name, Day))]


def interpret(source: Source, columns: Columns, cells: Cells) -> Interpreted:
    """Give meaning to cells that have `role_keys`, and the sums `rows`, `n` and `w`."""
    if not len(cells):
        raise NoRowsError(f"There are no rows in {source.name}. Give a table with at least one.")
    reader = _Reader(source, columns, with_flags_merged(columns, cells))
    source.refuse_two_units(columns, _measured(columns))
    reader.check_amounts()
    reader.refuse_pivots()
    reader.refuse_margins()
    reader.name_groups()
    reader.read_outcomes()
    reader.drop_missing()
    refuse_history(source, columns, reader.account)
    refuse_unstated_ranks(source, columns)
    if not reader.cells.sums["w"].sum():
        raise InputError("Every count or weight is zero, so there is nobody to compare.")
    if columns.id is None or BUCKET in cells.keys:  # Otherwise it waits for the buckets.
        check_directions(columns, reader.cells)
    return Interpreted(reader.cells, reader.account, reader.notes)


class _Reader:
    """The steps of `interpret`, each of which changes the cells, the account and the notes."""

    def __init__(self, source: Source, columns: Columns, cells: Cells) -> None:
        self.source, self.columns, self.cells = source, columns, cells
        cut_offs = () if columns.top is None or columns.threshold is None else (columns.threshold,)
        self.account = Account(cut_offs=cut_offs).with_left_out(excluded(source, columns))
        self.notes = [*source.notes, *(source.selection.notes if source.selection else ())]
        self.required = _required(columns, BIN in cells.keys)

    def check_amounts(self) -> None:
        """Refuse a count or a weight that cannot be one, and codes for "not known" among scores, amounts and ages."""
        for column in dict.fromkeys([*self.required, *self.columns.bins]):
            key = self.cells.keys[_state_of(column)]
            states = whole_levels(key)
            found = {state for state, cells in zip(states, key.totals(), strict=True) if cells}
            if _UNUSABLE in found:
                raise _bad_amount(self.source, self.columns, column)
            if _OVER_THE_COUNT in found:
                impossible = self.cells.where(key.flags(lambda state: state == _OVER_THE_COUNT))
                raise two_counts.too_many_selected(self.columns, impossible)
            if _UNUSUAL in found and not self.columns.task:
                refuse_sentinels(self.source, self.columns, column)
            if _ZERO in found:
                rows = [self.cells.sums["rows"][key.numbers() == state].sum() for state in (_ZERO, _JUST_ABOVE_ZERO)]
                self.notes += checked_zero_scores(self.source, self.columns, *rows)
            self._replace(_state_of(column), key.recode([None if state == _ABSENT else 0 for state in states]))
        if BIN in self.cells.keys:
            sums = self.cells.sums
            lowest = rows_at_and_near_zero(self.cells.keys[BIN].numbers(), sums["rows"], sums["s"])
            self.notes += checked_zero_scores(self.source, self.columns, *lowest)
        if self.columns.task == "regression":
            _refuse_mixed_scales(self.source, self.columns)
            for column in filter(None, (self.columns.score, self.columns.label)):
                least, greatest = self.source.span(column)
                refuse_sentinels(self.source, self.columns, column, (least, greatest), top_codes=True)
                if least == 0:
                    self.notes += checked_zeros(self.source, self.columns, column)
                if self.columns.label is None:  # Losses, and a model's forecasts of them, may well be small or large.
                    refuse_mixed_units(self.source, self.columns, column, (least, greatest))

    def refuse_pivots(self) -> None:
        """Refuse a pivot table whose counts or labels would be misread."""
        refuse_labels_left_blank(self.source, self.columns, self.cells, self.account.left_out)
        refuse_compact_layout(self.source, self.columns, self.cells, self.account.left_out)
        if self.columns.count is None and (self.columns.decided or self.columns.score is not None):
            notes = check_unused_counts(self.source, self.columns, self.cells.sums["rows"].sum())
            if self.columns.decided and "position" not in self.cells.sums:
                self.notes += notes

    def refuse_margins(self) -> None:
        """In a table of counts, refuse totals: among the groups, or in any other column of a small table."""
        source, columns, cells = self.source, self.columns, self.cells
        if columns.count is None or columns.reading.totals == "keep":
            return
        outcomes = [role for role in (DECISION, LABEL) if role in cells.keys]
        refuse_separate_totals(cells, [name for name in columns.plain_groups if not columns.is_binned(name)])
        for name in columns.keys:
            if not columns.is_binned(name) and not isinstance(name, Day):
                self._settle_margin(name, outcomes)
        if cells.sums["rows"].sum() > SMALL_TABLE_ROWS or len(source.columns) > SMALL_TABLE_COLUMNS:
            return
        keys, count = role_keys(source, columns), columns.count
        keys = {name: keys[name] for name in (*columns.keys, *outcomes) if name in keys}
        others = [name for name in columns.keys if name in keys]
        for name in source.columns:
            if name and columns.spelled(name) not in columns.named:
                spare = None
                with contextlib.suppress(InputError):  # A column that cannot be a key holds no totals either.
                    spare = two_counts.aggregate(
                        source, columns, {**keys, name: name}, {"n": lambda t: t.number(count)}
                    )
                if spare is None:
                    continue
                value = margin_in(spare, name, [role for role in outcomes if role in spare.keys], others)
                if value is not None:
                    raise margin_error(name, value, can_skip=False)

    def _settle_margin(self, name: str, outcomes: Sequence[str]) -> None:
        """Refuse the subtotals of one attribute, or skip them. They are nobody, so they do not count as left out."""
        cells = Cells(self.cells.keys, {"rows": self.cells.sums["rows"], "n": np.nan_to_num(self.cells.sums["n"])})
        value = margin_in(cells, name, outcomes, [other for other in self.columns.keys if other != name])
        if value is None:
            return
        if self.columns.reading.totals != "skip":
            raise margin_error(name, value, can_skip=True)

        def without_totals(part: Cells) -> Cells:
            return part.where(part.keys[name].flags(lambda level: fold(level) != fold(value)))

        self.cells = without_totals(self.cells)
        left_out = self.account.left_out
        if left_out is not None and name in left_out.keys:
            self.account = replace(self.account, left_out=None).with_left_out(without_totals(left_out))
        self.notes.append(f"Skipped the {rows_where(name, value)}, which are subtotals of the others.")

    def name_groups(self) -> None:
        """Turn the values of groups and controls into checked names."""
        people = np.nan_to_num(self.cells.sums["n"]) if self.columns.count else self.cells.sums["n"]
        for name in self.columns.keys:
            self.cells = _with_date_ranges(self.source, self.columns, self.cells, name, strict=True)
            if name in self.columns.tags:
                key, notes = _named(self.columns, name, self.cells)
                self.notes += [*notes, *check_tags(self.columns, name, key, people)]
                refuse_synonyms(self.columns, name, key)
                self._replace(name, key)
                continue
            written, control = self.cells.keys[name], name in self.columns.control
            if not isinstance(name, Day):
                refuse_identifiers(name, written, people, control=control)
            key, notes = _named(self.columns, name, self.cells)
            if not isinstance(name, Day):
                notes += check_groups(self.source, name, key, people, control=control)
            if not control:
                notes += like_tags_notes(name, key.levels, self.columns.honours("tags"))
                refuse_synonyms(self.columns, name, key)
            self.notes += notes
            self.account = self.account.with_values(
                name, {"missing": _placeholders(written, key, name in self.columns.bins)}
            )
            self._replace(name, key)
        self.notes += checked_flags(self.source.columns, self.columns, self.cells, people)

    def read_outcomes(self) -> None:
        """Turn the decision and the label into classes, or into 1, 0 and None in the decision's direction."""
        columns, rows = self.columns, self.cells.sums["rows"]
        for role, column in ((DECISION, columns.decision), (LABEL, columns.label)):
            if role not in self.cells.keys:
                continue
            key = self.cells.keys[role]
            if column is None or columns.task == "regression":
                key = key.recode(whole_levels(key), missing_last)
            elif columns.task == "multiclass":
                key = as_groups(column, key, rows, placeholders=False)[0]
            else:
                key, meanings = read_outcome(self.source, columns, column, key, rows)
                self.account = self.account.with_values(column, meanings)
            if role == LABEL and columns.label_direction == "opposite":
                key = turned_round(key)
            self._replace(role, key)
        if BIN in self.cells.keys:
            bins = self.cells.keys[BIN]
            self._replace(BIN, bins.recode(whole_levels(bins), missing_last))

    def drop_missing(self) -> None:
        """Refuse rows that lack something that every row needs, or leave them out if the user allows it."""
        needed = {_state_of(column): column for column in self.required}
        if self.columns.decision is not None:
            needed[DECISION] = self.columns.decision
        if BIN in self.cells.keys and self.columns.score is not None:
            needed[BIN] = self.columns.score
        if HAS_ID in self.cells.keys and self.columns.id is not None:
            needed[HAS_ID] = self.columns.id
        for key, column in needed.items():
            kept = without_missing(self.source, self.columns, self.cells, key, column, self.notes)
            if len(kept) < len(self.cells):
                lost = self.cells.where(self.cells.keys[key].flags(lambda level: level is None))
                recorded = ["rows", "n", *probability_sum_names(self.columns)]
                lost = with_terms(self.columns, lost)
                lost = Cells(lost.keys, {name: np.nan_to_num(lost.sums[name]) for name in recorded})
                lost = with_reason(lost.rollup(_account_keys(self.columns)), "missing", column)
                self.account = self.account.with_left_out(lost)
            self.cells = kept
        states = {_state_of(column) for column in [*self.required, *self.columns.bins]}
        self.cells = Cells({name: key for name, key in self.cells.keys.items() if name not in states}, self.cells.sums)

    def _replace(self, name: str, key: Factor) -> None:
        self.cells = self.cells.with_key(name, key)


def refuse_synonyms(columns: Columns, name: str, key: Factor) -> None:
    """Refuse groups or tags such as "F" beside "Female", in a job that can be told whether they are one."""
    if not columns.honours("same") or flag_columns(columns.tags.get(name, ())):
        return
    names = tags_among(key) if name in columns.tags else key.levels
    if problem := synonyms_in(name, names, columns.same_in(name)):
        raise InputError(problem)


def _refuse_mixed_scales(source: Source, columns: Columns) -> None:
    score, label = columns.score, columns.label
    if score and label and source.signs.is_percent(score) != source.signs.is_percent(label):
        raise InputError(
            f'Only one of "{score}" and "{label}" has percent signs, so they may be on different scales. '
            "Write both alike."
        )


def _with_date_ranges(source: Source, columns: Columns, cells: Cells, name: str, *, strict: bool) -> Cells:
    if name not in columns.date_bins:
        return cells
    from evenhand.data.date_bins import in_date_ranges

    edges, has_placeholders = columns.date_bins[name], columns.has_placeholders(name)
    key = in_date_ranges(source, name, cells.keys[name], edges, strict=strict, has_placeholders=has_placeholders)
    return cells.with_key(name, key.recode(key.levels))


def _named(columns: Columns, name: str, cells: Cells) -> tuple[Factor, list[str]]:
    key = cells.keys[name]
    if name in columns.tags:
        return as_tag_sets(columns, name, key, cells.sums["rows"])
    if name in columns.bins:
        ranges = bin_names(columns.bins[name])
        key = Factor(key.codes, [None if level is None else ranges[level] for level in whole_levels(key)])
    key = renamed(key, columns.same_in(name))
    placeholders = name in columns.groups and columns.has_placeholders(name)
    return as_groups(name, key, cells.sums["rows"], placeholders=placeholders)


def _placeholders(written: Factor, named: Factor, binned: bool) -> tuple[str, ...]:
    """The words that became missing when a column was named."""
    if binned or None not in named.levels:
        return ()
    used = written.totals(named.flags(lambda level: level is None).astype(float))
    return tuple(name for i in np.flatnonzero(used).tolist() if (name := name_of(written.levels[i])))


def turned_round(outcome: Factor) -> Factor:
    """An outcome with 1 for 0, and 0 for 1."""
    return outcome.recode([None if bit is None else 1 - bit for bit in outcome.levels], missing_last)


def without_missing(source: Source, columns: Columns, cells: Cells, key: str, column: str, notes: list[str]) -> Cells:
    """Refuse the rows where `key` is None, or leave them out and add a note if the user allows it."""
    if None not in cells.keys[key].levels:
        return cells
    missing = cells.keys[key].flags(lambda level: level is None)
    if missing.all():
        message = f'Column "{column}" is missing in every row. Check that it is the right column.'
        raise NobodyLeftError(message, column) if columns.drop_missing else InputError(message)
    rows = plural(cells.sums["rows"][missing].sum(), "row")
    if missing.any() and not columns.drop_missing:
        blanks = {*NOT_GIVEN, *map(fold, columns.missing.get(column, ()))}
        # With conditions, the first blank in the file may be in a row that they leave out.
        place = "" if columns.exclude or columns.where else source.locate(column, lambda cell: fold(cell) in blanks)
        fix = f"Fill it in, or leave such rows out with {option('drop_missing', True)}."
        if columns.refuses_drop_missing:
            fix = "Fill it in."
        if columns.task == "regression" and column == columns.score:
            fix += f" {WITHOUT_AN_AMOUNT}"
        raise InputError(f'Column "{column}" is missing in {rows}{place and ", first" + place}. {fix}')
    if missing.any():
        notes.append(f'Left out {rows} with no "{column}".')
    return cells.where(~missing)


def whole_levels(key: Factor) -> list[int | None]:
    """The values of a formula as ints and None, whichever number type the engine sent back."""
    return [None if level is None or level != level else int(level) for level in key.levels]


def _bad_amount(source: Source, columns: Columns, column: str) -> InputError:
    whole = column != columns.weight
    place = source.locate(column, lambda cell: number_of(cell) < 0 or (whole and number_of(cell) % 1 > 0))
    if whole:
        fix = "Correct it, or remove thousands separators."
        if columns.honours("weight"):
            fix = "Correct it, remove thousands separators, or give survey weights with --weight."
        return InputError(f'Column "{column}" counts people, but has a negative or fractional number{place}. {fix}')
    return InputError(f'Column "{column}" has a negative weight{place}. Weights must be zero or more.')
