"""Quotes, separators, headers, totals, long lines and nested fields."""

import io
import json
import re
import shlex

import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data import delimited, quotes, text


@pytest.fixture
def audit(tmp_path):
    def run(content, name="t.csv", group="g", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return evenhand.audit(tmp_path / name, group, decision="d", **options)

    return run


def named_rows(names, order=("name", "g", "d")):
    rows = [{"name": names.get(i, f"Person {i}"), "g": "ab"[i % 2], "d": str(i % 3 % 2)} for i in range(1000)]
    return "".join(",".join(row[column] for column in order) + "\n" for row in [{c: c for c in order}, *rows])


ORDERS = [("name", "g", "d"), ("g", "name", "d"), ("g", "d", "name")]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("second", ['"Cy', 'Cy"', '"', '"Lee, Cy"'])
@pytest.mark.parametrize("row", [101, 900])
def test_a_quote_that_swallows_rows_is_refused(audit, monkeypatch, large, order, second, row):
    if large:
        monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    with pytest.raises(InputError, match="quote opens on line 102"):
        audit(named_rows({100: '"Al', row: second}, order))


def test_a_quote_on_the_first_row_is_refused_too(audit):
    with pytest.raises(InputError, match="quote opens on line 2 "):
        audit(named_rows({0: '"Al', 900: 'Cy"'}))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("cell", ['"1 Main St\nSalem, OR, 97301"', '"a, b, c\nd, e, f\n""g"""', "5'11\"", '"Al" Lee'])
def test_cells_of_several_lines_and_harmless_quotes_are_read(audit, order, cell):
    assert audit(named_rows({100: cell, 900: cell}, order)).rows == 1000


@pytest.mark.parametrize("chunk", [1, 3, 100])
@pytest.mark.parametrize(("content", "unpaired"), [(b'"a","b"\r\n"c",d\n', False), (b'a\n"b,c\nd"\n', True)])
def test_unpaired_quotes_are_found_across_chunks(monkeypatch, chunk, content, unpaired):
    monkeypatch.setattr(quotes, "_CHUNK", chunk)
    assert quotes.has_doubtful_line(io.BytesIO(content)) is unpaired


@pytest.mark.parametrize(("size", "encoding"), [(150_000, "utf-8"), (150_000, "utf-16"), (3_000_000, "utf-8")])
def test_a_long_cell_is_read(audit, size, encoding):
    assert audit(named_rows({5: "x" * size}).encode(encoding), encoding=encoding).rows == 1000


@pytest.mark.parametrize("size", [3_000_000, 15_000_000])
def test_a_long_last_line_with_no_line_end_is_read(audit, size):
    assert audit(named_rows({}) + "x" * size + ",a,1").rows == 1001


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_line_over_the_limit_is_refused(audit, monkeypatch, name):
    monkeypatch.setattr(text, "MAX_LINE", 1000)
    with pytest.raises(InputError, match=r"Line 1 .* over the limit of 1,000 characters"):
        audit("x" * 5000, name)


@pytest.mark.parametrize("ending", ["", ",a,1\nBo,a,1\n"])
def test_a_late_line_longer_than_duckdbs_buffers_is_refused(audit, ending):
    with pytest.raises(InputError, match=r"Line 1002 .* over the limit"):
        audit(named_rows({}) + "x" * 100_000_000 + ending)


TABLE = "id,g,d\n1,a,1\n2,a,0\n3,b,1\n"


@pytest.mark.parametrize("separator", ["::", " ", "   ", "~", "<===>"])
def test_a_separator_is_read_by_following_its_refusal(tmp_path, cli, separator):
    (tmp_path / "t.dat").write_text(TABLE.replace(",", separator))
    command = ["audit", tmp_path / "t.dat", "--group", "g", "--decision", "d", "--json", "-"]
    advice = re.search(r"--separator \S+", cli(*command).err)[0]
    assert cli(*command, *shlex.split(advice)).json()["rows"] == 3


@pytest.mark.parametrize(
    ("written", "separator"), [(",", None), (";", None), ("\t", "tab"), ("::", "::"), ("  ", "space")]
)
def test_a_file_with_no_header(audit, written, separator):
    content = TABLE.partition("\n")[2].replace(",", written)
    with pytest.raises(InputError, match="--header column1,column2,column3 "):
        audit(content)
    assert audit(content, header=["id", "g", "d"], separator=separator).rate("selection_rate", g="a").value == 0.5


def test_a_given_header_must_fit(audit):
    with pytest.raises(InputError, match=r"names 2 columns, but line 1 .* 3 cells"):
        audit("1,a,1\n", header=["g", "d"])


def test_a_given_header_that_the_file_has_too_is_no_person(audit):
    assert audit(TABLE, header=["id", "g", "d"]).rows == 3


def test_quoted_cells_keep_a_separator_of_several_characters(audit):
    found = audit('g::d\n"a::b"::1\n'.encode("utf-16"), separator="::", encoding="utf-16")
    assert found.rate("selection_rate", g="a::b").value == 1


PEOPLE = "name,g,d,pay\nAli,a,1,10\nBo,a,1,25\nCy,b,0,30\nDi,b,1,46\n"


@pytest.mark.parametrize("name", ["Sum", "Average", "Total", "Mean", "All"])
def test_a_complete_row_is_a_person_whatever_its_name(audit, name):
    assert audit(f"{PEOPLE}{name},b,1,20\n").rows == 5


def test_a_common_rating_is_no_total_even_with_a_gap(audit):
    assert audit(f"{PEOPLE}Average,b,1,20\nAverage,a,0,21\nAverage,a,0,\n").rows == 7


@pytest.mark.parametrize("row", ["Total,all,1,111", "Total,,1,5", "Average,all,0.75,27.8", "Summa,,1,111"])
def test_a_totals_row_is_refused_or_left_out(audit, row):
    with pytest.raises(InputError, match=r"Line 6 .* totals row.*--totals skip.*--totals keep"):
        audit(f"{PEOPLE}{row}\n")
    found = audit(f"{PEOPLE}{row}\n", totals="skip")
    assert found.rows == 4
    assert any("Left out 1 totals row" in note for note in found.to_dict()["notes"])


def test_totals_may_be_kept(audit):
    assert audit(f"{PEOPLE}Total,,1,5\n", totals="keep").rows == 5


def test_totals_are_judged_over_the_whole_of_a_long_file(audit):
    section = "Al,a,1,2\n" * 9000 + "Subtotal,all,9000,18000\n"
    content = "name,g,d,pay\n" + section * 2 + "Total,all,18000,36000\n"
    with pytest.raises(InputError, match=r"Line 9002 .* holds the sum"):
        audit(content)
    assert audit(content, totals="skip").rows == 18_000


RECORDS = [{"applicant": {"sex": sex, "home": {"state": "OR"}}, "tags": [1], "d": d} for sex, d in ("f1", "f0", "m1")]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
NESTED = {"t.jsonl": JSON_LINES, "t.parquet": pd.DataFrame(RECORDS).to_parquet()}


@pytest.mark.parametrize("name", NESTED)
def test_nested_fields_have_dotted_names(audit, name):
    assert audit(NESTED[name], name, "Applicant.sex").rate("selection_rate", **{"Applicant.sex": "f"}).value == 0.5
    assert audit(NESTED[name], name, "applicant.home.state").rows == 3


@pytest.mark.parametrize("name", NESTED)
@pytest.mark.parametrize("group", ["applicant", "sex"])
def test_the_error_names_the_dotted_form(audit, name, group):
    with pytest.raises(InputError, match=r'"applicant\.sex"'):
        audit(NESTED[name], name, group)


def test_a_late_list_in_json_lines_is_refused(audit):
    with pytest.raises(InputError, match="nested"):
        audit('{"g": "a", "d": 1}\n' * 300 + '{"g": ["a", "b"], "d": 0}\n', "t.jsonl")


def test_text_in_brackets_is_no_list(audit):
    assert audit('{"g": "[18,25]", "d": 1}\n', "t.jsonl").rate("selection_rate", g="[18,25]").value == 1
