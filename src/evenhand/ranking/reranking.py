"""`evenhand.ranking.rerank`: a whole batch of lists at once."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.data.arrays import Missing, missing_by_attribute, read_attribute
from evenhand.data.cells import Factor
from evenhand.data.memory import factorize
from evenhand.data.placeholders import is_placeholder
from evenhand.data.values import fold
from evenhand.errors import InputError, listing
from evenhand.parts import Json
from evenhand.ranking.demands import MAX_GROUPS, Demands, place_weights
from evenhand.ranking.solver import Market, Problem, solve
from evenhand.result import Result, dict_heading
from evenhand.stats.bounds import Floats, Ints

_STRENGTHS = (0, 0.2, 0.4, 0.6, 0.8, 1, 1.2)


@dataclass(frozen=True, repr=False, eq=False)
class Reranking(Result):
    """The result of `rerank`. Its figures describe this batch, in the model's own scores, so they have no interval.

    Attributes
    ----------
    top : array of (users, k)
        The columns of `scores` to show, in order, and -1 where a user has too few candidates.
    """

    kind = "reranking"
    top: Ints
    _problem: Problem
    _demands: Demands
    _names: tuple[Sequence[str | None], Sequence[str | None]]
    _outcome: Floats
    _settings: Json
    notes: tuple[str, ...] = ()

    @property
    def met(self) -> bool:
        """Whether every demand is met."""
        left, right = self._demands.inequalities(len(self._names[1]))
        return bool((left @ self._outcome <= right + 1e-8).all())

    @functools.cached_property
    def _tradeoff(self) -> list[Json]:
        """What weaker and stronger floors would cost, from the linear program on a sample of the users."""
        problem, demands, size = self._problem, self._demands, len(self._names[0])
        rows = np.random.default_rng(0).permutation(len(self.top))[:1000]
        before, floored = problem.exposure / problem.exposure.sum(), demands.least > 0
        left, right = demands.inequalities(len(self._names[1]))
        market, points = Market(problem, rows, left), []
        for strength in _STRENGTHS if floored.any() else ():
            least = np.minimum(before, demands.least) + strength * (demands.least - before).clip(0)
            bounds = np.r_[-least[floored], right[floored.sum() :]]
            shares = market.clear(bounds, len(self.top) / len(rows)).shares
            outcome = len(self.top) / len(rows) * shares @ market.totals
            point = {
                "floor_met": float((outcome[:size][floored] / demands.least[floored]).min()),
                "relevance_kept": float(1 - outcome @ problem.costs),
            }
            points.append(point | {"user_gap": float(np.ptp(outcome[size:]))})
        return points

    def to_dict(self) -> Json:
        problem, size = self._problem, len(self._names[0])
        shares = zip(
            self._names[0],
            problem.exposure / problem.exposure.sum(),
            self._outcome,
            self._demands.least,
            self._demands.most,
            strict=False,
        )
        losses = zip(self._names[1], np.bincount(problem.users).tolist(), self._outcome[size:].tolist(), strict=True)
        return dict_heading({}, dict(self._settings), len(self.top), self.notes) | {
            "kind": self.kind,
            "met": self.met,
            "relevance_kept": float(1 - self._outcome @ problem.costs),
            "user_gap": float(np.ptp(self._outcome[size:])),
            "creators": [
                {"name": name, **dict(zip(("before", "after", "least", "most"), map(float, values), strict=True))}
                for name, *values in shares
            ],
            "users": [{"name": name, "n": n, "loss": loss} for name, n, loss in losses],
            "tradeoff": [dict(point) for point in self._tradeoff],
        }


def _coded(name: str, values: Any, missing: Sequence[str] | None) -> Factor:
    if isinstance(values, Factor):
        return values
    array = np.asarray(values)
    key = factorize(array.ravel())
    if array.dtype.kind in "iu" and len(key.levels) <= MAX_GROUPS and array.ndim == 2 and not missing:
        key = Factor(key.codes, [str(level) for level in key.levels])  # Numbers have no spellings to merge.
    else:
        key = read_attribute(name, key, missing)
    return Factor(key.codes.reshape(array.shape), key.levels)


def rerank(
    scores: Any,
    item_groups: Any,
    k: int = 10,
    *,
    floors: Mapping[Any, float] | None = None,
    targets: Mapping[Any, float] | None = None,
    tolerance: float = 0.005,
    user_groups: Any = None,
    max_user_gap: float | None = None,
    missing: Missing = None,
    discount: bool = True,
    strict: bool = True,
    seed: int = 0,
) -> Reranking:
    """Choose each user's top k, so that groups of creators get their exposure at the least loss of relevance.

    Parameters
    ----------
    scores : array of (users, candidates)
        Any model's scores. NaN is no candidate.
    item_groups : array of (candidates,) or (users, candidates)
    floors, targets : dict
        A group's least share of all exposure, or its share to within `tolerance`.
    user_groups : array of (users,), optional
    max_user_gap : float, optional
        The most by which one user group's relative loss of relevance may exceed another's.
    missing : list or dict, optional
        Values that mean "not known", in both kinds of group or under "item_groups" or "user_groups". They add to
        placeholders such as "Unknown". An empty list turns those off, as does a floor or a target for one.
    discount : bool
        Whether exposure and relevance weigh each place by `1 / log2(1 + rank)`.
    strict : bool
        Whether demands that the candidates cannot meet are an error. Otherwise see `met`.

    Examples
    --------
    >>> rerank([[0.9, 0.8], [0.9, 0.1]], ["star", "new"], k=1, floors={"new": 0.5}).top.tolist()
    [[1], [0]]
    """
    table = np.asarray(scores, dtype=float)
    stated = missing_by_attribute(missing, ["item_groups", "user_groups"])
    if any(fold(name) and is_placeholder(fold(name)) for name in [*(floors or {}), *(targets or {})]):
        stated.setdefault("item_groups", [])
    groups = _coded("item_groups", item_groups, stated.get("item_groups"))
    if user_groups is None:
        users = Factor(np.zeros(len(table), dtype=np.intp), ["everyone"])
    else:
        users = _coded("user_groups", user_groups, stated.get("user_groups"))
    if (
        table.ndim != 2
        or groups.codes.shape not in (table.shape, table.shape[1:])
        or users.codes.shape != table.shape[:1]
        or not table.size
    ):
        raise InputError(
            "scores must be (users, candidates), item_groups the same or (candidates,), and user_groups (users,)."
        )
    if k > table.shape[1] or not np.isfinite([np.fmin.reduce(table, None), np.fmax.reduce(table, None)]).all():
        raise InputError(
            f"k must be at most the {table.shape[1]} candidates, and scores finite. Use NaN for no candidate."
        )
    demands = Demands.of(groups.levels, floors, targets, tolerance, max_user_gap)
    left, right = demands.inequalities(len(users.levels))
    problem = Problem(
        table,
        np.broadcast_to(groups.codes, table.shape),
        users.codes,
        (len(groups.levels), len(users.levels)),
        place_weights(k, discount=discount),
    )
    top, outcome = solve(problem, left, right, seed)
    settings = {"k": k, "discount": discount, "max_user_gap": max_user_gap, "seed": seed}
    result = Reranking(top, problem, demands, (groups.levels, users.levels), outcome, settings)
    if strict and not result.met:
        missed = [
            f'"{name}" {share:.1%} of exposure, not {np.clip(share, least, most):.1%}'
            for name, share, least, most in zip(groups.levels, outcome, demands.least, demands.most, strict=False)
            if not least - 1e-8 <= share <= most + 1e-8
        ] or [f"user groups a gap of {np.ptp(outcome[len(groups.levels) :]):.2%}"]
        raise InputError(
            f"These candidates cannot meet the demands. The closest lists found give {listing(missed)}. Add "
            f"candidates, or ask for less."
        )
    return (
        replace(result, top=np.where(np.isnan(np.take_along_axis(table, top, 1)), -1, top))
        if problem.ragged
        else result
    )
