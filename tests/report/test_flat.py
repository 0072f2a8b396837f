"""Flat numbers, and the recipe that logs them. `tests/test_results.py` tries every kind of result."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import evenhand

ODD = [
    "a b",
    "a/b",
    "a_b",
    "a.b",
    "..",
    "a:b",
    "<25",
    ">25",
    "--missing",
    "女" * 200,
    "女" * 201,
    "x" * 400,
    "🙂",
    None,
]
READ_BACK = """
import json
run = mlflow.get_run(mlflow.last_active_run().info.run_id)
print(json.dumps([run.data.metrics, mlflow.artifacts.load_text(run.info.artifact_uri + "/fairness.html")]))
"""


def audit_of(groups, column="sex", **options):
    """Group i has 20 people, of whom i + 1 are selected."""
    data = {
        column: [group for group in groups for _ in range(20)],
        "ok": [int(person <= i) for i in range(len(groups)) for person in range(20)],
    }
    return evenhand.audit(data, column, decision="ok", **options)


def test_an_estimate_has_its_value_and_both_ends():
    result = audit_of(["f", "m"])
    rate = result.groups[1].metrics["selection_rate"]
    numbers = result.to_metrics()
    ends = [numbers[f"groups/sex.m/metrics/selection_rate/{end}"] for end in ("value", "low", "high")]
    assert ends == [0.1, rate.low, rate.high]


def test_keys_outlast_a_new_group_and_a_new_order():
    assert set(audit_of(["f", "m"]).to_metrics()) <= set(audit_of(["m", "f", "a"]).to_metrics())


def test_groups_with_odd_names_stay_apart():
    result = audit_of(ODD, column="which/" * 60)
    numbers = result.to_metrics()
    selected = [number for key, number in numbers.items() if re.fullmatch("groups/.*/selected", key)]
    assert sorted(selected) == sorted(group.selected for group in result.groups)


def test_limits_of_one_name_are_told_apart_by_their_bounds():
    policy = {
        "format": 1,
        "model": {"name": "loans"},
        "data": {"groups": "sex", "decision": "ok", "favorable": "positive"},
        "limit": [{"criterion": "demographic_parity", "min_ratio": ratio} for ratio in (0.8, 0.9)],
    }
    numbers = evenhand.gate({"sex": list("ffmm") * 50, "ok": [1, 0, 1, 1] * 50}, policy).to_metrics()
    assert numbers["limits/demographic_parity/by.sex/min_ratio.0.8/estimate/value"] == 0.5
    assert numbers["limits/demographic_parity/by.sex/min_ratio.0.9/estimate/value"] == 0.5


def test_combined_results_of_one_kind_keep_their_numbers():
    first, second = audit_of(["f", "m"]), audit_of(["m", "f"])
    numbers = evenhand.combine(first, second).to_metrics()
    assert len(numbers) == len(first.to_metrics()) + len(second.to_metrics())
    assert numbers == evenhand.combine(second, first).to_metrics()


def test_a_top_share_is_named_by_the_share_and_its_threshold_is_a_number():
    data = {"sex": list("fm") * 50, "score": [i / 100 for i in range(100)]}
    numbers = evenhand.audit(data, "sex", score="score", tops=[0.2], favorable="positive").to_metrics()
    assert [number for key, number in numbers.items() if key.endswith("/top.0.2/threshold")] == [pytest.approx(0.8)]


def test_the_recipe_logs_every_number_and_the_report(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text()
    recipe = re.search(r"file=log_run.py\n(.*?)```", page, re.S)[1]
    result = audit_of(ODD)
    result.to_json(tmp_path / "audit.json")
    done = subprocess.run([sys.executable, "-c", recipe + READ_BACK], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    logged, report = json.loads(done.stdout.splitlines()[-1])
    assert logged == result.to_metrics()
    assert report.startswith(result.to_html()[:200])
