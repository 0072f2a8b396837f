"""The one fit that every certified mitigator shares.

The rows are split three ways. The model is trained on the first part, and the second gives a ladder of rules
from strictest to loosest. The third tests them in that order and stops at the first failure. A rule that breaks
the limit is then returned only if the first such rule passed its own test, which has chance at most
`1 - confidence` (fixed-sequence testing).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import flat
from evenhand.errors import InputError, NotCertifiedError, listing
from evenhand.metrics.catalogue import needs_label, title_of
from evenhand.metrics.table import group_name
from evenhand.mitigate.base import BinaryMitigator, People, check_rows
from evenhand.mitigate.draws import decide
from evenhand.mitigate.evidence import Evidence
from evenhand.mitigate.program import Goal, constrained_rates, implied_costs
from evenhand.result import check_confidence
from evenhand.stats.bounds import Floats, Ints

_TRAINED, _PROBE, _LEAST_TESTED = 0.56, 0.03, 0.27
_OVERFIT = 0.025
"""How much lower its error rate may be on a model's training rows before they cannot tune its rule."""


class Rule(Protocol):
    """Turns what a mitigator knows of people into each one's chance of a positive decision."""

    @property
    def randomised(self) -> bool: ...

    def chances(self, inputs: Any, group: Ints) -> Floats: ...


@dataclass(frozen=True)
class Solution:
    """A rule, and the (groups, labels) weight of its positive decisions on the rows that it was fitted to."""

    rule: Rule
    selected: Floats


Family = Callable[[Goal], Solution | None]


class CertifiedMitigator(BinaryMitigator):
    """Subclasses say how to train, and which rule meets a given goal."""

    estimator: Any
    constraint: str
    tolerance: float
    confidence: float | None
    min_ratio: float | None
    favorable: str | None
    budget: float | None = None
    false_positive_cost: float | None = None
    false_negative_cost: float | None = None
    threshold: float | None = None

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        """Fit any models on `train`, and return the best rule on `tune` for a goal."""
        raise NotImplementedError

    def _inputs(self, X: Any) -> Any:
        """What rules need to know of some people."""
        raise NotImplementedError

    def _weighed(self, goal: Goal, tune: People) -> Goal:
        """The goal with any costs that depend on the fitted scores. The rows that test a rule have no say in them."""
        return goal

    def _training_share(self) -> float:
        return 0 if self.estimator is None or isinstance(self.estimator, FrozenEstimator) else _TRAINED

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, ids: Any = None) -> Self:
        """Fit a rule, and unless `confidence` is None certify it on rows that are held out.

        Parameters
        ----------
        sensitive_features : one column or several, optional
            The groups, unless `groups` names columns of X. Several are taken as their intersections.
        sample_weight : optional
            Counts in the loss, in the constraint and, as a survey weight, in the certificate.
        ids : optional
            What keys each person's draw where the rule randomises. `predict` then needs them too.

        Raises
        ------
        evenhand.NotCertifiedError
            If the rows cannot support the limit.
        """
        try:
            people = self._people(X, y, sensitive_features, sample_weight, ids)
            self.uses_ids_ = ids is not None
            goal = self._goal(people)
            self.rule_, evidence = (
                self._plain(people, goal) if self.confidence is None else self._certified(people, goal)
            )
        except Exception:
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)  # No earlier or half-made rule is left to be deployed.
            raise
        self.certificate_ = evidence.certificate(self.constraint, self.confidence)
        return self

    def _costs(self) -> tuple[float, float]:
        """As given, or else those under which a present `threshold` on a probability is the best one."""
        first, second = self.false_positive_cost, self.false_negative_cost
        margin = self.estimator is not None and not hasattr(self.estimator, "predict_proba")
        if first is None and second is None and not margin and self.threshold and 0 < self.threshold < 1:
            return implied_costs(self.threshold)
        return 1.0 if first is None else first, 1.0 if second is None else second

    def _goal(self, people: People) -> Goal:
        ratio = self.min_ratio is not None
        slack = self.tolerance if self.min_ratio is None else 1 - self.min_ratio
        costs = self._costs()
        if not 0 <= slack <= 1 or min(costs) <= 0:
            raise InputError("tolerance and min_ratio must be from 0 to 1, and the costs of errors above 0.")
        # Someone with one attribute missing still counts in the gap of another.
        bound = np.array([any(group.values()) for group in people.groups])
        goal = Goal(constrained_rates(self.constraint, self.favorable, ratio=ratio), slack, ratio, bound, costs)
        if bound.sum() < (1 if self.confidence is None else 2):
            raise InputError("A gap needs two groups, and the attribute has fewer.")
        for rate, among in zip(goal.rates, goal.among(people.totals()), strict=True):
            if empty := [group_name(people.groups[g]) for g in np.flatnonzero(bound & (among == 0)).tolist()]:
                label = self._labels(np.array(rate.among.mask[2] > 0))
                raise InputError(
                    f'{self.constraint} cannot be fitted: {listing(empty)} has nobody with the label "{label}", so its '
                    f"{title_of(rate.name)} is undefined. Merge the group, add rows, or use demographic_parity."
                )
        return goal

    def _plain(self, people: People, goal: Goal) -> tuple[Rule, Evidence]:
        family = self._family(people, people, goal)
        goal = self._weighed(goal, people)
        solution = family(goal)
        if solution is None:
            raise InputError(
                "No rule of this kind meets the limit together with the other settings. Loosen one of them."
            )
        if not self._useful(solution, people, goal):
            warnings.warn("The best rule is little or no better than giving everyone the same decision.", stacklevel=3)
        return solution.rule, Evidence.expected(goal, people, solution.selected)

    def _useful(self, solution: Solution, people: People, goal: Goal) -> bool:
        return goal.is_useful(solution.selected.sum(0), people.totals().sum(0), self.budget)

    def _certified(self, people: People, goal: Goal) -> tuple[Rule, Evidence]:
        assert self.confidence is not None
        alpha, share = check_confidence(self.confidence), self._training_share()
        tested = max(0.55 * (1 - share), _LEAST_TESTED)
        trained, spare, probe, held = people.parts([share, 1 - share - tested - _PROBE, _PROBE, tested], self.seed_)
        train, tune, test = (people.take(rows) for rows in (trained, np.r_[spare, probe], held))
        parts = [tune, test, *[train] * bool(share)]
        if any(
            (goal.among(part.totals())[:, goal.bound] == 0).any() or (part.totals().sum(0) == 0).any() for part in parts
        ):
            raise Evidence.of(goal, test, np.zeros(len(test), dtype=bool)).refusal(alpha, len(people), hopeless=True)
        # A model's own training rows mislead about error rates, but about selection rates only if it overfits.
        # So parity first tries to train and tune on the same rows, which is more accurate.
        family = None
        if share == _TRAINED and not any(map(needs_label, goal.rates)):
            family = self._reusing(people, np.r_[trained, spare], probe, goal)
        family = family or self._family(train, tune, goal)
        goal = self._weighed(goal, tune)
        inputs, passed, failed = self._inputs(test.X), None, None
        for rung in goal.ladder():
            if (solution := family(rung)) is None or not self._useful(solution, tune, goal):
                continue
            evidence = Evidence.of(
                goal, test, decide(solution.rule.chances(inputs, test.group), test.X, test.ids, self.seed_)
            )
            if evidence.gap(alpha)[1] > goal.slack:
                failed = evidence
                break
            passed = solution.rule, evidence
        if passed and passed[1].beats_constant(self.budget):
            return passed
        if failed and not passed:
            raise failed.refusal(alpha, len(people))
        raise NotCertifiedError(
            "No rule within the limit, and the other settings, does clearly better than giving everyone the same "
            "decision. "
            "Loosen the limit, improve the model, set the costs of errors, or pass ids= so that tied people can "
            "be split."
        )

    def _reusing(self, people: People, seen: Ints, probe: Ints, goal: Goal) -> Family | None:
        """Rules that are tuned on the training rows too, unless the `probe` rows show that the model overfits."""
        tune = people.take(np.r_[seen, probe])
        family = self._family(people.take(seen), tune, goal)
        if not len(probe) or (solution := family(goal)) is None:
            return None
        wrong = np.abs(solution.rule.chances(self._inputs(tune.X), tune.group) - tune.y)
        known, fresh = wrong[: len(seen)], wrong[len(seen) :]
        return family if fresh.mean() - known.mean() < _OVERFIT + fresh.std() / np.sqrt(len(fresh)) else None

    def decision_probability(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Each person's chance of the positive decision. It is 0 or 1 except where the rule randomises."""
        inputs = self._inputs(self._features(X))
        uses_group = self.attribute_use == "at decision time"
        group = self._places(X, sensitive_features) if uses_group else np.empty(0, dtype=np.intp)
        return self.rule_.chances(inputs, group)

    def predict(self, X: Any, sensitive_features: Any = None, ids: Any = None) -> np.ndarray:
        """Decisions in the labels' own words. A person gets the same one in any batch or order."""
        chances = self.decision_probability(X, sensitive_features)
        if self.uses_ids_ and ids is None and self.rule_.randomised:
            raise InputError("This rule was fitted with ids=, which key its draws. Pass them to predict too.")
        check_rows(X, {"ids": flat(ids)})
        return self._labels(decide(chances, self._features(X), flat(ids), self.seed_))
