"""The best mix of some candidates under linear limits, and the search for more candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from evenhand.stats.bounds import Floats, Ints


@dataclass(frozen=True)
class Mix:
    """The share of each candidate, the loss, and the price of each inequality."""

    shares: Floats
    loss: float
    prices: Floats


def best_mix(
    loss: Floats, left: Any, free: Any, right: Floats, blocks: Ints | None = None, free_cost: float = 0
) -> Mix | None:
    """Minimise `loss` over shares that sum to one in each block, with `left @ shares + free @ anything <= right`."""
    size, extra = len(loss), free.shape[1]
    blocks = np.zeros(size, dtype=np.intp) if blocks is None else blocks
    sums = sparse.csr_array((np.ones(size), (blocks, np.arange(size))), shape=(blocks.max() + 1, size + extra))
    found = linprog(
        np.r_[loss, np.full(extra, free_cost)],
        sparse.hstack([sparse.csr_array(left), sparse.csr_array(free)]),
        right,
        sums,
        np.ones(sums.shape[0]),
        method="highs-ds",
    )
    if not found.success:
        return None
    shares = np.where(found.x[:size] > 1e-9, found.x[:size], 0)
    return Mix(shares / np.bincount(blocks, shares)[blocks], float(found.fun), -found.ineqlin.marginals)


def generate(
    program: Callable[[], tuple[Floats, Any, Any, Floats]],
    respond: Callable[[Floats], None],
    enough: float,
    most: int,
    free_cost: float = 0,
) -> None:
    """Add candidates until the best mix is within `enough` of what any could give.

    `program` gives the losses and inequalities of the candidates so far, and `respond` adds the best
    candidate at some prices. Each round's prices lie between the best
    so far and the linear program's, which takes far fewer rounds than gradient steps do.
    """
    tried: list[Floats] = []
    for _ in range(most):
        loss, left, free, right = program()
        mix = best_mix(loss, left, free, right, free_cost=free_cost)
        assert mix is not None  # Constant rules, or a priced slack, always fit.
        tried = tried or [np.zeros(len(right))]
        floors = [(loss + prices @ left).min() - prices @ right for prices in tried]
        if mix.loss - max(floors) < enough:
            return
        tried.append((tried[int(np.argmax(floors))] + mix.prices) / 2)
        respond(tried[-1])
