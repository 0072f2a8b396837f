"""Mitigation after training, with a threshold for each group."""

from typing import Any

import numpy as np

from evenhand.data.arrays import Missing
from evenhand.errors import InputError, option
from evenhand.metrics.predicting import own_cut_off, positive_index
from evenhand.mitigate.borrowing import Borrowing
from evenhand.mitigate.certified import CertifiedMitigator, Family, Solution
from evenhand.mitigate.curves import Curve
from evenhand.mitigate.cuts import best_single_cuts, single_solution, spread_cuts
from evenhand.mitigate.people import People
from evenhand.mitigate.program import Goal
from evenhand.mitigate.rule import ThresholdRule
from evenhand.mitigate.threshold_fit import GroupThresholdFit, ThresholdFit
from evenhand.stats.bounds import Floats, Ints


class _Thresholds(CertifiedMitigator, ThresholdFit):
    attribute_use = "at decision time"
    rule_: ThresholdRule

    def _inputs(self, X: Any) -> Floats:
        return self._score(self.estimator_, X)

    def _train(self, train: People) -> Any:
        return None if self.estimator is None else self._fit_base(self.estimator, train)

    def _check_batch(self, inputs: Floats, group: Ints) -> None:
        if self.estimator is None:
            self.rule_.check_scores(inputs)
        self.rule_.check_groups(group)

    def risk_score(self, X: Any) -> Floats:
        """The model's own score, which the rule does not change."""
        return self._inputs(self._features(X))

    def __str__(self) -> str:
        return f"{self.rule_}\n{self.certificate_}" if hasattr(self, "certificate_") else repr(self)

    def _cut_off_of_estimator(self, X: Any, scores: Floats) -> float | None:
        keeps_near = isinstance(self, RejectOption) or getattr(self, "never_lower", False)
        if not keeps_near or self.threshold is not None or not hasattr(self.estimator_, "predict"):
            return None
        classes = list(getattr(self.estimator_, "classes_", self.classes_))
        positive = np.asarray(self.estimator_.predict(X)) == classes[positive_index(classes, self._positive_label)]
        return own_cut_off(scores, positive, self._usual_threshold)


class GroupThresholds(_Thresholds, GroupThresholdFit):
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
    reference : dict, optional
        A value of each attribute, such as `{"race": "White"}`. Each other group is then held against that one: within
        `tolerance` of it either way, or with at least `min_ratio` of its favourable rate.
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
        The present threshold. The default is that of the estimator's `predict`, and without one 0.5.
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
        reference: Any = None,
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
        self.reference = reference
        self.keep_groups = keep_groups
        self.false_positive_cost = false_positive_cost
        self.false_negative_cost = false_negative_cost
        self.min_accuracy = min_accuracy
        self.budget = budget
        self.never_lower = never_lower
        self.threshold = threshold
        self.randomize = randomize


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
        reference: Any = None,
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
        self.reference = reference
        self.keep_groups = keep_groups
        self.threshold = threshold

    @property
    def margin_(self) -> float:
        if not all(self.rule_.steps):  # A group that has no step is rejected whatever its scores.
            return np.inf
        return max(abs(start - self._present_threshold) for steps in self.rule_.steps for start, _ in steps)

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        if self.favorable is None:
            raise InputError(
                f"RejectOption needs to know which decision is good for the person: {option('favorable', 'positive')}"
            )
        curves = self._curves(train, tune)
        borrowing = Borrowing(tune, curves)
        centre = self._present_threshold
        cuts = [np.union1d(spread_cuts(0, curve.last_cut), [curve.cut_at(centre)]) for curve in curves]
        margins = [_margins(curve, own_cuts, centre) for curve, own_cuts in zip(curves, cuts, strict=True)]

        def family(rung: Goal) -> Solution | None:
            narrowest = best_single_cuts(curves, cuts, rung, margins)
            if narrowest is None:
                return None
            band = 0.0
            for own_margins, own_cuts, chosen in zip(margins, cuts, narrowest, strict=True):
                band = max(band, own_margins[own_cuts == chosen].item())
            inside = [own_cuts[own_margins <= band] for own_margins, own_cuts in zip(margins, cuts, strict=True)]
            cheapest = best_single_cuts(curves, inside, rung)
            return borrowing.applied(single_solution(tune, curves, cheapest or narrowest))

        return family


def _margins(curve: Curve, cuts: Ints, centre: float) -> Floats:
    """For each cut, the distance from the present threshold to the surest person whose decision it changes."""
    present = curve.cut_at(centre)
    accepts_more = cuts > present
    accepts_fewer = cuts < present
    margins = np.zeros(len(cuts))
    margins[accepts_more] = centre - curve.scores[cuts[accepts_more] - 1]  # the lowest score that is now accepted
    margins[accepts_fewer] = curve.scores[cuts[accepts_fewer]] - centre  # the highest that is now rejected
    return margins
