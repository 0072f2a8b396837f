"""`evenhand.explain_change`: is a change in a ratio more than noise, and where did it come from?

For each group against the reference, five modules answer in turn:

1. `ratios`: did the ratio of their rates move by more than noise?
2. `factors`: how much of that came from base rates, and how much from error rates?
3. `scores`: did people get other scores, or other decisions at the same score?
4. `shifts`: in which segment or feature did it happen?
5. `advice`: which cause fits those answers best?
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.change.advice import with_advice
from evenhand.assess.change.explanation import Cause, Change, Explanation, ExplanationSettings, PeriodSummary
from evenhand.assess.change.factors import split_by_factor
from evenhand.assess.change.periods import Period, joined
from evenhand.assess.change.ratios import PeriodTables, RatioChange, ratio_changes
from evenhand.assess.change.scores import split_by_score, tally_with_any_scores
from evenhand.assess.change.shifts import split_by_columns
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns, Names, by_column, names_of
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.rows import load_rows
from evenhand.data.saved import saved_tallies
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tag_option import refuse_tags
from evenhand.data.tally import Tally
from evenhand.errors import InputError, listing
from evenhand.metrics.catalogue import Rate, check_favorable, metric_named
from evenhand.metrics.table import group_name
from evenhand.parts import Group
from evenhand.result import Input, check_confidence, heading, takes_words

__all__ = ["ComparedPair", "Explanation", "Period", "explain_change", "explain_periods"]

_FEW_VALUES = 12
"""A numeric feature with no more values than this is counted by value, not in deciles."""


@dataclass(frozen=True, kw_only=True)
class ComparedPair:
    """The one comparison to explain, such as the one that raised an alert."""

    by: Sequence[str]
    metric: str
    """The name of a rate."""
    group: Group
    reference: Group


@takes_words
def explain_change(
    before: Any,
    after: Any,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    segments: Names = None,
    features: Names = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Explanation:
    """Split the change in each group's ratio to the reference, between two periods.

    Parameters
    ----------
    reference : dict, optional
        The default is the group whose rate is most surely the highest over both periods.
    segments : list of str, optional
        Columns such as region or channel, by each of which the change is split into mix and rate.
    features : list of str, optional
        Columns to rank by how far they moved. Numbers are put in the first period's deciles unless `bins` has them.

    Examples
    --------
    >>> rows = {"g": list("aaaabbbb"), "y": [1, 1, 0, 0] * 2, "d": [1, 0] * 4}
    >>> before, after = (rows | {"n": [*a, 45, 5, 5, 45]} for a in ([45, 5, 5, 45], [27, 3, 7, 63]))
    >>> causes = explain_change(before, after, "g", decision="d", label="y", count="n").changes[0].causes
    >>> {name: round(part.value, 2) + 0 for name, part in causes.by_name().items()}
    {'base_rate': -0.32, 'true_positive_rate': 0.0, 'false_positive_rate': 0.0}
    """
    check_favorable(favorable)
    extras = names_of([*names_of(segments), *names_of(features)])
    edges = by_column("bins", options.get("bins"), [*names_of(groups), *extras])
    options["bins"] = {name: value for name, value in edges.items() if name not in extras}
    columns = Columns.for_job("explain", groups=groups, **options)

    # Each period is a list of saved tallies, or else an open table.
    first = saved_tallies(before) or open_table(before, columns, extras)
    second = saved_tallies(after) or open_table(after, columns, extras)
    for period in (first, second):
        if isinstance(period, list):
            refuse_tags(period[0].columns.tags, "explain")
    if extras and (isinstance(first, list) or isinstance(second, list)):
        raise InputError("Segments and features need the rows. Give the data, not tallies.")
    for name in names_of(features):
        if name not in edges:
            deciles = _deciles(first, name)
            if deciles:
                edges[name] = deciles

    def counted(name: str, source: Any) -> Period:
        tally = tally_with_any_scores(source, columns)
        by_extra = {extra: tally_of(source, _with_control(columns, extra, edges), binned=False) for extra in extras}
        return Period(name, tally, by_extra)

    earlier, later = counted("before", first), counted("after", second)
    if reference:
        _refuse_absent_reference(joined(earlier.tally, later.tally), reference)
    return explain_periods(earlier, later, names_of(segments), favorable, reference, confidence)


def _refuse_absent_reference(both: Tally, reference: Mapping[str, Any]) -> None:
    for name, value in reference_groups(both, reference).items():
        tables = PeriodTables.of(both, [name])
        if period := tables.period_without(tables.grouping.groups().index({name: value})):
            raise InputError(
                f'The reference "{value}" has nobody in the {period} period, so no ratio to it can be followed. '
                f'Check that data, or choose a value of "{name}" that both periods have.'
            )


def _not_compared(tables: PeriodTables, ratios: Sequence[RatioChange]) -> list[str]:
    """Notes that name the groups for which there is no change."""
    compared = {place for ratio in ratios for place in (ratio.group, ratio.reference)}
    by_reason: dict[str, list[str]] = {}
    for place, group in enumerate(tables.grouping.groups()):
        if place in compared or not tables.grouping.known[place]:
            continue
        if period := tables.period_without(place):
            by_reason.setdefault(f"Not compared, having nobody in the {period} period", []).append(group_name(group))
        elif ratios:
            by_reason.setdefault("Not shown, having less evidence of a change", []).append(group_name(group))
    return [f"{reason}: {listing(names, 30)}." for reason, names in by_reason.items()]


def _deciles(source: Any, name: str) -> list[float]:
    """The edges of a feature's deciles, to four figures. There are none for categories, or for a few numbers."""
    values = load_rows(source, Columns(), [name], for_model=False).features[name]
    if isinstance(values, Factor):
        return []
    known = values[~np.isnan(values)]
    if len(np.unique(known)) <= _FEW_VALUES:
        return []
    return sorted({float(f"{edge:.4g}") for edge in np.quantile(known, np.arange(1, 10) / 10)})


def _with_control(columns: Columns, name: str, edges: Mapping[str, Sequence[float]]) -> Columns:
    """The options that count people by one more column, in its ranges if it has any."""
    bins: dict[str, Sequence[float | str]] = dict(columns.all_bins)
    if name in edges:
        bins[name] = edges[name]
    checked = Columns.of(**columns.to_dict() | {"control": name, "bins": bins})
    return replace(checked, reading=columns.reading)


def explain_periods(
    before: Period,
    after: Period,
    segments: Sequence[str],
    favorable: str | None,
    reference: Mapping[str, Any] | None,
    confidence: float,
    pair: ComparedPair | None = None,
) -> Explanation:
    """`explain_change` on tallies: for every group of every attribute, or else for one `pair`."""
    alpha = check_confidence(confidence)
    if before.tally.columns.probabilities or after.tally.columns.probabilities:
        raise InputError("A change cannot be explained for groups that are known as probabilities. Audit each period.")
    both = joined(before.tally, after.tally)
    if not both.columns.decided or both.columns.task:  # A task is regression or multiclass.
        raise InputError("A change is explained in yes-or-no decisions. Give a decision, or a score with a threshold.")
    extras = {name: joined(before.extras[name], after.extras[name]) for name in after.extras}
    new_model = bool(before.versions) and not set(after.versions) <= set(before.versions)

    if pair is None:
        comparisons: list[Sequence[str]] = [[name] for name in both.columns.groups]
        metric = "favorable_rate" if favorable else "selection_rate"
        references = reference_groups(both, reference)
        only_group = None
    else:
        comparisons = [pair.by]
        metric = pair.metric
        references = {name: value for name, value in pair.reference.items() if value is not None}
        only_group = pair.group
    rate = metric_named(metric, favorable)
    assert isinstance(rate, Rate)

    changes = []
    notes = list(both.notes)
    for by in comparisons:
        tables = PeriodTables.of(both, by)
        ratios = ratio_changes(tables, rate, references, only_group, alpha, attributes=len(comparisons))
        if pair is None:
            notes += _not_compared(tables, ratios)
        for ratio in ratios:
            change = _split(both, tables, rate, ratio, extras, segments, alpha)
            changes.append(with_advice(change, alpha, new_model=new_model))
    changes.sort(key=lambda change: not change.beyond_noise)

    if not changes:
        notes.append("No two groups have people in both periods.")
    reading = describe_reading(both.columns, both.cells, both.account, favorable)
    return Explanation(
        **heading(Input(files=tuple(both.files)), notes, reading),
        settings=ExplanationSettings.of(
            both.columns,
            favorable=favorable,
            confidence=confidence,
            segments=tuple(segments),
        ),
        rows=both.rows,
        periods=(_summary(before), _summary(after)),
        changes=changes,
    )


def _split(
    both: Tally,
    tables: PeriodTables,
    rate: Rate,
    ratio: RatioChange,
    extras: Mapping[str, Tally],
    segments: Sequence[str],
    alpha: float,
) -> Change:
    """A change with all its parts, and no cause named yet."""
    group = tables.grouping.group(ratio.group)
    reference = tables.grouping.group(ratio.reference)
    by_factor = split_by_factor(tables, rate, ratio, alpha)
    by_segment, by_feature = split_by_columns(extras, segments, rate, group, reference, alpha)
    return Change(
        by=tuple(tables.grouping.keys),
        metric=rate.name,
        group=group,
        reference=reference,
        before=ratio.before,
        after=ratio.after,
        change=ratio.change,
        beyond_noise=ratio.beyond_noise,
        n=tables.sizes(ratio.group),
        n_reference=tables.sizes(ratio.reference),
        rates=ratio.rates,
        rates_reference=ratio.rates_reference,
        causes=by_factor.causes,
        error_rates=by_factor.error_rates,
        factors=by_factor.factors,
        scores=split_by_score(both, rate, group, reference, alpha),
        segments=by_segment,
        features=by_feature,
        cause=Cause.UNKNOWN,
        next_steps=(),
    )


def _summary(period: Period) -> PeriodSummary:
    ids = period.tally.people()
    return PeriodSummary(
        name=period.name, n=period.tally.n, people=ids[()] if ids else None, versions=tuple(period.versions)
    )
