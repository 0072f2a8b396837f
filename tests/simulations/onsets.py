"""How far an alert's "probably since" is from the day on which a change was planted."""

import datetime
import re
import tempfile

import numpy as np
import pandas as pd

from evenhand import Monitor
from simulations.alarm_batches import policy

PLANTED = datetime.date(2026, 4, 1)


def dated_alerts(seed, people, ratio, noise=0.0, days_after=60):
    """For each alert that dates the change: its likeliest, earliest and latest start, in days from the true one."""
    rng = np.random.default_rng(seed)
    rows = []
    for day in range(-90, days_after):
        for group, rate in (("a", 0.6), ("b", 0.6 * (ratio if day >= 0 else 1))):
            hits = rng.binomial(people, rate + noise * rng.normal())
            at = str(PLANTED + datetime.timedelta(day))
            rows += [(at, group, 1, hits), (at, group, 0, people - hits)]
    table = pd.DataFrame(rows, columns=["day", "g", "ok", "n"])
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor(policy({"criterion": "four_fifths"}), f"{folder}/s.db", today=PLANTED)
        alerts = monitor.add(table, time="day", period="day").alerts
    found = []
    for alert in alerts:
        if "probably since" in alert.text:
            ends = re.search(r"any time from (\S+) to (\S+)\.", alert.text)
            names = [alert.since, *(ends.groups() if ends else [alert.since] * 2)]
            found.append([(datetime.date.fromisoformat(name) - PLANTED).days for name in names])
    return found
