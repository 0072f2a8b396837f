"""A gap as a multiple of the bad decision, which the four-fifths rule misses where that decision is rare."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.assess.auditing.result import Audit
from evenhand.metrics.criteria import FOUR_FIFTHS
from evenhand.report.contrasts import Contrast
from evenhand.report.four_fifths import rules_of
from evenhand.report.phrasing import percent
from evenhand.report.vocabulary import Vocabulary

_GRAVE = 2.0


@dataclass(frozen=True)
class BadDecisionGap:
    """A clear gap, with each side's rate of the bad decision."""

    contrast: Contrast
    own: float
    theirs: float

    def is_at_least(self, multiple: float) -> bool:
        """Whether the least gap that the evidence supports makes the bad decision so many times as common."""
        return self.theirs + self.contrast.finding.supported >= multiple * self.theirs

    @property
    def is_grave(self) -> bool:
        return self.is_at_least(_GRAVE)

    def sentence(self, words: Vocabulary) -> str:
        assert self.contrast.other is not None
        whom, other = words.group(self.contrast.subject.group), words.group(self.contrast.other.group)
        how = (
            f"{self.own / self.theirs:.1f} times as common for {whom} as" if self.theirs else f"seen for {whom}, never"
        )
        return (
            f"Being {words.unfavoured} was {how} for {other}: {percent(self.own)} against {percent(self.theirs)}. "
            "The four-fifths rule compares only the good decision, so it is no reassurance here."
        )


def missed_by_the_rule(result: Audit, contrasts: Sequence[Contrast]) -> BadDecisionGap | None:
    """The gravest gap that is beyond four-fifths in the bad decision, where the rule itself does not fail."""
    unbroken = {rule.by for rule in rules_of(result) if rule.verdict != "fail"}
    gaps = []
    for one in contrasts:
        is_in_decisions = one.metric == "selection_rate" and one.other is not None and one.pairs is None
        if is_in_decisions and one.is_worse and one.finding.established and one.finding.by in unbroken:
            own, theirs = one.rate.value or 0.0, one.other_value
            if result.favorable == "positive":
                own, theirs = 1 - own, 1 - theirs
            gaps.append(BadDecisionGap(one, own, theirs))
    missed = [gap for gap in gaps if gap.is_at_least(1 / FOUR_FIFTHS)]
    return min(missed, key=lambda gap: (not gap.is_grave, len(gap.contrast.finding.by)), default=None)
