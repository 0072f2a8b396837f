"""Which features a gap passes through, and what each adds to predicting the label.

Both come from an additive regression with a step function for each feature (Oaxaca and Blinder's split).
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.assess.causes.coding import coarse, indicators, level_means
from evenhand.assess.causes.people import People
from evenhand.assess.causes.results import FeatureChannel, GapChannels
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, take
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate
from evenhand.stats.bounds import Bools, Floats, Ints, normal_bounds

_MOST_ROWS = 40_000
_MOST_COLUMNS = 600
_FEWEST_LABELS = 20
_MOST_GROUPS = 10
_FEWEST_IN_GROUP = 10
_RIDGE = 1e-3


def channels_of(
    name: str,
    key: Factor,
    reference: int | None,
    features: Mapping[str, Feature],
    outcome: Floats,
    labels: Floats | None,
    people: People,
    order: Ints,
    alpha: float,
) -> list[GapChannels]:
    """Split the best-evidenced gap in `outcome` between two groups, or each group's gap to the level `reference`.

    A feature's part is the difference between the groups' means of its columns, times their coefficients. Its
    variance is the sum of each person's squared influence, through those means and through the coefficients.
    """
    known = key.flags(lambda level: level is not None)
    order = order[known[order]]
    if any(_has_many_values(feature, features) for feature in features.values()):
        # Such a feature is coded by its outcomes, which must come from other rows than the regression's.
        spare, rows = people.halves(order)
        rows = rows[:_MOST_ROWS]
    else:
        spare = order
        rows = order[:_MOST_ROWS]

    # The groups' own columns keep a direct effect of the attribute from being credited to its proxies.
    group = key.codes[rows]
    own_columns = indicators(coarse(Factor(group, key.levels), 30))
    blocks = [*_blocks(features, outcome, spare, rows), own_columns]
    *feature_spans, own_span = _spans(blocks)
    fit = _Regression.of(np.hstack(blocks), outcome[rows])
    gains = {} if labels is None else _label_gains(features, labels, spare, rows, people, alpha)

    def bounded(value: float, influence: Floats) -> Estimate:
        return estimate(normal_bounds(np.asarray(value), np.sqrt(people.variance(rows, influence)), alpha / 2))

    def between(highest: int, lowest: int) -> GapChannels:
        contrast = _Contrast(group == highest, group == lowest)
        channels = [
            FeatureChannel(feature=feature, gap=bounded(*fit.part(span, contrast)), label_gain=gains.get(feature))
            for feature, span in zip(features, feature_spans, strict=True)
        ]
        channels.sort(key=lambda channel: -abs(channel.gap.value or 0))
        return GapChannels(
            group=name,
            highest=key.levels[highest],
            lowest=key.levels[lowest],
            rows=len(rows),
            share=bool(np.isin(outcome[rows], (0, 1)).all()),
            gap=bounded(float(contrast.weights @ outcome[rows]), contrast.influence(outcome[rows])),
            unexplained=bounded(*fit.part(own_span, contrast)),
            features=tuple(channels),
        )

    if reference is None:
        return [between(*_surest_extremes(key, outcome, spare, rows))]
    sizes = people.count_by(rows, key)
    if sizes[reference] < 2:
        return []
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS].tolist()
    return [between(reference, other) for other in largest if other != reference and sizes[other] >= _FEWEST_IN_GROUP]


@dataclass(frozen=True)
class _Contrast:
    """The mean of one group's rows less that of another's."""

    in_first: Bools
    in_second: Bools

    @functools.cached_property
    def weights(self) -> Floats:
        """Their product with a column is its gap."""
        return np.asarray(self.in_first / self.in_first.sum() - self.in_second / self.in_second.sum())

    def influence(self, values: Floats) -> Floats:
        """What each row adds to the error of the gap in `values`."""
        group_means = np.where(self.in_first, values[self.in_first].mean(), values[self.in_second].mean())
        return np.asarray(self.weights * (values - group_means))


@dataclass(frozen=True)
class _Regression:
    """A least-squares fit, with the inverse of its Gram matrix."""

    design: Floats
    inverse: Floats
    beta: Floats
    residual: Floats

    @classmethod
    def of(cls, design: Floats, y: Floats) -> "_Regression":
        inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1])).astype(float)
        beta = inverse @ (design.T @ y)
        freedom = max(len(y) - design.shape[1], 1)
        return cls(design, inverse, beta, (y - design @ beta) * np.sqrt(len(y) / freedom))

    def part(self, span: slice, contrast: _Contrast) -> tuple[float, Floats]:
        """The part of a gap that some columns carry, and each row's influence on it."""
        column_gaps = contrast.weights @ self.design[:, span]
        through_means = contrast.influence(self.design[:, span] @ self.beta[span])
        through_coefficients = (self.design @ (self.inverse[:, span] @ column_gaps)) * self.residual
        return float(column_gaps @ self.beta[span]), through_means + through_coefficients


def _surest_extremes(key: Factor, outcome: Floats, spare: Ints, rows: Ints) -> tuple[int, int]:
    """The groups whose means on the spare rows are highest and lowest, after two standard errors of doubt."""
    groups = len(key.levels)
    sizes = np.bincount(key.codes[spare], minlength=groups).clip(1e-9)
    means = np.bincount(key.codes[spare], outcome[spare], groups) / sizes
    in_regression = np.bincount(key.codes[rows], minlength=groups) > 1
    doubt = np.where(in_regression, 2 * outcome.std() / np.sqrt(sizes), np.inf)
    highest = int((means - doubt).argmax())
    ceilings = means + doubt
    ceilings[highest] = np.inf
    return highest, int(ceilings.argmin())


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


def _label_gains(
    features: Mapping[str, Feature],
    labels: Floats,
    spare: Ints,
    rows: Ints,
    people: People,
    alpha: float,
) -> dict[str, Estimate]:
    """The share of the label's variance that is lost on held-out rows when each feature is left out.

    With V the inverse of the ridge regression's Gram matrix, leaving out the columns S moves the coefficients
    by `-V[:, S] @ solve(V[S, S], beta[S])`, so nothing is fitted twice.
    """
    spare = spare[~np.isnan(labels[spare])]
    rows = rows[~np.isnan(labels[rows])]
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
