"""The batches that a user means by a name, a longer period or a range."""

from collections.abc import Sequence

from evenhand.data.dates import iso_period
from evenhand.errors import InputError, closest


def places_of(period: str, names: Sequence[str]) -> tuple[int, int]:
    """The place of a period's first batch, and the place after its last."""
    ends = [period] if period in names else [name.strip() for name in period.split("..")[:2]]
    places = [place for name in ends for place in _places_within(name, names)]
    return min(places), max(places) + 1


def refuse_unknown(name: str, names: Sequence[str]) -> None:
    """Refuse a name that no batch has."""
    if name not in names:
        raise InputError(f'The store has no batch "{name}". {closest(name, names)}')


def _places_within(name: str, names: Sequence[str]) -> list[int]:
    """A batch's place, or those of the shorter batches that make up a period, such as the days of a month."""
    asked = iso_period(name)
    stored = {} if name in names else {place: one for place, one in enumerate(map(iso_period, names)) if one}
    if asked is None or not stored:
        refuse_unknown(name, names)
        return [names.index(name)]
    kind, start, end = asked
    places = [place for place, (_, first, after) in stored.items() if first < end and start < after]
    if not places:
        raise InputError(f'The store has no batch in "{name}". Its batches run from {names[0]} to {names[-1]}.')
    first, last = places[0], places[-1]
    if stored[first][1] < start or end < stored[last][2]:
        nearest = "..".join(dict.fromkeys([names[first], names[last]]))
        raise InputError(
            f'The store has no batch "{name}", and its batches do not begin and end with that {kind}. Give a batch, '
            f"or a range as FIRST..LAST. The {kind} lies within {nearest}"
        )
    return places
