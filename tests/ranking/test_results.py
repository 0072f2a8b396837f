"""The typed results of ranking: their attributes, their keys, and their round trips."""

import pickle

import numpy as np
import pytest

import evenhand
from evenhand import ranking

LOG = {
    "user": [1, 1, 2, 2],
    "item": list("wxyw"),
    "rank": [1, 2, 1, 2],
    "sex": list("ffmm"),
    "liked": [1, 0, 0, 1],
}
ITEMS = {"item": list("wxyz"), "label": list("aabb"), "maker": list("ppqr")}


def audited():
    return ranking.audit(LOG, items=ITEMS, item_groups="label", creator="maker", user_groups="sex", relevant="liked")


def reranked():
    return ranking.rerank([[0.9, 0.8], [0.9, 0.1]], ["star", "new"], k=1, floors={"new": 0.5})


@pytest.fixture(params=[audited, reranked])
def result(request):
    return request.param()


def test_each_key_is_an_attribute(result):
    for key, value in result.to_dict().items():
        assert hasattr(result, key)
        assert result[key] == value


def test_a_saved_result_loads_equal_and_renders(result, tmp_path):
    result.to_json(tmp_path / "result.json")
    loaded = evenhand.load_result(tmp_path / "result.json")
    assert loaded == result
    assert str(loaded) == str(result)


def test_a_result_pickles(result):
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_pickled_reranking_keeps_its_lists():
    assert pickle.loads(pickle.dumps(reranked())).top.tolist() == [[1], [0]]


def test_a_loaded_reranking_says_why_it_has_no_lists():
    loaded = ranking.Reranking.decoded(reranked().to_dict())
    with pytest.raises(AttributeError, match="not its lists"):
        _ = loaded.top


def test_the_status_reads_by_attribute_and_by_key_with_a_missing_group():
    reranker = ranking.Reranker(["a", None], k=1, floors={"a": 0.1})
    reranker.rank([0.1, 0.9], ["a", None])
    status = reranker.status()
    assert status.shares == {"a": 0, None: 1}
    assert status["shares"] == status.shares


@pytest.mark.parametrize("edge", [0.1, 0.7])
def test_users_are_binned_as_any_other_table_is(edge):
    log = LOG | {"spend": np.array([edge, edge, 0.05, 0.05], dtype=np.float32)}
    found = ranking.audit(log, user_groups="spend", bins={"spend": [edge]}, relevant="liked")
    assert {entry.group["spend"]: entry.n for entry in found.users} == {f"under {edge}": 1, f"{edge} or over": 1}
