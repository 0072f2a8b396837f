"""`evenhand.sample_size`: how many people it takes to detect a gap, or to confirm a limit."""

import math

from evenhand.errors import InputError
from evenhand.parts import Json
from evenhand.result import DictRecord, check_confidence, dict_heading
from evenhand.stats.bounds import z_score
from evenhand.stats.gaps import pair_tail


class SampleSize(DictRecord):
    """The result of `evenhand.sample_size`."""

    kind = "sample_size"

    @property
    def per_group(self) -> int:
        """The people needed in the first group; the second needs `allocation` times as many."""
        return int(self.data["per_group"])


def sample_size(
    rate: float,
    other: float | None = None,
    *,
    min_ratio: float | None = None,
    max_difference: float | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
    groups: int = 2,
    allocation: float = 1.0,
) -> SampleSize:
    """How many people it takes to detect a gap or, given a limit, to settle whether it is met.

    The count is of people in the rate's denominator: for a true positive rate, those with a positive label.

    Parameters
    ----------
    rate, other : float
        The true rates of two groups. To confirm a limit, `other` defaults to `rate`.
    min_ratio, max_difference : float, optional
        The limit.
    power : float
        The chance of a conclusive result.
    confidence : float
    groups : int
        How many groups will be compared. The rest are taken to be like the second.
    allocation : float
        The second group's size over the first's.

    Examples
    --------
    >>> sample_size(0.5, 0.4).per_group
    388
    """
    alpha = check_confidence(confidence)
    other = rate if other is None else other
    if not (0 < rate < 1 and 0 < other < 1 and 0.5 <= power < 1 and groups >= 2 and allocation > 0):
        raise InputError(
            "Rates must lie between 0 and 1, power from 0.5 to below 1, groups from 2, and allocation above 0."
        )
    if min_ratio is not None and max_difference is not None:
        raise InputError("Give one limit: min_ratio or max_difference.")
    (low, low_size), (high, high_size) = sorted([(rate, 1.0), (other, allocation)])
    slope, allowed = 1.0 if min_ratio is None else min_ratio, max_difference or 0.0
    excess = slope * high - low - allowed
    if abs(excess) < 1e-12:
        raise InputError(
            "These rates have no gap to detect, or lie exactly on the limit, so no sample is large enough."
        )
    spread = null = math.sqrt(slope**2 * high * (1 - high) / high_size + low * (1 - low) / low_size)
    limited = min_ratio is not None or max_difference is not None
    if not limited:
        pooled = (rate + other * allocation) / (1 + allocation)
        null = math.sqrt(pooled * (1 - pooled) * (1 + 1 / allocation))
    pairs = groups * (groups - 1)
    # To pass, every pair must be shown inside the limit: no correction, but each may fall short.
    contested = 1 if excess > 0 else pairs if low == high else groups - 1

    def people(tail: float) -> int:
        return math.ceil(float((z_score(tail) * null + z_score((1 - power) / contested) * spread) / excess) ** 2)

    in_audit = people(float(pair_tail(alpha, groups)) if excess > 0 else alpha / 2)
    settings = {"rate": rate, "other": other, "min_ratio": min_ratio, "max_difference": max_difference}
    settings |= {"power": power, "confidence": confidence, "groups": groups, "allocation": allocation}
    per_group = in_audit if limited else people(alpha / pairs)
    found: Json = {
        "goal": "detect" if not limited else "fail" if excess > 0 else "pass",
        "per_group": per_group,
        "total": per_group + (groups - 1) * math.ceil(per_group * allocation),
        "per_group_in_audit": in_audit,
    }
    return SampleSize(dict_heading({}, settings) | found)
