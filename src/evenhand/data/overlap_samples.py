"""Samples of a table's files or sheets in which a row is either taken from every part that has it, or from none."""

import functools
import itertools
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evenhand.data.hashing import Hashes
from evenhand.data.layouts import sql_text
from evenhand.data.overlaps import FEWEST_SHARED, Roles, Sample
from evenhand.data.values import NOT_GIVEN

SAMPLED_ROWS = 20_000
"""About this many rows of the largest part are compared."""
FEW_ROWS = 200_000
"""A table with more is screened, so that only some of its parts are read for a sample."""
_MOST_SAMPLED = 300_000
_HEAD_ROWS = 1000
_HEADS_STUDIED, _MOST_SCREENED = 3, 32
_DATE_FORMATS = ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]

Scan = Callable[[Sequence[int], int | None], str]
"""The SQL for some parts' first rows, or all of them: the `part`'s number, and the shared columns as v0, v1, ..."""


class Study(NamedTuple):
    """What the first rows of the largest parts show of the columns."""

    counters: list[int]
    varied: list[int]
    """The other columns, from the one with most different values."""
    spelled_apart: list[int]
    """Those that the parts write in different forms, such as 01/31/2026 and 2026-01-31."""
    has_key: bool
    is_narrow: bool
    """Whether there are so few different rows that all can be counted."""


class Sampler:
    """Reads what is needed to compare the parts of a table.

    Parameters
    ----------
    sizes
        Roughly how many rows each part has.
    typed_alike
        Whether equal values are stored alike in every part, which saves rewriting them.
    """

    def __init__(
        self,
        scan: Scan,
        answer: Callable[[Callable[[], str]], dict[str, Any]],
        sizes: Sequence[int],
        width: int,
        *,
        typed_alike: bool,
    ) -> None:
        self._scan = scan
        self._answer = answer
        self._sizes = sizes
        self._width = width
        self._typed_alike = typed_alike
        self._largest_first = sorted(range(len(sizes)), key=lambda part: -sizes[part])

    @functools.cached_property
    def _study(self) -> Study:
        columns = range(self._width)
        picked = ", ".join(map(_studied, columns))
        parts = self._largest_first[:_HEADS_STUDIED]
        heads = self._answer(lambda: f"SELECT part, {picked} FROM ({self._scan(parts, _HEAD_ROWS)})")
        in_part = [heads["part"] == part for part in parts]
        counters = [i for i in columns if sum(_counts_rows(heads[f"n{i}"][rows]) for rows in in_part) > 1]
        distinct = {i: sum(len(np.unique(heads[f"h{i}"][rows])) for rows in in_part) for i in columns}
        varied = sorted((i for i in columns if i not in counters), key=lambda i: -distinct[i])
        if not varied or not len(heads["part"]):
            return Study(counters, [], [], has_key=False, is_narrow=True)
        filled = [rows for rows in in_part if rows.any()]
        apart = [i for i in varied if len({statistics.mode(heads[f"f{i}"][rows].tolist()) for rows in filled}) > 1]
        whole_rows = np.column_stack([heads[f"h{i}"] for i in varied]).sum(axis=1, dtype=np.uint64)
        has_key = distinct[varied[0]] >= 0.98 * len(whole_rows)
        return Study(counters, varied, apart, has_key, is_narrow=len(np.unique(whole_rows)) < 0.1 * len(whole_rows))

    @property
    def is_whole(self) -> bool:
        """Whether a sample holds every row."""
        return max(self._sizes) <= SAMPLED_ROWS and sum(self._sizes) <= FEW_ROWS

    def roles(self, used: Sequence[int]) -> Roles:
        """What the columns are for."""
        study = self._study
        return Roles(used, study.counters, study.varied[0] if study.has_key else None)

    def suspects(self) -> list[int]:
        """The parts that are worth a sample.

        A master list is the largest part, and of two windows that overlap, one holds the other's first rows. So the
        first rows of the parts are looked for among each other, and in the two largest parts.
        """
        everything = list(range(len(self._sizes)))
        if not self._study.varied:
            return []
        is_small = sum(self._sizes) <= FEW_ROWS and len(everything) <= _MOST_SCREENED
        if is_small or (len(everything) == 2 and not self._study.has_key):
            return everything
        largest = max(self._sizes)
        may_be_a_master = 3 * largest > sum(self._sizes) or largest > 2 * statistics.median(self._sizes)
        if self._study.is_narrow:
            return everything if may_be_a_master else self._largest_first[:2]
        pairs = [pair for pair, shared in self._shared_heads().most_common(2) if shared >= FEWEST_SHARED]
        # Without a key, rows are shared by chance as well, so the pairs that share most may not be the ones.
        return everything if pairs and may_be_a_master else sorted(set(itertools.chain(*pairs)))

    def _shared_heads(self) -> Counter[tuple[int, int]]:
        telling = self._study.varied[:1] if self._study.has_key else self._study.varied[:8]
        marked = f"SELECT part, {self._mark(telling)} AS mark FROM"

        def query() -> str:
            heads = f"{marked} ({self._scan(self._screened(), _HEAD_ROWS)})"
            largest = f"{marked} ({self._scan(self._largest_first[:2], None)})"
            return (
                f"WITH heads AS MATERIALIZED ({heads}), "
                f"found AS (FROM heads UNION FROM ({largest}) WHERE mark IN (SELECT mark FROM heads)) "
                "SELECT one, other, count(*) AS shared FROM (SELECT min(part) AS one, max(part) AS other FROM found "
                "GROUP BY mark) WHERE one < other GROUP BY ALL ORDER BY ALL"
            )

        found = self._answer(query)
        pairs = zip(found["one"].tolist(), found["other"].tolist(), strict=True)
        return Counter(dict(zip(pairs, found["shared"].tolist(), strict=True)))

    def _screened(self) -> list[int]:
        """The parts whose first rows are looked for. Of many, some from all over and those beside the largest do."""
        count = len(self._sizes)
        spread = range(0, count, math.ceil(count / _MOST_SCREENED))
        beside = [part + step for part in self._largest_first[:2] for step in (-1, 0, 1)]
        return sorted({*spread, *(part % count for part in beside)})

    def _mark(self, columns: Sequence[int]) -> str:
        """A hash of some cells that is quick enough for every row."""
        return f"hash({', '.join(map(self._comparable, columns))})"

    def _comparable(self, column: int) -> str:
        cell = f"v{column}"
        if self._typed_alike:
            return cell
        if column in self._study.spelled_apart:
            return _plain(cell)
        number = f"TRY_CAST({cell} AS DOUBLE)"
        return f"CASE WHEN {number} IS NULL THEN hash(coalesce({cell}, '')) ELSE hash({number}) END"

    def samples(self, parts: Sequence[int]) -> dict[int, Sample]:
        """A sample of each of some parts. One with no row in it is left out."""
        found = self._answer(lambda: self._sampling_query(parts))
        cells: Hashes = np.column_stack([found[f"h{i}"] for i in range(self._width)])
        by_part = np.argsort(found["part"], kind="stable")
        numbers, starts = np.unique(found["part"][by_part], return_index=True)
        rows_of = zip(numbers.tolist(), np.split(by_part, starts[1:]), strict=False)
        return {part: Sample(cells[rows], found["times"][rows]) for part, rows in rows_of}

    def _sampling_query(self, parts: Sequence[int]) -> str:
        study = self._study
        sizes = [self._sizes[part] for part in parts]
        one_in = 1 if study.is_narrow else math.ceil(max(max(sizes) / SAMPLED_ROWS, sum(sizes) / FEW_ROWS, 1))
        # Rows that differ in a status or a count must be drawn together, so only a column or two choose them.
        mark = self._mark(study.varied[: 1 if study.has_key or len(study.varied) < 4 else 2])
        kept = range(self._width) if self.is_whole else study.varied
        cells = [f"v{i}" if i in kept else f"NULL AS v{i}" for i in range(self._width)]
        drawn = f"SELECT part, {', '.join(cells)}, {mark} AS mark FROM ({self._scan(parts, None)})"
        filled = f"concat({', '.join(f'v{i}' for i in kept)}) <> ''"
        counted = f"SELECT *, count(*) AS times FROM ({drawn}) WHERE mark % {one_in} = 0 GROUP BY ALL"
        few = f"FROM ({counted}) WHERE {filled} ORDER BY mark LIMIT {_MOST_SAMPLED}"
        values = [f"v{i}" if self._typed_alike else _plain(f"v{i}::VARCHAR") for i in range(self._width)]
        # A row's hash is the sum of its cells', so each column's must differ from the others' in no regular way.
        hashes = [f"hash(xor(hash({value}), hash({i}))) AS h{i}" for i, value in enumerate(values)]
        order = ", ".join(self._key_order())
        return f"SELECT part, times, {', '.join(hashes)} FROM ({few}) ORDER BY {order}"

    def _key_order(self) -> Iterator[str]:
        study = self._study
        for i in study.varied[:1] if study.has_key else study.counters[:1]:
            yield f"TRY_CAST(v{i}::VARCHAR AS DOUBLE), v{i}"
        yield "mark"


def _studied(column: int) -> str:
    """SQL for a cell's hash, its number or -1, and its form: a number, or else text with certain punctuation."""
    text = f"v{column}::VARCHAR"
    number = f"TRY_CAST({text} AS DOUBLE)"
    form = f"CASE WHEN {number} IS NULL THEN hash(regexp_replace({text}, '[[:alnum:]]', '', 'g')) ELSE 0 END"
    return f"hash({column}, v{column}) AS h{column}, coalesce({number}, -1) AS n{column}, {form} AS f{column}"


def _counts_rows(numbers: Any) -> bool:
    """Whether these are 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    in_order = np.sort(numbers[numbers >= 0])
    return len(in_order) > 1 and in_order[0] <= 1 and bool((np.diff(in_order) == 1).all())


def _plain(cell: str) -> str:
    """SQL for a cell's text in one spelling, whichever program wrote the number, date, yes, no or blank.

    A whole number loses its leading zeros and ends in a point, so that 0 is "." and not blank.
    """
    text = f"lower(trim(coalesce({cell}, '')))"
    has_decimal_comma = rf"regexp_matches({text}, '^-?0,|,(\d\d?|\d{{4,}})$')"
    pointed = f"CASE WHEN {has_decimal_comma} THEN translate({text}, ',.', '.') ELSE {text} END"
    digits = rf"regexp_replace({pointed}, '[$€£,\pZ]', '', 'g')"
    number = rf"regexp_replace(TRY_CAST({digits} AS FLOAT)::VARCHAR, '^0\.0$|\.0$', '.')"
    return (
        f"CASE WHEN regexp_full_match({text}, {sql_text('|'.join(NOT_GIVEN))}) THEN '' "
        f"WHEN {text} IN ('true', 'yes', 'y') THEN '1.' WHEN {text} IN ('false', 'no', 'n') THEN '.' "
        rf"WHEN NOT regexp_matches({text}, '^[-$€£.0-9]|, \d{{4}}$') THEN {text} "
        rf"WHEN regexp_full_match({digits}, '-?\d+(\.0*)?') THEN regexp_replace({digits}, '^0+|\.0*$', '', 'g') || '.' "
        f"ELSE coalesce({number}, {_plain_date(cell)}, {text}) END"
    )


def _plain_date(cell: str) -> str:
    """SQL for a moment in one spelling, or else null. A whole day is written as a spreadsheet's serial number."""
    moment = f"coalesce(TRY_CAST({cell} AS TIMESTAMP), try_strptime(trim({cell}), {_DATE_FORMATS}))"
    serial = f"({moment}::DATE - DATE '1899-12-30')::VARCHAR || '.'"
    return f"CASE WHEN {moment} = {moment}::DATE THEN {serial} ELSE {moment}::VARCHAR END"
