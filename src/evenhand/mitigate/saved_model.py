"""Deciding for files with the model and the cut-off that a search saved."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evenhand.data.blank_features import blanks_error, is_about_blanks
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, by_column
from evenhand.data.copying import Added, Copy
from evenhand.data.rows import Feature, load_rows
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, plural, quoted, require
from evenhand.mitigate.applying import Applied, check_new_names, copy_of_nobody
from evenhand.mitigate.cut_off_file import SavedCutOff, cut_off_path
from evenhand.output import PathLike, table_format
from evenhand.stats.bounds import Bools, Floats

_FEWEST_TO_REFUSE = 30
"""A few applicants may all lack a value that everyone in the search had."""
_BY_CHANCE = 1e-6


def apply_model(
    files: Sequence[PathLike],
    model_path: Path,
    out: PathLike,
    *,
    name: str = "decision",
    allow_empty: bool = False,
    as_is: Sequence[str] = (),
    **options: Any,
) -> Applied:
    """Copy files to one CSV or Parquet file, with each row's decision. The features are held in memory.

    The numbers of the features in `as_is` are not held against those of the search.
    """
    table_format(out)
    for setting in ("score", "id", "same", "drop_missing"):
        if options.get(setting):
            raise InputError(
                f"A saved model decides every row from its features. Leave out --{setting.replace('_', '-')}."
            )
    cut_off = SavedCutOff.load(cut_off_path(model_path))
    model = _loaded(cut_off.library, model_path)
    columns = Columns.for_job("apply", **options)
    names = [feature for feature in cut_off.features if feature not in cut_off.constants]
    copy = Copy.of(files, names, columns.reading)
    check_new_names(copy, [name])
    for feature in names:
        copy.source.position(feature)
    if not copy.run(lambda: copy.select(names, []).to_native().limit(1).fetchall()):
        return copy_of_nobody(copy, out, {name: "INTEGER"}, allow_empty=allow_empty)

    categorical = [feature for feature in names if feature in cut_off.categories]
    unchecked = by_column("--as-is", dict.fromkeys(as_is), cut_off.features)
    scales = {feature: scale for feature, scale in cut_off.scales.items() if feature in names}
    signs = copy.source.signs
    signs.known_marks |= {feature: scale.mark for feature, scale in scales.items() if scale.sign}
    reading = Columns.of(missing=_missing(cut_off, names, columns), decimal=columns.reading.decimal)
    # Without the scales of the search, nothing says whether 35% is 35 or 0.35.
    rows = load_rows(copy.source, reading, names, categorical, for_model=not scales)
    notes = list(rows.notes)
    X = _frame(cut_off, dict(zip(names, rows.features.values(), strict=True)), len(rows), notes)
    notes += _check_blank_features(cut_off, X[names])
    for feature, scale in scales.items():
        if feature not in unchecked:
            notes += scale.check(feature, X[feature].to_numpy(), signs.in_features.get(feature))
    try:
        scores = _scores(cut_off, model, X)
    except Exception as error:  # Each library has errors of its own.
        if is_about_blanks(error, rows.features):
            raise blanks_error(rows.features, rows.source) from error
        raise InputError(f'The model in "{model_path}" could not score these rows: {error}') from error
    positive = scores >= cut_off.threshold if cut_off.positive_if == ">=" else scores <= cut_off.threshold
    numbered, decision = flagged_rows(copy, positive)
    notes += copy.write(out, Added(numbered, {name: decision}, confirm=lambda: None))
    return Applied(len(rows), int(positive.sum()), notes)


def _missing(cut_off: SavedCutOff, features: Sequence[str], given: Columns) -> dict[str, list[str]]:
    """The values that meant "not known" in the search, with those that the user gives now."""
    missing = {name: list(values) for name, values in cut_off.missing.items() if name in features}
    spelled = {fold(name): name for name in missing}
    for name, values in given.missing.items():
        missing.setdefault(spelled.get(fold(name), name), []).extend(values)
    return missing


def _loaded(library: str, path: Path) -> Any:
    if not path.is_file():
        raise InputError(f'The model "{path}" must lie beside its cut-off, under the name that it was saved with.')
    if library != "joblib":
        require(library, library)
    module = importlib.import_module(library)
    try:
        if library == "xgboost":  # From a path, it would guess the format by the name.
            return module.Booster(model_file=bytearray(path.read_bytes()))
        return module.Booster(model_file=str(path)) if library == "lightgbm" else module.load(path)
    except Exception as error:  # Each library has errors of its own.
        raise InputError(f'{library} cannot load "{path}" ({error!r}). Restore it, or save it again.') from error


def _frame(cut_off: SavedCutOff, features: Mapping[str, Feature], size: int, notes: list[str]) -> Any:
    """The features as the search gave them to the model."""
    require("pandas", "pandas")
    import pandas as pd

    table = {}
    for name in cut_off.features:
        levels = cut_off.categories.get(name)
        if name in cut_off.constants:
            values = [cut_off.constants[name]] * size
            table[name] = values if levels is None else pd.Categorical(values, levels)
        elif levels is None:
            table[name] = _numbers(name, features[name])
        else:
            table[name] = pd.Categorical.from_codes(_codes(name, features[name], levels, notes), levels)
    return pd.DataFrame(table)


def _check_blank_features(cut_off: SavedCutOff, X: Any) -> list[str]:
    """Refuse a feature that is blank in every row, unless chance could explain that. Then it gets a note."""
    blank = [name for name in X.columns if X[name].isna().all()]
    for name in blank:
        usual = (cut_off.blank_shares or {}).get(name)
        if usual is not None and len(X) >= _FEWEST_TO_REFUSE and usual ** len(X) < _BY_CHANCE:
            raise InputError(
                f'The feature "{name}" is blank in all {len(X):,} rows, and was in {usual:.0%} of those of the search. '
                "The model would not decide as it was measured to. Fill it in, or search again and name the other "
                "inputs with --feature."
            )
    if not blank:
        return []
    return [f"No row has a value of {quoted(blank)}, which the model reads. It decided with that as missing."]


def _numbers(name: str, feature: Feature) -> Floats:
    if not isinstance(feature, Factor):
        return feature
    if words := [level for level in feature.levels if level is not None]:
        raise InputError(
            f'The model was trained on numbers in "{name}", but it now has {quoted(words)}. Correct that, or name a '
            f"value that means not known, as in {flags('missing', {name: 'VALUE'})}."
        )
    return np.full(len(feature.codes), np.nan)


def _codes(name: str, feature: Feature, levels: Sequence[Any], notes: list[str]) -> np.ndarray:
    """Each row's place among the categories of training, or -1 for a blank or a new one."""
    assert isinstance(feature, Factor)
    place = {fold(level): code for code, level in enumerate(levels)}
    new = [level for level in feature.levels if level is not None and fold(level) not in place]
    codes = np.array([-1 if level is None else place.get(fold(level), -1) for level in feature.levels])[feature.codes]
    rows = int(feature.flags(lambda level: level in new).sum())
    if rows > 1 and rows > len(codes) / 2:
        raise InputError(
            f'Most rows of "{name}" have values that the model was not trained on: {quoted(new)}. Code it as it was '
            f"then: {quoted(map(str, levels))}."
        )
    if rows:
        notes.append(f'The model never saw {quoted(new)} in "{name}", and took it as missing ({plural(rows, "row")}).')
    return np.asarray(codes)


def _scores(cut_off: SavedCutOff, model: Any, X: Any) -> Floats:
    is_margin = cut_off.score == "margin"
    if cut_off.library == "lightgbm":
        scores = model.predict(X, raw_score=is_margin)
    elif cut_off.library == "xgboost":
        scores = model.inplace_predict(X, predict_type="margin" if is_margin else "value")
    else:
        scores = model.decision_function(X) if is_margin else model.predict_proba(X)[:, 1]
    return np.asarray(scores, dtype=float)


def flagged_rows(copy: Copy, row_flags: Bools) -> tuple[Callable[[], str], str]:
    """The query for a copy's rows, each with its `place` from 1, and the SQL for a row's flag as 0 or 1.

    The flags are in the order of the rows. They go as bits, since a join would lose that order.
    """
    bits = (row_flags.astype(np.uint8) + ord("0")).tobytes().decode()
    copy.connection.execute(f"SET VARIABLE flags = '{bits}'::BIT")

    def numbered() -> str:
        frame = copy.select([], [])
        frame.to_native().create_view("people")
        return "FROM people" if "place" in frame.columns else "SELECT *, row_number() OVER () AS place FROM people"

    return numbered, "get_bit(getvariable('flags'), (place - 1)::INTEGER)"
