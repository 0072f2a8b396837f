"""The result of `evenhand.matched_files`, which holds counts and never people's rows."""

from collections.abc import Mapping
from typing import Literal

from evenhand.data.column_settings import ColumnSettings
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record

Better = Literal["higher", "lower"]


class MatchCount(Part, frozen=True, kw_only=True):
    """One group's turned-down files, sought among one group's accepted files.

    The shares are of `searched`. Their intervals take the accepted files as given.
    """

    group: Group
    among: Group
    turned_down: int
    searched: int
    """Those of `turned_down` that have every value needed to match them."""
    accepted: int
    """The accepted files that could be matches."""
    matched: int
    share: Estimate
    as_strong: int | None
    """Those that were at least as strong as some match, on every factor in `better`. None without `better`."""
    as_strong_share: Estimate | None


class GroupMatches(Part, frozen=True, kw_only=True):
    """The search for one group, and two others that show how many matches arise anyway."""

    group: Group
    reference: Group
    review: MatchCount
    """The group's turned-down files among the reference's accepted ones. These are the pairs that are written."""
    mirror: MatchCount
    """The reference's turned-down files among the group's accepted ones."""
    within_reference: MatchCount
    """The reference's turned-down files among its own accepted ones."""


class MatchRule(Part, frozen=True, kw_only=True):
    """How alike two files must be on one column."""

    name: str
    tolerance: float | None
    """The greatest difference, in the column's own units. None if values must be the same."""
    stated: bool
    """Whether the user gave the tolerance. Otherwise it comes from `max_distance`."""
    better: Better | None
    missing: int
    """How many files have no value."""


class MatchSettings(ColumnSettings, frozen=True, kw_only=True):
    """What `evenhand.matched_files` was asked."""

    factors: tuple[str, ...]
    exact: tuple[str, ...]
    keep_missing: tuple[str, ...]
    max_distance: float
    tolerance: Mapping[str, float]
    better: Mapping[str, Better]
    matches: int
    reference: Mapping[str, str]
    favorable: str
    confidence: float


class MatchedFiles(Record, frozen=True, kw_only=True, tag="matched_files"):
    """The result of `evenhand.matched_files`."""

    settings: MatchSettings
    rows: int
    groups: tuple[GroupMatches, ...]
    rules: tuple[MatchRule, ...]
    pairs_written: int | None
    """None if no file was named."""
    files: int | None = None
    """`rows`, less those that repeat another's id, decision and factors."""
