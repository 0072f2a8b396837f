"""The hiring guide's commands print what the guide quotes, and find the planted gap and no other."""

import shlex
from pathlib import Path

from test_docs import BLOCK, ROOT

BLOCKS = BLOCK.findall((ROOT / "docs" / "hiring.md").read_text())


def test_the_guide_shows_no_python():
    assert {language for language, _, _ in BLOCKS} == {"sh", "text", "toml", "csv"}


def test_it_quotes_what_the_commands_print(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = {}
    for language, file, code in BLOCKS:
        if file:
            Path(file).write_text(code)
        elif language == "sh":
            _, command, *arguments = shlex.split(code.replace("\\\n", " "), comments=True)
            done = cli(command, *arguments)
            printed[command] = " ".join((done.out + done.err).split())
        else:
            for line in code.splitlines():
                assert " ".join(line.split()) in printed[command]
    findings = printed["funnel"].partition("By Gender")[0]
    assert "Assessed to Interviewed" in findings
    assert "Applied to Assessed" not in findings
    assert "Interviewed to Hired" not in findings
    assert "| Female | 2,242 | 827 | 36.9% | 0.688 |" in Path("summary.md").read_text()
