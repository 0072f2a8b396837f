"""The part of an audit's report on the cut-offs and the quantiles that it was asked for."""

from evenhand.assess.auditing.cut_off_results import AtCutOff, CutOffTable, Quantile, QuantileTable
from evenhand.assess.auditing.result import Audit
from evenhand.data.cutoffs import is_far
from evenhand.data.values import text_of
from evenhand.errors import listing, plural
from evenhand.report.blocks import Block, Section, Table, Text
from evenhand.report.phrasing import percent, ratio, with_interval
from evenhand.report.scores import at_any_threshold
from evenhand.report.short_groups import every_group, is_under
from evenhand.report.vocabulary import Vocabulary

_RATES_OF_DECISIONS = ("favorable_rate", "selection_rate")
_MOST_SENTENCES = 5


def cut_off_blocks(result: Audit, words: Vocabulary) -> list[Block]:
    """A section for each table that was asked for."""
    sections: list[Block] = [_cut_off_section(result, table, words) for table in result.cut_offs]
    return sections + [_quantile_section(result, table, words) for table in result.quantiles]


def cut_off_findings(result: Audit, words: Vocabulary) -> list[str]:
    """For each group that is under four-fifths at some cut-off: at which, and at how many of them surely."""
    found = []
    for table in result.cut_offs:
        is_named = table.reference.items() <= result.reference.items()
        for place, first in enumerate(table.rows[0].groups):
            if None in first.group.values():
                continue
            name = words.group(first.group)
            sentences = _under_the_reference(table, place, name, words)
            if not is_named:
                sentences += _under_the_highest(table, place, name)
            if sentences:
                found.append((name, " ".join(sentences)))
    lines = [text for _, text in found[:_MOST_SENTENCES]]
    if rest := every_group(name for name, _ in found[_MOST_SENTENCES:]):
        lines.append(f"Also under four-fifths at some cut-off: {rest}.")
    return lines


def _under_the_reference(table: CutOffTable, place: int, name: str, words: Vocabulary) -> list[str]:
    """Of the group at one `place` in each row."""
    under = [(row, found) for row in table.rows if (found := row.groups[place].ratio) and is_under(found.value)]
    if not under:
        return []
    figures = listing(f"{ratio(found.value or 0)} at {_threshold(row)}" for row, found in under)
    surely = [_threshold(row) for row, _ in under if row.groups[place].surely_under]
    sure = f"{len(surely)} of them: {listing(surely)}" if surely else "none of them"
    sentences = [
        f"At {len(under)} of {plural(len(table.rows), 'cut-off')}, the favourable rate for {name} would be under "
        f"four-fifths of that for {words.group(table.reference)}: {figures}."
    ]
    if all(row.groups[place].surely_under is not None for row, _ in under):
        sentences.append(f"Allowing for chance in every group and cut-off, that is sure at {sure}.")
    return sentences


def _under_the_highest(table: CutOffTable, place: int, name: str) -> list[str]:
    """The table's ratios are to the largest group. The rule's are to the highest rate, which may put more under."""
    figures = []
    for row in table.rows:
        own = row.groups[place]
        rate = own.metrics["favorable_rate"].value
        known = [one for one in row.groups if None not in one.group.values()]
        highest = max(one.metrics["favorable_rate"].value or 0 for one in known)
        is_told = own.ratio is not None and is_under(own.ratio.value)
        if rate is not None and highest and is_under(rate / highest) and not is_told:
            figures.append(f"{ratio(rate / highest)} at {_threshold(row)}")
    if not figures:
        return []
    return [
        f"Against the highest rate at each cut-off, {name} would be under four-fifths where the table's ratios do "
        f"not show it: {listing(figures)}."
    ]


def _cut_off_section(result: Audit, table: CutOffTable, words: Vocabulary) -> Section:
    settings = result.settings
    score = words.column(str(settings.score))
    side = "below" if settings.score_direction == "opposite" else "at or above"
    rule = (
        f"The positive decision would be {score} {side} the threshold, and the {settings.favorable} one is "
        "favourable. Each interval holds for its own threshold, and not for the best or the worst of them."
    )
    blocks: list[Block] = [Text(rule), *(Text(_missed(row)) for row in table.rows if _is_missed(row))]
    blocks.append(_rates(table, words))
    errors = [name for name in table.rows[0].groups[0].metrics if name not in _RATES_OF_DECISIONS]
    if errors:
        blocks.append(_errors(table, errors, words))
    if table.errors_withheld:
        blocks.append(Text("Error rates are left out: who has a label depends on the decision or on the score."))
    return Section(f"At each cut-off, by {words.by(table.by)}", blocks)


def _is_missed(row: AtCutOff) -> bool:
    return row.top is not None and is_far(row.share, row.top)


def _missed(row: AtCutOff) -> str:
    return f"Equal scores get the same decision, so the nearest to the {_asked(row)} is {percent(row.share)}."


def _asked(row: AtCutOff) -> str:
    return "" if row.top is None else f"top {100 * row.top:g}%"


def _threshold(row: AtCutOff) -> str:
    return f"{text_of(row.threshold)}" if row.top is None else f"{row.threshold:.8g} ({_asked(row)})"


def _rates(table: CutOffTable, words: Vocabulary) -> Table:
    rows = [
        [
            _threshold(row),
            percent(row.share),
            words.row(one.group),
            with_interval(one.metrics["favorable_rate"]),
            "" if one.ratio is None else with_interval(one.ratio, ratio),
        ]
        for row in table.rows
        for one in row.groups
    ]
    header = ["Threshold", "Positive", "Group", "Favourable rate", f"Ratio to {words.row(table.reference)}"]
    return Table(header, rows, '"Positive" is the share of everyone with the positive decision.', labels=3)


def _errors(table: CutOffTable, names: list[str], words: Vocabulary) -> Table:
    rows = [
        [_threshold(row), words.row(one.group), *(with_interval(one.metrics[name]) for name in names)]
        for row in table.rows
        for one in row.groups
    ]
    return Table(["Threshold", "Group", *map(at_any_threshold(words).heading, names)], rows, labels=2)


def _quantile_section(result: Audit, table: QuantileTable, words: Vocabulary) -> Section:
    score = words.column(str(result.settings.score))
    sentences = [f"Everyone's {score} is cut into {table.asked} parts, as equal as ties allow."]
    if len(table.rows) < table.asked:
        sentences.append(f"Ties allow only {len(table.rows)}.")
    header = ["Score", "Of everyone", "Group", "Rows" if result.settings.id else "People", "Of the group"]
    if table.outcome is not None:
        header.append("Outcome rate")
        # The table counts the label's own positive value, whichever decision that calls for.
        outcome = words.no_outcome if result.settings.label_direction == "opposite" else words.outcome
        sentences.append(f"The outcome rate is the share {outcome}, among those whose outcome is known.")
    if table.labels_are_selective:
        sentences.append("Who has a label depends on the decision or on the score, so they do not stand for the rest.")
    rows = []
    for quantile in table.rows:
        for one in quantile.groups:
            row = [_range(quantile), percent(quantile.share), words.row(one.group), f"{one.n:,}"]
            row += [with_interval(value) for value in (one.share, one.outcome_rate) if value is not None]
            rows.append(row)
    blocks: list[Block] = [Text(" ".join(sentences)), Table(header, rows, labels=3)]
    return Section(f"In each quantile of the score, by {words.by(table.by)}", blocks)


def _range(quantile: Quantile) -> str:
    if quantile.from_ is None:
        return f"under {quantile.below:.8g}"
    return (
        f"{quantile.from_:.8g} or over"
        if quantile.below is None
        else f"{quantile.from_:.8g} to under {quantile.below:.8g}"
    )
