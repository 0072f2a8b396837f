"""Held-out rows belong to people whom the fit did not see."""

import numpy as np
import pytest

from evenhand.mitigate.base import People

GROUPS = [{"sex": "f"}, {"sex": "m"}]


def people_of(group, ids):
    return People(np.zeros((len(group), 1)), np.zeros(len(group), dtype=int), np.asarray(group), GROUPS, ids=ids)


def test_parts_hold_whole_people_and_their_share_of_each_group():
    random = np.random.default_rng(0)
    ids = random.permutation(np.repeat(np.arange(200), random.integers(1, 30, 200)))
    train, test = people_of((ids < 40).astype(int), ids).split([0.75, 0.25], 0)
    assert not set(train.ids) & set(test.ids)
    assert len(train) + len(test) == len(ids)
    assert len(set(test.ids[test.group == 1])) == 10
    assert len(set(test.ids[test.group == 0])) == 40


def test_a_pair_across_groups_stays_together_however_its_id_is_written():
    ids = np.array([*range(100), *(f"{i}.0" for i in range(100))], dtype=object)
    for rows in people_of([0] * 100 + [1] * 100, ids).parts([0.5, 0.5], 3):
        assert (rows[:50] + 100).tolist() == rows[50:].tolist()


@pytest.mark.parametrize("kind", [int, float, str])
def test_distinct_ids_change_no_split(kind):
    random = np.random.default_rng(1)
    group = random.integers(0, 2, 300)
    named = people_of(group, random.permutation(300).astype(kind)).parts([0.6, 0.4], 5)
    unnamed = people_of(group, None).parts([0.6, 0.4], 5)
    assert [rows.tolist() for rows in named] == [rows.tolist() for rows in unnamed]
