"""One followed limit in a reader's words: its name, its figure, how it stands, and its card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum

from evenhand.errors import percentage_points
from evenhand.govern.measures import MEASURES
from evenhand.metrics.catalogue import title_of
from evenhand.monitor.alerts import Alert
from evenhand.monitor.status import GroupPair, LimitReading, RecentReading, Status, WorstPair
from evenhand.monitor.variation import FEWEST_BATCHES
from evenhand.monitor.worst_pair import METHODS, disagreement
from evenhand.parts import Estimate
from evenhand.report.blocks import Finding, Term
from evenhand.report.chart_values import STYLES
from evenhand.report.charts import Line, Unit
from evenhand.report.phrasing import capital, span, times, with_interval
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

LIMIT_TERMS = (
    Term("Demographic parity", "Each group gets the favourable decision about as often."),
    Term("Equal opportunity", "Of those who merit the favourable decision, each group gets it about as often."),
    Term("Equalized odds", "Each group meets each kind of wrong decision about as often."),
    Term("Predictive parity", "A decision turns out right about as often in each group."),
    Term(
        "Estimator",
        "A way to work out a gap when each person's group is known only as a probability. There are two, weighting "
        "and regression. The data cannot say which is right, and neither need be.",
    ),
)


class Standing(Enum):
    """How a limit stands, worst first."""

    BREACH = "In breach"
    OUTSIDE = "Outside the limit"
    DISPUTED = "Outside by one estimator"
    OUTSIDE_IN_QUARTER = "Outside over the last quarter"
    TOO_FEW_BATCHES = "Outside so far, on too few batches"
    DRIFTED = "Has drifted"
    UNMEASURED = "Cannot be measured"
    UNSETTLED = "Not shown to be met"
    MET = "Met"

    @property
    def is_trouble(self) -> bool:
        """Whether something was found, and not merely left open."""
        return self not in (Standing.UNMEASURED, Standing.UNSETTLED, Standing.MET)


def limit_title(reading: LimitReading, words: Vocabulary) -> str:
    """A limit's name, with what it compares people by."""
    by = "estimated group" if reading.by == ("probabilities",) else words.by(reading.by)
    return f"{capital(title_of(reading.name))} by {by}"


def unit_of(reading: LimitReading) -> Unit:
    """The one unit of a limit's figures."""
    if reading.bound.kind != "max_difference":
        return "ratio"
    if reading.in_points is None:  # An earlier release saved it.
        return "points" if reading.name in MEASURES and MEASURES[reading.name].share else "number"
    return "points" if reading.in_points else "number"


def allowed(reading: LimitReading) -> str:
    """The bound, as in "at least 0.80"."""
    bound, unit = reading.bound, unit_of(reading)
    if unit == "points":
        amount = percentage_points(bound.value)
    elif unit == "ratio" and round(bound.value, 2) == bound.value:
        amount = f"{bound.value:.2f}"
    else:
        amount = f"{bound.value:g}"
    return f"{'at least' if bound.is_floor else 'at most'} {amount}"


def figure(reading: LimitReading) -> str:
    """A reading's figure for a table, or both estimators'."""
    style = STYLES[unit_of(reading)]
    if reading.estimate.reason not in (None, WITHHELD):
        return reading.estimate.reason or ""
    if not reading.estimators or reading.estimate.value is None:
        return with_interval(reading.estimate, style)
    return "; ".join(f"{with_interval(one.estimate, style)} by {METHODS[one.estimator]}" for one in reading.estimators)


def whose_figure(reading: LimitReading, words: Vocabulary) -> str:
    """`figure`, with the groups that it is of. If those are too small to show, the clearest gap takes its place."""
    if reading.estimate.reason == WITHHELD and reading.pair is not None:
        return f"{pair_figure(reading, reading.pair, words)}; the worst of all groups is withheld"
    if reading.estimate.value is None:
        return figure(reading)
    if reading.widest is not None:
        return f"{figure(reading)} for {_both(reading.widest, words)}"
    return f"{figure(reading)} for {words.group(reading.lowest)}" if reading.lowest else figure(reading)


def pair_figure(reading: LimitReading, pair: WorstPair, words: Vocabulary) -> str:
    """One pair's ratio or gap, with its own interval and both groups."""
    size = with_interval(_size(reading, pair), STYLES[unit_of(reading)])
    return f"{size} for {_both(pair, words)}"


def _both(pair: GroupPair | WorstPair, words: Vocabulary) -> str:
    return f"{words.group(pair.group)} against {words.group(pair.against)}"


def period_of(first: str, last: str) -> str:
    """A run of batches, by its ends."""
    return last if first == last else f"{first} to {last}"


@dataclass(frozen=True)
class Followed:
    """All that a status holds of one limit, for one comparison."""

    place: int
    """Among the status's `limits`."""
    title: str
    latest: LimitReading
    recent: RecentReading | None
    quarter: LimitReading | None
    alerts: Sequence[Alert]
    """Its breaches and drifts that have not recovered."""

    @property
    def standing(self) -> Standing:
        """The worst that is known of it."""
        recent = self.recent
        if any(alert.kind == "breach" for alert in self.alerts):
            return Standing.BREACH
        if recent and recent.is_outside:
            return Standing.OUTSIDE if recent.verdict == "fail" else Standing.DISPUTED
        if recent and recent.lies_outside:
            return Standing.TOO_FEW_BATCHES
        if self.quarter and self.quarter.lies_outside:
            return Standing.OUTSIDE_IN_QUARTER
        if any(alert.acknowledged is None for alert in self.alerts):
            return Standing.DRIFTED
        estimate = (recent or self.latest).estimate
        if estimate.value is None and estimate.reason != WITHHELD:
            return Standing.UNMEASURED
        return Standing.MET if recent and recent.verdict == "pass" else Standing.UNSETTLED

    @property
    def telling(self) -> LimitReading:
        """The reading that its standing rests on."""
        if self.quarter and self.standing is Standing.OUTSIDE_IN_QUARTER:
            return self.quarter
        return self.recent or self.latest


def is_about(alert: Alert, reading: LimitReading) -> bool:
    """Whether an alert is on a reading's limit."""
    return (alert.limit, alert.by) == (reading.name, reading.by) and alert.bound in (None, reading.bound)


def followed_in(status: Status, words: Vocabulary) -> list[Followed]:
    """Each limit of a status, worst first. Two that share a name are told apart by their bounds."""
    titles = [limit_title(reading, words) for reading in status.limits]
    followed = [
        Followed(
            place,
            title if titles.count(title) == 1 else f"{title}, {allowed(latest)}",
            latest,
            status.recent[place] if status.recent else None,
            status.quarter.limits[place] if status.quarter else None,
            [alert for alert in status.alerts + status.acknowledged_alerts if is_about(alert, latest)],
        )
        for place, (latest, title) in enumerate(zip(status.limits, titles, strict=True))
    ]
    return sorted(followed, key=lambda one: (list(Standing).index(one.standing), one.latest.reference is None))


def quoted_pair(reading: LimitReading) -> WorstPair | None:
    """The two groups of a reading, unless its figures are withheld."""
    if reading.estimators and reading.estimate.value is not None:
        return reading.estimators[0].pair
    return reading.pair


def limit_card(limit: Followed, status: Status, words: Vocabulary) -> Finding:
    """What a limit's telling reading shows, for whom, and how surely."""
    reading, standing = limit.telling, limit.standing
    period = _period(reading, limit, status)
    title = f"{limit.title} ({standing.value.lower()})"
    tone = {Standing.BREACH: "fail", Standing.OUTSIDE: "fail", Standing.MET: "pass"}.get(standing, "inconclusive")
    pair = quoted_pair(reading)
    if pair is None:
        card = _card_without_pair(reading, period, title, tone, words)
        return replace(card, certainty=_evidence(limit))

    rates = _rates(pair, words)
    sentence = f"{_contrast(pair, words)}: {_gap(reading, pair)}"
    certainty = f"For {period}, t{_interval(reading, pair, status)[1:]} {_sureness(limit, words)}"
    if reading.estimators:
        each = [
            (f"by {METHODS[one.estimator]}", one.pair)
            for one in sorted(reading.estimators, key=lambda one: one.verdict != "fail")
        ]
        rates = [(f"{name}, {by}", rate) for by, own in each for name, rate in _rates(own, words)]
        gaps = " and ".join(f"{_gap(reading, own)} {by}" for by, own in each)
        sentence = (
            f"the {words.name(pair.metric)} in the group {words.group(pair.group)}, against that in the group "
            f"{words.group(pair.against)}, shows {gaps}"
        )
        intervals = " ".join(f"{capital(by)}, t{_interval(reading, own, status)[1:]}" for by, own in each)
        certainty = f"{intervals} {_sureness(limit, words)}"
    return Finding(
        f"In {period}, {sentence}. The limit is {allowed(reading)}.{_worse_pair(reading, pair, words)}",
        rates,
        affected=_affected(pair, status, words),
        certainty=f"{_evidence(limit)} {certainty}".strip(),
        title=title,
        measure=words.heading(pair.metric),
        unit="percent" if words.is_share(pair.metric) else "number",
        tone=tone,
    )


def _worse_pair(reading: LimitReading, pair: WorstPair, words: Vocabulary) -> str:
    """The widest gap, if it is outside the limit and is not the clearest, as a small group's often is not."""
    widest = reading.widest
    if widest is None or not reading.looks_outside:
        return ""
    if (widest.group, widest.against) in ((pair.group, pair.against), (pair.against, pair.group)):
        return ""
    size = STYLES[unit_of(reading)](reading.estimate.value or 0)
    points = " points" if unit_of(reading) == "points" else ""
    return f" The figure for {_both(widest, words)} is worse, and outside the limit, though less sure: {size}{points}."


def _period(reading: LimitReading, limit: Followed, status: Status) -> str:
    if isinstance(reading, RecentReading):
        return period_of(reading.first, reading.last)
    if status.quarter and reading is limit.quarter:
        return period_of(status.quarter.batches[0], status.quarter.batches[-1])
    return reading.batch or status.latest.name


def _card_without_pair(reading: LimitReading, period: str, title: str, tone: str, words: Vocabulary) -> Finding:
    """For a floor on each group's own value, and for a reading that is withheld or was saved without its pair."""
    sentence = f"In {period}: {reading.text}"
    if reading.estimate.value is None or reading.lowest is None:
        return Finding(sentence, title=title, tone=tone)
    rates = [(words.group(reading.lowest), reading.estimate)]
    return Finding(sentence, rates, title=title, unit=unit_of(reading), lines=[bound_line(reading)], tone=tone)


def bound_line(reading: LimitReading) -> Line:
    """The limit on a chart."""
    return Line(reading.bound.value, "Limit", "below" if reading.bound.is_floor else "above")


def _rates(pair: WorstPair, words: Vocabulary) -> list[tuple[str, Estimate]]:
    return [(words.group(pair.group), pair.value), (words.group(pair.against), pair.against_value)]


def _contrast(pair: WorstPair, words: Vocabulary) -> str:
    """Both groups' values, to follow a comma."""
    sentence = words.contrast(
        pair.metric, pair.group, pair.value.value or 0, pair.against, pair.against_value.value or 0
    )
    return sentence[:1].lower() + sentence[1:]


def _size(reading: LimitReading, pair: WorstPair) -> Estimate:
    """A pair's ratio, or the size of its difference."""
    is_below = not reading.bound.is_floor and (pair.estimate.value or 0) < 0
    return times(pair.estimate, -1) if is_below else pair.estimate


def _gap(reading: LimitReading, pair: WorstPair) -> str:
    unit, value = unit_of(reading), _size(reading, pair).value
    if value is None:
        return "no ratio, as one rate is zero"
    if unit == "ratio":
        return f"a ratio of {_apart_from_bound(value, reading.bound.value)}"
    return f"a gap of {STYLES[unit](value)}{' points' if unit == 'points' else ''}"


def _apart_from_bound(ratio: float, bound: float) -> str:
    """A third decimal where two would round a ratio onto its limit."""
    return f"{ratio:.3f}" if f"{ratio:.2f}" == f"{bound:.2f}" else f"{ratio:.2f}"


def _interval(reading: LimitReading, pair: WorstPair, status: Status) -> str:
    unit = unit_of(reading)
    ends = span(_size(reading, pair), STYLES[unit])
    return f"The {100 * status.settings.confidence:g}% interval is {ends}{' points' if unit == 'points' else ''}."


def _sureness(limit: Followed, words: Vocabulary) -> str:
    recent = limit.recent
    if recent is None:
        return ""
    if limit.standing is Standing.OUTSIDE_IN_QUARTER:
        return f"That is wholly outside the limit. In {period_of(recent.first, recent.last)} it was {figure(recent)}."
    if recent.verdict == "fail" and recent.reaches_back:
        return (
            "Chance does not explain its being outside the limit over this time. The latest batches alone cannot tell."
        )
    if recent.verdict == "fail":
        return "Chance does not explain its being outside the limit."
    if recent.is_outside:
        return disagreement(recent.estimators)
    if limit.standing is Standing.BREACH:
        if recent.verdict == "pass":
            return "These batches are inside the limit, but not yet by enough to end the breach."
        return "These batches neither confirm the breach nor end it, so it stands."
    if limit.standing is Standing.TOO_FEW_BATCHES:
        return "That is outside the limit, but a verdict needs three batches, to see how they vary."
    if recent.verdict == "pass":
        return f"The one-sided bound that decides a pass is inside the limit. {_room(recent, words)}"
    return f"The limit is not shown to be met. {why_unsettled(recent)} {_room(recent, words)}"


def why_unsettled(recent: RecentReading) -> str:
    """Why a reading that is not surely outside its limit is no pass."""
    if recent.batches < FEWEST_BATCHES:
        return f"A verdict needs {FEWEST_BATCHES} batches, to see how they vary."
    reasons = [] if recent.is_inside else ["The true figure could be on either side of the limit."]
    if recent.is_partly_measured:
        reasons += recent.doubts or ["Part of it could not be judged."]
    return " ".join(reasons)


def _evidence(limit: Followed) -> str:
    """What a breach was raised on, which is seldom the recent batches alone."""
    breaches = [alert for alert in limit.alerts if alert.kind == "breach"]
    if not breaches:
        return ""
    pair = quoted_pair(limit.telling)
    on_pair = [alert for alert in breaches if pair and (alert.metric, alert.group) == (pair.metric, pair.group)]
    alert = (on_pair or breaches)[0]
    return f"Alert {alert.id} found the breach at {alert.batch}. {alert.figure or alert.text}"


def _room(reading: LimitReading, words: Vocabulary) -> str:
    """How bad the worst pair could still be."""
    end = reading.estimate.low if reading.bound.is_floor else reading.estimate.high
    if end is None:
        return ""
    unit = unit_of(reading)
    whose = _both(reading.loosest, words) if reading.loosest else "the worst-off group"
    return f"For {whose} it could still be {STYLES[unit](end)}{' points' if unit == 'points' else ''}."


def _affected(pair: WorstPair, status: Status, words: Vocabulary) -> str:
    """The gap as a number of the group's people. With an id they are decisions, as one person may have several."""
    event = words.event(pair.metric)
    if pair.among is None or event is None or pair.value.value is None or pair.against_value.value is None:
        return "Nobody's group is known, so no count is given." if status.settings.probabilities else ""
    group = words.group(pair.group)
    counted = f"{pair.among:,} decisions" if status.settings.id else words.count(pair.among)
    if status.settings.weight:
        return f"The rate rests on {counted} in the group {group}. It is weighted, so it is not turned into a count."
    excess = (pair.value.value - pair.against_value.value) * pair.among
    if event == words.no_decision:  # "Fewer were not approved" is hard to read.
        event, excess = words.decision, -excess
    return (
        f"The rate rests on {counted} in the group {group}. About {abs(excess):,.0f} "
        f"{'more' if excess > 0 else 'fewer'} were {event} than at the rate of the group {words.group(pair.against)}."
    )
