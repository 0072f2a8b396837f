"""Checked rows in memory, for the few questions that a tally cannot answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.census import Census
from evenhand.data.codes import refuse_unnamed_codes, with_codes_as_categories
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.cutoffs import with_cut_off
from evenhand.data.features import Feature as Feature
from evenhand.data.features import category_of, factor_of, feature_of, plainly_numeric, signed_feature_of
from evenhand.data.hashing import BUCKETS, bucket_of, mixed
from evenhand.data.id_codes import blank_rows, from_factor, placeholder_note
from evenhand.data.interpreting import excluded, interpret, role_keys
from evenhand.data.memory import MemorySource, factorize
from evenhand.data.one_of import with_flags_for
from evenhand.data.sentinels import refuse_sentinels_among, sentinels_among
from evenhand.data.source import HAS_ID, Source, Terms
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tag_option import refuse_tags
from evenhand.data.tally import BUCKET, DECISION
from evenhand.data.two_counts import split_rows
from evenhand.data.values import fold
from evenhand.data.zeros import zeros_in
from evenhand.errors import plural
from evenhand.result import Heading, Input, heading
from evenhand.stats.bounds import Bools, Floats, Ints


@dataclass(frozen=True)
class Rows:
    """One cell for each row of the input that is kept."""

    source: Source
    columns: Columns
    cells: Cells
    """A tally's keys. The sums are `rows`, `n`, `w`, `position` in `source`, any `score` and numeric `label`,
    and with an id, the `person`."""
    features: Mapping[str, Feature]
    notes: list[str]
    account: Account = field(default_factory=Account)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def input_rows(self) -> int:
        """The rows that were kept. With `selected`, each has two cells."""
        return int(self.cells.sums["rows"].sum())

    def outcome(self, role: str) -> Floats:
        """`DECISION` or `LABEL` as 1, 0 or NaN."""
        return self.cells.keys[role].numbers()

    @property
    def clusters(self) -> Ints | None:
        """Each row's id as a code from 0, with none unused. None without an id, or if no id is shared."""
        if "person" not in self.cells.sums:
            return None
        people, codes = np.unique(self.cells.sums["person"], return_inverse=True)
        is_shared = len(people) < len(self) or (self.cells.sums["n"] > 1).any()
        return codes if is_shared else None

    def input_positions(self) -> Ints:
        """Where each row stands in the user's own table, from 0, before any was left out."""
        return self.source.in_input(self.cells.sums["position"].astype(np.intp))

    def unselected_positions(self) -> Ints:
        """Where each row stands in the table as it is opened without `exclude` and `where`."""
        return self.source.before_selection(self.cells.sums["position"].astype(np.intp))

    def refuse_codes(self, names: Iterable[str], *, top_codes: bool = False) -> None:
        """Refuse codes such as 999 in features whose sizes go into a sum or a distance."""
        numeric = _numeric({name: self.features[name] for name in names})
        refuse_sentinels_among(numeric, self.columns, top_codes=top_codes)

    def census(self) -> Census | None:
        """The counts of different ids, if there is an id."""
        if "person" not in self.cells.sums:
            return None
        cells = self.cells.where(self.cells.sums["n"] > 0)
        keys = {name: cells.keys[name] for name in self.columns.groups}
        intersection, examples = distinct(list(keys.values()), len(cells))
        groups = {name: Factor(key.codes[examples], key.levels) for name, key in keys.items()}
        return Census.of(self.input_rows, groups, cells.sums["person"].astype(np.intp), intersection)

    def opening(self, favorable: str | None = None) -> Heading:
        """The first fields of a result on these rows."""
        account = replace(self.account, census=self.census())
        reading = describe_reading(self.columns, self.cells, account, favorable)
        return heading(Input(files=self.source.files()), self.notes, reading)


def load_rows(
    data: Any,
    columns: Columns,
    features: Names = (),
    categorical: Names = None,
    *,
    for_model: bool = True,
    as_factors: bool = False,
    amounts: Sequence[str] = (),
) -> Rows:
    """Read the named columns. If `features` is None, it is every column that has no other part.

    A model must get its features as it knew them. Unless they are `for_model`, money and percentages are read as
    numbers. With `as_factors` so are ranges, values such as 999 are refused, and a column of codes holds categories
    unless it is among the `amounts`.
    """
    refuse_tags(columns.tags, "a measure that reads rows")
    source = open_table(data, columns, names_of(features))
    excluded(source, columns)
    columns = with_cut_off(source, columns)
    names = _spare_columns(source, columns) if features is None else [columns.spelled(f) for f in names_of(features)]
    coded = {source.position(name) for name in names_of(categorical)}
    numeric = plainly_numeric(source, [name for name in names if source.position(name) not in coded])

    keys = role_keys(source, columns)
    summed = _amounts(columns)
    as_written = [key for key in [*keys.values(), columns.id] if isinstance(key, str)]
    factors, numbers = source.fetch(
        _unique([*as_written, *(n for n in names if n not in numeric)]),
        _unique([*columns.bins, *summed.values(), *numeric]),
    )
    size = len(next(iter(numbers.values())) if numbers else next(iter(factors.values())).codes)
    terms, ones = Terms(numbers.__getitem__, np.floor, np.where), np.ones(size)
    cells = Cells(
        {name: factors[key] if isinstance(key, str) else factorize(key(terms)) for name, key in keys.items()},
        {"rows": ones, "n": ones, "w": ones, "position": np.arange(size, dtype=float)}
        | {role: numbers[name] for role, name in summed.items()},
    )
    notes: list[str] = []
    if columns.id is not None:
        cells = _with_people(cells, columns, columns.id, factors[columns.id], notes)
    if columns.selected is not None:
        cells = split_rows(cells, cells.sums["selected"])
    found = interpret(source, columns, cells)
    found.notes.extend(notes)
    cells = Cells(found.cells.keys, {**found.cells.sums, "w": found.cells.sums["w"] * found.cells.sums["n"]})

    is_whole = len(cells) == size and columns.selected is None
    kept = slice(None) if is_whole else cells.sums["position"].astype(np.intp)
    typed: dict[str, Feature] = {}
    for name in names:
        if name in numeric:
            typed[name] = numbers[name][kept]
        elif source.position(name) in coded:
            typed[name] = take(category_of(name, factors[name]), kept)
        elif as_factors:
            typed[name] = take(factor_of(source, name, factors[name], found.notes, columns.reading.decimal), kept)
        elif for_model:
            typed[name] = take(feature_of(source, name, factors[name], found.notes), kept)
        else:
            typed[name] = take(signed_feature_of(source, name, factors[name], found.notes), kept)
    if as_factors:
        typed = with_codes_as_categories(typed, columns, found.notes, amounts)
    source.refuse_two_units(columns, list(_numeric(typed)))
    notes = list(dict.fromkeys(found.notes))  # A column may be both a feature and in a condition.
    rows = Rows(source, columns, cells, typed, notes, found.account)
    if as_factors:
        rows.refuse_codes(typed)
        _refuse_unnamed_codes(rows, amounts)
        rows.notes.extend(_notes_on_zeros(typed, columns))
    else:
        rows.notes.extend(_notes_on_codes(typed, columns))
    return rows


def _numeric(features: Mapping[str, Feature]) -> dict[str, Floats]:
    return {name: feature for name, feature in features.items() if not isinstance(feature, Factor)}


def _refuse_unnamed_codes(rows: Rows, amounts: Sequence[str]) -> None:
    """The test needs independent rows: one person's outcomes would jump from the next one's at any value."""
    outcome = rows.outcome(DECISION) if rows.columns.decided else rows.cells.sums.get("score")
    if outcome is not None and rows.columns.count is None and rows.clusters is None:
        refuse_unnamed_codes(rows.features, rows.columns, outcome, amounts)


def _notes_on_zeros(factors: Mapping[str, Feature], columns: Columns) -> list[str]:
    """A credit score of 0 may mean that there is none. The decision-maker saw that too, so it is not refused."""
    from_zero = {name: values for name, values in _numeric(factors).items() if np.fmin.reduce(values) == 0}
    found = [zeros_in(MemorySource.of(from_zero), columns, name) for name in from_zero]
    return [zeros.note(columns) for zeros in found if zeros and zeros.stand_apart]


def _notes_on_codes(features: Mapping[str, Feature], columns: Columns) -> list[str]:
    numeric = _numeric(features)
    codes = [code for name in numeric for code in sentinels_among(numeric[name], columns, name, top_codes=True)]
    return [f"{code} It was taken as a number. {code.advice(columns)}" for code in codes]


def _with_people(cells: Cells, columns: Columns, id: str, written: Factor, notes: list[str]) -> Cells:
    """Add each row's `person` and `BUCKET`. A row with no id is a person of its own, unless such rows are dropped."""
    ids = from_factor(written, placeholders=columns.has_placeholders(id))
    if ids.placeholders:
        notes.append(placeholder_note(id, ids))
    person, hashes = ids.codes.astype(float), ids.hashes[ids.codes]
    blank = blank_rows(ids)
    if blank is not None and columns.drop_missing:
        cells = cells.with_key(HAS_ID, Factor(blank.astype(np.intp), [1, None]))
    elif blank is not None and blank.any():
        strangers = len(ids.hashes) + np.arange(blank.sum())
        person[blank], hashes[blank] = strangers, mixed(strangers)
        notes.append(f'Each row with no "{id}" was taken as a different person ({plural(len(strangers), "row")}).')
    buckets = Factor(bucket_of(hashes).astype(np.intp), range(BUCKETS))
    return Cells({**cells.keys, BUCKET: buckets}, {**cells.sums, "person": person})


def _spare_columns(source: Source, columns: Columns) -> list[str]:
    flags = with_flags_for(columns.reading.one_of or {}, columns.named)
    taken = {fold(name) for name in [*columns.named, *flags, *columns.reading.keys, *columns.reading.latest_columns]}
    return list(names_of([name for name in source.columns if fold(name) not in taken]))


def _amounts(columns: Columns) -> dict[str, str]:
    """The columns that are read as numbers, by the name of their sum."""
    label = columns.label if columns.task == "regression" else None
    roles = {
        "score": columns.score,
        "n": columns.count,
        "selected": columns.selected,
        "w": columns.weight,
        "label": label,
    }
    return {role: name for role, name in roles.items() if name is not None}


def take(feature: Feature, rows: Any) -> Feature:
    """Some rows of a feature."""
    return Factor(feature.codes[rows], feature.levels) if isinstance(feature, Factor) else feature[rows]


def blanks_in(feature: Feature) -> Bools:
    """The rows that lack a feature."""
    return feature.flags(lambda level: level is None) if isinstance(feature, Factor) else np.isnan(feature)


def _unique(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(names))
