"""Bounds on means that allow for skew and heavy tails, from sums of powers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, normal_bounds, z_score
from evenhand.stats.design import Totals
from evenhand.stats.influence import Influence
from evenhand.stats.linearised import Linearised, clustering_of

FEWEST = 5
"""With fewer people than this, the spread is unknown and only the quantity's own limits bound its mean."""

_FEWEST_FOR_A_LIGHT_TAIL = 200
"""With fewer people than this in all, errors like those of incomes often look light-tailed."""
_PEOPLE_PER_KURTOSIS = 250
_ENOUGH_FOR_ANY_TAIL = 2000
"""With fewer people than both of these ask, a tail that looks heavy may be far heavier. They were set on incomes."""
_HEAVY_KURTOSIS = 4
"""Normal errors have 3, and 200 of them seldom show more than this."""

_HEAVY_SKEW = 3
"""Just above the skew of squared normal errors, for which a group's own moments are enough."""
_PEOPLE_PER_SQUARED_SKEW = 25
"""Cochran's rule for when a mean is close to normal."""

POWERS: dict[str, Callable[[Any, Any], Any]] = {
    "x": lambda x, _: x,
    "x2": lambda x, _: x * x,
    "x3": lambda x, _: x * x * x,
    "x4": lambda x, _: (x * x) * (x * x),
    "wx": lambda x, w: w * x,
    "wx2": lambda x, w: w * x * x,
}
"""What `mean_bounds` needs summed, each times the weight, of a value x and its weight w."""

BY_BUCKET = "x by bucket"
"""With ids, a further sum, (groups, buckets): that of x times the weight in each bucket."""
_HIDDEN = "hidden"
"""With ids, the part of the sum of squared weights times squared deviations that binning hides from `BY_BUCKET`."""

Limits = tuple[float, float]
UNLIMITED = (-np.inf, np.inf)


def mean_bounds(totals: Totals, sums: Mapping[str, Floats], tail: float | Floats, limits: Limits = UNLIMITED) -> Bounds:
    """Bound weighted means, given each group's people and its sums of `POWERS`, all of shape (groups,).

    The variance is the linearised one, `sum(w**2 * (x - mean)**2) / sum(w)**2`. Heavy tails lower its degrees of
    freedom to `2 n / (kurtosis - 1)`. A quantity without limits also gets the tail that all the groups together show.
    """
    weight = totals.weights
    size = totals.effective_size
    with np.errstate(divide="ignore", invalid="ignore"):
        mean, _, skew, kurtosis = _moments(sums, weight)
        squares = np.maximum(sums["wx2"] - 2 * mean * sums["wx"] + mean**2 * totals.squares, 0)
        error = np.sqrt(squares * size / (size - 1)) / weight
        freedom = np.minimum(size - 1, 2 * size / np.clip(kurtosis - 1, 1, size))
        if totals.clusters:
            found = _clustered_mean(totals, sums, squares, tail, limits)
            size = 1 / clustering_of(totals, ()).person_share
        else:
            found = skewed_bounds(mean, error, skew / np.sqrt(size), freedom, size, tail, limits)
        if np.isfinite(limits).all():
            return found
        everyone = _moments({name: np.asarray(np.nansum(sums[name])) for name in POWERS}, weight.sum())
        return _with_missed_tail(found, everyone, size, tail, limits)


def shows_tail(totals: Totals, squares: Floats, fourth_powers: Floats) -> bool:
    """Whether all these people together are enough to show how heavy a tail is, given their weighted sums."""
    everyone = totals.sum()
    size = 1 / clustering_of(everyone, ()).person_share if everyone.clusters else everyone.effective_size
    with np.errstate(divide="ignore", invalid="ignore"):
        kurtosis = float(np.nansum(fourth_powers) * everyone.weights / np.nansum(squares) ** 2)
    needed: float = _FEWEST_FOR_A_LIGHT_TAIL
    if kurtosis > _HEAVY_KURTOSIS:
        needed = min(_PEOPLE_PER_KURTOSIS * kurtosis, _ENOUGH_FOR_ANY_TAIL)
    return bool(np.round(size) >= needed)


def mean_square_bounds(totals: Totals, sums: Mapping[str, Floats], tail: float | Floats) -> Bounds:
    """`mean_bounds` for squares. One unseen value can outweigh all the rest, so too few people give no upper bound."""
    found = mean_bounds(totals, sums, tail, (0, np.inf))
    return found if shows_tail(totals, sums["x"], sums["x2"]) else found.with_ends(found.low, found.high + np.inf)


class _Moments(NamedTuple):
    mean: Floats
    variance: Floats
    skew: Floats
    kurtosis: Floats


def _moments(sums: Mapping[str, Floats], weight: Floats) -> _Moments:
    mean, m2, m3, m4 = (sums[name] / weight for name in ("x", "x2", "x3", "x4"))
    spread = m2 - mean**2
    varied = spread > 1e-7 * m2  # Below that, rounding swamps the higher moments.
    skew = np.where(varied, (m3 - 3 * mean * m2 + 2 * mean**3) / spread**1.5, 0)
    kurtosis = np.where(varied, (m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4) / spread**2, 3)
    return _Moments(mean, spread, skew, kurtosis)


def _with_missed_tail(found: Bounds, everyone: _Moments, size: Floats, tail: float | Floats, limits: Limits) -> Bounds:
    """Widen the long side for groups that are too small to have met a heavy tail that all groups together show.

    Such a group usually has none of the extreme values, and then looks both low and precise. A quantity with a floor
    gets the bound of a lognormal mean with everyone's coefficient of variation, itself taken at its upper bound.
    Any other gets at least everyone's standard deviation.
    """
    least, most = limits
    is_heavy = abs(everyone.skew) > _HEAVY_SKEW
    is_too_small = is_heavy & (size < _PEOPLE_PER_SQUARED_SKEW * everyone.skew**2)
    if not is_too_small.any():
        return found
    z = z_score(tail)
    if np.isfinite(least) and everyone.skew > 0:
        doubt = 1 + z * np.sqrt((everyone.kurtosis - 1) / np.nansum(size))
        log_variance = np.log1p(doubt * everyone.variance / (everyone.mean - least) ** 2 / size)
        reach = (found.value - least) * np.expm1(log_variance / 2 + z * np.sqrt(log_variance))
    else:
        reach = z * np.sqrt(everyone.variance / size)
    reach = np.where(is_too_small, reach, 0)
    if everyone.skew > 0:
        return found.with_ends(found.low, np.maximum(found.high, found.value + reach).clip(max=most))
    return found.with_ends(np.minimum(found.low, found.value - reach).clip(least), found.high)


def _clustered_mean(
    totals: Totals, sums: Mapping[str, Floats], squares: Floats, tail: float | Floats, limits: Limits
) -> Bounds:
    """The same bounds with buckets in place of people. Spread that the buckets do not show is taken at its worst."""
    clustering = clustering_of(totals, ())
    mean = sums["x"] / totals.weights
    moves = np.zeros_like(clustering.shares)
    hidden = squares
    if BY_BUCKET in sums:
        moves = clustering.moves(sums[BY_BUCKET] - sums["x"][..., None] * clustering.shares)
        hidden = sums.get(_HIDDEN, np.zeros_like(squares))
    hidden_variance = hidden * clustering.worst_effect / totals.weights**2 * (1 + 1 / clustering.freedom)
    variance = (moves**2).sum(-1) + hidden_variance
    skew = np.nan_to_num((moves**3).sum(-1) / variance**1.5)
    unevenness = np.nan_to_num((moves**4).sum(-1) / variance**2) - 1 / (clustering.freedom + 1)
    freedom = np.minimum(clustering.freedom, 2 / unevenness.clip(1e-12))
    found = skewed_bounds(mean, np.sqrt(variance), skew, freedom, 1 / clustering.person_share, tail, limits)
    own = np.sqrt(hidden_variance + variance * clustering.person_share)
    return Bounds(mean, found.low, found.high, Influence.of(moves, own))


def skewed_bounds(
    value: Floats,
    error: Floats,
    skew: Floats,
    freedom: Floats,
    size: Floats,
    tail: float | Floats,
    limits: Limits = UNLIMITED,
) -> Bounds:
    """Student's bounds, pushed out on the long side by Hall's transformation. `skew` is the estimate's own."""
    from scipy.special import stdtrit

    with np.errstate(divide="ignore", invalid="ignore"):
        t = -stdtrit(np.maximum(freedom, 1), tail)
        a = np.clip(np.abs(skew), 1e-6, 1) / 3
        long = np.maximum((1 - np.cbrt(1 - 3 * a * (t + a / 2))) / a, t)
        below = error * np.where(skew < 0, long, t)
        above = error * np.where(skew > 0, long, t)
        # A sample can miss this share of the population altogether, and it may lie at the limit.
        unseen = 1 - tail ** (1 / size)
        least, most = limits
        if np.isfinite(least):
            below = np.maximum(below, unseen * np.abs(least - value))
        if np.isfinite(most):
            above = np.maximum(above, unseen * np.abs(most - value))
        below = np.where(size < FEWEST, np.inf, below)
        above = np.where(size < FEWEST, np.inf, above)
    return Bounds(value, np.maximum(value - below, least), np.minimum(value + above, most))


def pooled_deviation(cells: Totals, mean: Floats, square: Floats, tail: float) -> Bounds:
    """The standard deviation within groups, with a normal interval on the log of the variance.

    `cells`, and each one's `mean` and mean `square`, are (groups, bins, labels).
    """
    weights = cells.weights
    people = cells.people.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        group_mean = (weights * mean).sum((1, 2), keepdims=True) / weights.sum((1, 2), keepdims=True)
        deviations = square - 2 * mean * group_mean + group_mean**2
        variance = (weights * deviations).sum() / weights.sum()
        error = np.sqrt((cells.squares * (deviations - variance) ** 2).sum()) / weights.sum() / variance
        if cells.clusters:
            linearised = Linearised.of(cells, deviations - variance, None)
            error = error * np.sqrt(linearised.effect(tail))
            people = np.maximum(1 / linearised.clustering.person_share, len(weights) + 1)
        unbiased = variance * people / (people - len(weights))
        return normal_bounds(np.log(unbiased), error, tail).map(lambda log_variance: np.exp(log_variance / 2))


def sums_of(
    total: Callable[[Floats], Floats], x: Floats, cells: Totals, within: Floats | None = None
) -> tuple[Totals, dict[str, Floats]]:
    """The arguments of `mean_bounds` for cells of mean `x` and variance `within`. `total` adds cells into groups."""
    weights = cells.weights
    typical_weight = np.divide(cells.squares, weights, out=np.zeros_like(weights), where=weights > 0)
    means = {name: power(x, typical_weight) for name, power in POWERS.items()}
    if within is not None:  # What a normal spread within each cell adds to its moments.
        means["x2"] = means["x2"] + within
        means["x3"] = means["x3"] + 3 * x * within
        means["x4"] = means["x4"] + (6 * x * x + 3 * within) * within
        means["wx2"] = means["wx2"] + typical_weight * within
    sums = {name: total(weights * mean) for name, mean in means.items()}
    if cells.clusters:
        sums[BY_BUCKET] = by_bucket(cells.reweighted(np.nan_to_num(x)).map(total))
        if within is not None:
            sums[_HIDDEN] = total(cells.squares * within)
    return cells.map(total), sums


def by_bucket(amounts: Totals) -> Floats:
    """The sum `BY_BUCKET`, from clustered totals that were reweighted by x and then added up into groups."""
    assert amounts.clusters is not None
    return amounts.clusters.dense()
