"""A step across the limit is a change of level, and no noise."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulations import recent_steps
from simulations.alarm_errors import BROKEN, WITHIN, delays, false_alarms, four_fifths
from simulations.gate_errors import POLICY, counted

from evenhand import Monitor
from evenhand.stats.steps import likeliest_step

NOISY_FALL = BROKEN["The same, with rates that vary by 1.5 points"]


def breaches(changes):
    return [signal for change in changes for signal in change.breaches or []]


def test_the_likeliest_step_is_the_weighted_least_squares_split():
    rng = np.random.default_rng(0)
    sampling = rng.uniform(0.5, 4, (20, 30))
    values = rng.normal(0, np.sqrt(sampling))
    sampling[-1] = np.inf

    def squares(series, rows):
        weights, some = 1 / sampling[rows, series], values[rows, series]
        return weights @ (some - np.average(some, weights=weights)) ** 2

    def best(series):
        return min(range(3, 18), key=lambda at: squares(series, slice(at)) + squares(series, slice(at, 19)))

    assert likeliest_step(values, sampling, 0, 3, 2).start.tolist() == [best(series) for series in range(30)]


@pytest.mark.parametrize(
    ("design", "most"),
    [
        ("0.95 to 0.68 at batch 26, 1,250 in each group", 2),
        ("The same, with rates that vary by 1.5 points", 5),
        ("The same, after a like fall in batches 161 to 170", 8),
    ],
)
def test_a_large_fall_is_a_breach_within_a_few_batches(design, most):
    assert delays(replace(BROKEN[design], batches=BROKEN[design].change + 15), 40)[0] <= most


def test_a_fall_that_stops_at_the_limit_is_no_breach():
    assert false_alarms(replace(WITHIN["The same, 250,000 a day"], batches=110), 100)[0] <= 0.05


def test_a_fall_is_dated_alike_however_the_batches_are_divided():
    samples = replace(NOISY_FALL, batches=40).samples(np.random.default_rng(0))
    together = breaches(four_fifths().add(samples, 0))
    watch = four_fifths()
    singly = breaches(change for batch in range(40) for change in watch.add(samples[batch : batch + 1], batch))
    assert singly == together
    assert [signal.since for signal in together] == [25]


def monitor_after(store, ratios, policy=POLICY):
    """A monitor with a day at each ratio, of 1,250 people in each group."""
    days = pd.date_range("2026-03-01", periods=len(ratios))
    monitor = Monitor(policy, store, today=days[-1].date() + datetime.timedelta(1))
    tables = [pd.DataFrame(counted([600, round(600 * ratio)], [1250, 1250])) for ratio in ratios]
    monitor.add(
        pd.concat(table.assign(at=day) for table, day in zip(tables, days, strict=True)), time="at", period="day"
    )
    return monitor


@pytest.mark.parametrize("since", [3, 19, 26])
def test_the_recent_figure_starts_at_a_step(tmp_path, since):
    (recent,) = monitor_after(tmp_path / "s.db", [0.95] * 25 + [0.68] * since).status().recent
    assert (recent.verdict, recent.first, recent.batches) == ("fail", "2026-03-26", since)
    assert recent.estimate.value == pytest.approx(0.68)
    assert "step at 2026-03-26" in recent.text


def test_an_acknowledged_drift_does_not_hide_a_crossed_limit(tmp_path):
    monitor = monitor_after(tmp_path / "s.db", [0.95] * 25 + [0.755] * 5)
    (drift,) = monitor.status().alerts
    assert drift.kind == "drift"
    status = monitor.acknowledge(drift.id)
    assert (status.verdict, status.exit_status) == ("warning", 3)


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([0.95] * 25 + [0.7], "inconclusive"),
        ([0.85] * 25 + [1.0], "pass"),
        ([0.7] * 25 + [0.4], "fail"),
        ([0.6] * 25 + [0.79] * 3, "fail"),
        ([0.6] * 25 + [0.95] * 3, "pass"),
    ],
)
def test_a_fresh_step_changes_the_verdict_only_by_crossing_the_limit(tmp_path, ratios, verdict):
    assert monitor_after(tmp_path / "s.db", ratios).status().recent[0].verdict == verdict


def test_the_recent_figure_after_a_noisy_step_holds_the_new_ratio():
    covers, fails, _ = recent_steps.outcomes(recent_steps.DESIGNS["19 batches ago"], 30)
    assert covers >= 0.85
    assert fails == 1


@pytest.mark.parametrize("days", [2, 10])
def test_the_recent_sentence_quotes_the_estimates_interval(tmp_path, days):
    rules = POLICY.model_dump(exclude_defaults=True)
    rules["limit"] = [*rules["limit"], {"criterion": "demographic_parity", "max_difference": 0.2}]
    ratio, difference = monitor_after(tmp_path / "s.db", [0.79] * days, rules).status().recent
    assert f"{ratio.estimate.low:.3f} to {ratio.estimate.high:.3f}" in ratio.text
    assert f"{100 * difference.estimate.low:.1f} to {100 * difference.estimate.high:.1f}" in difference.text
