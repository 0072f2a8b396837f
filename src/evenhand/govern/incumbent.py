"""A candidate beside the model in use, on the same rows."""

import math
from dataclasses import replace

import numpy as np

from evenhand.data.account import with_reason
from evenhand.data.bins import bin_names
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.interpreting import turned_round, without_missing
from evenhand.data.outcomes import UnnamedValuesError, answer_of, as_outcome
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, Tally
from evenhand.errors import InputError, quoted
from evenhand.govern.checks import Incumbent
from evenhand.govern.coverage import without_unshared_ids
from evenhand.govern.doubts import uneven_labels
from evenhand.govern.judging import measure_limit
from evenhand.govern.measures import Question
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.govern.measures.gaps import reference_in
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import SELECTED, Rate, metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.table import Grouping, kinds
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bounds, Floats
from evenhand.stats.design import Totals
from evenhand.stats.paired import gap_change

_UNDEFINED = "A rate is undefined for some group."
UNEVEN_LABELS = "Who has a label depends on the decisions, so the two models cannot be compared on it."


def paired_tally(policy: Policy, source: Source | None, column: str, threshold: float | None) -> Tally:
    """The candidate's tally, whose last control is the incumbent's decision as 0 or 1."""
    columns = policy.columns_with_tags.with_reading(totals="keep")  # The candidate's own count has judged them.
    if source is None or not has_binary_decisions(columns):
        raise InputError("An incumbent is compared on yes-or-no decisions, which this policy does not have.")
    if columns.selected is not None:
        raise InputError("An incumbent is compared person by person, which counts of the selected do not allow.")
    bins = dict(columns.bins)
    if threshold is not None:
        bins[column] = (threshold,)
    columns = replace(columns, control=(*columns.control, column), bins=bins)
    tally = without_unshared_ids(tally_of(source, columns, binned=False))
    key = tally.cells.keys[column]
    if threshold is None:
        key = _old_decisions(policy, source, columns, key, tally.cells.sums["rows"])
    else:
        sides = {name: side for side, name in enumerate(bin_names([threshold]))}
        key = Factor(key.codes, [sides.get(level) for level in key.levels])
        if columns.score_direction == "opposite":
            key = turned_round(key)
    cells = tally.cells.with_key(column, key)
    lost = cells.where(key.flags(lambda level: level is None)).rollup(columns.groups)
    account = tally.account.with_left_out(with_reason(lost, "missing", column))
    return replace(tally, cells=without_missing(source, columns, cells, column, column, []), account=account)


def _old_decisions(policy: Policy, source: Source, columns: Columns, key: Factor, rows: Floats) -> Factor:
    """The last control as 1, 0 or None. Its values mean what the candidate's do, unless the policy names its own."""
    column = columns.control[-1]
    positive = tuple(policy.gate.incumbent_positive)
    negative = tuple(policy.gate.incumbent_negative)
    if not positive and not negative:
        positive = tuple(columns.positive.get(columns.decision or "", ()))
        negative = tuple(columns.negative.get(columns.decision or "", ()))
    elif both := set(map(answer_of, positive)) & set(map(answer_of, negative)):
        raise InputError(f"{quoted(sorted(both))} is in both incumbent_positive and incumbent_negative. Name it once.")
    as_decision = replace(columns, decision=column, positive={column: positive}, negative={column: negative})
    try:
        return as_outcome(source, as_decision, column, key, rows)
    except UnnamedValuesError as error:
        raise InputError(
            f"{error.holds} Say what the model in use means by them, in the policy under [gate]: "
            'incumbent_positive = ["VALUE"] and incumbent_negative = ["VALUE", ...]. At most one value may go unnamed. '
            "If they are scores, give --incumbent-threshold (in Python, incumbent_threshold=)."
        ) from error


def against_incumbent(question: Question, paired: Tally) -> Incumbent | None:
    """The incumbent's own measure and the change in the difference, from what `paired_tally` gave."""
    measure = question.limit.measure
    if not measure.has_incumbent:
        return None
    old_decision = paired.cells.keys[paired.columns.control[-1]]
    incumbent = replace(paired, cells=paired.cells.with_key(DECISION, old_decision))
    metrics = [metric_named(name) for name in measure.rates(question.favorable)]
    rates = [metric for metric in metrics if isinstance(metric, Rate) and _has_fixed_denominator(metric)]
    judged = measure.coverage(question, paired).judged
    own = measure_limit(question.policy, question.limit, question.by, incumbent).estimate
    if measure.needs_label and any(uneven_labels(one, question.by, judged) for one in (paired, incumbent)):
        return Incumbent(estimate=own, difference_change=Estimate(None, reason=UNEVEN_LABELS))
    if len(rates) == len(metrics) and judged.any():
        change = _paired_change(question, rates, replace(paired, cells=paired.cells.where(judged)))
    else:
        change = _unpaired_change(question, paired, incumbent)
    return Incumbent(estimate=own, difference_change=estimate(change, _UNDEFINED))


def _has_fixed_denominator(rate: Rate) -> bool:
    """Whether the same people are in a rate, whatever is decided."""
    among = rate.among.mask
    return np.array_equal(among[SELECTED.mask == 0], among[SELECTED.mask == 1])


def paired_people(paired: Tally, grouping: Grouping) -> Totals:
    """(groups, label, old decision, new decision), from what `paired_tally` gave."""
    cells = paired.cells
    label, new_decision = np.divmod(kinds(cells), 2)
    old_decision = cells.keys[paired.columns.control[-1]].numbers().astype(np.intp)
    shape = (3, 2, 2)  # The label (no, yes, unknown), the old decision and the new one.
    place = np.ravel_multi_index((label, old_decision, new_decision), shape)
    return grouping.tabulate(paired.totals, place, math.prod(shape)).reshape(-1, *shape)


def _paired_change(question: Question, rates: list[Rate], paired: Tally) -> Bounds:
    """The change in the widest gap, with an interval that gains from both models deciding on the same people."""
    grouping = Grouping.of(paired.cells, question.by)
    tables = paired_tables(rates, paired_people(paired, grouping))
    if question.reference is None:
        return gap_change(tables, question.alpha / 2)
    reference = reference_in(grouping, question.reference)
    if reference is None or grouping.size < 2:
        return Bounds(*np.full(3, np.nan))
    return gap_change(tables, question.alpha / 2, reference)


def _unpaired_change(question: Question, candidate: Tally, incumbent: Tally) -> Bounds:
    """The same where the people in a rate depend on the decision: the farthest ends of the two intervals."""
    on_difference = question.limit.model_copy(update={"min_ratio": None, "max_difference": 0})

    def widest_gap(tally: Tally) -> Bounds:
        gap = measure_limit(question.policy, on_difference, question.by, tally, checks=2).estimate
        return Bounds(*np.array([gap.value, gap.low, gap.high], dtype=float))

    new = widest_gap(candidate)
    old = widest_gap(incumbent)
    return Bounds(new.value - old.value, new.low - old.high, new.high - old.low)


def change_sentence(limit: Limit, incumbent: Incumbent) -> str:
    """The incumbent's own measure, and whether the gap is now narrower or wider."""
    change = incumbent.difference_change
    if change.value is None or change.low is None or change.high is None:
        return f"It cannot be compared with the incumbent. {change.reason}"
    before = incumbent.estimate.value
    if before is None:
        was = ""
    elif limit.bound.kind == "min_ratio":
        was = f"The incumbent's ratio is {before:.3f}. "
    elif limit.bound.kind == "min_value":
        was = f"The incumbent's lowest is {before:.3f}. "
    else:
        was = f"The incumbent's gap is {incumbent.sized(before)}. "
    now = f"{incumbent.sized(change.value)} {_way(change.value)}" if change.value else "unchanged"
    chance = ", which may be chance" if change.value and change.low < 0 < change.high else ""
    gap = "the gap between the groups' rates" if incumbent.in_points else "the gap between the groups"
    if limit.bound.kind == "min_value":
        gap = "the least shown group's shortfall"
    low, high = (f"{incumbent.sized(end).removesuffix(' points')} {_way(end)}" for end in (change.low, change.high))
    return f"{was}Against the incumbent, {gap} is {now} (from {low} to {high}){chance}."


def _way(change: float) -> str:
    return "narrower" if change < 0 else "wider"
