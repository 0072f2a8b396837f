"""Which features a gap is associated with, and what each adds to predicting the label.

Both come from an additive regression with a step function for each feature (Oaxaca and Blinder's split).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.causes.coding import coarse, indicators, level_means
from evenhand.assess.causes.gap_parts import Contrast, Gap, SampledParts
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import FeatureChannel, GapChannels
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, take
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate
from evenhand.stats.bounds import Floats, Ints, normal_bounds

MOST_ROWS = 40_000
_MOST_COLUMNS = 600
_FEWEST_LABELS = 20
_FEWEST_SAMPLED = 2_000
_RIDGE = 1e-3


def channels_of(
    name: str,
    key: Factor,
    pairs: Sequence[tuple[int, int]],
    features: Mapping[str, Feature],
    outcome: Floats,
    gains: Mapping[str, Estimate],
    people: People,
    order: Ints,
    alpha: float,
) -> list[GapChannels]:
    """Split the gap in `outcome` between each pair of levels by what it is associated with.

    A feature's part is the difference between the groups' means of its columns, times their coefficients. Its
    variance is the sum of each person's squared influence, through those means and through the coefficients.
    """
    if not pairs:
        return []
    folds = _folds(key, pairs, features, people, order)
    fits = [_Regression.of(features, key, outcome, spare, rows) for spare, rows in folds]
    rows = np.concatenate([rows for _, rows in folds])

    def between(highest: int, lowest: int) -> GapChannels:
        gap = Gap.of(outcome, key, (highest, lowest), people, alpha)
        contrast = Contrast(key.codes[rows] == highest, key.codes[rows] == lowest)
        *parts, unexplained = gap.split(_sampled_parts(fits, contrast, outcome[rows], rows))
        return GapChannels(
            group=name,
            highest=key.levels[highest],
            lowest=key.levels[lowest],
            rows=gap.rows,
            rows_of_highest=int(np.count_nonzero(key.codes == highest)),
            sampled_rows=int(np.count_nonzero(contrast.weights)),
            share=bool(np.isin(outcome, (0, 1)).all()),
            gap=gap.whole(),
            unexplained=unexplained,
            features=largest_first(dict(zip(features, parts, strict=True)), gains),
        )

    return [between(*pair) for pair in pairs]


def largest_first(parts: Mapping[str, Estimate], gains: Mapping[str, Estimate]) -> tuple[FeatureChannel, ...]:
    """Each feature's part of a gap, with its gain."""
    channels = [FeatureChannel(feature=name, gap=part, label_gain=gains.get(name)) for name, part in parts.items()]
    return tuple(sorted(channels, key=lambda channel: -abs(channel.gap.value or 0)))


def _folds(
    key: Factor, pairs: Sequence[tuple[int, int]], features: Mapping[str, Feature], people: People, order: Ints
) -> list[tuple[Ints, Ints]]:
    """For each regression, the rows that code its features and the rows that it is fitted on."""
    in_sample = np.arange(len(order)) < MOST_ROWS
    for level in np.unique(pairs):
        in_sample[np.flatnonzero(key.codes[order] == level)[:_FEWEST_SAMPLED]] = True
    if not any(_has_many_values(feature, features) for feature in features.values()):
        return [(order, order[in_sample])]
    # Such a feature is coded by its outcomes, which must come from other people than the regression's.
    first = people.in_first_half(order)
    return [(order[~half], order[half & in_sample]) for half in (first, ~first)]


@dataclass(frozen=True)
class _Regression:
    """A least-squares fit, with the inverse of its Gram matrix and the columns of each feature."""

    design: Floats
    spans: Sequence[slice]
    inverse: Floats
    beta: Floats
    residual: Floats

    @classmethod
    def of(
        cls, features: Mapping[str, Feature], key: Factor, outcome: Floats, spare: Ints, rows: Ints
    ) -> "_Regression":
        blocks = [block - block.mean(axis=0) for block in _blocks(features, outcome, spare, rows)]
        # The groups' own columns keep a direct effect of the attribute from being credited to its proxies.
        own_columns = indicators(coarse(Factor(key.codes[rows], key.levels), 30))
        design = np.hstack([*blocks, own_columns])
        y = outcome[rows]
        inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1])).astype(float)
        beta = inverse @ (design.T @ y)
        freedom = max(len(y) - design.shape[1], 1)
        return cls(design, _spans(blocks), inverse, beta, (y - design @ beta) * np.sqrt(len(y) / freedom))

    def terms(self) -> Floats:
        """(rows, features): each feature's term of the fitted outcome."""
        return np.column_stack([self.design[:, span] @ self.beta[span] for span in self.spans])

    def influence(self, weights: Floats) -> Floats:
        """(rows, features): what each row adds, through the coefficients, to the error of `weights @ terms`."""
        column_gaps = weights @ self.design
        directions = np.column_stack([self.inverse[:, span] @ column_gaps[span] for span in self.spans])
        return np.asarray(self.design @ directions * self.residual[:, None])


def _sampled_parts(fits: Sequence[_Regression], contrast: Contrast, outcome: Floats, rows: Ints) -> SampledParts:
    """Each feature's part of the gap on the regressions' rows, and last the rest of that gap."""
    terms = np.vstack([fit.terms() for fit in fits])
    weights = np.split(contrast.weights, np.cumsum([len(fit.design) for fit in fits])[:-1])
    through_coefficients = np.vstack([fit.influence(own) for fit, own in zip(fits, weights, strict=True)])
    through_means = np.column_stack([contrast.influence(term) for term in terms.T])
    influence = through_means + through_coefficients
    values = contrast.weights @ terms
    rest = contrast.weights @ outcome - values.sum()
    rest_influence = contrast.influence(outcome) - influence.sum(axis=1)
    return SampledParts(np.append(values, rest), np.column_stack([influence, rest_influence]), (rows,))


def _most_steps(features: Mapping[str, Feature]) -> int:
    return int(np.clip(_MOST_COLUMNS // len(features), 3, 20))


def _has_many_values(feature: Feature, features: Mapping[str, Feature]) -> bool:
    return isinstance(feature, Factor) and len(feature.levels) > _most_steps(features)


def _blocks(features: Mapping[str, Feature], target: Floats, spare: Ints, rows: Ints) -> list[Floats]:
    """Each feature's (rows, columns). A category with many values is put in steps by its mean target on spare rows."""
    affordable = max(len(rows) // (20 * len(features)), 3)
    steps = min(_most_steps(features), affordable)
    blocks = []
    for feature in features.values():
        part = take(feature, rows)
        if isinstance(feature, Factor) and _has_many_values(feature, features):
            part = level_means(feature, spare, target[:, None])[feature.codes[rows], 0]
        if isinstance(part, Factor):
            blocks.append(indicators(part))
            continue
        block = indicators(coarse(part, steps))
        if not np.isnan(part).all():
            slope = np.nan_to_num(part - np.nanmean(part))
            block = np.column_stack([block, slope / (slope.std() or 1)])
        blocks.append(block)
    return blocks


def _spans(blocks: Sequence[Floats]) -> list[slice]:
    """The columns that each block takes when they stand side by side."""
    ends = np.cumsum([block.shape[1] for block in blocks]).tolist()
    return [slice(end - block.shape[1], end) for end, block in zip(ends, blocks, strict=True)]


def label_gains(
    features: Mapping[str, Feature], labels: Floats, people: People, order: Ints, alpha: float
) -> dict[str, Estimate]:
    """The share of the label's variance that is lost on held-out rows when each feature is left out.

    With V the inverse of the ridge regression's Gram matrix, leaving out the columns S moves the coefficients
    by `-V[:, S] @ solve(V[S, S], beta[S])`, so nothing is fitted twice.
    """
    spare = rows = order[~np.isnan(labels[order])]
    if any(_has_many_values(feature, features) for feature in features.values()):
        spare, rows = people.halves(rows)
    rows = rows[:MOST_ROWS]
    if min(len(spare), len(rows)) < _FEWEST_LABELS:
        return {}
    blocks = _blocks(features, np.nan_to_num(labels), spare, rows)
    y = labels[rows]
    variance = y.var() or np.nan
    design = np.hstack([*blocks, np.ones((len(y), 1))])
    is_training = people.in_first_half(rows)
    train = design[is_training]
    test = design[~is_training]
    inverse = np.linalg.inv(train.T @ train + np.eye(design.shape[1]))
    beta = inverse @ (train.T @ y[is_training])
    error = y[~is_training] - test @ beta

    gains = {}
    for name, span in zip(features, _spans(blocks), strict=True):
        error_without = error + test @ (inverse[:, span] @ np.linalg.solve(inverse[span, span], beta[span]))
        lost = (error_without**2 - error**2) / variance
        squares = people.variance(rows[~is_training], lost - lost.mean())
        gains[name] = estimate(normal_bounds(lost.mean(), np.sqrt(squares / len(lost) / (len(lost) - 1)), alpha / 2))
    return gains
