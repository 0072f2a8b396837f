import datetime
import re

import numpy as np
import pandas as pd
import pytest
from simulations import feed_health as feeds
from simulations.gate_errors import POLICY, counted

from evenhand import Monitor, explain_change
from evenhand.monitor import delivery
from evenhand.monitor.alerts import AlertEvent
from evenhand.monitor.chat import chat_text
from evenhand.parts import changed

RULES = POLICY.model_dump(exclude_defaults=True)
FINE = counted([1800, 580], [3000, 1000])
BROKEN = counted([1800, 300], [3000, 1000])
MONDAY = datetime.date(2026, 3, 2)


def day(number):
    return MONDAY + datetime.timedelta(number)


@pytest.fixture
def on(tmp_path):
    """The monitor on a numbered day."""
    return lambda number, rules=POLICY, **more: Monitor(rules, tmp_path / "s.db", today=day(number), **more)


def replay(monitor, tables, start=0, period="day"):
    """Add a table for each day. None is a day without one."""
    frames = [pd.DataFrame(table).assign(at=str(day(start + i))) for i, table in enumerate(tables) if table]
    return monitor.add(pd.concat(frames), time="at", period=period)


def kinds(status):
    return sorted(alert.kind for alert in status.alerts)


def printed(result):
    return " ".join(str(result).split())


def gauge(status, name):
    return float(re.search(rf"^evenhand_{name}{{.*}} (\S+)$", status.to_prometheus(), re.M)[1])


def test_a_healthy_feed_passes(on):
    status = replay(on(14), [FINE] * 14)
    assert (status.verdict, status.exit_status) == ("pass", 0)
    assert status.recent[0].estimate.value == pytest.approx(0.58 / 0.6)


def test_everyone_denied_raises_an_alert_that_recovers(on):
    status = replay(on(24), [FINE] * 14 + [counted([0, 0], [3000, 1000])] * 10)
    (alert,) = [alert for alert in status.alerts if alert.kind == "one_decision"]
    assert alert.batch == str(day(14))
    assert "unfavourable, against 40.5% before" in alert.text
    assert status.exit_status == 3
    assert "one_decision" not in kinds(replay(on(25), [FINE], start=24))


def test_a_few_overrides_do_not_hide_one_decision(on):
    assert "one_decision" in kinds(replay(on(8), [FINE] * 7 + [counted([3, 1], [3000, 1000])]))


def test_no_batch_for_a_year_raises_an_alert_that_recovers(on):
    replay(on(14), [FINE] * 14)
    assert kinds(on(16).status()) == []
    status = on(379).status()
    assert (kinds(status), status.verdict, status.exit_status) == (["feed_stopped"], "warning", 3)
    assert kinds(replay(on(379), [FINE] * 14)) == ["feed_stopped"]  # The same file again is no sign of life.
    assert kinds(replay(on(380), [FINE], start=379)) == []


def test_a_weekday_feed_may_rest_over_easter(on):
    replay(on(32), (([FINE] * 5 + [None] * 2) * 5)[:32])  # It ends on the Thursday before.
    assert kinds(on(37).status()) == []
    assert kinds(on(41).status()) == ["feed_stopped"]


def test_an_old_history_is_called_old_and_stops_only_if_nothing_follows(on):
    status = replay(on(400), [FINE] * 14)
    assert (status.verdict, status.exit_status) == ("inconclusive", 0)
    assert "387 days ago" in printed(status)
    assert kinds(on(403).status()) == ["feed_stopped"]


def test_the_policy_can_set_the_longest_silence(on):
    rules = RULES | {"monitor": {"max_silence_days": 10}}
    replay(on(14, rules), [FINE] * 14)
    assert kinds(on(23, rules).status()) == []
    assert kinds(on(24, rules).status()) == ["feed_stopped"]


def test_a_collapse_in_volume_raises_an_alert_that_lasts_and_recovers(on):
    status = replay(on(114), [FINE] * 14 + [counted([9, 3], [15, 5])] * 100)
    assert kinds(status) == ["low_volume"]
    assert "2026-03-16 has 20 rows, where about 4,000 are usual" in status.alerts[0].text
    assert kinds(replay(on(115), [FINE], start=114)) == []


def test_quiet_weekends_are_no_collapse(on):
    replay(on(21), ([FINE] * 5 + [counted([9, 3], [15, 5])] * 2) * 3)
    report = on(21).report()
    assert report.alerts + report.past_alerts == []


def test_a_huge_first_batch_does_not_set_the_usual_volume(on):
    assert kinds(replay(on(40), [counted([180_000, 58_000], [300_000, 100_000])] + [FINE] * 39)) == []


def test_an_intended_change_stops_warning_once_it_is_acknowledged(on):
    status = replay(on(14), [FINE] * 7 + [counted([1800, 580, 590], [3000, 1000, 1000])] * 7)
    assert (kinds(status), status.verdict) == (["new_group"], "warning")
    assert on(14).acknowledge(status.alerts[0].id).verdict == "pass"


def test_a_period_is_not_small_while_it_fills(on):
    assert kinds(replay(on(22), [FINE] * 21 + [counted([90, 30], [150, 50])], period="week")) == []
    assert kinds(on(28).status()) == ["low_volume"]


def test_decisions_missing_unevenly_raise_an_alert_that_recovers(on):
    rules = RULES | {"data": RULES["data"] | {"drop_missing": True}}

    def lacking(first, second):
        return {"g": [0, 1] * 3, "d": [1, 1, 0, 0, None, None], "n": [1800, 580, 1200, 420, first, second]}

    assert kinds(replay(on(3, rules), [lacking(300, 100)] * 3)) == []
    status = replay(on(5, rules), [lacking(300, 500)] * 2, start=3)
    assert [(alert.kind, alert.values) for alert in status.alerts] == [("missing_decisions", ("1",))]
    assert kinds(replay(on(6, rules), [FINE], start=5)) == []


def test_lagging_labels_give_the_figure_of_the_labelled_days(on):
    rules = RULES | {
        "data": RULES["data"] | {"label": "y", "label_direction": "same"},
        "limit": [{"criterion": "equal_opportunity", "max_difference": 0.1}],
    }
    labelled = {"g": [0, 1] * 4, "d": [1, 1, 0, 0] * 2, "y": [1] * 4 + [0] * 4, "n": [400, 390, 100, 110] + [250] * 4}
    status = replay(on(40, rules), [labelled] * 15 + [labelled | {"y": [np.nan] * 8}] * 25)
    (recent,) = status.recent
    assert (recent.batches, recent.last, recent.n, recent.verdict) == (15, str(day(14)), 30_000, "pass")
    assert gauge(status, "recent_value") == pytest.approx(0.02)
    assert gauge(status, "limit_value") == pytest.approx(0.02)
    assert "There are no labels yet" not in printed(status)


def test_a_figure_that_is_surely_outside_warns_before_any_alarm(on):
    rules = RULES | {"monitor": {"false_alarm_rate": 1e-12}}
    status = replay(on(20, rules), [counted([1200, 228], [2000, 500])] * 20)
    assert (status.alerts, status.verdict, status.exit_status) == ([], "warning", 3)
    assert "Warning, outside the limit: Demographic parity by g (at least 0.80)" in printed(status)
    assert gauge(status, "warnings") == 1


def test_an_acknowledged_breach_does_not_come_back_as_a_warning(on):
    (alert,) = replay(on(10), [BROKEN] * 10).alerts
    status = on(10).acknowledge(alert.id)
    assert (status.verdict, status.exit_status) == ("breach", 0)


@pytest.mark.parametrize("seed", range(4))
def test_a_steady_breach_gives_the_pooled_ratio_and_advice_about_a_level(on, seed):
    selected = np.random.default_rng(seed).binomial([2000, 500], [0.6, 0.456], (140, 2))
    status = replay(on(140), [counted(row, [2000, 500]) for row in selected])
    (alert,) = status.alerts
    assert float(re.search(r"is (\S+) times", alert.figure)[1]) == pytest.approx(0.76, abs=0.03)
    assert "The level is outside the limit" in alert.advice
    assert "Do not change the model" not in printed(status)


def test_the_recent_exposure_of_creators_allows_for_variation(on, tmp_path):
    pd.DataFrame({"item": range(20), "kind": ["a", "b"] * 10}).to_csv(tmp_path / "items.csv", index=False)
    rules = {
        "format": 1,
        "model": {"name": "feed"},
        "ranking": {"items": str(tmp_path / "items.csv"), "item_groups": "kind"},
        "limit": [{"criterion": "exposure_ratio", "min_value": 0.5}],
    }
    rng = np.random.default_rng(0)
    for number, share in enumerate([0.3, 0.32, 0.4, 0.46, 0.48]):
        items = 2 * rng.integers(0, 10, 4000) + (rng.random(4000) < share)
        status = on(5, rules).add({"user": range(4000), "item": items, "rank": [1] * 4000}, str(day(number)))
    pooled, latest = status.recent[0].estimate, status.limits[0].estimate
    assert pooled.value == pytest.approx(0.784, abs=0.02)
    assert pooled.high - pooled.low > 3 * (latest.high - latest.low)


def test_a_small_first_day_makes_no_ordinary_group_new(on):
    three = counted([1800, 580, 120], [3000, 1000, 200])
    assert kinds(replay(on(3), [counted([9, 3], [15, 5]), three, three])) == []
    assert kinds(replay(on(4), [counted([1800, 580, 120, 2], [3000, 1000, 200, 3])], start=3)) == ["new_group"]


def test_a_drift_says_whose_rate_moved(on):
    rates = [[1800, 500]] * 20 + [[1800, 600]] * 20
    status = replay(on(40), [counted(row, [3000, 1000]) | {"g": list("mfmf")} for row in rates])
    assert status.alerts[0].text.startswith("The favourable rate for f has risen from 50.0% to 60.0%")


def test_a_segment_of_pure_noise_is_not_named():
    rng = np.random.default_rng(0)

    def period(rate):
        group = rng.integers(0, 2, 20_000)
        channel = rng.choice(["online", "branch"], 20_000)
        return {"g": group, "d": rng.random(20_000) < np.where(group, rate, 0.6), "channel": channel}

    explanation = explain_change(period(0.55), period(0.45), "g", decision="d", segments="channel")
    assert explanation.changes[0].beyond_noise
    assert not re.search("online|branch", explanation.to_markdown())


def test_a_breach_from_before_the_webhook_is_sent_once_and_so_is_its_recovery(on, monkeypatch):
    sent = []
    monkeypatch.setattr(delivery, "_post", lambda _address, _id, event: sent.append(event))
    hooked = on(30, webhook="http://127.0.0.1/never-called")
    replay(on(30), [BROKEN] * 5, start=25)
    hooked.status()
    hooked.status()
    assert [(event.event, event.alert.kind) for event in sent] == [("opened", "breach")]
    for part in ("simulated", "for g 1", "0.500 times that for g 0", "Next step: The level"):
        assert part in chat_text(sent[0])
    replay(on(60), [FINE] * 30, start=30)
    hooked.status()
    assert [event.event for event in sent if event.alert.kind == "breach"] == ["opened", "recovered"]


@pytest.mark.parametrize(
    "name", ["<!channel>", "@everyone", "[a](https://x.example)", "www.x.example", "10.0.0.1", "a\n*b*", "&lt;#C1&gt;"]
)
def test_names_stay_text_in_a_chat(on, name):
    alert = replay(on(5), [BROKEN | {"g": ["m", name] * 2}] * 5).alerts[0]
    text = chat_text(AlertEvent(event="opened", model=name, alert=changed(alert, batch=name)))
    assert not re.search(r"[<>@\[\]*#&]|://|\.example|\.0\.", text)
    assert len(text.splitlines()) == 4
    assert "0.500 times" in text


def test_healthy_feeds_raise_no_alert():
    rng = np.random.default_rng(1)
    assert [feeds.stops(days, rng)[0] for days in feeds.FEEDS.values()] == [0, 0, 0]
    for _ in range(5):
        assert feeds.volume_alarm(rng, 4000, 0.05) is None
        assert feeds.decision_alarm(rng, 200, 0.01) is None
        assert feeds.missing_alarm(rng, (200, 50), 0.05) is None


@pytest.mark.parametrize("design", [feeds.varying_days, feeds.returning_people])
def test_the_recent_interval_allows_for_variation_and_for_people_who_return(design):
    covers, fails, _ = feeds.recent_figures(design, 0.8, 50)
    assert covers >= 0.88
    assert fails <= 0.06


def test_the_recent_figure_shows_a_true_fall():
    assert feeds.recent_figures(feeds.varying_days, 0.76, 20)[1] >= 0.7
