"""NannyML's side of `monitor_speed.py`, which runs it in NannyML's own environment: each group's rates, day by day."""

import json
import os
import sys
import time

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # Otherwise it tries to send usage data.

import nannyml
import pandas as pd

if __name__ == "__main__":
    year = pd.read_parquet(sys.argv[1])
    start, start_cpu = time.perf_counter(), time.process_time()
    recalls = {}
    for group, rows in year.groupby("group"):
        rows = rows.reset_index(drop=True)
        calculator = nannyml.PerformanceCalculator(
            metrics=["recall", "specificity"],
            y_true="label",
            y_pred="decision",
            y_pred_proba="decision",  # It must be named, and these two metrics do not read it.
            problem_type="classification_binary",
            timestamp_column_name="time",
            chunk_period="D",
        )
        calculator.fit(rows[rows["time"] < "2027-01-31"])
        days = calculator.calculate(rows).filter(period="analysis").to_df()
        recalls[group] = days["recall", "value"].tolist()
    print(
        json.dumps({"seconds": time.perf_counter() - start, "cpu": time.process_time() - start_cpu, "recalls": recalls})
    )
