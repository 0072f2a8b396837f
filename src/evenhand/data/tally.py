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
from evenhand.output import PathLike, stored
from evenhand.parts import Json
from evenhand.result import InputFile
from evenhand.stats.bounds import Bools
from evenhand.stats.design import Totals
from evenhand.stats.means import POWERS

DECISION, LABEL, BIN = "@decision", "@label", "@bin"
"""The keys that are not the user's own columns."""

MAX_BINS = 1000
REGRESSION_QUANTITIES = ("prediction", "error", "absolute", "squared")

Span = tuple[float, float]


def score_digits(low: float, high: float) -> int:
    """The decimal places of the finest grid that covers a span of scores in about `MAX_BINS` bins.

    Decimal grids nest, so that tallies can be added, and hold deciles and credit scores exactly.
    """
    width = max(high - low, abs(high) * 1e-9, 1e-9)
    return int(np.floor(np.log10(MAX_BINS / width) + 1e-9))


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

    def __init__(
        self,
        columns: Columns,
        cells: Cells,
        span: Span | None = None,
        notes: tuple[str, ...] = (),
        files: Sequence[InputFile] = (),
        account: Account | None = None,
    ) -> None:
        super().__init__(columns, cells, notes, files, account or Account())
        object.__setattr__(self, "span", span)

    @property
    def totals(self) -> Totals:
        """The people in each cell, with the design by which they were sampled."""
        sums = self.cells.sums
        if self.columns.weight is None:
            return Totals.counted(sums["n"])
        return Totals(sums["n"], sums["w"], sums["w2"], weighted=True)

    @property
    def digits(self) -> int:
        """The decimal places of the score bins."""
        return score_digits(*self.span) if self.span else 0

    def __repr__(self) -> str:
        return f"<Tally of {self.n:,} people by {', '.join(self.columns.keys)}>"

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
        return replace(self, span=None, cells=Cells(cells.keys, sums))

    def _aligned(self, tallies: Sequence[Self]) -> Sequence[Self]:
        """The tallies on one grid of score bins, which covers all their scores."""
        spans = [tally.span for tally in tallies if tally.span]
        if not spans:
            return tallies
        lows, highs = zip(*spans, strict=True)
        return [tally._widened((min(lows), max(highs))) for tally in tallies]

    def _widened(self, span: Span) -> Self:
        bins = self.cells.keys[BIN]
        merged_into_one = 10 ** (self.digits - score_digits(*span))
        coarser = bins.recode([None if level is None else level // merged_into_one for level in bins.levels])
        return replace(self, span=span, cells=self.cells.with_key(BIN, coarser))

    def _holds_names(self, key: str) -> bool:
        return key in self.columns.keys or self.columns.task == "multiclass"

    def _meaning(self) -> dict[str, object]:
        return super()._meaning() | {"score bins": self.span is not None}

    def _content(self) -> Json:
        return super()._content() | {"span": list(self.span) if self.span else None}

    @classmethod
    def from_dict(cls, saved: Json) -> "Tally":
        """Rebuild a tally from what `to_dict` gave."""
        columns = Columns.of(**saved["columns"])
        keys = [*columns.keys, DECISION, LABEL]
        span = None
        if saved["span"] is not None:
            low, high = saved["span"]
            span = float(low), float(high)
            keys.append(BIN)
        tally = cls._restored(saved, columns, keys, sum_names(columns, scored=span is not None))
        if columns.task is None:
            _check_binary(tally.cells)
        return cls.pool([replace(tally, span=span)])

    @classmethod
    def load(cls, path: PathLike) -> "Tally":
        """Read a tally that `save` wrote."""
        with stored(path, ["tally"], FORMAT, "tally") as saved:
            return cls.from_dict(saved)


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
    return names
