"""Yes/no columns that are one attribute."""

import numpy as np
import pandas as pd
import pytest
from input_forms import EVERY

import evenhand
from evenhand.errors import InputError

ONE_OF = {"one_of": {"race": ["black", "hispan"]}}
DECIDED = {"decision": "ok", "favorable": "positive"}
REST = {"reference": {"race": "none of these"}}


@pytest.fixture
def loans():
    """The flags, beside the column `truth` that they were made from."""
    rng = np.random.default_rng(0)
    truth = rng.choice(["black", "hispan", "none of these"], 600, p=[0.2, 0.2, 0.6])
    score = rng.random(600) + 0.2 * (truth == "none of these")
    return pd.DataFrame(
        {
            "truth": truth,
            "black": (truth == "black") * 1,
            "hispan": np.where(truth == "hispan", "Yes", "no"),
            "score": score.round(3),
            "dti": rng.normal(35, 5, 600).round(),
            "ok": (score > 0.5) * 1,
        }
    )


def sizes(tally):
    key = tally.cells.keys["race"]
    return dict(zip(key.levels, key.totals(tally.cells.sums["n"]), strict=True))


@pytest.mark.parametrize("form", EVERY)
def test_flags_become_one_column_in_every_input(form, tmp_path):
    frame = pd.DataFrame(
        {
            "black": [1, 0, 0, 0, 1, None, None, 1],
            "hispan": ["no", "Yes", "N", "no", "y", "no", "yes", "Unknown"],
            "ok": [1, 0, 1, 0, 1, 0, 1, 0],
        }
    )
    data = EVERY[form](frame, tmp_path)
    counted = evenhand.tally(data, "race", decision="ok", **ONE_OF)
    assert sizes(counted) == {"black": 2, "hispan": 2, "none of these": 2, "two or more": 1, None: 1}
    narrowed = evenhand.tally(data, "race", decision="ok", where={"race": ["black", "hispan"], "ok": 1}, **ONE_OF)
    assert sizes(narrowed) == {"black": 1, "hispan": 1}


JOBS = {
    "audit": (lambda data, by, **more: evenhand.audit(data, by, **DECIDED, **more), "gaps"),
    "impact": (lambda data, by, **more: evenhand.impact(data, by, **DECIDED, **more), "tables"),
    "adjusted": (lambda data, by, **more: evenhand.adjusted(data, by, factors="dti", **DECIDED, **more), "effects"),
    "pay": (lambda data, by, **more: evenhand.adjusted(data, by, factors="dti", outcome="score", **more), "effects"),
    "proxies": (lambda data, by, **more: evenhand.proxies(data, by, ["dti"], **more), "proxies"),
}


@pytest.mark.parametrize("name", JOBS)
def test_flags_that_exclude_each_other_are_refused_and_then_read_as_their_column(loans, name, tmp_path):
    job, key = JOBS[name]
    loans.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match=r"--one-of race_group=black,hispan .* --same black= --same hispan= "):
        job(path, ["black", "hispan"])
    assert job(path, "race", **ONE_OF)[key] == job(loans.rename(columns={"truth": "race"}), "race")[key]


def test_flags_with_any_names_are_refused_unless_they_are_kept_apart(loans):
    loans = loans.rename(columns={"black": "young", "hispan": "old"})
    with pytest.raises(InputError, match="--one-of attribute=young,old"):
        evenhand.audit(loans, ["young", "old"], **DECIDED)
    assert evenhand.audit(loans, ["young", "old"], same={"young": {}, "old": {}}, **DECIDED).rows == 600


def test_overlapping_complementary_and_rare_flags_are_not_refused(loans):
    loans = pd.DataFrame({"ok": loans.ok, "female": loans.index % 2, "male": 1 - loans.index % 2})
    loans["veteran"] = (loans.index % 3 == 0) * 1
    loans["disabled"] = loans.index.isin([1, 2, 4]) * 1
    assert not evenhand.tally(loans, ["female", "male", "veteran", "disabled"], decision="ok").notes


def test_one_flag_beside_another_minority_gets_a_note(loans):
    assert "--one-of race_group=black,hispan" in evenhand.audit(loans, "black", **DECIDED).notes[0]


def test_matched_files_show_the_attribute(loans, tmp_path):
    loans.to_csv(path := tmp_path / "loans.csv", index=False)
    out = tmp_path / "pairs.csv"
    evenhand.matched_files(
        path, "race", factors="dti", show="truth", out=out, where={"dti": "30.."}, **DECIDED, **REST, **ONE_OF
    )
    pairs = pd.read_csv(out)
    assert pairs["race (turned down)"].tolist() == pairs["truth (turned down)"].tolist()


def test_a_policy_takes_it_for_the_gate_and_the_monitor(loans, tmp_path):
    policy = {
        "format": 1,
        "model": {"name": "credit"},
        "data": {"groups": "race", **DECIDED, **REST, **ONE_OF},
        "limit": [{"criterion": "demographic_parity", "max_difference": 0.02}],
    }
    assert evenhand.gate(loans, policy).verdict == "fail"
    evenhand.Monitor(policy, tmp_path / "store.db").add(loans, "2026-01")
    assert "none of these" in evenhand.Monitor(policy, tmp_path / "store.db").status().to_json()


def test_a_rule_is_fitted_and_applied_on_flags(cli, loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([loans] * 10).to_csv("loans.csv", index=False)
    fit = "mitigate loans.csv --group race --score score --label ok --favorable positive --min-ratio 0.8 --out r.json"
    for command in (fit, "apply loans.csv --rule r.json --out decided.csv --missing score=-1"):
        assert cli(*command.split(), "--one-of", "race=black,hispan").status == 0
    rates = pd.read_csv("decided.csv").groupby("truth").decision.mean()
    assert rates.min() / rates.max() > 0.78


def test_a_rule_remembers_its_flags(cli, loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans.to_csv("loans.csv", index=False)
    flags = "--one-of race=black,hispan"
    fit = f"mitigate loans.csv --group race {flags} --score score --label ok --no-certify --out r.json"
    assert cli(*fit.split()).status == 0

    def decisions(table, options=""):
        table.to_csv("new.csv", index=False)
        done = cli(*f"apply new.csv --rule r.json --out decided.csv {options}".split())
        assert done.status == 0, done.err
        return pd.read_csv("decided.csv").decision.tolist()

    expected = decisions(loans, flags)
    assert decisions(loans) == expected
    assert decisions(loans.rename(columns={"truth": "race"}).drop(columns=["black", "hispan"])) == expected


def test_a_recommenders_users_may_have_flags(loans):
    users = loans.assign(user=loans.index)
    log = {"user": users.user, "item": users.user % 5, "rank": users.user * 0 + 1}
    relevant = {"user": users.user, "item": users.user % 3}
    given = {"relevant": relevant, "user_groups": "race"}
    from_flags = evenhand.ranking.audit(log, users=users, **given, **ONE_OF)
    from_column = evenhand.ranking.audit(log, users=users.rename(columns={"truth": "race"}), **given)
    assert from_flags["users"] == from_column["users"]


@pytest.mark.parametrize(
    ("one_of", "cause"),
    [
        ({"race": ["black"]}, "two or more yes/no columns"),
        ({"race": ["black", "hispanic"]}, 'no column "hispanic"'),
        ({"race": ["black", "dti"]}, 'The flag column "dti" holds'),
        ({"truth": ["black", "hispan"]}, "Choose another name"),
    ],
)
def test_what_cannot_be_one_attribute_is_refused(loans, one_of, cause):
    with pytest.raises(InputError, match=cause):
        evenhand.audit(loans, list(one_of), one_of=one_of, **DECIDED)
