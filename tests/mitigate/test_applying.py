"""The rule as a query decides as the rule in Python does."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

from evenhand.data import copying
from evenhand.errors import InputError
from evenhand.mitigate import ThresholdRule, applying
from evenhand.mitigate.applying import apply_rule

GROUPS = [{"sex": "f"}, {"sex": "m"}, {"sex": "x"}]
STEPS = [((-0.3, 0.25), (0.7, 1.0)), ((-np.inf, 0.1), (0.1, 0.6), (0.9, 1.0)), ()]
BY_ID = ThresholdRule(GROUPS, STEPS, 5, "id", {"score": "score", "id": "id"})


@pytest.fixture
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    size = 5000
    scores = rng.uniform(-1, 1, size).round(2)
    table = pd.DataFrame({"id": np.arange(size), "sex": rng.choice(["f", "F ", "m", "x"], size), "score": scores})
    table.to_csv("t.csv", index=False)
    table.astype({"id": float}).to_parquet("t.parquet")
    return table


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(("key", "direction"), [("id", "same"), ("score", "same"), ("score", "opposite")])
def test_each_person_gets_the_decision_that_python_gives(people, file, key, direction):
    id = "id" if key == "id" else None
    rule = ThresholdRule(GROUPS, STEPS, 5, key, {"score": "score", "id": id}, direction)
    expected = rule.decide(people["score"], people[["sex"]], ids=people.get(id))
    applied = apply_rule([file], rule, "out.csv")
    assert pd.read_csv("out.csv")["decision"].tolist() == expected.tolist()
    assert applied.positive == expected.sum()


def test_a_draw_without_an_id_leaves_no_output(people, tmp_path):
    people.assign(id=people["id"].where(people["id"] > 100)).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="Some ids are missing"):
        apply_rule(["t.csv"], BY_ID, "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_file_that_grows_between_passes_is_refused(people, tmp_path, monkeypatch):
    def append_a_row(*_):
        with (tmp_path / "t.csv").open("a") as file:
            file.write("5000,unseen,0.5\n")

    monkeypatch.setattr(applying, "_check_scores", append_a_row)
    with pytest.raises(InputError, match="changed while it was read"):
        apply_rule(["t.csv"], BY_ID, "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_rows_that_need_more_memory_get_it(people, monkeypatch):
    monkeypatch.setattr(copying, "_MEGABYTES_A_THREAD", 0.1)
    applied = apply_rule(["t.csv"], BY_ID, "out.parquet")
    decisions = pd.read_parquet("out.parquet")["decision"]
    assert len(decisions) == len(people)
    assert applied.positive == decisions.sum()


def test_an_attempt_that_fails_late_adds_nothing_to_the_counts(people, monkeypatch):
    execute = copying.Copy._execute_aside

    def run_out_of_memory_once(copy, statement):
        execute(copy, statement)
        monkeypatch.setattr(copying.Copy, "_execute_aside", execute)
        raise duckdb.OutOfMemoryException

    monkeypatch.setattr(copying.Copy, "_execute_aside", run_out_of_memory_once)
    people.assign(note="=1").to_csv("t.csv", index=False)
    applied = apply_rule(["t.csv"], BY_ID, "out.csv")
    assert applied.positive == pd.read_csv("out.csv")["decision"].sum()
    assert applied.notes[-1].startswith("5,000 cells")


@pytest.mark.parametrize("kind", ["int8", "int64", "uint64"])
def test_whole_ids_of_any_type_get_the_draws_that_python_gives(people, kind):
    limits = np.iinfo(kind)
    people["id"] = np.random.default_rng(1).integers(limits.min, limits.max, len(people), dtype=kind)
    people.to_parquet("t.parquet")
    apply_rule(["t.parquet"], BY_ID, "out.parquet")
    expected = BY_ID.decide(people["score"], people[["sex"]], ids=people["id"])
    assert pd.read_parquet("out.parquet")["decision"].tolist() == expected.tolist()


def test_applying_does_not_load_scikit_learn():
    code = "import sys, evenhand.mitigate.applying; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_advice_on_a_row_of_units_names_no_option_that_apply_lacks(people, tmp_path):
    (tmp_path / "t.csv").write_text("id,sex,score\n,,points\n1,f,0.5\n")
    with pytest.raises(InputError, match=r"units, totals or notes, delete it\.$"):
        apply_rule(["t.csv"], BY_ID, "out.csv")
