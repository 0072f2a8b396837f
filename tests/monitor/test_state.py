"""The alarms' state comes back from a store as it was saved."""

import numpy as np
import pandas as pd

from evenhand import Monitor
from evenhand.monitor.state import _array, _plain


def test_an_array_keeps_its_shape_and_every_bit():
    numbers = np.array([[np.nan, -np.inf, 0.1], [1e-300, -0.0, 3]]).T
    restored = _array(np.ndarray, _plain(numbers))
    assert restored.shape == (3, 2)
    assert restored.tobytes() == numbers.tobytes()
    assert restored.flags.writeable


def test_weighted_batches_added_one_by_one_raise_the_alerts_of_a_single_run(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": np.resize(["a", "b"], 4000), "w": rng.uniform(1, 3, 4000), "who": np.arange(4000) // 4})
    rows["d"] = rng.random(4000) < np.where(rows.g == "a", 0.6, 0.2)
    rows["day"] = np.repeat([f"2026-01-0{day}" for day in range(1, 6)], 800)
    data = {"groups": "g", "decision": "d", "weight": "w", "id": "who", "favorable": "positive"}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}
    at_once = Monitor(policy, tmp_path / "once.db").add(rows, time="day", period="day")
    for _, day in rows.groupby("day"):
        by_day = Monitor(policy, tmp_path / "daily.db").add(day, time="day", period="day")
    breaches = [[(one.batch, one.group) for one in run.alerts if one.kind == "breach"] for run in (at_once, by_day)]
    assert len(breaches[0]) == 1
    assert breaches[0] == breaches[1]
