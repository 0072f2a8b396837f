"""People of unknown group, where being unknown goes with the decision, as when a joined table lacks most denials.

The rates of those who are left then lean to one decision in every group, and gaps between them shrink or grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from evenhand.data.probabilities import InferredGroups
from evenhand.data.tally import DECISION, Tally
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.metrics.reference import reference_position
from evenhand.metrics.table import Grouping
from evenhand.parts import Part, changed
from evenhand.stats.bounds import Bounds, Floats, Ints
from evenhand.stats.design import Totals, share_of

P = TypeVar("P", bound=Part)

_BY_CHANCE = 0.001
"""The chance, on each side, that groups which are unknown at random seem to go with the decision."""
_FEWEST_UNKNOWN = 10
_NOTICEABLY, _FAR = 0.9, 2 / 3
"""Levels of `KnownByDecision.evenness`."""
_STRONG_ODDS = 5
"""Where people only decline to answer, their odds of the good decision are within this factor of the others'."""


class UnknownGroups(Part, frozen=True, kw_only=True):
    """An attribute that is unknown more often with one decision, by enough to put its figures in doubt."""

    by: tuple[str, ...]
    unknown_if_positive: float
    """The share whose group is unknown, of those with the positive decision."""
    unknown_if_negative: float
    rate_if_unknown: float
    """The share with the positive decision, of those whose group is unknown."""
    rate_if_known: float

    def sentence(
        self, name: str, positive: str = "given the positive decision", negative: str = "given the negative decision"
    ) -> str:
        """Both pairs of rates. Each phrase completes "those who were"."""
        return (
            f"{name} is unknown for {self.unknown_if_negative:.1%} of those {negative}, and for "
            f"{self.unknown_if_positive:.1%} of those {positive}. So {self.rate_if_unknown:.1%} were {positive} where "
            f"it is unknown, against {self.rate_if_known:.1%} where it is known."
        )


@dataclass(frozen=True)
class KnownByDecision:
    """People by whether their group is known, and by decision. Along each axis of decisions, the negative is first."""

    tally: Tally
    by: tuple[str, ...]
    known: Floats
    """(2,): the weight of those whose group is known."""
    unknown: Floats

    @classmethod
    def if_uneven(cls, tally: Tally, by: Sequence[str]) -> "KnownByDecision | None":
        """None unless the share of unknown group differs between the decisions by more than chance."""
        columns = tally.columns
        if not columns.decided or columns.task or DECISION not in tally.cells.keys:
            return None
        table = _known_and_unknown(tally, by)
        if table is None or table.people[1].sum() < _FEWEST_UNKNOWN or not table.weights[0].any():
            return None
        shares = share_of(table[1], table[0], _BY_CHANCE)
        apart = shares[1] - shares[0]
        if not (apart.low > 0 or apart.high < 0):
            return None
        return cls(tally, tuple(by), *table.weights)

    @property
    def known_shares(self) -> Floats:
        """(2,): the share whose group is known."""
        return self.known / (self.known + self.unknown)

    @property
    def evenness(self) -> float:
        """The lower of those shares over the higher. It multiplies the odds of one decision in the groups."""
        return float(self.known_shares.min() / self.known_shares.max())

    @property
    def evening_out(self) -> Floats:
        """(2,): weights, at most 1, with which the known have each decision as often as everyone does."""
        shares = self.known_shares
        return np.asarray(np.divide(shares.min(), shares, out=np.ones(2), where=shares > 0))

    @property
    def is_noticeable(self) -> bool:
        """Whether it can shrink a gap by a tenth."""
        return self.evenness < _NOTICEABLY

    @property
    def is_strong(self) -> bool:
        """Whether it is beyond ordinary non-response, so that the known may be no guide to the unknown."""
        one_way, other_way = self.unknown * self.known[::-1]
        has_long_odds = max(one_way, other_way) >= _STRONG_ODDS * min(one_way, other_way)
        return self.evenness < _FAR or (self.is_noticeable and bool(has_long_odds))

    def summary(self) -> UnknownGroups:
        """For a result."""
        if_negative, if_positive = (1 - self.known_shares).tolist()
        return UnknownGroups(
            by=self.by,
            unknown_if_positive=if_positive,
            unknown_if_negative=if_negative,
            rate_if_unknown=float(self.unknown[1] / self.unknown.sum()),
            rate_if_known=float(self.known[1] / self.known.sum()),
        )

    def could_overturn(
        self, favorable: str, reference: Mapping[str, str], alpha: float, least_ratio: float = FOUR_FIFTHS
    ) -> bool:
        """Whether the unknown could put a group's rate of the good decision under `least_ratio` times another's.

        If the dependence is strong, any group may hold all of those whom one decision lacks beyond the other's share.
        Otherwise they are taken to be spread over the groups as the known with the same decision are.
        """
        columns = self.tally.columns
        if columns.probabilities or self.by[0] in columns.tags:
            return self.is_strong
        grouping = Grouping.of(self.tally.cells, self.by)
        table = grouping.tabulate(self.tally.totals, _decisions(self.tally), 2)
        groups = np.flatnonzero(grouping.known & table.weights.any(1))
        if len(groups) < 2:
            return False
        good = int(favorable == "positive")
        is_base = groups == reference_position(grouping, reference)
        lower = np.flatnonzero(~is_base)
        higher = np.flatnonzero(is_base) if is_base.any() else lower
        if self.is_strong:
            least, most = self._extreme_rates(table.weights[groups], good)
            return bool(least[lower].min() < least_ratio * most[higher].max())
        rates = share_of(table[groups, good], table[groups, 1 - good], alpha / 2)
        top = higher[[rates.value[higher].argmax()]]
        lower = lower[lower != top]
        evened = self._evened_rates(rates, good)
        is_shown = (rates[lower] / rates[top]).low >= least_ratio
        return bool((is_shown & ((evened[lower] / evened[top]).low < least_ratio)).any())

    def _extreme_rates(self, weights: Floats, good: int) -> tuple[Floats, Floats]:
        """From (groups, 2) weights, each group's lowest and highest rate, without those who are lacking or with all."""
        lacking = (self.known + self.unknown) * (self.known_shares.max() - self.known_shares)
        least = weights[:, good] / (weights.sum(1) + lacking[1 - good])
        most = (weights[:, good] + lacking[good]) / (weights.sum(1) + lacking[good])
        return least, most

    def _evened_rates(self, rates: Bounds, good: int) -> Bounds:
        of_good, of_bad = self.evening_out[[good, 1 - good]]

        def evened(rate: Floats) -> Floats:
            return np.asarray(rate * of_good / (rate * of_good + (1 - rate) * of_bad))

        return Bounds(evened(rates.value), evened(rates.low), evened(rates.high))


def overturning_four_fifths(
    tally: Tally, attributes: Sequence[str], favorable: str | None, reference: Mapping[str, str], alpha: float
) -> tuple[UnknownGroups, ...]:
    """The attributes whose unknown people keep the four-fifths rule from being met, in either reading if need be."""
    readings = [favorable] if favorable else ["positive", "negative"]
    found = []
    for name in attributes:
        uneven = KnownByDecision.if_uneven(tally, [name])
        if uneven and any(uneven.could_overturn(reading, reference, alpha) for reading in readings):
            found.append(uneven.summary())
    return tuple(found)


def are_in_doubt(by: Sequence[str], unknown: Sequence[UnknownGroups]) -> bool:
    """Whether a comparison is by one of some attributes, alone or in an intersection."""
    return any(name in by for one in unknown for name in one.by)


def without_pass(part: P, field: str = "verdict") -> P:
    """A record whose verdict is at best inconclusive."""
    return changed(part, **{field: "inconclusive"}) if getattr(part, field) == "pass" else part


def _decisions(tally: Tally) -> Ints:
    return tally.cells.keys[DECISION].numbers().astype(np.intp)


def _known_and_unknown(tally: Tally, by: Sequence[str]) -> Totals | None:
    """(2, 2): the known and then the unknown, by decision. None if nobody can be unknown."""
    cells = tally.cells
    if tally.columns.probabilities:
        unknown = InferredGroups.of(tally.columns, cells).unknown(cells)
        rows = [np.bincount(_decisions(tally), people, 2) for people in (cells.sums["n"] - unknown, unknown)]
        return Totals.counted(np.array(rows))
    keys = [cells.keys[name] for name in by if None in cells.keys[name].levels]
    if not keys:
        return None
    is_unknown = np.any([key.flags(lambda level: level is None) for key in keys], axis=0)
    return tally.totals.gathered(2 * is_unknown + _decisions(tally), 4).reshape(2, 2)
