"""The change from an incumbent in the widest distance from a reference, against a known truth."""

from dataclasses import dataclass

import numpy as np

import evenhand
from simulations.gate_errors import policy_of

_SWAPPED = 0.03
"""The share of each group whom either model alone accepts, beyond what their rates require."""


@dataclass(frozen=True)
class Design:
    """Each group's size and its rates under the two models. The first group is the reference."""

    sizes: tuple[int, ...]
    old: tuple[float, ...]
    new: tuple[float, ...]

    @property
    def truth(self):
        old, new = (np.abs(np.subtract(rates, rates[0])).max() for rates in (self.old, self.new))
        return new - old

    def drawn(self, rng):
        """A table of counts by group, old decision and new decision."""
        table = {"g": [], "old": [], "d": [], "n": []}
        for group, (size, old, new) in enumerate(zip(self.sizes, self.old, self.new, strict=True)):
            both = min(old, new) - _SWAPPED
            chances = [1 - old - new + both, new - both, old - both, both]
            table["g"] += [group] * 4
            table["old"] += [0, 0, 1, 1]
            table["d"] += [0, 1, 0, 1]
            table["n"] += rng.multinomial(size, chances).tolist()
        return table


_LENDER = (6000, 1200, 1500, 700)
DESIGNS = {
    "One group gains 17 points": Design(_LENDER, (0.7, 0.49, 0.68, 0.72), (0.7, 0.66, 0.68, 0.72)),
    "One group loses 8 points": Design(_LENDER, (0.7, 0.6, 0.68, 0.72), (0.7, 0.52, 0.68, 0.72)),
    "Another group becomes the farthest": Design(_LENDER, (0.7, 0.6, 0.68, 0.7), (0.7, 0.68, 0.6, 0.7)),
    "Three groups tie, and one gains": Design(_LENDER, (0.7, 0.6, 0.6, 0.6), (0.7, 0.65, 0.6, 0.6)),
    "No gaps and no change": Design(_LENDER, (0.7,) * 4, (0.7,) * 4),
    "Groups of 40 and 60": Design((2000, 40, 60), (0.7, 0.5, 0.7), (0.7, 0.6, 0.7)),
}


def outcomes(design, runs):
    """The shares of runs whose interval holds the true change, and that excludes zero."""
    rng = np.random.default_rng(0)
    policy = policy_of({"criterion": "four_fifths"}, {"count": "n", "reference": {"g": "0"}})
    held = found = 0
    for _ in range(runs):
        change = evenhand.gate(design.drawn(rng), policy, incumbent="old").limits[0].incumbent.difference_change
        held += change.low <= design.truth <= change.high
        found += not change.low <= 0 <= change.high
    return held / runs, found / runs
