import numpy as np
import pytest
from scipy.spatial.distance import cdist
from simulations.row_checks import aif360_consistency, table

from evenhand import InputError, individual
from evenhand.assess.causes.distance import Space

DATA = table(600, 3)
X = DATA[["x0", "x1", "x2"]]


@pytest.mark.parametrize("features", [3, 12])
def test_consistency_matches_aif360(features):
    data = table(1500, features)
    assert individual(data, decision="d", scale=False).consistency.value == pytest.approx(aif360_consistency(data)())


def test_units_do_not_matter_but_weights_do():
    plain = individual(DATA, decision="d").consistency
    assert individual(DATA.assign(x2=DATA.x2 * 1000), decision="d").consistency == plain
    assert (
        individual(DATA, decision="d", weights={"x2": 0}).consistency
        == individual(DATA, decision="d", ignore="x2").consistency
        != plain
    )


def test_own_distance():
    own = individual(DATA[:200], decision="d", distance=lambda a, b: np.abs(a - b).sum())
    assert own.consistency == individual(DATA[:200], decision="d", distance="cityblock").consistency


def test_pairs_match_brute_force():
    data = DATA.assign(g=DATA.index % 5, s=np.tanh(DATA.x0 * 3), who=[f"p{i}" for i in DATA.index])
    result = individual(data, list(X), groups="g", decision="d", score="s", scale=False, lipschitz=2, id="who")
    found, apart = result.to_dict(), cdist(X, X)
    excess = np.abs(np.subtract.outer(data.s.to_numpy(), data.s.to_numpy())) - 2 * apart
    assert found["lipschitz"]["violating_share"]["value"] == pytest.approx((excess > 0).any(1).mean())
    assert set(found["lipschitz"]["worst_pairs"][0]["ids"]) == {
        f"p{i}" for i in np.unravel_index(excess.argmax(), excess.shape)
    }
    differ = [np.not_equal.outer(data[name].to_numpy(), data[name].to_numpy()) for name in "gd"]
    assert found["opposite_pairs"][0]["distance"] == pytest.approx(apart[differ[0] & differ[1]].min())
    assert found["opposite_pairs"][0]["ids"][0] in result.with_words(withhold_under=0).to_html()


def test_a_sample_says_so_and_its_interval_holds(monkeypatch):
    data = table(3000, 3)
    whole = individual(data, decision="d").consistency.value
    monkeypatch.setattr(Space, "affordable", lambda *_, **__: 300)
    results = [individual(data, decision="d", seed=seed) for seed in range(60)]
    assert "random sample" in results[0].to_dict()["notes"][0]
    assert np.mean([r.consistency.low <= whole <= r.consistency.high for r in results]) >= 0.9


def test_a_pickle_is_never_loaded(cli, tmp_path):
    DATA.to_csv(tmp_path / "t.csv", index=False)
    done = cli("individual", tmp_path / "t.csv", "--model", "model.pkl")
    assert (done.status, "Pickles are never loaded" in done.err) == (2, True)
    with pytest.raises(InputError, match="closest"):
        individual(DATA, decision="d", weights={"x22": 1})
