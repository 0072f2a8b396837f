"""An audit's findings in words: a card for each leading one, and a table of them all."""

from collections.abc import Sequence

from evenhand.assess.auditing.pairs import Flips
from evenhand.assess.auditing.result import Audit
from evenhand.metrics.catalogue import EVERYONE, FN, FP, METRICS, TN, TP, Rate
from evenhand.report.blocks import Finding, Table, Term
from evenhand.report.charts import Line
from evenhand.report.contrasts import Contrast, without_repeats
from evenhand.report.pairs import whole_pairs
from evenhand.report.phrasing import capital, more_or_fewer, number, points, span, with_interval
from evenhand.report.vocabulary import Vocabulary

NEIGHBOURS = Term(
    "Closest neighbours",
    "A group's neighbours share all but one of its attributes. It differs from each set of them, and least surely "
    "from the closest.",
)
_MARKED = 0.25
"""A slice that stands out is named on its group's card if it adds this much to the group's gap."""
COULD_BE_CHANCE = "Among so many comparisons, this one could be chance."


def card(result: Audit, words: Vocabulary, lead: Contrast, contrasts: Sequence[Contrast]) -> Finding:
    """One finding, with what the others add about the same people."""
    rates = [(words.group(lead.subject.group), lead.rate)]
    lines = []
    if lead.other is None:
        lines.append(Line(lead.other_value, NEIGHBOURS.name))
    else:
        rates.append((words.group(lead.other.group), lead.other.metrics[lead.metric]))
    title = f"{words.group(lead.subject.group)} against {_other_name(words, lead)}"
    by = words.by(lead.finding.by)
    names_attribute = len(lead.finding.by) > 1 or title.startswith(f"{by}: ")
    return Finding(
        " ".join([in_figures(words, lead), *_additions(result, words, lead, contrasts)]),
        rates,
        affected=_affected(result, words, lead),
        certainty=_certainty(result, words, lead),
        title=title if names_attribute else f"By {by}: {title}",
        measure=words.heading(lead.metric),
        unit="percent" if words.is_share(lead.metric) else "number",
        lines=lines,
    )


def in_brief(words: Vocabulary, contrast: Contrast) -> str:
    """A finding without its figures, as in "the share hired was lower for Women than for Men"."""
    if contrast.other is not None and (sign := _over_prediction_sign(contrast.metric)):
        own = _bias(words, contrast.metric, sign * (contrast.rate.value or 0.0))
        theirs = _bias(words, contrast.metric, sign * contrast.other_value)
        _, among, side = contrast.metric.partition("_among_")
        scope = f" among the {side}" if among else ""
        return (
            f"on average{scope} the model {own} for {words.group(contrast.subject.group)}, and {theirs} for "
            f"{_other_name(words, contrast)}"
        )
    return (
        f"the {words.name(contrast.metric)} was {'higher' if contrast.is_above else 'lower'} for "
        f"{words.group(contrast.subject.group)} than for {_other_name(words, contrast)}"
    )


def _over_prediction_sign(metric: str) -> int | None:
    """The sign of too high a prediction, for a signed error. To call one "lower" would read as "smaller"."""
    return {"mean_error": 1, "calibration_bias": -1}.get(metric.partition("_among_")[0])


def _bias(words: Vocabulary, metric: str, excess: float) -> str:
    if excess == 0:
        return "was right"
    return f"{'over' if excess > 0 else 'under'}-predicted by {words.gap(metric, abs(excess))}"


def _other_name(words: Vocabulary, contrast: Contrast) -> str:
    if contrast.other is None:
        return "its closest neighbours"
    name = words.group(contrast.other.group)
    is_reference = contrast.finding.kind != "tag" and contrast.other.group == contrast.finding.reference
    return f"{name} (the reference)" if is_reference else name


def in_figures(words: Vocabulary, contrast: Contrast) -> str:
    """A finding with both of its rates."""
    own = words.sentence(contrast.metric, contrast.rate.value or 0.0, contrast.subject.group)
    own = own.replace(f", of all {words.people}, ", ", ", 1)
    theirs = words.figure(contrast.metric, contrast.other_value)
    plain = f"{own}, against {theirs} for {_other_name(words, contrast)}."
    return f"{plain} {_within_pairs(words, contrast)}" if contrast.pairs else plain


def _within_pairs(words: Vocabulary, contrast: Contrast) -> str:
    assert contrast.pairs is not None and contrast.other is not None
    return (
        f"Counting once each of the {contrast.pairs.n:,} pairs that were seen in both groups, the "
        f"{words.name(contrast.metric)} was {words.gap(contrast.metric, contrast.gap)} "
        f"{'higher' if contrast.is_above else 'lower'} as "
        f"{words.group(contrast.subject.group)} than as {words.group(contrast.other.group)}."
    )


def _additions(result: Audit, words: Vocabulary, lead: Contrast, contrasts: Sequence[Contrast]) -> list[str]:
    """The same two groups' gap among those who deserved the good decision, or within pairs, and a slice of note."""
    deserving = "true_positive_rate" if result.favorable == "positive" else "false_positive_rate"
    sentences = []
    established = [one for one in contrasts if one.finding.established and one is not lead]
    for one in established:
        if one.sides != lead.sides or one.other is None or lead.other is None:
            continue
        if one.pairs and not lead.pairs:
            sentences.append(_within_pairs(words, one))
            if one.metric == "selection_rate" and (whole := whole_pairs(one.pairs, words)):
                sentences.append(whole)
        elif one.metric != lead.metric and one.metric in (deserving, "mean_error"):
            own, theirs = (side.metrics[one.metric].value or 0.0 for side in (lead.subject, lead.other))
            sentences.append(f"{words.sentence(one.metric, own)}, against {words.figure(one.metric, theirs)}.")
    for one in established:
        is_slice = lead.subject.group.items() < one.subject.group.items()
        is_marked = one.other is None and one.finding.supported >= _MARKED * lead.finding.supported
        if is_slice and is_marked and (one.metric, one.is_above) == (lead.metric, lead.is_above):
            figure = words.figure(one.metric, one.rate.value or 0.0)
            slice_name = words.group(one.subject.group)
            sentences.append(f"Within the group, the {words.name(one.metric)} was {figure} for {slice_name}.")
            break
    return sentences


def _affected(result: Audit, words: Vocabulary, contrast: Contrast) -> str:
    """A head count only where the rate is a plain share of counted people. Otherwise the group's size."""
    if contrast.pairs and contrast.pairs.gained and contrast.pairs.lost and contrast.metric == "selection_rate":
        pairs = contrast.pairs
        if whole := whole_pairs(pairs, words):
            return whole
        as_group, as_against = (words.group({pairs.attribute: name}) for name in (pairs.group, pairs.against))
        return (
            f"Of {pairs.n:,} pairs, {_flipped(pairs.gained)} were {words.decision} only as {as_group}, and "
            f"{_flipped(pairs.lost)} only as {as_against}."
        )
    subject, metric = contrast.subject, contrast.metric
    other = "its closest neighbours" if contrast.other is None else words.group(contrast.other.group)
    among = _denominator(result, contrast)
    if among is None or contrast.pairs:
        size = f"The group has {_size(result, words, subject.n, subject.people)} in the data."
        if known := _with_label(result, contrast):
            size += f" The outcome is known for {known:,} of them."
        event = words.event(metric)
        if event is None or contrast.pairs:
            return size
        weighted = "With the weights, of" if result.settings.weight else "Of"
        whom = words.among(metric).removeprefix("all ")
        were = more_or_fewer(event, is_more=contrast.is_above)
        return (
            f"{size} {weighted} every 1,000 {whom}, about {1000 * contrast.gap:,.0f} {were} than "
            f"at the rate of {other}."
        )
    whom = words.among(metric).removeprefix("all ")
    if result.settings.id:
        whom = "rows" if whom == words.people else f"rows of {whom}"
    event = words.event(metric) or f'given "{metric.removeprefix("selection_rate[").removesuffix("]")}"'
    were = more_or_fewer(event, is_more=contrast.is_above)
    return f"Of the group's {among:,} {whom}, about {contrast.gap * among:,.0f} {were} than at the rate of {other}."


def _with_label(result: Audit, contrast: Contrast) -> int | None:
    """The rows behind a measure of amounts or classes that needs labels, if some of the subject's lack one."""
    share = contrast.subject.labelled_share
    uses_everyone = contrast.metric.startswith(("mean_prediction", "mean_score", "selection_rate"))
    if result.settings.task is None or uses_everyone or not share or share == 1:
        return None
    return round(share * contrast.subject.n)


def _flipped(flips: Flips | None) -> str:
    return f"{flips.n if flips else 0:,.1f}".removesuffix(".0")


def _size(result: Audit, words: Vocabulary, rows: int, people: int | None) -> str:
    if not result.settings.id:
        return words.count(rows)
    return f"{rows:,} rows" if people is None else f"{rows:,} rows of {words.count(people)}"


def _denominator(result: Audit, contrast: Contrast) -> int | None:
    """The rows that the subject's rate is a share of. None if they were weighted, or stand for unlabelled ones."""
    subject = contrast.subject
    if result.settings.weight:
        return None
    if contrast.metric.startswith("selection_rate["):
        return subject.n
    rate = METRICS.get(contrast.metric)
    if not isinstance(rate, Rate):
        return None
    if rate.among == EVERYONE:
        return subject.n
    if not subject.counts:
        return None
    cells = {TP: subject.counts.tp, FP: subject.counts.fp, FN: subject.counts.fn, TN: subject.counts.tn}
    if sum(cells.values()) != subject.n:
        return None
    return sum(count for cell, count in cells.items() if cell & rate.among)


def _certainty(result: Audit, words: Vocabulary, contrast: Contrast) -> str:
    """The gap with its interval, and whether chance could explain it."""
    style = points if words.is_share(contrast.metric) else number
    interval = f"{100 * result.confidence:g}% interval {span(contrast.finding.difference, style)}"
    gap = "The gap over all rows" if result.pairs else "The gap"
    if contrast.pairs:
        gap = "The gap within pairs"
    chance = "Chance does not explain it." if contrast.finding.established else COULD_BE_CHANCE
    return f"{gap} is {words.gap(contrast.metric, contrast.gap)} ({interval}). {chance}"


def findings_table(words: Vocabulary, contrasts: Sequence[Contrast]) -> Table:
    """Every finding, one to a row."""
    rows = []
    for one in without_repeats(contrasts):
        measure = words.heading(one.metric)
        gap = with_interval(one.finding.difference, points if words.is_share(one.metric) else number)
        values = [words.figure(one.metric, value) for value in (one.rate.value or 0.0, one.other_value)]
        rows.append(
            [
                words.group(one.subject.group),
                _other_name(words, one),
                capital(f"{measure} (gap within pairs)" if one.pairs else measure),
                "Clear" if one.finding.established else "Could be chance",
                *values,
                gap,
            ]
        )
    header = ["Group", "Against", "Measure", "Evidence", "Group's value", "Their value", "Gap"]
    caption = (
        "Gaps between percentages are in percentage points. Many rows describe the same people, by another measure "
        "or in a smaller slice. An interval here allows for having searched all the groups, so it can start nearer to "
        "zero than the same gap's in another table."
    )
    return Table(header, rows, caption, labels=4)
