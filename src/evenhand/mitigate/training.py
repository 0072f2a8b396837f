"""Fitting a search's candidates: on one thread each, side by side, and with the user's fit parameters."""

import copy
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from evenhand.data.arrays import categories_of
from evenhand.errors import EvenhandError, InputError
from evenhand.mitigate.alternatives import Alternative
from evenhand.mitigate.base import BinaryMitigator, Mitigator
from evenhand.mitigate.constrained import ConstrainedModel
from evenhand.mitigate.fitted import Dropping, FittedModel
from evenhand.mitigate.measuring import Decided, as_missing, attributes_of
from evenhand.mitigate.people import People
from evenhand.stats.bounds import Bools
from evenhand.stats.shares import cut_at_share

_THREAD_SETTINGS = ("n_jobs", "num_threads", "nthread", "thread_count")
_ROW_SETTINGS = ("sample_weight", "init_score", "base_margin")


class Tried(NamedTuple):
    """What came of one alternative: a model and its decisions, or an error."""

    model: FittedModel | None = None
    choosing: Decided | None = None
    confirming: Decided | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trainer:
    """The one split of the rows on which every alternative is fitted and tried."""

    reader: BinaryMitigator
    train: People
    choosing: People
    confirming: People
    fit_params: Mapping[str, Any]
    threshold: float | None
    share: float | None
    """The share that each is to select. With None, each is cut at `threshold`, or decides for itself."""
    too_small: Bools
    """The groups that are not judged. A `ConstrainedModel` trains on their rows, but holds them to no limit."""

    def attempt(self, alternative: Alternative) -> Tried:
        """`run`, with any failure or warning put on record, whichever process it happens in."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                tried = self.run(alternative)
            except EvenhandError as error:
                return Tried(error=str(error))
            except Exception as error:  # Libraries have errors of their own, and one bad grid point ends no search.
                return Tried(error=f"{type(error).__name__}: {error}")
        messages = [str(one.message).split("\n")[0] for one in caught if issubclass(one.category, UserWarning)]
        return tried._replace(warnings=tuple(dict.fromkeys(messages)))

    def run(self, alternative: Alternative) -> Tried:
        """Fit an alternative, place its cut-off by the choosing rows, and decide."""
        dropping = Dropping.of(alternative.model, self.train.X, alternative.dropped)
        with threadpool_limits(1):
            estimator = self._fit(_on_one_thread(alternative.model), dropping)
            model = FittedModel(estimator, None, dropping, self.reader, categories_of(self.train.X))
            model = replace(model, threshold=self._cut_off(model))
            return Tried(model, _decided(model, self.choosing), _decided(model, self.confirming))

    def _cut_off(self, model: FittedModel) -> float | None:
        if isinstance(model.estimator, ConstrainedModel):
            return float(model.estimator.threshold_)
        scores = _decided(model, self.choosing).scores
        if scores is None:
            return None
        if self.share is not None:
            return cut_at_share(scores, self.choosing.weight, self.share)
        return self.threshold if hasattr(model.estimator, "predict_proba") else None

    def _fit(self, model: Any, dropping: Dropping) -> Any:
        train = replace(self.train, X=dropping.applied(self.train.X))
        fit_params = _with_tables(self.fit_params, lambda X: dropping.applied(self.reader._without_groups(X)))
        if not isinstance(model, Mitigator):
            fitted = self.reader._fit_base(_fed(model, fit_params), train)
            return fitted.estimator_ if isinstance(fitted, WithFitParams) else fitted

        # The groups have been read already, so no name among them is a placeholder.
        model.set_params(groups=None, missing=[])
        own: dict[str, Any] = {}
        if isinstance(model, ConstrainedModel):
            own |= _fresh(fit_params)
            train = replace(train, groups=as_missing(train.groups, self.too_small))
        elif getattr(model, "estimator", None) is not None:
            model.set_params(estimator=_fed(model.estimator, fit_params))
        if not getattr(model, "_takes_unlabelled", False):
            train = train.with_labels()
        own |= {"ids": train.ids} if has_fit_parameter(model, "ids") else {}
        labels = self.reader._labels(train.y)
        if train.labelled is not None:
            labels = np.where(train.labelled, labels.astype(object), np.array(None))
        given = (train.X, labels, attributes_of(train.groups, train.group), train.weight)

        if self.share is not None and isinstance(model, ConstrainedModel) and model.top is None:
            model.set_params(top=self.share, threshold=None)
        if self.share is not None and model.get_params(deep=False).get("budget", 0) is None:
            try:
                return clone(model).set_params(budget=self.share).fit(*given, **own)
            except InputError:
                pass  # Tied rows without ids cannot meet an exact budget. The rule then stays near its threshold.
        return model.fit(*given, **own)

    def attempt_all(self, alternatives: Sequence[Alternative], n_jobs: int, progress: bool | None) -> list[Tried]:
        """Every alternative's fate, in order."""
        if progress is None:
            progress = sys.stderr is not None and sys.stderr.isatty()
        jobs = (delayed(self.attempt)(alternative) for alternative in alternatives)
        found = []
        for place, tried in enumerate(Parallel(n_jobs, return_as="generator")(jobs)):
            found.append(tried)
            if progress:
                fate = "Fitted" if tried.error is None else "Could not fit"
                print(f"[{place + 1}/{len(alternatives)}] {fate} {alternatives[place].name!r}", file=sys.stderr)
        return found


def _decided(model: FittedModel, people: People) -> Decided:
    return model.decide(people.X, attributes_of(people.groups, people.group), people.ids)


def _on_one_thread(estimator: Any) -> Any:
    """A copy that starts no threads. Sums then add up in one order, however many jobs there are."""
    model = clone(estimator)
    if isinstance(model, FrozenEstimator) or not hasattr(model, "get_params"):
        return model
    settings = model.get_params()
    for name, value in settings.items():
        owner, _, setting = name.rpartition("__")
        library = type(settings.get(owner, model)).__module__.partition(".")[0]
        is_threaded = value is not None or library != "sklearn"  # Only to scikit-learn does None mean one.
        if setting in _THREAD_SETTINGS and is_threaded:
            model.set_params(**{name: 1})
    return model


def checked_fit_params(fit_params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Refuse those with a value for each row of X, since each model is fitted on only some rows."""
    for name in fit_params or {}:
        if name.rpartition("__")[2] in _ROW_SETTINGS:
            raise InputError(
                f'fit_params cannot hold "{name}", which has a value for each row. Give weights as sample_weight=.'
            )
    return dict(fit_params or {})


def fit_params_with_data(fit_params: Mapping[str, Any]) -> list[str]:
    """Those that bring features from elsewhere: an evaluation set, or a model to go on from."""
    settings = ("eval_set", "eval_X", "X_val", "init_model", "xgb_model")
    return [name for name in fit_params if name.rpartition("__")[2] in settings]


def _with_tables(fit_params: Mapping[str, Any], laid_out: Callable[[Any], Any]) -> dict[str, Any]:
    """Fit parameters whose evaluation tables are laid out as the training rows are."""
    changed = dict(fit_params)
    for name, given in fit_params.items():
        setting = name.rpartition("__")[2]
        if given is None:
            continue
        if setting == "eval_set":
            sets = [given] if isinstance(given, tuple) and not isinstance(given[0], tuple) else given
            changed[name] = [(laid_out(X), y) for X, y in sets]
        elif setting in ("eval_X", "X_val"):
            changed[name] = tuple(map(laid_out, given)) if isinstance(given, tuple) else laid_out(given)
    return changed


def _fresh(fit_params: Mapping[str, Any]) -> dict[str, Any]:
    """Callbacks remember, so each fit gets its own."""
    return {name: copy.deepcopy(value) if name.endswith("callbacks") else value for name, value in fit_params.items()}


def _fed(estimator: Any, fit_params: Mapping[str, Any]) -> Any:
    if not fit_params or isinstance(estimator, FrozenEstimator):
        return estimator
    return WithFitParams(estimator, dict(fit_params))


class WithFitParams(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that is given its fit parameters wherever it is fitted, as inside a mitigator."""

    def __init__(self, estimator: Any, fit_params: Mapping[str, Any]) -> None:
        self.estimator = estimator
        self.fit_params = fit_params

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator), self.fit_params)  # The evaluation sets need no copy.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        fit_params = _fresh(self.fit_params)
        if sample_weight is not None:
            last, prefix = self.estimator, ""
            while isinstance(last, Pipeline):
                name, last = last.steps[-1]
                prefix += f"{name}__"
            fit_params[f"{prefix}sample_weight"] = sample_weight
        with config_context(enable_metadata_routing=False):
            self.estimator_ = clone(self.estimator).fit(X, y, **fit_params)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.estimator_.predict(X))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(self.estimator_.predict_proba(X))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> np.ndarray:
        return np.asarray(self.estimator_.decision_function(X))
