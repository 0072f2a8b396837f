"""Periods in which no row has a decision. They make no batch, so the store lists them apart."""

from collections.abc import Collection, Mapping

import msgspec

from evenhand.data.cells import Cells
from evenhand.data.dates import iso_day, iso_period
from evenhand.errors import plural
from evenhand.govern.policy import Policy
from evenhand.monitor.conditions import PlainCondition
from evenhand.monitor.splitting import period_names
from evenhand.monitor.store import Batch, Store
from evenhand.monitor.vitals import without_decision
from evenhand.parts import changed
from evenhand.result import NOBODY_LEFT_OUT, DataReading

KEY = "undecided_periods"
"""That of its condition."""
_SETTING = "undecided"
_FEWEST_ROWS = 20
"""Fewer, as on a quiet day, get only a note."""


def rows_by_period(policy: Policy, unplaced: Mapping[str, Cells]) -> dict[str, int]:
    """The periods of a delivery whose rows were all left out, with those that were for lack of a decision."""
    return {
        name: round(float(lost.sums["rows"].sum()))
        for name, left_out in unplaced.items()
        if name and (lost := without_decision(left_out, policy.columns)) is not None
    }


def record(store: Store, periods: Mapping[str, int]) -> None:
    """Save the rows of some such periods."""
    if periods:
        store.set_setting(_SETTING, msgspec.json.encode({**periods_of(store), **periods}).decode())


def periods_of(store: Store) -> dict[str, int]:
    """The rows of each such period that still has no batch, in order."""
    try:
        saved = msgspec.json.decode(store.setting(_SETTING) or "{}", type=dict[str, int])
    except msgspec.DecodeError:
        return {}
    mended = counted_among(store, saved)
    return {name: saved[name] for name in sorted(saved) if name not in mended}


def counted_among(store: Store, periods: Collection[str]) -> set[str]:
    """Those of some periods that are a batch, or a day that a longer batch has people of."""
    names = set(store.batch_names()) if periods else set()
    counted = names.intersection(periods)
    for name in set(periods) - counted:
        period = iso_period(name)
        if period is not None and period[0] == "day":
            longer = map(store.batch, names.intersection(period_names(period[1]).values()))
            if any(batch and name in batch.days for batch in longer):
                counted.add(name)
    return counted


def conditions(periods: Mapping[str, int], first_recent: Batch) -> list[PlainCondition]:
    """That decisions are lost among the recent batches, or after them."""
    recent = {name: rows for name, rows in periods.items() if (day := iso_day(name)) and str(day) > first_recent.day}
    if sum(recent.values()) < _FEWEST_ROWS:
        return []
    return [PlainCondition(key=KEY, kind="missing_decisions", text=_sentence(recent))]


def notes(periods: Mapping[str, int]) -> list[str]:
    """All such periods, however old."""
    return [f"{_sentence(periods)} Add them again once they have their decisions."] if periods else []


def owning_up(reading: DataReading | None, periods: Mapping[str, int]) -> DataReading | None:
    """An account of some batches that does not say that nobody was left out, if whole periods were."""
    if reading is None or not periods:
        return reading
    own = f"None of these rows were left out, but {sum(periods.values()):,} of other periods were."
    return changed(reading, text=tuple(own if line == NOBODY_LEFT_OUT else line for line in reading.text))


def _sentence(periods: Mapping[str, int]) -> str:
    names = list(periods)
    when = names[0] if len(names) == 1 else f"{len(names):,} periods from {names[0]} to {names[-1]}"
    return f"No decision is recorded in {when}, so no figure covers the {plural(sum(periods.values()), 'row')} there."
