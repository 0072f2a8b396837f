"""Signs that a feed is broken, whatever the limits say: too few people, one decision for all, or lost decisions.

Each batch costs a few sums, and nothing here grows with the history. Batches are given by their place in it.
"""

import math
import statistics
from dataclasses import dataclass, field

from evenhand.data.account import COLUMN, WHY
from evenhand.data.cells import Cells
from evenhand.data.columns import Columns
from evenhand.data.dates import iso_period
from evenhand.data.tally import DECISION, Tally
from evenhand.data.values import fold
from evenhand.govern.measures.base import has_binary_decisions
from evenhand.monitor.freshness import RHYTHM_DAYS
from evenhand.monitor.overall_rate import OverallRate
from evenhand.monitor.store import Batch

_USUAL_BATCHES = 5
"""The usual volume is the median of this many earlier batches of the same kind."""
_LOW = 0.25
_LOW_IN_A_ROW = 4
"""A holiday has the volume of a weekend, and Christmas lasts for three days."""
_COLLAPSED = 0.1
_FEWEST_USUAL = 30
"""A batch that usually has fewer people can be nearly empty by chance."""
_FRIDAY = 4
_SURGE = 3
"""A batch is swollen at this many times the busiest usual one."""
_COPIED, _COPIED_SPREADS = 1.5, 3.5
"""If its counts share a factor, it need only be this many times its own usual, and this far beyond the usual spread."""
_FEWEST_DEPARTURES, _MOST_DEPARTURES = 3, 28
_MOST_SURGES = 3
_MAD_TO_SD = 1.48

_ROW_DAYS = 92

_SURELY_SEEN = 30
"""With this many of a decision expected, having none is no chance, even if the rate varies."""
_NEXT_TO_NONE = 0.02
"""A decision has all but gone below this share of its usual rate. That lets a few manual overrides by."""
_WITHOUT_HISTORY = 2000
"""The people who must share one decision, if the other has never been seen."""
_DECISION_MEMORY = 0.97

_MISSING_MEMORY = 0.8
_MISSING_GAP = 0.03
"""The gap between shares of missing decisions that must be sure."""
_MISSING_Z = 4.0


@dataclass(frozen=True)
class Collapse:
    """A batch with far fewer people than usual."""

    at: int
    batch: str
    n: int
    usual: int


@dataclass(frozen=True)
class Surge:
    """A batch with far more rows than usual."""

    at: int
    batch: str
    n: int
    usual: int
    copies: int
    """The factor that all its counts share."""


@dataclass
class Volume:
    """The people in each batch, against earlier batches of its kind: a day of the week, or a length of period."""

    usual: dict[str, list[int]] = field(default_factory=dict)
    """The latest sizes of each kind. Low ones stay out, so that a collapse never becomes the norm."""
    low_in_a_row: int = 0
    collapse: Collapse | None = None
    low: Collapse | None = None
    """The first of the low batches in a row, which may be too few or too mild for a collapse."""
    departures: list[float] = field(default_factory=list)
    """How far the latest batches were from their usual size, as absolute log ratios."""
    surges: list[Surge] = field(default_factory=list)

    def add(self, name: str, n: int, place: int, *, copies: int = 1) -> None:
        """Take the next batch. `copies` is the greatest factor that all its counts share."""
        period = iso_period(name)
        weekday = period[1].weekday() if period and period[0] == "day" else None
        kind = f"day {weekday}" if weekday is not None else (period[0] if period else "")
        usual = self._usual(kind, weekday)
        if usual >= _FEWEST_USUAL and n < _LOW * usual:
            self.low_in_a_row += 1
            low = Collapse(place, name, n, round(usual))
            self.low = self.low or low
            quietest = min(usual, *self._medians())
            if n < _COLLAPSED * quietest or self.low_in_a_row >= _LOW_IN_A_ROW:
                self.collapse = self.collapse or low
            return
        if usual >= _FEWEST_USUAL and kind in self.usual:
            if self._is_swollen(n, usual, copies):
                self.surges = [*self.surges, Surge(place, name, n, round(usual), copies)][-_MOST_SURGES:]
            self.departures = [*self.departures, abs(math.log(n / usual))][-_MOST_DEPARTURES:]
        self.usual[kind] = [*self.usual.get(kind, []), n][-_USUAL_BATCHES:]
        # A weekend that is as quiet as ever does not show that the weekdays are back.
        typical = statistics.median_high(self._medians()) if self.low_in_a_row else 0
        if weekday is None or n >= _LOW * typical:
            self.low_in_a_row = 0
            self.collapse = self.low = None

    def _is_swollen(self, n: int, usual: float, copies: int) -> bool:
        if n > _SURGE * max(self._medians()):
            return True
        if copies == 1 or len(self.departures) < _FEWEST_DEPARTURES:
            return False
        spread = _MAD_TO_SD * statistics.median(self.departures)
        return n > usual * max(_COPIED, math.exp(_COPIED_SPREADS * spread))

    def _medians(self) -> list[int]:
        return [statistics.median_low(sizes) for sizes in self.usual.values()]

    def _usual(self, kind: str, weekday: int | None) -> float:
        """Zero if it is not known. A first Monday to Thursday is held against the quietest day so far."""
        if sum(map(len, self.usual.values())) < 2:  # A first batch may be a whole back history.
            return 0
        if kind in self.usual:
            return statistics.median_low(self.usual[kind])
        if weekday is not None and weekday < _FRIDAY:
            return min((min(sizes) for other, sizes in self.usual.items() if other.startswith("day")), default=0)
        return 0


@dataclass(frozen=True)
class OneDecision:
    """A run of batches in which everyone, or all but a few, got the same decision."""

    at: int
    since: str
    positive: bool
    people: int
    exceptions: int
    usual_share: float | None
    """The share who got that decision before, if there was a before."""


@dataclass
class Decisions:
    """The mix of yes and no."""

    usual: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """The negative and the positive decisions outside a run, with older batches fading."""
    run: OneDecision | None = None
    """The run that lasts now, however short."""
    alarming: OneDecision | None = None
    """That run, as it stood when it became too long for chance."""

    def add(self, name: str, positives: int, n: int, place: int) -> None:
        """Take the next batch."""
        positive = 2 * positives > n
        exceptions = n - positives if positive else positives
        earlier = sum(self.usual)
        other_share = self.usual[not positive] / earlier if earlier else 0.0
        is_one_sided = exceptions <= _NEXT_TO_NONE * other_share * n
        if not is_one_sided or (self.run and self.run.positive != positive):
            if self.run and not self.alarming:  # It was chance, so those people belong to the usual mix.
                self.usual[self.run.positive] += self.run.people
            self.run = self.alarming = None
        if not is_one_sided:
            self.usual = [
                _DECISION_MEMORY * old + new for old, new in zip(self.usual, (n - positives, positives), strict=True)
            ]
            return

        run = self.run or OneDecision(place, name, positive, 0, 0, 1 - other_share if earlier else None)
        self.run = OneDecision(place, run.since, positive, run.people + n, run.exceptions + exceptions, run.usual_share)
        if other_share:
            # The other decision's count is taken low, so that a rare one that was seen a few times is not missed.
            seen = self.usual[not positive]
            is_sure = self.run.people * max(seen - math.sqrt(seen), seen / 10) / earlier >= _SURELY_SEEN
        else:
            is_sure = self.run.people >= _WITHOUT_HISTORY
        if is_sure:
            self.alarming = self.alarming or self.run


@dataclass(frozen=True)
class UnevenLoss:
    """A group that lacks a decision more often than everyone else."""

    at: int
    name: str
    share: float
    others_share: float


@dataclass
class MissingDecisions:
    """One attribute's people without a decision, since the first batch that had any. Keys are folded values."""

    people: dict[str, float] = field(default_factory=dict)
    """Everyone, with or without a decision, with older batches fading."""
    missing: dict[str, float] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    uneven: dict[str, UnevenLoss] = field(default_factory=dict)

    def add(self, decided: dict[str, float], missing: dict[str, float], place: int) -> None:
        """Take the next batch: its people with a decision and without one, by their group's name."""
        if self._is_mended(decided, missing):
            self.people, self.missing, self.uneven = {}, {}, {}
        self.people = {value: _MISSING_MEMORY * count for value, count in self.people.items()}
        self.missing = {value: _MISSING_MEMORY * count for value, count in self.missing.items()}
        for name, count in [*decided.items(), *missing.items()]:
            self.names.setdefault(fold(name), name)
            self.people[fold(name)] = self.people.get(fold(name), 0) + count
        for name, count in missing.items():
            self.missing[fold(name)] = self.missing.get(fold(name), 0) + count

        everyone, all_missing = sum(self.people.values()), sum(self.missing.values())
        for value, lost in self.missing.items():
            people = self.people[value]
            others, others_lost = everyone - people, all_missing - lost
            if people < 1 or others < 1:
                continue
            share, others_share = lost / people, others_lost / others
            gap = share - others_share
            if gap - _MISSING_Z * math.sqrt(_variance(lost, people) + _variance(others_lost, others)) > _MISSING_GAP:
                self.uneven.setdefault(value, UnevenLoss(place, self.names[value], share, others_share))
            elif gap < _MISSING_GAP:
                self.uneven.pop(value, None)

    def _is_mended(self, decided: dict[str, float], missing: dict[str, float]) -> bool:
        """Whether nobody lacks a decision, where many would have at the shares that raised the alerts."""
        if missing or not self.uneven:
            return False
        sizes = {fold(name): count for name, count in decided.items()}
        return all(sizes.get(value, 0) * loss.share >= _SURELY_SEEN for value, loss in self.uneven.items())


def _variance(hits: float, people: float) -> float:
    """The variance of a share. Two more hits and two more misses keep it above zero."""
    share = (hits + 2) / (people + 4)
    return share * (1 - share) / (people + 4)


@dataclass
class Vitals:
    """All of these, over the batches so far."""

    days: list[str] = field(default_factory=list)
    """The latest different days of batches, which give the feed's rhythm."""
    row_days: list[str] = field(default_factory=list)
    """The latest days with rows, where they are known and say more than `days` do."""
    volume: Volume = field(default_factory=Volume)
    decisions: Decisions = field(default_factory=Decisions)
    overall_rate: OverallRate = field(default_factory=OverallRate)
    missing: dict[str, MissingDecisions] = field(default_factory=dict)
    """For each attribute."""

    def add(self, batch: Batch, place: int) -> None:
        """Take the next batch."""
        tally = batch.tally
        n = tally.n
        if batch.day not in self.days:
            self.days = [*self.days, batch.day][-RHYTHM_DAYS:]
        if not batch.days:
            self.row_days = []
        elif self.row_days or batch.days != (batch.day,):
            self.row_days = [*self.row_days, *batch.days][-_ROW_DAYS:]
        copies = math.gcd(*tally.cells.sums["n"].astype(int).tolist())
        self.volume.add(batch.name, n, place, copies=copies)
        if not isinstance(tally, Tally):
            return
        if has_binary_decisions(tally.columns):
            positives = tally.cells.sums["n"] @ tally.cells.keys[DECISION].flags(bool)
            self.decisions.add(batch.name, int(positives), n, place)
            is_announced = self.decisions.alarming is not None
            self.overall_rate.add(batch.name, int(positives), n, place, is_announced=is_announced)
        undecided = without_decision(tally.account.left_out, tally.columns)
        if undecided is None and not self.missing:
            return
        for attribute in tally.columns.groups:
            record = self.missing.setdefault(attribute, MissingDecisions())
            record.add(_sizes(tally.cells, attribute), _sizes(undecided, attribute), place)


def deciding_columns(columns: Columns) -> set[str]:
    """The folded names of the decision, and of the score that may give it."""
    return {fold(name) for name in (columns.decision, columns.selected, columns.score) if name}


def without_decision(left_out: Cells | None, columns: Columns) -> Cells | None:
    """The people who were left out because their decision, or the score that gives it, is missing."""
    if left_out is None:
        return None
    deciding = deciding_columns(columns)
    is_missing = left_out.keys[WHY].flags(lambda why: why == "missing")
    lost = is_missing & left_out.keys[COLUMN].flags(lambda column: fold(column) in deciding)
    return left_out.where(lost) if lost.any() else None


def _sizes(cells: Cells | None, attribute: str) -> dict[str, float]:
    """The people of each known group that has any."""
    if cells is None or attribute not in cells.keys:
        return {}
    key = cells.keys[attribute]
    totals = key.totals(cells.sums["n"]).tolist()
    return {level: size for level, size in zip(key.levels, totals, strict=True) if size and fold(level)}
