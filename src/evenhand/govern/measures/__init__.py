"""Everything that a policy can put a limit on.

A new kind of limit is a subclass of `Measure` and an entry in `MEASURES`. The policy, the gate, the packet and the
monitor ask the measure, and know no kind by name.
"""

from typing import Any

from evenhand.govern.measures.adjusted import AdjustedGap
from evenhand.govern.measures.base import (
    Bound,
    BoundedValues,
    BoundKind,
    By,
    CountedRate,
    Measure,
    Measurement,
    Need,
    Question,
    Side,
)
from evenhand.govern.measures.decisions import InequalityIndex, RateGap, StratifiedGap
from evenhand.govern.measures.lists import ExposureFloor, UserGap
from evenhand.govern.measures.panels import RegressionGap, ScoreGap, StandardizedGap
from evenhand.govern.measures.rows import Consistency, CounterfactualChange, ProxyStrength
from evenhand.metrics.catalogue import METRICS, needs_label, title_of
from evenhand.metrics.criteria import CRITERIA, FOUR_FIFTHS

__all__ = [
    "MEASURES",
    "Bound",
    "BoundKind",
    "BoundedValues",
    "By",
    "CountedRate",
    "Measure",
    "Measurement",
    "Need",
    "Question",
    "Side",
]

_SIGNED: tuple[BoundKind, ...] = ("max_difference",)
"""A ratio of values that may be negative means nothing."""
_LABELLED_SCORES = (Need.SCORE, Need.LABEL)
_LABELLED_PREDICTIONS = (Need.REGRESSION, Need.LABEL)
_LABELLED_DECISIONS = (Need.DECISION, Need.LABEL)
_RELEVANCE = (Need.USER_GROUPS, Need.RELEVANT)


def _rate_gap(title: str, metrics: tuple[str, ...], mirrored: tuple[str, ...] = ()) -> RateGap:
    needs = _LABELLED_DECISIONS if needs_label(METRICS[metrics[0]]) else (Need.DECISION,)
    return RateGap(title, needs, metrics, mirrored)


def _index(name: str, needs: tuple[Need, ...] = _LABELLED_DECISIONS) -> InequalityIndex:
    return InequalityIndex(title_of(name), needs)


def _exposure(name: str, *more: Need) -> ExposureFloor:
    return ExposureFloor(f"lowest {title_of(name)}", (Need.ITEM_GROUPS, *more), (name,))


MEASURES: dict[str, Measure[Any]] = {
    **{name: _rate_gap(criterion.title, criterion.rates, criterion.mirrored) for name, criterion in CRITERIA.items()},
    "four_fifths": RateGap(
        CRITERIA["four_fifths"].title,
        (Need.DECISION,),
        ("selection_rate",),
        ("non_selection_rate",),
        default_bound=Bound("min_ratio", FOUR_FIFTHS),
    ),
    **{name: _rate_gap(title_of(name), (name,)) for name in METRICS},
    "favorable_rate": _rate_gap("favourable rate", ("selection_rate",), ("non_selection_rate",)),
    "calibration": ScoreGap("calibration", _LABELLED_SCORES, ("calibration_bias",), bounds=_SIGNED, share=True),
    "mean_score": ScoreGap.of("mean_score", (Need.SCORE,)),
    "standardized_mean_difference": StandardizedGap(
        "standardized mean difference", (Need.SCORE,), ("mean_score",), bounds=_SIGNED
    ),
    "auc": ScoreGap.of("auc", _LABELLED_SCORES),
    "balance_positive": ScoreGap.of("balance_positive", _LABELLED_SCORES),
    "balance_negative": ScoreGap.of("balance_negative", _LABELLED_SCORES),
    "brier_score": ScoreGap.of("brier_score", _LABELLED_SCORES),
    # These three are biased in small batches, and the bias would add up to a false alarm.
    "calibration_error": ScoreGap.of("calibration_error", _LABELLED_SCORES, followed=False),
    "calibration_slope": ScoreGap.of("calibration_slope", _LABELLED_SCORES, followed=False),
    "calibration_intercept": ScoreGap.of("calibration_intercept", _LABELLED_SCORES, bounds=_SIGNED, followed=False),
    "calibration_bias": ScoreGap.of("calibration_bias", _LABELLED_SCORES, bounds=_SIGNED),
    "mean_prediction": RegressionGap.of("mean_prediction", (Need.REGRESSION,)),
    "mean_absolute_error": RegressionGap.of("mean_absolute_error", _LABELLED_PREDICTIONS),
    "mean_squared_error": RegressionGap.of("mean_squared_error", _LABELLED_PREDICTIONS),
    "root_mean_squared_error": RegressionGap.of("root_mean_squared_error", _LABELLED_PREDICTIONS),
    "mean_error": RegressionGap.of("mean_error", _LABELLED_PREDICTIONS, bounds=_SIGNED),
    "conditional_parity": StratifiedGap("conditional parity", (Need.DECISION, Need.CONTROL), share=True),
    "adjusted_gap": AdjustedGap("adjusted gap", (Need.DECISION,), ("adjusted_rate",), bounds=_SIGNED, share=True),
    "adjusted_amount_gap": AdjustedGap("adjusted gap", (Need.REGRESSION,), ("adjusted_mean",), bounds=_SIGNED),
    "differential_fairness": _index("differential_fairness", (Need.DECISION,)),
    "bias_amplification": _index("bias_amplification"),
    "generalized_entropy_index": _index("generalized_entropy_index"),
    "theil_index": _index("theil_index"),
    "coefficient_of_variation": _index("coefficient_of_variation"),
    "between_group_generalized_entropy_index": _index("between_group_generalized_entropy_index"),
    "between_group_theil_index": _index("between_group_theil_index"),
    "between_group_coefficient_of_variation": _index("between_group_coefficient_of_variation"),
    "hit_rate": UserGap.of("hit_rate", _RELEVANCE, share=True),
    "ndcg": UserGap.of("ndcg", _RELEVANCE),
    "recall": UserGap.of("recall", _RELEVANCE, share=True),
    "completion_rate": UserGap("completion rate", (Need.USER_GROUPS, Need.COMPLETED), ("completion_rate",), share=True),
    "exposure_ratio": _exposure("exposure_ratio"),
    "discounted_exposure_ratio": _exposure("discounted_exposure_ratio"),
    "exposure_to_merit_ratio": _exposure("exposure_to_merit_ratio", Need.MERIT),
    "individual_fairness": Consistency("consistency", (Need.FEATURES,), bounds=("min_value",)),
    "proxy_strength": ProxyStrength("proxy strength", (Need.FEATURES,), bounds=("max_value",)),
    "counterfactual_fairness": CounterfactualChange(
        "share of decisions that the attribute changes", (Need.PREDICTOR,), bounds=("max_value",)
    ),
}
"""Each criterion that a `[[limit]]` can name."""
