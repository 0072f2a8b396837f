"""Refusing files or sheets that repeat each other's rows, such as a master list beside its parts, with what to read."""

import contextlib
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evenhand.data.overlap_samples import Sampler
from evenhand.data.overlaps import FEWEST_SHARED, Roles, Sample, is_no_coincidence, shared_records
from evenhand.data.paths import File
from evenhand.errors import InputError, flags, listing, option, quoted, shell_word

Samples = Mapping[int, Sample]
"""By the number of their part."""
Pair = tuple[int, int]
"""Two parts, the larger first."""

_MASTERS_TRIED, _PAIRS_TRIED = 3, 20
_NEARLY_ALL = 0.99
_MOST_LISTED = 8


class Place(NamedTuple):
    """Where a part's rows are: a file, or one of several sheets that are read from it."""

    file: File
    sheet: str | None = None


class Repetition(NamedTuple):
    """A part that has the rows of others."""

    master: int
    parts: list[int]
    needless: list[int]
    """Without these, everyone is there once. It is empty if no choice of parts does that."""


def refuse_repeated_parts(places: Sequence[Place], sampler: Sampler, used: Sequence[int]) -> None:
    """Refuse parts that are read together, if some records are in more than one."""
    suspects = sampler.suspects()
    if not suspects:
        return
    roles = sampler.roles(used)
    # A sheet's name becomes a column, which is worth keeping. Of files, one is easier to name than many.
    prefer_parts = all(place.sheet for place in places)
    found = _repetition(sampler.samples(suspects), roles, prefer_parts)
    if found and len(suspects) < len(places):
        found = _repetition(sampler.samples(range(len(places))), roles, prefer_parts) or found._replace(needless=[])
    if found:
        raise _refusal(places, found)


def _repetition(samples: Samples, roles: Roles, prefer_parts: bool) -> Repetition | None:
    samples = dict(sorted(samples.items(), key=lambda item: -item[1].size))
    # A rank or the day of the export may differ in a master list, so the columns in use are tried alone too.
    if found := _exact_sum(samples, roles._replace(used=())) or _exact_sum(samples, roles):
        return found if prefer_parts else found._replace(needless=found.parts)
    candidates = _likely_pairs(samples, roles)
    if any(shared_records(samples[one], samples[other], roles) for one, other in candidates[:_PAIRS_TRIED]):
        pairs = [(one, other) for one, other in candidates if shared_records(samples[one], samples[other], roles)]
        master = next(part for part in samples if any(part == one for one, _ in pairs))
        parts = sorted(other for one, other in pairs if one == master)
        return Repetition(master, parts, _needless(samples, roles, pairs))
    return _exact_copy(samples, roles)


def _exact_sum(samples: Samples, roles: Roles) -> Repetition | None:
    """A part whose rows are just those of two or more others. This alone shows a master list of a few narrow columns.

    Only the columns in use count, or all if none is.
    """
    if len(samples) < 3:
        return None
    rows = {}
    for part, sample in samples.items():
        unused = [column for column in range(sample.cells.shape[1]) if column not in roles.used]
        rows[part] = Counter(sample.counts(sample.rows(unused if roles.used else roles.counters)))
    for master in itertools.islice(samples, _MASTERS_TRIED):
        parts = sorted(part for part in samples if part != master and rows[part] <= rows[master])
        together: Counter[int] = Counter()
        for part in parts:
            together.update(rows[part])
        if len(parts) < 2 or together != rows[master] or not is_no_coincidence(list(together.values()), 1):
            continue
        if roles.key is None or _share_in(samples[parts[0]], [samples[master]], [roles.key]):
            return Repetition(master, parts, [master])
    return None


def _exact_copy(samples: Samples, roles: Roles) -> Repetition | None:
    first_with: dict[frozenset[tuple[int, int]], int] = {}
    comparisons = len(samples) * (len(samples) - 1) // 2
    for part, sample in samples.items():
        rows = sample.counts(sample.rows(roles.counters))
        first = first_with.setdefault(frozenset(rows.items()), part)
        if first != part and is_no_coincidence(list(rows.values()), comparisons):
            return Repetition(first, [part], [part])
    return None


def _likely_pairs(samples: Samples, roles: Roles) -> list[Pair]:
    """Parts with equal rows, from those with the greatest share. Each row links a part to the largest that has it."""
    links: Counter[Pair] = Counter()
    for without in {(), tuple(roles.counters)}:
        holder: dict[int, int] = {}
        for part, sample in samples.items():
            rows = sample.rows(without)
            links.update((holder.setdefault(row, part), part) for row in rows[sample.lone(rows)].tolist())
    pairs = [(one, other) for (one, other), shared in links.items() if one != other and shared >= FEWEST_SHARED]
    return sorted(pairs, key=lambda pair: -links[pair] / samples[pair[1]].size)


def _needless(samples: Samples, roles: Roles, pairs: Sequence[Pair]) -> list[int]:
    """The parts to leave out so that everyone is read once: the small ones if that will do, or else the large."""
    partners: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        partners[one].add(other)
        partners[other].add(one)
    masters = {one for one, _ in pairs if len(samples[one].times) >= _NEARLY_ALL * samples[one].size}
    largest_first = list(samples)
    for order in (largest_first[::-1], largest_first):
        kept = set(samples)
        for part in order:
            if others := [samples[other] for other in partners[part] & kept]:
                identities = list(_identities(others, roles))
            else:  # It may be too small to have shown itself, and yet be found in a master list whose rows all differ.
                others = [samples[other] for other in (kept & masters) - {part}]
                identities = list(_identities(others, roles._replace(key=None))) if others else []
            if any(_share_in(samples[part], others, columns) >= _NEARLY_ALL for columns in identities):
                kept.remove(part)
        left = {part: sample for part, sample in samples.items() if part in kept}
        if not any(shared_records(left[one], left[other], roles) for one, other in _likely_pairs(left, roles)):
            return sorted(samples.keys() - kept)
    return []


def _identities(samples: Sequence[Sample], roles: Roles) -> Iterator[list[int]]:
    """The sets of columns by which a record may be known again, although a cell was edited."""
    if roles.key is not None and all(sample.has_key(roles.key) for sample in samples):
        yield [roles.key]
    columns = [column for column in range(samples[0].cells.shape[1]) if column not in roles.counters]
    yield columns
    for edited in roles.used:
        yield [column for column in columns if column != edited]


def _share_in(sample: Sample, others: Sequence[Sample], columns: Sequence[int]) -> float:
    """The share of a part's rows that others have too, in some columns."""

    def rows(of: Sample) -> Counter[int]:
        return Counter(of.counts(of.cells[:, columns].sum(axis=1, dtype=np.uint64)))

    together: Counter[int] = Counter()
    for other in others:
        together.update(rows(other))
    return (rows(sample) & together).total() / sample.size


def namer(places: Sequence[Place]) -> Callable[[Place], str]:
    """How a message names one of some places: with its folder, if two files have one name."""
    files = {place.file for place in places}
    return functools.partial(_name, in_full=len({file.name for file in files}) < len(files))


def _refusal(places: Sequence[Place], found: Repetition) -> InputError:
    name = namer(places)
    master = places[found.master]
    parts = [places[part] for part in found.parts]
    if master.sheet and all(part.file == master.file for part in parts):
        repeated = quoted(part.sheet for part in parts)
    else:
        repeated = listing(parts, name=name)
    subject = name(master)
    if found.needless:
        rows = "the rows"
        fix = _what_to_read(places, [places[part] for part in found.needless], name)
    else:
        rows = "some rows"
        fix = "Export them again so that they do not overlap, or delete the repeated rows from one."
    return InputError(
        f"{subject[0].upper()}{subject[1:]} repeats {rows} of {repeated}, so those people would be counted twice. "
        f"{fix} If they are other applications, give {option('totals', 'keep')}."
    )


def _what_to_read(places: Sequence[Place], needless: Sequence[Place], name: Callable[[Place], str]) -> str:
    kept = [place for place in places if place not in needless]
    files = list(dict.fromkeys(place.file for place in kept))
    sheets = list(dict.fromkeys(place.sheet for place in kept if place.sheet))
    if len(files) <= _MOST_LISTED and not any(place.file in files for place in needless):
        return f"Read only {' '.join(shell_word(_path(file)) for file in files)}."
    if all(place.sheet and place.sheet not in sheets for place in needless):
        return f"Read only {' '.join(flags('sheet', title) for title in sheets)}."
    return f"Leave out {listing(needless, name=name)}."


def _name(place: Place, *, in_full: bool) -> str:
    file = _path(place.file) if in_full else place.file.name
    return f'sheet "{place.sheet}" of "{file}"' if place.sheet else f'"{file}"'


def _path(file: File) -> str:
    """A file as the user could name it from here."""
    if file.name == "standard input":
        return "-"
    with contextlib.suppress(ValueError, OSError):
        return str(file.path.relative_to(Path.cwd()))
    return str(file.path)
