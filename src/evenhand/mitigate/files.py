"""Fitting a threshold rule from a table of scores, and applying it to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.account import with_reason
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, by_column
from evenhand.data.copying import Copy
from evenhand.data.rows import Rows, load_rows
from evenhand.data.same import renamed
from evenhand.data.source import Source
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import LABEL
from evenhand.data.values import at_precision, fold
from evenhand.errors import InputError, option, plural, quoted
from evenhand.metrics.catalogue import title_of
from evenhand.mitigate.base import People
from evenhand.mitigate.evidence import RuleEvidence
from evenhand.mitigate.groups import groups_of, known_groups
from evenhand.mitigate.program import cuts_probabilities, implied_costs
from evenhand.mitigate.rule import ThresholdRule
from evenhand.output import PathLike, table_format
from evenhand.parts import changed
from evenhand.stats.bounds import Bools, Floats


@dataclass(frozen=True)
class Fitted:
    """A rule, with the lines on how its data was read."""

    rule: ThresholdRule
    reading: list[str]
    beside_present: list[str]
    """Lines that compare it with the present threshold, if one was given."""


@dataclass(frozen=True)
class Applied:
    """What `apply_rule` wrote."""

    rows: int
    """Those that got a decision."""
    positive: int
    notes: list[str]


def fit_rule(data: Any, columns: Columns, mitigator: Any, *, max_missing_share: float = 0.0) -> Fitted:
    """Fit a `GroupThresholds` that has no estimator. The rule remembers its columns, and what is missing in them.

    People who lack some attributes share the unconstrained thresholds of those who lack all, as long as no attribute
    is missing for more than `max_missing_share` of the rows.
    """
    if not columns.groups or columns.score is None or columns.label is None:
        raise InputError("Fitting a rule needs --group, --score and --label.")
    id = columns.id
    rows = labelled_rows(load_rows(open_table(data, columns), columns))
    ids = None
    if id is not None:
        factors, _ = rows.source.fetch([id])
        ids = _values(factors[id])[rows.cells.sums["position"].astype(np.intp)]
    scores = rows.cells.sums["score"]
    direction = columns.score_direction or "same"
    if direction == "opposite":
        scores = -scores
    threshold = mitigator.threshold
    mitigator.set_params(missing=[])  # The groups have been read already.
    mitigator.set_params(**_present_threshold(mitigator, rows))
    attributes = {name: rows.cells.keys[name] for name in columns.groups}
    pooled = _partly_known(attributes, max_missing_share)
    groups = {name: _blanked(key, pooled) for name, key in attributes.items()} if pooled.any() else attributes
    weight = rows.cells.sums["w"] if columns.weight else None
    rule: ThresholdRule = mitigator.fit(scores, rows.outcome(LABEL), groups, weight, ids).rule_
    beside_present = []
    if threshold is not None:
        labels = rows.outcome(LABEL).astype(np.intp)
        people = People(scores, labels, known_groups(groups, rule.groups, []), rule.groups, weight, ids)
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
        fitted_where=tuple(columns.where),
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


def _beside_present(mitigator: Any, people: People, present: Bools, decisions: Bools) -> list[str]:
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
    if gaps[0] <= goal.slack + 1e-12:
        lines.append(
            f"The present threshold already meets the limit of {mitigator.certificate_.limit:g} on these rows, "
            "so you may not need a new rule."
        )
    return lines


def labelled_rows(rows: Rows) -> Rows:
    """The rows that have a label, if the user allows the others to be left out."""
    unknown = np.isnan(rows.outcome(LABEL))
    if not unknown.any():
        return rows
    label = str(rows.columns.label)
    if not rows.columns.drop_missing:
        raise InputError(
            f'"{label}" is missing in {plural(unknown.sum(), "row")}. To fit on the rest, use '
            f"{option('drop_missing', True)}."
        )
    lost = with_reason(rows.cells.where(unknown).rollup(rows.columns.groups), "missing", label)
    return replace(rows, cells=rows.cells.where(~unknown), account=rows.account.with_left_out(lost))


def _present_threshold(mitigator: Any, rows: Rows) -> dict[str, float]:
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


def apply_rule(
    files: Sequence[PathLike],
    rule: ThresholdRule,
    out: PathLike,
    *,
    id: str | None = None,
    name: str = "decision",
    **options: Any,
) -> Applied:
    """Copy files to one CSV or Parquet file, with each row's decision and its probability."""
    table_format(out)
    if not fold(name):
        raise InputError("The new column needs a name. Give one with --as, or leave that out.")
    id = id or rule.about.id or None
    columns = _columns_for(rule, Columns.for_job("apply", **options), id)
    copy = Copy.of(files, [*columns.named, *filter(None, [id])], columns.reading)
    probability = f"{name}_probability"
    if taken := [column for column in copy.names if fold(column) in (fold(name), fold(probability))]:
        raise InputError(f'The table already has a column "{taken[0]}". Give the new one another name with --as.')

    table = open_table(copy.source, columns)
    groups, scores, ids = _people(table, columns, id)
    scored = _scored(scores, columns)
    if not scored.all():
        groups = {group: Factor(key.codes[scored], key.levels) for group, key in groups.items()}
        scores = scores[scored]
        ids = None if ids is None else ids[scored]
    places = known_groups(groups, rule.groups, {g: columns.missing[g] for g in groups if g in columns.missing})
    chances = rule.for_dtype(table.dtype(str(columns.score))).chances(scores, places)
    decisions = rule.draw(chances, scores, ids=ids)
    notes = [*table.notes, *_notes_on(rule, places)]
    if unscored := len(scored) - len(scores):
        notes.append(
            f'{plural(unscored, "row")} with no "{columns.score}" stayed in the table, with an empty decision.'
        )
    added = {name: _in_place(decisions.astype(np.int32), scored), probability: _in_place(chances, scored)}
    notes += copy.write(out, added)
    return Applied(len(decisions), int(decisions.sum()), notes)


def _columns_for(rule: ThresholdRule, given: Columns, id: str | None) -> Columns:
    """The columns that a rule remembers, with what the user gives now."""
    score = given.score or rule.about.score
    if score is None:
        raise InputError("This rule does not know its score's column. Name it with --score.")
    used = [*rule.groups[0], score, *filter(None, [id])]
    missing = rule.missing_in(used)
    for column, values in by_column("missing", given.missing, used).items():
        missing[column] = [*missing.get(column, ()), *values]
    columns = Columns.of(
        groups=list(rule.groups[0]), score=score, bins=rule.about.bins, same=rule.about.same, missing=missing
    )
    return replace(columns, reading=given.reading, drop_missing=given.drop_missing)


def _people(table: Source, columns: Columns, id: str | None) -> tuple[dict[str, Factor], Floats, np.ndarray | None]:
    """Each row's groups, score and id. Groups stay as they are written, since the rule's own names come first."""
    score = str(columns.score)
    plain = [name for name in columns.groups if name not in columns.bins]
    factors, numbers = table.fetch(list(dict.fromkeys([*plain, *filter(None, [id])])), [score])
    scores = numbers[score]
    if not len(scores):
        raise InputError(f"There are no rows in {table.name}. Give a table with at least one.")
    ids = None if id is None else _values(factors[id])
    if columns.bins:
        factors |= load_rows(table, Columns(groups=tuple(columns.bins), bins=columns.bins)).cells.keys
    return {name: renamed(factors[name], columns.same_in(name)) for name in columns.groups}, scores, ids


def _scored(scores: Floats, columns: Columns) -> Bools:
    """The rows that have a score, if the user allows the others to go undecided."""
    scored: Bools = ~np.isnan(scores)
    if not scored.any():
        raise InputError(f'Column "{columns.score}" is missing in every row. Name the column of scores with --score.')
    if not scored.all() and not columns.drop_missing:
        raise InputError(
            f'Column "{columns.score}" is missing in {plural(int((~scored).sum()), "row")}, and every person needs a '
            "score to get a decision. Score those people, or keep their rows with an empty decision: "
            f"{option('drop_missing', True)}."
        )
    return scored


def _in_place(values: np.ndarray, scored: Bools) -> np.ndarray:
    """The values of the scored rows among all the rows, with the others masked."""
    if scored.all():
        return values
    column = np.zeros(len(scored), dtype=values.dtype)
    column[scored] = values
    return np.ma.MaskedArray(column, mask=~scored)


def _values(key: Factor) -> np.ndarray:
    return np.array(key.levels, dtype=object)[key.codes]


def _notes_on(rule: ThresholdRule, places: np.ndarray) -> list[str]:
    notes = []
    has_no_group = np.array([not any(group.values()) for group in rule.groups])
    if people := int(has_no_group[places].sum()):
        notes.append(f"{plural(people, 'person', 'people')} of no known group got the thresholds for (missing).")
    if conditions := rule.about.fitted_where:
        notes.append(f"The rule was fitted on some values of {quoted(conditions)} only, but it decided every row.")
    return notes
