"""The first screen of an audit: what differs, for whom, how surely, and what was not looked at."""

import math
from collections import defaultdict
from collections.abc import Sequence

from evenhand.assess.auditing.result import Audit
from evenhand.errors import listing, plural
from evenhand.metrics.results import Gap, ReferenceGap
from evenhand.report.audit_cards import card, in_brief
from evenhand.report.bad_decision import missed_by_the_rule
from evenhand.report.blocks import Banner, Block, Text
from evenhand.report.contrasts import Contrast, distinct, without_repeats
from evenhand.report.cut_offs import cut_off_findings
from evenhand.report.four_fifths import four_fifths_lines, rules_of
from evenhand.report.phrasing import percent
from evenhand.report.short_groups import every_group
from evenhand.report.tags import open_gaps
from evenhand.report.unknown_groups import qualified
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

MOST_CARDS = 3
_MOST_WARNINGS = 3
_MUCH_MISSING = 0.1
"""From this share, a missing attribute is named in the banner."""
_NONE_SHOWN = "This page can show no clear gap, but it withholds the figures of very small groups. There may be one."
ALL_FINDINGS = "All findings"
TO_DECIDE = (
    "To decide: whether each gap has a reason that you can defend, or the decisions must change. An audit measures "
    "gaps, and does not show what causes them."
)


def opening(result: Audit, words: Vocabulary, contrasts: Sequence[Contrast]) -> list[Block]:
    """A banner, and a card for each of a few findings about different people."""
    leads = distinct(contrasts)
    shown = leads[:MOST_CARDS]
    blocks: list[Block] = [
        qualified(_banner(result, words, contrasts, leads), result.unknown_groups, words),
        *(card(result, words, one, contrasts) for one in shown),
    ]
    remarks = []
    if len({one.finding.by for one in shown}) > 1 or (result.tags and len(shown) > 1):
        remarks.append("One person can be in several of these groups, so do not add up the numbers.")
    if further := [one for one in leads[MOST_CARDS:] if not one.finding.established]:
        remarks.append(f"Other groups with a gap: {listing((words.group(one.subject.group) for one in further), 6)}.")
    if (listed := len(without_repeats(contrasts))) > len(shown):
        remarks.append(f'The report lists all {listed:,} gaps under "{ALL_FINDINGS}".')
    if withheld := len(result.findings) - len(contrasts):
        remarks.append(f"Not shown, as a group's figures are withheld: {plural(withheld, 'finding')}.")
    if unrecorded := {name: share for name, share in _unrecorded(result, words).items() if share < _MUCH_MISSING}:
        shares = listing(f"{percent(share)} by {name}" for name, share in unrecorded.items())
        remarks.append(f"Those whose group is not recorded are in no gap: {shares}.")
    if remarks:
        blocks.append(Text(" ".join(remarks), "quiet"))
    return blocks


def _unrecorded(result: Audit, words: Vocabulary) -> dict[str, float]:
    """For each attribute, the share of the data that lacks it, the largest first."""
    unknown = [entry for entry in result.groups if list(entry.group.values()) == [None]]
    return {words.by(list(entry.group)): entry.n / result.n for entry in sorted(unknown, key=lambda entry: -entry.n)}


def _much_is_missing(result: Audit, words: Vocabulary) -> list[str]:
    shares = [
        f"{name} for {percent(share)}" for name, share in _unrecorded(result, words).items() if share >= _MUCH_MISSING
    ]
    if not shares:
        return []
    whom = "rows" if result.settings.id else words.people
    return [
        f"Much is not recorded: {listing(shares)} of the {whom}. Each gap leaves out those who lack its attribute, "
        "and could be larger or smaller with them."
    ]


def _many_lack_labels(result: Audit, words: Vocabulary) -> list[str]:
    """For amounts and classes, whose errors are not reweighted to stand for those with no label."""
    if result.settings.task is None:
        return []
    alone = [entry for entry in result.groups if len(entry.group) == 1 and None not in entry.group.values()]
    shares = [entry.labelled_share for entry in (result.overall, *alone)]
    missing = [1 - share for share in shares if isinstance(share, float)]
    if not missing or max(missing) < _MUCH_MISSING:
        return []
    whom = "rows" if result.settings.id else words.people
    return [
        f"The outcome is not known for {percent(missing[0])} of the {whom}. Errors are measured on the rest, and "
        "their gaps could be larger or smaller with everyone."
    ]


def _banner(result: Audit, words: Vocabulary, contrasts: Sequence[Contrast], leads: Sequence[Contrast]) -> Banner:
    cautions = [warning for strata in result.strata for warning in strata.warnings[:_MOST_WARNINGS]]
    if missed := missed_by_the_rule(result, contrasts):
        cautions.append(missed.sentence(words))
    by_the_rule, if_nobody_is_under = four_fifths_lines(result, words)
    by_the_rule += cut_off_findings(result, words)
    cautions += [*if_nobody_is_under, *_much_is_missing(result, words), *_many_lack_labels(result, words)]
    breaks_rule = bool(result.favorable) and any(one.verdict == "fail" for one in rules_of(result))
    tone = "fail" if breaks_rule or (missed and missed.is_grave) else ""
    established = [finding for finding in result.findings if finding.established]
    if not established:
        sentence, open_sizes = _no_finding(result, words)
        return Banner(
            tone or "inconclusive", sentence, [*by_the_rule, *open_sizes, *cautions, _not_looked_at(result, words)]
        )

    alone = dict.fromkeys(finding.by[0] for finding in established if len(finding.by) == 1)
    where = f"by {words.by(list(alone))}" if alone else "between intersections"
    is_single = len(established) == 1 or len(without_repeats(contrasts)) == 1
    sentence = f"There {'is a clear gap' if is_single else 'are clear gaps'} {where}."
    if leads and leads[0].finding.established:
        sentence += f" Above all, {in_brief(words, leads[0])}."
        if others := every_group(words.group(one.subject.group) for one in leads[1:]):
            sentence += f" Other groups with a clear gap include {others}."
    return Banner(tone, sentence, [*by_the_rule, *cautions, TO_DECIDE])


def _no_finding(result: Audit, words: Vocabulary) -> tuple[str, list[str]]:
    """That nothing is established, and for each attribute the widest gap that the evidence leaves open."""
    of_tags = [open_gaps(summary, words) for summary in result.tags]
    headlines = {name for name, about in result.definitions.items() if about.headline}
    gaps = [gap for gap in result.gaps if gap.metric in headlines and len(gap.by) == 1]
    measured = [gap for gap in gaps if gap.difference.value is not None]
    if any(gap.difference.reason == WITHHELD for gap in result.gaps) and not measured:
        return _NONE_SHOWN, ["How large a gap could be is withheld, as it rests on a very small group.", *of_tags]
    if not measured and not of_tags:
        return "No gap can be computed.", [gap.difference.reason for gap in gaps[:1] if gap.difference.reason]

    # Shares compete with each other. A metric in its own units stands alone.
    rivals: dict[tuple[str, str], list[Gap]] = defaultdict(list)
    for gap in measured:
        rivals[gap.by[0], "" if words.is_share(gap.metric) else gap.metric].append(gap)
    limits = []
    for same_unit in rivals.values():
        widest = max(same_unit, key=lambda gap: _could_be(gap, result.comparisons))
        bound = _could_be(widest, result.comparisons)
        size = "anything" if math.isinf(bound) else words.gap(widest.metric, bound)
        measure = words.name(widest.metric)
        limits.append(f"By {words.by(widest.by)}, the gap in the {measure} could be as large as {size}.")
    if unknown := dict.fromkeys(words.name(gap.metric) for gap in gaps if gap.undefined_for):
        limits.append(f"Some groups could not be compared on the {listing(unknown)}.")
    limits += _squared_errors(result, words)
    if any(len(gap.by) > 1 for gap in result.gaps):
        limits.append("Intersections are smaller, so their gaps could be larger.")
    if any(gap.difference.reason == WITHHELD for gap in result.gaps):
        return _NONE_SHOWN, [*limits, *of_tags]
    between = "from the reference" if set(result.reference) == set(result.settings.groups) else "between groups"
    return f"The evidence establishes no gap {between}. That does not show that there is none.", [*limits, *of_tags]


def _squared_errors(result: Audit, words: Vocabulary) -> list[str]:
    """A few large errors move these and little else, so their gap may be the only one."""
    gaps = [gap for gap in result.gaps if gap.metric == "root_mean_squared_error" and len(gap.by) == 1]
    apart = [gap.by[0] for gap in gaps if (gap.difference.low or 0) > 0]
    if not apart:
        return []
    return [
        f"Squared errors give no findings, but by {words.by(apart)} the interval of their gap excludes zero. "
        "See the root mean squared error."
    ]


def _could_be(gap: Gap, comparisons: Sequence[ReferenceGap]) -> float:
    """The upper bound of a gap, or the furthest bound of any difference from the reference if there is one."""
    versus = [one.difference for one in comparisons if (one.by, one.metric) == (gap.by, gap.metric)]
    ends = [end for one in versus if one.value is not None for end in (one.low, one.high)] or [gap.difference.high]
    return max(math.inf if end is None else abs(end) for end in ends)


def _not_looked_at(result: Audit, words: Vocabulary) -> str:
    omissions = [f"any attribute but {words.by(result.settings.groups)}"]
    if result.settings.label is None:
        omissions.append("mistakes, as no outcomes were given")
    if any(None in entry.group.values() for entry in result.groups):
        omissions.append(f"{words.people} whose group is not recorded")
    return f"Not looked at: {'; '.join(omissions)}."
