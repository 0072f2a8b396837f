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


def place_weights(k: int, *, discount: bool) -> Floats:
    """What each place in a list is worth."""
    if k < 1:
        raise InputError(f"k is {k}. Give the length of a list, from 1.")
    return np.asarray(1 / np.log2(np.arange(2, k + 2))) if discount else np.ones(k)


@dataclass(frozen=True)
class Demands:
    """Each group's least and greatest share of exposure, and the most that user groups' losses may differ."""

    least: Floats
    most: Floats
    user_gap: float | None

    @classmethod
    def of(
        cls,
        names: Sequence[Any],
        floors: Mapping[Any, float] | None,
        targets: Mapping[Any, float] | None,
        tolerance: float,
        user_gap: float | None,
    ) -> "Demands":
        """Check shares that are given by the groups' names."""
        place = {fold(name): i for i, name in enumerate(names)}
        least, most = np.zeros(len(names)), np.ones(len(names))
        for given, slack in ((floors, None), (targets, tolerance)):
            for name, share in (given or {}).items():
                if fold(name) not in place:
                    raise InputError(
                        f'No candidate is in the group "{name}", so it cannot be shown. {closest(str(name), place)}'
                    )
                if not 0 <= share <= 1:
                    raise InputError(f'"{name}" is given {share}. A share of exposure lies from 0 to 1.')
                least[place[fold(name)]] = max(least[place[fold(name)]], share - (slack or 0))
                most[place[fold(name)]] = 1 if slack is None else min(share + slack, 1)
        if least.sum() > 1 + 1e-9 or most.sum() < 1 - 1e-9 or (user_gap or 0) < 0 or len(names) > MAX_GROUPS:
            raise InputError(
                f"The shares must be able to add up to 1, over at most {MAX_GROUPS} groups, and max_user_gap cannot "
                f"be negative."
            )
        return cls(least, most, user_gap)

    def inequalities(self, user_groups: int) -> tuple[Floats, Floats]:
        """`left @ [shares of exposure, user groups' relative losses] <= right`."""
        size = len(self.least)
        unit = np.eye(size + user_groups)
        rows = [(-unit[g], -self.least[g]) for g in np.flatnonzero(self.least > 0)] + [
            (unit[g], self.most[g]) for g in np.flatnonzero(self.most < 1)
        ]
        if self.user_gap is not None:
            if not 2 <= user_groups <= MAX_GROUPS:
                raise InputError(f"max_user_gap needs from 2 to {MAX_GROUPS} user groups.")
            rows += [
                (unit[size + a] - unit[size + b], self.user_gap)
                for a, b in itertools.permutations(range(user_groups), 2)
            ]
        if not rows:
            raise InputError("Give a floor or a target for at least one group of creators.")
        return np.array([row for row, _ in rows]), np.array([bound for _, bound in rows])
