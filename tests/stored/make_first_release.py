"""Make the files in first_release/. Only commit 1697ba6 may run this: put its `src` in PYTHONPATH.

`answers.json` holds what that commit itself read from each file.
"""

import contextlib
import datetime
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import evenhand
from evenhand.cli import main
from evenhand.mitigate import ThresholdRule
from evenhand.ranking import Reranker

TODAY = datetime.date(2026, 4, 1)
POLICY = """format = 1

[model]
name = "credit"
version = "7"
owner = "Retail credit risk"
files = ["rule.json"]

[data]
groups = ["sex", "age"]
bins = { age = [40] }
decision = "approved"
label = "repaid"
positive = { repaid = "paid" }
favorable = "positive"

[[limit]]
criterion = "four_fifths"
min_ratio = 0.8
rationale = "Our screen for adverse impact."

[[limit]]
criterion = "equalized_odds"
max_difference = 0.1
binding = false

[[given_up]]
criterion = "calibration"
reason = "Each group has its own threshold."

[review]
required = true
roles = ["legal"]

[monitor]
segments = ["channel"]
"""


def people(size, rng):
    woman = rng.random(size) < 0.5
    score = rng.beta(np.where(woman, 2, 4), 3).round(2)
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "day": np.datetime64("2026-03-02") + 7 * rng.integers(0, 5, size),
            "sex": np.where(woman, "women", "men"),
            "age": rng.integers(20, 70, size),
            "channel": rng.choice(["branch", "online"], size),
            "weight": rng.integers(1, 4, size),
            "score": score,
            "approved": (score >= 0.5).astype(int),
            "repaid": np.where(rng.random(size) < score, "paid", "default"),
        }
    )


def store_files():
    rows = people(1200, np.random.default_rng(0))
    rows.to_csv("people.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})
    Path("policy.toml").write_text(POLICY)
    labelled = {"label": "repaid", "positive": {"repaid": "paid"}, "weight": "weight"}
    evenhand.tally("people.csv.gz", "sex", score="score", threshold=0.5, **labelled).save("tally.json")
    fit = "--group sex --score score --label repaid --positive repaid=paid --favorable positive --tolerance 0.2 --id id"
    with contextlib.suppress(SystemExit):
        main(["mitigate", "people.csv.gz", *fit.split(), "--out", "rule.json"])
    evenhand.record_review("people.csv.gz", "policy.toml", role="legal", by="Counsel", note="Seen.", today=TODAY)

    monitor = evenhand.Monitor("policy.toml", "store.db", today=TODAY)
    status = monitor.add(people(50_000, np.random.default_rng(1)), time="day", period="week")
    monitor.acknowledge(status.alerts[0]["id"], "Retraining")

    reranker = Reranker(["major", "independent"], k=2, floors={"independent": 0.4})
    serve(reranker)
    reranker.save("reranker.json")
    return rows


def serve(reranker):
    return [list(map(int, reranker.rank([0.9, 0.8, 0.7], ["major", "major", "independent"]))) for _ in range(50)]


if __name__ == "__main__":
    os.chdir(Path(__file__).with_name("first_release"))
    rows = store_files()
    evenhand.audit(evenhand.Tally.load("tally.json")).to_json("audit.json")
    decided = ThresholdRule.load("rule.json").decide(rows.score, rows.sex, ids=rows.id)
    answers = {
        "decisions": "".join(str(int(decision)) for decision in decided),
        "gate": evenhand.gate("people.csv.gz", "policy.toml", today=TODAY).to_dict(),
        "monitor": evenhand.Monitor("policy.toml", "store.db", today=TODAY).report().to_dict(),
        "next_lists": serve(Reranker.load("reranker.json")),
    }
    Path("answers.json").write_text(json.dumps(answers))
