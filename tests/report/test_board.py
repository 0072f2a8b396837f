"""What a review board reads first: the request, what would change, and all that a verdict rests on."""

import datetime
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand import InputError
from evenhand.govern.policy_tables import AttributeUse
from evenhand.mitigate import ThresholdRule, compare
from evenhand.mitigate.alternatives import ATTRIBUTE_USES
from evenhand.report import laid_out
from evenhand.report.blocks import Banner, Finding, walk
from evenhand.report.charts import Dots

DAY = datetime.date(2027, 1, 1)
UNEQUAL = {"g": list("aabb"), "d": [1, 0, 1, 0], "n": [300, 700, 1000, 1000]}
EQUAL = UNEQUAL | {"n": [1000] * 4}


def policy(data=None, model=None, **tables):
    columns = {"groups": "g", "decision": "d", "favorable": "positive"} | (data or {})
    rules = {"format": 1, "model": {"name": "credit"} | (model or {}), "data": columns}
    return rules | {"limit": [{"criterion": "four_fifths"}]} | tables


def counted(**tables):
    return policy({"count": "n"}, **tables)


def first(kind, result):
    return next(block for block in laid_out(result).opening if isinstance(block, kind))


def said(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    size = 3000
    g = rng.choice(["north", "south"], size, p=[0.3, 0.7])
    merit = rng.normal(size=size) + 0.6 * (g == "south")
    table = {"g": g, "merit": merit, "noise": rng.normal(size=size), "y": merit + rng.normal(size=size) > 0}
    table |= {"old": merit > 0.2, "d": merit + table["noise"] > 0.6 + 0.5 * (g == "south")}
    table |= {"w": rng.uniform(0.2, 3, size), "n": rng.integers(1, 5, size)}
    frame = pd.DataFrame(table).astype({"y": int, "old": int, "d": int})
    return frame.assign(who=frame.g + (frame.index // 6).astype(str))


@pytest.mark.parametrize("favorable", ["positive", "negative"])
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"count": "n"}, {"id": "who"}])
def test_the_two_models_are_compared_as_a_count_by_hand_would(people, design, favorable):
    packet = evenhand.review(people, policy({"label": "y", "favorable": favorable, **design}), incumbent="old")
    good = int(favorable == "positive")
    for found in (packet.changeover.overall, *packet.changeover.groups):
        rows = people[people.g == found.group["g"]] if found.group else people
        heads = rows.n if "count" in design else pd.Series(1, rows.index)
        weights = rows.w if "weight" in design else heads
        before, after = rows.old == good, rows.d == good
        assert (found.n, found.gained, found.lost) == tuple(
            heads[among].sum() for among in (heads > 0, after & ~before, before & ~after)
        )
        assert found.favorable_rate.in_use.value == pytest.approx(np.average(before, weights=weights))
        assert found.favorable_rate.proposed.value == pytest.approx(np.average(after, weights=weights))
        more_right = (rows.d == rows.y).astype(int) - (rows.old == rows.y)
        assert found.accuracy.change.value == pytest.approx(np.average(more_right, weights=weights))
    card = first(Finding, packet)
    overall = packet.changeover.overall
    assert f"{abs(overall.gained - overall.lost):,} {'fewer' if good else 'more'}." in card.sentence
    assert "Accuracy falls by" in card.sentence
    assert ("These are rows" in card.affected) == ("id" in design)
    assert ("rates are weighted" in card.affected) == ("weight" in design)


def test_the_packet_opens_with_the_request_and_the_cost_of_the_proposal(people):
    packet = evenhand.review(people, policy({"label": "y"}, review={"roles": ["legal"]}), incumbent="old")
    request = laid_out(packet).opening[0]
    assert request.sentence == (
        'The board is asked to decide whether the proposed model "credit" may replace the model in use.'
    )
    assert request.conditions[1].startswith("Asked of: legal.")
    cost = 100 * ((people.old == people.y).mean() - (people.d == people.y).mean())
    fewer = people.old.sum() - people.d.sum()
    for page in (packet.to_html(), packet.model_card()):
        assert f"{fewer:,} fewer. Accuracy falls by {cost:.1f} points" in page


def test_accuracy_is_not_compared_where_only_the_approved_have_outcomes(people):
    data = people.assign(y=people.y.where(people.old == 1))
    packet = evenhand.review(data, policy({"label": "y"}), incumbent="old")
    assert packet.changeover.overall.accuracy.change.value is None
    assert "Accuracy is not known." in first(Finding, packet).sentence


def test_each_tag_is_counted_with_all_who_hold_it():
    data = {"g": ["a", "a;b", "b", "c"] * 50, "d": [1, 1, 0, 1] * 50, "old": [0, 0, 1, 1] * 50}
    packet = evenhand.review(data, policy({"tags": {"g": ";"}}), incumbent="old")
    found = {one.group["g"]: (one.n, one.gained, one.lost) for one in packet.changeover.groups}
    assert found == {"a": (100, 100, 0), "b": (100, 50, 50), "c": (50, 0, 0)}
    assert packet.changeover.overall.n == 200


def test_a_page_withholds_the_gains_of_a_tiny_group(people):
    data = people.assign(g=np.where(people.index < 2, "island", people.g))
    packet = evenhand.review(data, policy({"label": "y"}), incumbent="old")
    rows = [line for line in packet.to_markdown().splitlines() if line.startswith("|")]
    assert any(row.startswith("| north") for row in rows)
    assert not any("island" in row for row in rows)


def test_without_a_model_in_use_the_packet_says_what_it_cannot_tell():
    packet = evenhand.review(EQUAL, counted(gate={"max_increase": 0.02}))
    page = packet.to_html()
    assert "No model in use was given." in page
    assert "Not checked: a gap may be at most 2 points wider" in page
    assert "--incumbent" not in page
    assert "--incumbent" in str(packet)


def test_with_a_model_in_use_the_packet_has_the_verdict_of_the_gate():
    data = {"g": list("aaabb"), "d": [1, 0, 0, 1, 0], "old": [1, 1, 0, 1, 0], "n": [9200, 800, 10000, 10000, 10000]}
    rules = counted(gate={"max_increase": 0.01})
    packet = evenhand.review(data, rules, incumbent="old")
    assert packet.gate.verdict == evenhand.gate(data, rules, incumbent="old").verdict == "fail"
    (broken,) = first(Banner, packet.gate).conditions
    assert "at most 1 point wider than under the model in use, and is 4.0 points wider" in broken


def test_a_threshold_without_its_column_is_refused():
    with pytest.raises(InputError, match="--incumbent"):
        evenhand.review(EQUAL, counted(), incumbent_threshold=0.5)


def test_a_pass_gives_its_conditions_and_approvals_ignore_the_model_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(EQUAL | {"old": [1, 0, 1, 1]}).to_csv("t.csv", index=False)
    (tmp_path / "model.bin").write_text("weights")
    rules = counted(model={"files": "model.bin"}, review={"required": True, "roles": ["legal"]})
    evenhand.record_review("t.csv", rules, role="legal", by="Bea", decision="conditions", note="Only in Ohio.")
    banner = first(Banner, evenhand.review("t.csv", rules, incumbent="old").gate)
    assert banner.sentence == "Pass, on conditions: every binding limit is met."
    assert banner.conditions == ["Condition from Bea (legal): Only in Ohio."]


@pytest.mark.parametrize(
    ("approver", "words"), [({"approved_by": "The risk chief"}, "The risk chief approved"), ({}, "names no approver")]
)
def test_a_pass_by_waiver_names_the_approver(approver, words):
    waiver = {"limit": "four_fifths", "reason": "A trial.", "expires": "2027-06-30", **approver}
    banner = first(Banner, evenhand.gate(UNEQUAL, counted(waiver=[waiver]), today=DAY))
    assert banner.sentence == "Pass, with a waiver: no limit binds, so none had to be met."
    (condition,) = banner.conditions
    assert condition.startswith("Broken, but waived: Four-fifths rule by g.")
    assert words in condition
    assert "until 2027-06-30: A trial." in condition


def test_a_failure_names_its_limit_both_rates_and_the_people():
    gate = evenhand.gate(UNEQUAL, counted())
    assert first(Banner, gate).conditions == [
        'Broken: Four-fifths rule by g. In the share marked "d", the ratio of g: a to g: b is 0.600, and the limit is '
        "at least 0.8."
    ]
    card = first(Finding, gate)
    assert [rate.value for _, rate in card.rates] == pytest.approx([0.3, 0.5])
    assert "over 1,000 people. Of them, about 200 fewer" in card.affected


@pytest.mark.parametrize("favorable", ["positive", "negative"])
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"count": "n"}, {"id": "who"}])
def test_a_card_counts_only_those_whom_its_rate_is_taken_over(people, design, favorable):
    columns = {"decision": "old", "label": "y", "favorable": favorable, **design}
    gate = evenhand.gate(people, policy(columns, limit=[{"criterion": "equal_opportunity", "max_difference": 0.01}]))
    good = int(favorable == "positive")
    deserving = people[people.y == good]
    sides = [deserving[deserving.g == side.group["g"]] for side in gate.limits[0].rates]
    weight = design.get("weight") or design.get("count")
    rates = [np.average(rows.old == good, weights=weight and rows[weight]) for rows in sides]
    size = sides[0].n.sum() if "count" in design else len(sides[0])
    card = first(Finding, gate)
    assert [rate.value for _, rate in card.rates] == pytest.approx(rates)
    unit = "rows" if "id" in design else "people"
    way = "fewer" if favorable == "positive" else "more"
    assert (
        f"over {size:,} {unit}. Of them, about {(rates[1] - rates[0]) * size:,.0f} {way} were marked" in card.affected
    )


def test_a_pass_says_how_large_the_gap_could_be():
    gate = evenhand.gate(EQUAL, counted())
    assert f"could be as low as {gate.limits[0].passing_bound:.3f}, which is inside" in first(Finding, gate).certainty
    assert "Groups were compared by g only." in said(gate)


def test_every_limit_is_charted_and_one_gap_is_one_finding():
    limits = [{"criterion": "four_fifths", "name": f"floor {i}", "min_ratio": 0.7 + i / 100} for i in range(15)]
    document = laid_out(evenhand.gate(UNEQUAL, counted(limit=limits)))
    (chart,) = [block for block in walk(document.body) if isinstance(block, Dots)]
    assert len(chart.panels) == 15
    assert sum(isinstance(block, Finding) for block in document.opening) == 1
    assert "10 more, in the table of limits" in document.opening[0].conditions[-1]


def test_the_use_of_the_attribute_is_never_assumed(tmp_path):
    assert get_args(AttributeUse) == ATTRIBUTE_USES
    assert "does not say whether the proposed model uses g" in said(evenhand.review(EQUAL, counted()))
    model = {"attribute_use": "in training only"}
    assert "uses g in training, but not to decide" in said(evenhand.review(EQUAL, counted(model=model)))
    ThresholdRule([{"g": "a"}, {"g": "b"}], [((0.4, 1.0),), ((0.6, 1.0),)]).save(tmp_path / "rule.json")
    text = said(evenhand.review(EQUAL, counted(model=model | {"files": str(tmp_path / "rule.json")})))
    assert "uses each person's g to decide: the threshold depends on it. That contradicts the policy" in text


@pytest.fixture(scope="module")
def search(people):
    features = people[["merit", "noise"]].assign(postcode=people.noise / 4 + (people.g == "south"))
    settings = {"methods": ["group_thresholds"], "attribute_use": "at decision time", "favorable": "positive"}
    return compare(
        LogisticRegression(), features, people.y, people.g, max_added_cost=0.2, drop=["postcode"], **settings
    )


def test_no_candidate_passes_for_the_proposal(people, search):
    text = said(evenhand.review(people, policy(), include=[search]))
    warning = text.index("These are not the proposed model's figures.")
    assert warning < text.index(search.chosen.name) < text.index("CHOSEN")
    assert "does not say that the proposed model is any of these candidates" in text
    other = policy(model={"candidate": "without postcode"})
    text = said(evenhand.review(people, other, include=[search]))
    assert 'was built as "without postcode", which was not chosen' in text
    assert "the proposed model does not use g" in text
    with pytest.raises(InputError, match=r'no search has it.*"without postcode"'):
        evenhand.review(people, policy(model={"candidate": "without postcodes"}), include=[search])


def test_a_search_opens_with_its_choice_and_says_once_how_rows_were_taken(search):
    banner = first(Banner, search)
    assert f'"{search.chosen.name}"' in banner.sentence
    assert "It uses each person's g to decide." in banner.conditions
    assert "In the group north" in first(Finding, search).sentence
    assert search.to_markdown().count("Each row was taken as a different person") == 1


def test_a_combined_report_keeps_each_verdict_with_its_conditions():
    gate = evenhand.gate(UNEQUAL, counted())
    answer = laid_out(evenhand.combine(gate, evenhand.sample_size(0.5, 0.4))).opening[0]
    assert (answer.verdict, answer.sentence) == ("fail", "Release gate: Fail: a binding limit is broken.")
    assert answer.conditions == first(Banner, gate).conditions
