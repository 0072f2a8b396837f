"""What a gate that cannot run leaves for CI, which would otherwise publish the last run's verdict."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.errors import EvenhandError, OverwriteError
from evenhand.output import write_text

_OWN_OUTPUT = {
    "--junit": rb'<testsuites><testsuite name="evenhand',
    "--markdown": rb"# Release gate|# .*\s+May .* be released\?",  # A policy may give the report another title.
    "--json": rb'\{"kind": "gate",',
    "--html": rb"(?s)<!doctype html>.*\.evenhand .* be released\?",
}
"""How each output of an earlier gate begins."""
_OPENING_BYTES = 1 << 16
_NO_VERDICT = "The gate could not run, so there is no verdict. The command's log has the error."
"""The error itself may quote the data, and these files are published."""


@contextlib.contextmanager
def recording_errors(arguments: Sequence[str], verdicts: Sequence[int]) -> Iterator[None]:
    """If the gate ends with a status that is not one of `verdicts`, say so in its outputs.

    These are found among the arguments as typed, since the error may be that they cannot be parsed.
    """
    try:
        yield
    except BaseException as error:
        has_verdict = isinstance(error, SystemExit) and (error.code or 0) in verdicts
        if not has_verdict and not isinstance(error, OverwriteError):
            for flag, path in _outputs_in(arguments):
                _replace_own(Path(path), flag)
        raise


def _outputs_in(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Each flag of an output, with its path."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    return [(flag, path) for flag, path in itertools.pairwise(words) if flag in _OWN_OUTPUT]


def _replace_own(path: Path, flag: str) -> None:
    """Replace an earlier gate's output. Any other file may be an input, which was perhaps not checked for yet."""
    with contextlib.suppress(OSError, EvenhandError):  # The first error is the one to report.
        if not path.is_file():
            return
        with path.open("rb") as file:
            is_own = re.match(_OWN_OUTPUT[flag], file.read(_OPENING_BYTES))
        if is_own:
            write_text(path, _without_a_verdict(flag))


def _without_a_verdict(flag: str) -> str:
    if flag == "--junit":
        from evenhand.govern.junit import error_xml

        return error_xml("evenhand", "gate", _NO_VERDICT)
    if flag == "--json":
        return json.dumps({"error": _NO_VERDICT}) + "\n"
    if flag == "--html":
        return f'<!doctype html>\n<html lang="en"><title>Release gate</title><h1>{_NO_VERDICT}</h1></html>\n'
    return f"# Release gate\n\n**{_NO_VERDICT}**\n"
