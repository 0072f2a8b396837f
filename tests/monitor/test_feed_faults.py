import numpy as np
import pandas as pd
import pytest
from simulations import feed_health as feeds
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor, monitor_overview
from evenhand.monitor.alerts import AlertEvent
from evenhand.monitor.chat import chat_text

RULES = POLICY.model_dump(exclude_defaults=True)
FINE = counted([1801, 580], [3000, 1000])


def day(number):
    return feeds.YEAR[60 + number]  # Day 0 is a Monday.


@pytest.fixture
def on(tmp_path):
    """The monitor on a numbered day."""
    return lambda number, rules=POLICY: Monitor(rules, tmp_path / "s.db", today=day(number))


def replay(monitor, tables, start=0, period="day", **more):
    """Add a table for each day. None is a day without one."""
    frames = [pd.DataFrame(table).assign(at=str(day(start + i))) for i, table in enumerate(tables) if table is not None]
    return monitor.add(pd.concat(frames), time="at", period=period, **more)


def kinds(status):
    return sorted(alert.kind for alert in status.alerts)


def notes(status):
    return " ".join(status.notes)


def test_a_row_far_in_the_future_is_refused(on):
    with pytest.raises(InputError, match=f"4 rows are dated in the future.*{day(200)}"):
        replay(on(30), [FINE] * 10 + [None] * 190 + [FINE])


def test_a_batch_named_for_the_future_does_not_hide_a_dead_feed(on):
    replay(on(10), [FINE] * 10)
    status = on(29).add(FINE, "2037-01-01")
    assert kinds(status) == ["feed_stopped"]
    assert "future when added: 2037-01-01" in notes(status)
    on(29).acknowledge(status.alerts[0].id)
    (row,) = monitor_overview(on(29).store.file, today=day(29)).models
    assert (row.verdict, row.freshness.age_days) == ("warning", 20)


def test_an_early_batch_is_no_sign_of_life_when_its_day_comes(on):
    replay(on(10), [FINE] * 10 + [None] * 10 + [FINE])
    assert kinds(on(21).status()) == ["feed_stopped"]


def test_a_history_that_is_all_ahead_is_as_fresh_as_its_arrival(on):
    assert replay(on(0), [FINE] * 14, start=100).verdict == "pass"
    assert kinds(on(10).status()) == ["feed_stopped"]


@pytest.mark.parametrize(("approved", "said"), [([150, 50], "5.0% of 4,000"), ([2880, 960], "4.0% of 4,000")])
def test_a_collapse_of_either_decision_raises_an_alert_that_recovers(on, approved, said):
    status = replay(on(15), [FINE] * 14 + [counted(approved, [3000, 1000])])
    assert (kinds(status), status.exit_status) == (["rate_collapse"], 3)
    assert said in status.alerts[0].text
    assert kinds(replay(on(16), [FINE], start=15)) == []


def test_a_rate_that_is_lower_every_weekend_is_no_collapse(on):
    replay(on(28), ([FINE] * 5 + [counted([750, 242], [3000, 1000])] * 2) * 4)
    assert on(28).report().past_alerts == []


def with_canary(women):
    return pd.concat(
        [pd.DataFrame(FINE).assign(v="v7"), pd.DataFrame(counted([120, women], [200, 100])).assign(v="v8")]
    )


def test_a_failing_canary_raises_an_alert_until_it_is_withdrawn(on):
    status = replay(on(8), [with_canary(36)] * 7, version_column="v")
    assert (kinds(status), status.exit_status, status.recent[0].verdict) == (["version_outside"], 3, "pass")
    assert "Version v8" in status.alerts[0].text
    assert monitor_overview(on(8).store.file, today=day(8)).exit_status == 3
    assert on(8).versions().exit_status == 3
    assert replay(on(8), [with_canary(36)], start=7, version_column="v").alerts == status.alerts
    assert kinds(replay(on(11), [FINE] * 3, start=8, version="v7")) == []


def test_a_sound_canary_raises_nothing(on):
    assert replay(on(7), [with_canary(58)] * 7, version_column="v").verdict == "pass"
    assert on(7).versions().exit_status == 0


def test_a_finding_on_versions_is_said_of_the_group_that_is_behind(on):
    worse_for_the_largest = pd.DataFrame(counted([84, 60], [200, 100])).assign(v="v8")
    replay(on(7), [pd.concat([pd.DataFrame(FINE).assign(v="v7"), worse_for_the_largest])] * 7, version_column="v")
    assert "is 0.70 times that for" in " ".join(str(on(7).versions()).split()).split("Each group")[0]


@pytest.mark.parametrize("period", ["day", "month"])
def test_each_gap_is_named_until_it_is_filled(on, period):
    status = replay(on(60), ([FINE] * 10 + [None] * 15) * 2 + [FINE] * 10, period=period)
    assert f"between {day(9)} and {day(25)}" in notes(status)
    assert f"between {day(34)} and {day(50)}" in notes(status)
    assert "no rows" not in notes(replay(on(60), [FINE] * 60, period=period))


@pytest.mark.parametrize("copies", [2, 4])
def test_a_day_that_was_written_several_times_is_named_until_it_is_replaced(on, copies):
    status = replay(on(22), [FINE] * 20 + [pd.concat([pd.DataFrame(FINE)] * copies), FINE])
    assert f"{day(20)} has {4000 * copies:,} rows, where about 4,000 are usual" in notes(status)
    assert "usual" not in notes(replay(on(22), [FINE], start=20, replace=True))


def hour(seed):
    rng = np.random.default_rng(seed)
    at = pd.Timestamp(day(14)) + pd.to_timedelta(rng.integers(0, 3600, 90), "s")
    return pd.DataFrame({"g": np.arange(90) % 2, "d": (np.arange(90) % 5 < 3).astype(int), "n": 1, "at": at})


def test_a_reordered_retry_is_refused_and_other_people_with_its_counts_are_not(on):
    on(15).add(hour(0), time="at", period="day", part="00h")
    with pytest.raises(InputError, match='"00h" has the very same times'):
        on(15).add(hour(0)[::-1], time="at", period="day", part="retry")
    assert on(15).add(hour(1), time="at", period="day", part="01h").latest.n == 180


def test_a_day_that_is_backfilled_in_parts_is_judged_once_they_stop(on):
    replay(on(14), [FINE] * 14)
    assert kinds(on(15).add(hour(0), time="at", period="day", part="00h")) == []
    (alert,) = on(16).status().alerts
    assert alert.kind == "low_volume"
    # At 690 rows it would open no alert, but it has not recovered.
    assert replay(on(16), [counted([270, 90], [450, 150])], start=14, part="01h").alerts == [alert]
    assert kinds(replay(on(16), [FINE], start=14, part="rest")) == []


def test_a_small_day_with_all_its_usual_parts_is_judged_at_once(on):
    replay(on(14), [FINE] * 14, part="east")
    assert kinds(replay(on(15), [counted([9, 3], [15, 5])], start=14, part="east")) == ["low_volume"]


def test_old_labels_are_no_pass_unless_they_keep_coming(on):
    rules = RULES | {"data": RULES["data"] | {"label": "y"}}
    rules["limit"] = [{"criterion": "equal_opportunity", "max_difference": 0.1}]

    def labelled_for(days):
        return [pd.DataFrame(FINE).assign(y=1.0 if number < days else np.nan) for number in range(60)]

    status = replay(on(60, rules), labelled_for(7))
    assert (status.recent[0].verdict, status.verdict) == ("pass", "inconclusive")
    assert f"The labels end with {day(6)}" in notes(status)
    assert replay(on(60, rules), labelled_for(8)).verdict == "pass"
    assert replay(on(100, rules), labelled_for(0)[:40], start=60).verdict == "inconclusive"


def test_a_group_that_is_all_denied_gets_urgent_advice_and_its_drift_names_the_limit(on):
    status = replay(on(16), [FINE] * 14 + [counted([1800, 0], [3000, 1000])] * 2)
    texts = {alert.kind: chat_text(AlertEvent(event="opened", model="m", alert=alert)) for alert in status.alerts}
    assert "points to a rule or a broken input" in texts["breach"]
    assert "also past the limit of 0.8" in texts["drift"]


def test_a_drift_inside_the_limit_is_not_called_past_it(on):
    (alert,) = replay(on(50), [FINE] * 25 + [counted([1800, 510], [3000, 1000])] * 25).alerts
    assert (alert.kind, alert.figure) == ("drift", None)


def test_a_pass_says_why_where_its_interval_crosses_the_limit(on):
    (reading,) = replay(on(3), [counted([600, 501], [1000, 1000])] * 3).recent
    assert (reading.verdict, reading.estimate.low < 0.8) == ("pass", True)
    assert "one-sided" in reading.text


def test_healthy_feeds_have_no_collapse_and_no_gap():
    rng = np.random.default_rng(0)
    assert [feeds.collapse_alarm(rng, 4000, 0.6, 0.5) for _ in range(10)] == [None] * 10
    assert [feeds.false_gaps(days) for days in feeds.FEEDS.values()] == [0, 0, 0]
