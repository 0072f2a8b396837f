"""What a re-ranker must achieve, as inequalities on exposure and on each user group's loss."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.data.values import fold
from evenhand.errors import InputError, closest
from evenhand.stats.bounds import Floats

MAX_GROUPS = 50

Shares = Mapping[Any, float]
"""A share of all exposure for some groups of creators, by their names."""


def place_weights(k: int, *, discount: bool) -> Floats:
    """What each place in a list is worth."""
    if k < 1:
        raise InputError(f"k is {k}. Give the length of a list, from 1.")
    if not discount:
        return np.ones(k)
    ranks = np.arange(1, k + 1)
    return np.asarray(1 / np.log2(1 + ranks))


@dataclass(frozen=True)
class Demands:
    """Each group's least and greatest share of exposure, and the most that user groups' losses may differ."""

    least: Floats
    most: Floats
    user_gap: float | None

    @classmethod
    def of(
        cls,
        names: Sequence[str | None],
        floors: Shares | None,
        targets: Shares | None,
        tolerance: float,
        user_gap: float | None,
    ) -> "Demands":
        """Check shares that are given by the groups' names."""
        least = np.zeros(len(names))
        most = np.ones(len(names))
        for group, floor in _by_position(floors, names):
            least[group] = max(least[group], floor)
        for group, target in _by_position(targets, names):
            least[group] = max(least[group], target - tolerance)
            most[group] = min(target + tolerance, 1)
        can_add_up = least.sum() <= 1 + 1e-9 and most.sum() >= 1 - 1e-9
        if not can_add_up or (user_gap or 0) < 0 or len(names) > MAX_GROUPS:
            raise InputError(
                f"The shares must be able to add up to 1, over at most {MAX_GROUPS} groups, and max_user_gap cannot "
                f"be negative."
            )
        return cls(least, most, user_gap)

    def inequalities(self, user_groups: int) -> tuple[Floats, Floats]:
        """`left @ [shares of exposure, user groups' relative losses] <= right`. The floors' rows come first."""
        share_of, loss_of = np.split(np.eye(len(self.least) + user_groups), [len(self.least)])
        rows = [(-share_of[group], -self.least[group]) for group in np.flatnonzero(self.least > 0)]
        rows += [(share_of[group], self.most[group]) for group in np.flatnonzero(self.most < 1)]
        if self.user_gap is not None:
            if not 2 <= user_groups <= MAX_GROUPS:
                raise InputError(f"max_user_gap needs from 2 to {MAX_GROUPS} user groups.")
            rows += [(one - other, self.user_gap) for one, other in itertools.permutations(loss_of, 2)]
        if not rows:
            raise InputError("Give a floor or a target for at least one group of creators.")
        left, right = zip(*rows, strict=True)
        return np.array(left), np.array(right)


def _by_position(shares: Shares | None, names: Sequence[str | None]) -> list[tuple[int, float]]:
    """Checked shares, each with its group's position in `names`."""
    position = {fold(name): i for i, name in enumerate(names)}
    found = []
    for name, share in (shares or {}).items():
        if fold(name) not in position:
            raise InputError(
                f'No candidate is in the group "{name}", so it cannot be shown. {closest(str(name), position)}'
            )
        if not 0 <= share <= 1:
            raise InputError(f'"{name}" is given {share}. A share of exposure lies from 0 to 1.')
        found.append((position[fold(name)], share))
    return found
