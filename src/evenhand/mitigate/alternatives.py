"""The models that a search tries: methods along a path of limits, feature subsets and a parameter grid."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid

from evenhand.data.arrays import column_names, column_positions
from evenhand.data.columns import Names
from evenhand.errors import InputError, closest, quoted
from evenhand.mitigate.base import BinaryMitigator
from evenhand.mitigate.comparison import ComparisonSettings
from evenhand.mitigate.constrained import ConstrainedModel
from evenhand.mitigate.learners import learner_for
from evenhand.mitigate.program import implied_costs
from evenhand.mitigate.reductions import BlindThresholds, ExponentiatedGradient
from evenhand.mitigate.thresholds import GroupThresholds, RejectOption
from evenhand.mitigate.wrappers import Reweighing

METHODS: Mapping[str, type[BinaryMitigator]] = {
    "constrained": ConstrainedModel,
    "reweighing": Reweighing,
    "group_thresholds": GroupThresholds,
    "blind_thresholds": BlindThresholds,
    "exponentiated_gradient": ExponentiatedGradient,
    "reject_option": RejectOption,
}
BASELINE = "baseline"
UNUSED = "only to compare models"
"""The `attribute_use` of a plain classifier."""
IN_TRAINING = "in training only"
AT_DECISION = "at decision time"
ATTRIBUTE_USES = (UNUSED, IN_TRAINING, "inferred from the features", AT_DECISION)

_USUAL_METHODS = ("reweighing", "group_thresholds", "blind_thresholds")
_USUAL_TOLERANCES = (0.05, 0.1)
_PATH = (0.75, 0.5, 0.25)
"""The shares of the baseline's gap that `ConstrainedModel` aims at, unless limits are given."""


@dataclass(frozen=True)
class Alternative:
    """A model to try."""

    name: str
    model: Any
    dropped: tuple[Any, ...] = ()
    """The columns that it must do without."""

    @property
    def attribute_use(self) -> str:
        return getattr(self.model, "attribute_use", UNUSED)


def checked_uses(attribute_use: Names) -> tuple[str, ...]:
    """The ways in which candidates may use the attribute. None are listed if there is no limit."""
    uses = (attribute_use,) if isinstance(attribute_use, str) else tuple(attribute_use or ())
    for use in uses:
        if use not in ATTRIBUTE_USES:
            raise InputError(f'There is no attribute_use "{use}". {closest("", ATTRIBUTE_USES)}')
    return uses


def checked_methods(methods: Sequence[str] | None, estimator: Any, uses: Sequence[str]) -> list[str]:
    """The methods to try. By default, the usual ones that the estimator and `uses` allow."""
    if methods is None:
        usual = ["constrained", *_USUAL_METHODS] if _can_be_constrained(estimator) else _USUAL_METHODS
        return [method for method in usual if not uses or METHODS[method].attribute_use in uses]
    named = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    for method in named:
        if method not in METHODS:
            raise InputError(f'There is no method "{method}". {closest(method, METHODS)}')
        refuse_other_use(method, METHODS[method].attribute_use, uses)
    return named


def refuse_other_use(name: str, use: str, uses: Sequence[str]) -> None:
    """A model that was asked for by name must be one that `attribute_use` allows."""
    if uses and use not in (UNUSED, *uses):
        raise InputError(
            f'"{name}" uses the attribute {use}, but attribute_use allows only {quoted(uses)}. Leave one of them out.'
        )


def _can_be_constrained(estimator: Any) -> bool:
    try:
        learner_for(estimator)
    except InputError:
        return False
    return True


@dataclass(frozen=True)
class Path:
    """Builds each method at each limit."""

    settings: ComparisonSettings
    pos_label: Any
    tolerances: Sequence[float] | None
    min_ratios: Sequence[float] | None
    gap: float | None
    """The baseline's, where `ConstrainedModel` aims at shares of it."""
    cut: float | None
    """The probability at which the baseline's positive decision starts, if that is not the usual one."""

    def along(self, method: str, estimator: Any) -> list[Alternative]:
        """One method at each limit, or once if it has none."""
        settings = self.settings
        if method == "reweighing":
            return [Alternative(method, Reweighing(estimator, random_state=settings.random_state))]
        model = METHODS[method](
            estimator,
            constraint=settings.constraint,
            confidence=settings.confidence,
            random_state=settings.random_state,
            pos_label=self.pos_label,
            favorable=settings.favorable,
            reference=settings.reference,
        )
        self._keep_near_the_cut(model)
        limits = {f"{method} at {limit:g}": {"tolerance": limit} for limit in self._tolerances(method)}
        limits |= {f"{method} at ratio {limit:g}": {"min_ratio": limit} for limit in _listed(self.min_ratios)}
        return [Alternative(name, clone(model).set_params(**limit)) for name, limit in limits.items()]

    def _keep_near_the_cut(self, model: Any) -> None:
        if "threshold" in model.get_params(deep=False):
            model.set_params(threshold=self.cut)
        elif self.cut is not None:
            false_positive_cost, false_negative_cost = implied_costs(self.cut)
            model.set_params(false_positive_cost=false_positive_cost, false_negative_cost=false_negative_cost)

    def _tolerances(self, method: str) -> Sequence[float]:
        if self.tolerances is not None or self.min_ratios is not None:
            return _listed(self.tolerances)
        if method == "constrained" and self.gap:
            return [float(f"{part * self.gap:.2g}") for part in _PATH]
        return _USUAL_TOLERANCES


def _listed(limits: Sequence[float] | None) -> list[float]:
    return [] if limits is None else [float(limit) for limit in limits]


def subsets(estimator: Any, X: Any, drop: Sequence[Names] | str) -> list[Alternative]:
    """The baseline without each item of `drop`."""
    if not len(drop):
        return []
    if not hasattr(X, "columns") or isinstance(estimator, FrozenEstimator):
        raise InputError("drop needs X to be a data frame, and an estimator that can be retrained.")
    known = column_names(X)
    if not isinstance(drop, str):
        listed = [[names] if isinstance(names, str) else list(names or ()) for names in drop]
        sets = [tuple(known[place] for place in column_positions(X, names).values()) for names in listed]
    elif drop == "each":
        sets = [(name,) for name in known]
    else:
        raise InputError(f'drop takes a list, as in drop=["{drop}"], or "each".')
    return [Alternative(f"without {', '.join(map(str, names))}", estimator, names) for names in dict.fromkeys(sets)]


def grid_points(estimator: Any, param_grid: Any) -> list[Alternative]:
    """The baseline at each point of a grid."""
    if not param_grid:
        return []
    try:
        points = list(ParameterGrid(param_grid))
        models = [clone(estimator).set_params(**point) for point in points]
    except (TypeError, ValueError) as error:
        raise InputError(f"param_grid does not suit the estimator: {error}") from error
    names = [", ".join(f"{name}={value}" for name, value in point.items()) for point in points]
    return [Alternative(f"with {name or 'no change'}", model) for name, model in zip(names, models, strict=True)]


def with_distinct_names(alternatives: Sequence[Alternative]) -> list[Alternative]:
    """Names find models, so a repeated one is numbered."""
    taken = Counter([BASELINE])
    distinct = []
    for alternative in alternatives:
        name = alternative.name
        while taken[name]:
            taken[alternative.name] += 1
            name = f"{alternative.name} ({taken[alternative.name]})"
        taken[name] += 1
        distinct.append(Alternative(name, alternative.model, alternative.dropped))
    return distinct
