"""The published summary of a Local Law 144 bias audit. What only the auditor needs is shown in the terminal alone."""

import datetime
from decimal import ROUND_HALF_UP, Decimal

from evenhand.data.retests import retest_sentence
from evenhand.errors import plural
from evenhand.govern.law144 import Category, CategoryTable, Law144, Rates
from evenhand.output import PathLike
from evenhand.report.blocks import Block, Document, Items, Only, Section, Table, Text, walk
from evenhand.report.categories import categories_section
from evenhand.report.data_notes import plain_notes

_TITLES = {"sex": "sex", "race": "race and ethnicity", "both": "sex, race and ethnicity"}
_NOBODY, _SMALL, _NONE_SELECTED = "no applicants", "left out", "none selected"
_SUBTITLE = "Summary of results under New York City Local Law 144 of 2021."


def layout(summary: Law144) -> Document:
    """The facts of the audit, its data, and the tables."""
    checks = [Section("How the data was read", [Items(summary.checks)]), categories_section(summary.categories)]
    private = Section("For the auditor: this part is not published", [*checks, *plain_notes(summary)])
    tables = [_rates_section(summary, rates) for rates in summary.rates]
    blocks = [*_opening(summary), *tables, _definitions(summary), Only("terminal", [private])]
    return Document(_title(summary), _SUBTITLE, blocks, date=summary.about.audit_date)


def to_xlsx(summary: Law144, path: PathLike) -> None:
    """The page's words on a first sheet, and each of its tables on another, with every digit of the figures."""
    from evenhand.workbook import PERCENT, Line, Sheet, write_workbook

    lines = [Line(_title(summary), "title"), Line(_SUBTITLE)]
    for block in walk([*_opening(summary), _definitions(summary)]):
        if isinstance(block, Section):
            lines.append(Line(block.title, "heading"))
        elif isinstance(block, Text):
            lines.append(Line(block.text))
        elif isinstance(block, Items):
            lines += [Line(str(item)) for item in block.items]
    sheets = []
    for rates in summary.rates:
        for table in rates.tables:
            header = _header(rates, table)
            rows = [[*_labels(row), row.n, row.selected, *_figures(row)] for row in table.categories]
            title = f"{rates.measure.capitalize()} by {'both' if table.by == 'both' else _TITLES[table.by]}"
            formats = {header[-2]: PERCENT, header[-1]: "0.000"}
            sheets.append(Sheet(title, header, rows, _caption(summary, table), formats, labels=len(header) - 4))
    write_workbook(path, sheets, lines)


def _title(summary: Law144) -> str:
    return f"Bias audit of {summary.about.tool}"


def _opening(summary: Law144) -> list[Block]:
    about = summary.about
    facts = [f"Automated employment decision tool: {about.tool}"]
    if about.employer:
        facts.append(f"Used by: {about.employer}")
    facts += [
        f"Auditor: {about.auditor}",
        f"Date of the audit: {_date(about.audit_date)}",
        f"Distribution date (when the tool came into use): {_date(about.in_use_since)}",
    ]
    data: list[Block] = [Text(f"Source: {about.data_source}"), Text(about.data_explanation)]
    counts = [_counts(rates) for rates in summary.rates]
    if all(own == counts[0] for own in counts):
        data.append(Items(counts[0]))
    else:
        for rates, own in zip(summary.rates, counts, strict=True):
            data += [Text(f"For the {rates.measure} rates:"), Items(own)]
    return [Section("The audit", [Items(facts)]), Section("The data", data)]


def _date(iso: str) -> str:
    date = datetime.date.fromisoformat(iso)
    return f"{date:%B} {date.day}, {date.year}"


def _counts(rates: Rates) -> list[str]:
    by_sex, by_race, by_both = rates.tables
    lines = [
        f"Applicants in the audit: {rates.people:,}.",
        f"Of these, in an unknown category: {by_sex.unknown:,} for sex, {by_race.unknown:,} for race and ethnicity, "
        f"and {by_both.unknown:,} for one or both.",
    ]
    if rates.by_race_alone:
        lines.append(
            "Gave a race but did not say whether they are Hispanic or Latino, and are counted under that race: "
            f"{rates.by_race_alone:,}."
        )
    lines += [f"Left out of the audit: {plural(one.n, 'applicant')}. Reason: {one.reason}" for one in rates.left_out]
    if not rates.left_out:
        lines.append("No applicant in the data was left out of the audit.")
    return lines


def _rates_section(summary: Law144, rates: Rates) -> Section:
    blocks: list[Block] = []
    for table in rates.tables:
        header = _header(rates, table)
        rows = [[*_labels(row), f"{row.n:,}", f"{row.selected:,}", *_printed(row)] for row in table.categories]
        shown = Table(header, rows, _caption(summary, table), labels=len(header) - 4)
        blocks.append(Section(f"By {_TITLES[table.by]}", [shown]))
    return Section(f"{rates.measure.capitalize()} rates and impact ratios", blocks)


def _header(rates: Rates, table: CategoryTable) -> list[str]:
    labels = {"sex": ["Sex"], "race": ["Race and ethnicity"], "both": ["Sex", "Race and ethnicity"]}[table.by]
    chosen = "Selected" if rates.measure == "selection" else f"{_good_side(rates).capitalize()} the median"
    return [*labels, "Applicants", chosen, f"{rates.measure.capitalize()} rate", "Impact ratio"]


def _good_side(rates: Rates) -> str:
    return "above" if rates.high_is_good else "below"


def _labels(row: Category) -> list[str]:
    return [label for label in (row.sex, row.race) if label]


def _figures(row: Category) -> tuple[float | str, float | str]:
    """A category's rate and ratio, or the words that stand for them."""
    if not row.n:
        return _NOBODY, _NOBODY
    rate = row.selected / row.n
    if row.small:
        return rate, _SMALL
    return rate, _NONE_SELECTED if row.ratio.value is None else row.ratio.value


def _printed(row: Category) -> list[str]:
    rate, ratio = _figures(row)
    return [
        rate if isinstance(rate, str) else f"{_rounded(100 * rate, 1)}%",
        ratio if isinstance(ratio, str) else _ratio(ratio),
    ]


def _ratio(value: float) -> str:
    """Three decimals, or as many more as keep a ratio that is under four-fifths from being printed as 0.800."""
    for places in range(3, 12):
        rounded = _rounded(value, places)
        if rounded != Decimal("0.8") or value > 0.8 - 1e-12:
            break
    return str(rounded)


def _rounded(value: float, places: int) -> Decimal:
    """Halves go up, as a reader with a calculator or a spreadsheet would have them."""
    return Decimal(f"{value:.12f}").quantize(Decimal(10) ** -places, ROUND_HALF_UP)


def _caption(summary: Law144, table: CategoryTable) -> str:
    text = f"Not in this table: {plural(table.unknown, 'applicant')} whose {_TITLES[table.by]} category is unknown."
    if table.by == "both":
        text = f"Not in this table: {plural(table.unknown, 'applicant')} for whom either category is unknown."
    if any(row.small for row in table.categories):
        text += (
            f" A category marked “{_SMALL}” is under "
            f"{100 * summary.settings.min_share:g}% of the data, and takes no part in the impact ratios. "
            f"Reason: {summary.about.small_category_reason}"
        )
    return text


def _definitions(summary: Law144) -> Section:
    items = [_definition(summary, rates) for rates in summary.rates]
    items += [
        "The impact ratio is a category's rate divided by the highest rate among the categories compared in its "
        "table. The law sets no pass mark.",
        "The categories are those of the federal EEO-1 report. Anyone who is Hispanic or Latino is in that category, "
        "whatever their race. Others who gave more than one race are in Two or More Races.",
        "A category is unknown if the applicant gave no answer, or one that is none of these categories.",
        "In a category with few applicants, one person can change the rate and the ratio a great deal.",
    ]
    if summary.settings.retest:
        items.append(retest_sentence(summary.settings.retest))
    return Section("How to read the figures", [Items(items)])


def _definition(summary: Law144, rates: Rates) -> str:
    if rates.median is None:
        text = "The selection rate is the share of a category's applicants who were selected."
        return " ".join([text, *_what_selected_means(summary, rates)])
    text = (
        f"The scoring rate is the share of a category's applicants who scored {_good_side(rates)} the median of "
        f"everyone in the audit, which is {rates.median:.10g}."
    )
    return text if rates.high_is_good else f"{text} A low score is the better one."


def _what_selected_means(summary: Law144, rates: Rates) -> list[str]:
    """The rule, where it is a cut-off on a score. A recorded decision is explained in the auditor's own words."""
    settings = summary.settings
    if rates.lists:
        return _what_listed_means(summary, rates)
    cut_off = settings.threshold if rates.cut_off is None else rates.cut_off
    if cut_off is None:
        return []
    side = "at least" if rates.high_is_good else "under"
    sentences = [f"Here that means a score of {side} {cut_off:.10g}."]
    if settings.top is not None and rates.selected is not None:
        asked = settings.top if settings.favorable == "positive" else 1 - settings.top
        sentences += [
            f"That one cut-off was set for everyone together, to come nearest to the best-scoring {100 * asked:g}%.",
            _share_selected(rates.selected, rates.people),
        ]
    return sentences


def _what_listed_means(summary: Law144, rates: Rates) -> list[str]:
    settings = summary.settings
    being = "being" if settings.favorable == "positive" else "not being"
    end = "lowest" if settings.score_direction == "opposite" else "highest"
    sentence = f"Here that means {being} among the {settings.places} with the {end} scores"
    if rates.lists > 1:
        sentence += f" on one of {rates.lists:,} separate lists"
    return [f"{sentence}.", _share_selected(rates.selected or 0, rates.people)]


def _share_selected(selected: int, people: int) -> str:
    share = _rounded(100 * selected / people, 1)
    return f"Equal scores are treated alike, and it selects {share}% ({selected:,} of {people:,})."
