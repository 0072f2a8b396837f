"""`evenhand.scan`: subgroups that fare worse, found by search, with p-values that allow for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.scan_result import Scan, ScanSettings, Side, Subgroup
from evenhand.assess.auditing.subgroup_search import SubgroupSearch, search_column
from evenhand.data.codes import with_codes_as_categories
from evenhand.data.columns import Columns, Names, edges_by_column
from evenhand.data.options import Options
from evenhand.data.rows import Rows, load_rows
from evenhand.data.tally import DECISION, LABEL
from evenhand.errors import InputError, option, plural
from evenhand.metrics.catalogue import (
    BASE_RATE,
    FN,
    FP,
    Cell,
    Rate,
    check_favorable,
    metric_named,
    needs_label,
    title_of,
)
from evenhand.metrics.gaps import estimate
from evenhand.metrics.reweighting import spans_decisions
from evenhand.metrics.table import Confusion, phrases
from evenhand.result import check_confidence, takes_words
from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.design import Totals, share_of
from evenhand.stats.tables import log_fisher_above
from evenhand.stats.two_rates import log_clustered_above

__all__ = ["Scan", "scan"]

_MOST_SUBGROUPS = 5
_MOST_SKIPPED = 5
"""How many subgroups may be set aside for not being worse than everyone else."""
_NO_LABEL = 2
_OF_AMOUNTS = ("mean_prediction", "mean_error", "mean_absolute_error", "mean_squared_error", "root_mean_squared_error")


@takes_words
def scan(
    data: Any,
    features: Names = None,
    *,
    metric: str = "error_rate",
    favorable: str | None = None,
    categorical: Names = None,
    depth: int = 3,
    min_size: int = 30,
    subgroups: int | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Scan:
    """Search combinations of conditions for subgroups that fare worse than everyone else on a rate.

    Parameters
    ----------
    features : list of str, optional
        The columns to search. The default is every column with no other part.
    metric : str
        Any rate. Worse is higher for an error and lower for the rest. A selection rate is searched in both
        directions unless `favorable` is given.
    bins : dict, optional
        Edges for numeric features, in place of their octiles.
    categorical : list of str, optional
        Numeric columns that are codes.
    depth : int
        The most conditions in a subgroup, up to 4.
    min_size : int
        The fewest people in a subgroup.
    subgroups : int
        The most subgroups to report (5). A whole number in `top` means the same.

    Examples
    --------
    >>> data = {"city": list("aabb"), "d": [1, 0, 1, 0], "y": [1] * 4, "n": [60, 40, 90, 10]}
    >>> scan(data, ["city"], decision="d", label="y", count="n").subgroups[0].where
    {'city': 'a'}
    """
    alpha = check_confidence(confidence)
    _refuse_other_tasks(options.get("task"), metric)
    rate = metric_named(metric, check_favorable(favorable))
    bins = options.pop("bins", None)
    top = options.get("top")
    if subgroups is None and isinstance(top, Real) and float(top).is_integer():
        subgroups = int(options.pop("top") or 0)
    most = _MOST_SUBGROUPS if subgroups is None else subgroups
    columns = Columns.for_job("scan", **options)
    if not isinstance(rate, Rate):
        raise InputError(f"{metric} blends several rates. Scan for one of them, such as error_rate.")
    if not columns.decided or (needs_label(rate) and columns.label is None):
        needed = "a decision and a label" if needs_label(rate) else "a decision"
        raise InputError(f"{metric} needs {needed}. Without labels, use {option('metric', 'selection_rate')}")
    if not 1 <= depth <= 4 or min_size < 1 or most < 1:
        raise InputError("depth must be from 1 to 4, and min_size and subgroups at least 1.")
    rows = load_rows(data, columns, features, categorical, for_model=False)
    rows = replace(rows, features=with_codes_as_categories(rows.features, columns, rows.notes, bins or ()))
    if not rows.features:
        raise InputError("There are no columns to search. Name some with --feature (in Python, features=).")

    kind = _kinds(rows)
    counts = rows.cells.sums["n"]
    clusters = rows.clusters
    everyone = Confusion(Totals.of_people(kind, len(Cell), share=counts, cluster=clusters).reshape(1, -1))
    overall = everyone.bounds([rate], alpha / 2)[0, 0]
    if np.isnan(overall.value):
        raise InputError(f"The {title_of(metric)} is undefined. {everyone.reason(rate, 0, phrases(columns))}")
    if spans_decisions(rate) and everyone.selective[0]:
        raise InputError(
            f"A scan cannot measure the {title_of(metric)}: who has a label depends on the decision, so the labelled "
            f"do not stand for their subgroups. Scan a rate among people with one decision, such as "
            f"{option('metric', 'positive_predictive_value')} or {option('metric', 'false_omission_rate')}"
        )

    among = (rate.among.mask[kind] > 0) & (counts > 0)
    is_hit = rate.of.mask[kind][among] > 0
    edges = edges_by_column(bins, list(rows.features))
    searched = []
    for name, feature in rows.features.items():
        column = search_column(name, feature, among, edges.get(name), min_size)
        if column.texts:
            searched.append(column)
        else:
            fewest = plural(min_size, "person", "people")
            rows.notes.append(f'"{name}" was not searched: none of its values splits off {fewest}.')
    search = SubgroupSearch(searched, counts[among] if columns.count else None, depth, min_size)
    sides = _worse_sides(rate, favorable)
    candidates = max(sum(search.candidates.values()), 1) * len(sides)
    outcomes = _Outcomes(is_hit, search.people, None if clusters is None else clusters[among])
    found = _subgroups(search, outcomes, sides, candidates, alpha, rounds=most + _MOST_SKIPPED)
    return Scan(
        **rows.opening(favorable),
        settings=ScanSettings.of(
            rows.columns,
            features=tuple(rows.features),
            metric=metric,
            favorable=favorable,
            depth=depth,
            min_size=min_size,
            confidence=confidence,
        ),
        rows=rows.input_rows,
        definition=rate.meaning.format_map(phrases(columns)),
        overall=estimate(overall),
        candidates=candidates,
        subgroups=list(islice(found, most)),
    )


def _refuse_other_tasks(task: str | None, metric: str) -> None:
    if task == "regression" or metric in _OF_AMOUNTS:
        predictions, mistake = "a regression", "each error that is too large"
    elif task == "multiclass":
        predictions, mistake = "several classes", "each wrong class"
    else:
        return
    raise InputError(
        f"A scan searches rates of yes-or-no decisions, so it cannot scan {predictions}. Add a column that marks "
        f"{mistake}, give it as the decision with no task or label, and use {option('metric', 'selection_rate')} "
        f"and {option('favorable', 'negative')}"
    )


def _kinds(rows: Rows) -> Ints:
    """Each row's place among the six kinds of person in `Cell`."""
    label: Floats | int = _NO_LABEL
    if rows.columns.label:
        label = np.nan_to_num(rows.outcome(LABEL), nan=_NO_LABEL)
    return (2 * label + rows.outcome(DECISION)).astype(np.intp)


def _worse_sides(rate: Rate, favorable: str | None) -> list[Side]:
    """Whether a higher rate is worse, or a lower one, or it may be either."""
    if rate == BASE_RATE:
        return ["higher", "lower"]
    if needs_label(rate):
        counts_errors = rate.of in FP | FN
        return ["higher"] if counts_errors else ["lower"]
    if favorable is None:
        return ["higher", "lower"]
    counts_the_favoured = rate.of == metric_named("favorable_rate", favorable).parts[0].of
    return ["lower"] if counts_the_favoured else ["higher"]


@dataclass(frozen=True)
class _Outcomes:
    """The rows that are searched."""

    is_hit: Bools
    people: Floats | None
    """The people in each row, or None for one each."""
    clusters: Ints | None

    def table(self, inside: Bools, among: Bools | None = None) -> Totals:
        """(2, 2): a subgroup and the rest of the rows `among`, by misses and hits."""
        share = self.people
        if among is not None:
            share = np.where(among, 1.0 if share is None else share, 0.0)
        return Totals.of_people(2 * ~inside + self.is_hit, 4, share=share, cluster=self.clusters).reshape(2, 2)


def _log_p_worse(table: Totals, side: Side, log_tail: float) -> float:
    """The log p-value for a subgroup faring worse than the rest, which has to hold down to `log_tail`."""
    bad, good = (table[:, 1], table[:, 0]) if side == "higher" else (table[:, 0], table[:, 1])
    if table.clusters:
        return log_clustered_above(bad, good, math.exp(log_tail))
    sizes = table.people.sum(1)
    return log_fisher_above(bad.people[0], sizes[0], bad.people[1], sizes[1])


def _subgroups(
    search: SubgroupSearch,
    outcomes: _Outcomes,
    sides: Sequence[Side],
    candidates: int,
    alpha: float,
    rounds: int,
) -> Iterator[Subgroup]:
    """The worst subgroup, then the worst among the people that it leaves, until chance could explain one."""
    is_hit = outcomes.is_hit
    is_bad = {side: is_hit if side == "higher" else ~is_hit for side in sides}
    log_alpha = math.log(alpha / len(sides))
    left = np.ones(len(is_hit), dtype=bool)
    for _ in range(rounds):
        found = [(conjunction, side) for side in sides for conjunction in search.best(is_bad[side], left)]
        if not found:
            return
        worst, side = min(found, key=lambda pair: pair[0].log_p)
        if worst.log_p > log_alpha:
            return
        inside = worst.members()
        log_tries = search.log_tries(len(worst.conditions))
        log_p = worst.log_p
        if outcomes.clusters is not None:  # The search took each row for a different person.
            against_left = _log_p_worse(outcomes.table(inside, left), side, log_alpha - log_tries)
            log_p = max(log_p, against_left + log_tries)
        left &= ~inside

        # Being worse than the people who were left is not enough: it is reported against everyone else.
        table = outcomes.table(inside)
        log_p = max(log_p, _log_p_worse(table, side, log_alpha - log_tries) + log_tries)
        if log_p > log_alpha:
            continue
        # The subgroup was picked for being extreme, so its interval holds for every candidate at once.
        rates = share_of(table[:, 1], table[:, 0], np.array([alpha / 2 / candidates, alpha / 2]))
        yield Subgroup(
            where=worst.in_words(),
            n=int(table.people[0].sum()),
            estimate=estimate(rates[0]),
            rest=estimate(rates[1]),
            direction=side,
            p_value=math.exp(log_p) * len(sides),
        )
