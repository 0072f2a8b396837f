"""What an approval is bound to, and what no output may touch."""

import datetime
import hashlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from simulations.gate_errors import counted

import evenhand
from evenhand import InputError, Monitor, gate

POLICY = """format = 1
[model]
name = "credit"
files = ["model.bin", "model"]
[data]
groups = ["g"]
decision = "d"
count = "n"
favorable = "positive"
[review]
required = true
roles = ["legal"]
evidence = ["notes.txt"]
[[limit]]
criterion = "demographic_parity"
min_ratio = 0.8
"""
DAY = datetime.date(2027, 1, 1)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(POLICY)
    Path("model").mkdir()
    Path("elsewhere").mkdir()
    for name in ("model.bin", "model/MLmodel", "elsewhere/weights", "notes.txt"):
        Path(name).write_text("weights")
    pd.DataFrame(counted([980, 1000], 2000)).to_csv("t.csv", index=False)


def record(decision="approve", today=DAY):
    return evenhand.record_review("t.csv", "p.toml", role="legal", by="Ada", decision=decision, note="No.", today=today)


def judged():
    return gate("t.csv", "p.toml", today=DAY)


@pytest.mark.parametrize(
    "command",
    [
        *(f"gate t.csv {flag}" for flag in ("--markdown", "--junit", "--json", "--html")),
        "review packet t.csv --card",
        "monitor status --store s.db --prometheus",
        "monitor add t.csv --batch 3 --store",
        "explain 1 2 --store s.db --json",
    ],
)
def test_no_command_overwrites_the_model(cli, command):
    Monitor("p.toml", "s.db").add(counted([980, 1000], 2000), "1")
    Monitor("p.toml", "s.db").add(counted([970, 1000], 2000), "2")
    done = cli(*command.split(), "model.bin", "--policy", "p.toml")
    assert done.status == 2
    assert "the policy depends on" in done.err
    assert Path("model.bin").read_text() == "weights"


@pytest.mark.parametrize("path", ["model/MLmodel", "model/new.md", "elsewhere/weights", "notes.txt", "p.toml"])
def test_python_keeps_away_from_all_that_the_policy_names(path):
    Path("model/linked").symlink_to("../elsewhere")
    with pytest.raises(InputError, match="Choose another path"):
        judged().to_markdown(path)


def test_a_record_is_not_overwritten():
    with pytest.raises(InputError, match="a folder that the policy names"):
        evenhand.review("t.csv", "p.toml").model_card(record())


def test_weights_behind_a_link_are_part_of_the_model():
    Path("model/linked").symlink_to("../elsewhere")
    Path("model/loop").symlink_to(".")
    record()
    assert judged().verdict == "pass"
    Path("elsewhere/weights").write_text("other weights")
    assert judged()["review"]["roles"][0]["changed"] == ["model"]


def test_a_broken_link_is_refused():
    Path("model/linked").symlink_to("../gone")
    with pytest.raises(InputError, match="linked"):
        record()


def test_an_empty_folder_cannot_be_approved():
    Path("model/MLmodel").unlink()
    with pytest.raises(InputError, match="is empty"):
        judged()


def test_a_folder_is_hashed_by_the_code_points_of_each_part_of_a_path():
    Path("model/conda").mkdir()
    names = ["MLmodel", "conda/x", "conda.yaml"]
    for name in names:
        Path("model", name).write_text("weights")
    lines = [f"{name} {hashlib.sha256(b'weights').hexdigest()}" for name in [".", *names]]
    assert judged()["review"]["hashes"]["model"] == hashlib.sha256("\n".join(lines).encode()).hexdigest()


def test_an_approval_from_the_future_does_not_count():
    record(today=datetime.date(2037, 1, 1))
    assert judged().verdict == "inconclusive"
    assert judged()["review"]["roles"][0]["status"] == "postdated"


def test_an_approval_from_the_future_does_not_lift_a_dissent():
    record("dissent")
    record(today=datetime.date(2037, 1, 1))
    assert judged().verdict == "fail"


def test_a_dissent_is_listed_when_review_is_not_required():
    Path("p.toml").write_text(POLICY.replace("required = true", "required = false"))
    record("dissent")
    assert judged().verdict == "pass"
    assert "Ada dissented on 2027-01-01: No." in str(judged())


def test_two_limits_on_one_criterion_have_distinct_names():
    Path("p.toml").write_text(POLICY + '[[limit]]\ncriterion = "demographic_parity"\nmin_ratio = 0.9\nbinding = false')
    cases = ElementTree.fromstring(judged().to_junit()).iter("testcase")
    assert [case.get("name") for case in cases] == [
        "demographic_parity by g (min_ratio 0.8)",
        "demographic_parity by g (min_ratio 0.9)",
        "review",
    ]
    families = text_string_to_metric_families(Monitor("p.toml", "s.db").add("t.csv", "1").to_prometheus())
    bounds = next(family for family in families if family.name == "evenhand_limit_bound")
    assert [sample.value for sample in bounds.samples] == [0.8, 0.9]


@pytest.mark.parametrize("command", ["audit", "review"])
def test_a_page_is_made_when_only_approved_people_have_outcomes(cli, command):
    approved, repaid = np.random.default_rng(0).integers(0, 2, (2, 400))
    table = {"g": ["f", "m"] * 200, "d": approved, "y": np.where(approved, repaid, np.nan)}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    Path("p.toml").write_text(POLICY.replace('count = "n"', 'label = "y"'))
    arguments = {"audit": "audit --group g --decision d --label y", "review": "review packet --policy p.toml"}
    assert cli(*arguments[command].split(), "t.csv", "--html", "page.html").status == 0
    assert "undefined" in Path("page.html").read_text()
