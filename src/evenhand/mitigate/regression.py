"""Regression with a limit on every group's loss."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from evenhand.data.arrays import Missing
from evenhand.errors import InputError, NotCertifiedError
from evenhand.mitigate.base import Mitigator, People, fit_weighted
from evenhand.mitigate.certificate import Certificate, GroupRates
from evenhand.parts import finite
from evenhand.result import check_confidence
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.means import mean_bounds, sums_of
from evenhand.stats.programs import best_mix, generate

_SLACK_COST = 30.0
"""The price of exceeding the limit, which keeps the program solvable while no fit meets it."""


class BoundedGroupLoss(RegressorMixin, Mitigator):  # type: ignore[misc]
    """Retrain any regressor on reweighted rows until no group's loss exceeds a limit (Agarwal, Dudík and Wu).

    It predicts the mean of the fits. Both losses are convex, so that is never worse than drawing one of them.

    Parameters
    ----------
    estimator : regressor
    max_loss : float
    loss : {"squared", "absolute"}
    confidence, random_state, groups, missing, max_iter
        As for `ExponentiatedGradient`. The bound on a mean loss is approximate where errors have heavy tails.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = BoundedGroupLoss(DummyRegressor(), 0.3, confidence=None)
    >>> model.fit([[0]] * 4, [0, 0, 0, 1], list("aaab")).predict([[0]]).round(2).tolist()
    [0.45]
    """

    attribute_use = "in training only"
    estimator: Any
    max_loss: float
    loss: str
    confidence: float | None
    max_iter: int

    def __init__(
        self,
        estimator: Any,
        max_loss: float,
        loss: str = "squared",
        confidence: float | None = 0.95,
        random_state: Any = 0,
        *,
        groups: Any = None,
        missing: Missing = None,
        max_iter: int = 40,
    ) -> None:
        self.estimator = estimator
        self.max_loss = max_loss
        self.loss = loss
        self.confidence = confidence
        self.random_state = random_state
        self.groups = groups
        self.missing = missing
        self.max_iter = max_iter

    def _losses(self, people: People, predicted: Floats, tail: float = 0.025) -> Bounds:
        each = np.abs(predicted - people.y) ** (2 if self.loss == "squared" else 1)
        w = np.ones(len(people)) if people.weight is None else people.weight
        sums = sums_of(
            lambda values: np.bincount(people.group, values, len(people.groups)).astype(float), each, w, w * w
        )
        return mean_bounds(*sums, tail, (0, np.inf))

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Fit, and unless `confidence` is None certify on rows that are held out."""
        if self.loss not in ("squared", "absolute") or not self.max_loss > 0:
            raise InputError('loss must be "squared" or "absolute", and max_loss above 0.')
        if hasattr(self, "certificate_"):
            del self.certificate_
        people = self._people(X, y, sensitive_features, sample_weight)
        train, test = (people, people) if self.confidence is None else people.split([0.65, 0.35], self.seed_)
        weight = np.ones(len(train)) if train.weight is None else train.weight
        shares = np.bincount(train.group, weight, len(people.groups)) / weight.sum()
        bound = np.array([None not in group.values() for group in people.groups]) & (shares > 0)
        models: list[Any] = []
        losses: list[Floats] = []

        def respond(prices: Floats) -> None:
            factor = np.ones(len(shares))
            factor[bound] += prices / shares[bound]
            rows = weight * factor[train.group]
            models.append(
                fit_weighted(
                    self.estimator, train.X, train.y, rows / rows.mean() if prices.any() else train.weight, self.seed_
                )
            )
            losses.append(np.nan_to_num(self._losses(train, models[-1].predict(train.X)).value) / self.max_loss)

        def program(limit: float) -> tuple[Floats, Any, Any, Floats]:
            table = np.array(losses)
            return (
                table @ shares,
                sparse.csr_array(table[:, bound].T),
                sparse.csr_array(-np.ones((bound.sum(), 1))),
                np.full(bound.sum(), limit),
            )

        rungs = [1.0] if self.confidence is None else np.linspace(0.7, 1, 13).tolist()
        respond(np.zeros(bound.sum()))
        generate(lambda: program(rungs[0]), respond, 1e-4, self.max_iter - 1, _SLACK_COST)
        alpha = 0.05 if self.confidence is None else check_confidence(self.confidence)
        predictions, passed = np.array([model.predict(test.X) for model in models]), None
        for rung in rungs:
            mix = best_mix(*program(rung), free_cost=_SLACK_COST)
            assert mix is not None
            found = self._losses(test, mix.shares @ predictions, alpha)
            worst = float(
                np.nan_to_num(
                    (found.value if self.confidence is None else found.high)[bound], nan=np.inf, posinf=np.inf
                ).max()
            )
            if worst > self.max_loss * (1 + 1e-6):
                break
            passed = mix.shares, found, worst
        if passed is None:
            value = float(found.value[bound].max())
            needed = (
                math.ceil(len(people) * (2 * (worst - value) / (self.max_loss - value)) ** 2)
                if value < self.max_loss and math.isfinite(worst)
                else None
            )
            raise NotCertifiedError(
                f"These rows cannot support max_loss={self.max_loss:g}. The smallest that they support is about "
                f"{worst:.3g}. "
                + (f"About {needed:,} rows would be needed." if needed else "More rows alone are unlikely to help."),
                tolerance=worst,
                rows_needed=needed,
            )
        mixed, found, worst = passed
        self.estimators_, self.shares_, self.n_iter_ = (
            [models[i] for i in np.flatnonzero(mixed)],
            mixed[mixed > 0],
            len(models),
        )
        groups = tuple(
            GroupRates(group, {"loss": finite(value)}) for group, value in zip(people.groups, found.value, strict=True)
        )
        self.certificate_: Certificate = Certificate(
            f"worst group's {self.loss}",
            "loss",
            self.max_loss,
            self.confidence,
            float(found.value[bound].max()),
            self.confidence and worst,
            len(test),
            None,
            groups,
        )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def predict(self, X: Any) -> Floats:
        """The weighted mean of the fits."""
        features = self._features(X)
        return np.asarray(self.shares_ @ np.array([model.predict(features) for model in self.estimators_]))
