"""Missing extras, output names and saved files that another program has rewritten."""

import json
import sys

import pytest

import evenhand
from evenhand.mitigate import AdversarialClassifier
from evenhand.output import write_csv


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
