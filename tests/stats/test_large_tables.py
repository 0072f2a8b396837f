"""The ways in which large tables are worked through give what the plain way gives."""

import numpy as np
import pytest

import evenhand
from evenhand.stats import gaps, rates


def audited(**options):
    rng = np.random.default_rng(0)
    rows = 3000
    data = {
        "area": [f"area {code}" for code in rng.integers(0, 150, rows)],
        "ok": rng.integers(0, 2, rows),
        "paid": rng.integers(0, 2, rows),
        "w": rng.random(rows) + 0.5,
        "person": rng.integers(0, 1000, rows),
    }
    result = evenhand.audit(data, "area", decision="ok", label="paid", **options)
    return result.groups, result.gaps


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"id": "person"}])
def test_a_row_at_a_time_gives_the_same_bounds(options, monkeypatch):
    whole = audited(**options)
    monkeypatch.setattr(rates, "LARGE_TABLE", 0)
    monkeypatch.setattr(gaps, "LARGE_TABLE", 0)
    assert audited(**options) == whole


def test_solving_each_case_once_gives_the_same_bounds(monkeypatch):
    shared = audited()
    monkeypatch.setattr(rates, "_SOLVE_EACH_UP_TO", np.inf)
    assert audited() == shared
