"""The four-fifths rule in an audit's report: lines for the first screen, and a section."""

import math
from collections.abc import Sequence

from evenhand.assess.auditing.result import Audit
from evenhand.errors import plural
from evenhand.metrics.criteria import FOUR_FIFTHS, verdict
from evenhand.metrics.results import CriterionGap
from evenhand.parts import Estimate, Group
from evenhand.report.blocks import Block, Items, Only, Section, Table, Text
from evenhand.report.phrasing import capital, ratio, span, with_interval
from evenhand.report.short_groups import every_group, is_under, with_ratio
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
_UNSAID = "The audit was not told which decision is good for the person"


def rules_of(result: Audit) -> list[CriterionGap]:
    """The rule for each comparison in which it could be applied."""
    judged = [rule for rule in result.criteria if rule.verdict is not None]
    return [rule for rule in judged if rule.ratio.value is not None or _is_withheld(rule)]


def _is_withheld(rule: CriterionGap) -> bool:
    """Its verdict stands. Its list of groups lacks the small ones, and is against a rate that is shown."""
    return rule.ratio.reason == WITHHELD


def four_fifths_lines(result: Audit, words: Vocabulary) -> tuple[list[str], list[str]]:
    """Lines to lead with: who is under four-fifths, and how surely. And for where nobody is, what the rule shows."""
    rules = rules_of(result)
    if not result.favorable:
        return [], [f"{_UNSAID}, so the four-fifths rule is read both ways below."] if rules else []
    if under := _who_is_under(result, words, rules):
        return [*under, *_how_sure(words, rules), *_tags_under(result, words)], []
    return _tags_under(result, words), _how_sure(words, rules)


def _who_is_under(result: Audit, words: Vocabulary, rules: Sequence[CriterionGap]) -> list[str]:
    """Whole groups by name. Intersections are the same people again, and are counted apart."""
    clauses = [_under_by_one(result, words, rule) for rule in rules if len(rule.by) == 1 and rule.below]
    crossed = [rule for rule in rules if len(rule.by) > 1]
    intersections = _number_below(crossed, "intersection")
    if not clauses and not intersections:
        return []
    opening = f"Under four-fifths in the share {words.favoured}"
    if not clauses:
        return [f"{opening}: no whole group{' shown' if any(map(_is_withheld, rules)) else ''}, but {intersections}."]
    also = f" So {'is' if intersections.endswith('intersection') else 'are'} {intersections}." if intersections else ""
    return [f"{opening}: {'; '.join(clauses)}.{also}"]


def _under_by_one(result: Audit, words: Vocabulary, rule: CriterionGap) -> str:
    """The ratios come from the rates in view, so on a page none rests on a group that is withheld."""
    known = [entry for entry in result.groups if tuple(entry.group) == rule.by and None not in entry.group.values()]
    rates = [(entry.group, entry.metrics[rule.metric].value or 0.0) for entry in known]
    rivals = [(group, rate) for group, rate in rates if rule.reference in (None, group)]
    against, base = max(rivals, key=_rate_of)
    under = sorted(((group, rate) for group, rate in rates if group in (rule.below or ())), key=_rate_of)
    names = every_group(with_ratio(words.group(group), rate / base) for group, rate in under)
    return f"{names} against {words.group(against)}"


def _rate_of(entry: tuple[Group, float]) -> float:
    return entry[1]


def _tags_under(result: Audit, words: Vocabulary) -> list[str]:
    """The rule is no criterion of tags, but each tag has its ratio."""
    lines = []
    for summary in result.tags:
        under: dict[str, Estimate] = {}
        for entry in summary.tags:
            comparison = entry.comparisons.get("favorable_rate")
            if comparison is not None and is_under(comparison.ratio.value):
                under[words.group({summary.attribute: entry.tag})] = comparison.ratio
        if not under:
            continue
        names = every_group(with_ratio(name, found.value) for name, found in under.items())
        against = words.level(summary.attribute, summary.reference) if summary.reference else "the rest"
        sure = every_group(name for name, found in under.items() if is_under(found.high))
        lines.append(
            f"Under four-fifths in the share {words.favoured}, by {words.column(summary.attribute)}: {names} against "
            f"{against}. Allowing for chance, that is sure for {sure or 'none of them'}."
        )
    return lines


def _how_sure(words: Vocabulary, rules: Sequence[CriterionGap]) -> list[str]:
    if not rules:
        return []
    clauses = []
    for outcome, phrase in _IN_BRIEF.items():
        if attributes := [rule.by[0] for rule in rules if rule.verdict == outcome and len(rule.by) == 1]:
            clauses.append(f"{phrase} by {words.by(attributes)}")
    crossed = {rule.verdict for rule in rules if len(rule.by) > 1}
    for outcome, phrase in _IN_BRIEF.items():
        if outcome in crossed:
            clauses.append(f"{phrase} for {'the' if outcome == 'pass' else 'some'} intersections")
            break
    rule = f"Allowing for chance, the four-fifths rule on the share {words.favoured}"
    return [f"{rule} is {'. It is '.join(clauses)}."]


def _number_below(rules: Sequence[CriterionGap], one: str, many: str = "") -> str:
    """As in "at least 3 intersections". It is empty for none."""
    below = sum(len(rule.below or ()) for rule in rules)
    at_least = "at least " if any(map(_is_withheld, rules)) else ""
    return at_least + plural(below, one, many) if below else ""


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
        if rule.below:
            arithmetic = f"Of the groups shown, below 0.80 by the arithmetic: {_names_below(words, rule)}."
    elif rule.below:
        arithmetic = f"Below 0.80 by the rule's arithmetic: {_names_below(words, rule)}."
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
    below = _number_below(rules, "group is", "groups are")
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
    return every_group(map(words.group, rule.below)) if rule.below else "None"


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
