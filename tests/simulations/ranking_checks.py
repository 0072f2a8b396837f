"""Logs and candidates with a known truth, and the coverage of the intervals on them."""

import numpy as np

from evenhand import ranking
from evenhand.data.account import Account
from evenhand.data.cells import Factor
from evenhand.data.columns import Columns
from evenhand.govern.lost_users import surely_shrunk
from evenhand.metrics.table import Grouping
from evenhand.ranking.tallies import CreatorTally
from evenhand.stats.paired_clusters import ClusteredShares, largest_change, share_change

ITEMS = {"item": np.arange(20), "kind": np.repeat(["star", "new"], 10)}


def heavy_log(rng, users=300, heavy=4):
    """Lists of five, from users with tastes of their own. A few have 150 lists, and the rest one or two.

    Over the population, new items have 30% of impressions, and a list has a hit with chance 0.5.
    """
    lists = np.where(np.arange(users) < heavy, 150, rng.integers(1, 3, users))
    user = np.repeat(np.arange(users), lists)
    new = rng.random((len(user), 5)) < rng.beta(1.5, 3.5, users)[user, None]
    hit = (rng.random(len(user)) < rng.beta(2, 2, users)[user])[:, None]
    shown = np.column_stack([np.arange(5) + 10 * new, np.full(len(user), 9)])
    wanted = np.where(hit, np.arange(6) == 0, np.arange(6) == 5)
    ids = rng.permutation(10**6)[:users][user]
    return {
        "user": np.repeat(ids, 6),
        "request": np.repeat(np.arange(len(user)), 6),
        "item": shown.ravel(),
        "rank": np.tile(np.arange(1, 7), len(user)),
        "good": wanted.ravel().astype(int),
        "side": np.repeat(user % 10 == 0, 6).astype(int),
    }


def coverage(runs, **design):
    """How often the intervals hold the true exposure ratio, the hit rate of a tenth of the users, and its zero gap."""
    rng, held = np.random.default_rng(0), []
    for _ in range(runs):
        found = ranking.audit(
            heavy_log(rng, **design),
            k=5,
            request="request",
            items=ITEMS,
            item_groups="kind",
            user_groups="side",
            relevant="good",
        )
        pairs = (
            (found.creators[0].metrics["exposure_ratio"], 0.6),
            (found.users[1].metrics["hit_rate"], 0.5),
            (found.gaps[0].difference, 0),
        )
        held.append([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
    return np.mean(held, axis=0)


def candidates(users, width, seed=0):
    """Scores in which the second and third of three groups are worth less, and more so to the second kind of user."""
    rng = np.random.default_rng(seed)
    groups, kinds = rng.integers(0, 3, (users, width)), rng.integers(0, 2, users)
    return rng.random((users, width)) * (1 - 0.15 * groups * (1 + 0.5 * kinds[:, None])), groups, kinds


# The same figures without intervals or checks. Coverage and Gini need the exposure of each item.


def paired_coverage(runs, sizes=(200, 600), shift=0.03, redrawn=0.2, same_users=True):
    """Two rankers' hit rates, simulated by bucket. The second redraws some users' lists, with other chances.

    Returns how often the intervals hold the change in the first group and in the widest gap, and the mean width of
    the second over that of an interval that does not pair users.
    """
    rng = np.random.default_rng(0)
    before = np.linspace(0.6, 0.65, len(sizes))
    after = before - shift * (np.arange(len(sizes)) == 0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    high, low = np.nonzero(~np.eye(len(sizes), dtype=bool))

    def shares(hits, buckets):
        cell = group * 512 + buckets
        part, whole = (np.bincount(cell, one, len(sizes) * 512).reshape(-1, 512) for one in (hits, np.ones(len(hits))))
        return ClusteredShares.of(part, whole, unseen=1 / np.array(sizes))

    found = []
    for _ in range(runs):
        buckets, others = rng.integers(0, 512, (2, len(group)))
        first = rng.random(len(group)) < before[group]
        anew = rng.random(len(group)) < (before + (after - before) / redrawn)[group]
        second = np.where(rng.random(len(group)) < redrawn, anew, first)
        old, new = shares(first, buckets), shares(second, buckets if same_users else others)
        own, gap = share_change(old, new, 0.025)[0], largest_change(old, new, high, low, 0.025)
        unpaired = largest_change(old, shares(second, others), high, low, 0.025)
        truth = np.ptp(after) - np.ptp(before)
        width = (gap.high - gap.low) / (unpaired.high - unpaired.low)
        found.append([own.low <= -shift <= own.high, gap.low <= truth <= gap.high, width])
    return np.mean(found, axis=0)


def paired_exposure_coverage(runs, users=300, heavy=4):
    """How often the interval holds the fall in the lowest ratio, 0.06, when a ranker drops a tenth of new items."""
    rng = np.random.default_rng(0)
    impressions = np.where(np.arange(users) < heavy, 750, 10)

    def shares(new, buckets):
        shown = np.concatenate([new, impressions - new]).astype(float)
        sums = {"n": shown, "discounted": shown, "items": np.ones(2 * users), "merit": np.ones(2 * users)}
        kinds = {"kind": Factor(np.repeat([0, 1], users), ["new", "star"])}
        tally = CreatorTally.of(Columns(groups=("kind",)), kinds, np.tile(buckets, 2), sums, (), (), Account())
        return tally.shares("exposure_ratio", Grouping.of(tally.cells, ["kind"])).with_zero()

    held = []
    for _ in range(runs):
        buckets = rng.integers(0, 512, users)
        before = rng.binomial(impressions, rng.beta(1.5, 3.5, users))
        after = rng.binomial(before, rng.beta(9, 1, users))
        change = largest_change(shares(before, buckets), shares(after, buckets), np.array([2, 2]), np.arange(2), 0.025)
        held.append(change.low <= 0.06 <= change.high)
    return np.mean(held)


def lost_user_alarms(runs, sizes, kept, same_users=True):
    """How often a group seems to have shrunk, if a second log has a share of each one's users, or as many others."""
    rng = np.random.default_rng(0)
    per_bucket = np.broadcast_to(np.array(sizes)[:, None] / 512, (len(sizes), 512))
    kept = np.array(kept)[:, None]
    alarms = []
    for _ in range(runs):
        before = rng.poisson(per_bucket)
        before[before.sum(1) == 0, 0] = 1
        after = rng.binomial(before, kept) if same_users else rng.poisson(per_bucket * kept)
        alarms.append(surely_shrunk(before.astype(float), after.astype(float), 0.05, 0.025 / len(sizes)).any())
    return np.mean(alarms)
