"""Groups compared within strata, where a pooled gap may shrink or turn round."""

from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.data.tally import DECISION, Tally
from evenhand.errors import InputError
from evenhand.metrics.gaps import Measured, estimate, worst_of
from evenhand.metrics.table import Grouping, by_name, group_name
from evenhand.parts import Json, finite
from evenhand.stats.rates import rate_bounds
from evenhand.stats.strata import mantel_haenszel

_MOST_CELLS = 2_000_000


def within_strata(
    tally: Tally, by: Sequence[str], favorable: str | None, reference: Mapping[str, str], alpha: float
) -> Json:
    """The selection rate, or the favourable rate, of each group in each stratum, and pooled over strata."""
    grouping, strata = (Grouping.of(tally.cells, names) for names in (by, tally.columns.control))
    if grouping.size * strata.size > _MOST_CELLS:
        raise InputError(
            f"{strata.size:,} strata of {grouping.size:,} groups is over the limit of {_MOST_CELLS:,} cells. Use "
            f"coarser controls."
        )
    missed = tally.cells.keys[DECISION].flags(lambda decision: decision == (favorable == "negative"))
    n, w, w2 = (
        grouping.totals(tally.cells.sums[name], 2 * strata.index + missed, 2 * strata.size)
        .reshape(grouping.size, -1, 2)
        .transpose(1, 0, 2)
        for name in ("n", "w", "w2")
    )
    weighted, metric = tally.columns.weight is not None, "favorable_rate" if favorable else "selection_rate"
    measured = Measured.of(
        grouping,
        [metric] * strata.size,
        lambda tail: rate_bounds(w[..., 0], w[..., 1], tail, (w2[..., 0], w2[..., 1]) if weighted else None),
        alpha,
        lambda *_: "The group has nobody in this stratum.",
    )
    groups, names = grouping.groups(), strata.groups()
    jointly = measured.stricter(strata.size)
    gaps = {i: gap for i in range(strata.size) if (gap := jointly.gap(i)).difference.value is not None}
    widest = max(gaps, key=lambda i: gaps[i].difference.value or 0, default=0)
    parity = worst_of(list(gaps.values()) or [jointly.gap(0)]).to_dict() | {"stratum": names[widest] if gaps else None}
    base = grouping.reference(reference, n.sum((0, 2)))
    pairs = []
    for i in np.flatnonzero(grouping.known).tolist():
        if i != base:
            tables, squares = w[:, [i, base]], w2[:, [i, base]] if weighted else None
            pairs.append({"group": groups[i], "reference": groups[base], **_pooled(tables, squares, alpha)})
    return {
        "by": list(by),
        "control": list(tally.columns.control),
        "metric": metric,
        "conditional_parity": parity,
        "pairs": pairs,
        "warnings": [_warning(pair, tally.columns.control) for pair in pairs if pair["reversed"]],
        "within": [
            {
                "stratum": stratum,
                "difference": measured.gap(s).difference.to_dict(),
                "ratio": measured.gap(s).ratio.to_dict(),
                "groups": [
                    {
                        "group": dict(groups[g]),
                        "n": int(n[s, g].sum()),
                        "metrics": {metric: measured.estimate(s, g).to_dict()},
                    }
                    for g in np.flatnonzero(n[s].sum(1)).tolist()
                ],
            }
            for s, stratum in enumerate(names)
        ],
    }


def _pooled(tables: np.ndarray, squares: np.ndarray | None, alpha: float) -> Json:
    within = mantel_haenszel(tables, alpha / 2, squares)
    crude = mantel_haenszel(
        tables.sum(0, keepdims=True), alpha / 2, None if squares is None else squares.sum(0, keepdims=True)
    )
    reason = "It needs strata that hold both groups, and both decisions in each group."
    clear = crude.difference.low > 0 or crude.difference.high < 0
    return {
        "crude_odds_ratio": estimate(crude.odds_ratio, reason).to_dict(),
        "crude_difference": estimate(crude.difference, reason).to_dict(),
        "mantel_haenszel_odds_ratio": estimate(within.odds_ratio, reason).to_dict(),
        "mantel_haenszel_difference": estimate(within.difference, reason).to_dict(),
        "chi_square": finite(within.chi_square),
        "p_value": finite(within.p_value),
        "breslow_day_p_value": finite(within.breslow_day_p_value),
        "reversed": bool(clear and crude.difference.value * within.difference.value < 0),
    }


def _warning(pair: Json, control: Sequence[str]) -> str:
    crude, within = pair["crude_difference"], pair["mantel_haenszel_difference"]
    sides = ["lower", "higher"] if crude["value"] < 0 else ["higher", "lower"]
    doubt = ", which is within noise" if within["low"] <= 0 <= within["high"] else ""
    return (
        f"Pooling reverses the direction. Overall, the rate for {group_name(pair['group'])} is "
        f"{100 * abs(crude['value']):.1f} "
        f"points {sides[0]} than for {group_name(pair['reference'])}. Within the same {by_name(control)} it is "
        f"{100 * abs(within['value']):.1f} points {sides[1]}{doubt}. The pooled gap comes from how the groups are "
        f"spread over {by_name(control)}."
    )
