"""The fit of a threshold for each group, apart from its estimator, so that a file of scores needs no scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.arrays import Missing, id_array, missing_by_attribute
from evenhand.errors import InputError, option
from evenhand.metrics.predicting import positive_index
from evenhand.mitigate.about import About
from evenhand.mitigate.batch_checks import blank_shares
from evenhand.mitigate.borrowing import Borrowing
from evenhand.mitigate.certifying import CertifiedFit, Family, Solution
from evenhand.mitigate.curves import Curve, curves_of
from evenhand.mitigate.cuts import Demands, HullProgram, best_single_cuts, single_solution, spread_cuts
from evenhand.mitigate.draws import heavily_tied
from evenhand.mitigate.fitted_scores import FittedScores
from evenhand.mitigate.groups import groups_of
from evenhand.mitigate.holdout import HeldOut
from evenhand.mitigate.people import People, check_class_weights, checked_scores, checked_weights, labelled_among
from evenhand.mitigate.placing import placed
from evenhand.mitigate.program import Goal, cuts_probabilities, implied_costs
from evenhand.mitigate.rule import ThresholdRule
from evenhand.mitigate.unlabelled import chances_by_score
from evenhand.stats.bounds import Floats, Ints


class ThresholdFit(CertifiedFit):
    """A certified fit whose rule is thresholds on a score."""

    missing: Missing
    rule_: ThresholdRule
    _own_threshold: float | None = None
    """Where the estimator's own `predict` turns positive, if that is not the usual place."""

    def _train(self, train: People) -> Any:
        """The model that gives the scores, or None where X is the scores."""
        raise NotImplementedError

    def _fit_people(self, people: People) -> None:
        super()._fit_people(people)
        stated = missing_by_attribute(self.missing, list(people.groups[0]))
        missing = {name: tuple(values) for name, values in stated.items()}
        blank = blank_shares(people.groups, np.bincount(people.group, minlength=len(people.groups)))
        about = About(
            favorable=self.favorable,
            certificate=self.certificate_,
            missing=missing or None,
            fitted_scores=FittedScores.of(self._inputs(people.X)) if self.estimator is None else None,
            blank_shares=blank if any(blank.values()) else None,
        )
        self.rule_ = replace(self.rule_, seed=self.seed_, keyed_on=self._draw_key(people), about=about)

    def _draw_key(self, people: People) -> str:
        if people.ids is not None:
            return "id"
        return "score" if self.estimator is None else "row"

    def _curves(self, train: People, tune: People) -> list[Curve]:
        self.estimator_ = self._train(train)
        scores = self._inputs(tune.X)
        self._own_threshold = self._cut_off_of_estimator(tune.X, scores)
        return curves_of(scores, tune)

    def _cut_off_of_estimator(self, X: Any, scores: Floats) -> float | None:
        """`_own_threshold`, for a rule that is held near the present decisions."""
        return None

    @property
    def _scores_are_margins(self) -> bool:
        return self.estimator_ is not None and not hasattr(self.estimator_, "predict_proba")

    @property
    def _present_threshold(self) -> float:
        if self.threshold is not None:
            return self.threshold
        return self._usual_threshold if self._own_threshold is None else self._own_threshold

    @property
    def _usual_threshold(self) -> float:
        return 0.0 if self._scores_are_margins else 0.5


class GroupThresholdFit(ThresholdFit):
    """The least costly thresholds that meet a limit. `GroupThresholds` describes the settings."""

    min_accuracy: float | None
    never_lower: bool
    randomize: bool

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        if self.never_lower and self.favorable is None:
            raise InputError(
                f"never_lower depends on which decision is good for the person: {option('favorable', 'positive')}"
            )
        if self.budget is not None and not 0 < self.budget < 1:
            raise InputError(f"budget is {self.budget}. Give the share of people to select, between 0 and 1.")
        if self.min_accuracy is not None and tune.labelled is not None:
            raise InputError("min_accuracy needs everyone's label, and some are missing. Leave it out.")
        curves = self._curves(train, tune)
        present = [curve.cut_at(self._present_threshold) for curve in curves] if self.never_lower else None
        borrowing = Borrowing(tune, curves, self._present_threshold if self.never_lower else None, self.favorable)
        if self.randomize and not heavily_tied(tune):
            demands = Demands(self.budget, self.min_accuracy, present, self.favorable)
            return HullProgram(tune, curves, demands, borrowing).solve
        if self.budget is not None:
            raise InputError(
                "An exact budget needs draws that can split people with identical rows. Pass ids= (--id), and leave "
                "randomize on."
            )
        cuts = [self._allowed_cuts(curve) for curve in curves]
        totals = tune.totals().sum(0)

        def family(rung: Goal) -> Solution | None:
            chosen = best_single_cuts(curves, cuts, rung)
            if chosen is None:
                return None
            solution = borrowing.applied(single_solution(tune, curves, chosen))
            accuracy = 1 - rung.errors(solution.selected.sum(0), totals) / totals.sum()
            if self.min_accuracy is not None and accuracy < self.min_accuracy:
                return None
            return solution

        return family

    def _aimed(self, family: Family, goal: Goal, tune: People, held_out: HeldOut) -> Family:
        has_demands = self.never_lower or self.budget is not None or self.min_accuracy is not None
        can_split_ties = self.randomize and not heavily_tied(tune)
        # A threshold can be put at any value of one rate, but not of two, nor with demands that moving it would break.
        if len(goal.rates) > 1 or has_demands or not can_split_ties:
            return super()._aimed(family, goal, tune, held_out)
        curves = curves_of(held_out.inputs, held_out.people)
        borrowing = Borrowing(tune, curves_of(self._inputs(tune.X), tune)) if not goal.bound.all() else None

        def aimed(rung: Goal) -> Solution | None:
            solution = family(rung)
            if solution is None:
                return None
            solution = placed(solution, goal, tune.totals(), curves)
            return solution if borrowing is None else borrowing.applied(solution)

        return aimed

    def _allowed_cuts(self, curve: Curve) -> Ints:
        if not self.never_lower:
            return spread_cuts(0, curve.last_cut)
        present = curve.cut_at(self._present_threshold)
        if self.favorable == "positive":
            return spread_cuts(present, curve.last_cut)
        return spread_cuts(0, present)

    def _weighed(self, goal: Goal, tune: People) -> Goal:
        if self.threshold is None or self._has_stated_costs:
            return goal
        scores = self._inputs(tune.X)
        if not self._scores_are_margins and cuts_probabilities(self.threshold, scores):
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


@dataclass
class ScoreThresholds(GroupThresholdFit):
    """`GroupThresholds` for scores, labels and groups that have been read already.

    It takes `estimator` and `pos_label`, which are always None, so that a policy builds it as it does any mitigator.
    """

    estimator: None = None
    pos_label: None = None
    constraint: str = "demographic_parity"
    tolerance: float = 0.05
    confidence: float | None = 0.95
    random_state: int = 0
    min_ratio: float | None = None
    favorable: str | None = None
    reference: Any = None
    false_positive_cost: float | None = None
    false_negative_cost: float | None = None
    min_accuracy: float | None = None
    budget: float | None = None
    never_lower: bool = False
    threshold: float | None = None
    randomize: bool = True

    def fit(
        self, scores: Floats, labels: Floats, attributes: Mapping[str, Any], weight: Floats | None, ids: Any
    ) -> People:
        """Set `rule_` and `certificate_`, and return the people. Labels are 1 for the positive class, 0 or NaN."""
        self.missing = []  # No further value stands for a missing group.
        self.seed_ = self.random_state
        weight = None if weight is None else checked_weights(weight)
        group, groups = groups_of(attributes, self.missing)
        positive_index(list(np.unique(labels[~np.isnan(labels)])), None)  # It refuses a single class.
        ids = None if ids is None else id_array(ids)
        people = People(scores, (labels == 1).astype(np.intp), group, groups, weight, ids, labelled_among(labels))
        check_class_weights(people, self._labels(np.array([False, True])))
        self._fit_people(people)
        return people

    def _label_chances(self, known: People, X: Floats) -> Floats:
        return chances_by_score(self._inputs(X), known.X, known)

    def _train(self, train: People) -> None:
        return None

    def _inputs(self, X: Floats) -> Floats:
        return checked_scores(X)

    def _labels(self, positive: np.ndarray) -> np.ndarray:
        return positive.astype(float)
