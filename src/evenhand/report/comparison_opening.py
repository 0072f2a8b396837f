"""The first screen of a search for an alternative: what was chosen, whom it helps, and what it costs."""

from evenhand.errors import listing, plural
from evenhand.metrics.catalogue import title_of
from evenhand.mitigate.comparison import Candidate, Choice, Comparison, GroupEffect
from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Block, Finding, Only, Term, Text
from evenhand.report.change_words import how_sure, meaning_of, use_of
from evenhand.report.phrasing import percent, points, ratio, span, with_interval
from evenhand.report.vocabulary import Vocabulary

_FEW_TO_CHOOSE = 300
"""With fewer people, a group's rate is uncertain by over five points."""


def good_rate(result: Comparison) -> str:
    """The metric that gains and losses are counted in."""
    return "favorable_rate" if result.settings.favorable else "selection_rate"


def terms(result: Comparison) -> list[Term]:
    """The search's own words."""
    words = Vocabulary.of(result)
    settings = result.settings
    compared = f"rates that {title_of(settings.constraint)} compares"
    if settings.constraint == "demographic_parity":
        compared = words.name(good_rate(result))
    return [
        Term("Baseline", "The model with no change for fairness. Every alternative is measured against it."),
        Term("Held-out", "Rows that played no part in training or choosing, and so measure the models fairly."),
        Term("Ratio", f"The lowest ratio between two groups in the {compared}. At 1 they are equal."),
        Term("Gap", f"The widest difference between two groups in the {compared}."),
        Term("Accuracy", "The share of decisions that matched the outcome."),
        Term(
            "Bad rate",
            f"Of those {words.event(good_rate(result))}, the share whose outcome called for the other decision.",
        ),
        Term(
            "Cost per person",
            f"The cost of errors, at {settings.false_positive_cost:g} for each person wrongly {words.decision} and "
            f"{settings.false_negative_cost:g} for each wrongly {words.no_decision}.",
        ),
    ]


def opening(result: Comparison) -> list[Block]:
    """The choice, and the groups that gain and lose most by it."""
    words = Vocabulary.of(result)
    blocks: list[Block] = [_banner(result, words)]
    if result.in_use:
        blocks.append(Text(_in_use(result, result.in_use)))
    if words.decision == Vocabulary.decision:
        blocks += _unnamed_decision(result)
    if result.chosen:
        blocks += _findings(result, result.chosen, words)
    elif unknown := _unknown_outcomes(result, result.candidates[0], words):
        blocks.append(Text(unknown))
    if result.fewest_choosing is not None and result.fewest_choosing < _FEW_TO_CHOOSE:
        blocks.append(Text(_luck_of_the_split(result, result.fewest_choosing, words), "inconclusive"))
    if result.small_groups:
        blocks.append(Text(f"Too small to be judged: {listing(map(words.group, result.small_groups))}.", "quiet"))
    return blocks


def _luck_of_the_split(result: Comparison, people: int, words: Vocabulary) -> str:
    text = (
        f"The choice rests on {words.count(people)} of the smallest group, and about as few steer each method. Another "
        "split of the rows may rank the alternatives differently, so a poor result here does not show that a method "
        "is costly. To see how much varies, repeat with other seeds and keep every record."
    )
    if result.settings.confidence is None:
        return text
    return (
        f"{text} To certify a limit on so few, a method must also aim far inside it. Search again with --no-certify "
        "(in Python, confidence=None): the choice is still tested on held-out rows."
    )


def _unnamed_decision(result: Comparison) -> list[Block]:
    """What people get, as far as a search can tell without the user's words."""
    worth = {
        "positive": "It is the good one for the person, so a group gains when more of it gets a yes.",
        "negative": "It is the bad one for the person, so a group gains when more of it gets a no.",
    }.get(result.settings.favorable or "", "Whether that is good for the person was not said.")
    text = f"The \"positive decision\" is the model's yes: it predicts that the person's outcome calls for one. {worth}"
    advice = 'To name it, add --words "decision=offered a loan" (in Python, with_words).'
    return [Text(text), Only("terminal", [Text(advice, "quiet")])]


def _banner(result: Comparison, words: Vocabulary) -> Banner:
    choice, chosen = result.choice, result.chosen
    tried = plural(len(result.candidates) - 1, "alternative")
    if choice is None:
        return Banner("", f"This compares {tried} with the baseline, and chooses none.")
    if choice.reason:
        return Banner("inconclusive", f"Nothing is chosen. {choice.reason}")
    if chosen is None:
        return Banner("inconclusive", f"Of {tried}, none meets the rule. That does not show that there is none.")
    confirms = "confirm" if choice.confirmed else "do not confirm"
    attributes = words.by(list(chosen.groups[0].group)) if chosen.groups else "the attribute"
    conditions = [
        meaning_of(chosen.name),
        _narrowing(result, choice, chosen),
        _price(result, choice, chosen),
        _unknown_outcomes(result, chosen, words),
        f"It {use_of(chosen.attribute_use, attributes)}.",
    ]
    return Banner(
        "pass" if choice.confirmed else "inconclusive",
        f'Chosen, of {tried}: "{chosen.name}". The held-out rows {confirms} a narrower gap than the baseline\'s.',
        [condition for condition in conditions if condition],
    )


def _ranked_by(result: Comparison) -> str:
    return "ratio" if result.settings.ranked_by == "ratio" else "gap"


def _figure(result: Comparison, candidate: Candidate, *, with_span: bool = False) -> str:
    """The ratio or the gap, whichever the search ranks by."""
    by_ratio = _ranked_by(result) == "ratio"
    style, unit = (ratio, "") if by_ratio else (points, " points")
    estimate = (candidate.ratio if by_ratio else candidate.difference) or Estimate(None)
    if estimate.value is None:
        return with_interval(estimate)
    text = f"{style(estimate.value)}{unit}"
    return f"{text} ({span(estimate, style)})" if with_span else text


def _in_use(result: Comparison, in_use: Candidate) -> str:
    return (
        f"The decisions that were really made have a {_ranked_by(result)} of {_figure(result, in_use, with_span=True)} "
        f"on the held-out rows, and the baseline {_figure(result, result.candidates[0])}. The baseline is the model as "
        "this search ran it, and every change here is from that, not from the real decisions."
    )


def _narrowing(result: Comparison, choice: Choice, chosen: Candidate) -> str:
    before, after = _figure(result, result.candidates[0]), _figure(result, chosen, with_span=True)
    text = f"It moves the {_ranked_by(result)} from {before} to {after}."
    dropped = result.named(choice.best_dropped)
    if dropped and dropped.name != chosen.name:
        text += f' The best dropped feature, "{dropped.name}", gives {_figure(result, dropped)}.'
    return text


def _price(result: Comparison, choice: Choice, chosen: Candidate) -> str:
    """Where it can be, this is free of what comes only from selecting more people or fewer."""
    changes = []
    measured = choice.at_same_share or chosen
    accuracy, auc = measured.accuracy_change, measured.auc_change
    if choice.at_same_share and (narrowing := _change_in_gap(result, measured)):
        changes.append(narrowing)
    if accuracy is not None and accuracy.value is not None:
        changes.append(f"accuracy by {100 * accuracy.value:+z.1f} points (interval {span(accuracy, points)})")
    if auc is not None and auc.value is not None:
        changes.append(f"AUC by {auc.value:+z.3f} ({span(auc, '{:z.3f}'.format)})")
    subject = "Against the baseline cut to select as many, it" if choice.at_same_share else "It"
    return f"{subject} changes {listing(changes)}." if changes else ""


def _change_in_gap(result: Comparison, candidate: Candidate) -> str:
    by_ratio = _ranked_by(result) == "ratio"
    change = candidate.ratio_change if by_ratio else candidate.difference_change
    if change is None or change.value is None:
        return ""
    if by_ratio:
        return f"the ratio by {change.value:+z.3f} ({span(change, '{:z.3f}'.format)})"
    return f"the gap by {100 * change.value:+z.1f} points ({span(change, points)})"


def _unknown_outcomes(result: Comparison, candidate: Candidate, words: Vocabulary) -> str:
    """What the figures on outcomes leave out, where some people have none."""
    before, after = result.candidates[0].unlabelled_share, candidate.unlabelled_share
    if not result.unlabelled_test_rows or before is None or after is None:
        return ""
    text = (
        f"Of the held-out rows, {result.unlabelled_test_rows:,} have no outcome. They count in shares and gaps, but "
        "not in accuracy, AUC, the bad rate or the cost."
    )
    if candidate is result.candidates[0]:
        return text
    return (
        f"{text} They are {percent(after)} of those {words.event(good_rate(result))} under the chosen model, "
        f"and {percent(before)} under the baseline. What they would cost is not known."
    )


def _findings(result: Comparison, chosen: Candidate, words: Vocabulary) -> list[Finding]:
    """Groups are ranked by the end of the interval that is nearer to no change, so a tiny one cannot lead."""
    judged = [one for one in chosen.groups if one.group not in result.small_groups and None not in one.group.values()]
    rising = [one for one in judged if (one.rate_change.value or 0) > 0]
    falling = [one for one in judged if (one.rate_change.value or 0) < 0]
    foremost = {
        "gain": max(rising, key=lambda one: one.rate_change.low or 0, default=None),
        "loss": min(falling, key=lambda one: one.rate_change.high or 0, default=None),
    }
    found = [_finding(result, effect, kind, words) for kind, effect in foremost.items() if effect is not None]
    return [finding for finding in found if finding is not None]


def _finding(result: Comparison, effect: GroupEffect, kind: str, words: Vocabulary) -> Finding | None:
    before = next((one.rate for one in result.candidates[0].groups if one.group == effect.group), None)
    after = effect.rate
    if before is None or before.value is None or after is None or after.value is None:
        return None
    metric = good_rate(result)
    affected = ""
    if effect.people is not None:
        affected = (
            f"Of {words.count(effect.people)} in the held-out rows, {effect.gained:,} gain that decision and "
            f"{effect.lost:,} lose it."
        )
    direction = {"gain": "rise", "loss": "fall"}[kind]
    return Finding(
        f"In the group {words.group(effect.group)}, {percent(after.value)} would be {words.event(metric)} under the "
        f"chosen model, against {percent(before.value)} under the baseline.",
        rates=[("Chosen", after), ("Baseline", before)],
        affected=affected,
        certainty=how_sure("The change", effect.rate_change),
        title=f"The clearest {kind if result.settings.favorable else direction}",
        measure=words.heading(metric),
    )
