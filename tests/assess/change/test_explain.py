import numpy as np
import pandas as pd
import pytest

from evenhand import explain_change


def expected(low, high, scale=1):
    """The expected counts for 500 and 2,000 people, from each group's (base rate, TPR, FPR)."""
    rows = [
        (group, y, d, round(size * scale * (base if y else 1 - base) * (rate if d else 1 - rate)))
        for group, size, (base, tpr, fpr) in (("low", 500, low), ("high", 2000, high))
        for y, rate in ((1, tpr), (0, fpr))
        for d in (0, 1)
    ]
    return pd.DataFrame(rows, columns=list("gydn"))


FALLS = {
    "base_rate": [((base, 0.9, 0.1), (0.625, 0.9, 0.1)) for base in (0.4975, 0.445)],
    "false_positive_rate": [((0.5, 0.75, fpr), (0.5, 0.9, 0.3)) for fpr in (0.246, 0.162)],
}


def explained(before, after, **settings):
    return explain_change(
        before, after, **{"groups": "g", "decision": "d", "label": "y", "count": "n"} | settings
    ).changes[0]


@pytest.mark.parametrize(
    ("cause", "reading"), [("base_rate", "population shift"), ("false_positive_rate", "error rates moved")]
)
def test_both_falls_get_their_true_cause(cause, reading):
    change = explained(*(expected(*period, scale=400) for period in FALLS[cause]))
    assert (change["before"]["value"], change["after"]["value"]) == pytest.approx((0.83, 0.76))
    assert {name: part["value"] for name, part in change["causes"].items()} == pytest.approx(
        dict.fromkeys(change["causes"], 0) | {cause: -0.07}, abs=1e-12
    )
    assert (change["beyond_noise"], change["cause"]) == (True, reading)
    small = explained(*(expected(*period) for period in FALLS[cause]))
    assert (small["beyond_noise"], small["cause"]) == (False, "noise")


def people(n, rng, online=0.3, shift=0.0):
    g = rng.integers(0, 2, n)
    channel = rng.random(n) < np.where(g == 0, online, 0.3)
    x = rng.normal(shift * (g == 0) + 0.3 * g, 1)
    y = np.where(rng.random(n) < 0.8, rng.random(n) < 0.5 + 0.1 * np.tanh(x), np.nan)
    return {
        "g": g,
        "channel": channel,
        "x": x,
        "idle": rng.normal(size=n),
        "y": y,
        "d": x - channel + rng.normal(size=n) > 0,
    }


@pytest.mark.parametrize("favorable", ["positive", "negative"])
def test_every_split_adds_up(favorable):
    rng = np.random.default_rng(0)
    change = explained(people(3000, rng), people(3000, rng, 0.6), count=None, segments="channel", favorable=favorable)
    assert sum(part["value"] for part in change["causes"].values()) == pytest.approx(change["change"]["value"])
    assert sum(change["segments"][0][part]["value"] for part in ("mix", "rate")) == pytest.approx(
        change["change"]["value"]
    )


def test_mix_and_feature_drift_need_no_labels():
    rng, settings = (
        np.random.default_rng(1),
        {"count": None, "label": None, "segments": "channel", "features": ["idle", "x"]},
    )
    mixed = explained(people(30_000, rng), people(30_000, rng, online=0.7), **settings)
    assert (mixed["cause"], mixed["features"][0]["supported"]) == ("population shift", 0)
    result = explain_change(people(30_000, rng), people(30_000, rng, shift=-0.4), "g", decision="d", **settings)
    assert (result.changes[0]["cause"], [f["supported"] > 0 for f in result.changes[0]["features"]]) == (
        "feature drift",
        [True, False],
    )
    assert "Features that moved: x." in result.to_html()


def test_label_drift():
    assert (
        explained(expected((0.5, 0.8, 0.2), (0.6, 0.8, 0.2), 50), expected((0.3, 0.85, 0.35), (0.6, 0.8, 0.2), 50))[
            "cause"
        ]
        == "label drift"
    )


def test_intervals_hold_when_nothing_changed():
    rng = np.random.default_rng(2)
    changes = [explained(people(800, rng), people(800, rng), count=None, segments="channel") for _ in range(200)]
    assert np.mean([change["beyond_noise"] for change in changes]) <= 0.08
    for part in (
        lambda c: c["causes"]["base_rate"],
        lambda c: c["causes"]["false_positive_rate"],
        lambda c: c["segments"][0]["mix"],
    ):
        assert np.mean([part(change)["low"] <= 0 <= part(change)["high"] for change in changes]) >= 0.92


@pytest.mark.parametrize("where", ["channel", "everywhere"])
def test_a_feature_that_moved_but_explains_little_is_not_the_cause(where):
    rng = np.random.default_rng(3)
    before, after = people(30_000, rng), people(30_000, rng, shift=-0.02)
    after["idle"] += 0.5
    after["d"] &= (after["g"] == 1) | (rng.random(30_000) < (~after["channel"] if where == "channel" else 0.7))
    settings = {"decision": "d", "segments": "channel", "features": ["idle", "x"]}
    change = explain_change(before, after, "g", label="y", **settings).changes[0]
    assert (change["cause"], change["features"][0]["supported"] > 0) == ("error rates moved", True)
    assert change["segments"][0]["concentrated"] == (where == "channel")
    assert explain_change(before, after, "g", **settings).changes[0]["cause"] == "unknown"


def test_a_few_labels_name_no_cause():
    rng = np.random.default_rng(4)
    periods = [people(20_000, rng), people(20_000, rng, shift=-0.3)]
    for period in periods:
        period["y"][80:] = np.nan
    change = explained(*periods, count=None)
    assert change.beyond_noise
    assert change.cause in ("unknown", "error rates moved")


def test_a_period_with_no_labels_is_not_put_down_to_one_decision():
    before, after = (expected(*period) for period in FALLS["base_rate"])
    assert explained(before, after.assign(y=None)).causes.base_rate.reason == "Nobody in the later period has a label."
    one_group = explained(before, after.assign(y=after.y.where(after.g == "high")))
    assert "nobody in the group has a label" in one_group.causes.base_rate.reason
