"""The query that measures each list, averages each user's lists, and sums users by group and bucket.

With `hits` the relevant items in a list's top k, and `wanted` all that are relevant to its user:

- hit rate is 1 if there is a hit;
- recall is `hits / wanted`;
- NDCG is the sum of `gain / log2(1 + rank)` over the hits, divided by that of the best possible list.

All three are null for a list with nothing relevant. That suits a table of relevant pairs, which says nothing of a user
who is not in it. If the log itself says what was relevant, such a list is a miss. So a log with that column also gives:

- the "logged" hit rate and NDCG, which are 0 for such a list;
- the "logged" recall, only for a list that goes on past k, since any other holds all that is relevant to it.

Wherever recall counts, "out_of_reach" is what the best possible list would lack of a recall of 1, and "capping" is what
`hits / min(k, wanted)` adds to recall. Both are 0 unless more than k items are wanted.

A user's completion rate is completed over started items.
"""

import math
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from evenhand.data.lazy import Frame
from evenhand.ranking.engine import bucketed, matched
from evenhand.ranking.ties import Ties, achieved_among_ties, is_crowded, tie_blocks

FAULTS = ("anonymous", "tied", "repeated")
"""Counts that should be zero: of users without an id, with a crowded list, and in more than one group."""
STRANGERS = {"people": "not_in_people", "relevant": "not_in_relevant"}
"""For each table of `Lists`, the column that has one id in each cell of a user who is not in that table."""

_OF_LISTS = ("hit_rate", "ndcg", "recall", "out_of_reach", "capping")
_OF_LOGGED_LISTS = ("logged_hit_rate", "logged_ndcg", "logged_recall")
_MOST_PLACES = 1_000_000


@dataclass(frozen=True)
class Lists:
    """The frames that the query reads, all in one engine."""

    log: Frame
    """It has "user", "item" and "rank", and may have "request", "gain", "completed" and the `groups`."""
    k: int
    is_cut: bool
    """Whether any list goes on past `k`."""
    groups: tuple[str, ...]
    relevant: Frame | None
    """Pairs of "user" and "item", with a "gain" unless they all count as 1."""
    people: Frame | None
    """Each "user" with their `groups`, if those are not in the log."""
    ideal_dcg: Frame | None
    """The table `ideal_dcg_by_count`, or None if gains are graded."""
    blank_is_unknown: bool = False
    """Whether a list whose every "gain" is null is left out, and is no miss."""
    ties: Ties | None = None
    """How to read crowded lists. Without it they are only counted, as "tied"."""

    @property
    def keys(self) -> list[str]:
        """The columns that tell lists apart."""
        return ["user", "request"] if self.has("request") else ["user"]

    def has(self, column: str) -> bool:
        """Whether the log has one of its optional columns."""
        return column in self.log.collect_schema().names()

    def top(self, rows: Frame) -> Frame:
        """The rows in the first `k` places."""
        return rows.filter(nw.col("rank") <= self.k) if self.is_cut else rows


def discount(rank: nw.Expr) -> nw.Expr:
    """What a place is worth: 1 / log2(1 + rank)."""
    return math.log(2) / (rank + 1).log()


def ideal_dcg_by_count(k: int) -> dict[str, np.ndarray]:
    """When all gains are 1, the "best" DCG depends only on how many "places" can be filled. That saves a sort."""
    places = np.arange(1, min(k, _MOST_PLACES) + 1)
    return {"places": places, "best": np.cumsum(1 / np.log2(1 + places))}


def quality_query(lists: Lists) -> Frame:
    """A row for each group and "bucket": the sums of a `UserTally`, the `FAULTS`, and its impressions as "size".

    With a table of people or of relevant pairs, it has its column of `STRANGERS`. With a "gain" in the log, it counts
    the "lists", and those that are "unknown".
    """
    lists = with_matched_lists(lists)
    groups_in_log = lists.groups if lists.people is None else ()
    is_logged = lists.has("gain")
    means = [*_OF_LISTS, *_OF_LOGGED_LISTS] if is_logged else list(_OF_LISTS)
    counts = ["size", "lists", "unknown"] if is_logged else ["size"]
    completions = ["done", "began"] if lists.has("completed") else []

    each_user = _each_list(lists, groups_in_log)
    if lists.has("request"):
        each_user = each_user.group_by("user", *groups_in_log).agg(
            nw.col(*means).mean(),
            nw.col(*counts, *completions).sum(),
            nw.col("tied").max(),
        )
    strangers = {}
    if lists.people is None:
        each_user = each_user.with_columns(repeated=nw.len().over("user") - 1)
    else:
        people = lists.people.with_columns(is_person=nw.lit(1))
        each_user = each_user.join(people, on="user", how="left").with_columns(repeated=nw.lit(0))
        strangers[STRANGERS["people"]] = _user_without("is_person")
    if lists.relevant is not None:
        strangers[STRANGERS["relevant"]] = _user_without("ndcg")
    completion_rate = _null()
    if completions:
        completion_rate = nw.when(nw.col("began") > 0).then(nw.col("done") / nw.col("began"))
    each_user = bucketed(each_user).with_columns(completion_rate=completion_rate)
    users = {
        "anonymous": _one_if(nw.col("user").is_null()),
        "judged": _one_if_known("ndcg"),
        "started": _one_if_known("completion_rate"),
    }
    if is_logged:
        users |= {"answered": _one_if_known("logged_ndcg"), "deep": _one_if_known("logged_recall")}
    each_user = each_user.with_columns(**users, **strangers)

    totals = [nw.col(*means, "completion_rate", *users, "tied", "repeated", *counts).sum()]
    totals += [nw.col(name).min() for name in strangers]
    return each_user.group_by(*lists.groups, "bucket").agg(*totals, n=nw.len())


def with_matched_lists(lists: Lists) -> Lists:
    """The same frames, with "user" of one type in all, and with no null "request"."""
    given = {"log": lists.log, "relevant": lists.relevant, "people": lists.people}
    present = {name: frame for name, frame in given.items() if frame is not None}
    frames = dict(zip(present, matched(list(present.values()), "user"), strict=True))
    log = frames["log"]
    if lists.has("request"):
        log = log.with_columns(nw.col("request").cast(nw.String).fill_null(""))
    return replace(lists, log=log, relevant=frames.get("relevant"), people=frames.get("people"))


def _each_list(lists: Lists, groups_in_log: tuple[str, ...]) -> Frame:
    """One row for each list, with its measures."""
    counts: dict[str, nw.Expr] = {}
    if lists.has("completed"):
        counts |= {"done": nw.col("completed"), "began": _one_if_known("completed")}
    if lists.blank_is_unknown:
        counts["answers"] = _one_if_known("gain")
    shown = lists.top(lists.log)
    if counts:
        shown = shown.with_columns(**counts)
    each_list = shown.group_by(*lists.keys, *groups_in_log).agg(nw.col("rank", *counts).sum(), size=nw.len())
    each_list = each_list.with_columns(tied=_one_if(is_crowded(nw.col("rank"), nw.col("size"))))
    if lists.has("gain"):
        return _with_logged_measures(_with_relevance(each_list, lists), lists)
    if lists.relevant is not None:
        return _with_relevance(each_list, lists)
    return each_list.with_columns(**dict.fromkeys(_OF_LISTS, _null()))


def _with_relevance(each_list: Frame, lists: Lists) -> Frame:
    """Add each list's hit rate, NDCG and recall."""
    gain = nw.col("gain")
    list_keys = lists.keys
    if lists.relevant is None:
        # The log itself says what was relevant, so each list has relevant items of its own.
        owner = list_keys
        relevant = _distinct_relevant(lists.log, owner)
        hits = lists.top(lists.log).filter(gain > 0)
    else:
        owner = ["user"]
        pairs = lists.relevant
        if "gain" not in pairs.collect_schema().names():
            pairs = pairs.with_columns(gain=nw.lit(1.0))
        log, pairs = matched([lists.log, pairs], "item")
        relevant = _distinct_relevant(pairs, owner)
        hits = lists.top(log).join(relevant, on=["user", "item"])

    # An item that is in a list twice counts once, where it is highest.
    hits = hits.group_by(*list_keys, "item").agg(nw.col("rank").min(), gain.max())
    each_list = each_list.join(_ideal(relevant, owner, lists), on=owner, how="left")
    each_list = each_list.join(_achieved(hits, lists), on=list_keys, how="left")
    ndcg = (nw.col("dcg").fill_null(0) / nw.col("best")).clip(0, 1)
    if_judged = nw.when(nw.col("wanted") > 0)
    recall = nw.col("hits").fill_null(0) / nw.col("wanted")
    ceiling = (lists.k / nw.col("wanted").cast(nw.Float64)).clip(0, 1)
    return each_list.with_columns(
        hit_rate=if_judged.then(nw.col("found").fill_null(0)),
        ndcg=if_judged.then(ndcg),
        recall=recall,
        out_of_reach=if_judged.then(1 - ceiling),
        capping=if_judged.then(recall / ceiling - recall),
    )


def _achieved(hits: Frame, lists: Lists) -> Frame:
    """For each list with a hit: its "dcg", its "hits", and 1 as "found"."""
    hits = hits.with_columns(discount=discount(nw.col("rank")))
    if lists.ties is not None:
        blocks = tie_blocks(lists.top(lists.log), lists.keys, merges_repeats=lists.ties.merges_repeats)
        return achieved_among_ties(hits, blocks, lists.keys, lists.k, lists.ties)
    hits = hits.with_columns(dcg=nw.col("gain") * nw.col("discount"))
    achieved = hits.group_by(*lists.keys).agg(nw.col("dcg").sum(), hits=nw.len())
    return achieved.with_columns(found=_one_if(nw.col("hits") > 0).cast(nw.Float64))


def _with_logged_measures(each_list: Frame, lists: Lists) -> Frame:
    """Add the measures in which a list with nothing relevant is a miss."""
    recall = out_of_reach = capping = _null()
    if lists.is_cut:
        longer = lists.log.filter(nw.col("rank") > lists.k).group_by(*lists.keys).agg(beyond=nw.len())
        each_list = each_list.join(longer, on=lists.keys, how="left")
        if_longer = nw.when(nw.col("beyond") > 0)
        recall, out_of_reach, capping = (if_longer.then(name) for name in ("recall", "out_of_reach", "capping"))
    is_known = nw.col("answers" if lists.blank_is_unknown else "size") > 0
    return each_list.with_columns(
        logged_hit_rate=nw.when(is_known).then(nw.col("hit_rate").fill_null(0)),
        logged_ndcg=nw.when(is_known).then(nw.col("ndcg").fill_null(0)),
        logged_recall=recall,
        out_of_reach=out_of_reach,
        capping=capping,
        lists=nw.lit(1),
        unknown=_one_if(~is_known),
    )


def _user_without(column: str) -> nw.Expr:
    return nw.when(nw.col(column).is_null()).then(nw.col("user"))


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
