"""How often some gap is called real, or surely under four-fifths, among many groups or attributes."""

from typing import NamedTuple

import numpy as np

import evenhand
from evenhand.report.impact_gaps import ImpactReport
from evenhand.report.impact_opening import findings

GROUPS = list("abcdefghi")
OPTIONS = {"count": "n", "reference": {"g": "a"}}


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


def share_of_runs(claim, ratio, runs, seed=0):
    """With eight groups at `ratio` times a reference's rate."""
    rng = np.random.default_rng(seed)
    return sum(claim(rng, ratio) for _ in range(runs)) / runs


class Design(NamedTuple):
    """Independent attributes of equal groups. In the first `affected`, `ratio` multiplies the last group's rate."""

    groups: tuple[int, ...] = (2, 2, 3, 5)
    people: int = 3000
    ratio: float = 1.0
    affected: int = 4
    reference: bool = False
    control: bool = False


AT_THE_LIMIT = Design(groups=(2, 2, 2, 2), people=8000, ratio=0.8)
DESIGNS = {
    "no gap": Design(),
    "no gap, with references": Design(reference=True),
    "no gap, with a control": Design(control=True),
    "0.8 in each": AT_THE_LIMIT,
    "0.8 in each, with references": AT_THE_LIMIT._replace(reference=True),
    "0.8 in each, with a control": AT_THE_LIMIT._replace(control=True),
    "0.85 in one": Design(ratio=0.85, affected=1),
    "0.7 in one": Design(ratio=0.7, affected=1),
}


def drawn(design, rng):
    """A table of counts over two jobs, in which 40% of those in no affected group are hired."""
    *attributes, job = np.indices((*design.groups, 2)).reshape(len(design.groups) + 1, -1)
    people = rng.multinomial(design.people, np.full(len(job), 1 / len(job)))
    rates = np.full(len(job), 0.4)
    for group in attributes[: design.affected]:
        rates[group == group.max()] *= design.ratio
    table = {f"a{i}": np.char.add(f"a{i}g", group.astype(str)) for i, group in enumerate(attributes)}
    return table | {"job": job, "n": people, "hired": rng.binomial(people, rates)}


def banner_claims(result):
    """Whether the banner, as it is worded, calls some gap real, and some group surely under."""
    banner = findings(ImpactReport(result))[0][0]
    text = " ".join([banner.sentence, *banner.conditions])
    return "the gap is real" in text or "chance does not explain" in text, text.startswith("Adverse impact:")


def shares_of_banners(design, runs, seed=0, attributes=None):
    """How often the banner makes each claim. `attributes` keeps the report to the first so many."""
    rng = np.random.default_rng(seed)
    names = [f"a{i}" for i in range(attributes or len(design.groups))]
    options = {"count": "n", "selected": "hired", "favorable": "positive"}
    if design.reference:
        options["reference"] = {name: f"{name}g0" for name in names}
    if design.control:
        options["control"] = "job"
    claims = [banner_claims(evenhand.impact(drawn(design, rng), names, **options)) for _ in range(runs)]
    return dict(zip(["real", "surely under"], np.mean(claims, axis=0).tolist(), strict=True))
