"""Tables and bounds keep track of the buckets of ids through whatever is done to them."""

import numpy as np
import pytest

from evenhand.stats.bounds import propagate, stack
from evenhand.stats.buckets import BUCKETS, bucket_of
from evenhand.stats.design import Totals, share_of

REARRANGEMENTS = {
    "index": lambda table: table[..., [1, 0]][1:],
    "one cell": lambda table: table[1, 0, 1],
    "sum": lambda table: table.sum((0, -1)),
    "sum of all": lambda table: table.sum(),
    "kept axes": lambda table: table.sum(1, keepdims=True),
    "transpose": lambda table: table.transpose(2, 0, 1),
    "where": lambda table: table.where(np.array([True, False])),
    "map": lambda table: table.map(lambda cells: np.cumsum(cells, 1)),
    "difference": lambda table: table.sum(0) - table[0],
    "join": lambda table: Totals.joined(np.stack, [table[0], table[2]]),
    "gather": lambda table: table[:, 0, 0].gathered(np.array([1, 0, 1]), 2),
    "reweighted": lambda table: table.reweighted(np.array([2.0, 0.5])),
}


@pytest.mark.parametrize("width", [2, 60])
@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_a_bucket_of_a_rearranged_table_is_the_rearranged_table_of_its_rows(name, width):
    rng = np.random.default_rng(0)
    size = 3 * width * 2
    cell = rng.integers(size, size=5000)
    person = rng.integers(20, size=5000)
    weight = rng.uniform(1, 3, 5000)
    rearrange = REARRANGEMENTS[name]
    whole = rearrange(Totals.of_people(cell, size, weight, cluster=person).reshape(3, width, 2))
    bucket = bucket_of(person)
    mine = bucket == bucket[0]
    alone = rearrange(Totals.of_people(cell[mine], size, weight[mine]).reshape(3, width, 2))
    assert whole.clusters.dense()[..., bucket[0]] == pytest.approx(alone.weights)
    assert whole.clusters.dense().sum(-1) == pytest.approx(whole.weights)


def test_people_without_ids_can_be_added_to_people_with_them():
    with_ids = Totals.counted(np.array([3.0, 4.0])).in_buckets(np.array([0, BUCKETS - 1]))
    both = with_ids + Totals.counted(np.array([1000.0, 0.0]))
    assert both.clusters.dense().sum(-1) == pytest.approx([1003, 4])


def paired_rates():
    """4,000 people in both groups, of whom 2,000 are hits in both, 100 in the first only and 60 in the second only."""
    first = np.repeat([1, 1, 0, 0], [2000, 100, 60, 1840])
    second = np.repeat([1, 0, 1, 0], [2000, 100, 60, 1840])
    table = Totals.of_people(np.r_[first, 2 + second], 4, cluster=np.tile(np.arange(4000), 2)).reshape(2, 2)
    return share_of(table[:, 1], table[:, 0], 0.025)


def test_a_difference_of_paired_rates_has_the_paired_standard_error():
    rates = paired_rates()
    gap = rates[0] - rates[1]
    assert (gap.high - gap.low) / 2 == pytest.approx(1.96 * np.sqrt(160) / 4000, rel=0.2)


def test_every_way_to_a_contrast_keeps_the_pairing():
    rates = paired_rates()
    gap = rates[0] - rates[1]
    moved = stack([rates, rates]).map(lambda values: 2 * values.T)
    assert (moved[0, 0] - moved[1, 1]).low == pytest.approx(2 * gap.low)
    assert propagate(np.subtract, rates[0], rates[1]).low == pytest.approx(gap.low)
    assert (rates[0] / rates[1]).low == pytest.approx(propagate(np.divide, rates[0], rates[1]).low, abs=1e-3)
