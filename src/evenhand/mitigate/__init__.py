"""scikit-learn estimators that narrow gaps between groups."""

from evenhand.mitigate.residuals import CounterfactualResiduals

__all__ = ["CounterfactualResiduals"]
