"""A `Day` key in a lazy engine. `zones.py` says how timestamps with a zone are placed."""

import datetime
from typing import Any

import narwhals as nw

from evenhand.data.source import Source
from evenhand.data.values import EPOCH_TICKS, TIME_OF_DAY
from evenhand.data.zones import IN_UTC, MARK, QUARTERS_A_DAY, ZONED, merged_quarters, whole_times, zone_named

Frame = nw.LazyFrame[Any]


def with_days(frame: Frame, column: str, name: str, source: Source) -> Frame:
    """Add the `Day` key of a column of dates, timestamps or epoch times, under a name."""
    date_format, zone = source.date_format, source.time_zone
    if date_format in EPOCH_TICKS:
        ticks = nw.col(column).cast(nw.Float64)
        if date_format == "excel":
            return frame.with_columns(ticks.floor().alias(name))
        quarters = whole_times(ticks.floor(), EPOCH_TICKS[date_format] // QUARTERS_A_DAY, nw.Expr.floor)
        return frame.with_columns(merged_quarters(quarters, zone, nw.Expr.floor).alias(name))

    dtype = frame.collect_schema()[column]
    text = nw.col(column).cast(nw.String).str.strip_chars()
    date = text.str.slice(0, 10) if date_format is None else text.str.replace_all(TIME_OF_DAY, "")
    if dtype == nw.Date or (isinstance(dtype, nw.Datetime) and dtype.time_zone is None):
        return frame.with_columns(date.alias(name))

    frame = frame.with_columns(day_text=text, day_date=date).with_columns(
        day_zoned=nw.col("day_text").str.contains(ZONED)
    )
    quarter = nw.col("day_quarter").fill_null(0).cast(nw.Int64).cast(nw.String)
    marked = nw.concat_str([nw.col("day_date"), quarter], separator=MARK)
    key = nw.when(nw.col("day_zoned")).then(marked).otherwise(nw.col("day_date"))
    return _with_quarter(frame, zone).with_columns(key.alias(name))


def _with_quarter(frame: Frame, zone: str | None) -> Frame:
    """Add `day_quarter`, which is null where the date stands as written. Each step is a column, so it runs once."""
    text, clock, offset = nw.col("day_text"), nw.col("day_clock"), nw.col("day_offset")
    may_move = nw.col("day_zoned")
    if zone_named(zone) is datetime.UTC:
        may_move = may_move & ~text.str.contains(IN_UTC)
    frame = frame.with_columns(day_clock=nw.when(may_move).then(text).str.replace_all("^[^:]*[ Tt,]", ""))
    digits = clock.str.replace_all(r"^[0-9:.,]+ ?([AaPp][Mm])? ?([Zz]|UTC|GMT)?|:| ?\[.*| [A-Z]+$", "")
    frame = frame.with_columns(
        day_hour=clock.str.replace_all(":.*", "").cast(nw.Float64),
        day_minute=clock.str.replace_all("^[0-9]+:", "").str.slice(0, 2).cast(nw.Float64),
        day_offset=nw.concat_str([digits, nw.lit("00000")]),
    )
    hour = nw.col("day_hour")
    on_the_dial = nw.when(hour == 12).then(0).otherwise(hour)
    half_day = nw.when(clock.str.contains("^[0-9:.,]+ ?[Pp][Mm]")).then(12).otherwise(0)
    hours = nw.when(clock.str.contains("^[0-9:.,]+ ?[AaPp][Mm]")).then(on_the_dial + half_day)
    ahead = offset.str.slice(1, 2).cast(nw.Float64) * 60 + offset.str.slice(3, 2).cast(nw.Float64)
    sign = nw.when(offset.str.starts_with("-")).then(-1).otherwise(1)
    minutes = hours.otherwise(hour) * 60 + nw.col("day_minute") - sign * ahead
    frame = frame.with_columns(day_quarter=whole_times(minutes, 15, nw.Expr.floor))
    return frame.with_columns(day_quarter=merged_quarters(nw.col("day_quarter"), zone, nw.Expr.floor))
