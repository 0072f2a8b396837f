"""The first screen of adjusted gaps: which gaps the factors do not explain, and how large the others could be."""

from collections.abc import Sequence

from evenhand.assess.adjusting.results import Adjusted, AdjustedEffect
from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Block, Finding
from evenhand.report.charts import Line, Unit
from evenhand.report.phrasing import Style, capital, number, percent, points
from evenhand.report.rate_gaps import MOST_CARDS, pointer_to_the_rest
from evenhand.report.short_groups import every_group, some_groups
from evenhand.report.unknown_groups import qualified
from evenhand.report.vocabulary import Vocabulary

EVERY_GROUP = "Every group's gap"


class AdjustedReport:
    """A result with its words. Its gaps are in points of the positive decision, or in the units of an amount."""

    def __init__(self, result: Adjusted) -> None:
        self.result = result
        self.words = Vocabulary.of(result)
        outcome = result.settings.outcome
        self.is_decision = outcome is None
        self.subject = f"the average {self.words.column(outcome)}" if outcome else f"the share {self.words.decision}"
        self.style: Style = points if self.is_decision else number
        self.unit: Unit = "points" if self.is_decision else "number"

    def size(self, gap: float) -> str:
        """As in "3.1 points", whatever the sign."""
        return self.style(abs(gap)) + (" points" if self.is_decision else "")

    def distance(self, gap: float) -> str:
        """As in "3.1 points lower"."""
        return f"{self.size(gap)} {'lower' if gap < 0 else 'higher'}"

    def harm(self, gap: float) -> float:
        """How much worse off a gap leaves its group. Unless it was said which way is good, either way is worse."""
        favorable = self.result.settings.favorable
        if favorable is None:
            return abs(gap)
        return -gap if favorable == "positive" else gap

    def count(self, n: int) -> str:
        """With an id, one person may have several rows."""
        return f"{n:,} rows" if self.result.settings.id else self.words.count(n)


def opening(report: AdjustedReport) -> list[Block]:
    """The gaps that remain, or else those that could."""
    effects = sorted(report.result.effects, key=lambda effect: _order(report, effect))
    leading = ([effect for effect in effects if effect.established] or effects)[:MOST_CARDS]
    cards = [_card(report, effect) for effect in leading]
    banner = qualified(_banner(report, effects), report.result.unknown_groups, report.words)
    return [banner, *cards, *pointer_to_the_rest(len(cards), len(effects), EVERY_GROUP)]


def _order(report: AdjustedReport, effect: AdjustedEffect) -> tuple[bool, bool, bool, float]:
    """Gaps that remain, by their size. Where nothing remains, a reader asks what became of the largest raw gaps."""
    remains = _excludes_zero(effect.adjusted)
    gap = effect.adjusted if remains else effect.raw
    harm = report.harm(gap.value or 0) * effect.compared
    return not effect.established, effect.adjusted.value is None, not remains, -harm


def _banner(report: AdjustedReport, effects: Sequence[AdjustedEffect]) -> Banner:
    words = report.words
    conditions = list(dict.fromkeys(caution for effect in effects for caution in effect.cautions))
    if lacking := [words.group(effect.group) for effect in effects if effect.adjusted.value is None]:
        conditions.append(f"No adjusted gap can be given for {some_groups(lacking)}.")
    if remaining := [words.group(effect.group) for effect in effects if effect.established]:
        sentence = f"For {every_group(remaining)}, a gap in {report.subject} remains after allowing for the factors."
        proof = "That calls for a review of the files. It does not prove discrimination: a factor may be missing here."
        return Banner("fail", sentence, [*_not_cleared(report, effects), proof, *conditions])
    ends = [
        (end, words.group(effect.group))
        for effect in effects
        for end in (effect.adjusted.low, effect.adjusted.high)
        if end is not None
    ]
    if not ends:
        return Banner("inconclusive", "No group shown can be compared after allowing for the factors.", conditions)
    widest, name = max(ends, key=lambda entry: report.harm(entry[0]))
    if report.harm(widest) <= 0:  # No interval reaches the harmful side.
        widest, name = max(ends, key=lambda entry: abs(entry[0]))
    sentence = f"After allowing for the factors, no gap in {report.subject} stands out from chance."
    possible = f"That does not show that there is none: it could be as much as {report.distance(widest)} for {name}."
    stand_alone = [effect for effect in effects if _excludes_zero(effect.adjusted)]
    return Banner("", sentence, [possible, *_not_cleared(report, stand_alone), *conditions])


def _excludes_zero(gap: Estimate) -> bool:
    return (gap.low or 0) > 0 or (gap.high or 0) < 0


def _not_cleared(report: AdjustedReport, effects: Sequence[AdjustedEffect]) -> list[str]:
    """The gaps that are measured and not established, which silence would pass off as none."""
    open_gaps = [
        f"{report.words.group(effect.group)} ({report.distance(effect.adjusted.value)})"
        for effect in effects
        if not effect.established and effect.adjusted.value is not None
    ]
    if not open_gaps:
        return []
    return [
        f"For {every_group(open_gaps)}, chance could explain what remains, allowing for every comparison. That does "
        "not show that there is no gap."
    ]


def _card(report: AdjustedReport, effect: AdjustedEffect) -> Finding:
    group, reference = report.words.group(effect.group), report.words.group(effect.reference)
    title = f"{capital(group)} against {reference}"
    if effect.raw.value is None:
        return Finding(f"No gap can be given for {group}. {effect.raw.reason}", title=title)
    before = f"{capital(report.subject)} was {report.distance(effect.raw.value)} for {group} than for {reference}."
    if effect.mean is not None and effect.reference_mean is not None:
        level = percent if report.is_decision else number
        before = (
            f"{capital(report.subject)} was {level(effect.mean)} for {group}, against {level(effect.reference_mean)} "
            f"for {reference}: {report.distance(effect.raw.value)}."
        )
    if effect.adjusted.value is None:
        return Finding(f"{before} No adjusted gap can be given. {effect.adjusted.reason}", title=title)
    picture = [("Adjusted gap", effect.adjusted), ("Raw gap", effect.raw)]  # The first stands out, as in the chart.
    if effect.raw_compared is not None and effect.raw_compared.value is not None:
        before += f" Among those with every factor on file, it was {report.distance(effect.raw_compared.value)}."
        picture.insert(1, ("Raw gap, every factor on file", effect.raw_compared))
    return Finding(
        f"{before} After allowing for the factors, it was {report.distance(effect.adjusted.value)}.",
        picture,
        _affected(report, effect, effect.adjusted.value),
        f"{_interval(report, effect.adjusted)} {_conclusion(report, effect, effect.adjusted.value)}",
        title,
        f"Gap in {report.subject}" + (", in points" if report.is_decision else ""),
        report.unit,
        [Line(0, "No gap")],
        "fail" if effect.established else "",
    )


def _affected(report: AdjustedReport, effect: AdjustedEffect, gap: float) -> str:
    compared = report.count(effect.compared)
    if report.result.settings.weight:
        return f"It rests on a sample of {compared} in this group. The figures are weighted, and that number is not."
    if not report.is_decision or not effect.established:
        return f"It rests on {compared} in this group."
    more = "more" if gap > 0 else "fewer"
    return (
        f"Among the {compared} compared in this group, a gap of that size is about {abs(gap) * effect.compared:,.0f} "
        f"{more} {report.words.decision}."
    )


def _interval(report: AdjustedReport, gap: Estimate) -> str:
    assert gap.value is not None and gap.low is not None and gap.high is not None
    start = f"The adjusted gap's {100 * report.result.settings.confidence:g}% interval is"
    if gap.low < 0 < gap.high:
        return f"{start} {report.distance(gap.low)} to {report.distance(gap.high)}."
    nearest, farthest = sorted([gap.low, gap.high], key=abs)
    return f"{start} {report.style(abs(nearest))} to {report.distance(farthest)}."


def _conclusion(report: AdjustedReport, effect: AdjustedEffect, gap: float) -> str:
    favorable = report.result.settings.favorable
    caution = " See the caution above." if effect.cautions else ""
    if effect.established:
        whose = ""
        if favorable is not None:
            is_better_off = report.harm(gap) < 0
            whose = f", to the {'advantage' if is_better_off else 'disadvantage'} of {report.words.group(effect.group)}"
        return f"A gap remains that these factors do not explain{whose}.{caution}"
    if _excludes_zero(effect.adjusted):
        return f"Among so many comparisons, chance could account for this one.{caution}"
    return f"The data cannot tell whether a gap remains: it may be zero, or anywhere else in that interval.{caution}"
