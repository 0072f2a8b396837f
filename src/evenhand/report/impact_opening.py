"""The first screen of the adverse-impact report: who is under four-fifths, how surely, and what was not looked at."""

from collections.abc import Sequence

from evenhand.data.cutoffs import is_far
from evenhand.errors import plural
from evenhand.govern.impact_tables import ImpactRow
from evenhand.govern.membership import InferredGroup
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Block
from evenhand.report.impact_gaps import (
    ImpactReport,
    is_real,
    overall_gaps,
    pooled_gaps,
    single_gaps,
    tag_gaps,
    unsure_pooled_gaps,
)
from evenhand.report.impact_verdict import ignoring_strata, on_gaps, only_in_some_stratum
from evenhand.report.inferred import under_by_either
from evenhand.report.phrasing import ratio, with_interval
from evenhand.report.rate_gaps import (
    MOST_CARDS,
    Evidence,
    RateGap,
    card,
    gaps_section,
    gravest_first,
    pointer_to_the_rest,
)
from evenhand.report.short_groups import every_group, is_under, some_groups, with_ratio
from evenhand.report.unknown_groups import qualified

_EVERY_GAP = "Every gap found"
_GRAVITY = ("fail", "inconclusive", "pass", "")


def findings(report: ImpactReport) -> tuple[list[Block], list[Block]]:
    """The opening, and a section with every gap if the cards do not hold them all."""
    impact = report.impact
    if impact.across_strata:
        found = gravest_first([*pooled_gaps(report), *tag_gaps(report)])
        lesser = [*single_gaps(report), *unsure_pooled_gaps(report)]
        gaps = [*found, *lesser]
        # A group's gap in one stratum is a slice of its pooled gap.
        pooled = {gap.own.name for gap in found}
        distinct = gravest_first([*found, *(gap for gap in lesser if gap.own.name not in pooled)])
    else:
        gaps = distinct = gravest_first([*overall_gaps(report), *tag_gaps(report)])
    notable = [gap for gap in distinct if gap.evidence is not Evidence.CHANCE or gap.stands_alone]
    leading = distinct if all(gap.evidence is Evidence.CHANCE for gap in distinct) else notable
    cards = [card(gap, report.counted, impact.settings.confidence) for gap in leading[:MOST_CARDS]]
    banner = qualified(_banner(report, gaps), impact.unknown_groups, report.words)
    opening = [banner, *cards, *pointer_to_the_rest(len(cards), len(gaps), _EVERY_GAP)]
    if len(gaps) == len(cards):
        return opening, []
    caption = f"The shortfall is in {report.counted.many}, at the other group's rate."
    if report.has_joint_ratios:
        caption += " The evidence allows for every attribute, so it can be weaker than a row's interval suggests."
    if any(gap.control for gap in gaps):
        caption += f' In rows "By" an attribute, the two rates ignore {report.control}; the other figures allow for it.'
    return opening, [gaps_section(_EVERY_GAP, gaps, report.counted, caption)]


def _banner(report: ImpactReport, gaps: Sequence[RateGap]) -> Banner:
    """The gravest answer of the parts that the result has, with the others as its conditions."""
    impact = report.impact
    answers = []
    if gaps:
        answers.append(on_gaps(report, gaps))
    elif impact.across_strata:
        answers.append(_no_gap_in_strata(report))
    elif report.overall or impact.tags:
        answers.append(_nobody_under(report))
    if impact.probabilities:
        answers.append(_on_inferred(report, impact.probabilities))
    if any(table.rule == "local_law_144" for table in impact.tables):
        answers.append(_on_local_law(report))
    if not answers:
        return Banner("inconclusive", "There are no groups to compare.")
    first, *others = sorted(answers, key=lambda answer: _GRAVITY.index(answer.verdict))
    conditions = [*first.conditions, *(" ".join([other.sentence, *other.conditions]) for other in others)]
    if impact.across_strata:
        if gaps and not any(gap.control for gap in gaps):
            conditions.append(f"Taking every {report.control} together, no gap within them stands out from chance.")
        conditions += [*ignoring_strata(report), *only_in_some_stratum(report, gaps)]
    return Banner(first.verdict, first.sentence, [*_other_length(report), *conditions, *_not_looked_at(report)])


def _other_length(report: ImpactReport) -> list[str]:
    """That a top list is far from the length that its name gives it."""
    impact, top = report.impact, report.impact.settings.top
    if impact.total is None or impact.selected is None:
        return []
    if impact.lists:
        asked = sum(min(one.asked, one.n) for one in impact.lists)
    elif top is not None:
        asked = top * impact.total
    else:
        return []
    listed = impact.selected if impact.settings.favorable == "positive" else impact.total - impact.selected
    if abs(listed - asked) < 1 or not is_far(listed / impact.total, asked / impact.total):
        return []
    return [
        f"Equal scores get the same decision, so those {report.words.decision} are {report.counted.number(listed)}, "
        f"where {asked:,.0f} were asked for. Every figure is for those {listed:,}."
    ]


def _compared(report: ImpactReport) -> list[tuple[str, ImpactRow]]:
    """Each group that has a ratio to another, with its name."""
    rows = [
        (report.words.group(row.group), row)
        for table in report.overall
        for row in table.groups
        if row.group != table.reference
    ]
    rows += [(report.tag(tags, row.tag), row.holders) for tags in report.impact.tags for row in tags.tags if row.others]
    return [(name, row) for name, row in rows if row.ratio.value is not None]


def _nobody_under(report: ImpactReport) -> Banner:
    rows = _compared(report)
    if not rows:
        reason = f"It takes two groups that can be shown, and somebody {report.counted.event} in the one compared with."
        return Banner("inconclusive", "No impact ratio can be given.", [reason])
    name, least = min(rows, key=lambda entry: entry[1].ratio.low or 0)
    shows_everyone = all(report.impact.total in (None, table.people) for table in report.overall)
    is_sure = shows_everyone and all(row.verdict == "pass" for _, row in rows)
    sentence = f"No group shown is under four-fifths in the share {report.counted.event}"
    conditions = [f"The true impact ratio could be as low as {ratio(least.ratio.low or 0)}, for {name}."]
    if lower := [name for name, row in rows if is_real(row)]:
        conditions.append(f"For {every_group(lower)} there is a smaller gap, which chance does not explain.")
    if higher := [name for name, row in rows if (row.ratio.value or 0) > 1 / FOUR_FIFTHS]:
        is_sure = False
        conditions.append(f"The group compared with is itself under four-fifths of the rate for {some_groups(higher)}.")
    if is_sure:
        return Banner("pass", f"{sentence}.", conditions)
    return Banner("inconclusive", f"{sentence}, but the data does not rule adverse impact out.", conditions)


def _no_gap_in_strata(report: ImpactReport) -> Banner:
    words, control = report.words, report.control
    conditions, lows = [], []
    for across in report.impact.across_strata:
        if not across.pooled:
            lows.append(0.0)
            shown = " that can be shown" if across.comparable else " to compare"
            conditions.append(f"By {words.by(across.by)}, no {control} holds two groups{shown}.")
            continue
        least = min(across.pooled, key=lambda gap: gap.ratio.low or 0)
        lows.append(least.ratio.low or 0)
        conditions.append(
            f"By {words.by(across.by)}, the true impact ratio could be as low as {ratio(lows[-1])}, for "
            f"{words.group(least.group)} against {words.group(least.against)}."
        )
    if not any(across.pooled for across in report.impact.across_strata):
        return Banner("inconclusive", f"Nothing can be said of people in the same {control}.", conditions)
    sentence = f"Within the same {control}, no gap in the share {report.counted.event} stands out from chance"
    if min(lows) >= FOUR_FIFTHS:
        return Banner("pass", f"{sentence}.", conditions)
    return Banner("inconclusive", f"{sentence}, but the data does not rule adverse impact out.", conditions)


def _on_inferred(report: ImpactReport, groups: Sequence[InferredGroup]) -> Banner:
    share = f"the share {report.counted.event}"
    sentences = under_by_either(groups, report.words, share, has_reference=bool(report.impact.settings.reference))
    verdicts = []
    for side, phrase in (("fail", "both estimates surely put"), ("inconclusive", "the estimates do not rule out")):
        if names := [report.words.column(group.name) for group in groups if group.four_fifths == side]:
            verb = "under" if side == "fail" else "being under"
            sentences.append(f"For the inferred {every_group(names)}, {phrase} {share} {verb} four-fifths.")
            verdicts.append(side)
    caveat = "Each person's group is a probability, so two estimates are made, and both can be wrong."
    if verdicts:
        return Banner(verdicts[0], sentences[0], [*sentences[1:], caveat])
    if any(group.four_fifths for group in groups):
        return Banner("pass", f"Both estimates put {share} over four-fifths for every inferred group.", [caveat])
    return Banner("", "The inferred groups were not tested by the four-fifths rule.", [caveat])


def _on_local_law(report: ImpactReport) -> Banner:
    sentence = "The tables of New York City's Local Law 144 are below. The law sets no pass mark."
    ratios: list[tuple[float, str, Estimate, int]] = [
        (row.ratio.value, report.words.group(row.group), row.ratio, row.n)
        for table in report.impact.tables
        if table.rule == "local_law_144" and not table.stratum
        for row in table.groups
        if row.ratio.value is not None and row.group != table.reference
    ]
    if not ratios:
        return Banner("", sentence)
    _, name, lowest, n = min(ratios, key=lambda entry: entry[0])
    low = [with_ratio(group, value) for value, group, _, _ in ratios if is_under(value)]
    under = plural(len(low), "impact ratio is", "impact ratios are")
    whose = f": for {every_group(low)}" if len(low) > 1 else ""
    least = f"The lowest is {with_interval(lowest, ratio)}, for {name} ({report.counted.number(n)})."
    return Banner("", sentence, [f"In them, {under} under 0.80{whose}. {least}"])


def _not_looked_at(report: ImpactReport) -> list[str]:
    unknown = [(report.words.by(table.by), table.unknown) for table in report.overall]
    unknown += [(report.words.column(tags.attribute), tags.unknown) for tags in report.impact.tags]
    omitted = [f"{report.counted.number(n)} of unknown {name}" for name, n in unknown if n]
    if len(unknown) > 1:
        omitted.append(f"intersections of {some_groups([name for name, _ in unknown], most=len(unknown))}")
    return [f"Not tested: {'; '.join(omitted)}."] if omitted else []
