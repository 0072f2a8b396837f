"""The reports of the monitor, and of changes, open with what is wrong and give the right numbers of people."""

import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.report import laid_out, passed_around
from evenhand.report.blocks import Banner, Finding, Items, Table, walk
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


def test_a_quarter_wholly_outside_the_limit_is_a_warning_without_an_alert(monitored):
    report = monitored([batch(a=(60, 100), b=(46, 100))] * 91).report()
    assert not report.alerts
    assert report.exit_status == 3
    assert report.quarter.limits[0].estimate.high < 0.8
    assert found(report, Banner)[0].sentence.startswith("Warning, outside the limit")


def test_the_card_names_a_small_group_that_is_outside_beside_the_clearest_gap(monitored):
    status = monitored([batch(a=(900, 1000), b=(770, 1000), c=(3, 5))] * 4, reference={"g": "a"}).status()
    (card,) = found(status, Finding)
    assert "a ratio of 0.86" in card.sentence
    assert "for g: c against g: a is worse, and outside the limit, though less sure: 0.67" in card.sentence


@pytest.mark.parametrize(("selected", "is_unsure"), [(590, False), (480, True)])
def test_the_banner_gives_the_true_reasons_why_a_limit_is_not_met(monitored, selected, is_unsure):
    day = batch(a=(600, 1000), b=(selected, 1000), unknown=(70, 120))
    conditions = " ".join(found(monitored([day] * 4).status(), Banner)[0].conditions)
    assert "The group is unknown for 5.7% of people, over the 5% allowed by max_missing_share." in conditions
    assert ("either side of the limit" in conditions) == is_unsure
    assert "lack of people" not in conditions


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


def outcomes(**counts_of):
    """Each group's true positives, false negatives, false positives and true negatives."""
    kinds = ((1, 1), (0, 1), (1, 0), (0, 0))
    rows = [(g, *kind, n) for g, counts in counts_of.items() for kind, n in zip(kinds, counts, strict=True) if n]
    return pd.DataFrame(rows, columns=["g", "d", "y", "n"])


ODDS = [{"criterion": "equalized_odds", "max_difference": 0.1}]


def every_limit(result):
    return next(table for table in found(result, Table, passed_around) if "Standing" in table.header)


def test_a_card_in_breach_gives_the_evidence_that_raised_the_alert(monitored):
    status = monitored([BROKEN] * 3).status()
    (card,) = found(status, Finding)
    assert "0.500 times" in status.alerts[0].figure
    assert card.certainty.startswith(f"Alert 1 found the breach at {status.alerts[0].batch}. {status.alerts[0].figure}")


def test_an_alert_on_one_error_rate_does_not_quote_the_other(monitored):
    day = outcomes(a=(900, 100, 500, 500), b=(400, 600, 200, 800))
    alerts = monitored([day] * 6, ODDS, label="y").status().alerts
    figures = {alert.metric: alert.figure for alert in alerts}
    assert re.search(r"true positive rate .* 50\.0 points", figures["true_positive_rate"])
    assert re.search(r"false positive rate .* 30\.0 points", figures["false_positive_rate"])


@pytest.mark.parametrize(("counts", "had"), [((600, 400, 0, 0), "marked"), ((0, 0, 600, 400), "not marked")])
def test_batches_of_one_outcome_say_so_and_why_a_limit_inside_its_bound_is_not_met(monitored, counts, had):
    status = monitored([outcomes(a=counts, b=counts)] * 4, ODDS, label="y").status()
    conditions = " ".join(found(status, Banner)[0].conditions)
    assert status.recent[0].estimate.high < 0.1
    assert f'all people whose outcome is known were {had} "y"' in conditions
    assert "The group has no people with y =" in conditions
    assert "The group has no people with y =" in every_limit(status).rows[0][1]


def test_batches_of_both_outcomes_say_nothing_of_one(monitored):
    days = [outcomes(a=(60, 40, 0, 0), b=(60, 40, 0, 0)), outcomes(a=(0, 0, 60, 40), b=(0, 0, 60, 40))] * 2
    assert monitored(days, ODDS, label="y").status().recent[0].only_outcome is None


def test_the_table_repeats_the_figure_of_the_card_where_the_worst_is_withheld(monitored):
    report = monitored([batch(a=(600, 1000), b=(300, 1000), tiny=(0, 1))] * 3).report()
    table = every_limit(report)
    recent = table.rows[0][table.header.index("Recent figure")]
    assert re.fullmatch(r"0\.50 \(.*\) for g: b against g: a; the worst of all groups is withheld", recent)
    assert "tiny" not in " ".join(table.rows[0])


def test_the_overview_says_plainly_how_a_model_with_probabilities_stands(tmp_path):
    rng = np.random.default_rng(0)
    chance = rng.beta(1.5, 1.5, 60_000)
    is_b = rng.random(len(chance)) < chance
    rows = pd.DataFrame({"p_a": 1 - chance, "p_b": chance, "d": rng.random(len(chance)) < np.where(is_b, 0.4, 0.6)})
    rows["day"] = np.resize(["2026-01-01", "2026-01-02", "2026-01-03"], len(rows))
    data = {"probabilities": ["p_a", "p_b"], "decision": "d", "favorable": "positive"}
    policy = {"format": 1, "model": {"name": "m"}, "data": data, "limit": [{"criterion": "four_fifths"}]}
    today = START + datetime.timedelta(3)
    evenhand.Monitor(policy, tmp_path / "s.db", today=today).add(rows, time="day", period="day")
    overview = evenhand.monitor_overview(tmp_path / "s.db", today=today)
    assert found(overview, Items)[0].items[0].startswith("m: It may be breaking a limit, and has not passed.")
    assert "chance of being in them" in overview.to_markdown()


@pytest.fixture
def versions(tmp_path):
    def run(old, new, limit=None, **data):
        columns = {"groups": "g", "decision": "d", "count": "n", "favorable": "positive", "reference": {"g": "a"}}
        columns = {key: value for key, value in (columns | data).items() if value}
        policy = {
            "format": 1,
            "model": {"name": "m"},
            "data": columns,
            "limit": [limit or {"criterion": "four_fifths"}],
        }
        monitor = evenhand.Monitor(policy, tmp_path / "s.db")
        monitor.add(old, "2026-01", version="1", part="old")
        monitor.add(new, "2026-01", version="2", part="new")
        return monitor.versions(champion="1")

    return run


def test_a_figure_of_two_versions_names_its_groups(versions):
    result = versions(FINE, batch(a=(600, 1000), b=(300, 1000), few=(2, 10)))
    assert re.search(r"at least 0\.80: 0\.50 \(.*\) for g: b against g: a\.", found(result, Banner)[0].conditions[0])
    assert re.fullmatch(r"0\.33 \(.*\) for few against g: a", found(result, Table)[0].rows[0][-1])


def test_a_page_of_two_versions_does_not_name_a_worst_group_of_three(versions):
    result = versions(FINE, batch(a=(600, 1000), b=(300, 1000), tiny=(0, 3)))
    assert result.second.limits[0].widest.group == {"g": "tiny"}
    assert "for tiny" not in result.to_markdown()


@pytest.mark.parametrize(
    ("limit", "data", "rates", "affected"),
    [
        (None, {}, [0.3, 0.6, 0.59, 0.6], '1,000 people in the group g: b. About 290 fewer were marked "d"'),
        (None, {"reference": None}, [0.3, 0.6, 0.59, 0.6], "group g: b. About 290 fewer"),
        # At the old ratio, 0.7 * 400 / 410 of the group a would not be marked, and 0.4 were.
        (None, {"reference": None, "favorable": "negative"}, [0.4, 0.7, 0.4, 0.41], "group g: a. About 283 more"),
        ({"criterion": "demographic_parity", "max_difference": 0.1}, {}, [0.3, 0.6, 0.59, 0.6], "About 290 fewer"),
    ],
)
def test_a_card_of_two_versions_gives_the_rates_and_the_people(versions, limit, data, rates, affected):
    (card,) = found(versions(FINE, BROKEN, limit, **data), Finding)
    assert [rate.value for _, rate in card.rates] == pytest.approx(rates)
    assert f"{rates[0]:.1%} against {rates[1]:.1%} in version 2" in card.sentence
    assert affected in card.affected


def test_a_card_of_two_versions_counts_decisions_with_ids_and_nobody_with_weights(versions):
    old, new = (rows.loc[rows.index.repeat(rows.n)].reset_index(drop=True) for rows in (FINE, BROKEN))
    old, new = (rows.assign(w=1 + rows.d, who=rows.index // 2) for rows in (old, new))
    (card,) = found(versions(old, new, count=None, weight="w", id="who"), Finding)
    assert card.rates[0][1].value == pytest.approx(600 / 1300)
    assert "1,000 decisions" in card.affected
    assert "About" not in card.affected


def test_two_versions_explain_a_decision_that_has_no_words(versions):
    page = versions(FINE, BROKEN, favorable="negative").to_markdown()
    assert 'is the column that holds the decision. The policy counts being not marked "d" as the good' in page
