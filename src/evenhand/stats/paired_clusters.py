"""How groups' shares differ between two tables whose clusters are the same, such as the logs of two rankers."""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.bounds import Bounds, Floats, Ints

_MOST_CONTRASTS = 400


@dataclass(frozen=True)
class ClusteredShares:
    """Each group's value, with each cluster's part of its error. Shapes: (groups,), and (groups, clusters) `moves`."""

    value: Floats
    moves: Floats
    unseen: Floats
    """The most that one more unit would move it. It keeps a bound off a change that no unit happened to show."""
    freedom: Floats

    @classmethod
    def of(cls, part: Floats, whole: Floats, unseen: Floats, scale: Floats | float = 1.0) -> "ClusteredShares":
        """`scale * part / whole`, from (groups, clusters) sums. The moves are the jackknife's."""
        with np.errstate(divide="ignore", invalid="ignore"):
            total = whole.sum(-1, keepdims=True)
            share = part.sum(-1, keepdims=True) / total
            moves = np.where(whole < total, (part - share * whole) / (total - whole), 0)
            weight = (whole / total) ** 2
            clusters = weight.sum(-1) ** 2 / (weight**2).sum(-1)
        return cls(share[:, 0] * scale, moves * np.reshape(scale, (-1, 1)), unseen, clusters - 1)

    def __getitem__(self, groups: Ints) -> "ClusteredShares":
        return ClusteredShares(self.value[groups], self.moves[groups], self.unseen[groups], self.freedom[groups])

    def with_zero(self) -> "ClusteredShares":
        """The same, and a last group whose value is exactly 0."""
        moves = np.vstack([self.moves, np.zeros(self.moves.shape[1])])
        return ClusteredShares(
            np.append(self.value, 0), moves, np.append(self.unseen, 0), np.append(self.freedom, np.inf)
        )


def _variance_of_change(old: ClusteredShares, new: ClusteredShares) -> Floats:
    return np.asarray(((new.moves - old.moves) ** 2).sum(-1) + new.unseen**2 + old.unseen**2)


def _freedom(old: ClusteredShares, new: ClusteredShares) -> Floats:
    """The degrees of freedom of each group's change, which fall when a few clusters hold much of its variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        of_variance = _variance_of_change(old, new) ** 2 / ((new.moves - old.moves) ** 4).sum(-1)
    return np.asarray(np.fmin(np.minimum(old.freedom, new.freedom), of_variance))


def _student(freedom: Floats, tail: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(np.clip(freedom, 1, 1e6), tail))


def share_change(old: ClusteredShares, new: ClusteredShares, tail: float) -> Bounds:
    """Each group's new value less its old one."""
    change = new.value - old.value
    reach = _student(_freedom(old, new), tail) * np.sqrt(_variance_of_change(old, new))
    return Bounds(change, change - reach, change + reach)


def largest_change(old: ClusteredShares, new: ClusteredShares, high: Ints, low: Ints, tail: float) -> Bounds:
    """The change in the largest of some differences, each of the group in `high` less the one in `low`.

    That is the max over the new differences of the min over the old, so each bound needs a correction for one set
    only, as in `stats.paired.gap_change`.
    """
    tail /= len(high)
    freedom = _freedom(old, new)
    quantile = _student(np.minimum(freedom[high], freedom[low]), tail)

    def contenders(side: ClusteredShares) -> tuple[Floats, Floats, Floats, Floats]:
        """Of the differences that could be the largest: values, moves, variances and quantiles."""
        values = side.value[high] - side.value[low]
        errors = np.sqrt((side.moves**2).sum(-1) + side.unseen**2)
        kept = np.argsort(-(values + quantile * (errors[high] + errors[low])))[:_MOST_CONTRASTS]
        kept = np.union1d(kept, [values.argmax()])
        moves = side.moves[high[kept]] - side.moves[low[kept]]
        variances = (moves**2).sum(-1) + side.unseen[high[kept]] ** 2 + side.unseen[low[kept]] ** 2
        return values[kept], moves, variances, quantile[kept]

    old_values, old_moves, old_variances, old_quantiles = contenders(old)
    new_values, new_moves, new_variances, new_quantiles = contenders(new)
    change = new_values[:, None] - old_values
    variance = new_variances[:, None] + old_variances - 2 * new_moves @ old_moves.T
    reach = np.maximum(new_quantiles[:, None], old_quantiles) * np.sqrt(variance.clip(0))
    return Bounds(change.min(1).max(), (change - reach).min(1).max(), (change + reach).min(1).max())
