"""Everything that a policy can put a limit on, and what each needs."""

from dataclasses import dataclass

from evenhand.metrics.catalogue import METRICS, needs_label, title_of
from evenhand.metrics.criteria import CRITERIA

GAP_BOUNDS = ("min_ratio", "max_difference")


@dataclass(frozen=True)
class Measure:
    """`kind` says where it is measured: "rates", "panel", "strata", "index", "rows", "users" or "creators"."""

    kind: str
    title: str
    needs: tuple[str, ...]
    metrics: tuple[str, ...] = ()
    mirrored: tuple[str, ...] = ()
    bounds: tuple[str, ...] = GAP_BOUNDS
    share: bool = True

    def rates(self, favorable: str) -> tuple[str, ...]:
        """The metrics whose gaps it bounds."""
        return self.mirrored if self.mirrored and favorable == "negative" else self.metrics


def _rates(title: str, metrics: tuple[str, ...], mirrored: tuple[str, ...] = ()) -> Measure:
    return Measure("rates", title, ("decision", *["label"] * needs_label(METRICS[metrics[0]])), metrics, mirrored)


def _panel(names: str, *needs: str, bounds: tuple[str, ...] = GAP_BOUNDS) -> dict[str, Measure]:
    return {
        name: Measure("panel", title_of(name), needs, (name,), bounds=bounds, share=False) for name in names.split()
    }


def _index(names: str, *needs: str) -> dict[str, Measure]:
    return {name: Measure("index", title_of(name), needs, bounds=("max_value",), share=False) for name in names.split()}


_REGRESSION, _SIGNED = 'task = "regression"', ("max_difference",)
_INEQUALITY = "generalized_entropy_index theil_index coefficient_of_variation"
MEASURES: dict[str, Measure] = {
    **{name: _rates(criterion.title, criterion.rates, criterion.mirrored) for name, criterion in CRITERIA.items()},
    **{name: _rates(title_of(name), (name,)) for name in METRICS},
    "favorable_rate": _rates("favourable rate", ("selection_rate",), ("non_selection_rate",)),
    "calibration": Measure("panel", "calibration", ("score", "label"), ("calibration_bias",), bounds=_SIGNED),
    **_panel("mean_score", "score"),
    **_panel("auc balance_positive balance_negative brier_score calibration_error calibration_slope", "score", "label"),
    **_panel("calibration_bias calibration_intercept", "score", "label", bounds=_SIGNED),
    **_panel("mean_prediction", _REGRESSION),
    **_panel("mean_absolute_error mean_squared_error root_mean_squared_error", _REGRESSION, "label"),
    **_panel("mean_error", _REGRESSION, "label", bounds=_SIGNED),
    "conditional_parity": Measure("strata", "conditional parity", ("decision", "control")),
    **_index("differential_fairness", "decision"),
    **_index(
        f"bias_amplification {_INEQUALITY} between_group_{_INEQUALITY.replace(' ', ' between_group_')}",
        "decision",
        "label",
    ),
    **{
        name: Measure("users", title_of(name), ("user_groups", "relevant"), (name,), share=name != "ndcg")
        for name in ("hit_rate", "ndcg", "recall")
    },
    "completion_rate": Measure("users", "completion rate", ("user_groups", "completed"), ("completion_rate",)),
    **{
        name: Measure(
            "creators", f"lowest {title_of(name)}", ("item_groups", *more), (name,), bounds=("min_value",), share=False
        )
        for name, more in {
            "exposure_ratio": (),
            "discounted_exposure_ratio": (),
            "exposure_to_merit_ratio": ("merit",),
        }.items()
    },
    "individual_fairness": Measure("rows", "consistency", ("features",), bounds=("min_value",), share=False),
    "proxy_strength": Measure("rows", "proxy strength", ("features",), bounds=("max_value",), share=False),
    "counterfactual_fairness": Measure(
        "rows", "share of decisions that the attribute changes", ("predictor",), bounds=("max_value",), share=False
    ),
}
