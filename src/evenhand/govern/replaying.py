"""Whether the decisions in the evidence are those that a model's threshold rules give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.bins import bin_names
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.one_of import with_attributes
from evenhand.data.rows import Rows, load_rows
from evenhand.data.same import renamed
from evenhand.data.selection import without_values
from evenhand.data.source import Source
from evenhand.data.tally import DECISION
from evenhand.data.values import fold, number_of
from evenhand.errors import InputError
from evenhand.govern.rules_in_model import Replay
from evenhand.mitigate.groups import places_among
from evenhand.mitigate.rule import ThresholdRule
from evenhand.stats.bounds import Floats, Ints

_OVERRIDDEN = 0.02
"""Overrides may change this share of all decisions, and a group's number of favourable ones by this share."""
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
    draw: Floats | Ints
    """Rows that are equal in this may share one draw."""


def replayed(rules: Sequence[ThresholdRule], evidence: Source, columns: Columns, favorable: str) -> Replay | None:
    """The evidence's decisions against the rules'. None if it lacks what some rule reads."""
    if columns.task or not columns.decided:
        return None
    try:
        rows = load_rows(evidence, _decisions_alone(columns))
        readings = [_readings(rule, rows, columns, favorable) for rule in rules]
    except InputError:
        return None
    if not all(readings):
        return None
    best = [min(own, key=lambda expected: _compared(expected, rows, favorable).differing) for own in readings]
    return _compared(best[0] if len(best) == 1 else _by_any(best, rows), rows, favorable)


def _decisions_alone(columns: Columns) -> Columns:
    return replace(columns, groups=(), control=(), tags={}, probabilities=(), bins={}, date_bins={}, same={})


def _readings(rule: ThresholdRule, rows: Rows, columns: Columns, favorable: str) -> list[_Expected]:
    """What a rule gives, for each column that may be its score and each way round that its decision may be meant."""
    group = _places(rule, rows, columns)
    positions = rows.cells.sums["position"].astype(np.intp)
    readings = []
    for column in _score_columns(rule, rows.source, columns):
        scores = rows.source.fetch(numbers=[column])[1][column][positions]
        codes = [number_of(value) for value in rule.missing_in([column]).get(column, ())]
        is_decided = (group >= 0) & ~np.isnan(scores) & ~np.isin(scores, codes)
        if not is_decided.any():
            continue
        chance = rule.for_dtype(rows.source.dtype(column)).chances(scores, group)
        chance[~is_decided] = np.nan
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


def _places(rule: ThresholdRule, rows: Rows, columns: Columns) -> Ints:
    """Each row's place among the rule's groups, or -1. Names that the rule does not know are read by the policy."""
    attributes = _attributes(rule, rows)
    missing = rule.missing_in(list(attributes))
    places, unseen = places_among(attributes, rule.groups, missing)
    if not unseen or not columns.same:
        return places
    merged = {name: renamed(key, columns.same_in(name)) for name, key in attributes.items()}
    return np.where(places >= 0, places, places_among(merged, rule.groups, missing)[0])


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


def _compared(expected: _Expected, rows: Rows, favorable: str) -> Replay:
    """Decisions that no draw could give count one by one. Drawn ones count by how far their number is off."""
    decisions = rows.outcome(DECISION)
    is_known = ~np.isnan(expected.chance) & ~np.isnan(decisions)
    chance, people = expected.chance[is_known], rows.cells.sums["n"][is_known]
    _, group = np.unique(expected.group[is_known], return_inverse=True)
    surplus = people * (decisions[is_known] - chance)
    is_drawn = (chance > 0) & (chance < 1)

    drawn_surplus = np.bincount(group, surplus * is_drawn)
    draw_noise = _draw_deviations(chance, people, group, expected.draw[is_known])
    drawn_surplus[np.abs(drawn_surplus) <= _BY_CHANCE * draw_noise] = 0
    differing = np.abs(surplus[~is_drawn]).sum() + np.abs(drawn_surplus).sum()

    moved = np.abs(np.bincount(group, surplus * ~is_drawn) + drawn_surplus)
    favoured = np.bincount(group, people * (chance if favorable == "positive" else 1 - chance))
    moves_a_group = (moved > np.maximum(_OVERRIDDEN * favoured, _STRAY_ROWS)).any()
    are_many = differing > max(_OVERRIDDEN * people.sum(), _STRAY_ROWS)
    return Replay(rows=round(people.sum()), differing=round(differing), agrees=not (moves_a_group or are_many))


def _draw_deviations(chance: Floats, people: Floats, group: Ints, draw: Floats | Ints) -> Floats:
    """(groups,): the most that the deviation of the number of positive draws can be, if equal `draw`s move together."""
    deviations = np.zeros(group.max(initial=-1) + 1)
    own = people * np.sqrt(chance * (1 - chance))
    for place in np.unique(group[own > 0]):
        is_drawn = (group == place) & (own > 0)
        _, shared = np.unique(draw[is_drawn], return_inverse=True)
        deviations[place] = np.linalg.norm(np.bincount(shared, own[is_drawn]))
    return deviations
