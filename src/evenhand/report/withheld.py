"""What a page says about the figures that it withholds."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from evenhand.errors import listing, plural
from evenhand.govern.withholding.applying import Withheld, without_small_groups
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.results import CriterionGap
from evenhand.report.blocks import Block, Document, Text
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import R

if TYPE_CHECKING:
    from evenhand.govern.checks import LimitCheck

_MOST_NAMED = 8


def page_of(result: R, layout: Callable[[R], Document]) -> Document:
    """A layout of a result without its small groups, which says what it lacks."""
    shown, account = without_small_groups(result)
    document = layout(shown)
    words = Vocabulary.of(result)
    notices = [block for under, withheld in account.items() for block in _notice(under, withheld, words)]
    if not notices:
        return document
    if document.opening:
        return replace(document, opening=[*document.opening, *notices])
    return replace(document, blocks=[*notices, *document.blocks])


def _notice(under: int, withheld: Withheld, words: Vocabulary) -> list[Block]:
    few = f"fewer than {under:,} {words.people}"
    sentences = []
    if withheld.groups:
        names = sorted(map(words.group, withheld.groups.values()))
        sentences.append(
            f"To protect privacy, figures are withheld for {plural(len(names), 'group')} of {few}: "
            f"{listing(names, _MOST_NAMED)}. So are figures that would give theirs away."
        )
    elif withheld.has_others:
        sentences.append(f"To protect privacy, figures for {few} in one part of a group are withheld.")
    else:
        return []
    sentences.append("What this page says of the groups covers only those that it shows. Verdicts count them all.")
    blocks: list[Block] = [Text(" ".join(sentences), "quiet")]
    warnings = list(dict.fromkeys(_failure(failed, words) for failed in withheld.failures))
    warnings += dict.fromkeys(
        f"By {words.by(reading.by)}, a withheld figure lies outside its limit ({title_of(reading.name)})."
        for reading in withheld.outside
    )
    if withheld.has_findings:
        warnings.append("A gap that the evidence supports is among what is withheld.")
    if warnings:
        blocks.append(Text(" ".join([*warnings, "Whoever ran this report has the figures."]), "inconclusive"))
    return blocks


def _failure(failed: "CriterionGap | LimitCheck", words: Vocabulary) -> str:
    """That a rule or a limit is broken, which its withheld figure can no longer show."""
    if not isinstance(failed, CriterionGap):
        return f"By {words.by(failed.by)}, a limit is broken ({title_of(failed.name)})."
    good = "" if words.favorable else f", if being {_good(failed, words)} is good"
    return f"By {words.by(failed.by)}, the four-fifths rule is not met{good}."


def _good(rule: CriterionGap, words: Vocabulary) -> str:
    return words.decision if rule.favorable == "positive" else words.no_decision
