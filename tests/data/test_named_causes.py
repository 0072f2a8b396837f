"""An untidy file's error names its true cause."""

import pandas as pd
import pytest

import evenhand
from evenhand.errors import InputError


def audit_of(tmp_path, cell, **options):
    path = tmp_path / "people.csv"
    path.write_text(f"sex;hired;other\nf;1;{cell}\nm;0;{cell}\n")
    return evenhand.audit(path, "sex", decision="hired", **options)


@pytest.mark.parametrize("decimal", [".", ","])
def test_thousands_points_are_not_put_down_to_the_decimal_comma(tmp_path, decimal):
    with pytest.raises(InputError, match="no thousands separator"):
        audit_of(tmp_path, "38.496,24", score="other", decimal=decimal)


def test_a_date_is_quoted_whole(tmp_path):
    with pytest.raises(InputError, match='"26 Apr 2026" on line 2'):
        audit_of(tmp_path, "26 Apr 2026", where={"other": "2026-01..2026-06"})


def test_tallies_that_spell_a_group_differently_say_so():
    east = evenhand.tally({"origin": ["Non-Hispanic", "Hispanic"], "hired": [1, 0]}, "origin", decision="hired")
    west = evenhand.tally({"origin": ["Non Hispanic", "Hispanic"], "hired": [0, 1]}, "origin", decision="hired")
    assert any("are separate groups" in note for note in (east + west).notes)


@pytest.mark.parametrize("damage", [('"confidence": 0.95', '"confidence": NaN'), ('"format": 1', '"format": "1"')])
def test_a_damaged_result_is_called_damaged(tmp_path, damage):
    result = evenhand.audit({"sex": ["f", "m"], "hired": [1, 0]}, "sex", decision="hired")
    (path := tmp_path / "audit.json").write_text(result.to_json().replace(*damage))
    with pytest.raises(InputError, match="damaged"):
        evenhand.load_result(path)


def test_an_empty_graph_is_called_empty(tmp_path):
    (path := tmp_path / "graph.toml").write_text("")
    with pytest.raises(InputError, match="no edges"):
        evenhand.counterfactual({"sex": ["f", "m"], "pay": [1, 2]}, "sex", graph=path, model=lambda table: table.pay)


def test_dates_in_parquet_are_features_as_in_a_frame_and_are_no_scores(tmp_path):
    days = pd.to_datetime(["2026-01-05", "2026-01-06"] * 100)
    table = pd.DataFrame({"sex": ["f", "f", "m", "m"] * 50, "hired": [0, 1, 1, 1] * 50, "day": days})
    table.to_parquet(path := tmp_path / "people.parquet")
    assert evenhand.proxies(path, "sex", ["day"]).rows == evenhand.proxies(table, "sex", ["day"]).rows == 200
    with pytest.raises(InputError, match="That is a date"):
        evenhand.audit(path, "sex", decision="hired", score="day")
