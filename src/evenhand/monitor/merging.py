"""New pieces beside the stored pieces of the same batch: which are added, which take another's place, and which clash.

The store keeps counts and not rows, so it knows people only by their part, their day and their counts. Data under a
part's name stands for that part alone. Data without one stands for everyone on its days, or without days, in its batch.
"""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from evenhand.errors import InputError, flags, listing, option, quoted
from evenhand.govern.policy import Policy
from evenhand.monitor.assembling import assembled, pieces_of, with_pieces
from evenhand.monitor.clashes import advice_on_clash, are_stragglers
from evenhand.monitor.pieces import Piece, files_of, version_of
from evenhand.monitor.repeats import (
    CONFLICTS,
    NO_COINCIDENCE,
    UNLIKELY,
    Repeat,
    log_chance_of_near_counts,
    log_chance_of_same_counts,
    repeat_of,
)
from evenhand.monitor.rereading import is_counted_otherwise
from evenhand.monitor.status import BatchOutcome, Replacement
from evenhand.monitor.store import Batch

_SAME_PEOPLE = (Repeat.SAME, Repeat.MORE_LABELS)
_OTHER_PEOPLE = (Repeat.OTHER_DATA, Repeat.MORE_ROWS, Repeat.FEWER_ROWS)
_LONGEST_REST = 5
"""The days from one working day to the next, over Easter."""
_OUTCOMES: tuple[BatchOutcome, ...] = ("replaced", "added", "labels updated", "unchanged")
"""A batch's outcome is the first of these that any of its pieces had."""


@dataclass(frozen=True)
class _Meeting:
    """Some new pieces, and the stored ones that may hold the same people."""

    new: Sequence[Piece]
    stored: Sequence[Piece]
    repeat: Repeat | None
    """None if there was nothing to compare."""

    @property
    def is_dated(self) -> bool:
        return all(piece.days for piece in (*self.new, *self.stored))


@dataclass(frozen=True)
class Export:
    """All the batches that were given together."""

    days: Sequence[str]
    repeats_stored_people: bool
    """Whether some of it has the stored counts, beyond coincidence."""
    repeated_days: Sequence[str]
    """The days that have the stored counts, unless they are too small to tell."""

    @classmethod
    def of(cls, batches: Sequence[Batch], merges: Iterable["Merge"]) -> "Export":
        """`merges` are those of the batches whose names are taken."""
        same = [meeting for merge in merges for meeting in merge.meetings if meeting.repeat in _SAME_PEOPLE]
        log_chance = sum(_log_chance(meeting.new) for meeting in same)
        days = [day for meeting in same for day in meeting.new[0].days] if log_chance < UNLIKELY else []
        return cls([day for batch in batches for day in batch.days], log_chance < NO_COINCIDENCE, days)

    @property
    def first_day(self) -> str:
        """Empty without a time column."""
        return self.days[0] if self.days else ""

    @property
    def last_day(self) -> str:
        """Empty without a time column."""
        return self.days[-1] if self.days else ""

    def may_cut(self, meeting: _Meeting) -> bool:
        """Whether it begins or ends on a meeting's day, and so may hold only some of it."""
        return not {self.first_day, self.last_day}.isdisjoint(meeting.new[0].days)

    def stands_apart(self, meeting: _Meeting) -> bool:
        """Whether a meeting's few rows lie days before all the rest, as late rows do and an export's cut does not."""
        if not _are_late(meeting) or meeting.new[0].days != (self.first_day,) or len(self.days) < 2:
            return False
        first, second = map(datetime.date.fromisoformat, self.days[:2])
        return (second - first).days > _LONGEST_REST


class Merge:
    """A batch that is given under a name that is taken."""

    def __init__(self, policy: Policy, old: Batch, new: Batch, overwrite: bool) -> None:
        self._policy, self._columns = policy, policy.columns
        self._old, self._new, self._overwrite = old, new, overwrite
        self._stored = pieces_of(old)
        self._part = new.pieces[0].part
        self._rivals = [piece for piece in self._stored if self._part in (None, piece.part, *piece.merged_parts)]
        self.meetings = [self._meeting(pieces) for pieces in self._by_day()]

    def result(self, export: Export) -> tuple[BatchOutcome, Batch]:
        """What becomes of the batch, and its new content."""
        outcomes: set[BatchOutcome] = set()
        dropped: list[Piece] = []
        added: list[Piece] = []
        for meeting in self.meetings:
            outcome = self._outcome(meeting, export)
            outcomes.add(outcome)
            if outcome != "unchanged":
                dropped += meeting.stored
                added += self._successors(meeting)
        if self._overwrite:
            # Under another condition or zone, a day of the same history may have nobody left.
            own = [piece for piece in self._rivals if piece.part == self._part and len(piece.days) == 1]
            between = [piece for piece in own if export.first_day < piece.days[0] < export.last_day]
            dropped += [piece for piece in between if self._is_outdated(piece)]

        kept = _without(self._stored, dropped)
        outcome = min(outcomes, key=_OUTCOMES.index)
        if not added:
            return outcome, self._old
        if not kept and len(added) == len(self._new.pieces):
            return outcome, with_pieces(self._new, added)
        return outcome, assembled(self._old, sorted([*kept, *added], key=lambda piece: piece.days), self._columns)

    def replacement(self, merged: Batch) -> Replacement:
        """What was discarded to make the batch `merged`."""
        discarded = _without(self._stored, merged.pieces)
        other_parts = {part: _people(own) for part, own in _by_part(discarded).items() if part and part != self._part}
        return Replacement(
            batch=self._old.name,
            before=self._old.tally.n,
            after=merged.tally.n,
            days=tuple(sorted({day for piece in discarded for day in piece.days})),
            discarded_parts=other_parts or None,
        )

    def _is_outdated(self, stored: Piece) -> bool:
        """Whether a piece was cut or counted by other rules than the new ones."""
        new = self._new.pieces[0]
        has_other_zone = None not in (stored.zone, new.zone) and stored.zone != new.zone
        return has_other_zone or is_counted_otherwise(stored.tally, self._columns)

    def _by_day(self) -> list[list[Piece]]:
        """The new pieces, day by day if the stored ones can be told apart by day too."""
        if not all(piece.days for piece in self._rivals):
            return [list(self._new.pieces)]
        by_day: dict[tuple[str, ...], list[Piece]] = {}
        for piece in self._new.pieces:
            by_day.setdefault(piece.days, []).append(piece)
        return list(by_day.values())

    def _meeting(self, new: Sequence[Piece]) -> _Meeting:
        stored = _sharing_days(self._rivals, new)
        if not stored or self._overwrite:  # Replacing is also how counts that no longer fit the policy are mended.
            return _Meeting(new, stored, None)
        unnamed = [piece for piece in stored if piece.part is None]
        if self._part is None and 0 < len(unnamed) < len(stored):
            # It may be a retry of what came before the named parts.
            repeat = self._repeat(unnamed, new)
            if repeat in _SAME_PEOPLE:
                return _Meeting(new, unnamed, repeat)
        return _Meeting(new, stored, self._repeat(stored, new))

    def _repeat(self, stored: Sequence[Piece], new: Sequence[Piece]) -> Repeat:
        """How new pieces stand to stored ones: in all, and then in each version."""
        repeat = self._in_all(stored, new)
        before, after = ({piece.version for piece in pieces} for pieces in (stored, new))
        if after == {None}:
            would_blur_versions = len(before) > 1 and repeat in (Repeat.MORE_LABELS, Repeat.MORE_ROWS)
            return Repeat.OTHER_VERSION if would_blur_versions else repeat
        if repeat not in _SAME_PEOPLE:
            return Repeat.OTHER_VERSION if before.isdisjoint(after) else repeat
        if before != after:
            return Repeat.OTHER_VERSION
        for version in before if len(before) > 1 else ():
            of_version = [[piece for piece in pieces if piece.version == version] for pieces in (stored, new)]
            if self._in_all(*of_version) not in _SAME_PEOPLE:
                return Repeat.OTHER_VERSION
        return repeat

    def _in_all(self, stored: Sequence[Piece], new: Sequence[Piece]) -> Repeat:
        return repeat_of(assembled(self._old, stored, self._columns), assembled(self._old, new, self._columns))

    def _outcome(self, meeting: _Meeting, export: Export) -> BatchOutcome:
        if not meeting.stored:
            self._refuse_copy_of_another_part(meeting.new)
            return "added"
        if self._part is not None and any(piece.part != self._part for piece in meeting.stored):
            return self._outcome_of_merged_part(meeting)
        if meeting.repeat is None:
            self._refuse_losing_days(meeting)
            self._refuse_replacing_by_stragglers(meeting)
            return "replaced"
        if meeting.repeat is Repeat.SAME:
            return "unchanged"
        if meeting.repeat is Repeat.MORE_LABELS:
            return "labels updated"
        # An export that repeats whole days comes from the same table, and may begin or end in the middle of a day.
        if export.repeats_stored_people and meeting.is_dated:
            if meeting.repeat is Repeat.MORE_ROWS:
                self._refuse_losing_days(meeting)
                return "added"
            if meeting.repeat is Repeat.FEWER_ROWS and export.may_cut(meeting) and not export.stands_apart(meeting):
                return "unchanged"
        raise self._clash(meeting, meeting.repeat, export)

    def _outcome_of_merged_part(self, meeting: _Meeting) -> BatchOutcome:
        if meeting.repeat in (Repeat.SAME, Repeat.FEWER_ROWS):
            return "unchanged"
        raise InputError(
            f'Nothing was changed. The part "{self._part}" of "{self._old.name}" has since been given again with '
            "others, as one, so it cannot be changed alone. Give them all together, without --part."
        )

    def _successors(self, meeting: _Meeting) -> list[Piece]:
        """The new pieces, with what must be remembered of those whose place they take."""
        stored = meeting.stored
        parts = {part for piece in stored for part in (piece.part, *piece.merged_parts) if part}
        stored_versions = {piece.version for piece in stored}
        version = version_of(stored) if len(stored_versions) == 1 else self._policy.model.version
        return [
            replace(
                piece,
                version=piece.version or version,
                files=piece.files if self._overwrite else files_of([*stored, piece]),
                merged_parts=tuple(sorted(parts - {self._part})),
            )
            for piece in meeting.new
        ]

    def _refuse_copy_of_another_part(self, new: Sequence[Piece]) -> None:
        """Refuse a part whose people are already in the batch, under another part's name or under none."""
        if not all(piece.days for piece in self._stored):
            new = self._new.pieces
        others = _without(_sharing_days(self._stored, new), self._rivals)
        hashes = {file.sha256 for file in files_of(new)}
        fingerprints = {piece.fingerprint for piece in new} - {None}
        by_part = _by_part(others)
        for part, pieces in by_part.items():
            if any(file.sha256 in hashes for file in files_of(pieces)):
                likeness, if_wrong = "came from a file with the same bytes", ""
            elif not self._overwrite and any(piece.fingerprint in fingerprints for piece in pieces):
                likeness = "has the very same times, groups and decisions"
                if_wrong = f" If they really are other people, use {flags('replace', True)}."
            elif not self._overwrite and self._has_telling_counts(pieces, new):
                likeness = f"has {_likeness(pieces, new)}"
                if_wrong = f" If they really are other people, use {flags('replace', True)}."
            else:
                continue
            stored, fix = (f'the part "{part}"', flags("part", part)) if part else ("what is stored", "no --part")
            raise InputError(
                f"Nothing was changed. {self._place(new)}, {stored} {likeness}, so its people would be counted twice. "
                f"Give the same people under the same name: {fix}. A new part must hold only rows that are not "
                f"stored.{if_wrong}"
            )
        if len(by_part) > 1 and not self._overwrite:
            self._refuse_sum_of_parts(others, new)
            self._refuse_rest_of_a_whole(others, max(by_part.values(), key=_people), new)

    def _refuse_sum_of_parts(self, stored: Sequence[Piece], new: Sequence[Piece]) -> None:
        """Refuse a whole that comes after its parts, as if it were one more."""
        if self._has_telling_counts(stored, new):
            raise InputError(
                f"Nothing was changed. {self._place(new)}, this has {_likeness(stored, new)} as the sum of "
                f"{_names(stored)}, so its people would be counted twice. If it is everyone, give it with no --part. "
                f"If they really are other people, keep the part's name and use {flags('replace', True)}."
            )

    def _refuse_rest_of_a_whole(self, stored: Sequence[Piece], whole: Sequence[Piece], new: Sequence[Piece]) -> None:
        """Refuse the last of some parts that come after their whole. The earlier ones could not be told from others."""
        earlier = _without(stored, whole)
        parts = [*earlier, *new]
        if self._has_telling_counts(whole, parts):
            raise InputError(
                f"Nothing was changed. {self._place(new)}, this and {_names(earlier)} add up to "
                f"{_likeness(whole, parts)} as {_names(whole)}, so some people seem to be counted twice already. To "
                f"count them once, give everyone together, with {flags('replace', True)} and no --part. If they "
                f"really are other people, keep the part's name and use {flags('replace', True)}."
            )

    def _has_telling_counts(self, stored: Sequence[Piece], new: Sequence[Piece]) -> bool:
        """Whether one side has all of the other's counts, and so little more that they must be the same people."""
        extra = abs(_people(new) - _people(stored))
        if extra and not are_stragglers(_people(stored), extra):
            return False
        log_chance = log_chance_of_near_counts([piece.tally for piece in new], extra)
        is_one_named_part = stored[0].part is not None and len(_by_part(stored)) == 1
        is_beyond_chance = log_chance < (NO_COINCIDENCE if is_one_named_part else UNLIKELY)
        return is_beyond_chance and self._in_all(stored, new) is not Repeat.OTHER_DATA

    def _refuse_replacing_by_stragglers(self, meeting: _Meeting) -> None:
        """A few late rows in another day's file would take the place of their whole day."""
        if not _are_late(meeting) or any(map(self._is_outdated, meeting.stored)):
            return
        piece = meeting.stored[0]
        which = piece.part if self._part else piece.days[0]
        is_all = len(meeting.stored) == len(self._stored) or len(piece.days) > 1
        raise InputError(
            f"Nothing was changed. {self._place(meeting.new)}, replacing would discard {_people(meeting.stored):,} "
            f"stored rows for {_people(meeting.new):,}. If these are late rows, add them alone with "
            f"{option('part', 'NAME')}, and without --replace. If they are everyone, first run `evenhand monitor "
            f"remove {self._old.name}{'' if is_all else ' ' + flags('part', which)}`."
        )

    def _refuse_losing_days(self, meeting: _Meeting) -> None:
        """A recommender's piece cannot be taken apart, so what replaces it must have all its days."""
        given = {day for piece in meeting.new for day in piece.days}
        lost = sorted({day for piece in meeting.stored for day in piece.days} - given)
        if given and lost:
            raise InputError(
                f'Nothing was changed. In "{self._old.name}" these days were counted together with {listing(lost, 3)}, '
                "which would be lost. Give those days too, or only days that are not stored yet."
            )

    def _place(self, new: Sequence[Piece]) -> str:
        days = {day for piece in new for day in piece.days} - {self._old.name}
        return f'Under the name "{self._old.name}"' + (f", on {min(days)}" if len(days) == 1 else "")

    def _clash(self, meeting: _Meeting, repeat: Repeat, export: Export) -> InputError:
        place = self._place(meeting.new) if meeting.is_dated else self._place([])
        if self._part is not None:
            place += f', in the part "{self._part}"'
        opening = f"Nothing was changed. {place}{',' if ',' in place else ''} the store has"
        if repeat not in _OTHER_PEOPLE:
            return InputError(f"{opening} {CONFLICTS[repeat]}.")
        before, after = _people(meeting.stored), _people(meeting.new)
        parts = sorted({piece.part for piece in meeting.stored if piece.part} - {self._part})
        held = f", with the parts {quoted(parts, 3)}" if parts else ""
        counts = f"{opening} other data: it counts {before:,}{held}, and this counts {after:,}."
        if before == after:
            counts = f"{opening} other data{held}: the totals match, at {after:,}, but decisions or groups differ."
        may_be_cut = export.may_cut(meeting) and export.first_day != export.last_day and not _are_late(meeting)
        cut_in = meeting.new[0].zone if may_be_cut and meeting.is_dated and self._part is None else None
        advice = advice_on_clash(
            repeat, before, after, is_dated=meeting.is_dated, repeated=export.repeated_days, cut_in=cut_in
        )
        return InputError(f"{counts} {advice}")


def _people(pieces: Sequence[Piece]) -> int:
    return sum(piece.tally.n for piece in pieces)


def _by_part(pieces: Sequence[Piece]) -> dict[str | None, list[Piece]]:
    by_part: dict[str | None, list[Piece]] = {}
    for piece in pieces:
        by_part.setdefault(piece.part, []).append(piece)
    return by_part


def _names(pieces: Sequence[Piece]) -> str:
    """The parts that some pieces belong to, in words."""
    return listing([f'the part "{part}"' if part else "what was added with no part" for part in _by_part(pieces)], 3)


def _likeness(stored: Sequence[Piece], new: Sequence[Piece]) -> str:
    return "the very same counts" if _people(stored) == _people(new) else "the same counts but for a few rows"


def _are_late(meeting: _Meeting) -> bool:
    """Whether the new rows of a stored day are too few to be that day."""
    return meeting.is_dated and are_stragglers(_people(meeting.stored), _people(meeting.new))


def _log_chance(pieces: Sequence[Piece]) -> float:
    return sum(log_chance_of_same_counts(piece.tally) for piece in pieces)


def _sharing_days(stored: Sequence[Piece], new: Sequence[Piece]) -> list[Piece]:
    """The stored pieces that may be of the same days as some new ones."""
    days = {day for piece in new for day in piece.days}
    return [piece for piece in stored if not days or not piece.days or not days.isdisjoint(piece.days)]


def _without(pieces: Sequence[Piece], others: Sequence[Piece]) -> list[Piece]:
    """Pieces are told apart by identity, as two may have equal counts."""
    gone = set(map(id, others))
    return [piece for piece in pieces if id(piece) not in gone]
