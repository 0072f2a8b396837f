"""The manual builds as a site, in strict mode, with every public name and nothing from the network."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PUBLIC_MODULES = ["evenhand", "evenhand.metrics", "evenhand.mitigate", "evenhand.ranking"]

pytestmark = pytest.mark.xdist_group("manual")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


@pytest.fixture(scope="module")
def searchable(site):
    """The text of each section that the search can find, by the section's anchor."""
    sections = json.loads((site / "search" / "search_index.json").read_text(encoding="utf-8"))["docs"]
    return {section["location"].partition("#")[2]: section["text"] for section in sections}


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_every_public_name_has_an_entry_that_the_search_finds(searchable, module):
    names = {f"{module}.{name}" for name in importlib.import_module(module).__all__}
    expected = names - {*PUBLIC_MODULES, "evenhand.__version__"}
    assert sorted(name for name in expected if not searchable.get(name)) == []


@pytest.mark.parametrize("method", ["result.Result.to_json", "Monitor.add", "mitigate.GroupThresholds.predict"])
def test_own_and_inherited_methods_have_entries(site, method):
    reference = "".join(page.read_text(encoding="utf-8") for page in site.glob("api/*.html"))
    assert f'id="evenhand.{method}"' in reference


def test_a_parameter_with_choices_shows_its_real_default(searchable):
    entry = re.sub(r"<[^>]+>", "", searchable["evenhand.audit"])
    assert re.search(r"favorable\s*\(.*?default:\s*([^\s)]+)", entry, re.S)[1] == "None"


def test_no_page_or_style_loads_from_the_network(site):
    remote = re.compile(r"""(?:<(?:script|link|img|iframe)\b[^>]*(?:src|href)=|url\(|@import )["']?(?:https?:)?//""")
    files = [*site.glob("**/*.html"), *site.glob("**/*.css")]
    assert files
    assert [file.name for file in files if remote.search(file.read_text(encoding="utf-8"))] == []


def test_no_fence_or_table_is_left_as_plain_text(site):
    unrendered = re.compile(r"<p>[^<]*(```|\|---)")
    assert [page.name for page in site.glob("**/*.html") if unrendered.search(page.read_text(encoding="utf-8"))] == []
