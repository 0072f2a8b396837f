import copy
import pickle

import pytest

import evenhand
from evenhand import InputError

DATA = {"g": list("aabb"), "d": [1, 0, 1, 0], "n": [300, 700, 500, 500]}
POLICY = """format = 1
model = { name = "credit" }
data = { groups = "g", decision = "d", count = "n", favorable = "positive" }
limit = [{ criterion = "four_fifths" }]
waiver = [{ limit = "four_fifths", reason = "A trial", expires = 2020-01-01 }]
"""


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(POLICY)
    return path


@pytest.mark.parametrize("job", ["gate", "review", "impact"])
def test_a_result_comes_back_equal_from_json_and_from_a_pickle(job, policy, tmp_path):
    if job == "impact":
        result = evenhand.impact(DATA, "g", decision="d", count="n", favorable="positive")
    else:
        result = getattr(evenhand, job)(DATA, policy)
    result.to_json(tmp_path / "saved.json")
    loaded = evenhand.load_result(tmp_path / "saved.json")
    assert loaded == result
    assert str(loaded) == str(result)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize("job", [evenhand.gate, evenhand.review])
@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_still_refuses_to_replace_the_policy(job, copied, policy):
    with pytest.raises(InputError, match="the policy depends on"):
        copied(job(DATA, policy)).to_json(policy)
    assert policy.read_text() == POLICY


def test_a_packet_holds_types(policy):
    packet = evenhand.review(DATA, policy, include=[evenhand.sample_size(0.5, 0.4)])
    assert packet.policy.model.name == "credit"
    assert packet.gate.limits[0].bound == ("min_ratio", 0.8)
    assert packet.gate.limits[0].estimate.value == pytest.approx(0.6)
    assert packet.audit.gap("four_fifths").ratio.value == pytest.approx(0.6)
    assert packet.attached == (evenhand.sample_size(0.5, 0.4),)
    assert packet["gate"]["limits"][0]["min_ratio"] == 0.8
