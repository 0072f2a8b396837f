"""Among many groups or attributes, how often is some gap called real, or surely under four-fifths?"""

import numpy as np
import pytest
from simulations.sure_claims import CLAIMS, DESIGNS, banner_claims, drawn, share_of_runs, shares_of_banners

import evenhand
from evenhand.govern.withholding.rebasing import rebased
from evenhand.parts import changed

OPTIONS = {"count": "n", "selected": "hired", "favorable": "positive"}
OTHERS = ["b", "c", "d"]


@pytest.mark.parametrize("claim", CLAIMS)
def test_groups_at_the_limit_are_seldom_called_surely_under(claim):
    assert share_of_runs(claim, 0.8, 100) <= 0.08


@pytest.mark.parametrize("claim", CLAIMS)
def test_groups_well_under_the_limit_are_called_so(claim):
    assert share_of_runs(claim, 0.7, 20) >= 0.9


@pytest.mark.parametrize("design", ["no gap", "no gap, with references"])
def test_four_attributes_share_the_chance_of_a_false_gap(design):
    assert shares_of_banners(DESIGNS[design], 200)["real"] <= 0.065


@pytest.mark.parametrize("design", ["0.8 in each", "0.8 in each, with a control"])
def test_four_attributes_share_the_chance_of_being_wrongly_surely_under(design):
    assert shares_of_banners(DESIGNS[design], 200)["surely under"] <= 0.05


def test_a_gap_in_one_of_four_attributes_is_found():
    assert shares_of_banners(DESIGNS["0.7 in one"], 20)["real"] >= 0.9


def two_groups(hired, people=400):
    """Of the men, half are hired. The other attributes each have one group."""
    table = {"sex": ["f", "m"], "n": [people, people], "hired": [hired, people // 2], "job": ["clerk"] * 2}
    return table | {name: [name] * 2 for name in OTHERS}


def words_of(result):
    return " ".join(result.to_markdown().split())


@pytest.mark.parametrize(
    ("table", "control", "alone", "among_four"),
    [
        (two_groups(168), None, (True, False), (False, False)),
        (two_groups(76, 200), None, (True, False), (False, False)),
        (two_groups(132), None, (True, True), (True, False)),
        (two_groups(134), "job", (True, True), (True, False)),
        (two_groups(100), None, (True, True), (True, True)),
    ],
)
def test_a_marginal_claim_needs_more_among_four_attributes(table, control, alone, among_four):
    assert banner_claims(evenhand.impact(table, "sex", control=control, **OPTIONS)) == alone
    assert banner_claims(evenhand.impact(table, ["sex", *OTHERS], control=control, **OPTIONS)) == among_four


@pytest.mark.parametrize("hired", [76, 60])
def test_a_card_explains_evidence_that_is_weaker_than_its_interval(hired):
    text = words_of(evenhand.impact(two_groups(hired, 200), ["sex", *OTHERS], **OPTIONS))
    assert "Allowing for every attribute in this report, it is" in text
    assert "interval includes 1" not in text


def test_other_attributes_leave_a_tables_own_figures_alone():
    data = drawn(DESIGNS["0.7 in one"], np.random.default_rng(0))
    alone = evenhand.impact(data, "a3", **OPTIONS).tables[0]
    among_four = evenhand.impact(data, ["a3", "a0", "a1", "a2"], **OPTIONS).tables[0]
    strict = evenhand.impact(data, "a3", confidence=1 - 0.05 / 4, **OPTIONS).tables[0]
    for own, shared, wide in zip(alone.groups, among_four.groups, strict.groups, strict=True):
        assert own.joint_ratio is None
        assert changed(shared, joint_ratio=None) == own
        if own.group != alone.reference:
            assert shared.joint_ratio.high == pytest.approx(wide.ratio.high)


def test_ratios_to_a_withheld_group_are_replaced_by_ones_that_still_allow_for_every_attribute():
    table = {"sex": ["f", "m", "x"], "n": [400, 400, 3], "hired": [163, 200, 3]}
    table |= {name: [name] * 3 for name in OTHERS}
    result = evenhand.impact(table, ["sex", *OTHERS], **OPTIONS)
    women, men = rebased(result.tables[0], result.tables[0].groups[:2], 0.05).groups
    assert women.ratio.high < 1 < women.joint_ratio.high
    assert men.joint_ratio is None


def test_tags_share_the_error_rate():
    table = two_groups(76, 200) | {"needs": ["deaf", "blind"]}
    options = OPTIONS | {"tags": {"needs": ";"}, "reference": {"needs": "blind"}}
    assert banner_claims(evenhand.impact(table, **options))[0]
    assert not banner_claims(evenhand.impact(table, OTHERS, **options))[0]


def test_inferred_groups_share_the_error_rate():
    table = {"p_f": [1.0, 1.0, 0.0, 0.0], "p_m": [0.0, 0.0, 1.0, 1.0], "hired": [1, 0, 1, 0], "n": [132, 268, 200, 200]}
    table |= {name: [name] * 4 for name in OTHERS}
    options = {"count": "n", "decision": "hired", "favorable": "positive"}
    options |= {"probabilities": ["p_f", "p_m"], "reference": {"probabilities": "p_m"}}
    alone = evenhand.impact(table, **options).probabilities[0]
    among_four = evenhand.impact(table, OTHERS, **options).probabilities[0]
    assert alone.four_fifths == "fail"
    assert among_four == changed(alone, four_fifths="inconclusive")
