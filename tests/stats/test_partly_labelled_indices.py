"""Indices and scans when the decision bears on who has a label."""

import numpy as np
import pytest

import evenhand

EVERYONE = np.array([[3000, 500, 2000, 4500], [6000, 1000, 500, 2500]])
"""TN, FP, FN and TP of two groups."""
SHARE_LABELLED = np.array([[0.02, 1, 0.02, 1], [0.2, 0.5, 0.2, 0.5]])
COLUMNS = {"decision": "d", "label": "y", "count": "n"}
INDICES = ["theil_index", "between_group_theil_index", "between_group_generalized_entropy_index"]


def table(people, labelled):
    unlabelled = (people - labelled).reshape(2, 2, 2).sum(1)
    return {
        "g": ["a"] * 6 + ["b"] * 6,
        "d": [0, 1] * 6,
        "y": [0, 0, 1, 1, None, None] * 2,
        "n": np.hstack([labelled, unlabelled]).ravel().astype(int),
    }


def indices(people, labelled):
    found = evenhand.audit(table(people, labelled), "g", favorable="positive", **COLUMNS).indices[0]
    inequality = {name: getattr(found.inequality[0], name) for name in INDICES}
    return inequality | {"labels": found.differential_fairness_of_labels}


def test_indices_are_those_of_everyone():
    truth = indices(EVERYONE, EVERYONE)
    for name, found in indices(EVERYONE, EVERYONE * SHARE_LABELLED).items():
        assert found.value == pytest.approx(truth[name].value), name


def test_reweighted_indices_hold_their_level():
    rng = np.random.default_rng(0)
    truth = indices(EVERYONE, EVERYONE)
    held = []
    for _ in range(60):
        people = rng.poisson(EVERYONE / 5)
        found = indices(people, rng.binomial(people, SHARE_LABELLED))
        held.append([found[name].low <= truth[name].value <= found[name].high for name in INDICES])
    assert np.mean(held, axis=0).min() >= 0.93


def test_a_scan_refuses_rates_that_the_labelled_would_distort():
    data = table(EVERYONE, EVERYONE * SHARE_LABELLED)
    with pytest.raises(evenhand.InputError, match="who has a label depends on the decision"):
        evenhand.scan(data, ["g"], **COLUMNS)
    worst = evenhand.scan(data, ["g"], metric="positive_predictive_value", **COLUMNS).subgroups[0]
    assert worst.estimate.value == pytest.approx(2500 / 3500)
    assert evenhand.scan(data, ["g"], metric="false_omission_rate", **COLUMNS).subgroups[0].where == {"g": "a"}
