"""A candidate recommender against the one in use."""

import numpy as np
import pandas as pd
import pytest
from simulations.ranking_checks import paired_coverage, paired_exposure_coverage

import evenhand

RANDOM = np.random.default_rng(0)
USER = np.repeat(np.arange(900), 3)
OLD = pd.DataFrame(
    {"user": USER, "item": RANDOM.integers(0, 5, 2700) + np.tile([0, 5, 10], 900), "rank": [1, 2, 3] * 900}
)
OLD["sex"] = np.where(USER < 3, "x", np.where(USER % 3, "m", "f"))
OLD["click"] = RANDOM.random(2700) < 0.3
NEW = OLD.assign(click=OLD.click & (USER % 15 != 0))
"""A fifth of women lose their clicks."""


@pytest.fixture
def gate(tmp_path):
    OLD.to_csv(tmp_path / "old.csv", index=False)
    pd.DataFrame({"item": range(15), "kind": list("abc") * 5}).to_csv(tmp_path / "items.csv", index=False)
    tables = {"user_groups": "sex", "relevant": "click", "items": str(tmp_path / "items.csv"), "item_groups": "kind"}
    limits = [{"criterion": "ndcg", "max_difference": 0.5}, {"criterion": "exposure_ratio", "min_value": 0.5}]

    def gated(log, min_group_size=4):
        rules = {"max_increase": 0.02, "min_group_size": min_group_size}
        policy = {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": limits, "gate": rules}
        return evenhand.gate(log, policy, incumbent=str(tmp_path / "old.csv"))

    return gated


def test_a_ranker_passes_against_itself(gate):
    assert gate(OLD).verdict == "pass"


def test_each_group_has_its_paired_change(gate):
    gated = gate(NEW)
    women, men = gated.limits[0].incumbent.groups
    old, new = (evenhand.ranking.audit(log, user_groups="sex", relevant="click").users for log in (OLD, NEW))
    assert women.change.value == pytest.approx(new[0].metrics["ndcg"].value - old[0].metrics["ndcg"].value)
    assert women.change.high < 0
    assert -0.01 < men.change.low < 0 < men.change.high < 0.01
    check = gated.limits[0]
    assert check.incumbent.difference_change.value == pytest.approx(
        check.estimate.value - check.incumbent.estimate.value
    )
    assert "NDCG by sex, under each recommender" in str(gated)
    assert "points" not in check.text


def test_a_page_withholds_a_very_small_group(gate):
    gated = gate(NEW, min_group_size=0)
    small = gated.limits[0].incumbent.groups[-1]
    assert f"{small.change.high:.3f}" in str(gated)
    assert f"{small.change.high:.3f}" not in gated.to_html()


def test_paired_intervals_hold_and_are_narrower():
    own, gap, width = paired_coverage(300)
    assert min(own, gap) >= 0.93
    assert width < 0.7


def test_the_change_in_the_lowest_exposure_is_held_with_heavy_users():
    assert paired_exposure_coverage(100) >= 0.9
