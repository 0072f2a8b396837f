"""One attribute's regression, and the gaps that it gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evenhand.assess.adjusting.terms import Term, matrix_of, with_next_cut
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bools, Floats
from evenhand.stats.model_matrix import ModelMatrix, independent_columns, inverse_of
from evenhand.stats.regression import Fit, least_squares, logistic
from evenhand.stats.sandwich import Residuals, Sample

_MOST_ROUNDS = 8
"""Each round may add one sharp cut to each factor."""


@dataclass(frozen=True)
class Contrast:
    """A gap whose interval can be had at any level."""

    value: float
    reach: Callable[[float], tuple[float, float]]
    """From the error rate of each end to how far the interval reaches below and above."""
    largest: float = math.inf

    def ends(self, tail: float) -> tuple[float, float]:
        """Bounds that are each wrong with the chance `tail`."""
        below, above = self.reach(tail)
        return max(self.value - below, -self.largest), min(self.value + above, self.largest)

    def estimate(self, alpha: float) -> Estimate:
        """With its two-sided interval."""
        return Estimate.of(self.value, *self.ends(alpha / 2))


def raw_gap(residuals: Residuals, group: int, reference: int) -> Contrast:
    """The difference of two groups' means, given `Residuals.of_means`."""
    sample = residuals.sample
    levers = np.zeros(sample.groups)
    levers[group] = 1 / sample.group_weights[group]
    levers[reference] = -1 / sample.group_weights[reference]
    spread = residuals.spread(levers[sample.group], (group, reference))
    means = float(sample.means[group]), float(sample.means[reference])
    if sample.is_binary:
        return Contrast(means[0] - means[1], lambda tail: spread.around_rates(means, tail), 1.0)
    return Contrast(means[0] - means[1], spread.around_amount)


@dataclass(frozen=True)
class Layout:
    """The columns of a model, before it is fitted."""

    terms: Sequence[Term]
    matrix: ModelMatrix
    owned: list[list[int]]
    """The columns of each term."""
    gram: Floats
    kept: Bools
    """The columns that are not redundant. Groups come last, so a factor never gives way to one."""

    @classmethod
    def of(cls, terms: Sequence[Term], sample: Sample, reference: int) -> "Layout":
        matrix, owned = matrix_of(terms, sample, reference)
        gram = matrix.gram(sample.weight)
        others = [group for group in range(sample.groups) if group != reference]
        order = [reference, *(column for columns in owned for column in columns), *others]
        return cls(terms, matrix, owned, gram, independent_columns(gram, order))

    def fit(self, sample: Sample) -> Fit:
        """Regress the sample's outcome on these columns."""
        inverse = inverse_of(self.gram, self.kept)
        if sample.is_binary:
            return logistic(self.matrix, sample.outcome, sample.weight, inverse, self.kept)
        return least_squares(self.matrix, sample.outcome, sample.weight, inverse)


@dataclass(frozen=True)
class Model:
    """The outcome regressed on the factors and the group: logistic for a decision, and linear for an amount."""

    sample: Sample
    reference: int
    layout: Layout
    fit: Fit
    residuals: Residuals

    @classmethod
    def of(cls, layout: Layout, sample: Sample, reference: int) -> "Model":
        """Fit, and fit again for as long as the residuals show sharp cuts."""
        fit = layout.fit(sample)
        for _ in range(_MOST_ROUNDS if any(term.bends for term in layout.terms) else 0):
            if is_exact(sample, fit):
                break
            residual = sample.weight * (sample.outcome - fit.mean)
            variance = _variance_of(residual, sample, fit)
            terms = [with_next_cut(term, sample, residual, variance) for term in layout.terms]
            if all(new is old for new, old in zip(terms, layout.terms, strict=True)):
                break
            layout = Layout.of(terms, sample, reference)
            fit = layout.fit(sample)
        return cls(sample, reference, layout, fit, Residuals.of_fit(sample, layout.matrix, fit))

    def marginal_effect(self, group: int) -> Contrast:
        """The mean over everyone of the fitted outcome as a member of `group`, less that as one of the reference."""
        sample, fit, matrix = self.sample, self.fit, self.layout.matrix
        pair = group, self.reference
        if not sample.is_binary:
            spread = self.residuals.spread(matrix.times(fit.inverse[group]), pair)
            return Contrast(float(fit.coefficients[group]), spread.around_amount)
        shifts = fit.coefficients[: sample.groups].copy()
        shifts[self.reference] = 0
        baseline = fit.linear - shifts[sample.group]
        as_group, as_reference = expit(baseline + shifts[group]), expit(baseline)
        total = sample.weight.sum()
        shares = sample.weight / total
        rates = float(shares @ as_group), float(shares @ as_reference)
        value = rates[0] - rates[1]

        group_slope = shares * as_group * (1 - as_group)
        gradient = matrix.totals(group_slope - shares * as_reference * (1 - as_reference))
        gradient[[other for other in range(sample.groups) if other != self.reference]] = 0
        gradient[group] = group_slope.sum()
        who_was_sampled = (as_group - as_reference - value) / total
        spread = self.residuals.spread(matrix.times(fit.inverse @ gradient), pair, who_was_sampled)
        return Contrast(value, lambda tail: spread.around_rates(rates, tail), 1.0)

    def odds_ratio(self, group: int, alpha: float) -> Estimate:
        """The group's odds of the positive decision over the reference's, at the same factors."""
        value = float(self.fit.coefficients[group])
        spread = self.residuals.spread(self.layout.matrix.times(self.fit.inverse[group]), (group, self.reference))
        rates = float(self.sample.means[group]), float(self.sample.means[self.reference])
        below, above = spread.around_log_odds(rates, alpha / 2)
        # Many columns for the events push a logistic coefficient away from zero, by about their mean leverage.
        unbiased = value * (1 - self.residuals.leverage)
        ends = np.array([value, min(value, unbiased) - below, max(value, unbiased) + above])
        with np.errstate(over="ignore"):
            return Estimate.of(*np.exp(ends))


def _variance_of(residual: Floats, sample: Sample, fit: Fit) -> Floats:
    """What each weighted residual adds to the variance of a sum of them, with the design effect of any ids."""
    each = fit.slope if sample.is_binary else np.average((sample.outcome - fit.mean) ** 2, weights=sample.weight)
    variance: Floats = sample.weight**2 * each / sample.count
    if sample.clusters is None:
        return variance
    return variance * max(float((np.bincount(sample.clusters, residual) ** 2).sum() / variance.sum()), 1.0)


def is_exact(sample: Sample, fit: Fit) -> bool:
    """Whether a fit leaves nothing over but rounding."""
    left = sample.weight @ (sample.outcome - fit.mean) ** 2
    around_mean = sample.outcome - np.average(sample.outcome, weights=sample.weight)
    return bool(left <= 1e-14 * (sample.weight @ around_mean**2))
