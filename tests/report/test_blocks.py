"""The blocks that reports are made of, in each medium."""

import html
import re
import subprocess
import sys

import pytest

from evenhand.parts import Estimate
from evenhand.report.blocks import Banner, Document, Finding, Only, Section, Table, Term, Text
from evenhand.report.chart_values import Axis, table_of
from evenhand.report.charts import CurvePanel, Curves, DotPanel, Dots, Line, Mark, Point, Scatter, Series
from evenhand.report.plots import figure_of
from evenhand.report.to_html import to_html
from evenhand.report.to_text import to_markdown, to_text

HIGH, LOW = Estimate(0.448, 0.42, 0.475), Estimate(0.235, 0.21, 0.26)
FINDING = Finding("The rates differ.", [("Ann", HIGH), ("Bob", LOW)], "About 384 people.", "Beyond chance.")
CHARTS = [
    Dots(["a", "b"], [DotPanel("Rate", [HIGH, Estimate(None)], limits=[Line(0.4, breaks="above"), None])], ""),
    Curves([CurvePanel("Rate", [Series("a", [1, 2], [HIGH, Estimate(None)])], marks=[Mark(2, "alert")])], "", "Week"),
    Scatter([Point("a", LOW, HIGH, "chosen"), Point("b", Estimate(None), LOW)], "", "Gap", "Accuracy"),
]


def words_of_page(document):
    content = re.search(r"<main.*</main>", to_html(document), re.DOTALL)[0]
    return html.unescape(re.sub(r"<[^>]*>", "", content))


@pytest.mark.parametrize("view", [to_text, to_markdown, words_of_page])
def test_the_opening_comes_first_and_the_reading_last(view):
    opening = [Banner("fail", "It fails.", ["A condition."]), FINDING]
    shown = view(Document("T", "S", [Section("Detail", [Text("Figures.")])], ["Read so.", "In full."], opening))
    order = ["It fails.", "A condition.", "rates differ", "44.8%", "384", "Beyond", "Read so.", "Figures.", "In full."]
    assert sorted(order, key=shown.index) == order


@pytest.mark.parametrize("view", [to_markdown, words_of_page])
def test_a_page_is_dated_and_has_no_advice_for_the_terminal(view):
    advice = Section("Advice", [Only("terminal", [Text("Use --json.")])])
    shown = view(Document("T", "S", [advice], date="2026-03-31"))
    assert "31 March 2026" in shown
    assert "Advice" not in shown


@pytest.mark.parametrize("view", [to_markdown, words_of_page])
def test_a_term_is_explained_once_where_a_reader_first_sees_it(view):
    blocks = [
        Only("terminal", [Text("A waiver.")]),
        Section("Folded", [Text("A waiver.")], folded=True),
        Text("Nothing is waivered."),
        Text("Two Waivers hold."),
        Text("The last waiver."),
    ]
    shown = view(Document("T", "S", blocks, terms=[Term("Waiver", "An exception."), Term("Drift", "A change.")]))
    assert shown.count("An exception.") == 1
    assert shown.index("Two Waivers") < shown.index("An exception.") < shown.index("The last")
    assert "A change." not in shown


def test_markdown_says_what_it_leaves_out():
    table = Table(["Group"], [[f"g{i}"] for i in range(1500)])
    shown = to_markdown(Document("T", "S", [table, CHARTS[0], Section("More", [Text("x")], folded=True)]))
    assert "the first 1,000 of 1,500 rows" in shown
    assert 'The HTML report also has: charts; "More".' in shown


def test_the_terminal_does_not_cut_two_names_into_one():
    names = [f"{'x' * 30} {middle} {'y' * 30}" for middle in ("north", "south")]
    shown = to_text(Document("", "", [Table(["Group"], [[name] for name in names])]))
    assert all(name in shown for name in names)


@pytest.mark.parametrize("values", [[0, 0.31], [-0.2, 0.07], [5, 5], [0], [], [1e-7, 3e-7], [12_000, 9e6, None]])
def test_an_axis_holds_its_values_between_few_ticks(values):
    axis = Axis.over(values, "number")
    assert all(axis.low - 1e-12 <= value <= axis.high + 1e-12 for value in values if value is not None)
    assert 2 <= len(axis.ticks) <= 6


@pytest.mark.parametrize("chart", CHARTS)
def test_a_charts_table_has_its_values_and_its_undefined_ones(chart):
    cells = [cell for row in table_of(chart).rows for cell in row]
    assert "44.8% (42.0 to 47.5)" in cells
    assert "undefined" in cells


@pytest.mark.parametrize("chart", CHARTS)
def test_the_figure_draws_the_same_value(chart):
    assert any(HIGH.value in line.get_xydata() for line in figure_of(chart).axes[0].lines)


def test_a_dot_lies_where_its_value_does_on_the_axis():
    page = to_html(Document("", "", [Dots(["a"], [DotPanel("", [Estimate(0.3, 0.1, 0.4)])], "")]))
    assert '<span style="left:100.00%">40%</span>' in page
    assert '<i class="bar" style="left:25.00%;width:75.00%">' in page
    assert '<i class="dot" style="left:75.00%">' in page


def test_a_page_is_written_without_matplotlib():
    script = """
import sys, evenhand
assert "<figure>" in evenhand.audit({"g": list("aabb") * 9, "d": [1, 0, 1, 1] * 9}, "g", decision="d").to_html()
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
