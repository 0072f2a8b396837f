import datetime
import http.server
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.stats import binom
from simulations.gate_errors import POLICY, counted

from evenhand import InputError, Monitor
from evenhand.monitor import delivery
from evenhand.stats.sequential import Noise, rate_evidence

RULES = POLICY.model_dump(exclude_defaults=True)
FINE, BROKEN = counted([1200, 290], [2000, 500]), counted([1200, 150], [2000, 500])


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def kinds(status):
    return sorted(alert.kind for alert in status.alerts)


@pytest.mark.parametrize(("ratio", "allowed"), [(0.8, 0), (1, 0.1), (1.25, 0), (1, -0.1)])
@pytest.mark.parametrize("guess", [0.02, 0.5, 0.95])
def test_e_values_have_mean_at_most_one_everywhere_within_the_limit(ratio, allowed, guess):
    x, y = np.arange(13.0)[:, None], np.arange(6.0)[None]
    e = np.exp(
        rate_evidence(
            (x, np.full((1, 1), 12.0)), (y, np.full((1, 1), 5.0)), np.full((1, 1), guess), ratio, allowed, Noise()
        )
    )
    inside = [
        (p, q) for p in np.linspace(0, 1, 41) for q in (ratio * p - allowed, ratio * p - allowed + 0.1) if 0 <= q <= 1
    ]
    assert (
        0.99
        < max(np.einsum("xy,xyb->b", binom.pmf(x, 12, p) * binom.pmf(y, 5, q), e).max() for p, q in inside)
        <= 1 + 1e-9
    )


def test_an_alert_fires_once_is_explained_and_recovers(store):
    monitor = Monitor(POLICY, store)
    for day in range(1, 6):
        assert kinds(monitor.add(FINE, f"2027-01-0{day}", version="1")) == []
    opened = monitor.add(BROKEN, "2027-02-01", version="2")
    assert (kinds(opened), opened.exit_status) == (["breach", "drift"], 1)
    assert opened.alerts[0].explanation.changes[0].cause == "changed model"
    assert monitor.add(BROKEN, "2027-02-02").alerts == opened.alerts
    assert kinds(monitor.acknowledge(opened.alerts[0].id, "Rolling back.")) == ["drift"]
    assert kinds(monitor.add(BROKEN, "2027-02-03")) == ["drift"]
    assert [kinds(monitor.add(FINE, f"2027-03-0{day}")) for day in range(1, 5)][-1] == []
    assert "Rolling back." in monitor.report().to_html()
    assert "breach" in kinds(monitor.add(counted([1200, 20], [2000, 500]), "2027-04-01"))


def test_repeats_conflicts_and_order(store, tmp_path):
    monitor, batches = Monitor(POLICY, store), {"b9": FINE, "b10": FINE, "b11": BROKEN}
    for name in ("b11", "b9", "b10"):
        monitor.add(batches[name], name)
    before = store.read_bytes()
    assert monitor.add(FINE, "b9").added == {"b9": "unchanged"}
    with pytest.raises(InputError, match="--replace"):
        monitor.add(BROKEN, "b9")
    assert store.read_bytes() == before
    ordered = Monitor(POLICY, tmp_path / "ordered.db")
    for name, data in batches.items():
        ordered.add(data, name)
    assert (monitor.report().series, kinds(monitor.status())) == (
        ordered.report().series,
        kinds(ordered.status()),
    )
    assert kinds(monitor.add(FINE, "b11", replace=True)) == []
    with pytest.raises(InputError, match="year first"):
        monitor.add(FINE, "01/02/2027")


def test_late_labels(store, tmp_path):
    rules = RULES | {
        "data": {"groups": "g", "decision": "d", "label": "y", "favorable": "positive"},
        "limit": [{"criterion": "equal_opportunity", "max_difference": 0.05}],
    }
    monitor = Monitor(rules, store, today=datetime.date(2027, 5, 1))
    rows = pd.DataFrame({"id": range(4000), "g": ["a", "b"] * 2000, "d": [1, 1, 1, 0, 0, 0, 0, 1] * 500})
    labels = pd.DataFrame({"id": range(4000), "y": [1, 1, 1, 1, 0, 0, 0, 0] * 500})
    assert "no labels yet" in str(monitor.add(rows, "2027-01"))
    approved = monitor.add(rows, "2027-01", join=labels[rows.d == 1], on="id")
    assert "cannot be known" in approved.limits[0].text
    assert "true positive rate" in approved.notes[0]
    assert kinds(approved) == []
    assert [(row.age, row.labelled_share) for row in monitor.report().labelled] == [("90 to 179 days", 0.5)] * 2
    full = monitor.add(rows, "2027-01", join=labels, on="id")
    assert (full.added, full.limits[0].estimate.value, kinds(full)) == (
        {"2027-01": "labels updated"},
        0.5,
        ["breach"],
    )
    assert monitor.add(rows, "2027-01").limits == full.limits
    with pytest.raises(InputError, match="other data"):
        monitor.add(rows.assign(d=1), "2027-01", join=labels, on="id")


def test_groups_that_come_go_or_go_unknown_and_a_due_review(store):
    monitor = Monitor(POLICY, store)
    monitor.add(FINE, "b1")
    assert kinds(monitor.add(FINE | {"g": [0, 2] * 2}, "b2")) == ["new_group", "vanished_group"]
    assert kinds(
        monitor.add(counted([1200, 290, 290, 200], [2000, 500, 500, 400]) | {"g": [0, 1, 2, None] * 2}, "b3")
    ) == ["missing_groups", "new_group"]
    reviewed = RULES | {"model": {"name": "simulated", "files": ["model.bin"]}, "review": {"required": True}}
    assert "review_due" in kinds(Monitor(reviewed, store).status())


def test_limits_on_scores(store):
    rules = RULES | {
        "data": {"groups": "g", "score": "s", "label": "y", "favorable": "positive"},
        "limit": [{"criterion": "calibration", "max_difference": 0.03}],
    }
    monitor, rng, found = Monitor(rules, store), np.random.default_rng(0), []
    for batch, bias in enumerate([0] * 6 + [0.15] * 2):
        g, s = rng.integers(0, 2, 4000), rng.uniform(0.2, 0.8, 4000)
        found.append(kinds(monitor.add({"g": g, "s": s, "y": rng.random(4000) < s + bias * g}, f"b{batch}")))
    assert (found[5], found[-1]) == ([], ["breach", "drift"])


def history():
    frame = pd.concat(
        [pd.DataFrame(FINE).assign(at=f"2027-0{month}-{day} 09:30:00") for month in (1, 2, 4) for day in (10, 20)],
        ignore_index=True,
    )
    return frame.assign(at=pd.to_datetime(frame["at"]))


@pytest.mark.parametrize(
    "engine", ["pandas", "polars", "lazy", "csv", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
)
def test_a_history_is_split_in_its_own_engine(store, engine, request):
    data = history()
    if engine == "csv":
        data.to_csv(data := store.with_suffix(".csv"), index=False)
    elif engine == "spark":
        rows = [(int(g), int(d), int(n), at.to_pydatetime()) for g, d, n, at in data.itertuples(index=False)]
        data = request.getfixturevalue("spark").createDataFrame(rows, "g int, d int, n int, at timestamp")
    elif engine != "pandas":
        data = pl.from_pandas(data).lazy() if engine == "lazy" else pl.from_pandas(data)
    assert list(Monitor(POLICY, store).add(data, time="at").added) == ["2027-01", "2027-02", "2027-04"]
    assert [point.n for point in Monitor(POLICY, store).report().series] == [5000] * 3


def test_an_ambiguous_date_is_refused_with_its_line(store):
    history().assign(at="01/02/2027").to_csv(store.with_suffix(".csv"), index=False)
    with pytest.raises(InputError, match=r"01/02/2027.*line 2.*ambiguous"):
        Monitor(POLICY, store).add(store.with_suffix(".csv"), time="at")


WRITER = f"""
import os, resource, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from simulations.gate_errors import POLICY, counted
import evenhand
monitor = evenhand.Monitor(POLICY, sys.argv[1])
def write(names):
    for name in names:
        monitor.add(counted([1200, 290], [2000, 500]), f"b{{name}}")
        os.write(1, f"b{{name}}\\n".encode())
"""


def writer(store, code):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER + code, store], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def assert_whole(store, acknowledged):
    connection = sqlite3.connect(store)
    assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    names = {name for (name,) in connection.execute("SELECT name FROM batches")}
    connection.close()
    report = Monitor(POLICY, store).report()
    assert set(acknowledged) <= names
    assert (report.batches, sum(point.n for point in report.series)) == (len(names), 2500 * len(names))


def test_a_full_disk(store):
    # A limit on file size makes writes fail as a full disk does, and needs no privileges.
    code = (
        "write([0])\nsignal.signal(signal.SIGXFSZ, signal.SIG_IGN)\nresource.setrlimit(resource.RLIMIT_FSIZE, "
        "(50_000, 50_000))\nwrite(range(1, 500))"
    )
    out, err = writer(store, code).communicate()
    assert "Nothing was changed" in err
    assert_whole(store, out.split())
    assert Monitor(POLICY, store).add(FINE, "b500").batches == len(out.split()) + 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [(None, "not a store"), ("PRAGMA application_id = 0", "not a store"), ("PRAGMA user_version = 3", "newer")],
)
def test_other_files_are_refused_untouched(store, statement, message):
    Monitor(POLICY, store).add(FINE, "b1")
    if statement:
        sqlite3.connect(store, isolation_level=None).execute(statement).connection.close()
    else:
        store.write_text("group,decision\n")
    before = store.read_bytes()
    with pytest.raises(InputError, match=message):
        Monitor(POLICY, store).add(FINE, "b2")
    assert (store.read_bytes(), list(store.parent.iterdir())) == (before, [store])


def test_format_1_keeps_opening(store):
    shutil.copy(Path(__file__).with_name("store_format_1.db"), store)
    report = Monitor(POLICY, store, today=datetime.date(2027, 3, 1)).report()
    assert (report.batches, kinds(report), report.past_alerts[0].acknowledged.note) == (
        2,
        ["drift"],
        "Seen.",
    )
    assert [alert.id for alert in report.acknowledged_alerts + report.alerts] == [1, 2]
    assert report.alerts[0].explanation.changes[0].cause == "changed model"
    assert "Seen." in report.to_html()


def test_the_webhook_is_tried_again(store, monkeypatch):
    received, answers = [], ["hang", 500, 302, 200, 200]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body, answer = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), answers.pop(0)
            if answer == "hang":
                return time.sleep(1.5)
            if answer == 200:
                received.append(body)
            self.send_response(answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    monkeypatch.setattr(delivery, "TIMEOUT", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monitor = Monitor(POLICY, store, webhook=f"http://127.0.0.1:{server.server_port}/secret")
        runs = [monitor.add(BROKEN, "b1"), *(monitor.status() for _ in range(4))]
        server.shutdown()
    assert [run.undelivered for run in runs] == [1, 1, 1, 0, 0]
    assert [(event["event"], event["alert"]["kind"]) for event in received] == [("opened", "breach")]
    assert b"secret" not in store.read_bytes() + runs[0].to_json().encode()


def test_the_command_line_and_prometheus(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(
        'format = 1\n[model]\nname = \'a "b"\'\n[data]\ngroups = "g"\ndecision = "d"\ncount = "n"\nfavorable = '
        '"positive"\n[[limit]]\ncriterion = "four_fifths"'
    )
    where = ["--policy", "p.toml", "--store", "s.db"]
    for name, data, status in (("b1", FINE, 0), ("b2", BROKEN, 1)):
        pd.DataFrame(data).to_csv("t.csv", index=False)
        assert cli("monitor", "add", "t.csv", "--batch", name, *where, "--prometheus", "m.prom").status == status
    samples = {
        (s.name, s.labels["model"], s.labels.get("kind")): s.value
        for f in text_string_to_metric_families(Path("m.prom").read_text())
        for s in f.samples
    }
    assert (
        samples["evenhand_limit_value", 'a "b"', "min_ratio"],
        samples["evenhand_open_alerts", 'a "b"', "breach"],
    ) == (0.5, 1)
    assert cli("monitor", "acknowledge", 1, *where).status == 3
    assert cli("monitor", "report", *where, "--html", "s.db").status == 2
    assert "more than noise" in " ".join(cli("explain", "b1", "b2", *where).out.split())


def test_small_weighted_batches_raise_no_false_alarm_and_a_true_one(tmp_path):
    rules, rng = (
        RULES | {"data": {"groups": "g", "decision": "d", "weight": "w", "favorable": "positive"}},
        np.random.default_rng(0),
    )

    def run(name, rates):
        g = np.tile(np.repeat([0, 1], [300, 30]), 120)
        d = rng.random(len(g)) < np.array(rates)[g]
        data = {
            "g": g,
            "d": d,
            "w": rng.lognormal(0, 0.5, len(g)) * np.where(d, 10, 1),
            "year": 2000 + np.arange(len(g)) // 330,
        }
        return kinds(Monitor(rules, tmp_path / name).add(data, time="year"))

    assert [run(f"{i}.db", [0.05, 0.05]) for i in range(4)] == [[]] * 4
    assert run("low.db", [0.3, 0.03]) == ["breach"]


def test_a_second_group_gets_an_alert_of_its_own(store):
    monitor = Monitor(POLICY, store)
    monitor.acknowledge(monitor.add(counted([1200, 600, 1200], 2000), "b1").alerts[0].id)
    status = monitor.add(counted([1200, 600, 300], 2000), "b2")
    assert ([a.group for a in status.alerts if a.kind == "breach"], status.exit_status) == ([{"g": "2"}], 1)


def test_a_partial_return_is_no_recovery_and_a_watched_limit_does_not_bind(store):
    limits = [
        {"criterion": "demographic_parity", "min_ratio": 0.1},
        {"criterion": "demographic_parity", "min_ratio": 0.95, "binding": False},
    ]
    monitor = Monitor(RULES | {"limit": limits}, store)
    for i, ratio in enumerate(np.repeat([1, 0.7, 0.4, 0.46], 4)):
        status = monitor.add(counted([30_000, round(30_000 * ratio)], 50_000), f"b{i}")
    assert {"drift", "breach"} <= set(kinds(status))
    assert status.exit_status == 3


def test_regression_batches_take_late_labels_and_no_other_change(store):
    data = {"groups": "g", "score": "s", "label": "y", "task": "regression", "favorable": "positive"}
    monitor = Monitor(RULES | {"data": data, "limit": [{"criterion": "mean_error", "max_difference": 1}]}, store)
    rows = {"g": list("aabb"), "s": [1, 2, 3, 4], "y": [1, None, 3, None]}
    monitor.add(rows, "b1")
    assert monitor.add(rows | {"y": [1, 2, 3, 5]}, "b1").added == {"b1": "labels updated"}
    for change in ({"y": [1, 2, 3, 9]}, {"s": [1, 2, 3, 50]}):
        with pytest.raises(InputError, match="other data"):
            monitor.add(rows | change, "b1")


def test_a_policy_that_reads_the_history_the_other_way_is_refused(store):
    Monitor(POLICY, store).add(FINE, "b1")
    with pytest.raises(InputError, match="new store"):
        Monitor(RULES | {"data": RULES["data"] | {"favorable": "negative"}}, store).status()


def test_overlapping_periods_are_refused_and_a_batch_can_be_removed(store):
    monitor = Monitor(POLICY, store)
    monitor.add(history(), time="at", period="week")
    with pytest.raises(InputError, match=r"2027-01.*2027-W01.*twice.*--period week"):
        monitor.add(history(), time="at")
    for name in ("2027", "2027-Q2", "2027-01-10"):
        with pytest.raises(InputError, match="twice"):
            monitor.add(FINE, name)
    monitor.add(FINE, "2027-01-11")
    assert "breach" in kinds(monitor.add(BROKEN, "2027-05"))
    assert (kinds(monitor.remove("2027-05")), monitor.report().batches) == ([], 7)
    with pytest.raises(InputError, match="no batch"):
        monitor.remove("2027-05")


def test_an_acknowledged_breach_stays_in_sight(store):
    monitor = Monitor(POLICY, store)
    status = monitor.acknowledge(monitor.add(BROKEN, "b1").alerts[0].id, "Rolling back.")
    text = " ".join(str(status).split())
    assert "still in breach" in text
    assert "Rolling back." in text
    assert "No alert" not in text
    assert re.search(r'acknowledged_alerts{kind="breach".*} 1.0', status.to_prometheus())
    assert [monitor.add(counted([1200, 300], [2000, 500]), f"b{i}") for i in range(2, 6)][-1].acknowledged_alerts == []


LABELLED = RULES | {
    "data": {"groups": "g", "decision": "d", "label": "y", "label_direction": "same", "favorable": "positive"},
    "limit": [{"criterion": "equal_opportunity", "max_difference": 0.05}],
}


def applicants():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, [2, 2, 2, 3], (8000, 4)), columns=["g", "d", "y", "x"])
    return rows.assign(id=rows.index)


def test_refused_labels_get_the_real_cause(store):
    first, second = (Monitor(LABELLED | {"monitor": {"features": ["x"], "bins": {"x": [e]}}}, store) for e in (1, 2))
    rows, labels = applicants().drop(columns="y"), applicants()[["id", "y"]]
    assert "no labels yet" in first.add(rows, "b1").limits[0].text
    with pytest.raises(InputError, match=r"other `.monitor. bins`"):
        second.add(rows, "b1", join=labels, on="id")
    first.add(rows, "b1", join=labels[:4000], on="id")
    with pytest.raises(InputError, match="all the labels so far"):
        first.add(rows, "b1", join=labels[4000:], on="id")
    second.add(rows, "b2")
    assert second.explain("b1", "b2").notes == (
        '"x" is left out, as some of these batches were counted without it or with other bins.',
    )


def test_an_alert_is_explained_in_its_own_rate(store):
    monitor, rows = Monitor(LABELLED | {"monitor": {"segments": ["x"]}}, store), applicants()
    monitor.add(rows, "b1")
    rows.loc[(rows.g == 0) & (rows.y == 1) & (rows.x == 2), "d"] = 0
    status = monitor.add(rows, "b2")
    change, rates = status.alerts[0].explanation.changes[0], rows[rows.y == 1].groupby("g").d.mean()
    assert (change.metric, change.after.value) == ("true_positive_rate", pytest.approx(rates[0] / rates[1]))
    assert change.causes.true_positive_rate.value == pytest.approx(change.change.value)
    assert "Most of the change is where x is 2." in " ".join(str(status).split())


def test_a_rate_among_the_selected_is_not_split_by_features(store):
    limit = {"criterion": "positive_predictive_value", "max_difference": 0.05}
    monitor, rows = Monitor(LABELLED | {"limit": [limit], "monitor": {"features": ["x"]}}, store), applicants()
    rows["y"] |= rows.x == 2
    monitor.add(rows, "b1")
    rows.loc[(rows.g == 0) & (rows.x == 2), "d"] = 0
    change = monitor.add(rows, "b2").alerts[0].explanation.changes[0]
    assert (change.features, change.cause) == ((), "error rates moved")


@pytest.mark.parametrize(("kind", "above"), [("min_ratio", False), ("max_difference", True)])
def test_the_side_that_breaks_a_limit_is_shaded(store, kind, above):
    monitor = Monitor(RULES | {"limit": [{"criterion": "demographic_parity", kind: 0.5}]}, store)
    monitor.add(FINE, "b1")
    shade = monitor.report().plot().axes[0].patches[0]
    assert (shade.get_patch_transform().transform(shade.get_path().vertices)[:, 1].mean() > 0.5) == above
