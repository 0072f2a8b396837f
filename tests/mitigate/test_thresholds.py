import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from simulations.certificates import population

from evenhand import InputError
from evenhand.mitigate import GroupThresholds, RejectOption, ThresholdRule

X, Y, G = population(6000, 0, 3)
SCORES = expit(1.5 * X[:, 0] + 1.5 * X[:, 1])
AMONG = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "false_positive_rate": [(0,)],
    "equalized_odds": [(0,), (1,)],
}


def fit(scores=SCORES, y=Y, group=G, weight=None, ids=None, **settings):
    return GroupThresholds(**{"confidence": None, "favorable": "positive"} | settings).fit(
        scores, y, group, weight, ids
    )


@pytest.mark.filterwarnings("ignore:The best rule")
@pytest.mark.parametrize("constraint", AMONG)
@pytest.mark.parametrize("seed", range(8))
def test_the_optimum_is_that_of_brute_force(constraint, seed):
    rng = np.random.default_rng(seed)
    group, y = np.repeat([0, 1, 2], 8), np.tile([0, 1], 12)
    scores, w = rng.integers(0, 6, 24) + y * rng.integers(0, 3, 24), rng.random(24) + 0.5 if seed % 2 else np.ones(24)
    tolerance = [0, 0.1, 0.3][seed % 3]
    # Every combination of plain thresholds, and then the best lottery over all of them.
    rules = np.array([scores >= np.array(cuts)[group] for cuts in itertools.product(range(9), repeat=3)])
    losses = (rules != y) @ (w * (1 + y))
    rates = [
        [np.average(rules[:, rows], 1, w[rows]) for g in range(3) for rows in [(group == g) & np.isin(y, among)]]
        for among in AMONG[constraint]
    ]
    gaps = np.array([a - b for rate in rates for a, b in itertools.permutations(rate, 2)])
    expected = {
        True: linprog(losses, gaps, np.full(len(gaps), tolerance), np.ones((1, len(rules))), [1]).fun,
        False: losses[gaps.max(0) <= tolerance + 1e-9].min(),
    }
    for randomize, least in expected.items():
        model = fit(
            scores,
            y,
            group,
            w if seed % 2 else None,
            constraint=constraint,
            tolerance=tolerance,
            false_negative_cost=2,
            randomize=randomize,
        )
        assert np.abs(model.decision_probability(scores, group) - y) @ (w * (1 + y)) == pytest.approx(least, abs=1e-6)


def test_fico_profits(real_data):
    table = pd.read_csv(real_data / "fico_transrisk.csv.gz")
    people = table.groupby("race").cumulative_percent.transform(lambda c: np.diff(c, prepend=0)) * table.group_total
    rows = pd.concat(
        [table.assign(y=y, w=people * np.abs(y - table.default_percent / 100)) for y in (0, 1)], ignore_index=True
    )
    gain = rows.w * (rows.y - 0.82)

    def profit(**settings):
        model = fit(
            rows.score, rows.y, rows.race, rows.w, false_positive_cost=0.82, false_negative_cost=0.18, **settings
        )
        return model.decision_probability(rows.score, rows.race) @ gain

    blind = max(gain[rows.score >= cut].sum() for cut in rows.score.unique())
    found = [
        blind,
        *(
            profit(constraint=name, tolerance=0)
            for name in ("equal_opportunity", "equalized_odds", "demographic_parity")
        ),
    ]
    assert np.array(found) / profit(tolerance=1) == pytest.approx([0.993, 0.928, 0.802, 0.698], abs=0.01)


def test_budget_floor_and_never_lower():
    assert fit(budget=0.2).decision_probability(SCORES, G).mean() == pytest.approx(0.2)
    raised = fit(never_lower=True).decision_probability(SCORES, G)
    assert all(raised[g == G].mean() >= (SCORES[g == G] >= 0.5).mean() - 1e-9 for g in range(3))
    assert fit(false_negative_cost=8).certificate_.accuracy < 0.7
    assert fit(false_negative_cost=8, min_accuracy=0.72).certificate_.accuracy == pytest.approx(0.72)
    with pytest.raises(InputError, match="No rule"):
        fit(min_accuracy=0.99)


def test_heavy_ties_are_not_randomised_without_ids():
    deciles = np.ceil(SCORES * 10)
    assert not fit(deciles, tolerance=0.08).rule_.randomised
    model = fit(deciles, ids=np.arange(6000), tolerance=0)
    decisions = model.predict(deciles, G, ids=np.arange(6000))
    assert np.ptp([decisions[g == G].mean() for g in range(3)]) < 0.02
    with pytest.raises(InputError, match="ids"):
        model.predict(deciles, G)


def test_reject_option_changes_only_a_band_around_the_threshold():
    model = RejectOption(confidence=None, favorable="positive").fit(SCORES, Y, G)
    changed = model.predict(SCORES, G) != (SCORES >= 0.5)
    assert np.abs(SCORES[changed] - 0.5).max() <= model.margin_ < 0.3
    inside = np.abs(SCORES - 0.5) < model.margin_ - 0.02
    assert model.predict(SCORES, G)[inside & (G == 0)].all()
    assert not model.predict(SCORES, G)[inside & (G == 2)].any()


def test_format_1_keeps_opening_and_deciding_alike():
    rule = ThresholdRule.load(Path(__file__).with_name("rule_format_1.json"))
    assert str(rule) == "f: accept above 0.6, reject below 0.4, accept 30% between"
    assert np.flatnonzero(rule.decide([0.5] * 12, ["f"] * 12, ids=range(12))).tolist() == [3, 4, 6, 8]
    assert np.flatnonzero(rule.decide(np.arange(41, 53) / 100, ["f"] * 12)).tolist() == [1, 2, 5, 10, 11]


def test_mitigate_and_apply_on_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": range(6000), "g": G, "s": SCORES, "y": Y, "note": "=1+1"}).to_csv("t.csv", index=False)
    flags = [
        "mitigate",
        "t.csv",
        "--group",
        "g",
        "--score",
        "s",
        "--label",
        "y",
        "--id",
        "id",
        "--constraint",
        "equalized_odds",
        "--out",
        "rule.json",
    ]
    assert (cli(*flags, "--tolerance", 0.01).status, Path("rule.json").exists()) == (3, False)
    assert "Certified with 95%" in cli(*flags, "--tolerance", 0.15).out
    assert cli("apply", "t.csv", "--rule", "rule.json", "--out", "out.csv").status == 0
    written, direct = (
        pd.read_csv("out.csv"),
        fit(ids=np.arange(6000), constraint="equalized_odds", tolerance=0.15, confidence=0.95),
    )
    assert written.decision.tolist() == direct.predict(SCORES, G, ids=np.arange(6000)).tolist()
    assert written.note[0] == "'=1+1"
