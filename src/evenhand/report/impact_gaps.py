"""The gaps in an adverse-impact result, each group's once, in the reader's words."""

from dataclasses import replace

from msgspec import UNSET

from evenhand.data.tag_sides import others_name
from evenhand.govern.impact import Impact
from evenhand.govern.impact_strata import PooledGap, StratumGap
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.govern.impact_tags import TagImpact, TagImpactRow
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.parts import Estimate, Group
from evenhand.report.phrasing import ratio
from evenhand.report.rate_gaps import Counted, Evidence, RateGap, Side, gravest_first
from evenhand.report.short_groups import is_under
from evenhand.report.vocabulary import Vocabulary

_NOT_SHOWN = Estimate(None, reason="It is not shown.")


class ImpactReport:
    """A result with its vocabulary. Every rate in it counts the favourable decision, which `counted` names."""

    def __init__(self, impact: Impact) -> None:
        self.impact = impact
        self.words = Vocabulary.of(impact)
        self.control = self.words.by(impact.settings.control)
        # With an id, one person may have several rows.
        unit = ("row", "rows") if impact.settings.id else ("person", self.words.people)
        self.counted = Counted(self._event(), *unit)

    def _event(self) -> str:
        settings = self.impact.settings
        if self.impact.median is None:
            return self.words.favoured
        high_is_good = (settings.favorable == "positive") != (settings.score_direction == "opposite")
        return f"{'above' if high_is_good else 'below'} the median {self.words.column(settings.score or 'score')}"

    @property
    def overall(self) -> list[ImpactTable]:
        """The four-fifths tables of everyone together."""
        return [table for table in self.impact.tables if table.rule == "four_fifths" and not table.stratum]

    @property
    def has_joint_ratios(self) -> bool:
        """Whether its findings allow for several attributes, which the tables' intervals do not."""
        holders = [row.holders for attribute in self.impact.tags for row in attribute.tags]
        return any(table.attributes > 1 for table in self.overall) or any(row.joint_ratio for row in holders)

    def is_significant(self, p_value: float | None) -> bool:
        """Whether a test passes at the level of the report's intervals."""
        return p_value is not None and p_value < 1 - self.impact.settings.confidence

    def allows_for_every_pair(self, table: ImpactTable) -> bool:
        """Whether a table's ratios have wider intervals than each pair alone would have."""
        return len(table.groups) > 2 and not _is_reference(self, table.reference)

    def allows_for_every_group(self, table: ImpactTable) -> bool:
        """Whether a table's ratios to a named reference are so many that their upper ends are raised."""
        return len(table.groups) > 3 and _is_reference(self, table.reference)

    def among_those_shown(self) -> str:
        """Words for a count of ratios in the strata's tables, if a page withholds some of their rows."""
        tables = [table for table in self.impact.tables if table.rule == "four_fifths" and table.stratum]
        shown = sum(table.people for table in tables)
        is_whole = self.impact.total is None or shown == self.impact.total * len(self.overall)
        return "" if is_whole else ", among the groups that are large enough to show"

    def stratum(self, stratum: Group | None) -> str:
        """As in "job: clerk"."""
        named = (stratum or {}).items()
        return ", ".join(f"{self.words.column(name)}: {self.words.level(name, value)}" for name, value in named)

    def tag(self, attribute: TagImpact, tag: str) -> str:
        return self.words.group({attribute.attribute: tag})

    def without_tag(self, attribute: TagImpact, tag: str) -> str:
        """Those whom a tag's holders are compared with."""
        reference = attribute.reference and self.words.level(attribute.attribute, attribute.reference)
        return others_name(self.words.level(attribute.attribute, tag), reference)


def p_value_of(row: ImpactRow) -> float | None:
    """Fisher's p-value, or where rows share ids that of the z test, which allows for them."""
    found = row.p_value if row.fisher_p_value is None else row.fisher_p_value
    return None if found is UNSET else found


def is_real(row: ImpactRow) -> bool:
    """Whether a group's rate is surely the lower one, allowing for every attribute."""
    return Evidence.of(row.joint_ratio or row.ratio) is not Evidence.CHANCE


def overall_gaps(report: ImpactReport) -> list[RateGap]:
    """Each group that is under four-fifths, with everyone taken together."""
    gaps = [_row_gap(report, table, row) for table in report.overall for row in table.groups if row.below]
    return gravest_first(gaps)


def tag_gaps(report: ImpactReport) -> list[RateGap]:
    """Each tag that is under four-fifths, or else that the rest are surely under."""
    gaps = []
    for attribute in report.impact.tags:
        below = [row for row in attribute.tags if row.holders.below]
        # Where a tag has a real gap, the rest of another tag are largely the same people.
        has_real_gap = any(is_real(row.holders) for row in below)
        gaps += [_tag_gap(report, attribute, row) for row in (below if has_real_gap else attribute.tags)]
    return gravest_first([gap for gap in gaps if gap])


def pooled_gaps(report: ImpactReport) -> list[RateGap]:
    """The gaps that the strata establish together."""
    pooled = [gap for across in report.impact.across_strata for gap in across.pooled if gap.established]
    return gravest_first([_pooled_gap(report, gap) for gap in pooled])


def unsure_pooled_gaps(report: ImpactReport) -> list[RateGap]:
    """The ratios that are under four-fifths within the strata, though chance could explain them."""
    pooled = [gap for across in report.impact.across_strata for gap in across.pooled if not gap.established]
    return gravest_first([_pooled_gap(report, gap) for gap in pooled if is_under(gap.ratio.value)])


def single_gaps(report: ImpactReport) -> list[RateGap]:
    """The gaps that stand in one stratum alone."""
    gaps = []
    for across in report.impact.across_strata:
        caution = f"That allows for every pair of groups in every {report.control}." if across.joint_intervals else ""
        gaps += [replace(_single_gap(report, gap), caution=caution) for gap in across.single]
    return gravest_first(gaps)


def _side(report: ImpactReport, table: ImpactTable | None, group: Group | None) -> Side:
    rates = (row.rate for row in (table.groups if table else ()) if row.group == group)
    return Side(report.words.group(group), next(rates, _NOT_SHOWN))


def _is_reference(report: ImpactReport, group: Group | None) -> bool:
    return bool(group) and (group or {}).items() <= report.impact.settings.reference.items()


def _among_attributes(gap: RateGap, joint_ratio: Estimate | None) -> RateGap:
    """A gap with the evidence that is left after allowing for the report's other attributes."""
    if joint_ratio is None:
        return gap
    if gap.control:  # The test that establishes it has allowed for them.
        is_sure = gap.evidence is Evidence.SURELY_UNDER
        evidence = Evidence.of_real_gap(joint_ratio) if is_sure else gap.evidence
    else:
        evidence = Evidence.of(joint_ratio)
    return replace(gap, evidence=evidence, joint_ratio=joint_ratio, is_weakened=evidence is not gap.evidence)


def _row_gap(report: ImpactReport, table: ImpactTable, row: ImpactRow) -> RateGap:
    reverses = f"One different {report.counted.one} chosen would reverse the order of the two rates."
    gap = RateGap(
        title=f"By {report.words.by(table.by)}",
        own=Side(report.words.group(row.group), row.rate),
        other=_side(report, table, table.reference),
        ratio=row.ratio,
        evidence=Evidence.of(row.ratio),
        n=row.n,
        shortfall=row.shortfall.to_parity if row.shortfall else 0,
        caution=reverses if row.one_person_reverses else "",
        is_to_reference=_is_reference(report, table.reference),
        attribute=report.words.by(table.by),
        p_value=p_value_of(row),
        is_significant=report.is_significant(p_value_of(row)),
        allows_for_others=report.allows_for_every_pair(table) or report.allows_for_every_group(table),
    )
    gap = _among_attributes(gap, row.joint_ratio)
    surer = next((surer for surer in table.gaps if surer.group == row.group), None)
    if surer is None:
        return gap
    other = _side(report, table, surer.against)
    if other.rate.value is None or row.ratio.value is None:
        return gap
    allowed_for = "every pair of groups and every attribute" if table.attributes > 1 else "every pair of groups"
    return replace(
        gap,
        by_the_rule=gap,
        is_weakened=False,
        p_value=None,
        other=other,
        ratio=surer.ratio,
        evidence=Evidence.SURELY_UNDER if surer.verdict == "fail" else Evidence.REAL,
        shortfall=other.rate.value * row.n - row.selected,
        caution=(
            f"That allows for {allowed_for}. The ratio to the highest rate, that of {gap.other.name}, is "
            f"{ratio(row.ratio.value)}, but that rate rests on too few people to settle it."
        ),
    )


def _tag_gap(report: ImpactReport, attribute: TagImpact, row: TagImpactRow) -> RateGap | None:
    holders, others, estimate = row.holders, row.others, row.holders.ratio
    if others is None or estimate.value is None:
        return None
    title = f"By {report.words.column(attribute.attribute)}"
    with_tag = Side(report.tag(attribute, row.tag), holders.rate)
    without = Side(report.without_tag(attribute, row.tag), others.rate)
    if holders.below:
        shortfall = holders.shortfall.to_parity if holders.shortfall else 0
        gap = RateGap(title, with_tag, without, estimate, Evidence.of(estimate), holders.n, shortfall)
        return replace(
            _among_attributes(gap, holders.joint_ratio),
            is_to_reference=attribute.reference is not None,
            attribute=attribute.attribute,
            p_value=p_value_of(holders),
            is_significant=report.is_significant(p_value_of(holders)),
            allows_for_others=sum(tag.others is not None for tag in attribute.tags) > 1,
        )
    if attribute.reference is None and estimate.value > 1 / FOUR_FIFTHS and estimate.low and estimate.low > 1:
        inverse = _inverse(estimate)
        shortfall = others.n * holders.selected / holders.n - others.selected
        gap = RateGap(title, without, with_tag, inverse, Evidence.of(inverse), others.n, shortfall)
        return _among_attributes(gap, holders.joint_ratio and _inverse(holders.joint_ratio))
    return None


def _inverse(estimate: Estimate) -> Estimate:
    value, high = (1 / end if end else None for end in (estimate.value, estimate.low))
    return Estimate(value, 1 / estimate.high if estimate.high else 0, high)


def _pooled_gap(report: ImpactReport, gap: PooledGap) -> RateGap:
    table = next((table for table in report.overall if table.by == tuple(gap.group)), None)
    found = RateGap(
        title=f"By {report.words.by(tuple(gap.group))}",
        own=_side(report, table, gap.group),
        other=_side(report, table, gap.against),
        ratio=gap.ratio,
        evidence=Evidence.of_real_gap(gap.ratio) if gap.established else Evidence.CHANCE,
        attribute=report.words.by(tuple(gap.group)),
        p_value=gap.p_value,
        is_significant=report.is_significant(gap.p_value),
        allows_for_others=True,
        n=gap.compared,
        n_in_all=next((row.n for row in (table.groups if table else ()) if row.group == gap.group), None),
        shortfall=gap.shortfall,
        control=report.control,
        difference=gap.difference if gap.ratio.value is None else None,
        is_to_reference=_is_reference(report, gap.against),
    )
    return _among_attributes(found, gap.joint_ratio)


def _single_gap(report: ImpactReport, gap: StratumGap) -> RateGap:
    return RateGap(
        title=f"Within {report.stratum(gap.stratum)}",
        own=Side(report.words.group(gap.group), Estimate(gap.selected / gap.n)),
        other=Side(report.words.group(gap.against), Estimate(gap.against_selected / gap.against_n)),
        ratio=gap.ratio,
        evidence=Evidence.of_real_gap(gap.ratio),
        n=gap.n,
        shortfall=gap.n * gap.against_selected / gap.against_n - gap.selected,
        stratum=report.stratum(gap.stratum),
        attribute=report.words.by(tuple(gap.group)),
        is_to_reference=_is_reference(report, gap.against),
    )
