"""What audits of a regression and of several classes find, and how they say it."""

import numpy as np
import pandas as pd
import pytest
from simulations.class_findings import established

from evenhand import InputError, audit, scan

rng = np.random.default_rng(0)
WAGES = pd.DataFrame({"sex": np.repeat(["Female", "Male"], [600, 400]), "wage": rng.normal(20, 3, 1000)})
IS_MALE = WAGES.sex == "Male"
REGRESSION = {"score": "guess", "label": "wage", "task": "regression"}


def text_of(result):
    return " ".join(str(result).split())


def test_a_gap_in_precision_is_a_finding():
    sizes = {"a": [3000, 1000, 1000], "b": [1000, 1000, 3000]}
    rows = [
        (group, label, decision, n // (2 if label == decision else 4))
        for group in sizes
        for label, n in zip("xyz", sizes[group], strict=True)
        for decision in "xyz"
    ]
    data = pd.DataFrame(rows, columns=["g", "y", "d", "n"])
    first = audit(data, "g", decision="d", label="y", count="n", task="multiclass").findings[0]
    assert first.metric == "precision[x]"
    assert first.established
    assert first.difference.value == pytest.approx(3 / 4 - 1 / 3)


def test_findings_among_classes_keep_their_error_rate_and_have_power():
    assert established(3, [800, 800], runs=200)[0] <= 0.05
    assert established(3, [800, 800], tilt=1, runs=40)[1] >= 0.8


def test_a_signed_error_is_called_under_or_over_prediction():
    data = WAGES.assign(wage=20.0 + 4 * IS_MALE + np.tile([-1, 1], 500), guess=22.0)
    assert "under-predicted by 2.000 for Male, and over-predicted by 2.000 for Female" in text_of(
        audit(data, "sex", **REGRESSION)
    )


def test_a_score_below_the_outcome_rate_is_called_under_prediction():
    data = {"sex": ["Female"] * 2 + ["Male"] * 2, "y": [1, 0] * 2, "n": [400, 600, 560, 240], "p": [0.5] * 4}
    text = text_of(audit(data, "sex", score="p", label="y", count="n"))
    assert "under-predicted by 20.0 points for Male, and over-predicted by 10.0 points for Female" in text


def test_a_regression_says_who_has_no_label():
    data = WAGES.assign(wage=(WAGES.wage + 4 * IS_MALE).mask(WAGES.index >= 750), guess=20.0)
    result = audit(data, "sex", **REGRESSION)
    assert [entry.labelled_share for entry in result.groups] == [1, 150 / 400]
    assert '"wage" is missing for 250 people (25.0%)' in result.notes[0]
    assert "The outcome is not known for 25.0% of the people" in text_of(result)
    assert "The outcome is known for 150 of them" in text_of(result)
    assert "Outcome known" in text_of(result)


def test_classes_say_who_has_no_label():
    data = {"g": list("aabb") * 30, "d": list("xyz") * 40, "y": ["x", "y", "z", None] * 30}
    result = audit(data, "g", decision="d", label="y", task="multiclass")
    assert [entry.labelled_share for entry in result.groups] == [1, 0.5]
    assert '"y" is missing for 30 people' in result.notes[0]


def test_a_gap_in_squared_error_alone_is_named():
    errors = np.r_[np.tile([-1, 1], 3000), np.tile([-2, 0, 0, 2], 1500)]
    data = {"sex": np.repeat(["f", "m"], 6000), "guess": np.full(12_000, 9.0), "wage": 9.0 + errors}
    assert "by sex the interval of their gap excludes zero" in text_of(audit(data, "sex", **REGRESSION))


@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"task": "regression"}, "a regression"),
        ({"metric": "mean_error"}, "a regression"),
        ({"task": "multiclass"}, "several"),
    ],
)
def test_a_scan_refuses_amounts_and_classes(options, what):
    with pytest.raises(InputError, match=f"cannot scan {what}"):
        scan(WAGES.assign(guess=20), ["sex"], score="guess", label="wage", **options)


def test_the_advice_for_scanning_errors_works():
    data = WAGES.assign(is_far=(WAGES.wage - 20 + 5 * IS_MALE).abs() > 5)
    found = scan(data, ["sex"], decision="is_far", metric="selection_rate", favorable="negative")
    assert [subgroup.where for subgroup in found.subgroups] == [{"sex": "Male"}]
