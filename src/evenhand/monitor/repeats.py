"""What it means to be given a batch under a name that is taken."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from evenhand.assess.change.periods import counted_alike
from evenhand.data.cells import Cells
from evenhand.data.counts import Counts
from evenhand.data.dates import day_of
from evenhand.data.probabilities import PROBABILITY_SUM
from evenhand.data.source import Day, Source
from evenhand.data.tally import LABEL, Tally
from evenhand.data.values import fold
from evenhand.errors import option
from evenhand.monitor.store import Batch, BatchTally
from evenhand.stats.bounds import Floats

_SUMS_BEFORE_LABELS = ("w", "s", "prediction x", "ndcg", "discounted")
"""The fractional sums that late labels leave as they were."""
_ROUNDING = 1e-9
_DAY = "@day"
NO_COINCIDENCE = math.log(1e-6)
"""Equal counts are taken for the same people if other people would give them less often than this."""
UNLIKELY = math.log(1e-3)
"""The same, against everyone who is stored. A part meets those counts once, and other parts by the dozen."""


class Repeat(Enum):
    """How a new batch stands to the stored one of its name."""

    SAME = auto()
    """It adds nothing."""
    MORE_LABELS = auto()
    """It only adds labels to the same decisions."""
    MORE_ROWS = auto()
    """It has as many people of every sort, and more of some. So would a later export, or a larger set of others."""
    FEWER_ROWS = auto()
    """The same, the other way round."""
    OTHER_DATA = auto()
    OTHER_VERSION = auto()
    OTHER_LABELS = auto()
    OTHER_BINS = auto()


_REPLACE = option("replace", True)
CONFLICTS = {
    Repeat.OTHER_VERSION: (
        f"another version of the model. Give that version, or if these are other people, {option('part', 'NAME')}. "
        f"Only to discard the stored counts, use {_REPLACE}"
    ),
    Repeat.OTHER_LABELS: (
        "labels that are missing or different here. The store keeps counts and not rows, so give all the labels so "
        f"far together. Only to correct or discard the stored labels, use {_REPLACE}"
    ),
    Repeat.OTHER_BINS: (
        "the same decisions, counted with other `[monitor] bins`. Restore the policy's earlier bins, or count the "
        f"batch with the new ones by {_REPLACE}"
    ),
}
"""The repeats of the same people that are refused, each with what the store has and what to do."""


def repeat_of(old: Batch, new: Batch) -> Repeat:
    """Compare two batches of one name, by their counts."""
    shared = old.extras.keys() & new.extras.keys()
    alike = [name for name in shared if old.extras[name].columns.bins == new.extras[name].columns.bins]
    # Segments show a change that the groups' counts would hide.
    pairs = [(old.tally, new.tally), *((old.extras[name], new.extras[name]) for name in alike)]

    changes = []
    for before, after in pairs:
        change = _change_in_labels(before, after)
        if change is None:
            return _change_in_rows(pairs)
        changes.append(change)
    labelled = np.concatenate(changes)
    if not (labelled > 0).any():
        return Repeat.SAME
    if (labelled < 0).any():
        return Repeat.OTHER_LABELS
    return Repeat.MORE_LABELS if len(alike) == len(shared) else Repeat.OTHER_BINS


def log_chance_of_same_counts(tally: BatchTally) -> float:
    """The log of how often other people would give just these counts, with each cell a Poisson count at its mode."""
    return _log_chance(_unlabelled_counts(tally))


def _unlabelled_counts(tally: BatchTally) -> Floats:
    return tally.cells.rollup(name for name in tally.cells.keys if name != LABEL).sums["n"]


def _log_chance(counts: Floats) -> float:
    return float(-0.5 * np.log(2 * np.pi * counts[counts > 0]).sum())


def log_chance_of_near_counts(tallies: Sequence[BatchTally], extra: int) -> float:
    """The log of how often other people would give these counts with `extra` more people, or that many fewer.

    There are (extra + cells - 1) choose `extra` ways to share them out, and none is likelier than the mode of
    the difference of two Poisson counts, which has twice the variance of one. Near counts never tell more than the
    same counts do.
    """
    counts = np.concatenate([_unlabelled_counts(tally) for tally in tallies])
    cells = max(int((counts > 0).sum()), 1)
    log_ways = math.lgamma(extra + cells) - math.lgamma(extra + 1) - math.lgamma(cells)
    return max(_log_chance(2 * counts) + log_ways, _log_chance(counts))


def fingerprints_by_day(source: Source, time: str, columns: Sequence[str | None]) -> dict[str, str | None]:
    """For each day, a hash of its times and some columns, in any order. A day with too few rows gets that of all."""
    present = set(map(fold, source.columns))
    keys = {name: name for name in (time, *columns) if name and fold(name) in present}
    cells = source.aggregate({**keys, _DAY: Day(time)}, {})
    key = cells.keys[_DAY]
    days = [str(day_of(level, source.date_format, source.time_zone)) for level in key.levels]
    values = [[fold(cells.keys[name].levels[code]) for code in cells.keys[name].codes.tolist()] for name in keys]
    rows = list(zip(*values, cells.sums["rows"].tolist(), strict=True))
    by_day = defaultdict(list)
    for code, row in zip(key.codes.tolist(), rows, strict=True):
        by_day[days[code]].append(row)
    of_all = _fingerprint(rows)
    return {day: _fingerprint(own) or of_all for day, own in by_day.items()}


def _fingerprint(rows: Sequence[tuple[Any, ...]]) -> str | None:
    """Each row ends with how often it occurs. None if other people might give the same rows."""
    if _log_chance(np.array([row[-1] for row in rows])) >= NO_COINCIDENCE:
        return None
    return hashlib.sha256(json.dumps(sorted(rows)).encode()).hexdigest()


def _change_in_rows(pairs: Sequence[tuple[BatchTally, BatchTally]]) -> Repeat:
    """Whether one side of every pair could hold all of the other's people, and all of their labels."""
    changes = []
    for before, after in pairs:
        if not isinstance(before, Tally) or not isinstance(after, Tally):
            return Repeat.OTHER_DATA
        before, after = counted_alike([before, after])
        change = _difference(before, after)
        changes.append(change.rollup(name for name in change.keys if name != LABEL).sums["n"])
        changes.append(change.sums["n"][after.has_label(change)])
    people = np.concatenate(changes)
    if changes[0].sum() > 0 and (people >= 0).all():
        return Repeat.MORE_ROWS
    if changes[0].sum() < 0 and (people <= 0).all():
        return Repeat.FEWER_ROWS
    return Repeat.OTHER_DATA


def _change_in_labels(before: BatchTally, after: BatchTally) -> Floats | None:
    """The people that each labelled cell gained or lost, or None if more than the labels changed."""
    if not isinstance(before, Tally) or not isinstance(after, Tally):  # A recommender's log has no labels.
        return None if _moved(_difference(before, after), after) else np.zeros(0)

    before, after = counted_alike([before, after])
    change = _difference(before, after)
    if _moved(change.rollup(name for name in change.keys if name != LABEL), after):
        return None
    labelled: Floats = change.sums["n"][after.has_label(change)]
    # A regression's cells say only who has a label, so a changed label shows in the errors alone.
    if "error x" in change.sums and not labelled.any():
        rounding = _ROUNDING * after.cells.sums["absolute x"].sum()
        if np.abs(change.sums["error x"]).max() > rounding:
            return None
    return labelled


def _difference(before: Counts, after: Counts) -> Cells:
    """Each cell of `after`, less that of `before`."""
    negated = Cells(before.cells.keys, {name: -amounts for name, amounts in before.cells.sums.items()})
    return after.pool([after, replace(before, columns=after.columns, cells=negated)]).cells


def _moved(change: Cells, after: Counts) -> bool:
    """Whether a difference holds more than rounding, in the sums that labels do not touch."""
    if change.sums["n"].any():
        return True
    return any(
        np.abs(change.sums[name]).max() > _ROUNDING * np.abs(after.cells.sums[name]).sum()
        for name in change.sums
        if name in _SUMS_BEFORE_LABELS or name.startswith(PROBABILITY_SUM)
    )
