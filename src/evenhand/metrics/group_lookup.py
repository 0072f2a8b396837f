"""The groups of a fold's rows, looked up by their pandas index, and the signs that the index was reset."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from evenhand.errors import InputError
from evenhand.stats.association import association_of
from evenhand.stats.bounds import Ints

_FEWEST_ROWS = 300
"""In a smaller fold, real groups too often look unrelated to everything."""
_MOST_ROWS, _MOST_COLUMNS, _MOST_VALUES = 20_000, 200, 20
_FEWEST_WITH_VALUE = 20
"""Rarer values are merged, as the test finds false links among them."""
_BANDS = 5
_MISSED = 0.05
"""How often a fold with other people's groups escapes the warning."""
_REMEDY = "Take X and groups from the same frame, after any reset_index."


def looked_up(groups: Any, X: Any) -> Any:
    """The rows of a pandas Series or frame that have the labels of X."""
    if not hasattr(X, "loc") or not groups.index.is_unique:
        raise InputError("To look groups up by row, X must be a pandas frame and their index must be unique.")
    if groups.index.name is not None and _may_be_reset(X):
        raise InputError(
            f'The index of groups is named "{groups.index.name}" and that of X is not, as after reset_index, so their '
            f"rows may not belong together. {_REMEDY}"
        )
    try:
        return groups.loc[X.index]
    except KeyError:
        absent = X.index[~X.index.isin(groups.index)]
        raise InputError(
            f"The index of groups lacks {len(absent):,} of the {len(X):,} rows of X, such as {absent[0]}. {_REMEDY}"
        ) from None


def warn_if_unrelated(groups: Any, X: Any, y: Any, decisions: Any) -> None:
    """Warn if looked-up groups go with nothing in their rows, as other people's groups would.

    A fold's labels cannot show a reset: they are also those of the first rows of the whole data. Groups that were
    assigned at random look the same, so this is no refusal.
    """
    if len(X) < _FEWEST_ROWS or not _may_be_reset(X):
        return
    import pandas as pd

    step = -(-len(X) // _MOST_ROWS)
    attributes = [_coded(column) for column in _columns(pd.DataFrame(groups).iloc[::step])]
    outcomes = [pd.Series(np.ravel(values)[::step]) for values in (decisions, y) if values is not None]
    columns = [*outcomes, *_columns(pd.DataFrame(X).iloc[::step, :_MOST_COLUMNS])]
    level = _MISSED / (len(columns) * len(attributes))
    for codes in map(_coded, columns):
        if any(association_of(attribute, codes).p_value < level for attribute in attributes):
            return
    warnings.warn(
        "The groups that were found by X's index are unrelated to X, y and the decisions. If that index was reset, "
        f"they are other people's, and any model will look fair. {_REMEDY} To have that checked for certain, and end "
        'this warning, name the index before taking either: data = data.rename_axis("row")',
        stacklevel=3,
    )


def _may_be_reset(X: Any) -> bool:
    """`reset_index` leaves whole numbers without a name."""
    return X.index.name is None and X.index.dtype.kind == "i"


def _columns(frame: Any) -> Iterator[Any]:
    return (frame.iloc[:, position] for position in range(frame.shape[1]))


def _coded(column: Any) -> Ints:
    """A few codes from 0: bands of a number, or the commonest values and one code for the rest."""
    if column.dtype.kind in "iufmM" and column.nunique() > _MOST_VALUES:
        column = np.ceil(_BANDS * column.rank(pct=True))
    try:
        codes, _ = column.factorize(use_na_sentinel=False)
    except TypeError:  # Its cells are lists or the like.
        return np.zeros(len(column), dtype=np.intp)
    sizes = np.bincount(codes)
    common = min((sizes >= _FEWEST_WITH_VALUE).sum(), _MOST_VALUES)
    place_by_size = np.argsort(np.argsort(-sizes))
    return np.asarray(place_by_size[codes].clip(max=common))
