"""Timestamps with a zone fall on the same days in every engine, and on every machine."""

import datetime
import zoneinfo
from collections import Counter

import duckdb
import ibis
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evenhand
from evenhand.data.columns import Columns
from evenhand.data.dates import days_of
from evenhand.data.source import Day
from evenhand.data.table import open_table

# Every 23 minutes across each of 2027's changes of the clocks in New York and in Santiago, which changes at midnight.
MOMENTS = [
    datetime.datetime(2027, month, day, tzinfo=datetime.UTC) + datetime.timedelta(minutes=23 * step)
    for month, day in [(3, 13), (4, 3), (9, 4), (11, 6)]
    for step in range(190)
]
WRITTEN = [moment.astimezone(zoneinfo.ZoneInfo("America/St_Johns")) for moment in MOMENTS]


def tables(folder):
    frame = pd.DataFrame({"at": pd.to_datetime(MOMENTS).tz_convert("Asia/Tokyo")})
    frame.to_parquet(folder / "typed.parquet")
    elsewhere = duckdb.connect()
    elsewhere.execute("SET TimeZone = 'Pacific/Auckland'")
    arrow = pa.table(frame)
    yield from [(frame, None), (arrow, None), (arrow.to_pandas(types_mapper=pd.ArrowDtype), None)]
    yield from [(pl.from_arrow(arrow), None), (pl.from_arrow(arrow).lazy(), None), (ibis.memtable(arrow), None)]
    yield from [(elsewhere.from_arrow(arrow), None), (folder / "typed.parquet", None), ({"at": WRITTEN}, None)]
    written = [
        ([moment.isoformat() for moment in WRITTEN], None),
        ([f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}" for moment in MOMENTS], None),
        ([f"{moment:%Y-%m-%dt%H:%M:%Sz}" for moment in MOMENTS], None),
        ([f"{moment:%m/%d/%Y %I:%M %p %z}" for moment in WRITTEN], "%m/%d/%Y %I:%M %p %z"),
        ([int(moment.timestamp()) for moment in MOMENTS], "epoch"),
        ([int(moment.timestamp()) * 1000 for moment in MOMENTS], "epoch_ms"),
    ]
    for number, (values, date_format) in enumerate(written):
        pd.DataFrame({"at": values, "other": 1}).to_csv(folder / f"{number}.csv", index=False)
        for table in ({"at": values}, pl.LazyFrame({"at": values}), folder / f"{number}.csv"):
            yield table, date_format


def rows_by_day(table, zone, date_format):
    source = open_table(table, Columns.of(time_zone=zone, date_format=date_format), ["at"])
    cells = source.aggregate({"at": Day("at")}, {})
    key = cells.keys["at"]
    found = Counter()
    for day, rows in zip(days_of(source, "at", key.levels), key.totals(cells.sums["rows"]), strict=True):
        found[day] += rows
    return found


@pytest.mark.parametrize("zone", [None, "America/New_York", "America/Santiago", "Asia/Kathmandu"])
def test_every_engine_gives_the_days_that_the_standard_library_does(tmp_path, zone):
    expected = Counter(moment.astimezone(zoneinfo.ZoneInfo(zone or "UTC")).date() for moment in MOMENTS)
    for table, date_format in tables(tmp_path):
        assert rows_by_day(table, zone, date_format) == expected, (type(table), date_format)


@pytest.mark.parametrize("engine", [dict, pl.LazyFrame, ibis.memtable])
def test_where_keeps_local_days_and_leaves_times_without_a_zone_as_written(engine):
    times = ["2027-01-02T03:00:00Z", "2027-01-02T06:00:00Z", "2027-01-01 01:00:00", "2027-01-02", "2027-01-01", None]
    data = engine({"at": times, "sex": list("ffmmmm"), "ok": [1, 0, 1, 0, 1, 0]})
    assert evenhand.tally(data, "sex", decision="ok", where={"at": "2027-01-01"}, time_zone="America/Lima").n == 3


@pytest.mark.parametrize("zone", ["New York", "localtime", "+02:00"])
def test_a_zone_that_is_unknown_or_the_machines_own_is_refused(zone):
    with pytest.raises(evenhand.InputError, match="America/New_York"):
        Columns.of(time_zone=zone)


@pytest.mark.xdist_group("spark")
def test_spark_gives_the_same_days_whatever_its_sessions_zone(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Pacific/Auckland")
    try:
        table = spark.createDataFrame([(moment,) for moment in MOMENTS], "at timestamp")
        found = rows_by_day(table, "America/Santiago", None)
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)
    assert found == Counter(moment.astimezone(zoneinfo.ZoneInfo("America/Santiago")).date() for moment in MOMENTS)
