"""Age bands from a date of birth."""

import datetime

import numpy as np
import pandas as pd
import pytest
from input_forms import EVERY

import evenhand
from evenhand.errors import InputError

BINS = {"bins": {"born": ["1986-01-01"]}}
DECIDED = {"decision": "ok", "favorable": "positive"}
OLDER, YOUNGER = "1985-12-31 or earlier", "1986-01-01 or later"


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(15_000, size=300), "D")
    born = pd.Series([pd.Timestamp("1985-12-31"), pd.Timestamp("1986-01-01"), *born[2:]])
    band = np.where(born.dt.year <= 1985, OLDER, YOUNGER)
    ok = rng.random(300) < np.where(band == OLDER, 0.3, 0.7)
    return pd.DataFrame({"born": born, "band": band, "ok": ok * 1, "years": rng.integers(9, size=300)})


def sizes(data, **options):
    return {entry.group["born"]: entry.n for entry in evenhand.audit(data, "born", **DECIDED, **options).groups}


@pytest.mark.parametrize("form", EVERY)
def test_dates_fall_on_their_side_of_the_edge_in_every_input(people, form, tmp_path):
    if form == "jsonl":
        people["born"] = people.born.astype(str)
    assert sizes(EVERY[form](people, tmp_path), **BINS) == people.band.value_counts().to_dict()


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d.%m.%y"])
def test_other_formats_need_their_option_and_short_years_lie_in_the_past(people, pattern):
    people["born"] = people.born.dt.strftime(pattern)
    with pytest.raises(InputError, match="--date-format"):
        sizes(people, **BINS)
    assert sizes(people, **BINS, date_format=pattern) == people.band.value_counts().to_dict()


def test_a_spreadsheets_serial_numbers_may_lie_before_1970(people):
    people["born"] = (people.born - pd.Timestamp("1899-12-30")).dt.days
    assert sizes(people, **BINS, date_format="excel") == people.band.value_counts().to_dict()


def test_several_edges_blanks_and_rows_left_out():
    data = {"born": ["1950-05-05", "1970-01-01", "1999-09-09", "", "Prefer not to say", "x"], "ok": [1, 0, 1, 0, 1, 2]}
    found = sizes(data, bins={"born": [datetime.date(1961, 1, 1), "1986-01-01"]}, exclude={"ok": 2})
    assert found == {"1960-12-31 or earlier": 1, "1961-01-01 to 1985-12-31": 1, YOUNGER: 1, None: 2}


def test_jobs_on_rows_saved_tallies_and_policies_take_them(people, tmp_path):
    by_date = evenhand.adjusted(people, "born", factors="years", **DECIDED, **BINS)
    by_band = evenhand.adjusted(people, "band", factors="years", **DECIDED)
    assert by_date.effects[0].adjusted == by_band.effects[0].adjusted
    (tmp_path / "result.json").write_text(by_date.to_json())
    assert evenhand.load_result(tmp_path / "result.json").settings.bins == {"born": ("1986-01-01",)}
    evenhand.tally(people, "born", decision="ok", **BINS).save(tmp_path / "tally.json")
    assert sizes(tmp_path / "tally.json", **BINS) == people.band.value_counts().to_dict()
    (tmp_path / "policy.toml").write_text(
        'format = 1\nmodel = { name = "m" }\nlimit = [{ criterion = "four_fifths" }]\n'
        '[data]\ngroups = "born"\ndecision = "ok"\nfavorable = "positive"\nbins = { born = [1986-01-01] }\n'
    )
    assert evenhand.gate(people, tmp_path / "policy.toml").verdict == "fail"
    monitor = evenhand.Monitor(tmp_path / "policy.toml", tmp_path / "store.db")
    monitor.add(people, "2026-01")
    assert OLDER in monitor.status().to_json()


@pytest.mark.parametrize(
    ("born", "edges", "advice"),
    [
        ("1900-01-01", ["1986-01-01"], "--missing born=1900-01-01"),
        ("1986", ["1986-07-01"], "first day of a year"),
        ("1970-01-01", [40], "--bins born=1986-01-01"),
        ("1970-01-01", ["12/31/1985"], "written year first"),
        ("1970-01-01", ["1986-01-01", "1961-01-01"], "must rise"),
    ],
)
def test_what_is_unclear_is_refused(born, edges, advice):
    with pytest.raises(InputError, match=advice):
        sizes({"born": [born, "1990-01-01"], "ok": [0, 1]}, bins={"born": edges})


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        *((code, None) for code in ("9999-12-31", "0000-00-00", "0001-01-01", "1899-12-30", "9999-12-31 23:59:59")),
        ("9999-12-31", "%Y-%m-%d"),
        ("12/31/9999", "%m/%d/%Y"),
        ("01/01/1753", "%m/%d/%Y"),
        ("unsure", None),
    ],
)
def test_a_code_for_no_date_is_refused_with_advice_that_works(people, code, pattern):
    people["born"] = people.born.dt.strftime(pattern or "%Y-%m-%d")
    people.loc[:9, "born"] = code
    with pytest.raises(InputError, match="--missing") as refusal:
        sizes(people, **BINS, date_format=pattern)
    assert f"missing={ {'born': [code]} }" in str(refusal.value)
    assert "--date-format" not in str(refusal.value)
    expected = people.band[10:].value_counts().to_dict() | {None: 10}
    assert sizes(people, **BINS, date_format=pattern, missing={"born": code}) == expected


def test_real_births_before_1900_are_read_with_the_format_that_is_advised():
    data = {"born": ["1880-04-02", "1990-01-01"], "ok": [0, 1]}
    with pytest.raises(InputError, match="date_format='%Y-%m-%d'"):
        sizes(data, **BINS)
    assert sizes(data, **BINS, date_format="%Y-%m-%d") == {OLDER: 1, YOUNGER: 1}
