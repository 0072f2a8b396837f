"""The gate does not pass on evidence that cannot show a gap."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError, Policy, gate, impact

SIZE = 20_000


@pytest.fixture
def people():
    """An even-handed model's decisions."""
    rng = np.random.default_rng(0)
    score = rng.random(SIZE)
    table = {"sex": ["F", "M"] * (SIZE // 2), "score": score, "label": (rng.random(SIZE) < score).astype(int)}
    return pd.DataFrame(table).assign(status=np.where(score >= 0.5, "yes", "no"))


def policy(criterion="four_fifths", rules=None, **options):
    outcome = {} if "threshold" in options else {"decision": "status"}
    return {
        "format": 1,
        "model": {"name": "credit"},
        "data": {"groups": "sex", "favorable": "positive", **outcome, **options},
        "limit": [{"criterion": criterion, "min_ratio": 0.8}],
        "gate": rules or {},
    }


def doubt(result):
    assert result.verdict == "inconclusive"
    return " ".join(result["limits"][0]["doubts"])


def changed(people, column, value, sex, share):
    """The table with a value in about a share of one sex's rows."""
    chosen = (people.sex == sex) & (np.random.default_rng(1).random(len(people)) < share)
    return people.assign(**{column: people[column].mask(chosen, value)})


def test_sound_evidence_passes(people):
    assert gate(people, policy()).verdict == "pass"


def test_only_approved_rows(people):
    assert "has the positive decision" in doubt(gate(people[people.status == "yes"], policy()))


def test_a_positive_value_that_never_occurs(people):
    rules = policy(positive={"status": "Denied"}, favorable="negative")
    assert "has the negative decision" in doubt(gate(people.assign(status="Approved"), rules))


@pytest.mark.parametrize("lowest", [0, 1])
def test_scores_to_100_with_a_threshold_of_a_half(people, lowest):
    scaled = people.assign(score=(100 * people.score).round().clip(lowest))
    assert "scale" in doubt(gate(scaled, policy(score="score", threshold=0.5)))


def test_a_generous_threshold_on_the_right_scale_passes(people):
    assert gate(people, policy(score="score", threshold=0.02)).verdict == "pass"


def test_one_label_for_everyone_counts_only_where_labels_do(people):
    repaid = people.assign(label=1)
    assert "Every known label" in doubt(gate(repaid, policy("equal_opportunity", label="label")))
    assert gate(repaid, policy(label="label")).verdict == "pass"


def test_one_group_and_a_placeholder(people):
    result = gate(people.replace({"F": "NULL"}), policy(rules={"max_missing_share": 1}))
    assert result.verdict == "inconclusive"


def test_placeholders_count_as_unknown(people):
    assert "unknown for 1" in doubt(gate(changed(people, "sex", "Decline to state", "F", 0.3), policy()))


def test_an_expected_placeholder_is_not_missed(people):
    rules = policy(rules={"expected_groups": {"sex": ["F", "M", "Unknown"]}})
    assert gate(changed(people, "sex", "Unknown", "F", 0.02), rules).verdict == "pass"


@pytest.mark.parametrize(
    ("value", "options"), [(None, {"drop_missing": True}), ("Withdrawn", {"exclude": {"status": "Withdrawn"}})]
)
def test_rows_dropped_unevenly(people, value, options):
    result = gate(changed(people, "status", value, "F", 0.9), policy(**options))
    assert "% of F, and 0.0% of M" in doubt(result)
    assert result["reading"]["left_out"][0]["share"] == pytest.approx(0.9, abs=0.01)


def test_a_group_that_is_dropped_whole(people):
    three = pd.concat([people, people[:500].assign(sex="X", status=None)])
    assert "100.0% of X" in doubt(gate(three, policy(drop_missing=True, rules={"min_group_size": 30})))


def test_a_small_or_an_allowed_difference_in_dropped_rows_passes(people):
    assert gate(changed(people, "status", None, "F", 0.03), policy(drop_missing=True)).verdict == "pass"
    allowing = policy(drop_missing=True, rules={"max_dropped_gap": 0.3})
    assert gate(changed(people, "status", None, "F", 0.2), allowing).verdict == "pass"


def test_rows_outside_where_are_not_dropped(people):
    jobs = changed(people.assign(job="clerk"), "job", "driver", "F", 0.6)
    assert gate(jobs, policy(where={"job": "clerk"})).verdict == "pass"


def test_excluding_a_group_itself_is_not_dropping(people):
    firms = [people[:500].assign(sex="Firm"), people[:50].assign(sex="Firm", status="Withdrawn")]
    rules = policy(exclude={"status": "Withdrawn", "sex": "Firm"})
    assert gate(pd.concat([people, *firms]), rules).verdict == "pass"


def test_a_saved_tally_remembers_whom_it_dropped(people, tmp_path):
    counted = evenhand.tally(changed(people, "status", None, "F", 0.9), "sex", decision="status", drop_missing=True)
    counted.save(tmp_path / "t.json")
    assert "unevenly" in doubt(gate(tmp_path / "t.json", policy(drop_missing=True)))


def test_an_incumbent_has_the_direction_of_the_score(people):
    risks = people.assign(risk=1 - people.score, old=1 - people.score + 0.1 * (people.sex == "F"))
    rules = policy(score="risk", threshold=0.3, score_direction="opposite")
    before = gate(risks, rules, incumbent="old", incumbent_threshold=0.3)["limits"][0]["incumbent"]
    assert before["estimate"]["value"] == pytest.approx(0.2 / 0.3, abs=0.04)


def test_limits_on_rows_see_only_the_rows_that_count(people):
    rules = policy(exclude={"status": "Withdrawn"}, features=["score"], rules={"max_dropped_gap": 1})
    rules["limit"] = [{"criterion": "individual_fairness", "min_value": 0.9}]
    assert gate(changed(people[:2000], "status", "Withdrawn", "F", 0.2), rules).verdict == "pass"


def test_advice_says_where_a_policy_takes_the_option(people):
    with pytest.raises(InputError, match=r"(?s)with drop_missing = true.*under \[data\]"):
        gate(changed(people, "status", None, "F", 0.1), policy())


def test_a_mitigator_takes_the_label_that_calls_for_the_positive_decision():
    assert Policy.load(policy(label="default", label_direction="opposite")).mitigator().pos_label == 0


def test_the_packet_says_how_the_data_was_read(people):
    assert evenhand.review(people, policy())["reading"] == gate(people, policy())["reading"]


def test_init_writes_the_reading_into_the_policy(people, cli, tmp_path):
    untidy = changed(changed(people, "status", "Withdrawn", "M", 0.02), "sex", "Unknown", "F", 0.02)
    untidy.to_csv(tmp_path / "t.txt", index=False, header=False, sep="|")
    options = "--group sex --decision status --exclude status=Withdrawn --header sex,score,label,status --separator |"
    options += " --favorable positive --harm adverse-impact"
    assert cli("init", tmp_path / "t.txt", *options.split(), "--out", tmp_path / "p.toml").status == 0
    assert tomllib.loads((tmp_path / "p.toml").read_text())["gate"]["expected_groups"] == {"sex": ["F", "M"]}
    assert gate(tmp_path / "t.txt", tmp_path / "p.toml").verdict == "pass"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probabilities": "score", "control": "sex"}, "Leave control out"),
        ({"probabilities": "score", "reference": {"sex": "M"}}, "--reference probabilities=score"),
        ({"groups": "sex", "min_share": 0.02}, "min_share is for"),
        ({"groups": "sex", "weight": "score"}, "cannot honour"),
    ],
)
def test_impact_refuses_what_it_would_ignore(people, options, message):
    with pytest.raises(InputError, match=message):
        impact(people, decision="status", favorable="positive", **options)


def test_impact_never_compares_with_a_placeholder(people):
    untidy = pd.concat([people, people[:100].assign(sex="Decline to state", status="yes")])
    table = impact(untidy, "sex", decision="status", favorable="positive")["tables"][0]
    assert [row["group"]["sex"] for row in table["groups"]] == ["F", "M"]
    assert table["unknown"] == 100


def test_impact_takes_the_good_side_of_the_median():
    data = {"g": list("aaabb"), "risk": [1, 2, 3, 4, 5]}
    table = impact(data, "g", score="risk", score_direction="opposite", favorable="positive")["tables"][0]
    assert [row["selected"] for row in table["groups"]] == [2, 0]
