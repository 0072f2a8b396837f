"""What a page costs to write, open and filter: `python benchmarks/report_speed.py`.

It needs `chromium` on the PATH, and for COMPAS the folder of data sets in EVENHAND_DATA.
"""

import os
import shutil
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from timing import EVENHAND, header, process, row, scratch

import evenhand
from evenhand.report.blocks import Document, Table
from evenhand.report.to_html import to_html

ROWS = 10_000
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def writing(data, folder):
    columns = "--group race --group sex --score decile_score --threshold 5 --label two_year_recid"
    plain = [EVENHAND, "audit", f"{data}/compas.csv.gz", *columns.split()]
    commands = plain, [*plain, "--html", folder / "compas.html"]
    # In turn, so that a busy moment slows both.
    without, with_page = np.min([[process(command, 1)[0] for command in commands] for _ in range(7)], axis=0)
    header("`evenhand audit` on COMPAS", "Plain", "With `--html`", "Ratio")
    row("Whole process", without, with_page, f"{with_page / without:.2f}x")


def long_table():
    rows = [[f"group {i}", f"{i:,}", *[f"{i % 90}.5% (0.1 to 99.0)"] * 4] for i in range(ROWS)]
    return to_html(Document("A long table", "", [Table(["Group", "People", *"ABCD"], rows)]))


def intersections():
    rng = np.random.default_rng(0)
    size = 100 * ROWS
    data = {name: np.char.add(name, rng.integers(100, size=size).astype(str)) for name in ("a", "b")}
    data |= {name: rng.integers(2, size=size) for name in ("d", "y")}
    return evenhand.audit(data, ["a", "b"], decision="d", label="y", favorable="positive").to_html()


def reading(browser, path, wanted):
    """The seconds until the page is painted, until its longest table is filtered, and until that is sorted."""
    page = browser.new_context(offline=True).new_page()

    def seconds(action):
        start = time.perf_counter()
        action()
        page.evaluate(PAINTED)
        return time.perf_counter() - start

    opening = seconds(lambda: page.goto(path.as_uri()))
    table = page.locator(f".table[data-rows='{ROWS}']").first
    table.evaluate("(box) => { while ((box = box.parentNode.closest('details'))) box.open = true; }")
    filtering = seconds(lambda: table.locator("input").fill(wanted))
    assert table.locator("tbody tr").count() == 1
    table.locator("input").fill("")
    sorting = seconds(lambda: table.locator("th button").last.click())
    page.close()
    return opening, filtering, sorting


def main(folder):
    if data := os.environ.get("EVENHAND_DATA"):
        writing(data, folder)
        print()
    header("In Chromium", "Size", "Opens", "Filters", "Sorts")
    pages = [("A table of 10,000 rows", long_table, "group 9999"), ("10,000 intersections", intersections, "a99 b99")]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name, write, wanted in pages:
            path = folder / "page.html"
            path.write_text(write(), encoding="utf-8")
            times = np.median([reading(browser, path, wanted) for _ in range(3)], axis=0)
            row(name, f"{path.stat().st_size / 1e6:.1f} MB", *times)


if __name__ == "__main__":
    with scratch() as temporary:
        main(Path(temporary))
