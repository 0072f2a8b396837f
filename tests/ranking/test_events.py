"""A log with a row for each event gives the figures of the log with a row for each impression."""

import datetime

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand import InputError, ranking

RANDOM = np.random.default_rng(0)
LIST = np.repeat(np.arange(120), 4)
SHOWN = pd.DataFrame(
    {
        "user": LIST // 2,
        "request": LIST % 2,
        "item": np.concatenate([RANDOM.permutation(6)[:4] for _ in range(120)]),
        "rank": [1, 2, 3, 4] * 120,
        "sex": np.where(LIST // 2 % 2, "m", "f"),
    }
)
SHOWN["click"] = (RANDOM.random(480) < np.where(SHOWN["item"] < 3, 0.6, 0.1)).astype(int)
FIRST_LISTS = SHOWN[SHOWN.request == 0]
ITEMS = pd.DataFrame({"item": range(6), "kind": list("aaabbb")})
CREATORS = {"k": 3, "items": ITEMS, "item_groups": "kind"}
BOTH = {**CREATORS, "user_groups": "sex"}
CLICKED = {"relevant": "action", "positive": {"action": "clicked"}}
ENGINES = {
    "pandas": lambda table: table,
    "polars": lambda table: pl.DataFrame(table.to_dict("list")).lazy(),
    "duckdb": duckdb.connect().from_df,
    "ibis": ibis.memtable,
}


def events(shown, column="action", seen="impression", clicked="clicked"):
    """Some items are clicked twice."""
    clicks = shown[shown.click == 1].assign(**{column: clicked})
    return pd.concat([shown.assign(**{column: seen}), clicks, clicks[::5]], ignore_index=True).drop(columns="click")


def figures(result):
    found = {"rows": result.rows, "impressions": result.impressions, "gini": result.catalogue.gini}
    for entry in (*result.users, *result.creators):
        found |= {(*entry.group.values(), name): estimate.value for name, estimate in entry.metrics.items()}
    return found


def assert_same(found, expected):
    assert figures(found) == pytest.approx(figures(expected))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_click_is_no_second_impression(engine):
    found = ranking.audit(ENGINES[engine](events(SHOWN)), request="request", **BOTH, **CLICKED)
    assert_same(found, ranking.audit(SHOWN, request="request", relevant="click", **BOTH))
    assert found.creators[0].n == len(SHOWN.query("rank <= 3 and item < 3"))
    assert 'differ in "action" count as one impression' in found.notes[0]


def test_one_list_for_each_user_needs_no_request():
    found = ranking.audit(events(FIRST_LISTS), **BOTH, **CLICKED)
    assert_same(found, ranking.audit(FIRST_LISTS, relevant="click", **BOTH))


@pytest.mark.parametrize("sides", [BOTH, CREATORS])
def test_events_may_be_yes_and_no(sides):
    found = ranking.audit(events(FIRST_LISTS, "liked", 0, 1), relevant="liked", **sides)
    assert_same(found, ranking.audit(FIRST_LISTS, relevant="click", **sides))


def test_a_column_of_events_need_not_be_named():
    found = ranking.audit(events(SHOWN, "event_type"), request="request", **CREATORS)
    assert_same(found, ranking.audit(SHOWN, **CREATORS))


def test_events_may_have_scores():
    found = ranking.audit(events(FIRST_LISTS).eval("p = -rank").drop(columns="rank"), score="p", **BOTH, **CLICKED)
    assert_same(found, ranking.audit(FIRST_LISTS, relevant="click", **BOTH))


def test_an_item_that_is_started_and_then_finished_is_completed():
    found = ranking.audit(events(FIRST_LISTS, "done", "no", "yes"), completed="done", **BOTH)
    assert_same(found, ranking.audit(FIRST_LISTS, completed="click", **BOTH))


def test_events_of_several_lists_need_the_request():
    with pytest.raises(InputError, match=r"events of one impression.*--request"):
        ranking.audit(events(SHOWN), **CREATORS, **CLICKED)


def test_impressions_of_several_lists_are_not_taken_for_events():
    assert_same(ranking.audit(SHOWN, relevant="click", **CREATORS), ranking.audit(SHOWN, **CREATORS))


def test_the_gate_and_the_monitor_count_impressions(tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    tables = {**BOTH, **CLICKED, "items": str(tmp_path / "items.csv"), "request": "request"}
    limit = {"criterion": "exposure_ratio", "min_value": 0.8}
    policy = {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": [limit]}
    least = (SHOWN.query("rank <= 3")["item"] < 3).value_counts(normalize=True).min() / 0.5
    log = events(SHOWN).assign(day="2026-03-01")
    assert evenhand.gate(log, policy).limits[0].estimate.value == pytest.approx(least)
    monitor = evenhand.Monitor(policy, tmp_path / "feed.db", today=datetime.date(2026, 3, 2))
    assert monitor.add(log, time="day", period="day").recent[0].estimate.value == pytest.approx(least)


def test_a_column_of_events_may_have_any_name():
    log = events(SHOWN, "behavior", "pv", "buy")
    assert_same(ranking.audit(log, request="request", **CREATORS), ranking.audit(SHOWN, **CREATORS))
    with pytest.raises(InputError, match='rename it "event"'):
        ranking.audit(log.query("request == 0"), **CREATORS)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_response_takes_the_rank_of_its_impression(engine):
    log = events(SHOWN)
    log["rank"] = log["rank"].astype(object).where(log.action == "impression", None)
    found = ranking.audit(ENGINES[engine](log), request="request", **BOTH, **CLICKED)
    assert_same(found, ranking.audit(SHOWN, request="request", relevant="click", **BOTH))


def test_a_response_with_no_impression_is_no_list():
    log = events(SHOWN)
    strays = log.query("action == 'clicked'").head(7).assign(request=9)
    found = ranking.audit(pd.concat([log, strays]), request="request", **BOTH, **CLICKED)
    assert_same(found, ranking.audit(SHOWN, request="request", relevant="click", **BOTH))
    assert any(note.startswith("7 rows are responses with no impression") for note in found.notes)


def test_a_late_response_belongs_to_the_period_of_its_impression(tmp_path):
    tables = {"k": 3, "user_groups": "sex", "request": "request", **CLICKED}
    limit = {"criterion": "hit_rate", "max_difference": 0.1}
    policy = {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": [limit]}
    log = events(SHOWN)
    log["day"] = [f"2026-03-0{day}" for day in 1 + log.request + (log.action == "clicked")]
    hits = SHOWN.query("rank <= 3").groupby(["sex", "user", "request"]).click.max().groupby("sex").mean()
    monitor = evenhand.Monitor(policy, tmp_path / "feed.db", today=datetime.date(2026, 3, 4))
    [recent] = monitor.add(log, time="day", period="day").recent
    assert recent.batches == 2
    assert abs(recent.estimate.value) == pytest.approx(abs(hits["f"] - hits["m"]))


def test_versions_of_a_recommender_are_sized_in_users(tmp_path):
    tables = {"k": 3, "user_groups": "sex", "request": "request", "relevant": "click"}
    limit = {"criterion": "hit_rate", "max_difference": 0.1}
    policy = {"format": 1, "model": {"name": "feed"}, "ranking": tables, "limit": [limit]}
    monitor = evenhand.Monitor(policy, tmp_path / "feed.db", today=datetime.date(2026, 3, 2))
    for version, users in {"old": "user < 40", "new": "user >= 40"}.items():
        monitor.add(SHOWN.query(users).assign(day="2026-03-01"), time="day", version=version, part=version)
    assert "20 users (each counted once a period) against 40" in str(monitor.versions())
