"""What the first screen of a recommender's audit says."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import ranking

ITEMS = pd.DataFrame({"item": range(2001), "genre": ["drama"] * 1000 + ["news"] * 1000 + ["opera"]})
LOG = pd.DataFrame({"user": range(400), "item": np.where(np.arange(400) % 5, 0, 1000), "rank": 1})


def text(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def audited():
    return ranking.audit(LOG, items=ITEMS, item_groups="genre")


def test_the_headline_is_of_a_group_that_is_shown_to_fall_short(audited):
    assert audited.lowest[0].group == {"genre": "opera"}
    assert "Creators in the group news get less" in text(audited)
    assert "The figure for opera is lower, but less sure." in text(audited)


def test_items_are_not_called_people(audited):
    assert "How many items: The group has 1,000 items" in text(audited)


def test_the_gate_names_the_group_that_a_failure_rests_on(tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    tables = {"items": str(tmp_path / "items.csv"), "item_groups": "genre"}
    limit = {"criterion": "exposure_ratio", "min_value": 0.8}
    gated = evenhand.gate(LOG, {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": [limit]})
    assert "most surely short is news" in gated.limits[0].text


def test_the_least_exposure_is_said_to_be_among_recorded_groups():
    items = ITEMS.assign(genre=ITEMS.genre.replace("opera", None))
    assert "of the groups that are recorded" in text(ranking.audit(LOG, items=items, item_groups="genre"))


def test_a_gap_has_its_estimate_and_the_users_that_it_is_of():
    log = LOG.assign(sex=np.where(LOG.user % 2, "m", "f"))
    held = log.assign(item=log.item.mask(log.user % 4 == 0, 1000 - log.item))[["user", "item"]][40:]
    said = text(ranking.audit(log, user_groups="sex", relevant=held))
    assert "The gap is 50.0 points (" in said
    assert "has 200 users. The figure is of 180 of them." in said
    assert "Users Measured" in said


def test_a_shortfall_that_only_the_number_of_groups_puts_in_doubt_says_so():
    items = {"item": range(8), "kind": list("abcdefgh")}
    shown = [0] * 33 + [item for item in range(1, 8) for _ in range(52)]
    found = ranking.audit({"user": range(397), "item": shown, "rank": [1] * 397}, items=items, item_groups="kind")
    assert found.creators[0].metrics["exposure_ratio"].high < 1 < found.lowest[0].estimate.high
    text = " ".join(str(found).split())
    assert "among several groups that could be chance" in text
    assert "the lowest of several groups is often low by chance" in text
