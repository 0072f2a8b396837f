"""What a page says about the figures that it withholds."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from evenhand.errors import listing, plural
from evenhand.govern.withholding.applying import Withheld, without_small_groups
from evenhand.metrics.catalogue import title_of
from evenhand.metrics.results import CriterionGap
from evenhand.report.blocks import Block, Document, Section, Table, Text
from evenhand.report.next_steps import for_a_page
from evenhand.report.vocabulary import Vocabulary
from evenhand.result import R

if TYPE_CHECKING:
    from evenhand.govern.checks import LimitCheck

_MOST_NAMED = 8
_LONGEST_LIST = 100
"""In characters."""
_ALL_WITHHELD = "Groups that are withheld"


def page_of(result: R, layout: Callable[[R], Document]) -> Document:
    """A layout of a result without its small groups, which says what it lacks."""
    shown, account = without_small_groups(result)
    document = layout(shown)
    words = Vocabulary.of(result)
    notices = [block for under, withheld in account.items() for block in _notice(under, withheld, words)]
    document = replace(document, reading=for_a_page(document.reading))
    if not notices:
        return document
    unnamed = [name for one in account.values() if not _fit_in_a_line(one, words) for name in _names(one, words)]
    if unnamed:
        listed = Section(_ALL_WITHHELD, [Table(["Group"], [[name] for name in unnamed])], folded=True)
        document = replace(document, blocks=[*document.blocks, listed])
    if document.opening:
        return replace(document, opening=[*document.opening, *notices])
    return replace(document, blocks=[*notices, *document.blocks])


def _names(withheld: Withheld, words: Vocabulary) -> list[str]:
    return sorted(map(words.group, withheld.groups.values()))


def _fit_in_a_line(withheld: Withheld, words: Vocabulary) -> bool:
    names = _names(withheld, words)
    return len(names) <= _MOST_NAMED and len(listing(names, _MOST_NAMED)) <= _LONGEST_LIST


def _which(withheld: Withheld, words: Vocabulary) -> str:
    """The groups by name. If that is long, intersections are only counted."""
    if _fit_in_a_line(withheld, words):
        return listing(_names(withheld, words), _MOST_NAMED)
    whole = sorted(words.group(group) for group in withheld.groups.values() if len(group) == 1)
    crossed = len(withheld.groups) - len(whole)
    parts = [listing(whole, _MOST_NAMED)] if whole else []
    if crossed:
        parts.append(plural(crossed, "intersection") if whole else "all are intersections")
    return f'{", and ".join(parts)} (see "{_ALL_WITHHELD}")'


def _notice(under: int, withheld: Withheld, words: Vocabulary) -> list[Block]:
    few = f"fewer than {under:,} {words.people}"
    sentences = []
    if withheld.groups:
        sentences.append(
            f"To protect privacy, figures are withheld for {plural(len(withheld.groups), 'group')} of {few}: "
            f"{_which(withheld, words)}. So are figures that would give theirs away."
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
        warnings.append(
            f"A gap that the evidence supports is among what is withheld: one side of it has {few}, whose results "
            "it would give away. It is in addition to what this page shows."
        )
    if warnings:
        blocks.append(
            Text(
                " ".join([*warnings, "Whoever ran this report has the figures. Ask them to look into it."]),
                "inconclusive",
            )
        )
    return blocks


def _failure(failed: "CriterionGap | LimitCheck", words: Vocabulary) -> str:
    """That a rule or a limit is broken, which its withheld figure can no longer show."""
    if not isinstance(failed, CriterionGap):
        return f"By {words.by(failed.by)}, a limit is broken ({title_of(failed.name)})."
    good = "" if words.favorable else f", if being {_good(failed, words)} is good"
    return f"By {words.by(failed.by)}, the four-fifths rule is not met{good}."


def _good(rule: CriterionGap, words: Vocabulary) -> str:
    return words.decision if rule.favorable == "positive" else words.no_decision
