"""The file that says how to decide with a model that a search saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from evenhand.mitigate.fitted_features import FittedFeature
from evenhand.mitigate.seen_rows import SeenRows
from evenhand.output import PathLike, stored
from evenhand.parts import Part, from_plain

_ENDING = ".cutoff.json"


class SavedCutOff(Part, frozen=True, kw_only=True):
    """How to decide with a saved model."""

    kind: str
    format: int
    candidate: str
    library: str
    """What loads the model: "lightgbm", "xgboost" or "joblib"."""
    score: str
    """"margin", or the "probability" of the model's class 1."""
    positive_if: str
    """The positive decision is a score that is ">=" or "<=" the threshold."""
    threshold: float
    features: tuple[str, ...]
    categories: Mapping[str, tuple[Any, ...]]
    constants: Mapping[str, Any]
    """Dropped features, each of which must be set to this value."""
    blank_shares: Mapping[str, float] | None = None
    """How often each feature was blank in the search."""
    missing: Mapping[str, tuple[str, ...]] = {}
    """The values of features that meant "not known"."""
    scales: Mapping[str, FittedFeature] = {}
    seen_rows: SeenRows | None = None

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `compare --save` wrote."""
        with stored(path, ["cutoff"], 1, "cut-off") as saved:
            if saved["library"] not in ("lightgbm", "xgboost", "joblib") or saved["positive_if"] not in (">=", "<="):
                raise ValueError("its library or its direction is unknown")
            return from_plain(saved, cls)


def cut_off_path(model_path: PathLike) -> Path:
    """Where the cut-off of a saved model goes."""
    return Path(f"{model_path}{_ENDING}")


def saved_model_of(path: str) -> Path | None:
    """The saved model that a path stands for, if it is that of one or of its cut-off."""
    if path.endswith(_ENDING):
        return Path(path.removesuffix(_ENDING))
    return Path(path) if cut_off_path(path).exists() else None
