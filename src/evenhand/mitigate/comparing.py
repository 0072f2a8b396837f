"""`evenhand.mitigate.compare`: what each way of narrowing a gap costs, on held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from evenhand.data.arrays import Missing, column_names, column_positions
from evenhand.data.cells import Factor
from evenhand.data.columns import Names
from evenhand.errors import InputError, NotCertifiedError, closest
from evenhand.metrics.catalogue import SELECTION_RATE, favorable_sign, metric_named
from evenhand.metrics.gaps import Measured, estimate, worst_of
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.reference import FromReference
from evenhand.metrics.table import Confusion, Grouping
from evenhand.mitigate.base import BinaryMitigator, Mitigator, People
from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.certified import CertifiedMitigator
from evenhand.mitigate.comparison import Candidate, Comparison, ComparisonSettings, GroupEffect
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.program import Goal, constrained_rates, implied_costs
from evenhand.mitigate.reductions import BlindThresholds, ExponentiatedGradient
from evenhand.mitigate.reference import reference_place
from evenhand.mitigate.thresholds import GroupThresholds, RejectOption
from evenhand.mitigate.wrappers import Reweighing
from evenhand.parts import Estimate, changed
from evenhand.result import Input, check_confidence, heading
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.design import Totals
from evenhand.stats.paired import gap_change, rate_change

METHODS: Mapping[str, type[BinaryMitigator]] = {
    "reweighing": Reweighing,
    "group_thresholds": GroupThresholds,
    "blind_thresholds": BlindThresholds,
    "exponentiated_gradient": ExponentiatedGradient,
    "reject_option": RejectOption,
}


@dataclass(frozen=True)
class _Alternative:
    """A model to try."""

    name: str
    model: Any
    blanked: Sequence[Any] | None = None
    """The columns that it must do without."""

    @property
    def attribute_use(self) -> str:
        return getattr(self.model, "attribute_use", "only to compare models")


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    sensitive_features: Any = None,
    *,
    constraint: str = "demographic_parity",
    methods: Sequence[str] = ("reweighing", "group_thresholds", "blind_thresholds"),
    tolerances: Sequence[float] = (0.05, 0.1),
    candidates: Mapping[str, Any] | None = None,
    drop: Sequence[Names] = (),
    threshold: float | None = None,
    groups: Any = None,
    reference: Any = None,
    sample_weight: Any = None,
    ids: Any = None,
    missing: Missing = None,
    pos_label: Any = None,
    favorable: str | None = None,
    confidence: float | None = 0.95,
    test_size: float = 0.3,
    random_state: int = 0,
) -> Comparison:
    """Fit alternatives to a model on one part of the rows, and measure accuracy and gap on the rest.

    Parameters
    ----------
    estimator : classifier
        The baseline, and the learner of each method.
    methods : list of str
        Any of "reweighing", "group_thresholds", "blind_thresholds", "exponentiated_gradient" and "reject_option".
    tolerances : list of float
    groups, reference, missing, pos_label, favorable
        As for `GroupThresholds`.
    ids : optional
        Each row's person. A person's rows stay on one side of every split, and the intervals allow for them.
    candidates : dict, optional
        More classifiers or mitigators, by name.
    drop : list, optional
        Each item, a column or a list of them, is one more candidate: the baseline without them.
    threshold : float, optional
        The probability from which the model now decides positive, if it is not 0.5. Plain classifiers are cut
        there, and each method weighs its errors to match.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]] * 20, [0, 0, 1, 1] * 20
    >>> found = compare(LogisticRegression(), X, y, list("aaaabbbb") * 10, methods=["reweighing"])
    >>> [candidate.name for candidate in found.candidates]
    ['baseline', 'reweighing']
    """
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f'There is no method "{unknown[0]}". {closest(unknown[0], METHODS)}')
    if not 0 < test_size < 1:
        raise InputError(f"test_size is {test_size}. Give a share between 0 and 1.")
    if threshold is not None and not (0 < threshold < 1 and hasattr(estimator, "predict_proba")):
        raise InputError(
            "threshold must be between 0 and 1, and the estimator must have predict_proba, since each candidate is "
            "cut there. Wrap the estimator in CalibratedClassifierCV, and give the threshold as a probability."
        )
    alpha = check_confidence(confidence or 0.95)
    reader = BinaryMitigator()
    reader.groups = groups
    reader.missing = missing
    reader.pos_label = pos_label
    reader.random_state = random_state
    people = reader._people(X, y, sensitive_features, sample_weight, ids)
    base = reference_place(reference, people.groups)
    goal = Goal(
        constrained_rates(constraint, favorable), slack=0, ratio=False, bound=people.fully_known, reference=base
    )
    train, test = people.split([1 - test_size, test_size], random_state)
    settings = ComparisonSettings(
        constraint=constraint,
        favorable=favorable,
        confidence=None if confidence is None else float(confidence),
        threshold=None if threshold is None else float(threshold),
        test_size=float(test_size),
        random_state=None if random_state is None else int(random_state),
        reference=None if base is None else people.groups[base],
    )

    alternatives = []
    for method in methods:
        alternatives += _mitigated(estimator, method, tolerances, settings, pos_label)
    alternatives += [_without(estimator, people.X, names) for names in drop]
    alternatives += [_Alternative(name, model) for name, model in (candidates or {}).items()]

    trial = _Trial(reader, train, test, goal, settings, alpha)
    baseline = _Alternative("baseline", estimator)
    baseline_decisions, certificate = trial.decide(baseline)
    found = [changed(trial.measure(baseline, baseline_decisions, baseline_decisions), certificate=certificate)]
    for alternative in alternatives:
        try:
            decisions, certificate = trial.decide(alternative)
        except (NotCertifiedError, InputError) as error:
            found.append(Candidate(name=alternative.name, attribute_use=alternative.attribute_use, error=str(error)))
        else:
            found.append(changed(trial.measure(alternative, baseline_decisions, decisions), certificate=certificate))
    return Comparison(
        **heading(Input()),
        settings=settings,
        rows=len(people),
        test_rows=len(test),
        candidates=tuple(found),
        people=people.distinct_ids,
        test_people=test.distinct_ids,
    )


def _mitigated(
    estimator: Any, method: str, tolerances: Sequence[float], settings: ComparisonSettings, pos_label: Any
) -> list[_Alternative]:
    """One method at each tolerance, or once if it has none."""
    if method == "reweighing":
        return [_Alternative(method, Reweighing(estimator, random_state=settings.random_state))]
    alternatives = []
    for tolerance in tolerances:
        model = METHODS[method](
            estimator,
            constraint=settings.constraint,
            tolerance=tolerance,
            confidence=settings.confidence,
            random_state=settings.random_state,
            pos_label=pos_label,
            favorable=settings.favorable,
            reference=settings.reference,
        )
        if isinstance(model, GroupThresholds | RejectOption):
            model.set_params(threshold=settings.threshold)
        elif settings.threshold is not None:
            false_positive_cost, false_negative_cost = implied_costs(settings.threshold)
            model.set_params(false_positive_cost=false_positive_cost, false_negative_cost=false_negative_cost)
        alternatives.append(_Alternative(f"{method} at {tolerance:g}", model))
    return alternatives


def _without(estimator: Any, X: Any, names: Names) -> _Alternative:
    """The baseline without some columns."""
    if not hasattr(X, "columns") or isinstance(estimator, FrozenEstimator):
        raise InputError("drop needs X to be a data frame, and an estimator that can be retrained.")
    dropped = [names] if isinstance(names, str) else list(names or ())
    known = column_names(X)
    blanked = [known[position] for position in column_positions(X, dropped).values()]
    return _Alternative(f"without {', '.join(dropped)}", estimator, blanked)


def _blanked(people: People, columns: Sequence[Any], like: People) -> People:
    """People with one value throughout some columns. Unlike removing them, this suits a pipeline that names them."""
    frame = nw.from_native(people.X, eager_only=True)
    examples = nw.from_native(like.X, eager_only=True)
    first_row = [0] * len(frame)
    constants = [examples[name].drop_nulls()[first_row] for name in columns]
    return replace(people, X=frame.with_columns(constants).to_native())


def _attributes(people: People, places: Ints) -> dict[str, Factor]:
    """The value of each attribute for some places in `people.groups`."""
    return {name: Factor(places, [group[name] for group in people.groups]) for name in people.groups[0]}


def _widest_gaps(tables: Floats) -> tuple[float, float]:
    """The largest gap under the first decisions and under the second, from (rates, groups, first, second) weights."""
    totals = tables.sum((2, 3))
    with np.errstate(invalid="ignore"):
        first = tables[:, :, 1, :].sum(-1) / totals
        second = tables[:, :, :, 1].sum(-1) / totals
    return float(np.ptp(first, axis=1).max()), float(np.ptp(second, axis=1).max())


@dataclass(frozen=True)
class _Trial:
    """The one split of the rows on which every alternative is fitted and measured."""

    reader: BinaryMitigator
    """It has read the labels, and knows which is positive."""
    train: People
    test: People
    goal: Goal
    settings: ComparisonSettings
    alpha: float

    def decide(self, alternative: _Alternative) -> tuple[Bools, Certificate | None]:
        """Fit an alternative, and give its decisions on the held-out rows with any certificate."""
        train = self.train
        test = self.test
        if alternative.blanked is not None:
            train = _blanked(train, alternative.blanked, like=self.train)
            test = _blanked(test, alternative.blanked, like=self.train)
        fitted = self._fit(alternative.model, train)
        certificate = getattr(fitted, "certificate_", None)
        if not isinstance(certificate, Certificate):
            certificate = None

        needs_group = alternative.attribute_use == "at decision time"
        has_own_rule = needs_group or isinstance(fitted, CertifiedMitigator)
        threshold = self.settings.threshold
        if threshold is not None and not has_own_rule and hasattr(fitted, "predict_proba"):
            return self.reader._score(fitted, test.X) >= threshold, certificate
        if isinstance(fitted, CertifiedMitigator) and test.ids is not None:
            predicted = fitted.predict(test.X, _attributes(test, test.group), ids=test.ids)
        elif needs_group and isinstance(fitted, Mitigator):
            predicted = fitted.predict(test.X, _attributes(test, test.group))
        else:
            predicted = fitted.predict(test.X)
        return np.asarray(predicted) == self.reader._positive_label, certificate

    def _fit(self, model: Any, train: People) -> Any:
        if not isinstance(model, Mitigator):
            return self.reader._fit_base(model, train)
        # The groups have been read already, so no name among them is a placeholder.
        fresh = clone(model).set_params(groups=None, missing=[])
        ids = {"ids": train.ids} if has_fit_parameter(fresh, "ids") else {}
        return fresh.fit(train.X, self.reader._labels(train.y), _attributes(train, train.group), train.weight, **ids)

    def measure(self, alternative: _Alternative, baseline: Bools, decisions: Bools) -> Candidate:
        """The accuracy and gap of some decisions, and their changes from the baseline's."""
        tail = self.alpha / 2
        accuracy = metric_named("accuracy").parts
        favorable = self.settings.favorable
        outcome_rate = metric_named("favorable_rate", favorable).parts if favorable else (SELECTION_RATE,)

        confusion = RuleEvidence.of(self.goal, self.test, decisions).confusion
        difference, ratio = self._worst_gap(confusion)

        pairs = self.test.tabulate(baseline, decisions)
        correct = paired_tables(accuracy, pairs)[0]
        rate_changes = rate_change(paired_tables(outcome_rate, pairs)[0], tail)
        accuracy_changes = rate_change(correct, tail)
        effects = [
            GroupEffect(
                group=dict(group),
                rate_change=estimate(rate_changes[place]),
                accuracy_change=estimate(accuracy_changes[place]),
            )
            for place, group in enumerate(self.test.groups)
        ]
        return Candidate(
            name=alternative.name,
            attribute_use=alternative.attribute_use,
            accuracy=estimate(confusion.pooled().bounds(accuracy, tail)[0, 0]),
            difference=difference,
            ratio=ratio,
            accuracy_change=estimate(rate_change(correct.sum(0, keepdims=True), tail)[0]),
            difference_change=self._gap_change(pairs, tail),
            groups=tuple(effects),
        )

    def _gap_change(self, pairs: Totals, tail: float) -> Estimate:
        """The change in the largest gap, from a (groups, labels, baseline's decision, decision) table.

        The change in the largest distance from a reference lies between the least and the most change in any one
        group's. It is at least that of the group which was farthest, and at most that of the group which now is, so
        the outermost of the groups' own bounds need no correction.
        """
        rates = self.goal.rates
        base = self.goal.reference
        others = [place for place in np.flatnonzero(self.goal.bound).tolist() if place != base]
        if base is None or not others:
            return estimate(gap_change(paired_tables(rates, pairs[self.goal.bound]), tail))
        tables = [paired_tables(rates, pairs[np.array([base, place])]) for place in others]
        changes = [gap_change(table, tail) for table in tables]
        before, after = np.max([_widest_gaps(table.weights) for table in tables], axis=0)
        low = np.min([change.low for change in changes])
        high = np.max([change.high for change in changes])
        return Estimate.of(after - before, low, high)

    def _reference(self) -> dict[str, str]:
        return {name: str(value) for name, value in (self.settings.reference or {}).items()}

    def _worst_gap(self, confusion: Confusion) -> tuple[Estimate, Estimate]:
        """The largest difference and the smallest ratio in any constrained rate, between groups or from a reference."""
        rates = self.goal.rates
        size = len(self.test.groups)
        measured = Measured.of(
            Grouping(_attributes(self.test, np.arange(size)), self.test.group, size),
            [rate.name for rate in rates],
            lambda tail: confusion.bounds(rates, tail),
            self.alpha,
            lambda *_: "The group has nobody that it can be measured on.",
            len(rates),
        )
        against = FromReference.of(measured, self._reference(), len(rates))
        if against is None:
            gaps = [measured.gap(row) for row in range(len(rates))]
        else:
            gaps = [against.gap(row, favorable_sign(rate, self.settings.favorable)) for row, rate in enumerate(rates)]
        worst = worst_of(gaps)
        return worst.difference, worst.ratio
