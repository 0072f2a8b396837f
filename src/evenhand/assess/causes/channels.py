"""Which features a gap passes through, and what each adds to predicting the label.

Both come from an additive regression with a step function for each feature (Oaxaca and Blinder's split).
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.assess.causes.coding import coarse, indicators, level_means
from evenhand.data.cells import Factor
from evenhand.data.rows import Feature, take
from evenhand.metrics.gaps import estimate
from evenhand.parts import Json
from evenhand.stats.bounds import Bounds, Floats, Ints, normal_bounds

_MOST_ROWS, _MOST_COLUMNS, _RIDGE = 40_000, 600, 1e-3


def channels_of(
    name: str,
    key: Factor,
    features: Mapping[str, Feature],
    outcome: Floats,
    labels: Floats | None,
    order: Ints,
    alpha: float,
) -> Json:
    """Split the best-evidenced gap in `outcome` between two groups of one attribute."""
    order = order[key.flags(lambda level: level is not None)[order]]
    many = any(isinstance(f, Factor) and len(f.levels) > _steps(features) for f in features.values())
    spare, rows = (order[::2], order[1::2][:_MOST_ROWS]) if many else (order, order[:_MOST_ROWS])
    sizes = np.bincount(key.codes[spare], minlength=len(key.levels)).clip(1e-9)
    means = np.bincount(key.codes[spare], outcome[spare], len(sizes)) / sizes
    doubt = np.where(np.bincount(key.codes[rows], minlength=len(sizes)) > 1, 2 * outcome.std() / np.sqrt(sizes), np.inf)
    high = int((means - doubt).argmax())
    low = int(np.where(np.arange(len(sizes)) == high, np.inf, means + doubt).argmin())
    sides = [key.codes[rows] == group for group in (high, low)]
    contrast = sides[0] / sides[0].sum() - sides[1] / sides[1].sum()

    # The groups' own columns keep a direct effect of the attribute from being credited to its proxies.
    blocks = [*_blocks(features, outcome, spare, rows), indicators(coarse(Factor(key.codes[rows], key.levels), 30))]
    design, spans, y = np.hstack(blocks), _spans(blocks), outcome[rows]
    inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1]))
    beta, apart = inverse @ (design.T @ y), contrast @ design
    residual = (y - design @ beta) * np.sqrt(len(y) / max(len(y) - design.shape[1], 1))

    def centred(values: Floats) -> Floats:
        return np.asarray(contrast * (values - np.where(sides[0], values[sides[0]].mean(), values[sides[1]].mean())))

    def part(span: slice) -> Json:
        influence = centred(design[:, span] @ beta[span]) + (design @ (inverse[:, span] @ apart[span])) * residual
        return estimate(normal_bounds(apart[span] @ beta[span], np.sqrt((influence**2).sum()), alpha / 2)).to_dict()

    entries = [{"feature": feature, "gap": part(span)} for feature, span in zip(features, spans, strict=False)]
    if labels is not None:
        known = [among[~np.isnan(labels[among])] for among in (spare, rows)]
        gains = (
            _label_gains(_blocks(features, np.nan_to_num(labels), *known), labels[known[1]], alpha)
            if min(map(len, known)) >= 20
            else []
        )
        entries = [
            entry | {"label_gain": estimate(gain).to_dict()} for entry, gain in zip(entries, gains, strict=False)
        ] or entries
    return {
        "group": name,
        "highest": key.levels[high],
        "lowest": key.levels[low],
        "rows": len(rows),
        "share": bool(np.isin(y, (0, 1)).all()),
        "gap": estimate(normal_bounds(contrast @ y, np.sqrt((centred(y) ** 2).sum()), alpha / 2)).to_dict(),
        "unexplained": part(spans[-1]),
        "features": sorted(entries, key=lambda entry: -abs(entry["gap"]["value"])),
    }


def _steps(features: Mapping[str, Feature]) -> int:
    return int(np.clip(_MOST_COLUMNS // len(features), 3, 20))


def _blocks(features: Mapping[str, Feature], target: Floats, spare: Ints, rows: Ints) -> list[Floats]:
    """Each feature's columns. A category with many values is put in steps by its mean target on spare rows."""
    blocks, steps = [], min(_steps(features), max(len(rows) // (20 * len(features)), 3))
    for feature in features.values():
        if isinstance(feature, Factor) and len(feature.levels) > _steps(features):
            feature = level_means(feature, spare, target[:, None])[feature.codes, 0]
        part = take(feature, rows)
        block = indicators(part if isinstance(part, Factor) else coarse(part, steps))
        if not isinstance(part, Factor) and not np.isnan(part).all():
            slope = np.nan_to_num(part - np.nanmean(part))
            block = np.column_stack([block, slope / (slope.std() or 1)])
        blocks.append(block)
    return blocks


def _spans(blocks: Sequence[Floats]) -> list[slice]:
    ends = np.cumsum([block.shape[1] for block in blocks]).tolist()
    return [slice(end - block.shape[1], end) for end, block in zip(ends, blocks, strict=True)]


def _label_gains(blocks: Sequence[Floats], y: Floats, alpha: float) -> list[Bounds]:
    """The share of the label's variance that is lost on held-out rows when each feature is left out."""
    design = np.hstack([*blocks, np.ones((len(y), 1))])
    fit, test, variance = design[::2], design[1::2], y.var() or np.nan
    inverse = np.linalg.inv(fit.T @ fit + np.eye(design.shape[1]))
    beta = inverse @ (fit.T @ y[::2])
    error, gains = y[1::2] - test @ beta, []
    for span in _spans(blocks):
        without = error + test @ (inverse[:, span] @ np.linalg.solve(inverse[span, span], beta[span]))
        lost = (without**2 - error**2) / variance
        gains.append(normal_bounds(lost.mean(), lost.std(ddof=1) / np.sqrt(len(lost)), alpha / 2))
    return gains
