"""The sign of a column that was filled in after the decision, as the price of a loan is."""

FEWEST_ROWS = 20
"""What each side of the decision needs, before its share of blanks says anything."""


def is_blank_until_decided(on_one_side: float, on_the_other: float) -> bool:
    """From a column's shares of blanks: whether nearly all on one side lack it, while most of the others have it."""
    return on_one_side >= 0.95 and on_one_side - on_the_other >= 0.5
