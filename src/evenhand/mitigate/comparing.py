"""`evenhand.mitigate.compare`: the search for a less discriminatory alternative."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import Missing
from evenhand.data.columns import Names
from evenhand.errors import InputError, option, plural, quoted
from evenhand.metrics.table import group_name
from evenhand.mitigate.alternatives import (
    BASELINE,
    UNUSED,
    Alternative,
    Path,
    checked_methods,
    checked_uses,
    grid_points,
    refuse_other_use,
    subsets,
    with_distinct_names,
)
from evenhand.mitigate.base import BinaryMitigator, People
from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.choosing import ChoiceRule
from evenhand.mitigate.comparison import Candidate, Choice, Comparison, ComparisonSettings
from evenhand.mitigate.fitted import cut_at_share
from evenhand.mitigate.measuring import Decided, Yardstick, head_count, share_selected
from evenhand.mitigate.program import Costs, Goal, constrained_rates, implied_costs
from evenhand.mitigate.reference import reference_place
from evenhand.mitigate.training import Trainer, Tried, checked_fit_params
from evenhand.parts import changed
from evenhand.result import DataReading, Input, check_confidence, heading
from evenhand.stats.bounds import Bools

_WORTH_PROCESSES = 8.0
"""The seconds of fitting from which starting more processes pays."""
_CERTIFIED_TRAINING = 0.56
"""The least share of its rows on which a certified method usually trains its model."""


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    sensitive_features: Any = None,
    *,
    constraint: str = "demographic_parity",
    methods: Sequence[str] | None = None,
    tolerances: Sequence[float] | None = None,
    min_ratios: Sequence[float] | None = None,
    candidates: Mapping[str, Any] | None = None,
    drop: Sequence[Names] | str = (),
    param_grid: Any = None,
    attribute_use: Names = None,
    top: float | None = None,
    threshold: float | None = None,
    same_share: bool = True,
    max_auc_loss: float | None = 0.02,
    max_added_cost: float | None = 0.02,
    min_group_size: int = 30,
    false_positive_cost: float | None = None,
    false_negative_cost: float | None = None,
    groups: Any = None,
    reference: Any = None,
    sample_weight: Any = None,
    ids: Any = None,
    missing: Missing = None,
    pos_label: Any = None,
    favorable: str | None = None,
    fit_params: Mapping[str, Any] | None = None,
    confidence: float | None = 0.95,
    test_size: float = 0.3,
    choice_size: float = 0.25,
    n_jobs: int | None = None,
    progress: bool | None = None,
    random_state: int = 0,
) -> Comparison:
    """Fit alternatives to a model on some rows, choose one on others, and measure them all on the rest.

    Parameters
    ----------
    estimator : classifier
        The model in use, which is the baseline and the learner of each method.
    methods : list of str, optional
        Any of "constrained", "reweighing", "group_thresholds", "blind_thresholds", "exponentiated_gradient" and
        "reject_option". The default is the first four, with "constrained" only if the estimator allows it.
    tolerances, min_ratios : list of float, optional
        The limits at which each method is tried. With `min_ratios`, candidates are ranked by ratio. With neither,
        "constrained" aims at 75%, 50% and 25% of the baseline's gap, and the others at 0.05 and 0.1.
    candidates : dict, optional
        More classifiers or mitigators, by name.
    drop : list or "each", optional
        Each item, a column or a list of them, is one more candidate: the baseline without them.
    param_grid : dict or list of dict, optional
        As for `GridSearchCV`. Each point is one more candidate.
    attribute_use : str or list of str, optional
        Try only the methods that use the attribute in these ways, and let any of them be chosen. By default all are
        tried, but none that reads or infers the attribute when it decides is chosen.
    top : float, optional
        The share of people who now get the positive decision.
    threshold : float, optional
        In place of `top`, the probability from which the model now decides positive, if it is not 0.5.
    same_share : bool
        Each candidate selects the baseline's share. With False, each is cut at `threshold`.
    max_auc_loss, max_added_cost : float or None
        The most that the chosen candidate may give up, on the choosing rows.
    min_group_size : int
        A group with fewer people among the choosing rows, or among those held out, is listed but not judged.
    false_positive_cost, false_negative_cost : float, optional
        For the cost per person. Each is 1, or what `threshold` implies.
    groups, reference, missing, pos_label, favorable, confidence
        As for `GroupThresholds`. With `confidence=None` no method certifies, and intervals are at 95%.
    ids : optional
        Each row's person. A person's rows stay on one side of every split, and the intervals allow for them.
    fit_params : dict, optional
        For each `fit` of the estimator, such as `eval_set`. An evaluation set is laid out like X, from other people.
    test_size, choice_size : float
        The share of the rows that is held out to confirm, and the share of the rest that the choice is made on.
    n_jobs : int, optional
        How many fits run at once, on one thread each. The default is every core, unless the fits are quick.
    progress : bool, optional
        Whether each fit is reported on standard error. The default is to do so on a terminal.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3]] * 20, [0, 0, 1, 1] * 20
    >>> found = compare(LogisticRegression(), X, y, list("aaaabbbb") * 10, methods=["reweighing"])
    >>> [candidate.name for candidate in found.candidates]
    ['baseline', 'reweighing']
    """
    alpha = check_confidence(confidence or 0.95)
    reader = BinaryMitigator()
    reader.groups = groups
    reader.missing = missing
    reader.pos_label = pos_label
    reader.random_state = random_state
    people = reader._people(X, y, sensitive_features, sample_weight, ids)
    base = reference_place(reference, people.groups)
    rates = constrained_rates(constraint, favorable, ratio=min_ratios is not None)
    costs = _costs(false_positive_cost, false_negative_cost, threshold)
    settings = ComparisonSettings(
        constraint=constraint,
        favorable=favorable,
        confidence=_number(confidence),
        threshold=_number(threshold),
        test_size=float(test_size),
        random_state=None if random_state is None else int(random_state),
        reference=None if base is None else people.groups[base],
        top=_number(top),
        same_share=bool(same_share),
        choice_size=float(choice_size),
        attribute_use=checked_uses(attribute_use),
        false_positive_cost=float(costs.false_positive),
        false_negative_cost=float(costs.false_negative),
        max_auc_loss=_number(max_auc_loss),
        max_added_cost=_number(max_added_cost),
        ranked_by="difference" if min_ratios is None else "ratio",
        min_group_size=int(min_group_size),
    )
    _check(settings, estimator, n_jobs)
    for name, limits in {"tolerances": tolerances, "min_ratios": min_ratios}.items():
        if limits is not None and (np.ndim(limits) != 1 or not all(0 <= limit <= 1 for limit in limits)):
            raise InputError(f"{name} is {limits}. Give a list of numbers from 0 to 1.")
    method_names = checked_methods(methods, estimator, settings.attribute_use)
    plain = [*subsets(estimator, people.X, drop), *grid_points(estimator, param_grid)]
    own = [Alternative(str(name), model) for name, model in (candidates or {}).items()]
    for alternative in own:
        refuse_other_use(alternative.name, alternative.attribute_use, settings.attribute_use)

    seen, confirming = people.split([1 - test_size, test_size], reader.seed_)
    train, choosing = seen.split([1 - choice_size, choice_size], reader.seed_)
    if not (len(train) and len(choosing) and len(confirming)):
        raise InputError(f"{len(people)} rows are too few to train, choose and confirm on different people. Add rows.")
    too_small, notes = _too_small(choosing, confirming, base, settings.min_group_size)
    goal = Goal(rates, slack=0, ratio=False, bound=people.fully_known & ~too_small, reference=base)
    trainer = Trainer(reader, train, choosing, confirming, checked_fit_params(fit_params), threshold, top, too_small)
    started = time.perf_counter()
    baseline = trainer.run(Alternative(BASELINE, estimator))
    seconds_a_fit = time.perf_counter() - started

    search = _Search.of(trainer, baseline, goal, settings, alpha)
    path = Path(settings, pos_label, tolerances, min_ratios, search.rule.baseline, _cut(baseline))
    mitigated = [alternative for method in method_names for alternative in path.along(method, estimator)]
    alternatives = with_distinct_names([*mitigated, *plain, *own])
    if n_jobs is None:
        n_jobs = -1 if seconds_a_fit * len(alternatives) > _WORTH_PROCESSES else 1
    fates = search.trainer.attempt_all(alternatives, n_jobs, progress)

    alternatives.insert(0, Alternative(BASELINE, estimator))
    tried = dict(zip([one.name for one in alternatives], [baseline, *fates], strict=True))
    found = [search.candidate(alternative, tried[alternative.name]) for alternative in alternatives]
    notes += [f"{name}: {warning}" for name, fate in tried.items() for warning in fate.warnings]
    notes += _backwards_notes(found[0], confirming, favorable)
    notes += search.rule.share_notes(search.rule.chosen(found[1:]))
    result = Comparison(
        **heading(Input(), notes, _reading(reader, people, favorable)),
        settings=settings,
        rows=len(people),
        choice_rows=len(choosing),
        test_rows=len(confirming),
        people=people.distinct_ids,
        test_people=confirming.distinct_ids,
        share=search.trainer.share,
        candidates=tuple(found),
        choice=search.choice(found, tried),
        baselines=search.other_baselines(estimator, seen, found),
        small_groups=tuple(dict(group) for group in compress(people.groups, too_small)),
    )
    return result.with_models({name: fate.model for name, fate in tried.items() if fate.model is not None})


def _number(given: float | None) -> float | None:
    return None if given is None else float(given)


def _costs(false_positive: float | None, false_negative: float | None, threshold: float | None) -> Costs:
    if false_positive is None and false_negative is None and threshold is not None:
        return implied_costs(threshold)
    return Costs(1.0 if false_positive is None else false_positive, 1.0 if false_negative is None else false_negative)


def _check(settings: ComparisonSettings, estimator: Any, n_jobs: int | None) -> None:
    shares = {"test_size": settings.test_size, "choice_size": settings.choice_size, "top": settings.top}
    for name, share in shares.items():
        if share is not None and not 0 < share < 1:
            raise InputError(f"{name} is {share}. Give a share between 0 and 1.")
    has_probabilities = hasattr(estimator, "predict_proba")
    if settings.threshold is not None and not (0 < settings.threshold < 1 and has_probabilities):
        raise InputError(
            "threshold must be between 0 and 1, and the estimator must have predict_proba. Give the share that it "
            "selects as top, or wrap it in CalibratedClassifierCV and give the threshold as a probability."
        )
    if settings.top is not None:
        if settings.threshold is not None or not settings.same_share:
            raise InputError("top sets every candidate's share. Leave out threshold and same_share=False, or top.")
        if not has_probabilities and not hasattr(estimator, "decision_function"):
            raise InputError("top needs an estimator that gives scores, through predict_proba or decision_function.")
    for name, cost in {
        "false_positive": settings.false_positive_cost,
        "false_negative": settings.false_negative_cost,
    }.items():
        if not 0 < cost < np.inf:
            raise InputError(f"{name}_cost is {cost}. Give a number above 0.")
    for name, most in {"max_auc_loss": settings.max_auc_loss, "max_added_cost": settings.max_added_cost}.items():
        if most is not None and not 0 <= most < np.inf:
            raise InputError(f"{name} is {most}. Give a number from 0 up, or None for no limit.")
    if settings.min_group_size < 0:
        raise InputError(f"min_group_size is {settings.min_group_size}. Give a number of people, or 0 to judge all.")
    if n_jobs == 0:
        raise InputError("n_jobs is 0. Give the number of fits to run at once, or -1 for every core.")


def _reading(reader: BinaryMitigator, people: People, favorable: str | None) -> DataReading:
    """Which label was taken as which. With a forgotten `pos_label` every figure is consistent, and only this tells."""
    negative, positive = (f'"{label}"' for label in reader._labels(np.array([False, True])))
    negatives, positives = np.bincount(people.y, minlength=2)
    line = (
        f"Label: {positive} is positive ({plural(positives, 'row')}), so it calls for the positive decision, and "
        f"{negative} is negative ({negatives:,})."
    )
    if favorable is None:
        line += " Which is good for the person was not stated."
    else:
        line += f" The good outcome is {positive if favorable == 'positive' else negative}."
    return DataReading(text=(line,), left_out=())


def _backwards_notes(baseline: Candidate, people: People, favorable: str | None) -> list[str]:
    """A note if those whom the baseline favours clearly do worse than people at large."""
    bad_rate = baseline.bad_rate
    overall = share_selected(people, people.y == int(favorable == "negative"))
    if bad_rate is None or bad_rate.low is None or bad_rate.low <= overall:
        return []
    note = (
        f"The bad rate among those to whom the model in use gives the {favorable or 'positive'} decision is "
        f"{bad_rate.value:.1%}, above everyone's {overall:.1%}. Check that it was trained on labels coded as these are."
    )
    return [note]


def _too_small(choosing: People, confirming: People, reference: int | None, fewest: int) -> tuple[Bools, list[str]]:
    """The groups to leave unjudged, with a note that names them. None is, if no gap would then be left."""
    known = choosing.fully_known
    small = known & (np.minimum(head_count(choosing), head_count(confirming)) < fewest)
    if not small.any():
        return small, []
    names = quoted(map(group_name, compress(choosing.groups, small)), 50)
    fact = f"Fewer than {fewest:,} people among the choosing or the held-out rows are in {names}."
    if (known & ~small).sum() < 2 or (reference is not None and small[reference]):
        kept = "No gap is left without them, so they were judged, and the choice may rest on chance."
        return np.zeros_like(small), [f"{fact} {kept}"]
    left_out = (
        "They are listed, but left out of the rule, the worst gap and ratio, and a constrained model's limit. "
        f"To judge every group, use {option('min_group_size', 0)}."
    )
    return small, [f"{fact} {left_out}"]


def _cut(baseline: Tried) -> float | None:
    """The baseline's cut-off, if it is a probability that was stated or follows from `top`."""
    assert baseline.model is not None
    threshold = baseline.model.threshold
    is_probability = hasattr(baseline.model.estimator, "predict_proba")
    return threshold if is_probability and threshold is not None and 0 < threshold < 1 else None


@dataclass(frozen=True)
class _Search:
    """Sets what was tried against the baseline."""

    trainer: Trainer
    baseline: Decided
    """On the confirming rows."""
    choosing: Yardstick
    confirming: Yardstick
    rule: ChoiceRule

    @classmethod
    def of(cls, trainer: Trainer, baseline: Tried, goal: Goal, settings: ComparisonSettings, alpha: float) -> "_Search":
        assert baseline.choosing is not None
        assert baseline.confirming is not None
        choosing = Yardstick(trainer.choosing, goal, settings, alpha)
        standing = choosing.standing(baseline.choosing)
        share = standing.selected if settings.same_share and 0 < standing.selected < 1 else None
        if settings.top is not None:
            share = settings.top
        size = float(trainer.choosing.tabulate().sum().effective_size)
        size = min(size, trainer.choosing.distinct_ids or size)
        rule = ChoiceRule(settings, standing, share, size)
        confirming = Yardstick(trainer.confirming, goal, settings, alpha)
        return cls(replace(trainer, share=share), baseline.confirming, choosing, confirming, rule)

    def candidate(self, alternative: Alternative, tried: Tried) -> Candidate:
        """An alternative's entry in the record."""
        dropped = tuple(map(str, alternative.dropped))
        entry = Candidate(name=alternative.name, attribute_use=alternative.attribute_use, dropped=dropped)
        if tried.model is None or tried.choosing is None or tried.confirming is None:
            return changed(entry, error=tried.error)
        standing = self.choosing.standing(tried.choosing)
        standing = changed(standing, passed_over=self.rule.objection(entry.attribute_use, standing))
        certificate = getattr(tried.model.estimator, "certificate_", None)
        entry = changed(
            entry, standing=standing, certificate=certificate if isinstance(certificate, Certificate) else None
        )
        return self.confirming.measure(entry, self.baseline, tried.confirming)

    def choice(self, candidates: Sequence[Candidate], tried: Mapping[str, Tried]) -> Choice:
        """What the rule picks, and what the confirming rows say of it."""
        chosen = self.rule.chosen(candidates[1:])
        dropped = self.rule.best_dropped(candidates)
        against_dropped = None
        if chosen is not None and dropped is not None and chosen is not dropped:
            first, second = tried[dropped.name].confirming, tried[chosen.name].confirming
            assert first is not None
            assert second is not None
            against_dropped = self.confirming.measure(chosen, first, second)
        return Choice(
            rule=str(self.rule),
            name=chosen.name if chosen else None,
            confirmed=chosen is not None and self.rule.is_confirmed(chosen, candidates[0].ratio),
            best_dropped=dropped.name if dropped else None,
            against_dropped=against_dropped,
            reason=self.rule.why_none,
        )

    def other_baselines(self, estimator: Any, seen: People, found: Sequence[Candidate]) -> tuple[Candidate, ...]:
        """The baseline with the choosing rows too, and with as few rows as a method that holds some out."""
        if isinstance(estimator, FrozenEstimator) or len(found) == 1:
            return ()
        parts = [seen]
        if any(isinstance(one.certificate, Certificate) and one.certificate.certified for one in found):
            shares = [_CERTIFIED_TRAINING, 1 - _CERTIFIED_TRAINING]
            parts.append(self.trainer.train.split(shares, self.trainer.reader.seed_)[0])
        return tuple(self._baseline_on(part, estimator) for part in parts)

    def _baseline_on(self, part: People, estimator: Any) -> Candidate:
        entry = Candidate(name=f"{BASELINE} on {len(part):,} rows", attribute_use=UNUSED)
        tried = replace(self.trainer, train=part).attempt(Alternative(entry.name, estimator))
        decided = tried.confirming
        if decided is None:
            return changed(entry, error=tried.error)
        if self.trainer.share is not None and decided.scores is not None:
            # It may have been trained on the choosing rows, which then cannot place its cut-off.
            people = self.trainer.confirming
            cut = cut_at_share(decided.scores, people.weight, share_selected(people, self.baseline.positive))
            decided = Decided(decided.scores >= cut, decided.scores)
        return self.confirming.measure(entry, self.baseline, decided)
