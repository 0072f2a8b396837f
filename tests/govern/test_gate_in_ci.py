"""What the gate's command leaves for a CI server."""

import datetime
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evenhand
from evenhand.cli import main
from evenhand.govern.approvals import write_record
from evenhand.govern.policy import Policy

POLICY = """
format = 1
model = { name = "credit", files = ["model.txt"] }
data = { groups = "g", decision = "ok", count = "n", favorable = "positive" }
limit = [{ criterion = "four_fifths" }]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(POLICY)
    Path("model.txt").write_text("1")
    Path("d.csv").write_text("g,ok,n\na,1,600\na,0,400\nb,1,590\nb,0,410\n")


def gate(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["gate", *arguments, "--policy", "p.toml"])
    return stop.value.code


@pytest.mark.parametrize("title", ["", 'report.words.title = "Our check"'])
@pytest.mark.parametrize("slip", ["absent.csv", "--no-such-option"])
def test_a_gate_that_cannot_run_does_not_leave_the_last_pass(title, slip):
    Path("p.toml").write_text(POLICY + title)
    outputs = ["--junit", "g.xml", "--markdown", "g.md", "--json=g.json", "--html", "g.html"]
    assert gate("d.csv", *outputs) == 0
    assert evenhand.load_result("g.json").verdict == "pass"
    assert gate("d.csv", slip, *outputs) == 2
    assert list(json.loads(Path("g.json").read_text())) == ["error"]
    assert "Pass" not in Path("g.html").read_text()
    assert ElementTree.parse("g.xml").find("testsuite/testcase/error") is not None
    assert "Pass" not in Path("g.md").read_text()


def test_a_gate_that_cannot_run_leaves_any_other_file_alone():
    data = Path("d.csv").read_text()
    assert gate("d.csv", "--junit", "d.csv") == 2
    assert Path("d.csv").read_text() == data


def test_a_gate_that_is_evidence_is_not_replaced():
    assert gate("d.csv", "--json", "last_year.json") == 0
    evidence = Path("last_year.json").read_text()
    Path("p.toml").write_text(POLICY + 'review = { evidence = ["last_year.json"] }')
    assert gate("d.csv", "--json", "last_year.json") == 2
    assert Path("last_year.json").read_text() == evidence


def test_a_note_gives_its_advice_as_the_policy_takes_it():
    Path("d.csv").write_text(Path("d.csv").read_text() + "Unknown,1,5\n")
    (note,) = evenhand.gate("d.csv", "p.toml").notes
    assert 'use missing = { "g" = [] }. Write it in the policy, under [data].' in note


def test_the_summary_says_why_an_approval_no_longer_counts():
    Path("p.toml").write_text(POLICY + 'review = { required = true, roles = ["legal"] }')
    hashes = evenhand.gate("d.csv", "p.toml").review.hashes
    write_record(Policy.load("p.toml"), hashes, "legal", "Counsel", "approve", "", datetime.date.today())
    Path("model.txt").write_text("2")
    assert "No current decision from: legal (the model changed)." in str(evenhand.gate("d.csv", "p.toml"))
