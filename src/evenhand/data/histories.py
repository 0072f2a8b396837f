"""Refusing a history of statuses in the jobs that would count each of its rows as a decision."""

from collections.abc import Iterator

from evenhand.data.account import Account
from evenhand.data.cells import Factor, distinct
from evenhand.data.columns import Columns
from evenhand.data.repeats import Repeats, ids_among, names_an_application, repeat_early, repeats_of
from evenhand.data.row_order import MOVES, dates_among
from evenhand.data.source import Source
from evenhand.data.values import fold
from evenhand.errors import InputError, flags, option, plural

_UNCHECKED_JOBS = (None, "impact", "law144", "funnel", "apply", "ranking", "ranking audit")
"""These have a check of their own, or take each row by itself."""
_NEW_STATUS, _FEWEST_STEPS = 0.9, 10
"""The share and number of an id's further rows that must bring it a new status. People who apply again repeat some."""


def refuse_history(source: Source, columns: Columns, account: Account) -> None:
    """Refuse rows that repeat an application's id, or that take any id through the statuses of the decision."""
    if columns.job in _UNCHECKED_JOBS or columns.count or source.cut or "history" in source.checked:
        return
    meanings = account.values.get(columns.decision or "", {})
    has_statuses = not columns.task and len(meanings.get("positive", ())) + len(meanings.get("negative", ())) > 2
    if columns.id and (not has_statuses or columns.reading.totals == "keep"):
        return
    for name in _suspects(source, columns, has_statuses=has_statuses):
        repeats = repeats_of(source, columns, (name,))
        if repeats is None or not repeats.are_plain:
            continue
        has_steps = has_statuses and _moves_through_statuses(source, columns, repeats)
        if has_steps or (names_an_application(name) and not columns.id):
            raise _refusal(source, columns, repeats, has_steps=has_steps)
    source.checked.add("history")


def _suspects(source: Source, columns: Columns, *, has_statuses: bool) -> Iterator[str]:
    """The ids that are worth a pass. One table of yes-or-no decisions must show a repeat in its first rows."""
    if columns.id:
        yield columns.id
    for name in ids_among(source.columns):
        if columns.spelled(name) in columns.named:
            continue
        if has_statuses or (names_an_application(name) and (len(source.files()) > 1 or repeat_early(source, name))):
            yield name


def _moves_through_statuses(source: Source, columns: Columns, repeats: Repeats) -> bool:
    assert columns.decision is not None
    further_rows = len(repeats.person) - repeats.people
    return _changes(source, columns.decision, repeats) >= max(_NEW_STATUS * further_rows, _FEWEST_STEPS)


def _changes(source: Source, column: str, repeats: Repeats) -> int:
    """How many rows bring their id a further value of a column."""
    written = source.fetch([column])[0][column]
    values = written.recode([fold(level) for level in written.levels])
    keys = [Factor(repeats.person, range(repeats.people)), Factor(values.codes[repeats.known], values.levels)]
    return len(distinct(keys, len(repeats.person))[1]) - repeats.people


def _refusal(source: Source, columns: Columns, repeats: Repeats, *, has_steps: bool) -> InputError:
    name, rows = repeats.by[0], len(repeats.person)
    keep = f"{flags('latest_of', name)} {flags('latest_by', 'COLUMN')}, with the date of each row. If the files and "
    keep += f"their rows run oldest first, {option('latest_of', name)} is enough"
    dates = dates_among(source.columns)
    moving = [date for date in dates if _changes(source, date, repeats) >= MOVES * (rows - repeats.people)]
    if moving:
        in_python = f"latest_of={name!r}, latest_by={moving[0]!r}"
        keep = f"{flags('latest_of', name)} {flags('latest_by', moving[0])} (in Python, {in_python})"
    otherwise = [] if columns.id else [option("id", name)]
    if has_steps:
        otherwise.append(option("totals", "keep"))
    return InputError(
        f'"{name}" has {plural(repeats.people, "different value")} in {plural(rows, "row")}, so an application would '
        f"count once for each of its rows. If they are a history of statuses, keep the latest with {keep}. If each row "
        f"is a decision of its own, as for co-applicants or people who apply again, give {' and '.join(otherwise)}."
    )
