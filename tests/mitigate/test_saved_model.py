"""A model from `compare --save`: the units of its features, and the rows that it has seen."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.data.cells import Factor
from evenhand.errors import InputError
from evenhand.mitigate.fitted_features import FittedFeature
from evenhand.mitigate.seen_rows import SeenRows, keys_of

SEARCH = (
    "compare loans.csv --model bank:model --group race --label repaid --favorable positive --top 0.7 --jobs 1 "
    "--feature fico --feature dti --feature limit --feature home --method constrained --tolerance 0.03 --drop home "
    "--no-certify --max-auc-loss 0.3 --max-added-cost 0.3 --save m.txt --json -"
)
POLICY = {
    "format": 1,
    "model": {"name": "credit", "files": ["m.txt"]},
    "data": {"groups": "race", "decision": "decision", "favorable": "positive"},
    "limit": [{"criterion": "four_fifths", "min_ratio": 0.5}],
}


def applicants(size, seed):
    rng = np.random.default_rng(seed)
    race = rng.choice(["a", "b"], size)
    table = pd.DataFrame({"id": np.arange(size), "race": race, "fico": rng.normal(700, 50, size).round()})
    table["dti"] = rng.gamma(6, 3, size).round(1)
    table["limit"] = (rng.lognormal(10, 0.5, size) * np.where(race == "a", 3, 1)).round()
    table["home"] = rng.choice(["own", "rent"], size)
    merit = (table.fico - 650) / 40 - table.dti / 20 + np.log(table.limit / 20_000)
    return table.assign(repaid=(merit + rng.logistic(size=size) > 0).astype(int))


def as_text(table):
    return table.assign(dti=table.dti.map("{}%".format), limit=table.limit.map("${:,.0f}".format))


@pytest.fixture
def search(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "bank", raising=False)
    Path("bank.py").write_text(
        "from lightgbm import LGBMClassifier\nmodel = LGBMClassifier(n_estimators=30, num_leaves=6, verbose=-1)\n"
    )

    def run(table, options=""):
        if table is not None:
            table.to_csv("loans.csv", index=False)
        done = cli(*f"{SEARCH} {options}".split())
        assert done.status == 0, done.err
        return done.json()

    return run


@pytest.fixture
def apply(cli):
    def run(table, *options):
        table.to_csv("new.csv", index=False)
        return cli("apply", "new.csv", "--rule", "m.txt", "--out", "decided.csv", *options)

    return run


def decisions():
    return pd.read_csv("decided.csv").decision.tolist()


def test_features_in_another_unit_are_refused(search, apply):
    search(applicants(4000, 0))
    new = applicants(200, 1)
    for name, values in [("dti", new.dti / 100), ("limit", new.limit / 1000), ("limit", new.limit * 100)]:
        assert f"--as-is {name}" in apply(new.assign(**{name: values})).err
    assert "--as-is fico" in apply(new.assign(fico=new.fico + 500)).err
    assert not Path("decided.csv").exists()
    assert apply(new.assign(dti=new.dti / 100), "--as-is", "DTI").status == 0
    assert "Check its unit" in apply(new.assign(dti=new.dti / 100)[:3]).out
    assert apply(new.nlargest(20, "limit")).status == 0
    for usual in (new, new.nsmallest(20, "fico"), new[:1]):
        done = apply(usual)
        assert done.status == 0
        assert "Note" not in done.out


def test_a_new_code_is_refused_and_one_of_the_search_is_remembered(search, apply):
    old, new = applicants(4000, 0), applicants(200, 1)
    search(old.assign(fico=old.fico.mask(old.id % 20 == 0, 9999)), "--missing fico=9999")
    apply(new.assign(fico=new.fico.mask(new.id < 40)))
    as_blanks = decisions()
    assert apply(new.assign(fico=new.fico.mask(new.id < 40, 9999))).status == 0
    assert decisions() == as_blanks
    zeros = new.assign(fico=new.fico.mask(new.id < 40, 0))
    assert "--missing fico=0" in apply(zeros).err
    assert apply(zeros, "--missing", "fico=0").status == 0
    assert decisions() == as_blanks


@pytest.mark.parametrize("written", [as_text, pd.DataFrame])
def test_money_and_percentages_are_read_alike_by_both_commands(search, apply, written):
    search(written(applicants(4000, 0)))
    new = applicants(200, 1)
    assert apply(new).status == 0
    expected = decisions()
    assert apply(as_text(new)).status == 0
    assert decisions() == expected
    assert apply(as_text(new)[:1]).status == 0
    assert decisions() == expected[:1]


def test_a_sign_that_changes_the_unit_is_refused_even_in_one_row(search, apply):
    search(as_text(applicants(4000, 0)))
    one = as_text(applicants(1, 1))
    assert "was 17" in apply(one.assign(dti=0.18)).err
    assert 'trained on "$"' in apply(one.assign(limit="£30,000")).err


def test_the_decimal_mark_of_the_search_settles_an_amount_that_has_two_readings(search, apply):
    def in_euros(table, form):
        return table.assign(limit=table.limit.map(form.format).str.translate(str.maketrans(",.", ".,")))

    search(in_euros(applicants(4000, 0), "{:,.2f} €"))
    new = applicants(50, 1)
    apply(new)
    expected = decisions()
    assert apply(in_euros(new, "{:,.0f} €")).status == 0
    assert decisions() == expected


def test_a_model_with_parts_from_other_data_gets_no_guess(cli, search):
    Path("more.py").write_text("params = {'init_model': 'old.txt'}\n")
    as_text(applicants(500, 0)).to_csv("loans.csv", index=False)
    assert "35 or 0.35" in cli(*f"{SEARCH} --fit-params more:params".split()).err


def test_a_cut_off_without_the_summaries_still_decides(search, apply):
    search(applicants(4000, 0))
    new = applicants(200, 1)
    apply(new)
    expected = decisions()
    saved = json.loads(Path("m.txt.cutoff.json").read_text())
    Path("m.txt.cutoff.json").write_text(
        json.dumps({k: v for k, v in saved.items() if k not in ("scales", "seen_rows")})
    )
    assert apply(new).status == 0
    assert decisions() == expected
    assert evenhand.gate("decided.csv", POLICY).verdict == "pass"
    assert "35 or 0.35" in apply(as_text(new)).err


@pytest.mark.parametrize("joined", [False, True])
def test_the_held_out_rows_give_the_gate_the_figure_of_the_search(cli, search, apply, joined):
    table = as_text(applicants(5000, 0))
    options = "--exclude home=boat --held-out held.csv"
    table.loc[::7, "home"] = "boat"
    if joined:
        table[["id", "fico"]].sample(frac=1, random_state=0).to_csv("bureau.csv", index=False)
        options += " --join bureau.csv --on id"
    text = table.drop(columns=["fico"] if joined else []).to_csv(index=False)
    Path("loans.csv").write_text(text.replace("\n100,", "\n\n,,\n100,"))
    found = search(None, options)
    held_out = pd.read_csv("held.csv")
    assert len(held_out) == found["test_rows"]
    pd.testing.assert_frame_equal(held_out[table.columns], table.loc[held_out.id].reset_index(drop=True))

    apply(held_out)
    gated = evenhand.gate("decided.csv", POLICY)
    chosen = next(one for one in found["candidates"] if one["name"] == found["choice"]["name"])
    assert gated.verdict == "pass"
    assert gated.limits[0].estimate.value == pytest.approx(chosen["ratio"]["value"])


def test_no_limit_passes_on_the_rows_that_trained_the_model(search, apply):
    old, new = applicants(4000, 0), applicants(4000, 1)
    search(as_text(old))
    for evidence in (as_text(old), old.sample(frac=0.6, random_state=0), pd.concat([old, new])):
        apply(evidence)
        for data in ("decided.csv", pd.read_csv("decided.csv")):
            assert evenhand.gate(data, POLICY).verdict == "inconclusive"
    assert "rows that m.txt was trained or chosen on" in " ".join(str(evenhand.review("decided.csv", POLICY)).split())
    apply(new)
    assert evenhand.gate("decided.csv", POLICY).verdict == "pass"
    assert evenhand.gate(pd.read_csv("decided.csv")[["race", "decision"]], POLICY).verdict == "pass"


@pytest.mark.parametrize("values", [3, 30, 100, 10_000])
def test_new_people_who_share_features_by_chance_are_not_taken_for_seen_ones(values):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(100):
        old, new = rng.integers(values, size=(2, 2, 2000)).astype(float)
        seen = SeenRows.of({"a": old[0], "b": old[1]})
        assert not seen.are_among(list(new))
        found.append(seen.are_among(list(old)))
    assert all(found) or values < 100


def test_the_hash_of_a_row_stays_as_it_was_saved():
    assert keys_of([np.array([1.5, np.nan]), Factor(np.array([0, 1]), ["Own", None])]).tolist() == [
        1753625040172439890,
        14053603089245965403,
    ]


@pytest.mark.parametrize("factor", [1 / 1000, 1 / 12, 12, 100])
@pytest.mark.parametrize("share", [0.15, 0.4, 0.7])
def test_part_of_a_file_in_another_unit_is_refused_and_drift_is_not(factor, share):
    rng = np.random.default_rng(0)
    for _ in range(20):
        old, new = rng.lognormal(11, 0.5, (2, 800))
        fitted = FittedFeature.of(old, None)
        assert "unit" not in " ".join(fitted.check("income", new * rng.uniform(0.7, 1.4), None))
        with pytest.raises(InputError, match="--as-is income"):
            fitted.check("income", np.where(rng.random(800) < share, new * factor, new), None)


def test_a_widely_spread_feature_in_another_unit_is_refused_in_plain_figures():
    old, new = np.random.default_rng(0).lognormal(12, 1.5, (2, 800))
    with pytest.raises(InputError, match=r"typically \d,\d{3},\d{3} here"):
        FittedFeature.of(old, None).check("balance", new * 12, None)


def test_amounts_that_lost_their_sign_keep_the_separators_of_the_search(search, apply):
    search(as_text(applicants(4000, 0)))
    new = applicants(200, 1)
    apply(new)
    expected = decisions()
    assert apply(new.assign(limit=new.limit.map("{:,.2f}".format))).status == 0
    assert decisions() == expected
    assert apply(new.assign(limit=new.limit.map("{:.0f},50".format))).status == 2


def test_a_search_writes_its_files_before_it_prints(search, monkeypatch):
    written = []

    def show(pieces):
        written.extend(Path().iterdir())
        sys.stdout.writelines(pieces)

    monkeypatch.setattr("evenhand.cli.compare.to_stdout", show)
    search(applicants(4000, 0), "--held-out held.csv")
    assert {"held.csv", "m.txt", "m.txt.cutoff.json"} <= {path.name for path in written}
