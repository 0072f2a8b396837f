"""Applying a threshold rule to files of any size.

One grouped query finds the spellings of the groups, which are checked and matched here. The rule then becomes part
of the query that copies the rows, so none is held in memory.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns, by_column
from evenhand.data.copying import Added, Copy
from evenhand.data.interpreting import interpret, role_keys
from evenhand.data.lazy import Frame, LazySource, collect, for_numpy, lazy_terms
from evenhand.data.same import Renames, by_folded_value, renamed, usual_renames
from evenhand.data.selection import without_values
from evenhand.data.sentinels import sentinel_at_end
from evenhand.data.table import open_table
from evenhand.data.values import fold, text_of
from evenhand.data.views import View
from evenhand.errors import InputError, flags, listing, option, plural, quoted
from evenhand.metrics.table import Group, group_name
from evenhand.mitigate.batch_checks import check_scores, refuse_blank_attributes
from evenhand.mitigate.draws import NO_ID, SingleDraws
from evenhand.mitigate.fitted_scores import NewScores, usual_range
from evenhand.mitigate.groups import places_among
from evenhand.mitigate.rule import ThresholdRule
from evenhand.output import PathLike, table_format
from evenhand.stats.bounds import Floats, Ints

_FEWEST_TO_BE_MOST = 30
"""So many rows with no rule, if they are over half, show a column that is coded otherwise, and not a rare group."""


@dataclass(frozen=True)
class Applied:
    """What `apply_rule` wrote."""

    rows: int
    """Those that got a decision."""
    positive: int
    notes: list[str]


def apply_rule(
    files: Sequence[PathLike],
    rule: ThresholdRule,
    out: PathLike,
    *,
    id: str | None = None,
    name: str = "decision",
    allow_empty: bool = False,
    as_is: Sequence[str] = (),
    same: Mapping[str, Renames] | None = None,
    **options: Any,
) -> Applied:
    """Copy files to one CSV or Parquet file, with each row's decision and its probability.

    The columns in `as_is` are not held against those of the fit.
    """
    table_format(out)
    id = id or rule.about.id or None
    columns = _columns_for(rule, Columns.for_job("apply", **options), id, same)
    unchecked = list(by_column("--as-is", dict.fromkeys(as_is), [str(columns.score), *columns.groups]))
    copy = Copy.of(files, [*columns.named, *filter(None, [id])], columns.reading)
    probability = f"{name}_probability"
    check_new_names(copy, [name, probability])

    people = _People(copy, columns, id)
    spellings = people.count_spellings(usual_range(rule.about.fitted_scores))
    if spellings is None:
        return copy_of_nobody(copy, out, {name: "INTEGER", probability: "DOUBLE"}, allow_empty=allow_empty)
    scored = spellings.sums["scored"].astype(np.intp)
    unscored = int(spellings.sums["rows"].sum() - scored.sum())
    _refuse_unscored(int(scored.sum()), unscored, columns)
    scale_notes = [] if columns.score in unchecked else _check_scores(rule, people, spellings)
    places, group_notes = _places(spellings, rule, columns)
    scored = scored * (places >= 0)
    group_sizes = np.bincount(places[places >= 0], scored[places >= 0], len(rule.groups))
    refuse_blank_attributes(rule.groups, group_sizes, rule.about.blank_shares, unchecked)
    rule.check_key(has_ids=id is not None, has_rows=False)

    chance = _chance_sql(rule.for_dtype(people.table.dtype(str(columns.score))), places)
    lottery = _Lottery(rule, people)
    positives = copy.new_count()
    decision = f"CASE WHEN {lottery.is_positive_sql()} THEN {positives.counted('1')} WHEN chance IS NOT NULL THEN 0 END"
    added = Added(
        rows=lambda: f"SELECT *, {chance} AS chance FROM ({people.coded()})",
        cells={name: decision, probability: "chance"},
        confirm=lottery.confirm,
    )
    copy_notes = copy.write(out, added)
    notes = [*people.table.notes, *scale_notes, *group_notes, *_notes_on(rule, places, scored)]
    if unscored:
        notes.append(
            f'{plural(unscored, "row")} with no "{columns.score}" stayed in the table, with an empty decision.'
        )
    return Applied(int(scored.sum()), positives.take(), notes + copy_notes)


def check_new_names(copy: Copy, names: Sequence[str]) -> None:
    """Refuse names for the added columns that are blank, or that the table has."""
    if not all(map(fold, names)):
        raise InputError("The new column needs a name. Give one with --as, or leave that out.")
    if taken := [column for column in copy.names if fold(column) in map(fold, names)]:
        raise InputError(f'The table already has a column "{taken[0]}". Give the new one another name with --as.')


def copy_of_nobody(copy: Copy, out: PathLike, types: Mapping[str, str], *, allow_empty: bool) -> Applied:
    """Write a table that has no rows, with the added columns of these SQL types, if the user expects such days."""
    if not allow_empty:
        raise InputError(f"There are no rows in {copy.source.name}. If that is to be expected, give --allow-empty.")

    def rows() -> str:
        copy.select([], []).to_native().create_view("people")
        return "FROM people"

    cells = {name: f"NULL::{kind}" for name, kind in types.items()}
    return Applied(0, 0, copy.write(out, Added(rows, cells, confirm=lambda: None)))


def _columns_for(rule: ThresholdRule, given: Columns, id: str | None, same: Mapping[str, Renames] | None) -> Columns:
    """The columns that a rule remembers, with what the user gives now."""
    score = given.score or rule.about.score
    if score is None:
        raise InputError("This rule does not know its score's column. Name it with --score.")
    used = [*rule.groups[0], score, *filter(None, [id])]
    missing = rule.missing_in(used)
    for column, values in by_column("missing", given.missing, used).items():
        missing[column] = [*missing.get(column, ()), *values]
    groups = list(rule.groups[0])
    renames = by_column("same", rule.about.same, groups)
    for column, own in by_column("same", same, groups).items():
        restated = by_folded_value(own)
        kept = {value: group for value, group in renames.get(column, {}).items() if fold(value) not in restated}
        renames[column] = {**kept, **own}
    columns = Columns.of(groups=groups, score=score, bins=rule.about.bins, same=renames, missing=missing)
    stated = given.reading.one_of or {}
    remembered = {
        name: flags for name, flags in (rule.about.one_of or {}).items() if fold(name) not in map(fold, stated)
    }
    reading = replace(given.reading, one_of={**remembered, **stated} or None)
    return replace(columns, reading=reading, drop_missing=given.drop_missing)


class _People:
    """The rows of a copy, each with its score as n0, its id as `id`, and its groups as k0, k1, ..."""

    def __init__(self, copy: Copy, columns: Columns, id: str | None) -> None:
        self.copy = copy
        self.columns = columns
        self.id = id
        table = open_table(copy.source, columns)
        assert isinstance(table, LazySource)
        table.refuse_two_units(columns, [str(columns.score), *columns.bins])
        self.table = table
        self._binned = Columns(groups=tuple(columns.bins), bins=columns.bins)
        self._plain = [name for name in columns.groups if name not in columns.bins]
        self._numbers = [str(columns.score), *columns.bins]
        self._formulas = role_keys(self.table, self._binned)
        self._keys = {name: f"k{i}" for i, name in enumerate([*self._plain, *self._formulas])}

    def _view(self) -> str:
        """The query for them, with all of a row's keys in one text, `spelling`."""
        raw = [*self._plain, *filter(None, [self.id])]
        if isinstance(self.table, View):
            frame = self.table.blanked(self.copy.select, raw, self._numbers)
        else:
            frame = self.copy.select(raw, self._numbers)
        terms = lazy_terms(lambda name: nw.col(f"n{self._numbers.index(name)}"))
        keys = {self._keys[name]: nw.col(f"r{i}") for i, name in enumerate(self._plain)}
        keys |= {self._keys[name]: formula(terms) for name, formula in self._formulas.items() if callable(formula)}
        frame.with_columns(**keys).to_native().create_view("people")
        spelling = " || chr(31) || ".join(f"coalesce({key}::VARCHAR, '')" for key in keys)
        id = "NULL" if self.id is None else _id_sql(f"r{len(raw) - 1}", frame)
        return f"SELECT *, {spelling} AS spelling, {id} AS id FROM people"

    def coded(self) -> str:
        """The query for them, with `code` for a row's place in the answer of `count_spellings`, from 1."""
        return f"SELECT *, enum_code(TRY_CAST(spelling AS known_spelling))::BIGINT + 1 AS code FROM ({self._view()})"

    def count_spellings(self, usual: tuple[float, float]) -> Cells | None:
        """The `rows` and the `scored` rows of each way in which groups are written. None if there are no rows.

        It has the scores' `lowest`, `highest`, `total` and `squares` too, and counts the `unusual` ones, outside a
        range. Groups stay as they are written, since the rule's own names come first.
        """
        connection = self.copy.connection
        totals = [f"any_value({key}) AS {key}" for key in self._keys.values()]
        totals += [f"coalesce(bool_or(isinf(n{i})), false)::INTEGER AS bad{i}" for i in range(len(self._numbers))]
        totals += ["count(*) AS rows", "count(n0) AS scored", "min(n0) AS lowest", "max(n0) AS highest"]
        cannot_overflow = "FILTER (abs(n0) < 1e100)"
        totals += [f"sum(n0) {cannot_overflow} AS total", f"sum(n0 * n0) {cannot_overflow} AS squares"]
        totals.append(f"count(*) FILTER (n0 NOT BETWEEN '{usual[0]}'::DOUBLE AND '{usual[1]}'::DOUBLE) AS unusual")

        def count() -> None:
            query = f"SELECT spelling, {', '.join(totals)} FROM ({self._view()}) GROUP BY spelling"
            connection.execute(f"CREATE OR REPLACE TEMP TABLE spellings AS {query}")

        self.copy.run(count)
        found = collect(nw.from_native(connection.sql("FROM spellings ORDER BY spelling")))
        if not found.rows:
            return None
        for i, name in enumerate(self._numbers):
            if found.span(f"bad{i}")[1]:
                raise self.table.malformed(name)
        connection.execute("CREATE TYPE known_spelling AS ENUM (SELECT spelling FROM spellings ORDER BY spelling)")
        numbers = ["rows", "scored", "unusual", "lowest", "highest", "total", "squares"]
        factors, sums = found.fetch(list(self._keys.values()), numbers)
        return Cells(self._groups({name: factors[key] for name, key in self._keys.items()}, sums["rows"]), sums)

    def _groups(self, keys: dict[str, Factor], rows: Floats) -> dict[str, Factor]:
        groups = {name: without_values(keys[name], self.columns.missing.get(name, ())) for name in self._plain}
        if self._formulas:
            ranges = Cells({name: keys[name] for name in self._formulas}, {"rows": rows, "n": rows, "w": rows})
            groups |= interpret(self.table, self._binned, ranges).cells.keys
        return {name: renamed(groups[name], self.columns.same_in(name)) for name in self.columns.groups}


def _id_sql(column: str, frame: Frame) -> str:
    """The SQL for an id as Python takes it. Whole numbers go as text, which DuckDB makes faster than Python does."""
    dtype = frame.collect_schema()[column]
    return f"{column}::VARCHAR" if dtype.is_integer() else for_numpy(column, dtype)


def _refuse_unscored(scored: int, unscored: int, columns: Columns) -> None:
    """Refuse rows that have no score, unless the user allows them to go undecided."""
    if not scored:
        raise InputError(f'Column "{columns.score}" is missing in every row. Name the column of scores with --score.')
    if unscored and not columns.drop_missing:
        raise InputError(
            f'Column "{columns.score}" is missing in {plural(unscored, "row")}, and every person needs a '
            "score to get a decision. Score those people, or keep their rows with an empty decision: "
            f"{option('drop_missing', True)}."
        )


def _check_scores(rule: ThresholdRule, people: _People, spellings: Cells) -> list[str]:
    column = str(people.columns.score)
    find_sentinel = functools.partial(sentinel_at_end, people.table, column)
    return check_scores(column, rule.about, _new_scores(spellings), find_sentinel)


def _new_scores(spellings: Cells) -> NewScores:
    sums = spellings.sums
    lowest, highest = float(np.nanmin(sums["lowest"])), float(np.nanmax(sums["highest"]))
    rows = int(sums["scored"].sum())
    mean = float(np.nansum(sums["total"])) / rows
    variance = float(np.nansum(sums["squares"])) / rows - mean * mean
    return NewScores(rows, int(sums["unusual"].sum()), lowest, highest, mean, math.sqrt(max(variance, 0)))


def _places(spellings: Cells, rule: ThresholdRule, columns: Columns) -> tuple[Ints, list[str]]:
    """Each spelling's place among the rule's groups, or -1 with a note if the user lets it go undecided.

    One that has no scores needs no group, and gets the first.
    """
    has_scores = spellings.sums["scored"] > 0
    groups = {name: Factor(key.codes[has_scores], key.levels) for name, key in spellings.keys.items()}
    missing = {name: columns.missing[name] for name in groups if name in columns.missing}
    places = np.zeros(len(spellings), dtype=np.intp)
    places[has_scores], unseen = places_among(groups, rule.groups, missing)
    if not unseen:
        return places, []
    scored = spellings.sums["scored"]
    undecided = int(scored[places < 0].sum())
    fact = (
        f"There is no rule for {quoted(map(group_name, unseen))}, which fit did not see ({plural(undecided, 'row')})."
    )
    refusal = f"{fact} It saw {listing(map(group_name, rule.groups))}."
    is_most = undecided >= _FEWEST_TO_BE_MOST and undecided > scored.sum() / 2
    can_go_on = undecided < scored.sum() and not is_most
    if renames := _usual_renames(unseen, rule, columns):
        raise InputError(f"{refusal} {_renaming_advice(renames, can_go_on=can_go_on)}")
    if columns.drop_missing and can_go_on:
        return places, [f"{fact} Such rows stayed in the table, with an empty decision."]
    remedy = f", or keep these rows with an empty decision: {option('drop_missing', True)}" if can_go_on else ""
    raise InputError(f"{refusal}{_renaming_hint(unseen, rule)} Fit on data that has every group{remedy}.")


def _new_values(unseen: Sequence[Group], rule: ThresholdRule, attribute: str) -> list[str]:
    """The values of an attribute that none of the rule's groups has."""
    seen = _values(rule.groups, attribute)
    return [value for value in _values(unseen, attribute) if value not in seen]


def _values(groups: Sequence[Group], attribute: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (text_of(group[attribute]) for group in groups))))


def _usual_renames(unseen: Sequence[Group], rule: ThresholdRule, columns: Columns) -> dict[str, Renames]:
    """By column, the new values that are usual names for the rule's groups, as F is for Female."""
    renames: dict[str, Renames] = {}
    for name in columns.groups:
        values = _new_values(unseen, rule, name)
        kept_apart = by_folded_value(columns.same_in(name))
        usual = usual_renames([value for value in values if fold(value) not in kept_apart], _values(rule.groups, name))
        if usual:
            renames[name] = usual
    return renames


def _renaming_advice(renames: Mapping[str, Renames], *, can_go_on: bool) -> str:
    merging = {name: [f"{value}={group}" for value, group in own.items()] for name, own in renames.items()}
    apart = {name: [f"{value}={value}" for value in own] for name, own in renames.items()}
    advice = f"If those are its groups, add {flags('same', merging)}. If they do differ, fit on data that has them"
    if can_go_on:
        return f"{advice}, or keep these rows with an empty decision: {flags('same', apart)} --drop-missing."
    return f"{advice}."


def _renaming_hint(unseen: Sequence[Group], rule: ThresholdRule) -> str:
    for name in rule.groups[0]:
        if values := _new_values(unseen, rule, name):
            example = flags("same", {name: f"{values[0]}=GROUP"})
            return f" If these are only written otherwise, name each one's group, as in {example}."
    return ""


def _rising_sql(rule: ThresholdRule) -> str:
    return "-n0" if rule.score_direction == "opposite" else "n0"


def _chance_sql(rule: ThresholdRule, places: Ints) -> str:
    """`ThresholdRule.chances` in SQL. It is null without a score, or a place."""
    steps = [
        f"WHEN {_rising_sql(rule)} >= {_by_code(starts[places])} THEN {_by_code(chances[places])}"
        for starts, chances in rule.layers()[::-1]
    ]
    if (places < 0).any():
        steps.insert(0, f"WHEN {_by_code(places.astype(float))} < 0 THEN NULL")
    return f"CASE WHEN n0 IS NULL THEN NULL {' '.join(steps)} ELSE 0::DOUBLE END"


def _by_code(numbers: Floats) -> str:
    """The SQL for a row's own number. They go as text, since DuckDB would take 0.1 for a decimal."""
    return f"('{numbers.tolist()}'::DOUBLE[])[code]"


class _Lottery:
    """Draws for the people between two thresholds. DuckDB calls it for them alone, from several threads."""

    def __init__(self, rule: ThresholdRule, people: _People) -> None:
        self._rule = rule
        self._people = people
        self._draws = SingleDraws(rule.seed)
        self._missing_ids = {fold(value) for value in people.columns.missing.get(people.id or "", ())}
        self._met_missing_id = False

    def is_positive_sql(self) -> str:
        """The SQL for whether a row's decision is positive."""
        if not self._rule.randomised:
            return "chance >= 1"
        key = _rising_sql(self._rule) if self._people.id is None else "id"
        connection = self._people.copy.connection
        (key_type,) = connection.sql(f"SELECT {key} FROM ({self._people.coded()})").types
        settings: dict[str, Any] = {"null_handling": "special", "side_effects": True}
        connection.create_function("wins", self._wins, [key_type, "DOUBLE"], "BOOLEAN", **settings)
        return f"CASE WHEN chance > 0 AND chance < 1 THEN wins({key}, chance) ELSE chance >= 1 END"

    def _wins(self, key: Any, chance: float) -> bool:
        draw = self._draws.by_score(key) if self._people.id is None else self._draws.by_id(key)
        if draw is None or (self._missing_ids and fold(key) in self._missing_ids):
            self._met_missing_id = True
            return False
        return draw < chance

    def confirm(self) -> None:
        """Refuse the decisions if someone's draw could not be made."""
        if self._met_missing_id:
            raise InputError(NO_ID)


def _notes_on(rule: ThresholdRule, places: Ints, scored: Ints) -> list[str]:
    notes = []
    has_no_group = np.array([not any(group.values()) for group in rule.groups])
    if people := int(scored[has_no_group[places]].sum()):
        notes.append(f"{plural(people, 'person', 'people')} of no known group got the thresholds for (missing).")
    if conditions := rule.about.fitted_where:
        notes.append(f"The rule was fitted on some values of {quoted(conditions)} only, but it decided every row.")
    return notes
