"""The one fit that every certified mitigator shares. It loads no scikit-learn.

The rows are split three ways. The model is trained on the first part, and the second gives a ladder of rules
from strictest to loosest. The third corrects the ladder's aim in each group, and then tests its rules in order up
to the first failure. A rule's true rates differ from those on the third part by that part's sampling noise, which
is nearly the same for neighbouring rules, and the test leaves room for it in every pair of groups at once.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from evenhand.errors import InputError, NotCertifiedError, listing
from evenhand.metrics.catalogue import needs_label, title_of
from evenhand.metrics.table import group_name
from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.holdout import HeldOut, share_to_hold_out
from evenhand.mitigate.people import People
from evenhand.mitigate.program import (
    Costs,
    Goal,
    constrained_rates,
    counted_labels,
    counts_decision,
    implied_costs,
    tilts_between,
)
from evenhand.mitigate.reference import reference_place
from evenhand.mitigate.unlabelled import refuse_rates_that_need_labels, with_stand_ins
from evenhand.parts import changed
from evenhand.result import check_confidence
from evenhand.stats.bounds import Floats, Ints

TRAINED = 0.56
"""The share of the rows that train a model, if there is one to train."""
_TESTED = 0.55
"""The share of the other rows that test its rules."""
_LEAST_TESTED = 0.27
_MOST_TESTED = 0.6
_MOST_TESTED_UNTRAINED = 0.75
"""Where rows are few for the limit, the share that tests grows as far as these."""
_MOST_AIMS = 3
_PROBE = 0.03
"""The share that is never trained on, to show whether the model overfits."""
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
"""The best rule of some kind for each goal, or None where no such rule meets it."""


class _Tested(NamedTuple):
    """A rule with what is known of its gap."""

    rule: Rule
    evidence: RuleEvidence


class CertifiedFit:
    """Subclasses say how to train, and which rule meets a given goal. `CertifiedMitigator` makes it an estimator."""

    estimator: Any
    constraint: str
    tolerance: float
    confidence: float | None
    min_ratio: float | None
    favorable: str | None
    reference: Any = None
    budget: float | None = None
    false_positive_cost: float | None = None
    false_negative_cost: float | None = None
    threshold: float | None = None
    seed_: int
    rule_: Rule

    def _family(self, train: People, tune: People, goal: Goal) -> Family:
        """Fit any models on `train`, and return the best rule on `tune` for a goal."""
        raise NotImplementedError

    def _inputs(self, X: Any) -> Any:
        """What rules need to know of some people."""
        raise NotImplementedError

    def _label_chances(self, known: People, X: Any) -> Floats:
        """Each row's chance of a positive label, as some people whose labels are known suggest."""
        raise NotImplementedError

    def _weighed(self, goal: Goal, tune: People) -> Goal:
        """The goal with any costs that depend on the fitted scores. The rows that test a rule have no say in them."""
        return goal

    def _training_share(self) -> float:
        """The share of the rows that train a model."""
        return 0

    def _labels(self, positive: np.ndarray) -> np.ndarray:
        """Decisions in the user's own words."""
        raise NotImplementedError

    def _fit_people(self, people: People) -> None:
        """Set `rule_` and `certificate_`."""
        goal = self._goal(people)
        tested = self._plain(people, goal) if self.confidence is None else self._certified(people, goal)
        self.rule_ = tested.rule
        self.certificate_ = self._certificate(tested.evidence)

    def _certificate(self, evidence: RuleEvidence, tests: int = 1) -> Certificate:
        """The record, which names the favourable class: a forgotten `pos_label` turns a ratio upside down."""
        certificate = evidence.certificate(self.constraint, self.confidence, tests)
        if self.favorable is None or self.estimator is None:
            return certificate
        label = self._labels(np.array(self.favorable == "positive"))
        return changed(certificate, favorable_class=str(label))

    @property
    def _has_stated_costs(self) -> bool:
        return self.false_positive_cost is not None or self.false_negative_cost is not None

    def _costs(self) -> Costs:
        """As given, or else those under which a present `threshold` on a probability is the best one."""
        if self._has_stated_costs:
            return Costs(
                1.0 if self.false_positive_cost is None else self.false_positive_cost,
                1.0 if self.false_negative_cost is None else self.false_negative_cost,
            )
        gives_margins = self.estimator is not None and not hasattr(self.estimator, "predict_proba")
        if self.threshold is not None and 0 < self.threshold < 1 and not gives_margins:
            return implied_costs(self.threshold)
        return Costs()

    def _goal(self, people: People) -> Goal:
        ratio = self.min_ratio is not None
        slack = self.tolerance if self.min_ratio is None else 1 - self.min_ratio
        costs = self._costs()
        if not 0 <= slack <= 1 or min(costs) <= 0:
            raise InputError("tolerance and min_ratio must be from 0 to 1, and the costs of errors above 0.")
        bound = people.fully_known
        rates = constrained_rates(self.constraint, self.favorable, ratio=ratio)
        goal = Goal(rates, slack, ratio, bound, costs, reference_place(self.reference, people.groups))
        if ratio and goal.reference is not None and not all(counts_decision(rate, self.favorable) for rate in rates):
            raise InputError(
                f"min_ratio against a reference is a floor on a favourable rate, and {self.constraint} here compares "
                "an unfavourable one. Use tolerance, or leave the reference out."
            )
        fewest_groups = 1 if self.confidence is None else 2
        if bound.sum() < fewest_groups:
            raise InputError("A gap needs two groups in which no attribute is missing, and there are fewer.")
        refuse_rates_that_need_labels(people, goal, self.constraint)
        self._refuse_undefined_rates(people, goal)
        return goal

    def _refuse_undefined_rates(self, people: People, goal: Goal) -> None:
        for rate, among in zip(goal.rates, goal.among(people.totals()), strict=True):
            empty = [group_name(people.groups[place]) for place in np.flatnonzero(goal.bound & (among == 0)).tolist()]
            if not empty:
                continue
            _, counts_positives = counted_labels(rate)
            label = self._labels(np.array(counts_positives > 0))
            raise InputError(
                f'{self.constraint} cannot be fitted: {listing(empty)} has nobody with the label "{label}", so its '
                f"{title_of(rate.name)} is undefined. Merge the group, add rows, or use demographic_parity."
            )

    def _plain(self, people: People, goal: Goal) -> _Tested:
        if people.labelled is not None:
            people = with_stand_ins(people, self._label_chances(people.with_labels(), people.X))
        family = self._family(people, people, goal)
        goal = self._weighed(goal, people)
        solution = family(goal)
        if solution is None:
            raise InputError(
                "No rule of this kind meets the limit together with the other settings. Loosen one of them."
            )
        if not self._useful(solution, people, goal):
            warnings.warn("The best rule is little or no better than giving everyone the same decision.", stacklevel=4)
        if people.labelled is None:
            return _Tested(solution.rule, RuleEvidence.expected(goal, people, solution.selected))
        chances = solution.rule.chances(self._inputs(people.X), people.group)
        return _Tested(solution.rule, RuleEvidence.of(goal, people, chances))

    def _useful(self, solution: Solution, people: People, goal: Goal) -> bool:
        return goal.is_useful(solution.selected.sum(0), people.totals().sum(0), self.budget)

    def _certified(self, people: People, goal: Goal) -> _Tested:
        assert self.confidence is not None
        alpha = check_confidence(self.confidence)
        training_share = self._training_share()
        trained, spare, probe, tested_rows = people.parts(_shares(people, goal, training_share), self.seed_)
        people = self._standing_in(people, tested_rows)
        train = people.take(trained)
        tune = people.take(np.concatenate([spare, probe]))
        test = people.take(tested_rows)

        in_use = [train, tune, test] if training_share else [tune, test]
        if not all(can_be_measured(part, goal) for part in in_use):
            nobody = np.zeros(len(test), dtype=bool)
            raise RuleEvidence.of(goal, test, nobody).refusal(alpha, len(people), hopeless=True)

        # A model's own training rows mislead about error rates, but about selection rates only if it overfits.
        # So parity first tries to train and tune on the same rows, which is more accurate.
        reused = None
        if training_share == TRAINED and not any(map(needs_label, goal.rates)):
            reused = self._reusing(people, np.concatenate([trained, spare]), probe, goal)
        if reused is None:
            family = self._family(train, tune, goal)
            goal = self._weighed(goal, tune)
        else:
            goal = self._weighed(goal, tune)
            family, tune = reused

        held_out = HeldOut(test, self._inputs(test.X), self.seed_)
        family = self._aimed(family, goal, tune, held_out)
        passed = None
        for solution in self._climb(family, goal, tune):
            tested = _Tested(solution.rule, held_out.evidence(solution.rule, goal))
            if tested.evidence.gap(alpha).bound > goal.slack:
                if passed is None:
                    raise tested.evidence.refusal(alpha, len(people))
                break
            passed = tested
        if passed is None or not passed.evidence.beats_constant(self.budget):
            raise NotCertifiedError(
                "No rule within the limit, and the other settings, does clearly better than giving everyone the same "
                "decision. Loosen the limit, improve the model, set the costs of errors, or pass ids= so that tied "
                "people can be split."
            )
        return passed

    def _standing_in(self, people: People, tested_rows: Ints) -> People:
        """The people with stand-ins for unknown labels, in which the rows that test a rule have no say."""
        if people.labelled is None:
            return people
        is_tested = np.bincount(tested_rows, minlength=len(people))
        known = people.take(np.flatnonzero(is_tested == 0)).with_labels()
        if not known.has_both_labels:
            return people  # Nothing can be fitted, and the check of the parts says so.
        return with_stand_ins(people, self._label_chances(known, people.X), is_tested)

    def _climb(self, family: Family, goal: Goal, tune: People) -> Iterator[Solution]:
        """The useful rules from strictest to loosest."""
        for rung in goal.ladder():
            solution = family(rung)
            if solution is not None and self._useful(solution, tune, goal):
                yield solution

    def _aimed(self, family: Family, goal: Goal, tune: People, held_out: HeldOut) -> Family:
        """The family, corrected by how far its strictest rule's rates on the held-out rows are from those expected.

        The correction reaches a family as `Goal.tilts`. One that ignores them is still tested, but passes less often.
        """
        assert self.confidence is not None
        aimed = family
        for attempt in range(_MOST_AIMS):
            strictest = next(self._climb(aimed, goal, tune), None)
            if strictest is None:
                return family
            evidence = held_out.evidence(strictest.rule, goal)
            if attempt and evidence.gap(1 - self.confidence).bound <= goal.slack:
                break
            tuned = goal.rates_of(strictest.selected, tune.totals())
            observed = np.nan_to_num(evidence.confusion.values(goal.rates))
            aimed = _with_tilts(family, tilts_between(tuned, observed))
        return aimed

    def _reusing(self, people: People, seen: Ints, probe: Ints, goal: Goal) -> tuple[Family, People] | None:
        """Rules tuned on the training rows too, with all their tuning rows. None if `probe` shows overfitting."""
        tune = people.take(np.concatenate([seen, probe]))
        family = self._family(people.take(seen), tune, goal)
        solution = family(goal) if len(probe) else None
        if solution is None:
            return None
        errors = np.abs(solution.rule.chances(self._inputs(tune.X), tune.group) - tune.y)
        on_seen, on_probe = np.split(errors, [len(seen)])
        if tune.labelled is not None:
            on_seen = on_seen[tune.labelled[: len(seen)]]
            on_probe = on_probe[tune.labelled[len(seen) :]]
            if not len(on_probe):
                return None
        standard_error = on_probe.std() / np.sqrt(len(on_probe))
        if on_probe.mean() - on_seen.mean() < _OVERFIT + standard_error:
            return family, tune
        return None


def _shares(people: People, goal: Goal, training_share: float) -> list[float]:
    """The shares of the rows that train, that only tune, that probe for overfitting, and that test."""
    usual = max(_TESTED * (1 - training_share), _LEAST_TESTED)
    most = _MOST_TESTED if training_share else _MOST_TESTED_UNTRAINED
    tested = max(usual, min(share_to_hold_out(people, goal), most))
    trained = training_share * (1 - tested) / (1 - usual)
    return [trained, 1 - trained - tested - _PROBE, _PROBE, tested]


def _with_tilts(family: Family, tilts: Floats) -> Family:
    return lambda rung: family(replace(rung, tilts=tilts))


def can_be_measured(people: People, goal: Goal) -> bool:
    """Whether some people have both labels, and someone in each constrained rate of each constrained group."""
    return people.has_both_labels and bool(goal.among(people.totals())[:, goal.bound].all())
