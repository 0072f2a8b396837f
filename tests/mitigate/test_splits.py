"""Held-out rows belong to people whom the fit did not see."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from evenhand.mitigate import GroupCalibration, compare
from evenhand.mitigate.people import People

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


def repeated_people(seed, people=200, rows=10):
    """Each person's rows are copies, and their label cannot be told from anything but who they are."""
    random = np.random.default_rng(seed)
    ids = np.repeat(np.arange(people), rows)
    return random.normal(size=(people, 2))[ids], random.integers(0, 2, people)[ids], ids % 2, ids


def test_calibration_is_not_fooled_by_a_model_that_remembers_people():
    X, y, group, ids = repeated_people(0)
    calibration = GroupCalibration(KNeighborsClassifier(1))
    assert calibration.fit(X, y, group).predict_proba(X, group).max() > 0.95
    assert calibration.fit(X, y, group, ids=ids).predict_proba(X, group).max() < 0.7


def test_a_comparison_covers_the_truth_only_if_it_knows_the_people():
    covered = {"accuracy": 0, "gap": 0, "without ids": 0}
    for seed in range(40):
        X, y, group, ids = repeated_people(seed)
        found = compare(KNeighborsClassifier(1), X, y, group, ids=ids, methods=[])
        by_person = found.candidates[0]
        by_row = compare(KNeighborsClassifier(1), X, y, group, methods=[]).candidates[0]
        covered["accuracy"] += by_person.accuracy.low <= 0.5 <= by_person.accuracy.high
        covered["gap"] += by_person.difference.low == 0
        covered["without ids"] += by_row.accuracy.low <= 0.5 <= by_row.accuracy.high
    assert covered["accuracy"] >= 35
    assert covered["gap"] >= 35
    assert covered["without ids"] == 0
    assert "600 held-out rows of 60 people" in str(found)


def test_a_comparison_gives_the_ids_to_its_mitigators():
    X, _, group, ids = repeated_people(0, people=6000, rows=2)
    found = compare(LogisticRegression(), X, X[:, 0] > 0, group, ids=ids, tolerances=[0.2])
    assert [candidate.error for candidate in found.candidates] == [None] * 5
