"""Groups at several cut-offs, and by quantile of the score.

One more query counts people between the stated cut-offs, so the figures are exact and owe nothing to score bins.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from evenhand.assess.auditing.cut_off_results import (
    AtCutOff,
    CutOffTable,
    GroupAtCutOff,
    GroupInQuantile,
    Quantile,
    QuantileTable,
)
from evenhand.assess.auditing.scores import MAX_GROUPS, SWEPT_WITH_LABELS, confusion_at
from evenhand.data.bins import bin_names
from evenhand.data.columns import Columns, share_from, threshold_from
from evenhand.data.counting import tally_of
from evenhand.data.cutoffs import thresholds_at
from evenhand.data.source import Source
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold, several
from evenhand.errors import InputError, option
from evenhand.metrics.catalogue import metric_named
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.metrics.estimates import EstimateTable
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, Grouping, phrases
from evenhand.stats.design import Totals, share_of
from evenhand.stats.gaps import shortfall_tail

MOST_CUT_OFFS, MOST_QUANTILES = 30, 50
_NO_LABEL = 2


@dataclass(frozen=True)
class Request:
    """The checked `thresholds`, `tops` and `quantiles` of an audit."""

    thresholds: tuple[float, ...]
    tops: tuple[float, ...]
    quantiles: int | None

    @classmethod
    def of(cls, thresholds: Any, tops: Any, quantiles: Any, columns: Columns, favorable: str | None) -> "Request":
        """Check them as users write them."""
        if columns.score is None or columns.task:
            raise InputError(
                "thresholds, tops and quantiles cut the score of a yes-or-no decision. "
                f"Name it: {option('score', 'COLUMN')}"
            )
        if fold(columns.score) in map(fold, columns.groups):
            raise InputError(f'"{columns.score}" cannot be both a group and the score that is cut. Name it once.')
        if not columns.groups or columns.plain_groups != columns.groups:
            raise InputError(
                "thresholds, tops and quantiles need groups that are known and do not overlap. For others, audit "
                f"one cut-off at a time, as with {option('top', 0.25)}."
            )
        if quantiles is not None and not (isinstance(quantiles, Integral) and 2 <= int(quantiles) <= MOST_QUANTILES):
            raise InputError(
                f"quantiles is {quantiles}. Give a whole number from 2 to {MOST_QUANTILES}, as in "
                f"{option('quantiles', 10)}."
            )
        request = cls(
            thresholds=tuple(dict.fromkeys(threshold_from("thresholds", cut) for cut in _several(thresholds))),
            tops=tuple(dict.fromkeys(share_from("tops", top) for top in _several(tops))),
            quantiles=None if quantiles is None else int(quantiles),
        )
        if len(request.thresholds) + len(request.tops) > MOST_CUT_OFFS:
            raise InputError(f"A table takes at most {MOST_CUT_OFFS} thresholds and tops. Leave some out.")
        if (request.thresholds or request.tops) and favorable is None:
            raise InputError(
                f"The ratio at each cut-off depends on which decision is good. Give {option('favorable', 'positive')}"
            )
        return request


def _several(given: Any) -> list[Any]:
    return [] if given is None else list(several(given))


def tables_of(
    source: Source, columns: Columns, request: Request, favorable: str | None, chosen: Mapping[str, str], alpha: float
) -> tuple[tuple[CutOffTable, ...], tuple[QuantileTable, ...]]:
    """The tables that were asked for, for each attribute. `chosen` holds the reference groups."""
    parts = request.quantiles or 1
    shares = [*request.tops, *(part / parts for part in range(1, parts))]
    found = thresholds_at(source, columns, shares) if shares else []
    at_tops, quantile_edges = found[: len(request.tops)], sorted(set(found[len(request.tops) :]))
    cuts: list[tuple[float, float | None]] = [(threshold, None) for threshold in request.thresholds]
    cuts += zip(at_tops, request.tops, strict=True)

    edges = sorted({*request.thresholds, *found})
    if not edges:
        return (), ()
    counted = _counted_between(source, columns, edges)
    attributes = [_Ranges.of(counted, name, edges, alpha) for name in columns.groups]
    return (
        tuple(ranges.at_cut_offs(cuts, favorable, chosen) for ranges in attributes if cuts),
        tuple(ranges.by_quantile(quantile_edges, parts) for ranges in attributes if request.quantiles),
    )


def _counted_between(source: Source, columns: Columns, edges: Sequence[float]) -> Tally:
    """A tally whose one control is the score's range."""
    assert columns.score is not None
    bins = {name: own for name, own in columns.bins.items() if name in columns.groups}
    columns = replace(columns, control=(columns.score,), bins={**bins, columns.score: tuple(edges)})
    return tally_of(source, columns.with_reading(totals="keep"), binned=False)  # The audit has judged any totals.


@dataclass(frozen=True)
class _Ranges:
    """One attribute's people between the edges."""

    tally: Tally
    grouping: Grouping
    edges: Sequence[float]
    totals: Totals
    """(groups, ranges, 3), for labels 0, 1 and unknown. Range i starts at edge i - 1."""
    alpha: float

    @classmethod
    def of(cls, tally: Tally, attribute: str, edges: Sequence[float], alpha: float) -> "_Ranges":
        grouping = Grouping.of(tally.cells, [attribute])
        if grouping.size > MAX_GROUPS:
            raise InputError(
                f'"{attribute}" has {grouping.size:,} groups, and tables by score take at most {MAX_GROUPS}. Merge '
                "its rare values, or leave it out."
            )
        named = tally.cells.keys[tally.columns.control[0]]
        numbers = {name: number for number, name in enumerate(bin_names(edges))}
        range_number = np.array([numbers[name] for name in named.levels])[named.codes]
        label = np.nan_to_num(tally.cells.keys[LABEL].numbers(), nan=_NO_LABEL).astype(np.intp)
        shape = (len(edges) + 1, 3)
        place = np.ravel_multi_index((range_number, label), shape)
        totals = grouping.tabulate(tally.totals, place, math.prod(shape)).reshape(grouping.size, *shape)
        return cls(tally, grouping, edges, totals, alpha)

    @property
    def _opposite(self) -> bool:
        return self.tally.columns.score_direction == "opposite"

    def _confusion(self, threshold: float) -> Confusion:
        return confusion_at(self.totals, np.array([self.edges.index(threshold) + 1]), opposite=self._opposite)

    @functools.cached_property
    def _selective(self) -> bool:
        """Whether who has a label depends on the decision that was made, or on the score."""
        if self.tally.columns.label is None:
            return False
        tables = [self._confusion(edge) for edge in self.edges]
        if self.tally.columns.decided:
            tables.append(Confusion.of(self.tally, self.grouping))
        return any(table.selective.any() for table in tables)

    def at_cut_offs(
        self, cuts: Sequence[tuple[float, float | None]], favorable: str | None, chosen: Mapping[str, str]
    ) -> CutOffTable:
        """The table of some thresholds, each with the share that it comes from, if any."""
        base = self.grouping.reference(chosen, self.totals.people.sum((1, 2)))
        ratios = (int(self.grouping.known.sum()) - 1) * len({threshold for threshold, _ in cuts})
        strict_tail = shortfall_tail(self.alpha, ratios)
        rows = [self._at(threshold, top, favorable, base, strict_tail) for threshold, top in cuts]
        return CutOffTable(
            by=tuple(self.grouping.keys),
            reference=self.grouping.group(base),
            rows=tuple(sorted(rows, key=lambda row: row.share)),
            errors_withheld=self._selective,
        )

    def _at(
        self, threshold: float, top: float | None, favorable: str | None, base: int, strict_tail: float
    ) -> AtCutOff:
        names = ["favorable_rate", "selection_rate"]
        if self.tally.columns.label is not None and not self._selective:
            names += SWEPT_WITH_LABELS
        metrics = [metric_named(name, favorable) for name in names]
        confusion = self._confusion(threshold)
        rates = confusion.bounds(metrics, self.alpha / 2)
        ratios = rates[0] / rates[0][[base]]
        strict = confusion.bounds(metrics[:1], strict_tail)[0]
        is_surely_under = (strict / strict[[base]]).high < FOUR_FIFTHS
        words = phrases(replace(self.tally.columns, threshold=threshold, top=None))
        table = EstimateTable(names, rates, lambda row, group: confusion.reason(metrics[row], group, words))

        def of_group(group: int) -> GroupAtCutOff:
            is_compared = group != base and self.grouping.known[group]
            return GroupAtCutOff(
                group=self.grouping.group(group),
                n=int(confusion.n[group].sum()),
                metrics={name: table.estimate(name, group) for name in names},
                ratio=estimate(ratios[group], "A ratio needs a reference rate above zero.") if is_compared else None,
                surely_under=bool(is_surely_under[group]) if is_compared else None,
            )

        return AtCutOff(
            threshold=threshold,
            top=top,
            share=float(confusion.pooled().values([metric_named("selection_rate")]).item()),
            groups=tuple(map(of_group, range(self.grouping.size))),
        )

    def by_quantile(self, edges: Sequence[float], asked: int) -> QuantileTable:
        """The table of the ranges that some of the edges form."""
        starts = [0, *(self.edges.index(edge) + 1 for edge in edges)]
        table = self.totals.map(lambda cells: np.add.reduceat(cells, starts, axis=1))
        inside = table.sum(2)
        elsewhere = 1 - np.eye(len(starts))
        shares = share_of(inside, inside.map(lambda cells: cells @ elsewhere), self.alpha / 2)
        event = 0 if self._opposite else 1
        outcomes = share_of(table[:, :, event], table[:, :, 1 - event], self.alpha / 2)
        is_labelled = self.tally.columns.label is not None

        def of_group(group: int, quantile: int) -> GroupInQuantile:
            outcome = estimate(outcomes[group, quantile], "The group has nobody with a label in this range.")
            return GroupInQuantile(
                group=self.grouping.group(group),
                n=int(inside.people[group, quantile]),
                share=estimate(shares[group, quantile], "The group has nobody with a weight above zero."),
                outcome_rate=outcome if is_labelled else None,
            )

        ends = [None, *edges, None]
        rows = [
            Quantile(
                from_=ends[quantile],
                below=ends[quantile + 1],
                share=float(inside.weights[:, quantile].sum() / inside.weights.sum()),
                groups=tuple(of_group(group, quantile) for group in range(self.grouping.size)),
            )
            for quantile in range(len(starts))
        ]
        return QuantileTable(
            by=tuple(self.grouping.keys),
            asked=asked,
            rows=tuple(rows),
            outcome=phrases(self.tally.columns)["label" if event else "no_label"] if is_labelled else None,
            labels_are_selective=self._selective,
        )
