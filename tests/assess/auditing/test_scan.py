import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from simulations import measure_coverage as design

from evenhand import scan


def test_a_planted_subgroup_is_found():
    assert design.scan_rate(50_000, 3, planted=True) == 1


def test_noise_is_not_reported():
    assert design.scan_rate(2000, 30, planted=False) <= 0.06


def test_findings_are_distinct_and_their_numbers_are_the_rows(cli, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"age": rng.integers(20, 60, 20_000), "zip": rng.choice(["01234", "99999", "12345", None], 20_000), "y": 1}
    )
    data["d"] = (
        rng.random(20_000) > np.select([data.zip == "01234", data.zip.isna() & (data.age >= 40)], [0.5, 0.4], 0.1)
    ).astype(int)
    data.to_csv(tmp_path / "t.csv", index=False)
    found = cli(
        "scan", tmp_path / "t.csv", "--decision", "d", "--label", "y", "--bins", "age=30,40,50", "--json", "-"
    ).json()
    assert [s["where"] for s in found["subgroups"]] == [{"zip": "01234"}, {"age": "40 or over", "zip": None}]
    inside = data[data.zip.isna() & (data.age >= 40)]
    assert (found["subgroups"][1]["n"], found["subgroups"][1]["estimate"]["value"]) == (
        len(inside),
        pytest.approx(1 - inside.d.mean()),
    )


def test_the_p_value_is_fishers_times_the_candidates():
    result = scan(
        {"c": list("aabb"), "d": [1, 0, 1, 0], "n": [60, 40, 90, 10]},
        metric="favorable_rate",
        favorable="positive",
        decision="d",
        count="n",
    )
    assert result.subgroups[0]["p_value"] == pytest.approx(
        2 * fisher_exact([[60, 40], [90, 10]], alternative="less").pvalue
    )
    assert "The subgroup has 100 people" in result.to_html()


def test_a_subgroup_no_worse_than_everyone_else_is_not_listed():
    errors = {"a": (6000, 4000), "b": (1500, 8500), "c": (200, 9800), "d": (50, 50)}
    data = {"g": list("aabbccdd"), "d": [0, 1] * 4, "y": [1] * 8, "n": [n for pair in errors.values() for n in pair]}
    found = scan(data, ["g"], decision="d", label="y", count="n").subgroups
    assert [s["where"]["g"] for s in found] == ["a", "d"]
