"""Items that share a rank, as SQL's RANK() gives them: two at rank 2 hold places 2 and 3 between them.

A list is crowded if it has more items than its ranks can hold. Its tied items are then taken in every order alike, and
each measure is its mean over those orders. In any other list, ranks count as given.
"""

from dataclasses import dataclass

import narwhals as nw

from evenhand.data.lazy import Frame

_TINY = 1e-300
"""Stands for a chance of zero, which has no logarithm."""


@dataclass(frozen=True)
class Ties:
    """How the crowded lists of a log are to be read."""

    merges_repeats: bool
    """Whether an item that is at one rank of a list twice is a repeated row."""
    worth_of_places: Frame
    """For each number of "places" from the top, the sum of their discounts as "best"."""


def is_crowded(sum_of_ranks: nw.Expr, size: nw.Expr) -> nw.Expr:
    """Whether a list's ranks add up to less than distinct ranks could."""
    return sum_of_ranks < size * (size + 1) / 2


def tie_blocks(shown: Frame, list_keys: list[str], *, merges_repeats: bool) -> Frame:
    """Each "rank" of each crowded list, with the items that have it, "ties", and those that are "above" it."""
    rows = shown.select(*list_keys, "rank", "item")
    blocks = (rows.unique() if merges_repeats else rows).group_by(*list_keys, "rank").agg(ties=nw.len())
    ties = nw.col("ties")
    blocks = blocks.with_columns(ties.cast(nw.Float64)).with_columns(ranks=ties * nw.col("rank"))
    blocks = blocks.with_columns(
        ranks=nw.col("ranks").sum().over(*list_keys),
        size=ties.sum().over(*list_keys),
        above=ties.cum_sum().over(*list_keys, order_by="rank") - ties,
    )
    return blocks.filter(is_crowded(nw.col("ranks"), nw.col("size"))).drop("ranks", "size")


def achieved_among_ties(hits: Frame, blocks: Frame, list_keys: list[str], k: int, ties: Ties) -> Frame:
    """For each list with a hit: its expected "dcg" and "hits", and the chance that it has any, "found".

    `hits` has each relevant item's "rank", its "gain", and the "discount" of that rank. If m of a tie's t places are in
    the top k, each of its items is there with chance m / t, and h of them all miss with chance C(t - m, h) / C(t, h).
    """
    rank, tied, inside = nw.col("rank"), nw.col("ties"), nw.col("inside")
    hits = hits.join(blocks, on=[*list_keys, "rank"], how="left").with_columns(tied.fill_null(1.0))
    hits = hits.with_columns(inside=nw.min_horizontal(tied, k + 1 - rank))
    hits = hits.with_columns(first=rank.cast(nw.Int64), last=(rank + inside - 1).cast(nw.Int64))
    for end in ("first", "last"):
        hits = hits.join(ties.worth_of_places.rename({"places": end, "best": f"to_{end}"}), on=end)
    worth_of_tie = nw.col("to_last") - nw.col("to_first") + nw.col("discount")

    earlier_hits = rank.rank("ordinal").over(*list_keys, "first") - 1
    hits = hits.with_columns(left=tied - earlier_hits)
    misses_too = ((nw.col("left") - inside) / nw.col("left")).clip(_TINY, 1)
    hits = hits.with_columns(dcg=nw.col("gain") * worth_of_tie / tied, hits=inside / tied, log_miss=misses_too.log())
    achieved = hits.group_by(*list_keys).agg(nw.col("dcg", "hits", "log_miss").sum())
    return achieved.with_columns(found=1 - nw.col("log_miss").clip(-700, 0).exp()).drop("log_miss")
