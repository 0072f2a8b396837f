import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError, Tally

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"g": rng.choice(list("abc"), 100), "s": rng.integers(0, 64, 100) / 64, "y": rng.integers(0, 2, 100)}
)
ROWS.loc[:39, "s"] /= 64  # so that the two batches have different score grids
SETTINGS = {"groups": "g", "score": "s", "threshold": 0.5, "label": "y"}


def test_batches_add_up_to_the_whole():
    first, second = (evenhand.tally(part, **SETTINGS) for part in (ROWS[:40], ROWS[40:]))
    assert first.digits != second.digits
    assert first + second == sum([second, first]) == evenhand.tally(ROWS, **SETTINGS)


def test_sites_pool_saved_tallies(cli, tmp_path):
    for name, part in {"a": ROWS[:40], "b": ROWS[40:]}.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
        flags = "--group g --score s --threshold 0.5 --label y --out"
        assert cli("tally", tmp_path / f"{name}.csv", *flags.split(), tmp_path / f"{name}.json").status == 0
    pooled = cli("audit", tmp_path / "*.json", "--json", "-").json()
    assert pooled["gaps"] == evenhand.audit(ROWS, **SETTINGS).to_dict()["gaps"]


def test_unlike_tallies_do_not_add():
    with pytest.raises(InputError, match="threshold"):
        evenhand.tally(ROWS, **SETTINGS) + evenhand.tally(ROWS, **SETTINGS | {"threshold": 0.6})


def test_format_1_keeps_opening():
    tally = Tally.load(Path(__file__).with_name("tally_format_1.json"))
    assert evenhand.audit(tally).rate("true_positive_rate", sex="f").value == 0.5


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "Upgrade"), ({"sums": {}}, "damaged"), ({"kind": 1}, "not a saved")]
)
def test_other_files_are_refused(tmp_path, change, message):
    (tmp_path / "t.json").write_text(json.dumps(evenhand.tally(ROWS, **SETTINGS).to_dict() | change))
    with pytest.raises(InputError, match=message):
        Tally.load(tmp_path / "t.json")
