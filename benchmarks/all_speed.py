"""Each function and command beside a peer or a floor: `python benchmarks/all_speed.py [job ...]`.

The table has 200 columns, skewed groups and labels of 60 characters. The jobs in `review_speed.py` have their own.
"""

import contextlib
import functools
import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import review_speed
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from timing import EVENHAND, counted, headed, process, quickly, row, scratch

import evenhand
from evenhand import metrics, mitigate, ranking

SMALL, MEDIUM, LARGE = 1000, 10**6, 10**7
TEXT = {"race": 6, "sex": 2, "region": 12}
NUMBERS = ["x0", "x1", "x2", "x3"]
FEATURES = [*NUMBERS, "region"]
GROUPS = "--group race --group sex"
FLAGS = " ".join(f"--feature {name}" for name in FEATURES)
POLICY = """format = 1
[model]
name = "timed"
files = ["m.py"]
[data]
groups = ["race", "sex"]
decision = "d"
label = "y"
favorable = "positive"
[[limit]]
criterion = "demographic_parity"
min_ratio = 0.8
[review]
roles = ["legal"]
"""
EDGES = ["sex -> x0 -> x1"]


def table(rows):
    rng, columns = np.random.default_rng(1), {}
    for name, levels in TEXT.items():
        shares = 1 / np.arange(1, levels + 1) ** 1.5
        names = [f"{name} {i}, as the application form words it".ljust(60, ".") for i in range(levels)]
        columns[name] = pd.Categorical.from_codes(rng.choice(levels, rows, p=shares / shares.sum()), names)
    columns |= {name: rng.normal(size=rows) for name in NUMBERS}
    columns["x0"] -= 0.4 * columns["sex"].codes
    p = 1 / (1 + np.exp(-columns["x0"] - columns["x1"]))
    columns |= {"p": p, "d": (p > 0.5).astype(int), "y": (rng.random(rows) < p).astype(int)}
    columns |= {"user": np.arange(rows) // 20, "rank": np.arange(rows) % 20 + 1}
    columns["item"] = (columns["user"] * 7 + columns["rank"]) % 500
    filler = rng.integers(0, 2, rows, dtype=np.int8)
    return pd.DataFrame(columns | {f"other {i}": filler for i in range(200 - len(columns))}, copy=False)


def rule(people):
    """The model of the counterfactual audit."""
    return people.x0 + people.x1


def table_jobs():
    """Each job's largest size, its call, its command and its floor."""
    groups, names = {"groups": ["race", "sex"]}, itertools.count()
    decided, scored = groups | {"decision": "d", "label": "y"}, groups | {"score": "p", "threshold": 0.5, "label": "y"}
    flags, count = f"{GROUPS} --decision d --label y", counted("race", "sex", "d", "y")
    signed = {"role": "legal", "by": "Counsel", "decision": "dissent", "note": "Timed."}
    return {
        "audit": (LARGE, lambda t: evenhand.audit(t, **decided), f"audit {{}} {flags}", count),
        "audit of scores": (
            LARGE,
            lambda t: evenhand.audit(t, **scored),
            f"audit {{}} {GROUPS} --score p --threshold 0.5 --label y",
            ("pandas group-by with sums", lambda t: t.groupby(["race", "sex", "y", (t.p * 100).astype(int)]).p.sum()),
        ),
        "tally": (LARGE, lambda t: evenhand.tally(t, **decided), f"tally {{}} {flags} --out t.json", count),
        "impact": (
            LARGE,
            lambda t: evenhand.impact(t, **groups, decision="d", favorable="positive"),
            f"impact {{}} {GROUPS} --decision d --favorable positive",
            count,
        ),
        "gate": (LARGE, lambda t: evenhand.gate(t, "p.toml"), "gate {} --policy p.toml", count),
        "review": (MEDIUM, lambda t: evenhand.review(t, "p.toml"), "review packet {} --policy p.toml", count),
        "record_review": (
            MEDIUM,
            lambda t: evenhand.record_review(t, "p.toml", **signed),
            "review record {} --policy p.toml --role legal --by Counsel --decision dissent --note Timed.",
            count,
        ),
        "Monitor.add": (
            LARGE,
            lambda t: evenhand.Monitor("p.toml", f"{next(names)}.db").add(t, "first"),
            "monitor add {} --policy p.toml --store one.db --batch first --replace",
            count,
        ),
        "explain_change": (
            LARGE,
            lambda t: evenhand.explain_change(t, t, "sex", decision="d", favorable="positive", segments="region"),
            "explain {0} {0} --group sex --decision d --favorable positive --segment region",
            ("two group-bys", lambda t: [t.groupby(["sex", "region", "d"]).size() for _ in range(2)]),
        ),
        "scan": (
            MEDIUM,
            lambda t: evenhand.scan(t, FEATURES, decision="d", label="y"),
            f"scan {{}} {FLAGS} --decision d --label y",
            ("sorting the numbers", lambda t: [np.argsort(t[name].to_numpy()) for name in NUMBERS]),
        ),
        "proxies": (
            MEDIUM,
            lambda t: evenhand.proxies(t, "sex", FEATURES, decision="d"),
            f"proxies {{}} {FLAGS} --group sex --decision d",
            ("one boosted model", lambda t: HistGradientBoostingClassifier().fit(t[NUMBERS], t.y)),
        ),
        "individual": (
            MEDIUM,
            lambda t: evenhand.individual(t, FEATURES, groups="sex", decision="d"),
            f"individual {{}} {FLAGS} --group sex --decision d",
            ("a k-d tree's neighbours", lambda t: KDTree(t[NUMBERS]).query(t[NUMBERS], 6, workers=-1)),
        ),
        "counterfactual": (
            MEDIUM,
            lambda t: evenhand.counterfactual(t, "sex", graph=EDGES, model=rule, features=NUMBERS),
            "counterfactual {} --group sex --graph g.toml --model m:rule --feature x0 --feature x1",
            ("one linear fit", lambda t: LinearRegression().fit(t[NUMBERS], t.p)),
        ),
        "ranking.audit": (
            LARGE,
            lambda t: ranking.audit(t, k=10, items="items.csv", item_groups="maker"),
            "ranking audit {} --k 10 --items items.csv --item-group maker",
            ("group-bys per user and item", lambda t: [t.groupby(k)["rank"].sum() for k in ("user", "item")]),
        ),
    }


def file_commands():
    """Commands whose Python form takes arrays, or that have none."""
    return {
        "init": (
            f"init {{}} --name timed {GROUPS} --decision d --favorable positive --harm adverse-impact --out "
            f"{{rows}}.toml"
        ),
        "mitigate": "mitigate {} --group sex --score p --label y --no-certify --out rule.json",
        "apply": "apply {} --rule rule.json --out decided.csv",
        "ranking rerank": (
            "ranking rerank {} --score p --items items.csv --item-group maker --floor new=0.3 --k 5 --out ranked.csv"
        ),
    }


def array_jobs():
    """Each job's largest size, its call, and its peer or floor."""
    from aif360.sklearn.preprocessing import Reweighing
    from fairlearn import adversarial, postprocessing, preprocessing, reductions
    from fairlearn import metrics as theirs

    def metric(name):
        def call(module):
            return lambda t: getattr(module, name)(t.y, t.d, sensitive_features=t.race)

        return MEDIUM, call(metrics), ("Fairlearn", call(theirs))

    def fit(model, label="y"):
        return lambda t: model.fit(t[NUMBERS], t[label], sensitive_features=t.sex)

    def coded(t):
        return t[NUMBERS].assign(sex=pd.factorize(t.sex)[0])

    def mean_gap(truth, predicted):
        return np.mean(truth - predicted)

    learner, plain = LogisticRegression(), {"confidence": None}
    one_fit = ("one fit of the model", lambda t: learner.fit(t[NUMBERS], t.y))
    loss = functools.partial(reductions.BoundedGroupLoss, reductions.SquareLoss(0, 1), upper_bound=0.0052)
    network = {"predictor_model": [64, "relu"], "adversary_model": [8, "relu"], "backend": "torch"}
    return {
        "metrics.demographic_parity_difference": metric("demographic_parity_difference"),
        "metrics.equalized_odds_ratio": metric("equalized_odds_ratio"),
        "metrics.by_group": (
            MEDIUM,
            lambda t: metrics.by_group(mean_gap, t.y, t.p, sensitive_features=t.race),
            (
                "Fairlearn",
                lambda t: theirs.MetricFrame(metrics=mean_gap, y_true=t.y, y_pred=t.p, sensitive_features=t.race),
            ),
        ),
        "reweighing_weights": (
            MEDIUM,
            lambda t: mitigate.reweighing_weights(t.y, t.race),
            ("AIF360", lambda t: Reweighing("race").fit_transform(t[["race", "x0"]].set_index("race"), t.y)),
        ),
        "CorrelationRemover": (
            MEDIUM,
            lambda t: mitigate.CorrelationRemover(groups="sex").fit_transform(t[[*NUMBERS, "sex"]]),
            (
                "Fairlearn",
                lambda t: preprocessing.CorrelationRemover(sensitive_feature_ids=["sex"]).fit_transform(coded(t)),
            ),
        ),
        "QuantileRepair": (
            MEDIUM,
            lambda t: mitigate.QuantileRepair(groups="sex").fit_transform(t[[*NUMBERS, "sex"]]),
            ("pandas ranks by group", lambda t: t.groupby("sex")[NUMBERS].rank()),
        ),
        "CounterfactualResiduals": (
            MEDIUM,
            lambda t: mitigate.CounterfactualResiduals(EDGES, "sex").fit_transform(t[[*NUMBERS, "sex"]]),
            ("one linear fit", lambda t: LinearRegression().fit(coded(t), t.p)),
        ),
        "Reweighing": (MEDIUM, fit(mitigate.Reweighing(learner)), one_fit),
        "GroupCalibration": (MEDIUM, fit(mitigate.GroupCalibration(learner)), one_fit),
        "GroupThresholds": (
            MEDIUM,
            fit(mitigate.GroupThresholds(learner, **plain)),
            ("Fairlearn", fit(postprocessing.ThresholdOptimizer(estimator=learner))),
        ),
        "RejectOption": (MEDIUM, fit(mitigate.RejectOption(learner, favorable="positive", **plain)), one_fit),
        "BlindThresholds": (MEDIUM, fit(mitigate.BlindThresholds(learner, **plain)), one_fit),
        "ExponentiatedGradient": (
            10**5,
            fit(mitigate.ExponentiatedGradient(learner, **plain)),
            (
                "Fairlearn",
                lambda t: fit(
                    reductions.ExponentiatedGradient(learner, reductions.DemographicParity(difference_bound=0.037))
                )(t),
            ),
        ),
        "BoundedGroupLoss": (
            10**4,
            fit(mitigate.BoundedGroupLoss(LinearRegression(), 0.0052, **plain), "p"),
            ("Fairlearn", lambda t: fit(reductions.ExponentiatedGradient(LinearRegression(), loss()), "p")(t)),
        ),
        "AdversarialClassifier": (
            10**5,
            fit(mitigate.AdversarialClassifier(epochs=2)),
            ("Fairlearn", fit(adversarial.AdversarialFairnessClassifier(epochs=2, batch_size=512, **network))),
        ),
        "compare": (10**5, lambda t: mitigate.compare(learner, t[NUMBERS], t.y, t.sex, **plain), one_fit),
    }


@functools.cache
def frames(rows):
    """The table with its text as objects, and as categories. It is also written as Parquet."""
    data = table(rows)
    data.to_parquet(f"{rows}.parquet")
    return data.astype(dict.fromkeys(TEXT, object)), data


def command(line, rows):
    frames(rows)
    words = line.format(f"{rows}.parquet", rows=rows).split()
    return process([EVENHAND, *words], 1, (0, 1, 3))[0]


def main(wanted):
    def chosen(jobs):
        return [(name, job) for name, job in jobs.items() if not wanted or name in wanted]

    reviews = review_speed.table_jobs() | review_speed.other_jobs()
    if not wanted or set(wanted) - set(reviews):  # The peers take seconds to import.
        wide_tables(chosen)
    review_speed.main(chosen)


def wide_tables(chosen):
    pd.DataFrame({"item": range(500), "maker": ["new", *["established"] * 4] * 100}).to_csv("items.csv", index=False)
    Path("p.toml").write_text(POLICY)
    Path("g.toml").write_text(f"edges = {EDGES}")
    Path("m.py").write_text("def rule(people):\n    return people.x0 + people.x1\n")

    heads = "Job", "Rows", "Frame, object", "Frame, categorical", "Parquet", "Command", "Floor", "Its time"
    for name, (largest, call, line, (what, floor)) in headed(chosen(table_jobs()), *heads):
        for rows in dict.fromkeys((SMALL, MEDIUM, largest)):
            times = [quickly(lambda t=t, call=call: call(t)) for t in (*frames(rows), f"{rows}.parquet")]
            row(
                name, f"{rows:,}", *times, command(line, rows), what, quickly(functools.partial(floor, frames(rows)[0]))
            )
    heads = "Job", "Rows", "Frame, object", "Frame, categorical", "Peer or floor", "Its time", "Its time over ours"
    for name, (largest, call, (what, peer)) in headed(chosen(array_jobs()), *heads):
        for rows in (SMALL, largest):
            times = [quickly(functools.partial(call, t)) for t in frames(rows)]
            other = quickly(functools.partial(peer, frames(rows)[0]))
            row(name, f"{rows:,}", *times, what, other, f"{other / times[0]:.2f}x")
    evenhand.audit(frames(SMALL)[0], "race", decision="d").to_json("a.json")
    rowless = {
        "sample-size": "sample-size 0.5 0.4",
        "report": "report a.json --html a.html",
        "monitor report": "monitor report --policy p.toml --store one.db --html a.html",
    }
    for name, line in headed(chosen(file_commands() | rowless), "Command", "1,000 rows", "1,000,000 rows"):
        row(name, command(line, SMALL), "" if name in rowless else command(line, MEDIUM))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with scratch() as folder, contextlib.chdir(folder):
        main(sys.argv[1:])
