"""MkDocs hooks that make a site of pages which are written to be read in the repository too."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
ROOT_PAGES = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md", "CONTRIBUTING.md": "CONTRIBUTING.md"}
"""The pages outside docs/, and their names in the site."""


def on_files(files, config):
    """Add the pages at the repository's root, whose links lead into docs/."""
    for name, name_in_site in ROOT_PAGES.items():
        if (ROOT / name).exists():
            text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
            files.append(File.generated(config, name_in_site, content=text))
    return files


def on_page_markdown(markdown, **_):
    """Point links at the moved pages, and show the name of each example file above it."""
    for name, name_in_site in ROOT_PAGES.items():
        markdown = markdown.replace(f"](../{name}", f"]({name_in_site}").replace(f"]({name}", f"]({name_in_site}")
    return re.sub(r"^(```\w+) file=(\S+)$", r'\1 title="\2"', markdown, flags=re.M)
