"""A policy's `[report]`, which is kept out of the hashes that approvals and stores are bound to."""

import hashlib
import json
import re
import tomllib
from pathlib import Path

from evenhand.errors import InputError, closest
from evenhand.output import json_text
from evenhand.parts import Json
from evenhand.words import ReportOptions, Words, check_withhold_under

_REPORT_HEADER = re.compile(rb"[ \t]*\[[ \t]*report[ \t]*[.\]]")
_ANY_HEADER = re.compile(rb"[ \t]*\[")
_RESULT_START = b'{"kind": '
_ONLY_FOR_REPORTS = ("made", "words", "withhold_under")


def report_options(tables: Json) -> ReportOptions:
    """Check what a policy's `[report]` says."""
    keys = ReportOptions.__annotations__
    for key in keys:
        if key in tables or (isinstance(tables.get("data"), dict) and key in tables["data"]):
            raise InputError(f'"{key}" belongs in [report]{", as in [report.words]" if key == "words" else ""}.')
    table = tables.get("report", {})
    if not isinstance(table, dict):
        raise InputError("report is a table. Write [report], with one bracket.")
    for key in table:
        if key not in keys:
            advice = "It belongs in [report.words]." if key in Words.__struct_fields__ else closest(key, keys)
            raise InputError(f'In [report], "{key}" is not a key. {advice}')
    size = table.get("withhold_under")
    return ReportOptions(
        words=Words.of(table.get("words", {})), withhold_under=None if size is None else check_withhold_under(size)
    )


def without_report_tables(content: bytes) -> bytes:
    """A policy's bytes as they were before `[report]` was added, with the blank lines and comments above it.

    A policy in which this would remove anything else, or leave some of `[report]`, is returned whole.
    """
    kept: list[bytes] = []
    spacing: list[bytes] = []
    is_in_report = False
    for line in content.splitlines(keepends=True):
        if not line.strip() or line.lstrip().startswith(b"#"):
            spacing.append(line)
            continue
        if _ANY_HEADER.match(line):
            is_in_report = bool(_REPORT_HEADER.match(line))
        if not is_in_report:
            kept += [*spacing, line]
        spacing = []
    shorter = b"".join([*kept, *spacing])
    if shorter == content:
        return content
    try:
        whole, rest = (tomllib.loads(text.decode("utf-8-sig")) for text in (content, shorter))
    except ValueError:
        return content
    whole.pop("report", None)
    return shorter if whole == rest else content


def file_hash(file: Path) -> str:
    """A file's SHA-256. A result that is made again on another day, or in other words, is the same evidence."""
    with file.open("rb") as opened:
        is_result = opened.read(len(_RESULT_START)) == _RESULT_START
        opened.seek(0)
        if is_result:
            return hashlib.sha256(_without_date_and_words(opened.read())).hexdigest()
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _without_date_and_words(content: bytes) -> bytes:
    """A saved result as it would be with no date and no words. Any other file is returned whole."""
    try:
        saved = json.loads(content)
        is_as_written = _is_result(saved) and json_text(saved).encode() == content
    except (ValueError, RecursionError):
        return content
    return json_text(_stripped(saved)).encode() if is_as_written else content


def _is_result(value: object) -> bool:
    return isinstance(value, dict) and {"kind", "format", "version", "input"} <= value.keys()


def _stripped(value: object) -> object:
    if isinstance(value, list):
        return [_stripped(item) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = _ONLY_FOR_REPORTS if _is_result(value) else ()
    return {key: _stripped(item) for key, item in value.items() if key not in dropped}
