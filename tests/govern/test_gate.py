import datetime
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from simulations.gate_errors import POLICY, counted, verdicts
from simulations.measure_coverage import people

import evenhand
from evenhand import InputError, Policy, gate
from evenhand.demo import SCORES
from evenhand.govern.measures import MEASURES, Side
from evenhand.mitigate.rule import ThresholdRule

TEXT = """format = 1
[model]
name = "credit"
files = ["model.bin"]
[data]
groups = ["g"]
decision = "d"
count = "n"
favorable = "positive"
[[limit]]
criterion = "demographic_parity"
min_ratio = 0.8
"""
GOOD, BAD, NEAR = (counted([x, 1000], 2000) for x in (980, 600, 810))
DAY = datetime.date(2027, 1, 1)


def policy(**tables):
    return POLICY.model_dump(exclude_defaults=True) | tables


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(
        TEXT + '[review]\nrequired = true\nroles = ["legal", "data science"]\nevidence = ["notes.txt"]\n'
    )
    Path("model.bin").write_text("weights")
    Path("notes.txt").write_text("tried")
    pd.DataFrame(GOOD).assign(unused=0).to_csv("t.csv", index=False)


def test_three_verdicts_and_their_outputs(cli, project):
    Path("p.toml").write_text(TEXT)
    for data, status, word in ((GOOD, 0, "pass"), (BAD, 1, "fail"), (NEAR, 3, "inconclusive")):
        pd.DataFrame(data).to_csv("t.csv", index=False)
        done = cli(
            "gate",
            "t.csv",
            "--policy",
            "p.toml",
            "--json",
            "-",
            "--junit",
            "j.xml",
            "--markdown",
            "m.md",
            "--html",
            "g.html",
        )
        assert (done.status, done.json()["verdict"]) == (status, word)
        assert len(ElementTree.parse("j.xml").findall(".//failure")) == (word != "pass")
        assert word in Path("m.md").read_text()
    with pytest.raises(AssertionError, match=r"0\.600 times"):
        gate(BAD, POLICY).assert_passed()


def test_more_people_would_settle_it():
    factor = 1 + gate(counted([425, 500], 1000), POLICY).to_dict()["limits"][0]["more_people"] / 2000
    found = [
        gate(counted(np.round(np.array([425, 500]) * f), round(1000 * f)), POLICY).verdict
        for f in (0.9 * factor, 1.05 * factor)
    ]
    assert found == ["inconclusive", "pass"]


@pytest.mark.parametrize("groups", [2, 10])
def test_error_rates_and_power(groups):
    assert verdicts(groups, groups // 2, 0.8, 2000, 100)["fail"] <= 0.05
    assert verdicts(groups, 1, 0.799, 2000, 100)["pass"] <= 0.05
    assert min(verdicts(groups, 1, 0.95, 2000, 50)["pass"], verdicts(groups, 1, 0.65, 2000, 50)["fail"]) > 0.9


@pytest.mark.parametrize("judge", ["interval", "point"])
def test_what_never_passes(judge):
    def found(data, **rules):
        return gate(data, policy(gate={"judge": judge, **rules})).verdict

    assert found(counted([1000], 2000)) == found(counted([0, 0], 2000)) == "inconclusive"
    assert found(GOOD, expected_groups={"g": ["0", "1", "2"]}) == "inconclusive"
    unknown = counted([980, 1000, 100], [2000, 2000, 300]) | {"g": [0, 1, None] * 2}
    assert (found(unknown), found(unknown, max_missing_share=0.1)) == ("inconclusive", "pass")
    with pytest.raises(InputError, match="no rows"):
        found({"g": [], "d": [], "n": []})


def test_an_undefined_rate_never_passes():
    data = counted([980, 1000, 500], 2000) | {"y": [1, 1, 0] * 2}
    rules = policy(
        data=policy()["data"] | {"label": "y"}, limit=[{"criterion": "equal_opportunity", "max_difference": 0.2}]
    )
    assert gate(data, rules).to_dict()["limits"][0]["doubts"] == [
        "The true positive rate is undefined for 1 of the groups."
    ]
    assert not gate(data, rules)


def test_small_groups():
    data = counted([980, 1000, 4], [2000, 2000, 8])
    assert gate(data, POLICY).verdict == "inconclusive"
    listed = gate(data, policy(gate={"min_group_size": 30}))
    assert (listed.verdict, "Too small to judge: g: 2 (8)" in " ".join(str(listed).split())) == ("pass", True)


def test_exactly_four_fifths_passes_by_the_point_estimate():
    result = gate(counted([28, 35], 100), policy(gate={"judge": "point"}))
    assert (result.verdict, "by the measured value alone" in str(result)) == ("pass", True)


def test_watched_limits_and_waivers():
    assert gate(BAD, policy(limit=[{"criterion": "four_fifths", "binding": False}]))
    waived = policy(waiver=[{"limit": "demographic_parity", "reason": "Retraining.", "expires": DAY}])
    assert [gate(BAD, waived, today=DAY + datetime.timedelta(days)).verdict for days in (0, 1)] == ["pass", "fail"]


def rule(table):
    return (table["x"] > 0) * 1.0


@pytest.mark.parametrize("criterion", [name for name, measure in MEASURES.items() if measure.side is Side.DECISIONS])
def test_any_criterion_can_be_a_limit(criterion, tmp_path, monkeypatch):
    measure, data = MEASURES[criterion], people(600, np.random.default_rng(0))
    monkeypatch.setitem(sys.modules, "gated", type(sys)("gated"))
    sys.modules["gated"].rule = rule
    (tmp_path / "g.toml").write_text('edges = ["g -> x"]')
    columns = {"decision": "d", "score": "s", "label": "y", "control": "stratum", "features": ["x"]}
    columns = (
        {"score": "x", "label": "t", "task": "regression"} if any("task" in need for need in measure.needs) else columns
    )
    if measure.needs_reference:
        columns["reference"] = {"g": str(data["g"][0])}
    kind = measure.bounds[-1]
    loose, strict = (0, 1) if kind == "min_value" else (0.99 if measure.share else 50, -5 if kind == "max_value" else 0)
    limit = {"criterion": criterion} | ({"graph": str(tmp_path / "g.toml")} if "predictor" in measure.needs else {})
    if measure.needs_factors:
        data = {**data, "tenure": np.arange(len(data["g"])) % 7}
        limit["factors"] = ["tenure"]
    tables = {
        "model": {"name": "m", "predictor": "gated:rule"},
        "data": {"groups": "g", "favorable": "positive"} | columns,
    }
    assert gate(data, policy(**tables, limit=[limit | {kind: loose}]))
    assert not gate(data, policy(**tables, limit=[limit | {kind: strict}]))


def test_paired_change_against_the_incumbent_holds_its_level():
    rng, held = np.random.default_rng(0), []
    rules = Policy.load(
        policy(data={"groups": "g", "decision": "d", "favorable": "positive"}, gate={"max_increase": 0.0})
    )
    for _ in range(100):
        group, draw = rng.integers(0, 3, 3000), rng.random(3000)
        data = {
            "g": group,
            "d": draw < np.array([0.5, 0.5, 0.52])[group],
            "old": 1 - draw + np.array([0, 0.05, 0.1])[group],
        }
        change = gate(data, rules, incumbent="old", incumbent_threshold=0.5).to_dict()["limits"][0]["incumbent"][
            "difference_change"
        ]
        held.append((change["low"] <= -0.08 <= change["high"], change["high"] < 0))
    assert np.mean(held, axis=0)[0] >= 0.95
    assert np.mean(held, axis=0)[1] >= 0.3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("min_ratio", "min_ration", r'\[limit\] number 1, "min_ration" is not a key. The closest .*"min_ratio"'),
        ("[[limit]]", "[[limits]]", 'closest is "limit"'),
        ("[[limit]]", "[limit]", "two brackets"),
        ("demographic_parity", "demografic_parity", 'closest is "demographic_parity"'),
        ("demographic_parity", "equalized_odds", "needs label"),
        ("0.8", "80", "less than or equal to 1"),
        ("0.8", '"0.8"', "valid number"),
        ("0.8", "0,8", "line 12"),
        ("min_ratio = 0.8", "max_difference = 5", "0.05"),
        ("min_ratio = 0.8", "", "exactly one"),
        ('favorable = "positive"', "", '"favorable" is missing'),
        ('count = "n"', "max_missing_share = 0.1", r"belongs in \[gate\]"),
        ("format = 1", "format = 2", "Upgrade"),
    ],
)
def test_a_policy_is_strict(tmp_path, old, new, message):
    (tmp_path / "p.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=message):
        Policy.load(tmp_path / "p.toml")


def approve(role, decision="approve", note=""):
    return evenhand.record_review("t.csv", "p.toml", role=role, by=role, decision=decision, note=note, today=DAY)


def board(days=0):
    found = gate("t.csv", "p.toml", today=DAY + datetime.timedelta(days)).to_dict()
    return found["verdict"], [role["status"] for role in found["review"]["roles"]]


def test_the_board(project):
    approve("legal", "conditions", "Report monthly.")
    assert board() == ("inconclusive", ["conditions", "missing"])
    approve("data science")
    assert (board(91)[0], board(92)) == ("pass", ("inconclusive", ["expired", "expired"]))
    approve("legal", "dissent", "No.")
    assert board()[0] == "fail"
    assert "Legal: No." in evenhand.review("t.csv", "p.toml", today=DAY).to_html()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("p.toml", "0.8", "0.7"), ("model.bin", "w", "W"), ("t.csv", "980,0", "980,1"), ("notes.txt", "t", "T")],
)
def test_one_byte_voids_an_approval(project, name, old, new):
    approve("legal"), approve("data science")
    assert board()[0] == "pass"
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    assert board() == ("inconclusive", ["outdated", "outdated"])


def test_format_1_of_an_approval_keeps_counting(project):
    Path("reviews/legal").mkdir(parents=True)
    Path("reviews/legal/a.json").write_text(Path(__file__).with_name("approval_format_1.json").read_text())
    assert board()[1] == ["approve", "missing"]


def test_init_names_conflicts_and_keeps_files(cli, project):
    flags = [
        "init",
        SCORES,
        "--group",
        "sex",
        "--score",
        "score",
        "--threshold",
        0.5,
        "--label",
        "income",
        "--positive",
        "income=>50K",
        "--favorable",
        "positive",
    ]
    assert (
        "Conflict: By sex"
        in cli(*flags, "--harm", "uneven-errors", "--harm", "under-representation", "--harm", "score-meaning").out
    )
    assert [limit.criterion for limit in Policy.load("evenhand.toml").limit] == [
        "equalized_odds",
        "demographic_parity",
        "calibration",
    ]
    assert cli(*flags, "--harm", "adverse-impact").status == 2
    assert "Conflict" not in cli(*flags, "--harm", "denied-benefit", "--out", "one.toml").out
    assert Policy.load("one.toml").mitigator().get_params()["pos_label"] == ">50K"


def test_init_asks_on_a_terminal(project):
    ours, theirs = pty.openpty()
    os.write(ours, b"g\nd\ny\n5\n\nn\n")
    subprocess.run(
        [sys.executable, "-m", "evenhand", "init", "t.csv"], stdin=theirs, capture_output=True, check=True, timeout=60
    )
    assert Policy.load("evenhand.toml").limit[0].criterion == "four_fifths"
    assert 'count = "n"' in Path("evenhand.toml").read_text()


def test_max_increase_also_binds_rates_that_cannot_be_paired():
    rng = np.random.default_rng(0)
    g, y = rng.integers(0, 2, (2, 40_000))
    old = rng.random(len(g)) < 0.2 + 0.6 * y
    data = {"g": g, "y": y, "old": old, "d": old | (rng.random(len(g)) < 0.4 * g)}
    columns = {"groups": "g", "decision": "d", "label": "y", "favorable": "positive"}
    rules = policy(
        data=columns, limit=[{"criterion": "predictive_parity", "max_difference": 0.5}], gate={"max_increase": 0.01}
    )
    assert gate(data, rules, incumbent="old").verdict == "fail"


def test_a_superseded_dissent_stays_in_view(project):
    evenhand.record_review("t.csv", "p.toml", role="legal", by="Bea", decision="dissent", note="Unlawful.", today=DAY)
    for where in ("", ", on another policy, model or evidence"):
        approve("legal"), approve("data science")
        packet = evenhand.review("t.csv", "p.toml", today=DAY)
        assert board()[0] == "pass"
        for text in (gate("t.csv", "p.toml", today=DAY).to_html(), packet.to_html()):
            assert f"Bea dissented on 2027-01-01{where}: Unlawful." in text
            assert "A dissent is on record." in text
        Path("model.bin").write_text("other weights")


def test_the_packet_opens_with_what_the_board_must_know(project):
    watched = '[[limit]]\ncriterion = "equal_opportunity"\nmax_difference = 0.01\nbinding = false\n'
    text = TEXT.replace('count = "n"', 'weight = "w"\nlabel = "y"').replace('"model.bin"', '"rule.json", "other.json"')
    Path("p.toml").write_text(f"{text}{watched}[review]\nrequired = true\n")
    Path("other.json").write_text("[1]")
    ThresholdRule([{"g": "a"}, {"g": "b"}], [((0.4, 1.0),), ((0.6, 1.0),)]).save("rule.json")
    data = {"g": list("aaaabbbb"), "d": [1, 1, 0, 0] * 2, "y": [1, 0, 0, 0, 1, 0, 1, 1], "w": [2] * 8}
    said = " ".join(str(evenhand.review({k: v * 500 for k, v in data.items()}, "p.toml")).split())
    for part in (
        'weighted by "w". The board is asked to decide',
        "Inconclusive only because nobody on the board has decided yet.",
        "Every binding limit is met.",
        "- Broken, but only watched: Equal opportunity by g.",
        "rule.json uses each person's g to set the threshold",
        'If people with the same outcome were treated alike in each group, the share marked "d" would differ by',
    ):
        assert part in said


@pytest.mark.parametrize(
    ("new", "old", "ratio", "way"), [("d", "e", "0.500", "narrower"), ("e", "d", "1.000", "wider")]
)
def test_the_change_against_the_incumbent_in_words(new, old, ratio, way):
    data = {"g": list("aabb") * 200, "d": [1, 0, 1, 0] * 200, "e": [1, 0, 1, 1] * 200}
    rules = policy(data={"groups": "g", "decision": new, "favorable": "positive"})
    text = gate(data, rules, incumbent=old)["limits"][0]["text"]
    assert f"ratio is {ratio}" in text
    assert f"50.0 points {way}" in text
