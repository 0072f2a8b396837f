"""Missing extras, output names and saved files that another program has rewritten."""

import json
import sys

import pytest

import evenhand
from evenhand.mitigate import AdversarialClassifier
from evenhand.output import csv_cell, stored, write_csv


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(evenhand.MissingExtraError, match=r"evenhand\[torch\]"):
        AdversarialClassifier().fit([[0], [1]], [0, 1], ["a", "b"])


def test_csv_is_not_written_under_the_name_of_another_format(tmp_path):
    with pytest.raises(evenhand.InputError, match=r"End its name in \.csv"):
        write_csv(tmp_path / "out.parquet", ["a"], [[1]])
    assert not list(tmp_path.iterdir())


def test_a_tally_opens_with_its_keys_in_any_order(tmp_path):
    counted = evenhand.tally({"g": list("aabb"), "d": ["Y", "N", "y", "Y"]}, "g", decision="d")
    (path := tmp_path / "tally.json").write_text(json.dumps(dict(reversed(counted.to_dict().items())), indent=4))
    assert str(evenhand.audit(path).findings) == str(evenhand.audit(counted).findings)


@pytest.mark.parametrize("number", [1, 2])
def test_every_format_up_to_the_current_one_opens(number, tmp_path):
    (path := tmp_path / "saved.json").write_text(json.dumps({"kind": "tally", "format": number}))
    with stored(path, ["tally"], 2, "tally") as saved:
        assert saved["format"] == number


@pytest.mark.parametrize("number", [0, 3, 1.5])
def test_another_format_is_refused(number, tmp_path):
    (path := tmp_path / "saved.json").write_text(json.dumps({"kind": "tally", "format": number}))
    with pytest.raises(evenhand.InputError, match=f"has format {number}"), stored(path, ["tally"], 2, "tally"):
        pass


@pytest.mark.parametrize("text", ["-1.5E-05", "-0,25", "-1,200.50", "+1 555 0100", "-.5", "-12%", "-$40", "-", "--"])
def test_text_with_nothing_to_run_is_untouched(text):
    assert csv_cell(text) == f'"{text}"'


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "+A1", "@SUM(A1)", " =1", "\u3000=1", "\tx", "-1\n=2", "-E5"])
def test_text_that_could_run_is_guarded(text):
    assert csv_cell(text) == f'"\'{text}"'
