import numpy as np
import pytest
from simulations.change_causes import applicants, named_causes

from evenhand import Monitor, explain_change

COLUMNS = {"decision": "approved", "score": "score", "label": "repaid"}


@pytest.mark.parametrize(
    ("design", "settings", "cause"),
    [
        ("no change", {}, "noise"),
        ("population shift", {}, "population shift"),
        ("population shift", {"decision": None, "threshold": 0.5}, "population shift"),
        ("population shift", {"score": None}, "error rates moved"),
        ("population shift", {"label": None}, "scores moved"),
        ("moved threshold", {}, "changed treatment"),
        ("moved threshold", {"score": None}, "error rates moved"),
        ("retrained model", {}, "scores moved"),
        ("retrained model", {"declined_labelled": (1.0, 0.3)}, "scores moved"),
    ],
)
def test_a_cause_is_named_only_as_far_as_the_evidence_goes(design, settings, cause):
    assert named_causes(design, 5, **settings)[cause] >= 4


def test_the_split_by_score_adds_up():
    rng = np.random.default_rng(0)
    result = explain_change(applicants(rng, 5000), applicants(rng, 5000, shift=-0.3, threshold=0.6), "sex", **COLUMNS)
    (change,) = result.changes
    assert change.scores.mix.value + change.scores.rate.value == pytest.approx(change.change.value)
    assert "Decisions at the same score" in result.to_html()


def test_a_shift_inside_one_bin_is_not_called_treatment():
    rng = np.random.default_rng(0)
    periods = [applicants(rng, 10_000), applicants(rng, 10_000, shift=-0.4)]
    for period in periods:
        period["score"] = np.exp(12 * period["score"]) ** 3
    assert explain_change(*periods, "sex", **COLUMNS).changes[0].cause == "error rates moved"


def test_the_monitor_keeps_the_scores_that_explain_an_alert(tmp_path):
    rng = np.random.default_rng(0)
    policy = {
        "format": 1,
        "model": {"name": "credit"},
        "data": {"groups": "sex", "favorable": "positive", **COLUMNS},
        "limit": [{"criterion": "four_fifths"}],
    }
    monitor = Monitor(policy, tmp_path / "store.db")
    monitor.add(applicants(rng, 20_000), "2027-01")
    status = monitor.add(applicants(rng, 20_000, shift=-0.4), "2027-02")
    assert status.alerts[0].explanation.changes[0].cause == "population shift"
