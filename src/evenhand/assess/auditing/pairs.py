"""Pairs across groups: what happened to the same id in one group and in another."""

from collections.abc import Mapping

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.census import ATTRIBUTE
from evenhand.data.hashing import BUCKETS
from evenhand.data.pairing import FIRST, OUTCOMES, SECOND, WHOLE, swapped
from evenhand.data.tally import BUCKET, Tally
from evenhand.data.values import fold
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate, Part
from evenhand.stats.bounds import Floats
from evenhand.stats.clustering import Clustering
from evenhand.stats.design import Totals, share_of
from evenhand.stats.means import POWERS, mean_bounds
from evenhand.stats.paired import rate_change


class Flips(Part, frozen=True, kw_only=True):
    """The pairs whose decision changed in one direction."""

    n: float
    """An id with several rows in a group counts by the share of its pairings of rows that flip."""
    share: Estimate
    ids: int | None = None
    """The ids whose rate moved that way, each counted whole. None if a saved tally does not tell."""


class Pairs(Part, frozen=True, kw_only=True):
    """The ids that were seen in both of two groups. Each change is `group` less `against`, with its own interval."""

    attribute: str
    group: str
    against: str
    n: int
    gained: Flips | None
    """The decision was positive in `group`, and negative in `against`. None without decisions."""
    lost: Flips | None
    """The other way round."""
    rate_change: Estimate | None
    """In the rate of the positive decision: the share gained less the share lost."""
    score_change: Estimate | None
    """The mean change in the score. None without scores."""
    pooled: bool = False
    """Whether tallies were added. Only pairs within one of them are then known, and an id may count in several."""


def pairs_of(tally: Tally, reference: Mapping[str, str], alpha: float) -> tuple[Pairs, ...]:
    """Every two groups that share ids. Where an attribute has a reference, each other group against that one.

    Examples
    --------
    >>> import evenhand
    >>> data = {"cv": [1, 1, 2, 2], "name": ["Ann", "Bob", "Ann", "Bob"], "hired": [0, 1, 1, 1]}
    >>> (pairs,) = pairs_of(evenhand.tally(data, "name", decision="hired", id="cv"), {"name": "Bob"}, 0.05)
    >>> pairs.group, pairs.n, pairs.gained.n, pairs.lost.n
    ('Ann', 2, 0.0, 1.0)
    """
    census = tally.account.census
    if census is None or census.pairs is None:
        return ()
    found = []
    for attribute in tally.columns.groups:
        cells = _oriented(census.pairs, attribute, tally.cells.keys[attribute], reference.get(attribute))
        if len(cells):
            found += _measured(tally, attribute, cells, alpha / 2, pooled=census.pooled)
    return tuple(found)


def _oriented(pairs: Cells, attribute: str, groups: Factor, reference: str | None) -> Cells:
    """An attribute's pairs under the tally's names, with the reference, or else the earlier group, first."""
    names = sorted((level for level in groups.levels if level is not None), key=lambda name: name != reference)
    place = {fold(name): i for i, name in enumerate(names)}

    def places(key: Factor) -> Factor:
        return Factor(np.array([place.get(fold(level), -1) for level in key.levels], dtype=np.intp)[key.codes], names)

    first, second = places(pairs.keys[FIRST]), places(pairs.keys[SECOND])
    earlier = np.minimum(first.codes, second.codes)
    kept = pairs.keys[ATTRIBUTE].flags(lambda name: name == attribute)
    kept &= earlier >= 0 if reference is None else earlier == place.get(fold(reference))
    renamed = pairs.with_key(FIRST, first).with_key(SECOND, second)
    return swapped(renamed, first.codes > second.codes).where(kept)


def _measured(tally: Tally, attribute: str, by_bucket: Cells, tail: float, *, pooled: bool) -> list[Pairs]:
    cells = by_bucket.rollup([FIRST, SECOND])
    effect = _effect_of_repeats(by_bucket, cells) if pooled else 1
    sums = {name: amounts / effect for name, amounts in cells.sums.items()}
    weighted = tally.columns.weight is not None

    def totals(weights: Floats, squares: Floats) -> Totals:
        people = sums["rows"] * weights / sums["w"]
        return Totals(people, weights, squares, weighted=True) if weighted else Totals.counted(weights)

    shares, rate, score = {}, None, None
    if "both w" in sums:
        outcomes = {name: totals(sums[f"{name} w"], sums[f"{name} w2"]) for name in OUTCOMES}
        for name, other_way in (("gained", "lost"), ("lost", "gained")):
            shares[name] = share_of(outcomes[name], outcomes["neither"] + outcomes["both"] + outcomes[other_way], tail)
        tables = Totals.joined(lambda each: np.stack(each, axis=-1), list(outcomes.values()))
        rate = rate_change(tables.reshape(len(cells), 2, 2), tail).map(lambda change: np.clip(change, -1, 1))
    if "change x" in sums:
        powers = {power: sums[f"change {power}"] for power in POWERS}
        score = mean_bounds(totals(sums["w"], sums["w2"]), powers, tail)

    def flips(name: str, i: int) -> Flips | None:
        if not shares:
            return None
        ids = int(cells.sums[WHOLE[name]][i]) if WHOLE[name] in cells.sums else None
        return Flips(n=round(float(cells.sums[name][i]), 9), share=estimate(shares[name][i]), ids=ids)

    names = zip(cells.keys[FIRST].tolist(), cells.keys[SECOND].tolist(), strict=True)
    return [
        Pairs(
            attribute=attribute,
            group=group,
            against=against,
            n=int(cells.sums["rows"][i]),
            gained=flips("gained", i),
            lost=flips("lost", i),
            rate_change=None if rate is None else estimate(rate[i]),
            score_change=None if score is None else estimate(score[i]),
            pooled=pooled,
        )
        for i, (against, group) in enumerate(names)
    ]


def _effect_of_repeats(by_bucket: Cells, cells: Cells) -> Floats:
    """The design effect for each of `cells`, if an id that is a pair in several tallies fares alike in all."""
    which = distinct([by_bucket.keys[FIRST], by_bucket.keys[SECOND]], len(by_bucket))[0]
    sizes = np.zeros((len(cells), BUCKETS))
    np.add.at(sizes, (which, by_bucket.keys[BUCKET].numbers().astype(np.intp)), by_bucket.sums["w"])
    return Clustering.of(sizes, cells.sums["w2"]).worst_effect
