"""A history that is surely outside its limit, although its recent batches cannot tell."""

import datetime

import numpy as np
import pandas as pd
import pytest
from simulations.alarm_batches import policy
from simulations.long_histories import DESIGNS, outcomes

from evenhand import Monitor


def year(tmp_path, period, selected_of_four):
    """Each day has 30 people at 0.9, and four of whom some are selected."""
    days = pd.date_range("2026-01-01", periods=len(selected_of_four)).strftime("%Y-%m-%d")
    rows = [
        (day, *cell)
        for day, some in zip(days, selected_of_four, strict=True)
        for cell in [("a", 1, 27), ("a", 0, 3), ("b", 1, some), ("b", 0, 4 - some)]
    ]
    monitor = Monitor(policy({"criterion": "four_fifths"}), tmp_path / "s.db", today=datetime.date(2027, 1, 1))
    return monitor.add(pd.DataFrame(rows, columns=["day", "g", "ok", "n"]), time="day", period=period)


LOW = np.resize([3, 2, 4, 2], 365)
"""A ratio of 0.764."""


@pytest.mark.parametrize("period", ["day", "week"])
def test_a_small_group_that_is_outside_all_year_gets_a_warning(tmp_path, period):
    status = year(tmp_path, period, LOW)
    (warning,) = status.warnings
    assert (status.verdict, status.exit_status) == ("warning", 3)
    assert warning.reaches_back
    assert warning.n == 365 * 34
    assert warning.estimate.value == pytest.approx(0.764, abs=0.002)


def test_a_gap_that_is_mended_gets_none(tmp_path):
    status = year(tmp_path, "day", [*LOW[:337], *[4, 3] * 14])
    assert not status.warnings
    assert status.recent[0].batches == 28


def test_the_warning_finds_most_such_years_and_few_at_the_limit():
    assert outcomes(DESIGNS["0.70, about 32 and 4 a day"], 10)[2] >= 0.8
    assert outcomes(DESIGNS["0.80, about 32 and 4 a day"], 10)[2] <= 0.1
