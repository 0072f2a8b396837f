"""The best mix of some candidates under linear limits, and the search for more candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from evenhand.stats.bounds import Floats, Ints

Matrix = Any
"""A NumPy array or one of SciPy's sparse ones, which have no type in common."""

_NEGLIGIBLE_SHARE = 1e-9


class Program(NamedTuple):
    """The first arguments of `best_mix`."""

    loss: Floats
    left: Matrix
    free: Matrix
    right: Floats


@dataclass(frozen=True)
class Mix:
    """The share of each candidate, the loss, and the price of each inequality."""

    shares: Floats
    loss: float
    prices: Floats


def best_mix(
    loss: Floats,
    left: Matrix,
    free: Matrix,
    right: Floats,
    blocks: Ints | None = None,
    free_cost: float = 0,
) -> Mix | None:
    """Minimise `loss @ shares + free_cost * sum(extras)` with `left @ shares + free @ extras <= right`.

    Shares and extras are zero or more. It gives None if nothing meets the inequalities.

    Parameters
    ----------
    loss : (candidates,)
    left : (inequalities, candidates)
    free : (inequalities, extras)
    right : (inequalities,)
    blocks : (candidates,), optional
        The shares in each block add up to one. By default there is one block.
    """
    candidates = len(loss)
    extras = free.shape[1]
    if blocks is None:
        blocks = np.zeros(candidates, dtype=np.intp)
    block_sums = sparse.csr_array(
        (np.ones(candidates), (blocks, np.arange(candidates))),
        shape=(blocks.max() + 1, candidates + extras),
    )
    solved = linprog(
        np.concatenate([loss, np.full(extras, free_cost)]),
        A_ub=sparse.hstack([sparse.csr_array(left), sparse.csr_array(free)]),
        b_ub=right,
        A_eq=block_sums,
        b_eq=np.ones(block_sums.shape[0]),
        method="highs-ds",
    )
    if not solved.success:
        return None
    shares = solved.x[:candidates]
    shares = np.where(shares > _NEGLIGIBLE_SHARE, shares, 0)
    shares /= np.bincount(blocks, shares)[blocks]
    return Mix(shares, float(solved.fun), prices=-solved.ineqlin.marginals)


def generate(
    program: Callable[[], tuple[Floats, Matrix, Matrix, Floats]],
    respond: Callable[[Floats], None],
    enough: float,
    most: int,
    free_cost: float = 0,
) -> None:
    """Add up to `most` candidates, until the best mix is within `enough` of what any could give (column generation).

    `program` gives the `Program` of the candidates so far, and `respond` adds the best candidate at some
    (inequalities,) prices. At any prices that it has answered, `min(loss + prices @ left) - prices @ right` is a
    floor under the loss of every mix. Each round's prices lie halfway between those of the highest floor and the
    linear program's, which takes far fewer rounds than gradient steps do.
    """
    tried: list[Floats] = []
    for _ in range(most):
        loss, left, free, right = program()
        mix = best_mix(loss, left, free, right, free_cost=free_cost)
        assert mix is not None  # Constant rules, or a priced slack, always fit.
        if not tried:
            tried.append(np.zeros(len(right)))
        floors = [(loss + prices @ left).min() - prices @ right for prices in tried]
        if mix.loss - max(floors) < enough:
            return
        best_so_far = tried[int(np.argmax(floors))]
        next_prices = (best_so_far + mix.prices) / 2
        tried.append(next_prices)
        respond(next_prices)
