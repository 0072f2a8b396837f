"""A step across the limit is a change of level, and no noise."""

from dataclasses import replace

import numpy as np
import pytest
from simulations.alarm_errors import BROKEN, WITHIN, delays, false_alarms, four_fifths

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
