"""Feeds of known health, taken through the checks of freshness, volume, decisions and recent figures."""

import datetime
import math
from dataclasses import replace

import numpy as np

import evenhand
from evenhand.data.cells import Cells
from evenhand.monitor import history
from evenhand.monitor.canaries import excesses
from evenhand.monitor.freshness import RHYTHM_DAYS, Arrival, freshness_of, gaps_in
from evenhand.monitor.overall_rate import OverallRate
from evenhand.monitor.status import LatestBatch
from evenhand.monitor.store import Batch
from evenhand.monitor.vitals import Decisions, MissingDecisions, Volume
from simulations.gate_errors import POLICY, counted

YEAR = [datetime.date(2026, 1, 1) + datetime.timedelta(day) for day in range(365)]
HOLIDAYS = {
    datetime.date(2026, month, day)
    for month, day in [(1, 1), (4, 3), (4, 6), (5, 1), (5, 25), (11, 26), (11, 27), (12, 23), (12, 24), (12, 25)]
}
WORKING = np.array([day.weekday() < 5 and day not in HOLIDAYS for day in YEAR])
FEEDS = {"every day": YEAR, "working days": np.array(YEAR)[WORKING].tolist(), "Mondays": YEAR[4::7]}


def freshness_after(days, received):
    """How a feed stands when the last of its days arrives."""
    names = [day.isoformat() for day in days[-RHYTHM_DAYS:]]
    latest = LatestBatch(name=names[-1], day=names[-1], version=None, n=1)
    return freshness_of(latest, len(days), names, Arrival(latest.name, 1, received.isoformat()), None, received)


def stops(days, rng):
    """For a feed whose files come a day late, and one in ten two days: its false stops, and its days to a true one."""
    arrivals = [day + datetime.timedelta(1 + int(rng.random() < 0.1)) for day in days]
    states = [freshness_after(days[: place + 1], arrival) for place, arrival in enumerate(arrivals)]
    false = sum(state.on(arrival).stopped for state, arrival in zip(states, arrivals[1:], strict=False))
    waits = [(datetime.date.fromisoformat(state.due) - day).days + 1 for state, day in zip(states, days, strict=True)]
    return false, float(np.median(waits))


def first_alarm(add, is_raised, batches):
    """The place of the first batch after which an alarm stands, or None."""
    for place, batch in enumerate(batches):
        add(*batch, place)
        if is_raised():
            return place
    return None


def volume_alarm(rng, size, days_off, fall=1.0, start=365):
    """Volume varies by a quarter. Weekends and holidays have `days_off` of it, and from `start` it is `fall` times."""
    means = size * np.where(WORKING, 1, days_off) * rng.lognormal(0, 0.25, 365)
    means[start:] *= fall
    volume = Volume()
    batches = [(day.isoformat(), n) for day, n in zip(YEAR, np.maximum(rng.poisson(means), 1).tolist(), strict=True)]
    return first_alarm(volume.add, lambda: volume.collapse, batches)


def decision_alarm(rng, size, rate, start=365):
    """The odds of a yes vary by a fifth, and from `start` everyone is denied."""
    odds = rate / (1 - rate) * rng.lognormal(0, 0.2, 365)
    positives = rng.binomial(size, odds / (1 + odds))
    positives[start:] = 0
    decisions = Decisions()
    return first_alarm(decisions.add, lambda: decisions.alarming, [("", yes, size) for yes in positives.tolist()])


def missing_alarm(rng, sizes, share, raised=0.0, start=365):
    """Each group's missing share varies by a fifth of itself, and from `start` the second's is `raised` higher."""
    shares = share * rng.lognormal(0, 0.2, (365, 2))
    shares[start:, 1] += raised
    lost = rng.binomial(sizes, shares)
    record = MissingDecisions()
    batches = [(_by_group(np.subtract(sizes, row)), _by_group(row)) for row in lost]
    return first_alarm(record.add, lambda: record.uneven, batches)


def _by_group(counts):
    return {name: count for name, count in zip("ab", counts.tolist(), strict=True) if count}


def varying_days(rng, ratio, spread=0.02, memory=0.0, days=28, sizes=(20_000, 5000)):
    """Batches in which each group's rate wanders by `spread`, and keeps `memory` of the day before's departure."""
    shape = evenhand.tally(counted([1, 1], [2, 2]), "g", decision="d", count="n")
    group = shape.cells.keys["g"].codes
    is_yes = shape.cells.keys["@decision"].flags(bool)
    departure = rng.normal(0, spread, 2)
    batches = []
    for day in YEAR[:days]:
        departure = memory * departure + rng.normal(0, spread * np.sqrt(1 - memory**2), 2)
        selected = rng.binomial(sizes, np.array([0.6, 0.6 * ratio]) + departure)
        people = np.where(is_yes, selected[group], (sizes - selected)[group]).astype(float)
        tally = replace(shape, cells=Cells(shape.cells.keys, dict.fromkeys(shape.cells.sums, people)))
        batches.append(Batch(day.isoformat(), day.isoformat(), None, tally, {}))
    return batches


def returning_people(rng, ratio):
    """The same 300 people get the same decisions on each of seven days."""
    group = np.arange(300) % 2
    rows = {"g": group, "d": rng.random(300) < np.where(group, 0.6 * ratio, 0.6), "who": rng.permutation(10**5)[:300]}
    tally = evenhand.tally(rows, "g", decision="d", id="who")
    return [Batch(day.isoformat(), day.isoformat(), None, tally, {}) for day in YEAR[:7]]


def recent_figures(design, ratio, runs, **settings):
    """The shares of runs in which the interval holds the true ratio, the verdict is a fail, and it is a pass."""
    rng = np.random.default_rng(0)
    outcomes = []
    for _ in range(runs):
        reading = history.pooled_reading(POLICY, POLICY.limit[0], ("g",), design(rng, ratio, **settings))
        covers = reading.estimate.low <= ratio <= reading.estimate.high
        outcomes.append((covers, reading.verdict == "fail", reading.verdict == "pass"))
    return np.mean(outcomes, axis=0).tolist()


def collapse_alarm(rng, size, rate, days_off, fall=1.0, start=365):
    """The odds of a yes vary by a fifth, and are `days_off` times on days off. From `start` it is `fall` times."""
    odds = rate / (1 - rate) * np.where(WORKING, 1, days_off) * rng.lognormal(0, 0.2, 365)
    rates = odds / (1 + odds)
    rates[start:] *= fall
    overall = OverallRate()
    return first_alarm(overall.add, lambda: overall.alarming, [("", yes, size) for yes in rng.binomial(size, rates)])


def surge_notes(rng, spread, days_off, copies=1, start=365):
    """The days that are called swollen, where volume varies by `spread` and day `start` comes `copies` times."""
    means = 4000 * np.where(WORKING, 1, days_off) * rng.lognormal(0, spread, 365)
    volume = Volume()
    named = set()
    for place, cells in enumerate(rng.poisson(np.outer(means, [0.3, 0.2, 0.3, 0.2]))):
        counts = (cells * (copies if place == start else 1)).tolist()
        volume.add(YEAR[place].isoformat(), sum(counts), place, copies=math.gcd(*counts))
        named.update(surge.at for surge in volume.surges)
    return named


def false_gaps(days):
    """The different gaps that are named in a year of a feed that lost nothing."""
    names = [day.isoformat() for day in days]
    return len({gap for end in range(len(names)) for gap in gaps_in(names[: end + 1][-RHYTHM_DAYS:])})


def canary_alarm(rng, ratio, size, days=28):
    """The day on which a canary of `size` a group and day, whose rates vary by 2 points, is first surely outside."""
    batches = varying_days(rng, ratio, days=days, sizes=(size, size))
    return next(
        (end for end in range(1, days + 1) if any(one.is_sure for one in excesses(POLICY, batches[:end]))), None
    )
