"""Two periods between which one known thing changes, and the cause that `explain_change` names."""

from collections import Counter

import numpy as np
from scipy.special import expit

from evenhand import explain_change

DESIGNS = {
    "no change": {},
    "population shift": {"shift": -0.4},
    "moved threshold": {"threshold": 0.58},
    "retrained model": {"penalty": 0.4},
}


def applicants(rng, n, shift=0.0, threshold=0.5, penalty=0.0, declined_labelled=1.0):
    """One period. The shift in merit, the threshold and the model's penalty all fall on the women, who are 40%."""
    woman = rng.random(n) < 0.4
    merit = rng.normal(0.3 + woman * (shift - 0.2))
    score = expit(merit - penalty * woman)
    approved = score >= np.where(woman, threshold, 0.5)
    repaid = rng.random(n) < expit(merit)
    labelled = approved | (rng.random(n) < declined_labelled)
    return {
        "sex": np.where(woman, "f", "m"),
        "score": score,
        "approved": approved,
        "repaid": np.where(labelled, repaid, np.nan),
    }


def named_causes(design, runs, n=10_000, declined_labelled=(1.0, 1.0), **settings):
    """How often each cause is named."""
    settings = {"decision": "approved", "score": "score", "label": "repaid"} | settings
    causes = Counter()
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        before = applicants(rng, n, declined_labelled=declined_labelled[0])
        after = applicants(rng, n, declined_labelled=declined_labelled[1], **DESIGNS[design])
        causes[str(explain_change(before, after, "sex", **settings).changes[0].cause)] += 1
    return causes


def repeated(period, times):
    """Each person on several identical rows, with an id."""
    ids = np.arange(len(period["sex"]))
    return {name: np.repeat(column, times) for name, column in (period | {"person": ids}).items()}


def false_changes(runs, times, **settings):
    """The shares of runs in which a change, and its part through the scores, leave out zero when nothing changed.

    Each of 1,000 people a period is on `times` rows.
    """
    misses = np.zeros(2)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        before, after = (repeated(applicants(rng, 1000), times) for _ in range(2))
        after["person"] += 1000
        (change,) = explain_change(before, after, "sex", decision="approved", score="score", **settings).changes
        misses += [change.beyond_noise, not change.scores.mix.low <= 0 <= change.scores.mix.high]
    return misses / runs
