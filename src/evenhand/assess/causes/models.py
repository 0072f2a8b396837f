"""Calling the user's own model, on columns that look as they did when it was trained."""

import functools
import importlib
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.assess.causes.boosters import Booster, booster_of
from evenhand.assess.causes.deciding import HALF, DecisionRule, predicts_at_half
from evenhand.data.blank_features import blanks_error
from evenhand.data.cells import Cells, Factor
from evenhand.data.codes import with_codes_as_categories
from evenhand.data.columns import Columns, Names, names_of
from evenhand.data.memory import MemorySource
from evenhand.data.options import Options
from evenhand.data.rows import Feature, Rows, blanks_in, load_rows, take
from evenhand.data.source import Source
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION
from evenhand.data.values import fold
from evenhand.errors import InputError, closest, option, quoted
from evenhand.metrics.predicting import class_scores, positive_index
from evenhand.stats.bounds import Bools, Floats, Ints


def imported(reference: str) -> Any:
    """The object that `module:attribute` names. Importing runs the module, as the user asked; no pickle is read."""
    module, colon, attribute = reference.partition(":")
    if not colon or not all(part.isidentifier() for part in [*module.split("."), *attribute.split(".")]):
        raise InputError(
            f'"{reference}" is not of the form module:attribute. Pickles are never loaded for you: '
            "load yours in a small module, and name that, as in my_model:model."
        )
    try:
        found = importlib.import_module(module)
    except ImportError as error:
        raise InputError(f'Cannot import "{module}": {error}. Run from its folder, or install it.') from error
    for name in attribute.split("."):
        if not hasattr(found, name):
            raise InputError(f'"{module}" has no "{name}". {closest(name, [n for n in dir(found) if n[0] != "_"])}')
        found = getattr(found, name)
    return found


@dataclass(frozen=True)
class Model:
    """A fitted estimator, or a function of a data frame."""

    model: Any
    name: str
    pos_label: Any = None
    threshold: float | None = None
    """The user's, for its scores."""

    @classmethod
    def of(cls, model: Any, pos_label: Any = None, threshold: float | None = None) -> "Model":
        """Wrap a model, or import the one that `module:attribute` names."""
        found = imported(model) if isinstance(model, str) else model
        if not hasattr(found, "predict") and not callable(found):
            raise InputError(
                f"The model is a {type(found).__name__}. Give a fitted estimator, or a function of a data frame."
            )
        if pos_label is not None and not hasattr(found, "classes_"):
            raise InputError("pos_label names a model's class, but this model has no classes. Leave it out.")
        name = model if isinstance(model, str) else getattr(found, "__name__", type(found).__name__)
        _refuse_many_classes(found)
        wrapped = cls(found, name, pos_label, threshold)
        if threshold is not None and wrapped.has_cut_off:
            raise InputError(f"{name} decides at its own cut-off. Leave out the threshold.")
        return wrapped

    @classmethod
    def named(cls, model: Any, pos_label: Any, threshold: float | None = None) -> "Model | None":
        """`of`, for a check in which the model is optional."""
        if model is None and pos_label is not None:
            raise InputError("pos_label names a model's class, but there is no model. For a column, use positive.")
        return None if model is None else cls.of(model, pos_label, threshold)

    @property
    def has_cut_off(self) -> bool:
        """Whether it is a stock model and a cut-off on that model's raw score, as a `ConstrainedModel` is."""
        return hasattr(self.model, "model_") and hasattr(self.model, "threshold_")

    @property
    def stock(self) -> Any:
        """The model that computes the score."""
        return self.model.model_ if self.has_cut_off else self.model

    @functools.cached_property
    def booster(self) -> Booster | None:
        """Its trees, if it is a LightGBM or XGBoost model."""
        return booster_of(self.stock)

    @property
    def inputs(self) -> list[str]:
        """The columns that it was trained on, if it knows them."""
        if self.booster is not None:
            return self.booster.names
        return [str(name) for name in getattr(self.stock, "feature_names_in_", ())]

    def inputs_in(self, data: Any, columns: Columns) -> list[str]:
        """`inputs` as the data spells them. LightGBM stores a space in a name as an underscore."""
        if self.booster is None or not any("_" in name for name in self.inputs):
            return self.inputs
        present = open_table(data, columns, ()).columns
        spelled = {name.replace(" ", "_"): name for name in present} | {name: name for name in present}
        return [spelled.get(name, name) for name in self.inputs]

    def table(self, features: Mapping[str, Feature], source: Source) -> Any:
        """The features in the form that the model takes."""
        table = table_of(features, source)
        if self.booster is not None:
            return self.booster.typed(table)
        if hasattr(self.stock, "n_features_in_") and not self.inputs:
            return np.column_stack([np.asarray(table[name]) for name in features])
        return table

    def scores(self, features: Mapping[str, Feature], source: Source) -> Floats:
        """The chance of the positive class, or else the margin that a threshold is for, or else the prediction."""
        try:
            return self.scores_of(self.table(features, source), list(features))
        except InputError as error:
            if self._fails_only_on_blanks(features, source):
                raise blanks_error(features, source) from error
            raise

    def _fails_only_on_blanks(self, features: Mapping[str, Feature], source: Source) -> bool:
        has_blank = np.any([blanks_in(feature) for feature in features.values()], axis=0)
        if has_blank.all() or not has_blank.any():
            return False
        complete = {name: take(feature, ~has_blank) for name, feature in features.items()}
        try:
            self.scores_of(self.table(complete, source), list(features))
        except InputError:
            return False
        return True

    def scores_of(self, table: Any, features: Sequence[str]) -> Floats:
        """`scores`, given a `table` of those features."""
        size = len(table[features[0]] if isinstance(table, dict) else table)
        try:
            scores = np.asarray(self._predict(table), dtype=float).reshape(size)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The model did not give one number a row for the columns {quoted(features)}: {error!r}. Name its "
                f"inputs with --feature."
            ) from error
        if not np.isfinite(scores).all():
            raise InputError("The model gave a missing or infinite score. It must give a number for every row.")
        return scores

    @property
    def scores_the_positive_class(self) -> bool:
        """Whether a higher raw score speaks for the positive class, and not against it."""
        if not hasattr(self.model, "classes_") or (self.has_cut_off and self.pos_label is None):
            return True
        scored_class = self.model.positive_ if self.has_cut_off else 1
        return positive_index(self.model.classes_, self.pos_label) == scored_class

    @property
    def positive_class(self) -> str | None:
        """The class that counts as positive, if the model has classes."""
        if not hasattr(self.model, "classes_"):
            return None
        if self.has_cut_off and self.pos_label is None:
            return str(self.model.classes_[self.model.positive_])
        return str(self.model.classes_[positive_index(self.model.classes_, self.pos_label)])

    def _predict(self, table: Any) -> Any:
        if self.has_cut_off:
            margin = self.stock.decision_function(table) if self.booster is None else self.booster.margin(table)
            return (margin >= self.model.threshold_) == self.scores_the_positive_class
        if not hasattr(self.model, "classes_"):
            predict = getattr(self.model, "predict", self.model)
            return predict(table) if self.booster is None else self.booster.predict(table)
        cuts_margins = self.threshold is not None and hasattr(self.model, "decision_function")
        if self._gives_chances or cuts_margins:
            return class_scores(self.model, table, positive_index(self.model.classes_, self.pos_label))
        return self.predicted(table)

    @property
    def _gives_chances(self) -> bool:
        return hasattr(self.model, "classes_") and hasattr(self.model, "predict_proba") and not self.has_cut_off

    def predicted(self, table: Any) -> Bools:
        """Whether a classifier's own `predict` gives each row the positive class."""
        classes = self.model.classes_
        predictions = np.asarray(getattr(self.model, "predict", self.model)(table)).ravel()
        positive = positive_index(classes, self.pos_label)
        is_positive = predictions == classes[positive]
        if not (is_positive | (predictions == classes[1 - positive])).all():
            raise InputError(
                f"{self.name} predicts something other than its classes, {quoted(classes)}. Give the score from which "
                f"it decides positive, as in {option('threshold', HALF)}."
            )
        return np.asarray(is_positive)

    def rule(self, scores: Floats, features: Mapping[str, Feature], source: Source) -> DecisionRule:
        """How it decides, given some rows: at the user's threshold, or else as it predicts, or else at one half."""
        if self.threshold is not None:
            if _are_decisions(scores) and not self._gives_chances and not 0 < self.threshold <= 1:
                raise InputError(
                    f"{self.name} gives only 0 and 1, so the threshold {self.threshold:g} puts everyone on one side. "
                    "Leave it out, or give a model of the score that it is for."
                )
            return DecisionRule(self.threshold)
        if not self._gives_chances:
            return DecisionRule(HALF if scores.min() >= 0 and scores.max() <= 1 else None)

        def predicted(rows: Ints) -> Bools:
            return self.predicted(self.table({name: take(one, rows) for name, one in features.items()}, source))

        return DecisionRule(HALF if predicts_at_half(scores, predicted) else None, by_predict=True)

    def rule_in_words(self, rule: DecisionRule, scores: Floats) -> str:
        """The line that says how its decisions were made."""
        return rule.in_words(self.name, gives_decisions=_are_decisions(scores) and not self._gives_chances)


def _are_decisions(scores: Floats) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def _refuse_many_classes(model: Any) -> None:
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. There are {len(classes)} classes: {quoted(classes)}. Check one "
            f"against the rest, with model=lambda table: model.predict(table) == {classes[0]!r}, and name its inputs "
            "with features=."
        )


@dataclass(frozen=True)
class AppliedModel:
    """A model, with what it read and what it said of every row."""

    model: Model
    inputs: Mapping[str, Feature]
    source: Source
    scores: Floats
    rule: DecisionRule

    def table(self, rows: Ints) -> Any:
        """Some rows, in the form that the model takes."""
        return self.model.table({name: take(feature, rows) for name, feature in self.inputs.items()}, self.source)

    @functools.cached_property
    def outcomes(self) -> Floats:
        """Every row's decision as 1 or 0, or its score if there are no decisions."""
        if self.rule.by_predict and self.rule.threshold is None:
            return self.model.predicted(self.model.table(self.inputs, self.source)).astype(float)
        return self._cut(self.scores)

    def outcomes_of(self, table: Any) -> Floats:
        """`outcomes`, for a table of other rows."""
        if self.rule.by_predict:
            return self.model.predicted(table).astype(float)
        return self._cut(self.model.scores_of(table, list(self.inputs)))

    def _cut(self, scores: Floats) -> Floats:
        return scores if self.rule.threshold is None else (scores >= self.rule.threshold).astype(float)

    @property
    def rule_in_words(self) -> str:
        """The line that says how its decisions were made."""
        return self.model.rule_in_words(self.rule, self.scores)


def rows_and_model(
    job: str,
    data: Any,
    groups: Names,
    features: Names,
    categorical: Names,
    model: Model | None,
    options: Options,
) -> tuple[Rows, AppliedModel | None]:
    """The rows of a check, with scores and decisions from its model if it has one, and that model as it was applied.

    The features are those that were named, or else the model's inputs, or else every column with no other part.
    """
    named = names_of(features)
    if model is None:
        columns = Columns.for_job(job, groups=groups, **options)
        rows = load_rows(data, columns, named or None, categorical, for_model=False)
        return replace(rows, features=with_codes_as_categories(rows.features, columns, rows.notes)), None
    # The threshold is for the model's scores, and there is no column of those for it to go with.
    without_threshold = options.copy()
    without_threshold.pop("threshold", None)
    columns = Columns.for_job(job, groups=groups, **without_threshold)
    if columns.decision or columns.score:
        raise InputError("Give either a model or its decisions, not both.")
    known_inputs = model.inputs_in(data, columns)
    rows = load_rows(data, columns, [*named, *known_inputs] or None, categorical)
    names = known_inputs or [name for name in rows.features if fold(name) != fold(columns.id)]
    by_name = {fold(name): feature for name, feature in rows.features.items()}
    inputs = {name: by_name[fold(name)] for name in names}
    scores = model.scores(inputs, rows.source)
    cells = Cells(rows.cells.keys, {**rows.cells.sums, "score": scores})
    applied = AppliedModel(model, inputs, rows.source, scores, model.rule(scores, inputs, rows.source))
    if applied.rule.decides:
        cells = cells.with_key(DECISION, Factor(applied.outcomes.astype(np.intp), [0, 1]))
    chosen = {name: by_name[fold(name)] for name in named} or rows.features
    chosen = with_codes_as_categories(chosen, columns, rows.notes)  # The model still gets its numbers.
    return replace(rows, cells=cells, features=chosen), applied


def table_of(features: Mapping[str, Feature], source: Source) -> Any:
    """Features as a pandas frame, or as a dict of arrays where pandas is not installed."""
    arrays = {name: _as_given(name, feature, source) for name, feature in features.items()}
    if importlib.util.find_spec("pandas") is None:
        return arrays
    return importlib.import_module("pandas").DataFrame(arrays).infer_objects()


def _as_given(name: str, feature: Feature, source: Source) -> Any:
    """A feature in the spelling and the type that its column has in the user's own data."""
    given: Any = source.column(name) if isinstance(source, MemorySource) else None
    if isinstance(feature, Factor):
        written = source.in_own_spelling(name, feature.levels) if isinstance(source, MemorySource) else feature.levels
        levels = [np.nan if level is None else level for level in written]
        values = np.array(levels, dtype=object)[feature.codes]
    else:
        given_as_floats = getattr(getattr(given, "dtype", None), "kind", None) == "f"
        values = feature if given_as_floats or (feature % 1).any() else feature.astype(np.int64)
    is_pandas_categorical = hasattr(given, "cat") and hasattr(given, "iloc")
    if is_pandas_categorical:
        return importlib.import_module("pandas").Categorical(values, dtype=given.dtype)
    return values
