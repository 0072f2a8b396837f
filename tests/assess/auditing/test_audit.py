import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn

import evenhand
from evenhand import InputError, audit

G = ["a", "a", "b", "b"]


def small(d, y=None, g=G, **settings):
    return audit({"g": g, "d": d} | ({"y": y} if y else {}), "g", decision="d", label=y and "y", **settings)


def from_counts(selected, sizes, **settings):
    k = len(sizes)
    data = {
        "g": [f"g{i}" for i in range(k)] * 2,
        "d": [1] * k + [0] * k,
        "n": [*selected, *np.subtract(sizes, selected)],
    }
    return audit(data, "g", decision="d", count="n", **settings)


def test_compas_table_from_both_interfaces(real_data, cli):
    path = real_data / "compas.csv.gz"
    found = audit(path, groups=["race"], score="decile_score", threshold=5, label="two_year_recid").to_dict()
    flags = "--group race --score decile_score --threshold 5 --label two_year_recid --json -"
    assert cli("audit", path, *flags.split()).json() == found
    assert (found["format"], found["rows"]) == (1, 7214)
    groups = {entry["group"]["race"]: entry for entry in found["groups"]}
    rates = ("false_positive_rate", "false_negative_rate", "positive_predictive_value")
    for race, counts, published in [
        ("African-American", (990, 805, 532, 1369), (0.4485, 0.2799, 0.6297)),
        ("Caucasian", (1139, 349, 461, 505), (0.2345, 0.4772, 0.5913)),
    ]:
        assert groups[race]["counts"] == dict(zip(("tn", "fp", "fn", "tp"), counts, strict=True))
        assert tuple(round(groups[race]["metrics"][rate]["value"], 4) for rate in rates) == published


@pytest.mark.parametrize("seed", range(4))
def test_rates_and_gaps_agree_with_fairlearn(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.integers(0, k, 900) for name, k in {"a": 3, "b": 2, "d": 2, "y": 2}.items()})
    data["w"] = rng.lognormal(size=900) if seed % 2 else 1.0
    ours = audit(data, ["a", "b"], decision="d", label="y", weight="w" if seed % 2 else None)
    names = ["selection_rate", "true_positive_rate", "false_positive_rate", "true_negative_rate", "false_negative_rate"]
    peers = {name: getattr(fairlearn, name) for name in names} | {
        "positive_predictive_value": sklearn.precision_score,
        "accuracy": sklearn.accuracy_score,
        "error_rate": sklearn.zero_one_loss,
        "balanced_accuracy": sklearn.balanced_accuracy_score,
        "f1": sklearn.f1_score,
    }
    given = {"y_true": data.y, "y_pred": data.d, "sensitive_features": data[["a", "b"]]}
    theirs = fairlearn.MetricFrame(
        metrics=peers, sample_params={name: {"sample_weight": data.w} for name in peers}, **given
    )
    for name in peers:
        for (a, b), value in theirs.by_group[name].items():
            assert ours.rate(name, a=a, b=b).value == pytest.approx(value)
        assert ours.gap(name).difference.value == pytest.approx(theirs.difference()[name])
        assert ours.gap(name).ratio.value == pytest.approx(theirs.ratio()[name])
    odds = ours.gap("equalized_odds")
    assert odds.difference.value == pytest.approx(fairlearn.equalized_odds_difference(**given, sample_weight=data.w))
    assert odds.ratio.value == pytest.approx(fairlearn.equalized_odds_ratio(**given, sample_weight=data.w))


def test_rates_that_fairlearn_lacks():
    result = audit(
        {"g": ["a"] * 4, "d": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [7, 3, 2, 8]},
        "g",
        decision="d",
        label="y",
        count="n",
    )
    names = ("base_rate", "negative_predictive_value", "false_discovery_rate", "false_omission_rate")
    assert [result.rate(name, g="a").value for name in names] == [0.45, 0.8, 0.3, 0.2]


def test_yes_and_no_are_decisions():
    assert small(["yes", "yes", "no", "no"]).gap("demographic_parity").difference.value == 1


@pytest.mark.parametrize(
    ("decisions", "labels", "message"),
    [
        ([0.9, 0.8, 0.1, 0.2], None, "--threshold"),
        ([1, 0, 1, 0], [1, 2, 1, 2], r'"1" \(2 rows\) and "2" \(2 rows\).*--positive y='),
        ([1, 0, 1, 0], ["good", "bad", "good", "bad"], '"good".*"bad".*--positive y='),
        ([1, 1, 1, None], None, '"d" is missing in 1 row.*--drop-missing'),
        ([1, 1, 1, np.nan], None, '"d" is missing in 1 row'),
    ],
)
def test_unclear_outcomes_are_refused(decisions, labels, message):
    with pytest.raises(InputError, match=message):
        small(decisions, labels)


@pytest.mark.parametrize("odd", ["aproved", "(text)", "NA"])
def test_a_stray_value_is_never_a_rejection(odd):
    with pytest.raises(InputError):
        small(["approved", "denied"] * 20 + [odd], g=["a"] * 41, positive={"d": "approved"})


def test_several_positive_and_negative_values():
    values = ["low", "medium", "high", "high"]
    assert small(values, positive={"d": ["medium", "high"]}).rate("selection_rate", g="a").value == 0.5
    assert (
        small(values, positive={"d": "high"}, negative={"d": ["low", "medium"]}).rate("selection_rate", g="a").value
        == 0
    )
    with pytest.raises(InputError, match="No row has the value that was named as positive"):
        small(values, positive={"d": "hihg"})


def test_rows_without_a_decision_can_be_left_out():
    found = small([1, 1, 1, None], drop_missing=True).to_dict()
    assert (found["rows"], found["notes"]) == (3, ['Left out 1 row with no "d".'])


def test_some_labels_missing():
    result = small([1, 0, 1, 0], [1, None, 1, 0])
    assert result.rate("selection_rate", g="a").value == 0.5
    assert result.rate("positive_predictive_value", g="a").value == 1
    assert "nobody with d = no has a label" in result.rate("accuracy", g="a").reason
    assert [entry["labelled_share"] for entry in result.to_dict()["groups"]] == [0.5, 1]


def test_only_approved_people_have_outcomes():
    result = small([1, 0, 1, 0], [1, None, 0, None])
    assert "cannot be known" in result.rate("true_positive_rate", g="a").reason
    assert result.rate("positive_predictive_value", g="a").value == 1


def test_a_missing_group_is_shown_and_kept_out_of_gaps():
    result = small([1, 0, 1, 0, 1], g=[*G, None])
    assert [(entry["group"]["g"], entry["n"]) for entry in result.to_dict()["groups"]] == [
        ("a", 2),
        ("b", 2),
        (None, 1),
    ]
    assert result.gap("selection_rate").difference.value == 0
    assert "(not recorded)" in str(result)


def test_an_undefined_rate_makes_no_gap():
    result = small([1, 0, 0, 0], [1, 0, 0, 0])
    assert result.rate("true_positive_rate", g="b").reason == "The group has no people with y = yes."
    assert result.gap("true_positive_rate").difference.value is None
    assert result.gap("equalized_odds").difference.value is None
    assert "NaN" not in result.to_json()


def test_nobody_selected():
    gap = small([0, 0, 0, 0]).gap("selection_rate")
    assert (gap.difference.value, gap.ratio.value) == (0, None)


def test_one_group_has_no_gap():
    assert "No gap can be computed" in str(small([1, 0, 1, 0], g=["a"] * 4))


def test_none_of_ten():
    estimate = from_counts([0], [10]).rate("selection_rate", g="g0")
    assert (estimate.low, round(estimate.high, 3)) == (0, 0.278)


def test_equal_groups_include_zero():
    result = from_counts([50] * 3, [100] * 3)
    assert result.gap("selection_rate").difference.low == 0
    assert not result.findings


def test_equalized_odds_does_not_cancel():
    result = small([1, 0, 0, 1], [1, 0, 1, 0])
    assert result.gap("equalized_odds").difference.value == 1
    assert result.to_dict()["indices"][0]["pairs"][0]["signed_average_odds_difference"]["value"] == 0


def test_an_intersection_leads_when_its_attributes_are_level():
    data = {"sex": list("ffmm") * 2, "race": list("xyxy") * 2, "d": [1] * 4 + [0] * 4}
    result = audit(
        data | {"n": [600, 400, 400, 600, 400, 600, 600, 400]},
        ["sex", "race"],
        decision="d",
        count="n",
        favorable="positive",
    )
    assert [result.gap("selection_rate", by).difference.value for by in ("sex", "race")] == [0, 0]
    assert result.findings[0].by == ("sex", "race")
    worse = {tuple(finding.groups[0].values()) for finding in result.findings if finding.kind == "intersection"}
    assert worse == {("f", "y"), ("m", "x")}


def test_a_gap_names_its_pair():
    data = {"g": list("abcd") * 2, "d": [1] * 4 + [0] * 4, "y": [1] * 8, "n": [9, 8, 7, 5, 1, 2, 3, 5]}
    gap = audit(data, "g", decision="d", label="y", count="n").gap("true_positive_rate")
    assert (gap.difference.value, gap.lowest, gap.highest) == (pytest.approx(0.4), {"g": "d"}, {"g": "a"})


def test_a_small_group_does_not_take_the_headline():
    result = from_counts([0, 4000, 5000], [3, 10_000, 10_000])
    assert result.gap("selection_rate").lowest == {"g": "g0"}
    assert result.findings[0].groups == ({"g": "g1"}, {"g": "g2"})


def test_an_even_handed_model_is_seldom_accused():
    rng = np.random.default_rng(0)
    accused = 0
    for _ in range(200):
        data = {name: rng.integers(0, k, 2000) for name, k in {"a": 2, "b": 3, "c": 2, "d": 2, "y": 2}.items()}
        accused += any(finding.established for finding in audit(data, list("abc"), decision="d", label="y").findings)
    assert accused <= 12


def test_series_in_different_orders_are_refused():
    with pytest.raises(InputError, match="different indexes"):
        small(pd.Series([1, 1, 0, 0], index=[3, 2, 1, 0]), g=pd.Series(G))


def test_a_count_of_two_is_two_rows():
    counted = audit({"g": ["a", "b"], "d": [1, 0], "n": [2, 2]}, "g", decision="d", count="n").to_dict()
    plain = small([1, 1, 0, 0]).to_dict()
    assert (counted["groups"], counted["gaps"], counted["rows"]) == (plain["groups"], plain["gaps"], 2)


def test_commas_do_not_join_intersections():
    found = audit({"p": ["a,b", "a"], "q": ["c", "b,c"], "d": [1, 0]}, ["p", "q"], decision="d").to_dict()
    assert sum(len(entry["group"]) == 2 for entry in found["groups"]) == 2


def test_four_fifths_is_exact_and_shows_both_readings():
    found = from_counts([60, 45, 48, 51], [100] * 4).to_dict()
    rules = {entry["favorable"]: entry for entry in found["criteria"] if entry["criterion"] == "four_fifths"}
    assert rules["positive"]["below"] == [{"g": "g1"}]
    assert rules["positive"]["verdict"] == "inconclusive"
    assert rules["negative"]["ratio"]["value"] == pytest.approx(40 / 55)


def test_favorable_negative_turns_the_criteria():
    result = small([1, 0, 0, 0], [0, 0, 0, 0], favorable="negative")
    assert result.rate("favorable_rate", g="b").value == 1
    assert result.gap("equal_opportunity").metric == "true_negative_rate"


def test_reference_group():
    found = from_counts([12, 48], [40, 80], reference={"g": "G1"}).to_dict()["comparisons"][0]
    assert (found["group"], found["difference"]["value"], found["ratio"]["value"]) == ({"g": "g0"}, -0.3, 0.5)
    assert found["difference"]["high"] < 0


def test_importing_and_auditing_load_nothing_heavy():
    code = (
        "import evenhand, json, sys; evenhand.audit({'g': 'a b'.split(), 'd': [1, 0]}, 'g', decision='d'); "
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert not {"sklearn", "matplotlib", "scipy.stats", "pandas"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(evenhand, name) for name in evenhand.__all__)
