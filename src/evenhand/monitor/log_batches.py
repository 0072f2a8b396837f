"""A recommender's log as batches. Each period is counted by itself, as a user's lists count once in it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evenhand.data.account import COLUMN, WHY
from evenhand.data.columns import Columns
from evenhand.data.dates import zone_used
from evenhand.data.options import FileOptions
from evenhand.data.source import Day
from evenhand.data.table import open_table
from evenhand.data.values import fold
from evenhand.errors import InputError
from evenhand.govern.policy import Policy
from evenhand.monitor.pieces import Piece
from evenhand.monitor.splitting import Splitter
from evenhand.monitor.undated import days_or_none, undated_error
from evenhand.ranking.tallies import LogTally

if TYPE_CHECKING:
    from evenhand.ranking.logs import Log


def counted_whole(data: object, policy: Policy, reading: FileOptions) -> Piece:
    """A log as one piece, with a tally for each side."""
    sides = {str(side): tally for side, tally in policy.counted_log(data, reading).tallies.items()}
    return Piece(next(iter(sides.values())), sides)


def counted_by_period(
    data: object, policy: Policy, time: str, period: str | None, reading: FileOptions
) -> Iterator[tuple[str, Piece]]:
    """Each period's name and its piece, in order."""
    from evenhand.ranking.auditing import Counted

    ranking = policy.ranking
    assert ranking is not None
    options = Columns.of(**ranking.options() | {"missing": None}).with_reading(**reading)
    source = open_table(data, options, [ranking.user, ranking.item, ranking.score or ranking.rank, time])
    levels = source.aggregate({time: Day(time)}, {}).keys[time].levels
    dates, placeholders = days_or_none(source, time, levels)
    if None in dates:
        raise undated_error(source, time, placeholders, "some rows")
    splitter = Splitter(source, "", time, period, None)
    days: dict[str, set[str]] = {}
    for place in splitter.dated(levels):
        assert place.day is not None
        days.setdefault(place.batch, set()).add(place.day)

    # These days have passed any condition that the policy has on the time column.
    others = {column: values for column, values in ranking.where.items() if fold(column) != fold(time)}
    events = _event_log(data, policy, reading)
    for name in sorted(days):
        own = sorted(days[name])
        where = others | {time: own}
        if events is None:
            narrowed = policy.model_copy(update={"ranking": ranking.model_copy(update={"where": where})})
            log = narrowed.opened_log(data, reading)
        elif shown := events.during(Columns.of(where=where).where):
            log = shown
        else:
            continue
        sides = {str(side): _without_other_days(tally, time) for side, tally in Counted.of_log(log).tallies.items()}
        yield name, Piece(next(iter(sides.values())), sides, days=tuple(own), zone=zone_used(source, levels))


def _event_log(data: object, policy: Policy, reading: FileOptions) -> "Log | None":
    """The whole log, if a response in it may belong to an impression of another period."""
    if policy.ranking is None or not policy.ranking.request:
        return None
    try:
        log = policy.opened_log(data, reading)
        return log if log.can_trace_responses() else None
    except InputError:  # Each period may be sound by itself. One that is not gives its own refusal.
        return None


def _without_other_days(tally: LogTally, time: str) -> LogTally:
    """A tally that does not say that the rows of other periods were left out."""
    left_out = tally.account.left_out
    if left_out is None:
        return tally
    by_time = left_out.keys[COLUMN].flags(lambda column: fold(column) == fold(time))
    elsewhere = by_time & left_out.keys[WHY].flags(lambda why: why == "where")
    return replace(
        tally, account=replace(tally.account, left_out=None if elsewhere.all() else left_out.where(~elsewhere))
    )
