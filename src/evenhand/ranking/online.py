"""Re-ranking one request at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evenhand.data.placeholders import is_placeholder
from evenhand.data.values import fold, text_of
from evenhand.errors import InputError, quoted
from evenhand.output import PathLike, json_text, stored, write_text
from evenhand.parts import Json
from evenhand.ranking.demands import Demands, place_weights
from evenhand.stats.bounds import Floats, Ints

FORMAT = 1
_EVERY, _STEP, _REPAY, _DEAREST = 20, 0.5, 0.1, 12.0
"""Prices move every so many requests, by this step, repaying this share of any debt, up to a highest price."""
_STATE = ("exposure", "lost", "possible", "requests", "prices", "excess", "spread")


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

    The demands are met over time, not in every list. The state is a few numbers for each group, and is not safe
    to share between threads. The other parameters are those of `rerank`.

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
        floors: Mapping[Any, float] | None = None,
        targets: Mapping[Any, float] | None = None,
        tolerance: float = 0.005,
        user_groups: Sequence[Any] = (),
        max_user_gap: float | None = None,
        discount: bool = True,
    ) -> None:
        self.item_groups, self.user_groups = (
            [text_of(name) for name in item_groups],
            [text_of(name) for name in user_groups],
        )
        shares = {
            name: {text_of(group): float(share) for group, share in (given or {}).items()}
            for name, given in {"floors": floors, "targets": targets}.items()
        }
        self._settings = {
            "item_groups": self.item_groups,
            "user_groups": self.user_groups,
            "k": k,
            "tolerance": tolerance,
            "max_user_gap": max_user_gap,
            "discount": discount,
            **shares,
        }
        if any(isinstance(name, int | np.integer) and name != i for i, name in enumerate(item_groups)):
            raise InputError(
                "Whole numbers stand for places in item_groups, so number the groups from 0 in order, or name them "
                "with text."
            )
        users = max(len(self.user_groups), 1)
        self._left, self._right = Demands.of(self.item_groups, floors, targets, tolerance, max_user_gap).inequalities(
            users
        )
        self._k, self._weights = k, place_weights(k, discount=discount)
        sizes = (len(self.item_groups), users, users, users, len(self._right), len(self._right), 1)
        self._state: dict[str, Floats] = {name: np.zeros(size) for name, size in zip(_STATE, sizes, strict=True)}
        self._users = _Places(self.user_groups or [None])
        self._items = _Places(self.item_groups)
        self._known_users: dict[Any, int] = {}
        self._pending: list[tuple[int, Floats, Floats, Ints]] = []
        self._set_charges()

    def rank(self, scores: Any, groups: Any, user_group: Any = None) -> Ints:
        """The places in `scores` to show, in order.

        `groups` gives each candidate's group by name or, which is quickest, as an array of places in `item_groups`.
        """
        scores, groups = np.array(scores, dtype=float), np.asarray(groups)
        if groups.dtype.kind not in "iu":
            groups = self._places(groups)
        if (user := self._known_users.get(user_group)) is None:
            if (user := self._users.find(user_group)) is None:
                raise InputError(
                    f'The user group is "{user_group}", but the re-ranker has {quoted(self.user_groups) or "none"}.'
                )
            self._known_users[user_group] = user
        try:
            order = (self._charges[user][groups] - scores).argsort()
            if scores.shape != groups.shape or not -np.inf < scores[order[-1]] <= np.inf or scores[order[0]] == np.inf:
                raise ValueError("a score is missing or infinite")
        except (ValueError, IndexError) as error:
            raise InputError(f"Give one finite score and one known group for each candidate: {error}.") from error
        top: Ints = order[: self._k]
        self._pending.append((user, scores, scores[top], groups[top]))
        if len(self._pending) >= _EVERY:
            self._settle()
        return top

    def _places(self, names: np.ndarray) -> Ints:
        listed = names.tolist()
        found = {name: self._items.find(name) for name in set(listed)}
        if unknown := [name for name, i in found.items() if i is None]:
            raise InputError(f"The re-ranker has no group {quoted(unknown)}. It has {quoted(self.item_groups)}.")
        return np.array([found[name] for name in listed])

    def _settle(self) -> None:
        """Count the requests since the last time, and move the prices."""
        state, pending = self._state, self._pending
        for size in {len(scores) for _, scores, _, _ in pending}:
            users, scores, shown, groups = map(
                np.array, zip(*(one for one in pending if len(one[1]) == size), strict=True)
            )
            weights, ranked = self._weights[:size], np.sort(scores, axis=1)
            best = ranked[:, : -len(weights) - 1 : -1] @ weights
            state["exposure"] += np.bincount(groups.ravel(), np.tile(weights, len(users)), len(state["exposure"]))
            for name, amounts in {
                "lost": best - shown @ weights,
                "possible": best - ranked[:, 0].clip(max=0) * weights.sum(),
                "requests": None,
            }.items():
                state[name] += np.bincount(users, amounts, len(state[name]))
            state["spread"] += (ranked[:, -1] - ranked[:, 0]).sum() / 4
        if pending:
            excess = self._excess() * state["requests"].sum() / _EVERY
            change = excess - state["excess"] + _REPAY * excess.clip(-1, 5)
            state["prices"], state["excess"] = (state["prices"] + _STEP * change).clip(0, _DEAREST), excess
            pending.clear()
            self._set_charges()

    def _outcome(self) -> Floats:
        state = self._state
        return np.concatenate(
            [state["exposure"] / max(state["exposure"].sum(), 1e-300), state["lost"] / state["possible"].clip(1e-300)]
        )

    def _excess(self) -> Floats:
        return np.asarray(self._left @ self._outcome() - self._right)

    def _set_charges(self) -> None:
        state, size = self._state, len(self.item_groups)
        costs, served = state["prices"] @ self._left, max(state["requests"].sum(), 1)
        care = np.exp((costs[size:] * served / state["requests"].clip(1)).clip(-5, 5))
        self._charges = list(costs[:size] * (state["spread"] / served) / care[:, None])

    def status(self) -> Json:
        """The shares and losses so far. `unreachable` says that a demand is behind even at the highest price."""
        self._settle()
        outcome, behind = self._outcome().tolist(), self._excess() > 0.005
        return {
            "requests": int(self._state["requests"].sum()),
            "shares": dict(zip(self.item_groups, outcome, strict=False)),
            "losses": dict(zip(self.user_groups, outcome[len(self.item_groups) :], strict=False)),
            "met": not behind.any(),
            "unreachable": bool((behind & (self._state["prices"] >= _DEAREST)).any()),
        }

    def save(self, path: PathLike) -> None:
        """Write the settings and the state as versioned JSON. It holds nothing of any one request."""
        self._settle()
        write_text(
            path,
            json_text(
                {
                    "format": FORMAT,
                    "kind": "reranker",
                    "settings": self._settings,
                    "state": {k: v.tolist() for k, v in self._state.items()},
                }
            ),
        )

    @classmethod
    def load(cls, path: PathLike) -> "Reranker":
        """Carry on from what `save` wrote."""
        with stored(path, ["reranker"], FORMAT, "re-ranker") as saved:
            reranker = cls(**saved["settings"])
            for name in _STATE:
                reranker._state[name][:] = saved["state"][name]
        reranker._set_charges()
        return reranker
