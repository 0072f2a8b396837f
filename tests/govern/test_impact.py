import csv

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from simulations.gate_errors import counted

from evenhand import InputError, impact
from evenhand.stats.tables import fisher_p_value


def rows(data, table=0, **settings):
    return impact(data, **{"groups": "g", "decision": "d", "count": "n", "favorable": "positive"} | settings).to_dict()[
        "tables"
    ][table]["groups"]


def test_12_of_40_against_48_of_80():
    row = rows(counted([12, 48], [40, 80]))[0]
    assert (row["ratio"]["value"], round(row["z"], 3), round(row["fisher_p_value"], 4)) == (0.5, -3.098, 0.0034)
    assert row["shortfall"] == {"same_total": 8, "to_parity": 12, "to_four_fifths": 7.2}
    assert (row["below"], row["one_person_reverses"]) == (True, False)


def test_only_a_ratio_under_four_fifths_is_flagged():
    assert [row["below"] for row in rows(counted([60, 45, 48, 51], 100))[1:]] == [True, False, False]
    exact = [
        (x, n, y, m)
        for n in range(2, 16)
        for m in range(2, 16)
        for x in range(1, n)
        for y in range(1, m)
        if 5 * x * m == 4 * y * n
    ]
    assert not any(rows(counted([x, y], [n, m]))[0]["below"] for x, n, y, m in exact)


def test_small_numbers():
    assert rows(counted([1, 3], [10, 20]))[0]["one_person_reverses"]


def test_fisher_agrees_with_scipy():
    for x, a, y, b in np.random.default_rng(0).integers(0, 400, (50, 4)) // np.arange(1, 51)[:, None] + [0, 1, 0, 1]:
        assert fisher_p_value(x, x + a, y, y + b) == pytest.approx(fisher_exact([[x, a], [y, b]]).pvalue, abs=1e-12)


def test_boston_mortgages(real_data):
    found = rows(
        real_data / "hmda_boston.csv.gz", groups="african_american", decision="deny", favorable="negative", count=None
    )
    assert [(row["n"] - row["selected"], row["n"]) for row in found] == [(189, 2041), (96, 339)]


def test_local_law_144():
    law = {"groups": None, "sex": "g", "race": "race"}
    selections = counted([667, 555], [1390, 1181]) | {"race": ["White", "Asian"] * 2}
    assert round(rows(selections, **law)[1]["ratio"]["value"], 3) == 0.979
    scores = counted([50, 34], [92, 76]) | {"race": ["White"] * 4, "s": [90, 80, 60, 70]}
    assert round(rows(scores, decision=None, score="s", **law)[1]["ratio"]["value"], 2) == 0.82


def test_the_median_itself_is_not_above_and_small_or_unknown_categories_are_counted():
    data = {
        "sex": ["f"] * 3 + [None],
        "race": ["White", "White", "Asian", "White"],
        "s": [1, 2, 3, 3],
        "n": [40, 40, 1, 19],
    }
    result = impact(data, sex="sex", race="race", score="s", count="n", favorable="positive", min_share=0.02).to_dict()
    by_sex, by_race, both = result["tables"]
    assert (result["median"], by_sex["unknown"], both["unknown"], by_sex["groups"][0]["selected"]) == (2, 19, 19, 1)
    assert [(row["rate"]["value"], row["ratio"]["value"]) for row in by_race["groups"]] == [(1, None), (19 / 99, 1)]
    assert "Hispanic or Latino" in result["notes"][0]


def test_unknown_bounds_are_the_extremes_of_every_assignment():
    found = rows(counted([10, 20, 2], [40, 40, 5]) | {"g": ["a", "b", None] * 2})[0]["ratio_with_unknown"]
    ratios = [(10 + i) / (40 + i + j) / ((22 - i) / (45 - i - j)) for i in range(3) for j in range(4)]
    assert list(found.values()) == pytest.approx([min(ratios), max(ratios)])


@pytest.mark.parametrize("right", ["weighted", "regression"])
def test_each_estimator_is_right_under_its_own_assumption(right):
    rng = np.random.default_rng(0)
    p = rng.beta(0.6, 1.4, 100_000)
    member = rng.random(len(p)) < p
    d = rng.random(len(p)) < 0.6 - 0.2 * (p if right == "weighted" else member)
    found = impact({"p": p, "d": d}, probabilities="p", decision="d", favorable="positive").to_dict()["probabilities"][
        0
    ]
    assert found[f"{right}_gap"]["value"] == pytest.approx(d[member].mean() - d[~member].mean(), abs=0.012)
    assert found["weighted_gap"]["value"] == pytest.approx(
        found["regression_gap"]["value"] * p.var() / (p.mean() * (1 - p.mean()))
    )
    with pytest.raises(InputError, match="no inferred"):
        impact({"p": p}, probabilities="p", sex="a", race="b", decision="d", favorable="positive")


def test_strata_html_and_csv_without_formulas(cli, tmp_path):
    data = pd.DataFrame(counted([12, 48, 5, 9], 80) | {"g": ["=cmd()", "@x", "+a", "-b"] * 2})
    pd.concat([data.assign(job="=1+1"), data.assign(job="b")]).to_csv(tmp_path / "t.csv", index=False)
    flags = "--group g --decision d --count n --control job --favorable positive --csv"
    assert (
        cli("impact", tmp_path / "t.csv", *flags.split(), tmp_path / "o.csv", "--html", tmp_path / "o.html").status == 0
    )
    table = list(csv.reader((tmp_path / "o.csv").read_text().splitlines()))
    assert len(table) == 1 + 3 * 4
    assert all(cell[:1] not in "=+-@" or not cell or float(cell) < 0 for row in table for cell in row)


def report(data, **settings):
    return impact(data, **{"groups": "g", "decision": "d", "count": "n", "favorable": "positive"} | settings)


def test_findings_tell_a_real_gap_from_chance_strongest_first():
    text = report(counted([500, 3, 385, 200], [1000, 10, 1000, 1000])).to_markdown()
    assert text.index("lies below 0.80") < text.index("The gap is real, but") < text.index("could be chance")
    assert text.count("could be chance") == 1


def jobs(first, second):
    parts = {"clerk": first, "driver": second}
    return pd.concat([pd.DataFrame(part).assign(job=job, race="White") for job, part in parts.items()])


def test_a_breach_in_a_stratum_is_a_finding_and_the_law_has_its_tables():
    result = report(jobs(counted([100, 300], 500), counted([300, 100], 500)), control="job", sex="g", race="race")
    text = result.to_markdown()
    assert '**Within job: clerk:** The share marked "d" was 20.0% for g: 0, against 60.0% for g: 1' in text
    assert "By g and race, within each job" in text
    assert sum(table["rule"] == "local_law_144" for table in result.to_dict()["tables"]) == 9


def test_a_weak_breach_among_strata_is_not_called_real():
    text = report(jobs(counted([35, 50], 100), counted([50, 50], 100)), control="job").to_markdown()
    assert "among so many comparisons" in text
    assert "is real" not in text


def test_the_law_refuses_a_decision_with_a_score():
    with pytest.raises(InputError, match="once with only --score s"):
        report({"g": ["f"], "race": ["White"], "d": [1], "s": [1], "n": [1]}, sex="g", race="race", score="s")


def test_a_small_highest_group_is_noted():
    data = counted([9, 500], [10, 1000]) | {"race": ["White"] * 4}
    law = {"groups": None, "sex": "g", "race": "race"}
    assert "--min-share 0.02" in report(data, **law).to_dict()["notes"][-1]
    assert "fewer than 30" not in report(data, **law, min_share=0.02).to_markdown()
    assert "--reference" in report(data).to_dict()["notes"][-1]
    assert not report(data, reference={"g": data["g"][0]}).to_dict()["notes"]


def test_the_csv_has_unknowns_the_median_and_adjacent_groups(tmp_path):
    data = {"sex": ["f", "m", None], "race": ["White"] * 3, "s": [1, 2, 3]}
    impact(data, sex="sex", race="race", score="s", favorable="positive").to_csv(tmp_path / "o.csv")
    table = pd.read_csv(tmp_path / "o.csv")
    assert list(table)[3:7] == ["by", "group_sex", "group_race", "n"]
    assert (table.unknown[0], table.median_score[0]) == (1, 2)
