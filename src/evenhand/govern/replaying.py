"""Whether the decisions in the evidence are those that a model's threshold rules give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.arrays import read_attribute
from evenhand.data.bins import bin_names
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.one_of import with_attributes
from evenhand.data.rows import Rows, load_rows
from evenhand.data.same import by_folded_value, renamed, usual_renames
from evenhand.data.selection import without_values
from evenhand.data.source import Source
from evenhand.data.tally import DECISION
from evenhand.data.values import fold, number_of, text_of
from evenhand.errors import InputError
from evenhand.govern.rules_in_model import OVERRIDDEN, MovedGroup, Replay, UnknownName
from evenhand.metrics.table import Group, group_name
from evenhand.mitigate.groups import places_among
from evenhand.mitigate.rule import ThresholdRule
from evenhand.parts import changed
from evenhand.stats.bounds import Floats, Ints

_STRAY_ROWS = 4
"""So many may be overridden in a group of any size."""
_BY_CHANCE = 4
"""The standard deviations by which a group's draws may miss their expected number."""


@dataclass(frozen=True)
class _Expected:
    """What a rule gives the rows. Each array is (rows,)."""

    chance: Floats
    """Of the evidence's positive decision. NaN for a row with no score, or of no group of the rule."""
    group: Ints
    """A place among the rule's groups, or -1."""
    draw: Floats | Ints
    """Rows that are equal in this may share one draw."""


@dataclass(frozen=True)
class _Placed:
    """The rows among one rule's groups."""

    rule: ThresholdRule
    group: Ints
    """(rows,): a place among them, or -1."""
    attributes: Mapping[str, Factor]
    """The names under which the rows with no place were last looked for."""


def replayed(rules: Sequence[ThresholdRule], evidence: Source, columns: Columns, favorable: str) -> Replay | None:
    """The evidence's decisions against the rules'. None if it lacks what some rule reads."""
    if columns.task or not columns.decided:
        return None
    try:
        rows = load_rows(evidence, _decisions_alone(columns))
        placed = [_placed(rule, rows, columns) for rule in rules]
        readings = [_readings(one.rule, one.group, rows, columns, favorable) for one in placed]
    except InputError:
        return None
    if not all(readings):
        return None
    best = [_closest(own, rule, rows, favorable) for own, rule in zip(readings, rules, strict=True)]
    replay = _compared(best[0] if len(best) == 1 else _by_any(best, rows), rules[0].groups, rows, favorable)
    return changed(replay, unknown=_unknown_names(placed, rows, columns))


def _closest(readings: Sequence[_Expected], rule: ThresholdRule, rows: Rows, favorable: str) -> _Expected:
    return min(readings, key=lambda expected: _compared(expected, rule.groups, rows, favorable).differing)


def _decisions_alone(columns: Columns) -> Columns:
    return replace(columns, groups=(), control=(), tags={}, probabilities=(), bins={}, date_bins={}, same={})


def _readings(rule: ThresholdRule, group: Ints, rows: Rows, columns: Columns, favorable: str) -> list[_Expected]:
    """What a rule gives, for each column that may be its score and each way round that its decision may be meant."""
    positions = rows.cells.sums["position"].astype(np.intp)
    readings = []
    for column in _score_columns(rule, rows.source, columns):
        scores = rows.source.fetch(numbers=[column])[1][column][positions]
        codes = [number_of(value) for value in rule.missing_in([column]).get(column, ())]
        is_scored = ~np.isnan(scores) & ~np.isin(scores, codes)
        if not is_scored.any():
            continue
        chance = rule.for_dtype(rows.source.dtype(column)).chances(scores, group)
        chance[~is_scored | (group < 0)] = np.nan
        draw = rows.cells.sums.get("person", positions) if rule.keyed_on == "id" else scores
        if rule.about.favorable == favorable or not rule.about.favorable:
            readings.append(_Expected(chance, group, draw))
        if rule.about.favorable != favorable:
            readings.append(_Expected(1 - chance, group, draw))
    return readings


def _score_columns(rule: ThresholdRule, source: Source, columns: Columns) -> list[str]:
    """The rule's own score, and the policy's if that points the same way."""
    points_alike = (columns.score_direction or "same") == rule.score_direction
    named = [rule.about.score, columns.score if points_alike else None]
    return [name for name in dict.fromkeys(named) if name and _has(source, name)]


def _has(source: Source, column: str) -> bool:
    return fold(column) in map(fold, source.columns)


def _placed(rule: ThresholdRule, rows: Rows, columns: Columns) -> _Placed:
    """Names that the rule does not know are read by the policy."""
    attributes = _attributes(rule, rows)
    missing = rule.missing_in(list(attributes))
    places, unseen = places_among(attributes, rule.groups, missing)
    if not unseen:
        return _Placed(rule, places, attributes)
    not_known = {fold(name): values for name, values in columns.missing.items()}
    by_policy = {
        name: renamed(without_values(key, not_known.get(fold(name), ())), columns.same_in(name))
        for name, key in attributes.items()
    }
    places = np.where(places >= 0, places, places_among(by_policy, rule.groups, missing)[0])
    return _Placed(rule, places, by_policy)


def _unknown_names(placed: Sequence[_Placed], rows: Rows, columns: Columns) -> tuple[UnknownName, ...]:
    """The values that keep more than a few decisions from every rule, unless the policy says that they stand apart."""
    is_left_out = np.all([one.group < 0 for one in placed], axis=0) & ~np.isnan(rows.outcome(DECISION))
    if not is_left_out.any():
        return ()
    people = rows.cells.sums["n"][is_left_out]
    groups = [group for one in placed for group in one.rule.groups]
    attributes = {name: key for one in placed for name, key in one.attributes.items()}
    unknown = []
    for column, key in attributes.items():
        known = list(dict.fromkeys(filter(None, (text_of(group.get(column)) for group in groups))))
        apart = [value for value, group in by_folded_value(columns.same_in(column)).items() if value == fold(group)]
        settled = {*map(fold, known), *apart}
        left_out = read_attribute(column, Factor(key.codes[is_left_out], key.levels), None)
        sizes = np.bincount(left_out.codes, people, len(left_out.levels))
        for value, size in zip(left_out.levels, sizes, strict=True):
            if value is not None and fold(value) not in settled and size > _STRAY_ROWS:
                usual_for = usual_renames([value], known).get(value)
                unknown.append(UnknownName(column=column, value=value, rows=round(size), usual_for=usual_for))
    return tuple(unknown)


def _attributes(rule: ThresholdRule, rows: Rows) -> dict[str, Factor]:
    """The rule's attributes as it reads them, whatever the policy takes for missing."""
    selection = rows.source.selection
    source = selection.before_missing if selection else rows.source
    if from_flags := {name: own for name, own in (rule.about.one_of or {}).items() if not _has(source, name)}:
        source = with_attributes(source, from_flags)
    names = list(rule.groups[0])
    written, _ = source.fetch(names)
    missing = rule.missing_in(names)
    bins: Mapping[str, Sequence[float]] = rule.about.bins or {}
    positions = rows.input_positions()
    attributes = {}
    for name in names:
        key = without_values(Factor(written[name].codes[positions], written[name].levels), missing.get(name, ()))
        if name in bins:
            key = _in_ranges(key, bins[name])
        attributes[name] = renamed(key, (rule.about.same or {}).get(name))
    return attributes


def _in_ranges(key: Factor, edges: Sequence[float]) -> Factor:
    numbers = np.array([number_of(level) for level in key.levels])
    ranges = np.array(bin_names(edges), dtype=object)[np.searchsorted(edges, numbers, side="right")]
    ranges[np.isnan(numbers)] = None
    return key.recode(ranges.tolist())


def _by_any(rules: Sequence[_Expected], rows: Rows) -> _Expected:
    """Several rules may each decide some rows, so a decision differs only if none of them could give it."""
    decisions = rows.outcome(DECISION)
    chances = np.array([rule.chance for rule in rules])
    is_possible = (np.abs(chances - decisions) < 1).any(0)
    chance = np.where(is_possible, decisions, 1 - decisions)
    chance[np.isnan(chances).all(0)] = np.nan
    return _Expected(chance, rules[0].group, rules[0].draw)


def _compared(expected: _Expected, groups: Sequence[Group], rows: Rows, favorable: str) -> Replay:
    """Decisions that no draw could give count one by one. Drawn ones count by how far their number is off."""
    decisions = rows.outcome(DECISION)
    is_known = ~np.isnan(expected.chance) & ~np.isnan(decisions)
    chance, people = expected.chance[is_known], rows.cells.sums["n"][is_known]
    places, group = np.unique(expected.group[is_known], return_inverse=True)
    surplus = people * (decisions[is_known] - chance)
    is_drawn = (chance > 0) & (chance < 1)

    drawn_surplus = np.bincount(group, surplus * is_drawn)
    draw_noise = _draw_deviations(chance, people, group, expected.draw[is_known])
    drawn_surplus[np.abs(drawn_surplus) <= _BY_CHANCE * draw_noise] = 0
    differing = np.abs(surplus[~is_drawn]).sum() + np.abs(drawn_surplus).sum()

    net_surplus = np.bincount(group, surplus * ~is_drawn) + drawn_surplus
    gained = net_surplus if favorable == "positive" else -net_surplus
    favoured = np.bincount(group, people * (chance if favorable == "positive" else 1 - chance))
    names = [group_name(groups[place]) if place >= 0 else "the other groups" for place in places]
    moved = _moved_groups(names, gained, favoured)
    are_many = differing > max(OVERRIDDEN * people.sum(), _STRAY_ROWS)
    unchecked = rows.cells.sums["n"][~is_known & ~np.isnan(decisions)].sum()
    return Replay(
        rows=round(people.sum()),
        differing=round(differing),
        agrees=not (moved or are_many),
        moved=moved,
        unchecked=round(unchecked),
    )


def _moved_groups(names: Sequence[str], gained: Floats | Ints, favoured: Floats | Ints) -> tuple[MovedGroup, ...]:
    """From the (groups,) favourable decisions that the rule gives, and the number that the evidence has beyond them."""
    allowed = np.maximum(OVERRIDDEN * favoured, _STRAY_ROWS)
    excess = np.abs(gained) / allowed
    return tuple(
        MovedGroup(name=names[place], gained=round(gained[place]), allowed=int(allowed[place]))
        for place in np.argsort(-excess)
        if excess[place] > 1
    )


def _draw_deviations(chance: Floats, people: Floats, group: Ints, draw: Floats | Ints) -> Floats:
    """(groups,): the most that the deviation of the number of positive draws can be, if equal `draw`s move together."""
    deviations = np.zeros(group.max(initial=-1) + 1)
    own = people * np.sqrt(chance * (1 - chance))
    for place in np.unique(group[own > 0]):
        is_drawn = (group == place) & (own > 0)
        _, shared = np.unique(draw[is_drawn], return_inverse=True)
        deviations[place] = np.linalg.norm(np.bincount(shared, own[is_drawn]))
    return deviations
