import numpy as np
import pytest
from simulations.requisitions import EVEN, UNEVEN, Design, drawn, share_surely_under, shares_of_runs
from statsmodels.stats.contingency_tables import StratifiedTable

from evenhand import impact


def over_requisitions(design, seed=0, **settings):
    counts = drawn(design, np.random.default_rng(seed))
    usual = {"decision": "hired", "count": "n", "control": "requisition", "favorable": "positive"}
    return counts, impact(counts, "group", **usual | settings)


def test_the_pooled_result_matches_statsmodels_and_comes_first():
    counts, result = over_requisitions(Design(requisitions=80, applicants=60, ratio=0.6))
    tables = counts["n"].reshape(-1, 2, 2)[:, ::-1, ::-1]
    peer = StratifiedTable(list(tables[(tables.sum(2) > 0).all(1)]))
    gap = result.across_strata[0].pooled[0]
    assert gap.group == {"group": "1"}
    assert gap.ratio.value == pytest.approx(peer.riskratio_pooled)
    assert gap.p_value == pytest.approx(peer.test_null_odds(correction=True).pvalue, abs=1e-12)
    first_finding = result.to_markdown().partition("**By group:**")[2].splitlines()[0]
    assert first_finding.startswith(" Within the same requisition")
    assert f"for group: 1 was {gap.ratio.value:.2f} times" in first_finding


def test_chance_ratios_are_counted_and_not_listed():
    _, result = over_requisitions(Design(requisitions=80))
    below = sum(bool(row.below) for table in result.tables[1:] for row in table.groups)
    page = result.with_words(withhold_under=0).to_markdown()
    assert below > 30
    assert f"{below} ratios are under four-fifths within some requisition" in page
    assert "Within requisition:" not in page
    assert len(page.splitlines()) < 100


def test_the_favourable_decision_and_the_reference_are_honoured():
    design = Design(requisitions=20, applicants=300, shares=(0.4, 0.4, 0.2), ratio=0.5)
    _, result = over_requisitions(design, favorable="negative", reference={"group": 1})
    found = {(gap.group["group"], gap.against["group"]) for gap in result.across_strata[0].pooled if gap.established}
    assert found == {("0", "1"), ("2", "1")}


def test_groups_that_never_meet_are_not_said_to_have_no_gap():
    data = {"sex": list("ffmm"), "job": list("aabb"), "hired": [1, 0, 1, 0], "n": [10, 90, 50, 50]}
    result = impact(data, "sex", decision="hired", count="n", control="job", favorable="positive")
    assert "no job holds two groups to compare" in result.to_markdown()


def test_more_strata_than_get_tables_are_still_pooled():
    _, result = over_requisitions(Design(requisitions=1100, applicants=10, ratio=0.6))
    assert len(result.tables) == 1
    assert result.across_strata[0].pooled[0].established
    assert "The findings cover all" in result.notes[-1]


def test_false_findings_are_rare_where_the_crude_ratio_misleads():
    assert shares_of_runs(EVEN["steered"], 60)["any finding"] <= 0.12


def test_a_ratio_of_just_four_fifths_is_seldom_called_surely_under_it():
    assert share_surely_under(0.8, 60) <= 0.05
    assert share_surely_under(0.7, 20) >= 0.6


@pytest.mark.parametrize("name", ["0.8 everywhere, steered", "0.3 in one of 300 applicants"])
def test_a_planted_gap_is_found(name):
    assert shares_of_runs(UNEVEN[name], 20)["planted"] >= 0.75
