"""Rows that share an id: their buckets, their census, and tallies that hold them."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenhand
from evenhand.data import counting
from evenhand.data.columns import Columns
from evenhand.data.hashing import hash_ids, hash_integers
from evenhand.data.ids import id_of
from evenhand.data.rows import load_rows
from evenhand.errors import InputError


def households(seed=0, rows=900):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "home": rng.integers(0, 400, rows),
            "race": rng.choice(["a", "b", "c", None], rows),
            "sex": rng.choice(["f", "m"], rows),
            "score": rng.random(rows),
        }
    )


def count(data, **more):
    return evenhand.tally(data, ["race", "sex"], **{"score": "score", "threshold": 0.5, "id": "home"} | more)


def reading(data, **options):
    return " ".join(evenhand.audit(data, **options).reading.text)


def hash_by_hand(text):
    def mixed(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    return mixed(sum(byte * (mixed(place) | 1) for place, byte in enumerate(text.encode()[::-1], 1)) % 2**64)


@given(st.lists(st.text() | st.text("0123456789. -a") | st.integers() | st.floats() | st.none(), min_size=1))
def test_the_hash_is_that_of_the_ids_text(values):
    assert hash_ids(values).tolist() == [hash_by_hand(id_of(value) or "") for value in values]


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_integers_hash_as_their_text(numbers):
    assert hash_integers(np.array(numbers)).tolist() == [hash_by_hand(str(number)) for number in numbers]


@pytest.mark.parametrize("pattern", ["{}", "A-{:07}", "{}000"])
def test_ids_in_sequence_neither_collide_nor_crowd_a_bucket(pattern):
    hashes = hash_ids([pattern.format(number) for number in range(100_000)])
    sizes = np.bincount((hashes >> np.uint64(56)).astype(int))
    assert len(set(hashes.tolist())) == 100_000
    assert 0.7 < sizes.var() / sizes.mean() < 1.3


@pytest.mark.parametrize("written", [float, str, "{}.0".format, " {} ".format, np.int16, np.uint64])
def test_an_id_is_the_same_however_it_is_written(written):
    data = households()
    assert count(data.assign(home=[written(home) for home in data.home])) == count(data)


def test_two_spellings_in_one_column_are_one_person():
    data = {"who": ["7", "7.0", " 7", "07"], "sex": list("ffff"), "ok": [1, 0, 1, 0]}
    assert evenhand.tally(data, "sex", decision="ok", id="who").people() == {(): 2}


@pytest.mark.parametrize("by", [["race"], ["sex"], ["race", "sex"]])
def test_people_are_the_distinct_ids_of_each_group(by):
    data = households()
    expected = data.fillna("?").groupby(by).home.nunique()
    found = count(data).people(by)
    assert [found[tuple(None if v == "?" else v for v in np.atleast_1d(key))] for key in expected.index] == [*expected]


def test_people_stay_right_when_a_tally_is_read_again():
    data = households()
    options = {"exclude": {"race": ["a"]}, "missing": {"race": ["b"]}}
    again, anew = evenhand.tally(count(data), **options), count(data, **options)
    assert again.people(["race", "sex"]) == anew.people(["race", "sex"])
    assert again.people() == {(): data[data.race != "a"].home.nunique()}


def test_added_tallies_have_the_buckets_of_the_whole_and_claim_no_count_of_people():
    data = households()
    pooled = count(data[:400]) + count(duckdb.from_df(data[400:].astype({"home": str})))
    assert pooled.without_scores() == count(data).without_scores()
    assert pooled.people() is None
    assert f"900 rows of at most {data[:400].home.nunique() + data[400:].home.nunique()} people" in reading(pooled)


def test_people_who_come_back_in_another_tally_add_no_evidence():
    data = households().assign(home=range(900))
    once, five_times = count(data), sum([count(data)] * 5)
    gaps = [evenhand.audit(tally)["overall"]["metrics"]["selection_rate"] for tally in (once, five_times)]
    assert gaps[1]["high"] - gaps[1]["low"] > 0.85 * (gaps[0]["high"] - gaps[0]["low"])


def test_unique_ids_change_no_figure():
    data = households().assign(home=range(900))
    with_id, without = evenhand.audit(count(data)), evenhand.audit(count(data, id=None))
    assert with_id.gaps == without.gaps
    assert with_id.scores == without.scores


def test_a_saved_tally_is_whole_and_holds_no_id(tmp_path):
    tally = count(households().assign(home=lambda data: "secret" + data.home.astype(str)))
    tally.save(tmp_path / "t.json")
    loaded = evenhand.Tally.load(tmp_path / "t.json")
    assert "secret" not in (tmp_path / "t.json").read_text()
    assert loaded == tally
    assert loaded.people(["race"]) == tally.people(["race"])
    assert loaded.to_dict()["format"] == 3


def test_a_tally_from_another_hash_is_refused(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(count(households()).to_dict() | {"hash": "other"}))
    with pytest.raises(InputError, match="buckets do not match"):
        evenhand.Tally.load(tmp_path / "t.json")


def test_tallies_with_and_without_an_id_do_not_mix():
    plain = count(households(), id=None)
    with pytest.raises(InputError, match="id is"):
        plain + count(households())
    with pytest.raises(InputError, match="Count the rows again"):
        evenhand.audit(plain, id="home")


def test_large_tables_get_coarser_bins_that_still_add(monkeypatch):
    fine = count(households(1))
    monkeypatch.setattr(counting, "MOST_ROWS_FOR_FINE_BINS", 100)
    coarse = count(households(2))
    both = count(pd.concat([households(1), households(2)]))
    assert (fine.digits, coarse.digits) == (3, 2)
    assert (fine + coarse).sha256() == both.sha256()


def test_the_evidence_behind_an_approval_is_hashed_as_without_an_id():
    data = households()
    assert count(data).without_scores().without_ids().sha256() == count(data, id=None).without_scores().sha256()


@pytest.mark.parametrize("engine", [lambda data: data, duckdb.from_df, lambda data: pl.from_pandas(data).lazy()])
def test_rows_with_no_id_are_refused_or_left_out(engine):
    data = households().astype({"home": float})
    data.loc[:9, "home"] = np.nan
    with pytest.raises(InputError, match='"home" is missing in 10 rows'):
        count(engine(data))
    kept = count(engine(data), drop_missing=True)
    assert kept.people() == {(): data.home.nunique()}
    assert "Left out: 10 rows with no home" in reading(kept)


def test_a_blank_line_in_a_file_is_no_missing_id(tmp_path):
    (tmp_path / "t.csv").write_text("who,sex,ok\n1,f,1\n,,\n1,m,0\n")
    assert evenhand.tally(tmp_path / "t.csv", "sex", decision="ok", id="who").rows == 2


def test_a_file_with_no_rows_is_refused(tmp_path):
    households()[:0].to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="no rows"):
        count(tmp_path / "t.parquet")


def test_files_are_counted_alike_without_pyarrow(tmp_path, monkeypatch):
    households().to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    assert count(tmp_path / "t.csv").without_scores() == count(households()).without_scores()


def test_a_count_stands_for_repeats_of_its_id():
    data = households().assign(n=np.arange(900) % 3)
    counted, repeated = count(data, count="n"), count(data.loc[data.index.repeat(data.n)])
    assert counted.people(["sex"]) == repeated.people(["sex"])
    rates = [evenhand.audit(tally)["overall"]["metrics"]["selection_rate"] for tally in (counted, repeated)]
    assert rates[0] == pytest.approx(rates[1])


def test_rows_know_their_clusters_and_a_blank_id_is_a_person_of_its_own():
    data = {"who": ["b", "a", None, "b", ""], "sex": list("fmfmf"), "ok": [1, 0, 1, 0, 1]}
    rows = load_rows(data, Columns.of(groups="sex", decision="ok", id="who"))
    assert sorted(np.bincount(rows.clusters)) == [1, 1, 1, 2]
    assert rows.clusters[0] == rows.clusters[3]
    assert "5 rows of 4 people" in " ".join(rows.opening()["reading"].text)


def test_the_reading_tells_rows_from_people():
    data = households()
    assert f"900 rows of {data.home.nunique()} people" in reading(count(data.assign(race="b", sex=data.home % 2)))
    assert f"900 rows of {data.home.nunique()} values of home" in reading(count(data))
    assert "Each row was taken as a different person." in reading(count(data, id=None))


def test_repeated_rows_do_not_make_a_chance_correlation_a_sure_one():
    for seed in range(20):
        people = np.random.default_rng(seed).integers(0, 2, (3, 60)).repeat(50, axis=1)
        data = dict(zip(["sex", "ok", "y"], people, strict=True)) | {"who": np.arange(3000) // 50}
        assert evenhand.tally(data, "sex", decision="ok", label="y", id="who").rows == 3000
    with pytest.raises(InputError, match="opposite ways"):
        evenhand.tally(data | {"y": 1 - data["ok"]}, "sex", decision="ok", label="y", id="who")


@pytest.mark.parametrize("engine", ["pandas", "lazy", "csv"])
def test_placeholder_ids_are_missing_and_each_advice_works(engine, tmp_path):
    who = [*map(str, range(20)), *["unknown", "N/A"] * 10]
    columns = {"who": who, "g": ["a", "b"] * 20, "d": [0, 0, 1, 1] * 10}
    pd.DataFrame(columns).to_csv(tmp_path / "rows.csv", index=False)
    data = {"pandas": pd.DataFrame(columns), "lazy": pl.LazyFrame(columns), "csv": tmp_path / "rows.csv"}[engine]
    with pytest.raises(InputError, match=r'missing in 20 rows.*"unknown"'):
        evenhand.audit(data, "g", decision="d", id="who")
    dropped = evenhand.audit(data, "g", decision="d", id="who", drop_missing=True)
    assert (dropped.n, dropped.people) == (20, 20)
    assert evenhand.audit(data, "g", decision="d", id="who", missing={"who": []}).people == 22
    rows = load_rows(data, Columns.of(decision="d", id="who"))
    assert len(set(rows.cells.sums["person"])) == 40
