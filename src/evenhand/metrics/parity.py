"""The largest difference and the smallest ratio between groups, with Fairlearn's names and signatures."""

from typing import Any

from evenhand.metrics.arrays import GroupRates


def demographic_parity_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the selection rate.

    It is NaN if any group's rate is undefined. For an interval, use `evenhand.audit`.

    Parameters
    ----------
    y_true, y_pred : array-like
        The labels and the decisions.
    sensitive_features : array-like, frame or dict
        One or more attributes. Several are taken together, as intersections.
    method : {"between_groups", "to_overall"}
        Whether groups are compared with each other, or with everyone together.
    sample_weight : array-like, optional
    agg : {"worst_case", "mean"}
        How the gaps are combined, for a criterion of two rates.
    pos_label : optional
        The positive class, where the values do not make it plain.

    Examples
    --------
    >>> demographic_parity_difference([1, 0, 1, 0], [1, 0, 1, 1], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    rates = GroupRates.of(["selection_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def demographic_parity_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the selection rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["selection_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def equal_opportunity_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the true positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def equal_opportunity_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the true positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def equalized_odds_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the true or the false positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(
        ["true_positive_rate", "false_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label
    )
    return rates.difference(method, agg)


def equalized_odds_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the true or the false positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(
        ["true_positive_rate", "false_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label
    )
    return rates.ratio(method, agg)


def selection_rate_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the selection rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["selection_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def selection_rate_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the selection rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["selection_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def true_positive_rate_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the true positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def true_positive_rate_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the true positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def true_negative_rate_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the true negative rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_negative_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def true_negative_rate_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the true negative rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["true_negative_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def false_positive_rate_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the false positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["false_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def false_positive_rate_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the false positive rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["false_positive_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def false_negative_rate_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the false negative rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["false_negative_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def false_negative_rate_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the false negative rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["false_negative_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def accuracy_score_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in accuracy.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["accuracy"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def accuracy_score_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in accuracy.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["accuracy"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)


def zero_one_loss_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The largest difference between two groups in the error rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["error_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.difference(method, agg)


def zero_one_loss_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    method: str = "between_groups",
    sample_weight: Any = None,
    agg: str = "worst_case",
    pos_label: Any = None,
) -> float:
    """The smallest ratio between two groups in the error rate.

    The arguments are those of `demographic_parity_difference`.
    """
    rates = GroupRates.of(["error_rate"], y_true, y_pred, sensitive_features, sample_weight, pos_label)
    return rates.ratio(method, agg)
