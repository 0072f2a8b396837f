"""Groups as probabilities, where only one estimator sees the gap."""

import datetime

import numpy as np
import pandas as pd
import pytest

from evenhand import Monitor, monitor_overview
from evenhand.report import laid_out
from evenhand.report.blocks import walk
from evenhand.report.charts import Curves

POLICY = {
    "format": 1,
    "model": {"name": "credit"},
    "data": {
        "probabilities": ["p_a", "p_b"],
        "reference": {"probabilities": "p_a"},
        "decision": "ok",
        "favorable": "positive",
    },
    "limit": [{"criterion": "four_fifths"}],
}
TODAY = datetime.date(2025, 5, 26)


def weeks_at(ratio, weeks=20):
    """Decisions go with the true group alone, so regression is right and weighting understates the gap."""
    rng = np.random.default_rng(0)
    size = 4000 * weeks
    chance = rng.beta(1, 1, size)
    is_b = rng.random(size) < chance
    ok = rng.random(size) < np.where(is_b, 0.75 * ratio, 0.75)
    day = np.datetime64("2025-01-06") + 7 * (np.arange(size) // 4000)
    return pd.DataFrame({"p_a": 1 - chance, "p_b": chance, "ok": ok.astype(int), "day": day.astype(str)})


def monitored(folder, ratio, weeks=20):
    monitor = Monitor(POLICY, folder / "s.db", today=TODAY)
    monitor.add(weeks_at(ratio, weeks), time="day", period="week")
    return monitor.report()


def test_one_estimator_outside_the_limit_is_a_warning(tmp_path):
    status = monitored(tmp_path, 0.76)
    assert not status.alerts
    assert (status.verdict, status.exit_status) == ("warning", 3)
    (warning,) = status.warnings
    assert {one.estimator: one.verdict for one in warning.estimators} == {"weighted": "pass", "regression": "fail"}
    assert warning.estimators[1].estimate.value == pytest.approx(0.76, abs=0.02)
    assert "disagree: by regression it is surely outside" in monitor_overview(tmp_path / "s.db").models[0].warnings[0]

    document = laid_out(status)
    assert "two estimators, which disagree" in document.opening[0].sentence
    (chart,) = [block for block in walk(document.body) if isinstance(block, Curves)]
    last = {series.name: series.estimates[-1].value for series in chart.panels[0].series}
    assert last == pytest.approx({"By weighting": 0.91, "By regression": 0.76}, abs=0.05)
    assert chart.y_title == "Worst ratio against p_a"


def test_a_fair_model_gets_no_warning(tmp_path):
    status = monitored(tmp_path, 0.9)
    assert (status.verdict, status.exit_status) == ("pass", 0)


def test_two_batches_are_too_few_for_a_warning(tmp_path):
    assert not monitored(tmp_path, 0.6, weeks=2).warnings
