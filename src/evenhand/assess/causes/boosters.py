"""LightGBM and XGBoost models, plain or in their scikit-learn wrappers. Neither is imported before one is given."""

import abc
import functools
import importlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.values import fold
from evenhand.errors import InputError, quoted
from evenhand.stats.bounds import Floats

_BOOLEANS = {"true": 1, "false": 0}


class Booster(abc.ABC):
    """One way to call either library. Tables are pandas frames, or arrays, that came from `typed`."""

    names: list[str]
    """The columns that it was trained on, if it knows them."""
    width: int
    is_logistic: bool
    """Whether its prediction is a chance, of which the raw score is the log-odds."""

    @abc.abstractmethod
    def predict(self, table: Any) -> Floats:
        """The prediction, after the link function."""

    @abc.abstractmethod
    def margin(self, table: Any) -> Floats:
        """The raw score."""

    @abc.abstractmethod
    def contributions(self, table: Any) -> Floats | None:
        """(rows, features): the library's Shapley values of the raw score, if it has them for this model."""

    @abc.abstractmethod
    def _categories(self, table: Any) -> Mapping[int, Sequence[Any]]:
        """The categories that it was trained on, by the place of their column."""

    def typed(self, table: Any) -> Any:
        """The table with the model's own categories, and numbers elsewhere, however the data spelled them."""
        names = list(table)
        if len(names) != self.width:
            raise InputError(
                f"The model takes {self.width} columns, but got {quoted(names)}. Name its inputs in order with "
                "--feature."
            )
        categories = self._categories(table)
        columns = [
            _as_categories(name, table[name], categories[place])
            if place in categories
            else _as_numbers(name, table[name])
            for place, name in enumerate(names)
        ]
        if isinstance(table, dict) or not (self.names or categories):
            return np.column_stack(columns)
        return type(table)(dict(zip(self.names or names, columns, strict=True)))


class _LightGBM(Booster):
    def __init__(self, model: Any) -> None:
        self._booster = getattr(model, "booster_", model)
        self.width = self._booster.num_feature()
        names = self._booster.feature_name()
        self.names = [] if names == [f"Column_{place}" for place in range(self.width)] else names
        self._text = self._booster.model_to_string(num_iteration=1)
        self.is_logistic = bool(re.search(r"^objective=(binary sigmoid:1|cross_entropy)$", self._text, re.MULTILINE))

    def predict(self, table: Any) -> Floats:
        return np.asarray(self._booster.predict(table))

    def margin(self, table: Any) -> Floats:
        return np.asarray(self._booster.predict(table, raw_score=True))

    def contributions(self, table: Any) -> Floats | None:
        if "[linear_tree: 1]" in self._text:
            return None
        return np.asarray(self._booster.predict(table, pred_contrib=True))[:, :-1]

    def _categories(self, table: Any) -> Mapping[int, Sequence[Any]]:
        lists = self._booster.pandas_categorical
        if not lists:
            return {}
        # The lists are stored without their columns, and an ordered category is not stored as categorical.
        stored = re.search(r"^\[categorical_feature: ([\d,]+)\]$", self._text, re.MULTILINE)
        places = {int(place) for place in stored[1].split(",")} if stored else set()
        if len(places) != len(lists):
            places |= {place for place, name in enumerate(table) if table[name].dtype.kind == "O"}
        if len(places) != len(lists):
            raise InputError(
                f"The model was trained on {len(lists)} categorical columns, but the data has {len(places)}. Name "
                "them with --categorical."
            )
        return dict(zip(sorted(places), lists, strict=True))


class _XGBoost(Booster):
    def __init__(self, model: Any) -> None:
        is_wrapped = hasattr(model, "get_booster")
        self._booster = model.get_booster() if is_wrapped else model
        self._missing = model.missing if is_wrapped else np.nan
        # After early stopping a wrapper predicts with its best trees, and a plain booster with all of them.
        self._trees = (0, getattr(model, "best_iteration", -1) + 1 if is_wrapped else 0)
        self.width = self._booster.num_features()
        self.names = list(self._booster.feature_names or ())
        objective = json.loads(self._booster.save_config())["learner"]["objective"]["name"]
        self.is_logistic = objective in ("binary:logistic", "reg:logistic")

    def predict(self, table: Any) -> Floats:
        return self._called(table)

    def margin(self, table: Any) -> Floats:
        return self._called(table, output_margin=True)

    def contributions(self, table: Any) -> Floats | None:
        return self._called(table, pred_contribs=True)[:, :-1]

    def _called(self, table: Any, **output: bool) -> Floats:
        matrix = importlib.import_module("xgboost").DMatrix(table, missing=self._missing, enable_categorical=True)
        return np.asarray(self._booster.predict(matrix, iteration_range=self._trees, **output), dtype=float)

    @functools.cached_property
    def _stored_categories(self) -> Mapping[int, Sequence[Any]]:
        encodings = json.loads(self._booster.save_raw("json"))["learner"]["gradient_booster"]
        encodings = encodings.get("gbtree", encodings).get("model", {}).get("cats", {}).get("enc", ())
        return {place: _decoded(encoding) for place, encoding in enumerate(encodings)}

    def _categories(self, table: Any) -> Mapping[int, Sequence[Any]]:
        categories = {}
        for place, (name, kind) in enumerate(zip(table, self._booster.feature_types or (), strict=False)):
            if kind != "c":
                continue
            if self._stored_categories.get(place):
                categories[place] = self._stored_categories[place]
            elif hasattr(table[name], "cat"):
                categories[place] = list(table[name].cat.categories)
            elif place in self._stored_categories and table[name].dtype.kind == "O":
                raise InputError(
                    f'The model does not hold readable categories for "{name}". Give a data frame in which that column '
                    "is categorical, as in training, or give a function that makes it so and calls the model."
                )
        return categories


def _decoded(encoding: Mapping[str, Any]) -> list[Any]:
    """One column's categories, which XGBoost stores as numbers, or as bytes and the offsets that divide them."""
    if "offsets" not in encoding:
        return list(encoding["values"])
    text = bytes(value % 256 for value in encoding["values"])
    if not text.isascii():
        return []  # XGBoost counts such text in characters but cuts it in bytes, so some of it is lost.
    return [text[start:end].decode() for start, end in itertools.pairwise(encoding["offsets"])]


def booster_of(model: Any) -> Booster | None:
    """The model as a `Booster`, if it is one."""
    library = type(model).__module__.partition(".")[0]
    if library not in ("lightgbm", "xgboost"):
        return None
    if hasattr(model, "fit") and not model.__sklearn_is_fitted__():
        raise InputError(f"The {type(model).__name__} is not fitted. Fit it first.")
    return _LightGBM(model) if library == "lightgbm" else _XGBoost(model)


def _spelling(value: Any) -> float | str | None:
    """What is the same in 7, 7.0 and "7", and in "Own" and "own"."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return fold(value)


def _as_categories(name: str, column: Any, categories: Sequence[Any]) -> Any:
    """A value that the model never saw is missing to it."""
    pandas = importlib.import_module("pandas")
    codes, values = pandas.factorize(column)
    spellings = Counter(map(fold, categories))
    if merged := [value for value in values if spellings[fold(value)] > 1]:
        raise InputError(
            f'The model tells apart spellings of {quoted(merged)} in "{name}" that differ only in case or spacing, '
            "which Evenhand reads as one. Make the spellings agree, and train it again."
        )
    exact = {category: place for place, category in enumerate(categories)}
    loose = {_spelling(category): place for place, category in enumerate(categories)}
    places = [exact.get(value, loose.get(_spelling(value), -1)) for value in values]
    if places and max(places) < 0:
        raise InputError(
            f'Column "{name}" holds {quoted(list(values))}, but the model was trained on {quoted(categories)}. Give '
            "the column as it was in training."
        )
    return pandas.Categorical.from_codes(np.array([*places, -1])[codes], categories)


def _as_numbers(name: str, column: Any) -> Floats:
    try:
        if column.dtype.kind == "O":
            values, codes = np.unique(np.asarray(column, dtype=str), return_inverse=True)
            return np.array([float(_BOOLEANS.get(text.lower(), text)) for text in map(str, values)])[codes]
        return np.asarray(column, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f'Column "{name}" holds text, but the model stores no categories for it. Give the column as it was in '
            "training, or give a function that codes it and calls the model."
        ) from None
