"""Who is held against whom, and on which counts: references, partial labels and repeated people."""

import numpy as np
import pytest
from simulations.alarm_batches import partly_labelled, policy, raises_an_alarm, ten_rows_each
from simulations.alarm_errors import four_fifths

from evenhand import Monitor
from evenhand.govern.contrasts import Harm
from evenhand.monitor.evidence import Samples

FOUR_FIFTHS = {"criterion": "four_fifths"}
TEN_POINTS = {"criterion": "demographic_parity", "max_difference": 0.1}


def batch(**rates):
    counts = [round(5000 * share) for rate in rates.values() for share in (rate, 1 - rate)]
    return {"g": np.repeat(list(rates), 2), "ok": [1, 0] * len(rates), "n": counts}


def pairs(status):
    return sorted((alert.group["g"], alert.reference["g"]) for alert in status.alerts)


def test_a_ratio_is_bounded_from_below_against_the_reference_alone(tmp_path):
    monitor = Monitor(policy(FOUR_FIFTHS, reference={"g": "B"}), tmp_path / "store.db")
    assert pairs(monitor.add(batch(a=0.9, b=0.6, c=0.55, d=0.3), "2027-01")) == [("d", "b")]


def test_a_difference_is_bounded_on_both_sides_of_the_reference(tmp_path):
    monitor = Monitor(policy(TEN_POINTS, reference={"g": "b"}), tmp_path / "store.db")
    status = monitor.add(batch(a=0.9, b=0.6, c=0.8, d=0.3, e=0.55), "2027-01")
    assert pairs(status) == [("a", "b"), ("c", "b"), ("d", "b")]
    assert "for a is more than 10 points above that for b" in status.to_html()


def test_a_drift_is_told_and_explained_against_the_reference(tmp_path):
    monitor = Monitor(policy(FOUR_FIFTHS, reference={"g": "b"}), tmp_path / "store.db")
    monitor.add(batch(a=0.6, b=0.6, c=0.6), "2027-01")
    (alert,) = monitor.add(batch(a=0.8, b=0.6, c=0.58), "2027-02").alerts
    assert "for a has risen from 60.0% to 80.0%, while that for b" in alert.text
    assert alert.explanation.changes[0].reference == {"g": "b"}


def test_a_store_whose_policy_gains_a_reference_is_replayed(tmp_path):
    store = tmp_path / "store.db"
    status = Monitor(policy(FOUR_FIFTHS), store).add(batch(a=0.9, b=0.6, d=0.3), "2027-01")
    assert pairs(status) == [("b", "a"), ("d", "a")]
    assert pairs(Monitor(policy(FOUR_FIFTHS, reference={"g": "b"}), store).status()) == [("d", "b")]


def test_a_reference_that_never_appears_is_not_green(tmp_path):
    status = Monitor(policy(FOUR_FIFTHS, reference={"g": "z"}), tmp_path / "s.db").add(batch(a=0.9, b=0.3), "2027-01")
    assert "The reference, z, is in no batch" in status.alerts[0].text


def test_false_alarms_stay_rare_with_every_group_at_the_limit_of_the_reference():
    sizes = np.array([2000, 500, 500, 500, 500])
    alarmed = 0
    for seed in range(20):
        watch = four_fifths(reference=0, harm=Harm.BELOW)
        hits = np.random.default_rng(seed).binomial(sizes, [0.6, 0.48, 0.48, 0.48, 0.9], (100, 5))
        watch.add(Samples(hits / sizes, np.tile(sizes, (100, 1)).astype(float)), 0)
        alarmed += bool(watch.state.breaches or watch.state.drifts)
    assert alarmed <= 1


@pytest.mark.parametrize(("rates", "is_unfair"), [((0.8, 0.75), False), ((0.64, 0.8), True)])
def test_alarms_follow_the_true_error_rates_whatever_share_is_labelled(rates, is_unfair):
    rng = np.random.default_rng(0)
    rules = policy({"criterion": "equal_opportunity", "max_difference": 0.05}, label="y")
    shares = [(0.05, 0.5)] * 15 + [(0.05, 0.05)] * 15
    assert raises_an_alarm(rules, (partly_labelled(rng, rates, share) for share in shares)) == is_unfair


def test_a_harmful_rate_is_bounded_from_above(tmp_path):
    rules = policy({"criterion": "non_selection_rate", "min_ratio": 0.8}, reference={"g": "b"})
    status = Monitor(rules, tmp_path / "store.db").add(batch(a=0.9, b=0.6, d=0.3), "2027-01")
    assert pairs(status) == [("d", "b")]
    assert "is over 1.25 times" in status.alerts[0].text


@pytest.mark.parametrize(
    ("columns", "rates", "alarms"),
    [
        ({}, (0.6, 0.5), False),
        ({"id": "who"}, (0.6, 0.5), False),
        ({"id": "who", "weight": "w"}, (0.6, 0.5), False),
        ({"id": "who"}, (0.6, 0.35), True),
    ],
)
def test_repeats_within_a_batch_raise_no_false_alarm(columns, rates, alarms):
    rng = np.random.default_rng(0)
    days = (ten_rows_each(rng, day, rates) for day in range(30))
    assert raises_an_alarm(policy(FOUR_FIFTHS, count=None, **columns), days) == alarms


def test_a_pooled_reading_counts_people_who_come_back_once(tmp_path):
    day = ten_rows_each(np.random.default_rng(0), 0)
    monitor = Monitor(policy(FOUR_FIFTHS, count=None, id="who"), tmp_path / "store.db")
    for name in ("2027-01-01", "2027-01-02", "2027-01-03"):
        monitor.add(day, name)
    report = monitor.report()
    assert report.quarter.limits[0].estimate.low == pytest.approx(report.limits[0].estimate.low, abs=0.01)


def test_batches_from_before_the_id_was_counted_keep_working(tmp_path):
    rng = np.random.default_rng(0)
    store = tmp_path / "store.db"
    first = ten_rows_each(rng, 0)
    Monitor(policy(FOUR_FIFTHS, count=None), store).add(first, "2027-01")
    monitor = Monitor(policy(FOUR_FIFTHS, count=None, id="who"), store)
    assert monitor.add(first, "2027-01").added == {"2027-01": "unchanged"}
    monitor.add(ten_rows_each(rng, 1), "2027-02")
    monitor.add({"g": first["g"], "ok": first["ok"]}, "2027-03")
    assert monitor.explain("2027-01", "2027-02").changes
    assert any("not counted in 2 batches" in note for note in monitor.report().notes)
