"""Re-ranking one request at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from evenhand.data.placeholders import is_placeholder
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, quoted
from evenhand.output import PathLike, json_text, stored, write_text
from evenhand.parts import Json, Part
from evenhand.ranking.demands import Demands, Shares, place_weights
from evenhand.ranking.demoted import lowest_ordinary
from evenhand.ranking.masks import HIGHEST_MASK, masks_among
from evenhand.stats.bounds import Floats, Ints

FORMAT = 2
_EVERY = 20
"""Prices move after this many requests."""
_STEP = 0.5
_REPAY = 0.1
"""The share of a demand's debt that each move of its price tries to make up."""
_DEBT_COUNTED = (-0.1, 5)
"""In rounds of requests. A surplus counts for little, so that it is spent at most a point under a floor."""
_DEAREST = 12.0
_DEEP_DEBT = 5
"""In rounds' worth of what a demand asks. A price goes on rising while such a debt lasts, and may end far too high."""
_LEAST_DEEP_DEBT = 0.25
"""In rounds of requests. A smaller debt is often chance."""
_DEEPEST_CUT = 0.1
"""The least share of the prices that one round leaves, once such a debt is repaid."""
_SLACK = 0.005
"""How far a demand may be behind and still count as met."""
_TINY = 1e-300


class RerankerStatus(Part, frozen=True, kw_only=True):
    """What a `Reranker` has achieved so far."""

    requests: int
    shares: Mapping[str | None, float]
    """Each group of creators' share of all exposure."""
    losses: Mapping[str | None, float]
    """The share of its relevance that each group of users gave up."""
    met: bool
    unreachable: bool
    """Whether a demand is behind even at the highest price."""

    def to_dict(self) -> Json:
        """The same as plain data. The missing group's key stays None, which JSON has no way to write."""
        return {
            "requests": self.requests,
            "shares": dict(self.shares),
            "losses": dict(self.losses),
            "met": self.met,
            "unreachable": self.unreachable,
        }

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


@dataclass
class _Ledger:
    """The running totals and prices of a `Reranker`, which `save` writes under these names."""

    exposure: Floats
    """(creator groups,) The exposure given."""
    lost: Floats
    """(user groups,) The relevance given up."""
    possible: Floats
    """(user groups,) The relevance of the model's own lists."""
    requests: Floats
    """(user groups,) The requests served."""
    prices: Floats
    """(demands,) In units of the mean `spread`."""
    excess: Floats
    """(demands,) How far each was behind when the prices last moved, in rounds of requests."""
    spread: Floats
    """(1,) The sum over requests of a quarter of their range of scores, which puts prices on the scores' scale."""
    catching_up: Floats
    """(demands,) 1 from a deep debt until its price has come down again, and otherwise 0."""

    @classmethod
    def empty(cls, creator_groups: int, user_groups: int, demands: int) -> "_Ledger":
        return cls(
            exposure=np.zeros(creator_groups),
            lost=np.zeros(user_groups),
            possible=np.zeros(user_groups),
            requests=np.zeros(user_groups),
            prices=np.zeros(demands),
            excess=np.zeros(demands),
            spread=np.zeros(1),
            catching_up=np.zeros(demands),
        )

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shares(self) -> Floats:
        return np.asarray(self.exposure / max(self.exposure.sum(), _TINY))

    @property
    def losses(self) -> Floats:
        return np.asarray(self.lost / self.possible.clip(_TINY))


_Request = tuple[int, Floats, Floats, Ints]
"""The user's group, all the scores, and the scores and groups of what was shown. A plain tuple is the quickest."""


class _Places:
    """Finds a value among named groups. A placeholder that is not itself named goes with the missing group, None."""

    def __init__(self, names: Sequence[str | None]) -> None:
        self._by_spelling = {(name or "").casefold(): i for i, name in enumerate(names)}
        self._by_value = {fold(name): i for i, name in enumerate(names)}

    def find(self, value: Any) -> int | None:
        """The place of a value's group, if it has one."""
        spelling = (text_of(value) or "").casefold()
        if spelling in self._by_spelling:
            return self._by_spelling[spelling]
        folded = fold(value)
        if folded not in self._by_value and is_placeholder(folded):
            folded = ""
        return self._by_value.get(folded)


class Reranker:
    """Keeps a price for each demand, and raises it while that demand is behind.

    The demands are met over all requests together, not in every list, so a shortfall is made up as fast as the
    candidates allow. The state is a few numbers for each group, and is not safe to share between threads. The other
    parameters are those of `rerank`.

    Parameters
    ----------
    item_groups, user_groups : list of str
        The names of all the groups. Add None for those whose group is missing, or a placeholder such as "Unknown".

    Examples
    --------
    >>> reranker = Reranker(["star", "new"], k=1, floors={"new": 0.25})
    >>> shown = [reranker.rank([0.9, 0.8], ["star", "new"])[0] for _ in range(4000)]
    >>> round(float(np.mean(shown)), 1) >= 0.2
    True
    """

    def __init__(
        self,
        item_groups: Sequence[Any],
        k: int = 10,
        *,
        floors: Shares | None = None,
        targets: Shares | None = None,
        tolerance: float = 0.005,
        user_groups: Sequence[Any] = (),
        max_user_gap: float | None = None,
        discount: bool = True,
    ) -> None:
        self.item_groups = [text_of(name) for name in item_groups]
        self.user_groups = [text_of(name) for name in user_groups]
        self._settings: Json = {
            "item_groups": self.item_groups,
            "user_groups": self.user_groups,
            "k": k,
            "tolerance": tolerance,
            "max_user_gap": max_user_gap,
            "discount": discount,
            "floors": _by_text(floors),
            "targets": _by_text(targets),
        }
        if any(isinstance(name, int | np.integer) and name != i for i, name in enumerate(item_groups)):
            raise _names_or_places(self.item_groups)
        self._numbers_are_ambiguous = any(
            name is not None and name.isdecimal() and int(name) != place for place, name in enumerate(self.item_groups)
        )
        user_group_count = max(len(self.user_groups), 1)
        demands = Demands.of(self.item_groups, floors, targets, tolerance, max_user_gap)
        self._left, self._right = demands.inequalities(user_group_count)
        self._deep_debts = (_DEEP_DEBT * np.abs(self._right)).clip(_LEAST_DEEP_DEBT)
        self._k = k
        self._weights = place_weights(k, discount=discount)
        self._ledger = _Ledger.empty(len(self.item_groups), user_group_count, len(self._right))
        self._users = _Places(self.user_groups or [None])
        self._items = _Places(self.item_groups)
        self._known_users: dict[Any, int] = {}
        self._pending: list[_Request] = []
        self._left_in_round = _EVERY
        self._set_charges()

    def rank(self, scores: Any, groups: Any, user_group: Any = None) -> Ints:
        """The places in `scores` to show, in order. There are under `k` if there are fewer candidates.

        `groups` gives each candidate's group by name or, which is quickest, as an array of places in `item_groups`.
        A score of NaN, or a mask such as -inf or -1e9, is no candidate.
        """
        scores = np.array(scores, dtype=float)
        groups = np.asarray(groups)
        if groups.dtype.kind not in "iu":
            groups = self._places(groups)
        elif self._numbers_are_ambiguous:
            raise _names_or_places(self.item_groups)
        user = self._known_users.get(user_group)
        if user is None:
            user = self._meet(user_group)
        if scores.shape != groups.shape or scores.ndim != 1:
            raise InputError("Give a list of scores and a list of groups, each with one entry for each candidate.")
        if not scores.size:
            return np.empty(0, dtype=np.intp)
        try:
            order: Ints = (self._charges[user][groups] - scores).argsort()
        except IndexError:
            raise InputError(f"As numbers, groups are places among {quoted(self.item_groups)}, from 0.") from None
        # NaN sorts last, so the two ends show whether any score needs a closer look.
        if scores[order[0]] == np.inf:
            raise InputError("A score is infinite. Give finite scores, with NaN for no candidate.")
        candidates = scores
        if not scores[order[-1]] > HIGHEST_MASK:
            is_absent = np.isnan(scores) | masks_among(scores, np.fmin.reduce(scores, initial=0))
            order = order[~is_absent[order]]
            candidates = scores[order]
        top = order[: self._k]
        if top.size:
            self._pending.append((user, candidates, scores[top], groups[top]))
            self._left_in_round -= 1
            if not self._left_in_round:
                self._end_round()
        return top

    def _meet(self, user_group: Any) -> int:
        """Find a user group's place the first time that it is spelt this way."""
        user = self._users.find(user_group)
        if user is None:
            raise InputError(
                f'The user group is "{user_group}", but the re-ranker has {quoted(self.user_groups) or "none"}.'
            )
        self._known_users[user_group] = user
        return user

    def _places(self, names: np.ndarray) -> Ints:
        listed = names.tolist()
        found = {name: self._items.find(name) for name in set(listed)}
        unknown = [name for name, place in found.items() if place is None]
        if unknown:
            raise InputError(f"The re-ranker has no group {quoted(unknown)}. It has {quoted(self.item_groups)}.")
        return np.array([found[name] for name in listed], dtype=np.intp)

    def _end_round(self) -> None:
        """Prices move only here, so that saving or asking for the status changes no list."""
        self._settle()
        self._move_prices()
        self._set_charges()
        self._left_in_round = _EVERY

    def _settle(self) -> None:
        """Count the requests since the last time."""
        by_length: dict[int, list[_Request]] = {}
        for request in self._pending:
            _, scores, _, _ = request
            by_length.setdefault(len(scores), []).append(request)
        for requests in by_length.values():
            self._count(requests)
        self._pending.clear()

    def _count(self, requests: Sequence[_Request]) -> None:
        """Add to the ledger some requests that have equally many candidates."""
        ledger = self._ledger
        users, scores, shown_scores, shown_groups = map(np.array, zip(*requests, strict=True))
        weights = self._weights[: scores.shape[1]]
        falling = np.sort(scores, axis=1)[:, ::-1]
        highest = falling[:, 0]
        lowest = falling[:, -1]
        best = falling[:, : len(weights)] @ weights
        possible = best
        if lowest.min() < 0:
            # Loss is relative, so where scores can be negative it is measured from the lowest that is not demoted.
            lowest = lowest_ordinary(falling, ceiling=falling[:, (len(weights) - 1) // 2])
            possible = (falling[:, : len(weights)] - lowest.clip(max=0)[:, None]).clip(0) @ weights

        user_groups = len(ledger.requests)
        ledger.exposure += np.bincount(shown_groups.ravel(), np.tile(weights, len(users)), len(ledger.exposure))
        ledger.lost += np.bincount(users, best - shown_scores @ weights, user_groups)
        ledger.possible += np.bincount(users, possible, user_groups)
        ledger.requests += np.bincount(users, minlength=user_groups)
        ledger.spread += (highest - lowest).sum() / 4

    def _move_prices(self) -> None:
        """Raise each price by how far its demand fell behind in this round, plus a share of its whole debt."""
        ledger = self._ledger
        excess = self._behind() * ledger.requests.sum() / _EVERY
        change = excess - ledger.excess + _REPAY * excess.clip(*_DEBT_COUNTED)
        prices = ledger.prices + _STEP * change
        if ledger.catching_up.any():
            prices = self._after_catching_up(prices, surplus=ledger.excess - excess)
        ledger.catching_up[excess > self._deep_debts] = 1
        ledger.prices = prices.clip(0, _DEAREST)
        ledger.excess = excess

    def _after_catching_up(self, prices: Floats, surplus: Floats) -> Floats:
        """The next prices, less a deep debt's rise, which ordinary steps would take many rounds to undo.

        Once the debt is repaid, each round that still gives more than was asked cuts the prices in that proportion.
        They rose against each other, so they fall together. The first round with no surplus ends the catch-up.
        """
        ledger = self._ledger
        is_repaid = (ledger.catching_up > 0) & (ledger.excess <= 0)
        overpays = is_repaid & (surplus > 0)
        ledger.catching_up[is_repaid & ~overpays] = 0
        if not overpays.any():
            return prices
        asked = np.abs(self._right[overpays])
        kept = max((asked / (asked + surplus[overpays])).min(), _DEEPEST_CUT)
        return np.asarray(np.minimum(prices, kept * ledger.prices))

    def _behind(self) -> Floats:
        """How far each demand is from being met, which is below zero if it has room to spare."""
        outcome = np.concatenate([self._ledger.shares, self._ledger.losses])
        return np.asarray(self._left @ outcome - self._right)

    def _set_charges(self) -> None:
        """Turn the prices into what each user group takes off the score of each group of creators."""
        ledger = self._ledger
        costs = ledger.prices @ self._left
        share_costs = costs[: len(self.item_groups)]
        loss_costs = costs[len(self.item_groups) :]
        served = max(ledger.requests.sum(), 1)
        charges = share_costs * (ledger.spread / served)
        # A user group whose loss is dear is charged less, so it keeps more of its own order.
        care = np.exp((loss_costs * served / ledger.requests.clip(1)).clip(-5, 5))
        self._charges = list(charges / care[:, None])

    def status(self) -> RerankerStatus:
        """The shares and losses so far, and whether the demands are met."""
        self._settle()
        ledger = self._ledger
        unmet = self._behind() > _SLACK
        return RerankerStatus(
            requests=int(ledger.requests.sum()),
            shares=dict(zip(self.item_groups, ledger.shares.tolist(), strict=True)),
            losses=dict(zip(self.user_groups, ledger.losses.tolist(), strict=False)),
            met=not unmet.any(),
            unreachable=bool((unmet & (ledger.prices >= _DEAREST)).any()),
        )

    def save(self, path: PathLike) -> None:
        """Write the settings and the state as versioned JSON. It holds nothing of any one request."""
        self._settle()
        state = {name: values.tolist() for name, values in self._ledger.arrays().items()}
        state["charges"] = np.array(self._charges).tolist()
        write_text(path, json_text({"format": FORMAT, "kind": "reranker", "settings": self._settings, "state": state}))

    @classmethod
    def load(cls, path: PathLike) -> "Reranker":
        """Carry on from what `save` wrote."""
        with stored(path, ["reranker"], FORMAT, "re-ranker") as saved:
            reranker = cls(**saved["settings"])
            state = {"catching_up": 0, **saved["state"]}  # Earlier files lack it.
            for name, values in reranker._ledger.arrays().items():
                values[:] = state[name]
            reranker._set_charges()
            if saved["format"] > 1:
                for charges, kept in zip(reranker._charges, saved["state"]["charges"], strict=True):
                    charges[:] = kept
            reranker._left_in_round -= int(reranker._ledger.requests.sum()) % _EVERY
        return reranker


def _names_or_places(names: Sequence[str | None]) -> InputError:
    return InputError(
        f"Whole numbers stand for places in item_groups, but its groups are named {quoted(names)}, so a number could "
        "mean either. List groups that are numbered from 0 in that order, or use text both in item_groups and in "
        "each request: rank(scores, np.asarray(groups).astype(str))."
    )


def _by_text(shares: Shares | None) -> dict[str | None, float]:
    return {text_of(group): float(share) for group, share in (shares or {}).items()}
