"""Every example in the docs runs.

A page's `python` and `sh` blocks run in order, in an empty folder. In a `pycon` block the output must match too.
A shell command must exit with 0, or with the status in a trailing `# exits N`. A block whose fence
has `file=NAME` is saved under that name. `console` blocks, which install or time things, are not run.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("**/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.M | re.S)
RUNNABLE = [page for page in PAGES if re.search(r"^```(python|pycon|sh)$", page.read_text(), re.M)]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    blocks = BLOCK.findall(page.read_text())
    if any("EVENHAND_DATA" in code for *_, code in blocks):
        request.getfixturevalue("real_data")
    if any('environ["MOVIELENS"]' in code for *_, code in blocks) and not os.environ.get("MOVIELENS"):
        pytest.skip("set MOVIELENS to a folder with MovieLens-100k, which may not be redistributed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, file, code in blocks:
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed
            names |= test.globs
        elif language == "sh":
            for command in code.replace("\\\n", " ").splitlines():
                expected = re.search(r"# exits (\d)", command)
                done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
                assert done.returncode == (int(expected[1]) if expected else 0), (
                    f"{command}\n{done.stdout}{done.stderr}"
                )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
