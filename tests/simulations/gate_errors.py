"""Models with a known ratio, and the gate's verdicts on them."""

from collections import Counter
from functools import partial

import numpy as np

import evenhand
from evenhand.data.counting import tally_of
from evenhand.data.table import open_table
from evenhand.govern.judging import judged, measure_limit

POLICY = evenhand.Policy.load(
    {
        "format": 1,
        "model": {"name": "simulated"},
        "data": {"groups": "g", "decision": "d", "count": "n", "favorable": "positive"},
        "limit": [{"criterion": "demographic_parity", "min_ratio": 0.8}],
    }
)


def counted(selected, sizes):
    """A table of counts for the policy above."""
    k = len(selected)
    return {
        "g": np.tile(np.arange(k), 2),
        "d": np.repeat([1, 0], k),
        "n": np.r_[selected, np.subtract(sizes, selected)],
    }


def verdicts(groups, low, ratio, size, runs):
    """The share of each verdict when `low` of the groups are at `ratio` times the others' rate of 0.5."""
    rates = np.where(np.arange(groups) < low, 0.5 * ratio, 0.5)
    samples = np.random.default_rng(0).binomial(size, rates, (runs, groups))
    return Counter(
        {
            verdict: count / runs
            for verdict, count in Counter(evenhand.gate(counted(s, size), POLICY).verdict for s in samples).items()
        }
    )


US_SHARES = (0.60, 0.18, 0.13, 0.06, 0.03)
US_RATE = 0.38
"""With these shares and 10,000 rows, two-sided bounds pass an even-handed model in about a quarter of runs."""


def policy_of(limit, data=None, **gate):
    """A policy with one limit, on the columns that these simulations make."""
    columns = {"groups": "g", "decision": "d", "favorable": "positive", **(data or {})}
    return evenhand.Policy.load(
        {"format": 1, "model": {"name": "simulated"}, "data": columns, "limit": [limit], "gate": gate}
    )


def _shares(policy, tables):
    """The share of each verdict on the measure alone, without the gate's doubts and sentences."""
    limit = policy.limit[0]
    found = Counter()
    for table in tables:
        tally = tally_of(open_table(table, policy.columns), policy.columns, binned=policy.needs_bins)
        reading = measure_limit(policy, limit, ("g",), tally)
        found[judged(limit, reading.deciding or reading.estimate)] += 1
    return Counter({verdict: count / found.total() for verdict, count in found.items()})


def on_rates(limit, rates, sizes, runs, **data):
    """Groups of fixed sizes, each with its true selection rate."""
    samples = np.random.default_rng(1).binomial(sizes, rates, (runs, len(rates)))
    return _shares(policy_of(limit, {"count": "n", **data}), (counted(sample, sizes) for sample in samples))


def on_two_rates(gaps, size, runs):
    """Equalized odds at 10 points, with true gaps in the true and false positive rates, and `size` of each outcome."""
    rates = [0.8, 0.8 - gaps[0], 0.2, 0.2 + gaps[1]]
    samples = np.random.default_rng(2).binomial(size, rates, (runs, 4))
    keys = {"g": [0, 1] * 4, "y": [1, 1, 0, 0] * 2, "d": np.repeat([1, 0], 4)}
    policy = policy_of({"criterion": "equalized_odds", "max_difference": 0.1}, {"count": "n", "label": "y"})
    return _shares(policy, (keys | {"n": np.r_[sample, size - sample]} for sample in samples))


def on_repeats(ratio, people, rows, runs):
    """Four-fifths on two groups whose people each have `rows` rows with one decision."""
    rng = np.random.default_rng(3)
    group = np.repeat([0, 1], people)

    def table():
        decision = rng.random(2 * people) < np.where(group, 0.5, 0.5 * ratio)
        return {"g": group, "d": decision, "n": np.full(2 * people, rows), "who": np.arange(2 * people)}

    return _shares(policy_of({"criterion": "four_fifths"}, {"count": "n", "id": "who"}), (table() for _ in range(runs)))


def on_scores(difference, size, runs):
    """A limit of 0.3 on the standardized mean difference, with normal scores."""
    rng = np.random.default_rng(4)
    group = np.repeat([0, 1], size)
    limit = {"criterion": "standardized_mean_difference", "max_difference": 0.3}
    policy = policy_of(limit, {"decision": None, "score": "s", "reference": {"g": "0"}})
    return _shares(policy, ({"g": group, "s": rng.normal(-difference * group)} for _ in range(runs)))


def _even_handed_tables(runs, rate, rows=10_000):
    """Five groups of about US shares that have one rate."""
    rng = np.random.default_rng(5)
    return [counted(rng.binomial(size, rate), size) for size in rng.multinomial(rows, US_SHARES, runs)]


def even_handed(runs, rate=US_RATE):
    """How often the whole gate passes an even-handed model on four-fifths."""
    return np.mean([bool(evenhand.gate(table, POLICY)) for table in _even_handed_tables(runs, rate)])


def even_handed_by_interval(runs, rate=US_RATE):
    """How often the audit's two-sided interval is inside four-fifths, on the same samples."""
    audits = (evenhand.audit(table, "g", decision="d", count="n") for table in _even_handed_tables(runs, rate))
    return np.mean([audit.gap("selection_rate").ratio.low >= 0.8 for audit in audits])


RATIO = {"criterion": "demographic_parity", "min_ratio": 0.8}
DIFFERENCE = {"criterion": "demographic_parity", "max_difference": 0.1}
AT_THE_LIMIT = {
    "Ratio, 2 groups of 2,000": partial(on_rates, RATIO, [0.4, 0.5], [2000, 2000]),
    "Ratio, 30 beside 2,000": partial(on_rates, RATIO, [0.72, 0.9], [30, 2000]),
    "Ratio, 1 of 5 groups of 2,000": partial(on_rates, RATIO, [0.4, 0.45, 0.45, 0.45, 0.5], [2000] * 5),
    "Ratio, 4 groups against a reference": partial(
        on_rates, RATIO, [0.5, 0.4, 0.4, 0.4, 0.4], [2000] * 5, reference={"g": "0"}
    ),
    "Difference, 2 groups of 2,000": partial(on_rates, DIFFERENCE, [0.4, 0.5], [2000, 2000]),
    "Difference, 2 groups of 80": partial(on_rates, DIFFERENCE, [0.05, 0.15], [80, 80]),
    "Difference, above a reference": partial(on_rates, DIFFERENCE, [0.4, 0.5], [500, 500], reference={"g": "0"}),
    "Equalized odds, one rate": partial(on_two_rates, (0.1, 0), 2000),
    "Equalized odds, both rates": partial(on_two_rates, (0.1, 0.1), 300),
    "Ratio, 400 people a group with 10 rows each": partial(on_repeats, 0.8, 400, 10),
    "Standardized mean difference, 2 groups of 300": partial(on_scores, 0.3, 300),
}
"""Designs whose true gap is exactly the limit, so that both a pass and a failure count as errors."""
