"""The tally: all that an audit needs to know of its rows, and nothing about one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.counts import FORMAT as FORMAT
from evenhand.data.counts import Counts
from evenhand.data.counts import missing_last as missing_last
from evenhand.data.hashing import BUCKETS, HASH
from evenhand.data.probabilities import probability_sum_names
from evenhand.errors import InputError
from evenhand.output import PathLike, stored
from evenhand.parts import Json
from evenhand.result import InputFile
from evenhand.stats.bounds import Bools
from evenhand.stats.design import Totals
from evenhand.stats.means import POWERS

DECISION, LABEL, BIN, BUCKET = "@decision", "@label", "@bin", "@bucket"
"""The keys that are not the user's own columns. `BUCKET` is there with an id, and comes from its hash."""

FORMAT_WITH_IDS = 3
"""Tallies without an id keep the earlier `FORMAT`, so that earlier releases can read them."""
FORMAT_WITH_PROBABILITIES = 4
"""Only a tally with probabilities has it."""

MAX_BINS = 1000
MAX_COARSE_BINS, MOST_ROWS_FOR_FINE_BINS = 300, 100_000
"""Buckets multiply the cells, so a large table with an id gets fewer score bins."""
REGRESSION_QUANTITIES = ("prediction", "error", "absolute", "squared")

Span = tuple[float, float]


def score_digits(low: float, high: float, coarse: bool = False) -> int:
    """The decimal places of the finest grid that covers a span of scores in about `MAX_BINS` bins.

    Decimal grids nest, so that tallies can be added, and hold deciles and credit scores exactly.
    """
    bins = MAX_COARSE_BINS if coarse else MAX_BINS
    width = max(high - low, abs(high) * 1e-9, 1e-9)
    return int(np.floor(np.log10(bins / width) + 1e-9))


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Tally(Counts):
    """Counts and sums for each combination of groups, strata, label, decision and score bin.

    Tallies add, so sites can pool their counts without sharing rows. Make one with `evenhand.tally`.

    The sums of its cells are `rows`; `n`, the people; `w` and `w2`, their weights and squared weights; and with
    score bins `s` and `s2`, the weighted scores and squared scores.

    Examples
    --------
    >>> import evenhand
    >>> site = evenhand.tally({"sex": ["f", "m"], "hired": [1, 0]}, groups="sex", decision="hired")
    >>> evenhand.audit(site + site).rows
    4
    """

    span: Span | None = None
    """The least and greatest score, if scores are binned. `BIN` is `floor(score * 10**digits)`."""
    coarse: bool = False
    """Whether the scores are in at most `MAX_COARSE_BINS` bins."""

    def __init__(
        self,
        columns: Columns,
        cells: Cells,
        span: Span | None = None,
        notes: tuple[str, ...] = (),
        files: Sequence[InputFile] = (),
        account: Account | None = None,
        coarse: bool = False,
    ) -> None:
        account = account or Account()
        if account.census is not None and (columns.id is None or account.census.rows != cells.sums["rows"].sum()):
            account = replace(account, census=None)
        super().__init__(columns, cells, notes, files, account)
        object.__setattr__(self, "span", span)
        object.__setattr__(self, "coarse", coarse)

    @property
    def clustered(self) -> bool:
        """Whether rows may share an id: there is one, and it is not known to differ from row to row."""
        if BUCKET not in self.cells.keys:
            return False
        census = self.account.census
        return census is None or census.pooled or census.total < self.n

    def people(self, by: Sequence[str] = ()) -> dict[tuple[str | None, ...], int] | None:
        """The different ids in each combination of some attributes, or under `()` in all.

        None where that is not known: without an id, within the strata of a control, and after tallies were added,
        since the same person may be in several.

        >>> import evenhand
        >>> data = {"who": [1, 1, 2, 3], "sex": ["f", "f", "m", "m"], "hired": [1, 0, 1, 0]}
        >>> evenhand.tally(data, "sex", decision="hired", id="who").people(["sex"])
        {('f',): 1, ('m',): 2}
        """
        census = self.account.census
        if census is None or census.pooled or not set(by) <= set(self.columns.groups):
            return None
        for name in by:
            census = census.spelled_as(name, self.cells.keys[name].levels)
        return census.ids(by)

    @property
    def totals(self) -> Totals:
        """The people in each cell, with the design by which they were sampled."""
        sums = self.cells.sums
        if self.columns.weight is None:
            totals = Totals.counted(sums["n"])
        else:
            totals = Totals(sums["n"], sums["w"], sums["w2"], weighted=True)
        if not self.clustered:
            return totals
        return totals.in_buckets(self.cells.keys[BUCKET].numbers().astype(np.intp), BUCKETS)

    @property
    def digits(self) -> int:
        """The decimal places of the score bins."""
        return score_digits(*self.span, self.coarse) if self.span else 0

    def __repr__(self) -> str:
        attributes = ", ".join(self.columns.keys + self.columns.probabilities)
        return f"<Tally of {self.n:,} {'rows' if self.clustered else 'people'} by {attributes}>"

    def has_label(self, cells: Cells | None = None) -> Bools:
        """Which cells hold people with a label. For regression, `LABEL` says only that."""
        if cells is None:
            cells = self.cells
        if self.columns.task == "regression":
            return cells.keys[LABEL].flags(bool)
        return cells.keys[LABEL].flags(lambda label: label is not None)

    def without_scores(self) -> "Tally":
        """The same counts, less the score bins."""
        cells = self.cells.rollup(name for name in self.cells.keys if name != BIN)
        sums = {name: cells.sums[name] for name in sum_names(self.columns, scored=False)}
        return replace(self, span=None, coarse=False, cells=Cells(cells.keys, sums))

    def without_ids(self) -> "Tally":
        """The same counts as if each row were a different person."""
        if self.columns.id is None:
            return self
        cells = self.cells.rollup(name for name in self.cells.keys if name != BUCKET)
        return replace(self, columns=replace(self.columns, id=None), cells=cells)

    def _aligned(self, tallies: Sequence[Self]) -> Sequence[Self]:
        """The tallies on one grid of score bins, which covers all their scores."""
        spans = [tally.span for tally in tallies if tally.span]
        if not spans:
            return tallies
        lows, highs = zip(*spans, strict=True)
        coarse = any(tally.coarse for tally in tallies)
        return [tally._widened((min(lows), max(highs)), coarse) for tally in tallies]

    def _widened(self, span: Span, coarse: bool) -> Self:
        bins = self.cells.keys[BIN]
        merged_into_one = 10 ** (self.digits - score_digits(*span, coarse))
        coarser = bins.recode([None if level is None else level // merged_into_one for level in bins.levels])
        return replace(self, span=span, coarse=coarse, cells=self.cells.with_key(BIN, coarser))

    def _holds_names(self, key: str) -> bool:
        return key in self.columns.keys or (self.columns.task == "multiclass" and key != BUCKET)

    def _meaning(self) -> dict[str, object]:
        return super()._meaning() | {"score bins": self.span is not None}

    def _content(self) -> Json:
        content = super()._content() | {"span": list(self.span) if self.span else None}
        if self.columns.id is not None:
            content |= {"format": FORMAT_WITH_IDS, "hash": HASH, "coarse": self.coarse}
        if self.columns.probabilities:
            content["format"] = FORMAT_WITH_PROBABILITIES
        return content

    @classmethod
    def from_dict(cls, saved: Json) -> "Tally":
        """Rebuild a tally from what `to_dict` gave."""
        columns = Columns.restored(saved["columns"])
        keys = [*columns.keys, DECISION, LABEL]
        span = None
        if saved["span"] is not None:
            low, high = saved["span"]
            span = float(low), float(high)
            keys.append(BIN)
        if columns.id is not None:
            _check_buckets(saved)
            keys.append(BUCKET)
        tally = cls._restored(saved, columns, keys, sum_names(columns, scored=span is not None))
        if columns.task is None:
            _check_binary(tally.cells)
        return cls.pool([replace(tally, span=span, coarse=bool(saved.get("coarse")))])

    @classmethod
    def load(cls, path: PathLike) -> "Tally":
        """Read a tally that `save` wrote."""
        with stored(path, ["tally"], FORMAT_WITH_PROBABILITIES, "tally") as saved:
            return cls.from_dict(saved)


def _check_buckets(saved: Json) -> None:
    if saved["hash"] != HASH:
        raise InputError(
            f'This tally\'s ids were hashed by "{saved["hash"]}", and this Evenhand uses "{HASH}", so their buckets '
            "do not match. Count the rows again."
        )
    if not set(saved["keys"][BUCKET]) <= set(range(BUCKETS)):
        raise ValueError("a bucket is out of range")


def _check_binary(cells: Cells) -> None:
    decisions = set(cells.keys[DECISION].levels)
    labels = set(cells.keys[LABEL].levels)
    if not decisions <= {0, 1} or not labels <= {0, 1, None}:
        raise ValueError("an outcome is not 0 or 1")


def sum_names(columns: Columns, scored: bool) -> list[str]:
    """The sums that a tally holds."""
    names = ["rows", "n", "w", "w2"]
    if columns.task == "regression":
        quantities = REGRESSION_QUANTITIES if columns.label else ("prediction",)
        names += [f"{quantity} {power}" for quantity in quantities for power in POWERS]
    elif scored:
        names += ["s", "s2"]
    return [*names, *probability_sum_names(columns)]
