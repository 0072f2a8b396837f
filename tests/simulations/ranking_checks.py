"""Logs and candidates with a known truth, and the coverage of the intervals on them."""

import numpy as np

from evenhand import ranking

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
