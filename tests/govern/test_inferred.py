"""Findings, verdicts and alerts for groups that are known only as probabilities."""

import numpy as np
import pandas as pd
import pytest
from simulations.inferred_groups import Town, first_alerts, gate_verdicts, policy_for

import evenhand
from evenhand.errors import InputError

OPTIONS = {"probabilities": ["p0", "p1"], "decision": "approved", "count": "n", "favorable": "positive"}


def table(town, people=20_000, seed=0):
    return pd.DataFrame(town.table(np.random.default_rng(seed), people))


@pytest.mark.parametrize("driver", ["group", "address"])
def test_a_true_ratio_of_077_seldom_passes(driver):
    assert gate_verdicts(Town.of(driver=driver), 3000, 60)["pass"] <= 0.05


@pytest.mark.parametrize(
    ("ratio", "judge", "verdict"),
    [
        (1, "interval", "pass"),
        (0.5, "interval", "fail"),
        (0.7, "interval", "inconclusive"),
        (0.7, "point", "inconclusive"),
    ],
)
def test_a_verdict_needs_both_estimators(ratio, judge, verdict):
    data = table(Town.of(ratio=ratio), 200_000)
    (check,) = evenhand.gate(data, policy_for(gate={"judge": judge})).limits
    assert check.verdict == verdict
    assert [group.verdict for group in check.groups] == [verdict]
    assert check.estimators["regression"].value == pytest.approx(ratio, abs=0.02)
    assert "neither need be right" in check.text
    assert evenhand.audit(data, **OPTIONS).inferred[1].four_fifths == verdict


def test_without_a_reference_the_largest_group_is_judged_too():
    data = table(Town.of((0.25, 0.75), ratio=0.4))
    assert evenhand.gate(data, policy_for(reference={"probabilities": "P1"})).verdict == "pass"
    assert evenhand.gate(data, policy_for(reference=None)).verdict == "fail"
    assert [rate.four_fifths for rate in evenhand.audit(data, **OPTIONS).inferred[:2]] == ["pass", "fail"]


def test_people_without_probabilities_hold_back_a_pass():
    data = table(Town.of(ratio=1))
    data.loc[::10, "p1"] = np.nan
    assert "The group is unknown for" in evenhand.gate(data, policy_for()).limits[0].doubts[0]
    assert evenhand.gate(data, policy_for(gate={"max_missing_share": 0.2})).verdict == "pass"


@pytest.mark.parametrize("options", [{"drop_missing": True}, {"exclude": {"status": ["gone"]}}])
@pytest.mark.parametrize(("uneven", "verdict"), [(True, "inconclusive"), (False, "pass")])
def test_rows_that_are_left_out_unevenly_hold_back_a_pass(options, uneven, verdict):
    data = table(Town.of(ratio=1)).assign(status="here")
    lost = data.assign(approved=np.nan, status="gone", n=(data.n * (data.p1 if uneven else 0.3)).round())
    assert evenhand.gate(pd.concat([data, lost]), policy_for(**options)).verdict == verdict


def test_a_small_group_can_be_left_unjudged():
    data = table(Town.of((0.75, 0.245, 0.005), ratio=1, blur=20))
    assert evenhand.gate(data, policy_for(3)).verdict == "inconclusive"
    assert len(evenhand.gate(data, policy_for(3, gate={"min_group_size": 500})).limits[0].too_small) == 1


def test_what_a_policy_cannot_do_with_probabilities_is_refused():
    with pytest.raises(InputError, match="needs each person's group"):
        policy_for(limit={"criterion": "differential_fairness", "max_value": 1})
    with pytest.raises(InputError, match="the reference is one of"):
        policy_for(reference={"race": "p0"})
    with pytest.raises(InputError, match="An incumbent cannot"):
        evenhand.gate(table(Town.of()), policy_for(), incumbent="approved")


def test_an_audit_finds_the_gap_and_opens_again(tmp_path):
    result = evenhand.audit(table(Town.of()), **OPTIONS)
    assert [finding.groups[0] for finding in result.findings] == [{"probabilities": "p1"}]
    assert "neither need be right" in " ".join(str(result).split())
    result.to_json(tmp_path / "audit.json")
    assert evenhand.load_result(tmp_path / "audit.json") == result
    assert not evenhand.audit(table(Town.of(ratio=1)), **OPTIONS).findings


def test_impact_gives_ratios_to_a_reference():
    first, second = evenhand.impact(table(Town.of(), 10**6), **OPTIONS, reference={"probabilities": "p1"}).probabilities
    assert first.regression_ratio.value == pytest.approx(1 / 0.77, abs=0.02)
    assert second.regression_ratio is None


def test_the_packet_shows_both_estimators():
    card = evenhand.review(table(Town.of()), policy_for()).model_card()
    assert "| p1 | regression |" in card


def test_an_alert_needs_both_estimators():
    rng = np.random.default_rng(0)
    assert not first_alerts([Town.of(ratio=0.7)] * 12, 20_000, rng)  # Weighting reads this as 0.85.
    found = first_alerts([Town.of(ratio=1)] * 6 + [Town.of(ratio=0.2)] * 3, 20_000, rng)
    assert found == {"breach": 6, "drift": 6}


def test_the_monitor_stores_sums_and_tells_batches_apart(tmp_path):
    monitor = evenhand.Monitor(policy_for(), tmp_path / "store.db")
    even, uneven = table(Town.of(ratio=1)), table(Town.of(ratio=0.2))
    history = pd.concat([even.assign(day="2027-01-05"), uneven.assign(day="2027-02-05")])
    status = monitor.add(history, time="day")
    assert "Both estimators show it" in next(alert.text for alert in status.alerts if alert.kind == "breach")
    assert monitor.add(even, "2027-01").added == {"2027-01": "unchanged"}
    assert "By regression" in monitor.report().to_html()
    with pytest.raises(InputError, match="other data"):
        monitor.add(even.assign(p0=even.p1, p1=even.p0), "2027-01")
    with pytest.raises(InputError, match="Start a new store"):
        evenhand.Monitor(policy_for(probabilities=["p0"]), tmp_path / "store.db").status()


def test_a_period_without_probabilities_raises_an_alert(tmp_path):
    even = table(Town.of(ratio=1))
    history = pd.concat([even.assign(day="2027-01-05"), even.assign(day="2027-02-05", p0=np.nan)])
    status = evenhand.Monitor(policy_for(), tmp_path / "store.db").add(history, time="day")
    assert "missing_groups" in [alert.kind for alert in status.alerts]


def test_the_monitor_names_groups_that_a_batch_has_too_few_of(tmp_path):
    status = evenhand.Monitor(policy_for(), tmp_path / "store.db").add(table(Town.of(), 200), "2027-01")
    assert any("of p1 rests on under 100" in note for note in status.notes)


def test_an_audit_says_when_only_one_estimator_is_under_four_fifths():
    shown = str(evenhand.audit(table(Town.of(ratio=0.7)), **OPTIONS))
    assert "The estimators disagree on p1" in " ".join(shown.split())
    assert "disagree" not in str(evenhand.audit(table(Town.of(ratio=1)), **OPTIONS))
