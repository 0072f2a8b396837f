"""Two versions side by side, and a recommender's history."""

import re

import numpy as np
import pandas as pd
import pytest
from simulations.version_errors import POLICY, coverage, two_versions

import evenhand
from evenhand import InputError, Monitor


def test_a_canary_is_compared_only_on_the_days_that_both_ran(tmp_path):
    both = two_versions([[1200, 1100], [300, 150]], [[2000, 2000], [500, 500]]).assign(at="2027-01-05")
    before = two_versions([[100, 1900], [0, 0]], [[2000, 2000], [0, 0]]).query("model == 'old'").assign(at="2027-01-04")
    monitor = Monitor(POLICY, tmp_path / "store.db")
    monitor.add(pd.concat([before, both]), time="at", period="week", version_column="model")
    result = monitor.versions()
    (change,) = result.changes
    assert (result.first.name, result.second.name) == ("old", "new")
    assert change.first.value == pytest.approx(1100 / 1200)
    assert change.difference.value == pytest.approx(0.5 - 1100 / 1200)
    assert change.differs
    assert "4,000 rows" in result.notes[1]
    assert re.search(r"In version new, .* is 0.50 times that for", " ".join(str(result).split()))
    assert monitor.versions(champion="new").changes[0].difference.value == pytest.approx(-change.difference.value)
    with pytest.raises(InputError, match='version "newer"'):
        monitor.versions(canary="newer")


def test_versions_may_come_as_parts(tmp_path):
    rows = two_versions([[1200, 1100], [300, 280]], [[2000, 2000], [500, 500]])
    monitor = Monitor(POLICY, tmp_path / "store.db")
    monitor.add(rows.query("model == 'old'"), "2027-01", version="1")
    with pytest.raises(InputError, match="No two versions"):
        monitor.versions()
    with pytest.raises(InputError, match=r"another version.*--part"):
        monitor.add(rows.query("model == 'new'"), "2027-01", version="2")
    monitor.add(rows.query("model == 'new'"), "2027-01", version="2", part="canary")
    assert not monitor.versions("2027-01").changes[0].differs


def test_the_difference_covers_the_truth_and_finds_a_worse_canary():
    covered, found = coverage([[0.6, 0.54], [0.6, 0.42]], [[4000, 1000], [1600, 400]], runs=60)
    assert covered >= 0.88
    assert found >= 0.75


def feed(day, favoured=0.0, users=400, seed=0):
    """Lists of five from 40 items. With the chance `favoured`, a user sees only the first twenty, of kind a."""
    rng = np.random.default_rng([seed, day])
    items = [rng.choice(20 if rng.random() < favoured else 40, 5, replace=False) for _ in range(users)]
    log = {"user": np.repeat(range(users), 5), "item": np.ravel(items), "rank": np.tile(range(1, 6), users)}
    return pd.DataFrame(log).assign(at=f"2027-01-{day:02}", request=day)


@pytest.fixture
def recommender(tmp_path):
    pd.DataFrame({"item": range(40), "kind": np.repeat(["a", "b"], 20)}).to_csv(tmp_path / "items.csv", index=False)
    return {
        "format": 1,
        "model": {"name": "feed"},
        "ranking": {"items": str(tmp_path / "items.csv"), "item_groups": "kind", "request": "request", "k": 5},
        "limit": [{"criterion": "exposure_ratio", "min_value": 0.7}],
    }


def test_a_recommenders_log_is_split_by_time_and_explained(recommender, tmp_path):
    monitor, by_week = Monitor(recommender, tmp_path / "store.db"), {"time": "at", "period": "week"}
    log = pd.concat([feed(4), feed(5), feed(11, favoured=0.5)])
    assert monitor.add(log, **by_week).added == {"2027-W01": "added", "2027-W02": "added"}
    assert set(monitor.add(log, **by_week).added.values()) == {"unchanged"}
    assert monitor.add(feed(12, favoured=0.5), **by_week).latest.n == 4000
    with pytest.raises(InputError, match="would be lost"):
        monitor.add(feed(5), replace=True, **by_week)

    result = monitor.explain("2027-W01", "2027-W02")
    later = pd.concat([feed(11, favoured=0.5), feed(12, favoured=0.5)])
    of_b = result.changes[1]
    assert of_b.second.value == pytest.approx((later["item"] >= 20).mean() / 0.5)
    assert of_b.differs
    assert "due from 50.0% to 50.0%" in " ".join(str(result).split())


def test_a_recommender_is_gated_against_its_incumbents_log_or_ranks(recommender, tmp_path):
    policy = recommender | {"gate": {"max_increase": 0.1}, "limit": [{"criterion": "exposure_ratio", "min_value": 0.3}]}
    old, new = feed(4, users=2000), feed(4, favoured=0.4, users=2000, seed=1)
    old.to_csv(tmp_path / "old.csv", index=False)
    result = evenhand.gate(new, policy, incumbent=str(tmp_path / "old.csv"))
    lowest = [2 * min((log["item"] >= 20).mean(), (log["item"] < 20).mean()) for log in (old, new)]
    assert result.limits[0].incumbent.difference_change.value == pytest.approx(lowest[0] - lowest[1])
    assert result.verdict == "fail"
    assert evenhand.gate(old, policy, incumbent=str(tmp_path / "old.csv")).verdict == "pass"

    both = new.merge(old.rename(columns={"rank": "was"}), how="outer").fillna({"rank": 99, "was": 99})
    assert evenhand.gate(both, policy, incumbent="was").limits[0].incumbent == result.limits[0].incumbent


@pytest.mark.parametrize("versions", [["2"], ["1", "2"]])
def test_a_version_does_not_pass_on_the_labels_of_another(tmp_path, versions):
    policy = {
        "format": 1,
        "model": {"name": "credit"},
        "data": {"groups": "g", "decision": "d", "label": "y", "favorable": "positive"},
        "limit": [{"criterion": "equal_opportunity", "max_difference": 0.2}],
    }
    monitor = Monitor(policy, tmp_path / "store.db")
    rng = np.random.default_rng(0)

    def added(day, versions, labelled):
        rows = pd.DataFrame({"g": rng.choice(["a", "b"], 2000), "d": rng.integers(0, 2, 2000)})
        rows["model"] = rng.choice(versions, 2000)
        rows["y"] = pd.Series(rng.integers(0, 2, 2000)).where(rows.model.isin(labelled))
        return monitor.add(rows, f"2027-01-{day:02}", version_column="model")

    for day in range(1, 5):
        added(day, ["1"], labelled=["1"])
    assert added(5, ["1"], labelled=[]).recent[0].verdict == "pass"
    status = added(6, versions, labelled=["1"])
    assert status.recent[0].verdict == "inconclusive"
    assert "unmeasured for the running version 2," in " ".join(str(status).split())
    assert added(7, versions, labelled=versions).recent[0].verdict == "pass"


def test_a_clean_cut_over_is_sent_to_explain(tmp_path):
    rows = two_versions([[1200, 1100], [300, 280]], [[2000, 2000], [500, 500]])
    rows["at"] = rows.model.map({"old": "2027-01-04", "new": "2027-01-05"})
    monitor = Monitor(POLICY, tmp_path / "store.db")
    monitor.add(rows, time="at", period="day", version_column="model")
    with pytest.raises(InputError, match=r'"old" and "new". To compare their periods, use `evenhand explain`'):
        monitor.versions()
    assert monitor.explain("2027-01-04", "2027-01-05")


def test_a_corrected_batch_is_told_to_replace_first(tmp_path):
    monitor = Monitor(POLICY, tmp_path / "store.db")
    sizes = [[2000, 2000], [500, 500]]
    monitor.add(two_versions([[1200, 1100], [300, 280]], sizes), "2027-01")
    corrected = two_versions([[1203, 1100], [300, 280]], sizes)
    with pytest.raises(InputError, match=r"totals match, at 5,000, but decisions or groups differ.*--replace.*--part"):
        monitor.add(corrected, "2027-01")
    monitor.add(corrected, "2027-01", replace=True)
