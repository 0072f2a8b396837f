"""Checked rows in memory, for the few questions that a tally cannot answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns, Names, bin_names, names_of
from evenhand.data.counting import bad_amount, threshold_of, without_missing
from evenhand.data.meaning import as_groups, as_outcome, check_groups
from evenhand.data.reading import Reading, open_source
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, LABEL
from evenhand.data.values import fold, number_of, text_of
from evenhand.errors import InputError
from evenhand.result import Json, heading
from evenhand.stats.bounds import Floats

Feature = Floats | Factor
"""Numbers, with NaN where missing, or categories, with None where missing."""

_CODE = r"^\s*0\d"
"""A leading zero makes a column of digits a code, not a quantity."""


@dataclass(frozen=True)
class Rows:
    """One cell for each row of the input that is kept."""

    source: Source
    columns: Columns
    cells: Cells
    """A tally's keys. The sums are `rows`, `n`, `w`, `position` in the input, and any `score` and numeric `label`."""
    features: Mapping[str, Feature]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.cells)

    def outcome(self, role: str) -> Floats:
        """`DECISION` or `LABEL` as 1, 0 or NaN."""
        return self.cells.keys[role].numbers()

    def heading(self, **settings: Any) -> Json:
        """What every result starts its JSON with."""
        return heading(self.source.describe(), self.columns.to_dict() | settings, len(self), self.notes)


def load_rows(
    data: Any, columns: Columns, features: Names = (), categorical: Names = None, **reading: Unpack[Reading]
) -> Rows:
    """Read the named columns. If `features` is None, it is every column that has no other part."""
    source = open_source(data, [*columns.named, *names_of(features)], **reading)
    if features is None:
        taken = {fold(name) for name in [*columns.named, reading.get("on")]}
        features = [name for name in source.columns if fold(name) not in taken]
    features = names_of(features)
    for name in names_of(categorical):
        source.position(name)
    numeric = _numeric(source, [name for name in features if fold(name) not in map(fold, names_of(categorical))])
    regression = columns.task == "regression"
    outcomes = {} if regression else {DECISION: columns.decision, LABEL: columns.label}
    amounts = {
        "score": columns.score,
        "n": columns.count,
        "w": columns.weight,
        "label": columns.label if regression else None,
    }
    coded = [*(name for name in columns.keys if name not in columns.bins), *outcomes.values()]
    coded += [name for name in features if name not in numeric]
    source.counts.update(filter(None, [columns.count]))
    factors, numbers = source.fetch(_unique(coded), _unique([*columns.bins, *amounts.values(), *numeric]))
    size = len(next(iter(numbers.values())) if numbers else next(iter(factors.values())).codes)
    if not size:
        raise InputError(f"There are no rows in {source.name}. Give a table with at least one.")

    notes = list(source.notes)
    keys: dict[str, Factor] = {}
    for name in columns.keys:
        keys[name], merged = as_groups(
            name, ranges_of(numbers[name], columns.bins[name]) if name in columns.bins else factors[name]
        )
        notes += merged + check_groups(source, name, keys[name].levels)
    for role, column in outcomes.items():
        if column is not None:
            multiclass = columns.task == "multiclass"
            keys[role] = (
                as_groups(column, factors[column])[0]
                if multiclass
                else as_outcome(source, columns, column, factors[column])
            )
    if columns.score is not None and columns.threshold is not None:
        keys[DECISION] = Factor((numbers[columns.score] >= threshold_of(source, columns)).astype(np.intp), [0, 1])
    ones = np.ones(size)
    sums = {"rows": ones, "n": ones, "w": ones, "position": np.arange(size, dtype=float)}
    cells = Cells(keys, sums | {role: numbers[name] for role, name in amounts.items() if name is not None})
    for role, column in amounts.items():
        if column is not None and role != "label":
            values = cells.sums[role]
            if role != "score" and ((values < 0).any() or (role == "n" and (values % 1 > 0).any())):
                raise bad_amount(source, column, role == "n")
            if np.isnan(values).any():
                cells = cells.with_key("@given", Factor(np.isnan(values).astype(np.intp), [0, None]))
                cells = without_missing(source, columns, cells, "@given", column, notes)
    if columns.decision is not None and not regression:
        cells = without_missing(source, columns, cells, DECISION, columns.decision, notes)
    cells = Cells(cells.keys, {**cells.sums, "w": cells.sums["w"] * cells.sums["n"]})
    kept = slice(None) if len(cells) == size else cells.sums["position"].astype(np.intp)
    typed = {
        name: take(numbers[name] if name in numeric else as_groups(name, factors[name])[0], kept) for name in features
    }
    return Rows(source, columns, cells, typed, notes)


def take(feature: Feature, rows: Any) -> Feature:
    """Some rows of a feature."""
    return Factor(feature.codes[rows], feature.levels) if isinstance(feature, Factor) else feature[rows]


def ranges_of(values: Floats, edges: Sequence[float]) -> Factor:
    """Numbers as named ranges, and then None."""
    codes = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
    return Factor(codes, [*bin_names(edges), None])


def _unique(names: Sequence[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _numeric(source: Source, names: Sequence[str]) -> list[str]:
    """The columns that hold quantities: by their type, or as text because every cell is a plain number."""
    unsure = [name for name in names if source.dtype(name) == "other"]
    text: list[bool] = []
    if unsure and hasattr(source, "sql"):
        files: Any = source
        tests = ", ".join(
            f"bool_or(isinf(n{i}) OR regexp_matches(r{i}::VARCHAR, '{_CODE}')) IS NOT false" for i in range(len(unsure))
        )
        text = files.run(
            lambda: files.connection.sql(f"SELECT {tests} FROM ({files.sql(unsure, unsure)})").fetchall()[0]
        )
    elif unsure and hasattr(source, "column"):
        for name in unsure:
            levels = filter(None, map(text_of, source.fetch([name])[0][name].levels))
            text.append(any(np.isinf(number_of(level)) or re.match(_CODE, level) for level in levels))
    words = {name for name, is_text in zip(unsure, text or [True] * len(unsure), strict=True) if is_text}
    return [name for name in names if name not in words]
