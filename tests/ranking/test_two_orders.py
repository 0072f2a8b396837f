"""Rows that have two orders: ranks and scores, or the ranks of two models."""

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest

import evenhand
from evenhand import InputError, ranking

RANDOM = np.random.default_rng(0)


def lists():
    items = np.concatenate([RANDOM.permutation(6)[:3] for _ in range(60)])
    return pd.DataFrame({"user": np.repeat(np.arange(60), 3), "item": items, "rank": [1, 2, 3] * 60})


NEW, OLD = lists(), lists()
JOINED = NEW.merge(OLD.rename(columns={"rank": "old"}), how="outer")
RERANKED = NEW.assign(score=np.where(NEW.user < 7, NEW["rank"], -NEW["rank"]) / 10)
ITEMS = pd.DataFrame({"item": range(6), "kind": list("aaabbb")})
ENGINES = {
    "pandas": lambda table: table,
    "polars": lambda table: pl.DataFrame(table.to_dict("list")).lazy(),
    "duckdb": duckdb.connect().from_df,
    "ibis": ibis.memtable,
}


def audit(log, k=3, **settings):
    return ranking.audit(log, k=k, items=ITEMS, item_groups="kind", **settings)


@pytest.fixture
def gate(tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    tables = {"k": 3, "items": str(tmp_path / "items.csv"), "item_groups": "kind"}
    limit = {"criterion": "exposure_ratio", "min_value": 0.5}

    def gated(log, incumbent=None, **settings):
        if isinstance(incumbent, pd.DataFrame):
            incumbent.to_csv(tmp_path / "old.csv", index=False)
            incumbent = str(tmp_path / "old.csv")
        policy = {"format": 1, "model": {"name": "feed"}, "ranking": tables | settings, "limit": [limit]}
        return evenhand.gate(log, policy, incumbent=incumbent)

    return gated


def test_a_missing_rank_column_gets_the_ranks_offered_and_not_the_scores(gate):
    with pytest.raises(InputError, match='give rank = "rank", and leave first_rank out') as refusal:
        gate(RERANKED, rank="position", first_rank=0)
    assert "score =" not in str(refusal.value)


@pytest.mark.parametrize("engine", ENGINES)
def test_ranks_that_contradict_the_scores_are_refused(engine):
    with pytest.raises(InputError, match=r"put 7 lists in different orders.*--rank rank"):
        audit(ENGINES[engine](RERANKED), score="score")


def test_ranks_of_another_name_get_a_note():
    result = audit(RERANKED.rename(columns={"rank": "old_rank"}), score="score")
    assert '"old_rank" and "score" put 7 lists in different orders' in result.notes[0]


@pytest.mark.parametrize(
    ("log", "k"),
    [
        (NEW.assign(score=-NEW["rank"]), 3),
        (NEW.assign(score=0.5), 3),
        (NEW.assign(score=[0.9, 0.1, 0.2] * 60), 1),
        (RERANKED.assign(rank="captain"), 3),
        (RERANKED.assign(rank=NEW.user % 3 + 1), 3),
    ],
)
def test_a_column_that_does_not_contradict_the_top_is_let_be(log, k):
    assert audit(log, k=k, score="score").notes == ()


def test_an_incumbents_ranks_are_not_read_as_scores(gate):
    with pytest.raises(InputError, match="would be read as scores"):
        gate(RERANKED, "rank", k=2, score="score")


@pytest.mark.parametrize("settings", [{}, {"exclude": {"rank": ""}}, {"missing": {"rank": -1, "old": -1}}])
def test_an_outer_join_gives_the_figures_of_the_two_logs(gate, settings):
    joined = JOINED.fillna(-1) if "missing" in settings else JOINED
    found = gate(joined, "old", **settings).limits[0].incumbent.groups[0]
    assert found.candidate.value == pytest.approx(2 * (NEW["item"] < 3).mean())
    assert found.incumbent.value == pytest.approx(2 * (OLD["item"] < 3).mean())


def test_a_blank_rank_with_no_incumbent_gets_advice_that_works(gate):
    with pytest.raises(InputError, match=r'exclude = \{ "rank" = "" }'):
        gate(JOINED)
    assert gate(JOINED, exclude={"rank": ""}).limits[0].estimate == gate(NEW).limits[0].estimate


def test_a_request_that_only_one_model_has_is_refused(gate):
    with pytest.raises(InputError, match="come with the other model's lists"):
        gate(JOINED.assign(visit=JOINED["rank"] * 0), "old", request="visit")
    assert gate(JOINED.assign(visit=0), "old", request="visit").limits[0].incumbent


@pytest.mark.parametrize(("first_rank", "advice"), [(0, "subtract 1 from it"), (1, "add 1 to it")])
def test_an_incumbent_that_counts_otherwise_is_named_with_a_remedy(gate, first_rank, advice):
    new = NEW.assign(rank=NEW["rank"] - 1 + first_rank)
    old = OLD.assign(rank=OLD["rank"] - first_rank)
    with pytest.raises(InputError, match=rf"incumbent's log, .*old\.csv.*{advice}\.$"):
        gate(new, old, first_rank=first_rank)


def test_a_gate_advises_the_policys_key_and_no_flag(gate):
    with pytest.raises(InputError, match="use first_rank = 0"):
        gate(NEW.assign(rank=NEW["rank"] - 1))
