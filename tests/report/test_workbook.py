"""Workbooks are read back with openpyxl, which shares no code with the writer."""

import datetime
import gzip
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import evenhand
from evenhand import workbook
from evenhand.errors import InputError
from evenhand.report.sheets import sheets_of
from evenhand.result import Result
from evenhand.workbook import Line, Sheet, write_workbook

SAVED = json.loads(gzip.decompress((Path(__file__).parents[1] / "stored" / "results_format_1.json.gz").read_bytes()))
SAVED |= {path.stem: json.loads(path.read_text()) for path in Path(__file__).parents[1].glob("stored/kinds/*.json")}
del SAVED["law144"]  # Its workbook holds only what is to be published.
AWKWARD = ["=1+1", "{=SUM(A1)}", "+cmd", "@x", "https://example.org", "<r>a & b</r>", "007", " padded "]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tables.xlsx"


def records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def fractions(plain):
    """Every number with a fractional part in a result's JSON, settings aside."""
    if isinstance(plain, dict):
        return [x for key, value in plain.items() if key not in ("settings", "policy") for x in fractions(value)]
    if isinstance(plain, list):
        return [x for value in plain for x in fractions(value)]
    return [plain] if isinstance(plain, float) else []


@pytest.mark.parametrize("name", SAVED)
def test_every_figure_of_every_kind_of_result_is_a_number_in_its_workbook(name, path):
    result = Result.decoded(SAVED[name])
    result.to_xlsx(path)
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet.values for cell in row]
    written = np.array([cell for cell in cells if type(cell) in (int, float)])
    plain = result.to_dict()
    if result.kind == "impact":
        del plain["strata"]  # An audit's view of the same strata, which its workbook gives as impact ratios.
    written = np.r_[written, written / 100]  # Gaps between rates may be in points.
    lost = [x for x in set(fractions(plain)) if not np.isclose(written, x, rtol=1e-14, atol=0).any()]
    assert lost == []


def test_an_estimate_is_three_formatted_numbers_under_a_frozen_header(path):
    result = evenhand.audit(
        {"g": list("aabb"), "ok": [1, 0, 1, 0], "n": [30, 70, 60, 40]}, "g", decision="ok", count="n"
    )
    result.to_xlsx(path)
    book = openpyxl.load_workbook(path)
    row = records(book["Groups"])[0]
    rate = result.groups[0].metrics["selection_rate"]
    assert (row["Group"], row["Number"], row["Positive-decision rate"]) == ("g=a", 100, 0.3)
    assert [row["Positive-decision rate, low"], row["Positive-decision rate, high"]] == pytest.approx(
        [rate.low, rate.high]
    )
    assert book["Groups"].cell(2, list(row).index("Positive-decision rate") + 1).number_format == "0.0%"
    assert book["Groups"].freeze_panes == "B2"
    summary = "\n".join(line for (line,) in book.worksheets[0].values if line)
    assert "30.0% were marked" in summary
    assert result.reading.text[0] in summary


def test_groups_beyond_what_a_page_shows_are_kept(path):
    data = {"g": [f"g{i}" for i in range(400)] * 2, "ok": [1] * 400 + [0] * 400, "n": [20] * 800}
    evenhand.audit(data, "g", decision="ok", count="n").to_xlsx(path)
    assert len(records(openpyxl.load_workbook(path)["Groups"])) == 400


def test_rows_of_an_inner_list_say_which_cut_off_they_belong_to(path):
    data = {"g": list("ab") * 50, "s": list(range(100))}
    evenhand.audit(data, "g", score="s", favorable="positive", thresholds=[20, 60]).to_xlsx(path)
    rows = records(openpyxl.load_workbook(path)["Cut-offs"])
    assert {(row["Threshold"], row["Favourable rate (%)"]) for row in rows} == {(20, 0.8), (60, 0.4)}


def test_rows_point_to_their_parent_if_its_name_is_shared(path):
    saved = SAVED["gate"]
    limit = next(limit for limit in saved["limits"] if limit.get("too_small"))
    write_workbook(path, sheets_of(Result.decoded(saved | {"limits": [limit, limit]})))
    rows = records(openpyxl.load_workbook(path)["Limits - too small"])
    assert {row["Row in Limits"] for row in rows} == {2, 3}


def test_a_table_longer_than_a_sheet_goes_on_in_the_next(path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 4)
    write_workbook(path, [Sheet("Long", ["i"], [[i] for i in range(9)])])
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Long", "Long (2)", "Long (3)"]
    assert [row["i"] for sheet in book for row in records(sheet)] == list(range(9))


def test_text_stays_text(path):
    write_workbook(path, [Sheet("T", AWKWARD, [AWKWARD])], [Line(text) for text in AWKWARD])
    book = openpyxl.load_workbook(path)
    assert [list(row) for row in book["T"].values] == [AWKWARD, AWKWARD]
    assert [line for (line,) in book["Summary"].values][: len(AWKWARD)] == AWKWARD
    with zipfile.ZipFile(path) as archive:
        markup = "".join(archive.read(name).decode() for name in archive.namelist() if "worksheets/" in name)
    assert not re.search("<f[ >]", markup)
    assert "<hyperlink" not in markup


def test_what_excel_would_change_is_written_as_text(path):
    cells = [12345678901234567890, float("inf"), float("nan"), np.int64(3), datetime.date(2026, 3, 7), "x" * 40_000]
    write_workbook(path, [Sheet("T", list("abcdef"), [cells])])
    *short, long = list(openpyxl.load_workbook(path)["T"].values)[1]
    assert short == ["12345678901234567890", "inf", None, 3, datetime.datetime(2026, 3, 7)]
    assert long.endswith("(cut from 40,000 characters, which no cell holds)")


def test_any_title_gives_a_sheet_name(path):
    titles = ["a/b:[c]*?\\", "'quoted'", "", "History", "summary", "x" * 40, "X" * 41, "bell\x07\udc80"]
    write_workbook(path, [Sheet(title, ["i"], [[1]]) for title in titles], [Line("Title")])
    names = openpyxl.load_workbook(path).sheetnames
    assert names[1:] == ["a b c", "quoted", "Table", "History (2)", "summary (2)", "x" * 31, "X" * 27 + " (2)", "bell"]


def test_a_failure_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(ValueError, match="zip"):
        write_workbook(path, [Sheet("Ragged", ["a"], [[1], [1, 2]])])
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_too_many_columns_are_refused(path):
    with pytest.raises(InputError, match="16,385 columns"):
        write_workbook(path, [Sheet("Wide", ["a"] * 16_385, [])])


def test_a_monitor_s_series_is_headed_by_its_limits(path):
    status = Result.decoded(SAVED["monitor-report"])
    status.to_xlsx(path)
    limit = status.limits[0]
    row = records(openpyxl.load_workbook(path)["Series"])[-1]
    assert row[f"Estimates: {limit.name.replace('_', ' ')} by {limit.by[0]}"] == pytest.approx(
        status.series[-1].estimates[0].value
    )


def test_the_command_line_writes_one_and_never_over_its_input(cli, path, tmp_path):
    source = tmp_path / "in.xlsx"
    write_workbook(source, [Sheet("Data", ["g", "ok"], [["a", 1], ["a", 0], ["b", 1], ["b", 1]])])
    audit = ["audit", source, "--group", "g", "--decision", "ok"]
    assert cli(*audit, "--xlsx", path, "--json", tmp_path / "r.json").status == 0
    assert "Groups" in openpyxl.load_workbook(path).sheetnames
    assert cli("report", tmp_path / "r.json", "--xlsx", path).status == 0
    assert "1 Groups" in openpyxl.load_workbook(path).sheetnames
    assert "would be lost" in cli(*audit, "--xlsx", source).err
    assert "End its name in .xlsx" in cli(*audit, "--xlsx", tmp_path / "r.csv").err
