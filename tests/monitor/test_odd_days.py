"""What a daily job meets: days with nobody to count, a mended fault, and edits to the policy."""

import datetime
import tomllib

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError, Monitor

START = datetime.date(2026, 3, 2)
FINE = pd.DataFrame({"sex": list("ffmm"), "ok": [1, 0, 1, 0], "n": [600, 400, 600, 400]})
BLANK = FINE.assign(ok=np.nan, n=1).loc[[0, 2] * 15]


def policy(gate=None, **data):
    return {
        "format": 1,
        "model": {"name": "credit"},
        "limit": [{"criterion": "four_fifths"}],
        "data": {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"} | data,
        "gate": gate or {},
    }


def monitor(path, rules, days=10):
    return Monitor(rules, path, today=START + datetime.timedelta(days))


def add(to, tables, start=0, period="day", **more):
    dated = [table.assign(at=str(START + datetime.timedelta(start + i))) for i, table in enumerate(tables)]
    return to.add(pd.concat(dated), time="at", period=period, **more)


def said(status):
    return " ".join(str(status).split())


def test_after_a_mend_the_status_names_the_pair_that_holds_back_the_pass(tmp_path):
    def day(approved):
        counts = [approved, 200 - approved, 240, 160, 600, 400]
        return pd.DataFrame({"sex": list("ffxxmm"), "ok": [1, 0] * 3, "n": counts})

    status = add(monitor(tmp_path / "s.db", policy(), 28), [day(120)] * 13 + [day(55)] * 7 + [day(120)] * 8)
    (recent,) = status.recent
    assert recent.verdict == "inconclusive"
    assert recent.pair.group == {"sex": "f"}
    assert recent.pair.estimate.value == pytest.approx((21 * 120 + 7 * 55) / (28 * 120))
    assert recent.text.startswith("The favourable rate for f ")
    assert recent.loosest.group == {"sex": "f"}


def with_unknown(people):
    return pd.concat([FINE, pd.DataFrame({"sex": [None], "ok": [1], "n": [people]})])


def test_unknown_groups_stay_one_alert_while_they_are_over_the_limit(tmp_path):
    watching = monitor(tmp_path / "s.db", policy(), 4)
    add(watching, [with_unknown(people) for people in (800, 220, 800, 220)])
    report = watching.report()
    assert [(alert.kind, alert.batch) for alert in report.alerts] == [("missing_groups", str(START))]
    assert not report.past_alerts
    assert not add(watching, [with_unknown(20)], start=4).alerts


def test_unknown_groups_recover_once_surely_inside_the_limit_without_halving(tmp_path):
    watching = monitor(tmp_path / "s.db", policy(), 2)
    assert add(watching, [with_unknown(140).eval("n = 100 * n")]).alerts
    assert not add(watching, [with_unknown(90).eval("n = 100 * n")], start=1).alerts


@pytest.mark.parametrize("period", ["day", "week"])
@pytest.mark.parametrize("deciding", [{}, {"decision": None, "score": "ok", "threshold": 0.5}])
def test_a_day_with_no_decisions_raises_an_alert_until_it_gets_them(tmp_path, period, deciding):
    watching = monitor(tmp_path / "s.db", policy(drop_missing=True, **deciding), 4)
    add(watching, [FINE] * 3, period=period)
    status = add(watching, [BLANK], start=3, period=period)
    assert [alert.text for alert in status.alerts] == [
        "No decision is recorded in 2026-03-05, so no figure covers the 30 rows there."
    ]
    assert not add(watching, [FINE], start=3, period=period).alerts


def test_day_by_day_is_as_a_backfill(tmp_path):
    rules = policy(drop_missing=True, exclude={"sex": "test"})
    tables = [FINE, FINE, BLANK, FINE.assign(sex="test"), FINE]
    whole = add(monitor(tmp_path / "whole.db", rules, 5), tables)
    for number, table in enumerate(tables):
        daily = add(monitor(tmp_path / "daily.db", rules, number + 1), [table], start=number)
    assert [alert.text for alert in daily.alerts] == [alert.text for alert in whole.alerts] != []
    assert daily.recent == whole.recent


def test_a_named_batch_with_no_decisions_is_recorded_too(tmp_path):
    watching = monitor(tmp_path / "s.db", policy(drop_missing=True), 2)
    watching.add(FINE, "2026-03-02")
    assert "2026-03-03, so no figure covers the 30 rows" in watching.add(BLANK, "2026-03-03").alerts[0].text


def test_no_decisions_are_refused_where_the_loss_could_hide(tmp_path):
    watching = monitor(tmp_path / "s.db", policy(drop_missing=True))
    with pytest.raises(InputError, match="missing in every row"):
        add(watching, [BLANK])
    add(watching, [FINE])
    with pytest.raises(InputError, match="has decisions for 2026-03-02"):
        add(watching, [BLANK])
    with pytest.raises(InputError, match="missing in every row"):
        add(watching, [BLANK], replace=True)
    with pytest.raises(InputError, match="missing in every row"):
        add(monitor(tmp_path / "s.db", policy()), [BLANK], start=1)


def test_expected_groups_follow_same(tmp_path):
    rules = policy({"expected_groups": {"sex": ["f", "m"]}}, same={"sex": {"F": "women"}})
    assert evenhand.gate(FINE, rules).verdict == "pass"
    status = add(monitor(tmp_path / "s.db", rules, 4), [FINE[2:], FINE, FINE, FINE])
    assert not status.alerts
    assert status.verdict == "pass"


def test_a_gates_banner_gives_the_doubt_where_the_figure_is_inside():
    gate = evenhand.gate(FINE, policy({"expected_groups": {"sex": ["f", "m", "x"]}}))
    assert "Nobody has sex x, which the policy expects in expected_groups" in said(gate).partition("Next step")[0]


@pytest.mark.parametrize("cell", ["n/k", 'it\'s "off" (ask)', "$ ?"])
def test_advice_can_be_pasted_into_the_policy(tmp_path, cell):
    data = pd.DataFrame({"sex": list("ffmmm"), "pay": ["1", "5", "1", "5", cell], "n": 50})
    scored = {"decision": None, "score": "pay", "threshold": 3, "drop_missing": True}
    with pytest.raises(InputError) as refusal:
        monitor(tmp_path / "s.db", policy(**scored)).add(data, "2026-03")
    message = str(refusal.value)
    assert "--" not in message
    for name in ("missing", "exclude"):
        start = message.index(f"{name} = {{")
        advised = tomllib.loads(message[start : message.index("] }", start) + 3])
        assert monitor(tmp_path / f"{name}.db", policy(**scored, **advised)).add(data, "2026-03").latest.n == 200


USER = np.repeat(np.arange(200), 2)
LOG = pd.DataFrame({"user": USER, "item": [1, 2] * 200, "rank": [1, 2] * 200, "sex": np.where(USER % 2, "m", "f")})
LOG = LOG.assign(click=LOG["rank"] == USER % 3, bought=USER % 5 == 0, visit=USER, age=20 + USER % 40)
LATER = LOG.assign(user=USER + 200)


def feed(tmp_path, name="feed", **ranking):
    rules = {
        "format": 1,
        "model": {"name": name},
        "ranking": {"user_groups": ["sex", "age"], "bins": {"age": [40]}, "relevant": "click", "k": 2} | ranking,
        "limit": [{"criterion": "hit_rate", "max_difference": 0.05}],
    }
    return monitor(tmp_path / "feed.db", rules)


@pytest.mark.parametrize(
    "change",
    [{"k": 1}, {"k": None}, {"relevant": "bought"}, {"request": "visit"}, {"bins": {"age": [30]}}],
)
def test_a_log_that_is_counted_in_another_way_needs_a_new_store(tmp_path, change):
    feed(tmp_path).add(LOG, "2026-03-02")
    with pytest.raises(InputError, match=f"{next(iter(change))} was .* new store"):
        feed(tmp_path, **change).add(LATER, "2026-03-03")
    with pytest.raises(InputError, match="new store"):
        feed(tmp_path, **change).status()
    assert feed(tmp_path).status().batches == 1


def test_a_log_may_rename_a_column_or_a_group_but_not_undo_a_merge(tmp_path):
    feed(tmp_path).add(LOG, "2026-03-02")
    renamed = feed(tmp_path, rank="place", same={"sex": {"f": "women"}})
    assert renamed.add(LATER.rename(columns={"rank": "place"}), "2026-03-03").recent[0].n == 400
    with pytest.raises(InputError, match="same was"):
        feed(tmp_path).status()


def test_a_store_that_did_not_record_k_opens_and_records_it_with_its_next_batch(tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("evenhand.monitor.monitor.record_settings", lambda *_: None)
        feed(tmp_path).add(LOG, "2026-03-02")
    assert feed(tmp_path, k=1).status().batches == 1
    assert feed(tmp_path).add(LATER, "2026-03-03").batches == 2
    with pytest.raises(InputError, match="k was 2 and is now 1"):
        feed(tmp_path, k=1).status()


def test_histories_with_another_k_cannot_be_joined(tmp_path):
    feed(tmp_path).add(LOG, "2026-03-02")
    feed(tmp_path, "short", k=1).add(LATER, "2026-03-03")
    with pytest.raises(InputError, match="cannot be joined"):
        feed(tmp_path, "short").adopt("feed")
