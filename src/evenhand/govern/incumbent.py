"""A candidate beside the model in use, on the same rows."""

from dataclasses import replace

import numpy as np

from evenhand.data.account import with_reason
from evenhand.data.cells import Factor
from evenhand.data.columns import bin_names
from evenhand.data.counting import tally_of
from evenhand.data.interpreting import turned_round, without_missing
from evenhand.data.outcomes import as_outcome
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, Tally
from evenhand.errors import InputError
from evenhand.govern.judging import By, coverage, read_tally
from evenhand.govern.policy import Limit, Policy
from evenhand.metrics.catalogue import SELECTED, Rate, metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.paired import paired_tables
from evenhand.metrics.table import Grouping, kinds
from evenhand.parts import Json
from evenhand.stats.bounds import Bounds
from evenhand.stats.paired import gap_change


def paired_tally(policy: Policy, source: Source, column: str, threshold: float | None) -> Tally:
    """The candidate's tally, whose last control is the incumbent's decision as 0 or 1."""
    columns = policy.columns.with_reading(totals="keep")  # The candidate's own count has judged them.
    if columns.task or not columns.decided:
        raise InputError("An incumbent is compared on yes-or-no decisions, which this policy does not have.")
    columns = replace(
        columns,
        control=(*columns.control, column),
        bins={**columns.bins, **({} if threshold is None else {column: (threshold,)})},
    )
    tally = tally_of(source, columns, binned=False)
    key = tally.cells.keys[column]
    if threshold is None:
        like = {side: {column: getattr(columns, side).get(columns.decision, ())} for side in ("positive", "negative")}
        key = as_outcome(
            source,
            replace(columns, decision=column, positive=like["positive"], negative=like["negative"]),
            column,
            key,
            tally.cells.sums["rows"],
        )
    else:
        sides = {name: side for side, name in enumerate(bin_names([threshold]))}
        key = Factor(key.codes, [sides.get(level) for level in key.levels])
        if columns.score_direction == "opposite":
            key = turned_round(key)
    cells = tally.cells.with_key(column, key)
    lost = cells.where(key.flags(lambda level: level is None)).rollup(columns.groups)
    account = tally.account.with_left_out(with_reason(lost, "missing", column))
    return replace(tally, cells=without_missing(source, columns, cells, column, column, []), account=account)


def against_incumbent(policy: Policy, limit: Limit, by: By, tally: Tally) -> Json | None:
    """The incumbent's own measure and the change in the difference."""
    if limit.measure.kind != "rates":
        return None
    old = tally.cells.keys[tally.columns.control[-1]]
    earlier = replace(tally, cells=tally.cells.with_key(DECISION, old))
    before = read_tally(policy, limit, by, earlier, 1).estimate
    metrics = [metric_named(name) for name in limit.measure.rates(policy.data.favorable)]
    rates = [
        m
        for m in metrics
        if isinstance(m, Rate) and np.array_equal(*(m.among.mask[SELECTED.mask == side] for side in (0, 1)))
    ]
    found: Json = {"estimate": before.to_dict()}
    if len(rates) == len(metrics) and (keep := coverage(policy, tally.cells, by)[0]).any():
        cells = tally.cells.where(keep)
        kind, grouping = kinds(cells), Grouping.of(cells, by)
        place = kind // 2 * 4 + 2 * old.numbers()[keep].astype(np.intp) + kind % 2
        w, w2 = (
            paired_tables(rates, grouping.totals(cells.sums[name], place, 12).reshape(-1, 3, 2, 2))
            for name in ("w", "w2")
        )
        found["difference_change"] = estimate(
            gap_change(w, w2, (1 - policy.gate.confidence) / 2), "A rate is undefined for some group."
        ).to_dict()
    else:  # The people in the rate depend on the decision, so take the two intervals' farthest ends.
        gaps = (
            read_tally(policy, limit.model_copy(update={"min_ratio": None, "max_difference": 0}), by, one, 2).estimate
            for one in (tally, earlier)
        )
        new, was = (np.array([gap.value, gap.low, gap.high], dtype=float) for gap in gaps)
        found["difference_change"] = estimate(
            Bounds(*(new - was[[0, 2, 1]])), "A rate is undefined for some group."
        ).to_dict()
    return found


def change_sentence(limit: Limit, before: float | None, change: Json) -> str:
    """The incumbent's own measure, and whether the gap is now narrower or wider."""

    def sized(value: float) -> str:
        return f"{abs(100 * value):.1f} {'narrower' if value < 0 else 'wider'}"

    was = ""
    if before is not None:
        own = f"ratio is {before:.3f}" if limit.bound[0] == "min_ratio" else f"gap is {100 * before:.1f} points"
        was = f"The incumbent's {own}. "
    now = sized(change["value"]).replace(" ", " points ") if change["value"] else "unchanged"
    chance = ", which may be chance" * (change["low"] < 0 < change["high"] and change["value"] != 0)
    return (
        f"{was}Against the incumbent, the gap between the groups' rates is {now} "
        f"(from {sized(change['low'])} to {sized(change['high'])}){chance}."
    )
