"""Which groups of a result are too small to show, and which of its records are about them."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from evenhand.metrics.table import group_name
from evenhand.parts import Group, Part
from evenhand.result import Result

Key = frozenset[tuple[str, Any]]
"""The items of a group, or of a place: the stratum or the step in which a group was counted."""

EVERYWHERE: Key = frozenset()
CELLS = ("BandGroup", "GroupInQuantile")
"""The people of one group in one range of scores. The group itself may be large."""

_NAMING = ("group", "reference", "against", "among", "lowest", "highest")
_COUNTS_A_PART = (*CELLS, "LeftOut", "MissingFactor", "LabelledCohort", "PooledGap")


class GroupSize(Part, frozen=True, kw_only=True):
    """How many people are in a group that a figure names."""

    group: Group
    stratum: Group | None = None
    n: int
    people: int | None = None
    """Its distinct ids, where those are known."""


def fewest_of(sizes: Iterable[GroupSize]) -> int | None:
    """The people in the smallest of some groups."""
    return min((size.people or size.n for size in sizes), default=None)


def kind_of(part: object) -> str:
    """A record's type, by name, so that no job's modules are loaded for the sake of another's page."""
    return type(part).__name__


def is_prescribed(part: object) -> bool:
    """Whether a rule says that it must be published whole."""
    return kind_of(part) == "Law144" or getattr(part, "rule", None) == "local_law_144"


def size_of(part: Any) -> float | None:
    """The people that a record's own figures rest on: distinct ids where it has them. None if it does not say."""
    size: Any
    match kind_of(part):
        case "FunnelGroup":
            size = part.reached[0]
        case "PooledGap":
            size = part.compared
        case "GroupMatches":
            size = part.review.turned_down + part.mirror.accepted
        case "TagResult" | "TagImpactRow":
            size = min(size_of(side) or float("inf") for side in (part.holders, part.others) if side is not None)
        case "LeftOut" | "MissingFactor":
            size = round(part.n / part.share) if part.share else None
        case "InferredRate" | "InferredGroup":
            size = None  # Nobody is known to be in such a group.
        case _:
            size = getattr(part, "people", None) or getattr(part, "n", None)
    return size if isinstance(size, int | float) else None


def place_of(part: Any, outer: Key) -> Key:
    """The stratum or the step of a funnel that a record is within."""
    if stratum := getattr(part, "stratum", None):
        return frozenset(stratum.items())
    if hasattr(part, "start") and hasattr(part, "end"):
        return frozenset([("", (part.start, part.end))])
    return outer


def groups_named(part: Any) -> Iterator[Group]:
    """The groups that a record gives a figure of, or compares."""
    for name in _NAMING:
        value = getattr(part, name, None)
        if isinstance(value, Mapping):
            yield value
    match kind_of(part):
        case "Finding":
            yield from part.groups
        case "GapChannels":
            yield from ({part.group: part.lowest}, {part.group: part.highest})
        case "Pairs":
            yield from ({part.attribute: part.group}, {part.attribute: part.against})
        case "CounterfactualEffect":
            yield dict.fromkeys(part.group, part.to)


def children(part: Part) -> Iterator[Part]:
    """The records that a record holds, but for its settings and any whole results."""
    for name in part.__struct_fields__:
        value = getattr(part, name)
        for item in value if isinstance(value, tuple | list) else (value,):
            if isinstance(item, Part) and not isinstance(item, Result) and name != "settings":
                yield item


@dataclass
class SmallGroups:
    """The groups under some number of people, by the place in which they are that small."""

    under: int
    by_place: dict[Key, dict[Key, Group]] = field(default_factory=dict)
    _attributes: set[tuple[Key, frozenset[str]]] = field(default_factory=set)

    @classmethod
    def of(cls, root: Part, under: int) -> "SmallGroups":
        """Those of a result, or of a record that has its own `sizes`."""
        small = cls(under)
        small._gather(root, EVERYWHERE)
        return small

    def _gather(self, part: Part, place: Key) -> None:
        for child in children(part):
            if is_prescribed(child) or hasattr(child, "sizes") or kind_of(child) in ("ReferenceGap", *_COUNTS_A_PART):
                continue
            own_place = place_of(child, place)
            for group, size in _sizes_in(child):
                if self.is_few(size):
                    self.by_place.setdefault(own_place, {})[frozenset(group.items())] = group
                    self._attributes.add((own_place, frozenset(group)))
            self._gather(child, own_place)

    def is_few(self, size: float | None) -> bool:
        """Whether a number of people is too small to show. Of nobody there is nothing to give away."""
        return size is not None and 0 < size < self.under

    def holds(self, group: Group | None, place: Key = EVERYWHERE) -> bool:
        """Whether a group is small, in all or in one place."""
        if not group or not self.by_place:
            return False
        key = frozenset(group.items())
        return key in self.by_place.get(EVERYWHERE, ()) or key in self.by_place.get(place, ())

    def are_among(self, by: tuple[str, ...], place: Key | None = EVERYWHERE) -> bool:
        """Whether some attributes form a small group, in all or in one place. None stands for any place."""
        places = self.by_place if place is None else (EVERYWHERE, place)
        return any((one, frozenset(by)) in self._attributes for one in places)

    def are_named_in(self, text: str) -> bool:
        """Whether some prose names a group that is small anywhere."""
        return bool(self.by_place) and self._names.search(text) is not None

    @functools.cached_property
    def _names(self) -> re.Pattern[str]:
        names = {group_name(group) for groups in self.by_place.values() for group in groups.values()}
        return re.compile(rf"(?<![\w-])(?<!& )(?:{'|'.join(map(re.escape, names))})(?![\w-]| &)")


def _sizes_in(part: Any) -> list[tuple[Group, float | None]]:
    """The groups whose sizes a record gives."""
    match kind_of(part):
        case "Change":
            return [(part.group, min(part.n)), (part.reference, min(part.n_reference))]
        case "AdjustedEffect":
            return [(part.group, part.n), (part.reference, part.n_reference)]
        case "GapChannels" if part.rows_of_highest is not None:
            rows_of_lowest = part.rows - part.rows_of_highest
            return [({part.group: part.highest}, part.rows_of_highest), ({part.group: part.lowest}, rows_of_lowest)]
        case "StratumGap":
            return [(part.group, part.n), (part.against, part.against_n)]
        case "GroupMatches":
            return [(part.group, size_of(part)), (part.reference, part.mirror.turned_down + part.review.accepted)]
        case "TagResult" | "TagImpactRow":
            return [(part.holders.group, size_of(part))]
    group = getattr(part, "group", None)
    return [(group, size_of(part))] if group and isinstance(group, Mapping) else []
