"""What whoever is on call is told: of lost days, old alerts, canaries and files that are cut elsewhere."""

import datetime
import io
import json
import urllib.request

import pandas as pd
import pytest
from simulations.alarm_batches import policy

from evenhand import InputError, Monitor, monitor_overview

FOUR_FIFTHS = {"criterion": "four_fifths"}


def days(numbers, ok=(1, 0, 1, 0), n=(300, 200, 290, 210), g="aabb"):
    return pd.concat(pd.DataFrame({"day": f"2027-01-{day:02}", "g": list(g), "ok": ok, "n": n}) for day in numbers)


def monitor_of(tmp_path, **data):
    return Monitor(policy(FOUR_FIFTHS, **data), tmp_path / "s.db", today=datetime.date(2027, 1, 12))


def add(monitor, *tables, **settings):
    return monitor.add(pd.concat(tables), time="day", period="day", **settings)


def words(result):
    return " ".join(str(result).split())


def test_days_without_decisions_raise_one_alert_until_they_are_mended(tmp_path):
    monitor = monitor_of(tmp_path, drop_missing=True)
    status = add(monitor, days(range(1, 5)), days(range(5, 11), ok=float("nan")))
    (alert,) = status.alerts
    assert (alert.kind, status.exit_status) == ("missing_decisions", 3)
    assert "6 periods from 2027-01-05 to 2027-01-10" in alert.text
    assert sum(loss.n for loss in status.reading.left_out) == 6000
    assert "No rows were left out" not in words(monitor.status())
    assert add(monitor, days([11])).alerts == [alert]
    assert not add(monitor, days(range(5, 11))).alerts


def test_days_that_the_policy_does_not_select_are_not_lost(tmp_path):
    monitor = monitor_of(tmp_path, where={"site": ["x"]})
    status = add(monitor, days(range(1, 5)).assign(site="x"), days(range(5, 11)).assign(site="y"))
    assert not status.alerts


def test_an_alert_on_unknown_groups_dates_its_share_and_gives_the_limit(tmp_path):
    unknown = [days([day], ok=[1], n=[size], g=["unknown"]) for day, size in ((2, 250), (3, 500))]
    (alert,) = add(monitor_of(tmp_path), days(range(1, 4)), *unknown).alerts
    assert "From 2027-01-02" in alert.text
    assert "20.0% in that batch, over the 5% that the policy allows" in alert.text


def with_canary(tmp_path):
    """The lower group is the larger, and a lesser alert comes first."""
    monitor = monitor_of(tmp_path)
    unknown = days([1], ok=[1], n=[3000], g=["unknown"])
    champion = pd.concat([days(range(1, 4), n=(3000, 2000, 3300, 2700)), unknown]).assign(v="1")
    canary = days(range(1, 4), n=(60, 40, 45, 105)).assign(v="2")
    later = [days([day], ok=[1], n=[3000], g=["unknown"]).assign(v="1") for day in (2, 3)]
    add(monitor, champion, canary, *later, version_column="v")
    return monitor


def test_a_canary_outside_its_limit_leads_a_lesser_alert(tmp_path):
    status = with_canary(tmp_path).status()
    assert [alert.kind for alert in status.alerts] == ["missing_groups", "version_outside"]
    for result in (status, monitor_overview(tmp_path / "s.db")):
        text = words(result)
        assert text.index("Version 2 is outside") < text.index("unknown for too many")


def test_a_canarys_ratio_runs_as_its_limit_does(tmp_path):
    (change,) = with_canary(tmp_path).versions().changes
    assert (change.group, change.against) == ({"g": "b"}, {"g": "a"})
    assert change.second.value == pytest.approx(0.5)
    assert change.difference.value == pytest.approx(0.5 - 0.55 / 0.6)


def test_files_cut_at_another_zones_midnight_are_told_so(tmp_path):
    monitor = monitor_of(tmp_path, time_zone="America/Chicago")

    def utc_day(day, scale):
        return pd.concat(
            days([day], n=[scale * hour, 5, 6, 7]).assign(day=f"2027-01-{day:02}T{hour:02}:00Z") for hour in (2, 12)
        )

    add(monitor, utc_day(5, 1))
    with pytest.raises(InputError, match=r"midnight in America/Chicago.*another zone's midnight"):
        add(monitor, utc_day(6, 2))
    assert add(monitor, utc_day(6, 2), part="06").added == {"2027-01-05": "added", "2027-01-06": "added"}


@pytest.mark.parametrize(("name", "text"), [("quiet.csv", "day,g,ok,n\n"), ("quiet.jsonl", "")])
def test_a_quiet_day_adds_nothing_and_does_not_keep_the_feed_alive(tmp_path, name, text):
    monitor = Monitor(policy(FOUR_FIFTHS), tmp_path / "s.db", today=datetime.date(2027, 1, 9))
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="Only a store that has batches"):
        monitor.add(tmp_path / name, time="day", period="day")
    add(monitor, days(range(1, 9)))
    status = monitor.add(tmp_path / name, time="day", period="day")
    assert (status.added, status.batches, status.exit_status) == ({}, 8, 0)
    assert "nothing was added" in words(status)
    later = monitor_of(tmp_path).add(tmp_path / name, time="day", period="day")
    assert [alert.kind for alert in later.alerts] == ["feed_stopped"]


def test_a_file_with_no_rows_and_other_columns_is_refused(tmp_path):
    monitor = monitor_of(tmp_path)
    add(monitor, days([1]))
    (tmp_path / "other.csv").write_text("x,y\n")
    with pytest.raises(InputError, match="column"):
        monitor.add(tmp_path / "other.csv", time="day", period="day")


def test_a_webhook_is_told_the_exit_status_that_an_alert_gives(tmp_path, monkeypatch):
    bodies = []

    def receive(_opener, request, timeout):
        bodies.append(json.loads(request.data))
        return io.BytesIO()

    monkeypatch.setattr(urllib.request.OpenerDirector, "open", receive)
    monitor = Monitor(policy(FOUR_FIFTHS), tmp_path / "s.db", webhook="http://mock.invalid")
    add(monitor, days([1], n=(600, 400, 200, 800)), days([1], ok=[1], n=[900], g=["unknown"]))
    assert {body["alert"]["kind"]: body["exit_status"] for body in bodies} == {"breach": 1, "missing_groups": 3}
