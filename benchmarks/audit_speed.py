"""An audit of 60 intersections from a pandas frame, beside its peers: `python benchmarks/audit_speed.py`."""

import os
import sys

import numpy as np
import pandas as pd
from timing import EVENHAND, best, header, in_peer, process, row

GROUPS = {"race": 5, "age band": 4, "region": 3}


def frame(rows, dtype=object):
    rng = np.random.default_rng(0)
    names = {name: np.array([f"{name} value {i}" for i in range(k)], dtype=object) for name, k in GROUPS.items()}
    text = {name: pd.Series(values[rng.integers(0, len(values), rows)], dtype=dtype) for name, values in names.items()}
    label = (rng.random(rows) < 0.4).astype(int)
    return pd.DataFrame(text | {"score": (rng.random(rows) < 0.25 + 0.4 * label).astype(int), "label_value": label})


def aequitas(rows):
    """Its rates and disparities for the 60 intersections, which it needs as one column. It has no intervals."""
    from aequitas.bias import Bias
    from aequitas.group import Group

    data = frame(rows)

    def job():
        joined = data[["score", "label_value"]].assign(group=data["race"] + data["age band"] + data["region"])
        Bias().get_disparity_major_group(Group().get_crosstabs(joined)[0], joined)

    return best(job)


def main():
    from fairlearn import metrics

    import evenhand

    def ours(data):
        return evenhand.audit(data, list(GROUPS), decision="score", label="label_value")

    def fairlearn(data):
        rates = {
            name: getattr(metrics, name) for name in ("selection_rate", "true_positive_rate", "false_positive_rate")
        }
        found = metrics.MetricFrame(
            metrics=rates, y_true=data.label_value, y_pred=data.score, sensitive_features=data[list(GROUPS)]
        )
        return found.difference()

    header("Rows", "Text as", "Evenhand", "With findings and JSON", "Aequitas", "Lead", "Fairlearn", "Bare group-by")
    for rows in (10_000, 1_000_000, 10_000_000):
        peer = in_peer("aequitas", __file__, rows)
        for dtype in ("object", "str"):
            data = frame(rows, dtype)
            time = best(lambda data=data: ours(data))
            slow = best(lambda data=data: fairlearn(data)) if rows <= 1_000_000 and dtype == "object" else ""
            floor = best(lambda data=data: data.groupby(list(data)).size())
            row(
                f"{rows:,}",
                dtype,
                time,
                best(lambda data=data: ours(data).to_dict()),
                peer,
                f"{peer / time:.1f}x",
                slow,
                floor,
            )
    if folder := os.environ.get("EVENHAND_DATA"):
        columns = "--group race --group sex --score decile_score --threshold 5 --label two_year_recid"
        print()
        header("Whole process", "Time")
        row(
            "`evenhand audit` on COMPAS with `--json`",
            process([EVENHAND, "audit", f"{folder}/compas.csv.gz", *columns.split(), "--json", "-"], 5)[0],
        )
        row("`import fairlearn.metrics`", process([sys.executable, "-c", "import fairlearn.metrics"], 5)[0])


if __name__ == "__main__":
    print(aequitas(int(sys.argv[1]))) if sys.argv[1:] else main()
