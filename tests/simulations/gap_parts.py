"""Gaps whose parts are known, for the coverage of the intervals in `proxies`."""

import numpy as np

from evenhand.assess.causes.attribution import Attribution
from evenhand.assess.causes.channels import channels_of
from evenhand.assess.causes.models import Model, rows_and_model
from evenhand.assess.causes.people import People


class Linear:
    """2a + b."""

    coef_ = np.array([2.0, 1.0])

    def predict(self, table):
        return 2 * table["a"] + table["b"]


def product(table):
    return table["a"] * table["b"]


# In group 1, a has mean 2 and b 1.5; in group 0, both have mean 1. For the product, a's part is its gap times the
# midpoint of b's means, and the same for b.
DESIGNS = {
    "linear": (Linear(), {"a": 2.0, "b": 0.5}),
    "sampled": (product, {"a": 1.25, "b": 0.75}),
    "association": (None, {"a": 2.0, "b": 0.5, "zip": 0.0}),
}


def coverage(design, runs, people=600, rows_each=3):
    """The share of runs in which each part's 95% interval holds the truth. A fifth of people are in group 1."""
    model, truth = DESIGNS[design]
    covered = dict.fromkeys(truth, 0)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        who = np.repeat(np.arange(people), rows_each)
        group = (rng.random(people) < 0.2).astype(int)
        data = {"who": who, "group": group[who], "zip": rng.integers(0, 60, people)[who]}
        data["a"] = rng.normal(1 + group)[who] + rng.normal(0, 0.3, len(who))
        data["b"] = rng.normal(1 + group / 2)[who]
        data["score"] = 2 * data["a"] + data["b"] + rng.normal(size=people)[who]
        for part in _split(data, model, list(truth), rng).features:
            covered[part.feature] += part.gap.low <= truth[part.feature] <= part.gap.high
    return {feature: count / runs for feature, count in covered.items()}


def _split(data, model, features, rng):
    """What `proxies` does, without the search for proxies."""
    options = {"id": "who"} if model else {"id": "who", "score": "score"}
    rows, applied = rows_and_model("proxies", data, "group", features, "zip", Model.named(model, None), options)
    people = People(rows.clusters)
    order = people.shuffled(np.arange(len(rows)), rng)
    key = rows.cells.keys["group"]
    pair = (key.levels.index("1"), key.levels.index("0"))
    if model:
        return Attribution(applied, people, order, 0.05, int(rng.integers(1000))).between("group", key, pair, (), {})
    return channels_of("group", key, [pair], rows.features, rows.cells.sums["score"], {}, people, order, 0.05)[0]
