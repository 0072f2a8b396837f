"""What a gate that cannot run leaves for CI, which would otherwise publish the last run's verdict."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from evenhand.errors import EvenhandError
from evenhand.output import write_text

_OWN_JUNIT = re.compile(rb'<testsuites><testsuite name="evenhand')
_OWN_MARKDOWN = re.compile(rb"# Release gate|# .*\s+May .* be released\?")
"""A policy may give the report another title."""
_OPENING_BYTES = 2048
_NO_VERDICT = "The gate could not run, so there is no verdict. The command's log has the error."
"""The error itself may quote the data, and these files are published."""


@contextlib.contextmanager
def recording_errors(junit: str | None, markdown: str | None) -> Iterator[None]:
    """If the gate stops with an error, say so in its outputs for CI."""
    try:
        yield
    except Exception:
        from evenhand.govern.junit import error_xml

        _replace_own(junit, _OWN_JUNIT, error_xml("evenhand", "gate", _NO_VERDICT))
        _replace_own(markdown, _OWN_MARKDOWN, f"# Release gate\n\n**{_NO_VERDICT}**\n")
        raise


def _replace_own(path: str | None, opening: re.Pattern[bytes], text: str) -> None:
    """Replace an earlier gate's output. Any other file may be an input, which was perhaps not checked for yet."""
    if not path or not Path(path).is_file():
        return
    with contextlib.suppress(OSError, EvenhandError):  # The first error is the one to report.
        with Path(path).open("rb") as file:
            is_own = opening.match(file.read(_OPENING_BYTES))
        if is_own:
            write_text(path, text)
