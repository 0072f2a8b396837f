"""The parts in which an audit gives overlapping groups."""

from collections.abc import Mapping

from evenhand.data.values import fold
from evenhand.errors import InputError, closest
from evenhand.metrics.results import GroupResult
from evenhand.parts import Estimate, Part


class TagComparison(Part, frozen=True, kw_only=True):
    """A tag's holders less the others, and over them. The intervals of one metric hold for all tags at once."""

    difference: Estimate
    ratio: Estimate


class TagResult(Part, frozen=True, kw_only=True):
    """One tag."""

    tag: str
    holders: GroupResult
    """Everyone who holds it, alone or with other tags."""
    others: GroupResult | None
    """Those who are known to lack it: all of them, or those who hold the reference. None if there is nobody."""
    also_reference: int | None
    """How many of the holders hold the reference too. They are not among the others."""
    comparisons: Mapping[str, TagComparison]
    """By metric."""


class TagSummary(Part, frozen=True, kw_only=True):
    """One attribute of tags. Each person is in just one of its four counts, and may be in several of its tags."""

    attribute: str
    reference: str | None
    unknown: int
    """The people whose tags are not known, who are in no comparison."""
    untagged: int
    """Those who are known to have none. They are among the rest for every tag."""
    with_one: int
    with_several: int
    tags: tuple[TagResult, ...]

    def tag(self, name: object) -> TagResult:
        """One tag, however it is spelt."""
        for entry in self.tags:
            if fold(entry.tag) == fold(name):
                return entry
        known = [entry.tag for entry in self.tags]
        raise InputError(f'Nobody holds the tag "{name}" of "{self.attribute}". {closest(str(name), known)}')
