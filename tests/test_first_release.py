"""A file of each format that the first release stored opens whole, and gives the answers that it gave then."""

import datetime
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from evenhand.mitigate import ThresholdRule
from evenhand.ranking import Reranker

FOLDER = Path(__file__).parent / "stored" / "first_release"
THEN = json.loads((FOLDER / "answers.json").read_text())
TODAY = datetime.date(2026, 4, 1)


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


def stored(name):
    return json.loads(Path(name).read_text())


def assert_kept(then, now, place=""):
    """Everything in `then` is in `now`, which may have more keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place}.{key}"
            assert_kept(value, now[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for position, value in enumerate(then):
            assert_kept(value, now[position], f"{place}[{position}]")
    else:
        assert now == then, place


def values(estimates):
    return [estimate["value"] for estimate in estimates]


def test_a_tally_keeps_its_counts_and_rates():
    tally = evenhand.Tally.load("tally.json")
    for key in ("keys", "sums", "span", "files"):
        assert_kept(stored("tally.json")[key], tally.to_dict()[key], key)
    for then, now in zip(stored("audit.json")["groups"], evenhand.audit(tally)["groups"], strict=True):
        assert_kept(then["counts"], now["counts"])
        assert values(now["metrics"][name] for name in then["metrics"]) == pytest.approx(
            values(then["metrics"].values())
        )


def test_a_threshold_rule_decides_each_person_as_it_did():
    rule = ThresholdRule.load("rule.json")
    assert_kept(stored("rule.json"), rule.to_dict())
    people = pd.read_csv("people.csv.gz")
    decided = rule.decide(people.score, people.sex, ids=people.id)
    assert "".join(str(int(decision)) for decision in decided) == THEN["decisions"]


def test_a_policy_sets_the_same_limits():
    gate = evenhand.gate("people.csv.gz", "policy.toml", today=TODAY).to_dict()
    assert gate["verdict"] == THEN["gate"]["verdict"]
    assert_kept(THEN["gate"]["settings"], gate["settings"])
    for then, now in zip(THEN["gate"]["limits"], gate["limits"], strict=True):
        assert_kept({key: then[key] for key in ("name", "by", "binding", "rationale")}, now)
        assert now["estimate"]["value"] == pytest.approx(then["estimate"]["value"])


def test_an_approval_still_counts():
    review = evenhand.gate("people.csv.gz", "policy.toml", today=TODAY)["review"]
    assert review["verdict"] == "pass"
    assert_kept(THEN["gate"]["review"], review)


def test_a_monitors_store_keeps_its_batches_and_its_acknowledged_alert():
    then = THEN["monitor"]
    now = evenhand.Monitor("policy.toml", "store.db", today=TODAY).report().to_dict()
    assert_kept({key: then[key] for key in ("batches", "latest", "versions", "labelled")}, now)
    for old, new in zip(then["series"], now["series"], strict=True):
        assert values(new["estimates"]) == pytest.approx(values(old["estimates"]))
    (alert,) = then["acknowledged_alerts"]
    kept = {key: alert[key] for key in ("id", "kind", "limit", "group", "acknowledged")}
    assert_kept([kept], now["acknowledged_alerts"])


def test_a_reranker_goes_on_with_the_same_lists():
    reranker = Reranker.load("reranker.json")
    lists = [list(reranker.rank([0.9, 0.8, 0.7], ["major", "major", "independent"])) for _ in THEN["next_lists"]]
    assert lists == THEN["next_lists"]


@pytest.mark.parametrize("kind", ["audit", "gate", "monitor"])
def test_a_result_keeps_every_key(kind):
    then = stored("audit.json") if kind == "audit" else THEN[kind]
    Path("result.json").write_text(json.dumps(then))
    assert_kept(then, evenhand.load_result("result.json").to_dict())


def test_a_breach_that_was_raised_on_few_batches_lasts_until_the_limit_is_met():
    """The store has three batches at a ratio of 0.55, which are too few for today's alarms."""
    data = {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}
    policy = {"format": 1, "model": {"name": "m"}, "limit": [{"criterion": "four_fifths"}], "data": data}
    monitor = evenhand.Monitor(policy, "early_breach.db")
    assert [(alert.id, alert.kind) for alert in monitor.status().alerts] == [(1, "breach")]
    even = {"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [120, 80, 120, 80]}
    assert "breach" not in [alert.kind for alert in monitor.add(even, "b4").alerts]
