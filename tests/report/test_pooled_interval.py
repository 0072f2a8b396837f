"""A pooled interval that is wider than one batch's comes with its reason."""

import numpy as np
import pytest

from evenhand import Monitor

POLICY = {
    "format": 1,
    "model": {"name": "loans"},
    "data": {"groups": ["sex"], "decision": "approved", "favorable": "positive"},
    "limit": [{"criterion": "demographic_parity", "min_ratio": 0.8}],
}


@pytest.mark.parametrize(("approved", "is_wider"), [((300, 480, 390, 400), True), ((400, 400, 400, 400), False)])
def test_the_status_says_why_more_batches_gave_a_wider_interval(tmp_path, approved, is_wider):
    monitor = Monitor(POLICY, tmp_path / "store.db")
    for day, women in enumerate(approved, 1):
        decisions = np.concatenate([np.arange(1000) < women, np.arange(1000) < 500])
        monitor.add({"sex": np.repeat(["f", "m"], 1000), "approved": decisions}, batch=f"2026-03-0{day}")
    assert ("how much the batches differ" in monitor.status().to_html()) == is_wider
