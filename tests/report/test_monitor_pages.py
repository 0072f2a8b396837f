"""The reports of the monitor, and of changes, open with what is wrong and give the right numbers of people."""

import datetime
import re
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from evenhand.report import laid_out, passed_around
from evenhand.report.blocks import Banner, Finding, walk
from evenhand.report.chart_values import table_of
from evenhand.report.charts import Curves

START = datetime.date(2026, 1, 1)


def batch(**selected_of):
    rows = [(g, d, n) for g, (some, size) in selected_of.items() for d, n in ((1, some), (0, size - some))]
    return pd.DataFrame(rows, columns=["g", "d", "n"])


FINE = batch(a=(600, 1000), b=(590, 1000))
BROKEN = batch(a=(600, 1000), b=(300, 1000))


@pytest.fixture
def monitored(tmp_path):
    def run(days, limits=({"criterion": "four_fifths"},), **data):
        columns = {"groups": "g", "decision": "d", "count": "n", "favorable": "positive"} | data
        columns = {key: value for key, value in columns.items() if value}
        policy = {"format": 1, "model": {"name": "m"}, "data": columns, "limit": list(limits)}
        monitor = evenhand.Monitor(policy, tmp_path / "s.db", today=START + datetime.timedelta(len(days)))
        dated = [rows.assign(day=str(START + datetime.timedelta(i))) for i, rows in enumerate(days)]
        monitor.add(pd.concat(dated), time="day", period="day")
        return monitor

    return run


def found(result, kind, layout=laid_out):
    return [block for block in walk(layout(result).body) if isinstance(block, kind)]


def test_the_dashboard_opens_with_the_broken_limit_though_it_is_the_last(monitored):
    limits = [{"name": f"loose{i}", "criterion": "demographic_parity", "min_ratio": 0.1 + i / 100} for i in range(24)]
    report = monitored([BROKEN] * 3, [*limits, {"criterion": "four_fifths"}]).report()
    banner, card, *_ = laid_out(report).opening
    assert (banner.verdict, banner.sentence) == ("fail", "In breach: Four-fifths rule by g (at least 0.80).")
    assert [rate.value for _, rate in card.rates] == pytest.approx([0.3, 0.6])
    assert "About 900 fewer" in card.affected
    charts = found(report, Curves)
    assert len(charts) == 25
    assert charts[0].panels[0].title == "Four-fifths rule by g"
    assert table_of(charts[0]).rows[0][-1].startswith("0.50 (")


def test_a_quarter_wholly_outside_the_limit_leads_the_banner_without_an_alert(monitored):
    report = monitored([batch(a=(60, 100), b=(46, 100))] * 91).report()
    assert not report.alerts
    assert not report.warnings
    assert report.quarter.limits[0].estimate.high < 0.8
    assert found(report, Banner)[0].sentence.startswith("Warning, outside the limit over the last quarter")


def test_a_bad_quarter_stays_in_the_banner_after_its_breach_recovers(monitored):
    report = monitored([BROKEN] * 62 + [FINE] * 29).report()
    assert report.recent[0].verdict == "pass"
    assert "Over the last quarter" in " ".join(found(report, Banner)[0].conditions)


def test_a_clean_status_says_how_large_a_gap_could_still_be(monitored):
    status = monitored([FINE] * 5).status()
    assert found(status, Banner)[0].verdict == "pass"
    assert f"could still be {status.recent[0].estimate.low:.2f}" in found(status, Finding)[0].certainty


def test_a_card_counts_the_harm_when_the_negative_decision_is_the_good_one(monitored):
    (card,) = found(monitored([BROKEN] * 3, favorable="negative").status(), Finding)
    assert [rate.value for _, rate in card.rates] == pytest.approx([0.4, 0.7])
    assert 'About 900 more were marked "d"' in card.affected


def test_a_card_keeps_each_rate_with_its_group_above_the_reference(monitored):
    limit = {"criterion": "demographic_parity", "max_difference": 0.1}
    report = monitored([BROKEN] * 3, [limit], reference={"g": "b"}).report()
    (card,) = found(report, Finding)
    assert {name: rate.value for name, rate in card.rates} == pytest.approx({"g: a": 0.6, "g: b": 0.3})
    assert "a gap of 30.0 points" in card.sentence
    assert found(report, Curves)[0].y_title == "Widest gap against g: b"


def test_weights_are_no_people_and_ids_make_decisions(monitored):
    rows = BROKEN.loc[BROKEN.index.repeat(BROKEN.n)].reset_index(drop=True)
    rows = rows.assign(w=1 + rows.d, who=rows.index // 2)
    (card,) = found(monitored([rows] * 3, count=None, weight="w", id="who").status(), Finding)
    assert card.rates[0][1].value == pytest.approx(600 / 1300)
    assert "3,000 decisions" in card.affected
    assert "About" not in card.affected


def test_a_page_has_no_card_on_a_group_of_three(monitored):
    report = monitored([batch(a=(600, 1000), b=(590, 1000), tiny=(0, 1))] * 3).report()
    assert not any("tiny" in name for card in found(report, Finding, passed_around) for name, _ in card.rates)


def test_the_promise_states_the_conditions_of_the_methods(monitored):
    root = Path(__file__).parents[2]
    pages = ("README.md", "docs/monitoring.md", "docs/alerts.md", "docs/methods.md")
    for text in [str(monitored([FINE]).status()), *((root / page).read_text() for page in pages)]:
        flowing = " ".join(text.split())
        assert re.search(r"up to about 2 points.*?up to about 0\.5.*?people who come back.*?\bmiss\b", flowing)


def test_an_explained_change_gives_both_rates_and_the_people():
    change = evenhand.explain_change(FINE, BROKEN, "g", decision="d", count="n", reference={"g": "a"})
    (card,) = found(change, Finding)
    assert [rate.value for _, rate in card.rates] == pytest.approx([0.59, 0.3, 0.6, 0.6])
    assert "About 290 fewer" in card.affected
    assert "fell from 0.98 to 0.50" in found(change, Banner)[0].sentence


def test_the_overview_names_the_model_in_breach_and_no_command_on_its_page(monitored, tmp_path):
    monitored([BROKEN] * 3)
    overview = evenhand.monitor_overview(tmp_path / "s.db", today=START + datetime.timedelta(3))
    assert found(overview, Banner)[0].sentence == "1 of 1 model is in breach of a binding limit: m."
    assert "evenhand monitor" not in overview.to_markdown()
