"""What rows that share an id do to the variance of a mean or a share."""

from dataclasses import dataclass

import numpy as np

from evenhand.stats.bounds import Floats, z_score

_UNSEEN_PEOPLE = 0.5
"""How many people, whose rows are all alike, the design effect allows for besides those who were seen."""


@dataclass(frozen=True, slots=True)
class Clustering:
    """How the rows behind each of an array of estimates are spread over people."""

    total: Floats
    """The weight of the rows."""
    shares: Floats
    """(..., buckets): each bucket's share of it."""
    person_share: Floats
    """The share held by the person to whom a typical row belongs: one over the effective number of people."""
    worst_effect: Floats
    """The design effect if all the rows of a person were alike."""

    @classmethod
    def of(cls, sizes: Floats, squares: Floats) -> "Clustering":
        """From the (..., buckets) weights, and the sum of the rows' squared weights.

        When ids are hashed into B buckets, the squared distances of the buckets' shares from 1 / B add up, on
        average, to `1 - 1 / B` times the sum of the people's squared shares.
        """
        buckets = sizes.shape[-1]
        total = sizes.sum(-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.nan_to_num(sizes / total[..., None])
            row_share = squares / total**2
            person_share = np.maximum(((shares**2).sum(-1) - 1 / buckets) / (1 - 1 / buckets), row_share)
            return cls(total, shares, person_share, np.nan_to_num(person_share / row_share, nan=1))

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of a variance over the buckets: how many effectively make it up, less one."""
        squares = self.shares**2
        return np.asarray(np.maximum(squares.sum(-1) ** 2 / (squares**2).sum(-1).clip(1e-30) - 1, 1))

    @property
    def heavy_share(self) -> Floats:
        """The share held by a person typical of those who make up the variance. It is large if a few have most rows."""
        excess = self.shares - 1 / self.shares.shape[-1]
        squares = excess**2
        return np.asarray(np.maximum((squares * excess).sum(-1) / squares.sum(-1).clip(1e-30), self.person_share))

    def student_factor(self, tail: float | Floats) -> Floats:
        """Student's quantile over the normal one."""
        from scipy.special import stdtrit

        return np.asarray(-stdtrit(self.freedom, tail) / z_score(tail))

    def moves(self, residuals: Floats) -> Floats:
        """Each bucket's part of the error of a mean, from its (..., buckets) sum of weighted residuals."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.unshrunk(residuals / self.total[..., None])

    def unshrunk(self, moves: Floats) -> Floats:
        """A large bucket pulls the estimate towards itself, and so hides part of its own move. Put that back."""
        return np.asarray(moves / np.sqrt((1 - self.shares).clip(1e-6)))

    def design_effect(
        self, moves: Floats, row_variance: Floats, distance: Floats, tail: float | Floats, least: float = 1
    ) -> Floats:
        """The variance over buckets, as a multiple of that for independent rows.

        Few hits say little of how hits cluster, so both variances gain part of a person whose rows all lie at
        `distance` from the estimate. With no hits, that gives `worst_effect`. The effect is then raised by
        `(t / z)**2` for having been estimated, but not past the worst.
        """
        unseen = _UNSEEN_PEOPLE * (self.heavy_share * distance) ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            effect = ((moves**2).sum(-1) + unseen) / (row_variance + unseen / self.worst_effect)
            effect = np.where(np.isfinite(effect), effect, self.worst_effect)
            raised = effect * self.student_factor(tail) ** 2
        return np.asarray(np.maximum(effect, np.fmin(raised, self.worst_effect)).clip(least))
