"""Every kind of report, driven in a real Chromium as a reader would."""

import contextlib
import json
import shutil

import pytest
from conftest import lacking
from report_samples import BUILDERS, HOSTILE, WITHOUT_USERS_GROUPS, sample, stored

import evenhand
from evenhand.parts import Estimate
from evenhand.report.blocks import Document, Section, Table, Text
from evenhand.report.charts import CurvePanel, Curves, Series
from evenhand.report.to_html import to_html
from evenhand.result import KINDS

pytestmark = pytest.mark.xdist_group("browser")

STORED = stored()
WIDTHS = (1280, 390)
FOOTER = 45
"""The height of the margin that holds a sheet's number, in points."""
NAME_NO_GROUP = {"proxies", "overview"}
"""These speak of attributes and of models."""

UNFOLD = "() => document.querySelectorAll('details').forEach((details) => (details.open = true))"
REPEATS = (
    "tbody tr:nth-child(n + 3), .row:nth-child(n + 5):not(.scale), .area .dot:nth-of-type(n + 12), li:nth-child(n + 4)"
)
"""Rows are all written alike, and axe takes seconds over hundreds of them."""
FILTER_ALL = """(words) => document.querySelectorAll("input").forEach((input) => {
    input.value = words;
    input.dispatchEvent(new Event("input"));
})"""
SIDEWAYS_SCROLL = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
SMALLEST_TEXT = """() => {
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    let smallest = Infinity;
    while (texts.nextNode()) {
        const size = parseFloat(getComputedStyle(texts.currentNode.parentElement).fontSize);
        if (texts.currentNode.data.trim()) smallest = Math.min(smallest, size);
    }
    return smallest;
}"""
CUT_LABELS = """() => Array.from(document.querySelectorAll(".chart :is(.name, .title, li)"))
    .filter((label) => label.scrollWidth > label.clientWidth + 1).map((label) => label.textContent)"""
SERIOUS_VIOLATIONS = """async () => {
    const rules = { region: { enabled: false } }; // It is slow, and never serious.
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, rules });
    return violations.filter((one) => ["serious", "critical"].includes(one.impact))
        .map((one) => `${one.id}: ${one.nodes[0].html}`);
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        lacking("These tests need chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-gpu"]
        )


@pytest.fixture(scope="module")
def axe():
    from axe_playwright_python.base import AXE_SCRIPT

    return AXE_SCRIPT


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def opened(tab, tmp_path):
    """Opens some HTML from a file. Any error, or any request for something else, fails the test."""
    path = tmp_path / "page.html"
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(str(error)),
        "console": lambda message: message.type == "error" and problems.append(message.text),
        "request": lambda request: request.url != path.as_uri() and problems.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": WIDTHS[0], "height": 800})
        tab.set_default_timeout(20_000)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []


def column(table, index):
    return table.evaluate(
        "(box, i) => Array.from(box.querySelector('tbody').rows, (r) => r.cells[i].textContent)", index
    )


def press(page, target, key="Enter"):
    target.focus()
    page.keyboard.press(key)


def check_sorting(page):
    table = page.locator(".table:has(th button)").first
    if not table.count():
        return
    written = column(table, 0)
    header = table.locator("thead th:has(button)").last
    press(page, header.locator("button"))
    assert header.get_attribute("aria-sort") == "ascending"
    page.keyboard.press("Space")
    assert header.get_attribute("aria-sort") == "descending"
    page.keyboard.press("Enter")
    assert column(table, 0) == written


def check_filtering(page):
    table = page.locator(".table:has(input)").first
    if not table.count():
        return
    written = column(table, 0)
    table.locator("input").fill("no row holds these §§")
    assert column(table, 0) == []
    assert table.locator("[role=status]").text_content().startswith("0 of ")
    table.locator("input").fill(written[-1])
    assert written[-1] in column(table, 0)
    table.locator("input").fill("")
    assert column(table, 0) == written


def check_chart_values(page, width):
    value = page.locator(".chart .value[tabindex='0']").first
    if not value.count():
        return
    press(page, value, "End")
    tip = page.locator(".tip")
    assert tip.text_content() == page.evaluate("document.activeElement.ariaLabel")
    box = tip.bounding_box()
    assert 0 <= box["x"] <= width - box["width"]


def squeezed(text):
    return "".join(text.split())


def printed(page, pages=""):
    """The text of each sheet of its PDF, and the last line above the sheet's number, both without spaces."""
    import pypdfium2

    sheets = []
    with contextlib.closing(pypdfium2.PdfDocument(page.pdf(format="A4", page_ranges=pages))) as pdf:
        for number, sheet in enumerate(pdf, 1):
            text = sheet.get_textpage()
            assert squeezed(text.get_text_bounded(top=FOOTER)).startswith(f"Page{number}of")
            boxes = [text.get_rect(i) for i in range(text.count_rects())]
            lowest = min((bottom for _, bottom, _, _ in boxes if bottom > FOOTER), default=FOOTER)
            last_line = text.get_text_bounded(bottom=FOOTER, top=lowest + 6)
            sheets.append((squeezed(text.get_text_bounded()), squeezed(last_line)))
    return sheets


def check_print(page):
    headings = set(map(squeezed, page.locator("h2, h3, h4, details:not(.behind) > summary").all_text_contents()))
    last_lines = [last_line for _, last_line in printed(page, "1-12")]
    assert not headings.intersection(last_lines)


def drive(page, axe, axe_widths):
    """Axe takes half of the time, so the pages of one kind share the two widths out among them."""
    title = page.title()
    assert page.locator("h1").text_content() == title
    assert page.locator("main :is(img, script), main b:not(.chart b), main i:not(.chart i)").count() == 0
    check_print(page)
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate(UNFOLD)
        assert page.evaluate(SIDEWAYS_SCROLL) == 0
        assert page.evaluate(SMALLEST_TEXT) >= 12
        assert page.evaluate(CUT_LABELS) == []
        check_sorting(page)
        check_filtering(page)
        check_chart_values(page, width)
    page.evaluate("(repeats) => document.querySelectorAll(repeats).forEach((one) => one.remove())", REPEATS)
    page.evaluate(axe + ";0")
    for width in axe_widths:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(SERIOUS_VIOLATIONS) == []


def test_every_kind_is_driven():
    assert {saved["kind"] for saved in STORED.values()} == set(KINDS)
    assert set(BUILDERS) | WITHOUT_USERS_GROUPS == set(KINDS)


@pytest.mark.parametrize("name", STORED)
def test_a_saved_result(name, opened, axe, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(STORED[name]))
    result = evenhand.load_result(tmp_path / "result.json")
    drive(opened(result.to_html()), axe, WIDTHS if result.kind in WITHOUT_USERS_GROUPS else WIDTHS[1:])


@pytest.mark.parametrize("groups", [2, 200])
@pytest.mark.parametrize("kind", BUILDERS)
def test_groups_with_hostile_names(kind, groups, opened, axe, tmp_path):
    page = opened(sample(kind, groups, tmp_path).to_html())
    page.evaluate(FILTER_ALL, HOSTILE)  # Its row may lie beyond the first of a long table.
    assert kind in NAME_NO_GROUP or HOSTILE in page.locator("main").text_content()
    assert page.locator("img").count() == 0
    page.evaluate(FILTER_ALL, "")
    drive(page, axe, WIDTHS[:1] if groups == 2 else WIDTHS[1:])


def page_of(*blocks, embedded=False):
    return to_html(Document("Title", "Subtitle", blocks), embedded=embedded)


def long_table(rows):
    return Table(["Group", "People"], [[f"group {i}", f"{i:,}"] for i in range(rows)])


def test_figures_sort_as_numbers_with_the_undefined_last(opened):
    figures = ["10.0% (9.0 to 11.0)", "undefined", "-2.5% (-3.0 to 1.0)", "9.0% (8.0 to 99.0)", "1,200", "< 0.001"]
    table = opened(page_of(Table(["Group", "Rate"], list(zip("abcdef", figures, strict=True))))).locator(".table")
    table.get_by_role("button", name="Rate").click()
    assert column(table, 0) == list("cfdaeb")
    table.get_by_role("button", name="Rate").click()
    assert column(table, 0) == list("eadfcb")


def test_a_copy_splits_intervals_and_holds_no_formula(opened):
    rows = [
        ["=1+1", "1,200", "44.8% (42.0 to 47.5)"],
        [" @SUM(A1)", "-3", "undefined"],
        ['"=1"', "+A1", "-0.5 (-1.0 to unbounded)"],
        ["1-5", "0", "=A1 (=B1 to =C1)"],
    ]
    page = opened(page_of(Table(["-Group", "People", "Rate"], rows)))
    press(page, page.get_by_role("button", name="Copy for a spreadsheet"))
    page.evaluate("document.body.append(document.createElement('textarea'))")
    press(page, page.locator("textarea"), "ControlOrMeta+V")
    assert [line.split("\t") for line in page.locator("textarea").input_value().splitlines()] == [
        ["'-Group", "People", "Rate", "Rate, low", "Rate, high"],
        ["'=1+1", "1200", "44.8%", "42.0%", "47.5%"],
        ["'@SUM(A1)", "-3", "undefined", "", ""],
        ['\'"=1"', "'+A1", "-0.5", "-1.0", "unbounded"],
        ["'1-5", "0", "'=A1", "'=B1", "'=C1"],
    ]


@pytest.mark.parametrize("rows", [200, 10_000])
def test_a_long_table_says_what_it_shows_and_searches_every_row(rows, opened):
    table = opened(page_of(long_table(rows))).locator(".table")
    assert table.get_by_role("status").inner_text() == f"Showing 50 of {rows:,} rows"
    table.get_by_role("button", name="Show more rows").click()
    assert len(column(table, 0)) == min(rows, 550)
    for _ in ("ascending", "descending"):
        table.get_by_role("button", name="People").click()
    assert column(table, 0)[0] == f"group {rows - 1}"
    table.locator("input").fill(f"GROUP {rows - 2}")
    assert column(table, 0) == [f"group {rows - 2}"]


@pytest.mark.parametrize("rows", [200, 1200])
def test_every_row_can_be_read_with_scripts_off(rows, browser):
    page = browser.new_context(java_script_enabled=False, offline=True).new_page()
    page.set_content(page_of(long_table(rows)))
    page.locator("summary").click()
    assert page.locator("tbody tr:visible").count() == rows
    assert page.locator("button, input").count() == 0


def test_a_series_gives_its_values_on_hover_and_by_arrow_keys(opened):
    series = Series("", [0, 1, 2], [Estimate(0.5, 0.4, 0.6), Estimate(None), Estimate(0.7, 0.6, 0.8)])
    page = opened(page_of(Curves([CurvePanel("Rate", [series])], "", "Week", x_names=["one", "two", "three"])))
    page.locator(".area").hover(position={"x": 5, "y": 5})
    assert page.locator(".tip").inner_text() == "Week one: 50.0% (40.0 to 60.0)"
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert page.locator(".tip").inner_text() == "Week three: 70.0% (60.0 to 80.0)"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.get_by_role("row", name="two undefined").is_visible()


def test_print_opens_what_is_folded_and_strands_no_heading(opened):
    sections = [Section(f"Heading {i}", [Text("Words. " * 9 * i), long_table(3)]) for i in range(1, 25)]
    sections += [Section(f"Heading {i}", [long_table(i - 20)]) for i in range(25, 40)]
    page = opened(page_of(*sections, Section("Folded", [long_table(120)], folded=True)))
    sheets = printed(page)
    assert not any(last_line.startswith(("Heading", "Group", "Folded")) for _, last_line in sheets)
    text, last_line = sheets[-1]
    assert last_line == "group119119"
    assert "GroupPeople" in text
    assert page.locator("details[open]").count() == 0

    page.add_style_tag(content=".evenhand * { break-after: auto !important }")
    assert any(last_line.startswith("Heading") for _, last_line in printed(page)), "This page would strand none anyway."


def test_fragments_in_a_notebook_touch_nothing_around_them(opened):
    around = '<!doctype html><div id="host"><h1>Notes</h1><table class="table"><tr><th class="dot">x</table></div>'
    looks = """() => Array.from(document.querySelectorAll("body, #host *"), (one) => {
        const style = getComputedStyle(one);
        return [one.tagName, style.font, style.color, style.margin, style.padding, style.background];
    })"""
    alone = opened(around).evaluate(looks)
    page = opened(around + page_of(long_table(20), embedded=True) * 2)
    assert page.evaluate(looks) == alone
    page.locator("input").last.fill("group 19")
    assert [len(column(table, 0)) for table in page.locator(".evenhand .table").all()] == [20, 1]
