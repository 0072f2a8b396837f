"""The adverse-impact banner's answer on its gaps: every group that is under four-fifths, then how sure each is."""

from collections.abc import Sequence

from evenhand.errors import plural
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.report.blocks import Banner
from evenhand.report.impact_gaps import ImpactReport
from evenhand.report.phrasing import capital, p_equals, ratio
from evenhand.report.rate_gaps import Evidence, RateGap
from evenhand.report.short_groups import every_group, is_under, with_ratio

_HOW_SURE = {
    Evidence.SURELY_UNDER: "the gap is real, and the ratio's interval lies below 0.80",
    Evidence.REAL: "the gap is real, but it is unsure whether the true ratio is under 0.80",
    Evidence.REAL_BUT_OVER: "the gap is real, though the ratio's interval lies above 0.80",
    Evidence.CHANCE: "chance could explain the gap",
}
_NO_PROOF = "That calls for a look at its cause and its justification. It does not prove discrimination."
_EXPLAINED_BY_SPREAD = 0.05
"""How much higher a ratio must be within the strata for the spread over them to be named as a cause."""
_MOST_STRATA_NAMED = 4


def on_gaps(report: ImpactReport, gaps: Sequence[RateGap]) -> Banner:
    """The answer for some gaps, among which a group's first is the one to quote."""
    under = _first_of_each([gap for gap in gaps if _is_under(gap)])
    named = {gap.own.name for gap in under}
    over = _first_of_each([gap for gap in gaps if gap.own.name not in named])
    gravest = min(gap.evidence for gap in [*under, *over])
    share = f"the share {report.counted.event}"

    statements = []
    if under:
        statements.append(_under_four_fifths(under, share))
    if over:
        whom, other = _sides(over)
        statements.append(f"for {whom}, {share} is lower than {other}, but not under four-fifths of it.")
    sentence, *conditions = map(capital, statements)
    conditions += _how_sure([*under, *over])
    if gravest is Evidence.SURELY_UNDER:
        return Banner(gravest.tone, f"Adverse impact: {statements[0]}", [*conditions, _NO_PROOF])
    return Banner(gravest.tone, sentence, conditions)


def _under_four_fifths(gaps: Sequence[RateGap], share: str) -> str:
    """One statement names them all. Where some are surely under, the rest stand apart, so as not to seem so too."""
    sure = [gap.by_the_rule or gap for gap in gaps if gap.evidence is Evidence.SURELY_UNDER]
    unsure = [gap.by_the_rule or gap for gap in gaps if gap.evidence is not Evidence.SURELY_UNDER]
    whom, other = _sides(sure or unsure)
    statement = f"for {whom}, {share} is under four-fifths of {other}."
    if sure and unsure:
        whom, other = _sides(unsure)
        statement += f" Less surely, for {whom} it is under four-fifths of {other}."
    return statement


def _is_under(gap: RateGap) -> bool:
    """Results that were saved with no ratio for a real gap lack it because nobody in the group was selected."""
    return is_under((gap.by_the_rule or gap).ratio.value or 0)


def _first_of_each(gaps: Sequence[RateGap]) -> list[RateGap]:
    first: dict[tuple[str, str], RateGap] = {}
    for gap in gaps:
        first.setdefault((gap.attribute, gap.own.name), gap)
    return list(first.values())


def _sides(gaps: Sequence[RateGap]) -> tuple[str, str]:
    """The groups with their ratios, and whose rate those are to. A place that they all share is given once."""
    places = {_place(gap) for gap in gaps}
    shared = places.pop() if len(places) == 1 else ""
    others = {gap.other.name for gap in gaps}
    names = []
    for gap in gaps:
        remark = f" against {gap.other.name}" if len(others) > 1 else ""
        if _place(gap) and not shared:
            remark += f", {_place(gap)}"
        if gap.ratio.value == 0 and gap.n:
            remark += f": none of {gap.n:,}"
        names.append(with_ratio(gap.own.name, gap.ratio.value, remark))
    other = f"that for {others.pop()}" if len(others) == 1 else "that for the other group"
    return every_group(names), f"{other}, {shared}" if shared else other


def _place(gap: RateGap) -> str:
    if gap.stratum:
        return f"within {gap.stratum}"
    return f"within the same {gap.control}" if gap.control else ""


def _how_sure(gaps: Sequence[RateGap]) -> list[str]:
    """A sentence for each strength of evidence, the gravest first."""
    sentences = []
    for evidence, clause in _HOW_SURE.items():
        alike = [gap for gap in gaps if gap.evidence is evidence]
        if borderline := [gap for gap in alike if gap.stands_alone]:
            whom = every_group(f"{gap.own.name} ({p_equals(gap.p_value or 0)})" for gap in borderline)
            reason = "the interval includes 1"
            if all(gap.allows_for_others or gap.joint_ratio for gap in borderline):
                reason = "not after allowing for every comparison"
            sentences.append(f"For {whom}, the gap is significant when tested alone, but {reason}.")
        if plain := [gap.own.name for gap in alike if not gap.stands_alone]:
            sentences.append(f"For {every_group(plain)}, {clause}.")
    return sentences


def ignoring_strata(report: ImpactReport) -> list[str]:
    """The groups that are under four-fifths with everyone taken together, and whether the strata explain that."""
    control = report.control
    under, explained = [], []
    for table in report.overall:
        for row in (row for row in table.groups if row.below):
            name = report.words.group(row.group)
            under.append(with_ratio(name, row.ratio.value))
            within = _ratio_within_strata(report, table, row)
            if within is not None and within - (row.ratio.value or 0) >= _EXPLAINED_BY_SPREAD:
                explained.append(f"{name} ({ratio(within)} within the same {control})")
    if not under:
        return []
    text = f"Ignoring {control}, the impact ratio is under four-fifths for {every_group(under)}."
    if explained:
        text += f" For {every_group(explained)}, that also reflects how the groups are spread over {control}."
    return [text]


def _ratio_within_strata(report: ImpactReport, table: ImpactTable, row: ImpactRow) -> float | None:
    """Of the same two groups. None if the result does not hold it."""
    for gap in (gap for across in report.impact.across_strata for gap in across.pooled):
        if (gap.group, gap.against) == (row.group, table.reference):
            return gap.ratio.value
        if (gap.against, gap.group) == (row.group, table.reference) and gap.ratio.value:
            return 1 / gap.ratio.value
    return None


def only_in_some_stratum(report: ImpactReport, gaps: Sequence[RateGap]) -> list[str]:
    """The groups that a stratum's own table puts under four-fifths, and that no gap does."""
    named = {gap.own.name for gap in gaps if _is_under(gap)}
    under = [
        with_ratio(name, row.ratio.value, f", within {report.stratum(table.stratum)}")
        for table in report.impact.tables
        for row in table.groups
        if table.stratum and row.below and (name := report.words.group(row.group)) not in named
    ]
    if not under:
        return []
    which = f"{every_group(under)} {'is' if len(under) == 1 else 'are'}"
    if len(under) > _MOST_STRATA_NAMED:
        which = plural(len(under), "", "ratios of other groups are" if named else "ratios are")
    return [
        f"In the tables of each {report.control}, {which} under four-fifths{report.among_those_shown()}. Allowing "
        "for every comparison, chance could explain that."
    ]
