"""`evenhand compare`."""

import json
import sys

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from evenhand.mitigate.people import People

MODELS = """
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

lightgbm = LGBMClassifier(n_estimators=40, num_leaves=8, verbose=-1)
xgboost = XGBClassifier(n_estimators=30, max_depth=3, enable_categorical=True)
linear = LogisticRegression()
"""
COMMAND = "compare loans.csv --group race --label default --label-direction opposite --favorable positive --id id"
QUICK = "--no-certify --max-auc-loss 0.2 --max-added-cost 0.2 --jobs 1 --json -"


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lender", raising=False)
    (tmp_path / "lender.py").write_text(MODELS)
    rng = np.random.default_rng(0)
    minority = rng.random(6000) < 0.3
    loans = pd.DataFrame({"race": np.where(minority, "b", "a"), "merit": rng.normal(size=6000)})
    loans["area"] = rng.normal(size=6000) - 2 * minority
    loans["branch"] = rng.choice([7, 12, 30], 6000)
    risk = -1.5 * loans.merit - 0.5 * loans.area + (loans.branch == 12)
    loans["default"] = (risk + rng.logistic(size=6000) > 2).astype(int)
    loans.to_csv("loans.csv", index_label="id")
    return loans


def served(path, table):
    """The decisions of a saved model, made with its own library and the cut-off file alone."""
    with open(f"{path}.cutoff.json") as file:  # noqa: PTH123
        cut_off = json.load(file)
    X = table[cut_off["features"]].assign(**cut_off["constants"])
    X = X.astype({name: pd.CategoricalDtype(levels) for name, levels in cut_off["categories"].items()})
    raw = cut_off["score"] == "margin"
    if cut_off["library"] == "lightgbm":
        scores = lightgbm.Booster(model_file=path).predict(X, raw_score=raw)
    elif cut_off["library"] == "xgboost":
        scores = xgboost.Booster(model_file=path).inplace_predict(X, predict_type="margin" if raw else "value")
    else:
        scores = joblib.load(path).decision_function(X) if raw else joblib.load(path).predict_proba(X)[:, 1]
    scores = scores.astype(float)
    return scores >= cut_off["threshold"] if cut_off["positive_if"] == ">=" else scores <= cut_off["threshold"]


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "linear"])
@pytest.mark.parametrize(
    "search", ["--method constrained --tolerance 0.05 --drop merit", "--method reweighing --drop area"]
)
def test_the_saved_model_gives_the_decisions_that_were_measured(cli, loans, model, search):
    codes = "" if model == "linear" else "--categorical branch"
    done = cli(*f"{COMMAND} --model lender:{model} --top 0.7 {search} {codes} --save chosen.json {QUICK}".split())
    assert done.status == 0, done.err
    found = done.json()
    chosen = next(one for one in found["candidates"] if one["name"] == found["choice"]["name"])
    group = (loans.race == "b").to_numpy(dtype=np.intp)
    held_out = loans.iloc[People(loans, group, group, []).parts([0.7, 0.3], 0)[1]]
    approved = served("chosen.json", held_out)
    assert approved.mean() == pytest.approx(chosen["selected"]["value"])
    assert held_out.default[approved].mean() == pytest.approx(chosen["bad_rate"]["value"])
    assert chosen["bad_rate"]["value"] < loans.default.mean()

    done = cli("apply", "loans.csv", "--rule", "chosen.json.cutoff.json", "--out", "decided.csv")
    assert done.status == 0, done.err
    assert pd.read_csv("decided.csv").decision.tolist() == served("chosen.json", loans).tolist()


def test_a_saved_model_decides_each_row_of_untidy_and_joined_files(cli, loans, tmp_path):
    search = "--model lender:lightgbm --top 0.7 --method reweighing --drop area --categorical branch --save chosen.txt"
    assert cli(*f"{COMMAND} {search} {QUICK}".split()).status == 0
    loans.loc[:9, "branch"] = 99
    loans.loc[10:19, "merit"] = np.nan
    expected = served("chosen.txt", loans.assign(branch=loans.branch.replace(99, None))).tolist()
    text = loans.drop(columns=["race", "default", "merit"]).to_csv(index_label="id")
    (tmp_path / "new.csv").write_text(text.replace("\n100,", "\n\n,,\n100,"))
    loans.merit.fillna(-9).sample(frac=1, random_state=0).to_csv("merit.csv", index_label="id")
    command = "apply new.csv --rule chosen.txt --out decided.parquet"

    assert 'no column "merit"' in cli(*command.split()).err
    done = cli(*f"{command} --join merit.csv --on id --missing merit=-9".split())
    assert done.status == 0, done.err
    assert pd.read_parquet("decided.parquet").decision.tolist() == expected
    assert 'never saw "99"' in done.out

    loans[:0].to_csv("new.csv")
    assert cli(*command.split(), "--allow-empty").status == 0
    assert len(pd.read_parquet("decided.parquet")) == 0


def test_a_policy_gives_the_columns_the_limit_and_the_present_share(cli, loans, tmp_path):
    loans["decision"] = np.where(loans.merit > -0.5, "granted", "declined")
    loans["status"] = np.where(loans.index < 500, "withdrawn", "open")
    loans.loc[500:599, "default"] = None
    loans.to_csv("loans.csv", index=False)
    (tmp_path / "policy.toml").write_text(
        'format = 1\nmodel = { name = "credit" }\nlimit = [{ criterion = "four_fifths" }]\n[data]\ngroups = ["race"]\n'
        'decision = "decision"\npositive = { decision = ["granted"] }\nlabel = "default"\nfavorable = "positive"\n'
        'label_direction = "opposite"\nexclude = { status = ["withdrawn"] }\ndrop_missing = true\n'
    )
    command = (
        "compare loans.csv --model lender:lightgbm --policy policy.toml --method constrained --grid num_leaves=2,4"
    )
    done = cli(*f"{command} {QUICK}".split())
    assert done.status == 0, done.err
    found = done.json()
    names = [one["name"] for one in found["candidates"]]
    assert found["rows"] == 5500
    assert found["share"] == pytest.approx((loans.decision[500:] == "granted").mean())
    assert {"constrained at ratio 0.8", "constrained at ratio 0.9", "with num_leaves=2", "without area"} <= set(names)
    assert "without decision" not in names
    assert sum(one["n"] for one in found["reading"]["left_out"]) == 500


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--save loans.csv", "also an input"),
        ("--html lender.py", "also an input"),
        ("--threshold 0.2", "two readings"),
        ("--feature race", "both a feature and a group"),
        ("--grid depth=1", "param_grid"),
        ("--limit four_fifths", "--policy"),
    ],
)
def test_bad_input_is_refused(cli, loans, words, cause):
    done = cli(*f"{COMMAND} --model lender:linear {words}".split())
    assert done.status == 2
    assert cause in done.err


def test_nothing_is_saved_unless_it_is_confirmed(cli, loans, tmp_path):
    search = "--method constrained --tolerance 0.02 --drop area --max-auc-loss 0"
    done = cli(*f"{COMMAND} --model lender:linear {search} --save chosen.bin".split())
    assert done.status == 3
    assert not list(tmp_path.glob("chosen*"))


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_a_model_that_refuses_the_features_is_bad_input(cli, loans, model):
    loans.assign(**{"kind:{}": loans.branch.map("branch {}".format)}).to_csv("loans.csv", index_label="id")
    done = cli(*f"{COMMAND} --model lender:{model}".split())
    assert done.status == 2
    assert "could not be trained" in done.err


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("account", np.arange(6000) + 10_000),
        ("customer", np.random.default_rng(0).integers(1, 90_000, 6000)),
        ("file", np.arange(6000) % 2 * 10**6 + 2023 * 10**6 + np.arange(6000).clip(0, 5500)),
        ("email", [f"p{row}@example.com" for row in range(6000)]),
        ("cust id", np.arange(6000) // 6),
        ("CustomerID", np.arange(6000) // 6),
    ],
)
def test_a_leftover_id_does_not_become_a_feature(cli, loans, name, values):
    loans.assign(**{name: values}).to_csv("loans.csv", index_label="id")
    command = f"{COMMAND} --model lender:linear --method reweighing --drop area"
    done = cli(*command.split())
    assert done.status == 2
    assert all(word in done.err for word in (name, "--feature"))
    assert "--id" not in done.err
    assert cli(*f"{command} --feature merit --feature area".split()).status == 0


def test_features_taken_by_default_are_listed_before_the_choice(cli, loans):
    loans.assign(paid=loans.index % 2).to_csv("loans.csv", index_label="id")
    done = cli(*f"{COMMAND} --model lender:linear --method reweighing --drop area".split())
    opening = " ".join(done.out.split()).partition("The choice")[0]
    assert 'The features are "merit", "area", "branch" and "paid". That is every column' in opening


def test_another_protected_attribute_does_not_become_a_feature_unasked(cli, loans):
    loans.assign(applicant_sex=loans.index % 2).to_csv("loans.csv", index_label="id")
    command = f"{COMMAND} --model lender:linear --method reweighing --drop area"
    done = cli(*command.split())
    assert done.status == 2
    assert all(word in done.err for word in ("applicant_sex", "--feature"))
    assert cli(*f"{command} --feature area --feature applicant_sex".split()).status == 0


@pytest.fixture
def booked(loans):
    """The loans, with an outcome only for those that were approved."""
    approved = loans.merit + np.random.default_rng(1).normal(size=6000) > -0.7
    return loans.assign(approved=approved.astype(int), default=loans.default.where(approved))


def searched(cli, table, options=""):
    table.to_csv("loans.csv", index_label="id")
    return cli(*f"{COMMAND} --model lender:lightgbm --method reweighing --drop area {options}".split())


@pytest.mark.parametrize(
    "options", ["--decision approved", "--decision approved --feature area --feature rate", "--top 0.7"]
)
def test_a_price_that_only_booked_loans_have_is_no_feature(cli, booked, options):
    priced = booked.assign(rate=(7 - booked.merit).where(booked.approved == 1))
    done = searched(cli, priced if "--decision" in options else priced.drop(columns="approved"), options)
    assert done.status == 2
    assert '"rate" is blank in 100%' in done.err


@pytest.mark.parametrize("column", ["zero_price", "reason"])
def test_a_column_that_repeats_the_decision_is_a_feature_only_on_request(cli, booked, column):
    values = {
        "zero_price": (7 - booked.merit) * booked.approved,
        "reason": booked.branch.map("code {}".format).where(booked.approved == 0),
    }
    table = booked.assign(late=values[column])
    assert "after the decision" in searched(cli, table, "--decision approved").err
    assert searched(cli, table, "--decision approved --feature area --feature late").status == 0


def test_a_thin_file_that_is_always_denied_is_a_feature(cli, booked):
    is_thin = (booked.approved == 0) & (booked.index % 3 > 0)
    assert searched(cli, booked.assign(bureau=booked.merit.mask(is_thin)), "--decision approved").status == 0


def test_a_leftover_column_that_cannot_be_read_may_be_left_out(cli, loans):
    rate = loans.merit.abs().map("{:.2f}%".format).mask(loans.index == 5, "0.4")
    assert "--feature" in searched(cli, loans.assign(rate=rate)).err
    assert "--feature" not in searched(cli, loans, "--weight nowhere").err


def test_an_amount_is_a_feature_once_the_id_is_named(cli, loans):
    amounts = np.random.default_rng(0).lognormal(11, 0.8, 6000).round()
    done = searched(cli, loans.assign(amount=amounts))
    assert done.status == 0, done.err
    assert "No id is repeated" in done.out
    assert "taken as a different person" not in done.out


def test_a_feature_that_has_gone_blank_stops_a_saved_model(cli, loans, tmp_path):
    loans["rare"] = loans.merit.where(loans.index % 100 == 0)
    assert searched(cli, loans, f"--top 0.7 --save chosen.txt {QUICK}").status == 0

    def applied(table):
        table.to_csv("new.csv", index=False)
        return cli("apply", "new.csv", "--rule", "chosen.txt", "--out", "decided.csv")

    assert '"merit" is blank in all 6,000 rows' in applied(loans.assign(merit=None)).err
    assert not (tmp_path / "decided.csv").exists()
    assert 'No row has a value of "merit"' in applied(loans[:1].assign(merit=None)).out
    assert 'No row has a value of "rare"' in applied(loans[1:100]).out
    assert "Note" not in applied(loans).out
