"""The first screen of a recommender's audit: which creators are shown too little, and which users fare worse."""

from collections.abc import Sequence

from evenhand.assess.auditing import findings
from evenhand.errors import plural
from evenhand.parts import Group
from evenhand.ranking.audited import LowestExposure, RankingAudit
from evenhand.report.blocks import Banner, Block, Finding, Items, Section, Text
from evenhand.report.charts import Line, Unit
from evenhand.report.phrasing import number, points, ratio, span
from evenhand.report.vocabulary import Vocabulary

EVEN_SHARE = Line(1, "An even share")
_MOST_CARDS = 2
"""For creators, and again for users."""


def unit_of(metric: str, words: Vocabulary) -> Unit:
    """The one unit of a recommender's metric."""
    if words.definitions[metric].family == "creators":
        return "ratio"
    return "percent" if words.is_share(metric) else "number"


def opening(result: RankingAudit, words: Vocabulary) -> list[Block]:
    """A banner for both sides of the recommender, and the cards of each."""
    lowest = [one for one in result.lowest if one.metric == "exposure_ratio" and one.estimate.value is not None]
    lowest = [one for one in lowest if not any(set(other.by) < set(one.by) and _is_short(other) for other in lowest)]
    lowest.sort(key=lambda one: (not _is_short(one), one.estimate.high if _is_short(one) else one.estimate.value))
    gaps = _distinct(result.findings)
    blocks: list[Block] = [_banner(result, lowest, gaps, words)]
    blocks += [_creator_card(result, one, words) for one in lowest[:_MOST_CARDS]]
    blocks += [_user_card(result, one, words) for one in gaps[:_MOST_CARDS]]
    if len(lowest) > _MOST_CARDS or len(result.findings) > len(gaps[:_MOST_CARDS]):
        blocks.append(Text("Other measures and groups differ too. All are in the tables below.", "quiet"))
    return [*blocks, Section("What to do", [Items(_steps(lowest, gaps, words))])]


def _steps(lowest: Sequence[LowestExposure], gaps: Sequence[findings.Finding], words: Vocabulary) -> list[str]:
    steps = []
    if lowest and _is_short(lowest[0]):
        steps.append(
            f"Decide whether creators in the group {words.group(_named(lowest[0]))} are due an even share: this figure "
            "does not allow for what users want. If they are, ask the recommender's owner what a minimum share for "
            "them would cost users."
        )
    if gaps and gaps[0].established:
        steps.append(
            f"Ask the recommender's owner why users in the group {words.group(gaps[0].groups[0])} are served worse, "
            "and whether it has less data on them or fewer items that suit them."
        )
    return [*steps, "Repeat the audit on a later period, and after any change to the recommender."]


def _is_short(lowest: LowestExposure) -> bool:
    return lowest.estimate.high is not None and lowest.estimate.high < 1


def _is_short_alone(result: RankingAudit, lowest: LowestExposure) -> bool:
    """Whether the least shown group's own interval, which does not allow for the other groups, is under 1."""
    highs = [entry.metrics[lowest.metric].high for entry in result.creators if entry.group == lowest.group]
    return any(high is not None and high < 1 for high in highs)


def _named(lowest: LowestExposure) -> Group:
    """The group to speak of: the one that is shown to fall short, if any is. The least value may be chance."""
    return lowest.surest if lowest.surest and _is_short(lowest) else lowest.group


def _distinct(found: Sequence[findings.Finding]) -> list[findings.Finding]:
    """The strongest for each group that is worse off, since the measures of a list move together."""
    kept: list[findings.Finding] = []
    for finding in found:
        own = finding.groups[0].items()
        if not any(own >= other.groups[0].items() or own <= other.groups[0].items() for other in kept):
            kept.append(finding)
    return kept


def _banner(
    result: RankingAudit, lowest: Sequence[LowestExposure], gaps: Sequence[findings.Finding], words: Vocabulary
) -> Banner:
    found, rest = [], []
    if lowest and _is_short(lowest[0]):
        short = [words.group(_named(one)) for one in lowest[:_MOST_CARDS] if _is_short(one)]
        found += [f"Creators in the group {group} get less than an even share of exposure." for group in short]
    elif unsure := [one for one in lowest if _is_short_alone(result, one)]:
        rest.append(
            f"Creators in the group {words.group(unsure[0].group)} get less than an even share of exposure in this "
            "log, but among several groups that could be chance."
        )
    elif lowest:
        rest.append("No group of creators is shown to get less than an even share of exposure.")
    elif not result.settings.item_groups:
        rest.append("Groups of creators were not looked at.")

    if gaps and gaps[0].established:
        worse, better = map(words.group, gaps[0].groups)
        found.append(f"Users in the group {worse} are served worse than those in the group {better}.")
    elif gaps:
        rest.append("A gap between groups of users shows, but among so many comparisons it could be chance.")
    elif not result.settings.user_groups:
        rest.append("Groups of users were not looked at.")
    else:
        rest += _room_for_gaps(result, words)
    compared = {gap.by for gap in result.gaps if gap.difference.value is not None}
    rest += [
        f"By {words.by(by)}, there is nothing to compare: no measure is known for two or more groups of users."
        for by in dict.fromkeys(tuple(entry.group) for entry in result.users)
        if by not in compared
    ]
    if not found:
        return Banner("", "This audit shows no group to be worse off. That does not show that none is.", rest)
    return Banner("inconclusive", found[0], [*found[1:], *rest])


def _room_for_gaps(result: RankingAudit, words: Vocabulary) -> list[str]:
    """How large a gap between users could still be, by a share if there is one."""
    bounded = [gap for gap in result.gaps if gap.difference.high is not None]
    if any(entry.best_recall is not None for entry in result.users):
        bounded = [gap for gap in bounded if gap.metric != "recall"]
    if not bounded:
        return []
    widest = max(bounded, key=lambda gap: (words.is_share(gap.metric), gap.difference.high or 0))
    return [
        f"The evidence establishes no gap between groups of users. By {words.by(widest.by)}, the gap in "
        f"{words.name(widest.metric)} could still be {words.gap(widest.metric, widest.difference.high or 0)}."
    ]


def _creator_card(result: RankingAudit, lowest: LowestExposure, words: Vocabulary) -> Finding:
    peers = [entry for entry in result.creators if tuple(entry.group) == lowest.by]
    own = next((entry for entry in peers if entry.group == _named(lowest)), None)
    group = words.group(_named(lowest))
    estimate = own.metrics[lowest.metric] if own else lowest.estimate
    value = estimate.value or 0
    defined = [entry for entry in peers if entry is not own and entry.metrics[lowest.metric].value is not None]
    lower = [entry for entry in defined if (entry.metrics[lowest.metric].value or 0) < value]
    defined = [entry for entry in defined if None not in entry.group.values()]
    rates = [(group, estimate)]
    if best := max(defined, key=lambda entry: entry.metrics[lowest.metric].value or 0, default=None):
        rates.append((words.group(best.group), best.metrics[lowest.metric]))
    affected = ""
    if own is not None:
        affected = f"The group has {plural(own.items, 'item')}, which got {plural(own.n, 'impression')}."
        if value > 0:
            affected += f" An even share would be about {own.n / value:,.0f}."
    sureness = "It could be an even share."
    if _is_short(lowest):
        sureness = "Chance does not explain the shortfall."
    elif _is_short_alone(result, lowest) and lowest.estimate.high is not None:
        sureness = (
            "But the lowest of several groups is often low by chance. Allowing for that, it could be as high as "
            f"{ratio(lowest.estimate.high)}, and an even share is 1."
        )
    standing = "has the least exposure"
    if _named(lowest) != lowest.group:
        standing = "is most surely short of exposure"
        sureness += f" The figure for {words.group(lowest.group)} is lower, but less sure."
    elif lower:
        standing += " of the groups that are recorded"
    return Finding(
        f"By {words.by(lowest.by)}, {group} {standing}: {ratio(value)} times its share of the catalogue.",
        rates,
        affected=affected,
        counted="items",
        certainty=f"Its interval is {span(estimate, ratio)}. {sureness}",
        title="Creators",
        measure=words.heading(lowest.metric),
        unit="ratio",
        lines=[EVEN_SHARE],
    )


def _user_card(result: RankingAudit, finding: findings.Finding, words: Vocabulary) -> Finding:
    metric = finding.metric
    worse, better = (next(entry for entry in result.users if entry.group == group) for group in finding.groups)
    low, high = worse.metrics[metric], better.metrics[metric]
    gap = words.gap(metric, (high.value or 0) - (low.value or 0))
    ends = span(finding.difference, points if words.is_share(metric) else number)
    affected = f"The group {words.group(worse.group)} has {plural(worse.n, 'user')}."
    if worse.measured and worse.measured[metric] < worse.n:
        affected += f" The figure is of {worse.measured[metric]:,} of them."
    sureness = "Chance does not explain it." if finding.established else "Among so many, this one could be chance."
    if metric == "recall" and worse.best_recall is not None and better.best_recall is not None:
        sureness += f" The best possible lists would give {worse.best_recall:.1%} and {better.best_recall:.1%}."
    return Finding(
        f"{words.contrast(metric, worse.group, low.value or 0, better.group, high.value or 0)}.",
        [(words.group(worse.group), low), (words.group(better.group), high)],
        affected=affected,
        certainty=f"The gap is {gap} ({ends}). {sureness}",
        title="Users",
        measure=words.heading(metric),
        unit=unit_of(metric, words),
    )
