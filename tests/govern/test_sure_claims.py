"""Eight groups at just four-fifths of a reference: how often is any of them called surely under?"""

import numpy as np
import pytest

import evenhand

GROUPS = list("abcdefghi")
OPTIONS = {"count": "n", "reference": {"g": "a"}}
RUNS = 100


def factors(ratio):
    return np.array([1, *[ratio] * 8])


def counts(rng, people, reaching, levels):
    """A table from each group's chances of reaching each level after the first."""
    shares = -np.diff(reaching, prepend=1, append=0)
    table = {"g": np.repeat(GROUPS, len(levels)), "level": levels * len(GROUPS)}
    return table | {"n": rng.multinomial(people, shares).ravel()}


def in_impact(rng, ratio):
    table = counts(rng, 1000, np.outer(factors(ratio), [0.5]), [0, 1])
    result = evenhand.impact(table, "g", decision="level", favorable="positive", **OPTIONS)
    return any(row.verdict == "fail" for row in result.tables[0].groups)


def within_strata(rng, ratio):
    jobs = [counts(rng, 500, np.outer(factors(ratio), [rate]), [0, 1]) for rate in (0.4, 0.6)]
    table = {name: np.concatenate([job[name] for job in jobs]) for name in jobs[0]}
    table["job"] = np.repeat(["clerk", "driver"], 2 * len(GROUPS))
    result = evenhand.impact(table, "g", decision="level", control="job", favorable="positive", **OPTIONS)
    return any(gap.ratio.high < 0.8 for gap in result.across_strata[0].pooled)


def at_cut_offs(rng, ratio):
    table = counts(rng, 2000, np.outer(factors(ratio), [0.6, 0.4, 0.2, 0.1]), [0, 1, 2, 3, 4])
    result = evenhand.audit(table, "g", score="level", thresholds=[1, 2, 3, 4], favorable="positive", **OPTIONS)
    return any(group.surely_under for row in result.cut_offs[0].rows for group in row.groups)


def in_funnel(rng, ratio):
    stages = ["applied", "screened", "interviewed", "hired"]
    table = counts(rng, 2000, np.power.outer(0.7 * factors(ratio), [1, 2, 3]), stages)
    result = evenhand.funnel(table, "g", status="level", stages=stages, rows="furthest", **OPTIONS)
    steps = [found for found in result.findings if (found.start, found.end) != ("applied", "hired")]
    return any(found.ratio.high < 0.8 for found in steps)


CLAIMS = [in_impact, within_strata, at_cut_offs, in_funnel]


@pytest.mark.parametrize("claim", CLAIMS)
def test_groups_at_the_limit_are_seldom_called_surely_under(claim):
    rng = np.random.default_rng(0)
    assert sum(claim(rng, 0.8) for _ in range(RUNS)) <= 0.08 * RUNS


@pytest.mark.parametrize("claim", CLAIMS)
def test_groups_well_under_the_limit_are_called_so(claim):
    rng = np.random.default_rng(0)
    assert sum(claim(rng, 0.7) for _ in range(20)) >= 18
