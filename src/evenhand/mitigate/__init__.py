"""scikit-learn estimators that narrow gaps between groups."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenhand.mitigate.adversarial import AdversarialClassifier
    from evenhand.mitigate.certificate import Certificate
    from evenhand.mitigate.comparing import compare
    from evenhand.mitigate.comparison import Comparison
    from evenhand.mitigate.constrained import ConstrainedModel
    from evenhand.mitigate.reductions import BlindThresholds, ExponentiatedGradient
    from evenhand.mitigate.regression import BoundedGroupLoss
    from evenhand.mitigate.repair import CorrelationRemover, QuantileRepair
    from evenhand.mitigate.residuals import CounterfactualResiduals
    from evenhand.mitigate.rule import ThresholdRule
    from evenhand.mitigate.thresholds import GroupThresholds, RejectOption
    from evenhand.mitigate.wrappers import GroupCalibration, Reweighing, reweighing_weights

__all__ = [
    "AdversarialClassifier",
    "BlindThresholds",
    "BoundedGroupLoss",
    "Certificate",
    "Comparison",
    "ConstrainedModel",
    "CorrelationRemover",
    "CounterfactualResiduals",
    "ExponentiatedGradient",
    "GroupCalibration",
    "GroupThresholds",
    "QuantileRepair",
    "RejectOption",
    "Reweighing",
    "ThresholdRule",
    "compare",
    "reweighing_weights",
]

# Each name is imported when it is first used, so that opening a saved comparison does not wait for scikit-learn.
_MODULES = {
    "AdversarialClassifier": "adversarial",
    "BlindThresholds": "reductions",
    "BoundedGroupLoss": "regression",
    "Certificate": "certificate",
    "Comparison": "comparison",
    "ConstrainedModel": "constrained",
    "CorrelationRemover": "repair",
    "CounterfactualResiduals": "residuals",
    "ExponentiatedGradient": "reductions",
    "GroupCalibration": "wrappers",
    "GroupThresholds": "thresholds",
    "QuantileRepair": "repair",
    "RejectOption": "thresholds",
    "Reweighing": "wrappers",
    "ThresholdRule": "rule",
    "compare": "comparing",
    "reweighing_weights": "wrappers",
}

if not TYPE_CHECKING:  # A type checker would take this as leave for any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
