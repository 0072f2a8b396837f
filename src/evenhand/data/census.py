"""How many different ids each group holds, which counts of rows cannot tell."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.hashing import mixed
from evenhand.data.values import fold
from evenhand.parts import Json
from evenhand.stats.bounds import Floats, Ints

ATTRIBUTE = "@attribute"
"""The key that says which attribute some pairs cross."""
PROFILE = "@profile"
"""The key that numbers the sets of intersections in which an id was seen. Most sets have one member."""


def are_paired_tests(pairs: int, ids: int) -> bool:
    """Whether ids are so often seen in two groups that they are likely to be job ads or texts, and no people."""
    return 2 * pairs > ids


@dataclass(frozen=True)
class Census:
    """Counts of ids, and of pairs across groups. It holds no id."""

    rows: int
    """The rows that it describes. A tally that holds only some of them drops it."""
    profiles: Cells
    """One cell for each member of each set, by the groups and `PROFILE`. The sum `rows` is the ids with that set."""
    pairs: Cells | None = None
    """See `evenhand.data.pairing`. None if there are none that are known."""
    pooled: bool = False
    """Whether tallies were added, so that an id that was in several counts once for each."""

    @classmethod
    def of(cls, rows: int, groups: Mapping[str, Factor], person: Ints, intersection: Ints) -> "Census":
        """Count ids, given each row's `person` and its `intersection`, which is a position in `groups`."""
        size = int(intersection.max()) + 1
        intersection = intersection.astype(np.min_scalar_type(-size - 1), copy=False)
        home = np.full(int(person.max()) + 1, -1, dtype=intersection.dtype)
        home[person] = intersection
        away = np.flatnonzero(home[person] != intersection)
        movers = np.unique(person[away])
        seen_in = np.concatenate([intersection[away], home[movers]])
        owner = np.concatenate([np.searchsorted(movers, person[away]), np.arange(len(movers))])

        home[movers] = -1
        stayers = np.bincount(home[home >= 0], minlength=size)
        homes = np.flatnonzero(stayers)
        owner = np.concatenate([owner, len(movers) + np.arange(len(homes))])
        ids = np.concatenate([np.ones(len(movers)), stayers[homes]], dtype=float)
        return cls(rows, _profiles(groups, owner, np.concatenate([seen_in, homes]), ids))

    @classmethod
    def pool(cls, parts: Sequence["Census"]) -> "Census":
        """The sum of several, whose counts of ids are then upper bounds."""
        owners, ids = [], []
        first_free = 0
        for part in parts:
            profile = part.profiles.keys[PROFILE]
            owners.append(profile.codes + first_free)
            ids.append(profile.totals(part.profiles.sums["rows"]) / profile.totals().clip(1))
            first_free += len(profile.levels)
        cells = Cells.concat([part.profiles for part in parts])
        keys = {name: key for name, key in cells.keys.items() if name != PROFILE}
        intersection, examples = distinct(list(keys.values()), len(cells))
        groups = {name: Factor(key.codes[examples], key.levels) for name, key in keys.items()}
        profiles = _profiles(groups, np.concatenate(owners), intersection, np.concatenate(ids))
        known = [part.pairs for part in parts if part.pairs is not None]
        pairs = Cells.concat(_with_shared_sums(known)).rollup() if known else None
        return cls(sum(part.rows for part in parts), profiles, pairs, pooled=True)

    def spelled_as(self, attribute: str, groups: Sequence[str | None]) -> "Census":
        """The same, with an attribute's groups as a tally now names them. One that it lacks has become missing."""
        spelled = {fold(name): name for name in groups}
        key = self.profiles.keys[attribute]
        renamed = key.recode([spelled.get(fold(level)) for level in key.levels])
        return replace(self, profiles=self.profiles.with_key(attribute, renamed))

    def without(self, attribute: str, is_dropped: Callable[[str | None], bool], rows: int) -> "Census":
        """The census of the `rows` that are left once some groups of an attribute are dropped.

        Pairs across another attribute may have rested on those groups' rows, so they are no longer known.
        """
        profiles = self.profiles.where(~self.profiles.keys[attribute].flags(is_dropped))
        pairs = self.pairs
        if pairs is not None:
            pairs = pairs.where(pairs.keys[ATTRIBUTE].flags(lambda name: name == attribute))
        return Census(rows, profiles, pairs if pairs is not None and len(pairs) else None, self.pooled)

    def ids(self, by: Sequence[str] = ()) -> dict[tuple[str | None, ...], int]:
        """The ids in each combination of some attributes. An id counts once in each that it was seen in."""
        keys = [self.profiles.keys[name] for name in (*by, PROFILE)]
        once_each = distinct(keys, len(self.profiles))[1]
        cells = self.profiles.where(once_each).rollup(by)
        values = [key.tolist() for key in cells.keys.values()]
        names = zip(*values, strict=True) if by else [()]
        return dict(zip(names, map(int, cells.sums["rows"]), strict=True))

    @functools.cached_property
    def total(self) -> int:
        """The ids in all."""
        return self.ids()[()]

    @property
    def is_of_paired_tests(self) -> bool:
        """See `are_paired_tests`."""
        return self.pairs is not None and are_paired_tests(int(self.pairs.sums["rows"].sum()), self.total)

    def to_dict(self) -> Json:
        """The stored form."""
        pairs = None if self.pairs is None else _stored(self.pairs)
        return {"rows": self.rows, "pooled": self.pooled, "profiles": _stored(self.profiles), "pairs": pairs}

    @classmethod
    def from_dict(cls, saved: Json) -> "Census":
        """Rebuild a census from what `to_dict` gave. Damage raises a `ValueError` or a `KeyError`."""
        pairs = None if saved["pairs"] is None else _restored(saved["pairs"])
        census = cls(int(saved["rows"]), _restored(saved["profiles"]), pairs, bool(saved["pooled"]))
        if not 0 < census.total <= census.rows:
            raise ValueError("it has more ids than rows, or none")
        return census


def _with_shared_sums(pairs: Sequence[Cells]) -> list[Cells]:
    """Pairs that were saved earlier may lack a sum, which is then unknown for the whole."""
    shared = set.intersection(*(set(cells.sums) for cells in pairs))
    return [Cells(cells.keys, {name: cells.sums[name] for name in cells.sums if name in shared}) for cells in pairs]


def _profiles(groups: Mapping[str, Factor], owner: Ints, intersection: Ints, ids: Floats) -> Cells:
    """Merge the owners that were seen in the same set of intersections. `ids` is how many each stands for."""
    size = int(intersection.max()) + 1
    owner, intersection = np.divmod(np.unique(owner * size + intersection), size)
    signature = np.zeros(len(ids), dtype=np.uint64)
    np.add.at(signature, owner, mixed(intersection + 1))
    signatures, example, profile = np.unique(signature, return_index=True, return_inverse=True)
    listed = np.flatnonzero(example[profile[owner]] == owner)
    keys = {name: Factor(key.codes[intersection[listed]], key.levels) for name, key in groups.items()}
    numbered = Factor(profile[owner[listed]], range(len(signatures)))
    return Cells(
        {**keys, PROFILE: numbered}, {"rows": Factor(profile, numbered.levels).totals(ids)[numbered.codes]}
    ).rollup()


def _stored(cells: Cells) -> Json:
    keys = {name: key.tolist() for name, key in cells.keys.items()}
    return {"keys": keys, "sums": {name: amounts.tolist() for name, amounts in cells.sums.items()}}


def _restored(saved: Json) -> Cells:
    keys = {name: Factor.of(levels) for name, levels in saved["keys"].items()}
    cells = Cells(keys, {name: np.array(amounts, dtype=float) for name, amounts in saved["sums"].items()})
    arrays = [*(key.codes for key in keys.values()), *cells.sums.values()]
    if any(len(array) != len(cells) or not np.isfinite(array).all() for array in arrays):
        raise ValueError("its counts of ids are incomplete")
    return cells
