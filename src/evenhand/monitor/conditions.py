"""What can be amiss. A condition's key stays the same for as long as it lasts, so it raises one alert.

Stores hold the keys, so their form must never change. Batches are given by their place in the history.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.data.values import fold
from evenhand.errors import listing, plural
from evenhand.metrics.table import group_name
from evenhand.monitor.alerts import AlertKind
from evenhand.monitor.census import Census, Jump
from evenhand.monitor.checks import FollowedMetric
from evenhand.monitor.overall_rate import Fall
from evenhand.monitor.status import Freshness
from evenhand.monitor.unshown import Audiences
from evenhand.monitor.vitals import OneDecision, Vitals
from evenhand.monitor.watch import Signal, WatchState
from evenhand.parts import Group


@dataclass(frozen=True)
class LimitCondition:
    """A breach or a drift."""

    key: str
    kind: AlertKind
    check: FollowedMetric
    group: Group
    """The group that is worse off, or that has moved away from the policy's reference."""
    reference: Group
    """The group that it was held against."""
    above: bool
    """Whether the group is on the high side. It can be only if the policy names the reference."""
    since: int
    """The batch in which it probably began."""
    at: int
    """The batch that settled it."""
    opens: bool = True


@dataclass(frozen=True)
class PlainCondition:
    """Something that one sentence says in full: a change in who is present, or a review that is due."""

    key: str
    kind: AlertKind
    text: str
    at: int | None = None
    """The batch that showed it, if one did."""
    by: tuple[str, ...] | None = None
    values: tuple[str, ...] | None = None
    unless_filling: str | None = None
    """A batch that must be complete before this opens an alert."""
    opens: bool = True
    """If not, it is too mild to open an alert, and only keeps one from recovering."""


Condition = LimitCondition | PlainCondition


def watch_conditions(check: FollowedMetric, state: WatchState, groups: Sequence[Group]) -> Iterator[LimitCondition]:
    """A check's breaches, each known by its group, and its drifts, each known by its place among them."""

    def condition(kind: AlertKind, which: object, signal: Signal) -> LimitCondition:
        above = check.is_reference(groups[signal.low])
        group, reference = (signal.high, signal.low) if above else (signal.low, signal.high)
        return LimitCondition(
            key=json.dumps([kind, check.key, which]),
            kind=kind,
            check=check,
            group=groups[group],
            reference=groups[reference],
            above=above,
            since=signal.since,
            at=signal.at,
        )

    for signal in state.breaches:
        if check.is_reference(groups[signal.low]):
            yield condition("breach", {"above": [fold(value) for value in groups[signal.high].values()]}, signal)
        else:
            yield condition("breach", [fold(value) for value in groups[signal.low].values()], signal)
    for number, signal in enumerate(state.drifts):
        yield condition("drift", number, signal)


def agreed(by_watch: Sequence[Sequence[LimitCondition]]) -> Iterator[LimitCondition]:
    """The conditions of a check's first watch that each of its others has too, for the same group and side."""
    first, *others = by_watch
    for condition in first:
        claim = (condition.kind, condition.group, condition.above)
        settled = [[one.at for one in other if (one.kind, one.group, one.above) == claim] for other in others]
        if all(settled):
            yield replace(condition, at=max([condition.at, *map(min, settled)]))


def census_conditions(attribute: str, census: Census) -> Iterator[PlainCondition]:
    """An attribute's new groups, its vanished ones, and any jump in its unknown share."""
    groups = census.groups.values()
    appeared = {group.name: group.new_at for group in groups if group.new_at is not None}
    vanished = {group.name: group.vanished_at for group in groups if group.vanished_at is not None}
    yield from _one_for_each_batch("new_group", attribute, appeared, "appeared for the first time")
    yield from _one_for_each_batch("vanished_group", attribute, vanished, "stopped appearing")
    if census.jump:
        yield PlainCondition(
            key=json.dumps(["missing_groups", attribute]),
            kind="missing_groups",
            text=_unknown_groups(attribute, census.jump),
            at=census.jump.at,
            by=(attribute,),
        )


def unshown_conditions(attribute: str, audiences: Audiences) -> Iterator[PlainCondition]:
    """An attribute's groups of creators that are no longer shown. Those that went in one batch share a condition."""
    groups = audiences.groups.values()
    for batch in sorted({group.vanished_at for group in groups if group.vanished_at is not None}):
        names = tuple(group.name for group in groups if group.vanished_at == batch)
        yield PlainCondition(
            key=json.dumps(["unshown_group", attribute, sorted(map(fold, names))]),
            kind="vanished_group",
            text=(
                f"In {attribute}, no item of {listing(names)} is shown any more. Check that they still reach the "
                "recommender as candidates."
            ),
            at=batch,
            by=(attribute,),
            values=names,
        )


def _unknown_groups(attribute: str, jump: Jump) -> str:
    """It is dated, as an alert keeps its text for as long as it lasts."""
    if jump.allowed is None:
        against = f"against {jump.usual or 0:.1%} before"
    else:
        against = f"over the {100 * jump.allowed:g}% that the policy allows"
    return (
        f"From {jump.batch}, {attribute} is unknown for too many people: {jump.share:.1%} in that batch, {against}. "
        "Gaps leave them out."
    )


def _one_for_each_batch(
    kind: AlertKind, attribute: str, batch_of: Mapping[str, int], happened: str
) -> Iterator[PlainCondition]:
    """Groups that came, or went, in the same batch share a condition."""
    for batch in sorted(set(batch_of.values())):
        names = tuple(name for name, at in batch_of.items() if at == batch)
        yield PlainCondition(
            key=json.dumps([kind, attribute, sorted(map(fold, names))]),
            kind=kind,
            text=(
                f"In {attribute}, {listing(names)} {'has' if len(names) == 1 else 'have'} {happened}. Check how the "
                "attribute is recorded, and who reaches the model."
            ),
            at=batch,
            by=(attribute,),
            values=names,
        )


def absent_reference_condition(reference: Group) -> PlainCondition:
    """That no batch has had anyone to hold the other groups against."""
    return PlainCondition(
        key=json.dumps(["absent_reference", reference]),
        kind="vanished_group",
        text=(
            f"The reference, {group_name(reference)}, is in no batch, so no group has been held against it. Check "
            "its spelling in the policy."
        ),
        by=tuple(reference),
        values=tuple(value or "" for value in reference.values()),
    )


def vital_conditions(vitals: Vitals, favorable: str) -> Iterator[PlainCondition]:
    """A collapse in volume or in a rate, one decision for everyone, and each group whose decisions go missing."""
    if collapse := vitals.volume.collapse or vitals.volume.low:
        yield PlainCondition(
            key="low_volume",
            kind="low_volume",
            text=f"Batch {collapse.batch} has {plural(collapse.n, 'row')}, where about {collapse.usual:,} are usual.",
            at=collapse.at,
            unless_filling=collapse.batch,
            opens=vitals.volume.collapse is not None,
        )
    if fall := vitals.overall_rate.alarming:
        key = json.dumps(["rate_collapse", fall.positive])
        yield PlainCondition(key=key, kind="rate_collapse", text=_rate_collapse(fall, favorable), at=fall.at)
    if run := vitals.decisions.alarming:
        key = json.dumps(["one_decision", run.positive])
        yield PlainCondition(key=key, kind="one_decision", text=_one_decision(run, favorable), at=run.at)
    for attribute, record in vitals.missing.items():
        for value, loss in record.uneven.items():
            yield PlainCondition(
                key=json.dumps(["missing_decisions", attribute, value]),
                kind="missing_decisions",
                text=(
                    f"Where {attribute} is {loss.name}, {loss.share:.1%} of recent rows have no decision, against "
                    f"{loss.others_share:.1%} of the others. Every figure leaves them out, which can hide a gap."
                ),
                at=loss.at,
                by=(attribute,),
                values=(loss.name,),
            )


def _decision_name(positive: bool, favorable: str) -> str:
    return "favourable" if positive == (favorable == "positive") else "unfavourable"


def _rate_collapse(fall: Fall, favorable: str) -> str:
    return (
        f"From {fall.since}, {fall.hits / fall.n:.1%} of {fall.n:,} decisions were "
        f"{_decision_name(fall.positive, favorable)}, against {fall.usual_share:.1%} before."
    )


def _one_decision(run: OneDecision, favorable: str) -> str:
    decision = _decision_name(run.positive, favorable)
    who = f"all but {run.exceptions:,} of" if run.exceptions else "all"
    text = f"From {run.since}, {who} {run.people:,} decisions in a row were {decision}"
    if run.usual_share is None:
        return f"{text}."
    return f"{text}, against {run.usual_share:.1%} before."


def feed_conditions(freshness: Freshness) -> list[PlainCondition]:
    """That the next batch is overdue, if it is."""
    if not freshness.stopped:
        return []
    text = f"The batches end on {freshness.last_day}, and the next was due by {freshness.due}."
    return [PlainCondition(key="feed_stopped", kind="feed_stopped", text=text)]


def review_condition(roles: Sequence[str]) -> PlainCondition:
    """That some roles owe a review."""
    return PlainCondition(key="review_due", kind="review_due", text=f"A review is due from {listing(roles)}.")
