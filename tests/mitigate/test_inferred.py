"""ConstrainedModel with groups that are known only as probabilities."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulations.constrained_models import ESTIMATORS
from simulations.inferred_models import Inferred, trials
from sklearn.base import clone

from evenhand import InputError, NotCertifiedError, Policy, gate
from evenhand.cli import main
from evenhand.mitigate import ConstrainedModel, GroupThresholds, Reweighing
from evenhand.mitigate.certificate import Certificate
from evenhand.parts import from_plain

DESIGN = Inferred(12_000, by_group=1.2)
SAMPLE = DESIGN.sample(1)
Y = SAMPLE["y"]
FEATURES = pd.DataFrame(SAMPLE["X"], columns=["history", "income", "savings"])
CHANCES = pd.DataFrame(SAMPLE["probabilities"])
TABLE = FEATURES.join(CHANCES)
NAMES = list(CHANCES)


def model(kind="logistic", **settings):
    usual = {"min_ratio": 0.8, "top": 0.6, "favorable": "positive"}
    return ConstrainedModel(clone(ESTIMATORS[kind]), **usual | settings)


def by_hand(decisions, chances, weight):
    """Each group's weighted mean, and its coefficient in least squares."""
    known = ~np.isnan(chances).any(1)
    chances, decisions, weight = chances[known], decisions[known], weight[known]
    root = np.sqrt(weight)
    return {
        "weighted": [np.average(decisions, weights=weight * chance) for chance in chances.T],
        "regression": np.linalg.lstsq(chances * root[:, None], decisions * root)[0],
    }


def test_the_certificate_gives_both_estimators_as_they_are_worked_out_by_hand():
    weight = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    fair = model(confidence=None).fit(FEATURES, Y, sample_weight=weight, probabilities=CHANCES)
    expected = by_hand(fair.predict(FEATURES), CHANCES.to_numpy(), weight)
    certificate = fair.certificate_
    assert [one.estimator for one in certificate.estimators] == list(expected)
    for one in certificate.estimators:
        rates = expected[one.estimator]
        assert [group.rates["selection_rate"] for group in one.groups] == pytest.approx(rates)
        assert one.value == pytest.approx(min(rates) / max(rates))
    assert certificate.value == min(one.value for one in certificate.estimators)
    assert certificate.value == pytest.approx(0.8, abs=0.01)
    assert certificate.rows_without_probabilities == CHANCES.minority.isna().sum()


@pytest.mark.parametrize("kind", ["logistic", "lightgbm", "xgboost"])
def test_a_certificate_needs_both_estimators_and_holds_for_the_true_groups(kind):
    assert DESIGN.truth(model(kind, min_ratio=0.01).fit(**SAMPLE)) < 0.7
    fair = model(kind).fit(**SAMPLE)
    certificate = fair.certificate_
    assert certificate.bound == min(one.bound for one in certificate.estimators)
    assert certificate.bound >= 0.8
    assert DESIGN.truth(fair) >= 0.8
    assert "Neither estimator need be right" in str(certificate)
    assert from_plain(certificate.to_dict(), Certificate) == certificate


@pytest.mark.parametrize("driver", ["by_group", "by_address"])
def test_certificates_are_given_and_seldom_break(driver):
    outcome = trials(Inferred(8_000, model="logistic", **{driver: 1.0}), 12)
    assert outcome.certified > 0.7
    assert outcome.broke < 0.1


@pytest.mark.parametrize("kind", ["logistic", "lightgbm", "xgboost"])
def test_a_model_that_meets_both_estimators_by_reading_the_address_is_refused(kind):
    design = Inferred(12_000, by_group=1.2, reads_address=True)
    uncertified = model(kind, confidence=None).fit(**design.sample(1))
    assert uncertified.certificate_.value > 0.78
    assert design.truth(uncertified) < 0.76
    assert uncertified.certificate_.offset.features == ("column 3",)
    with pytest.raises(NotCertifiedError, match=r'true groups may not.*"column 3"'):
        model(kind).fit(**design.sample(1))


def test_percentages_and_rows_of_zeros_are_read_as_an_audit_reads_them():
    fair = model(confidence=None).fit(FEATURES, Y, probabilities=100 * CHANCES.fillna(0))
    expected = by_hand(fair.predict(FEATURES), CHANCES.to_numpy(), np.ones(len(Y)))["regression"]
    assert [group.rates["selection_rate"] for group in fair.certificate_.estimators[1].groups] == pytest.approx(
        expected
    )
    assert fair.certificate_.rows_without_probabilities == CHANCES.minority.isna().sum()


def test_a_tolerance_on_equal_opportunity_is_met_between_the_true_groups():
    design = Inferred(40_000, by_group=1.2, constraint="equal_opportunity", min_ratio=None, tolerance=0.07)
    assert design.truth(design.unfitted(0).fit(**design.sample(0))) <= 0.07


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pd.DataFrame.convert_dtypes])
def test_named_columns_are_not_features_and_decide_nothing(frame):
    fair = model(probabilities=NAMES).fit(frame(TABLE), Y)
    assert fair.model_.n_features_in_ == FEATURES.shape[1]
    if frame is not pl.from_pandas:  # Older scikit-learn cannot read the names of a recent Polars.
        assert list(fair.model_.feature_names_in_) == list(FEATURES)
    apart = model().fit(FEATURES, Y, probabilities=CHANCES)
    assert (fair.predict(frame(TABLE.assign(minority=0.5, majority=0.5))) == apart.predict(FEATURES)).all()
    assert (fair.predict(frame(FEATURES)) == apart.predict(FEATURES)).all()


def test_columns_of_an_array_are_given_by_position():
    assert model(probabilities=[3, 4]).fit(TABLE.to_numpy(), Y).model_.n_features_in_ == 3


def test_what_one_column_leaves_is_the_other_group():
    one = model().fit(FEATURES, Y, probabilities=CHANCES.minority)
    both = model().fit(FEATURES, Y, probabilities=CHANCES)
    assert one.certificate_.bound == pytest.approx(both.certificate_.bound)


def test_a_ratio_to_a_reference_is_only_a_floor():
    def ratio(reference):
        fair = model(reference={"probabilities": reference}).fit(**SAMPLE)
        assert list(fair.certificate_.reference.values()) == [reference]
        return DESIGN.truth(fair)

    assert ratio("majority") >= 0.8
    assert ratio("minority") < 0.7


def test_copies_of_a_person_add_no_evidence():
    sample = Inferred(24_000, by_group=1.2, copies=4).sample(0)

    def margin(ids):
        certificate = model(min_ratio=0.3).fit(**sample | {"ids": ids}).certificate_
        return certificate.value - certificate.bound

    assert margin(sample["ids"]) / margin(None) == pytest.approx(2, abs=0.4)


def test_a_group_that_nobody_is_likely_to_be_in_is_named():
    rare = np.random.default_rng(0).uniform(0, 0.02, len(Y))
    chances = CHANCES.mul(1 - rare, axis=0).assign(rare=rare + 0 * CHANCES.minority)
    with pytest.raises(NotCertifiedError, match=r"rare.*add"):
        model().fit(FEATURES, Y, probabilities=chances)


@pytest.mark.parametrize(
    "leak", [100 * CHANCES.minority, CHANCES.majority.round(3), CHANCES.majority * np.linspace(0, 1, len(Y))]
)
def test_a_probability_that_was_not_named_is_refused_as_a_feature(leak):
    with pytest.raises(InputError, match='"leak", with probabilities'):
        model().fit(FEATURES.assign(leak=leak), Y, probabilities=CHANCES.minority)


def test_an_ordinary_share_is_a_feature():
    rng = np.random.default_rng(0)
    X = FEATURES.assign(rate=rng.uniform(0, 0.015, len(Y)), used=rng.random(len(Y)))
    assert model().fit(X, Y, probabilities=CHANCES).model_.n_features_in_ == 5


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"groups": "history"}, {}, "in place of groups"),
        ({}, {"sensitive_features": Y}, "in place of groups"),
        ({"probabilities": NAMES}, {}, "once"),
        ({"missing": ["9"]}, {}, "NaN"),
        ({"reference": {"probabilities": "minorty"}}, {}, "minority"),
        ({}, {"probabilities": {}}, "empty"),
        ({}, {"probabilities": NAMES}, "names to ConstrainedModel"),
        ({}, {"probabilities": CHANCES.assign(minority="high")}, "must hold numbers"),
        ({}, {"probabilities": CHANCES * 2}, "more than 1"),
        ({}, {"probabilities": CHANCES - 0.1}, "negative"),
        ({}, {"probabilities": CHANCES * np.nan}, "No row"),
        ({}, {"probabilities": CHANCES * 0 + 0.5}, "do not vary"),
        ({}, {"probabilities": CHANCES[::-1]}, "index"),
    ],
)
def test_bad_input_is_refused(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        model(**settings).fit(FEATURES, Y, **{"probabilities": CHANCES} | arguments)


@pytest.mark.parametrize("method", [GroupThresholds, Reweighing, ConstrainedModel])
def test_probabilities_are_refused_as_groups(method):
    with pytest.raises(InputError, match="Only ConstrainedModel takes groups as probabilities"):
        method(ESTIMATORS["logistic"]).fit(FEATURES, Y, sensitive_features=CHANCES.round(2))


POLICY = """
format = 1
model = { name = "credit" }
limit = [{ criterion = "four_fifths" }]

[data]
probabilities = ["minority", "majority"]
reference = { probabilities = "majority" }
decision = "approved"
favorable = "positive"
"""


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(POLICY)
    return path


def test_a_policy_gives_a_model_that_its_gate_passes(policy):
    fair = Policy.load(policy).mitigator(ESTIMATORS["logistic"], ConstrainedModel, top=0.6).fit(TABLE, Y)
    assert fair.certificate_.reference == {"probabilities": "majority"}
    new = Inferred(100_000, by_group=1.2, lacking=0).sample(2)
    table = pd.DataFrame(new["X"], columns=FEATURES.columns).assign(**new["probabilities"])
    assert gate(table.assign(approved=fair.predict(table)), policy).verdict == "pass"


def test_a_policy_refuses_other_mitigators(policy):
    with pytest.raises(InputError, match="GroupThresholds cannot take"):
        Policy.load(policy).mitigator()


@pytest.mark.parametrize("from_policy", [False, True])
@pytest.mark.parametrize("command", [["mitigate", "--out", "rule.json"], ["compare", "--model", "json:loads"]])
def test_commands_that_need_groups_say_what_to_use(command, from_policy, policy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("people.csv")
    groups = ["--policy", str(policy)] if from_policy else ["--probability", "minority"]
    with pytest.raises(SystemExit) as stopped:
        main([*command, "people.csv", *groups])
    assert stopped.value.code == 2
    assert "ConstrainedModel" in capsys.readouterr().err
