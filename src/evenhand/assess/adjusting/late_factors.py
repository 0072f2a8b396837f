"""Factors that were filled in after the decision, such as the price of a loan. Allowing for one hides any gap."""

from evenhand.data.hindsight import FEWEST_ROWS, is_blank_until_decided
from evenhand.data.rows import Rows, blanks_in
from evenhand.data.tally import DECISION
from evenhand.errors import InputError


def refuse_late_factors(rows: Rows) -> None:
    """Refuse a factor that nearly all with one decision lack, while most of the others have it."""
    if DECISION not in rows.cells.keys:
        return
    is_positive = rows.outcome(DECISION) == 1
    people = {"positive": rows.cells.sums["n"] * is_positive, "negative": rows.cells.sums["n"] * ~is_positive}
    if min(side.sum() for side in people.values()) < FEWEST_ROWS:
        return
    for name, factor in rows.features.items():
        blank = blanks_in(factor)
        if not blank.any():
            continue
        shares = {decision: float(side @ blank / side.sum()) for decision, side in people.items()}
        having, lacking = sorted(shares, key=shares.__getitem__)
        if is_blank_until_decided(shares[lacking], shares[having]):
            raise InputError(
                f'The factor "{name}" is blank for {shares[lacking]:.0%} of people with the {lacking} decision, and '
                f"for {shares[having]:.0%} of the others. So it seems to have been filled in after the decision, and "
                "allowing for it would hide any gap. Leave it out of the factors."
            )
