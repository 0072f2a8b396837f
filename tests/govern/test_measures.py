import numpy as np
import pytest

from evenhand import InputError, Policy, gate, tally
from evenhand.govern.measures import MEASURES, BoundedValues, CountedRate, Measure, Measurement, Need, Side
from evenhand.metrics.catalogue import metric_named
from evenhand.metrics.gaps import estimate
from evenhand.metrics.table import Confusion, Grouping

DATA = {"g": list("aabb"), "d": [1, 0, 1, 0], "n": [300, 700, 500, 500]}
COLUMNS = {"groups": "g", "decision": "d", "count": "n"}


def policy(**limit):
    return {"format": 1, "model": {"name": "m"}, "data": COLUMNS | {"favorable": "positive"}, "limit": [limit]}


class OverallRate(Measure):
    def estimate(self, question, tally):
        everyone = Confusion.of(tally, Grouping.of(tally.cells, []))
        bounds = everyone.bounds([metric_named("selection_rate")], question.alpha / 2 / question.looks)
        return Measurement(estimate(bounds[0, 0]))


@pytest.mark.parametrize(("floor", "verdict"), [(0.3, "pass"), (0.39, "inconclusive"), (0.5, "fail")])
def test_a_new_kind_of_limit_is_one_class_and_one_entry(monkeypatch, floor, verdict):
    monkeypatch.setitem(MEASURES, "overall_rate", OverallRate("overall rate", (Need.DECISION,), bounds=("min_value",)))
    found = gate(DATA, policy(criterion="overall_rate", min_value=floor))
    assert found.verdict == verdict
    assert found.limits[0].text.startswith("The overall rate is 0.400")
    assert bool(found.limits[0].more_people) == (verdict == "inconclusive")


def test_a_policy_is_told_what_its_measure_needs():
    with pytest.raises(InputError, match=r"equal_opportunity needs label in \[data\]"):
        Policy.load(policy(criterion="equal_opportunity", max_difference=0.1))
    with pytest.raises(InputError, match=r"ndcg needs user_groups in \[ranking\]"):
        Policy.load(policy(criterion="ndcg", max_difference=0.1))


def test_a_rate_is_given_to_the_monitor_as_counts():
    found = MEASURES["four_fifths"].by_group(tally(DATA, **COLUMNS), ("g",), "selection_rate")
    assert isinstance(found, CountedRate)
    assert found.hits.people.tolist() == [300, 500]
    assert found.misses.people.tolist() == [700, 500]


def test_a_mean_is_given_to_the_monitor_with_bounds():
    counted = tally({"g": list("ab") * 50, "s": np.linspace(0, 1, 100)}, groups="g", score="s")
    found = MEASURES["mean_score"].by_group(counted, ("g",), "mean_score")
    assert isinstance(found, BoundedValues)
    assert found.people.tolist() == [50, 50]
    assert (found.bounds.low < found.bounds.value).all()


def test_only_exposure_is_held_against_a_constant():
    for measure in MEASURES.values():
        assert (measure.anchor is not None) == (measure.side is Side.CREATORS)


def test_whatever_is_followed_names_its_metrics_and_needs_no_rows():
    for measure in filter(lambda measure: measure.followed, MEASURES.values()):
        assert measure.metrics
        assert not measure.needs_rows
