"""A candidate recommender against the one in use."""

import numpy as np
import pandas as pd
import pytest
from simulations.ranking_checks import lost_user_alarms, paired_coverage, paired_exposure_coverage

import evenhand
from evenhand import InputError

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


def users_policy(**tables):
    ranking = {"user_groups": "sex", "relevant": "click", **tables}
    limit = {"criterion": "ndcg", "max_difference": 0.9}
    return {"format": 1, "model": {"name": "feed"}, "ranking": ranking, "limit": [limit]}


@pytest.mark.parametrize("kept", [0, 1])
def test_a_ranker_that_stops_serving_a_group_does_not_pass(tmp_path, kept):
    old = OLD.assign(sex=np.array(list("fmx"))[USER % 3])
    old.to_csv(tmp_path / "old.csv", index=False)
    new = old[(old.sex != "x") | (kept > USER % 7)]
    gated = evenhand.gate(new, users_policy(), incumbent=str(tmp_path / "old.csv"))
    assert gated.verdict == "inconclusive"
    assert "The group x has 300 users in the incumbent's log" in gated.limits[0].doubts[0]


def test_a_group_that_loses_a_fifth_of_its_users_is_not_compared(gate):
    gated = gate(NEW[USER % 15 != 6])
    check = gated.limits[0]
    assert gated.verdict == "inconclusive"
    assert "f has 299 users in the incumbent's log and 239 in the candidate's" in check.doubts[0]
    assert check.incumbent.difference_change.value is None
    assert [one.change.value is None for one in check.incumbent.groups] == [True, False]
    assert "is lower than" not in str(gated)
    assert "undefined" in gated.to_html()


def test_users_who_are_lost_evenly_are_noted(gate):
    gated = gate(OLD[USER < 600])
    assert gated.limits[0].doubts == ()
    assert "lists for 600 users, and the incumbent for 900" in gated.notes[-1]


@pytest.mark.parametrize("same_users", [True, False])
@pytest.mark.parametrize("sizes", [(8, 600), (300, 600)])
def test_a_random_sample_of_users_seldom_seems_to_have_lost_a_group(sizes, same_users):
    assert lost_user_alarms(300, sizes, kept=(0.4, 0.4), same_users=same_users) <= 0.05


def test_a_loss_of_a_seventh_of_one_group_is_found():
    assert lost_user_alarms(100, (300, 600), kept=(0.85, 1)) >= 0.9


def test_a_smaller_log_that_lacks_a_tiny_group_by_chance_is_in_no_doubt(gate):
    assert gate(OLD[USER > 700], min_group_size=0).limits[0].doubts == ()


def test_a_group_in_the_table_of_users_with_no_list_is_noted():
    users = OLD[["user", "sex"]].drop_duplicates()
    log = OLD[OLD.sex == "m"].drop(columns="sex")
    (note,) = evenhand.ranking.audit(log, users=users, user_groups="sex", relevant="click").notes[:1]
    assert "f (299 users), of whom nobody has a list" in note


@pytest.mark.parametrize(("rank", "incumbent"), [("rank", "other"), ("other", "rank")])
@pytest.mark.parametrize("outside", [4, np.nan])
def test_rows_that_hold_only_part_of_one_models_lists_are_refused(rank, incumbent, outside):
    log = OLD.assign(other=OLD["rank"].where(OLD["item"] % 4 > 0, outside))
    with pytest.raises(InputError, match="incumbent's own log"):
        evenhand.gate(log, users_policy(k=3, rank=rank), incumbent=incumbent)


def test_old_scores_of_only_the_candidates_items_are_refused():
    log = OLD.assign(new=-OLD["rank"], old=OLD["rank"])
    with pytest.raises(InputError, match="incumbent's own log"):
        evenhand.gate(log, users_policy(k=3, score="new"), incumbent="old")
    assert evenhand.gate(log, users_policy(k=2, score="new"), incumbent="old").limits[0].incumbent


def test_a_fall_for_users_stands_beside_the_verdict(gate):
    opening = " ".join(str(gate(NEW)).partition("Next step")[0].split())
    assert "The NDCG is lower than under the model in use for sex: f (from" in opening
    assert "is lower than" not in str(gate(OLD))


def test_a_page_does_not_call_an_exposure_ratio_one_rate_over_another(gate):
    page = gate(OLD).to_html()
    assert "over its share of the catalogue" in page
    assert "rate divided by" not in page
