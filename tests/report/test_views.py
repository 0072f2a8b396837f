import hashlib
import re

import pytest

import evenhand

NAMES = ["<script>alert(1)</script>", "$x_1$", "\x1b[31mred", "a|b [x](y)"]


@pytest.fixture(scope="module")
def result():
    data = {"g": NAMES * 2, "d": [1] * 4 + [0] * 4, "y": [1, 0] * 4, "n": [90, 10, 50, 50, 10, 90, 50, 50]}
    return evenhand.audit(data, "g", decision="d", label="y", count="n", reference={"g": "$x_1$"})


def test_the_page_keeps_text_as_text_and_needs_no_network(result):
    page = result.to_html()
    assert "<script>alert" not in page
    assert '<span class="name">$x_1$</span>' in page
    assert not re.search(r'(src|href)="(?!#)', page)
    assert page.index("<h1>") < page.index("<figure>") < page.rindex("Input and settings")


def test_the_terminal_gets_no_control_characters(result):
    assert "\x1b" not in str(result)
    assert r"\x1b[31mred" in str(result)


def test_markdown_is_escaped(result):
    assert r"a\|b \[x\](y)" in result.to_markdown()
    assert "<script>" not in result.to_markdown()


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frames(result, backend):
    assert len(result.frame(backend=backend)) == 4
    assert len(result.frame("gaps", backend=backend)["difference_low"]) == len(result.to_dict()["gaps"])


def test_notebook_views(result):
    assert "<html" not in result._repr_html_()
    assert "$x_1$" in [label.get_text() for label in result.plot().axes[0].get_yticklabels()]


def test_the_page_records_its_input(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("g,d\na,1\nb,0\n")
    page = evenhand.audit(path, "g", decision="d").to_html()
    assert hashlib.sha256(path.read_bytes()).hexdigest() in page
    assert evenhand.__version__ in page


def test_thousands_of_groups_stay_readable():
    data = {"g": [f"g{i}" for i in range(3000)] * 2, "d": [1] * 3000 + [0] * 3000, "n": [50] * 6000}
    data["n"][1234] = 0
    many = evenhand.audit(data, "g", decision="d", count="n")
    assert len(str(many).splitlines()) < 80
    assert "g1234" in many.findings[0].text
    assert len(many.to_html()) < 500_000
