"""`evenhand.mitigate.compare`: what each way of narrowing a gap costs, on held-out rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import Missing, column_names, column_positions
from evenhand.data.cells import Factor
from evenhand.data.columns import Names
from evenhand.errors import InputError, NotCertifiedError, closest
from evenhand.metrics.catalogue import SELECTION_RATE, metric_named
from evenhand.metrics.gaps import Measured, estimate, worst_of
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.table import Grouping
from evenhand.mitigate.base import BinaryMitigator, Mitigator, People
from evenhand.mitigate.certificate import Evidence
from evenhand.mitigate.certified import CertifiedMitigator
from evenhand.mitigate.program import Goal, constrained_rates, implied_costs
from evenhand.mitigate.reductions import BlindThresholds, ExponentiatedGradient
from evenhand.mitigate.thresholds import GroupThresholds, RejectOption
from evenhand.mitigate.wrappers import Reweighing
from evenhand.parts import Json
from evenhand.result import DictRecord, check_confidence, dict_heading
from evenhand.stats.bounds import Bools
from evenhand.stats.paired import gap_change, rate_change

METHODS: dict[str, Any] = {
    "reweighing": Reweighing,
    "group_thresholds": GroupThresholds,
    "blind_thresholds": BlindThresholds,
    "exponentiated_gradient": ExponentiatedGradient,
    "reject_option": RejectOption,
}
_COMPARED = "only to compare models"


class Comparison(DictRecord):
    """The result of `compare`. Every candidate is in it, also those that could not be fitted."""

    kind = "comparison"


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
    sample_weight: Any = None,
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
    groups, missing, pos_label, favorable
        As for `GroupThresholds`.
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
    >>> [candidate["name"] for candidate in found.to_dict()["candidates"]]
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
    alpha, reader = check_confidence(confidence or 0.95), BinaryMitigator()
    reader.groups = groups
    reader.missing = missing
    reader.pos_label = pos_label
    reader.random_state = random_state
    people = reader._people(X, y, sensitive_features, sample_weight)
    goal = Goal(
        constrained_rates(constraint, favorable), 0, False, np.array([None not in g.values() for g in people.groups])
    )
    train, test = people.split([1 - test_size, test_size], random_state)

    def made(method: str, tolerance: float) -> Any:
        own: dict[str, Any] = {"pos_label": pos_label, "favorable": favorable}
        if method in ("group_thresholds", "reject_option"):
            own["threshold"] = threshold
        elif threshold:
            own["false_positive_cost"], own["false_negative_cost"] = implied_costs(threshold)
        return METHODS[method](estimator, constraint, tolerance, confidence, random_state, **own)

    def alternatives() -> Iterator[tuple[str, Any, Any]]:
        yield "baseline", estimator, None
        for method in methods:
            if method == "reweighing":
                yield method, Reweighing(estimator, random_state=random_state), None
            for tolerance in tolerances if method != "reweighing" else ():
                yield f"{method} at {tolerance:g}", made(method, tolerance), None
        for names in drop:
            dropped = [names] if isinstance(names, str) else list(names or ())
            if not hasattr(people.X, "columns") or isinstance(estimator, FrozenEstimator):
                raise InputError("drop needs X to be a data frame, and an estimator that can be retrained.")
            known = column_names(people.X)
            gone = [known[position] for position in column_positions(people.X, dropped).values()]
            yield f"without {', '.join(dropped)}", estimator, gone
        yield from ((name, model, None) for name, model in (candidates or {}).items())

    found: list[Json] = []
    baseline = None
    for name, model, gone in list(alternatives()):
        entry: Json = {"name": name, "attribute_use": getattr(model, "attribute_use", _COMPARED)}
        try:
            fitted, decisions = _decisions(reader, model, train, test, gone, threshold)
        except (NotCertifiedError, InputError) as error:
            if baseline is None:
                raise
            found.append(entry | {"error": str(error)})
            continue
        baseline = decisions if baseline is None else baseline
        certificate = getattr(fitted, "certificate_", None)
        found.append(
            entry
            | _measured(goal, test, baseline, decisions, favorable, alpha)
            | {"certificate": certificate and certificate.to_dict()}
        )
    settings = {
        "constraint": constraint,
        "favorable": favorable,
        "confidence": confidence,
        "threshold": threshold,
        "test_size": test_size,
        "random_state": random_state,
    }
    return Comparison(dict_heading({}, settings, len(people)) | {"test_rows": len(test), "candidates": found})


def _blanked(X: Any, columns: Sequence[Any], like: Any) -> Any:
    """X with one value throughout some columns. Unlike removing them, this suits a pipeline that names them."""
    frame, first = nw.from_native(X, eager_only=True), nw.from_native(like, eager_only=True)
    return frame.with_columns(first[name].drop_nulls()[[0] * len(frame)] for name in columns).to_native()


def _decisions(
    reader: BinaryMitigator, model: Any, train: People, test: People, gone: Any, threshold: float | None
) -> tuple[Any, Bools]:
    known, unknown = (part.X if gone is None else _blanked(part.X, gone, train.X) for part in (train, test))
    if isinstance(model, Mitigator):
        groups = [
            {name: Factor(part.group, [g[name] for g in part.groups]) for name in part.groups[0]}
            for part in (train, test)
        ]
        # The groups have been read already, so no name among them is a placeholder.
        fresh = clone(model).set_params(groups=None, missing=[])
        fitted = fresh.fit(known, reader._labels(train.y), groups[0], train.weight)
        predicted = fitted.predict(unknown, *groups[1:] if model.attribute_use == "at decision time" else ())
    else:
        fitted = reader._fit_base(model, People(known, train.y, train.group, train.groups, train.weight))
        predicted = fitted.predict(unknown)
    decides = isinstance(model, CertifiedMitigator) or getattr(model, "attribute_use", None) == "at decision time"
    if threshold and not decides and hasattr(fitted, "predict_proba"):
        return fitted, reader._score(fitted, unknown) >= threshold
    return fitted, np.asarray(predicted) == reader.classes_[reader.positive_]


def _measured(goal: Goal, test: People, baseline: Bools, decisions: Bools, favorable: str | None, alpha: float) -> Json:
    size, cell = len(test.groups), 8 * test.group + 4 * test.y + 2 * baseline + decisions
    w, w2 = (
        np.bincount(cell, None if test.weight is None else test.weight**p, 8 * size)
        .reshape(size, 2, 2, 2)
        .astype(float)
        for p in (1, 2)
    )
    confusion = Evidence.of(goal, test, decisions).confusion
    keys = {name: Factor(np.arange(size), [group[name] for group in test.groups]) for name in test.groups[0]}
    measured = Measured.of(
        Grouping(keys, test.group, size),
        [rate.name for rate in goal.rates],
        lambda tail: confusion.bounds(goal.rates, tail),
        alpha,
        lambda *_: "The group has nobody that it can be measured on.",
        len(goal.rates),
    )
    gap, accuracy = worst_of([measured.gap(row) for row in range(len(goal.rates))]), metric_named("accuracy").parts
    good = metric_named("favorable_rate", favorable).parts if favorable else (SELECTION_RATE,)
    changes = rate_change(paired_tables([*good, *accuracy], w), paired_tables([*good, *accuracy], w2), alpha / 2)
    return {
        "accuracy": estimate(confusion.pooled().bounds(accuracy, alpha / 2)[0, 0]).to_dict(),
        "difference": gap.difference.to_dict(),
        "ratio": gap.ratio.to_dict(),
        "accuracy_change": estimate(
            rate_change(paired_tables(accuracy, w).sum(1), paired_tables(accuracy, w2).sum(1), alpha / 2)[0]
        ).to_dict(),
        "difference_change": estimate(
            gap_change(paired_tables(goal.rates, w[goal.bound]), paired_tables(goal.rates, w2[goal.bound]), alpha / 2)
        ).to_dict(),
        "groups": [
            {
                "group": dict(group),
                "rate_change": estimate(changes[0, g]).to_dict(),
                "accuracy_change": estimate(changes[1, g]).to_dict(),
            }
            for g, group in enumerate(test.groups)
        ],
    }
