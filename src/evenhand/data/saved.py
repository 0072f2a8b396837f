"""Tallies in place of rows. They get the same reading, as far as counts allow."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from evenhand.data.account import with_reason
from evenhand.data.columns import Columns
from evenhand.data.conditions import Condition, conditions_of
from evenhand.data.counts import Counts
from evenhand.data.directions import check_directions
from evenhand.data.groups import as_groups
from evenhand.data.interpreting import refuse_synonyms, turned_round
from evenhand.data.pairing import with_decision_turned
from evenhand.data.placeholders import is_placeholder
from evenhand.data.same import by_folded_value, renamed
from evenhand.data.tag_option import refuse_tags
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, option, quoted
from evenhand.passwords import is_address

T = TypeVar("T", bound=Counts)


def saved_tallies(data: Any) -> list[Tally]:
    """The tallies that `data` is or names, if it is not a table."""
    items = data if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, Tally) for item in items):
        return list(items)
    if any(map(is_address, items)):
        return []
    if not items or not all(isinstance(i, str | os.PathLike) and str(i).lower().endswith(".json") for i in items):
        return []
    from evenhand.data.files import matching

    paths = list(dict.fromkeys(path.resolve() for item in items for path in matching(item)))
    for path in paths:
        with path.open("rb") as file:
            if re.search(rb'"kind"\s*:\s*"tally"', file.read(1 << 24)):
                return [Tally.load(path) for path in paths]
    return []


def refuse_file_options(data: Any, columns: Columns) -> None:
    """Refuse options for the layout of files, if the data is tallies."""
    if (stated := columns.reading.stated()) and saved_tallies(data):
        raise InputError(f"A tally is already counted, so {next(iter(stated))} cannot apply to it. Leave that out.")


def pooled_as(tallies: Sequence[Tally], columns: Columns) -> Tally:
    """The sum of some tallies, read by `columns`. An option that their counts cannot honour is refused."""
    if columns.reading.joins:
        raise InputError("A tally holds no ids, so nothing can be joined to it. Give the data, or leave join out.")
    parts = [reread(tally, columns) for tally in tallies]
    pooled = parts[0] if len(parts) == 1 else Tally.pool(parts)
    if columns.groups and not columns.tags:
        refuse_tags(pooled.columns.tags, "a job that takes it as a plain group")
    counted_with = pooled.columns.to_dict()
    for name, value in columns.to_dict().items():
        had = counted_with.get(name)
        if name in ("missing", "exclude", "where") and _has_entries(had or {}, value):
            continue
        if name == "same" and all(_is_merged(pooled.columns, column, own) for column, own in value.items()):
            continue
        if name == "id" and had is None:
            raise InputError(
                f"The tally took each row as a different person. Count the rows again with {option('id', value)}."
            )
        if value != had:
            raise InputError(f"The tally was counted with {name}={had!r}, not {value!r}. Leave {name} out.")
    for name in pooled.columns.groups:
        stated = replace(pooled.columns, job=columns.job, same={**pooled.columns.same, **columns.same})
        refuse_synonyms(stated, name, pooled.cells.keys[name])
    check_directions(pooled.columns, pooled.cells)
    times = Counter(file.sha256 for file in pooled.files)
    if repeated := sorted({file.name for file in pooled.files if times[file.sha256] > 1}):
        note = f"{quoted(repeated)} went into more than one of these tallies, so the same people may count twice."
        pooled = replace(pooled, notes=(*pooled.notes, note))
    return pooled


def _has_entries(had: dict[str, list[str]], asked: dict[str, list[str]]) -> bool:
    folded = {fold(column): set(map(fold, values)) for column, values in had.items()}
    return all(
        fold(column) in folded and set(map(fold, values)) <= folded[fold(column)] for column, values in asked.items()
    )


def _is_merged(own: Columns, column: str, asked: dict[str, str]) -> bool:
    had = by_folded_value(own.same_in(column))
    return own.spelled(column) in own.keys and by_folded_value(asked).items() <= had.items()


def _with_same(tally: T, name: str, columns: Columns) -> T:
    """Merge more of an attribute's groups. Sets of tags are left, and so is a value that went to another group."""
    own, asked = tally.columns, columns.same_in(name)
    had = own.same_in(name) or {}
    if asked is None or (asked and name in own.tags):
        return tally
    if any(by_folded_value(had).get(fold(value), group) != group for value, group in asked.items()):
        return tally
    onward = by_folded_value(asked)
    renames = {value: onward.get(fold(group), group) for value, group in had.items()} | dict(asked)
    tally = replace(tally, columns=replace(own, same={**own.same, name: renames}))
    key = tally.cells.keys[name]
    if not onward.keys() & set(map(fold, key.levels)):
        return tally
    key = as_groups(name, renamed(key, asked), tally.cells.sums["rows"], placeholders=False)[0]
    # The different ids of groups that were merged cannot be added up.
    account = replace(tally.account, census=None)
    if account.left_out is not None and name in account.left_out.keys:
        lost = renamed(account.left_out.keys[name], asked)
        account = replace(account, left_out=account.left_out.with_key(name, lost))
    return replace(tally, cells=tally.cells.with_key(name, key).rollup(), account=account)


def reread(tally: T, columns: Columns) -> T:
    """A tally with placeholders missing, and with whatever else of `columns` can be applied to counts.

    That is the directions, and `same`, `missing`, `exclude` and `where` on its own groups and controls. The result's
    columns say what was applied.
    """
    for name in tally.columns.keys:
        tally = _with_same(tally, name, columns)
    for condition in conditions_of(columns):
        tally = _with_condition(tally, condition, columns)
    for name in tally.columns.keys:
        tally = _with_missing(tally, name, columns)
    return _with_directions(tally, columns)


def _with_missing(tally: T, name: str, columns: Columns) -> T:
    if name in tally.columns.tags:
        return tally
    had = tally.columns.missing
    asked = next((values for column, values in columns.missing.items() if fold(column) == fold(name)), None)
    merged_already = bool(tally.account.values.get(name, {}).get("missing"))
    if asked is not None and not tally.columns.is_binned(name) and (asked or not merged_already):
        values = tuple(dict.fromkeys([*had.get(name, ()), *asked]))
        tally = replace(tally, columns=replace(tally.columns, missing={**had, name: values}))
    own = tally.columns
    declared = set() if own.is_binned(name) else set(map(fold, own.missing.get(name, ())))
    placeholders = name in own.groups and own.has_placeholders(name)
    key = tally.cells.keys[name]
    words = tuple(level for level in key.levels if placeholders and level is not None and is_placeholder(level))
    if not words and not declared & set(map(fold, key.levels)):
        return tally
    key = key.recode([None if fold(level) in declared else level for level in key.levels])
    key, notes = as_groups(name, key, tally.cells.sums["rows"], placeholders=placeholders)
    account = tally.account.with_values(name, {"missing": words})
    if account.left_out is not None and name in account.left_out.keys:
        lost = account.left_out.keys[name]
        lost = lost.recode([None if fold(level) in declared else level for level in lost.levels])
        account = replace(account, left_out=account.left_out.with_key(name, lost))
    return replace(tally, cells=tally.cells.with_key(name, key).rollup(), notes=(*tally.notes, *notes), account=account)


def _with_condition(tally: T, condition: Condition, columns: Columns) -> T:
    own = tally.columns
    name = own.spelled(condition.column)
    had = getattr(own, condition.setting)
    if name not in own.keys or name in had or (name in own.bins and condition.numbers) or condition.days:
        return tally
    if name in own.tags:
        return tally
    if own.top is not None:  # The cut-off would lie elsewhere among the rows that are left.
        return tally
    drops = tally.cells.keys[name].flags(lambda level: condition.drops(condition.matches(level)))
    if drops.all():
        raise InputError(f'No rows are left after {condition.setting} on "{name}". Check its values.')
    texts = getattr(columns, condition.setting)[condition.column]
    values = {**had, name: texts}
    applied = replace(own, where=values) if condition.setting == "where" else replace(own, exclude=values)
    lost = with_reason(tally.cells.where(drops).rollup(own.groups), condition.setting, name)
    kept, account = tally.cells.where(~drops), tally.account.with_left_out(lost)
    notes = tally.notes
    if account.census is not None and drops.any():
        census = None
        if name in own.groups:
            left = set(map(fold, kept.keys[name].levels))
            named = tally.cells.keys[name].levels
            census = account.census.spelled_as(name, named)
            census = census.without(name, lambda level: fold(level) not in left, int(kept.sums["rows"].sum()))
        if account.census.pairs is not None and len(own.keys) > 1:
            notes += (f'Pairs across other attributes than "{name}" are not known, as rows were left out of a tally.',)
        account = replace(account, census=census)
    return replace(tally, columns=applied, cells=kept, notes=notes, account=account)


def _with_directions(tally: T, columns: Columns) -> T:
    own, cells, account = tally.columns, tally.cells, tally.account
    if own.task:
        return tally
    if columns.label_direction is not None and own.label is not None:
        if (columns.label_direction == "opposite") != (own.label_direction == "opposite"):
            cells = cells.with_key(LABEL, turned_round(cells.keys[LABEL])).rollup()
        own = replace(own, label_direction=columns.label_direction)
    if columns.score_direction is not None and own.score is not None:
        turns = (columns.score_direction == "opposite") != (own.score_direction == "opposite")
        if turns and own.top is not None:
            raise InputError("The tally was counted with top from the other end of the scores. Count the rows again.")
        if turns and own.threshold is not None:
            cells = cells.with_key(DECISION, turned_round(cells.keys[DECISION])).rollup()
            if account.census is not None and account.census.pairs is not None:
                census = replace(account.census, pairs=with_decision_turned(account.census.pairs))
                account = replace(account, census=census)
        own = replace(own, score_direction=columns.score_direction)
    return replace(tally, columns=own, cells=cells, account=account)
