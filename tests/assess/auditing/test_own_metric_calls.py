"""A smooth metric of the confusion counts is called a few times, and every metric keeps the bootstrap's interval."""

import numpy as np
import pytest

import evenhand
from evenhand.assess.auditing import custom


def cells(y_true, y_pred, sample_weight=None):
    return np.bincount((2 * y_true + y_pred).astype(int), sample_weight, 4).astype(float)


def correlation(y_true, y_pred, sample_weight=None):
    tn, fp, fn, tp = cells(y_true, y_pred, sample_weight)
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def with_a_corner(y_true, y_pred, sample_weight=None):
    tn, fp, fn, tp = cells(y_true, y_pred, sample_weight)
    return min(tp / (tp + fn), tn / (tn + fp))


def with_a_step(y_true, y_pred, sample_weight=None):
    value = correlation(y_true, y_pred, sample_weight)
    return value + (value > 0.43)


def rounded(y_true, y_pred, sample_weight=None):
    return round(correlation(y_true, y_pred, sample_weight), 1)


def of_the_order(y_true, y_pred, sample_weight=None):
    return np.mean(y_true[:100] == y_pred[:100])


def of_scores(y_true, y_score, sample_weight=None):
    return np.average((y_true - y_score) ** 2, weights=sample_weight)


def intervals(metric, rows, **options):
    rng = np.random.default_rng(rows)
    label = rng.integers(0, 2, rows)
    data = {
        "sex": rng.choice(["f", "m"], rows),
        "paid": label,
        "ok": np.where(rng.random(rows) < 0.7, label, 1 - label),
        "score": rng.random(rows),
        "w": rng.random(rows) + 0.5,
        "person": rng.integers(0, rows // 2, rows),
    }
    result = evenhand.audit(data, "sex", decision="ok", label="paid", score="score", metrics={"own": metric}, **options)
    found = [entry.metrics["own"] for entry in (result.overall, *result.groups)]
    return np.array([[one.low, one.high] for one in found])


DESIGNS = [(60, {}), (600, {}), (3000, {}), (3000, {"weight": "w"}), (3000, {"id": "person"})]


@pytest.mark.parametrize("metric", [correlation, with_a_corner, with_a_step, rounded, of_the_order, of_scores])
@pytest.mark.parametrize(("rows", "options"), DESIGNS)
def test_the_interval_is_that_from_calling_the_metric_on_every_resample(metric, rows, options, monkeypatch):
    quick = intervals(metric, rows, **options)
    monkeypatch.setattr(custom, "interpolated", lambda totals, measure: None)
    full = intervals(metric, rows, **options)
    assert (np.abs(quick - full) <= 0.01 * np.diff(full)).all()


@pytest.mark.parametrize(("rows", "options"), DESIGNS[1:])
def test_a_smooth_metric_of_the_counts_needs_a_sixth_of_the_calls(rows, options):
    calls = []

    def counted(y_true, y_pred, sample_weight=None):
        calls.append(len(y_true))
        return correlation(y_true, y_pred, sample_weight)

    intervals(counted, rows, **options)
    assert len(calls) <= 3 * 200 / 6
