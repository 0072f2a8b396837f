import evenhand

DATA = {
    "g": list("aaaabbbbcccc"),
    "d": [1, 0, 1, 0] * 3,
    "y": [1, 1, 0, 0] * 3,
    "n": [400, 100, 300, 200, 400, 100, 200, 300, 400, 100, 100, 400],
}


def audit(**settings):
    return evenhand.audit(DATA, "g", decision="d", label="y", count="n", **settings)


def test_comparisons_with_the_reference_are_among_the_findings():
    text = audit(reference={"g": "b"}).to_html().split("Four-fifths rule</h2>")[0]
    assert "g: a against g: b (the reference)" in text
    assert "g: c against g: b (the reference)" in text
    assert "g: c against g: a" not in text
    assert "the reference" not in audit().to_markdown()


def test_equal_opportunity_names_its_rate_when_negative_is_good():
    text = audit(favorable="negative").to_html()
    assert "equal opportunity compares the true negative rate" in text
    assert "Equal opportunity (true negative rate)" in text
    assert "equal opportunity compares" not in audit(favorable="positive").to_html()


def test_a_combined_report_opens_in_brief_with_distinct_titles():
    parts = audit(), audit(favorable="negative"), evenhand.sample_size(0.5, 0.4)
    brief = evenhand.combine(*parts).to_markdown().split("\n## ")[0]
    assert "Fairness audit by g (1): " in brief
    assert "Fairness audit by g (2): " in brief
    assert "Sample size: It takes" in brief
