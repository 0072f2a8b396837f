"""The likeliest change of level in a series. Noise is judged on each side of it, so the change itself is no noise."""

from typing import NamedTuple

import numpy as np

from evenhand.stats.bounds import Bools, Floats, Ints
from evenhand.stats.variation import over

_PERSISTENCE = 0.5
"""The correlation that noise beyond sampling is taken to have from one batch to the next."""


class Side(NamedTuple):
    """The batches on one side of a step. Each array is (series,)."""

    mean: Floats
    variance: Floats
    """Of the mean."""
    deviation: Floats
    """The standard deviation of one batch."""


class Step(NamedTuple):
    """Each series as two levels. Each array is (series,)."""

    start: Ints
    """The first batch of the second level."""
    before: Side
    after: Side
    freedom: Floats
    """The degrees of freedom of the noise. It is zero if the series is too short to have a step."""

    def evidence(self, distance: Floats, variance: Floats) -> Floats:
        """The log likelihood ratio of Student's t, `freedom / 2 * log(1 + t**2 / freedom)`."""
        return np.asarray(self.freedom / 2 * np.log1p(over(distance**2, variance * self.freedom)))

    def is_sure(self, least_evidence: float, least_size: float) -> Bools:
        """Whether the levels are further apart than noise puts them, by a log likelihood ratio of `least_evidence`.

        Noise that lasts longer than is assumed makes small steps. So one must move by `least_size` standard deviations
        of a batch.
        """
        size = np.abs(self.after.mean - self.before.mean)
        is_large = size >= least_size * np.minimum(self.before.deviation, self.after.deviation)
        return is_large & (self.evidence(size, self.before.variance + self.after.variance) >= least_evidence)


def likeliest_step(
    values: Floats, sampling: Floats, between: Floats | float, fewest_before: int, fewest_after: int
) -> Step:
    """Split each series where two levels fit it best, by weighted least squares.

    `values` and their `sampling` variances are (batches, series). An infinite variance stands for a missing batch.
    `between` is (series,): the least variance that a batch has beyond sampling. The residuals can raise it.
    """
    weights = over(np.ones_like(sampling), sampling + between)
    is_present = weights > 0
    values = np.where(is_present, values, 0)
    values_from_mean = values - over((weights * values).sum(0), weights.sum(0))

    count_before = is_present.cumsum(0) - is_present
    is_allowed = is_present & (count_before >= fewest_before) & (is_present.sum(0) - count_before >= fewest_after)
    weight_after = weights[::-1].cumsum(0)[::-1]
    total_after = (weights * values_from_mean)[::-1].cumsum(0)[::-1]
    explained = over(total_after**2, weight_after * (weight_after[0] - weight_after))
    start = np.where(is_allowed, explained, -1).argmax(0)

    is_after = np.arange(len(values))[:, None] >= start
    shares = [over(weights * side, (weights * side).sum(0)) for side in (~is_after, is_after)]
    means = [(share * values).sum(0) for share in shares]
    residuals = values - np.where(is_after, means[1], means[0])
    freedom = np.where(is_allowed.any(0), is_present.sum(0) - 2.0, 0)
    dispersion = np.maximum(over((weights * residuals**2).sum(0), freedom), 1)
    variances = over(dispersion, weights)
    beyond_sampling = np.where(is_present, np.maximum(variances - sampling, 0), 0)
    before, after = (_side(mean, share, variances, beyond_sampling) for mean, share in zip(means, shares, strict=True))
    return Step(start, before, after, freedom)


def _side(mean: Floats, shares: Floats, variances: Floats, beyond_sampling: Floats) -> Side:
    """The errors of a mean that gives these `shares` to (batches, series) values."""
    batches = np.arange(len(shares))
    correlations = _PERSISTENCE ** np.abs(batches[:, None] - batches) - np.eye(len(batches))
    lasting = shares * np.sqrt(beyond_sampling)
    variance = (shares**2 * variances + lasting * (correlations @ lasting)).sum(0)
    return Side(mean, variance, np.sqrt((shares * variances).sum(0)))
