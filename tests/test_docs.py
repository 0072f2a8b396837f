"""Every example in the docs runs, in an empty folder. `doc_examples` says how."""

import os
import re
import sys
from pathlib import Path

import pytest
from doc_examples import BLOCK, has_examples, run_examples
from synthetic_movielens import write_movielens

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("**/*.md"))]
MOVIELENS = ROOT / "docs" / "movielens.md"
RUNNABLE = [page for page in PAGES if has_examples(page.read_text()) and page != MOVIELENS]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, empty_folder, request):
    if any("EVENHAND_DATA" in code for *_, code in BLOCK.findall(page.read_text())):
        request.getfixturevalue("real_data")
    run_examples(str(page), page.read_text())


def test_the_movielens_guide_meets_its_demands(empty_folder, monkeypatch):
    """On invented ratings, unless MOVIELENS names the real ones, whose figures the guide prints."""
    is_real = bool(os.environ.get("MOVIELENS"))
    if not is_real:
        write_movielens(empty_folder)
        monkeypatch.setenv("MOVIELENS", str(empty_folder))
    names = run_examples(str(MOVIELENS), MOVIELENS.read_text(), match_output=is_real)
    assert names["before"].lowest[0].estimate.value < 0.2
    assert names["after"].lowest[0].estimate.value == pytest.approx(0.8, abs=0.01)
    women, men = names["result"].users
    assert abs(women.loss - men.loss) <= 0.005
    assert (empty_folder / "reranking.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
