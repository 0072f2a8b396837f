"""Adjusted gaps against statsmodels, against known truths, and on data that cannot bear them."""

import functools

import jsonschema
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from simulations.adjusted_gaps import COVERAGE, CURVES, curved, decisions, rates

import evenhand
from evenhand import InputError, adjusted


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b", "c"], 6000, p=[0.6, 0.25, 0.15])
    x = rng.normal(size=6000) + 0.5 * (race == "b")
    product = rng.choice(["fixed", "floating", "jumbo"], 6000)
    linear = -1 + x + 0.4 * (product == "jumbo") + 0.6 * (race == "b")
    frame = pd.DataFrame({"race": race, "x": x, "product": product, "denied": rng.random(6000) < expit(linear)})
    return frame.assign(rate=5 + linear + rng.normal(size=6000) * (1 + (race == "b")))


def first(data, factors=("x", "product"), **options):
    options = options if "outcome" in options or "score" in options else {"decision": "denied", **options}
    return adjusted(data, "race", factors=factors, **options).effects[0]


def ends(estimate):
    return [estimate.low, estimate.high]


def width(estimate):
    return estimate.high - estimate.low


def predictors(frame, names):
    return sm.add_constant(pd.get_dummies(frame[names], drop_first=True).astype(float))


def test_it_matches_statsmodels_on_the_boston_mortgages(real_data):
    frame = pd.read_csv(real_data / "hmda_boston.csv.gz").dropna()
    factors = [name for name in frame if name not in ("deny", "african_american")]
    peer = sm.Logit(frame["deny"] == "yes", predictors(frame, [*factors, "african_american"]))
    peer = peer.fit(disp=0, cov_type="HC1")
    margins = peer.get_margeff(dummy=True)
    (effect,) = adjusted(frame, "african_american", decision="deny", factors=factors, linear=True).effects
    assert effect.adjusted.value == pytest.approx(margins.margeff[-1], rel=1e-4)
    assert effect.odds_ratio.value == pytest.approx(np.exp(peer.params.iloc[-1]), rel=1e-4)
    assert ends(effect.adjusted) == pytest.approx(margins.conf_int()[-1], abs=0.003)
    assert ends(effect.odds_ratio) == pytest.approx(np.exp(peer.conf_int().iloc[-1]).tolist(), rel=0.04)


def test_it_matches_statsmodels_on_an_amount(loans):
    peer = sm.OLS(loans["rate"], predictors(loans, ["race", "x", "product"])).fit(cov_type="HC3")
    effect = first(loans, outcome="rate", linear=True)
    assert effect.adjusted.value == pytest.approx(peer.params["race_b"], rel=1e-9)
    assert ends(effect.adjusted) == pytest.approx(peer.conf_int().loc["race_b"].tolist(), abs=0.001)
    assert effect.odds_ratio.value is None


def test_it_matches_statsmodels_with_weights_and_ids(loans):
    frame = loans.assign(w=1 + np.arange(6000) % 4, family=np.arange(6000) // 3)
    frame["rate"] += np.random.default_rng(1).normal(size=2000)[frame["family"]]
    peer = sm.WLS(frame["rate"], predictors(frame, ["race", "x", "product"]), frame["w"])
    peer = peer.fit(cov_type="cluster", cov_kwds={"groups": frame["family"]})
    effect = first(frame, outcome="rate", linear=True, weight="w", id="family")
    assert effect.adjusted.value == pytest.approx(peer.params["race_b"], rel=1e-9)
    assert ends(effect.adjusted) == pytest.approx(peer.conf_int().loc["race_b"].tolist(), abs=0.003)


def test_each_of_several_groups_is_held_against_the_reference(loans):
    design = predictors(loans, ["race", "x", "product"])
    peer = sm.Logit(loans["denied"], design).fit(disp=0)
    as_b, as_c = (peer.predict(design.assign(race_b=b, race_c=1 - b)).mean() for b in (1, 0))
    result = adjusted(loans, "race", decision="denied", factors=["x", "product"], linear=True, reference={"race": "c"})
    means = loans.groupby("race")["denied"].mean()
    assert result.effects[1].adjusted.value == pytest.approx(as_b - as_c, rel=1e-4)
    assert result.effects[1].raw.value == pytest.approx(means["b"] - means["c"])
    assert [effect.established for effect in result.effects] == [False, True]


def test_a_count_is_that_many_rows(loans):
    rows = loans.assign(x=loans["x"].round())
    counted = rows.groupby(["race", "x", "product", "denied"]).size().rename("n").reset_index()
    whole, short = first(rows), first(counted, count="n")
    assert short.n == whole.n
    assert ends(short.adjusted) == pytest.approx(ends(whole.adjusted), abs=1e-5)
    assert ends(short.odds_ratio) == pytest.approx(ends(whole.odds_ratio), rel=1e-4)


def test_applicants_and_selected_can_be_two_columns(loans):
    rows = loans.assign(x=loans["x"].round())
    table = rows.groupby(["race", "x", "product"])["denied"].agg(n="size", refused="sum").reset_index()
    effect = first(table, decision=None, count="n", selected="refused")
    assert ends(effect.adjusted) == pytest.approx(ends(first(rows).adjusted), abs=1e-5)


def test_a_cut_is_found_once_and_a_smooth_curve_gets_none(loans):
    drawn = curved(np.random.default_rng(0), "three cuts")
    copies = pd.concat([loans[:500].reset_index()] * 10)
    assert adjusted(drawn.data, "group", **drawn.options).factors[0].cuts == pytest.approx((36, 43, 50), abs=0.05)
    assert adjusted(copies, "race", decision="denied", factors="x", id="index").factors[0].cuts == ()


def test_a_serial_number_is_pointed_out(loans):
    result = adjusted(loans.reset_index(), "race", decision="denied", factors=["x", "index"])
    assert any('"index" gives each row its own' in note for note in result.notes)


def test_copies_of_a_person_add_nothing(loans):
    copies = pd.concat([loans.reset_index()] * 4)
    assert width(first(copies, id="index").adjusted) == pytest.approx(width(first(loans).adjusted), rel=0.03)


def test_the_scale_of_weights_and_factors_does_not_matter(loans):
    scaled = first(loans.assign(w=1e-4, x=1e9 + 1e6 * loans["x"]), weight="w")
    assert ends(scaled.adjusted) == pytest.approx(ends(first(loans).adjusted), abs=1e-5)


@pytest.mark.parametrize("name", ["a group of 15", "ten copies of 200 people", "amount, a noisy group of 15"])
def test_intervals_cover(name):
    assert rates(COVERAGE[name], 50).covered >= 0.9


def test_a_real_gap_is_found():
    assert rates(lambda rng: decisions(rng, [1500, 500]), 20).reported >= 0.9


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_invents_no_gap(name):
    drawn = curved(np.random.default_rng(0), name, 60_000)
    gap = adjusted(drawn.data, "group", confidence=0.999, **drawn.options).effects[0].adjusted
    assert gap.low < 0 < gap.high
    assert width(gap) < 0.03


def test_a_straight_line_through_a_cut_would_invent_one():
    assert rates(functools.partial(curved, name="a cut at 43", linear=True), 2).reported == 1


def test_missing_factors_invent_no_gap_and_are_shown_by_group():
    drawn = curved(np.random.default_rng(0), "a cut at 43", 40_000, blank=0.3)
    result = adjusted(drawn.data, "group", **drawn.options)
    (effect,) = result.effects
    lacking = np.bincount(drawn.data["group"], np.isnan(drawn.data["x"]))
    assert not effect.established
    assert [lack.n for lack in result.missing_factors] == lacking.tolist()
    assert effect.compared == effect.n - lacking[1]
    assert "lack a factor" in effect.cautions[0]
    assert f"leave out {lacking.sum():,.0f} people" in result.reading.text[-1]
    assert "No rows were left out." not in result.reading.text


@pytest.mark.parametrize("linear", [False, True])
def test_missing_can_be_a_value(loans, linear):
    frame = loans.assign(x=loans["x"].mask(loans.index % 5 == 0))
    effect = first(frame, keep_missing="x", linear=linear)
    flagged = frame.assign(blank=frame["x"].isna(), x=frame["x"].fillna(0))
    assert effect.compared == effect.n
    assert effect.adjusted.value == pytest.approx(first(flagged, ["x", "blank", "product"]).adjusted.value, abs=0.003)


def test_collinear_factors_change_nothing(loans):
    frame = loans.assign(twice=2 * loans["x"] + 1, same=7.0, kind=loans["product"].str.upper())
    result = adjusted(frame, "race", decision="denied", factors=["x", "product", "twice", "same", "kind"])
    assert ends(result.effects[0].adjusted) == pytest.approx(ends(first(loans).adjusted), abs=1e-6)
    assert [form.form for form in result.factors] == ["curve", "categories", *["redundant"] * 3]


@pytest.mark.parametrize("outcome", [{}, {"outcome": "rate"}])
@pytest.mark.parametrize(
    "disguise",
    [
        lambda frame: frame["race"] + "!",
        lambda frame: frame["race"] == "a",
        lambda frame: frame["x"] + 8 * (frame["race"] == "b"),
    ],
)
def test_the_group_in_disguise_gets_no_number(loans, disguise, outcome):
    effect = first(loans.assign(area=disguise(loans)), ["product", "area"], **outcome)
    assert effect.adjusted.value is None
    assert effect.odds_ratio.value is None
    assert '"area" alone tells them apart' in effect.adjusted.reason
    assert effect.raw.value > 0


def test_thin_overlap_gets_a_caution(loans):
    effect = first(loans.assign(x=loans["x"] + 2.2 * (loans["race"] == "b")))
    assert effect.overlap == pytest.approx(0.177, abs=0.03)  # Two normals that are 2.7 apart.
    assert "overlap by only" in effect.cautions[0]


@pytest.mark.parametrize(
    ("disguise", "outcome"),
    [
        (lambda frame: np.where(frame["denied"], "credit", "none"), {}),
        (lambda frame: frame["denied"] + np.linspace(0, 0.5, 6000), {}),
        (lambda frame: frame["rate"] * 100, {"outcome": "rate"}),
    ],
)
def test_the_outcome_in_disguise_gets_no_number(loans, disguise, outcome):
    effect = first(loans.assign(later=disguise(loans)), ["x", "later"], **outcome)
    assert effect.adjusted.value is None
    assert '"later"' in effect.adjusted.reason


def test_a_factor_that_is_blank_for_one_decision_is_refused(loans):
    with pytest.raises(InputError, match='"later" is blank for 100% of people with the positive decision'):
        first(loans.assign(later=loans["rate"].mask(loans["denied"])), ["x", "later"])


def test_a_near_copy_of_the_outcome_gets_a_caution(loans):
    effect = first(loans.assign(later=loans["denied"] ^ (loans.index % 100 == 0)), ["x", "later"])
    assert '"later" alone accounts for' in effect.cautions[0]


def test_a_group_that_separates_leaves_the_others_their_numbers(loans):
    frame = loans.assign(denied=loans["denied"] | (loans["race"] == "c"))
    kept, lost = adjusted(frame, "race", decision="denied", factors=["x", "product"], linear=True).effects
    without = first(loans[loans["race"] != "c"], linear=True)
    assert "separates" in lost.adjusted.reason
    assert ends(kept.odds_ratio) == pytest.approx(ends(without.odds_ratio), rel=1e-3)


def test_separation_among_like_people_gets_no_number(loans):
    is_sure = loans["product"] == "jumbo"
    frame = loans.assign(denied=is_sure | (loans["denied"] & (loans["race"] != "b")))
    assert "separates" in first(frame).adjusted.reason


def test_a_different_cut_off_for_one_group_is_pointed_out(loans):
    same = first(loans.assign(denied=loans["x"] > 0.4))
    different = first(loans.assign(denied=loans["x"] > 0.4 - 0.5 * (loans["race"] == "b")))
    assert '"x" alone' in same.adjusted.reason
    assert "different rules" in different.adjusted.reason


def test_a_step_in_an_amount_is_placed_exactly(loans):
    noise = np.random.default_rng(0).normal(0, 0.01, 6000)
    assert width(first(loans.assign(rate=2 * (loans["x"] > 1) + noise), outcome="rate").adjusted) < 0.002


def test_a_model_too_large_for_its_events_gets_no_number(loans):
    frame = loans[:200].assign(branch=[f"b{i % 45}" for i in range(200)])
    assert '"branch" takes 44 of them. Leave it out' in first(frame, ["x", "branch"]).adjusted.reason
    assert first(frame.assign(branch=frame.branch.str[-1] < "5"), ["x", "branch"]).adjusted.value is not None


def test_only_a_factor_that_could_be_an_id_is_offered_as_one(loans):
    codes = [f"z{i % 100}" for i in range(200)]
    with pytest.raises(evenhand.InputError, match=r"broad categories in the data\.$"):
        first(loans[:200].assign(zip=codes), ["x", "zip"])
    with pytest.raises(evenhand.InputError, match="--id applicant"):
        first(loans[:200].assign(applicant=codes), ["x", "applicant"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": ["x", "Race"]}, "is a group"),
        ({"factors": ["denied"]}, "what is compared"),
        ({"factors": ["name"]}, "--id name"),
        ({"factors": []}, "--factor"),
        ({"factors": ["empty"]}, "missing in every row"),
        ({"linear": ["product"]}, "holds categories"),
        ({"categorical": ["rate"]}, "not a factor"),
        ({"decision": None}, "--outcome"),
        ({"decision": "denied", "outcome": "rate"}, "one or the other"),
        ({"outcome": "product", "factors": "x"}, "--decision product"),
        ({"label": "denied"}, "cannot honour"),
        ({"where": {"race": ["a"]}}, "fewer than two"),
    ],
)
def test_bad_input_is_refused(loans, options, message):
    with pytest.raises(InputError, match=message):
        first(loans.assign(name=[f"p{i}" for i in range(6000)], empty=np.nan), **options)


def test_the_command_writes_what_python_gives(loans, cli, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    words = ["--group", "race", "--decision", "denied", "--factor", "x", "--factor", "product"]
    outputs = ["--json", tmp_path / "r.json", "--html", tmp_path / "r.html"]
    done = cli("adjusted", tmp_path / "loans.csv", *words, "--favorable", "negative", *outputs)
    result = evenhand.load_result(tmp_path / "r.json")
    jsonschema.validate(result.to_dict(), evenhand.result_schema("adjusted"))
    assert ends(result.effects[0].adjusted) == pytest.approx(ends(first(loans).adjusted))
    assert "to the disadvantage of" in " ".join(done.out.split())
    assert "does not prove discrimination" in (tmp_path / "r.html").read_text()


def gate(data, bound, criterion="adjusted_gap", rules=None, **columns):
    columns = columns or {"decision": "denied"}
    policy = {
        "format": 1,
        "model": {"name": "m"},
        "data": {"groups": "race", "favorable": "negative", "reference": {"race": "a"}, **columns},
        "limit": [{"criterion": criterion, "factors": ["x", "product"], "max_difference": bound}],
        "gate": rules or {},
    }
    return evenhand.gate(data, policy)


def test_a_limit_passes_on_a_one_sided_bound(loans):
    gap = first(loans).adjusted
    assert gate(loans, gap.high - 0.001).verdict == "pass"
    assert gate(loans, gap.value).verdict == "inconclusive"
    assert [group.verdict for group in gate(loans, 0.07).limits[0].groups] == ["fail", "pass"]


def test_a_limit_takes_an_amount_or_a_top_share(loans):
    amount = gate(loans, 0.3, "adjusted_amount_gap", score="rate", task="regression")
    share = gate(loans, 0.01, score="rate", top=0.3)
    assert amount.verdict == "fail"
    assert amount.limits[0].estimate.value == pytest.approx(first(loans, outcome="rate").adjusted.value)
    assert share.limits[0].estimate.value == pytest.approx(first(loans, score="rate", top=0.3).adjusted.value)


def test_a_limit_cannot_pass_on_people_who_were_not_compared(loans):
    apart = loans.assign(x=loans["x"] + 9 * (loans["race"] == "c"))
    lacking = loans.assign(x=loans["x"].mask((loans["race"] == "c") & (loans.index % 10 == 0)))
    assert gate(apart, 0.5).verdict == "inconclusive"
    assert gate(apart, 0.5, rules={"min_group_size": 1000}).verdict == "pass"
    assert gate(lacking, 0.5).verdict == "inconclusive"
