"""`evenhand.impact`: adverse-impact tables, for auditors who have decisions and no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from evenhand.assess.auditing.audit import reference_groups
from evenhand.assess.auditing.context import Strata
from evenhand.assess.auditing.strata import within_strata
from evenhand.data.applications import as_applications
from evenhand.data.column_settings import ShortlistSettings
from evenhand.data.columns import PROBABILITIES, Columns, Names, check_beside_probabilities, names_of
from evenhand.data.counting import tally_of
from evenhand.data.options import Options
from evenhand.data.probabilities import probability_lines
from evenhand.data.retests import Retest
from evenhand.data.rows import load_rows
from evenhand.data.scored_exclusions import checked_scored_exclusions
from evenhand.data.shortlists import ListRule, Shortlist, TopCount, shortlisted
from evenhand.data.source import Source
from evenhand.data.summary import describe_reading
from evenhand.data.table import open_table
from evenhand.data.tally import DECISION, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, listing, option, plural
from evenhand.govern.coverage import people_in
from evenhand.govern.eeo1 import CategoryReading, Scheme, notes_on_written_categories
from evenhand.govern.impact_strata import AcrossStrata, across_strata
from evenhand.govern.impact_tables import MOST_STRATA, ImpactTable, TableMaker, without_doubtful_passes
from evenhand.govern.impact_tags import TagImpact, tag_impact
from evenhand.govern.membership import InferredGroup, by_probability
from evenhand.metrics.catalogue import check_favorable
from evenhand.metrics.table import Grouping, group_name
from evenhand.metrics.unknown_groups import UnknownGroups, are_in_doubt, overturning_four_fifths, without_pass
from evenhand.output import PathLike, write_csv
from evenhand.parts import changed
from evenhand.result import Input, Record, check_confidence, flat_record, heading, takes_words

_SMALL_REFERENCE = 30
_LEADING_COLUMNS = ("table", "stratum", "compared_with", "by")


class ImpactSettings(ShortlistSettings, frozen=True, kw_only=True):
    """The columns, and the options of `evenhand.impact`."""

    threshold: float | None
    """The one that was given. None where the median took its place."""
    favorable: str
    confidence: float
    min_share: float
    application: tuple[str, ...] = ()
    retest: str | None = None
    retest_date: str | None = None
    reference: Mapping[str, str] = {}
    """The known groups that were named to compare with."""


class Impact(Record, frozen=True, kw_only=True, tag="impact"):
    """The result of `evenhand.impact`."""

    settings: ImpactSettings
    rows: int
    median: float | None
    """The whole sample's median score, if that decided who counts as selected."""
    tables: tuple[ImpactTable, ...]
    strata: tuple[Strata, ...]
    probabilities: tuple[InferredGroup, ...]
    people: int | None = None
    """The distinct ids, if there is an `id`."""
    categories: tuple[CategoryReading, ...] = ()
    """How the answers on sex, ethnicity and race became EEO-1 categories, if they did."""
    tags: tuple[TagImpact, ...] = ()
    """Each attribute whose groups overlap. It is not in `tables`."""
    across_strata: tuple[AcrossStrata, ...] = ()
    """With a `control`, each attribute's pooled result, and the strata that stand out."""
    cut_off: float | None = None
    """The score that `top` came to."""
    selected: int | None = None
    """Everyone who was selected, of known group or not."""
    total: int | None = None
    """Everyone who was counted. Unlike `rows`, it allows for a `count`."""
    lists: tuple[Shortlist, ...] = ()
    """With `top_count` or `top_within`, what each list came to."""
    unknown_groups: tuple[UnknownGroups, ...] = ()
    """The attributes that are unknown so unevenly between the decisions that no group passes."""

    def to_csv(self, path: PathLike) -> None:
        """Every table's rows in one file, in which no cell can become a formula."""
        lines = []
        for table in self.tables:
            before = {
                "table": table.rule,
                "stratum": group_name(table.stratum or {}),
                "compared_with": group_name(table.reference or {}),
            }
            after = {"unknown": table.unknown, "median_score": self.median}
            lines += [{**before, **flat_record(row.to_dict()), **after} for row in table.groups]
        for attribute in self.tags:
            lines += [{**line, "median_score": self.median} for line in attribute.csv_lines()]
        for group in self.probabilities:
            lines.append({"table": "probabilities", **flat_record(group.to_dict()), "median_score": self.median})
        header = list(dict.fromkeys(name for line in lines for name in line))
        header.sort(key=lambda name: (name not in _LEADING_COLUMNS, not name.startswith("group_")))
        write_csv(path, header, ([line.get(name) for name in header] for line in lines))


@takes_words
def impact(
    data: object,
    groups: Names = None,
    *,
    favorable: str | None = None,
    reference: Mapping[str, Any] | None = None,
    sex: str | None = None,
    race: Names = None,
    ethnicity: str | None = None,
    eeo1: bool = False,
    sex_values: Mapping[Any, str] | None = None,
    race_values: Mapping[Any, str] | None = None,
    ethnicity_values: Mapping[Any, str] | None = None,
    min_share: float = 0,
    top_count: TopCount = None,
    top_within: Names = None,
    application: Names = None,
    rows: str | None = None,
    retest: str | None = None,
    retest_date: str | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Impact:
    """The four-fifths table with its tests, the tables of New York City's Local Law 144, and inferred groups.

    Parameters
    ----------
    groups : list of str
        Each gets a four-fifths table, pooled and within each stratum of `control`.
    favorable : {"positive", "negative"}
        Which decision is being selected.
    sex, race : str
        The two columns of Local Law 144. Giving them adds its three tables, pooled and within each stratum.
    ethnicity : str
        Hispanic or Latino or not, which takes precedence over race. With it, with several columns in `race`, or
        with `eeo1=True`, the columns of sex and race are turned into EEO-1 categories, also where `groups` has them.
    sex_values, race_values, ethnicity_values : dict
        The category, or "Unknown", of each value that is not a usual spelling, as in `{"1": "White"}`.
    min_share : float
        In those tables, a category under this share of the data keeps its rate but has no ratio. Up to 0.02.
    top_count : int or dict
        In place of a threshold: this many people, with the best scores, get the positive decision. With `top_within`,
        it may be a number for each job, as in `{"Captain": 9, "Lieutenant": 10}`.
    top_within : str or list of str
        Each value of these columns, such as each job, has its own `top_count` or `top` share.
    application : str or list of str
        Rows that share these columns, such as a candidate and a requisition, are merged into one application. They
        must agree, where they are filled in, on every column that is used.
    rows : {"applications", "reached"}
        "applications" says that each row is one, though a column named like a person's id repeats. "reached", with
        `application`, is for a history: the decision is positive, and `where` or `exclude` matches, if any row's does.
    retest : {"highest", "lowest", "latest", "earliest"}
        With `application`, which score counts where there are several.
    retest_date : str
        The column of dates that "latest" and "earliest" go by.
    probabilities : list of str
        Columns with each person's chance of being in a group, such as BISG's. They are compared with the
        largest, or with `reference={"probabilities": "p_white"}`.
    **options
        Those of `evenhand.tally`, but for a label, a weight and a task. With a `score` and no threshold, being
        selected is having a score on the good side of the whole sample's median.

    Examples
    --------
    >>> data = {"g": list("aabb"), "hired": [1, 0, 1, 0], "n": [12, 28, 48, 32]}
    >>> row = impact(data, "g", decision="hired", count="n", favorable="positive").tables[0].groups[0]
    >>> row.ratio.value, row.shortfall.to_parity
    (0.5, 12.0)
    """
    alpha = check_confidence(confidence)
    chances = names_of(options.pop("probabilities", None))
    races = names_of(race)
    if check_favorable(favorable) is None:
        raise InputError(f"Say which decision counts as being selected: {option('favorable', 'positive')}")
    if (sex is None) == bool(races) or (sex and chances) or not 0 <= min_share <= 0.02:
        raise InputError(
            "Local Law 144 needs both --sex and --race, takes no inferred groups, and allows a min_share up to 0.02."
        )
    law = [sex, *races, *names_of(ethnicity)] if sex else []
    columns = Columns.for_job("impact", groups=[*names_of(groups), *law], **options)
    law = [columns.spelled(name) for name in law]
    compared = [name for name in map(columns.spelled, names_of(groups)) if name not in columns.tags]
    _refuse_unusable(columns, law, chances, min_share)
    list_rule = ListRule.of(columns, top_count, top_within)
    retest_rule = Retest.of(columns, application, retest, retest_date)
    scheme = None
    if eeo1 or ethnicity or len(races) > 1 or sex_values or race_values or ethnicity_values:
        values = {"sex": sex_values, "race": race_values, "ethnicity": ethnicity_values}
        scheme = Scheme.of(columns, sex, races, ethnicity, values)
    reference, inferred_reference = _references(reference, [*compared, *columns.tags], chances)
    settings = ImpactSettings.of(
        columns,
        threshold=columns.threshold,
        favorable=favorable,
        confidence=confidence,
        min_share=min_share,
        probabilities=chances,
        application=names_of(application),
        retest=retest,
        retest_date=retest_date,
        **(list_rule.settings if list_rule else {}),
    )
    if scheme:
        columns = scheme.counting(columns)
    source = open_table(data, columns, [*chances, *names_of(application), *names_of(top_within), retest_date])
    files = tuple(source.files())
    source, on_rows = as_applications(source, replace(columns, probabilities=chances), application, rows, retest_rule)
    on_rows += checked_scored_exclusions(source, columns)
    lists: tuple[Shortlist, ...] = ()
    if list_rule:
        listed = shortlisted(source, columns, list_rule)
        source, columns, lists = listed.source, listed.columns, listed.lists
        on_rows += listed.lines
    columns, median = _with_median_cut_off(source, columns, settings.favorable)

    # Local Law 144's tables call no gap real, so they take no share of the error rate.
    attributes = len(compared) + len(columns.tags) + bool(chances)
    inferred: tuple[InferredGroup, ...] = ()
    on_probabilities: list[str] = []
    without_chances: tuple[UnknownGroups, ...] = ()
    if chances:
        tally = _tally_of_chances(source, columns, chances)
        inferred = _inferred_groups(tally, settings.favorable, inferred_reference, alpha, attributes)
        without_chances = overturning_four_fifths(tally, [PROBABILITIES], favorable, {}, alpha)
        if without_chances:
            inferred = tuple(without_pass(group, "four_fifths") for group in inferred)
        on_probabilities = probability_lines(tally.columns, tally.cells)
        found = _Comparisons(notes=list(tally.notes))
    if columns.groups or not chances:
        tally = tally_of(source, columns, binned=False)
        found = _comparisons(source, tally, settings, compared, law, scheme, reference, attributes)
        found.notes += on_probabilities
    reading = describe_reading(tally.columns, tally.cells, tally.account, favorable, median=median)
    return Impact(
        **heading(Input(files=files), found.notes, changed(reading, text=(*on_rows, *reading.text))),
        settings=changed(settings, reference=found.reference),
        rows=tally.rows,
        median=median,
        cut_off=None if columns.top is None else tally.columns.threshold,
        selected=_selected(tally, settings.favorable),
        total=int(tally.cells.sums["n"].sum()),
        lists=lists,
        tables=tuple(found.tables),
        strata=tuple(found.strata),
        probabilities=inferred,
        people=people_in(tally),
        tags=tuple(found.tags),
        categories=found.categories,
        across_strata=tuple(found.across),
        unknown_groups=(*found.unknown, *without_chances),
    )


@dataclass
class _Comparisons:
    """The parts of a result that compare known groups."""

    notes: list[str]
    tables: list[ImpactTable] = field(default_factory=list)
    strata: list[Strata] = field(default_factory=list)
    across: list[AcrossStrata] = field(default_factory=list)
    tags: list[TagImpact] = field(default_factory=list)
    categories: tuple[CategoryReading, ...] = ()
    reference: Mapping[str, str] = field(default_factory=dict)
    unknown: tuple[UnknownGroups, ...] = ()


def _comparisons(
    source: Source,
    tally: Tally,
    settings: ImpactSettings,
    compared: Sequence[str],
    law: Sequence[str],
    scheme: Scheme | None,
    reference: Mapping[str, Any] | None,
    attributes: int,
) -> _Comparisons:
    """The four-fifths tables of `compared` and of tags, and those of Local Law 144 for the columns in `law`."""
    favorable, alpha = settings.favorable, check_confidence(settings.confidence)
    positive = favorable == "positive"
    found = _Comparisons(notes=list(tally.notes))
    if scheme:
        found.notes = scheme.notes_that_hold(found.notes, tally, source)
        tally, found.categories = scheme.applied(tally, source.columns)
    chosen = found.reference = reference_groups(tally, reference)
    every_attribute = list(dict.fromkeys([*compared, *tally.columns.tags, *law[:2]]))
    found.unknown = overturning_four_fifths(tally, every_attribute, favorable, chosen, alpha)
    for name in tally.columns.tags:
        tags = tag_impact(tally, name, chosen.get(name), positive=positive, alpha=alpha, attributes=attributes)
        if are_in_doubt([name], found.unknown):
            tags = changed(tags, tags=tuple(changed(row, holders=without_pass(row.holders)) for row in tags.tags))
        found.tags.append(tags)
    tabled = _within_the_limit_on_tables(tally, found.notes)
    for name in compared:
        maker = TableMaker(tabled, "four_fifths", positive, alpha, chosen, attributes=attributes)
        found.tables += without_doubtful_passes(maker.stratified([name]), found.unknown)
        if tally.columns.control:
            found.strata.append(within_strata(tally, [name], favorable, chosen, alpha))
            found.across.append(across_strata(tally, name, favorable, chosen, alpha, attributes))
    if law:
        sex, race = law[:2]
        for by in ([sex], [race], [sex, race]):
            found.tables += TableMaker(tabled, "local_law_144", positive, alpha, {}, settings.min_share).stratified(by)
        if not scheme:
            found.notes += notes_on_written_categories(race, tally.cells.keys[race].levels)
    found.notes += _small_reference_notes(found.tables, chosen)
    found.notes += _absent_reference_notes(found.tables, chosen)
    return found


def _inferred_groups(
    tally: Tally, favorable: str, reference: Mapping[str, Any] | None, alpha: float, attributes: int
) -> tuple[InferredGroup, ...]:
    """Their own intervals, but a group fails only if it does so after allowing for every attribute."""
    groups = by_probability(tally, favorable, reference, alpha)
    if attributes == 1:
        return groups
    strict = by_probability(tally, favorable, reference, alpha / attributes)
    return tuple(
        changed(own, four_fifths=joint.four_fifths) if own.four_fifths == "fail" else own
        for own, joint in zip(groups, strict, strict=True)
    )


def _selected(tally: Tally, favorable: str) -> int:
    is_selected = tally.cells.keys[DECISION].numbers() == (favorable == "positive")
    return int(tally.cells.sums["n"][is_selected].sum())


def _references(
    reference: Mapping[str, Any] | None, compared: Sequence[str], chances: Sequence[str]
) -> tuple[Mapping[str, Any] | None, Mapping[str, Any] | None]:
    """The references of the known groups, and that of the inferred ones."""
    known = set(map(fold, compared))
    if chances and isinstance(reference, Mapping):
        of_groups = {name: value for name, value in reference.items() if fold(name) in known}
        return of_groups, {name: value for name, value in reference.items() if name not in of_groups}
    for name in reference or ():
        if fold(name) not in known:
            raise InputError(
                f'reference names "{name}", but applies only to the four-fifths table of a --group. '
                f"Add {flags('group', name)}, or leave reference out."
            )
    return reference, None


def _with_median_cut_off(source: Source, columns: Columns, favorable: str) -> tuple[Columns, float | None]:
    """For a score with no cut-off: the options that cut it at the median, and that median."""
    if columns.score is None or columns.decided:
        return columns, None
    median, above = _median(source, columns)
    high_is_good = (favorable == "positive") != (columns.score_direction == "opposite")
    # People at the median are not selected, whichever side is the good one.
    return replace(columns, threshold=above if high_is_good else median), median


def _tally_of_chances(source: Source, columns: Columns, chances: tuple[str, ...]) -> Tally:
    by_chances = replace(columns, groups=(), bins={}, tags={}, probabilities=chances)
    check_beside_probabilities(by_chances)
    return tally_of(source, by_chances)


def _refuse_unusable(columns: Columns, law: Sequence[str], chances: Sequence[str], min_share: float) -> None:
    """Refuse options that the tables which were asked for would have to ignore."""
    if law and columns.decision is not None and columns.score is not None:
        raise InputError(
            "Local Law 144 tables are of decisions or of scores, and both were given. Run once with only "
            f"{option('decision', columns.decision)} for selection rates, and once with only "
            f"{option('score', columns.score)} for scoring rates."
        )
    if repeated := [name for name in law if law.count(name) > 1]:
        raise InputError(f'Two of --sex, --race and --ethnicity name "{repeated[0]}". Name each column once.')
    for name in columns.tags.keys() & set(law):
        raise InputError(
            f'Local Law 144 puts each person in one category, so "{name}" cannot be tags in its tables. Run once with '
            "only --tags, and once without."
        )
    if min_share and not law:
        raise InputError("min_share is for the tables of Local Law 144. Give --sex and --race too, or leave it out.")
    if chances and not columns.decided and columns.score is None:
        raise InputError(f"Say what was decided: {option('decision', 'approved')}, or --score.")


def _median(source: Source, columns: Columns) -> tuple[float, float]:
    """The whole sample's median score, and a threshold that only scores above it meet."""
    sums = load_rows(source, replace(columns, groups=columns.plain_groups, tags={})).cells.sums
    order = np.argsort(sums["score"])
    scores = sums["score"][order]
    people_so_far = np.cumsum(sums["n"][order])
    everyone = people_so_far[-1]
    middle_ranks = [(everyone + 1) // 2, everyone // 2 + 1]  # They are one person if the total is odd.
    middle_rows = np.searchsorted(people_so_far, middle_ranks).clip(max=len(scores) - 1)
    median = float(scores[middle_rows].mean())
    out_of_reach = abs(scores[-1]) * 2 + 1
    return median, float(scores[scores > median].min(initial=out_of_reach))


def _within_the_limit_on_tables(tally: Tally, notes: list[str]) -> Tally:
    """The tally to make tables of. With too many strata for one each, it has no control, and a note says so."""
    strata = Grouping.of(tally.cells, tally.columns.control).size
    if strata <= MOST_STRATA:
        return tally
    notes.append(
        f"There are {strata:,} strata, and only up to {MOST_STRATA:,} get tables of their own. The findings cover all "
        f"of them. For the tables of one, use {flags('where', {tally.columns.control[0]: ['VALUE']})}."
    )
    return replace(tally, columns=replace(tally.columns, control=()))


def _small_reference_notes(tables: Sequence[ImpactTable], chosen: Mapping[str, str]) -> list[str]:
    """Where the highest rate, which every ratio is divided by, rests on few people."""
    advice = {
        "four_fifths": ("four-fifths", "Pick another with --reference; --min-share is for Local Law 144 only."),
        "local_law_144": ("Local Law 144", "Give --min-share 0.02 to pass over categories under 2% of a table."),
    }
    notes = []
    for rule, (title, fix) in advice.items():
        small = []
        pooled_first = sorted((table for table in tables if table.rule == rule), key=lambda table: bool(table.stratum))
        for table in pooled_first:
            if table.reference is None or len(table.groups) < 2:
                continue
            was_chosen = rule == "four_fifths" and table.reference.items() <= chosen.items()
            size = next(row.people or row.n for row in table.groups if row.group == table.reference)
            if size < _SMALL_REFERENCE and not was_chosen:
                where = f" in {stratum_name(table.stratum)}" if table.stratum else ""
                small.append(f"{group_name(table.reference)} ({plural(size, 'person', 'people')}{where})")
        if small:
            notes.append(
                f"In {plural(len(small), title + ' table')}, the ratios are to a highest rate that rests on fewer "
                f"than {_SMALL_REFERENCE} people, so they are unsteady: {listing(small, 4)}. {fix}"
            )
    return notes


def _absent_reference_notes(tables: Sequence[ImpactTable], chosen: Mapping[str, str]) -> list[str]:
    """Where a stratum has nobody of the chosen reference group."""
    notes = []
    for name, value in chosen.items():
        own = [table for table in tables if table.rule == "four_fifths" and table.by == (name,) and table.groups]
        lacking = [stratum_name(table.stratum) for table in own if table.stratum and table.reference != {name: value}]
        if lacking:
            notes.append(
                f"The reference, {group_name({name: value})}, has nobody in {listing(lacking, 4)}. The ratios there "
                "are to the highest rate."
            )
    return notes


def stratum_name(stratum: Mapping[str, str | None]) -> str:
    """A stratum with its columns, as in "job = clerk"."""
    return ", ".join(f"{name} = {'(missing)' if value is None else value}" for name, value in stratum.items())
