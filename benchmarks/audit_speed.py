"""Audits beside their peers and floors: `python benchmarks/audit_speed.py [TABLE ...]`.

The tables are `peers`, `small`, `own`, `groups` and `start`. With `EVENHAND_BASELINE`, the `src` folder of another
version, the last three time that version too.
"""

import atexit
import compileall
import functools
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
from timing import best, header, in_peer, process, row, scratch, shown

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


def ours(data, groups=tuple(GROUPS), **options):
    import evenhand

    return evenhand.audit(data, list(groups), decision="score", label="label_value", **options)


def fairlearn(data):
    from fairlearn import metrics

    rates = {name: getattr(metrics, name) for name in ("selection_rate", "true_positive_rate", "false_positive_rate")}
    found = metrics.MetricFrame(
        metrics=rates, y_true=data.label_value, y_pred=data.score, sensitive_features=data[list(GROUPS)]
    )
    return found.difference()


def peers():
    """60 intersections from a pandas frame."""
    ours(frame(1000)).to_dict()  # Its imports are not timed.
    header("Rows", "Text as", "Evenhand", "With findings and JSON", "Aequitas", "Lead", "Fairlearn", "Bare group-by")
    for rows in (10_000, 1_000_000, 10_000_000):
        peer = in_peer("aequitas", __file__, "aequitas", rows)
        for dtype in ("object", "str"):
            data = frame(rows, dtype)
            time = best(lambda data=data: ours(data), 1)
            whole = best(lambda data=data: ours(data).to_dict(), 1)
            slow = best(lambda data=data: fairlearn(data), 1) if rows <= 1_000_000 and dtype == "object" else ""
            floor = best(lambda data=data: data.groupby(list(data)).size(), 1)
            row(f"{rows:,}", dtype, time, whole, peer, f"{peer / time:.1f}x", slow, floor)


def small():
    """The same on 10,000 rows, by how much of the result is read."""
    data = frame(10_000)
    ours(data).to_json()  # Its imports are not timed.
    peer = in_peer("aequitas", __file__, "aequitas", len(data))
    jobs = {
        "With findings": lambda: ours(data).findings,
        "With findings and `to_dict()`": lambda: ours(data).to_dict(),
        "With findings and `to_json()`": lambda: ours(data).to_json(),
    }
    header("10,000 rows", "Evenhand", "Aequitas", "Lead")
    for name, job in jobs.items():
        time = best(job)
        row(name, time, peer, f"{peer / time:.2f}x")


def own_metric(name):
    """An audit of five groups with one function of `sklearn.metrics`."""
    data = frame(10_000)
    ours(data, ["race"], metrics=name)  # Its imports are not timed.
    return best(lambda: ours(data, ["race"], metrics=name))


def own():
    """Its floor is one call for each group and one for everyone, which gives no intervals."""
    from sklearn.metrics import matthews_corrcoef

    data = frame(10_000)
    parts = [data, *(part for _, part in data.groupby("race"))]
    floor = best(lambda: [matthews_corrcoef(part.label_value, part.score) for part in parts])
    header("An own metric on 10,000 rows", "Time", "Values alone")
    for version, python in versions().items():
        printed = subprocess.check_output([*python, __file__, "own_metric", "matthews_corrcoef"], text=True)
        row(version, float(printed), floor)


def groups():
    """Whole processes, which print the report and write 160 MB of JSON."""
    rng = np.random.default_rng(0)
    rows = 1_000_000
    data = pd.DataFrame({"area": [f"area {code}" for code in rng.integers(0, 100_000, rows)]})
    data = data.assign(approved=(rng.random(rows) < 0.4).astype(int), repaid=(rng.random(rows) < 0.6).astype(int))
    header("100,000 groups in 1,000,000 rows", "Time", "Peak memory")
    with scratch() as folder:
        data.to_parquet(path := f"{folder}/areas.parquet")
        flags = ["--group", "area", "--decision", "approved", "--label", "repaid", "--json", f"{folder}/audit.json"]
        for version, python in versions().items():
            time, memory = process([*python, "-m", "evenhand", "audit", path, *flags], 1)
            row(version, time, f"{memory:.0f} MB")


def start():
    """Whole processes that are mostly imports."""
    with scratch() as folder:
        frame(1000).to_csv(path := f"{folder}/small.csv", index=False)
        audit = ["-m", "evenhand", "audit", path, "--group", "race", "--decision", "score", "--label", "label_value"]
        commands = {
            "`import evenhand`": ["-c", "import evenhand"],
            "`evenhand audit` on 1,000 rows": audit,
            "The same with `--json`": [*audit, "--json", f"{folder}/audit.json"],
        }
        if data := os.environ.get("EVENHAND_DATA"):
            flags = "--group race --group sex --score decile_score --threshold 5 --label two_year_recid --json -"
            commands["On COMPAS with `--json`"] = ["-m", "evenhand", "audit", f"{data}/compas.csv.gz", *flags.split()]
        header("Whole process", *versions())
        for name, command in commands.items():
            row(name, *(process([*python, *command])[0] for python in versions().values()))
    print("\n`import fairlearn.metrics`:", shown(process([sys.executable, "-c", "import fairlearn.metrics"], 2)[0]))


@functools.cache
def versions():
    """The command that starts Python with this Evenhand, and with the baseline if there is one."""
    found = {"Evenhand": [sys.executable]}
    if source := os.environ.get("EVENHAND_BASELINE"):
        # A compiled copy, so that it does not pay for compiling each time where its folder cannot be written.
        folder = scratch()
        atexit.register(folder.cleanup)
        copy = shutil.copytree(source, f"{folder.name}/src")
        compileall.compile_dir(copy, quiet=1)
        found["Baseline"] = ["env", f"PYTHONPATH={copy}", sys.executable]
    return found


TABLES = {table.__name__: table for table in (peers, small, own, groups, start)}

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["aequitas", rows]:
            print(aequitas(int(rows)))
        case ["own_metric", name]:
            print(own_metric(name))
        case names:
            for name in names or TABLES:
                TABLES[name]()
                print()
