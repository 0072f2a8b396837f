"""The day of a timestamp in a time zone, by arithmetic that every engine does alike.

No engine is asked about zones, as each has its own rules and its own idea of where it runs. An engine only says in
which quarter of an hour, in UTC, a moment lies. Python then finds the local day of each distinct quarter. So that
they stay few, the quarters of a day are merged, but for those near midnight, whose day depends on daylight saving.
"""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable
from typing import Any

from evenhand.errors import InputError, option

QUARTERS_A_DAY = 96
SECONDS_A_QUARTER = 900
MARK = "|"
"""In a `Day` key, what stands between a date as written and the quarters from that date's start in UTC."""

_CLOCK = r"[ Tt,]([0-9]{1,2}):([0-9]{2})[0-9:.,]* ?([AaPp][Mm])? ?"
ZONED = _CLOCK + r"([Zz]|UTC|GMT|(UTC|GMT)?([+-])([0-9]{2}):?([0-9]{2})?)( ?\[.*\]| [A-Z]+)?$"
"""The end of a timestamp that says how far it is from UTC."""
IN_UTC = r"([Zz]|UTC|GMT|[+-]00:?(00)?)$"
_ZONED = re.compile(ZONED)
_THE_MACHINES_OWN = {"localtime", "posixrules"}


@functools.cache
def zone_named(name: str | None) -> datetime.tzinfo:
    """A zone of the IANA database. Without a name it is UTC."""
    if name is None or name.upper() == "UTC":
        return datetime.UTC
    import zoneinfo

    if name not in _THE_MACHINES_OWN:
        with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            return zoneinfo.ZoneInfo(name)
    known = zoneinfo.available_timezones() - _THE_MACHINES_OWN
    if not known:
        raise InputError("This machine has no database of time zones. Install one: pip install tzdata")
    alike = sorted(zone for zone in known if name.casefold().replace(" ", "_") in zone.casefold())
    example = option("time_zone", alike[0] if alike else "America/New_York")
    raise InputError(f'There is no time zone "{name}". Name one by its place, as in {example}')


@functools.cache
def _offsets(name: str | None) -> tuple[int, int]:
    """The least and the most quarters that a zone's clocks have been, or will be, ahead of UTC."""
    zone = zone_named(name)
    start = datetime.datetime(1971, 1, 1, tzinfo=datetime.UTC)
    moments = (start + datetime.timedelta(days) for days in range(0, 70 * 365, 14))
    offsets = {moment.astimezone(zone).utcoffset() or datetime.timedelta() for moment in moments}
    quarter = datetime.timedelta(seconds=SECONDS_A_QUARTER)
    return min(offsets) // quarter, -(-max(offsets) // quarter)


def whole_times(number: Any, unit: int, floor: Callable[[Any], Any]) -> Any:
    """`number // unit`, for whole numbers. Some engines multiply by a reciprocal, which can fall just short."""
    return floor((number + 0.5) / unit)


def merged_quarters(quarters: Any, zone: str | None, floor: Callable[[Any], Any]) -> Any:
    """For each quarter from a midnight in UTC, one that is surely on the same local day."""
    least, most = _offsets(zone)
    latest = quarters + most
    into_day = latest - whole_times(latest, QUARTERS_A_DAY, floor) * QUARTERS_A_DAY
    # Past this point it is the same day under every offset.
    beyond = into_day - (most - least)
    is_beyond = whole_times(beyond, 4 * QUARTERS_A_DAY, floor) + 1  # 0 or 1, by arithmetic that every engine has
    return quarters - beyond * is_beyond


def local_day(date: datetime.date, quarters: int, zone: str | None) -> datetime.date:
    """The day, in a zone, of the moment some quarters after a date's start in UTC."""
    start = datetime.datetime.combine(date, datetime.time(), datetime.UTC)
    return (start + datetime.timedelta(seconds=quarters * SECONDS_A_QUARTER)).astimezone(zone_named(zone)).date()


def quarter_of(text: str) -> int | None:
    """The quarters from the start of a timestamp's date in UTC, or None if it has no zone."""
    found = _ZONED.search(text)
    if not found:
        return None
    hour, minute, half, _, _, sign, hours_ahead, minutes_ahead, _ = found.groups()
    hours = int(hour) if half is None else int(hour) % 12 + (12 if half.lower() == "pm" else 0)
    ahead = 60 * int(hours_ahead or 0) + int(minutes_ahead or 0)
    return (60 * hours + int(minute) - (-ahead if sign == "-" else ahead)) // 15
