"""Top-k lists that meet demands at the least loss of relevance.

At given prices, the best list just sorts each score, times its user's weight, plus its group's bonus. The prices
are found on a sample and corrected as the users are served; the last users are assigned exactly.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.programs import Mix, best_mix, generate

T = TypeVar("T")
_SAMPLE, _CHUNKS, _SHORTFALL_COST = 1000, 100, 50.0


def _in_blocks(work: Callable[[Ints], T], rows: Ints) -> list[T]:
    """Work on a few users at a time, so that their scores stay in the processor's cache."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, [rows[start : start + 2000] for start in range(0, len(rows), 2000)]))


class Problem:
    """Scores and group codes are (users, candidates), with NaN for no candidate."""

    def __init__(self, scores: Floats, groups: Ints, users: Ints, sizes: tuple[int, int], weights: Floats) -> None:
        self.scores, self.groups, self.users, self.sizes, self.weights = scores, groups, users, sizes, weights
        self.ragged = bool(np.isnan(least := scores.min()))

        def untouched(rows: Ints) -> tuple[Ints, Floats, Floats]:
            top = self.top(np.negative(scores[rows[0] : rows[-1] + 1]))
            return top, *self.measure(rows, top)

        self.plain, exposure, self.best = map(
            np.concatenate, zip(*_in_blocks(untouched, np.arange(len(scores))), strict=True)
        )
        self.exposure = exposure.sum(0)
        # Loss is relative, so where scores can be negative it is measured from the lowest.
        self.possible = np.bincount(
            users, self.best - min(float(np.nanmin(scores)) if self.ragged else least, 0) * exposure.sum(1), sizes[1]
        ).clip(1e-300)

    def top(self, falling: Floats) -> Ints:
        """The columns of each row's smallest values, in order. NaN sorts last."""
        k = len(self.weights)
        if falling.shape[1] <= 20 * k:
            return np.argsort(falling, axis=1)[:, :k].copy()
        some = np.argpartition(falling, k - 1, axis=1)[:, :k]
        return np.take_along_axis(some, np.argsort(np.take_along_axis(falling, some, 1), axis=1), 1)

    def measure(self, rows: Ints, top: Ints) -> tuple[Floats, Floats]:
        """Each list's exposure by group, and its relevance."""
        scores = self.scores[rows[:, None], top]
        weights = self.weights * ~np.isnan(scores)
        place = np.arange(len(rows))[:, None] * self.sizes[0] + self.groups[rows[:, None], top]
        exposure = np.bincount(place.ravel(), weights.ravel(), len(rows) * self.sizes[0]).reshape(len(rows), -1)
        return exposure.astype(float), (np.nan_to_num(scores) if self.ragged else scores) @ self.weights

    def outcomes(self, rows: Ints, top: Ints) -> Floats:
        """Each list's part of every group's share of exposure, and of its own user group's relative loss."""
        exposure, relevance = self.measure(rows, top)
        losses = np.zeros((len(rows), self.sizes[1]))
        losses[np.arange(len(rows)), self.users[rows]] = (self.best[rows] - relevance) / self.possible[self.users[rows]]
        return np.hstack([exposure / self.exposure.sum(), losses])

    @property
    def costs(self) -> Floats:
        """What each outcome adds to the overall relative loss."""
        return np.concatenate([np.zeros(self.sizes[0]), self.possible / self.possible.sum()])

    def lists(self, rows: Ints, costs: Floats) -> Ints:
        """The best lists when outcomes have these costs."""
        charge, care = costs[: self.sizes[0]] / self.exposure.sum(), costs[self.sizes[0] :] / self.possible
        falling = self.scores[rows] * -care[self.users[rows], None]
        falling += charge[self.groups[rows]]
        return self.top(falling)


@dataclass
class Market:
    """Ways of ranking some users, one for each set of prices that was tried."""

    problem: Problem
    rows: Ints
    left: Floats
    costs: list[Floats] = field(default_factory=list)
    tops: list[Ints] = field(default_factory=list)
    totals: list[Floats] = field(default_factory=list)

    def add(self, costs: Floats) -> None:
        """Rank everyone at these costs."""
        self.costs.append(costs)
        self.tops.append(self.problem.lists(self.rows, costs))
        self.totals.append(self.problem.outcomes(self.rows, self.tops[-1]).sum(0))

    def clear(self, right: Floats, scale: float = 1, rounds: int = 80) -> Mix:
        """The best mix of ways, if `scale` times these users' outcomes must meet the right sides."""
        if not self.costs:
            self.add(self.problem.costs)

        def program() -> tuple[Floats, Floats, Floats, Floats]:
            totals = scale * np.array(self.totals)
            return totals @ self.problem.costs, self.left @ totals.T, -np.eye(len(right)), right

        enough = 2e-4 * scale * len(self.rows) / len(self.problem.scores)
        generate(
            program, lambda prices: self.add(self.problem.costs + prices @ self.left), enough, rounds, _SHORTFALL_COST
        )
        mix = best_mix(*program(), free_cost=_SHORTFALL_COST)
        assert mix is not None
        return mix

    def assign(self, right: Floats) -> Ints:
        """One way for each user, or each chunk of users, by a small integer program."""
        mix = self.clear(right)
        hopeless = (self.left @ (mix.shares @ self.totals) > right + 1e-9).any()
        regret = np.array(self.totals) @ (self.problem.costs + mix.prices @ self.left)
        near, everything = np.union1d(np.flatnonzero(mix.shares), np.argsort(regret)[:2]), np.arange(len(regret))
        # The solver may overstep a limit by its own tolerance, so later tries keep a margin.
        for ways, margin in ((near, 0.0), (near, 3e-6), (everything, 3e-6)):
            top = self._choose(ways, right, margin)
            if hopeless or (self.left @ self.problem.outcomes(self.rows, top).sum(0) <= right + 1e-13).all():
                break
        return top

    def _choose(self, ways: Ints, right: Floats, margin: float) -> Ints:
        chunk = np.arange(len(self.rows)) % _CHUNKS
        into = sparse.csr_array((np.ones(len(chunk)), (chunk, np.arange(len(chunk)))))
        parts = np.array([into @ self.problem.outcomes(self.rows, self.tops[way]) for way in ways]).transpose(1, 0, 2)
        owner = np.repeat(np.arange(len(parts)), len(ways))
        kept = np.unique(np.column_stack([owner, parts.reshape(len(owner), -1)]), axis=0, return_index=True)[1]
        # Scaled to about 1 a chunk, so that the solver's tolerance is far below one impression.
        size = len(self.problem.scores) * len(parts) / len(self.rows)
        options, slack = size * parts.reshape(len(owner), -1)[kept], len(right)
        one_each = sparse.csr_array(
            (np.ones(len(kept)), (owner[kept], np.arange(len(kept)))), shape=(len(parts), len(kept) + slack)
        )
        limits = LinearConstraint(np.hstack([self.left @ options.T, -np.eye(slack)]), ub=size * right - margin)
        found = milp(
            np.r_[options @ self.problem.costs, np.full(slack, 1e4)],
            integrality=np.r_[np.ones(len(kept)), np.zeros(slack)],
            bounds=Bounds(0, np.inf),
            constraints=[LinearConstraint(one_each, 1, 1), limits],
            options={"mip_rel_gap": 0.02, "node_limit": 300},
        )
        chosen = ways[kept[found.x[: len(kept)] > 0.5] % len(ways)]
        return np.asarray(
            np.array([self.tops[way] for way in ways])[np.searchsorted(ways, chosen)[chunk], np.arange(len(chunk))]
        )


def solve(problem: Problem, left: Floats, right: Floats, seed: int) -> tuple[Ints, Floats]:
    """Every user's list, and their outcomes together. If the demands cannot be met, the lists that come closest."""
    everyone, top = np.random.default_rng(seed).permutation(len(problem.scores)), problem.plain.copy()
    done = np.r_[problem.exposure / problem.exposure.sum(), np.zeros(problem.sizes[1])]
    if (left @ done <= right).all():
        return top, done

    def serve(costs: Floats, rows: Ints) -> Floats:
        top[rows] = problem.lists(rows, costs)
        return np.asarray(problem.outcomes(rows, top[rows]).sum(0))

    market, waiting, done = Market(problem, everyone[-_SAMPLE:], left), everyone, 0 * done
    while len(waiting) > _SAMPLE:
        mix = market.clear(right - left @ done, len(waiting) / _SAMPLE, 3 if market.costs else 80)
        served, waiting = np.split(waiting, [len(waiting) - max(len(waiting) // 3, _SAMPLE)])
        parts = np.split(served, (np.cumsum(mix.shares)[:-1] * len(served)).round().astype(int))
        for costs, rows in zip(market.costs, parts, strict=True):
            done += sum(_in_blocks(functools.partial(serve, costs), np.sort(rows)))
    top[waiting] = market.assign(right - left @ done)
    done += problem.outcomes(waiting, top[waiting]).sum(0)
    if len(waiting) < len(everyone) and (left @ done > right + 1e-9).any():
        # Near the most that the candidates allow, the last users cannot make up the difference alone.
        top[everyone] = Market(problem, everyone, left).assign(right)
        done = problem.outcomes(everyone, top[everyone]).sum(0)
    return top, done
