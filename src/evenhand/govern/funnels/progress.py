"""A table of statuses as a tally of how far each application got, whichever way the table is laid out."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.applications import Applications, merging_option
from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns, names_of
from evenhand.data.conditions import conditions_of
from evenhand.data.counting import tally_of
from evenhand.data.repeats import PLAINLY, Repeats, id_key, repeats_in
from evenhand.data.selection import Selection
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, LABEL, Tally
from evenhand.data.values import fold, name_of
from evenhand.errors import InputError, flags, listing, option, quoted
from evenhand.govern.funnels.endings import is_waiting, needs_a_meaning, refuse_doubtful_rejections
from evenhand.govern.funnels.stages import Place, Stages
from evenhand.metrics.table import Grouping, group_name
from evenhand.stats.bounds import Bools, Floats, Ints

LAYOUTS = ("furthest", "reached")
"""What a row's status tells: the furthest stage of an application, or one of the stages that it reached."""

_SURELY_A_HISTORY = 0.5
"""People who apply twice seldom leave a row at the first stage beside one at a later stage. In a history all do."""


@dataclass(frozen=True)
class Progress:
    """A tally whose `DECISION` holds each application's `Place`, and the tally of the rows as they were read."""

    applications: Tally
    as_read: Tally
    statuses: Sequence[str]
    dispositions: Sequence[str]
    """The values that each of the two columns holds, the commonest first. A blank is an empty text."""
    history: Applications | None = None
    """The rows of a history, merged. `as_read` is then of these."""


def progress_of(
    source: Source, columns: Columns, stages: Stages, layout: str | None, application: Sequence[str]
) -> Progress:
    """Count the statuses. `columns` reads the status as a decision among classes, and a disposition as its label."""
    if application or (layout == "reached" and columns.id is not None):
        return _from_history(source, columns, stages, application)
    as_read = tally_of(source, columns)
    placed = _placed(as_read, stages)
    statuses = _values_of(as_read.cells.keys[DECISION], as_read.cells.sums["rows"])
    dispositions = _values_of(as_read.cells.keys[LABEL], as_read.cells.sums["rows"])
    if layout is None:
        _refuse_running_counts(placed, stages)
        _refuse_histories(source, placed, stages)
    if layout != "reached":
        return Progress(placed, as_read, statuses, dispositions)
    if stages.disposition is not None:
        raise InputError(
            f'With a row for each stage reached, "{stages.disposition}" cannot be traced to an application. Say which '
            f"rows belong together, as in {option('application', 'Application ID')}, or count only those who stopped "
            f"at each stage and give {flags('rows', 'furthest')}."
        )
    _refuse_several_statuses(as_read, stages)
    return Progress(_from_running_counts(placed, stages), as_read, statuses, dispositions)


def _values_of(key: Factor, rows: Floats | None = None) -> list[str]:
    totals = key.totals(rows)
    names = [name_of(key.levels[code]) for code in np.argsort(-totals, kind="stable") if totals[code]]
    return list(dict.fromkeys(name or "" for name in names))


def _placed(counted: Tally, stages: Stages) -> Tally:
    assert counted.columns.decision is not None
    cells = counted.cells
    places = stages.placed(counted.columns.decision, cells.keys[DECISION], cells.sums["rows"])
    if counted.columns.label is None:
        return replace(counted, cells=cells.with_key(DECISION, places))
    cells = cells.with_key(DECISION, stages.ended(places, cells.keys[LABEL]))
    is_turned_down = ~is_undecided(cells) & (stage_of(cells) < len(stages.names) - 1)
    refuse_doubtful_rejections(stages, cells.keys[LABEL], cells.sums["n"] * is_turned_down)
    cells = cells.with_key(LABEL, Factor(np.zeros(len(cells), dtype=np.intp), [None]))
    return replace(counted, columns=replace(counted.columns, label=None), cells=cells.rollup())


def stage_of(cells: Cells) -> Ints:
    """The stage of each cell's `Place`."""
    places = cells.keys[DECISION]
    return np.array([place.stage for place in places.levels], dtype=np.intp)[places.codes]


def is_undecided(cells: Cells) -> Bools:
    """Which cells stopped with no decision against them."""
    return cells.keys[DECISION].flags(lambda place: place.undecided)


def _refuse_running_counts(placed: Tally, stages: Stages) -> None:
    """Counts that fall from stage to stage may be of those who stopped there, or of all who got that far."""
    count = placed.columns.count
    if count is None:
        return
    decided = placed.cells.where(~is_undecided(placed.cells))
    people = np.bincount(stage_of(decided), decided.sums["n"], len(stages.names))
    if (np.diff(people) <= 0).all():
        first = stages.names[0]
        raise InputError(
            f'"{count}" can be read in two ways. If the {people[0]:,.0f} people at "{first}" include those who went '
            f"further, give {option('rows', 'reached')}. If they are only those who stopped there, give "
            f"{option('rows', 'furthest')}."
        )


def _refuse_histories(source: Source, placed: Tally, stages: Stages) -> None:
    """A row for each stage that a person reached would count them as stopping at every one."""
    columns = placed.columns
    if columns.count is not None or (columns.id is not None and not placed.clustered):
        return
    assert columns.decision is not None
    for repeats in [_rows_of_ids(source, columns)] if columns.id else repeats_in(source, columns):
        written = source.fetch([columns.decision, *columns.control])[0]
        keys = [Factor(key.codes[repeats.known], key.levels) for key in written.values()]
        people = Factor(repeats.person, range(repeats.people))
        application = distinct([people, *keys[1:]], len(people.codes))[0]
        stage = _stages_of_rows(keys[0], stages)
        furthest = _greatest(stage, application)
        has_earlier_row = np.bincount(application, (stage >= 0) & (stage < furthest[application])) > 0
        if has_earlier_row.sum() > _SURELY_A_HISTORY * np.count_nonzero(furthest > 0):
            raise InputError(
                f'Most people who passed "{stages.names[0]}" have rows at several stages, going by '
                f"{quoted(repeats.by)}. If there is a row for each stage reached, give "
                f"{merging_option(source, [*repeats.by, *columns.control])}. If each row is a different application, "
                f"give {option('rows', 'furthest')}."
            )


def _rows_of_ids(source: Source, columns: Columns) -> Repeats:
    assert columns.id is not None
    written = source.fetch([columns.id])[0][columns.id]
    ids, blank = id_key(written, placeholders=columns.has_placeholders(columns.id))
    return Repeats((columns.id,), ~blank, ids.codes[~blank])


def _stages_of_rows(statuses: Factor, stages: Stages) -> Ints:
    """Each row's stage, or -1 for a status that has none."""
    places = [stages.places.get(fold(status), Place(-1, False)) for status in statuses.levels]
    return np.array([place.stage for place in places], dtype=np.intp)[statuses.codes]


def _greatest(values: Ints, application: Ints) -> Ints:
    """Each application's greatest value, or -1."""
    greatest = np.full(application.max(initial=-1) + 1, -1, dtype=np.intp)
    np.maximum.at(greatest, application, values)
    return greatest


def _from_history(source: Source, columns: Columns, stages: Stages, application: Sequence[str]) -> Progress:
    """Keep each application once, at its furthest stage. Stages that it skipped count as passed."""
    status = columns.decision
    assert status is not None
    if columns.count is not None:
        raise InputError("In a history, each row is one person's. Leave out count, or the id and application.")
    if status in columns.exclude or status in columns.where:
        example = columns.exclude.get(status, ["Withdrawn"])[0]
        raise InputError(
            f'In a history, an application has several values of "{status}", so it cannot be left out by one. Name '
            f"such statuses as undecided, as in {flags('undecided', example)}."
        )
    by = names_of([*filter(None, [columns.id]), *map(columns.spelled, application or columns.control)])
    everyone = source.selection.everyone if source.selection else source
    dispositions = everyone.fetch([columns.label])[0][columns.label] if columns.label else None
    columns = replace(columns, label=None)
    furthest_status = functools.partial(_furthest_status, stages, dispositions, skips_blanks=columns.drop_missing)
    history = Applications(source, columns, by, is_history=True, mergers={status: furthest_status})
    history.refuse_several_jobs(application)
    written = history.as_written(status)
    if not application:
        _refuse_starting_twice(history, written, stages, by)
    counted = tally_of(history, columns)
    with_merged_statuses = replace(stages, places={**stages.places, **_merged_statuses(stages)})
    placed = _placed(counted, with_merged_statuses)
    if dispositions is None:
        return Progress(placed, counted, _values_of(written), [], history)
    _refuse_doubtful_endings(history, columns, stages, dispositions)
    return Progress(placed, counted, _values_of(written), _values_of(dispositions), history)


def _refuse_doubtful_endings(history: Applications, columns: Columns, stages: Stages, dispositions: Factor) -> None:
    """Check one disposition of each application that is kept: a doubtful one if it has any, and a blank only last."""
    assert columns.decision is not None
    statuses, application = history.as_written(columns.decision), history.application
    standing = _standing(stages, statuses, dispositions, application)
    furthest, undecided = _ends(stages, statuses, dispositions, application)
    is_doubtful = standing.flags(lambda word: bool(fold(word)) and needs_a_meaning(stages, word))
    doubtful = _greatest(np.where(is_doubtful, standing.codes, -1), application)
    filled = _greatest(np.where(standing.flags(lambda word: bool(fold(word))), standing.codes, -1), application)
    endings = Factor(np.where(doubtful >= 0, doubtful, filled) + 1, [None, *standing.levels])
    kept = np.zeros(history.rows)
    kept[Selection(history, conditions_of(columns)).positions] = 1
    is_turned_down = ~undecided & (furthest >= 0) & (furthest < len(stages.names) - 1)
    refuse_doubtful_rejections(stages, endings, kept * is_turned_down)


def _standing(stages: Stages, statuses: Factor, dispositions: Factor, application: Ints) -> Factor:
    """A history's dispositions, with a blank for those such as "Active" or "Passed" at a stage that was left behind."""

    def ends_an_application(word: object) -> bool:
        is_known = stages.told_by(word) is not None or needs_a_meaning(stages, word)
        return is_known and not is_waiting(word)

    stage = _stages_of_rows(statuses, stages)
    tells_its_stage = (stage > 0) | statuses.flags(lambda status: fold(status) == fold(stages.names[0]))
    is_left_behind = tells_its_stage & (stage < _greatest(stage, application)[application])
    is_outdated = is_left_behind & ~dispositions.flags(ends_an_application)
    return Factor(np.where(is_outdated, len(dispositions.levels), dispositions.codes), [*dispositions.levels, None])


def _ends(stages: Stages, statuses: Factor, dispositions: Factor | None, application: Ints) -> tuple[Ints, Bools]:
    """For each application of a history, its furthest stage, and whether it is undecided there."""
    furthest = _greatest(_stages_of_rows(statuses, stages), application)
    undecided = np.bincount(application, statuses.flags(stages.is_undecided)) > 0
    if dispositions is not None:
        standing = _standing(stages, statuses, dispositions, application)
        furthest = np.maximum(furthest, _greatest(_stages_of_rows(standing, stages), application))
        undecided |= np.bincount(application, standing.flags(stages.is_undecided)) > 0
        if stages.blank is not None and stages.blank.undecided:
            undecided |= np.bincount(application, standing.flags(lambda word: bool(fold(word)))) == 0
    return furthest, undecided & (furthest < len(stages.names) - 1)


def _merged_statuses(stages: Stages) -> dict[str, Place]:
    """A status for each place that a history can end at, with each stage's undecided after its decided."""
    places = [Place(stage, undecided) for stage in range(len(stages.names)) for undecided in (False, True)]
    return {f"@place {number}": place for number, place in enumerate(places)}


def _furthest_status(
    stages: Stages, dispositions: Factor | None, statuses: Factor, application: Ints, *, skips_blanks: bool
) -> Factor:
    """Each application's `_merged_statuses`. It keeps a blank or unknown status instead, for the usual error."""
    stage = _stages_of_rows(statuses, stages)
    furthest, undecided = _ends(stages, statuses, dispositions, application)
    is_skipped = statuses.flags(lambda status: skips_blanks and name_of(status) is None) & (furthest[application] >= 0)
    stranger = _greatest(np.where((stage < 0) & ~is_skipped, statuses.codes, -1), application)
    merged = len(statuses.levels) + 2 * furthest + undecided
    return Factor(np.where(stranger >= 0, stranger, merged), [*statuses.levels, *_merged_statuses(stages)])


def _refuse_starting_twice(history: Applications, statuses: Factor, stages: Stages, by: Sequence[str]) -> None:
    """An id that has one status of the first stage twice has probably applied twice."""
    statuses = statuses.recode([fold(status) for status in statuses.levels])
    at_the_start = _stages_of_rows(statuses, stages) == 0
    application = history.application[at_the_start]
    keys = [Factor(application, range(history.rows)), Factor(statuses.codes[at_the_start], statuses.levels)]
    pair = distinct(keys, len(application))[0]
    twice = len(np.unique(application[np.bincount(pair)[pair] > 1]))
    if twice > PLAINLY * history.rows:
        merging = " ".join(flags("application", name) for name in by)
        raise InputError(
            f'For {twice:,} of {history.rows:,} values of {listing(by)}, a status of "{stages.names[0]}" is there more '
            f"than once, so different applications would become one. Give {merging} and another --application with "
            f"the column that tells them apart, such as the requisition. If the rows are only repeated, give {merging} "
            "alone."
        )


def _refuse_several_statuses(as_read: Tally, stages: Stages) -> None:
    for stage, name in enumerate(stages.names):
        own = [s for s in as_read.cells.keys[DECISION].levels if stages.places[fold(s)] == Place(stage, False)]
        if len(own) > 1:
            raise InputError(
                f'{quoted(own)} are all at "{name}", so a person may be in more than one. Keep the status that counts '
                f"everyone who reached it, and leave out the others with --exclude; or tell people apart with --id."
            )


def _from_running_counts(placed: Tally, stages: Stages) -> Tally:
    """Those who stopped at a stage are those who reached it, less those who went on and those undecided there."""
    cells = placed.cells
    among_others = cells.where(is_undecided(cells) | (stage_of(cells) > 0))
    places = among_others.keys[DECISION]
    counted_at = [Place(stage if undecided else stage - 1, False) for stage, undecided in places.levels]
    counted_again = Cells(
        {**among_others.keys, DECISION: places.recode(counted_at)},
        {name: -amounts for name, amounts in among_others.sums.items()},
    )
    stopped = Cells.concat([cells, counted_again]).rollup()
    people = stopped.sums["n"]
    if people.min() < 0:
        cell = int(people.argmin())
        grouping = Grouping.of(stopped, placed.columns.keys)
        raise InputError(
            f'More people went on from "{stages.names[stage_of(stopped)[cell]]}" than reached it, for '
            f"{group_name(grouping.group(grouping.index[cell]))}. Check the order of the stages. If each row counts "
            f"only those who stopped there, give {option('rows', 'furthest')}."
        )
    return replace(placed, cells=Cells(stopped.keys, {**stopped.sums, "rows": people}).where(people > 0))
