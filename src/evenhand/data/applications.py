"""Tables with several rows for one application, such as a history of statuses: noticing them, and merging them."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.id_codes import blank_rows, from_factor, plain_integers
from evenhand.data.memory import MemorySource
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tag_option import Listed
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, listing, option, plural
from evenhand.stats.bounds import Floats, Ints

_PERSON = r"(candidate|cand|applicant|application|app|person|employee|emp|worker)"
_PERSON_ID = re.compile(
    rf"({_PERSON}[ _.-]?)?(id|no\.?|num|number|#)|{_PERSON}[ _.-]?(key|ref|uuid|guid)|candidate|applicant"
)
_REQUISITION = re.compile(
    r"(job[ _-]?)?(req|requisition|job|posting|vacancy|position|opening)([ _-]?(id|no\.?|number|#))?"
)
_PLAINLY = 0.02
"""The share of rows that must repeat an id. Fewer could hardly move a rate, and get a note."""
_ENDING, _ENOUGH_IDS = "37", 1000
_SURELY_PEOPLE = 0.8
"""The share of repeated ids that must keep to one group. The number of a job or a site does not."""


def named_like_ids(source: Source) -> list[str]:
    """The columns whose names say that they tell people or applications apart."""
    return [name for name in source.columns if _PERSON_ID.fullmatch(fold(name))]


def as_applications(
    source: Source, columns: Columns, application: Names, rows: str | None, *, publishes: bool = False
) -> tuple[Source, list[str]]:
    """The table with one row for each application, and lines on how it was read.

    A job that `publishes` its counts has no `id`, and states how many were left out, so their rows are checked too.
    """
    by = names_of(application)
    if rows not in (None, "applications"):
        raise InputError(f'rows is "{rows}". Give "applications", or merge rows with {option("application", "ID")}.')
    if by and (rows or columns.count):
        raise InputError(f"application merges rows, so it cannot go with {'rows' if rows else 'count'}. Leave one out.")
    everyone = source.selection.everyone if source.selection else source
    if by:
        merged = _Merged(everyone, columns, by)
        line = (
            f"Rows with the same {listing(by)} were merged: {plural(merged.rows_read, 'row')} became "
            f"{merged.rows:,}, one for each application."
        )
        return open_table(merged, columns), [line]
    if rows or columns.id or columns.count:
        return source, []
    return source, _check_repeats(everyone if publishes else source, columns, offer_id=not publishes)


def _check_repeats(source: Source, columns: Columns, *, offer_id: bool) -> list[str]:
    """Refuse a table in which people plainly have several rows, and say so if only a few have."""
    lines = []
    for name in named_like_ids(source):
        if columns.spelled(name) in columns.named or _look_different(source, name):
            continue
        factors = source.fetch([name, *columns.plain_groups])[0]
        ids = from_factor(factors.pop(name), placeholders=True)
        blank = blank_rows(ids)
        known = np.arange(len(ids.codes)) if blank is None else np.flatnonzero(~blank)
        person = ids.codes[known]
        people = int(np.count_nonzero(np.bincount(person)))
        groups = [Factor(key.codes[known], key.levels) for key in factors.values()]
        if people == len(person) or not _keep_to_one_group(person, groups):
            continue
        found = f'"{name}" has {plural(people, "different value")} in {plural(len(person), "row")}'
        if len(person) - people >= _PLAINLY * len(ids.codes):
            raise InputError(f"{found}, so people would be counted more than once. {_ways(source, name, offer_id)}")
        lines.append(f"{found}, so a few people count more than once. {flags('application', name)} merges their rows.")
    return lines


def _ways(source: Source, id: str, offer_id: bool) -> str:
    by = [id, *[name for name in source.columns if _REQUISITION.fullmatch(fold(name))][:1]]
    merging = " ".join(flags("application", name) for name in by)
    text = (
        f"If an application has several rows, as in a history of statuses, merge them with {merging} (in Python, "
        f"application={by!r}). If each row is a different application, give {option('rows', 'applications')}"
    )
    return (
        f"{text}, or {flags('id', id)} for intervals that allow for people who apply again." if offer_id else f"{text}."
    )


def _look_different(source: Source, column: str) -> bool:
    """The quick test that a large clean table passes: no repeats among the ids with one ending.

    Such a sample holds all of a person's rows or none, however the table is sorted.
    """
    if isinstance(source, MemorySource):
        if source.rows < _ENOUGH_IDS:
            return False
        sample = _ids_with_one_ending(source.column(column))
    else:
        sample = _ids_with_one_ending_in_engine(source, column)
    return len(sample) >= _ENOUGH_IDS and len(set(sample)) == len(sample)


def _ids_with_one_ending(column: Any) -> list[Any]:
    numbers = plain_integers(column)
    if numbers is not None:
        return list(numbers[numbers % 100 == int(_ENDING)].tolist())
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype != nw.String:
        return []
    series = series.drop_nulls().cast(nw.String)
    return series.filter(series.str.ends_with(_ENDING)).to_list()


def _ids_with_one_ending_in_engine(source: Source, column: str) -> list[Any]:
    import narwhals as nw

    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)

    def query() -> MemorySource:
        ids = source.select_unordered([column], []).select(nw.col("r0").cast(nw.String))
        return collect(ids.filter(nw.col("r0").str.ends_with(_ENDING)), large=True)

    return source.run(query).fetch(["r0"])[0]["r0"].tolist()


def _keep_to_one_group(person: Ints, groups: Sequence[Factor]) -> bool:
    repeated = np.count_nonzero(np.bincount(person) > 1)
    for key in groups:
        clashing = _first_filled(_comparable(key), person, int(person.max()) + 1)[1]
        if clashing > (1 - _SURELY_PEOPLE) * repeated:
            return False
    return True


def _comparable(key: Factor) -> Floats:
    """A number for each row that is equal for equal values, and NaN for a blank."""
    folded = key.recode([fold(level) for level in key.levels])
    return np.where(key.flags(lambda level: name_of(level) is None), np.nan, folded.codes)


def _first_filled(values: Floats, owner: Ints, owners: int) -> tuple[Ints, int]:
    """A row for each owner, with a value if any has one, and the number of owners whose rows disagree."""
    filled = np.flatnonzero(~np.isnan(values))
    chosen = np.zeros(owners, dtype=np.intp)
    chosen[owner] = np.arange(len(owner))
    chosen[owner[filled]] = filled
    differs = values[filled] != values[chosen[owner[filled]]]
    return chosen, len(np.unique(owner[filled][differs]))


class _Merged(MemorySource):
    """One row for each application. A column is merged when it is asked for, so only those in use must agree."""

    def __init__(self, below: Source, columns: Columns, by: Sequence[str]) -> None:
        self._below, self._by = below, by
        numeric = [*filter(None, [columns.score]), *columns.bins, *columns.probabilities]
        self._numeric = set(map(fold, numeric))
        self._listed = set(map(fold, columns.tags))
        keys = [self._ids(name, key) for name, key in below.fetch(by)[0].items()]
        self.rows_read = len(keys[0].codes)
        self._application, examples = distinct(keys, self.rows_read)
        super().__init__(below.columns, functools.cache(self._merged_column), len(examples))
        self.name, self.notes, self.date_format = below.name, below.notes, below.date_format

    @staticmethod
    def _ids(name: str, key: Factor) -> Factor:
        ids = from_factor(key, placeholders=True)
        blank = blank_rows(ids)
        if blank is not None and blank.any():
            raise InputError(
                f'Column "{name}" is missing in {plural(int(blank.sum()), "row")}, so they belong to no application. '
                "Fill it in."
            )
        return Factor(ids.codes, range(len(ids.hashes)))

    def _merged_column(self, position: int) -> Any:
        name = self.columns[position]
        if fold(name) in self._numeric:
            numbers = self._below.fetch([], [name])[1][name]
            merged = numbers[self._agreed_rows(name, numbers)]
            return merged.astype(np.float32) if self._below.dtype(name) == "float32" else merged
        key = self._below.fetch([Listed(name) if fold(name) in self._listed else name])[0][name]
        return Factor(key.codes[self._agreed_rows(name, _comparable(key))], key.levels)

    def _agreed_rows(self, name: str, values: Floats) -> Ints:
        chosen, clashing = _first_filled(values, self._application, self.rows)
        if clashing:
            raise InputError(
                f'Rows with the same {listing(self._by)} disagree on "{name}" for {plural(clashing, "application")}, '
                "so they cannot be merged. If they are different applications, add the column that tells them apart, "
                "such as the requisition, with another --application. If it is a status that changes, keep only each "
                "application's last row in the file, or use evenhand funnel."
            )
        return chosen
