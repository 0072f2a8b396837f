"""Metrics of ranked lists, on tallies whose cells keep buckets of users apart."""

import numpy as np

from evenhand.assess.auditing.panel import Entry, Panel
from evenhand.data.tally import BUCKET, Tally
from evenhand.metrics.table import Grouping
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bools, Bounds, Floats
from evenhand.stats.clusters import share_bounds

_QUALITY = {
    "hit_rate": ("judged", "the share of lists with a relevant item in the top k"),
    "ndcg": ("judged", "how near the top the relevant items are, from 0 to 1 for the best order (NDCG)"),
    "recall": ("judged", "the share of a user's relevant items that are in the top k"),
    "completion_rate": ("started", "the share of started items that a user completes"),
}
_EXPOSURE = {
    "exposure_ratio": ("n", "items", "the group's share of impressions over its share of the catalogue"),
    "discounted_exposure_ratio": (
        "discounted",
        "items",
        "the same, with each impression weighted by 1 / log2(1 + rank)",
    ),
    "exposure_to_merit_ratio": (
        "discounted",
        "merit",
        "the group's share of discounted exposure over its share of merit",
    ),
}


def _by_bucket(tally: Tally, grouping: Grouping, name: str) -> Floats:
    buckets = tally.cells.keys[BUCKET]
    return grouping.totals(tally.cells.sums[name], buckets.codes, len(buckets.levels))


def users_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Means over users, each of whom counts once."""

    def entry(name: str, among: str, meaning: str) -> Entry:
        part, whole = (_by_bucket(tally, grouping, key) for key in (name, among))
        reason = f"Nobody in the group has {'a relevant item' if among == 'judged' else 'started an item'}."
        return Entry(
            lambda tail: share_bounds(part, whole, whole, tail), meaning, reason, share=name != "ndcg", headline=True
        )

    return Panel.of("users", grouping, {name: entry(name, *about) for name, about in _QUALITY.items()}, alpha)


def creators_panel(tally: Tally, grouping: Grouping, alpha: float) -> Panel:
    """Exposure against what each group is due. Groups share the impressions, so use `lowest`, not the panel's gaps."""

    def entry(shown: str, due: str, meaning: str) -> Entry:
        part, owed = _by_bucket(tally, grouping, shown), grouping.totals(tally.cells.sums[due])
        whole, scale = (
            np.broadcast_to(part.sum(0), part.shape),
            np.divide(owed.sum(), owed, out=np.full(len(owed), np.nan), where=owed > 0),
        )

        def bounds(tail: float | Floats) -> Bounds:
            return share_bounds(part, whole, np.ones(1), tail).map(lambda share: share * scale)

        return Entry(bounds, meaning, f"The group has no {due}.")

    return Panel.of("creators", grouping, {name: entry(*about) for name, about in _EXPOSURE.items()}, alpha)


def lowest(panel: Panel, metric: str, checks: int = 1, among: Bools | None = None) -> tuple[Estimate, int]:
    """The least value of any known group, and that group. Only its upper bound needs a correction."""
    measured, row = panel.measured, list(panel.entries).index(metric)
    counted = np.where(measured.grouping.known if among is None else among, 1, np.nan)
    each = measured.each[row].map(lambda values: values * counted)
    if np.isnan(each.value).all():
        return Estimate(None, reason=panel.entries[metric].reason), 0
    strict = measured.bounds(measured.alpha / 2 / checks / len(each.value))[row]
    return Estimate.of(np.nanmin(each.value), np.nanmin(each.low), np.nanmin(strict.high * counted)), int(
        np.nanargmin(each.value)
    )
