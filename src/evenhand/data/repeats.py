"""Noticing that people have several rows, from the columns whose names say that they tell people apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.id_codes import blank_rows, from_factor, plain_integers
from evenhand.data.memory import MemorySource, factorize, sliced
from evenhand.data.source import Source
from evenhand.data.values import fold, name_of
from evenhand.stats.bounds import Bools, Floats, Ints

_PERSON = r"(candidate|cand|applicant|application|app|person|employee|emp|worker)"
_OF_A_PERSON = rf"({_PERSON}('s)?[ _.-]?)?"
_APPLICATION_ID = re.compile(
    r"((loan[ _.-]?)?(application|app)|loan)[ _.-]?(id|no\.?|nbr|num|number|#|key|ref|reference|uuid|guid)|uli"
)
_PERSON_ID = re.compile(
    rf"{_OF_A_PERSON}(id|no\.?|num|number|#)|{_PERSON}[ _.-]?(key|ref|reference|code|uuid|guid)|candidate|applicant"
    rf"|{_APPLICATION_ID.pattern}"
)
_CONTACT = re.compile(
    rf"{_OF_A_PERSON}((primary|personal|work)[ _.-]?)?(e[ _-]?mail([ _.-]?address)?|phone([ _.-]?number)?|ssn)"
)
_NAME = re.compile(rf"{_OF_A_PERSON}((full|legal)[ _.-]?)?name")
_FIRST_NAME = re.compile(rf"{_OF_A_PERSON}(first|given|fore)[ _.-]?name")
_LAST_NAME = re.compile(rf"{_OF_A_PERSON}(last|family|sur)[ _.-]?name")
_REQUISITION = re.compile(
    r"(job[ _-]?)?(req|requisition|job|posting|vacancy|position|opening)([ _-]?(id|no\.?|number|#|code|title|name))?"
)
PLAINLY = 0.02
"""The share of rows that must repeat an id. Fewer could hardly move a rate, and get a note."""
_ENDING, _BEGINNING, _ENOUGH_IDS = "37", "ma", 1000
_FIRST_ROWS = 20_000
_SURELY_PEOPLE = 0.8
"""The share of repeated ids that must keep to one group. The number of a job or a site does not."""
_MORE_THAN_NAMESAKES = 0.5
"""The share of rows whose name must be on another row too."""
_LONGEST_HISTORY = 20
"""Values that usually have more rows than this are labels: the names on an experiment's CVs."""
_MOST_ANSWERS = 3
"""A column "email" with so few values only says whether there is one."""


@dataclass(frozen=True)
class Repeats:
    """Columns that tell people apart, and in which some people have several rows."""

    by: tuple[str, ...]
    known: Bools
    """The rows in which they are filled in."""
    person: Ints
    """For each of those rows, a code from 0."""

    @property
    def people(self) -> int:
        """The number of different people."""
        return int(self.person.max(initial=-1)) + 1

    @property
    def are_plain(self) -> bool:
        """Whether enough rows are repeats to move a rate."""
        return len(self.person) - self.people >= PLAINLY * len(self.known)


def repeats_in(source: Source, columns: Columns) -> Iterator[Repeats]:
    """Each id, address or name that the job does not use, and that shows people with several rows."""
    unused = [name for name in source.columns if columns.spelled(name) not in columns.named]
    for name in _named_like(_PERSON_ID, unused):
        if found := repeats_of(source, columns, (name,)):
            yield found
    for name in _named_like(_CONTACT, unused):
        found = repeats_of(source, columns, (name,))
        if found and not _are_labels(found):
            yield found
    in_two_parts = (*_named_like(_FIRST_NAME, unused)[:1], *_named_like(_LAST_NAME, unused)[:1])
    names: list[tuple[str, ...]] = [(name,) for name in _named_like(_NAME, unused)]
    if len(in_two_parts) == 2:
        names.append(in_two_parts)
    for by in names:
        found = repeats_of(source, columns, by)
        if found and not _are_labels(found) and _are_more_than_namesakes(found) and not _are_first_names(source, by):
            yield found


def identifiers_among(names: Sequence[str]) -> list[str]:
    """The columns that `repeats_in` may read although no job names them."""
    patterns = (_PERSON_ID, _CONTACT, _NAME, _FIRST_NAME, _LAST_NAME)
    return [name for pattern in patterns for name in _named_like(pattern, names)]


def ids_among(names: Sequence[str]) -> list[str]:
    """The columns that are named like the id of a person or an application."""
    return _named_like(_PERSON_ID, names)


def names_an_application(name: str) -> bool:
    """Whether a column is named like the id of one application or loan, which has one decision."""
    return bool(_named_like(_APPLICATION_ID, [name]))


def requisitions_among(names: Sequence[str]) -> list[str]:
    """The columns whose names say that they tell one person's applications apart."""
    return _named_like(_REQUISITION, names)


def _named_like(pattern: re.Pattern[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(fold(name))]


def id_key(key: Factor, *, placeholders: bool = True) -> tuple[Factor, Bools]:
    """A column with one code for each id, and which rows have none."""
    ids = from_factor(key, placeholders=placeholders)
    blank = blank_rows(ids)
    return Factor(ids.codes, range(len(ids.hashes))), np.zeros(len(ids.codes), dtype=bool) if blank is None else blank


def repeats_of(source: Source, columns: Columns, by: tuple[str, ...]) -> Repeats | None:
    """The people that some columns tell apart, if any has several rows and they keep to their groups."""
    if len(by) == 1 and _look_different(source, by[0]):
        return None
    factors = source.fetch([*by, *columns.plain_groups])[0]
    keys, blanks = zip(*(id_key(factors[name]) for name in by), strict=True)
    known = ~np.any(blanks, axis=0)
    person, examples = distinct([Factor(key.codes[known], key.levels) for key in keys], int(known.sum()))
    groups = [Factor(factors[name].codes[known], factors[name].levels) for name in columns.plain_groups]
    if len(examples) == len(person) or not _keep_to_one_group(person, groups):
        return None
    return Repeats(by, known, person)


def _are_labels(found: Repeats) -> bool:
    return found.people <= _MOST_ANSWERS or bool(np.median(np.bincount(found.person)) > _LONGEST_HISTORY)


def _are_first_names(source: Source, by: tuple[str, ...]) -> bool:
    """Whether a column that is only called "name" holds single words, which many people share."""
    if fold(by[0]) != "name":
        return False
    names = source.fetch(by)[0][by[0]]
    return bool(names.flags(lambda name: fold(name).isalpha()).mean() > 0.5)


def _are_more_than_namesakes(found: Repeats) -> bool:
    is_shared = np.bincount(found.person)[found.person] > 1
    return bool(is_shared.mean() > _MORE_THAN_NAMESAKES)


def repeat_early(source: Source, column: str) -> bool:
    """Whether some value is in two of a table's first rows. The rest is not read."""
    if isinstance(source, MemorySource):
        return bool(factorize(sliced(source.column(column), slice(_FIRST_ROWS))).totals().max(initial=0) > 1)
    import narwhals as nw

    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)

    def query() -> MemorySource:
        first = source.select_unordered([column], []).head(_FIRST_ROWS)
        return collect(first.group_by("r0").agg(rows=nw.len()).select(nw.col("rows").max()))

    return source.run(query).span("rows")[1] > 1


def _look_different(source: Source, column: str) -> bool:
    """The quick test that a large clean table passes: no repeats among the ids with one ending, or one beginning.

    Such a sample holds all of a person's rows or none, however the table is sorted.
    """
    if isinstance(source, MemorySource):
        if source.rows < _ENOUGH_IDS:
            return False
        sample = _sample(source.column(column))
    else:
        sample = _sample_in_engine(source, column)
    return len(sample) >= _ENOUGH_IDS and len(set(sample)) == len(sample)


def _sample(column: Any) -> list[Any]:
    numbers = plain_integers(column)
    if numbers is not None:
        return list(numbers[numbers % 100 == int(_ENDING)].tolist())
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype != nw.String:
        return []
    series = series.drop_nulls().cast(nw.String)
    return series.filter(_is_sampled(series)).to_list()


def _sample_in_engine(source: Source, column: str) -> list[Any]:
    import narwhals as nw

    from evenhand.data.lazy import LazySource, collect

    assert isinstance(source, LazySource)

    def query() -> MemorySource:
        ids = source.select_unordered([column], []).select(nw.col("r0").cast(nw.String))
        return collect(ids.filter(_is_sampled(nw.col("r0"))), large=True)

    return source.run(query).fetch(["r0"])[0]["r0"].tolist()


def _is_sampled(texts: Any) -> Any:
    """Which ids of a Narwhals series or expression are in the sample. Numbers vary at the end, and addresses first."""
    return texts.str.ends_with(_ENDING) | texts.str.starts_with(_BEGINNING)


def _keep_to_one_group(person: Ints, groups: Sequence[Factor]) -> bool:
    repeated = np.count_nonzero(np.bincount(person) > 1)
    for key in groups:
        clashing = first_filled(comparable(key), person, int(person.max()) + 1)[1]
        if clashing > (1 - _SURELY_PEOPLE) * repeated:
            return False
    return True


def comparable(key: Factor) -> Floats:
    """A number for each row that is equal for equal values, and NaN for a blank."""
    folded = key.recode([fold(level) for level in key.levels])
    return np.where(key.flags(lambda level: name_of(level) is None), np.nan, folded.codes)


def first_filled(values: Floats, owner: Ints, owners: int) -> tuple[Ints, int]:
    """A row for each owner, with a value if any has one, and the number of owners whose rows disagree."""
    filled = np.flatnonzero(~np.isnan(values))
    chosen = np.zeros(owners, dtype=np.intp)
    chosen[owner] = np.arange(len(owner))
    chosen[owner[filled]] = filled
    differs = values[filled] != values[chosen[owner[filled]]]
    return chosen, len(np.unique(owner[filled][differs]))
