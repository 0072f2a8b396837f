"""Users with more relevant items than a list has places cannot reach a recall of 1, and no ranker is to blame."""

import datetime

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand import ranking
from evenhand.govern.evidence import Evidence
from evenhand.ranking.tallies import CEILING_SUMS, tally_from_dict

USERS = np.arange(400)
WANTED = np.where(USERS % 2, 4, 2)
"""Two places hold all that a light user wants, and half of what a heavy one does."""
HELD = pd.DataFrame([(user, item) for user in USERS for item in range(WANTED[user])], columns=["user", "item"])
ENGINES = {
    "pandas": lambda table: table,
    "polars": lambda table: pl.DataFrame(table.to_dict("list")).lazy(),
    "duckdb": duckdb.connect().from_df,
    "ibis": ibis.memtable,
}


def lists(light_hits, heavy_hits, places=2):
    user, place = np.repeat(USERS, places), np.tile(np.arange(places), 400)
    is_hit = place < np.where(user % 2, heavy_hits, light_hits)
    use = np.where(user % 2, "heavy", "light")
    return pd.DataFrame({"user": user, "item": place + 10 * ~is_hit, "rank": place + 1, "use": use, "liked": is_hit})


BEST = lists(2, 2)


@pytest.fixture
def policy(tmp_path):
    HELD.to_csv(tmp_path / "held.csv", index=False)
    tables = {"k": 2, "user_groups": "use", "relevant": str(tmp_path / "held.csv")}
    limit = {"criterion": "recall", "max_difference": 0.1}
    return {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": [limit]}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_best_possible_lists_give_no_finding(engine):
    result = ranking.audit(ENGINES[engine](BEST), k=2, user_groups="use", relevant=HELD)
    assert [group.metrics["recall"].value for group in result.users] == [0.5, 1]
    assert [group.best_recall for group in result.users] == [0.5, 1]
    assert result.findings == ()
    assert "best possible recall is 50.0% for heavy and 100.0% for light" in " ".join(result.notes)
    assert "gap in recall could" not in " ".join(str(result).split())


def test_relevance_in_the_log_has_ceilings_too():
    result = ranking.audit(lists(2, 4, places=5), k=2, user_groups="use", relevant="liked")
    assert [group.best_recall for group in result.users] == [0.5, 1]
    assert result.findings == ()


def test_a_gap_beyond_the_ceilings_is_a_finding_and_a_failure(policy):
    result = ranking.audit(lists(2, 1), k=2, user_groups="use", relevant=HELD)
    assert "recall" in [finding.metric for finding in result.findings]
    assert "would give 50.0% and 100.0%" in " ".join(str(result).split())
    assert evenhand.gate(lists(2, 1), policy).verdict == "fail"


def test_the_best_possible_lists_do_not_fail_and_the_advice_works(policy):
    gated = evenhand.gate(BEST, policy)
    assert gated.verdict == "inconclusive"
    assert "limit on ndcg" in gated.limits[0].text
    assert evenhand.gate(BEST, policy | {"limit": [{"criterion": "ndcg", "max_difference": 0.1}]}).verdict == "pass"


def test_equal_recall_passes_whatever_the_ceilings(policy):
    assert evenhand.gate(lists(1, 2), policy).verdict == "pass"


def test_reaching_the_ceilings_is_no_rise_against_an_incumbent(policy, tmp_path):
    lists(1, 2).to_csv(tmp_path / "old.csv", index=False)
    gated = evenhand.gate(BEST, policy | {"gate": {"max_increase": 0.05}}, incumbent=str(tmp_path / "old.csv"))
    assert gated.verdict == "inconclusive"


@pytest.mark.parametrize(("heavy_hits", "alerts"), [(2, False), (1, True)])
def test_the_monitor_alerts_only_beyond_the_ceilings(policy, tmp_path, heavy_hits, alerts):
    monitor = evenhand.Monitor(policy, tmp_path / "feed.db", today=datetime.date(2026, 3, 7))
    for day in range(1, 7):
        status = monitor.add(lists(2, heavy_hits)[2 * day :], f"2026-03-0{day}")
    assert bool(status.alerts) == alerts
    assert (status.recent[0].verdict == "fail") == alerts


def test_ceilings_are_stored_outside_the_approved_hash_and_add_to_earlier_counts(policy):
    saved = Evidence.of(BEST, policy, {}).tally.to_dict()
    tally = tally_from_dict(saved)
    assert tally.has_ceilings
    saved["sums"] = {name: sums for name, sums in saved["sums"].items() if name not in CEILING_SUMS}
    earlier = tally_from_dict(saved)
    assert earlier.sha256() == tally.as_approved().sha256()
    assert (earlier + tally).ceiling_sum("out_of_reach").sum() == 100
