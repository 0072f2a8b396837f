"""Evidence that could not have shown a gap, and so cannot show that there is none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.data.account import COLUMN, WHY
from evenhand.data.cells import Cells
from evenhand.data.conditions import conditions_of
from evenhand.data.counts import Counts
from evenhand.data.cutoffs import is_far, share_selected
from evenhand.data.groups import as_groups
from evenhand.data.probabilities import InferredGroups
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.errors import percentage_points
from evenhand.govern.coverage import ROUNDING, distinct_people
from evenhand.govern.judging import judged_reading
from evenhand.govern.measures import Measurement, Need, Question
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.policy_tables import GateTable, Limit
from evenhand.metrics.table import Confusion, Grouping, group_name
from evenhand.metrics.unknown_groups import KnownByDecision
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.gaps import pair_tail
from evenhand.stats.membership import Estimator
from evenhand.stats.rates import rate_bounds

_MOST_EXTREMES = 200
"""How many of the groups that lose most, and least, are compared in pairs."""
_NEARLY_ALL = 0.9
_NO_PROBABILITY = 10
"""Scores that reach this are on another scale than 0 to 1."""


def without_variation(limit: Limit, tally: Counts, judged_cells: Bools, source: Source | None) -> list[str]:
    """Doubts from a decision, a label or a score that a limit uses, and that is the same for all who are judged."""
    columns = tally.columns
    must_vary = limit.measure.must_vary
    if not isinstance(tally, Tally) or not judged_cells.any():
        return []
    judged = replace(tally, cells=tally.cells.where(judged_cells))
    doubts = []
    if Need.DECISION in must_vary and has_binary_decisions(columns):
        decisions = _outcomes(judged, DECISION)
        if len(decisions) == 1:
            doubts.append(_one_decision(tally, decisions.pop()))
        elif source is not None:
            doubts += _threshold_off_scale(tally, source)
        doubts += _share_missed(tally)
    if Need.LABEL in must_vary and len(labels := _outcomes(judged, LABEL)) == 1:
        doubts.append(
            f"Every known label is {_side(labels.pop())}, so right and wrong decisions cannot be told apart. "
            f'Check which values of "{columns.label}" are positive, and that no rows were filtered out.'
        )
    if Need.SCORE in must_vary and tally.span and tally.span[0] == tally.span[1]:
        doubts.append(f'Everyone has the same score, so no gap could show. Check that "{columns.score}" is the score.')
    return doubts


def labelled_unevenly(question: Question, tally: Counts, judged_cells: Bools) -> list[str]:
    """A doubt if a limit uses labels, and who has one depends widely on the decision."""
    measure = question.limit.measure
    if not measure.needs_label or (measure.reweights and question.policy.gate.random_labels):
        return []
    shares = uneven_labels(tally, question.by, judged_cells)
    if shares is None:
        return []
    if not measure.reweights:
        return [f"Outcomes are known for {shares}, so the {measure.title} of the labelled may not be everyone's."]
    return [
        f"Outcomes are known for {shares}. The rates are right only if the labelled are a random sample within each "
        "group and decision. If they are, set random_labels = true under [gate]."
    ]


def uneven_labels(tally: Counts, by: Sequence[str], judged_cells: Bools) -> str | None:
    """The shares labelled with each decision, in words, if they differ widely overall or in some group."""
    if not isinstance(tally, Tally) or not has_binary_decisions(tally.columns) or not judged_cells.any():
        return None
    judged = replace(tally, cells=tally.cells.where(judged_cells))
    grouping = Grouping.of(judged.cells, [] if tally.columns.probabilities else by)
    confusion = Confusion.of(judged, grouping)
    everyone = confusion.pooled()
    uneven = np.flatnonzero(confusion.unevenly_labelled())
    if everyone.unevenly_labelled()[0]:
        negative, positive = everyone.labelled_shares[0]
        whose = ""
    elif len(uneven):
        negative, positive = confusion.labelled_shares[uneven[0]]
        whose = f", among {group_name(grouping.group(uneven[0]))}"
    else:
        return None
    return f"{positive:.1%} of positive decisions and {negative:.1%} of negative ones{whose}"


def grouped_unevenly(question: Question, tally: Counts, reading: Measurement | None = None) -> list[str]:
    """A doubt if whose group is known depends on the decision: strongly, or by enough to undo a `reading`'s pass."""
    uneven = KnownByDecision.if_uneven(tally, question.by) if isinstance(tally, Tally) else None
    if uneven is None:
        return []
    limit = question.limit
    if not uneven.is_strong:
        matters = reading is not None and _passes_only_as_it_stands(question, uneven, reading)
    elif limit.criterion == "four_fifths" and limit.bound.kind == "min_ratio":
        reference = {name: value for name, value in (question.reference or {}).items() if value is not None}
        matters = uneven.could_overturn(question.favorable, reference, question.alpha, limit.bound.value)
    else:
        matters = True
    if not matters:
        return []
    return [f"{uneven.summary().sentence('The group')} Those people could change the answer, so find their groups."]


def _passes_only_as_it_stands(question: Question, uneven: KnownByDecision, reading: Measurement) -> bool:
    """Whether a pass is lost once the people of known group have each decision as often as everyone does."""
    limit, tally = question.limit, uneven.tally
    by_point = question.policy.gate.judge == "point"
    if limit.measure.needs_rows or judged_reading(limit, reading, point=by_point) != "pass":
        return False
    kept = uneven.evening_out[tally.cells.keys[DECISION].numbers().astype(np.intp)]
    thinned = Cells(tally.cells.keys, {name: amounts * kept for name, amounts in tally.cells.sums.items()})
    evened = limit.measure.read(question, replace(tally, cells=thinned))
    return judged_reading(limit, evened, point=by_point) != "pass"


def dropped_unevenly(rules: GateTable, tally: Counts, by: Sequence[str]) -> list[str]:
    """A doubt if two groups' shares of people left out surely differ, and by more than the policy allows."""
    if tally.account.left_out is None:
        # A tally of format 1 has no account, and only its notes tell of rows that were left out.
        if any(note.startswith("Left out") and "with no" in note for note in tally.notes):
            return ["This tally left rows out, and does not record from which groups. Count the data again."]
        return []
    if tally.columns.probabilities:
        return _dropped_unevenly_by_chance(rules, tally, tally.account.left_out)
    cells = _kept_and_dropped(tally, tally.account.left_out, by)
    grouping = Grouping.of(cells, by)
    kept = grouping.totals(cells.sums["kept"])
    dropped = grouping.totals(cells.sums["dropped"])
    # With an id, a person's rows are taken to be kept or dropped together, so the shares rest on people.
    rows_each = _rows_for_each_person(tally, grouping, kept)
    kept = kept / rows_each
    dropped = dropped / rows_each
    large_enough = kept + dropped >= max(rules.min_group_size, 1) - ROUNDING
    excluded = _excluded_whole(tally, grouping, kept)
    compared = np.flatnonzero(grouping.known & large_enough & ~excluded)
    if len(compared) < 2:
        return []
    tail = pair_tail(1 - rules.confidence, len(compared))
    shares = rate_bounds(dropped[compared], kept[compared], tail)
    pair = _surest_uneven_pair(shares, rules.max_dropped_gap)
    if pair is None:
        return []
    high, low = (f"{shares.value[i]:.1%} of {group_name(grouping.group(compared[i]))}" for i in pair)
    doubt = _uneven_loss(rules, high, low)
    if tally.columns.task == "regression" and tally.columns.drop_missing:
        doubt += (
            " If those rows can have no amount, as a denied application has no rate, name the rows that can under "
            '[data], as in where = { COLUMN = ["VALUE"] }.'
        )
    return [doubt]


def _uneven_loss(rules: GateTable, high: str, low: str) -> str:
    return (
        f"Rows were left out unevenly: {high}, and {low}. The rest may not show the true gap, and max_dropped_gap "
        f"allows {percentage_points(rules.max_dropped_gap)}."
    )


def _dropped_unevenly_by_chance(rules: GateTable, tally: Counts, left_out: Cells) -> list[str]:
    """`dropped_unevenly`, for groups that are known as probabilities. Either estimator is enough for a doubt."""
    dropped = left_out.where(~_left_out_by_choice(left_out, []))
    parts = [Cells({}, {name: cells.sums[name] for name in dropped.sums}) for cells in (tally.cells, dropped)]
    everyone = Cells.concat(parts)
    groups = InferredGroups.of(tally.columns, everyone)
    is_dropped = np.repeat([0, 1], [len(part) for part in parts])
    memberships = groups.memberships(everyone, is_dropped, 2)
    present = np.flatnonzero(memberships.sizes > 0)
    if len(present) < 2:
        return []
    tail = float(pair_tail(1 - rules.confidence, len(present)))
    for estimator in Estimator:
        shares = memberships.of_groups(present).rate(estimator, np.array([0.0, 1.0]), np.ones(2), tail)
        if pair := _surest_uneven_pair(shares, rules.max_dropped_gap):
            high, low = (f"{shares.value[i]:.1%} of {groups.names[present[i]]}" for i in pair)
            return [_uneven_loss(rules, f"by the {estimator} estimator, {high}", low)]
    return []


def _rows_for_each_person(tally: Counts, grouping: Grouping, rows: Floats) -> Floats:
    people = distinct_people(tally, grouping)
    if people is None:
        return np.ones(grouping.size)
    return np.divide(rows, people, out=np.ones(grouping.size), where=people > 0)


def _surest_uneven_pair(shares: Bounds, allowed: float) -> tuple[int, int] | None:
    """The higher and the lower of the two shares that most surely differ, of those over `allowed` apart."""
    highest = np.argsort(-shares.low)[:_MOST_EXTREMES]
    lowest = np.argsort(shares.high)[:_MOST_EXTREMES]
    gaps = shares[highest[:, None]] - shares[lowest[None, :]]
    uneven = (gaps.low > 0) & (gaps.value > allowed + ROUNDING)
    if not uneven.any():
        return None
    evidence = np.where(uneven, gaps.low, 0)
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    return int(highest[row]), int(lowest[column])


def _left_out_by_choice(left_out: Cells, by: Sequence[str]) -> Bools:
    """The cells outside `where`, or excluded by a compared attribute. They were never meant to be compared."""
    outside = left_out.keys[WHY].flags(lambda why: why == "where")
    excluded = left_out.keys[WHY].flags(lambda why: why == "exclude")
    by_attribute = left_out.keys[COLUMN].flags(lambda column: column in by)
    return outside | (excluded & by_attribute)


def _kept_and_dropped(tally: Counts, left_out: Cells, by: Sequence[str]) -> Cells:
    """People by `by`, with the sums "kept" and "dropped"."""
    counted = tally.cells.rollup(by)
    kept_sums = {"rows": counted.sums["rows"], "kept": counted.sums["n"], "dropped": np.zeros(len(counted))}
    dropped = np.where(_left_out_by_choice(left_out, by), 0.0, left_out.sums["n"])
    dropped_sums = {"rows": left_out.sums["rows"], "kept": np.zeros(len(left_out)), "dropped": dropped}
    dropped_keys = {name: left_out.keys[name] for name in by}
    cells = Cells.concat([Cells(counted.keys, kept_sums), Cells(dropped_keys, dropped_sums)])
    for name in by:
        respelled, _ = as_groups(name, cells.keys[name], placeholders=False)
        cells = cells.with_key(name, respelled)
    return cells


def _excluded_whole(tally: Counts, grouping: Grouping, kept: Floats) -> Bools:
    """The groups that a condition on their own attribute removes. Some of their rows may be put down to another."""
    found = np.zeros(grouping.size, dtype=bool)
    for condition in conditions_of(tally.columns):
        if condition.column not in grouping.keys:
            continue
        if tally.columns.is_binned(condition.column):
            found |= kept == 0
        else:
            levels = grouping.keys[condition.column].tolist()
            found |= np.array([condition.drops(condition.matches(level)) for level in levels], dtype=bool)
    return found


def _outcomes(judged: Tally, key: str) -> set[int]:
    """The known values of a decision or a label that anybody has."""
    outcome = judged.cells.keys[key]
    weights = outcome.totals(judged.totals.weights)
    return {level for level, weight in zip(outcome.levels, weights, strict=True) if weight and level is not None}


def _side(outcome: int) -> str:
    return "positive" if outcome else "negative"


def _one_decision(tally: Tally, decision: int) -> str:
    columns = tally.columns
    if columns.selected is not None:
        suspect = f'that "{columns.selected}" counts only those who were selected'
    elif columns.threshold is None:
        suspect = f'which values of "{columns.decision}" are positive'
    else:
        suspect = f'that the threshold {columns.threshold:g} is on the scale of "{columns.score}"'
    return (
        f"Everyone who is compared has the {_side(decision)} decision, so no gap could show. "
        f"Check {suspect}, and that the data holds the other decisions too."
    )


def _share_missed(tally: Tally) -> list[str]:
    """Ties that keep the cut-off far from `top`, so that the policy's own rule was not the one judged."""
    top = tally.columns.top
    if top is None or not is_far(share := share_selected(tally.cells), top):
        return []
    return [
        f'top is {top:g}, but ties in "{tally.columns.score}" allow no share nearer than {share:.1%}. Give the '
        "threshold that is used, or the decisions that were made."
    ]


def _threshold_off_scale(tally: Tally, source: Source) -> list[str]:
    """A threshold for probabilities on scores such as 0 to 100, of which a few zeros still fall below it."""
    score, threshold = tally.columns.score, tally.columns.threshold
    if score is None or threshold is None or tally.columns.top is not None or not 0 < threshold < 1:
        return []
    selected = np.average(tally.cells.keys[DECISION].numbers(), weights=tally.cells.sums["n"])
    if selected < _NEARLY_ALL:
        return []
    lowest, highest = tally.span or source.span(score)
    if lowest < 0 or highest < _NO_PROBABILITY:
        return []
    unit = "rows" if tally.clustered else "people"
    return [
        f'The threshold is {threshold:g}, but "{score}" runs up to {highest:g}, so {selected:.1%} of {unit} meet it '
        "and hardly any gap could show. Put the threshold and the scores on one scale."
    ]
