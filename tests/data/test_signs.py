"""Money and percentages as text give what the plain numbers give, in every part that a column can play."""

import numpy as np
import pandas as pd
import pytest
from input_forms import HELD

import evenhand
from evenhand.data import memory
from evenhand.errors import InputError

DECIDED = {"decision": "ok", "favorable": "positive"}


@pytest.fixture
def plain():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "key": range(400),
            "g": rng.choice(["a", "b"], 400),
            "pay": rng.lognormal(7, 0.5, 400).round(2),
            "dti": rng.normal(36, 7, 400).round(1),
            "ok": rng.integers(2, size=400),
        }
    )


@pytest.fixture
def signed(plain):
    return plain.assign(pay=plain.pay.map("${:,.2f}".format), dti=plain.dti.map("{}%".format))


def raw_gap(result):
    return result.effects[0].raw.value


def first_rate(result):
    return result.comparisons[0].difference.value


REFERENCE = {"reference": {"g": "a"}}
JOBS = {
    "outcome": lambda data: raw_gap(evenhand.adjusted(data, "g", outcome="pay", factors="dti", **REFERENCE)),
    "regression": lambda data: evenhand.audit(data, "g", score="dti", task="regression").gaps[0].difference.value,
    "threshold": lambda data: first_rate(evenhand.audit(data, "g", score="dti", threshold=43, **REFERENCE)),
    "top": lambda data: first_rate(evenhand.audit(data, "g", score="pay", top=0.25, **REFERENCE)),
    "weight": lambda data: first_rate(evenhand.audit(data, "g", weight="pay", **DECIDED, **REFERENCE)),
    "bins": lambda data: evenhand.audit(data, "pay", bins={"pay": [1000]}, **DECIDED).groups[0].n,
    "range": lambda data: raw_gap(evenhand.adjusted(data, "g", factors="dti", where={"pay": "..1200"}, **DECIDED)),
    "range or blank": lambda data: evenhand.audit(data, "g", exclude={"dti": ["43..", ""]}, **DECIDED).rows,
}


@pytest.mark.parametrize("form", HELD)
def test_every_part_reads_them_in_every_input(plain, signed, form, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_BLOCK", 150)
    data = HELD[form](signed, tmp_path)
    for name, job in JOBS.items():
        assert job(data) == pytest.approx(job(plain)), name


def test_features_that_go_to_no_model_are_read(plain, signed):
    features = ["pay", "dti"]
    assert evenhand.proxies(signed, "g", features).proxies == evenhand.proxies(plain, "g", features).proxies
    scans = [evenhand.scan(data, features=features, decision="ok", metric="selection_rate") for data in (plain, signed)]
    assert scans[1].notes[0] == 'In "pay", the sign "$" was dropped, so that "$1,250" is 1250.'
    assert scans[0].to_dict() | {"notes": []} == scans[1].to_dict() | {"notes": []}


def test_a_model_and_a_saved_rule_get_no_guess(cli, signed, tmp_path):
    with pytest.raises(InputError, match=r"35 or 0\.35"):
        evenhand.proxies(signed, "g", ["dti"], model=lambda frame: frame.dti / 100)
    signed.to_csv(path := tmp_path / "a.csv", index=False)
    options = ["--group", "g", "--score", "dti", "--label", "ok", "--favorable", "positive", "--min-ratio", "0.8"]
    assert "35 or 0.35" in cli("mitigate", path, *options, "--out", tmp_path / "r.json").err


@pytest.mark.parametrize("form", ["pandas", "csv"])
def test_a_joined_column_is_read_with_a_note(plain, signed, form, tmp_path):
    signed[["key", "pay"]].to_csv(path := tmp_path / "pay.csv", index=False)
    data = HELD[form](plain.drop(columns="pay"), tmp_path)
    found = evenhand.adjusted(data, "g", outcome="pay", factors="dti", join=path, on="key", **REFERENCE)
    assert raw_gap(found) == pytest.approx(JOBS["outcome"](plain))
    assert any('the sign "$"' in note for note in found.notes)


@pytest.mark.parametrize("form", ["pandas", "csv"])
@pytest.mark.parametrize(("cell", "named"), [("$999,999.00", 999999), ("Exempt", "Exempt")])
@pytest.mark.parametrize("parts", [{"outcome": "pay", "factors": "dti"}, {"decision": "ok", "factors": "pay"}])
def test_the_advice_on_a_code_or_a_word_among_them_works(plain, signed, form, cell, named, parts, tmp_path):
    signed.loc[:9, "pay"] = cell
    data = HELD[form](signed, tmp_path)
    with pytest.raises(InputError, match=f"--missing pay={named} "):
        evenhand.adjusted(data, "g", **parts)
    found = evenhand.adjusted(data, "g", **parts, **REFERENCE, missing={"pay": named}, drop_missing=True)
    expected = evenhand.adjusted(plain[10:], "g", **parts, **REFERENCE)
    assert found.effects[0].adjusted.value == pytest.approx(expected.effects[0].adjusted.value)


@pytest.mark.parametrize("form", ["pandas", "csv"])
@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["-$1,200.50", "$ 3", "40", "n/a"], {}, (-1200.5, 40)),
        (["1.200,50\xa0€", "7 €"], {}, (7, 1200.5)),
        (["195.000 €", "20.000 €"], {"decimal": ","}, (20_000, 195_000)),
        (["0", "6.125%"], {}, (0, 6.125)),
        (["195.000 €", "20.000 €"], {}, "may be 195 or 195000"),
        (["$1,200", "$1.300"], {}, r"may be 1\.3 or 1300"),
        (["$5", "€5"], {}, "one unit"),
        (["35%", "0.4"], {}, r"35 or 0\.35"),
        (["$5", "($7)"], {}, "plain minus sign"),
        (["$5", "$1,2,3"], {}, "plain numbers"),
    ],
)
def test_what_is_clear_is_read_and_the_rest_is_refused(form, cells, options, expected, tmp_path):
    data = HELD[form](pd.DataFrame({"g": "a", "x": cells}), tmp_path)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            evenhand.tally(data, "g", score="x", **options)
    else:
        assert evenhand.tally(data, "g", score="x", drop_missing=True, **options).span == expected


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"score": "dti", "threshold": 0.43}, "For 43%, give 43"),
        ({"score": "dti", "thresholds": [0.36, 0.43], "favorable": "negative"}, "For 43%, give 43"),
        ({"decision": "ok", "control": "dti", "bins": {"dti": [0.43]}}, "For 43%, give 43"),
        ({"score": "dti", "label": "ok", "task": "regression"}, "Write both alike"),
    ],
)
def test_a_share_beside_percentages_is_refused(signed, options, advice):
    with pytest.raises(InputError, match=advice):
        evenhand.audit(signed, "g", **options)


def test_a_history_that_is_merged_keeps_the_note_and_the_refusal(signed):
    history = pd.concat([signed, signed], ignore_index=True)
    options = {"score": "dti", "favorable": "negative", "application": "key"}
    assert any('the sign "%"' in note for note in evenhand.impact(history, "g", threshold=43, **options).notes)
    with pytest.raises(InputError, match="For 43%, give 43"):
        evenhand.impact(history, "g", threshold=0.43, **options)


@pytest.mark.parametrize("form", HELD)
@pytest.mark.parametrize("zero", ["$ -", " $-   "])
def test_accountings_dash_is_zero(plain, signed, form, zero, tmp_path):
    plain.loc[:49, "pay"] = 0
    signed.loc[:49, "pay"] = zero
    data = HELD[form](signed, tmp_path)
    cut = {"score": "pay", "threshold": 1000, **REFERENCE}
    result = evenhand.audit(data, "g", **cut, missing={"pay": []})
    assert first_rate(result) == first_rate(evenhand.audit(plain, "g", **cut, missing={"pay": []}))
    assert f'"{zero.strip()}" is 0' in " ".join(result.notes)
    assert JOBS["outcome"](signed.assign(pay=signed.dti, dti=signed.pay)) == pytest.approx(
        JOBS["outcome"](plain.assign(pay=plain.dti, dti=plain.pay))
    )
    assert evenhand.audit(data, "g", **cut, missing={"pay": zero}, drop_missing=True).n == 350


def test_a_bare_dash_is_refused_as_a_zero_or_a_gap(signed):
    signed.loc[0, "pay"] = "-"
    with pytest.raises(InputError, match=r"that is zero.*not known"):
        evenhand.audit(signed, "g", score="pay", threshold=1000)
