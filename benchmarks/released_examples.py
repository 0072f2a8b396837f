"""Run the examples in the first release's docs on today's code: `make released`, or with the names of pages.

A page runs as it was written, but for the upgrade steps below, each of which the changelog must give.
It needs the repository's history, and EVENHAND_DATA for the guides on real data.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))

from doc_examples import has_examples, run_examples  # noqa: E402
from synthetic_movielens import write_movielens  # noqa: E402

RELEASE = "1697ba6"


class Upgrade(NamedTuple):
    page: str
    old: str
    new: str
    in_changelog: str


UPGRADES = [
    Upgrade(
        "measuring.md",
        old="'standardized_mean_difference', 'thresholds']",
        new="'standardized_differences', 'standardized_mean_difference', 'thresholds']",
        in_changelog="such as `standardized_differences`",
    ),
    Upgrade("monitoring.md", old="[monitor]\n", new="[monitor]\nmin_drift = 0\n", in_changelog="`min_drift = 0`"),
]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, capture_output=True, encoding="utf-8").stdout


def released_pages():
    paths = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").splitlines()
    pages = {Path(path).name: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith(".md")}
    return {name: text for name, text in pages.items() if has_examples(text)}


def run_page(name, text):
    """Run a page in the current folder, and say on what terms it ran."""
    terms = "ran as written"
    for upgrade in UPGRADES:
        if upgrade.page == name:
            assert upgrade.in_changelog in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), "Not in the changelog."
            text = text.replace(upgrade.old, upgrade.new)
            terms = "ran after a listed upgrade step"
    invented = name == "movielens.md" and not os.environ.get("MOVIELENS")
    if invented:
        write_movielens(Path.cwd())
        os.environ["MOVIELENS"] = str(Path.cwd())
        terms += ", on invented ratings, so its figures were not compared"
    run_examples(name, text, match_output=not invented)
    return terms


def main(names):
    if not os.environ.get("EVENHAND_DATA"):
        sys.exit("Set EVENHAND_DATA to the folder of real data sets.")
    os.environ["EVENHAND_DATA"] = str(Path(os.environ["EVENHAND_DATA"]).resolve())
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    pages = released_pages()
    broken = []
    for name in names or pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            sys.path.insert(0, folder)
            try:
                print(f"{name}: {run_page(name, pages[name])}", flush=True)
            except Exception:
                traceback.print_exc()
                broken.append(name)
            sys.path.remove(folder)
    sys.exit(f"Broken: {', '.join(broken)}" if broken else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
