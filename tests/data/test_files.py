import csv
import gzip
import io
import json
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenhand
from evenhand import InputError
from evenhand.data import counting, sheets
from evenhand.data.columns import Columns
from evenhand.data.table import open_table

CLEAN = "group,hired,score\nJosé,yes,0.5\nJosé,no,0.25\nNA,yes,0.75\nNone,no,0.1\n01234,yes,0.9\n"
SETTINGS = {"groups": "group", "decision": "hired", "score": "score"}


@pytest.fixture
def read(tmp_path):
    def tally(text, name="in.csv", **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return evenhand.tally(tmp_path / name, **SETTINGS | settings)

    return tally


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("0.75\n", "0.75\r"),
    "no last line end": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "bare separators": ",,\n" + CLEAN.replace("\nNA", "\n,,\n,\n,,,,\nNA") + ",,\n",
    "only well-formed bare separators": CLEAN + ",,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator on the header": CLEAN.replace("\n", ",\n", 1),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "spaces before quotes": CLEAN.replace(",yes", ', "yes"'),
    "case": CLEAN.replace("group,hired", "GROUP,Hired").replace("yes", "YES").replace("no,", "No,"),
    "padded with nul": CLEAN.replace("José,no", "José\0,no"),
    "a title that speaks of totals": "Total hires,2024\n" + CLEAN,
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "title rows": 'Hiring report\n"Made on 2 May, by HR",,\n\n' + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
}


@pytest.mark.parametrize("form", SAME)
def test_untidy_forms_read_as_the_clean_file(read, form):
    clean = read(CLEAN)
    assert set(clean.cells.keys["group"].levels) == {"José", "NA", "None", "01234"}
    assert read(SAME[form], "IN [1].CSV") == clean


REFUSED = {
    "Line 7 .* totals row": CLEAN + "Total,1,2.5\n",
    "(?s)y/n.* line 2.*units": CLEAN.replace("\n", "\n(text),(y/n),0\n", 1),
    "line 2.*units": CLEAN.replace("\n", "\n,,%\n", 1).replace("%", "(points)"),
    "line 3.*--decimal": CLEAN.replace(",", ";").replace("0.25", "0,25"),
    "line 4.*Percent": CLEAN.replace("0.75", "75%"),
    "line 5.*spreadsheet error": CLEAN.replace("0.1", "#DIV/0!"),
    "spreadsheet error #N/A on line 4": CLEAN.replace("NA", "#N/A"),
    "spreadsheet error #REF! on line 3": CLEAN.replace("no,0.25", "#REF!,0.25"),
    "Line 3 .* 2 cells.*ragged": CLEAN.replace(",0.25", ""),
    "Line 3 .* 4 cells": CLEAN.replace("0.25", "0,25"),
    "line 1.*duplicate column": CLEAN.replace("\n", ",x\n").replace(",x", ",hired", 1),
    "missing in 1 row, first on line 3": CLEAN.replace("José,no", ","),
    "quote opens on line 4": CLEAN.replace("NA", '"NA'),
    "--encoding": CLEAN.encode("cp1252"),
    "not UTF-8": CLEAN.encode("utf-16-le"),
    "is empty": "",
    "no rows": "group,hired,score\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_rest_name_their_cause_and_line(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


PEOPLE = "id,group,hired,score\n1,a,1,0.9\n2,a,0,0.2\n3,b,0,0.7\n4,b,0,0.1\n"


@pytest.mark.parametrize("row", ["Total (n=4),,1,0", "All,,1,0", ",b Total,1,0", "Totaal,,1,1.9", ",,1,1.9"])
def test_totals_in_other_words(read, row):
    with pytest.raises(InputError, match=r"Line 6 .* totals row"):
        read(f"{PEOPLE}{row}\nSource: HR,,,\n")


def test_subtotals_between_rows(read):
    with pytest.raises(InputError, match=r"Line 3 .* totals row"):
        read(PEOPLE.replace("\n2,", "\nSubtotal,,1,0.9\n2,") + "5,b,0,0\n")


@pytest.mark.parametrize("row", ["Total Care Ltd,b,1,0.5", "5,,1,1.9", "E5,,1,0.5"])
def test_people_are_not_taken_for_totals(read, row):
    assert read(f"{PEOPLE}{row}\n").cells.sums["n"].sum() == 5


def test_a_group_called_total_gets_a_note():
    assert "totals" in evenhand.tally({"g": ["a", "b", "Total"], "d": [0, 1, 1]}, "g", decision="d").notes[0]


def test_repeated_headers_are_not_rejected_people(read):
    with pytest.raises(InputError, match=r'(?s)"hired" on line 4 .* repeated header'):
        read("group,hired,score\na,offer,1\nb,none made,0\n" * 4, score=None, positive={"hired": "offer"})


def test_first_bytes_name_a_format_without_an_extension(read):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)
    lines = frame.to_json(orient="records", lines=True)
    for content in (frame.to_parquet(), workbook(A=CLEAN), "\ufeff" + lines, gzip.compress(lines.encode())):
        assert read(content, "part-0") == read(CLEAN)


def test_decimal_commas_in_text_cells_of_a_workbook(read):
    assert read(workbook(A=CLEAN.replace("0.25", '"0,25"')), "a.xlsx", decimal=",") == read(CLEAN)


def test_options_read_what_is_ambiguous(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == read(CLEAN)
    assert read(CLEAN.replace(",", ";").replace(".", ","), decimal=",") == read(CLEAN)


def test_late_faults_are_found(read):
    many = CLEAN + "x,no,1\n" * 30_000
    assert read(many + "x,no,0.6\n").cells.sums["s"].sum() == pytest.approx(30_003.1)
    with pytest.raises(InputError, match="Line 30007"):
        read(many + "x,no\n")
    with pytest.raises(InputError, match="--encoding"):
        read(many.encode() + b"\xe9,no,1\n")


def test_text_is_not_retyped(read):
    assert read("group,hired,score\nF,1,1\nF,0,1\n").cells.keys["group"].levels == ["F"]
    dates = read("group,hired,score\n01/02/2024,1,1\n02/01/2024,0,1\n")
    assert dates.cells.keys["group"].levels == ["01/02/2024", "02/01/2024"]


def test_a_count_with_a_thousands_point_is_not_read_as_one(read):
    with pytest.raises(InputError, match=r"1\.000.*line 2"):
        read("group;hired;score;n\na;1;1;1.000\na;0;1;500\n", count="n")


def test_spellings_are_merged_and_reported(read):
    tally = read("group,hired,score\nAsian  American,1,1\nasian american,0,1\nAsian American,0,1\n")
    assert tally.cells.keys["group"].levels == ["Asian American"]
    assert '"asian american"' in tally.notes[0]


def test_csv_spectrum(real_data):
    paths = sorted((real_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(paths) == 11
    for path in paths:
        source = open_table(path, Columns())
        columns = {name: key.tolist() for name, key in source.fetch(source.columns)[0].items()}
        rows = [
            {name: v or "" for name, v in zip(columns, row, strict=True)} for row in zip(*columns.values(), strict=True)
        ]
        assert rows == json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_text()), path.name


WORDS = st.text('abé,;\t"|\n 1', min_size=1, max_size=6).filter(str.strip)


@given(
    rows=st.lists(st.tuples(WORDS, WORDS, st.booleans()), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quote_all=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    blanks=st.lists(st.integers(0, 12), max_size=3),
    trailing=st.booleans(),
)
def test_random_tables_in_random_dialects(rows, delimiter, end, quote_all, encoding, blanks, trailing):
    table = [["note", "g", "d"], *([note, g, "yes" if d else "no"] for note, g, d in rows)]
    for at in blanks:
        table.insert(at, [""] * (at % 5))
    lines = []
    for row in table:
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(
            row + [""] * trailing
        )
        lines.append(out.getvalue().removesuffix("\r\n") + end)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_bytes("".join(lines).encode(encoding))
        stored = evenhand.tally(Path(folder, "t.csv"), "g", decision="d").to_dict()
    found = dict(
        zip(zip(stored["keys"]["g"], stored["keys"]["@decision"], strict=True), stored["sums"]["n"], strict=True)
    )
    assert found == Counter((" ".join(g.split()), d) for _, g, d in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for row in csv.reader(io.StringIO(text)):
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_workbooks(read, monkeypatch):
    assert read(workbook(Notes="About this", Data="Title\n\n" + CLEAN), "a.XLSX") == read(CLEAN)
    two = workbook(Y1=CLEAN + "x,no,0\n", Y2=CLEAN)
    assert read(two, "a.xlsx", sheet="y2") == read(CLEAN)
    for content, message in [
        (two, "--sheet"),
        (workbook(A=CLEAN + "Total,,3\n"), "Line 7 .* totals"),
        (workbook(A=CLEAN.replace("NA", "#N/A")), "spreadsheet error #N/A on line 4"),
        (b"not a workbook", "does not open"),
    ]:
        with pytest.raises(InputError, match=message):
            read(content, "a.xlsx")
    monkeypatch.setattr(sheets, "MAX_SHEET_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read(two, "a.xlsx")


def test_json_lines_names_a_bad_line(read):
    with pytest.raises(InputError, match="Line 301"):
        read('{"group": "a", "hired": true, "score": 1}\n' * 300 + "{oops\n", "a.jsonl")


def test_several_files_in_any_format_and_column_order(read, tmp_path):
    whole = read(CLEAN)
    frame = pd.read_csv(tmp_path / "in.csv", dtype={"group": str}, keep_default_na=False)
    frame[:2].to_csv(tmp_path / "part1.csv", index=False)
    frame[2:3][["score", "group", "hired"]].to_csv(tmp_path / "part2.tsv", index=False, sep="\t")
    frame[3:].to_parquet(tmp_path / "part3.parquet")
    assert evenhand.tally([tmp_path / "part*", tmp_path / "part1.csv"], **SETTINGS) == whole
    frame[["score", "hired"]].to_parquet(tmp_path / "part4.parquet")
    with pytest.raises(InputError, match=r'no column "group" in "part4\.parquet"'):
        evenhand.tally(tmp_path / "*.parquet", **SETTINGS)


@pytest.mark.parametrize("as_frame", [False, True])
def test_join(tmp_path, as_frame):
    def join(people):
        (tmp_path / "main.csv").write_text("id,d\n1,1\n2,0\n2,1\n3,1\n")
        (tmp_path / "people.csv").write_text(people)
        main = pd.read_csv(tmp_path / "main.csv") if as_frame else tmp_path / "main.csv"
        return evenhand.audit(main, "sex", decision="d", join=tmp_path / "people.csv", on="id").to_dict()

    found = join("ID;sex\r\n 1\t;f\n2.0;m\n9;m\n")
    assert [(entry["group"]["sex"], entry["n"]) for entry in found["groups"]] == [("f", 1), ("m", 2), (None, 1)]
    assert "1 unmatched" in found["notes"][0]
    with pytest.raises(InputError, match="duplicates"):
        join("id,sex\n1,f\n1,m\n")
    with pytest.raises(InputError, match='No "id"'):
        join("id,sex\n7,f\n")


def test_numbers_as_groups_suggest_bins():
    with pytest.raises(InputError, match="--bins x="):
        evenhand.tally({"x": [i / 7 for i in range(50)], "d": [1] * 50}, "x", decision="d")
    assert "--bins x=" in evenhand.tally({"x": range(18, 68), "d": [1] * 50}, "x", decision="d").notes[0]


def test_limits(monkeypatch):
    with pytest.raises(InputError, match="limit of 10"):
        evenhand.tally({}, list("abcdefghijk"), decision="z")
    monkeypatch.setattr(counting, "MAX_INTERSECTIONS", 3)
    with pytest.raises(InputError, match="4 intersections"):
        evenhand.tally({"g": list("abcd"), "d": [1] * 4}, "g", decision="d")
