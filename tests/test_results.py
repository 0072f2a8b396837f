"""Every kind of result is frozen, typed and picklable, and loads from what the first release saved."""

import gzip
import json
import math
import pickle
import posixpath
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import jsonschema
import pytest

import evenhand
from evenhand.data.column_settings import ColumnSettings
from evenhand.data.columns import Columns
from evenhand.data.options import OPTIONS, READING
from evenhand.report.flat import flat_numbers
from evenhand.result import KINDS, Result

SAVED = json.loads(gzip.decompress((Path(__file__).parent / "stored" / "results_format_1.json.gz").read_bytes()))
SAVED["comparison"] = SAVED["report"]["results"][0]
# Kinds that came after the first release, each as it was first saved.
SAVED |= {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("stored/kinds/*.json"))}
RENAMED = {"from": "from_"}


@pytest.fixture(params=SAVED)
def saved(request):
    return SAVED[request.param]


@pytest.fixture
def result(saved, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(saved))
    return evenhand.load_result(tmp_path / "result.json")


def test_a_result_of_each_kind_is_kept():
    assert {saved["kind"] for saved in SAVED.values()} == set(KINDS)


def like(saved, written):
    """What is written now, less any keys that have been added since."""
    if isinstance(saved, dict) and isinstance(written, dict):
        return {key: like(saved[key], written[key]) for key in saved if key in written}
    if isinstance(saved, list) and isinstance(written, list):
        return [like(old, new) for old, new in zip(saved, written, strict=True)]
    return written


def test_it_opens_whole(result, saved):
    assert like(saved, result.to_dict()) == saved


def test_it_is_shown(result):
    assert len(str(result).splitlines()) > 3


def test_its_numbers_are_finite_under_keys_that_mlflow_takes(result):
    numbers = result.to_metrics()
    assert len(numbers) >= 3
    assert all(type(number) is float and math.isfinite(number) for number in numbers.values())
    assert [key for key in numbers if not re.fullmatch(r"[\w./ -]{1,250}", key) or posixpath.normpath(key) != key] == []
    assert not {posixpath.dirname(key) for key in numbers} & set(numbers)


def backwards(plain):
    """The same with each list of records reversed, but for those whose order is their meaning."""
    if isinstance(plain, dict):
        return {key: value if key in ("steps", "shifts") else backwards(value) for key, value in plain.items()}
    if isinstance(plain, list) and all(isinstance(item, dict) for item in plain):
        return [backwards(item) for item in reversed(plain)]
    return plain


def test_its_numbers_are_named_by_meaning_and_not_by_place(result):
    numbers = result.to_metrics()
    assert flat_numbers(backwards(result.to_dict())) == numbers
    assert [key for key in numbers if "same--" in key] == [], "name these records in evenhand.report.flat"


def test_it_pickles(result):
    assert pickle.loads(pickle.dumps(result)) == result


def test_it_is_frozen(result):
    with pytest.raises(AttributeError):
        result.notes = ()


def keys_without_attributes(value, plain, path):
    if isinstance(plain, list):
        for item, own in zip(value, plain, strict=True):
            yield from keys_without_attributes(item, own, f"{path}[]")
    elif isinstance(plain, dict):
        for key, own in plain.items():
            if isinstance(value, Mapping):
                yield from keys_without_attributes(value[key], own, f"{path}[key]")
            elif hasattr(value, RENAMED.get(key, key)):
                yield from keys_without_attributes(getattr(value, RENAMED.get(key, key)), own, f"{path}.{key}")
            else:
                yield f"{path}.{key}"


def test_each_key_is_an_attribute(result, saved):
    assert set(keys_without_attributes(result, saved, saved["kind"])) == set()


def test_each_key_can_be_read_as_plain_data(result, saved):
    assert like(saved, {key: result[key] for key in saved}) == saved


def test_it_follows_its_schema(saved):
    schema = evenhand.result_schema(saved["kind"])
    jsonschema.validate(saved, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(saved | {"notes": 3}, schema)


def test_a_fresh_result_equals_its_loaded_copy():
    data = {"g": list("aabb"), "d": [1, 0, 1, 1], "y": [1, 0, 0, 1], "s": [0.9, 0.2, 0.6, 0.8]}
    fresh = evenhand.audit(data, "g", decision="d", label="y", score="s")
    assert Result.decoded(fresh.to_dict()) == fresh


def test_a_damaged_result_names_the_key(tmp_path):
    (tmp_path / "gate.json").write_text(json.dumps(SAVED["gate"] | {"limits": [{"name": 3}]}))
    with pytest.raises(evenhand.InputError, match=r"damaged.*limits"):
        evenhand.load_result(tmp_path / "gate.json")


def test_the_schema_command(cli):
    assert cli("schema", "gate").json() == evenhand.result_schema("gate")
    assert cli("schema", "gates").status == 2


def test_every_option_is_checked_and_recorded():
    meaningful = set(OPTIONS) - set(READING)
    assert {field.name for field in fields(Columns)} == meaningful | {"reading", "job", "date_bins"}
    assert set(ColumnSettings.__struct_fields__) == meaningful


USERS_SCRIPT = """
import evenhand

result = evenhand.audit("decisions.csv", "sex", decision="approved")
reveal_type(result.gaps[0].difference.value)
reveal_type(evenhand.gate("decisions.csv", "policy.toml").limits[0].estimate.low)
result.gaps[0].diference
evenhand.audit("decisions.csv", "sex", decison="approved")
"""


def test_mypy_checks_a_users_script(tmp_path):
    (tmp_path / "script.py").write_text(USERS_SCRIPT)
    root = Path(__file__).parent.parent
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    said = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout
    assert said.count('Revealed type is "float | None"') == 2
    assert 'has no attribute "diference"' in said
    assert 'Unexpected keyword argument "decison"' in said


def test_another_kind_than_the_expected_one_is_refused(tmp_path):
    (tmp_path / "gate.json").write_text(json.dumps(SAVED["gate"]))
    assert evenhand.load_result(tmp_path / "gate.json", evenhand.Gate).verdict == SAVED["gate"]["verdict"]
    with pytest.raises(evenhand.InputError, match="kind gate, not audit"):
        evenhand.load_result(tmp_path / "gate.json", evenhand.Audit)
