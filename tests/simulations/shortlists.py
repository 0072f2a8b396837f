"""How often `impact`'s intervals and findings are right when each job selects its own best scores.

The truth is each group's rate over many rounds of hiring for jobs of the same sizes, under the same rule.
"""

from typing import NamedTuple

import numpy as np

import evenhand

_ROWS_FOR_THE_TRUTH = 2_000_000


class Design(NamedTuple):
    sizes: tuple[int, ...]
    places: int
    shift: float = -0.5
    """How much lower the minority's scores are, in standard deviations."""
    minority: tuple[float, float] = (0.3, 0.3)
    """Its share of the first job and of the last."""
    step: float = 1e-6
    """Scores are multiples of this. A large step makes ties."""


class Found(NamedTuple):
    ratio_covered: float
    rates_covered: float
    """For the group whose rate is covered less often."""
    findings: float
    """The share of runs with a gap within jobs that stands."""


DESIGNS = {
    "one job of 300, top 30": Design((300,), 30),
    "two jobs of 40 and 80, top 10 of each": Design((40, 80), 10),
    "100 jobs of 8, top 1 of each": Design((8,) * 100, 1),
    "40 jobs of 10 to 88 with the minority in the large ones, top 5": Design(
        tuple(range(10, 90, 2)), 5, minority=(0.1, 0.6)
    ),
    "20 jobs of 50 with a dozen different scores, top 10": Design((50,) * 20, 10, step=0.5),
}


def simulate(design, runs, seed=0):
    rng = np.random.default_rng(seed)
    truth = _long_run_rates(design, rng)
    job = np.repeat(np.arange(len(design.sizes)), design.sizes)
    options = {"score": "score", "top_count": design.places, "top_within": "job", "control": "job"}
    hits = []
    for _ in range(runs):
        group, score = _draw(design, np.linspace(*design.minority, len(design.sizes))[job], rng)
        data = {"group": group.astype(int), "score": score, "job": job}
        result = evenhand.impact(data, "group", favorable="positive", reference={"group": 0}, **options)
        majority, minority = result.tables[0].groups
        estimates = [(minority.ratio, truth[1] / truth[0]), (majority.rate, truth[0]), (minority.rate, truth[1])]
        covered = [
            (found.low or 0) <= value <= (np.inf if found.high is None else found.high) for found, value in estimates
        ]
        hits.append([*covered, any(gap.established for gap in result.across_strata[0].pooled)])
    ratio, *rates, findings = np.mean(hits, axis=0)
    return Found(ratio, min(rates), findings)


def _draw(design, minority, rng):
    group = rng.random(minority.shape) < minority
    return group, np.round(rng.normal(design.shift * group) / design.step) * design.step


def _long_run_rates(design, rng):
    """The rule again, on many rounds at once: those tied at the last place are all in, unless all out is nearer."""
    rounds = _ROWS_FOR_THE_TRUTH // sum(design.sizes)
    selected, people = np.zeros(2), np.zeros(2)
    for size, share in zip(design.sizes, np.linspace(*design.minority, len(design.sizes)), strict=True):
        group, score = _draw(design, np.full((rounds, size), share), rng)
        last = np.sort(score, axis=1)[:, [-design.places]]
        short, long = (score > last).sum(1, keepdims=True), (score >= last).sum(1, keepdims=True)
        takes_the_tied = (long - design.places <= design.places - short) | (short == 0)
        selected += np.bincount(group[np.where(takes_the_tied, score >= last, score > last)], minlength=2)
        people += np.bincount(group.ravel(), minlength=2)
    return selected / people
