"""What a user says about a report and not about the data: their own words, and the smallest group to show."""

import datetime
import os
from collections.abc import Mapping
from typing import Any, Self, TypedDict

from evenhand.errors import InputError, closest, option
from evenhand.parts import Part, changed

WITHHOLD_UNDER = 5
"""Pages withhold the figures of groups with fewer people than this, unless the user gives another number."""

WITHHELD = "It is withheld, as it would give away the figures of very few people."
"""The reason that stands in an estimate's place on a page."""

_OPPOSITES = (("decision", "no_decision"), ("outcome", "no_outcome"))
_LONGEST = 200


class Words(Part, frozen=True, kw_only=True):
    """The user's own words. Each of the first four completes "people who were ..."."""

    decision: str | None = None
    """The positive decision, as in "labelled high risk"."""
    no_decision: str | None = None
    outcome: str | None = None
    """The label's positive value (1, yes, or the one named in `positive`), as in "re-arrested"."""
    no_outcome: str | None = None
    people: str | None = None
    """A plural, as in "defendants"."""
    title: str | None = None
    columns: Mapping[str, str] | None = None
    values: Mapping[str, Mapping[str, str]] | None = None
    """For each of some columns, the names of some of its values."""

    @classmethod
    def of(cls, given: object) -> Self:
        """Check words as users write them."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            raise InputError(f"words must say what each phrase stands for: {option('words', {'decision': 'hired'})}")
        checked: dict[str, Any] = {}
        for key, value in given.items():
            if key not in cls.__struct_fields__:
                raise InputError(f'words has no key "{key}". {closest(str(key), cls.__struct_fields__)}')
            if key == "columns":
                checked[key] = _names(key, value)
            elif key == "values":
                by_column = _table(key, value).items()
                checked[key] = {str(column): _names(f"values.{column}", names) for column, names in by_column}
            elif value is not None:
                checked[key] = _phrase(key, value)
        for yes, no in _OPPOSITES:
            if yes in checked and checked[yes].casefold() == checked.get(no, "").casefold():
                raise InputError(f'In words, {yes} and {no} are both "{checked[yes]}". Give each its own phrase.')
        return cls(**checked)

    def over(self, earlier: "Words | None") -> "Words":
        """These words, and the earlier ones for whatever these do not say."""
        if earlier is None:
            return self
        stated = {name: getattr(self, name) for name in self.to_dict()}
        for pair in _OPPOSITES:
            # Half of an earlier pair could contradict the new half.
            if not stated.keys().isdisjoint(pair):
                stated |= {name: getattr(self, name) for name in pair}
        for name in ("columns", "values"):
            if name in stated:
                stated[name] = {**(getattr(earlier, name) or {}), **stated[name]}
        return changed(earlier, **stated)


WordsLike = Words | Mapping[str, Any]


class ReportOptions(TypedDict, total=False):
    """The options of every job with a report. `takes_words` keeps them from the job, so they change no figure."""

    words: WordsLike | None
    withhold_under: int | None


def _phrase(key: str, given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        raise InputError(f"In words, {key} is {given!r}. Give some text, or leave it out.")
    if len(given) > _LONGEST:
        raise InputError(f"In words, {key} has {len(given):,} characters. Give at most {_LONGEST}.")
    return " ".join(given.split())


def _table(key: str, given: object) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        example = "columns.dti=debt to income" if key == "columns" else "values.sex.F=Women"
        raise InputError(f'In words, {key} must say what it names, as in --words "{example}" (in Python, a dict).')
    return given


def _names(key: str, given: object) -> dict[str, str]:
    names = {str(old): _phrase(f"{key}.{old}", new) for old, new in _table(key, given).items()}
    first_named: dict[str, str] = {}
    for old, new in names.items():
        first = first_named.setdefault(new.casefold(), old)
        if first != old:
            raise InputError(
                f'In words, {key} calls both "{first}" and "{old}" "{new}", so a reader could not tell them apart. '
                "Give each its own name. To count two values as one group, use the option same."
            )
    return names


def check_withhold_under(given: object) -> int:
    """Refuse anything but a number of people."""
    if isinstance(given, bool) or not isinstance(given, int) or given < 0:
        raise InputError(
            f"withhold_under is {given!r}. Give a whole number of people, or 0 to show every group: "
            f"{option('withhold_under', 10)}"
        )
    return given


def date_made() -> str:
    """Today, as a result records it. `SOURCE_DATE_EPOCH` stands in for the clock, so that files can be rebuilt."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    if not epoch:
        return datetime.date.today().isoformat()
    try:
        return datetime.datetime.fromtimestamp(int(epoch), datetime.UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        raise InputError(f'SOURCE_DATE_EPOCH is "{epoch}". Set it to the seconds since 1970, or unset it.') from None
