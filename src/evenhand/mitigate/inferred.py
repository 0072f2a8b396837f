"""Steering and certifying a model where groups are known only as probabilities. Both estimators must meet the limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from evenhand.errors import NotCertifiedError
from evenhand.metrics.table import group_name
from evenhand.mitigate.certificate import Certificate, EstimatorEvidence, Offset
from evenhand.mitigate.evidence import SPENT, RuleEvidence, Slack, group_rates, largest_gap, pair_gaps, repeated_people
from evenhand.mitigate.gauges import factor_of, label_effects, pairs_of
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal, counted_labels
from evenhand.parts import Group, changed, finite
from evenhand.stats.bounds import Bools, Bounds, Floats, Ints, stack, z_score
from evenhand.stats.membership import Estimator, Memberships

_TYPICAL_TAIL = 0.01
"""Standard errors are read from bounds at about the error rate of a certificate's test."""
_LEAST_OFFSET = 0.001
_STALE = 0.01
"""How far a rate may move before the standard errors are worked out again, which costs more than a round."""


@dataclass(frozen=True, kw_only=True)
class InferredPeople(People):
    """People whose totals are shared out by probability.

    `group` is each one's likeliest, and serves only to balance splits. Rows that lack probabilities are in one last
    group, which is not `fully_known`.
    """

    chances: Floats
    """(rows, known groups), and 0 throughout a row that lacks them."""

    @property
    def has_chances(self) -> Bools:
        return np.asarray(self.fully_known[self.group])

    def take(self, rows: Ints) -> "InferredPeople":
        some = super().take(rows)
        assert isinstance(some, InferredPeople)
        return replace(some, chances=self.chances[rows])

    def memberships(self, selected: Bools | None = None) -> Memberships:
        """The sums that both estimators need, by the kinds of person that a rate's masks name."""
        known = self.has_chances
        kind = 2 * self.y if selected is None else 2 * self.y + selected
        clusters = repeated_people(self)
        return Memberships.of_rows(
            self.chances[known],
            kind[known],
            kinds=6,
            weight=None if self.weight is None else self.weight[known],
            cluster=None if clusters is None else clusters[known],
        )

    def variance_inflation(self) -> float:
        """How many times as many rows the regression needs as known groups would, for the group that it knows least."""
        table = self.memberships()
        return float((table.sizes * np.diag(table.loadings(Estimator.REGRESSION))).max())

    def worth(self) -> Floats:
        """(groups,) how many people of known group would tell as much of each one's rate as the regression has."""
        table = replace(self, weight=None, ids=None).memberships()
        known = 1 / np.diag(table.loadings(Estimator.REGRESSION))
        return np.pad(known, (0, len(self.groups) - len(known)))

    def _summed(self, amounts: np.ndarray | None) -> Floats:
        totals = super()._summed(amounts)
        by_label = np.eye(2)[self.y] if amounts is None else np.eye(2)[self.y] * amounts[:, None]
        totals[self.fully_known] = self.chances.T @ by_label
        return totals


def _rate_bounds(table: Memberships, estimator: Estimator, goal: Goal, tail: float) -> Bounds:
    """(rates, known groups)."""
    return stack([table.rate(estimator, rate.of.mask, rate.among.mask, tail) for rate in goal.rates])


class InferredGauge:
    """The gauge for `InferredPeople`. It has each group once for each estimator, and compares only like with like."""

    def __init__(self, goal: Goal, people: InferredPeople, steering: InferredPeople) -> None:
        self._goal = goal
        self._steering = steering
        self._labels = people.y
        self._chances = people.chances.astype(np.float32)
        self._effects = label_effects(goal)

        known = people.chances.shape[1]
        self.groups = known * len(Estimator)
        self._pairs = pairs_of(goal)
        self.higher, self.lower = np.hstack([self._pairs + known * place for place in range(len(Estimator))])

        table = steering.memberships()
        self._loadings = np.vstack([table.loadings(estimator) for estimator in Estimator])
        self._totals = self._loaded(steering.totals())
        everyone = steering.totals().sum()
        shares = (goal.among(self._totals) / everyone)[..., None]
        self._slopes = np.where(shares > 0, self._loadings / shares.clip(1e-300), 0)
        """(rates, groups, known groups): what a chance of each known group does to each rate."""

        contrasts = self._slopes[:, self.higher] - self._slopes[:, self.lower]
        weight = np.ones(len(steering)) if steering.weight is None else steering.weight
        counted = [weight * counted_labels(rate)[steering.y] for rate in goal.rates]
        products = np.array([steering.chances.T @ (steering.chances * among[:, None]) for among in counted])
        self.leverage: Floats = np.einsum("rpa,rab,rpb->rp", contrasts, products, contrasts) / everyone

        self._errors = np.ones_like(self.leverage)
        self._errors_at = np.full(self._slopes.shape[:2], np.inf)

    def _loaded(self, totals: Floats) -> Floats:
        """(groups, labels) sums of loadings, from those of chances."""
        return np.asarray(self._loadings @ totals[self._goal.bound])

    def read(self, selected: Bools) -> tuple[Floats, Floats]:
        rates = self._goal.rates_of(self._loaded(self._steering.totals(selected)), self._totals)
        rates = rates.clip(-1, 2)  # A regression's denominator may be next to nothing.
        if np.abs(rates - self._errors_at).max() > _STALE:
            table = self._steering.memberships(selected)
            self._errors = np.hstack([self._errors_by(estimator, table) for estimator in Estimator])
            self._errors_at = rates
        return rates, self._errors

    def _errors_by(self, estimator: Estimator, table: Memberships) -> Floats:
        rates = _rate_bounds(table, estimator, self._goal, _TYPICAL_TAIL)
        higher, lower = self._pairs
        gaps = rates[:, higher].map(lambda rate: factor_of(self._goal) * rate) - rates[:, lower]
        errors = (gaps.high - gaps.value) / z_score(_TYPICAL_TAIL)
        return np.asarray(np.nan_to_num(errors, nan=1.0).clip(1 / len(self._steering), 1))

    def costs(self, prices: Floats) -> np.ndarray:
        of_chance = np.einsum("rg,rga,rl->al", prices, self._slopes, self._effects)
        if_negative, if_positive = (self._chances @ of_chance.astype(np.float32)).T
        return np.asarray(np.where(self._labels, if_positive, if_negative))


@dataclass(frozen=True)
class InferredEvidence(RuleEvidence):
    """A rule's decisions on `InferredPeople`. Only the sum of `outcomes` over the groups is of use."""

    table: Memberships
    rows_without_probabilities: int
    offsets: Sequence[Offset] = ()
    """What the model's features may hide, for each rate and pair in turn."""

    @classmethod
    def measured(cls, goal: Goal, people: InferredPeople, selected: Bools) -> "InferredEvidence":
        """From each row's decision."""
        plain = RuleEvidence.of(goal, people, selected)
        lacking = int(np.count_nonzero(~people.has_chances))
        table = people.memberships(selected)
        return cls(
            goal, people.groups, plain.outcomes, len(people), table, lacking, partly_labelled=plain.partly_labelled
        )

    def gap(self, alpha: float) -> Slack:
        """The worse estimator's, with any offset in its bound. Only one is right, so `alpha` need not be shared."""
        value, bound = np.max([self._gap_by(estimator, alpha) for estimator in Estimator], axis=0).tolist()
        offset = self.offset(alpha)
        return Slack(value, min(bound + (offset.widening if offset else 0), 1.0))

    def offset(self, alpha: float) -> Offset | None:
        """The offset that raises the gap's bound most, and by how much. One in a pair with room to spare does not."""
        if not self.offsets:
            return None
        rates = [_rate_bounds(self.table, estimator, self.goal, SPENT * alpha) for estimator in Estimator]
        highs = np.max([pair_gaps(self.goal, one)[1] for one in rates], axis=0).ravel()
        rises = highs - highs.max() + [offset.widening for offset in self.offsets]
        if not rises.max() > _LEAST_OFFSET:
            return None
        return changed(self.offsets[int(rises.argmax())], widening=float(rises.max()))

    def _gap_by(self, estimator: Estimator, alpha: float) -> Slack:
        return largest_gap(self.goal, _rate_bounds(self.table, estimator, self.goal, SPENT * alpha), SPENT * alpha)

    def certificate(self, constraint: str, confidence: float | None, tests: int = 1) -> Certificate:
        alpha = (1 - (confidence or 0.95)) / tests
        estimators = []
        for estimator in Estimator:
            gap = self._gap_by(estimator, alpha)
            rates = _rate_bounds(self.table, estimator, self.goal, alpha).value
            evidence = EstimatorEvidence(
                estimator=estimator.value,
                value=finite(self.goal.as_measure(gap.value)),
                bound=None if confidence is None else self.goal.as_measure(gap.bound),
                groups=group_rates(self.goal, self.groups[: rates.shape[1]], rates),
            )
            estimators.append(evidence)
        return changed(
            super().certificate(constraint, confidence, tests),
            groups=(),
            estimators=tuple(estimators),
            offset=self.offset(alpha) or msgspec.UNSET,
            rows_without_probabilities=self.rows_without_probabilities,
        )

    def next_goal(self, confidence: float | None) -> Goal:
        """What another certified fit should aim at, to leave room for an offset like this one's."""
        offset = None if confidence is None else self.offset(1 - confidence)
        return replace(self.goal, slack=max(self.goal.slack - offset.widening, 0)) if offset else self.goal

    def offset_refusal(self, alpha: float) -> NotCertifiedError | None:
        """The refusal of a model that only an offset keeps from passing."""
        offset = self.offset(alpha)
        if offset is None or self.gap(alpha).bound - offset.widening > self.goal.slack:
            return None
        return NotCertifiedError(
            f"Both estimators meet the limit, but the true groups may not. {offset} Leave out features that stand for "
            "an address or a name, add rows, or loosen the limit."
        )

    def _thinnest_group(self) -> Group:
        variances = np.diag(self.table.loadings(Estimator.REGRESSION))
        return self.groups[int(np.nan_to_num(variances).argmax())]

    def _least_evidence(self) -> str:
        return (
            f"The group with the least evidence is {group_name(self._thinnest_group())}. Probabilities tell less than "
            "known groups, most of all where nobody's is high: add such a column to another."
        )
