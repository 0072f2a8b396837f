"""scikit-learn estimators that narrow gaps between groups."""

from evenhand.mitigate.adversarial import AdversarialClassifier
from evenhand.mitigate.certificate import Certificate
from evenhand.mitigate.comparison import Comparison, compare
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
