from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from simulations.ranking_checks import candidates

from evenhand import InputError
from evenhand.ranking import Reranker, rerank

FLOORS = {1: 0.3, 2: 0.25}


def achieved(scores, groups, kinds, top):
    """Total relevance, shares of exposure, and each kind of user's relative loss."""
    weights = 1 / np.log2(np.arange(2, top.shape[1] + 2))
    relevance, best = np.take_along_axis(scores, top, 1) @ weights, -np.sort(-scores)[:, : len(weights)] @ weights
    shares = [((np.take_along_axis(groups, top, 1) == g) @ weights).mean() / weights.sum() for g in range(3)]
    return relevance.sum(), shares, 1 - np.bincount(kinds, relevance) / np.bincount(kinds, best)


def optimum(scores, groups, kinds, k, cap):
    """The linear program over every user, candidate and place."""
    users, width = scores.shape
    weights = 1 / np.log2(np.arange(2, k + 2))
    gain, best = scores[..., None] * weights, np.bincount(kinds, -np.sort(-scores)[:, :k] @ weights)
    rows = [-((groups == g)[..., None] * weights).ravel() / users / weights.sum() for g in FLOORS]
    apart = (gain * np.where(kinds, 1 / best[1], -1 / best[0])[:, None, None]).ravel()
    once = sparse.kron(sparse.eye(users * width), np.ones((1, k)))
    filled = sparse.kron(sparse.eye(users), sparse.kron(np.ones((1, width)), sparse.eye(k)))
    right = [*(-share for share in FLOORS.values()), cap or 1, cap or 1, *np.ones(users * width)]
    return -linprog(
        -gain.ravel(), sparse.vstack([np.array([*rows, apart, -apart]), once]), right, filled, np.ones(users * k)
    ).fun


@pytest.mark.parametrize("cap", [None, 0.005])
@pytest.mark.parametrize("seed", range(5))
def test_within_one_per_cent_of_the_linear_program(seed, cap):
    scores, groups, kinds = candidates([12, 30, 60, 200, 40][seed], 15, seed)
    top = rerank(scores, groups, 4, floors=FLOORS, user_groups=kinds, max_user_gap=cap).top
    relevance, shares, losses = achieved(scores, groups, kinds, top)
    assert all(len(set(row)) == 4 for row in top.tolist())
    assert all(shares[g] >= floor - 1e-8 for g, floor in FLOORS.items())
    assert np.ptp(losses) <= (cap or 1) + 1e-8
    assert relevance >= 0.99 * optimum(scores, groups, kinds, 4, cap)


@pytest.mark.parametrize("tied", [False, True])
def test_a_large_batch_meets_targets_exactly(tied):
    scores, groups, kinds = candidates(12_000, 40)
    scores = scores.round(1) if tied else scores
    result = rerank(scores, groups, targets={0: 0.4, 2: 0.3}, user_groups=kinds, max_user_gap=0.01)
    _, shares, losses = achieved(scores, groups, kinds, result.top)
    assert shares == pytest.approx([0.4, 0.3, 0.3], abs=0.01001)
    assert np.ptp(losses) <= 0.01 + 1e-8
    assert [user["loss"] for user in result["users"]] == pytest.approx(losses)
    assert result["tradeoff"][0]["relevance_kept"] > result["tradeoff"][-1]["relevance_kept"]


def test_it_says_when_the_candidates_cannot_do_it():
    scores, groups = [[0.9, 0.8, 0.1], [0.5, np.nan, np.nan]], ["a", "a", "b"]
    with pytest.raises(InputError, match=r'cannot meet.*"b" 33.3% of exposure, not 60.0%'):
        rerank(scores, groups, 2, floors={"b": 0.6}, discount=False)
    closest = rerank(scores, groups, 2, floors={"b": 0.6}, discount=False, strict=False)
    assert (closest.met, sorted(closest.top[0]), closest.top[1].tolist()) == (False, [0, 2], [0, -1])


def test_a_request_at_a_time_nears_the_batch_and_can_be_saved(tmp_path):
    scores, groups, kinds = candidates(6000, 40)
    reranker = Reranker([0, 1, 2], floors=FLOORS, user_groups=[0, 1], max_user_gap=0.01)
    top = [reranker.rank(*request) for request in zip(scores[:3000], groups, kinds, strict=False)]
    reranker.save(tmp_path / "state.json")
    reranker = Reranker.load(tmp_path / "state.json")
    top += [reranker.rank(*request) for request in zip(scores[3000:], groups[3000:], kinds[3000:], strict=True)]
    relevance, shares, losses = achieved(scores, groups, kinds, np.array(top))
    assert (
        min(shares[g] - floor for g, floor in FLOORS.items()) > -0.002,
        np.ptp(losses) < 0.013,
        reranker.status()["met"],
    ) == (True, True, True)
    assert (
        relevance
        > 0.99
        * achieved(
            scores, groups, kinds, rerank(scores, groups, floors=FLOORS, user_groups=kinds, max_user_gap=0.01).top
        )[0]
    )
    assert (tmp_path / "state.json").stat().st_size < 1000


def test_an_unreachable_floor_shows_in_the_status():
    reranker = Reranker(["a", "b"], 2, floors={"b": 0.9})
    for _ in range(3000):
        reranker.rank([3, 2, 1], ["a", "a", "b"])
    assert reranker.status()["unreachable"]
    with pytest.raises(InputError, match="finite"):
        reranker.rank([3, np.inf, 1], ["a", "a", "b"])


def served(requests, between=lambda reranker: reranker):
    reranker = Reranker([0, 1, 2], 4, floors=FLOORS)
    lists = []
    for scores, groups in requests:
        lists.append(reranker.rank(scores, groups).tolist())
        reranker = between(reranker)
    return lists


def test_saving_and_asking_for_the_status_change_no_list(tmp_path):
    scores, groups, _ = candidates(150, 15)
    requests = list(zip(scores, groups, strict=True))

    def restarted(reranker):
        reranker.status()
        reranker.save(tmp_path / "state.json")
        return Reranker.load(tmp_path / "state.json")

    assert served(requests, restarted) == served(requests)


def test_after_catching_up_it_stays_near_the_floor():
    generator = np.random.default_rng(0)
    reranker = Reranker([0, 1], 5, floors={1: 0.3}, discount=False)
    shares = []
    for request in range(4000):
        groups = (generator.random(30) < (0 if request < 700 else 0.3)).astype(int)
        shares.append(groups[reranker.rank(generator.random(30) - 0.3 * groups, groups)].mean())
    assert np.mean(shares) >= 0.3
    assert np.reshape(shares[1000:], (-1, 500)).mean(1).min() > 0.28


@pytest.mark.parametrize("mask", [-np.inf, -1e9, -9999, np.finfo(np.float32).min])
def test_a_mask_is_no_candidate(mask):
    scores, groups, _ = candidates(60, 15)
    is_seen = np.random.default_rng(0).random(scores.shape) < 0.3
    blank, masked = np.where(is_seen, np.nan, scores), np.where(is_seen, scores + mask, scores)
    expected, result = (rerank(table, groups, 4, floors=FLOORS) for table in (blank, masked))
    assert result.relevance_kept == expected.relevance_kept < 0.999
    assert (result.top == expected.top).all()
    assert f"{is_seen.sum()} scores" in result.notes[0]

    lists = served(zip(masked, groups, strict=True))
    assert lists == served(zip(blank, groups, strict=True))
    assert not np.take_along_axis(is_seen, np.array(lists), 1).any()


def test_large_negative_scores_are_no_masks():
    distances = -np.array([[300, 1200, 5000.0]])
    assert rerank(distances, ["a", "a", "b"], 1, floors={"b": 1}).top.tolist() == [[2]]


def test_a_request_with_no_candidates_gets_an_empty_list():
    reranker = Reranker(["a", "b"], floors={"b": 0.3})
    assert reranker.rank([], []).tolist() == reranker.rank([np.nan], ["a"]).tolist() == []
    assert reranker.status().requests == 0


@pytest.mark.parametrize(("shift", "zero"), [(0, 0), (100, 0), (-0.5, -0.4)])
def test_the_cost_in_scores_does_not_depend_on_their_zero(shift, zero):
    result = rerank(np.array([[0.9, 0.7], [0.9, 0.1]]) + shift, ["star", "new"], 1, floors={"new": 0.5})
    cost = result.scores
    assert (cost.before - shift, cost.after - shift, cost.zero, cost.replaced) == pytest.approx((0.9, 0.8, zero, 0.5))
    assert "mean score falls by 0.1" in str(result)


def test_the_trade_off_follows_the_group_that_needs_help():
    scores, groups, _ = candidates(200, 15)
    met = [point.floor_met for point in rerank(scores, groups, 4, floors={0: 0.01, 1: 0.3, 2: 0.25}).tradeoff]
    assert met[-2] == pytest.approx(1, abs=1e-3)
    assert met[-1] > 1.01


def test_the_command_ranks_each_request_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.csv").write_text("user,visit,item,score\n1,mon,a,.9\n1,mon,b,.8\n1,tue,a,.9\n1,tue,b,.1\n")
    Path("i.csv").write_text("item,kind\na,star\nb,new\n")
    command = ["ranking", "rerank", "c.csv", "--items=i.csv", "--item-group=kind", "--k=1", "--floor=new=0.5"]
    command += ["--out=o.csv"]
    assert "--request" in cli(*command).err
    assert cli(*command, "--request", "visit", "--seed=-1").status == 2
    cli(*command, "--request", "visit")
    assert pd.read_csv("o.csv").to_numpy().tolist() == [[1, "mon", "b", 1, 0.8], [1, "tue", "a", 1, 0.9]]


def test_format_1_keeps_opening():
    assert Reranker.load(Path(__file__).with_name("reranker_format_1.json")).status()["requests"] == 100


def test_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = np.random.default_rng(0).random((50, 30)) * np.linspace(1, 0.3, 30)
    pd.DataFrame({"user": np.repeat(np.arange(50), 30), "item": np.tile(np.arange(30), 50), "score": scores.ravel()})[
        3:
    ].to_csv("c.csv", index=False)
    pd.DataFrame({"item": range(30), "kind": np.repeat(["head", "tail"], 15)}).to_csv("i.csv", index=False)
    tables = ["--items", "i.csv", "--item-group", "kind", "--k", 5]
    assert (
        "Every demand is met"
        in cli(
            "ranking", "rerank", "c.csv", *tables, "--min-exposure-ratio", 0.8, "--out", "o.csv", "--html", "r.html"
        ).out
    )
    assert (
        0.8 <= cli("ranking", "audit", "o.csv", *tables, "--json", "-").json()["lowest"][1]["estimate"]["value"] < 0.82
    )


@pytest.mark.parametrize("asked", [{"floors": {1: 0.1}}, {"targets": {0: 0.55, 1: 0.1, 2: 0.35}}])
def test_after_an_outage_it_repays_the_shortfall_and_little_more(asked):
    generator = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [25, 10, 15])
    reranker = Reranker([0, 1, 2], 5, discount=False, **asked)
    shares = []
    for request in range(4000):
        worth = np.nan if 1500 <= request < 3000 else 0.6
        shares.append(
            np.mean(groups[reranker.rank(generator.random(50) * np.where(groups == 1, worth, 1), groups)] == 1)
        )
    so_far = np.cumsum(shares) / np.arange(1, 4001)
    assert so_far[3000:].max() < 0.115
    assert so_far[-1] > 0.094


def test_a_restart_in_a_catch_up_changes_no_list(tmp_path):
    scores, groups, _ = candidates(900, 15)
    scores[:400][groups[:400] == 2] = np.nan
    requests = list(zip(scores, groups, strict=True))

    def restarted(reranker):
        if reranker.status().requests % 30:
            return reranker
        reranker.save(tmp_path / "state.json")
        return Reranker.load(tmp_path / "state.json")

    assert served(requests, restarted) == served(requests)


@pytest.mark.parametrize("names", [["2", "1", "0"], ["1", "2", "0"]])
def test_numbers_that_may_be_names_or_places_are_refused_with_advice_that_works(names):
    reranker = Reranker(names, 1, floors={"2": 0.3})
    groups = np.array([0, 2])
    with pytest.raises(InputError, match=r"astype\(str\)"):
        reranker.rank([0.9, 0.8], groups)
    shown = [reranker.rank([0.9, 0.8], groups.astype(str))[0] for _ in range(1000)]
    assert reranker.status().shares["2"] == pytest.approx(np.mean(shown))


@pytest.mark.parametrize("users", [[7, 2**62 + 1], ["007", "=b"]])
def test_the_command_writes_parquet_with_the_ids_as_they_came(cli, tmp_path, monkeypatch, users):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"user": np.repeat(users, 2), "item": [1, 2, 1, 2], "score": [0.9, 0.8, 0.9, 0.1]})
    table.to_parquet("c.parquet")
    Path("items.csv").write_text("item,kind\n1,star\n2,new\n")
    options = ("--items", "items.csv", "--item-group", "kind", "--k", 1, "--floor", "new=0.5")
    assert cli("ranking", "rerank", "c.parquet", *options, "--out", "lists.parquet").status == 0
    lists = pd.read_parquet("lists.parquet").sort_values("score").to_dict("list")
    assert lists == {"user": users, "item": [2, 1], "rank": [1, 1], "score": [0.8, 0.9]}


def two_kinds_of_candidate(users):
    """A fifth of the catalogue is new, and each user likes either all of it or none. One item has no group."""
    rng = np.random.default_rng(0)
    kind = np.array(["new"] * 10 + ["old"] * 39 + [""])
    taste = rng.normal(-1, 1, (users, 1)) * (kind == "new")
    scores = 5 + taste + 0.1 * rng.random((users, 50))
    user, item = np.indices(scores.shape).reshape(2, -1)
    pd.DataFrame({"user": user, "item": item, "score": scores.ravel()}).to_csv("c.csv", index=False)
    pd.DataFrame({"item": range(50), "kind": kind}).to_csv("i.csv", index=False)
    return ["--items", "i.csv", "--item-group", "kind", "--k", 5]


@pytest.mark.parametrize(
    ("flag", "criterion"), [("--discount", "discounted_exposure_ratio"), ("--no-discount", "exposure_ratio")]
)
def test_it_gives_both_of_the_audits_ratios_and_names_the_one_that_it_meets(
    cli, tmp_path, monkeypatch, flag, criterion
):
    monkeypatch.chdir(tmp_path)
    tables = two_kinds_of_candidate(200)
    command = ["ranking", "rerank", "c.csv", *tables, "--min-exposure-ratio", 0.9, flag, "--out", "o.csv"]
    assert f"as a policy's {criterion} does" in " ".join(cli(*command).out.split())
    reranked = cli(*command, "--json", "-").json()["lowest"]
    audited = cli("ranking", "audit", "o.csv", *tables, "--json", "-").json()["lowest"]
    assert reranked[0]["criterion"] == criterion
    assert reranked[0]["value"] == pytest.approx(0.9, abs=0.005)
    expected = {one["metric"]: one["estimate"]["value"] for one in audited}
    assert {one["criterion"]: one["value"] for one in reranked} == pytest.approx(expected)


def test_the_guides_margin_passes_the_gate_where_no_margin_does_not(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = two_kinds_of_candidate(2000)
    (tmp_path / "p.toml").write_text(
        'format = 1\nmodel = { name = "feed" }\nranking = { k = 5, items = "i.csv", item_groups = ["kind"] }\n'
        'limit = [{ criterion = "discounted_exposure_ratio", min_value = 0.8 }]\n'
    )
    for margin, verdict in [(0, "inconclusive"), (2 / np.sqrt(2000 * 0.2), "pass")]:
        cli("ranking", "rerank", "c.csv", *tables, "--min-exposure-ratio", 0.8 + margin, "--out", "o.csv")
        assert cli("gate", "o.csv", "--policy", "p.toml", "--json", "-").json()["verdict"] == verdict
