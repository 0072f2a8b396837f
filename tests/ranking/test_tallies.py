"""A log's tallies pool, and those that stores already hold keep their hashes."""

import json
from pathlib import Path

import pytest

from evenhand.errors import InputError
from evenhand.ranking.tallies import BUCKET, CreatorTally, UserTally, tally_from_dict

STORED = json.loads(Path(__file__).with_name("tallies_format_1.json").read_text())


def opened(side):
    return tally_from_dict(STORED[side]["tally"])


@pytest.mark.parametrize(("side", "sort"), [("users", UserTally), ("creators", CreatorTally)])
def test_a_stored_tally_opens_with_its_hash(side, sort):
    tally = opened(side)
    assert type(tally) is sort
    assert list(tally.cells.keys) == [*tally.columns.groups, BUCKET]
    assert tally.sha256() == STORED[side]["sha256"]
    assert tally_from_dict(tally.to_dict()) == tally


@pytest.mark.parametrize("side", STORED)
def test_tallies_of_one_side_add(side):
    assert (opened(side) + opened(side)).n == 2 * opened(side).n


def test_the_two_sides_do_not_add():
    with pytest.raises(InputError, match="counted alike"):
        opened("users") + opened("creators")
