"""What to tell someone whose data differs from what is stored for the same days, by what it most looks like."""

from collections.abc import Sequence

from evenhand.errors import listing, option
from evenhand.monitor.repeats import Repeat

_FEW = 0.1
"""Under this share of a day's stored people, some rows are stragglers and not the day."""
_PART, _REPLACE = option("part", "NAME"), option("replace", True)


def are_stragglers(stored: int, given: int) -> bool:
    """Whether some rows are too few to be all of a stored day."""
    return given < _FEW * stored


def advice_on_clash(
    repeat: Repeat, stored: int, given: int, *, is_dated: bool, repeated: Sequence[str], cut_in: str | None
) -> str:
    """The likeliest cause alone, since the fix for one cause does harm under another.

    `repeated` has the other days of the same data that are stored already, which a part would count twice. `cut_in`
    is the zone of the day, if the data may hold only some hours of it.
    """
    if stored == given:
        correcting = f"If these are the same people, corrected, use {_REPLACE}."
        if repeated:
            return correcting
        return f"{correcting} Only if none of them is stored, add them under a new part's name: {_PART}."
    if repeated:
        return (
            f"It also repeats {listing(repeated, 3)} as stored, so it must not be added as a new part. If these are "
            f"late rows, add them alone with {_PART}, and the rest without. Or export whole days, and use {_REPLACE}."
        )
    if repeat is Repeat.MORE_ROWS and are_stragglers(stored, given - stored):
        return (
            f"It looks like the same people with a few late rows. If it is everyone, use {_REPLACE}. Only if none of "
            f"them is stored, add them under a new part's name: {_PART}."
        )
    cause = ""
    if cut_in:
        cause = (
            f"This data begins or ends on that day, which runs from midnight in {cut_in}, so the files may be cut at "
            "another zone's midnight. Each would then hold other people of the day, whom replacing would lose. "
        )
    some_twice = " If only some are new, export whole days." if is_dated else ""
    return (
        f"{cause}If these are late rows or other people, add them under a new part's name: {_PART}.{some_twice} Only "
        f"if this is everyone, and the stored counts can go, use {_REPLACE}."
    )
