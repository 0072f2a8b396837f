"""Text that one query of a frame has coded serves the next."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.data import memory
from evenhand.data.memory import MemorySource


@pytest.mark.parametrize("levels", [3, 255, 256, 1500])
@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize("fetched_first", [False, True])
def test_later_queries_count_the_same_without_coding_again(levels, dtype, fetched_first, monkeypatch):
    monkeypatch.setattr(memory, "_BLOCK", 1000)
    names = [f"area {code % levels}" for code in np.random.default_rng(0).permutation(6000)]
    source = MemorySource.of({"area": pd.Series(names, dtype=dtype)})
    if fetched_first:
        assert source.fetch(["area"])[0]["area"].tolist() == names
    else:
        source.aggregate({"area": "area"}, {})

    monkeypatch.delattr(memory, "factorize")
    cells = source.aggregate({"area": "area"}, {})
    assert dict(zip(cells.keys["area"].tolist(), cells.sums["rows"], strict=True)) == Counter(names)


@pytest.mark.parametrize(("then", "otherwise"), [(1, 0), (0, 1), (300, -2), (0.5, 1)])
def test_when_agrees_with_numpy(then, otherwise):
    condition = np.array([True, False, True])
    assert memory.when(condition, then, otherwise).tolist() == np.where(condition, then, otherwise).tolist()


@pytest.mark.parametrize("blanks", [300, 3000])
def test_blanks_that_are_separate_objects_are_one_missing_value(blanks):
    sex = pd.Series(["f", "m"] * 50 + [float("nan") for _ in range(blanks)], dtype=object)
    result = evenhand.audit(pd.DataFrame({"sex": sex, "hired": 1}), "sex", decision="hired")
    assert {entry.group["sex"]: entry.n for entry in result.groups} == {"f": 50, "m": 50, None: blanks}
