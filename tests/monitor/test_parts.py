"""Data as pipelines deliver it. The truth is always a plain count of the rows that ought to be stored."""

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError, Monitor
from evenhand.monitor.store_opening import open_store

POLICY = {
    "format": 1,
    "model": {"name": "credit"},
    "data": {"groups": "sex", "decision": "ok", "label": "paid", "favorable": "positive", "drop_missing": True},
    "monitor": {"segments": ["channel"]},
    "limit": [{"criterion": "four_fifths"}],
}
WEEK = "2027-W01"
BY_WEEK = {"time": "at", "period": "week"}


def applications(size=14_000):
    """Two weeks from Monday 4 January."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(14 * 86_400, size=size))
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2027-01-04") + pd.to_timedelta(seconds, unit="s"),
            "sex": rng.choice(["f", "m"], size),
            "channel": rng.choice(["web", "branch"], size),
            "model": rng.choice(["champion", "canary"], size, p=[0.8, 0.2]),
            "ok": np.where(rng.random(size) < 0.01, np.nan, rng.random(size) < 0.6),
            "paid": rng.integers(2, size=size),
        }
    )


ROWS = applications()


def days(start, stop, labelled=False):
    """The rows between two times, in days from the first Monday."""
    elapsed = (ROWS["at"] - pd.Timestamp("2027-01-04")) / pd.Timedelta(days=1)
    rows = ROWS[(elapsed >= start) & (elapsed < stop)]
    return rows if labelled else rows.drop(columns="paid")


@pytest.fixture
def monitor(tmp_path):
    return Monitor(POLICY, tmp_path / "store.db")


def assert_holds(monitor, *frames):
    rows = pd.concat(frames)
    decided = rows.dropna(subset="ok")
    with open_store(monitor.store) as store:
        batches = list(store.batches())
    for tallies in ([one.tally for one in batches], [one.extras["channel"] for one in batches]):
        keys = [{"sex": one.cells.keys["sex"].tolist(), "ok": one.cells.keys["@decision"].tolist()} for one in tallies]
        cells = pd.concat(
            pd.DataFrame(key | {"n": one.cells.sums["n"]}) for key, one in zip(keys, tallies, strict=True)
        )
        assert cells.groupby(["sex", "ok"])["n"].sum().tolist() == decided.groupby(["sex", "ok"]).size().tolist()
    labelled = sum(one.tally.cells.sums["n"][one.tally.has_label()].sum() for one in batches)
    assert labelled == (decided["paid"].count() if "paid" in rows else 0)
    left_out = [one.tally.account.left_out for one in batches]
    assert sum(cells.sums["n"].sum() for cells in left_out if cells) == len(rows) - len(decided)


def test_tuesdays_file_is_added_to_its_week_once(monitor, tmp_path):
    for name, rows in {"monday": days(0, 1), "tuesday": days(1, 2)}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        assert monitor.add(tmp_path / f"{name}.csv", **BY_WEEK).added == {WEEK: "added"}
    for name in ("monday", "tuesday"):
        assert monitor.add(tmp_path / f"{name}.csv", **BY_WEEK).added == {WEEK: "unchanged"}
    with pytest.raises(InputError, match="same bytes"):
        monitor.add(tmp_path / "monday.csv", part="again", **BY_WEEK)
    assert_holds(monitor, days(0, 2))


def test_labels_for_one_day_leave_the_others_alone(monitor):
    monitor.add(days(0, 3), **BY_WEEK)
    assert monitor.add(days(0, 1, labelled=True), **BY_WEEK).added == {WEEK: "labels updated"}
    assert monitor.add(days(0, 4), **BY_WEEK).added == {WEEK: "added"}
    assert_holds(monitor, days(0, 1, labelled=True), days(1, 4))


@pytest.mark.parametrize("period", ["day", "week", "month"])
@pytest.mark.parametrize(
    "exports",
    [[(0, 1.3), (0, 2.3), (0, 8.6), (0, 2.3)], [(0, 3), (2, 5), (4, 8.6)], [(0, 3.5), (1.5, 5.5), (3.5, 8.6)]],
    ids=["month to date", "overlapping days", "a rolling window"],
)
def test_growing_and_overlapping_exports_count_everyone_once(monitor, exports, period):
    for start, stop in exports:
        monitor.add(days(start, stop), time="at", period=period)
    assert_holds(monitor, days(0, 8.6))


def test_more_people_of_a_stored_day_need_a_parts_name(monitor):
    monitor.add(days(0, 1.2), **BY_WEEK)
    with pytest.raises(InputError, match=r"on 2027-01-05.*--part NAME"):
        monitor.add(days(1.2, 3), **BY_WEEK)
    assert_holds(monitor, days(0, 1.2))
    assert monitor.add(days(1.2, 3), part="second", **BY_WEEK).added == {WEEK: "added"}
    assert monitor.add(days(1.2, 3), part="second", **BY_WEEK).added == {WEEK: "unchanged"}
    assert monitor.add(days(0, 1.2), **BY_WEEK).added == {WEEK: "unchanged"}
    with pytest.raises(InputError, match=r"same counts.*--part second"):
        monitor.add(days(2, 4), part="third", **BY_WEEK)
    assert_holds(monitor, days(0, 3))


def test_replacing_a_day_keeps_the_rest_of_its_week(monitor):
    monitor.add(days(0, 3), **BY_WEEK)
    corrected = days(1, 2).assign(ok=lambda rows: 1 - rows["ok"])
    assert monitor.add(corrected, replace=True, **BY_WEEK).added == {WEEK: "replaced"}
    assert_holds(monitor, days(0, 1), corrected, days(2, 3))
    monitor.remove(WEEK, part="2027-01-05")
    assert_holds(monitor, days(0, 1), days(2, 3))


def test_named_parts_are_replaced_and_removed_alone(monitor):
    monitor.add(days(0, 1), WEEK)
    monitor.add(days(1, 2), WEEK, part="east")
    monitor.add(days(2, 3), WEEK, part="west")
    with pytest.raises(InputError, match='part "east"'):
        monitor.add(days(3, 4), WEEK, part="east")
    monitor.add(days(3, 4), WEEK, part="east", replace=True)
    with pytest.raises(InputError, match=r'no part or day "wets".*west'):
        monitor.remove(WEEK, part="wets")
    monitor.remove(WEEK, part="west")
    assert_holds(monitor, days(0, 1), days(3, 4))


def test_a_part_is_not_added_again_after_the_whole_took_its_place(monitor):
    monitor.add(days(0, 1), WEEK, part="monday")
    monitor.add(days(1, 2), WEEK, part="tuesday")
    assert monitor.add(days(0, 2, labelled=True), WEEK).added == {WEEK: "labels updated"}
    assert monitor.add(days(1, 2), WEEK, part="tuesday").added == {WEEK: "unchanged"}
    with pytest.raises(InputError, match="cannot be changed alone"):
        monitor.add(days(1, 2), WEEK, part="tuesday", replace=True)
    assert_holds(monitor, days(0, 2, labelled=True))


def test_a_history_of_daily_files_gives_the_status_of_one_file(monitor, tmp_path):
    for day in [3, 0, 8, 1, 2, 7]:
        monitor.add(days(day, day + 1), **BY_WEEK)
    at_once = Monitor(POLICY, tmp_path / "other.db")
    at_once.add(pd.concat([days(0, 4), days(7, 9)]), **BY_WEEK)
    assert monitor.report().series == at_once.report().series


def test_the_policys_zone_decides_the_days_and_cannot_change_unseen(tmp_path):
    rows = days(0, 2).assign(at=lambda rows: rows["at"].dt.tz_localize("UTC"))
    in_new_york = POLICY | {"data": POLICY["data"] | {"time_zone": "America/New_York"}}
    status = Monitor(in_new_york, tmp_path / "store.db").add(rows, time="at", period="day")
    assert list(status.added) == ["2027-01-03", "2027-01-04", "2027-01-05"]
    assert status.latest.n == days(1 + 5 / 24, 2)["ok"].count()
    later = days(2, 3).assign(at=lambda rows: rows["at"].dt.tz_localize("UTC"))
    with pytest.raises(InputError, match='time_zone = "America/New_York"'):
        Monitor(POLICY, tmp_path / "store.db").add(later, time="at", period="day")


def test_a_column_of_versions_is_kept_through_labels(monitor):
    status = monitor.add(days(0, 2), version_column="model", **BY_WEEK)
    assert status.latest.version == "canary + champion"
    with pytest.raises(InputError, match="another version"):
        monitor.add(days(0, 2, labelled=True), **BY_WEEK)
    monitor.add(days(0, 2, labelled=True), version_column="model", **BY_WEEK)
    assert_holds(monitor, days(0, 2, labelled=True))


BY_DAY = {"time": "at", "period": "day"}


def thinned(start, stop, step):
    """Small days, whose counts alone could be a coincidence."""
    return days(start, stop).loc[lambda rows: rows.index % step == 0]


@pytest.mark.parametrize("period", ["day", "month"])
@pytest.mark.parametrize("first_part", [None, "east"])
def test_a_small_day_of_a_backfill_is_not_counted_again_as_a_part(monitor, period, first_part):
    monitor.add(thinned(0, 9, 25), time="at", period=period, part=first_part)
    for again in (thinned(8, 9, 25), thinned(8, 10, 25)):
        with pytest.raises(InputError, match="counted twice"):
            monitor.add(again, time="at", period=period, part="x")
    assert_holds(monitor, thinned(0, 9, 25))


def test_a_day_without_hours_is_known_by_its_counts(monitor):
    monitor.add(thinned(0, 9, 25).assign(at=lambda rows: rows["at"].dt.date), **BY_DAY)
    with pytest.raises(InputError, match="very same counts"):
        monitor.add(thinned(8, 9, 25), part="x", **BY_DAY)


def test_a_day_with_its_late_rows_is_no_new_part(monitor):
    monitor.add(days(0, 1)[:-3], **BY_DAY)
    with pytest.raises(InputError, match=r"a few late rows\. If it is everyone, use --replace"):
        monitor.add(days(0, 1), **BY_DAY)
    with pytest.raises(InputError, match="but for a few rows"):
        monitor.add(days(0, 1), part="late", **BY_DAY)
    status = monitor.add(days(0, 1), replace=True, **BY_DAY)
    before, after = days(0, 1)[:-3]["ok"].count(), days(0, 1)["ok"].count()
    assert f"({before:,} rows before, {after:,} now)" in str(status)


@pytest.mark.parametrize("period", ["day", "month"])
def test_late_rows_neither_replace_their_day_nor_vanish(monitor, period):
    late, stored = days(0, 1)[:2], days(0, 9)[2:]
    monitor.add(stored, time="at", period=period)
    with pytest.raises(InputError, match="repeats 2027-01-12 as stored, so it must not be added as a new part"):
        monitor.add(pd.concat([late, days(8, 10)]), time="at", period=period)
    with pytest.raises(InputError, match=r"would discard [\d,]+ stored rows for 2\."):
        monitor.add(pd.concat([late, days(9, 10)]), time="at", period=period, replace=True)
    monitor.add(late, time="at", period=period, part="late")
    assert_holds(monitor, days(0, 9))


def test_replacing_two_days_keeps_those_between(monitor):
    monitor.add(days(0, 5), **BY_WEEK)
    monitor.add(pd.concat([days(0, 0.8), days(4, 4.8)]), replace=True, **BY_WEEK)
    assert_holds(monitor, days(0, 0.8), days(1, 4.8))


def test_replacing_under_a_new_condition_drops_the_days_that_it_empties(monitor):
    rows = days(0, 3).assign(site="x")
    rows.loc[days(1, 2).index, "site"] = "y"
    rows.loc[days(0.05, 1).index, "site"] = "y"
    monitor.add(rows, **BY_WEEK)
    narrowed = Monitor(POLICY | {"data": POLICY["data"] | {"where": {"site": ["x"]}}}, monitor.store)
    assert narrowed.add(rows, replace=True, **BY_WEEK).latest.n == rows.query("site == 'x'")["ok"].count()


@pytest.mark.parametrize("no_date", [None, "1970-01-01", "1969-12-31 18:00", "1900-01-01"])
def test_rows_without_a_real_date_are_refused_or_left_out(monitor, tmp_path, no_date):
    rows = days(0, 2).dropna(subset="ok").copy()
    rows.loc[rows.index[:7], "at"] = pd.Timestamp(no_date)
    strict = Monitor(POLICY | {"data": POLICY["data"] | {"drop_missing": False}}, tmp_path / "strict.db")
    with pytest.raises(InputError, match=r"in 7 rows.*drop_missing"):
        strict.add(rows, **BY_DAY)
    status = monitor.add(rows, **BY_DAY)
    assert list(status.added) == ["2027-01-04", "2027-01-05"]
    assert sum(loss.n for loss in status.reading.left_out) == 7
    assert_holds(monitor, rows[7:])
    with pytest.raises(InputError, match="every row"):
        monitor.add(rows[:7].assign(at=pd.Timestamp(no_date and "1970-01-01")), **BY_DAY)


@pytest.mark.parametrize("dates", [["1970", "1980"], ["1970-01-01", "1980-01-01"], ["1970-01-01", "1970-02-01"]])
def test_a_history_may_truly_begin_in_1970(monitor, dates):
    rows = days(0, 1)
    assert monitor.add(rows.assign(at=np.resize(dates, len(rows))), time="at").batches == 2


def test_a_forgotten_period_does_not_turn_days_into_months(monitor):
    monitor.add(days(0, 2), **BY_DAY)
    february = days(2, 3).assign(at=pd.Timestamp("2027-02-01"))
    with pytest.raises(InputError, match="--period day"):
        monitor.add(february, time="at")
    assert monitor.add(february, time="at", period="month").added == {"2027-02": "added"}
    assert monitor.add(days(3, 4).assign(at=pd.Timestamp("2027-02-02")), time="at").added == {"2027-02": "added"}


@pytest.mark.parametrize("period", ["day", "week"])
@pytest.mark.parametrize("first_part", [None, "am"])
@pytest.mark.parametrize("late_rows", [0, 2])
def test_a_day_is_no_new_part_beside_its_halves(monitor, period, first_part, late_rows):
    day = thinned(0, 1, 5)
    morning, afternoon = day[:90], day[90 : len(day) - late_rows]
    monitor.add(morning, time="at", period=period, part=first_part)
    monitor.add(afternoon, time="at", period=period, part="pm")
    with pytest.raises(InputError, match=r'the sum of .* and the part "pm", so its people would be counted twice'):
        monitor.add(day, time="at", period=period, part="all")
    assert_holds(monitor, morning, afternoon)


def test_halves_that_follow_their_day_are_noticed_at_the_last(monitor):
    monitor.add(days(0, 1), **BY_DAY)
    monitor.add(days(0, 0.5), part="am", **BY_DAY)
    with pytest.raises(InputError, match='this and the part "am" add up to the very same counts'):
        monitor.add(days(0.5, 1), part="pm", **BY_DAY)
    monitor.add(days(0, 1), replace=True, **BY_DAY)
    assert_holds(monitor, days(0, 1))


def test_other_people_who_are_as_many_as_the_stored_parts_are_added(monitor):
    parts = {"a": days(0, 1)[:250], "b": days(0, 1)[250:500], "c": days(0, 1)[500:1000]}
    for name, rows in parts.items():
        monitor.add(rows, part=name, **BY_DAY)
    assert_holds(monitor, *parts.values())


def test_a_small_day_with_four_late_rows_is_no_new_part(monitor):
    def stops(counts):
        rows = pd.DataFrame({"sex": list("ffxmm"), "ok": [0, 1, 0, 0, 1], "channel": "web", "at": "2027-01-04"})
        return rows.loc[rows.index.repeat(counts)]

    monitor.add(stops([38, 3, 27, 43, 1]), **BY_DAY)
    with pytest.raises(InputError, match="but for a few rows"):
        monitor.add(stops([39, 4, 27, 45, 1]), part="late", **BY_DAY)


def test_replacing_names_the_day_and_the_parts_that_go(monitor):
    monitor.add(days(0, 1.5), **BY_WEEK)
    monitor.add(days(1.5, 2), part="pm", **BY_WEEK)
    assert monitor.add(days(1.5, 2), part="pm", replace=True, **BY_WEEK).replaced[0].discarded_parts is None
    status = monitor.add(days(1, 1.5), replace=True, **BY_WEEK)
    text = " ".join(str(status).split())
    assert f"Replaced: {WEEK} on 2027-01-05 (" in text
    assert f'the part "pm" of {WEEK} ({days(1.5, 2)["ok"].count()} rows)' in text


def test_late_rows_are_not_blamed_on_another_zones_midnight(monitor):
    rows = days(0, 2).assign(at=lambda rows: rows["at"].dt.tz_localize("UTC"))
    monitor.add(rows[: len(days(0, 1)) - 4], **BY_DAY)
    with pytest.raises(InputError, match="a few late rows") as refusal:
        monitor.add(rows, **BY_DAY)
    assert "midnight" not in str(refusal.value)
