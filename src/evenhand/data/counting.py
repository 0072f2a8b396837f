"""Rows to a `Tally`, with one grouped query in the engine that holds them."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from evenhand.data import two_counts
from evenhand.data.buckets import with_buckets
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns, Names
from evenhand.data.cutoffs import with_cut_off
from evenhand.data.directions import check_directions
from evenhand.data.id_codes import placeholder_note
from evenhand.data.interpreting import excluded, interpret, role_keys
from evenhand.data.options import Options, Reading
from evenhand.data.probabilities import check_probabilities, probability_keys, probability_sums, with_terms
from evenhand.data.saved import pooled_as, refuse_file_options, saved_tallies
from evenhand.data.sentinels import refuse_sentinels
from evenhand.data.source import HAS_ID, ById, Formula, Key, Source, Terms
from evenhand.data.table import open_table
from evenhand.data.tally import BIN, DECISION, LABEL, MOST_ROWS_FOR_FINE_BINS, Tally, score_digits, sum_names
from evenhand.errors import InputError, option, plural
from evenhand.stats.means import POWERS

MAX_INTERSECTIONS = 100_000


def tally(data: Any, groups: Names = None, **options: Unpack[Options]) -> Tally:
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
    top : float
        In place of a threshold: the share of people, with the best scores, who get the positive decision. Equal
        scores get the same decision, so the share is the nearest that ties allow.
    label : str
        What really happened. It may be missing for some rows.
    positive, negative : dict
        What the values of the decision and the label mean, as in `{"income": ">50K"}`. Not needed for 0/1,
        true/false or yes/no. At most one value of a column may go unnamed.
    label_direction, score_direction : {"same", "opposite"}
        "opposite" if a positive label, or a high score, argues against the positive decision.
    missing : dict
        Values that mean "not known", as in `{"sex": ["9"]}`. In a group they add to the usual placeholders,
        and an empty list turns those off.
    exclude, where : dict
        Rows to leave out, or the only rows to keep, as in `{"job": ["Clerk"], "age": "25..40"}`.
    count : str
        How many people a row stands for.
    selected : str
        In place of a decision: how many of the row's `count` got the positive one.
    weight : str
        Each person's survey weight.
    id : str
        Rows that share it are not independent: one person, one household, or one CV under several names.
    control : str or list of str
        Columns whose strata are also compared one by one.
    bins : dict
        Edges that put a numeric attribute into ranges, as in `{"age": [25, 40, 62]}`.
    same : dict
        Values that are part of another group, as in `{"sex": {"F": "Female"}}`. `{"sex": {}}` keeps all apart.
    tags : str, list of str or dict
        Attributes whose groups overlap: a column of lists or delimited text, as in `"genres"` or `{"race": ","}`, or
        flag columns, as in `{"race": ["asian", "black", "white"]}`.
    probabilities : list of str
        In place of `groups`: columns with each person's chance of being in each group, such as BISG's.
    task : {"binary", "regression", "multiclass"}
        For regression, `score` is the prediction. For multiclass, `decision` and `label` hold classes.
    drop_missing : bool
        Leave out rows with no decision, score, count, weight or id, which are otherwise an error.
    table, sheet, encoding, decimal, separator, header, pattern, totals, date_format, time_zone, join, on
        How the files are laid out.

    Examples
    --------
    >>> tally({"sex": ["f", "m", "m"], "hired": [1, 0, 1]}, groups="sex", decision="hired")
    <Tally of 3 people by sex>
    """
    columns = Columns.for_job("tally", groups=groups, **options)
    refuse_file_options(data, columns)
    return tally_of(data, columns)


def tally_of(data: Any, columns: Columns, *, binned: bool = True) -> Tally:
    """`tally`, for options that are already checked. Without `binned`, a score only makes the decision."""
    if saved := saved_tallies(data):
        return pooled_as(saved, columns)
    if not columns.grouped().decided and columns.score is None:
        raise InputError(f"Say what the model decided: {option('decision', 'approved')}, or --score with --threshold.")
    source = open_table(data, columns)
    excluded(source, columns)
    columns = with_cut_off(source, columns)
    if columns.probabilities and not columns.decided:
        raise InputError(
            "Probabilities compare decisions, and not scores. Give one cut-off: --threshold in the score's own units, "
            f"or a share of the people, as in {option('top', 0.75)}."
        )
    span = None
    if columns.score is not None and binned and not columns.task and not columns.probabilities:
        span = _span(source, columns.score)
        refuse_sentinels(source, columns, columns.score, span)
    keys = role_keys(source, columns, binned=span is not None) | probability_keys(columns)
    sums: dict[str, Formula] = {}
    if columns.task == "regression":
        keys |= _regression_keys(columns)
        sums = _regression_sums(columns)
    elif columns.score is not None and span is not None:
        keys[BIN] = _score_bin(source, columns.score, span)
        sums = _score_sums(columns.score)

    amounts = _amounts(columns, sums) | probability_sums(columns)
    if columns.id is not None:
        parts = two_counts.by_id(source, columns, keys, amounts)
        return _tally_by_id(source, columns, parts, span)
    found = interpret(source, columns, _with_people(two_counts.aggregate(source, columns, keys, amounts)))
    check_probabilities(source, columns, found.cells)
    cells = _with_both_outcomes(with_terms(columns, found.cells))
    _refuse_too_many_intersections(columns, cells)
    cells = cells.rollup([*columns.keys, DECISION, LABEL, *([BIN] if span else [])])
    cells = Cells(cells.keys, {name: cells.sums[name] for name in sum_names(columns, span is not None)})
    files = source.files()
    return Tally(replace(columns, reading=Reading()), cells, span, tuple(found.notes), files, found.account)


def _tally_by_id(source: Source, columns: Columns, parts: ById, span: tuple[float, float] | None) -> Tally:
    """Interpret the few cells, as without an id, and then share each out among the buckets of its ids."""
    on_placeholders = _placeholder_ids(columns, parts)
    cells = _with_people(parts.cells)
    found = interpret(source, columns, Cells(cells.keys, {**cells.sums, "cell": np.arange(len(cells), dtype=float)}))
    found.notes.extend(on_placeholders)
    check_probabilities(source, columns, found.cells)
    cells = _with_both_outcomes(found.cells)
    _refuse_too_many_intersections(columns, cells)
    keys = {name: cells.keys[name] for name in [*columns.keys, DECISION, LABEL, *probability_keys(columns)]}
    coarse = False
    if span is not None:
        coarse = bool(cells.sums["rows"].sum() > MOST_ROWS_FOR_FINE_BINS)
        merged_into_one = 10 ** (score_digits(*span) - score_digits(*span, coarse))
        keys[BIN] = cells.keys[BIN].recode([level // merged_into_one for level in cells.keys[BIN].levels])
    cells, census = with_buckets(columns, Cells(keys, cells.sums), parts, found.notes)
    cells = _with_people(cells)
    if columns.probabilities:
        cells = with_terms(columns, cells).rollup()
    cells = Cells(cells.keys, {name: cells.sums[name] for name in sum_names(columns, span is not None)})
    check_directions(columns, cells)
    account = replace(found.account, census=census)
    return Tally(replace(columns, reading=Reading()), cells, span, tuple(found.notes), source.files(), account, coarse)


def _placeholder_ids(columns: Columns, parts: ById) -> list[str]:
    """Refuse ids such as "unknown", or give a note on them if the user allows their rows to be left out."""
    if columns.id is None or not parts.ids.placeholders:
        return []
    note = placeholder_note(columns.id, parts.ids)
    if columns.drop_missing:
        return [note]
    without_id = parts.cells.keys[HAS_ID].flags(lambda level: level is None)
    rows = plural(parts.cells.sums["rows"][without_id].sum(), "row")
    raise InputError(
        f'Column "{columns.id}" is missing in {rows}. Give each person an id of their own, or leave such rows out '
        f"with {option('drop_missing', True)}. {note}"
    )


def _span(source: Source, score: str) -> tuple[float, float]:
    low, high = source.span(score)
    return (0.0, 1.0) if math.isnan(low) else (low, high)


def _score_bin(source: Source, score: str, span: tuple[float, float]) -> Formula:
    scale = 10.0 ** score_digits(*span)
    # A score on an edge, such as 0.57, must not fall below it by rounding.
    nudge = 1e-4 if source.dtype(score) == "float32" else 1e-7
    return lambda t: t.floor(t.number(score) * scale + nudge)


def _score_sums(score: str) -> dict[str, Formula]:
    return {"s": lambda t: t.number(score), "s2": lambda t: t.number(score) * t.number(score)}


def _regression_keys(columns: Columns) -> dict[str, Key]:
    """`LABEL` says only whether a row has a label."""
    label = columns.label
    return {} if label is None else {LABEL: lambda t: t.when(t.number(label) > -1e300, 1, 0)}


def _regression_sums(columns: Columns) -> dict[str, Formula]:
    """The powers of the prediction and of its errors."""
    score, label, weight = columns.score, columns.label, columns.weight
    assert score is not None

    def power_of(name: str, t: Terms) -> Any:
        quantity, power = name.split()
        value = t.number(score)
        if label is not None and quantity != "prediction":
            value = value - t.number(label)
        if quantity == "absolute":
            value = t.when(value < 0, value * -1, value)
        elif quantity == "squared":
            value = value * value
        return POWERS[power](value, 1 if weight is None else t.number(weight))

    return {name: functools.partial(power_of, name) for name in sum_names(columns, scored=False)[4:]}


def _amounts(columns: Columns, sums: Mapping[str, Formula]) -> dict[str, Formula]:
    """What to add up: each of `sums` times the count and the weight, and with those columns `n`, `w` and `w2`."""
    count, weight = columns.count, columns.weight
    amounts: dict[str, Formula] = {
        name: functools.partial(_weighted, [count, weight], formula) for name, formula in sums.items()
    }
    if count is not None:
        amounts["n"] = lambda t: t.number(count)
    if weight is not None:
        amounts["w"] = functools.partial(_weighted, [count], lambda t: t.number(weight))
        amounts["w2"] = functools.partial(_weighted, [count, weight], lambda t: t.number(weight))
    return amounts


def _with_people(cells: Cells) -> Cells:
    """Without a count each row is one person, and without a weight each person weighs 1."""
    people = cells.sums.get("n", cells.sums["rows"])
    return Cells(cells.keys, {"n": people, "w": people, "w2": people, **cells.sums})


def _weighted(factors: Sequence[str | None], formula: Formula, t: Terms) -> Any:
    product = formula(t)
    for name in filter(None, factors):
        product = product * t.number(name)
    return product


def _with_both_outcomes(cells: Cells) -> Cells:
    """A tally always has both keys: without decisions everyone is a 0, and without labels nobody has one."""
    first = np.zeros(len(cells), dtype=np.intp)
    return Cells({DECISION: Factor(first, [0]), LABEL: Factor(first, [None]), **cells.keys}, cells.sums)


def _refuse_too_many_intersections(columns: Columns, cells: Cells) -> None:
    if len(cells) > MAX_INTERSECTIONS and (found := len(cells.rollup(columns.keys))) > MAX_INTERSECTIONS:
        sizes = ", ".join(f'"{name}" has {len(cells.keys[name].levels):,}' for name in columns.keys)
        raise InputError(
            f"The attributes form {found:,} intersections, over the limit of {MAX_INTERSECTIONS:,} ({sizes}). "
            "Leave out identifiers, and put numbers into ranges with --bins."
        )
