"""The certified fit as a scikit-learn estimator."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.data.arrays import flat
from evenhand.errors import InputError
from evenhand.mitigate.base import BinaryMitigator, check_rows
from evenhand.mitigate.certifying import TRAINED, CertifiedFit, Family, Solution
from evenhand.mitigate.draws import decide
from evenhand.mitigate.people import People
from evenhand.mitigate.unlabelled import chances_by_score
from evenhand.stats.bounds import Floats, Ints

__all__ = ["CertifiedMitigator", "Family", "Solution"]


class CertifiedMitigator(BinaryMitigator, CertifiedFit):
    """Subclasses say how to train, and which rule meets a given goal."""

    _takes_unlabelled = True

    def _label_chances(self, known: People, X: Any) -> Floats:
        model = None if self.estimator is None else self._fit_base(self.estimator, known)
        if hasattr(model, "predict_proba"):
            return self._score(model, X)
        if model is None or hasattr(model, "decision_function"):
            return chances_by_score(self._score(model, X), self._score(model, known.X), known)
        return np.asarray(np.asarray(model.predict(X)) == self._positive_label, dtype=float)

    def _training_share(self) -> float:
        return 0 if self.estimator is None or isinstance(self.estimator, FrozenEstimator) else TRAINED

    def fit(self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, ids: Any = None) -> Self:
        """Fit a rule, and unless `confidence` is None certify it on rows that are held out.

        Parameters
        ----------
        y : labels
            For demographic parity, None or NaN where the outcome is unknown, as for denied applicants. Keep their
            rows: they count in the limit.
        sensitive_features : one column or several, optional
            The groups, unless `groups` names columns of X. Several are taken as their intersections.
        sample_weight : optional
            Counts in the loss, in the constraint and, as a survey weight, in the certificate.
        ids : optional
            Who each row is. A person's rows are held out together, count as one person's in the certificate, and
            share one draw where the rule randomises. `predict` then needs them too.

        Raises
        ------
        evenhand.NotCertifiedError
            If the rows cannot support the limit.
        """
        with self._forgetting_on_failure():
            people = self._people(X, y, sensitive_features, sample_weight, ids)
            self.uses_ids_ = ids is not None
            self._fit_people(people)
        return self

    @contextlib.contextmanager
    def _forgetting_on_failure(self) -> Iterator[None]:
        """No earlier or half-made rule is left to be deployed."""
        try:
            yield
        except Exception:
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            raise

    def decision_probability(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Each person's chance of the positive decision. It is 0 or 1 except where the rule randomises."""
        inputs, group = self._inputs_and_groups(X, sensitive_features)
        return self.rule_.chances(inputs, group)

    def _inputs_and_groups(self, X: Any, sensitive_features: Any) -> tuple[Any, Ints]:
        inputs = self._inputs(self._features(X))
        uses_group = self.attribute_use == "at decision time"
        return inputs, self._places(X, sensitive_features) if uses_group else np.empty(0, dtype=np.intp)

    def _check_batch(self, inputs: Any, group: Ints) -> None:
        """Refuse people who are plainly unlike those of the fit, if the rule can tell."""

    def predict(self, X: Any, sensitive_features: Any = None, ids: Any = None, *, as_is: bool = False) -> np.ndarray:
        """Decisions in the labels' own words. A person gets the same one in any batch or order.

        Thresholds refuse scores or groups that are plainly unlike those of the fit, unless they are taken `as_is`.
        """
        inputs, group = self._inputs_and_groups(X, sensitive_features)
        if not as_is:
            self._check_batch(inputs, group)
        chances = self.rule_.chances(inputs, group)
        if self.uses_ids_ and ids is None and self.rule_.randomised:
            raise InputError("This rule was fitted with ids=, which key its draws. Pass them to predict too.")
        check_rows(X, {"ids": flat(ids)})
        return self._labels(decide(chances, self._features(X), flat(ids), self.seed_))
