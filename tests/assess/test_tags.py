"""Overlapping groups in each job, against brute force and against a known truth."""

import csv
import datetime
import json

import numpy as np
import pandas as pd
import pytest
from simulations.tag_coverage import DESIGNS, Design, gate_verdicts, simulate
from sklearn.metrics import roc_auc_score

import evenhand
from evenhand.govern.policy import Policy

TAGS = ["asian", "black", "white"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    size = 6000
    frame = pd.DataFrame(rng.random((size, 3)) < [0.2, 0.25, 0.6], columns=TAGS)
    frame["score"] = (rng.random(size) * np.where(frame.black, 0.75, 1)).round(2)
    frame["ok"] = frame.score >= 0.5
    frame["y"] = rng.random(size) < frame.score
    frame["known"] = rng.random(size) > 0.03
    frame["race"] = [[tag for tag in TAGS if row[tag]] if row.known else None for _, row in frame.iterrows()]
    extra = {"w": rng.lognormal(0, 0.5, size), "n": rng.integers(0, 4, size), "who": rng.integers(0, 1500, size)}
    return frame.assign(sex=rng.choice(["f", "m"], size), **extra)


def sides(people, tag, reference=None):
    others = people.known & ~people[tag] & (people[reference] if reference else True)
    return people[people.known & people[tag]], people[others]


def policy(limit=None, gate=None, **data):
    data = {"tags": "race", "decision": "ok", "favorable": "positive"} | data
    limits = [limit or {"criterion": "four_fifths"}]
    return {"format": 1, "model": {"name": "m"}, "data": data, "limit": limits, "gate": gate or {}}


@pytest.mark.parametrize("reference", [None, "white"])
def test_rates_and_gaps_equal_brute_force(people, reference):
    options = {"score": "score", "threshold": 0.5, "label": "y", "weight": "w", "count": "n"}
    result = evenhand.audit(people, tags="race", reference=reference and {"race": reference}, **options)
    by_hand = {
        "selection_rate": lambda part: np.average(part.ok, weights=part.w * part.n),
        "false_positive_rate": lambda part: np.average(part.ok, weights=part.w * part.n * ~part.y),
        "auc": lambda part: roc_auc_score(part.y, part.score, sample_weight=part.w * part.n),
    }
    for tag in ("asian", "black"):
        holders, others = sides(people, tag, reference)
        found = result.tags[0].tag(tag)
        assert found.holders.n == holders.n.sum()
        assert found.others.n == others.n.sum()
        assert found.also_reference == (holders.n[holders.white].sum() if reference else None)
        for metric, measure in by_hand.items():
            assert result.rate(metric, race=tag).value == pytest.approx(measure(holders))
            assert found.comparisons[metric].difference.value == pytest.approx(measure(holders) - measure(others))
            assert found.comparisons[metric].ratio.value == pytest.approx(measure(holders) / measure(others))


@pytest.mark.parametrize("design", [{}, {"id": "who"}, {"weight": "w"}])
def test_a_gap_is_that_of_a_yes_no_column_at_the_shared_error_rate(people, design):
    found = evenhand.audit(people, tags="race", decision="ok", **design).tags[0].tag("black")
    plain = evenhand.audit(
        people[people.known], "black", decision="ok", reference={"black": False}, confidence=1 - 0.05 / 3, **design
    )
    expected = next(gap for gap in plain.comparisons if gap.metric == "selection_rate")
    assert found.comparisons["selection_rate"].difference.low == pytest.approx(expected.difference.low)
    assert found.comparisons["selection_rate"].ratio.high == pytest.approx(expected.ratio.high)
    assert found.holders.people == (sides(people, "black")[0].who.nunique() if "id" in design else None)


def test_nobody_is_counted_twice(people):
    result = evenhand.audit(people, "sex", tags="race", decision="ok")
    summary = result.tags[0]
    assert result.overall.n == len(people)
    assert summary.unknown + summary.untagged + summary.with_one + summary.with_several == len(people)
    assert summary.untagged == (people.known & ~people[TAGS].any(axis=1)).sum()
    assert result.groups == evenhand.audit(people, "sex", decision="ok").groups


def test_a_regression_is_compared_by_tag(people):
    found = evenhand.audit(people, tags="race", score="score", task="regression").tags[0].tag("black")
    holders, others = sides(people, "black")
    assert found.comparisons["mean_prediction"].difference.value == pytest.approx(
        holders.score.mean() - others.score.mean()
    )


def test_findings_are_sentences_and_results_are_saved(people):
    result = evenhand.audit(people, tags="race", decision="ok", reference={"race": "WHITE"})
    assert [finding.groups for finding in result.findings] == [({"race": "black"}, {"race": "white (not black)"})]
    assert "for black and" in result.findings[0].text
    assert str(evenhand.Audit.from_json(json.loads(result.to_json()))) == str(result)


@pytest.mark.parametrize("values", [["a", "a"], ["none", "none"], [None, "unknown"]])
def test_tags_that_cannot_be_compared_say_so(values):
    data = {"race": values, "ok": [1, 0]}
    assert "no tag could be compared" in str(evenhand.audit(data, tags="race", decision="ok"))
    assert "No tag has a ratio" in str(evenhand.impact(data, tags="race", decision="ok", favorable="positive"))
    assert evenhand.gate(data, policy()).verdict == "inconclusive"


def test_impact_ratios_equal_brute_force(people, tmp_path):
    result = evenhand.impact(people, tags="race", decision="ok", favorable="positive", reference={"race": "white"})
    holders, others = sides(people, "black", "white")
    row = result.tags[0].tags[1]
    assert row.holders.ratio.value == pytest.approx(holders.ok.mean() / others.ok.mean())
    assert row.holders.verdict == "fail"
    assert result.tags[0].known == people.known.sum()
    result.to_csv(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert [line["compared_with"] for line in csv.DictReader(file)] == [
            "white (not asian)",
            "white (not black)",
            "",
        ]


def test_the_gate_judges_each_tag(people):
    (check,) = evenhand.gate(people, policy(reference={"race": "white"})).limits
    holders, others = sides(people, "black", "white")
    assert check.verdict == "fail"
    assert check.estimate.value == pytest.approx(holders.ok.mean() / others.ok.mean())
    assert {group.group["race"]: group.verdict for group in check.groups} == {"asian": "pass", "black": "fail"}


@pytest.mark.parametrize(
    ("gate", "data", "verdict"),
    [
        ({}, {}, "pass"),
        ({"max_missing_share": 0.01}, {}, "inconclusive"),
        ({"expected_groups": {"race": ["ASIAN"]}}, {}, "pass"),
        ({"expected_groups": {"race": ["black"]}}, {}, "inconclusive"),
        ({"min_group_size": 10_000}, {}, "inconclusive"),
        ({}, {"reference": {"race": "black"}}, "inconclusive"),
        ({}, {"exclude": {"lost": [True]}}, "inconclusive"),
    ],
)
def test_doubts_keep_tags_from_passing(people, gate, data, verdict):
    fair = people[~people.black].assign(lost=lambda frame: frame.asian & (frame.sex == "f"))
    assert evenhand.gate(fair, policy(gate=gate, **data)).verdict == verdict


def test_a_tag_whose_holders_were_all_left_out_keeps_the_gate_from_passing():
    data = {"race": ["a", "a", "b", "b", "c"], "ok": [1, 0, 1, 0, None], "n": [5000, 5000, 5000, 5000, 40]}
    (check,) = evenhand.gate(data, policy(count="n", drop_missing=True)).limits
    assert check.verdict == "inconclusive"
    assert "100.0% of c" in check.text


def test_the_gate_compares_each_tag_with_the_incumbent(people):
    data = people.assign(old=people.sex == "f")
    loose = policy({"criterion": "demographic_parity", "max_difference": 0.5}, {"max_increase": 0.08})
    (check,) = evenhand.gate(data, loose, incumbent="old", today=datetime.date(2026, 1, 1)).limits
    assert [group.group["race"] for group in check.groups if group.verdict == "fail"] == ["black"]


def test_other_jobs_refuse_tags(people, tmp_path):
    tally = evenhand.tally(people, tags="race", decision="ok")
    jobs = [
        lambda: evenhand.scan(people, tags="race", decision="ok"),
        lambda: evenhand.proxies(people, "sex", tags="race"),
        lambda: evenhand.explain_change(tally, tally),
        lambda: evenhand.audit(people, tags="race", decision="ok", label="y", metrics=[roc_auc_score]),
        lambda: evenhand.audit(people, tags="race", score="score", favorable="positive", quantiles=4),
        lambda: evenhand.audit(tally, "race"),
        lambda: evenhand.audit(tally).gap("selection_rate"),
        lambda: evenhand.impact(people, tags="race", sex="sex", race="race", decision="ok", favorable="positive"),
        lambda: evenhand.Monitor(policy(), tmp_path / "store.db").add(people, batch="2026-01-01"),
        lambda: Policy.load(policy()).mitigator(),
        lambda: Policy.load(policy({"criterion": "differential_fairness", "max_value": 1.0})),
        lambda: Policy.load(policy({"criterion": "four_fifths", "by": [["race", "sex"]]}, groups="sex")),
    ]
    for job in jobs:
        with pytest.raises(evenhand.InputError, match="tags"):
            job()


def test_intervals_hold_for_all_tags_at_once():
    found = simulate(DESIGNS["reference"], runs=60)
    assert min(found.differences, found.ratios) >= 0.88
    assert found.any_finding <= 0.12


def test_a_penalty_is_found():
    assert simulate(Design(tags=6, penalty=0.1), runs=20).penalty_found >= 0.85


def test_the_gate_seldom_passes_a_tag_at_the_limit_and_fails_one_far_below():
    assert gate_verdicts(0.8, runs=25, every_tag=False)["pass"] <= 0.16
    assert gate_verdicts(0.6, runs=10, every_tag=False)["fail"] >= 0.9
