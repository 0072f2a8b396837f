"""An audit is lazy and frozen, and a saved one answers as a new one does."""

import dataclasses
import pickle

import numpy as np
import pytest

import evenhand
from evenhand.errors import InputError
from evenhand.metrics.criteria import CRITERIA


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    score = rng.random(400)
    return {
        "sex": rng.choice(["f", "m"], 400),
        "race": rng.choice(["a", "b", "c"], 400),
        "site": rng.choice(["north", "south"], 400),
        "score": score,
        "good": rng.random(400) < score,
    }


@pytest.fixture
def result(people):
    return evenhand.audit(
        people,
        ["sex", "race"],
        score="score",
        threshold=0.5,
        label="good",
        control="site",
        favorable="negative",
        reference={"sex": "m"},
    )


@pytest.fixture
def loaded(result, tmp_path):
    result.to_json(tmp_path / "audit.json")
    return evenhand.load_result(tmp_path / "audit.json")


def test_one_key_computes_only_its_part(result):
    assert result["gaps"][0]["difference"]["value"] == result.gaps[0].difference.value
    assert not {"findings", "groups", "scores", "indices"} & vars(result).keys()


def test_a_part_is_computed_once(result):
    assert result.groups is result.groups


def test_each_key_reads_as_in_the_json(result):
    for key, value in result.to_dict().items():
        assert hasattr(result, key)
        assert result[key] == value
    with pytest.raises(KeyError):
        result["tally"]


def test_it_is_frozen(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.gaps = ()


def test_a_pickled_audit_keeps_its_counts(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result
    assert copy.tally == result.tally


def test_a_loaded_audit_equals_the_original(result, loaded):
    assert loaded == result
    assert hash(loaded) == hash(result)
    assert str(loaded) == str(result)
    assert pickle.loads(pickle.dumps(loaded)) == result


@pytest.mark.parametrize("group", [{}, {"SEX": "F"}, {"race": "b", "sex": "m"}])
def test_a_loaded_audit_gives_the_same_rates(result, loaded, group):
    for metric in result.definitions:
        assert loaded.rate(metric, **group) == result.rate(metric, **group)


@pytest.mark.parametrize("by", [None, "race"])
def test_a_loaded_audit_gives_the_same_gaps(result, loaded, by):
    for name in [*result.definitions, *CRITERIA]:
        assert loaded.gap(name, by) == result.gap(name, by)


def test_a_loaded_audit_says_what_it_lacks(loaded):
    with pytest.raises(InputError, match="not the counts"):
        _ = loaded.tally
    with pytest.raises(InputError, match='no "auk"'):
        loaded.rate("auk", sex="f")
    with pytest.raises(InputError, match="Nobody is in"):
        loaded.rate("auc", sex="x")
