"""Intervals and tests hold their level when people have several rows, and when errors have heavy tails."""

import numpy as np
import pytest
from simulations import cluster_coverage as simulated
from simulations.cluster_coverage import Design
from simulations.heavy_tails import error_coverage, income_errors

import evenhand
from evenhand.stats.design import Totals, share_of
from evenhand.stats.gaps import largest_gaps, reference_gaps, reference_tail
from evenhand.stats.resampling import resampled_weights


@pytest.mark.parametrize(
    "design",
    [
        Design(0.3, 0.5, "1 to 30"),
        Design(0.02, 1, 10),
        Design(0.5, 1, "lopsided"),
        Design(0.3, 0.8, 3, across=True),
        Design(0.3, 0.5, 5, weighted=True),
    ],
    ids=str,
)
def test_rates_and_gaps_hold_their_level(design):
    found = simulated.rate_errors(design, 300)
    assert found.pop("established") <= 0.06
    assert min(found.values()) >= 0.93


def test_pairing_finds_a_gap_that_separate_groups_miss():
    paired, separate = (Design(0.4, 0.98, 1, across=across, people=200, gap=0.1) for across in (True, False))
    assert simulated.rate_errors(paired, 100)["established"] > 0.9
    assert simulated.rate_errors(separate, 100)["established"] < 0.6


def test_a_small_penalty_on_paired_cvs_is_found():
    assert simulated.penalty_found(5) == 1


def test_no_hits_among_ten_people_tell_no_more_than_ten_rows():
    table = Totals.of_people(np.zeros(300, dtype=int), 2, cluster=np.repeat(np.arange(10), 30))
    assert 0.27 < share_of(table[1:], table[:1], 0.025).high < 0.33


def test_the_test_of_two_rates_holds_its_level_and_has_power():
    assert simulated.z_rejections(Design(0.3, 0.5, 10), 100) <= 0.08
    assert simulated.z_rejections(Design(0.3, 0.5, 10, gap=0.2), 20) >= 0.9


def test_paired_changes_hold_their_level():
    assert simulated.change_coverage(60, 0.5).min() >= 0.9


def test_a_scan_with_ids_does_not_take_a_few_people_for_a_subgroup():
    assert simulated.scan_rate(500, 5, planted=False, ids=False) == 1
    assert simulated.scan_rate(500, 5, planted=False) == 0


def test_copying_each_row_leaves_every_interval_about_as_wide():
    data = simulated.repeated_people(150, np.random.default_rng(0), 0)
    data["id"] = np.arange(len(data["id"]))
    once = simulated.estimates(data)
    copied = simulated.estimates({name: np.repeat(values, 9) for name, values in data.items()}, id="id")
    for name, estimate in once.items():
        width = (copied[name]["high"] - copied[name]["low"]) / (estimate["high"] - estimate["low"])
        assert 0.7 < width < 1.5, name


def test_an_own_metric_resamples_people():
    errors = np.random.default_rng(0).normal(size=200)
    data = {"who": np.repeat(np.arange(200), 9), "g": ["a"] * 1800, "x": np.repeat(errors, 9), "t": np.zeros(1800)}
    metrics = {"bias": lambda truth, predicted: (predicted - truth).mean()}
    audit = evenhand.audit(data, "g", score="x", label="t", task="regression", id="who", metrics=metrics)
    found = audit.rate("bias", g="a")
    assert found.high - found.low == pytest.approx(4 * errors.std() / np.sqrt(200), rel=0.2)


def test_resampling_draws_whole_people():
    person = np.repeat(np.arange(400), 9)
    drawn = resampled_weights(Totals.of_people(person % 2, 2, cluster=person))
    assert (drawn[:, 0] / drawn.sum(1)).std() == pytest.approx(0.5 / np.sqrt(400), rel=0.2)


@pytest.mark.parametrize("groups", [30, 120])
def test_the_largest_gap_among_groups_that_covary_allows_for_every_pair(groups):
    rng = np.random.default_rng(0)
    cell = rng.integers(2 * groups, size=20_000)
    table = Totals.of_people(cell, 2 * groups, cluster=rng.integers(500, size=20_000)).reshape(1, groups, 2)
    rates = share_of(table[..., 0], table[..., 1], 0.025)
    pairs = rates[0][:, None] - rates[0][None, :]
    apart = ~np.eye(groups, dtype=bool)
    gap = largest_gaps(rates, rates).difference
    assert gap.high >= pairs.high[apart].max() - 1e-12
    assert gap.low <= max(pairs.low[apart].max(), 0) + 1e-12


def test_level_groups_seldom_differ_from_their_reference():
    hits = np.random.default_rng(0).binomial(500, 0.4, (4000, 6)).astype(float)
    rates = share_of(Totals.counted(hits), Totals.counted(500 - hits), reference_tail(0.05, 6))
    distance = reference_gaps(rates, 0).distance
    assert 0.02 < (distance.low > 0).any(1).mean() <= 0.055


def test_small_groups_allow_for_the_heavy_tail_of_the_others():
    errors = -np.random.default_rng(0).lognormal(0, 1, 100_000)
    found = error_coverage([errors - errors.mean()] * 4, 30, 2000, 100)
    assert min(covered.mean() for covered in found.values()) >= 0.93


def test_squared_errors_of_real_incomes_hold_their_level(real_data):
    found = error_coverage(income_errors(real_data / "acs_2024.csv.gz"), 30, 2000, 100)
    assert found["mean_squared_error"].min() >= 0.93


def test_too_many_intersections_with_ids_are_refused():
    row = np.arange(10_000)
    data = {"a": (row // 100).astype(str), "b": (row % 100).astype(str), "d": row % 2, "person": row // 3}
    with pytest.raises(evenhand.InputError, match="10,200 groups and intersections"):
        evenhand.audit(data, ["a", "b"], decision="d", id="person")
