"""What a Local Law 144 summary says besides its figures: names, dates, the data's source, and reasons."""

import contextlib
import datetime
from collections.abc import Mapping
from typing import Any

from evenhand.data.toml import read_toml
from evenhand.data.values import text_of
from evenhand.errors import InputError, closest, flags
from evenhand.output import PathLike
from evenhand.parts import Part

REQUIRED = {
    "tool": "the name of the tool",
    "auditor": "who did the audit",
    "audit_date": "the date of the audit",
    "in_use_since": "the date on which the tool came into use",
    "data_source": "where the data came from",
    "data_explanation": "who is in the data, from which period, and what being selected means",
}
_KEYS = (*REQUIRED, "employer", "small_category_reason", "reasons")
_DATE_FORMATS = ("%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y")


class About(Part, frozen=True, kw_only=True):
    """The auditor's own words. Dates are year first."""

    tool: str
    auditor: str
    audit_date: str
    in_use_since: str
    data_source: str
    data_explanation: str
    employer: str | None = None
    small_category_reason: str | None = None
    reasons: Mapping[str, str]
    """For each column by which rows were left out, why."""


def entries_of(given: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of a TOML file or a mapping, with some of them given anew."""
    entries = {}
    if given is not None:
        entries = dict(given) if isinstance(given, Mapping) else read_toml(given)
    reasons = _reasons(entries.get("reasons", {})) | _reasons(overrides.get("reasons", {}))
    return entries | {key: value for key, value in overrides.items() if value is not None} | {"reasons": reasons}


def about_of(given: PathLike | Mapping[str, Any] | None) -> About:
    """Check a TOML file or a mapping, and refuse it with a list of all that it lacks."""
    entries = entries_of(given, {})
    for key in entries:
        if key not in _KEYS:
            raise InputError(f'A summary has no entry "{key}". {closest(key, _KEYS)}')
    reasons = entries.pop("reasons")
    texts = {key: text for key, value in entries.items() if (text := _text(key, value))}
    _refuse_incomplete([key for key in REQUIRED if key not in texts])
    for key in ("audit_date", "in_use_since"):
        texts[key] = _date(key, texts[key])
    return About(**texts, reasons=reasons)


def _text(key: str, value: Any) -> str | None:
    if not isinstance(value, str | datetime.date | None):
        raise InputError(f"{key} is {value!r}, but must be text. Put it in quotes.")
    return text_of(value)


def _reasons(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise InputError('reasons gives one for each column. Under a line [reasons], write: Status = "They withdrew."')
    if misplaced := [key for key in given if key in _KEYS]:
        raise InputError(f"{misplaced[0]} stands among the reasons. Move it above the line [reasons].")
    return {str(column): text for column, reason in given.items() if (text := _text(column, reason))}


def _refuse_incomplete(absent: list[str]) -> None:
    if not absent:
        return
    lines = [f"  {flags(key, True)}: {REQUIRED[key]}" for key in absent]
    raise InputError(
        "\n".join(["The summary cannot be published without:", *lines])
        + f'\nGive each as an option, or in a file named by --about, with lines such as {absent[0]} = "..."'
    )


def _date(key: str, text: str) -> str:
    for date_format in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text, date_format).date().isoformat()
    raise InputError(
        f'{flags(key, True)} is "{text}", which is not clearly a date. Write 2026-03-31 or March 31, 2026.'
    )
