"""Groups that are unknown more often with one decision than with the other."""

import numpy as np
import pandas as pd
import pytest
from simulations.unknown_groups import DESIGNS, POLICY, simulate

import evenhand

DECIDED = {"decision": "good", "favorable": "positive"}
RATES = "unknown for 80.0% of those"


@pytest.fixture(scope="module")
def loans():
    """The true ratio is 0.65. The group is unknown for 80% of denials and 5% of approvals."""
    counts = {("a", 1): 3040, ("a", 0): 160, ("b", 1): 494, ("b", 0): 96, (None, 1): 186, (None, 0): 1024}
    table = pd.DataFrame([row for row, n in counts.items() for _ in range(n)], columns=["group", "good"])
    return table.assign(n=1, id=np.arange(len(table)), income=np.random.default_rng(0).normal(size=len(table)))


def opening(result):
    return " ".join(str(result).split())[:2000]


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"weight": "n"}, {"reference": {"group": "a"}}])
def test_an_audit_does_not_call_the_rule_met(loans, options, tmp_path):
    result = evenhand.audit(loans, "group", **DECIDED, **options)
    assert [one.verdict for one in result.criteria if one.verdict] == ["inconclusive"]
    assert result.unknown_groups[0].rate_if_unknown == pytest.approx(186 / 1210)
    assert RATES in opening(result)
    result.to_json(tmp_path / "audit.json")
    result.to_xlsx(tmp_path / "audit.xlsx")
    assert RATES in evenhand.load_result(tmp_path / "audit.json").to_html()


def test_no_group_passes_in_impact(loans):
    result = evenhand.impact(loans, "group", rows="applications", **DECIDED)
    assert result.tables[0].groups[1].verdict == "inconclusive"
    assert RATES in opening(result)


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"weight": "n"}])
def test_adjusted_gaps_open_with_the_rates(loans, options):
    assert RATES in opening(evenhand.adjusted(loans, "group", factors="income", **DECIDED, **options))


def test_a_funnel_opens_with_the_rates(loans):
    table = loans.assign(status=loans.good.map({0: "Applied", 1: "Hired"}))[["group", "status"]]
    result = evenhand.funnel(table, "group", status="status", stages=["Applied", "Hired"])
    assert result.overall.tables[0].groups[1].verdict == "inconclusive"
    assert RATES in opening(result)


@pytest.mark.parametrize("groups", [{"groups": "group"}, {"tags": {"group": ";"}}, {"probabilities": ["a", "b"]}])
@pytest.mark.parametrize("limit", [{"criterion": "four_fifths"}, {"criterion": "demographic_parity", "min_ratio": 0.7}])
def test_the_gate_does_not_pass_whatever_share_it_allows(loans, groups, limit):
    chance = loans.group.map({"a": 0.99, "b": 0.01})
    table = loans.assign(a=chance, b=1 - chance)
    policy = POLICY | {"data": DECIDED | groups, "limit": [limit]}
    assert evenhand.gate(table.dropna(), policy).verdict == "pass"
    result = evenhand.gate(table, policy)
    assert result.verdict == "inconclusive"
    assert RATES in opening(result)
    assert RATES in opening(evenhand.audit(table, **groups, **DECIDED))
    assert RATES in opening(evenhand.impact(table, rows="applications", **groups, **DECIDED))


def test_too_few_to_overturn_the_rule_leave_it_met():
    data = {"group": ["a", "a", "b", "b", None], "good": [1, 0, 1, 0, 0], "n": [5000, 10, 5000, 10, 80]}
    assert not evenhand.audit(data, "group", count="n", **DECIDED).unknown_groups
    assert evenhand.gate(data, POLICY).verdict == "pass"


@pytest.mark.parametrize("design", ["Mortgages, more uneven", "A join lacks 80% of denials"])
def test_a_true_breach_is_seldom_called_met(design):
    met = simulate(DESIGNS[design], 0.79, 30_000, runs=20)
    assert met.ignoring > 0.5
    assert max(met.audit, met.gate) <= 0.15


@pytest.mark.parametrize("design", ["Mortgages", "Mortgages, more uneven", "Hiring, declined to say"])
def test_ordinary_non_response_still_passes(design):
    assert min(simulate(DESIGNS[design], 0.95, 30_000, runs=10)) == 1
