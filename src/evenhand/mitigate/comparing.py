"""`evenhand.mitigate.compare`: the search for a less discriminatory alternative."""

import time
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from evenhand.data.arrays import Missing
from evenhand.data.columns import Names
from evenhand.errors import InputError
from evenhand.metrics.predicting import own_cut_off
from evenhand.mitigate.alternatives import (
    BASELINE,
    Alternative,
    Path,
    checked_methods,
    checked_uses,
    grid_points,
    refuse_other_use,
    subsets,
    with_distinct_names,
)
from evenhand.mitigate.base import BinaryMitigator
from evenhand.mitigate.comparison import Comparison, ComparisonSettings
from evenhand.mitigate.containers import check_rows
from evenhand.mitigate.groups import attributes_among_features
from evenhand.mitigate.measuring import head_count
from evenhand.mitigate.program import Costs, Goal, constrained_rates, implied_costs
from evenhand.mitigate.reference import reference_place
from evenhand.mitigate.search import Search
from evenhand.mitigate.search_notes import backwards_notes, protected_notes, reading_of, too_small_to_judge
from evenhand.mitigate.training import Trainer, Tried, checked_fit_params
from evenhand.mitigate.unlabelled import refuse_rates_that_need_labels
from evenhand.parts import changed
from evenhand.result import Input, check_confidence, heading
from evenhand.stats.bounds import Bools

_YES_OR_NO = ("True", "False", "1", "0", "1.0", "0.0")
_WORTH_PROCESSES = 8.0
"""The seconds of fitting from which starting more processes pays."""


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
    decisions: Any = None,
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
    y : labels
        For demographic parity, None or NaN where the outcome is unknown, as for denied applicants. Their rows count in
        shares and gaps, but not in AUC, accuracy, the bad rate or the cost.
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
        In place of `top`, the probability from which the model now decides positive, if its `predict` does not.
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
    decisions : optional
        True or 1 for each row that really got the positive decision. Their gap is reported beside the baseline's.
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
    reader._takes_unlabelled = True
    reader.groups = groups
    reader.missing = missing
    reader.pos_label = pos_label
    reader.random_state = random_state
    people = reader._people(X, y, sensitive_features, sample_weight, ids)
    recorded = _recorded(decisions, X)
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

    seen_rows, held_out_rows = people.parts([1 - test_size, test_size], reader.seed_)
    seen, confirming = people.take(seen_rows), people.take(held_out_rows)
    training_rows, choosing_rows = seen.parts([1 - choice_size, choice_size], reader.seed_)
    train, choosing = seen.take(training_rows), seen.take(choosing_rows)
    if not (len(train) and len(choosing) and len(confirming)):
        raise InputError(f"{len(people)} rows are too few to train, choose and confirm on different people. Add rows.")
    too_small, notes = too_small_to_judge(choosing, confirming, base, settings.min_group_size)
    goal = Goal(rates, slack=0, ratio=False, bound=people.fully_known & ~too_small, reference=base)
    refuse_rates_that_need_labels(people, goal, constraint)
    if people.labelled is not None and not all(part.has_both_labels for part in (train, choosing, confirming)):
        raise InputError("Too few rows have each label to train, choose and confirm on different people. Add rows.")
    trainer = Trainer(reader, train, choosing, confirming, checked_fit_params(fit_params), threshold, top, too_small)
    started = time.perf_counter()
    baseline = trainer.run(Alternative(BASELINE, estimator))
    seconds_a_fit = time.perf_counter() - started

    cut = _cut(baseline)
    if cut is not None and threshold is None and top is None:
        notes.append(f"The baseline's own predict is positive from a probability of about {cut:.3g}, and not 0.5.")
        costs = _costs(false_positive_cost, false_negative_cost, cut)
        settings = changed(
            settings, false_positive_cost=float(costs.false_positive), false_negative_cost=float(costs.false_negative)
        )
    protected = attributes_among_features(people.X, reader._attributes(X, sensitive_features))
    search = Search.of(trainer, baseline, goal, settings, alpha, protected)
    path_gap = None
    if tolerances is None and min_ratios is None and "constrained" in method_names:
        assert baseline.choosing is not None
        path_gap = search.steady_gap(estimator, seen, training_rows, baseline.choosing.positive)
    path = Path(settings, pos_label, tolerances, min_ratios, path_gap, cut)
    mitigated = [alternative for method in method_names for alternative in path.along(method, estimator)]
    alternatives = with_distinct_names([*mitigated, *plain, *own])
    if n_jobs is None:
        n_jobs = -1 if seconds_a_fit * len(alternatives) > _WORTH_PROCESSES else 1
    fates = search.trainer.attempt_all(alternatives, n_jobs, progress)

    alternatives.insert(0, Alternative(BASELINE, estimator))
    tried = dict(zip([one.name for one in alternatives], [baseline, *fates], strict=True))
    found = [search.candidate(alternative, tried[alternative.name]) for alternative in alternatives]
    notes += [f"{name}: {warning}" for name, fate in tried.items() for warning in fate.warnings]
    notes += protected_notes(search.protected)
    notes += backwards_notes(found[0], confirming, favorable)
    notes += search.rule.share_notes(search.rule.chosen(found[1:]))
    result = Comparison(
        **heading(Input(), notes, reading_of(reader, people, favorable)),
        settings=settings,
        rows=len(people),
        choice_rows=len(choosing),
        test_rows=len(confirming),
        unlabelled_test_rows=confirming.unlabelled_rows,
        path_gap=path_gap,
        fewest_choosing=min(compress(head_count(choosing), goal.bound), default=None),
        people=people.distinct_ids,
        test_people=confirming.distinct_ids,
        share=search.trainer.share,
        candidates=tuple(found),
        choice=search.choice(found, tried),
        baselines=search.other_baselines(estimator, seen, found),
        small_groups=tuple(dict(group) for group in compress(people.groups, too_small)),
        in_use=None if recorded is None else search.confirming.in_use(recorded[held_out_rows]),
    )
    models = {name: fate.model for name, fate in tried.items() if fate.model is not None}
    return result.with_models(models, held_out_rows)


def _recorded(decisions: Any, X: Any) -> Bools | None:
    if decisions is None:
        return None
    check_rows(X, {"decisions": decisions})
    values = np.asarray(decisions)
    if values.ndim != 1 or not all(str(value) in _YES_OR_NO for value in set(values.tolist())):
        raise InputError("decisions must be True or 1 for the positive decision, and False or 0 for every other row.")
    return np.asarray(values == 1)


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


def _cut(baseline: Tried) -> float | None:
    """The baseline's cut-off, if it is a probability that was stated, follows from `top` or is its own."""
    assert baseline.model is not None
    threshold = baseline.model.threshold
    decided = baseline.choosing
    if threshold is None and decided is not None and decided.scores is not None:
        threshold = own_cut_off(decided.scores, decided.positive, usual=0.5)
    is_probability = hasattr(baseline.model.estimator, "predict_proba")
    return threshold if is_probability and threshold is not None and 0 < threshold < 1 else None
