"""Mitigation after training, with a threshold for each group."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from evenhand.data.arrays import Missing, missing_by_attribute
from evenhand.errors import InputError, option
from evenhand.mitigate.base import People
from evenhand.mitigate.certified import CertifiedMitigator, Family, Solution
from evenhand.mitigate.curves import Curve, best_single_cuts, curves_of, steps_of
from evenhand.mitigate.draws import heavily_tied
from evenhand.mitigate.program import Goal, cuts_probabilities, implied_costs
from evenhand.mitigate.rule import ThresholdRule
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.programs import best_mix

_MOST_CUTS = 400


class _Thresholds(CertifiedMitigator):
    attribute_use = "at decision time"

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, ids: Any = None) -> Self:
        super().fit(X, y, sensitive_features, sample_weight, ids)
        assert isinstance(self.rule_, ThresholdRule)
        keyed_on = "id" if self.uses_ids_ else "score" if self.estimator is None else "row"
        about: dict[str, Any] = {"favorable": self.favorable, "certificate": self.certificate_.to_dict()}
        if missing := missing_by_attribute(self.missing, list(self.groups_[0])):
            about["missing"] = missing
        self.rule_ = replace(self.rule_, seed=self.seed_, keyed_on=keyed_on, about=about)
        return self

    fit.__doc__ = CertifiedMitigator.fit.__doc__

    def _inputs(self, X: Any) -> Floats:
        return self._score(self.estimator_, X)

    def _curves(self, train: People, tune: People) -> list[Curve]:
        self.estimator_ = None if self.estimator is None else self._fit_base(self.estimator, train)
        return curves_of(self._inputs(tune.X), tune)

    def _plain_threshold(self, given: float | None) -> float:
        margin = self.estimator_ is not None and not hasattr(self.estimator_, "predict_proba")
        return given if given is not None else 0.0 if margin else 0.5

    def risk_score(self, X: Any) -> Floats:
        """The model's own score, which the rule does not change."""
        return self._inputs(self._features(X))

    def __str__(self) -> str:
        return f"{self.rule_}\n{self.certificate_}" if hasattr(self, "certificate_") else repr(self)


def _solution(people: People, curves: list[Curve], cuts: list[Ints], shares: list[Floats]) -> Solution:
    parts = list(zip(curves, cuts, shares, strict=True))
    return Solution(
        ThresholdRule(people.groups, [steps_of(*part) for part in parts]),
        np.array([share @ curve.selected[cut] for curve, cut, share in parts]),
    )


def _single(curves: list[Curve], cuts: list[Ints], goal: Goal, costs: list[Floats] | None = None) -> list[int] | None:
    """The best one of each group's `cuts`, or given `costs` those whose largest is least."""
    rates = [goal.rates_of(curve.selected[cut], curve.selected[-1]) for curve, cut in zip(curves, cuts, strict=True)]
    losses = [goal.loss(curve.selected[cut], curve.selected[-1]) for curve, cut in zip(curves, cuts, strict=True)]
    picks = best_single_cuts(rates, costs or losses, goal, worst=costs is not None)
    return picks and [int(cut[pick]) for cut, pick in zip(cuts, picks, strict=True)]


def _deterministic(people: People, curves: list[Curve], chosen: list[int] | None) -> Solution | None:
    return (
        None
        if chosen is None
        else _solution(people, curves, [np.array([cut]) for cut in chosen], [np.ones(1)] * len(chosen))
    )


def _spread(first: int, last: int) -> Ints:
    return np.unique(np.linspace(first, last, min(_MOST_CUTS, last - first + 1)).round().astype(np.intp))


class GroupThresholds(_Thresholds):
    """The least costly thresholds, one or two for each group, that meet a limit.

    Parameters
    ----------
    estimator : classifier, FrozenEstimator or None
        A frozen one must not have seen the rows of `fit`. With None, X is the scores.
    constraint : {"demographic_parity", "equal_opportunity", "false_positive_rate", "equalized_odds"}
    tolerance : float
        The largest gap between two groups.
    confidence : float or None
        The chance of returning a rule whose true gap exceeds the limit is at most `1 - confidence`. None gives
        the plain optimum on the rows of `fit`.
    random_state : int
    min_ratio : float, optional
        A limit on the lowest rate over the highest, in place of `tolerance`.
    pos_label : optional
        The positive class, unless it is 1, true or yes.
    favorable : {"positive", "negative"}, optional
        Needed for `min_ratio`, equal opportunity and `never_lower`.
    groups : names or positions of columns of X, optional
        In place of `sensitive_features`. The estimator does not see them unless `keep_groups` is set.
    missing : list or dict, optional
        Values that mean "not known", in every attribute or by its name. They add to placeholders such as "Unknown",
        and an empty list turns those off.
    keep_groups : bool
    false_positive_cost, false_negative_cost : float, optional
        Each is 1, unless neither is given and `threshold` is. They are then as p to 1 - p, which keeps the rule
        near the present one. For scores from 0 to 1, p is `threshold`; for others, the share of positive labels there.
    min_accuracy : float, optional
    budget : float, optional
        The share of people who get the positive decision.
    never_lower : bool
        No group's favourable rate may fall below what it is at `threshold`.
    threshold : float, optional
        The present threshold. The default is 0.5, or 0 for a decision function.
    randomize : bool
        False allows one threshold for each group, and no draws. Heavy ties without `ids` have the same effect.

    Attributes
    ----------
    rule_ : ThresholdRule
    certificate_ : Certificate
    estimator_

    Examples
    --------
    >>> scores, y = [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9], [0, 0, 1, 1, 0, 1, 1, 1]
    >>> fitted = GroupThresholds(tolerance=0.25, confidence=None).fit(scores, y, list("aaaabbbb"))
    >>> print(fitted.rule_)
    a: accept above 0.25, reject below 0.25
    b: accept above 0.65, reject below 0.65
    """

    def __init__(
        self,
        estimator: Any = None,
        constraint: str = "demographic_parity",
        tolerance: float = 0.05,
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        min_ratio: float | None = None,
        pos_label: Any = None,
        favorable: str | None = None,
        groups: Any = None,
        missing: Missing = None,
        keep_groups: bool = False,
        false_positive_cost: float | None = None,
        false_negative_cost: float | None = None,
        min_accuracy: float | None = None,
        budget: float | None = None,
        never_lower: bool = False,
        threshold: float | None = None,
        randomize: bool = True,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.random_state = random_state
        self.min_ratio = min_ratio
        self.pos_label = pos_label
        self.favorable = favorable
        self.groups = groups
        self.missing = missing
        self.keep_groups = keep_groups
        self.false_positive_cost = false_positive_cost
        self.false_negative_cost = false_negative_cost
        self.min_accuracy = min_accuracy
        self.budget = budget
        self.never_lower = never_lower
        self.threshold = threshold
        self.randomize = randomize

    min_accuracy: float | None
    never_lower: bool
    threshold: float | None
    randomize: bool

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        if self.never_lower and self.favorable is None:
            raise InputError(
                f"never_lower depends on which decision is good for the person: {option('favorable', 'positive')}"
            )
        if self.budget is not None and not 0 < self.budget < 1:
            raise InputError(f"budget is {self.budget}. Give the share of people to select, between 0 and 1.")
        curves = self._curves(train, tune)
        present = (
            [int(curve.cut_at(np.array(self._plain_threshold(self.threshold)))) for curve in curves]
            if self.never_lower
            else []
        )
        if self.randomize and not heavily_tied(tune):
            return self._mixed(tune, curves, present)
        if self.budget is not None:
            raise InputError(
                "An exact budget needs draws that can split people with identical rows. Pass ids= (--id), and leave "
                "randomize on."
            )
        spans = [(0, len(curve.scores)) for curve in curves]
        if present:
            spans = [
                (now, last) if self.favorable == "positive" else (0, now)
                for now, (_, last) in zip(present, spans, strict=True)
            ]
        cuts, totals = [_spread(*span) for span in spans], tune.totals().sum(0)

        def family(rung: Goal) -> Solution | None:
            found = _deterministic(tune, curves, _single(curves, cuts, rung))
            errors = found and replace(rung, costs=(1, 1)).loss(found.selected.sum(0), totals) / totals.sum()
            return found if found and 1 - (errors or 0) >= (self.min_accuracy or 0) else None

        return family

    def _weighed(self, goal: Goal, tune: People) -> Goal:
        if self.threshold is None or self.false_positive_cost is not None or self.false_negative_cost is not None:
            return goal
        scores = self._inputs(tune.X)
        margin = self.estimator_ is not None and not hasattr(self.estimator_, "predict_proba")
        if not margin and cuts_probabilities(self.threshold, scores):
            return replace(goal, costs=implied_costs(self.threshold))
        if not scores.min() < self.threshold <= scores.max():
            raise InputError(
                "The threshold gives everyone the same decision, so no rule can be kept near it. Give one within "
                "the range of the scores, or leave it out."
            )
        rate = Curve.of(scores, tune.y, tune.weight).outcome_rate(self.threshold)
        if not 0 < rate < 1:
            raise InputError(
                "The score does not predict the positive label, so the threshold implies no costs of errors. Check "
                f"the directions of the score and the label, or set a cost, as in {option('false_positive_cost', 2)}."
            )
        return replace(goal, costs=implied_costs(rate))

    def _mixed(self, tune: People, curves: list[Curve], present: list[int]) -> Family:
        """The exact optimum: one linear program over the corners of every group's hull."""
        cuts = [curve.hull() for curve in curves]
        owner = np.repeat(np.arange(len(curves)), [len(cut) for cut in cuts])
        selected = np.concatenate([curve.selected[cut] for curve, cut in zip(curves, cuts, strict=True)])
        everyone = tune.totals()
        totals, weight = everyone[owner], everyone.sum()

        def by_group(values: Floats) -> Any:
            return sparse.csr_array((values, (owner, np.arange(len(owner)))))

        def family(goal: Goal) -> Solution | None:
            left, tops, right = goal.rows(
                [by_group(rate)[np.flatnonzero(goal.bound)] for rate in goal.rates_of(selected, totals)]
            )
            extra: list[tuple[Any, Any]] = []
            if self.budget is not None:
                extra += [(sign * selected.sum(1)[None] / weight, sign * self.budget) for sign in (1, -1)]
            if self.min_accuracy is not None:
                extra.append((replace(goal, costs=(1, 1)).loss(selected, totals)[None] / weight, 1 - self.min_accuracy))
            if present:
                sign, now = (
                    -1 if self.favorable == "positive" else 1,
                    [c.selected[i].sum() for c, i in zip(curves, present, strict=True)],
                )
                extra.append((by_group(sign * selected.sum(1) / weight), sign * np.array(now) / weight))
            left, right = (
                sparse.vstack([left, *(sparse.csr_array(a) for a, _ in extra)]),
                np.hstack([right, *(b for _, b in extra)]),
            )
            tops = sparse.vstack([tops, sparse.csr_array((len(right) - tops.shape[0], tops.shape[1]))])
            mix = best_mix(goal.loss(selected, totals) / weight, left, tops, right, owner)
            return (
                None
                if mix is None
                else _solution(tune, curves, cuts, [mix.shares[owner == g] for g in range(len(curves))])
            )

        return family


class RejectOption(_Thresholds):
    """Change only the decisions that the model is least sure of (Kamiran, Karim and Zhang).

    It finds the narrowest band of scores around `threshold` within which moving decisions meets the limit.
    With two groups, the one behind gets the favourable decision inside the band and the other does not. Groups
    in between move only as far as is best. It never randomises. The parameters are those of `GroupThresholds`.

    Attributes
    ----------
    margin_ : float
        How far the farthest threshold has moved.

    Examples
    --------
    >>> scores, y = [0.1, 0.2, 0.45, 0.9, 0.1, 0.55, 0.8, 0.9], [0, 0, 1, 1, 0, 0, 1, 1]
    >>> rule = RejectOption(tolerance=0, confidence=None, favorable="positive").fit(scores, y, list("aaaabbbb"))
    >>> rule.predict([0.45, 0.55], ["a", "b"]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        estimator: Any = None,
        constraint: str = "demographic_parity",
        tolerance: float = 0.05,
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        min_ratio: float | None = None,
        pos_label: Any = None,
        favorable: str | None = None,
        groups: Any = None,
        missing: Missing = None,
        keep_groups: bool = False,
        threshold: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.random_state = random_state
        self.min_ratio = min_ratio
        self.pos_label = pos_label
        self.favorable = favorable
        self.groups = groups
        self.missing = missing
        self.keep_groups = keep_groups
        self.threshold = threshold

    threshold: float | None

    @property
    def margin_(self) -> float:
        assert isinstance(self.rule_, ThresholdRule)
        return max(
            abs(steps[0][0] - self._plain_threshold(self.threshold)) if steps else np.inf for steps in self.rule_.steps
        )

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        if self.favorable is None:
            raise InputError(
                f"RejectOption needs to know which decision is good for the person: {option('favorable', 'positive')}"
            )
        curves = self._curves(train, tune)
        centre = self._plain_threshold(self.threshold)
        now = [int(curve.cut_at(np.array(centre))) for curve in curves]
        cuts = [np.union1d(_spread(0, len(curve.scores)), [cut]) for curve, cut in zip(curves, now, strict=True)]
        # A cut's margin is the distance to the surest person whose decision it changes.
        margins = [
            np.abs(np.r_[curve.scores, centre][np.where(cut == here, -1, cut - (cut > here))] - centre)
            for curve, cut, here in zip(curves, cuts, now, strict=True)
        ]

        def family(rung: Goal) -> Solution | None:
            if (widest := _single(curves, cuts, rung, margins)) is None:
                return None
            band = max(
                float(margin[cut == chosen][0]) for margin, cut, chosen in zip(margins, cuts, widest, strict=True)
            )
            inside = [cut[margin <= band] for margin, cut in zip(margins, cuts, strict=True)]
            return _deterministic(tune, curves, _single(curves, inside, rung) or widest)

        return family
