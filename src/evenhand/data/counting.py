"""Rows to a `Tally`, with one grouped query in the engine that holds them."""

import functools
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns, Names, bin_names
from evenhand.data.meaning import as_groups, as_outcome, check_groups
from evenhand.data.reading import Reading, open_source
from evenhand.data.source import Formula, Key, Source, Terms
from evenhand.data.tally import BIN, DECISION, LABEL, Tally, missing_last, score_digits, sum_names
from evenhand.data.values import NOT_GIVEN, fold, number_of
from evenhand.errors import InputError, option, plural
from evenhand.stats.means import POWERS

MAX_INTERSECTIONS = 100_000


def tally(
    data: Any,
    groups: Names = None,
    *,
    decision: str | None = None,
    score: str | None = None,
    threshold: float | None = None,
    label: str | None = None,
    positive: Mapping[str, Any] | None = None,
    negative: Mapping[str, Any] | None = None,
    count: str | None = None,
    weight: str | None = None,
    control: Names = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    task: str | None = None,
    drop_missing: bool = False,
    **reading: Unpack[Reading],
) -> Tally:
    """Count rows once, where they are, into a tally that can be saved, added and audited.

    Parameters
    ----------
    data
        A path, a glob, a list of them, a dict of arrays, or a pandas, Polars, PyArrow, DuckDB, Ibis or
        Spark table. Tallies, and the files they were saved to, are added up.
    groups : str or list of str
        The protected attributes.
    decision : str
        What the model decided.
    score : str
        The model's score. With `threshold`, the decision is `score >= threshold`.
    threshold : float
    label : str
        What really happened. It may be missing for some rows.
    positive : dict
        The positive value, or values, of the decision and the label, as in `{"income": ">50K"}`. Not needed
        for 0/1, true/false or yes/no.
    negative : dict
        Every negative value, for a column where a rare one might otherwise be a typing error.
    count : str
        How many people a row stands for.
    weight : str
        Each person's survey weight.
    control : str or list of str
        Columns whose strata are also compared one by one.
    bins : dict
        Edges that put a numeric attribute into ranges, as in `{"age": [25, 40, 62]}`.
    task : {"binary", "regression", "multiclass"}
        For regression, `score` is the prediction. For multiclass, `decision` and `label` hold classes.
    drop_missing : bool
        Leave out rows with no decision, score, count or weight, which are otherwise an error.
    **reading
        `sheet`, `encoding`, `decimal`, `join` and `on`.

    Examples
    --------
    >>> tally({"sex": ["f", "m", "m"], "hired": [1, 0, 1]}, groups="sex", decision="hired")
    <Tally of 3 people by sex>
    """
    columns = Columns.among(locals())
    return tally_of(data, columns, **reading)


def tally_of(data: Any, columns: Columns, *, binned: bool = True, **reading: Unpack[Reading]) -> Tally:
    """`tally`, for settings that are already checked. Without `binned`, a score only makes the decision."""
    if saved := saved_tallies(data):
        pooled = saved[0] if len(saved) == 1 else Tally.pool(saved)
        for name, value in columns.to_dict().items():
            if value != (had := pooled.columns.to_dict().get(name)):
                raise InputError(f"The tally was counted with {name}={had!r}, not {value!r}. Leave {name} out.")
        return pooled
    if not columns.grouped().decided and columns.score is None:
        raise InputError(f"Say what the model decided: {option('decision', 'approved')}, or --score with --threshold.")
    source = open_source(data, columns.named, **reading)
    keys: dict[str, Key] = {}
    sums: dict[str, Formula] = {}
    span = None
    if columns.decision is not None:
        keys[DECISION] = columns.decision
    if columns.label is not None:
        keys[LABEL] = columns.label
    if (score := columns.score) is not None and columns.task:
        _regression_terms(columns, score, keys, sums)
    elif score is not None and binned:
        span = _score_terms(source, columns, score, keys, sums)
    if score is not None and columns.threshold is not None:
        edge = threshold_of(source, columns)
        keys[DECISION] = lambda t: t.when(t.number(score) >= edge, 1, 0)
    cells, notes = count_people(source, columns, keys, sums, required=[None if span else score])
    for role, column in ((DECISION, columns.decision), (LABEL, columns.label)):
        if column is not None and columns.task == "multiclass":
            key = as_groups(column, cells.keys[role], cells.sums["rows"], placeholders=False)[0]
        elif column is not None and not columns.task:
            key = as_outcome(source, columns, column, cells.keys[role], cells.sums["rows"])
        elif role in cells.keys:
            key = cells.keys[role].recode(whole_levels(cells.keys[role]), missing_last)
        else:
            key = Factor(np.zeros(len(cells), dtype=np.intp), [0 if role == DECISION else None])
        cells = cells.with_key(role, key)
    cells = without_missing(source, columns, cells, DECISION, columns.decision or "", notes)
    if span:
        cells = cells.with_key(BIN, cells.keys[BIN].recode(whole_levels(cells.keys[BIN]), missing_last))
        cells = without_missing(source, columns, cells, BIN, score or "", notes)
    cells = cells.rollup([*columns.keys, DECISION, LABEL, *[BIN] * bool(span)])
    cells = Cells(cells.keys, {name: cells.sums[name] for name in sum_names(columns, bool(span))})
    return Tally(columns, cells, span, tuple(notes), source.describe()["files"])


def _score_terms(
    source: Source, columns: Columns, score: str, keys: dict[str, Key], sums: dict[str, Formula]
) -> tuple[float, float]:
    """Add the score's bins to a query, and return their span."""
    single = source.dtype(score) == "float32"
    low, high = source.span(score)
    span = (0.0, 1.0) if math.isnan(low) else (low, high)
    scale, nudge = 10.0 ** score_digits(*span), 1e-4 if single else 1e-7
    keys[BIN] = lambda t: t.floor(t.number(score) * scale + nudge)
    sums["s"] = lambda t: t.number(score)
    sums["s2"] = lambda t: t.number(score) * t.number(score)
    return span


def threshold_of(source: Source, columns: Columns) -> float:
    """The threshold in the score's own precision: a float32 0.7 is under the float64 0.7, yet meets it."""
    assert columns.score is not None and columns.threshold is not None
    return float(np.float32(columns.threshold)) if source.dtype(columns.score) == "float32" else columns.threshold


def _regression_terms(columns: Columns, score: str, keys: dict[str, Key], sums: dict[str, Formula]) -> None:
    """Add the powers of the prediction and its errors to a query. `LABEL` says whether a row has a label."""
    label, weight = columns.label, columns.weight

    def power_of(quantity: str, power: str, t: Terms) -> Any:
        x = t.number(score) if label is None or quantity == "prediction" else t.number(score) - t.number(label)
        x = t.when(x < 0, x * -1, x) if quantity == "absolute" else x * x if quantity == "squared" else x
        return POWERS[power](x, 1 if weight is None else t.number(weight))

    for name in sum_names(columns, scored=False)[4:]:
        quantity, power = name.split()
        sums[name] = functools.partial(power_of, quantity, power)
    if label is not None:
        keys[LABEL] = lambda t: t.when(t.number(label) > -1e300, 1, 0)


def count_people(
    source: Source,
    columns: Columns,
    keys: Mapping[str, Key],
    sums: Mapping[str, Formula],
    required: Sequence[str | None] = (),
) -> tuple[Cells, list[str]]:
    """Run one query by the attributes of `columns` and by `keys`, with its counts, weights and bins.

    The cells hold `n`, `w` and `w2`, and each of `sums` multiplied by the weight. The attributes come back
    as checked group names. Rows that lack a number in `required` are refused, or dropped if that is allowed.
    """
    count, weight = columns.count, columns.weight
    query: dict[str, Key] = {
        name: functools.partial(_range_of, name, columns.bins[name]) if name in columns.bins else name
        for name in columns.keys
    }
    amounts: dict[str, Formula] = {
        name: functools.partial(_weighted, [count, weight], formula) for name, formula in sums.items()
    }
    if count is not None:
        source.counts.add(count)
        amounts["n"] = lambda t: t.number(count)
    if weight is not None:
        amounts["w"] = functools.partial(_weighted, [count], lambda t: t.number(weight))
        amounts["w2"] = functools.partial(_weighted, [count, weight], lambda t: t.number(weight))
    checked = {name: (name == count, name in (count, weight)) for name in (count, weight, *required) if name}
    states = {f"@state {name}": functools.partial(_state, name, *rules) for name, rules in checked.items()}
    cells = source.aggregate({**query, **keys, **states}, amounts)
    if not len(cells):
        raise InputError(f"There are no rows in {source.name}. Give a table with at least one.")
    people = cells.sums.get("n", cells.sums["rows"])
    cells = Cells(cells.keys, {"n": people, "w": people, "w2": people, **cells.sums})
    notes = list(source.notes)
    for name, (whole, _) in checked.items():
        state = cells.keys[f"@state {name}"]
        state = state.recode([{0: 0, 1: 1, 2: None}[level or 0] for level in whole_levels(state)])
        if 1 in state.levels:
            raise bad_amount(source, name, whole)
        cells = without_missing(source, columns, cells.with_key(f"@state {name}", state), f"@state {name}", name, notes)
    if not cells.sums["w"].sum():
        raise InputError("Every count or weight is zero, so there is nobody to compare.")
    for name in columns.keys:
        key = cells.keys[name]
        if name in columns.bins:
            ranges = bin_names(columns.bins[name])
            key = Factor(key.codes, [level if level is None else ranges[level] for level in whole_levels(key)])
        key, merged = as_groups(name, key, cells.sums["rows"], placeholders=name in columns.groups)
        notes += merged + check_groups(source, name, key.levels)
        cells = cells.with_key(name, key)
    if len(cells) > MAX_INTERSECTIONS and (found := len(cells.rollup(columns.keys))) > MAX_INTERSECTIONS:
        sizes = ", ".join(f'"{name}" has {len(cells.keys[name].levels):,}' for name in columns.keys)
        raise InputError(
            f"The attributes form {found:,} intersections, over the limit of {MAX_INTERSECTIONS:,} ({sizes}). "
            "Leave out identifiers, and put numbers into ranges with --bins."
        )
    return cells, notes


def without_missing(source: Source, columns: Columns, cells: Cells, key: str, column: str, notes: list[str]) -> Cells:
    """Refuse the rows where `key` is None, or leave them out and add a note if the user allows it."""
    if None not in cells.keys[key].levels:
        return cells
    missing = cells.keys[key].flags(lambda level: level is None)
    rows = plural(cells.sums["rows"][missing].sum(), "row")
    if missing.all():
        raise InputError(f'Column "{column}" is missing in every row. Check that it is the right column.')
    if missing.any() and not columns.drop_missing:
        place = source.locate(column, lambda cell: fold(cell) in NOT_GIVEN)
        raise InputError(
            f'Column "{column}" is missing in {rows}{place and ", first" + place}. Fill it in, or leave '
            f"such rows out with {option('drop_missing', True)}."
        )
    notes += [f'Left out {rows} with no "{column}".'] * bool(missing.any())
    return cells.where(~missing)


def whole_levels(key: Factor) -> list[int | None]:
    """The values of a formula as ints and None, whichever number type the engine sent back."""
    return [None if level is None or level != level else int(level) for level in key.levels]


def _range_of(column: str, edges: Sequence[float], t: Terms) -> Any:
    value = t.number(column)
    return sum((t.when(value >= edge, 1, 0) for edge in edges), value * 0)


def _weighted(factors: Sequence[str | None], formula: Formula, t: Terms) -> Any:
    return functools.reduce(lambda product, name: product * t.number(name), filter(None, factors), formula(t))


def _state(column: str, whole: bool, unsigned: bool, t: Terms) -> Any:
    """0 for a usable number, 1 for an unusable one and 2 for none."""
    value = t.number(column)
    usable = (value >= 0) & (t.floor(value) == value) if whole else value >= 0
    present = value > -1e300
    return t.when(usable, 0, t.when(present, 1, 2)) if unsigned else t.when(present, 0, 2)


def bad_amount(source: Source, column: str, whole: bool) -> InputError:
    """The error for a count or weight that cannot be one."""
    place = source.locate(column, lambda cell: number_of(cell) < 0 or (whole and number_of(cell) % 1 > 0))
    if whole:
        return InputError(
            f'Column "{column}" counts people, but has a negative or fractional number{place}. '
            "Correct it, remove thousands separators, or give survey weights with --weight."
        )
    return InputError(f'Column "{column}" has a negative weight{place}. Weights must be zero or more.')


def saved_tallies(data: Any) -> list[Tally]:
    """The tallies that `data` is or names, if it is not a table."""
    items = data if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, Tally) for item in items):
        return list(items)
    if not items or not all(isinstance(i, str | os.PathLike) and str(i).lower().endswith(".json") for i in items):
        return []
    from evenhand.data.files import matching

    paths = list(dict.fromkeys(path.resolve() for item in items for path in matching(item)))
    for path in paths:
        with path.open("rb") as file:
            if re.search(rb'"kind"\s*:\s*"tally"', file.read(1 << 24)):
                return [Tally.load(path) for path in paths]
    return []
