"""One group's rate of favourable decisions against another's, as adverse impact and funnels both report it."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.errors import plural
from evenhand.metrics.criteria import FOUR_FIFTHS, verdict
from evenhand.parts import Estimate
from evenhand.report.blocks import Block, Finding, Section, Table, Term, Text
from evenhand.report.charts import Line
from evenhand.report.phrasing import capital, p_equals, percent, points, ratio, span, times, with_interval

MOST_CARDS = 3
FOUR_FIFTHS_LINE = Line(FOUR_FIFTHS, "Four-fifths", "below")
TERMS = (
    Term("Impact ratio", "One group's rate divided by that of the group it is compared with. At 1 they are equal."),
    Term("Shortfall", "How many more of a group would have had the favourable decision at another rate."),
)


class Evidence(enum.IntEnum):
    """What the data shows of a gap, the gravest first."""

    SURELY_UNDER = enum.auto()
    REAL = enum.auto()
    REAL_BUT_OVER = enum.auto()
    CHANCE = enum.auto()

    @classmethod
    def of_real_gap(cls, impact_ratio: Estimate) -> "Evidence":
        """For a gap that is known not to be chance."""
        side = verdict(impact_ratio.low, impact_ratio.high, at_least=FOUR_FIFTHS)
        return {"fail": cls.SURELY_UNDER, "inconclusive": cls.REAL, "pass": cls.REAL_BUT_OVER}[side]

    @classmethod
    def of(cls, impact_ratio: Estimate) -> "Evidence":
        """For a ratio whose own interval decides."""
        if impact_ratio.high is None or impact_ratio.high >= 1:
            return cls.CHANCE
        return cls.of_real_gap(impact_ratio)

    @property
    def sentence(self) -> str:
        return {
            Evidence.SURELY_UNDER: "The gap is real, and the interval lies below 0.80.",
            Evidence.REAL: "The gap is real, but it is unsure whether the true ratio is under 0.80.",
            Evidence.REAL_BUT_OVER: "The gap is real, though the interval lies above 0.80.",
            Evidence.CHANCE: "The interval includes 1, so chance could explain the gap.",
        }[self]

    @property
    def label(self) -> str:
        """For a table's cell."""
        return {
            Evidence.SURELY_UNDER: "surely under 0.80",
            Evidence.REAL: "real, may be under 0.80",
            Evidence.REAL_BUT_OVER: "real, over 0.80",
            Evidence.CHANCE: "could be chance",
        }[self]

    @property
    def tone(self) -> str:
        return {Evidence.SURELY_UNDER: "fail", Evidence.REAL_BUT_OVER: ""}.get(self, "inconclusive")


@dataclass(frozen=True)
class Side:
    """One of the two groups, by the name that it has in a sentence."""

    name: str
    rate: Estimate


@dataclass(frozen=True)
class RateGap:
    """A group with a lower rate than another."""

    title: str
    """Where the gap is: an attribute, a step or a stratum."""
    own: Side
    other: Side
    ratio: Estimate
    """Within the strata, if `control` is set and there is no `difference`. Otherwise it is of the two rates."""
    evidence: Evidence
    n: int | None
    """The group's size."""
    shortfall: float
    """How many more of the group would have been favoured with no gap."""
    control: str = ""
    """What the strata are, if the finding rests on comparisons within them. The two rates ignore them."""
    difference: Estimate | None = None
    """The difference within the strata, where the finding rests on that and on no ratio."""
    caution: str = ""
    is_to_reference: bool = False
    """Whether the user named the other group."""
    stratum: str = ""
    """The one stratum that the gap is in, if it is."""
    attribute: str = ""
    """What the groups are of. Two attributes may each have a group of one name."""
    n_in_all: int | None = None
    """The whole group's size, where `n` counts only those who could be compared within a stratum."""
    p_value: float | None = None
    """Of these two groups alone, where a table gives it beside the ratio."""
    is_significant: bool = False
    """Whether that passes at the report's level."""
    allows_for_others: bool = False
    """Whether `evidence` allows for other comparisons, which the p-value does not."""
    by_the_rule: "RateGap | None" = None
    """The gap to the highest rate, where this one is to another group because that is surer."""
    joint_ratio: Estimate | None = None
    """The ratio with an interval that allows for the report's other attributes."""
    is_weakened: bool = False
    """Whether `evidence` is less than the interval of `ratio` shows, because of that one."""

    @property
    def stands_alone(self) -> bool:
        """Whether the pair's own test finds a gap that the evidence as a whole does not establish."""
        return self.evidence is Evidence.CHANCE and self.is_significant


@dataclass(frozen=True)
class Counted:
    """What a rate counts. `event` completes "were ...", and `one` and `many` name the unit."""

    event: str
    one: str
    many: str

    def number(self, count: float) -> str:
        return plural(round(count), self.one, self.many)


def gravest_first(gaps: Sequence[RateGap]) -> list[RateGap]:
    """Real gaps before those of chance. Then those to a named reference, the surest, and those that touch most."""
    return sorted(
        gaps, key=lambda gap: (gap.evidence is Evidence.CHANCE, not gap.is_to_reference, gap.evidence, -gap.shortfall)
    )


def card(gap: RateGap, counted: Counted, confidence: float) -> Finding:
    """A gap with both rates, its shortfall and its evidence. The picture is of what the finding rests on."""
    interval = f"{100 * confidence:g}% interval"
    rates = f"{_rate(gap.own)} for {gap.own.name}, against {_rate(gap.other)} for {gap.other.name}"
    within = f"Within the same {gap.control}"
    ignoring = f"Ignoring {gap.control}, it was {rates}."
    share = f"the share {counted.event}"
    affected = _affected(gap, counted)
    if gap.difference is not None and gap.difference.value is not None:
        lower = times(gap.difference, -1)
        return Finding(
            f"{within}, {share} was {points(-gap.difference.value)} points lower for {gap.own.name} than for "
            f"{gap.other.name}. {ignoring}",
            [(f"{gap.own.name} less {gap.other.name}", gap.difference)],
            affected,
            f"The gap is real: its {interval} is {span(lower, points)} points lower.",
            gap.title,
            f"Gap in points, within the same {gap.control}",
            "points",
            [Line(0, "No gap")],
            gap.evidence.tone,
        )

    certainty = f"{_how_sure(gap)} {gap.caution}".strip()
    multiple = ""
    if gap.ratio.value is not None:
        multiple = ratio(gap.ratio.value)
        certainty = f"The ratio's {interval} is {span(gap.ratio, ratio)}. {certainty}"
    if gap.control:
        return Finding(
            f"{within}, {share} for {gap.own.name} was {multiple} times that for {gap.other.name}. {ignoring}",
            [(f"{gap.own.name} against {gap.other.name}", gap.ratio)],
            affected,
            certainty,
            gap.title,
            f"Impact ratio, within the same {gap.control}",
            "ratio",
            [FOUR_FIFTHS_LINE, Line(1, "No gap")],
            gap.evidence.tone,
        )
    return Finding(
        f"{capital(share)} was {rates}" + (f": an impact ratio of {multiple}." if multiple else "."),
        [(gap.own.name, gap.own.rate), (gap.other.name, gap.other.rate)],
        affected,
        certainty,
        gap.title,
        capital(counted.event),
        tone=gap.evidence.tone,
    )


def _how_sure(gap: RateGap) -> str:
    """What the evidence shows, and why where the p-value in the tables seems to say otherwise."""
    is_chance = gap.evidence is Evidence.CHANCE
    if gap.is_weakened and gap.joint_ratio is not None:
        wider = f"Allowing for every attribute in this report, it is {span(gap.joint_ratio, ratio)}."
        if is_chance and gap.is_significant:
            return f"{wider} So chance could explain the gap, which is significant only when tested alone."
        return f"{wider} So chance could explain the gap." if is_chance else f"{wider} {gap.evidence.sentence}"
    excludes_one = gap.ratio.high is not None and gap.ratio.high < 1
    if is_chance and excludes_one and not gap.is_significant:
        if gap.p_value is None:
            return "That is for this pair alone. Allowing for every comparison, chance could explain the gap."
        return (
            "It lies below 1, but the finding rests on the test, which is stricter and gives "
            f"{p_equals(gap.p_value)}. So chance could explain the gap."
        )
    if gap.p_value is None or is_chance != gap.is_significant:
        return "Chance could explain the gap." if is_chance and gap.control else gap.evidence.sentence
    test = p_equals(gap.p_value)
    if not is_chance:
        return f"{gap.evidence.sentence} The test is stricter and gives {test}, so the evidence is borderline."
    alone = f"Tested alone, this gap is significant ({test})."
    if not gap.allows_for_others:
        return f"{alone} The interval is worked out another way and includes 1, so the evidence is borderline."
    if gap.control:
        return f"{alone} Allowing for every comparison, chance could explain it."
    return f"{alone} The interval also allows for the other comparisons, and among them all chance could explain it."


def _rate(side: Side) -> str:
    return with_interval(side.rate) if side.rate.value is None else percent(side.rate.value)


def _affected(gap: RateGap, counted: Counted) -> str:
    more = "fewer than one more" if gap.shortfall < 1 else f"about {gap.shortfall:,.0f} more"
    whom = f"the {counted.many}" if gap.n is None else f"the {counted.number(gap.n)}"
    if gap.control and gap.difference is None:
        whom += " compared"  # Those whose stratum lacks the other group are not.
    text = f"With no gap, {more} of {whom} in this group {would_have_been(counted.event)}."
    if gap.n is not None and gap.n_in_all is not None and gap.n_in_all > gap.n:
        text += (
            f" The group has {gap.n_in_all:,} in all: the rest could not be compared with {gap.other.name} within the "
            f"same {gap.control}."
        )
    return text


def would_have_been(event: str) -> str:
    """As in "would not have been denied"."""
    if event.startswith("not "):
        return f"would not have been {event.removeprefix('not ')}"
    return f"would have been {event}"


def pointer_to_the_rest(shown: int, gaps: int, section: str) -> list[Block]:
    """What a reader must know of the cards: that there are more, and that they do not add up."""
    sentences = []
    if gaps > shown:
        sentences.append(f'{plural(gaps - shown, "more gap is", "more gaps are")} under "{section}".')
    if shown > 1:
        sentences.append("One person can be in several findings, so do not add up their numbers.")
    return [Text(" ".join(sentences), "quiet")] if sentences else []


def gaps_section(title: str, gaps: Sequence[RateGap], counted: Counted, caption: str) -> Section:
    """A row for each gap."""
    header = ["Where", "Group", "Compared with", capital(counted.event), "The other group", "Impact ratio"]
    rows = [
        [gap.title, gap.own.name, gap.other.name, _rate(gap.own), _rate(gap.other), with_interval(gap.ratio, ratio)]
        for gap in gaps
    ]
    if any(gap.difference is not None for gap in gaps):
        header.append(f"Gap in points, within {next(gap.control for gap in gaps if gap.control)}")
        for cells, gap in zip(rows, gaps, strict=True):
            cells.append("" if gap.difference is None else with_interval(gap.difference, points))
    for cells, gap in zip(rows, gaps, strict=True):
        evidence = "significant only alone" if gap.stands_alone else gap.evidence.label
        cells += [f"{gap.shortfall:,.1f}", "real" if gap.difference is not None else evidence]
    return Section(title, [Table([*header, "Shortfall", "Evidence"], rows, caption, labels=3)])
