"""An alert's end, its dates and its way to a webhook, held against what was planted."""

import datetime
import io
import json
import re
import urllib.request

import numpy as np
import pandas as pd
import pytest
from simulations.alarm_batches import policy
from simulations.onsets import dated_alerts

from evenhand import InputError, Monitor

FOUR_FIFTHS = {"criterion": "four_fifths"}
START = datetime.date(2026, 1, 1)


def feed(rates, first=0, size=1000):
    """Days on which group b has these rates, and group a has 0.6."""
    rows = []
    for day, rate in enumerate(rates, first):
        for group, hits in (("a", round(0.6 * size)), ("b", round(rate * size))):
            at = str(START + datetime.timedelta(day))
            rows += [(at, group, 1, hits), (at, group, 0, size - hits)]
    return pd.DataFrame(rows, columns=["day", "g", "ok", "n"])


def add(monitor, table, period="day", **settings):
    return monitor.add(table, time="day", period=period, **settings)


@pytest.fixture
def sent(monkeypatch):
    bodies = []

    def receive(_opener, request, timeout):
        bodies.append(json.loads(request.data))
        return io.BytesIO()

    monkeypatch.setattr(urllib.request.OpenerDirector, "open", receive)
    return bodies


@pytest.fixture
def under(tmp_path, sent):
    def monitor(limit=FOUR_FIFTHS, tables=None, **settings):
        rules = policy(limit) | (tables or {})
        return Monitor(rules, tmp_path / "s.db", webhook="http://mock.invalid", today=START, **settings)

    return monitor


def events(sent):
    found = [(body["event"], body["alert"]["kind"]) for body in sent]
    sent.clear()
    return sorted(found)


@pytest.mark.parametrize("with_new_data", [False, True])
def test_a_renamed_limit_keeps_its_alerts_and_their_acknowledgements(under, sent, with_new_data):
    alerts = {alert.kind: alert.id for alert in add(under(), feed([0.6] * 10 + [0.3] * 5)).alerts}
    under().acknowledge(alerts["breach"], "known")
    sent.clear()
    renamed = under(FOUR_FIFTHS | {"name": "di"})
    status = add(renamed, feed([0.3], 15)) if with_new_data else renamed.status()
    (breach,) = status.acknowledged_alerts
    assert (breach.id, breach.limit, breach.counts) == (alerts["breach"], "di", True)
    assert [alert.id for alert in status.alerts] == [alerts["drift"]]
    assert not sent


def test_a_renamed_limit_keeps_a_versions_alert(under, sent):
    both = pd.concat([feed([0.6] * 3, size=9000).assign(v="1"), feed([0.2] * 3).assign(v="2")])
    (alert,) = add(under(), both, version_column="v").alerts
    assert under(FOUR_FIFTHS | {"name": "di"}).status().alerts == [alert]


@pytest.mark.parametrize("with_new_data", [False, True])
def test_a_looser_limit_closes_a_breach_and_does_not_call_it_recovered(under, sent, with_new_data):
    add(under(), feed([0.32] * 5))
    sent.clear()
    looser = under({"criterion": "demographic_parity", "min_ratio": 0.5})
    assert not (add(looser, feed([0.32], 5)) if with_new_data else looser.status()).alerts
    assert "closed because the policy changed" in sent[0]["text"]
    assert events(sent) == [("closed", "breach")]
    assert "because the policy changed" in looser.report().to_html()


def test_a_laxer_rule_for_the_feed_is_no_recovery_either(under, sent):
    unknown = feed([0.6] * 3).query("g == 'a'").assign(g="unknown")
    add(under(), pd.concat([feed([0.6] * 3), unknown]))
    under(tables={"gate": {"max_missing_share": 0.5}}).status()
    assert events(sent) == [("closed", "missing_groups"), ("opened", "missing_groups")]


def test_a_true_recovery_in_the_run_after_an_edit_is_called_one(under, sent):
    add(under(), feed([0.32] * 3))
    sent.clear()
    add(under(FOUR_FIFTHS | {"rationale": "the law"}), feed([0.6] * 10, 3))
    assert ("recovered", "breach") in events(sent)


def test_a_webhook_gets_each_warning_once_if_it_asks(under, sent):
    slightly_low = feed([0.44] * 6)
    status = add(under(), slightly_low)
    assert status.warnings
    assert not sent
    asking = under(webhook_warnings=True)
    asking.status()
    asking.status()
    (body,) = sent
    assert (body["event"], body["exit_status"]) == ("warning", 3)
    assert body["reading"]["estimate"]["value"] == pytest.approx(0.44 / 0.6)
    add(asking, feed([0.3] * 5, 6))
    assert (sent[-1]["event"], sent[-1]["exit_status"]) == ("warning_ended", 0)
    assert "still outside" in sent[-1]["text"]


def test_a_warning_withholds_a_small_group(under, sent):
    add(under(webhook_warnings=True, withhold_under=10_000), feed([0.44] * 6))
    assert "0.73" not in json.dumps(sent)
    assert sent[0]["reading"]["estimate"]["value"] is None


@pytest.mark.parametrize("settings", [{"webhook": ""}, {"webhook": " "}, {"webhook_warnings": True}])
def test_a_webhook_without_an_address_is_refused(tmp_path, settings):
    with pytest.raises(InputError, match="--webhook"):
        Monitor(policy(FOUR_FIFTHS), tmp_path / "s.db", **settings)


def test_the_chart_gives_each_alerts_own_id_and_date(under):
    add(under(), feed([0.6] * 150 + [0.2] * 4))
    report = under().report()
    assert len(report.series[-1].batches) == 2
    for alert in report.alerts:
        assert alert.batch == "2026-05-31"
        assert re.search(rf"<li><b>[^<]*{alert.id}[^<]*</b> [^<]*{alert.kind} alert \(2026-05-31\)", report.to_html())


def test_the_range_of_a_changes_start_holds_the_planted_day():
    found = np.array([one for seed in range(6) for one in dated_alerts(seed, people=150, ratio=0.6)])
    likeliest, earliest, latest = found.T
    assert len(found) >= 10
    assert np.mean((earliest <= 0) & (latest >= 0)) >= 0.9
    assert np.median(np.abs(likeliest)) <= 1
    assert np.median(latest - earliest) <= 7


def test_a_change_names_the_version_that_began_with_it(under):
    both = pd.concat([feed([0.6] * 10).assign(v="7"), feed([0.3] * 4, 10).assign(v="8")])
    for alert in add(under(), both, version_column="v").alerts:
        assert alert.text.endswith("probably since 2026-01-11. Version 8 began at 2026-01-11.")


def test_a_month_stands_for_its_days(under):
    add(under(), feed([0.6] * 31 + [0.5] * 35))
    assert under().explain("2026-01", "2026-02") == under().explain("2026-01-01..2026-01-31", "2026-02-01..2026-02-28")
    with pytest.raises(InputError, match="run from 2026-01-01 to 2026-03-07"):
        under().explain("2026-01", "2026-04")


def test_a_month_that_cuts_weeks_is_given_their_range(under):
    add(under(), feed([0.6] * 70), period="week")
    with pytest.raises(InputError, match=r"2026-W05\.\.2026-W09"):
        under().explain("2026-02", "2026-W10")
