"""Every model of a store at a glance."""

import datetime
import shutil
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor, load_result, monitor_overview
from evenhand.monitor.alerts import AlertEvent
from evenhand.monitor.store_opening import open_store

RULES = POLICY.model_dump(exclude_defaults=True)
FINE, BROKEN, UNSURE = counted([1200, 300], [2000, 500]), counted([1200, 150], [2000, 500]), counted([12, 5], [20, 10])
TODAY = datetime.date.today()


def fed(model, store, batch, until=TODAY):
    """A model that got the same batch on each of eight days."""
    rules = RULES | {"model": {"name": model}}
    for back in range(7, -1, -1):
        day = until - datetime.timedelta(days=back)
        monitor = Monitor(rules, store, today=day)
        monitor.add(batch, day.isoformat())
    return monitor


def test_each_row_agrees_with_its_status_and_the_worst_is_first(any_store, cli, tmp_path):
    monitors = {
        "a fine": fed("a fine", any_store, FINE),
        "b unsure": fed("b unsure", any_store, UNSURE),
        "c dead": fed("c dead", any_store, FINE, TODAY - datetime.timedelta(days=30)),
        "<d> broken": fed("<d> broken", any_store, BROKEN),
    }
    overview = monitor_overview(any_store)
    assert [(row.model, row.verdict, row.exit_status) for row in overview.models] == [
        ("<d> broken", "breach", 1),
        ("c dead", "warning", 3),
        ("b unsure", "inconclusive", 0),
        ("a fine", "pass", 0),
    ]

    outputs = [word for kind in ("html", "json", "prometheus") for word in (f"--{kind}", tmp_path / kind)]
    done = cli("monitor", "overview", "--store", any_store, *outputs, "--xlsx", tmp_path / "o.xlsx")
    assert done.status == 1
    assert "stopped, 30 days" in done.out
    assert "&lt;d&gt; broken" in (tmp_path / "html").read_text()
    assert load_result(tmp_path / "json") == overview
    gauges = cli("monitor", "overview", "--store", any_store, "--prometheus", "-").out
    assert gauges == (tmp_path / "prometheus").read_text()
    families = {family.name: family.samples for family in text_string_to_metric_families(gauges)}
    verdicts = {
        one.labels["model"]: one.labels["verdict"] for one in families["evenhand_overview_verdict"] if one.value
    }
    assert verdicts == {row.model: row.verdict for row in overview.models}
    assert [one.labels["model"] for one in families["evenhand_overview_feed_stopped"] if one.value] == ["c dead"]

    for row in overview.models:
        status = Monitor(monitors[row.model].policy, any_store).status()
        assert (row.verdict, row.exit_status, row.freshness) == (status.verdict, status.exit_status, status.freshness)


def test_it_follows_acknowledgements_removals_and_waiting_events(any_store):
    monitor = Monitor(POLICY, any_store)
    monitor.add(FINE, "b1")
    for alert in monitor.add(BROKEN, "b2").alerts:
        assert alert.id in [one.id for one in monitor_overview(any_store).models[0].alerts]
        monitor.acknowledge(alert.id)
    (row,) = monitor_overview(any_store).models
    assert (row.verdict, row.alerts) == ("breach", ())
    assert "breach" in row.acknowledged

    monitor.remove("b2")
    assert monitor_overview(any_store).exit_status == 0
    with open_store(monitor.store) as store:
        store.add_event(AlertEvent(event="opened", model="simulated", alert=store.alert(1)))
    assert monitor_overview(any_store).exit_status == 3
    assert "1 event waits" in str(monitor_overview(any_store))


def test_an_acknowledged_silence_asks_for_no_more_attention(any_store):
    monitor = Monitor(fed("dead", any_store, FINE, TODAY - datetime.timedelta(days=30)).policy, any_store)
    monitor.acknowledge(monitor.status().alerts[0].id)
    overview = monitor_overview(any_store)
    assert overview.models[0].verdict == "warning"
    assert overview.exit_status == 0


def test_a_damaged_summary_is_never_green_and_hides_no_other_model(any_store):
    fed("fine", any_store, FINE)
    monitor = fed("damaged", any_store, FINE)
    with open_store(monitor.store) as store:
        store.set_setting("summary", "{")
    overview = monitor_overview(any_store)
    assert [(row.model, row.verdict) for row in overview.models] == [("damaged", None), ("fine", "pass")]
    assert overview.exit_status == 3
    assert "No summary is saved" in str(overview)
    assert monitor_overview(any_store, skip="damaged").exit_status == 0
    with pytest.raises(InputError, match='closest is "damaged"'):
        monitor_overview(any_store, skip="damage")
    monitor.status()
    assert monitor_overview(any_store).exit_status == 0


def test_it_reads_while_a_writer_is_at_work(any_store):
    monitor = Monitor(POLICY, any_store)
    monitor.add(BROKEN, "b1")
    with open_store(monitor.store) as store:
        store.set_setting("summary", "unfinished")
        assert monitor_overview(any_store).models[0].verdict == "breach"


def test_no_store_is_an_error_and_none_is_made(any_store):
    for _ in range(2):
        with pytest.raises(InputError, match="There is no store"):
            monitor_overview(any_store)


def test_format_1_is_shown_once_its_model_has_run_and_is_never_written_over(tmp_path):
    store = shutil.copy(Path(__file__).with_name("store_format_1.db"), tmp_path)
    with pytest.raises(InputError, match="monitor status"):
        monitor_overview(store)
    Monitor(POLICY, store).status()
    assert monitor_overview(store).models[0].batches == 2
    with pytest.raises(InputError, match="would be lost"):
        monitor_overview(store).to_prometheus(store)
