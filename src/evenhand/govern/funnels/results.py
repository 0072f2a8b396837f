"""What `evenhand.funnel` returns."""

from collections.abc import Mapping

from evenhand.assess.auditing.context import StratifiedPair
from evenhand.data.column_settings import ColumnSettings
from evenhand.govern.impact_tables import ImpactTable
from evenhand.metrics.unknown_groups import UnknownGroups
from evenhand.parts import Estimate, Group, Part
from evenhand.result import Record


class FunnelSettings(ColumnSettings, frozen=True, kw_only=True):
    """The columns, and the options of `evenhand.funnel`."""

    status: str
    stages: tuple[str, ...]
    rows: str
    reference: Mapping[str, str]
    confidence: float
    application: tuple[str, ...] = ()
    disposition: str | None = None


class FunnelGroup(Part, frozen=True, kw_only=True):
    """How far one group's applications got. Each tuple has a count for each stage."""

    group: Group
    reached: tuple[int, ...]
    undecided: tuple[int, ...]
    """Those who withdrew at that stage, or are still waiting there."""


class FunnelStep(Part, frozen=True, kw_only=True):
    """Of the applications that reached `start` and were decided, those that reached `end`."""

    start: str
    end: str
    tables: tuple[ImpactTable, ...]
    """A four-fifths table for each attribute."""
    within_strata: tuple[StratifiedPair, ...]
    """With a control, each group against the reference, or else against the largest group."""
    unknown_groups: tuple[UnknownGroups, ...] = ()
    """The attributes that are unknown so unevenly, between those who passed and the rest, that no group passes."""


class FunnelFinding(Part, frozen=True, kw_only=True):
    """A gap that stands after allowing for every step and every pair of groups."""

    start: str
    end: str
    group: Group
    against: Group
    rate: Estimate
    against_rate: Estimate
    ratio: Estimate
    """Of the two rates, with strata pooled."""
    within_strata: Estimate | None
    """With a control, the difference of the rates within its strata. The finding then rests on this."""
    shortfall: float
    """How many more of the group would have passed if there were no difference."""


class Funnel(Record, frozen=True, kw_only=True, tag="funnel"):
    """The result of `evenhand.funnel`."""

    settings: FunnelSettings
    rows: int
    applications: int
    findings: tuple[FunnelFinding, ...]
    """Those of single steps, with the largest shortfall first, and then those of the whole process."""
    groups: tuple[FunnelGroup, ...]
    steps: tuple[FunnelStep, ...]
    overall: FunnelStep
    """From the first stage to the last."""
