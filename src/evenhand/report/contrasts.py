"""An audit's findings with the figures behind them, and the few that concern different people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.assess.auditing.findings import Finding
from evenhand.assess.auditing.pairs import Pairs
from evenhand.assess.auditing.result import Audit
from evenhand.data.tag_sides import others_name
from evenhand.metrics.results import GroupResult
from evenhand.parts import Estimate, Group

_POSITIVE_DECISION_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")
_HIGHER_IS_WORSE = {"favorable_rate": False, "accuracy": False, "auc": False, "mean_absolute_error": True}
_EXPLAINS = 0.5
"""A broader group's gap speaks for a slice of it if the evidence supports this much of the slice's gap."""

Key = frozenset[tuple[str, str | None]]


@dataclass(frozen=True)
class Contrast:
    """One finding, turned so that it is about its `subject`."""

    finding: Finding
    metric: str
    """The finding's, but a favourable rate is given as the rate of the positive decision, which has the same gap."""
    subject: GroupResult
    other: GroupResult | None
    """None for an intersection that stands out, which is compared with its neighbours."""
    is_above: bool
    is_worse: bool | None
    """Whether the subject is the worse off. None if the audit cannot tell."""
    pairs: Pairs | None = None
    """For a change within pairs."""

    @property
    def rate(self) -> Estimate:
        """The subject's value."""
        return self.subject.metrics[self.metric]

    @property
    def gap(self) -> float:
        """The size of the gap."""
        return self.finding.difference.value or 0.0

    @property
    def other_value(self) -> float:
        """The value of those whom the subject is compared with."""
        if self.other is not None:
            return self.other.metrics[self.metric].value or 0.0
        own = self.rate.value or 0.0
        return own - self.gap if self.is_above else own + self.gap

    @property
    def sides(self) -> frozenset[Key]:
        """The groups that it compares, in no order."""
        return frozenset(map(_key, self.finding.groups))


def contrasts_of(result: Audit) -> list[Contrast]:
    """The findings in their order, without those whose figures are withheld."""
    entries = {_key(entry.group): entry for entry in result.groups}
    holders = set()
    for summary in result.tags:
        for tag in summary.tags:
            holders.add(_key({summary.attribute: tag.tag}))
            entries[_key({summary.attribute: tag.tag})] = tag.holders
            if tag.others is not None:
                entries[_key({summary.attribute: others_name(tag.tag, summary.reference)})] = tag.others

    contrasts = []
    for finding in result.findings:
        metric = "selection_rate" if finding.metric == "favorable_rate" else finding.metric
        groups = [entry for group in finding.groups if (entry := entries.get(_key(group)))]
        values = [entry.metrics.get(metric, Estimate(None)).value for entry in groups]
        if len(groups) < len(finding.groups) or None in values or finding.difference.value is None:
            continue
        if finding.kind == "intersection":
            contrasts.append(_standing_out(result, finding, metric, groups[0]))
        else:
            contrasts.append(_between(result, finding, metric, groups, holders))
    return contrasts


def _key(group: Group) -> Key:
    return frozenset(group.items())


def _higher_is_worse(metric: str, favorable: str | None) -> bool | None:
    if metric in _POSITIVE_DECISION_RATES:
        return None if favorable is None else favorable == "negative"
    if metric == "false_negative_rate":
        return None if favorable is None else favorable == "positive"
    return _HIGHER_IS_WORSE.get(metric)


def _between(result: Audit, finding: Finding, metric: str, groups: list[GroupResult], holders: set[Key]) -> Contrast:
    """The subject is a tag's holders, or the group that is not the reference, or the worse off, or the smaller."""
    low, high = groups
    if finding.metric == "favorable_rate" and result.favorable == "negative":
        low, high = high, low
    higher_is_worse = _higher_is_worse(metric, result.favorable)
    if finding.kind == "tag":
        is_above = _key(high.group) in holders
    elif finding.reference is not None:
        is_above = low.group == finding.reference
    elif higher_is_worse is not None:
        is_above = higher_is_worse
    else:
        is_above = high.n < low.n
    subject, other = (high, low) if is_above else (low, high)
    is_worse = None if higher_is_worse is None else is_above == higher_is_worse
    return Contrast(finding, metric, subject, other, is_above, is_worse, _pairs_behind(result, finding))


def _pairs_behind(result: Audit, finding: Finding) -> Pairs | None:
    if finding.kind != "pairs":
        return None
    (attribute,) = finding.by
    names = {group[attribute] for group in finding.groups}
    return next((one for one in result.pairs if one.attribute == attribute and {one.group, one.against} == names), None)


def _standing_out(result: Audit, finding: Finding, metric: str, subject: GroupResult) -> Contrast:
    if finding.metric == "favorable_rate":
        return Contrast(finding, metric, subject, None, is_above=result.favorable == "negative", is_worse=True)
    if finding.metric == "selection_rate":
        return Contrast(finding, metric, subject, None, _is_above_neighbours(result, subject), is_worse=None)
    return Contrast(finding, metric, subject, None, is_above=True, is_worse=_higher_is_worse(metric, result.favorable))


def _is_above_neighbours(result: Audit, subject: GroupResult) -> bool:
    """It stands out from every side in one direction, so any side tells which."""
    shared = dict(list(subject.group.items())[1:])
    own = subject.metrics["selection_rate"].value or 0.0
    excess = 0.0
    for entry in result.groups:
        is_neighbour = entry.group.keys() == subject.group.keys() and shared.items() <= entry.group.items()
        rate = entry.metrics["selection_rate"].value
        if is_neighbour and rate is not None and None not in entry.group.values():
            excess += (own - rate) * (entry.weight or entry.n)
    return excess > 0


def without_repeats(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Where everyone is in a pair, the plain gap is the change within pairs over again."""
    paired = [one for one in contrasts if one.pairs]

    def repeats(plain: Contrast) -> bool:
        return plain.pairs is None and any(
            (one.sides, one.metric) == (plain.sides, plain.metric)
            and one.finding.established >= plain.finding.established
            and math.isclose(one.gap, plain.gap, rel_tol=1e-6)
            for one in paired
        )

    return [one for one in contrasts if not repeats(one)]


def distinct(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """One finding for each set of people, in the audit's order. Those that could be chance count only if all could.

    A slice gives way to a broader group with a comparable gap. A group that fares better gives way to one that fares
    worse by one of the same attributes.
    """
    candidates = without_repeats(contrasts)
    candidates = [one for one in candidates if one.finding.established] or candidates
    candidates = [one for one in candidates if not any(_speaks_for(broad, one) for broad in candidates)]
    with_worse_off = {name for one in candidates if one.is_worse for name in one.finding.by}
    chosen: list[Contrast] = []
    for one in candidates:
        if one.is_worse is False and with_worse_off.intersection(one.finding.by):
            continue
        if not any(_same_people(one, earlier) for earlier in chosen):
            chosen.append(one)
    return chosen


def _speaks_for(broad: Contrast, part: Contrast) -> bool:
    people = _key(broad.subject.group)
    # Where neither side is known to be the worse off, either may be the slice.
    slices = part.sides if part.is_worse is None or broad.is_worse is None else {_key(part.subject.group)}
    is_comparable = broad.metric == part.metric and broad.finding.supported >= _EXPLAINS * part.finding.supported
    return is_comparable and any(people < one for one in slices)


def _same_people(one: Contrast, other: Contrast) -> bool:
    if one.sides == other.sides or _key(one.subject.group) & _key(other.subject.group):
        return True
    # Two tags that split everyone between them give one gap twice.
    is_mirrored = one.rate.value == other.other_value and other.rate.value == one.other_value
    return one.finding.kind == "tag" and one.metric == other.metric and is_mirrored
