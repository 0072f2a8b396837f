"""What every banner says where the group is unknown more often with one decision."""

from collections.abc import Sequence

from evenhand.data.columns import PROBABILITIES
from evenhand.metrics.unknown_groups import UnknownGroups
from evenhand.report.blocks import Banner
from evenhand.report.phrasing import capital
from evenhand.report.vocabulary import Vocabulary

_ONLY_THE_KNOWN = (
    "The gaps and intervals that follow leave those people out, and may not hold for everyone. Find their groups, "
    "such as any that a joined table lacks."
)


def qualified(banner: Banner, unknown: Sequence[UnknownGroups], words: Vocabulary) -> Banner:
    """The same answer, as no pass, and with the rates of those who are in no group."""
    if not unknown:
        return banner
    names = ["the group" if one.by == (PROBABILITIES,) else words.by(one.by) for one in unknown]
    rates = [
        one.sentence(capital(name), words.decision, words.no_decision) for one, name in zip(unknown, names, strict=True)
    ]
    doubt = f"Whether {' or '.join(names)} is known depends on the decision, and that could change the answer."
    verdict = "fail" if banner.verdict == "fail" else "inconclusive"
    return Banner(verdict, f"{banner.sentence} {doubt}", [*rates, _ONLY_THE_KNOWN, *banner.conditions])
