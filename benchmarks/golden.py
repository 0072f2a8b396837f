"""Check that a change leaves every command's output as it was.

    python benchmarks/golden.py save FOLDER     before the change
    python benchmarks/golden.py check FOLDER    after it

Each command's JSON, terminal text and page are compared. Names after the folder pick the cases that start so.
"""

import contextlib
import io
import json
import math
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from evenhand.cli import main
from evenhand.demo import SCORES
from evenhand.mitigate import compare

SCORED = '--score score --threshold 0.5 --label income --positive "income=>50K"'
FEATURES = "--feature age --feature education_num --feature hours_per_week --feature relationship"
FEED = "log.csv --k 3 --items items.csv --item-group label"
COMMANDS = {
    "demo": "demo",
    "audit": f"audit adult.csv --group sex --group race {SCORED} --favorable positive --reference race=White",
    "audit-plain": "audit adult.csv --group sex --group gaps --decision old",
    "audit-strata": f"audit adult.csv --group sex {SCORED} --control relationship --weight weight",
    "audit-scores": "audit adult.csv --group race --score hours_per_week --label rich --exclude race=Other",
    "audit-partial": "audit adult.csv --group sex --decision old --score score --label seen --favorable negative",
    "audit-own": f"audit adult.csv --group sex {SCORED} --metric matthews_corrcoef",
    "audit-regression": "audit adult.csv --group sex --score age --label hours_per_week --task regression",
    "audit-classes": "audit adult.csv --group sex --decision guess --label band --task multiclass --weight weight",
    "tally": f"tally adult.csv --group sex {SCORED} --where age=20..60",
    "scan": f"scan adult.csv {FEATURES} {SCORED}",
    "proxies": f"proxies adult.csv --group sex {FEATURES} {SCORED}",
    "individual": f"individual adult.csv --group sex {FEATURES} {SCORED} --lipschitz 1 --id id",
    "individual-plain": "individual adult.csv --feature age --score score",
    "counterfactual": "counterfactual adult.csv --group sex --graph 'sex -> hours_per_week' --model own:rule "
    "--feature education_num --feature hours_per_week",
    "compare": f"compare adult.csv --group sex --label rich --model own:learner {FEATURES} --top 0.25 "
    "--favorable positive --tolerance 0.1",
    "sample-size": "sample-size 0.5 0.4",
    "sample-size-limit": "sample-size 0.5 0.475 --min-ratio 0.8 --groups 4",
    "impact": "impact adult.csv --group sex --control band --decision old --favorable positive --sex sex --race race",
    "impact-scores": "impact adult.csv --sex sex --race race --score score --favorable positive --min-share 0.02",
    "impact-probabilities": "impact adult.csv --probability chance --decision old --favorable positive",
    "gate": "gate adult.csv --policy policy.toml --incumbent old",
    "gate-rows": "gate adult.csv --policy rows.toml",
    "gate-ranking": "gate log.csv --policy feed.toml",
    "explain": f"explain early.csv late.csv --group sex {SCORED} --segment band --feature age --weight weight",
    "explain-plain": "explain early.csv late.csv --group race --decision old --favorable positive",
    "monitor-add": "monitor add history.csv --time day --period week --policy watch.toml --store watch.db",
    "monitor-acknowledge": "monitor acknowledge 1 --note seen --policy watch.toml --store watch.db",
    "monitor-status": "monitor status --policy watch.toml --store watch.db",
    "monitor-report": "monitor report --policy watch.toml --store watch.db",
    "monitor-explain": "explain 2025-W01..2025-W10 2025-W11..2025-W20 --policy watch.toml --store watch.db",
    "monitor-remove": "monitor remove 2025-W03 --policy watch.toml --store watch.db",
    "monitor-scores": "monitor add adult.csv --batch 2025-01 --policy policy.toml --store scores.db",
    "monitor-ranking": "monitor add log.csv --batch 2025-01 --policy feed.toml --store feed.db",
    "ranking": f"ranking audit {FEED} --creator creator --merit merit --user-group country --relevant liked",
    "ranking-rerank": f"ranking rerank {FEED} --user-group country --floor independent=0.45 --out lists.csv",
    "report": "report comparison.json sample.json",
    "review": "review packet adult.csv --policy policy.toml --include comparison.json",
    "review-ranking": "review packet log.csv --policy feed.toml",
}
FILES = {
    "own.py": "from sklearn.ensemble import HistGradientBoostingClassifier\n"
    "learner = HistGradientBoostingClassifier(max_iter=20)\n"
    'def rule(people):\n    return people["education_num"] + people["hours_per_week"] / 5 > 20\n',
    "policy.toml": """
format = 1
model = { name = "income", files = ["own.py"], owner = "Risk" }
limit = [
    { criterion = "four_fifths" },
    { criterion = "equalized_odds", max_difference = 0.1, by = [["sex"], ["sex", "race"]], binding = false },
    { criterion = "predictive_parity", max_difference = 0.1, name = "precision" },
    { criterion = "calibration", max_difference = 0.05 },
    { criterion = "conditional_parity", max_difference = 0.2 },
    { criterion = "theil_index", max_value = 0.3 },
    { criterion = "differential_fairness", max_value = 2.0 },
]
waiver = [{ limit = "precision", reason = "A trial", expires = 2100-01-01 }]
given_up = [{ criterion = "sufficiency", reason = "Base rates differ" }]
gate = { min_group_size = 20 }
review = { required = true, roles = ["legal", "ethics"] }
[data]
groups = ["sex", "race"]
score = "score"
threshold = 0.5
label = "rich"
control = "band"
favorable = "positive"
""",
    "rows.toml": """
format = 1
model = { name = "income" }
data = { groups = "sex", decision = "old", favorable = "positive", features = ["age", "hours_per_week"] }
limit = [{ criterion = "individual_fairness", min_value = 0.8 }, { criterion = "proxy_strength", max_value = 0.5 }]
""",
    "watch.toml": """
format = 1
model = { name = "credit", version = "7" }
data = { groups = ["sex"], decision = "approved", label = "repaid", favorable = "positive" }
limit = [{ criterion = "demographic_parity", min_ratio = 0.8 }, { criterion = "equalized_odds", max_difference = 0.1 }]
monitor = { segments = ["channel"] }
""",
    "feed.toml": """
format = 1
model = { name = "feed" }
ranking = { k = 3, items = "items.csv", item_groups = ["label"], user_groups = ["country"], relevant = "liked" }
limit = [{ criterion = "exposure_ratio", min_value = 0.8 }, { criterion = "ndcg", max_difference = 0.05 }]
""",
}


def write_people(rng):
    adult = pd.read_csv(SCORES).head(6000)
    adult["rich"] = (adult.income == ">50K").astype(int)
    adult["old"] = (adult.score + rng.normal(0, 0.1, len(adult)) > 0.4).astype(int)
    adult["seen"] = adult.rich.where(adult.old == 1)
    adult["weight"] = rng.integers(1, 9, len(adult))
    adult["band"] = pd.cut(adult.age, [0, 30, 50, 200], labels=["young", "middle", "old"])
    adult["guess"] = adult.band.where(rng.random(len(adult)) < 0.8, "middle")
    adult["gaps"] = adult.band.where(rng.random(len(adult)) < 0.9)
    adult["chance"] = rng.beta(1 + 3 * (adult.sex == "Female"), 2).round(3)
    adult.to_csv("adult.csv", index_label="id")
    adult[:3000].to_csv("early.csv", index=False)
    adult[3000:].query("age > 30 or sex == 'Male'").to_csv("late.csv", index=False)
    features = adult[["age", "education_num", "hours_per_week"]]
    tried = compare(LogisticRegression(), features, adult.rich, adult.sex, favorable="positive", drop=["age"])
    tried.to_json("comparison.json")


def write_history(rng):
    week = np.repeat(np.arange(20), 1500)
    sex = rng.choice(["women", "men"], len(week)).astype(object)
    sex[(week == 15) & (rng.random(len(week)) < 0.1)] = "other"
    sex[(week == 19) & (rng.random(len(week)) < 0.3)] = None
    repaid = rng.random(len(week)) < np.where((sex == "women") & (week >= 10), 0.35, 0.6)
    history = {
        "day": np.datetime64("2025-01-01") + 7 * week,
        "sex": sex,
        "channel": rng.choice(["branch", "online"], len(week)),
        "repaid": repaid,
        "approved": rng.random(len(week)) < np.where(repaid, 0.9, 0.1),
    }
    pd.DataFrame(history).to_csv("history.csv", index=False)


def write_log(rng):
    item = np.arange(40)
    label = np.where(item < 15, "major", "independent")
    catalogue = {"item": item, "label": label, "creator": item // 4, "merit": 1 + item % 3}
    pd.DataFrame(catalogue).to_csv("items.csv", index=False)
    user = np.repeat(np.arange(600), 6)
    shown = np.argsort(rng.random((600, 40)) + 0.01 * item, axis=1)[:, :6].ravel()
    log = {
        "user": user,
        "item": shown,
        "rank": np.tile(np.arange(1, 7), 600),
        "score": (rng.random(len(user)) + 0.3 * (shown < 15)).round(4),
        "country": np.where(user % 3, "fr", "de"),
        "liked": (rng.random(len(user)) < np.where(user % 3, 0.4, 0.2)).astype(int),
    }
    pd.DataFrame(log).to_csv("log.csv", index=False)


def run(command):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            main(shlex.split(command))
        except SystemExit as end:
            return end.code or 0, printed.getvalue()


def outputs(names):
    """Each chosen case's exit status, text, JSON and page."""
    rng = np.random.default_rng(0)
    for name, text in FILES.items():
        Path(name).write_text(text)
    write_people(rng)
    write_history(rng)
    write_log(rng)
    run("sample-size 0.3 0.2 --json sample.json")
    run("review record adult.csv --policy policy.toml --role legal --by Counsel --decision conditions --note Yearly")
    for name, command in COMMANDS.items():
        if name.startswith(tuple(names) or ""):
            page = "" if name == "tally" else "--html out.html"
            Path("out.html").write_text("")
            status, text = run(f"{command} --json out.json {page}")
            if status in (2, 4):
                yield name, {"status": status, "text": text}
                continue
            html = re.sub(r"<svg.*?</svg>", "", Path("out.html").read_text(), flags=re.S)
            result = json.loads(Path("out.json").read_text())
            yield name, {"status": status, "json": result, "text": text.splitlines(), "page": html.splitlines()}


def differences(before, after, path):
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() ^ after.keys():
            yield f"{path}.{key} is {'new' if key in after else 'gone'}"
        for key in before.keys() & after.keys():
            yield from differences(before[key], after[key], f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list):
        if len(before) != len(after):
            yield f"{path} had {len(before)} items, and has {len(after)}"
        for i, (old, new) in enumerate(zip(before, after, strict=False)):
            yield from differences(old, new, f"{path}[{i}]")
    elif isinstance(before, float) and isinstance(after, int | float):
        if not math.isclose(before, after, rel_tol=1e-9, abs_tol=1e-12):
            yield f"{path} was {before}, and is {after}"
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield f"{path} was {before!r:.200}, and is {after!r:.200}"


if __name__ == "__main__":
    os.environ["SOURCE_DATE_EPOCH"] = "0"  # Results record the day on which they were made.
    action, folder, names = sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3:]
    folder.mkdir(exist_ok=True)
    changed = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, output in outputs(names):
            if action == "save":
                (folder / f"{name}.json").write_text(json.dumps(output))
                print(name, output["text"] if "json" not in output else "saved")
                continue
            saved = json.loads((folder / f"{name}.json").read_text())
            if "json" not in output:
                print(name, output["text"][-600:])
                changed += 1
                continue
            for one in (saved, output):  # The table of settings may be in any order.
                one["page"].sort()
            found = list(differences(saved, output, name))
            changed += bool(found)
            print(*found[:8] or [f"{name} is the same"], sep="\n")
    sys.exit(bool(changed))
