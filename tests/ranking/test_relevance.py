"""Hit rate, NDCG and recall, held against brute force, and the inputs that would make them meaningless."""

import itertools

import duckdb
import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

import evenhand
from evenhand import InputError, ranking

RANDOM = np.random.default_rng(0)
LISTS, PLACES = 600, 6
OWNER = np.arange(LISTS) // 2
CLICKS = RANDOM.random((LISTS, PLACES)) < np.where(OWNER % 2, 0.3, 0.08)[:, None]
LOG = pd.DataFrame(
    {
        "user": np.repeat(OWNER, PLACES),
        "request": np.repeat(np.arange(LISTS), PLACES),
        "item": np.concatenate([RANDOM.permutation(20)[:PLACES] + 1 for _ in range(LISTS)]),
        "rank": np.tile(np.arange(1, PLACES + 1), LISTS),
        "click": CLICKS.ravel().astype(int),
        "sex": np.repeat(np.where(OWNER % 2, "m", "f"), PLACES),
    }
)
HELD = LOG[LOG.click == 1][["user", "item"]]
USERS = LOG[["user", "sex"]].drop_duplicates()
ITEMS = pd.DataFrame({"item": range(1, 21), "kind": ["a", "b"] * 10})
SETTINGS = {"request": "request", "user_groups": "sex", "relevant": "click"}
ENGINES = {
    "pandas": lambda table: table,
    "polars": lambda table: pl.DataFrame(table.to_dict("list")).lazy(),
    "duckdb": duckdb.connect().from_df,
    "ibis": ibis.memtable,
}


def audit(log=LOG, **settings):
    return ranking.audit(log, **SETTINGS | settings)


def values(result, place=0):
    return {name: estimate.value for name, estimate in result.users[place].metrics.items()}


def gate(log, criterion, rules=None, **settings):
    limit = {"criterion": criterion, "max_difference": 0.15}
    tables = {"ranking": SETTINGS | settings, "limit": [limit], "gate": rules or {}}
    return evenhand.gate(log, {"format": 1, "model": {"name": "feed"}, **tables})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_list_with_no_click_is_a_miss(engine):
    clicks = CLICKS[OWNER % 2 == 0]
    with np.errstate(invalid="ignore"):
        recalls = pd.Series(clicks[:, :4].sum(1) / clicks.sum(1)).groupby(np.arange(len(clicks)) // 2).mean()
    result = audit(ENGINES[engine](LOG), k=4)
    order = np.tile(-np.arange(PLACES), (len(clicks), 1))
    expected = {"hit_rate": clicks[:, :4].any(1).mean(), "ndcg": ndcg_score(clicks, order, k=4)}
    assert values(result) == pytest.approx(expected | {"recall": recalls.mean()})
    assert result.users[0].measured == {"hit_rate": 150, "ndcg": 150, "recall": recalls.count()}


@pytest.mark.parametrize(("criterion", "verdict"), [("hit_rate", "fail"), ("ndcg", "fail"), ("recall", "inconclusive")])
def test_the_gate_does_not_pass_a_gap_in_clicks(criterion, verdict):
    assert gate(LOG, criterion).verdict == verdict


def test_recall_is_undefined_where_nothing_could_be_missed():
    assert "table of relevant pairs" in audit().users[0].metrics["recall"].reason


def test_a_log_of_clicked_lists_alone_does_not_pass():
    clicked = LOG[LOG.groupby("request").click.transform("max") == 1]
    gated = gate(clicked, "hit_rate")
    assert gated.verdict == "inconclusive"
    assert "cannot tell groups apart" in gated.limits[0].text


def test_a_blank_is_a_no_if_nothing_else_is():
    assert values(audit(LOG.assign(click=LOG.click.map({1: "yes"})))) == pytest.approx(values(audit()))


def test_many_blank_lists_beside_a_no_need_their_meaning_stated():
    is_blank = LOG.user < 60
    log = LOG.assign(click=LOG.click.mask(is_blank))
    with pytest.raises(InputError, match=r"120 of 600 lists.*--negative click=.*--missing click="):
        audit(log)
    assert values(audit(log, negative={"click": ""})) == pytest.approx(values(audit(log.fillna(0))))
    unknown = audit(log, missing={"click": ""})
    assert values(unknown) == pytest.approx(values(audit(LOG[~is_blank])))
    assert "By sex: f 30 (20.0%) and m 30 (20.0%)" in unknown.notes[0]


def test_clicks_as_words_need_the_option_that_the_error_names():
    log = LOG.assign(click=LOG.click.map({1: "Clicked", 0: "skipped"}))
    with pytest.raises(InputError, match="--positive click=Clicked"):
        audit(log)
    assert values(audit(log, positive={"click": "clicked"})) == pytest.approx(values(audit()))
    assert gate(log, "hit_rate", positive={"click": "clicked"}).verdict == "fail"


def test_gain_is_refused_beside_a_column_of_the_log():
    with pytest.raises(InputError, match="--relevant stars"):
        audit(LOG.assign(stars=3), gain="stars")


@pytest.mark.parametrize("name", ["click", "outcome"])
def test_a_table_that_says_no_to_some_pairs_needs_that_column_named(name):
    table = LOG[["user", "item"]].assign(**{name: LOG.click.map({1: "yes", 0: "no"})})
    with pytest.raises(InputError, match=f"--gain {name}"):
        audit(relevant=table)
    assert values(audit(relevant=table, gain=name)) == pytest.approx(values(audit(relevant=HELD)))


def test_the_logs_own_clicks_as_a_table_do_not_pass(tmp_path):
    log = LOG[LOG.request % 2 == 0]
    with pytest.raises(InputError, match=r"100% whatever was shown.*--relevant click"):
        audit(log, relevant=log[["user", "item", "click"]], gain="click")
    log[log.click == 1][["user", "item"]].to_csv(tmp_path / "clicks.csv", index=False)
    for metric in ("hit_rate", "recall"):
        assert gate(log, metric, relevant=str(tmp_path / "clicks.csv")).verdict == "inconclusive"


def test_a_code_for_yes_is_found_among_floats(tmp_path):
    LOG.assign(click=LOG.click * 2.0 - 1).to_parquet(tmp_path / "log.parquet")
    assert values(audit(tmp_path / "log.parquet", positive={"click": 1})) == pytest.approx(values(audit()))


def test_other_columns_of_the_table_are_said_to_be_unused():
    result = audit(relevant=HELD.assign(on_phone=HELD.item % 2, labels=[["a"]] * len(HELD)))
    assert 'Not used: "on_phone" and "labels".' in " ".join(result.reading.text)


def test_users_who_are_left_out_are_counted_by_group():
    result = audit(relevant=HELD)
    judged = HELD.user[HELD.user % 2 == 0].nunique()
    assert result.users[0].measured["ndcg"] == judged
    assert f"By sex: f {150 - judged} (" in result.notes[0]


def test_the_least_size_of_a_group_counts_those_who_are_measured(tmp_path):
    HELD.to_csv(tmp_path / "held.csv", index=False)
    gated = gate(LOG, "ndcg", {"min_group_size": 120}, relevant=str(tmp_path / "held.csv"))
    assert [small.group for small in gated.limits[0].too_small] == [{"sex": "f"}]


def padded(table, column):
    return table.assign(**{column: table[column].astype(str).str.zfill(2)})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"relevant": padded(HELD, "item")}, "leading zeros"),
        ({"relevant": padded(HELD, "item"), "items": ITEMS, "item_groups": "kind"}, "catalogue but for leading zeros"),
        ({"relevant": padded(HELD, "user")}, "relevant pairs but for leading zeros"),
        ({"users": padded(USERS, "user")}, "table of users but for leading zeros"),
        ({"relevant": HELD.assign(item=HELD.item.map("m{}".format))}, "No relevant item is anywhere in the log"),
        ({"relevant": HELD.assign(item=HELD.item + 15), "items": ITEMS}, "not in the catalogue"),
    ],
)
def test_ids_that_do_not_match_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        audit(**settings)


@pytest.mark.parametrize("engine", ENGINES)
def test_letter_case_is_refused_unless_both_ids_have_lists(engine):
    log = LOG.assign(user=LOG.user.map(lambda user: f"{'uU'[user % 2]}{user // 2}"))
    held = log[log.click == 1][["user", "item"]]
    assert values(audit(ENGINES[engine](log), relevant=held)) == pytest.approx(values(audit(relevant=HELD)))
    with pytest.raises(InputError, match="letter case"):
        audit(ENGINES[engine](log[log.sex == "f"]), relevant=held.assign(user=held.user.str.upper()))


def test_a_withdrawn_item_is_a_miss_with_a_note():
    held = pd.concat([HELD, pd.DataFrame({"user": [0], "item": [99]})], ignore_index=True)
    assert "lacks the item of 1 relevant pair" in audit(relevant=held, items=ITEMS).notes[0]


@pytest.mark.parametrize(("engine", "k"), [*((engine, 3) for engine in ENGINES), ("pandas", None)])
def test_tied_items_count_as_the_mean_over_their_orders(engine, k):
    ranks, gains = [1, 2, 2, 2, 2], np.array([0, 2, 1, 0, 0])
    log = pd.DataFrame({"user": 1, "item": range(5), "rank": ranks, "sex": "f"})
    held = {"user": [1, 1], "item": [1, 2], "gain": [2, 1]}
    result = audit(ENGINES[engine](log), k=k, request=None, relevant=held, gain="gain")
    hits = np.array([(gains[[0, *order]][:k] > 0).sum() for order in itertools.permutations(range(1, 5))])
    ndcg = ndcg_score([gains], [np.negative(ranks)], k=k)
    assert values(result) == pytest.approx({"hit_rate": (hits > 0).mean(), "ndcg": ndcg, "recall": hits.mean() / 2})


def test_repeated_rows_change_no_list():
    assert values(audit(pd.concat([LOG, LOG[::7]], ignore_index=True))) == pytest.approx(values(audit()))


def test_lists_that_run_together_are_refused_with_a_user():
    with pytest.raises(InputError, match=r'user "0", 2 items come before rank 2.*--request'):
        audit(request=None)


@pytest.mark.parametrize(
    ("log", "settings", "message"),
    [
        (LOG, {"first_rank": 0}, "no row has 0"),
        (LOG.assign(rank=LOG["rank"] * 10), {}, "steps of 10"),
        (LOG.rename(columns={"rank": "score"}), {}, "--score score"),
        (LOG, {"score": "rank"}, "--k 10"),
        (LOG, {"score": "rank", "k": 3, "request": None}, "more than one score.*--request"),
    ],
)
def test_ranks_that_are_no_places_are_refused(log, settings, message):
    with pytest.raises(InputError, match=message):
        audit(log, **settings)


def test_a_top_place_that_is_excluded_is_only_noted():
    result = audit(LOG.assign(rank=LOG["rank"] - 1), first_rank=0, exclude={"rank": 0})
    assert "1 place is empty in every list, the first at rank 0" in " ".join(result.notes)


@pytest.mark.parametrize("engine", ENGINES)
def test_scores_give_the_lists_that_their_ranks_do(engine):
    scored = LOG.assign(p=2.5 - LOG["rank"]).drop(columns="rank").sample(frac=1, random_state=0)
    both = {"k": 4, "items": ITEMS, "item_groups": "kind"}
    found, expected = audit(ENGINES[engine](scored), score="p", **both), audit(**both)
    assert values(found) == pytest.approx(values(expected))
    assert [group.n for group in found.creators] == [group.n for group in expected.creators]


@pytest.mark.parametrize("spelt_by", ["user", "request"])
def test_two_names_for_a_group_of_users_need_same(spelt_by):
    log = LOG.assign(sex=LOG.sex.mask((LOG.sex == "f") & (LOG[spelt_by] % 4 == 0), "Female"))
    with pytest.raises(InputError, match="--same sex=f=Female"):
        audit(log)
    same = {"sex": {"f": "Female"}}
    result = audit(log, same=same)
    assert result.users[0].group == {"sex": "Female"}
    assert values(result) == pytest.approx(values(audit()))
    assert gate(log, "hit_rate", same=same).verdict == "fail"


def test_two_names_for_a_group_of_creators_need_same():
    settings = {"items": ITEMS.assign(kind=["F", "Female", "Male", "Male"] * 5), "item_groups": "kind"}
    with pytest.raises(InputError, match="--same kind=F=Female"):
        audit(**settings)
    assert [group.items for group in audit(**settings, same={"kind": {"F": "Female"}}).creators] == [10, 10]
    assert len(audit(**settings, same={"kind": {}}).creators) == 3


def test_items_in_several_groups_are_pointed_to_tags():
    result = audit(items=ITEMS.assign(kind=["a", "b", "a|b", "b"] * 5), item_groups="kind")
    assert "--tags" in " ".join(result.notes)


@pytest.mark.parametrize("role", ["relevant", "completed"])
@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_a_column_of_times_gets_advice_on_making_it_yes_and_no(tmp_path, role, form):
    times = pd.to_datetime(["2026-03-01 10:00", None] * 2)
    log = pd.DataFrame({"user": range(4), "item": 1, "rank": 1, "sex": list("ffmm"), "at": times})
    if form != "frame":
        getattr(log, f"to_{form}")(tmp_path / f"log.{form}", index=False)
        log = tmp_path / f"log.{form}"
    with pytest.raises(InputError, match=r"holds times.*IS NOT NULL"):
        ranking.audit(log, user_groups="sex", **{role: "at"})
