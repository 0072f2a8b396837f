"""How probabilities of membership are read and counted."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulations.inferred_groups import Town

import evenhand
from evenhand.errors import InputError

NAMES = ["a", "b", "c"]
OPTIONS = {"probabilities": NAMES, "decision": "ok"}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    chances, _, approved = Town.of((0.6, 0.25, 0.15)).rows(rng, 3000)
    label = np.where(rng.random(3000) < 0.8, approved, 1 - approved)
    return pd.DataFrame(chances, columns=NAMES).assign(ok=approved, y=label, w=rng.random(3000) + 0.5, who=range(3000))


def figures(data, metric="selection_rate", **options):
    """(groups, estimators, value and bounds) of one rate."""
    rates = [rate for rate in evenhand.audit(data, **OPTIONS | options).inferred if rate.metric == metric]
    both = [(rate.weighted_rate, rate.regression_rate) for rate in rates]
    return np.array([[(one.value, one.low, one.high) for one in pair] for pair in both], dtype=float)


def test_weighted_error_rates_match_the_rows(people):
    chances, weight = people[NAMES].to_numpy(), people.w.to_numpy()
    hits, among = (people.ok * people.y).to_numpy(), people.y.to_numpy()
    root = np.sqrt(weight)
    fitted_hits, fitted_among = (np.linalg.lstsq(chances * root[:, None], side * root)[0] for side in (hits, among))
    found = figures(people, "true_positive_rate", label="y", weight="w")
    assert found[:, 0, 0] == pytest.approx((weight * hits) @ chances / ((weight * among) @ chances))
    assert found[:, 1, 0] == pytest.approx(fitted_hits / fitted_among)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "id": "y2"}])
def test_every_engine_gives_the_same_figures(people, tmp_path, options):
    people = people.assign(y2=people.who // 3, b=people.b.mask(people.who < 40))
    people.to_csv(tmp_path / "people.csv", index=False)
    expected = figures(people, **options)
    assert figures(tmp_path / "people.csv", **options) == pytest.approx(expected)
    assert figures(pl.from_pandas(people).lazy(), **options) == pytest.approx(expected)


def test_saved_tallies_add_up_to_the_whole(people, tmp_path):
    for name, part in {"first.json": people[:1000], "second.json": people[1000:]}.items():
        evenhand.tally(part, **OPTIONS, weight="w", exclude={"y": [0]}).save(tmp_path / name)
    assert json.loads((tmp_path / "first.json").read_text())["format"] == 4
    whole = figures(people, weight="w", exclude={"y": [0]})
    assert figures([tmp_path / "first.json", tmp_path / "second.json"]) == pytest.approx(whole)


def test_a_count_stands_for_as_many_rows(people):
    assert figures(people.assign(n=2), count="n") == pytest.approx(figures(pd.concat([people, people])))


def test_copies_of_a_person_do_not_narrow_the_intervals(people):
    once, copied = figures(people), figures(pd.concat([people] * 5), id="who")
    assert copied[..., 2] - copied[..., 1] == pytest.approx(once[..., 2] - once[..., 1], rel=0.2)


@pytest.mark.parametrize("filling", [{"a": np.nan}, dict.fromkeys(NAMES, np.nan), dict.fromkeys(NAMES, 0.0)])
def test_rows_without_probabilities_are_counted_and_in_no_gap(people, filling):
    data = pd.concat([people, people[:1000].assign(ok=0, **filling)])
    assert figures(data) == pytest.approx(figures(people))
    assert "missing for 1,000 people (25.0%)" in " ".join(evenhand.audit(data, **OPTIONS).reading.text)


def test_percentages_are_read_if_they_add_up_to_100(people):
    assert figures(people.assign(**(people[NAMES] * 100))) == pytest.approx(figures(people))


def test_rounding_makes_no_left_over_group(people):
    assert figures(people.round(2)) == pytest.approx(figures(people), abs=0.002)


def test_what_is_left_over_is_one_more_group(people):
    assert figures(people, probabilities=["a", "b"]) == pytest.approx(figures(people))


def test_flags_that_are_all_zero_are_the_left_over_group():
    data = {"a": [1, 1, 0, 0, 0, 0], "b": [0, 0, 1, 1, 0, 0], "ok": [1, 0, 1, 1, 0, 0]}
    assert figures(data, probabilities=["a", "b"])[:, 1, 0] == pytest.approx([0.5, 1, 0])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data.assign(a=data.a * 100), {"probabilities": "a"}, "divide them by 100"),
        (lambda data: pd.concat([data, data.assign(**(data[NAMES] * 100))]), {}, "100 in every row"),
        (lambda data: data.assign(c=data.a), {}, "do not overlap"),
        (lambda data: data.assign(b=data.b.mask(data.who == 7, -1)), {}, "--missing b=-1"),
        (lambda data: data.assign(b=np.nan), {}, "No row has all"),
        (lambda data: data.assign(a=0.5, b=0.3, c=0.2), {}, "do not vary enough"),
        (None, {"groups": "y"}, "take the place of groups"),
        (None, {"control": "y"}, "Leave control out"),
        (None, {"decision": None, "score": "w"}, "not scores"),
        (None, {"task": "multiclass"}, "Leave out task"),
        (None, {"metrics": "recall_score"}, "need each person's group"),
        (None, {"reference": {"race": "b"}}, "--reference probabilities=a"),
        (None, {"reference": {"probabilities": "d"}}, "not a probability"),
    ],
)
def test_what_cannot_be_read_or_done_is_refused(people, change, options, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(change(people) if change else people, **OPTIONS | options)


def test_the_advice_on_a_negative_code_works(people):
    coded = people.assign(b=people.b.mask(people.who == 0, -1))
    assert figures(coded, missing={"b": [-1]}) == pytest.approx(figures(people[1:]))


def test_error_rates_are_undefined_if_only_the_approved_have_labels(people):
    data = people.assign(y=people.y.where(people.ok == 1))
    assert np.isnan(figures(data, "true_positive_rate", label="y")).all()
    precision = figures(people, "positive_predictive_value", label="y")
    assert figures(data, "positive_predictive_value", label="y") == pytest.approx(precision)


def test_a_tally_of_probabilities_cannot_explain_a_change(people):
    counted = evenhand.tally(people, **OPTIONS)
    with pytest.raises(InputError, match="cannot be explained"):
        evenhand.explain_change(counted, counted)


def test_a_stored_tally_of_format_4_opens():
    stored = Path(__file__).with_name("tally_format_4.json")
    assert figures(stored, probabilities="a")[..., 0] == pytest.approx(np.array([[0.536, 0.6], [0.464, 0.4]]))


def test_a_frame_keeps_the_estimators_apart(people):
    frame = evenhand.audit(people, **OPTIONS).frame("inferred", backend="pandas").query("metric == 'selection_rate'")
    assert frame[["weighted_rate", "regression_rate"]].to_numpy() == pytest.approx(figures(people)[..., 0])
