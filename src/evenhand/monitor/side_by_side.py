"""Two sets of people under the same limits: two versions in one period, or a recommender in two periods.

Each group is held against one base group, as a ratio or a difference, whichever its limit bounds. That figure has
an interval on each side, and the two are combined into one for their difference (MOVER, as in `stats/bounds.py`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenhand.data.column_settings import ColumnSettings
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.govern.contrasts import Harm
from evenhand.govern.files import GuardedRecord
from evenhand.govern.measures.base import BoundedValues, CountedRate
from evenhand.govern.measures.gaps import harm_in
from evenhand.govern.policy import Policy
from evenhand.govern.withholding.recording import sizes_of
from evenhand.govern.withholding.sizes import GroupSize
from evenhand.metrics.criteria import verdict
from evenhand.metrics.gaps import estimate
from evenhand.monitor import history
from evenhand.monitor.checks import FollowedMetric, checks_of
from evenhand.monitor.status import LimitReading
from evenhand.monitor.store import Batch, BatchTally
from evenhand.monitor.units import side_of
from evenhand.parts import Estimate, Group, Part
from evenhand.ranking.tallies import EXPOSURES, CreatorTally, Side
from evenhand.result import Input, heading
from evenhand.stats.bounds import Bounds
from evenhand.stats.design import share_of

_UNDEFINED = "It is undefined on one side, or both."
Kind = Literal["ratio", "difference", "value"]


class Compared(Part, frozen=True, kw_only=True):
    """One of the two sides."""

    name: str
    batches: tuple[str, ...]
    n: int
    limits: tuple[LimitReading, ...]
    side: Side | None = None
    """For a recommender: "users", where `n` counts a user once a period, or "creators", for impressions."""


class Shares(Part, frozen=True, kw_only=True):
    """What an exposure ratio is made of: a group's share of what was shown, over its share of what is due."""

    shown: float
    due: float


class Rates(Part, frozen=True, kw_only=True):
    """What a ratio or a difference is made of, on one side."""

    value: Estimate
    against_value: Estimate
    among: int | None
    """The rows that the group's value is taken over, if it is a plain rate."""
    against_among: int | None


class GroupChange(Part, frozen=True, kw_only=True):
    """One group's figure under one limit, on each side."""

    limit: str
    metric: str
    group: Group
    against: Group | None
    """The policy's reference, or else the largest group. None if the figure is the group's own value.

    Between versions, a ratio runs as its limit does, so that group may be `group` instead.
    """
    figure: Kind
    is_share: bool
    first: Estimate
    second: Estimate
    difference: Estimate
    """The second less the first."""
    differs: bool
    """Whether the difference is beyond chance, allowing for all the figures that were compared."""
    shares: tuple[Shares, Shares] | None = None
    """For creators, on the first side and the second."""
    rates: tuple[Rates, Rates] | None = None
    """For a ratio or a difference, on the first side and the second."""
    sizes: tuple[GroupSize, ...] = ()
    """Those of the groups that it names, by which a page knows what to withhold."""


class SideBySide(GuardedRecord, frozen=True, kw_only=True, tag="side_by_side"):
    """Two versions of a model in the same period, or a recommender in two periods."""

    model: str
    of: Literal["versions", "periods"]
    confidence: float
    first: Compared
    second: Compared
    changes: tuple[GroupChange, ...]
    settings: ColumnSettings | None = None
    """The policy's columns. None in a result that was saved without them."""
    favorable: str | None = None
    """Which decision is good for the person, if the policy says."""

    @property
    def exit_status(self) -> int:
        """For cron: 3 if a version's interval lies outside a limit, else 0."""
        readings = (*self.first.limits, *self.second.limits) if self.of == "versions" else ()
        return 3 if any(map(_is_outside, readings)) else 0


def _is_outside(reading: LimitReading) -> bool:
    low, high = reading.estimate.low, reading.estimate.high
    if reading.bound.is_floor:
        return verdict(low, high, at_least=reading.bound.value) == "fail"
    return verdict(low, high, at_most=reading.bound.value) == "fail"


def side_by_side(
    policy: Policy,
    of: Literal["versions", "periods"],
    first: tuple[str, Sequence[Batch]],
    second: tuple[str, Sequence[Batch]],
    notes: Sequence[str],
) -> SideBySide:
    """Compare two named sets of batches."""
    if policy.data.probabilities:
        raise InputError(
            "Two versions cannot be compared on groups that are known as probabilities. Give each its own model name."
        )
    alpha = 1 - policy.gate.confidence
    pairs = [_Pair.of(check, first[1], second[1]) for check in checks_of(policy)]
    if of == "versions":
        pairs = [replace(pair, harm=_harm(policy, pair.check)) for pair in pairs]
    readable = [pair for pair in pairs if all(map(pair.check.limit.measure.can_read, pair.tallies))]
    figures = sum(len(list(pair.figures(alpha))) for pair in readable)
    changes = [change for pair in readable for change in pair.changes(alpha, alpha / max(figures, 1))]
    return SideBySide(
        **heading(Input(policy_sha256=policy.sha256), notes),
        model=policy.model.name,
        of=of,
        confidence=policy.gate.confidence,
        first=_compared(policy, *first),
        second=_compared(policy, *second),
        changes=tuple(changes),
        settings=ColumnSettings.of(policy.columns),
        favorable=policy.data.favorable,
    )


def _harm(policy: Policy, check: FollowedMetric) -> Harm:
    """The side of the base group on which a ratio limit bounds the others."""
    return Harm.EITHER if check.reference is None else harm_in(check.metric, policy.data.favorable)


def _compared(policy: Policy, name: str, batches: Sequence[Batch]) -> Compared:
    return Compared(
        name=name,
        batches=tuple(dict.fromkeys(batch.name for batch in batches)),
        n=sum(batch.tally.n for batch in batches),
        limits=history.readings_with_pairs(policy, batches),
        side=side_of(batches[0].tally) if batches else None,
    )


@dataclass(frozen=True)
class _Figure:
    group: Group
    against: Group | None
    first: Bounds
    second: Bounds
    rates: tuple[Rates, Rates] | None

    @property
    def difference(self) -> Bounds:
        with np.errstate(invalid="ignore"):
            return self.second - self.first


@dataclass(frozen=True)
class _Values:
    """One side's value for each known group, by the group's folded name."""

    groups: dict[tuple[str, ...], Group]
    bounds: dict[tuple[str, ...], Bounds]
    people: dict[tuple[str, ...], float]
    among: dict[tuple[str, ...], int]
    """The rows that each value is taken over. It is empty if the values are no plain rates."""

    @classmethod
    def of(cls, check: FollowedMetric, tally: BatchTally, alpha: float) -> "_Values":
        found: CountedRate | BoundedValues = check.limit.measure.by_group(tally, check.by, check.metric, alpha)
        if isinstance(found, CountedRate):
            bounds = share_of(found.hits, found.misses, alpha / 2).where(~np.isnan(found.value))
        else:
            bounds = found.bounds
        grouping = found.grouping
        people = grouping.totals(tally.cells.sums["n"])
        known = np.flatnonzero(grouping.known).tolist()
        places = {tuple(map(fold, grouping.group(place).values())): place for place in known}
        among = {}
        if isinstance(found, CountedRate):
            rows = found.hits.people + found.misses.people
            among = {name: round(rows[place]) for name, place in places.items()}
        return cls(
            among=among,
            groups={name: grouping.group(place) for name, place in places.items()},
            bounds={name: bounds[place] for name, place in places.items()},
            people={name: float(people[place]) for name, place in places.items()},
        )

    def figure(self, name: tuple[str, ...], base: tuple[str, ...] | None, kind: Kind) -> Bounds:
        own = self._value(name)
        if base is None:
            return own
        of_base = self._value(base)
        return own / of_base if kind == "ratio" else own - of_base

    def rates(self, name: tuple[str, ...], base: tuple[str, ...]) -> Rates:
        return Rates(
            value=estimate(self._value(name), _UNDEFINED),
            against_value=estimate(self._value(base), _UNDEFINED),
            among=self.among.get(name),
            against_among=self.among.get(base),
        )

    def _value(self, name: tuple[str, ...]) -> Bounds:
        return self.bounds.get(name, Bounds(*np.full(3, np.nan)))


@dataclass(frozen=True)
class _Pair:
    """One check, with its tally on each side."""

    check: FollowedMetric
    tallies: tuple[BatchTally, BatchTally]
    harm: Harm = Harm.BELOW
    """Where a group that is above the base is the limit's concern, its ratio is the base's value over its own."""

    @classmethod
    def of(cls, check: FollowedMetric, first: Sequence[Batch], second: Sequence[Batch]) -> "_Pair":
        return cls(check, (history.pooled_for(check.limit, first), history.pooled_for(check.limit, second)))

    @property
    def kind(self) -> Kind:
        if self.check.anchored:
            return "value"
        return "ratio" if self.check.limit.bound.kind == "min_ratio" else "difference"

    def figures(self, alpha: float, *, as_limited: bool = False) -> Iterator[_Figure]:
        """Each group's figure on both sides, with bounds at an error rate. A ratio may be turned as its limit is."""
        first, second = (_Values.of(self.check, tally, alpha) for tally in self.tallies)
        groups = first.groups | second.groups
        base = None
        if self.check.reference is not None:
            base = tuple(map(fold, self.check.reference.values()))
        elif groups and not self.check.anchored:
            base = max(groups, key=lambda name: first.people.get(name, 0) + second.people.get(name, 0))
        against = None if base is None else groups.get(base, self.check.reference)
        for name, group in groups.items():
            if name == base:
                continue
            if as_limited and base is not None and against is not None and self._is_turned(second, name, base):
                yield self._figure(against, group, (first, second), base, name)
            else:
                yield self._figure(group, against, (first, second), name, base)

    def _is_turned(self, values: _Values, name: tuple[str, ...], base: tuple[str, ...]) -> bool:
        if self.kind != "ratio" or self.harm is Harm.BELOW:
            return False
        return self.harm is Harm.ABOVE or bool(values.figure(name, base, "difference").value > 0)

    def _figure(
        self,
        group: Group,
        against: Group | None,
        sides: tuple[_Values, _Values],
        name: tuple[str, ...],
        base: tuple[str, ...] | None,
    ) -> _Figure:
        first, second = sides
        rates = None if base is None else (first.rates(name, base), second.rates(name, base))
        return _Figure(group, against, first.figure(name, base, self.kind), second.figure(name, base, self.kind), rates)

    def changes(self, alpha: float, shared_alpha: float) -> Iterator[GroupChange]:
        """The figures as results. `shared_alpha` is each one's share of the error rate."""
        figures = list(self.figures(alpha, as_limited=True))
        groups = [(group, None) for figure in figures for group in (figure.group, figure.against)]
        sizes = [sizes_of(tally, groups) for tally in self.tallies]
        # The test keeps the base in its place, as the data must not choose which way it is made.
        for figure, strict in zip(figures, self.figures(shared_alpha), strict=True):
            yield GroupChange(
                limit=self.check.limit.key,
                metric=self.check.metric,
                group=figure.group,
                against=figure.against,
                figure=self.kind,
                is_share=self.kind == "difference" and self.check.limit.measure.share,
                first=estimate(figure.first, _UNDEFINED),
                second=estimate(figure.second, _UNDEFINED),
                difference=estimate(figure.difference, _UNDEFINED),
                differs=bool(strict.difference.low > 0 or strict.difference.high < 0),
                rates=figure.rates,
                shares=self._shares(figure.group),
                sizes=tuple(size for side in sizes for size in side if size.group in (figure.group, figure.against)),
            )

    def _shares(self, group: Group) -> tuple[Shares, Shares] | None:
        first, second = self.tallies
        if not isinstance(first, CreatorTally):
            return None
        return _exposure_shares(first, group, self.check.metric), _exposure_shares(second, group, self.check.metric)


def _exposure_shares(tally: BatchTally, group: Group, metric: str) -> Shares:
    own = np.ones(len(tally.cells), dtype=bool)
    for name, value in group.items():
        key = tally.cells.keys[name]
        own &= np.array([fold(level) == fold(value) for level in key.levels])[key.codes]
    shown, due = (tally.cells.sums[name] for name in (EXPOSURES[metric].shown, EXPOSURES[metric].due))
    return Shares(shown=float(shown[own].sum() / (shown.sum() or 1)), due=float(due[own].sum() / (due.sum() or 1)))
