"""The gap, traced through a model or split by association."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from simulations.gap_parts import DESIGNS, coverage
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline

from evenhand import InputError, proxies
from evenhand.assess.causes import attribution, channels
from evenhand.mitigate import ConstrainedModel

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

INPUTS = ["net pay", "twin", "home", "branch"]
MEN = {"sex": "m"}


@pytest.fixture(scope="module")
def loans():
    rng, n = np.random.default_rng(0), 1500
    is_man = rng.random(n) < 0.6
    pay = rng.normal(is_man)
    home = np.where(rng.random(n) < 0.3 + 0.3 * is_man, "Own", rng.choice(["Rent", "Other"], n))
    data = pd.DataFrame({"sex": np.where(is_man, "m", "f"), "net pay": pay, "twin": pay + rng.normal(0, 0.01, n)})
    data["home"] = pd.Categorical(home, ["Rent", "Own", "Other"])
    data["branch"] = pd.Categorical(rng.choice([30, 7, 12], n))
    data["y"] = (pay + (home == "Own") + (data.branch == 7) + rng.normal(size=n) > 1).astype(int)
    return data


def gap_in(values, data):
    values = np.asarray(values, dtype=float)
    return values[data.sex == "m"].mean(axis=0) - values[data.sex == "f"].mean(axis=0)


def parts_of(split):
    return {part.feature: part.gap.value for part in split.features}


def blind_to_twin(data):
    """Training rows in which the twin says nothing, so that no model learns to use it."""
    return data[INPUTS].assign(twin=0.0)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_read_from_a_file_gets_its_own_contributions(loans, tmp_path, library, plain):
    if library == "lightgbm":
        model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(blind_to_twin(loans), loans.y)
        own = model.predict(loans[INPUTS], pred_contrib=True)
        booster = lightgbm.Booster(model_str=model.booster_.model_to_string())
    else:
        model = xgboost.XGBClassifier(n_estimators=10, enable_categorical=True).fit(blind_to_twin(loans), loans.y)
        own = model.get_booster().predict(xgboost.DMatrix(loans[INPUTS], enable_categorical=True), pred_contribs=True)
        booster = xgboost.Booster(model_file=model.get_booster().save_raw())
    loans.to_csv(tmp_path / "loans.csv", index=False)
    result = proxies(tmp_path / "loans.csv", "sex", model=booster if plain else model, reference=MEN)
    split = result.channels[0]
    assert (split.method, split.scale) == ("trees", "log-odds")
    assert parts_of(split) == pytest.approx(dict(zip(INPUTS, gap_in(own, loans), strict=False)), abs=1e-5)
    assert parts_of(split)["twin"] == 0
    assert split.decision_gap.value == pytest.approx(gap_in(model.predict(loans[INPUTS]), loans))
    assert "Part of the gap, log-odds" in result.to_markdown()


def test_xgboost_is_traced_through_the_trees_that_early_stopping_kept(loans):
    X, y = loans[INPUTS[:2]].to_numpy(), loans.y
    model = xgboost.XGBClassifier(early_stopping_rounds=5).fit(X[:700], y[:700], eval_set=[(X[700:], y[700:])])
    split = proxies(loans, "sex", INPUTS[:2], model=model, reference=MEN).channels[0]
    assert split.gap.value == pytest.approx(gap_in(model.predict(X, output_margin=True), loans))


def test_categories_that_a_booster_never_saw_are_refused(loans):
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(loans[INPUTS], loans.y)
    with pytest.raises(InputError, match="as it was in training"):
        proxies(loans.assign(home=loans.home.cat.codes), "sex", model=model.booster_)


def test_spellings_that_only_the_booster_tells_apart_are_refused(loans):
    data = loans.assign(home=loans.home.cat.rename_categories({"Other": "own"}))
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(data[INPUTS], data.y)
    with pytest.raises(InputError, match="spellings"):
        proxies(data, "sex", model=model)


def test_booleans_and_accented_categories_reach_xgboost_as_in_training(loans, tmp_path):
    data = loans.assign(home=loans.home.cat.rename_categories({"Own": "Propriété"}), rich=loans.twin > 1)
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True).fit(data[["home", "rich"]], data.y)
    split = proxies(data.astype({"rich": str}), "sex", model=model, reference=MEN).channels[0]
    assert split.gap.value == pytest.approx(gap_in(model.predict(data[["home", "rich"]], output_margin=True), data))
    data.to_csv(tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match="readable categories"):
        proxies(tmp_path / "loans.csv", "sex", model=model)


@pytest.mark.parametrize(
    ("estimator", "positive"),
    [
        (lightgbm.LGBMClassifier(n_estimators=30, verbose=-1), "approved"),
        (xgboost.XGBClassifier(n_estimators=30, max_depth=2), "denied"),
        (LogisticRegression(), "approved"),
    ],
)
def test_a_constrained_model_decides_at_its_own_cut_off(loans, estimator, positive):
    X = loans[["sex", *INPUTS[:2]]]
    model = ConstrainedModel(estimator, tolerance=0.4, confidence=None, top=0.3, groups="sex", pos_label=positive)
    model.fit(X.assign(twin=0.0), np.where(loans.y, "approved", "denied"))
    split = proxies(loans, "sex", model=model, reference=MEN).channels[0]
    assert split.decision_gap.value == pytest.approx(gap_in(model.predict(X) == positive, loans))
    assert parts_of(split) == {"net pay": pytest.approx(gap_in(model.risk_score(X), loans), abs=1e-5), "twin": 0}
    with pytest.raises(InputError, match="own cut-off"):
        proxies(loans, "sex", model=model, threshold=0.4)


@pytest.mark.parametrize(("positive", "sign"), [("repaid", 1), ("default", -1)])
def test_a_linear_model_is_exact_for_either_class(loans, positive, sign):
    model = LogisticRegression().fit(blind_to_twin(loans)[INPUTS[:2]], np.where(loans.y, "repaid", "default"))
    split = proxies(loans, "sex", INPUTS[:3], model=model, pos_label=positive, reference=MEN).channels[0]
    expected = sign * model.coef_[0, 0] * gap_in(loans["net pay"], loans)
    assert split.method == "linear"
    assert parts_of(split) == {"net pay": pytest.approx(expected), "twin": 0, "home": 0}


def test_a_model_whose_coefficients_do_not_add_up_to_its_score_is_sampled(loans):
    model = PoissonRegressor().fit(loans[["net pay"]], 3 * loans.y)
    split = proxies(loans, "sex", model=model, reference=MEN).channels[0]
    assert split.method == "sampled"
    assert split.gap.value == pytest.approx(gap_in(model.predict(loans[["net pay"]]), loans))


def test_a_pipeline_that_drops_the_twin_gives_it_nothing(loans):
    model = make_pipeline(make_column_transformer(("passthrough", ["net pay"])), LogisticRegression())
    split = proxies(loans, "sex", model=model.fit(loans[INPUTS], loans.y), reference=MEN).channels[0]
    whole = gap_in(model.predict(loans[INPUTS]), loans)
    assert split.share
    assert parts_of(split) == {"net pay": pytest.approx(whole), "twin": 0, "home": 0, "branch": 0}


def test_a_model_that_reads_the_attribute_is_seen_to(loans):
    split = proxies(loans, "sex", ["sex", "twin"], model=lambda table: table["sex"] == "m").channels[0]
    assert parts_of(split) == {"sex": pytest.approx(1), "twin": 0}


def test_sampled_values_are_those_of_brute_force(loans):
    def rule(table):
        return (table["net pay"] * (1 + (table["home"] == "Own")) > 0.8) | (table["branch"] == 7)

    few = loans[:200]
    crossed = few[few.sex == "m"].merge(few[few.sex == "f"], how="cross", suffixes=(" m", " f"))

    def worth(mens):
        return rule({name: crossed[f"{name} {'m' if name in mens else 'f'}"] for name in INPUTS}).mean()

    expected = dict.fromkeys(INPUTS, 0.0)
    for order in itertools.permutations(INPUTS):
        for turn, name in enumerate(order):
            expected[name] += (worth(order[: turn + 1]) - worth(order[:turn])) / math.factorial(len(INPUTS))
    found = parts_of(proxies(few, "sex", INPUTS, model=rule, reference=MEN).channels[0])
    assert found == pytest.approx(expected, abs=0.008)
    assert found["twin"] == 0


def test_sampled_values_are_the_boosters_own_where_it_is_additive(loans):
    model = lightgbm.LGBMRegressor(n_estimators=30, num_leaves=2, verbose=-1).fit(loans[INPUTS], 5 * loans.y)
    exact, sampled = (
        proxies(loans, "sex", INPUTS, model=one, reference=MEN).channels[0] for one in (model, model.predict)
    )
    assert (exact.method, sampled.method) == ("trees", "sampled")
    assert parts_of(sampled) == pytest.approx(parts_of(exact), abs=0.005)


@pytest.mark.parametrize("method", ["linear", "sampled", "association"])
def test_parts_from_a_sample_add_up_to_the_gap_of_all_rows(loans, monkeypatch, method):
    monkeypatch.setattr(attribution, "_ROWS_FOR_LINEAR", 200)
    monkeypatch.setattr(attribution, "_FEWEST_PAIRS", 200)
    monkeypatch.setattr(attribution, "_MOST_PAIRS", 200)
    monkeypatch.setattr(channels, "MOST_ROWS", 200)
    monkeypatch.setattr(channels, "_FEWEST_SAMPLED", 200)
    model = LogisticRegression().fit(loans[INPUTS[:2]], loans.y)
    data = loans.assign(margin=model.decision_function(loans[INPUTS[:2]]))
    given = {"linear": {"model": model}, "sampled": {"model": model.decision_function}}.get(method, {"score": "margin"})
    result = proxies(data, "sex", INPUTS[:2], reference=MEN, **given)
    split = result.channels[0]
    assert split.method == method
    assert split.gap.value == pytest.approx(gap_in(data.margin, data))
    assert sum(parts_of(split).values()) + split.unexplained.value == pytest.approx(split.gap.value)
    assert "measured on a random 400 of them" in result.to_markdown()


def test_a_category_with_many_values_leaves_no_row_out(loans):
    data = loans.assign(zip=np.arange(len(loans)) % 200)
    split = proxies(data, "sex", ["zip"], categorical="zip", decision="y", reference=MEN).channels[0]
    assert split.gap.value == pytest.approx(gap_in(data.y, data))
    assert split.sampled_rows == len(data)


def test_without_a_model_the_text_claims_only_association(loans):
    text = proxies(loans.assign(ok=loans["net pay"] > 0), "sex", INPUTS, decision="ok", label="y").to_markdown()
    assert "is associated with" in text
    assert not [words for words in ("passes through", "drop", "remove", "first to question") if words in text]


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_hold_the_true_parts_when_rows_share_an_id(design):
    assert min(coverage(design, 40).values()) >= 0.85


@pytest.mark.parametrize(("pos_label", "side"), [("default", "higher"), ("paid", "lower")])
def test_the_report_names_the_class_that_the_score_speaks_for(pos_label, side):
    rng = np.random.default_rng(0)
    is_young = rng.random(2000) < 0.5
    table = pd.DataFrame({"debt": rng.normal(size=2000) + is_young, "age": np.where(is_young, "young", "old")})
    status = np.where(table.debt + rng.normal(size=2000) > 1, "default", "paid")
    model = LogisticRegression().fit(table[["debt"]], status)

    found = proxies(table, "age", model=model, pos_label=pos_label, reference={"age": "young"})

    text = " ".join(str(found).split())
    assert f"young has a {side} mean score" in text
    assert f'speaks for the class "{pos_label}"' in text
