"""Whether the monitor stays quick: `python benchmarks/monitor_speed.py [replay] [late] [growth] [large]`."""

import itertools
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from audit_speed import GROUPS, frame
from simulations.gate_errors import POLICY, counted
from timing import PEERS, best, header, in_peer, row, scratch

import evenhand

DAILY = {
    "format": 1,
    "model": {"name": "credit"},
    "data": {"groups": "group", "decision": "decision", "label": "label", "favorable": "positive"},
    "limit": [{"criterion": "equalized_odds", "max_difference": 0.1}],
}
"""The true and false positive rates, which are what NannyML is asked for."""
BY_DAY = {"time": "time", "period": "day"}


def history(rows, days):
    """Decisions on four groups, from 1 January 2027."""
    rng = np.random.default_rng(0)
    label = rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2027-01-01") + pd.to_timedelta(np.sort(rng.integers(days * 86_400, size=rows)), "s"),
            "group": rng.choice(list("abcd"), rows, p=[0.55, 0.2, 0.15, 0.1]),
            "label": label.astype(int),
            "decision": (rng.random(rows) < np.where(label, 0.8, 0.3)).astype(int),
        }
    )


def replay(folder):
    year, stores = history(10**6, 365), itertools.count()
    ours = best(lambda: evenhand.Monitor(DAILY, folder / f"year{next(stores)}.db").add(year, **BY_DAY))
    job = "Replaying a year of 1M rows into a new store, against NannyML"
    if not (PEERS / "nannyml").exists():
        row(job, ours, "run `make peers`", "")
        return
    year.to_parquet(folder / "year.parquet")
    theirs = in_peer("nannyml", Path(__file__).with_name("monitor_peer.py"), folder / "year.parquet")
    # The two must have done the same work: the last day's widest gap is at least that in NannyML's recalls.
    last_day = [recalls[-1] for recalls in theirs["recalls"].values()]
    gap = evenhand.Monitor(DAILY, folder / "year0.db").status().limits[0].estimate.value
    assert {len(recalls) for recalls in theirs["recalls"].values()} == {365}
    assert gap >= max(last_day) - min(last_day) - 1e-9
    row(job, ours, theirs["seconds"], f"{theirs['seconds'] / ours:.1f}x as fast")


def late(folder):
    decade = history(3650 * 1000, 3650)
    is_late = decade["time"].dt.normalize() == "2027-01-10"
    evenhand.Monitor(DAILY, folder / "decade.db").add(decade[~is_late], **BY_DAY)
    day, times = decade[is_late], []
    for _ in range(3):
        monitor = evenhand.Monitor(DAILY, shutil.copy(folder / "decade.db", folder / "late.db"))
        times.append(best(lambda monitor=monitor: monitor.add(day, **BY_DAY), most=1))
    row("The tenth day, arriving after ten years of days", min(times), "", "")


def growth(folder):
    monitor, rng, times = evenhand.Monitor(POLICY, folder / "long.db"), np.random.default_rng(0), []
    for batch in range(3005):
        data = counted(rng.binomial([2000, 500], [0.6, 0.55]), [2000, 500])
        start = time.perf_counter()
        monitor.add(data, f"batch {batch}")
        times.append(time.perf_counter() - start)
    early, latest = (float(np.median(times[at - 5 : at + 5])) for at in (30, 3000))
    row("Adding the 3,000th batch, against the 30th", latest, early, f"{latest / early:.2f}x")
    row("The dashboard's data for 3,000 batches", best(monitor.report), "", "")


def large(folder):
    columns = {"groups": list(GROUPS), "decision": "score", "label": "label_value", "favorable": "positive"}
    monitor = evenhand.Monitor(POLICY.model_dump(exclude_defaults=True) | {"data": columns}, folder / "large.db")
    data, names = frame(10**7, "str"), itertools.count()
    added = best(lambda: monitor.add(data, f"batch {next(names)}"))
    audited = best(lambda: evenhand.audit(data, **columns).to_dict())
    row("Adding 10M rows, against auditing them", added, audited, f"{added / audited:.2f}x")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (replay, late, growth, large)}
    header("Job", "Time", "Against", "Ratio")
    with scratch() as folder:
        for name in sys.argv[1:] or jobs:
            jobs[name](Path(folder))
