"""The query that measures each list, averages each user's lists, and sums users by group and bucket.

With `hits` the relevant items in a list's top k, and `wanted` all that are relevant to its user:

- hit rate is 1 if there is a hit;
- recall is `hits / wanted`;
- NDCG is the sum of `gain / log2(1 + rank)` over the hits, divided by that of the best possible list.

All three are null for a list with nothing relevant. A user's completion rate is completed over started items.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from evenhand.data.lazy import Frame
from evenhand.ranking.engine import bucketed, matched

FAULTS = ("anonymous", "tied", "repeated")
"""Counts that should be zero: of users without an id, with tied ranks in a list, and in more than one group."""

_OF_LISTS = ("hit_rate", "ndcg", "recall")
_MOST_PLACES = 1_000_000


@dataclass(frozen=True)
class Lists:
    """The frames that the query reads, all in one engine."""

    log: Frame
    """It has "user", "item" and "rank", and may have "request", "gain", "completed" and the `groups`."""
    k: int
    top: Callable[[Frame], Frame]
    """Keeps the first `k` places."""
    groups: tuple[str, ...]
    relevant: Frame | None
    """Pairs of "user" and "item", with a "gain" if they are graded."""
    people: Frame | None
    """Each "user" with their `groups`, if those are not in the log."""
    ideal_dcg: Frame | None
    """The table `ideal_dcg_by_count`, or None if gains are graded."""


def discount(rank: nw.Expr) -> nw.Expr:
    """What a place is worth: 1 / log2(1 + rank)."""
    return math.log(2) / (rank + 1).log()


def ideal_dcg_by_count(k: int) -> dict[str, np.ndarray]:
    """When all gains are 1, the "best" DCG depends only on how many "places" can be filled. That saves a sort."""
    places = np.arange(1, min(k, _MOST_PLACES) + 1)
    return {"places": places, "best": np.cumsum(1 / np.log2(1 + places))}


def quality_query(lists: Lists) -> Frame:
    """A row for each group and "bucket": the sums of a `UserTally`, the `FAULTS`, and its impressions as "size"."""
    columns = lists.log.collect_schema().names()
    has_requests = "request" in columns
    has_completion = "completed" in columns
    lists = _with_matched_users(lists)
    list_keys = ["user"]
    if has_requests:
        list_keys.append("request")
        lists = replace(lists, log=lists.log.with_columns(nw.col("request").cast(nw.String).fill_null("")))
    groups_in_log = lists.groups if lists.people is None else ()

    # One row for each list.
    shown = lists.top(lists.log)
    completions = []
    if has_completion:
        completions = ["done", "began"]
        shown = shown.with_columns(done=nw.col("completed"), began=_one_if_known("completed"))
    each_list = shown.group_by(*list_keys, *groups_in_log).agg(nw.col("rank", *completions).sum(), size=nw.len())
    least_sum_of_distinct_ranks = nw.col("size") * (nw.col("size") + 1) / 2
    each_list = each_list.with_columns(tied=_one_if(nw.col("rank") < least_sum_of_distinct_ranks))
    if lists.relevant is not None or "gain" in columns:
        each_list = _with_relevance(each_list, lists, list_keys)
    else:
        each_list = each_list.with_columns(**dict.fromkeys(_OF_LISTS, _null()))

    # One row for each user.
    each_user = each_list
    if has_requests:
        each_user = each_list.group_by("user", *groups_in_log).agg(
            nw.col(*_OF_LISTS).mean(),
            nw.col("size", *completions).sum(),
            nw.col("tied").max(),
        )
    if lists.people is None:
        each_user = each_user.with_columns(repeated=nw.len().over("user") - 1)
    else:
        each_user = each_user.join(lists.people, on="user", how="left").with_columns(repeated=nw.lit(0))
    completion_rate = _null()
    if has_completion:
        completion_rate = nw.when(nw.col("began") > 0).then(nw.col("done") / nw.col("began"))
    each_user = bucketed(each_user).with_columns(completion_rate=completion_rate)
    each_user = each_user.with_columns(
        anonymous=_one_if(nw.col("user").is_null()),
        judged=_one_if_known("ndcg"),
        started=_one_if_known("completion_rate"),
    )

    totals = nw.col(*_OF_LISTS, "completion_rate", "judged", "started", *FAULTS, "size").sum()
    return each_user.group_by(*lists.groups, "bucket").agg(totals, n=nw.len())


def _with_matched_users(lists: Lists) -> Lists:
    """The same frames, with "user" of one type in all."""
    given = {"log": lists.log, "relevant": lists.relevant, "people": lists.people}
    present = {name: frame for name, frame in given.items() if frame is not None}
    frames = dict(zip(present, matched(list(present.values()), "user"), strict=True))
    return replace(lists, log=frames["log"], relevant=frames.get("relevant"), people=frames.get("people"))


def _with_relevance(each_list: Frame, lists: Lists, list_keys: list[str]) -> Frame:
    """Add each list's hit rate, NDCG and recall."""
    gain = nw.col("gain")
    if lists.relevant is None:
        # The log itself says what was relevant, so each list has relevant items of its own.
        owner = list_keys
        relevant = _distinct_relevant(lists.log, owner)
        hits = lists.top(lists.log).filter(gain > 0)
    else:
        owner = ["user"]
        pairs = lists.relevant
        if lists.ideal_dcg is not None:
            pairs = pairs.with_columns(gain=nw.lit(1.0))
        log, pairs = matched([lists.log, pairs], "item")
        relevant = _distinct_relevant(pairs, owner)
        hits = lists.top(log).join(relevant, on=["user", "item"])

    # An item that is in a list twice counts once, where it is highest.
    hits = hits.group_by(*list_keys, "item").agg(nw.col("rank").min(), gain.max())
    hits = hits.with_columns(dcg=gain * discount(nw.col("rank")))
    achieved = hits.group_by(*list_keys).agg(nw.col("dcg").sum(), hits=nw.len())

    each_list = each_list.join(_ideal(relevant, owner, lists), on=owner, how="left")
    each_list = each_list.join(achieved, on=list_keys, how="left")
    hit_count = nw.col("hits").fill_null(0)
    ndcg = (nw.col("dcg").fill_null(0) / nw.col("best")).clip(0, 1)
    if_judged = nw.when(nw.col("wanted") > 0)
    return each_list.with_columns(
        hit_rate=if_judged.then((hit_count > 0).cast(nw.Float64)),
        ndcg=if_judged.then(ndcg),
        recall=hit_count / nw.col("wanted"),
    )


def _distinct_relevant(rows: Frame, owner: list[str]) -> Frame:
    """Each owner's relevant items, once each, with their greatest gain."""
    return rows.filter(nw.col("gain") > 0).group_by(*owner, "item").agg(nw.col("gain").max())


def _ideal(relevant: Frame, owner: list[str], lists: Lists) -> Frame:
    """For each owner: how many items are relevant, "wanted", and the DCG of the "best" list of them."""
    if lists.ideal_dcg is not None:
        counted = relevant.group_by(*owner).agg(wanted=nw.len())
        counted = counted.with_columns(places=nw.col("wanted").cast(nw.Int64).clip(0, lists.k))
        return counted.join(lists.ideal_dcg, on="places")
    gain = nw.col("gain")
    place = nw.col("place")
    placed = relevant.with_columns(place=gain.rank("ordinal", descending=True).over(*owner))
    placed = placed.with_columns(best=nw.when(place <= lists.k).then(gain * discount(place)))
    return placed.group_by(*owner).agg(nw.col("best").sum(), wanted=nw.len())


def _one_if(test: nw.Expr) -> nw.Expr:
    return test.cast(nw.Int32)


def _one_if_known(column: str) -> nw.Expr:
    return _one_if(~nw.col(column).is_null())


def _null() -> nw.Expr:
    return nw.lit(None, nw.Float64)
