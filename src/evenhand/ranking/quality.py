"""The query that measures each user's lists, and sums users by group and bucket."""

import math
from collections.abc import Callable

import narwhals as nw

from evenhand.data.lazy import Frame
from evenhand.ranking.engine import bucketed, matched

_OF_LISTS = ("hit_rate", "ndcg", "recall")


def discount(rank: nw.Expr) -> nw.Expr:
    """What a place is worth: 1 / log2(1 + rank)."""
    return math.log(2) / (rank + 1).log()


def quality_query(
    k: int,
    top: Callable[[Frame], Frame],
    best: Frame | None,
    log: Frame,
    wanted: Frame | None,
    people: Frame | None,
    groups: list[str],
) -> Frame:
    """`top` keeps the first `k` places. Unless gains are graded, `best` has the ideal sum for each count of them."""
    present = log.collect_schema().names()
    log, *others = matched([frame for frame in (log, wanted, people) if frame is not None], "user")
    wanted, people = (None if frame is None else others.pop(0) for frame in (wanted, people))
    lists, own = ["user", *["request"] * ("request" in present)], groups if people is None else []
    if "request" in present:
        log = log.with_columns(nw.col("request").cast(nw.String).fill_null(""))
    added, shown, nothing = ["done", "began"] * ("completed" in present), top(log), nw.lit(None, nw.Float64)
    if added:
        shown = shown.with_columns(done=nw.col("completed"), began=_one_if(~nw.col("completed").is_null()))
    each = shown.group_by(*lists, *own).agg(nw.col("rank", *added).sum(), size=nw.len())
    # Distinct ranks from 1 cannot add up to less than this.
    each = each.with_columns(crowded=_one_if(nw.col("rank") < nw.col("size") * (nw.col("size") + 1) / 2))
    if wanted is not None or "gain" in present:
        each = _with_relevance(each, k, top, best, log, wanted, lists)
    else:
        each = each.with_columns(**dict.fromkeys(_OF_LISTS, nothing))
    if "request" in present:
        each = each.group_by("user", *own).agg(
            nw.col(*_OF_LISTS).mean(), nw.col("size", *added).sum(), nw.col("crowded").max()
        )
    # A user who is twice in the table of users shows as too many impressions.
    each = (
        each.with_columns(repeated=nw.len().over("user") - 1)
        if people is None
        else each.join(people, on="user", how="left").with_columns(repeated=nw.lit(0))
    )
    each = bucketed(each).with_columns(
        completion_rate=nw.when(nw.col("began") > 0).then(nw.col("done") / nw.col("began")) if added else nothing
    )
    known = {"judged": "ndcg", "started": "completion_rate"}
    each = each.with_columns(
        nobody=_one_if(nw.col("user").is_null()), **{name: _one_if(~nw.col(of).is_null()) for name, of in known.items()}
    )
    totals = nw.col(*_OF_LISTS, "completion_rate", *known, "crowded", "nobody", "repeated", "size").sum()
    return each.group_by(*groups, "bucket").agg(totals, n=nw.len())


def _one_if(test: nw.Expr) -> nw.Expr:
    return test.cast(nw.Int32)


def _with_relevance(
    each: Frame,
    k: int,
    top: Callable[[Frame], Frame],
    best: Frame | None,
    log: Frame,
    wanted: Frame | None,
    lists: list[str],
) -> Frame:
    owner, gain = lists if wanted is None else ["user"], nw.col("gain")
    if wanted is not None:
        log, wanted = matched([log, wanted if best is None else wanted.with_columns(gain=nw.lit(1.0))], "item")
    good = (log if wanted is None else wanted).filter(gain > 0).group_by(*owner, "item").agg(gain.max())
    if best is None:
        placed = good.with_columns(place=gain.rank("ordinal", descending=True).over(*owner))
        placed = placed.with_columns(best=nw.when(nw.col("place") <= k).then(gain * discount(nw.col("place"))))
        ideal = placed.group_by(*owner).agg(nw.col("best").sum(), wanted=nw.len())
    else:
        ideal = (
            good.group_by(*owner)
            .agg(wanted=nw.len())
            .with_columns(places=nw.col("wanted").cast(nw.Int64).clip(0, k))
            .join(best, on="places")
        )
    hits = top(log).filter(gain > 0) if wanted is None else top(log).join(good, on=["user", "item"])
    # An item that is in a list twice counts once, where it is highest.
    hits = (
        hits.group_by(*lists, "item")
        .agg(nw.col("rank").min(), gain.max())
        .with_columns(dcg=gain * discount(nw.col("rank")))
    )
    each = each.join(ideal, on=owner, how="left").join(
        hits.group_by(*lists).agg(nw.col("dcg").sum(), hits=nw.len()), on=lists, how="left"
    )
    found, judged = nw.col("hits").fill_null(0), nw.when(nw.col("wanted") > 0)
    ndcg = (nw.col("dcg").fill_null(0) / nw.col("best")).clip(0, 1)
    return each.with_columns(
        hit_rate=judged.then((found > 0).cast(nw.Float64)), ndcg=judged.then(ndcg), recall=found / nw.col("wanted")
    )
