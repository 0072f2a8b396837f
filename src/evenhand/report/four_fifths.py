"""The four-fifths rule in an audit's report: lines for the first screen, and a section."""

import math
from collections.abc import Sequence

from evenhand.assess.auditing.result import Audit
from evenhand.errors import listing, plural
from evenhand.metrics.criteria import FOUR_FIFTHS, verdict
from evenhand.metrics.results import CriterionGap
from evenhand.report.blocks import Block, Items, Only, Section, Table, Text
from evenhand.report.phrasing import capital, ratio, span, with_interval
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

_EVIDENCE = {
    "fail": "The interval confirms a ratio below 0.80.",
    "pass": "The interval confirms that.",
    "inconclusive": "The interval spans 0.80, so the evidence is inconclusive.",
}
_EVIDENCE_OF_ALL_GROUPS = {
    "fail": "Over all the groups, the evidence confirms a ratio below 0.80.",
    "pass": "Over all the groups, the evidence confirms that.",
    "inconclusive": "Over all the groups, the evidence is inconclusive: some ratio could be below 0.80.",
}
_IN_BRIEF = {"fail": "clearly not met", "inconclusive": "inconclusive", "pass": "met"}
_LIST_WITHHELD = "Which groups are below 0.80 by the arithmetic is withheld."
_MOST_NAMED = 10
_UNSAID = "The audit was not told which decision is good for the person"


def rules_of(result: Audit) -> list[CriterionGap]:
    """The rule for each comparison in which it could be applied."""
    judged = [rule for rule in result.criteria if rule.verdict is not None]
    return [rule for rule in judged if rule.ratio.value is not None or _is_withheld(rule)]


def _is_withheld(rule: CriterionGap) -> bool:
    """Its verdict stands. Its list of groups lacks the small ones, and could tell how the best of those fared."""
    return rule.ratio.reason == WITHHELD


def four_fifths_line(result: Audit, words: Vocabulary) -> list[str]:
    """What the evidence shows for each attribute and for the intersections, if the rule applies."""
    rules = rules_of(result)
    if not rules:
        return []
    if not result.favorable:
        return [f"{_UNSAID}, so the four-fifths rule is read both ways below."]
    clauses = []
    for outcome, phrase in _IN_BRIEF.items():
        if attributes := [rule.by[0] for rule in rules if rule.verdict == outcome and len(rule.by) == 1]:
            clauses.append(f"{phrase} by {words.by(attributes)}")
    crossed = {rule.verdict for rule in rules if len(rule.by) > 1}
    for outcome, phrase in _IN_BRIEF.items():
        if outcome in crossed:
            clauses.append(f"{phrase} for {'the' if outcome == 'pass' else 'some'} intersections")
            break
    line = f"The four-fifths rule, on the share {words.favoured}, is {'. It is '.join(clauses)}."
    unsure = [rule for rule in rules if rule.verdict == "inconclusive"]
    if below := _number_below(unsure):
        line += f" Where it is inconclusive, {below} below 0.80 by plain arithmetic."
    return [line]


def _number_below(rules: Sequence[CriterionGap]) -> str:
    """As in "at least 3 groups are". It is empty for none."""
    below = sum(len(rule.below or ()) for rule in rules if not _is_withheld(rule))
    at_least = "at least " if any(map(_is_withheld, rules)) else ""
    return at_least + plural(below, "group is", "groups are") if below else ""


def four_fifths_section(result: Audit, words: Vocabulary) -> list[Block]:
    """A few sentences for each attribute, then the intersections."""
    rules = rules_of(result)
    if not rules:
        return []
    blocks: list[Block] = []
    if not result.favorable:
        blocks.append(Text(f"{_UNSAID}, so both readings are shown.", "quiet"))
        blocks.append(Only("terminal", [Text("Say which with --favorable.", "quiet")]))
    sentences = [_sentences(result, words, rule) for rule in rules if len(rule.by) == 1]
    crossed = [rule for rule in rules if len(rule.by) > 1]
    for favorable in dict.fromkeys(rule.favorable for rule in crossed):
        sentences.append(_intersections(result, words, [rule for rule in crossed if rule.favorable == favorable]))
    blocks.append(Items(sentences))
    if crossed:
        blocks.append(Section("The rule for each intersection", [_table(result, words, crossed)], folded=True))
    return [Section("Four-fifths rule", blocks)]


def _good_decision(words: Vocabulary, rule: CriterionGap) -> str:
    return words.decision if rule.favorable == "positive" else words.no_decision


def _reading(result: Audit, words: Vocabulary, rule: CriterionGap) -> str:
    return "" if result.favorable else f"if it is good to be {_good_decision(words, rule)}, "


def _sentences(result: Audit, words: Vocabulary, rule: CriterionGap) -> str:
    by = words.by(rule.by)
    arithmetic = f"By {by} alone, no group is below 0.80 by the rule's arithmetic."
    if _is_withheld(rule):
        arithmetic = _LIST_WITHHELD
    elif rule.below:
        arithmetic = f"Below 0.80 by the rule's arithmetic: {listing(rule.below, 4, words.group)}."
    return f"By {by}, {_reading(result, words, rule)}{_pair(result, words, rule)} {arithmetic} {_evidence(rule)}"


def _pair(result: Audit, words: Vocabulary, rule: CriterionGap) -> str:
    """The best-evidenced pair with its own interval. The ends of the lowest ratio's interval may be other pairs'."""
    pair = rule.surest
    if pair is None and _is_withheld(rule):
        return "the lowest ratio is withheld."
    if pair is None or pair.ratio.value is None:
        scope = "to the reference" if rule.reference else "between any two groups"
        return f"the lowest ratio {scope} is {ratio(rule.ratio.value or 0)}."
    suffix = ", the reference" if rule.reference else ""
    return (
        f"the share {_good_decision(words, rule)} for {words.group(pair.group)} was {ratio(pair.ratio.value)} times "
        f"that for {words.group(pair.reference)}{suffix} ({100 * result.confidence:g}% interval "
        f"{span(pair.ratio, ratio)})."
    )


def _evidence(rule: CriterionGap) -> str:
    """The verdict, which is put down to the named pair's interval only if that interval gives it."""
    assert rule.verdict is not None
    pair = rule.surest
    if pair is not None and verdict(pair.ratio.low, pair.ratio.high, at_least=FOUR_FIFTHS) == rule.verdict:
        return _EVIDENCE[rule.verdict]
    return _EVIDENCE_OF_ALL_GROUPS[rule.verdict]


def _intersections(result: Audit, words: Vocabulary, rules: Sequence[CriterionGap]) -> str:
    opening = f"Among the intersections, {_reading(result, words, rules[0])}"
    below = _number_below(rules)
    arithmetic = f"{below or 'no group is'} below 0.80 by the arithmetic."
    if not below and any(map(_is_withheld, rules)):
        arithmetic = "which groups are below 0.80 by the arithmetic is withheld."
    failed = [rule for rule in rules if rule.verdict == "fail"]
    if failed:
        worst = min(failed, key=_upper_bound)
        evidence = f"The evidence confirms a ratio below 0.80: {_pair(result, words, worst)}"
    else:
        evidence = _EVIDENCE_OF_ALL_GROUPS["pass" if all(rule.verdict == "pass" for rule in rules) else "inconclusive"]
    return f"{opening}{arithmetic} {evidence}"


def _upper_bound(rule: CriterionGap) -> float:
    high = (rule.surest or rule).ratio.high
    return math.inf if high is None else high


def _names_below(words: Vocabulary, rule: CriterionGap) -> str:
    return listing(map(words.group, rule.below), _MOST_NAMED) if rule.below else "None"


def _table(result: Audit, words: Vocabulary, rules: Sequence[CriterionGap]) -> Table:
    rows = [
        [
            capital(f"{_reading(result, words, rule)}by {words.by(rule.by)}"),
            capital(_IN_BRIEF[rule.verdict or "inconclusive"]),
            "withheld" if _is_withheld(rule) else _names_below(words, rule),
            with_interval(rule.ratio, ratio),
        ]
        for rule in rules
    ]
    return Table(["Comparison", "The rule is", "Below 0.80 by the arithmetic", "Lowest ratio"], rows, labels=3)
