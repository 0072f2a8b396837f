"""Subtotals in tables of counts."""

import pytest

import evenhand
from evenhand.errors import InputError

PEOPLE = [("F", "Asian", 249, 123), ("F", "White", 525, 266), ("M", "Asian", 223, 115), ("M", "White", 501, 246)]
MARGINS = [("F", "All", 774, 389), ("M", "All", 724, 361), ("All", "Asian", 472, 238), ("All", "White", 1026, 512)]


def tables(rows, **options):
    data = dict(zip(["sex", "race", "n", "chosen"], map(list, zip(*rows, strict=True)), strict=True))
    counts = {"count": "n", "selected": "chosen", "favorable": "positive"}
    return evenhand.impact(data, sex="sex", race="race", eeo1=True, **counts, **options)


def test_subtotals_are_recognised_before_categories_are_asked_for():
    with pytest.raises(InputError, match="--totals skip"):
        tables(PEOPLE + MARGINS)


@pytest.mark.parametrize("grand", [[], [("All", "All", 1498, 750)]])
def test_skipped_subtotals_are_not_counted_at_all(grand):
    found = tables(PEOPLE + MARGINS + grand, totals="skip")
    assert found.tables == tables(PEOPLE).tables
    assert not found.reading.left_out


def test_a_subtotal_that_does_not_add_up_is_not_offered_a_category():
    with pytest.raises(InputError, match="looks like a subtotal"):
        tables([*PEOPLE, ("F", "All", 900, 400)], totals="skip")


@pytest.mark.parametrize("word", ["All", None])
def test_separate_totals_are_not_enough(word):
    with pytest.raises(InputError, match="Counts of sex by race are needed"):
        tables([tuple(word if cell == "All" else cell for cell in row) for row in MARGINS], totals="skip")
