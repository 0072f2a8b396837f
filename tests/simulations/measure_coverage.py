"""People with known scores and outcomes, and the coverage of the intervals on them."""

import functools

import numpy as np
from scipy.special import expit

import evenhand


def people(n, rng, *, calibrated=False, weighted=False):
    """Two groups of about `n`, with a score, a label, a decision, a stratum and a regression."""
    size = 2 * n * (3 if weighted else 1)
    group, stratum = rng.integers(0, 2, size), rng.integers(0, 3, size)
    log_odds = rng.normal(0.5 * group + 0.3 * stratum - 1, 1.3)
    label = rng.random(size) < expit(log_odds if calibrated else 0.8 * log_odds + 0.3 * group)
    decided = rng.random(size) < expit(0.7 * group + 0.5 * stratum + 1.5 * label - 1.5)
    data = {"g": group, "stratum": stratum, "s": expit(log_odds), "y": label, "d": decided, "x": log_odds}
    data["t"] = log_odds + rng.normal(0.2, 1 + group / 2)
    chance = np.where(label, 0.6, 0.2) if weighted else np.ones(size)  # A survey that favours one outcome.
    drawn = rng.random(size) < chance
    return {name: values[drawn] for name, values in (data | {"w": 1 / chance}).items()}


def estimates(data, weight=None, **columns):
    """Every new kind of estimate, by name."""
    found = evenhand.audit(
        data,
        "g",
        decision="d",
        score="s",
        label="y",
        control="stratum",
        favorable="positive",
        reference={"g": 0},
        weight=weight,
        **columns,
    ).to_dict()
    errors = evenhand.audit(data, "g", score="x", label="t", task="regression", weight=weight, **columns).to_dict()
    named = {
        name: e for name, e in found["groups"][1]["metrics"].items() if found["definitions"][name]["family"] == "scores"
    }
    named |= errors["groups"][1]["metrics"]
    named |= {
        f"gap in {gap['metric']}": gap["difference"] for gap in found["gaps"] + errors["gaps"] if gap["metric"] in named
    }
    indices = found["indices"][0]
    for entry in (
        found["scores"][0],
        found["strata"][0]["pairs"][0],
        indices,
        indices["inequality"][0],
        indices["pairs"][0],
        indices["treatment_equality"][1],
    ):
        named |= {name: e for name, e in entry.items() if isinstance(e, dict) and "value" in e}
    return named | {"conditional_parity": found["strata"][0]["conditional_parity"]["difference"]}


@functools.cache
def truth():
    return {name: e["value"] for name, e in estimates(people(10**6, np.random.default_rng(99))).items()}


def holds(estimate, value):
    low, high = estimate["low"], estimate["high"]
    return (low is None or low <= value) and (high is None or value <= high)


def coverage(n, runs, *, weighted=False):
    """For each estimate, the share of the runs that define it in which its interval holds the truth."""
    rng = np.random.default_rng(n)
    samples = [estimates(people(n, rng, weighted=weighted), "w" if weighted else None) for _ in range(runs)]
    return {
        name: np.mean([holds(s[name], value) for s in samples if s[name]["value"] is not None])
        for name, value in truth().items()
    }


def rejections(n, runs, *, calibrated, weighted=False):
    """How often the calibration test and the test of equal outcomes reject at 5%."""
    rng, found = np.random.default_rng(n), []
    for _ in range(runs):
        data = people(n, rng, calibrated=calibrated, weighted=weighted)
        scores = (
            evenhand.audit(data, "g", score="s", label="y", weight="w" if weighted else None)
            .comparison(["g"])
            .scores.summary()
        )
        found.append(
            [p is not None and p < 0.05 for p in (scores.calibration_test.p_value, scores.same_outcomes_p_value)]
        )
    return np.mean(found, axis=0)


def custom_coverage(n, runs):
    """Coverage for a metric of decisions and a heavy-tailed one of numbers, given through `metrics=`."""
    jobs = {
        "precision": ({"decision": "d", "label": "y"}, lambda y, d: (y * d).sum() / d.sum()),
        "squared error": ({"score": "x", "label": "t", "task": "regression"}, lambda y, x: ((y - x) ** 2).mean()),
        "median error": ({"score": "x", "label": "t", "task": "regression"}, lambda y, x: np.median(np.abs(y - x))),
    }
    found = {}
    for name, (columns, metric) in jobs.items():
        rng = np.random.default_rng(0)
        value, *samples = (
            evenhand.audit(people(size, rng), "g", metrics={"m": metric}, **columns).rate("m", g=1)
            for size in [500_000, *[n] * runs]
        )
        found[name] = np.mean([holds(sample.to_dict(), value.value) for sample in samples])
    return found


def scan_table(rows, rng, planted):
    """Ten columns, and an error rate of 0.2 that is 0.4 in a three-column subgroup of 2% if `planted`."""
    data = {f"c{i}": rng.choice(list("abcde")[:k], rows) for i, k in enumerate([5, 5, 2, 3, 4, 5, 2])}
    data |= {f"x{i}": rng.normal(size=rows) for i in range(3)}
    inside = (data["c0"] == "a") & (data["c1"] == "b") & (data["c2"] == "a")
    return data | {"y": np.ones(rows, dtype=int), "d": rng.random(rows) > np.where(inside & planted, 0.4, 0.2)}


def scan_rate(rows, runs, *, planted):
    """How often the scan leads with exactly the planted subgroup or, with none planted, reports any."""
    rng = np.random.default_rng(0)
    found = [
        evenhand.scan(scan_table(rows, rng, planted), decision="d", label="y", top=1).subgroups for _ in range(runs)
    ]
    return np.mean([bool(s) and (not planted or s[0]["where"] == {"c0": "a", "c1": "b", "c2": "a"}) for s in found])
