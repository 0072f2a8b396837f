"""Which features a gap passes through, and what each adds to predicting the label.

Both come from an additive regression with a step function for each feature (Oaxaca and Blinder's split).
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.assess.causes.coding import coarse, indicators, level_means
from evenhand.assess.causes.results import FeatureChannel, GapChannels
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, take
from evenhand.metrics.gaps import estimate
from evenhand.parts import Estimate
from evenhand.stats.bounds import Floats, Ints, normal_bounds

_MOST_ROWS = 40_000
_MOST_COLUMNS = 600
_FEWEST_LABELS = 20
_RIDGE = 1e-3


def channels_of(
    name: str,
    key: Factor,
    features: Mapping[str, Feature],
    outcome: Floats,
    labels: Floats | None,
    order: Ints,
    alpha: float,
) -> GapChannels:
    """Split the best-evidenced gap in `outcome` between two groups of one attribute.

    A feature's part is the difference between the groups' means of its columns, times their coefficients. Its
    variance is the sum of each row's squared influence, through those means and through the coefficients.
    """
    known = key.flags(lambda level: level is not None)
    order = order[known[order]]
    if any(_has_many_values(feature, features) for feature in features.values()):
        # Such a feature is coded by its outcomes, which must come from other rows than the regression's.
        spare = order[::2]
        rows = order[1::2][:_MOST_ROWS]
    else:
        spare = order
        rows = order[:_MOST_ROWS]
    highest, lowest = _surest_extremes(key, outcome, spare, rows)
    in_highest = key.codes[rows] == highest
    in_lowest = key.codes[rows] == lowest
    contrast = in_highest / in_highest.sum() - in_lowest / in_lowest.sum()  # Its product with a column is the gap.

    # The groups' own columns keep a direct effect of the attribute from being credited to its proxies.
    own_columns = indicators(coarse(Factor(key.codes[rows], key.levels), 30))
    blocks = [*_blocks(features, outcome, spare, rows), own_columns]
    *feature_spans, own_span = _spans(blocks)
    design = np.hstack(blocks)
    y = outcome[rows]
    inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1]))
    beta = inverse @ (design.T @ y)
    column_gaps = contrast @ design
    freedom = max(len(y) - design.shape[1], 1)
    residual = (y - design @ beta) * np.sqrt(len(y) / freedom)

    def influence_on_gap(values: Floats) -> Floats:
        group_means = np.where(in_highest, values[in_highest].mean(), values[in_lowest].mean())
        return np.asarray(contrast * (values - group_means))

    def bounded(value: Floats, influence: Floats) -> Estimate:
        return estimate(normal_bounds(value, np.sqrt((influence**2).sum()), alpha / 2))

    def part(span: slice) -> Estimate:
        through_means = influence_on_gap(design[:, span] @ beta[span])
        through_coefficients = (design @ (inverse[:, span] @ column_gaps[span])) * residual
        return bounded(column_gaps[span] @ beta[span], through_means + through_coefficients)

    gains = {} if labels is None else _label_gains(features, labels, spare, rows, alpha)
    channels = [
        FeatureChannel(feature=feature, gap=part(span), label_gain=gains.get(feature))
        for feature, span in zip(features, feature_spans, strict=True)
    ]
    channels.sort(key=lambda channel: -abs(channel.gap.value or 0))
    return GapChannels(
        group=name,
        highest=key.levels[highest],
        lowest=key.levels[lowest],
        rows=len(rows),
        share=bool(np.isin(y, (0, 1)).all()),
        gap=bounded(contrast @ y, influence_on_gap(y)),
        unexplained=part(own_span),
        features=tuple(channels),
    )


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
    train = design[::2]
    test = design[1::2]
    inverse = np.linalg.inv(train.T @ train + np.eye(design.shape[1]))
    beta = inverse @ (train.T @ y[::2])
    error = y[1::2] - test @ beta

    gains = {}
    for name, span in zip(features, _spans(blocks), strict=True):
        error_without = error + test @ (inverse[:, span] @ np.linalg.solve(inverse[span, span], beta[span]))
        lost = (error_without**2 - error**2) / variance
        gains[name] = estimate(normal_bounds(lost.mean(), lost.std(ddof=1) / np.sqrt(len(lost)), alpha / 2))
    return gains
