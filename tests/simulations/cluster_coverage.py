"""People with several rows each, and the error rates of the intervals and tests that allow for it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

import evenhand
from evenhand.stats.design import Totals, share_of
from evenhand.stats.gaps import largest_gaps, pair_tail
from evenhand.stats.paired import gap_change, rate_change
from evenhand.stats.two_rates import clustered_z
from simulations.measure_coverage import estimates, holds, scan_table


@dataclass(frozen=True)
class Design:
    """Two groups with the same true rate, unless there is a `gap`."""

    rate: float
    correlation: float
    rows: int | str
    """The rows of each person in each group: a number, "1 to 30", or "lopsided" for 1, but 30 for one in twenty."""
    across: bool = False
    """Whether the same people are in both groups."""
    alike: bool = False
    """Whether the correlation comes from a few people whose rows are all alike, and not from everyone's leaning."""
    weighted: bool = False
    people: int = 100
    gap: float = 0

    def table(self, rng):
        """(groups, 2): the misses and hits of one sample."""
        shape = (1 if self.across else 2, self.people)
        if self.rows == "lopsided":
            rows = np.where(rng.random(shape) < 0.05, 30, 1)
        else:
            rows = rng.integers(1, 31, shape) if self.rows == "1 to 30" else np.full(shape, self.rows)
        person = np.repeat(np.arange(rows.size), rows.ravel())
        group = person // self.people
        if self.across:
            group = np.repeat([0, 1], len(person))
            person = np.tile(person, 2)
        own = rng.normal(size=rows.size)[person]
        noise = rng.normal(size=len(person))
        latent = np.sqrt(self.correlation) * own + np.sqrt(1 - self.correlation) * noise
        if self.alike:
            latent = np.where(rng.random(rows.size)[person] < self.correlation, own, noise)
        is_hit = latent < ndtri(self.rate + self.gap * group)
        weight = rng.lognormal(0, 0.7, rows.size)[person] if self.weighted else None
        ids = person + rng.integers(10**9)
        return Totals.of_people(2 * group + is_hit, 4, weight, cluster=ids).reshape(2, 2)


def rate_errors(design, runs):
    """The share of runs in which each interval covers, a gap is established, and the test of two rates rejects."""
    rng = np.random.default_rng(0)
    table = Totals.joined(np.stack, [design.table(rng) for _ in range(runs)])
    hits, misses = table[..., 1], table[..., 0]
    each = share_of(hits, misses, 0.025)
    gaps = largest_gaps(each, share_of(hits, misses, pair_tail(0.05, 2)))

    def covers(bounds, value):
        return np.mean(~(bounds.low > value) & ~(bounds.high < value))

    return {
        "rate": covers(each, design.rate + design.gap * np.arange(2)),
        "difference": covers(each[:, 1] - each[:, 0], design.gap),
        "ratio": covers(each[:, 1] / each[:, 0], 1 + design.gap / design.rate),
        "largest gap": covers(gaps.difference, design.gap),
        "established": np.mean(gaps.difference.low > 0),
    }


def z_rejections(design, runs):
    """How often the test of two rates rejects at 5%."""
    rng = np.random.default_rng(0)
    tables = (design.table(rng) for _ in range(runs))
    return np.mean([clustered_z(table[:, 1], table[:, 0])[1] < 0.05 for table in tables])


def penalty_found(runs, penalty=3.0):
    """How often an audit of 200 CVs, each scored under two names, establishes a gap in the mean score."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(runs):
        name = np.repeat([0, 1], 200)
        score = np.tile(rng.normal(60, 18, 200), 2) - penalty * name + rng.normal(size=400)
        data = {"cv": np.tile(rng.integers(10**9, size=200), 2), "name": name, "score": score}
        gaps = evenhand.audit(data, "name", score="score", id="cv").to_dict()["gaps"]
        found += [gap["difference"]["low"] > 0 for gap in gaps if gap["metric"] == "mean_score"]
    return np.mean(found)


def repeated_people(n, rng, correlation, *, across=False, calibrated=False):
    """Two groups of about `n` people with 1 to 9 rows each, with the columns of `measure_coverage.people`."""
    people = n if across else 2 * n
    person = np.repeat(np.arange(people), rng.integers(1, 10, people))
    group = rng.integers(0, 2, people)[person]
    if across:
        group = np.repeat([0, 1], len(person))
        person = np.tile(person, 2)

    def normal():
        own = rng.normal(size=people)[person]
        return np.sqrt(correlation) * own + np.sqrt(1 - correlation) * rng.normal(size=len(person))

    def happens(log_odds):
        return normal() < ndtri(expit(log_odds))

    stratum = rng.integers(0, 3, people)[person]
    log_odds = 0.5 * group + 0.3 * stratum - 1 + 1.3 * normal()
    label = happens(log_odds if calibrated else 0.8 * log_odds + 0.3 * group)
    return {
        "id": person + rng.integers(10**9),
        "g": group,
        "stratum": stratum,
        "s": expit(log_odds),
        "y": label,
        "d": happens(0.7 * group + 0.5 * stratum + (0 if calibrated else 1.5 * label - 1.5)),
        "x": log_odds,
        "t": log_odds + 0.2 + (1 + group / 2) * normal(),
    }


@functools.cache
def _truth(correlation):
    found = estimates(repeated_people(200_000, np.random.default_rng(99), correlation))
    return {name: estimate["value"] for name, estimate in found.items()}


def measure_coverage(n, runs, correlation, *, across=False):
    """For each estimate beyond plain rates, the share of runs in which its interval holds the truth."""
    rng = np.random.default_rng(n)
    samples = [estimates(repeated_people(n, rng, correlation, across=across), id="id") for _ in range(runs)]
    return {
        name: np.mean([holds(sample[name], value) for sample in samples if sample[name]["value"] is not None])
        for name, value in _truth(correlation).items()
    }


def own_metric_coverage(n, runs, correlation):
    """Coverage for a mean absolute error that is given through `metrics=`."""
    rng = np.random.default_rng(0)
    columns = {"score": "x", "label": "t", "task": "regression", "id": "id"}
    metrics = {"m": lambda truth, predicted: np.abs(truth - predicted).mean()}
    audits = (
        evenhand.audit(repeated_people(n, rng, correlation), "g", metrics=metrics, **columns) for _ in range(runs)
    )
    return np.mean(
        [holds(audit.rate("m", g=1).to_dict(), _truth(correlation)["mean_absolute_error"]) for audit in audits]
    )


def change_coverage(runs, correlation, people=100, rows=10):
    """Coverage of a change of 0 in a rate and in a gap of 0.3, between two noisy decisions on the same rows."""
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(2 * people), rows)
    group = person // people
    held = []
    for _ in range(runs):
        own = rng.normal(size=(2, 2 * people))[:, person]
        latent = np.sqrt(correlation) * own + np.sqrt(1 - correlation) * rng.normal(size=own.shape)
        first, second = latent < ndtri(0.3 + 0.3 * group)
        tables = Totals.of_people(4 * group + 2 * first + second, 8, cluster=person).reshape(1, 2, 2, 2)
        changes = [rate_change(tables, 0.025)[0, 0], gap_change(tables, 0.025)]
        held.append([change.low <= 0 <= change.high for change in changes])
    return np.mean(held, axis=0)


def scan_rate(people, runs, *, planted, rows=10, ids=True):
    """How often a scan reports a subgroup, when half of each person's rows repeat their first outcome."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(runs):
        person = np.repeat(np.arange(people), rows)
        data = {name: values[person] for name, values in scan_table(people, rng, planted).items()}
        data["d"] = np.where(rng.random(len(person)) < 0.5, data["d"], rng.random(len(person)) > 0.2)
        columns = {"id": "person"} if ids else {}
        features = ["c0", "c1", "c2", "x0"]
        found.append(evenhand.scan(data | {"person": person}, features, decision="d", label="y", top=1, **columns))
    return np.mean([bool(scan.subgroups) for scan in found])


def false_alarms(n, runs, correlation, *, across=False):
    """How often each test rejects at 5%, when scores are calibrated and the strata share one odds ratio."""
    rng = np.random.default_rng(0)
    rejected = []
    for _ in range(runs):
        data = repeated_people(n, rng, correlation, across=across, calibrated=True)
        found = evenhand.audit(data, "g", decision="d", score="s", label="y", control="stratum", id="id").to_dict()
        scores = found["scores"][0]
        p_values = {
            "calibration": scores["calibration_test"]["p_value"],
            "same outcomes": scores["same_outcomes_p_value"],
            "Breslow-Day": found["strata"][0]["pairs"][0]["breslow_day_p_value"],
        }
        rejected.append([p is not None and p < 0.05 for p in p_values.values()])
    return dict(zip(p_values, np.mean(rejected, axis=0).tolist(), strict=True))
