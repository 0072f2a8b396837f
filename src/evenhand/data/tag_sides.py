"""From a tally of sets of tags to one small tally for each tag, in which nobody is counted twice."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.census import PROFILE, Census
from evenhand.data.groups import commonest
from evenhand.data.tag_reading import check_tag_count
from evenhand.data.tally import Tally
from evenhand.data.values import fold, natural_order
from evenhand.errors import InputError, closest
from evenhand.stats.bounds import Bools, Ints

_HOLDER, _OTHER, _NEITHER = 0, 1, 2


@dataclass(frozen=True)
class _Sets:
    """A key of sets of tags, taken apart."""

    key: Factor
    known: Bools
    """(sets,)."""
    with_tag: dict[str, list[int]]
    """The sets that hold each tag, under its folded name."""

    @classmethod
    def of(cls, key: Factor) -> "_Sets":
        folded = functools.cache(fold)
        with_tag: dict[str, list[int]] = defaultdict(list)
        for position, level in enumerate(key.levels):
            for tag in _tags_of(level):
                with_tag[folded(tag)].append(position)
        return cls(key, np.array([level is not None for level in key.levels], dtype=bool), dict(with_tag))

    def sides(self, tag: str, reference: str | None) -> Ints:
        """(cells,): the side of each. Whoever holds both the tag and the reference is on the tag's side."""
        side = np.full(len(self.known), _NEITHER, dtype=np.intp)
        side[self.known if reference is None else self.with_tag.get(fold(reference), [])] = _OTHER
        side[self.with_tag.get(fold(tag), [])] = _HOLDER
        return side[self.key.codes]


def _tags_of(level: str | None) -> list[str]:
    try:
        tags = json.loads(level or "[]")
    except (TypeError, ValueError):
        tags = None
    if not isinstance(tags, list):
        raise InputError(f'This tally is damaged: "{level}" is no set of tags. Count the rows again.')
    return tags


def others_name(tag: str, reference: str | None) -> str:
    """What the people are called whom a tag's holders are compared with."""
    return f"{reference or 'the rest'} (not {tag})"


class TagSides:
    """One attribute of tags in a tally.

    Examples
    --------
    >>> import evenhand
    >>> data = {"race": ["a;b", "b", "c", None], "hired": [1, 0, 1, 0]}
    >>> sides = TagSides(evenhand.tally(data, tags="race", decision="hired"), "race")
    >>> sides.tags, sides.split("a").n, sides.split("a", reference="b").n
    (['a', 'b', 'c'], 3, 2)
    """

    def __init__(self, tally: Tally, attribute: str) -> None:
        self.tally, self.attribute = tally, attribute
        self._sets = _Sets.of(tally.cells.keys[attribute])
        check_tag_count(attribute, len(self._sets.with_tag))

    @functools.cached_property
    def tags(self) -> list[str]:
        """The tags that somebody holds, in order. Tallies that were added may spell one in several ways."""
        key = self._sets.key
        spellings: Counter[str] = Counter()
        for level, people in zip(key.levels, key.totals(self.tally.cells.sums["n"]).tolist(), strict=True):
            spellings.update(dict.fromkeys(_tags_of(level), int(people)))
        by_tag: dict[str, Counter[str]] = defaultdict(Counter)
        for spelling, people in (+spellings).items():
            by_tag[fold(spelling)][spelling] = people
        return sorted(map(commonest, by_tag.values()), key=natural_order)

    @property
    def lost_tags(self) -> list[str]:
        """The tags whose holders were all left out."""
        left_out = self.tally.account.left_out
        levels = [] if left_out is None else left_out.keys[self.attribute].levels
        lost = {fold(tag): tag for tag in sorted({tag for level in levels for tag in _tags_of(level)})}
        return [tag for tag in lost.values() if self.spelled(tag) is None]

    def spelled(self, tag: object) -> str | None:
        """A tag as the tally spells it, or None if nobody holds it."""
        return next((known for known in self.tags if fold(known) == fold(tag)), None)

    def named(self, tag: object) -> str:
        """`spelled`, with an error in place of None."""
        found = self.spelled(tag)
        if found is None:
            raise InputError(f'Nobody holds the tag "{tag}" of "{self.attribute}". {closest(str(tag), self.tags)}')
        return found

    def people_by_count(self) -> Counter[int | None]:
        """The people with each number of tags, and under None those whose tags are not known."""
        key = self._sets.key
        found: Counter[int | None] = Counter()
        for level, people in zip(key.levels, key.totals(self.tally.cells.sums["n"]).tolist(), strict=True):
            found[None if level is None else len(_tags_of(level))] += int(people)
        return found

    def with_both(self, tag: str, other: str) -> int:
        """The people who hold two tags."""
        both = np.intersect1d(self._sets.with_tag[fold(tag)], self._sets.with_tag[fold(other)])
        return int(self._sets.key.totals(self.tally.cells.sums["n"])[both].sum())

    def split(self, tag: str, reference: str | None = None) -> Tally:
        """A tally of two groups: the holders of a tag, then the rest or the reference's holders who lack it.

        People whose tags are unknown are in neither. The second group is absent if nobody is in it.
        """
        names = [tag, others_name(tag, reference)]
        tally = self.tally
        place, other_keys, width = self._other_keys
        index = self._sets.sides(tag, reference) * width + place
        places = Factor(index, range(3 * width))
        sums = {name: places.totals(amounts)[: 2 * width] for name, amounts in tally.cells.sums.items()}
        side, position = np.divmod(np.arange(2 * width), width)
        keys = {name: Factor(key.codes[position], key.levels) for name, key in other_keys.items()}
        cells = Cells({self.attribute: Factor(side, names), **keys}, sums).where(sums["n"] > 0)

        left_out = census = None
        if tally.account.left_out is not None:
            left_out = self._on_sides(tally.account.left_out, self._left_out_sets, names, reference)
        if self._census is not None:
            profiles = self._on_sides(self._census.profiles, self._census_sets, names, reference)
            profiles = Cells({name: profiles.keys[name] for name in (self.attribute, PROFILE)}, profiles.sums)
            census = Census(int(cells.sums["rows"].sum()), profiles)
        columns = replace(tally.columns, groups=(self.attribute,), tags={})
        return replace(tally, columns=columns, cells=cells, account=Account(tally.account.values, left_out, census))

    @functools.cached_property
    def _other_keys(self) -> tuple[Ints, dict[str, Factor], int]:
        """Each cell's place among the combinations of the keys that are no group, those keys, and their number."""
        cells = self.tally.cells
        keys = {name: key for name, key in cells.keys.items() if name not in self.tally.columns.groups}
        place, examples = distinct(list(keys.values()), len(cells))
        return place, {name: Factor(key.codes[examples], key.levels) for name, key in keys.items()}, len(examples)

    @property
    def _census(self) -> Census | None:
        census = self.tally.account.census
        return None if census is None or census.pooled else census

    @functools.cached_property
    def _census_sets(self) -> _Sets:
        assert self._census is not None
        return _Sets.of(self._census.profiles.keys[self.attribute])

    @functools.cached_property
    def _left_out_sets(self) -> _Sets:
        assert self.tally.account.left_out is not None
        return _Sets.of(self.tally.account.left_out.keys[self.attribute])

    def _on_sides(self, cells: Cells, sets: _Sets, names: Sequence[str], reference: str | None) -> Cells:
        side = sets.sides(names[0], reference)
        return cells.with_key(self.attribute, Factor(side, [*names, None])).where(side != _NEITHER)
