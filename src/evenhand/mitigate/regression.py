"""Regression with a limit on every group's loss."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from evenhand.data.arrays import Missing
from evenhand.errors import InputError, NotCertifiedError
from evenhand.mitigate.base import Mitigator, fit_weighted
from evenhand.mitigate.certificate import Certificate, GroupRates
from evenhand.mitigate.evidence import repeated_people
from evenhand.mitigate.people import People
from evenhand.parts import finite
from evenhand.result import check_confidence
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.design import Totals
from evenhand.stats.means import mean_bounds, sums_of
from evenhand.stats.programs import Program, best_mix, generate

_SLACK_COST = 30.0
"""The price of exceeding the limit, which keeps the program solvable while no fit meets it."""
_RUNGS = np.linspace(0.7, 1, 13).tolist()
"""The shares of `max_loss` that a certified fit aims at, from strictest to loosest."""


def _group_losses(people: People, predicted: Floats, loss: str, tail: float = 0.025) -> Bounds:
    """(groups,) mean losses, with bounds that each err with chance `tail`."""
    errors = np.abs(predicted - people.y)
    losses = errors**2 if loss == "squared" else errors
    rows = Totals.of_people(np.arange(len(people)), len(people), people.weight, cluster=repeated_people(people))

    def by_group(values: Floats) -> Floats:
        return np.bincount(people.group, values, len(people.groups)).astype(float)

    return mean_bounds(*sums_of(by_group, losses, rows), tail, (0, np.inf))


class _Fits:
    """The regressors so far, with each one's loss in each group as a share of the limit."""

    def __init__(self, mitigator: "BoundedGroupLoss", train: People) -> None:
        self._mitigator = mitigator
        self._train = train
        self._weight = np.ones(len(train)) if train.weight is None else train.weight
        self._group_shares = np.bincount(train.group, self._weight, len(train.groups)) / self._weight.sum()
        self.bound: Bools = train.fully_known & (self._group_shares > 0)
        self.models: list[Any] = []
        self._losses: list[Floats] = []

    def add(self, prices: Floats) -> None:
        """Fit the best regressor at some (bound groups,) prices on the groups' losses."""
        train = self._train
        mitigator = self._mitigator
        weight = train.weight
        if prices.any():
            factors = np.ones(len(train.groups))
            factors[self.bound] += prices / self._group_shares[self.bound]
            priced = self._weight * factors[train.group]
            weight = priced / priced.mean()
        model = fit_weighted(mitigator.estimator, train.X, train.y, weight, mitigator.seed_)
        losses = _group_losses(replace(train, ids=None), model.predict(train.X), mitigator.loss).value
        self.models.append(model)
        self._losses.append(np.nan_to_num(losses) / mitigator.max_loss)

    def program(self, limit: float) -> Program:
        """The least mean loss, where no group's exceeds `limit` by more than one priced excess."""
        losses = np.array(self._losses)
        groups = self.bound.sum()
        return Program(
            loss=losses @ self._group_shares,
            left=sparse.csr_array(losses[:, self.bound].T),
            free=sparse.csr_array(-np.ones((groups, 1))),
            right=np.full(groups, limit),
        )


class _TestedMix(NamedTuple):
    """A mix of the fits, with its losses on the test rows."""

    shares: Floats
    losses: Floats
    """(groups,)."""
    value: float
    """The largest among the constrained groups."""
    worst: float
    """The largest that the evidence allows there. Without a confidence, it is `value`."""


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

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, ids: Any = None) -> Self:
        """Fit, and unless `confidence` is None certify on held-out rows. Rows with one of `ids` are one person."""
        if self.loss not in ("squared", "absolute") or not self.max_loss > 0:
            raise InputError('loss must be "squared" or "absolute", and max_loss above 0.')
        if hasattr(self, "certificate_"):
            del self.certificate_
        people = self._people(X, y, sensitive_features, sample_weight, ids)
        if self.confidence is None:
            train = test = people
            rungs = [1.0]
        else:
            train, test = people.split([0.65, 0.35], self.seed_)
            rungs = _RUNGS
        fits = _Fits(self, train)
        fits.add(np.zeros(fits.bound.sum()))
        generate(lambda: fits.program(rungs[0]), fits.add, 1e-4, self.max_iter - 1, _SLACK_COST)

        predictions = np.array([model.predict(test.X) for model in fits.models])
        passed = None
        for rung in rungs:
            tested = self._test(fits, rung, test, predictions)
            if tested.worst > self.max_loss * (1 + 1e-6):
                break
            passed = tested
        if passed is None:
            raise self._refusal(tested, len(people))

        used = np.flatnonzero(passed.shares)
        self.estimators_ = [fits.models[place] for place in used]
        self.shares_ = passed.shares[used]
        self.n_iter_ = len(fits.models)
        self.certificate_: Certificate = self._certificate(passed, test)
        return self

    def _test(self, fits: _Fits, rung: float, test: People, predictions: Floats) -> _TestedMix:
        """The best mix for one rung, given the (fits, people) predictions on the test rows."""
        alpha = 0.05 if self.confidence is None else check_confidence(self.confidence)
        mix = best_mix(*fits.program(rung), free_cost=_SLACK_COST)
        assert mix is not None
        losses = _group_losses(test, mix.shares @ predictions, self.loss, alpha)
        highest = losses.value if self.confidence is None else losses.high
        worst = np.nan_to_num(highest[fits.bound], nan=np.inf, posinf=np.inf).max()
        return _TestedMix(mix.shares, losses.value, float(losses.value[fits.bound].max()), float(worst))

    def _refusal(self, strictest: _TestedMix, rows: int) -> NotCertifiedError:
        needed = None
        if strictest.value < self.max_loss and math.isfinite(strictest.worst):
            # Noise shrinks with the root of the rows, and should take only half of the room under the limit.
            noise = strictest.worst - strictest.value
            room = self.max_loss - strictest.value
            needed = math.ceil(rows * (2 * noise / room) ** 2)
        remedy = f"About {needed:,} rows would be needed." if needed else "More rows alone are unlikely to help."
        return NotCertifiedError(
            f"These rows cannot support max_loss={self.max_loss:g}. The smallest that they support is about "
            f"{strictest.worst:.3g}. {remedy}",
            tolerance=strictest.worst,
            rows_needed=needed,
        )

    def _certificate(self, passed: _TestedMix, test: People) -> Certificate:
        losses = zip(test.groups, passed.losses, strict=True)
        return Certificate(
            constraint=f"worst group's {self.loss}",
            measure="loss",
            limit=float(self.max_loss),
            confidence=None if self.confidence is None else float(self.confidence),
            value=passed.value,
            bound=None if self.confidence is None else passed.worst,
            rows=len(test),
            accuracy=None,
            groups=tuple(GroupRates(group, {"loss": finite(loss)}) for group, loss in losses),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def predict(self, X: Any) -> Floats:
        """The weighted mean of the fits."""
        features = self._features(X)
        return np.asarray(self.shares_ @ np.array([model.predict(features) for model in self.estimators_]))
