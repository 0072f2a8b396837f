import numpy as np
import pytest
from simulations.partial_labels import DESIGNS, REWEIGHTED, simulate
from sklearn import metrics as peer

import evenhand
from evenhand.metrics.catalogue import METRICS
from evenhand.metrics.table import Confusion
from evenhand.stats.design import Totals


def table(*groups):
    """Each group is its TN, FP, FN, TP, and then its declined and its approved without a label."""
    return Confusion(Totals.counted(np.array(groups, dtype=float)))


def test_outcomes_for_two_percent_of_the_declined_show_the_true_gap():
    # Of 100,000 positives in each group, 85,000 and 69,100 are approved.
    data = {
        "g": list("aaaaabbbbb"),
        "d": [1, 1, 0, 0, 0] * 2,
        "y": [1, 0, 1, 0, None] * 2,
        "n": [85_000, 10_000, 300, 800, 53_900, 69_100, 10_000, 618, 800, 69_482],
    }
    result = evenhand.audit(data, "g", decision="d", label="y", count="n")
    gap = result.gap("true_positive_rate").difference
    assert gap.value == pytest.approx(0.159)
    assert 0.13 < gap.low < 0.159 < gap.high < 0.19
    assert "random sample" in result.notes[-1]


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("true_positive_rate", peer.recall_score),
        ("positive_predictive_value", peer.precision_score),
        ("accuracy", peer.accuracy_score),
        ("balanced_accuracy", peer.balanced_accuracy_score),
        ("f1", peer.f1_score),
    ],
)
def test_rates_equal_scikit_learns_with_inverse_weights(name, function):
    weights = [7 * 10, 20 * 1.5, 3 * 10, 60 * 1.5]
    expected = function([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=weights)
    assert table([7, 20, 3, 60, 90, 40]).values([METRICS[name]]).item() == pytest.approx(expected)


def test_a_fully_labelled_group_is_not_moved_by_its_neighbour():
    full = [50, 20, 10, 70, 0, 0]
    beside = table(full, [7, 20, 3, 60, 90, 40]).bounds(REWEIGHTED, 0.025)[:, 0]
    assert beside.stacked() == pytest.approx(table(full).bounds(REWEIGHTED, 0.025)[:, 0].stacked())


def test_three_declined_who_all_agree_leave_a_wide_interval():
    bounds = table([3, 100, 0, 500, 397, 0]).bounds([METRICS["true_positive_rate"]], 0.025)[0, 0]
    assert bounds.value == 1
    assert bounds.low < 0.72


def test_uneven_labels_are_told_from_chance():
    groups = table([8, 100, 2, 400, 490, 0], [125, 120, 125, 120, 250, 260], [1, 2, 1, 3, 2, 0], [5, 5, 5, 5, 0, 0])
    assert groups.unevenly_labelled().tolist() == [True, False, False, False]
    assert groups.is_reweighted(METRICS["accuracy"]).tolist() == [True, True, True, False]
    assert not groups.is_reweighted(METRICS["positive_predictive_value"]).any()
    assert not groups.is_reweighted(METRICS["selection_rate"]).any()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("size", [500, 5000])
def test_intervals_cover(design, size):
    found = simulate(DESIGNS[design], size, runs=1500)
    assert found.rates >= 0.925
    assert found.gaps >= 0.93


def test_a_true_gap_is_shown_and_a_false_one_is_not():
    assert simulate(DESIGNS["2% of the declined, a gap of 15.9"], 5000).shown > 0.8
    assert simulate(DESIGNS["2% and 20% of the declined"], 5000).shown < 0.05
