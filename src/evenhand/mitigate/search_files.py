"""Searching for an alternative from a table, and saving the chosen model for its own library to load."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.frozen import FrozenEstimator

from evenhand.assess.causes.models import table_of
from evenhand.data.blank_features import blanks_error, is_about_blanks
from evenhand.data.cells import Factor
from evenhand.data.codes import notes_on_codes_as_amounts
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.groups import refuse_identifiers
from evenhand.data.memory import factorize
from evenhand.data.rows import Feature, Rows, load_rows, take
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION, LABEL
from evenhand.data.values import fold
from evenhand.errors import EvenhandError, InputError, flags, quoted, require
from evenhand.mitigate.comparing import compare
from evenhand.mitigate.comparison import Comparison
from evenhand.mitigate.constrained import ConstrainedModel
from evenhand.mitigate.cut_off_file import SavedCutOff, cut_off_path
from evenhand.mitigate.fitted import FittedModel, SearchedTable
from evenhand.mitigate.fitted_features import FittedFeature
from evenhand.mitigate.hindsight import Sides, refuse_blank_until_approved, refuse_copies_of_the_decision
from evenhand.mitigate.missing_labels import rows_to_fit
from evenhand.mitigate.seen_rows import SeenRows, keys_of
from evenhand.mitigate.training import WithFitParams, fit_params_with_data
from evenhand.mitigate.wrappers import Reweighing
from evenhand.output import PathLike, json_text, replacing
from evenhand.parts import changed
from evenhand.stats.bounds import Ints

_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|identifier)$)|[a-z](Id|ID)$")
_PROTECTED_NAME = re.compile(r"(?i)(^|[\W_])(sex|gender|race|ethnicity|religion|disability|nationality)($|[\W_])")
_LEAST_UNEVENNESS = 0.15
"""Kolmogorov's distance from an even spread, above which whole numbers may be amounts."""


def compare_table(
    data: Any,
    columns: Columns,
    estimator: Any,
    features: Names = None,
    categorical: Names = None,
    **settings: Any,
) -> Comparison:
    """`compare` on a table. Its decisions, if it has any, say what share is selected unless `top` does."""
    if not columns.groups or columns.label is None:
        raise InputError("A search needs --group and --label.")
    if not hasattr(estimator, "fit") or not hasattr(estimator, "get_params") or isinstance(estimator, type):
        raise InputError(
            "A search retrains the model, so --model must name a scikit-learn estimator, fitted or not, such as "
            "model = LGBMClassifier()."
        )
    names = names_of(features) or [str(name) for name in getattr(estimator, "feature_names_in_", ())]
    parts = {fold(name) for name in (*columns.groups, columns.label)}
    if taken := [name for name in names if fold(name) in parts]:
        raise InputError(
            f"{quoted(taken)} cannot be both a feature and a group or the label. Use --feature for the rest."
        )
    for_model = _has_own_units(estimator, settings.get("fit_params") or {})
    if names:
        rows = load_rows(data, columns, names, categorical, for_model=for_model)
    else:
        rows = _rows_with_every_feature(data, columns, categorical, for_model=for_model)
    if not rows.features:
        raise InputError("The table has no column left to be a feature.")
    if not names:
        _refuse_ids(rows, names_of(categorical))
        _refuse_other_attributes(list(rows.features))
    rows = rows_to_fit(rows, settings.get("constraint", "demographic_parity"), settings.get("favorable"))
    weight = rows.cells.sums["w"] if columns.weight else None
    if columns.decided:
        share = _present_share(rows, weight)
        if settings.get("top") is None and settings.get("same_share", True):
            settings["top"] = share

    # The estimator gets the label as the table has it, so that class weights and monotone constraints keep their sense.
    is_opposite = columns.label_direction == "opposite"
    calls_for_positive = rows.outcome(LABEL)
    labels = 1 - calls_for_positive if is_opposite else calls_for_positive
    X = _frame(rows)
    _refuse_hindsight(X, rows, settings.get("favorable"), were_named=bool(names))
    try:
        found = compare(
            estimator,
            X,
            _whole_labels(labels),
            {name: rows.cells.keys[name] for name in columns.groups},
            pos_label=0 if is_opposite else 1,
            sample_weight=weight,
            ids=rows.clusters,
            decisions=rows.outcome(DECISION) if columns.decided else None,
            missing=[],  # The groups have been read already.
            **settings,
        )
    except Exception as error:
        if not _is_the_learners(error):
            raise
        if is_about_blanks(error, rows.features):
            raise blanks_error(rows.features, rows.source) from error
        categories = [name for name, feature in rows.features.items() if isinstance(feature, Factor)]
        advice = (
            f" It must take {quoted(categories)} as categories, or encode them in a pipeline." if categories else ""
        )
        raise InputError(f"The model could not be trained: {error}\nName its inputs with --feature.{advice}") from error
    opening = rows.opening(settings.get("favorable"))
    reading = opening["reading"]
    assert reading is not None
    reading = changed(reading, text=(*reading.text, _features_line(list(X.columns), were_named=bool(names))))
    notes = (*opening["notes"], *notes_on_codes_as_amounts(rows.features, columns), *found.notes)
    searched = _searched(rows, X, found.held_out_rows)
    models = {name: replace(model, searched=searched) for name, model in found.models.items()}
    return changed(found, input=opening["input"], reading=reading, notes=notes).with_models(models, found.held_out_rows)


def _has_own_units(estimator: Any, fit_params: Mapping[str, Any]) -> bool:
    """Whether part of the model comes from other data, in which 35% may have been 35 or 0.35."""
    parts = [estimator, *estimator.get_params().values()]
    return any(isinstance(part, FrozenEstimator) for part in parts) or bool(fit_params_with_data(fit_params))


def _searched(rows: Rows, X: Any, held_out: Ints) -> SearchedTable:
    features = rows.features
    notations = rows.source.signs.in_features
    numeric = {name: feature for name, feature in features.items() if not isinstance(feature, Factor)}
    scales = {name: FittedFeature.of(numbers, notations.get(name)) for name, numbers in numeric.items()}
    missing = {fold(name): tuple(values) for name, values in rows.columns.missing.items()}
    seen = np.setdiff1d(np.arange(len(rows)), held_out)
    return SearchedTable(
        blank_shares=X.isna().mean().to_dict(),
        missing={name: missing[fold(name)] for name in features if fold(name) in missing},
        scales={name: scale for name, scale in scales.items() if scale is not None},
        seen_rows=SeenRows.of({name: take(feature, seen) for name, feature in features.items()}),
        held_out=rows.cells.sums["position"][held_out],
        held_out_keys=keys_of([take(feature, held_out) for feature in features.values()]),
    )


def _features_line(names: Sequence[str], *, were_named: bool) -> str:
    line = f"The features are {quoted(names, len(names))}."
    if were_named:
        return line
    return f"{line} That is every column with no other part. If one is a weight or an old score, give --feature."


def _rows_with_every_feature(data: Any, columns: Columns, categorical: Names, *, for_model: bool) -> Rows:
    """The rows, with each column that has no other part. One that cannot be read may be no input at all."""
    table = open_table(data, columns)
    try:
        return load_rows(table, columns, None, categorical, for_model=for_model)
    except InputError as error:
        load_rows(table, columns)  # If this fails too, the fault is not in a feature.
        raise InputError(
            f"{error}\nEvery column with no other part is read as a feature. To leave one out, such as a price that is "
            "set after approval, name the model's inputs with --feature."
        ) from error


def _refuse_hindsight(X: Any, rows: Rows, favorable: str | None, *, were_named: bool) -> None:
    """Those who went ahead are told by their decision, and by having an outcome."""
    splits = [Sides(~np.isnan(rows.outcome(LABEL)))]
    if rows.columns.decided:
        good, bad = ("negative", "positive") if favorable == "negative" else ("positive", "negative")
        is_favoured = rows.outcome(DECISION) == int(good == "positive")
        splits.insert(0, Sides(is_favoured, f"with the {good} decision", f"with the {bad} decision"))
    for sides in splits:
        refuse_blank_until_approved(X, sides)
        if not were_named:
            refuse_copies_of_the_decision(X, sides)


def _refuse_ids(rows: Rows, categorical: Sequence[str]) -> None:
    """A column that nobody asked for does not become a feature if it seems to say who a row is."""
    codes = set(map(fold, categorical))
    has_id = rows.columns.id is not None
    for name, feature in rows.features.items():
        if _ID_NAME.search(name) and fold(name) not in codes:
            sign = "is named as an id"
        elif _tells_rows_apart(name, feature) and not (has_id and _is_spread_like_amounts(feature)):
            sign = "has a different value in nearly every row, as an id does"
        else:
            continue
        fix = "Name the model's inputs with --feature, and this column among them only if it is one."
        if not has_id:
            fix = (
                f"If it says who each row is, give {flags('id', name)}. Otherwise name the model's inputs with "
                "--feature."
            )
        raise InputError(f'Column "{name}" {sign}, and would become a feature. {fix}')


def _is_spread_like_amounts(feature: Feature) -> bool:
    """Whether whole numbers repeat, differ in length and bunch together. Serial and random numbers lie evenly."""
    if isinstance(feature, Factor):
        return False
    numbers = np.sort(feature[np.isfinite(feature)])
    # The ends are passed over, as they may be codes for "none".
    numbers = numbers[len(numbers) // 20 : -len(numbers) // 20]
    distinct = np.unique(numbers)
    lowest, highest = distinct[0], distinct[-1]
    if len(distinct) == len(numbers) or len(f"{lowest:.0f}") == len(f"{highest:.0f}"):
        return False
    unevenness = np.abs((distinct - lowest) / (highest - lowest) - np.linspace(0, 1, len(distinct))).max()
    return bool(unevenness > _LEAST_UNEVENNESS)


def _refuse_other_attributes(names: Sequence[str]) -> None:
    """A search by race must not save a model that reads sex only because the table held it too."""
    if protected := [name for name in names if _PROTECTED_NAME.search(name)]:
        raise InputError(
            f"The model would be trained on {quoted(protected)}, which the law often protects. Name the model's "
            "inputs with --feature."
        )


def _tells_rows_apart(name: str, feature: Feature) -> bool:
    """Whether nearly every row has a text, or a whole number, of its own."""
    if not isinstance(feature, Factor):
        numbers = feature[np.isfinite(feature)]
        if (numbers % 1).any():
            return False
        feature = factorize(numbers)
    try:
        refuse_identifiers(name, feature)
    except InputError:
        return True
    return False


def _is_the_learners(error: Exception) -> bool:
    """Whether an error is of a kind with which estimators refuse their data or settings."""
    if isinstance(error, EvenhandError):
        return False
    return isinstance(error, ValueError | TypeError | KeyError) or type(error).__name__ == "LightGBMError"


def _whole_labels(labels: np.ndarray) -> np.ndarray:
    """0 and 1 as whole numbers, which a model then has as its classes, and None for NaN."""
    is_known = ~np.isnan(labels)
    whole = np.nan_to_num(labels).astype(np.intp)
    return whole if is_known.all() else np.where(is_known, whole.astype(object), np.array(None))


def _present_share(rows: Rows, weight: np.ndarray | None) -> float:
    share = float(np.average(rows.outcome(DECISION), weights=weight))
    if not 0 < share < 1:
        raise InputError(
            "Every row has the same decision, and a gap among these people says nothing of all applicants. Add the "
            "others, with an empty label where the outcome is unknown."
        )
    return share


def _frame(rows: Rows) -> Any:
    """The features as a pandas frame, with categories as categoricals."""
    require("pandas", "pandas")
    frame = table_of(rows.features, rows.source)
    for name, feature in rows.features.items():
        if isinstance(feature, Factor):
            frame[name] = frame[name].astype("category")
            frame[name] = frame[name].cat.rename_categories(_as_pandas_reads(list(frame[name].cat.categories)))
    return frame


def _as_pandas_reads(levels: Sequence[Any]) -> list[Any]:
    """Codes as numbers, and true and false as such. A booster matches categories by value when it is served."""
    texts = [str(level).casefold() for level in levels]
    if all(_WHOLE_NUMBER.fullmatch(text) for text in texts):
        return [int(text) for text in texts]
    if set(texts) <= {"true", "false"}:
        return [text == "true" for text in texts]
    return list(levels)


def save_model(name: str, fitted: FittedModel, path: PathLike) -> SavedCutOff:
    """Write a stock model, and beside it its cut-off. Neither appears unless both could be written."""
    model = fitted.estimator
    if isinstance(model, ConstrainedModel):
        stock, score, threshold, rises = model.model_, "margin", float(model.threshold_), True
    else:
        stock = model.estimator_ if isinstance(model, Reweighing) else model
        stock = stock.estimator_ if isinstance(stock, WithFitParams) else stock
        if fitted.threshold is None or type(stock).__module__.startswith("evenhand"):
            raise InputError(
                f'"{name}" is not one stock model with one cut-off, so it cannot be saved. Search with '
                "--method constrained, and without --no-same-share."
            )
        rises = bool(fitted.reader.positive_)
        if hasattr(stock, "predict_proba"):
            score, threshold = "probability", fitted.threshold if rises else 1 - fitted.threshold
        else:
            score, threshold = "margin", fitted.threshold if rises else -fitted.threshold

    with replacing(path) as model_file, replacing(cut_off_path(path)) as cut_off_file:
        cut_off = SavedCutOff(
            kind="cutoff",
            format=1,
            candidate=name,
            library=_write_stock(stock, model_file),
            score=score,
            positive_if=">=" if rises else "<=",
            threshold=threshold,
            features=tuple(name for name in fitted.reader.feature_names_in_ if name not in fitted.dropping.removed),
            categories=fitted.categories,
            constants={name: value.tolist()[0] for name, value in fitted.dropping.constants.items()},
        )
        if searched := fitted.searched:
            cut_off = changed(
                cut_off,
                blank_shares=searched.blank_shares,
                missing=searched.missing,
                scales=searched.scales,
                seen_rows=searched.seen_rows,
            )
        cut_off_file.write_text(json_text(cut_off.to_dict(), indent=2), encoding="utf-8")
    return cut_off


def _write_stock(model: Any, path: Path) -> str:
    """Write a model in its library's own format, and name what loads it."""
    library = type(model).__module__.partition(".")[0]
    if library == "lightgbm":
        path.write_bytes(getattr(model, "booster_", model).model_to_string().encode())
    elif library == "xgboost":
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        if (best := booster.attr("best_iteration")) is not None:
            booster = booster[: int(best) + 1]  # A bare booster would predict with the later rounds too.
        path.write_bytes(booster.save_raw("json"))
    else:
        joblib.dump(model, path)
        return "joblib"
    return library
