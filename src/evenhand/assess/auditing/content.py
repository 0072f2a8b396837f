"""All that an audit says, in the form in which it is saved."""

from collections.abc import Mapping

from evenhand.assess.auditing.context import Indices, Strata, Tradeoff
from evenhand.assess.auditing.cut_off_results import CutOffTable, QuantileTable
from evenhand.assess.auditing.findings import Finding
from evenhand.assess.auditing.inferred import InferredRate
from evenhand.assess.auditing.pairs import Pairs
from evenhand.assess.auditing.score_results import ScoreSummary
from evenhand.assess.auditing.tag_results import TagSummary
from evenhand.data.column_settings import ColumnSettings
from evenhand.metrics.results import CriterionGap, Definition, Gap, GroupResult, ReferenceGap
from evenhand.metrics.unknown_groups import UnknownGroups
from evenhand.result import Record


class AuditSettings(ColumnSettings, frozen=True, kw_only=True):
    """The settings of an audit."""

    favorable: str | None
    confidence: float
    reference: Mapping[str, str]


class AuditContent(Record, frozen=True, kw_only=True, tag="audit"):
    """How each group fared, and how sure that is."""

    settings: AuditSettings
    rows: int
    n: int
    findings: tuple[Finding, ...]
    definitions: Mapping[str, Definition]
    overall: GroupResult
    groups: tuple[GroupResult, ...]
    gaps: tuple[Gap, ...]
    criteria: tuple[CriterionGap, ...]
    comparisons: tuple[ReferenceGap, ...]
    scores: tuple[ScoreSummary, ...]
    strata: tuple[Strata, ...]
    tradeoffs: tuple[Tradeoff, ...]
    indices: tuple[Indices, ...]
    people: int | None = None
    pairs: tuple[Pairs, ...] = ()
    cut_offs: tuple[CutOffTable, ...] = ()
    quantiles: tuple[QuantileTable, ...] = ()
    tags: tuple[TagSummary, ...] = ()
    inferred: tuple[InferredRate, ...] = ()
    unknown_groups: tuple[UnknownGroups, ...] = ()
