"""`evenhand.ranking.rerank`: a whole batch of lists at once."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from evenhand.data.arrays import Missing, missing_by_attribute, read_attribute
from evenhand.data.cells import Factor
from evenhand.data.memory import factorize
from evenhand.data.placeholders import is_placeholder
from evenhand.data.values import fold
from evenhand.errors import InputError, listing, plural
from evenhand.ranking.demands import MAX_GROUPS, Demands, Shares, place_weights
from evenhand.ranking.masks import HIGHEST_MASK, masks_among
from evenhand.ranking.reranked import (
    ExposureShare,
    FloorCost,
    RelevanceLoss,
    RerankingRecord,
    RerankingSettings,
    ScoreCost,
)
from evenhand.ranking.reranked import Reranking as Reranking
from evenhand.ranking.solver import SAMPLE, Market, Problem, solve
from evenhand.result import Input, heading
from evenhand.stats.bounds import Floats, Ints

_STRENGTHS = (0, 0.2, 0.4, 0.6, 0.8, 1, 1.2)
"""The points of the trade-off: how far each floor stands from the model's own share towards the one asked for."""
_ROUNDING = 1e-8


def rerank(
    scores: Any,
    item_groups: Any,
    k: int = 10,
    *,
    floors: Shares | None = None,
    targets: Shares | None = None,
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
        Any model's scores. NaN is no candidate, nor is a mask such as -inf or -1e9.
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

    Returns
    -------
    Reranking
        Its `top` holds the columns to show, with -1 where a user has too few candidates.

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
    _check_shapes(table, groups, users, k)
    table, notes = without_masks(table)
    demands = Demands.of(groups.levels, floors, targets, tolerance, max_user_gap)
    left, right = demands.inequalities(len(users.levels))
    problem = Problem(
        table,
        groups=np.broadcast_to(groups.codes, table.shape),
        users=users.codes,
        creator_groups=len(groups.levels),
        user_groups=len(users.levels),
        weights=place_weights(k, discount=discount),
    )
    top, outcome = solve(problem, left, right, seed)
    if problem.ragged:
        top = np.where(np.isnan(np.take_along_axis(table, top, 1)), -1, top)

    shares, losses = problem.split(outcome)
    loss = float(outcome @ problem.costs)
    record = RerankingRecord(
        **heading(Input()),
        settings=RerankingSettings(
            k=int(k),
            discount=bool(discount),
            max_user_gap=None if max_user_gap is None else float(max_user_gap),
            seed=seed,
        ),
        rows=len(top),
        met=bool((left @ outcome <= right + _ROUNDING).all()),
        relevance_kept=1 - loss,
        scores=_score_cost(problem, top, loss),
        user_gap=float(np.ptp(losses)),
        creators=_exposure_shares(groups.levels, problem.plain_shares, shares, demands),
        users=tuple(
            RelevanceLoss(name=name, n=int(n), loss=float(loss))
            for name, n, loss in zip(users.levels, users.totals(), losses, strict=True)
        ),
        tradeoff=(),
    )
    if strict and not record.met:
        raise _unmet(record)
    return Reranking(record, top, functools.partial(_tradeoff, problem, demands)).with_notes(
        [*notes, *_demoted(problem)]
    )


def _coded(name: str, values: Any, missing: Sequence[str] | None) -> Factor:
    """An array of groups as codes of the same shape."""
    if isinstance(values, Factor):
        return values
    array = np.asarray(values)
    key = factorize(array.ravel())
    is_table_of_numbers = array.dtype.kind in "iu" and array.ndim == 2
    if is_table_of_numbers and len(key.levels) <= MAX_GROUPS and not missing:
        key = Factor(key.codes, [str(level) for level in key.levels])  # Numbers have no spellings to merge.
    else:
        key = read_attribute(name, key, missing)
    return Factor(key.codes.reshape(array.shape), key.levels)


def _check_shapes(scores: Floats, groups: Factor, users: Factor, k: int) -> None:
    if (
        scores.ndim != 2
        or groups.codes.shape not in (scores.shape, scores.shape[1:])
        or users.codes.shape != scores.shape[:1]
        or not scores.size
    ):
        raise InputError(
            "scores must be (users, candidates), item_groups the same or (candidates,), and user_groups (users,)."
        )
    candidates = scores.shape[1]
    if k > candidates or not np.isfinite(np.fmax.reduce(scores, None)):
        raise InputError(f"k must be at most the {candidates} candidates, and scores finite. Use NaN for no candidate.")


def without_masks(scores: Floats) -> tuple[Floats, tuple[str, ...]]:
    """The scores with NaN for each mask, against which any loss would look like nothing, and a note if there is any."""
    lowest = float(np.fmin.reduce(scores, None))
    if lowest > HIGHEST_MASK or not (masks := masks_among(scores, lowest)).any():
        return scores, ()
    note = (
        f"Taken as no candidate: {plural(masks.sum(), 'score')} of {scores[masks].max():g} or less, far below the rest."
    )
    return np.where(masks, np.nan, scores), (note,)


def _demoted(problem: Problem) -> list[str]:
    if not problem.demoted:
        return []
    note = (
        f"Taken as demoted: {plural(problem.demoted, 'score')} far below the rest, down to "
        f"{np.nanmin(problem.scores):g}. Relevance is counted from {problem.zero:g}. A demoted item can still be "
        "shown, and then its whole fall in score counts as lost."
    )
    return [note]


def _score_cost(problem: Problem, top: Ints, loss: float) -> ScoreCost:
    weight = problem.exposure.sum()
    before = problem.best.sum() / weight
    was_shown = np.zeros(problem.scores.shape, dtype=bool)
    np.put_along_axis(was_shown, problem.plain, True, 1)
    is_filled = top >= 0
    is_new = is_filled & ~np.take_along_axis(was_shown, top, 1)
    return ScoreCost(
        before=float(before),
        after=float(before - loss * problem.possible.sum() / weight),
        zero=problem.zero,
        replaced=float(is_new.sum() / is_filled.sum()),
    )


def _exposure_shares(
    names: Sequence[str | None], before: Floats, after: Floats, demands: Demands
) -> tuple[ExposureShare, ...]:
    return tuple(
        ExposureShare(
            name=name,
            before=float(before[group]),
            after=float(after[group]),
            least=float(demands.least[group]),
            most=float(demands.most[group]),
        )
        for group, name in enumerate(names)
    )


def _unmet(record: RerankingRecord) -> InputError:
    missed = []
    for share in record.creators:
        if not share.least - _ROUNDING <= share.after <= share.most + _ROUNDING:
            nearest = np.clip(share.after, share.least, share.most)
            missed.append(f'"{share.name}" {share.after:.1%} of exposure, not {nearest:.1%}')
    if not missed:
        missed.append(f"user groups a gap of {record.user_gap:.2%}")
    return InputError(
        f"These candidates cannot meet the demands. The closest lists found give {listing(missed)}. Add "
        "candidates, or ask for less."
    )


def _tradeoff(problem: Problem, demands: Demands) -> tuple[FloorCost, ...]:
    """What weaker and stronger floors would cost, from the linear program on a sample of the users."""
    floored = demands.least > 0
    if not floored.any():
        return ()
    sample = np.random.default_rng(0).permutation(len(problem.scores))[:SAMPLE]
    scale = len(problem.scores) / len(sample)
    left, right = demands.inequalities(problem.user_groups)
    other_demands = right[floored.sum() :]
    already_met = np.minimum(problem.plain_shares, demands.least)
    shortfall = (demands.least - problem.plain_shares).clip(0)
    # A group that needs no help stays at its floor however strong the others', and would hide their progress.
    raised = shortfall > 0 if shortfall.any() else floored
    market = Market(problem, sample, left)
    points = []
    for strength in _STRENGTHS:
        least = already_met + strength * shortfall
        mix = market.clear(np.concatenate([-least[floored], other_demands]), scale)
        outcome = scale * mix.shares @ market.totals
        shares, losses = problem.split(outcome)
        points.append(
            FloorCost(
                floor_met=float((shares / demands.least.clip(_ROUNDING))[raised].min()),
                relevance_kept=float(1 - outcome @ problem.costs),
                user_gap=float(np.ptp(losses)),
            )
        )
    return tuple(points)
