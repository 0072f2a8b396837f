"""Genres in the recommender's audit, against a yes/no column for each."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import ranking

GENRES = ["Comedy", "Drama", "Horror"]
rng = np.random.default_rng(0)
ITEMS = pd.DataFrame(rng.random((80, 3)) < 0.4, columns=GENRES).assign(item=range(80), merit=rng.random(80))
ITEMS["lists"] = [[genre for genre in GENRES if row[genre]] for _, row in ITEMS.iterrows()]
ITEMS["genres"] = ITEMS.lists.str.join("|")
CHANCES = np.where(ITEMS.Horror, 0.3, 1.0)
LOG = pd.DataFrame(
    [
        (user, item, rank)
        for user in range(400)
        for rank, item in enumerate(rng.choice(80, 5, replace=False, p=CHANCES / CHANCES.sum()), 1)
    ],
    columns=["user", "item", "rank"],
)


@pytest.mark.parametrize("tags", ["genres", "lists", {"genre": GENRES}])
@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("merit", [None, "merit"])
def test_a_tag_has_the_exposure_of_its_yes_no_column(tags, in_a_file, merit, tmp_path):
    items = ITEMS
    if in_a_file:
        ITEMS.to_parquet(items := tmp_path / "items.parquet")
    result = ranking.audit(LOG, items=items, tags=tags, merit=merit)
    assert [next(iter(group.group.values())) for group in result.creators] == GENRES
    for genre, found in zip(GENRES, result.creators, strict=True):
        expected = ranking.audit(LOG, items=ITEMS, item_groups=genre, merit=merit).creators[1]
        assert found.n == LOG.item.isin(ITEMS.item[ITEMS[genre]]).sum()
        assert found.items == ITEMS[genre].sum()
        for metric, estimate in expected.metrics.items():
            assert found.metrics[metric].value == pytest.approx(estimate.value)
            assert found.metrics[metric].low == pytest.approx(estimate.low)
    assert list(result.lowest[0].group.values()) == ["Horror"]


def test_tags_stand_beside_plain_groups():
    result = ranking.audit(LOG, items=ITEMS, tags="genres", item_groups="Drama", missing={"genres": ["Comedy"]})
    assert [group.group for group in result.creators] == [
        {"Drama": "false"},
        {"Drama": "true"},
        {"genres": "Drama"},
        {"genres": "Horror"},
    ]


def test_a_policy_for_rankings_refuses_tags():
    limit = {"criterion": "exposure_ratio", "min_value": 0.8}
    tables = {"items": "items.csv", "item_groups": "genres", "tags": "genres"}
    with pytest.raises(evenhand.InputError, match='"tags" is not a key'):
        evenhand.gate(LOG, {"format": 1, "model": {"name": "m"}, "ranking": tables, "limit": [limit]})
