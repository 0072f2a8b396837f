"""The workbooks of adverse impact and of funnels."""

import openpyxl

import evenhand

DATA = {
    "sex": list("ffffmmmm"),
    "req": list("aabbaabb"),
    "hired": [1, 0] * 4,
    "n": [21, 79, 19, 81, 52, 48, 48, 52],
}


def sheets_of(result, path):
    result.to_xlsx(path / "book.xlsx")
    tables = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path / "book.xlsx").worksheets[1:]}
    return {title: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for title, rows in tables.items()}


def test_impact_has_a_sheet_for_each_question(tmp_path):
    result = evenhand.impact(DATA, "sex", decision="hired", count="n", control="req", favorable="positive")
    sheets = sheets_of(result, tmp_path)
    assert list(sheets)[:-1] == [
        "Impact ratios",
        "Within the same req",
        "Odds ratios within req",
        "Gaps in one req",
        "Each req",
    ]
    women = sheets["Impact ratios"][0]
    assert (women["Group"], women["People"], women["Compared with"], women["Impact ratio"]) == ("f", 200, "m", 0.4)


def test_each_row_of_a_funnel_names_its_step_and_its_comparison(tmp_path):
    result = evenhand.funnel(DATA, "sex", status="hired", stages=["0", "1"], count="n", control="req", rows="furthest")
    sheets = sheets_of(result, tmp_path)
    assert list(sheets) == ["Findings", "Stages", "Steps", "Within the same req", "Input and settings"]
    assert (sheets["Steps"][0]["Step"], sheets["Steps"][0]["Passed"]) == ("0 to 1", 40)
    assert "Impact ratio to m" in result.to_markdown()
    assert "Points from f, within req" in result.to_markdown()


def test_a_top_share_says_that_all_strata_have_one_cut_off():
    data = {"sex": list("fm") * 20, "req": list("aabb") * 10, "score": list(range(40))}
    result = evenhand.impact(data, "sex", score="score", top=0.25, control="req", favorable="positive")
    assert "one score for every req" in " ".join(result.reading.text)


def test_sets_of_tags_that_were_left_out_are_written_in_words():
    data = {"race": ["White; Asian", "White", "Asian"] * 2, "ok": [1, 0, 1, None, 1, 0]}
    result = evenhand.impact(data, tags="race", decision="ok", drop_missing=True, favorable="positive")
    assert "Asian + White 1 (50.0% of them)" in " ".join(result.reading.text)
