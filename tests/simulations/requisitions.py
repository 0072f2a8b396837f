"""Hiring over many requisitions, drawn as counts, and how often the pooled and single findings are right."""

from typing import NamedTuple

import numpy as np

from evenhand import tally
from evenhand.govern.impact_strata import across_strata

US_SHARES = (0.5, 0.2, 0.15, 0.1, 0.03, 0.01, 0.01)


class Design(NamedTuple):
    """`ratio` multiplies the second group's rate: in every requisition, or only in the first, which is large."""

    requisitions: int = 300
    applicants: int = 30
    shares: tuple[float, ...] = (0.5, 0.5)
    rate: float = 0.2
    ratio: float = 1.0
    only_one: bool = False
    steered: bool = False
    """Whether the second group applies more where fewer are hired, so that the crude ratio misleads."""
    one_hire: bool = False
    """Whether each requisition hires exactly one person, so that decisions are not independent."""
    copies: int = 1
    """The rows that each person has, all with one outcome."""


EVEN = {
    "two groups": Design(),
    "seven groups": Design(shares=US_SHARES),
    "steered": Design(steered=True),
    "one hire each": Design(one_hire=True),
    "one hire each, seven groups": Design(one_hire=True, shares=US_SHARES),
    "rare hires, small group": Design(rate=0.02, shares=(0.95, 0.05)),
    "three large": Design(requisitions=3, applicants=1000),
    "three rows a person": Design(requisitions=60, applicants=20, copies=3),
}
UNEVEN = {
    "0.8 everywhere": Design(ratio=0.8),
    "0.8 everywhere, seven groups": Design(ratio=0.8, shares=US_SHARES),
    "0.8 everywhere, steered": Design(ratio=0.8, steered=True),
    "0.7 everywhere, three rows a person": Design(requisitions=60, applicants=20, copies=3, ratio=0.7),
    "0.3 in one of 300 applicants": Design(rate=0.4, ratio=0.3, only_one=True),
}


def drawn(design, rng):
    """A table of counts. The second group's rate is the one that `ratio` multiplies."""
    count = design.requisitions
    sizes = 2 + rng.poisson(design.applicants * rng.lognormal(-0.25, 0.7, count))
    ease = rng.uniform(0.3, 1.7, count)
    shares = np.tile(design.shares, (count, 1))
    ratios = np.ones_like(shares)
    if design.steered:
        shares[:, 1] /= ease**2
    if design.only_one:
        sizes[0], ease[0], ratios[0, 1] = 300, 1, design.ratio
    else:
        ratios[:, 1] = design.ratio
    people = rng.multinomial(sizes, shares / shares.sum(1, keepdims=True))
    hired = rng.binomial(people, design.rate * ease[:, None] * ratios)
    if design.one_hire:
        hired = rng.multinomial(1, people / sizes[:, None])
    requisition, group, outcome = np.indices((count, len(design.shares), 2)).reshape(3, -1)
    n = np.stack([people - hired, hired], 2).ravel()
    return {"requisition": requisition, "group": group, "hired": outcome, "n": n}


def found(design, rng):
    counts = drawn(design, rng)
    options = {"count": "n"}
    if design.copies > 1:
        people = {name: np.repeat(counts[name], counts["n"]) for name in ("requisition", "group", "hired")}
        people["who"] = np.arange(counts["n"].sum())
        counts = {name: np.repeat(values, design.copies) for name, values in people.items()}
        options = {"id": "who"}
    counted = tally(counts, "group", decision="hired", control="requisition", **options)
    return across_strata(counted, "group", "positive", {}, 0.05, 1)


def shares_of_runs(design, runs, seed=0):
    """How often there is any finding, how often the planted one, and how often the pooled ratio's interval holds."""
    rng = np.random.default_rng(seed)
    hits = np.zeros(3)
    for _ in range(runs):
        result = found(design, rng)
        pooled = [gap for gap in result.pooled if gap.established]
        planted = [gap for gap in result.single if gap.stratum == {"requisition": "0"}] if design.only_one else pooled
        first = result.pooled[0]
        truth = design.ratio if first.group == {"group": "1"} else 1 / design.ratio
        holds = first.ratio.value is None or first.ratio.low <= truth <= first.ratio.high
        hits += [bool(pooled or result.single), any(gap.group == {"group": "1"} for gap in planted), holds]
    shares = dict(zip(["any finding", "planted", "covered"], (hits / runs).tolist(), strict=True))
    if len(design.shares) > 2 or design.only_one:  # The first pair was picked, or there is no common ratio.
        del shares["covered"]
    return shares


def share_surely_under(ratio, runs, seed=0):
    """How often some gap is surely under four-fifths, if three of six groups have `ratio` times the others' rate."""
    rng = np.random.default_rng(seed)
    job, group = np.indices((4, 6)).reshape(2, -1)
    people = np.full(len(job), 300)
    rates = (0.3 + 0.1 * job) * np.where(group < 3, ratio, 1)
    hits = 0
    for _ in range(runs):
        data = {"job": job, "group": group, "n": people, "hired": rng.binomial(people, rates)}
        counted = tally(data, "group", count="n", selected="hired", control="job")
        result = across_strata(counted, "group", "positive", {}, 0.05, 1)
        gaps = [*(gap for gap in result.pooled if gap.established), *result.single]
        hits += any(gap.ratio.high < 0.8 for gap in gaps)
    return hits / runs
