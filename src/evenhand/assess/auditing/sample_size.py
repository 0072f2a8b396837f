"""`evenhand.sample_size`: how many people it takes to detect a gap, or to confirm a limit."""

import math
from typing import Literal

from evenhand.errors import InputError
from evenhand.parts import Part
from evenhand.result import Input, Record, check_confidence, heading
from evenhand.stats.bounds import z_score
from evenhand.stats.gaps import pair_tail

SampleGoal = Literal["detect", "pass", "fail"]


class SampleSizeSettings(Part, frozen=True, kw_only=True):
    """The settings of `evenhand.sample_size`."""

    rate: float
    other: float
    min_ratio: float | None
    max_difference: float | None
    power: float
    confidence: float
    groups: int
    allocation: float


class SampleSize(Record, frozen=True, kw_only=True, tag="sample_size"):
    """The result of `evenhand.sample_size`."""

    settings: SampleSizeSettings
    goal: SampleGoal
    """To detect a gap or, given a limit, to show that it is met or that it is broken."""
    per_group: int
    """The people needed in the first group; the second needs `allocation` times as many."""
    total: int
    per_group_in_audit: int
    """`per_group` for an audit's interval, which keeps a margin that a z test does not."""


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
    It is `((z_alpha * s0 + z_power * s1) / excess)**2`, where `excess` is how far the true gap lies beyond the
    limit, and `s0` and `s1` are its standard deviations for one person under the null hypothesis and in truth.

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
    # Any limit says that `slope * high - low` is at most some allowance. Having no gap is a limit too.
    slope = 1.0 if min_ratio is None else min_ratio
    excess = slope * high - low - (max_difference or 0.0)
    if abs(excess) < 1e-12:
        raise InputError(
            "These rates have no gap to detect, or lie exactly on the limit, so no sample is large enough."
        )
    spread = math.sqrt(slope**2 * high * (1 - high) / high_size + low * (1 - low) / low_size)
    ordered_pairs = groups * (groups - 1)

    def people(tail: float, null_spread: float = spread, contested: int = 1) -> int:
        """The first group's size, if each of `contested` pairs must be settled at the error rate `tail`."""
        z_power = z_score((1 - power) / contested)
        return math.ceil(float((z_score(tail) * null_spread + z_power * spread) / excess) ** 2)

    goal: SampleGoal
    if min_ratio is None and max_difference is None:
        goal = "detect"
        pooled = (rate + other * allocation) / (1 + allocation)
        pooled_spread = math.sqrt(pooled * (1 - pooled) * (1 + 1 / allocation))
        per_group = people(alpha / ordered_pairs, pooled_spread)
        in_audit = people(float(pair_tail(alpha, groups)), pooled_spread)
    elif excess > 0:
        goal = "fail"
        per_group = in_audit = people(float(pair_tail(alpha, groups)))
    else:
        goal = "pass"
        # Every pair must be shown inside the limit: no correction, but each may fall short.
        contested = ordered_pairs if low == high else groups - 1
        per_group = in_audit = people(alpha / 2, contested=contested)
    return SampleSize(
        **heading(Input()),
        settings=SampleSizeSettings(
            rate=rate,
            other=other,
            min_ratio=min_ratio,
            max_difference=max_difference,
            power=power,
            confidence=confidence,
            groups=groups,
            allocation=allocation,
        ),
        goal=goal,
        per_group=per_group,
        total=per_group + (groups - 1) * math.ceil(per_group * allocation),
        per_group_in_audit=in_audit,
    )
