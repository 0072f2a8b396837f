"""Scores, strata, indices, other tasks and the user's own metrics, against peers and known answers."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from scipy.special import expit, logit
from simulations import measure_coverage as design
from sklearn import metrics

import evenhand
from evenhand import InputError, audit
from evenhand.demo import SCORES

DATA = pd.DataFrame(design.people(1500, np.random.default_rng(0)))
ONE = DATA[DATA.g == 1]


def test_score_metrics_agree_with_peers():
    result = audit(DATA, "g", score="s", label="y")
    line = sm.Logit(ONE.y, sm.add_constant(logit(ONE.s))).fit(disp=0).params
    bands = ONE.groupby((ONE.s * 10).astype(int))
    expected = {
        "brier_score": (metrics.brier_score_loss(ONE.y, ONE.s), 1e-12),
        "balance_positive": (ONE.s[ONE.y].mean(), 1e-12),
        "calibration_error": ((bands.y.sum() - bands.s.sum()).abs().sum() / len(ONE), 1e-12),
        "auc": (metrics.roc_auc_score(ONE.y, ONE.s), result.to_dict()["scores"][0]["auc_binning_error"]),
        "calibration_intercept": (line.iloc[0], 1e-3),
        "calibration_slope": (line.iloc[1], 1e-3),
    }
    for name, (value, error) in expected.items():
        assert result.rate(name, g=1).value == pytest.approx(value, abs=error), name
    pooled = np.sqrt(DATA.groupby("g").s.transform(lambda s: (s - s.mean()) ** 2).sum() / (len(DATA) - 2))
    cohen = np.ptp(DATA.groupby("g").s.mean()) / pooled
    assert result.to_dict()["scores"][0]["standardized_mean_difference"]["value"] == pytest.approx(cohen)


def test_the_sweep_is_the_audit_at_each_threshold():
    step = audit(DATA, "g", score="s", label="y").to_dict()["scores"][0]["thresholds"][12]
    direct = audit(DATA, "g", score="s", label="y", threshold=step["threshold"]).gap("false_positive_rate")
    assert step["gaps"]["false_positive_rate"]["difference"] == pytest.approx(direct.difference.to_dict())


def test_deciles_are_compared_by_band(real_data):
    data = pd.read_csv(real_data / "compas.csv.gz")
    result = audit(data, "sex", score="decile_score", label="two_year_recid")
    scores = result.to_dict()["scores"][0]
    assert (scores["probabilities"], scores["auc_binning_error"], len(scores["bands"])) == (False, 0, 10)
    women = data[data.sex == "Female"]
    assert scores["bands"][6]["groups"][0]["outcome_rate"]["value"] == pytest.approx(
        women[women.decile_score == 7].two_year_recid.mean()
    )
    tables = [pd.crosstab(part.sex, part.two_year_recid) for _, part in data.groupby("decile_score")]
    assert scores["same_outcomes_p_value"] == pytest.approx(
        sm.stats.StratifiedTable(tables).test_null_odds().pvalue, rel=1e-3
    )


def test_calibration_does_not_imply_predictive_parity():
    rows = [
        (g, s, y, round(1000 * share * (s if y else 1 - s)))
        for g, shares in {"a": (0.2, 0.4, 0.4), "b": (0.5, 0.4, 0.1)}.items()
        for s, share in zip((0.2, 0.6, 0.9), shares, strict=True)
        for y in (0, 1)
    ]
    result = audit(pd.DataFrame(rows, columns=list("gsyn")), "g", score="s", threshold=0.5, label="y", count="n")
    assert [result.rate("calibration_error", g=g).value for g in "ab"] == pytest.approx([0, 0], abs=1e-12)
    assert [result.rate("positive_predictive_value", g=g).value for g in "ab"] == pytest.approx([0.75, 0.66])


def test_berkeley(real_data):
    settings = {
        "decision": "admit",
        "positive": {"admit": "Admitted"},
        "count": "count",
        "reference": {"gender": "Female"},
    }
    result = audit(real_data / "ucb_admissions.csv.gz", "gender", control="dept", **settings)
    pair = result.to_dict()["strata"][0]["pairs"][0]
    found = [
        pair["crude_odds_ratio"]["value"],
        pair["mantel_haenszel_odds_ratio"]["value"],
        pair["chi_square"],
        pair["p_value"],
        pair["breslow_day_p_value"],
    ]
    assert np.round(found, 4).tolist() == [1.8411, 0.9047, 1.4269, 0.2323, 0.0021]
    assert "Pooling reverses the direction" in str(result)


def test_strata_agree_with_statsmodels():
    pair = audit(DATA, "g", decision="d", control="stratum", reference={"g": 0}).to_dict()["strata"][0]["pairs"][0]
    peer = sm.stats.StratifiedTable(
        [pd.crosstab(part.g, part.d).to_numpy()[::-1, ::-1] for _, part in DATA.groupby("stratum")]
    )
    assert list(pair["mantel_haenszel_odds_ratio"].values()) == pytest.approx(
        [peer.oddsratio_pooled, *peer.oddsratio_pooled_confint()]
    )
    assert pair["breslow_day_p_value"] == pytest.approx(peer.test_equal_odds().pvalue)
    assert not pair["reversed"]


def test_indices_agree_with_aif360():
    def dataset(column):
        return BinaryLabelDataset(
            df=DATA[["g", column]].set_axis(["g", "y"], axis=1).astype(float),
            label_names=["y"],
            protected_attribute_names=["g"],
        )

    decided = dataset("d")
    decided.scores = DATA[["s"]].to_numpy()
    peer = ClassificationMetric(dataset("y"), decided, [{"g": 1}], [{"g": 0}])
    result = audit(DATA, "g", decision="d", score="s", label="y", favorable="positive", reference={"g": 0})
    indices = result.to_dict()["indices"][0]
    ours = indices | indices["inequality"][0] | indices["pairs"][0]
    renamed = {
        "signed_average_odds_difference": "average_odds_difference",
        "signed_average_predictive_value_difference": "average_predictive_value_difference",
        "differential_fairness_of_labels": "smoothed_empirical_differential_fairness",
        "bias_amplification": "differential_fairness_bias_amplification",
    }
    same = ["generalized_entropy_index", "theil_index", "coefficient_of_variation"]
    for name in [*renamed, "average_abs_odds_difference", *same, *(f"between_group_{name}" for name in same)]:
        assert ours[name]["value"] == pytest.approx(getattr(peer, renamed.get(name, name))()), name
    assert result.rate("balance_negative", g=1).value == pytest.approx(peer.generalized_false_positive_rate(False))
    treatment = indices["treatment_equality"][1]["false_negatives_per_false_positive"]["value"]
    assert treatment == pytest.approx(peer.num_false_negatives(False) / peer.num_false_positives(False))


def test_differential_fairness_on_adult():
    test = pd.read_csv(SCORES).query("split == 'test'")
    data = {
        "race": test.race,
        "sex": test.sex,
        "us": test.native_country == "United-States",
        "y": test.income == ">50K",
    }
    found = audit(data, ["race", "sex", "us"], decision="y").to_dict()["indices"][-1]
    assert found["differential_fairness"]["value"] == pytest.approx(2.063813731996515)


def test_theil_index_of_0_1_1_2():
    found = audit({"g": list("aabb"), "d": [0, 1, 0, 1], "y": [1, 1, 0, 0]}, "g", decision="d", label="y").to_dict()
    assert round(found["indices"][0]["inequality"][0]["theil_index"]["value"], 4) == 0.3466


def test_tradeoffs_are_the_gaps_of_a_model_that_meets_the_criterion():
    # Both groups have TPR 0.9 and FPR 0.2, so separation holds; their base rates are 0.3 and 0.6.
    data = {"g": list("aaaabbbb"), "y": [1, 1, 0, 0] * 2, "d": [1, 0] * 4, "n": [270, 30, 140, 560, 540, 60, 80, 320]}
    result = audit(data, "g", decision="d", label="y", count="n")
    conflicts = {
        (c["meeting"], c["metric"]): c["difference"]["value"] for c in result.to_dict()["tradeoffs"][0]["conflicts"]
    }
    assert conflicts["separation", "selection_rate"] == pytest.approx(0.7 * 0.3)
    for metric in ("positive_predictive_value", "negative_predictive_value"):
        assert conflicts["separation", metric] == pytest.approx(result.gap(metric).difference.value)
    # With decision and label swapped, the same table meets sufficiency.
    swapped = audit(data, "g", decision="y", label="d", count="n")
    for conflict in swapped.to_dict()["tradeoffs"][0]["conflicts"]:
        if conflict["meeting"] == "sufficiency":
            assert conflict["difference"]["value"] == pytest.approx(swapped.gap(conflict["metric"]).difference.value)


def test_regression_from_a_file_and_a_frame(tmp_path):
    data = DATA.assign(t=DATA.t.where(DATA.index % 7 > 0))
    data.to_csv(tmp_path / "t.csv", index=False)
    known = data[data.g == 1].dropna()
    for given in (data, tmp_path / "t.csv"):
        result = audit(given, "g", score="x", label="t", task="regression", metrics=["r2_score"])
        for name in ("mean_absolute_error", "root_mean_squared_error", "r2_score"):
            assert result.rate(name, g=1).value == pytest.approx(getattr(metrics, name)(known.t, known.x))
    assert result.findings
    assert "<figure" in result.to_html()
    assert evenhand.Tally.from_dict(json.loads(json.dumps(result.tally.to_dict()))) == result.tally


def test_multiclass():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"g": rng.integers(0, 2, 600), "y": rng.choice(list("xyz"), 600), "d": rng.choice(list("xyz"), 600)}
    )
    result = audit(data, "g", decision="d", label="y", task="multiclass", metrics=metrics.cohen_kappa_score)
    one = data[data.g == 1]
    assert [result.rate(f"recall[{c}]", g=1).value for c in "xyz"] == pytest.approx(
        metrics.recall_score(one.y, one.d, average=None)
    )
    assert result.rate("cohen_kappa_score", g=1).value == pytest.approx(metrics.cohen_kappa_score(one.y, one.d))
    assert "Selection rate for x" in str(result)


def test_own_metrics_get_scores_weights_and_reasons():
    data = DATA.assign(w=1 + DATA.stratum)
    result = audit(data, "g", decision="d", score="s", label="y", weight="w", metrics=[metrics.average_precision_score])
    assert result.rate("average_precision_score", g=1).value == pytest.approx(
        metrics.average_precision_score(ONE.y, ONE.s, sample_weight=1 + ONE.stratum)
    )
    with pytest.raises(InputError, match="takes no sample_weight"):
        audit(data, "g", decision="d", label="y", weight="w", metrics=lambda y, d: 0)
    few = audit(
        {"g": list("ab") * 10, "d": [1, 0] * 10, "y": [1] * 20}, "g", decision="d", label="y", metrics="precision_score"
    )
    assert "ill-defined" in few.rate("precision_score", g="b").reason
    assert few.rate("precision_score", g="a").low < 0.75


@pytest.mark.parametrize("seed", range(12))
def test_tiny_tables_give_strict_json_and_a_report(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 9))
    data = {
        "g": rng.choice(["a", "b", None], n),
        "c": rng.integers(0, 2, n),
        "s": rng.choice([0, 0.5, 1], n),
        "y": rng.choice([0, 1, None], n),
        "w": rng.random(n),
    }
    for settings in ({"threshold": 0.5, "control": "c"}, {"task": "regression"}, {}):
        result = audit(data, "g", score="s", label="y", weight="w" if seed % 2 else None, **settings)
        assert json.loads(result.to_json())["n"] == n
        assert "Findings" in (result.to_html() if seed < 2 else result.to_markdown())


def test_intervals_hold_their_level():
    found = design.coverage(200, 150)
    assert min(found.values()) >= 0.9  # 150 runs of a 95% interval rarely fall lower
    assert np.mean(list(found.values())) >= 0.95


def test_calibration_tests_have_level_and_power():
    assert design.rejections(300, 600, calibrated=True).max() <= 0.075  # 5%, and the noise of 600 runs
    assert design.rejections(3000, 10, calibrated=False).min() >= 0.8


def test_sample_size():
    assert evenhand.sample_size(0.5, 0.4).per_group == 388
    needed = evenhand.sample_size(0.5, 0.475, min_ratio=0.8, power=0.9).per_group
    hits = np.random.default_rng(0).binomial(needed, [0.5, 0.475], (2000, 2)).astype(float)
    from simulations.gap_coverage import gaps_of

    assert np.mean(gaps_of(hits, needed - hits).ratio.low >= 0.8) == pytest.approx(0.9, abs=0.03)


def test_an_outlying_score_does_not_fake_a_finding():
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 20_000)
    s = rng.normal(600 + 40 * g, 50)
    data = {"g": g, "s": np.r_[1_000_000, s[1:]], "y": rng.random(len(s)) < expit((s - 600) / 40)}
    result, other = audit(data, "g", score="s", label="y"), 1 - g[0]
    assert (result["scores"][0]["same_outcomes_p_value"] or 1) > 0.05
    mean = result.rate("mean_score", g=other)
    assert mean.high - mean.low >= 2 * 1.9 * 50 / np.sqrt((g == other).sum())


def test_own_metrics_are_unknown_when_only_approved_people_have_labels():
    result = audit(DATA.assign(y=DATA.y.where(DATA.d)), "g", decision="d", label="y", metrics="recall_score")
    assert "cannot be known" in result.rate("recall_score", g=1).reason
