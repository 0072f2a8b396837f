"""Whether adding a batch stays cheap: `python benchmarks/monitor_speed.py`."""

import itertools
import time

import numpy as np
from audit_speed import GROUPS, frame
from simulations.gate_errors import POLICY, counted
from timing import best, header, row, scratch

import evenhand

if __name__ == "__main__":
    header("Job", "Time", "Against", "Ratio")
    with scratch() as folder:
        monitor, rng, times = evenhand.Monitor(POLICY, f"{folder}/long.db"), np.random.default_rng(0), []
        for batch in range(3005):
            data = counted(rng.binomial([2000, 500], [0.6, 0.55]), [2000, 500])
            start = time.perf_counter()
            monitor.add(data, f"batch {batch}")
            times.append(time.perf_counter() - start)
        early, late = (float(np.median(times[at - 5 : at + 5])) for at in (30, 3000))
        row("Adding the 3,000th batch, against the 30th", late, early, f"{late / early:.2f}x")
        row("The dashboard's data for 3,000 batches", best(monitor.report), "", "")
        columns = {"groups": list(GROUPS), "decision": "score", "label": "label_value", "favorable": "positive"}
        monitor = evenhand.Monitor(POLICY.model_dump(exclude_defaults=True) | {"data": columns}, f"{folder}/large.db")
        data, names = frame(10**7, "str"), itertools.count()
        added, audited = (
            best(lambda: monitor.add(data, f"batch {next(names)}")),
            best(lambda: evenhand.audit(data, **columns).to_dict()),
        )
        row("Adding 10M rows, against auditing them", added, audited, f"{added / audited:.2f}x")
