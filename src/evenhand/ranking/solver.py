"""Top-k lists that meet demands at the least loss of relevance.

At given prices, the best list just sorts each score, times its user's weight, plus its group's bonus. The prices
are found on a sample and corrected as the users are served; the last users are assigned exactly.

An outcome is a vector: each creator group's share of exposure, and then each user group's relative loss. Outcomes
add over users, and the demands are `left @ outcome <= right`.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from evenhand.ranking.demoted import lowest_ordinary_of_batch
from evenhand.stats.bounds import Floats, Ints
from evenhand.stats.programs import Mix, best_mix, generate

T = TypeVar("T")
SAMPLE = 1000
"""The users on whom prices are found."""
_BLOCK = 2000
_CHUNKS = 100
"""The integer program chooses for this many sets of users."""
_SHORTFALL_COST = 50.0
_ROUNDS = 80
_ROUNDS_TO_CORRECT = 3
_MARGIN = 3e-6
"""The integer solver may overstep a limit by its own tolerance, so later tries stay this far inside."""


def _in_blocks(work: Callable[[Ints], T], rows: Ints) -> list[T]:
    """Work on a few users at a time, so that their scores stay in the processor's cache."""
    blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, blocks))


class Problem:
    """The candidates, and what the model's own lists achieve.

    Attributes
    ----------
    scores, groups : arrays of (users, candidates)
        A score of NaN is no candidate. `ragged` says whether there is any.
    users : array of (users,)
        Each user's group.
    weights : array of (k,)
        What each place is worth.
    plain, best : arrays of (users, k) and (users,)
        The model's own lists, and their relevance.
    exposure : array of (creator groups,)
        The exposure in those lists.
    zero : float
        The score that counts as no relevance: 0, or the lowest score that is not demoted if that is negative.
    demoted : int
        How many scores lie below `zero`.
    possible : array of (user groups,)
        The relevance against which a group's loss is measured.
    """

    def __init__(
        self, scores: Floats, groups: Ints, users: Ints, creator_groups: int, user_groups: int, weights: Floats
    ) -> None:
        self.scores = scores
        self.groups = groups
        self.users = users
        self.creator_groups = creator_groups
        self.user_groups = user_groups
        self.weights = weights
        least_score = scores.min()
        self.ragged = bool(np.isnan(least_score))
        if self.ragged:
            least_score = np.nanmin(scores)

        def untouched(rows: Ints) -> tuple[Ints, Floats, Floats]:
            block = scores[rows[0] : rows[-1] + 1]  # A slice makes no copy.
            top = self.top(np.negative(block))
            return top, *self.measure(rows, top)

        tops, exposures, relevances = zip(*_in_blocks(untouched, np.arange(len(scores))), strict=True)
        self.plain = np.concatenate(tops)
        self.best = np.concatenate(relevances)
        exposure = np.concatenate(exposures)
        self.exposure = exposure.sum(0)
        # Loss is relative, so where scores can be negative it is measured from the lowest.
        self.zero = min(float(least_score), 0.0)
        self.demoted = 0
        worst = self.zero * exposure.sum(1)
        self.possible = np.bincount(users, self.best - worst, user_groups).clip(1e-300)
        if self.zero < 0:
            self._set_demoted_aside()

    def _set_demoted_aside(self) -> None:
        """Count relevance from the lowest of the other scores, if some lie far below them."""
        listed = np.take_along_axis(self.scores, self.plain, 1)
        lowest = lowest_ordinary_of_batch(self.scores, self.zero, float(np.nanmedian(listed)))
        if lowest == self.zero:
            return
        self.zero = min(lowest, 0.0)
        self.demoted = int((self.scores < self.zero).sum())
        heights = np.fmax(listed - self.zero, 0) @ self.weights
        possible = np.bincount(self.users, heights, self.user_groups)
        # A group of users with nothing but demoted scores has no other height to measure a loss against.
        self.possible = np.where(possible > 0, possible, self.possible)

    @property
    def plain_shares(self) -> Floats:
        """Each creator group's share of exposure in the model's own lists."""
        return np.asarray(self.exposure / self.exposure.sum())

    @property
    def costs(self) -> Floats:
        """What each part of an outcome adds to the overall relative loss."""
        return np.concatenate([np.zeros(self.creator_groups), self.possible / self.possible.sum()])

    def split(self, outcome: Floats) -> tuple[Floats, Floats]:
        """The creators' part of an outcome, or of its costs, and the users' part."""
        return outcome[: self.creator_groups], outcome[self.creator_groups :]

    def top(self, falling: Floats) -> Ints:
        """The columns of each row's smallest values, in order. NaN sorts last."""
        k = len(self.weights)
        if falling.shape[1] <= 20 * k:
            return np.argsort(falling, axis=1)[:, :k].copy()
        unordered = np.argpartition(falling, k - 1, axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(falling, unordered, 1), axis=1)
        return np.take_along_axis(unordered, order, 1)

    def measure(self, rows: Ints, top: Ints) -> tuple[Floats, Floats]:
        """The (rows, creator groups) exposure in some users' lists, and the (rows,) relevance."""
        scores = self.scores[rows[:, None], top]
        weights = self.weights * ~np.isnan(scores)
        shape = len(rows), self.creator_groups
        cell = np.arange(len(rows))[:, None] * self.creator_groups + self.groups[rows[:, None], top]
        exposure = np.bincount(cell.ravel(), weights.ravel(), len(rows) * self.creator_groups).reshape(shape)
        if self.ragged:
            scores = np.nan_to_num(scores)
        return exposure.astype(float), scores @ self.weights

    def outcomes(self, rows: Ints, top: Ints) -> Floats:
        """Each list's part of every group's share of exposure, and of its own user group's relative loss."""
        exposure, relevance = self.measure(rows, top)
        own_group = self.users[rows]
        losses = np.zeros((len(rows), self.user_groups))
        losses[np.arange(len(rows)), own_group] = (self.best[rows] - relevance) / self.possible[own_group]
        return np.hstack([exposure / self.exposure.sum(), losses])

    def lists(self, rows: Ints, costs: Floats) -> Ints:
        """The best lists when outcomes have these costs."""
        share_costs, loss_costs = self.split(costs)
        charge = share_costs / self.exposure.sum()
        care = loss_costs / self.possible
        falling = self.scores[rows] * -care[self.users[rows], None]
        falling += charge[self.groups[rows]]
        return self.top(falling)


@dataclass
class Market:
    """Ways of ranking some users. Each has the costs that were tried, the lists they gave, and their outcome."""

    problem: Problem
    rows: Ints
    left: Floats
    costs: list[Floats] = field(default_factory=list)
    tops: list[Ints] = field(default_factory=list)
    totals: list[Floats] = field(default_factory=list)

    def add(self, costs: Floats) -> None:
        """Rank everyone at these costs."""
        top = self.problem.lists(self.rows, costs)
        self.costs.append(costs)
        self.tops.append(top)
        self.totals.append(self._outcome(top))

    def _outcome(self, top: Ints) -> Floats:
        return np.asarray(self.problem.outcomes(self.rows, top).sum(0))

    def _costs_at(self, prices: Floats) -> Floats:
        return self.problem.costs + prices @ self.left

    def clear(self, right: Floats, scale: float = 1, rounds: int = _ROUNDS) -> Mix:
        """The best mix of ways, if `scale` times these users' outcomes must meet the right sides."""
        if not self.costs:
            self.add(self.problem.costs)

        def program() -> tuple[Floats, Floats, Floats, Floats]:
            totals = scale * np.array(self.totals)
            return totals @ self.problem.costs, self.left @ totals.T, -np.eye(len(right)), right

        enough = 2e-4 * scale * len(self.rows) / len(self.problem.scores)
        generate(program, lambda prices: self.add(self._costs_at(prices)), enough, rounds, _SHORTFALL_COST)
        mix = best_mix(*program(), free_cost=_SHORTFALL_COST)
        assert mix is not None
        return mix

    def assign(self, right: Floats) -> Ints:
        """One way for each user, or each chunk of users, by a small integer program."""
        mix = self.clear(right)
        hopeless = (self.left @ (mix.shares @ self.totals) > right + 1e-9).any()
        regret = np.array(self.totals) @ self._costs_at(mix.prices)
        likely = np.union1d(np.flatnonzero(mix.shares), np.argsort(regret)[:2])
        every_way = np.arange(len(regret))
        for ways, margin in ((likely, 0.0), (likely, _MARGIN), (every_way, _MARGIN)):
            top = self._choose(ways, right, margin)
            if hopeless or (self.left @ self._outcome(top) <= right + 1e-13).all():
                break
        return top

    def _choose(self, ways: Ints, right: Floats, margin: float) -> Ints:
        """The lists when each chunk takes one of `ways`. An option is one chunk with one way."""
        users = np.arange(len(self.rows))
        chunk_of_user = users % _CHUNKS
        into_chunks = sparse.csr_array((np.ones(len(users)), (chunk_of_user, users)))
        by_way = np.array([into_chunks @ self.problem.outcomes(self.rows, self.tops[way]) for way in ways])
        chunks = by_way.shape[1]
        outcomes = by_way.transpose(1, 0, 2).reshape(chunks * len(ways), -1)
        chunk_of_option = np.repeat(np.arange(chunks), len(ways))
        way_of_option = np.tile(ways, chunks)
        _, kept = np.unique(np.column_stack([chunk_of_option, outcomes]), axis=0, return_index=True)

        # Scaled to about 1 a chunk, so that the solver's tolerance is far below one impression.
        scale = len(self.problem.scores) * chunks / len(self.rows)
        taken = self._best_options(scale * outcomes[kept], chunk_of_option[kept], scale * right - margin)
        way_of_chunk = way_of_option[kept[taken]]
        tops = np.array([self.tops[way] for way in ways])
        return np.asarray(tops[np.searchsorted(ways, way_of_chunk)[chunk_of_user], users])

    def _best_options(self, outcomes: Floats, chunk: Ints, right: Floats) -> Ints:
        """The option that each chunk takes. The variables are a 0 or 1 for each, and a dear slack for each demand."""
        options = len(outcomes)
        slacks = len(right)
        membership = (np.ones(options), (chunk, np.arange(options)))
        one_each = sparse.csr_array(membership, shape=(chunk.max() + 1, options + slacks))
        demands = np.hstack([self.left @ outcomes.T, -np.eye(slacks)])
        found = milp(
            np.concatenate([outcomes @ self.problem.costs, np.full(slacks, 1e4)]),
            integrality=np.concatenate([np.ones(options), np.zeros(slacks)]),
            bounds=Bounds(0, np.inf),
            constraints=[LinearConstraint(one_each, 1, 1), LinearConstraint(demands, ub=right)],
            options={"mip_rel_gap": 0.02, "node_limit": 300},
        )
        return np.flatnonzero(found.x[:options] > 0.5)


def solve(problem: Problem, left: Floats, right: Floats, seed: int) -> tuple[Ints, Floats]:
    """Every user's list, and their outcome together. If the demands cannot be met, the lists that come closest."""
    top = problem.plain.copy()
    untouched = np.concatenate([problem.plain_shares, np.zeros(problem.user_groups)])
    if (left @ untouched <= right).all():
        return top, untouched

    def serve(costs: Floats, rows: Ints) -> Floats:
        top[rows] = problem.lists(rows, costs)
        return np.asarray(problem.outcomes(rows, top[rows]).sum(0))

    everyone = np.random.default_rng(seed).permutation(len(problem.scores))
    market = Market(problem, everyone[-SAMPLE:], left)
    waiting = everyone
    done = np.zeros_like(untouched)
    while len(waiting) > SAMPLE:
        rounds = _ROUNDS_TO_CORRECT if market.costs else _ROUNDS
        mix = market.clear(right - left @ done, len(waiting) / SAMPLE, rounds)
        held_back = max(len(waiting) // 3, SAMPLE)
        served, waiting = np.split(waiting, [len(waiting) - held_back])
        # Each way serves its share of these users.
        cuts = (np.cumsum(mix.shares)[:-1] * len(served)).round().astype(int)
        for costs, rows in zip(market.costs, np.split(served, cuts), strict=True):
            done += sum(_in_blocks(functools.partial(serve, costs), np.sort(rows)))
    top[waiting] = market.assign(right - left @ done)
    done += problem.outcomes(waiting, top[waiting]).sum(0)
    if len(waiting) < len(everyone) and (left @ done > right + 1e-9).any():
        # Near the most that the candidates allow, the last users cannot make up the difference alone.
        top[everyone] = Market(problem, everyone, left).assign(right)
        done = problem.outcomes(everyone, top[everyone]).sum(0)
    return top, done
