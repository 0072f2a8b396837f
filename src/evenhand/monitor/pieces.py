"""The smallest things that a batch is made of, which can be added, replaced and removed one by one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenhand.data.tally import Tally
from evenhand.ranking.tallies import LogTally
from evenhand.result import InputFile


@dataclass(frozen=True)
class Piece:
    """The people of one part, one day and one version of the model, as far as a batch tells those apart."""

    tally: Tally | LogTally
    extras: Mapping[str, Tally | LogTally]
    version: str | None = None
    part: str | None = None
    """The name under which it was given as some of a batch's people."""
    days: tuple[str, ...] = ()
    """The day that a time column gave it. A recommender's piece has several, as its users are not split by day."""
    zone: str | None = None
    """The time zone that decided its days, if one did."""
    files: Sequence[InputFile] = ()
    """The files that have held its people."""
    merged_parts: tuple[str, ...] = ()
    """The parts that it took the place of, which must not be added beside it again."""
    fingerprint: str | None = None
    """A hash of a small day's times, groups and decisions, in any order, if other people would not share it."""


def version_of(pieces: Sequence[Piece]) -> str | None:
    """The version that decided, or all of them, as in "1 + 2"."""
    return " + ".join(sorted({piece.version for piece in pieces if piece.version})) or None


def files_of(pieces: Sequence[Piece]) -> tuple[InputFile, ...]:
    """Each file behind some pieces, once."""
    return tuple({file.sha256: file for piece in pieces for file in piece.files}.values())
