import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from evenhand import InputError, counterfactual
from evenhand.mitigate import CounterfactualResiduals

GRAPH = ["a -> m -> x", "a -> x", ("z", "m")]


def world(n, seed, *, flip=False, curved=False):
    """The same people for the same seed, with the attribute flipped if asked."""
    rng = np.random.default_rng(seed)
    a, z = rng.integers(0, 2, n) ^ flip, rng.normal(size=n)
    m = (a * z**2 if curved else a + z) + rng.normal(size=n)
    x = (np.tanh(m) if curved else 0.5 * m) + 0.3 * a + rng.normal(size=n)
    return pd.DataFrame({"a": a, "z": z, "m": m, "x": x})


def model(table):
    return expit(table["m"] + table["x"] - 1)


def truth(**kind):
    real, other = (world(400_000, 9, flip=flip, **kind) for flip in (False, True))
    before, after = model(real)[real.a == 0], model(other)[real.a == 0]
    return {"score_change": (after - before).mean(), "changed": ((after >= 0.5) != (before >= 0.5)).mean()}


def effect(data, **settings):
    return counterfactual(data, "a", **{"graph": GRAPH, "model": model} | settings).to_dict()["effects"][0]


def test_linear_intervals_hold_the_truth():
    found = [effect(world(600, seed)) for seed in range(30)]
    for name, value in truth().items():
        assert np.mean([one[name]["low"] <= value <= one[name]["high"] for one in found]) >= 0.86
    assert all(one["flagged"] for one in found)


@pytest.mark.parametrize("mechanism", ["boosted", RandomForestRegressor(8, min_samples_leaf=100, random_state=0)])
def test_curved_mechanisms_match_the_truth(mechanism):
    found = effect(world(12_000, 0, curved=True), mechanism=mechanism)
    for name, value in truth(curved=True).items():
        assert found[name]["value"] == pytest.approx(value, abs=0.02)


def test_a_category_follows_its_chances():
    rng = np.random.default_rng(0)
    a = rng.choice(["f", "m"], 10_000)
    data = {"a": a, "job": np.where(rng.random(10_000) < np.where(a == "m", 0.7, 0.3), "chief", "clerk")}
    found = effect(data, graph="a -> job", model=lambda t: t["job"] == "chief")
    assert (found["to_positive"]["value"], found["to_negative"]["value"]) == (pytest.approx(0.4, abs=0.025), 0)


def test_only_a_descendant_is_flagged():
    data = world(2000, 0)
    assert effect(data, model=lambda t: t["x"])["flagged"]
    assert not effect(data, model=lambda t: t["z"])["flagged"]
    idle = [effect(world(400, seed), graph=["a -> z"], model=lambda t: t["z"])["flagged"] for seed in range(20)]
    assert sum(idle) <= 2


@pytest.mark.parametrize(("legitimate", "left"), [([], 1.8), (["m"], 0.3), (["a -> x"], 1.5), (["a -> m -> x"], 1.3)])
def test_legitimate_paths(legitimate, left):
    found = effect(world(40_000, 0), model=lambda t: t["m"] + t["x"], legitimate=legitimate)
    assert found["score_change"]["value"] == pytest.approx(left, abs=0.05)


def test_rival_graphs_on_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world(500, 0).to_csv("t.csv", index=False)
    (tmp_path / "rival_model.py").write_text("def rule(table):\n    return table['x'] > 0\n")
    (tmp_path / "g.toml").write_text(
        '[graphs.cause]\nedges = ["a -> x"]\n[graphs.merit]\nedges = ["a -> x"]\nlegitimate = ["x"]\n'
    )
    done = cli(
        "counterfactual",
        "t.csv",
        "--group",
        "a",
        "--graph",
        "g.toml",
        "--model",
        "rival_model:rule",
        "--json",
        "r.json",
    )
    assert 'depends on a under the graph "cause". Under "merit", the evidence shows no' in " ".join(done.out.split())
    assert cli("report", "r.json", "--html", "all.html").status == 0


@pytest.mark.parametrize(
    ("graph", "message"),
    [(["a -> m -> x -> m"], "cycle: "), (["a -> mm"], '"mm".*closest is "m"'), (["z -> m"], "not in the graph")],
)
def test_bad_graphs(graph, message):
    with pytest.raises(InputError, match=message):
        effect(world(100, 0), graph=graph)


def test_a_model_on_residuals_is_counterfactually_fair():
    data = world(20_000, 0)
    fair = make_pipeline(CounterfactualResiduals(GRAPH, "a"), LinearRegression()).fit(data, data.x + data.m)
    assert np.abs(fair.predict(world(20_000, 0, flip=True)) - fair.predict(data)).max() < 0.08
    assert not counterfactual(data, "a", graph=GRAPH, model=fair).flagged
    with pytest.raises(InputError, match='"2"'):
        fair.predict(data.assign(a=2))


def test_the_report_says_whose_scores_would_rise_and_whose_fall():
    text = counterfactual(world(2000, 0), "a", graph=GRAPH, model=model).to_markdown()
    for to, way in ((1, "rise"), (0, "fall")):
        line = next(line for line in text.splitlines() if f"been a: {to}, their scores would {way} by 0." in line)
        assert f"share given the positive decision would {way}" in line
