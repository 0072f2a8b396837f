"""What every sort of tally shares: cells by group that add up, and a stored form with its hash."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.groups import as_groups, near_twins
from evenhand.data.same import synonyms_in
from evenhand.errors import InputError
from evenhand.output import PathLike, json_text, write_text
from evenhand.parts import Json
from evenhand.result import Input, InputFile
from evenhand.stats.design import Totals

FORMAT = 2
_WHOLE_SUMS = ("rows", "n")


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Sums for each combination of some keys, and nothing about one person. A subclass says what the sums mean."""

    columns: Columns
    cells: Cells
    """Its keys start with `columns.keys`. Its sums include `rows` and `n`, the units that were counted."""
    notes: tuple[str, ...] = ()
    files: Sequence[InputFile] = ()
    account: Account = field(default_factory=Account)
    """How the rows were read, and who was left out."""

    @property
    def rows(self) -> int:
        """The input rows that were counted."""
        return int(self.cells.sums["rows"].sum())

    @property
    def n(self) -> int:
        """The people who were counted."""
        return int(self.cells.sums["n"].sum())

    @property
    def totals(self) -> Totals:
        """The people in each cell, with the design by which they were sampled."""
        return Totals.counted(self.cells.sums["n"])

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Counts):
            return NotImplemented
        return self.pool([self, other])

    def __radd__(self, zero: int) -> Self:
        return self if zero == 0 else NotImplemented  # so that sum() works

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and self._content() == other._content()

    @classmethod
    def pool(cls, tallies: Sequence[Self]) -> Self:
        """The sum of many tallies of one sort, in one step."""
        first = tallies[0]
        _refuse_unlike(tallies)
        aligned = first._aligned(tallies)
        cells = Cells.concat([tally.cells for tally in aligned])
        notes = [note for tally in tallies for note in tally.notes]
        for name, key in cells.keys.items():
            if first._holds_names(name):
                tidied, on_spellings = as_groups(name, key, cells.sums["rows"], placeholders=False)
                notes += on_spellings
                if len(tallies) > 1 and name in first.columns.plain_groups:
                    notes += near_twins(name, tidied.levels)
                    notes += filter(None, [synonyms_in(name, tidied.levels, first.columns.same_in(name))])
            else:
                tidied = key.recode(key.levels, missing_last)
            cells = cells.with_key(name, tidied)
        return replace(
            aligned[0],
            cells=cells.rollup(),
            notes=tuple(dict.fromkeys(notes)),
            files=tuple(file for tally in tallies for file in tally.files),
            account=Account.pool([tally.account for tally in tallies]),
        )

    def _aligned(self, tallies: Sequence[Self]) -> Sequence[Self]:
        """Tallies of this sort, changed so that equal keys mean the same in all."""
        return tallies

    def _holds_names(self, key: str) -> bool:
        """Whether a key's levels are names, whose spellings may differ. The others are whole numbers."""
        return key in self.columns.keys

    def _meaning(self) -> dict[str, object]:
        """The settings that decide what a cell means."""
        meaning: dict[str, object] = {}
        for name, value in self._stored_settings().items():
            is_default_direction = name.endswith("_direction") and value == "same"
            if name not in ("count", "drop_missing") and not is_default_direction:
                meaning[name] = value
        return meaning

    def as_approved(self) -> Self:
        """The part of it that approvals are bound to, which leaves out sums that earlier releases did not have."""
        return self

    def input(self) -> Input:
        """What a result that is computed from it records."""
        return Input(files=tuple(self.files), tally_sha256=self.sha256())

    def sha256(self) -> str:
        """A hash of the settings and the counts. Fractional sums are rounded, since engines add in any order."""
        cells = self._stored_cells()
        levels = [list(key.levels) for key in cells.keys.values()]
        digest = hashlib.sha256(json_text([self._stored_settings(), levels]).encode())
        for key in cells.keys.values():
            digest.update(key.codes.astype("<f8").tobytes())
        for amounts in cells.sums.values():
            is_fractional = (amounts % 1).any()
            digest.update(amounts.astype("<f4" if is_fractional else "<f8").tobytes())
        return digest.hexdigest()

    def to_dict(self) -> Json:
        """The stored form."""
        return {
            "format": FORMAT,
            "kind": "tally",
            **self._content(),
            "notes": list(self.notes),
            "files": [file.to_dict() for file in self.files],
            "account": self.account.to_dict(),
        }

    def save(self, path: PathLike) -> None:
        """Write the tally as versioned JSON."""
        write_text(path, json_text(self.to_dict()))

    def _stored_settings(self) -> Json:
        return self.columns.to_dict()

    def _stored_cells(self) -> Cells:
        return self.cells

    def _content(self) -> Json:
        """The part of the stored form that makes two tallies equal."""
        cells = self._stored_cells()
        keys = {name: key.tolist() for name, key in cells.keys.items()}
        sums = {}
        for name, amounts in cells.sums.items():
            sums[name] = amounts.astype(np.int64).tolist() if name in _WHOLE_SUMS else amounts.tolist()
        return {"columns": self._stored_settings(), "span": None, "keys": keys, "sums": sums}

    @classmethod
    def _restored(cls, saved: Json, columns: Columns, keys: Sequence[str], sums: Sequence[str]) -> Self:
        """A stored tally with the keys and sums named, not yet pooled. Damage raises a `ValueError`."""
        cells = Cells(
            {name: Factor.of(saved["keys"][name]) for name in keys},
            {name: np.array(saved["sums"][name], dtype=float) for name in sums},
        )
        _check_stored(cells)
        return cls(
            columns,
            cells,
            notes=tuple(saved["notes"]),
            files=tuple(InputFile(file["name"], file["sha256"]) for file in saved["files"]),
            account=Account() if saved["format"] == 1 else Account.from_dict(saved["account"]),
        )


def _refuse_unlike(tallies: Sequence[Counts]) -> None:
    ours = tallies[0]._meaning()
    for tally in tallies[1:]:
        theirs = tally._meaning()
        if "top" in ours and ours["top"] == theirs.get("top") and ours.get("threshold") != theirs.get("threshold"):
            raise InputError(
                f"These tallies were cut at different scores ({ours.get('threshold')} and {theirs.get('threshold')}), "
                "so their sum is not the top share of everyone. Count all the rows at once, or each part with the "
                "same threshold."
            )
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                raise InputError(
                    f"Tallies can be added only if they were counted alike, but {name} is {ours.get(name)!r} "
                    f"in one and {theirs.get(name)!r} in another. Count them with the same settings."
                )


def _check_stored(cells: Cells) -> None:
    arrays = [*(key.codes for key in cells.keys.values()), *cells.sums.values()]
    if any(len(array) != len(cells) for array in arrays):
        raise ValueError("its lists differ in length")
    for name, amounts in cells.sums.items():
        is_negative_count = name in ("n", "w", "w2") and amounts.min() < 0
        if is_negative_count or not np.isfinite(amounts).all():
            raise ValueError("a count is negative or missing")


def missing_last(level: int | None) -> tuple[bool, int]:
    """A sort key for whole numbers and None."""
    return level is None, level or 0
