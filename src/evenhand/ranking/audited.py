"""The result of auditing a recommender, and its parts."""

from collections.abc import Mapping

from msgspec import UNSET, UnsetType

from evenhand.assess.auditing.findings import Finding
from evenhand.data.columns import Values
from evenhand.data.same import Renames
from evenhand.metrics.results import Definition, Gap, GroupResult
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record

TableName = str | tuple[str, ...] | None
"""The path or paths that a table was given by, or None for a table that was given any other way."""


class RankingSettings(Part, frozen=True, kw_only=True):
    """The settings of `evenhand.ranking.audit`."""

    user: str
    item: str
    rank: str
    k: int | None = None
    first_rank: int | None = None
    """None in a result that was saved without it, whose ranks count from 1."""
    request: str | None = None
    items: TableName = None
    item_groups: tuple[str, ...]
    creator: str | None = None
    creators: TableName = None
    merit: str | None = None
    users: TableName = None
    user_groups: tuple[str, ...]
    relevant: TableName = None
    gain: str | None = None
    completed: str | None = None
    missing: Values | None = None
    exclude: Values | None = None
    where: Values | None = None
    confidence: float
    tags: Values | None = None
    score: str | None = None
    positive: Values | None = None
    negative: Values | None = None
    same: Mapping[str, Renames] | None = None


class UserGroup(GroupResult, frozen=True, kw_only=True):
    """A group of users, whose `n` is those who have a list."""

    measured: Mapping[str, int] | None = None
    """For each metric, the users whom it is the mean over. None in a result that was saved without it."""
    best_recall: float | None = None
    """The recall of the best possible lists, if some users in the log have more than k relevant items."""


class CreatorGroup(GroupResult, frozen=True, kw_only=True):
    """A group of creators, whose `n` is its impressions."""

    items: int
    """Its items in the catalogue."""
    exposure_per_item: float
    """Its impressions, each weighted by 1 / log2(1 + rank), over its items."""


class LowestExposure(Part, frozen=True, kw_only=True):
    """The group of creators that fares worst on one ratio."""

    by: tuple[str, ...]
    metric: str
    estimate: Estimate
    group: Group
    surest: Group | None = None
    """The group whose own upper bound is the estimate's, and so the one that is most surely short."""


class CatalogueSpread(Part, frozen=True, kw_only=True):
    """How impressions are spread over items and creators. It describes this log, and moves as the log grows."""

    items: int
    coverage: float
    """The share of items that were ever shown."""
    gini: float | None
    """None if nothing was shown."""
    creators: int | None = None
    """It and the two below are there only if the catalogue names the creators."""
    creator_coverage: float | None = None
    creator_gini: float | UnsetType | None = UNSET


class RankingAudit(Record, frozen=True, kw_only=True, tag="ranking"):
    """The result of `evenhand.ranking.audit`."""

    settings: RankingSettings
    rows: int
    """The rows of the log that have a place in a list. With `score`, they are candidates."""
    impressions: int | None = None
    """Those in the top k. None in a result that was saved without it."""
    definitions: Mapping[str, Definition]
    findings: tuple[Finding, ...]
    """The gaps between groups of users that the evidence supports, strongest first."""
    creators: tuple[CreatorGroup, ...]
    lowest: tuple[LowestExposure, ...]
    catalogue: CatalogueSpread | None
    users: tuple[UserGroup, ...]
    gaps: tuple[Gap, ...]
    """Between groups of users. Creators share one pool of impressions, so they have `lowest` instead."""
