"""A table of statuses as a tally of how far each application got, whichever way the table is laid out."""

from dataclasses import dataclass, replace

import numpy as np

from evenhand.data.applications import named_like_ids
from evenhand.data.cells import Cells, Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.counting import tally_of
from evenhand.data.rows import Rows, load_rows
from evenhand.data.source import Source
from evenhand.data.tally import DECISION, Tally
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, quoted
from evenhand.govern.funnels.stages import Place, Stages
from evenhand.metrics.table import Grouping, group_name
from evenhand.stats.bounds import Bools, Ints

LAYOUTS = ("furthest", "reached")
"""What a row's status tells: the furthest stage of an application, or one of the stages that it reached."""

_SURELY_A_HISTORY = 0.5
"""People who apply twice seldom leave a row at the first stage beside one at a later stage. In a history all do."""


@dataclass(frozen=True)
class Progress:
    """A tally whose `DECISION` holds each application's `Place`, and the tally of the rows as they were read."""

    applications: Tally
    as_read: Tally


def progress_of(source: Source, columns: Columns, stages: Stages, layout: str | None) -> Progress:
    """Count the statuses. `columns` reads the status as a decision among several classes."""
    assert columns.decision is not None
    as_read = tally_of(source, columns)
    cells = as_read.cells
    places = stages.placed(columns.decision, cells.keys[DECISION], cells.sums["rows"])
    placed = replace(as_read, cells=cells.with_key(DECISION, places))
    if layout is None:
        _refuse_running_counts(placed, stages)
        _refuse_histories(source, placed, stages)
    if layout != "reached":
        return Progress(placed, as_read)
    if columns.id is not None:
        return Progress(_from_history(source, columns, stages), as_read)
    _refuse_several_statuses(as_read, stages)
    return Progress(_from_running_counts(placed, stages), as_read)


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
    for name in [columns.id] if columns.id else named_like_ids(source):
        if name is not columns.id and columns.spelled(name) in columns.named:
            continue
        rows = load_rows(source, replace(columns, id=name))
        application, stage, _ = _applications(rows, stages)
        furthest = np.zeros(application.max() + 1, dtype=np.intp)
        np.maximum.at(furthest, application, stage)
        has_earlier_row = np.bincount(application, stage < furthest[application]) > 0
        if has_earlier_row.sum() > _SURELY_A_HISTORY * np.count_nonzero(furthest):
            raise InputError(
                f'Most people who passed "{stages.names[0]}" have rows at several stages, going by "{name}". If there '
                f"is a row for each stage reached, give {flags('id', name)} {option('rows', 'reached')}. If each row "
                f"is a different application, give {option('rows', 'furthest')}."
            )


def _applications(rows: Rows, stages: Stages) -> tuple[Ints, Ints, Bools]:
    """Each row's application, which is one id in one stratum; its stage; and whether it is undecided."""
    cells = rows.cells
    cells = cells.with_key(DECISION, stages.placed("", cells.keys[DECISION], cells.sums["rows"]))
    person = cells.sums["person"].astype(np.intp)
    keys = [Factor(person, range(person.max() + 1)), *(cells.keys[name] for name in rows.columns.control)]
    return distinct(keys, len(cells))[0], stage_of(cells), is_undecided(cells)


def _from_history(source: Source, columns: Columns, stages: Stages) -> Tally:
    """Keep each application once, at its furthest stage. Stages that it skipped count as passed."""
    assert columns.id is not None and columns.decision is not None
    if columns.count is not None:
        raise InputError("With an id, each row of a history is one person's. Leave out count, or the id.")
    if columns.decision in columns.exclude:
        raise InputError(
            f"In a history, exclude would drop one row of an application and keep the others. Name such statuses as "
            f"undecided, as in {flags('undecided', columns.exclude[columns.decision][0])}."
        )
    rows = load_rows(source, columns)
    application, stage, undecided = _applications(rows, stages)
    size = int(application.max()) + 1
    furthest = np.zeros(size, dtype=np.intp)
    np.maximum.at(furthest, application, stage)
    left = (np.bincount(application, undecided) > 0) & (furthest < len(stages.names) - 1)
    person = np.zeros(size, dtype=np.intp)
    person[application] = rows.cells.sums["person"]
    table: dict[str, object] = {columns.id: person, columns.decision: 2 * furthest + left}
    for name in columns.keys:
        table[name] = _one_value_each(name, rows.cells.keys[name], application, size)
    plain = Columns.of(
        groups=columns.groups,
        control=columns.control,
        decision=columns.decision,
        id=columns.id,
        task="multiclass",
        missing={name: [] for name in (*columns.groups, columns.id)},
    )
    counted = tally_of(table, plain)
    codes = counted.cells.keys[DECISION]
    places = codes.recode([Place(int(code) // 2, int(code) % 2 == 1) for code in codes.levels])
    return replace(counted, cells=counted.cells.with_key(DECISION, places))


def _one_value_each(column: str, key: Factor, application: Ints, size: int) -> list[str | None]:
    """Each application's value of a column, which a history may fill in on only some of its rows."""
    known = key.flags(lambda level: level is not None)
    codes = np.full(size, len(key.levels))
    codes[application[known]] = key.codes[known]
    clashing = np.unique(application[known & (codes[application] != key.codes)])
    if len(clashing):
        raise InputError(
            f'{len(clashing):,} of the ids have more than one value of "{column}". Correct those rows, or name the '
            "column that tells people apart as the id."
        )
    return Factor(codes, [*key.levels, None]).tolist()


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
