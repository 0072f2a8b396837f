"""Fitting a threshold rule from a table of scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.one_of import asked_for
from evenhand.data.rows import Rows, load_rows
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import LABEL
from evenhand.data.values import at_precision, fold
from evenhand.errors import InputError, listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.table import group_name
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.fitted_scores import FittedScores
from evenhand.mitigate.groups import groups_of
from evenhand.mitigate.missing_labels import rows_to_fit
from evenhand.mitigate.people import People
from evenhand.mitigate.program import cuts_probabilities, implied_costs
from evenhand.mitigate.rule import ThresholdRule
from evenhand.mitigate.threshold_fit import ScoreThresholds
from evenhand.parts import changed
from evenhand.stats.bounds import Bools

_LEAST_LOSS = 0.01
"""A group whose favourable rate falls by this much is named."""


@dataclass(frozen=True)
class Fitted:
    """A rule, with the lines on how its data was read."""

    rule: ThresholdRule
    reading: list[str]
    beside_present: list[str]
    """Lines that compare it with the present threshold, if one was given."""


def fit_rule(data: Any, columns: Columns, mitigator: ScoreThresholds, *, max_missing_share: float = 0.0) -> Fitted:
    """Fit thresholds on a table's scores. The rule remembers its columns, and what is missing in them.

    People who lack some attributes share the unconstrained thresholds of those who lack all, as long as no attribute
    is missing for more than `max_missing_share` of the rows.
    """
    if not columns.groups or columns.score is None or columns.label is None:
        raise InputError("Fitting a rule needs --group, --score and --label.")
    id = columns.id
    rows = load_rows(open_table(data, columns), columns)
    rows = rows_to_fit(rows, mitigator.constraint, mitigator.favorable, mitigator.min_accuracy)
    ids = None
    if id is not None:
        factors, _ = rows.source.fetch([id])
        ids = _values(factors[id])[rows.cells.sums["position"].astype(np.intp)]
    scores = rows.cells.sums["score"]
    direction = columns.score_direction or "same"
    if direction == "opposite":
        scores = -scores
    threshold = mitigator.threshold
    mitigator = replace(mitigator, **_present_threshold(mitigator, rows))
    attributes = {name: rows.cells.keys[name] for name in columns.groups}
    pooled = _partly_known(attributes, max_missing_share)
    groups = {name: _blanked(key, pooled) for name, key in attributes.items()} if pooled.any() else attributes
    weight = rows.cells.sums["w"] if columns.weight else None
    people = mitigator.fit(scores, rows.outcome(LABEL), groups, weight, ids)
    rule = mitigator.rule_
    beside_present = []
    if threshold is not None:
        decisions = rule.draw(rule.chances(scores, people.group), scores, ids=ids)
        beside_present = _beside_present(mitigator, people, _selected_at(threshold, rows), decisions)

    read_again = {fold(name) for name in [*columns.groups, columns.score, id]}
    about = changed(
        rule.about,
        score=columns.score,
        id=id,
        bins={name: tuple(edges) for name, edges in columns.bins.items()},
        missing={name: tuple(values) for name, values in columns.missing.items() if fold(name) in read_again},
        same=columns.same or None,
        one_of=asked_for(columns.reading.one_of or {}, columns.groups) or None,
        fitted_where=tuple(columns.where),
        fitted_scores=FittedScores.of(rows.cells.sums["score"]),
    )
    account = replace(rows.account, census=rows.census())
    reading = [*describe_reading(columns, rows.cells, account, mitigator.favorable).text, *rows.notes]
    if pooled.any():
        rule = _with_pooled_groups(rule, attributes)
        reading.append(
            f"The limit and the certificate leave out {plural(int(pooled.sum()), 'row')} with some attribute missing. "
            "The gate counts them under each attribute that they have."
        )
    return Fitted(replace(rule, about=about, score_direction=direction), reading, beside_present)


def _partly_known(attributes: Mapping[str, Factor], max_missing_share: float) -> Bools:
    """The rows that lack some attributes but not all. None, if they are so many that they could drive a gap."""
    is_missing = np.array([key.flags(lambda level: level is None) for key in attributes.values()])
    if is_missing.mean(1).max() > max_missing_share:
        return np.zeros(is_missing.shape[1], dtype=bool)
    return np.asarray(is_missing.any(0) & ~is_missing.all(0))


def _blanked(key: Factor, rows: Bools) -> Factor:
    """An attribute that is missing in some more rows."""
    with_blank = Factor(np.where(rows, len(key.levels), key.codes), [*key.levels, None])
    return with_blank.recode(with_blank.levels)


def _with_pooled_groups(rule: ThresholdRule, attributes: Mapping[str, Factor]) -> ThresholdRule:
    """The rule with each partly known group spelt out, at the thresholds for people of no known group."""
    unknown_steps = rule.steps[list(rule.groups).index(dict.fromkeys(attributes))]
    _, groups = groups_of(attributes, missing=[])
    pooled = [group for group in groups if group not in rule.groups]
    return replace(rule, groups=[*rule.groups, *pooled], steps=[*rule.steps, *[unknown_steps] * len(pooled)])


def _selected_at(threshold: float, rows: Rows) -> Bools:
    """The decisions of one threshold for everyone, as an audit makes them."""
    edge = at_precision(threshold, rows.source.dtype(str(rows.columns.score)))
    scores = rows.cells.sums["score"]
    return scores < edge if rows.columns.score_direction == "opposite" else scores >= edge


def _beside_present(mitigator: ScoreThresholds, people: People, present: Bools, decisions: Bools) -> list[str]:
    """The gap and the share selected, under the present threshold and under the rule, on the same rows."""
    goal = mitigator._goal(people)
    measure = f"{title_of(mitigator.constraint)} {mitigator.certificate_.measure}"
    lines = [f"On all {plural(len(people), 'row')}:"]
    gaps = []
    for name, selected in (("Present threshold", present), ("New rule", decisions)):
        gap, _ = RuleEvidence.of(goal, people, selected).gap(0.05)
        gaps.append(gap)
        figure = "undefined" if np.isnan(gap) else f"{1 - gap if goal.ratio else gap:.3f}"
        share = np.average(selected, weights=people.weight)
        lines.append(f"  {name}: {measure} {figure}, {share:.1%} selected")
    lines += _by_group(mitigator, people, present, decisions)
    if gaps[0] <= goal.slack + 1e-12:
        lines.append(
            f"The present threshold already meets the limit of {mitigator.certificate_.limit:g} on these rows, "
            "so you may not need a new rule."
        )
    return lines


def _by_group(mitigator: ScoreThresholds, people: People, present: Bools, decisions: Bools) -> list[str]:
    """Each group's share before and after, and who loses. The worst gap can improve while a group is worse off."""
    sizes = people.totals().sum(1)
    has_weight = np.flatnonzero(sizes).tolist()
    before, after = (people.totals(one).sum(1) / np.where(sizes, sizes, 1) for one in (present, decisions))
    names = [group_name(group) for group in people.groups]
    lines = [f"  {names[place]}: from {before[place]:.1%} to {after[place]:.1%} selected" for place in has_weight]
    if mitigator.favorable is None:
        return lines
    losses = before - after if mitigator.favorable == "positive" else after - before
    losers = sorted((place for place in has_weight if losses[place] >= _LEAST_LOSS), key=lambda place: -losses[place])
    if losers:
        named = listing(f"{names[place]} ({100 * losses[place]:.1f} points)" for place in losers)
        lines.append(
            f"The new rule gives the favourable decision less often to {named}. Each group's cut-off follows its own "
            "outcomes as well as the limit, so in a small group it may move by chance. To let no group lose, add "
            "--never-lower."
        )
    return lines


def _present_threshold(mitigator: ScoreThresholds, rows: Rows) -> dict[str, Any]:
    """The mitigator's settings for the threshold now in use, on scores that rise with the positive decision."""
    if rows.columns.score_direction != "opposite":
        return {}
    threshold = 0.5 if mitigator.threshold is None else mitigator.threshold
    # A score below the threshold is positive, and one that equals it is not.
    settings = {"threshold": float(np.nextafter(-threshold, np.inf))}
    if mitigator.false_positive_cost is not None or mitigator.false_negative_cost is not None:
        return settings
    if mitigator.threshold is None:
        settings["false_positive_cost"] = settings["false_negative_cost"] = 1.0
    elif cuts_probabilities(threshold, rows.cells.sums["score"]):
        settings["false_positive_cost"], settings["false_negative_cost"] = implied_costs(1 - threshold)
    return settings


def _values(key: Factor) -> np.ndarray:
    return np.array(key.levels, dtype=object)[key.codes]
