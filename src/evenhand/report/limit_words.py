"""A limit, its figures and its standing, in the words that every page about a gate shares."""

import math
from collections.abc import Sequence

from evenhand.errors import percentage_points
from evenhand.govern.checks import LimitCheck
from evenhand.govern.judging import beside_limit
from evenhand.govern.measures import MEASURES, Side
from evenhand.metrics.catalogue import METRICS, title_of
from evenhand.metrics.criteria import CRITERIA, FAMILIES
from evenhand.report.blocks import Term
from evenhand.report.phrasing import capital
from evenhand.report.ranking_terms import RANKING_LIMIT_TERMS
from evenhand.report.vocabulary import Vocabulary
from evenhand.words import WITHHELD

WORST_FIRST = ("fail", "inconclusive", "pass")

_TERMS = (
    Term("Binding limit", "A limit in the policy that the model must meet to be released."),
    Term("Only watched", "A limit that is measured and shown, but cannot stop a release."),
    Term("Waiver", "A decision, written in the policy, that a limit does not bind until a date.", also=("waived",)),
    Term("Inconclusive", "Neither a pass nor a failure has been shown. A release needs a pass on what binds."),
    Term("Ratio", "One group's rate divided by another's. At 1 they are equal."),
    Term(
        "Bound",
        "The farthest that the true figure is likely to lie in one direction. A pass or a failure rests on it.",
    ),
    Term("Incumbent", "The model in use."),
)


def limit_name(check: LimitCheck, words: Vocabulary) -> str:
    """As "Four-fifths rule by age"."""
    return f"{capital(title_of(check.name))} by {words.by(check.by)}"


def standing_name(check: LimitCheck, words: Vocabulary) -> str:
    """The name, which also says if the limit does not count."""
    name = limit_name(check, words)
    if check.waived:
        return f"{name} (waived)"
    return name if check.binding else f"{name} (only watched)"


def quantity(check: LimitCheck) -> str:
    """What a limit bounds, after "the"."""
    return {"min_ratio": "ratio", "max_difference": "gap"}.get(check.bound.kind, "figure")


def amount(check: LimitCheck, value: float) -> str:
    """A figure in the unit of its limit, to the digits of the check's own text."""
    size = figure(check, value)
    return f"{size} points" if check.in_points else size


def figure(check: LimitCheck, value: float) -> str:
    """The same without its unit."""
    return beside_limit(value, check.bound.value, in_points=check.in_points)


def allowed(check: LimitCheck) -> str:
    """As "at most 10 points"."""
    bound = check.bound
    size = percentage_points(bound.value) if check.in_points else f"{bound.value:g}"
    return f"{'at least' if bound.is_floor else 'at most'} {size}"


def measured(check: LimitCheck, words: Vocabulary) -> str:
    """The figure that the check's own text quotes, and whose it is, as a clause."""
    pair = None if check.estimators else check.pair
    value = pair.estimate.value if pair else check.estimate.value
    if value is None:
        return "the figure is withheld" if check.estimate.reason == WITHHELD else "it cannot be measured"
    if pair is None:
        whose = f", for {words.group(check.lowest)}" if check.lowest and not check.highest else ""
        return f"the {quantity(check)} is {amount(check, value)}{whose}"
    group, against = words.group(pair.group), words.group(pair.against)
    within = f", within {words.group(pair.stratum)}" if pair.stratum else ""
    subject = f"in {check.subject or 'the ' + words.name(pair.metric)}"
    if check.factors:
        subject += f", after allowing for {words.by(check.factors)}"
    if check.bound.kind == "min_ratio":
        if value > 1 and math.isclose(value * (check.estimate.value or 0), 1):
            # The check's own figure is of the same two groups, with the lower one first.
            both = f"{amount(check, 1 / value)} ({amount(check, value)} the other way round)"
            return f"{subject}, the ratio of {against} to {group} is {both}{within}"
        return f"{subject}, the ratio of {group} to {against} is {amount(check, value)}{within}"
    return f"{subject}, {group} is {amount(check, abs(value))} {'above' if value > 0 else 'below'} {against}{within}"


def limit_terms(checks: Sequence[LimitCheck], words: Vocabulary) -> list[Term]:
    """The gate's own terms, its criteria, and the rates that the text of its checks names."""
    terms = {term.name: term for term in _TERMS}
    for check in checks:
        if check.criterion in CRITERIA and check.criterion != "four_fifths":  # Every report explains that one.
            name = capital(title_of(check.criterion))
            terms[name] = Term(name, f"A criterion that asks: {FAMILIES[CRITERIA[check.criterion].family]}")
    for metric in ("favorable_rate", *(check.pair.metric for check in checks if check.pair)):
        if metric == "favorable_rate" or metric in METRICS:
            name = capital(title_of(metric))
            meaning = words.explanation(metric).partition(". Also called")[0]
            terms[name] = Term(name, f"{meaning}.")
    if any(check.criterion in MEASURES and MEASURES[check.criterion].side is not Side.DECISIONS for check in checks):
        terms |= {term.name: term for term in RANKING_LIMIT_TERMS}
    return list(terms.values())
