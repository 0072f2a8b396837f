"""The models that can be trained on a steered loss, each of which ends as its library's own plain object."""

import copy
import dataclasses
import functools
import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_array

from evenhand.errors import InputError
from evenhand.mitigate.people import People
from evenhand.mitigate.steering import SteeredLoss
from evenhand.stats.bounds import Floats


class Learner:
    """One library's way to train. Its models are fitted to 1 for the positive class and 0 for the other.

    `flipped` says that the positive class is the first of the user's two, so that settings which speak of the second
    have to be turned round.
    """

    memorises = True
    """Whether its decisions on its training rows mislead about new people."""

    def __init__(self, estimator: Any, *, flipped: bool, seed: int) -> None:
        self.estimator = estimator
        self.settings = estimator.get_params()
        self.flipped = flipped
        self.seed = seed

    def train(self, people: People, loss: SteeredLoss, fit_params: Mapping[str, Any]) -> Any:
        """A plain model."""
        raise NotImplementedError

    def margins(self, model: Any, X: Any) -> Floats:
        """The model's raw scores."""
        raise NotImplementedError

    def rounds(self, model: Any) -> int | None:
        """How many rounds the model holds, if it can be cut back to fewer."""
        return None

    def cut_back(self, model: Any, rounds: int) -> Any:
        """The model as it was after some rounds."""
        raise NotImplementedError

    def class_weights(self, people: People, classes: np.ndarray) -> Floats:
        """(labels,) the weights that the estimator's settings give to the negative and the positive class."""
        order = slice(None, None, -1 if self.flipped else 1)
        totals = people.totals(people.labelled).sum(0)[order]
        stated = self.settings.get("class_weight") or {}
        if stated == "balanced":
            weights = totals.sum() / (2 * totals)
        elif stated.keys() <= set(classes.tolist()):
            weights = np.array([stated.get(label, 1) for label in classes.tolist()], dtype=float)
        else:
            raise InputError(f"class_weight names {list(stated)}, but the classes are {classes.tolist()}.")
        if self.settings.get("is_unbalance"):
            weights *= totals.max() / totals
        weights[1] *= self.settings.get("scale_pos_weight") or 1
        return np.asarray(weights[order])

    def _copy(self, **settings: Any) -> Any:
        """The estimator, seeded, with these settings and with monotone constraints that keep their meaning."""
        if self.settings["random_state"] is None:
            settings["random_state"] = self.seed
        for name in ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"):
            if self.flipped and self.settings.get(name) is not None:
                settings[name] = _reversed_directions(self.settings[name])
        return clone(self.estimator).set_params(**settings)

    def _require(self, **allowed: tuple[Any, ...]) -> None:
        for name, values in allowed.items():
            if self.settings.get(name) not in (None, *values):
                raise InputError(
                    f"ConstrainedModel cannot train with {name}={self.settings[name]!r}. Use {name}={values[0]!r}."
                )


def _reversed_directions(directions: Any) -> Any:
    if isinstance(directions, str):
        return re.sub(r"-?1", lambda found: str(-int(found[0])), directions)
    if isinstance(directions, Mapping):
        return {name: -direction for name, direction in directions.items()}
    return tuple(-int(direction) for direction in directions)


def _refuse_head_start(fit_params: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if fit_params.get(name) is not None:
            raise InputError(f"ConstrainedModel trains one whole model from the start, so leave out {name}.")


class LightGBM(Learner):
    """For `lightgbm.LGBMClassifier`."""

    def train(self, people: People, loss: SteeredLoss, fit_params: Mapping[str, Any]) -> Any:
        import lightgbm

        plain = ("gbdt", "goss")
        self._require(objective=("binary",), boosting_type=plain, boosting=plain, linear_tree=(False,), sigmoid=(1,))
        _refuse_head_start(fit_params, "init_score", "eval_init_score", "init_model")
        # Under a custom loss LightGBM starts from 0. So the start is added here, and in the end to the first tree.
        start = float(logit(loss.base_rate))
        pace = self.settings["learning_rate"]
        estimator = self._copy(
            objective=lambda _, raw: loss.derivatives(raw + start, pace),
            class_weight=None,
            metric="None",
            **{name: 0 for name in _LIGHTGBM_PATIENCE if name in self.settings},
        )
        metrics = self._metrics(fit_params.get("eval_metric"), start)
        callbacks = self._callbacks(fit_params.get("callbacks"), loss)
        try:
            estimator.fit(people.X, people.y, **{**fit_params, "eval_metric": metrics, "callbacks": callbacks})
        except lightgbm.basic.LightGBMError as error:
            if "num_features" not in str(error):
                raise
            raise InputError("LightGBM can split no column of X. Add rows, or lower min_child_samples.") from error
        booster = estimator.booster_
        for leaf in range(booster.dump_model(num_iteration=1)["tree_info"][0]["num_leaves"]):
            booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + start)
        text = booster.model_to_string().replace("[objective: custom]", "[objective: binary]")
        text = text.replace("\nfeature_names=", "\nobjective=binary sigmoid:1\nfeature_names=", 1)
        return lightgbm.Booster(model_str=text)

    def _callbacks(self, asked: Any, loss: SteeredLoss) -> list[Any]:
        """The user's callbacks, with early stopping that sees only the settled rounds."""
        import lightgbm

        callbacks = list(asked or ())
        if (patience := max(self.settings.get(name) or 0 for name in _LIGHTGBM_PATIENCE)) > 0:
            first_only = self.settings.get("first_metric_only", False)
            least_gain = self.settings.get("early_stopping_min_delta", 0.0)
            callbacks.append(lightgbm.early_stopping(patience, first_only, verbose=False, min_delta=least_gain))
        return [_SettledStopping(each, loss) if hasattr(each, "stopping_rounds") else each for each in callbacks]

    def _metrics(self, asked: Any, start: float) -> list[Any]:
        """The evaluation metrics, of probabilities. Under a custom loss LightGBM would give them raw scores."""
        stated = self.settings.get("metric") or self.settings.get("metrics") or "binary_logloss"
        metrics: list[Any] = []
        for metric in dict.fromkeys([*_listed(asked), *_listed(stated)]):
            if metric in ("auc", "average_precision"):  # These depend only on the order.
                metrics.append(metric)
            elif callable(metric) or metric in _LIGHTGBM_METRICS:
                metrics.append(_of_probabilities(_LIGHTGBM_METRICS.get(metric, metric), start))
            elif metric != "None":
                raise InputError(
                    f'ConstrainedModel cannot evaluate "{metric}". Use auc, average_precision, binary_logloss, '
                    "binary_error or a function."
                )
        return metrics

    def margins(self, model: Any, X: Any) -> Floats:
        threads = self.settings["n_jobs"]
        return np.asarray(model.predict(X, raw_score=True, num_threads=max(threads or 0, 0)), dtype=float)

    def rounds(self, model: Any) -> int:
        return int(model.current_iteration())

    def cut_back(self, model: Any, rounds: int) -> Any:
        return type(model)(model_str=model.model_to_string(num_iteration=rounds))


_LIGHTGBM_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")


class _SettledStopping:
    """LightGBM's early stopping, which starts at the first settled round and skips the unsettled."""

    def __init__(self, stopping: Any, loss: SteeredLoss) -> None:
        self.order = stopping.order
        self._stopping = stopping
        self._loss = loss
        self._first: int | None = None

    def __call__(self, state: Any) -> None:
        if not self._loss.is_settled:
            return
        if self._first is None:
            self._first = state.iteration
        self._stopping(dataclasses.replace(state, begin_iteration=self._first))


def _listed(metrics: Any) -> list[Any]:
    if isinstance(metrics, str):
        return metrics.split(",")
    return [metrics] if callable(metrics) else list(metrics or ())


def _log_loss(y: Floats, chance: Floats, weight: Floats | None) -> tuple[str, float, bool]:
    likelihood = np.where(y > 0, chance, 1 - chance).clip(1e-15)
    return "binary_logloss", float(-np.average(np.log(likelihood), weights=weight)), False


def _error_rate(y: Floats, chance: Floats, weight: Floats | None) -> tuple[str, float, bool]:
    return "binary_error", float(np.average((chance > 0.5) != (y > 0), weights=weight)), False


_LIGHTGBM_METRICS = {
    "binary_logloss": _log_loss,
    "logloss": _log_loss,
    "binary_error": _error_rate,
    "error": _error_rate,
}


def _of_probabilities(metric: Callable[..., Any], start: float) -> Callable[..., Any]:
    arguments = len(inspect.signature(metric).parameters)
    return lambda y, raw, weight, group: metric(*(y, expit(raw + start), weight, group)[:arguments])


class XGBoost(Learner):
    """For `xgboost.XGBClassifier`."""

    def train(self, people: People, loss: SteeredLoss, fit_params: Mapping[str, Any]) -> Any:
        self._require(objective=("binary:logistic",), booster=("gbtree",))
        _refuse_head_start(fit_params, "base_margin", "base_margin_eval_set", "xgb_model")
        pace = self.settings["learning_rate"] or self.settings.get("eta") or 0.3
        settings = {"objective": lambda _, raw: loss.derivatives(raw, pace), "base_score": loss.base_rate}
        if callable(metric := self.settings["eval_metric"]):  # Under a custom loss it would get raw scores.
            settings["eval_metric"] = functools.wraps(metric)(lambda y, raw, **rest: metric(y, expit(raw), **rest))
        settings |= {"early_stopping_rounds": None, "callbacks": self._callbacks(loss)}
        booster = self._copy(**settings).fit(people.X, people.y, **fit_params).get_booster()
        if booster.attr("best_iteration") is None:
            return booster
        return self.cut_back(booster, booster.best_iteration + 1)

    def _callbacks(self, loss: SteeredLoss) -> list[Any]:
        """The estimator's callbacks, with early stopping that sees only the settled rounds."""
        from xgboost.callback import EarlyStopping

        def if_settled(check: Callable[..., bool]) -> Callable[..., bool]:
            return lambda *state: loss.is_settled and check(*state)

        callbacks = list(copy.deepcopy(self.settings["callbacks"]) or ())
        if patience := self.settings["early_stopping_rounds"]:
            callbacks.append(EarlyStopping(rounds=patience))
        for callback in callbacks:
            if isinstance(callback, EarlyStopping):
                callback.after_iteration = if_settled(callback.after_iteration)
                callback.save_best = False  # There may be no best round. `train` cuts back to one that there is.
        return callbacks

    def margins(self, model: Any, X: Any) -> Floats:
        X = np.asarray(X) if isinstance(X, list) else X
        return np.asarray(model.inplace_predict(X, predict_type="margin", missing=self.settings["missing"]), float)

    def rounds(self, model: Any) -> int:
        return int(model.num_boosted_rounds())

    def cut_back(self, model: Any, rounds: int) -> Any:
        """A slice forgets the names of categories, and would read new data by its codes. So they are put back."""
        whole, first_rounds = (json.loads(booster.save_raw("json")) for booster in (model, model[:rounds]))
        trees = first_rounds["learner"]["gradient_booster"]["model"]
        trees["cats"] = whole["learner"]["gradient_booster"]["model"]["cats"]
        return type(model)(model_file=bytearray(json.dumps(first_rounds).encode()))


class Logistic(Learner):
    """For scikit-learn's `LogisticRegression`, whose coefficients are moved by short Newton steps."""

    memorises = False
    _ROUNDS = 200
    _PACE = 0.15
    _ROUNDS_PER_CURVATURE = 20

    def train(self, people: People, loss: SteeredLoss, fit_params: Mapping[str, Any]) -> Any:
        self._require(penalty=("l2", "deprecated"), l1_ratio=(0,))
        if fit_params:
            raise InputError(f"LogisticRegression takes no {', '.join(fit_params)}. Leave that out.")
        model = self._copy(class_weight=None).fit(people.X, people.y, sample_weight=loss.weight.astype(float))
        design = check_array(people.X, accept_sparse="csr", dtype=float)
        features = design.shape[1]
        coefficients = model.coef_[0].astype(float)
        ridge = np.full(features, 0 if self.settings.get("penalty", "l2") is None else 1 / model.C)
        if model.fit_intercept:
            columns = [design, np.ones((len(people), 1))]
            design = sparse.hstack(columns, format="csr") if sparse.issparse(design) else np.hstack(columns)
            coefficients = np.append(coefficients, model.intercept_)
            ridge = np.append(ridge, 0)

        path = []
        for step in range(self._ROUNDS):
            path.append(coefficients)
            gradient, curvature = loss.derivatives(design @ coefficients, self._PACE)
            if step % self._ROUNDS_PER_CURVATURE == 0:
                inverse = _inverse_hessian(design, curvature, ridge)
            coefficients = coefficients - self._PACE * inverse @ (design.T @ gradient + ridge * coefficients)
        coefficients = path[loss.best_round(self._ROUNDS, overshoot=np.inf)]
        model.coef_ = coefficients[None, :features]
        if model.fit_intercept:
            model.intercept_ = coefficients[features:]
        return model

    def margins(self, model: Any, X: Any) -> Floats:
        return np.asarray(model.decision_function(X), dtype=float)


def _inverse_hessian(design: Any, curvature: np.ndarray, ridge: Floats) -> Floats:
    """It is inverted at unit scale, so that a column in dollars does not hide one in shares."""
    hessian = design.T @ (sparse.diags_array(curvature.astype(float)) @ design)
    hessian = (hessian.toarray() if sparse.issparse(hessian) else hessian) + np.diag(ridge)
    scale = np.sqrt(np.diag(hessian)).clip(1e-150)
    scales = np.outer(scale, scale)
    return np.asarray(linalg.inv(hessian / scales + 1e-8 * np.eye(len(scale))) / scales)


def learner_for(estimator: Any) -> type[Learner]:
    """The learner of an estimator. Boosters are known by name, so that neither library has to be installed."""
    if isinstance(estimator, FrozenEstimator):
        raise InputError(
            "ConstrainedModel retrains its estimator, so it cannot be frozen. For a trained model, use BlindThresholds."
        )
    ancestors = {kind.__name__ for kind in type(estimator).__mro__}
    if "LGBMClassifier" in ancestors:
        return LightGBM
    if "XGBClassifier" in ancestors and "XGBRFClassifier" not in ancestors:
        return XGBoost
    if type(estimator) is LogisticRegression:
        return Logistic
    raise InputError(
        f"ConstrainedModel trains an LGBMClassifier, an XGBClassifier or a LogisticRegression, and got "
        f"{type(estimator).__name__}. For a pipeline, transform X first and pass its last step. For any other "
        "classifier, use ExponentiatedGradient."
    )
