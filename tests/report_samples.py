"""A result of each kind that names groups, for any number of groups with hostile names."""

import contextlib
import functools
import gzip
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand import mitigate, ranking

HOSTILE = '<img src=x onerror="document.title=1">'
"""The name of the first group, which is the largest and fares worst, so that every report shows it."""
NAMES = [HOSTILE, "=1+1 </script><b>" + "W" * 70, "&amp; $x_1$ \u202eright to left", "</noscript><!-- 名前"]
POLICY = {
    "format": 1,
    "model": {"name": "</title><script>document.title=1</script>"},
    "data": {"groups": "g", "decision": "d", "label": "y", "favorable": "positive"},
    "limit": [
        {"criterion": "demographic_parity", "min_ratio": 0.8},
        {"criterion": "equal_opportunity", "max_difference": 0.1},
    ],
}
DECIDED = {"decision": "d", "favorable": "positive"}
REFERENCE = {"g": NAMES[1]}


@functools.cache
def people(groups, seed=0):
    rng = np.random.default_rng(seed)
    names = [*NAMES, *(f"<i>group {i}</i>" for i in range(len(NAMES), groups))][:groups]
    g = np.repeat(names, [600, 500, *[16] * (groups - 2)])
    x = rng.normal(size=len(g)) - (g == HOSTILE)
    z = rng.normal(size=len(g))
    score = 1 / (1 + np.exp(-x - z))
    columns = {"g": g, "x": x, "z": z, "s": score, "d": score > 0.5, "y": rng.random(len(g)) < score}
    return pd.DataFrame(columns).astype({"d": int, "y": int})


def _model(data):
    return LogisticRegression().fit(data[["x", "z"]], data.y)


def _monitor(data, store, weeks=2):
    monitor = evenhand.Monitor(POLICY | {"limit": POLICY["limit"][:1]}, store)
    for week in range(weeks):
        monitor.add(people(data.g.nunique(), week), batch=f"<b>week {week}", version=f"<v{week}>")
    return monitor


def _overview(data, store):
    _monitor(data, store, weeks=1)
    return evenhand.monitor_overview(store)


def _side_by_side(data, store):
    monitor = evenhand.Monitor(POLICY, store)
    both = pd.concat([data.assign(v="<old>"), people(data.g.nunique(), 1).assign(v="<new>")])
    monitor.add(both, batch="one", version_column="v")
    return monitor.versions(champion="<old>", canary="<new>")


def _ranking(data, store):
    log = pd.DataFrame({"user": np.arange(len(data)) // 4, "item": np.argsort(-data.s), "rank": data.index % 4 + 1})
    return ranking.audit(log, items=data[["g"]].assign(item=data.index), item_groups="g")


def _reranking(data, store):
    data = people(min(data.g.nunique(), 50))  # It refuses more.
    scores = np.random.default_rng(0).random((20, len(data))) * data.s.to_numpy()
    return ranking.rerank(scores, data.g.to_numpy(), k=5, floors={HOSTILE: 0.4})


def _funnel(data, store):
    stages = ["<applied>", "<seen>", "<hired>"]
    staged = data.assign(status=np.array(stages)[data.d * (1 + data.y)])
    return evenhand.funnel(staged, "g", status="status", stages=stages, rows="furthest")


def _comparison(data, store):
    return mitigate.compare(LogisticRegression(), data[["x", "z"]], data.y, data.g, methods=["reweighing"])


def _scan(data, store):
    return evenhand.scan(data, ["g"], metric="selection_rate", **DECIDED)


BUILDERS = {
    "audit": lambda data, _: evenhand.audit(
        data, "g", score="s", threshold=0.5, label="y", favorable="positive", reference=REFERENCE
    ),
    "scan": _scan,
    "adjusted": lambda data, _: evenhand.adjusted(data, "g", factors=["z"], reference=REFERENCE, **DECIDED),
    "proxies": lambda data, _: evenhand.proxies(data, "g", features=["x", "z"]),
    "individual": lambda data, _: evenhand.individual(data, features=["z"], groups="g", decision="d"),
    "counterfactual": lambda data, _: evenhand.counterfactual(
        data, "g", graph=["g -> x"], model=_model(data), features=["x", "z"], reference=REFERENCE
    ),
    "matched_files": lambda data, _: evenhand.matched_files(data, "g", factors=["z"], reference=REFERENCE, **DECIDED),
    "explain": lambda data, _: evenhand.explain_change(data, people(data.g.nunique(), 1), "g", **DECIDED),
    "combined": lambda data, _: evenhand.combine(evenhand.impact(data, "g", **DECIDED), _scan(data, _)),
    "comparison": _comparison,
    "ranking": _ranking,
    "reranking": _reranking,
    "gate": lambda data, _: evenhand.gate(data, POLICY),
    "review": lambda data, _: evenhand.review(data, POLICY),
    "funnel": _funnel,
    "impact": lambda data, _: evenhand.impact(data, "g", **DECIDED),
    "side_by_side": _side_by_side,
    "monitor": lambda data, store: _monitor(data, store).report(),
    "overview": _overview,
}
WITHOUT_USERS_GROUPS = {"sample_size", "law144"}
"""The first has no groups, and the law fixes those of the second."""


def stored():
    """The JSON of a saved result of every kind, by name."""
    folder = Path(__file__).parent / "stored"
    saved = json.loads(gzip.decompress((folder / "results_format_1.json.gz").read_bytes()))
    saved["comparison"] = saved["report"]["results"][0]
    return saved | {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("kinds/*.json"))}


def sample(kind, groups, folder):
    """A result, whose files if any are in `folder`."""
    with warnings.catch_warnings(), contextlib.chdir(folder):
        warnings.simplefilter("ignore")  # Small groups are the point here.
        return BUILDERS[kind](people(groups), folder / "store.db")
