"""`evenhand.law144`: the summary of a bias audit under New York City's Local Law 144, ready to publish."""

import datetime
import importlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

from evenhand.data.applications import as_applications
from evenhand.data.column_settings import ShortlistSettings
from evenhand.data.columns import Columns, Names, names_of, refuse_others
from evenhand.data.eeo1_words import RACES, SEXES
from evenhand.data.options import JOBS, Options
from evenhand.data.retests import Retest
from evenhand.data.shortlists import ListRule, TopCount
from evenhand.data.table import open_table
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, listing, option, plural, quoted
from evenhand.govern.eeo1 import CategoryReading
from evenhand.govern.impact import Impact, impact
from evenhand.govern.impact_tables import ImpactRow, ImpactTable
from evenhand.govern.law144_about import About, about_of
from evenhand.output import PathLike
from evenhand.parts import Estimate, Part
from evenhand.result import Input, Record, heading, takes_words

_SELECTION_OPTIONS = ("decision", "selected", "threshold", "top", "top_count", "top_within", "positive", "negative")


class Category(Part, frozen=True, kw_only=True):
    """One row of a published table."""

    sex: str | None
    race: str | None
    """Each is None in the table that is not by it."""
    n: int
    selected: int
    rate: Estimate
    ratio: Estimate
    small: bool = False
    """Whether it was left out of the ratios for being under `min_share` of the data."""


class CategoryTable(Part, frozen=True, kw_only=True):
    """Every category of one kind, whether or not anyone is in it."""

    by: Literal["sex", "race", "both"]
    unknown: int
    categories: tuple[Category, ...]


class Omission(Part, frozen=True, kw_only=True):
    """People who were left out of every table."""

    n: int
    reason: str


class Rates(Part, frozen=True, kw_only=True):
    """The three tables of selection rates, or of scoring rates."""

    measure: Literal["selection", "scoring"]
    median: float | None
    high_is_good: bool
    people: int
    tables: tuple[CategoryTable, ...]
    left_out: tuple[Omission, ...]
    by_race_alone: int
    """The people who gave a race but no ethnicity, and are counted under that race."""
    cut_off: float | None = None
    """The score that `top` came to."""
    selected: int | None = None
    """Everyone who was selected, of known category or not."""
    lists: int = 0
    """The number of lists that `top_count` or `top_within` made."""


class Law144Settings(ShortlistSettings, frozen=True, kw_only=True):
    """The columns, and the options of `evenhand.law144`."""

    favorable: str
    min_share: float
    application: tuple[str, ...] = ()
    retest: str | None = None
    retest_date: str | None = None


class Law144(Record, frozen=True, kw_only=True, tag="law144"):
    """The result of `evenhand.law144`. Its page, Markdown and workbook hold only what is to be published.

    The rest is for the auditor, and is in the JSON and the printed text: `categories`, `checks` and `notes`.
    """

    settings: Law144Settings
    about: About
    rates: tuple[Rates, ...]
    categories: tuple[CategoryReading, ...]
    checks: tuple[str, ...]
    """How the data was read."""

    def to_xlsx(self, path: PathLike) -> None:
        """The summary as a workbook, with nothing that the page does not have."""
        importlib.import_module("evenhand.report.law144").to_xlsx(self, path)


@takes_words
def law144(
    data: object,
    *,
    sex: str,
    race: Names,
    ethnicity: str | None = None,
    favorable: str | None = None,
    about: PathLike | Mapping[str, Any] | None = None,
    min_share: float = 0,
    top_count: TopCount = None,
    top_within: Names = None,
    sex_values: Mapping[Any, str] | None = None,
    race_values: Mapping[Any, str] | None = None,
    ethnicity_values: Mapping[Any, str] | None = None,
    application: Names = None,
    rows: str | None = None,
    retest: str | None = None,
    retest_date: str | None = None,
    **options: Unpack[Options],
) -> Law144:
    """The summary of results that New York City's Local Law 144 has an employer publish.

    Parameters
    ----------
    sex, race, ethnicity, sex_values, race_values, ethnicity_values, favorable, min_share, application, rows
        As in `evenhand.impact`. The categories are always those of the EEO-1 report.
    top_count, top_within, retest, retest_date
        As in `evenhand.impact`. The summary states the rule.
    about : path or dict
        A TOML file, or its entries: `tool`, `auditor`, `audit_date`, `in_use_since`, `data_source` and
        `data_explanation`; `small_category_reason` if `min_share` takes a ratio away; `reasons`, with one for each
        column by which rows are left out; and `employer`, if wanted.
    **options
        A `decision` or a `threshold` gives selection rates, and a `score` gives scoring rates. Also `count`, and
        those that choose rows and lay out files.

    Examples
    --------
    >>> data = {"sex": list("MMFF"), "race": ["White"] * 4, "chosen": [1, 0, 1, 0], "n": [667, 723, 555, 626]}
    >>> about = {"tool": "Screener", "auditor": "A. Auditor", "audit_date": "2026-03-31", "in_use_since": "2025-01-06"}
    >>> about |= {"data_source": "The employer's records.", "data_explanation": "Everyone screened in 2025."}
    >>> summary = law144(data, sex="sex", race="race", decision="chosen", count="n", favorable="positive", about=about)
    >>> women = summary.rates[0].tables[0].categories[1]
    >>> women.sex, round(women.ratio.value, 3)
    ('Female', 0.979)
    """
    refuse_others("law144", JOBS["law144"], options)
    if not sex or not names_of(race):
        raise InputError("The summary needs the columns of sex and race: --sex and --race.")
    stated = about_of(about)
    columns = replace(Columns.of(groups=[sex, *names_of(race), *names_of(ethnicity)], **options), job="law144")
    _refuse_unused_reasons(stated, columns, min_share)
    list_rule = ListRule.of(columns, top_count, top_within)
    retest_rule = Retest.of(columns, application, retest, retest_date)
    list_options = list_rule.settings if list_rule else {}
    source = open_table(data, columns, [*names_of(application), *names_of(top_within), retest_date])
    files = tuple(source.files())
    source, on_rows = as_applications(source, columns, application, rows, retest_rule, publishes=True)
    found = [
        impact(
            source,
            sex=sex,
            race=race,
            ethnicity=ethnicity,
            eeo1=True,
            sex_values=sex_values,
            race_values=race_values,
            ethnicity_values=ethnicity_values,
            favorable=favorable,
            min_share=min_share,
            rows="applications",
            **own,
        )
        for own in _options_by_measure({**options, **list_options}, columns)
    ]
    _refuse_unexplained(found, stated)
    rates = tuple(_rates(one, stated) for one in found)
    _refuse_empty(rates)
    _refuse_unexplained_categories(rates, stated, min_share)
    notes = [*(note for one in found for note in one.notes), *_unknown_group_notes(found[0]), *_date_notes(stated)]
    checks = [*on_rows, *(line for one in found if one.reading for line in one.reading.text)]
    return Law144(
        **heading(Input(files=files), dict.fromkeys(notes)),
        settings=Law144Settings.of(
            columns,
            favorable=favorable,
            min_share=min_share,
            application=names_of(application),
            retest=retest,
            retest_date=retest_date,
            **list_options,
        ),
        about=stated,
        rates=rates,
        categories=found[0].categories,
        checks=tuple(dict.fromkeys(checks)),
    )


def _options_by_measure(options: Mapping[str, Any], columns: Columns) -> list[Any]:
    """The options of the selection rates, then those of the scoring rates, as far as each was asked for."""

    def without(*names: str) -> dict[str, Any]:
        return {name: value for name, value in options.items() if name not in names}

    if columns.score is None or not (columns.decided or options.get("top_count")):
        return [options]
    is_cut_off = columns.decision is None and columns.selected is None
    selection = options if is_cut_off else without("score", "score_direction")
    return [selection, without(*_SELECTION_OPTIONS)]


def _left_out(found: Impact) -> Counter[str]:
    """The people who were left out, by the column that did it."""
    sex = found.tables[0].by[0]
    people: Counter[str] = Counter()
    for entry in found.reading.left_out if found.reading else ():
        if sex in entry.group:
            people[entry.column] += entry.n
    return people


def _rates(found: Impact, about: About) -> Rates:
    by_sex, by_race, by_both = found.tables
    min_share = found.settings.min_share
    reasons = {fold(column): reason for column, reason in about.reasons.items()}
    left_out: Counter[str] = Counter()
    for column, people in _left_out(found).items():
        left_out[reasons[fold(column)]] += people
    return Rates(
        measure="selection" if found.median is None else "scoring",
        median=found.median,
        high_is_good=(found.settings.favorable == "positive") != (found.settings.score_direction == "opposite"),
        people=by_sex.people,
        tables=(
            _table("sex", by_sex, [(sex, None) for sex in SEXES], min_share),
            _table("race", by_race, [(None, race) for race in RACES], min_share),
            _table("both", by_both, [(sex, race) for sex in SEXES for race in RACES], min_share),
        ),
        left_out=tuple(Omission(n=people, reason=reason) for reason, people in left_out.most_common()),
        by_race_alone=sum(reading.n for reading in found.categories if reading.by_race_alone),
        cut_off=found.cut_off,
        selected=found.selected,
        lists=len(found.lists),
    )


def _table(
    by: Literal["sex", "race", "both"],
    table: ImpactTable,
    wanted: Sequence[tuple[str | None, str | None]],
    min_share: float,
) -> CategoryTable:
    rows: dict[tuple[str | None, ...], ImpactRow] = {tuple(row.group.values()): row for row in table.groups}
    nobody = Estimate(None, reason="Nobody is in this category.")
    categories = []
    for sex, race in wanted:
        row = rows.get(tuple(filter(None, (sex, race))))
        if row is None:
            categories.append(Category(sex=sex, race=race, n=0, selected=0, rate=nobody, ratio=nobody))
            continue
        small = row.n / table.people < min_share
        categories.append(
            Category(sex=sex, race=race, n=row.n, selected=row.selected, rate=row.rate, ratio=row.ratio, small=small)
        )
    return CategoryTable(by=by, unknown=table.unknown, categories=tuple(categories))


def _refuse_unused_reasons(about: About, columns: Columns, min_share: float) -> None:
    if about.small_category_reason and not min_share:
        raise InputError(
            f"There is a reason for leaving small categories out, but none is. Add {option('min_share', 0.02)}, or "
            "remove the reason."
        )
    may_leave_out = [*columns.where, *columns.exclude]
    if columns.drop_missing:
        may_leave_out += filter(None, (columns.decision, columns.score, columns.count, columns.selected))
    for column in about.reasons:
        if fold(column) not in map(fold, may_leave_out):
            raise InputError(
                f'There is a reason for "{column}", but no rows are left out by such a column. Leave them out, as in '
                f"{flags('exclude', {column: ['VALUE']})}, or remove the reason."
            )


def _refuse_unexplained(found: Sequence[Impact], about: About) -> None:
    explained = set(map(fold, about.reasons))
    lacking = {column: n for one in found for column, n in _left_out(one).items() if fold(column) not in explained}
    if lacking:
        counts = listing(f'{plural(n, "person", "people")} by "{column}"' for column, n in lacking.items())
        raise InputError(
            f"The summary has to say why people were left out: {counts}. Give the words to publish, as in "
            f"{flags('reason', dict.fromkeys(lacking, 'They ...'))}, or under [reasons] in the file named by --about."
        )


def _refuse_empty(rates: Sequence[Rates]) -> None:
    """A table with no ratio at all comes from a wrong column, or from data that cannot be audited."""
    names = {"sex": "sex", "race": "race or ethnicity", "both": "sex and race or ethnicity"}
    for one in rates:
        for table in one.tables:
            if all(category.small or not category.n for category in table.categories):
                raise InputError(
                    f"{table.unknown:,} of {plural(one.people, 'person', 'people')} are of unknown {names[table.by]}, "
                    "which leaves no category to compare. Check the columns given to --sex, --race and --ethnicity."
                )
        if not any(category.selected for category in one.tables[0].categories):
            if one.measure == "scoring":
                raise InputError(f"Nobody has a better score than the median, {one.median:g}. Check --score.")
            raise InputError("Nobody was selected, so there are no impact ratios. Check --decision and --positive.")


def _refuse_unexplained_categories(rates: Sequence[Rates], about: About, min_share: float) -> None:
    small = [
        ", ".join(filter(None, (category.sex, category.race)))
        for one in rates
        for table in one.tables
        for category in table.categories
        if category.small
    ]
    if small and not about.small_category_reason:
        raise InputError(
            f"These categories are under {100 * min_share:g}% of the data, and get no impact ratio: "
            f"{quoted(dict.fromkeys(small), 4)}. The summary has to say why. Give --small-category-reason with the "
            "words to publish, or leave --min-share out."
        )


def _unknown_group_notes(found: Impact) -> list[str]:
    return [
        f"{one.sentence(quoted(one.by))} The ratios leave those people out, and may be far from everyone's."
        for one in found.unknown_groups
    ]


def _date_notes(about: About) -> list[str]:
    today = datetime.date.today()
    days_ago = (today - datetime.date.fromisoformat(about.audit_date)).days
    if days_ago < 0:
        return [f"The audit's date, {about.audit_date}, is in the future."]
    if days_ago > 365:
        return [f"The audit's date, {about.audit_date}, is more than a year ago."]
    return []
