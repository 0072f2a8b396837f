"""The alarms' promise, on batches that vary as production's do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulations.alarm_batches import policy
from simulations.alarm_errors import BROKEN, STEADY, Days, alerts, delays, false_alarms, four_fifths

from evenhand import Monitor
from evenhand.govern.policy import Policy
from evenhand.monitor.alarms import Alarms
from evenhand.monitor.batches import batches_of

FOUR_FIFTHS = {"criterion": "four_fifths"}


@pytest.mark.parametrize(
    "design",
    [
        "Daily rates vary by 2 points",
        "The same, 250,000 people a day",
        "The noise lasts: correlation 0.5 from day to day",
        "Rate and mix change at weekends",
        "About 32 and 4 a day",
    ],
)
def test_false_alarms_keep_to_the_stated_rate(design):
    assert false_alarms(STEADY[design], 50)[2] <= 0.06


def test_a_weekly_cycle_raises_at_most_one_drift():
    for seed in range(20):
        assert len(alerts(STEADY["0.95 on weekdays, 0.87 at weekends"], seed)[1]) <= 1


@pytest.mark.parametrize(
    ("design", "most"),
    [("0.83 to 0.76 at batch 26", 25), ("0.75 at a 1% rate, 250,000 a day", 30), ("0.50 from the start", 1)],
)
def test_a_true_breach_is_raised_in_time(design, most):
    assert delays(replace(BROKEN[design], batches=60), 500)[0] <= most


def test_a_few_people_a_day_are_not_taken_for_noise_between_batches():
    assert delays(BROKEN["0.70 from the start, about 32 and 4 a day"], 30)[0] <= 300


def test_a_drift_must_be_large_enough_to_matter():
    slight = Days((0.6, 0.564), (10**6, 10**6), earlier_rates=(0.6, 0.57), change=200)
    samples = slight.samples(np.random.default_rng(0))
    assert four_fifths().add(samples, 0) == []
    watch = four_fifths()
    watch.min_drift = 0.01
    watch.add(samples, 0)
    assert watch.state.drifts[0].before == pytest.approx((0.6, 0.57), abs=0.002)


def customers(rng, rates, days):
    """The same 300 people, with the same decisions each day."""
    day = pd.DataFrame(
        {"who": range(300), "g": np.repeat(["a", "b"], 150), "ok": rng.random(300) < np.repeat(rates, 150)}
    )
    return pd.concat(day.assign(day=str(date)) for date in np.datetime64("2027-01-01") + np.arange(days))


def breached(table, **columns):
    rules = Policy.load(policy(FOUR_FIFTHS, count=None, **columns))
    changes = Alarms(rules).follow(batches_of(table, rules, None, "day", "day", None, pd.Timestamp(0).date(), {}))
    return any(condition.kind == "breach" for _, conditions in changes for condition in conditions)


def test_people_who_come_back_count_once():
    tables = [customers(np.random.default_rng(seed), (0.6, 0.48), 90) for seed in range(10)]
    assert sum(breached(table) for table in tables) >= 2
    assert not any(breached(table, id="who") for table in tables)


def test_a_gross_breach_among_people_who_come_back_is_raised():
    assert breached(customers(np.random.default_rng(0), (0.6, 0.25), 60), id="who")


def test_a_history_raises_the_same_alerts_at_once_as_batch_by_batch(tmp_path):
    rng = np.random.default_rng(0)
    years = np.repeat(np.arange(2000, 2024), 3000)
    group = rng.integers(0, np.where(years < 2003, 2, 3))
    chance = np.where((group == 1) & (years > 2009) & (years < 2014), 0.2, 0.6)
    history = pd.DataFrame({"year": years, "g": group, "ok": rng.random(len(years)) < chance})
    once, yearly = (Monitor(policy(FOUR_FIFTHS, count=None), tmp_path / name) for name in ("once.db", "yearly.db"))
    once.add(history, time="year")
    for year, batch in history.groupby("year"):
        yearly.add(batch, str(year))

    def past(monitor):
        return [(one.kind, one.batch, one.recovered) for one in monitor.report().past_alerts if one.limit]

    assert {kind for kind, _, _ in past(once)} == {"breach", "drift"}
    assert past(once) == past(yearly)
