"""The tally: all that an audit needs to know of its rows, and nothing about one person."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evenhand.data.account import Account
from evenhand.data.cells import Cells, Factor
from evenhand.data.columns import Columns
from evenhand.data.groups import as_groups
from evenhand.errors import InputError
from evenhand.output import PathLike, json_text, stored, write_text
from evenhand.parts import Json
from evenhand.result import Input, InputFile
from evenhand.stats.bounds import Bools
from evenhand.stats.design import Totals
from evenhand.stats.means import POWERS

FORMAT = 2
DECISION, LABEL, BIN, BUCKET = "@decision", "@label", "@bin", "@bucket"
"""The keys that are not the user's own columns."""

MAX_BINS = 1000
LIST_SUMS = {
    "users": ("hit_rate", "ndcg", "recall", "completion_rate", "judged", "started"),
    "creators": ("discounted", "items", "merit"),
}
"""The two tasks of a recommender's log, whose tallies also have `BUCKET`, a hash of the user."""
REGRESSION_QUANTITIES = ("prediction", "error", "absolute", "squared")


def score_digits(low: float, high: float) -> int:
    """The decimal places of the finest grid that covers a span of scores in about `MAX_BINS` bins.

    Decimal grids nest, so that tallies can be added, and hold deciles and credit scores exactly.
    """
    width = max(high - low, abs(high) * 1e-9, 1e-9)
    return int(np.floor(np.log10(MAX_BINS / width) + 1e-9))


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Counts and sums for each combination of groups, strata, label, decision and score bin.

    Tallies add, so sites can pool their counts without sharing rows. Make one with `evenhand.tally`.

    Examples
    --------
    >>> import evenhand
    >>> site = evenhand.tally({"sex": ["f", "m"], "hired": [1, 0]}, groups="sex", decision="hired")
    >>> evenhand.audit(site + site).rows
    4
    """

    columns: Columns
    cells: Cells
    """Its sums are `rows`; `n`, the people; `w` and `w2`, their weights and squared weights; and with score
    bins `s` and `s2`, the weighted scores and squared scores."""
    span: tuple[float, float] | None = None
    """The least and greatest score, if scores are binned. `BIN` is `floor(score * 10**digits)`."""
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
        sums = self.cells.sums
        if self.columns.weight is None:
            return Totals.counted(sums["n"])
        return Totals(sums["n"], sums["w"], sums["w2"], weighted=True)

    @property
    def digits(self) -> int:
        """The decimal places of the score bins."""
        return score_digits(*self.span) if self.span else 0

    def __repr__(self) -> str:
        return f"<Tally of {self.n:,} people by {', '.join(self.columns.keys)}>"

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.pool([self, other]) if isinstance(other, Tally) else NotImplemented

    def __radd__(self, zero: int) -> "Tally":
        return self if zero == 0 else NotImplemented  # so that sum() works

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tally) and self._content() == other._content()

    @staticmethod
    def pool(tallies: Sequence["Tally"]) -> "Tally":
        """The sum of many tallies, in one step."""
        first = tallies[0]
        ours = first._meaning()
        for theirs in (tally._meaning() for tally in tallies[1:]):
            for name in ours.keys() | theirs.keys():
                if ours.get(name) != theirs.get(name):
                    raise InputError(
                        f"Tallies can be added only if they were counted alike, but {name} is {ours.get(name)!r} "
                        f"in one and {theirs.get(name)!r} in another. Count them with the same settings."
                    )
        spans = [tally.span for tally in tallies if tally.span]
        span = (min(low for low, _ in spans), max(high for _, high in spans)) if spans else None
        cells = Cells.concat([tally._coarsened(span) for tally in tallies])
        notes = [note for tally in tallies for note in tally.notes]
        for name, key in cells.keys.items():
            if name in first.columns.keys or first.columns.task == "multiclass":
                key, merged = as_groups(name, key, cells.sums["rows"], placeholders=False)
                notes += merged
            else:
                key = key.recode(key.levels, missing_last)
            cells = cells.with_key(name, key)
        files = tuple(file for tally in tallies for file in tally.files)
        account = Account.pool([tally.account for tally in tallies])
        return Tally(first.columns, cells.rollup(), span, tuple(dict.fromkeys(notes)), files, account)

    def _meaning(self) -> Json:
        """The settings that decide what a cell means."""
        settings = self.columns.to_dict() | {"score bins": self.span is not None}
        return {
            name: value
            for name, value in settings.items()
            if name not in ("count", "drop_missing") and not (name.endswith("_direction") and value == "same")
        }

    def _coarsened(self, span: tuple[float, float] | None) -> Cells:
        if span is None:
            return self.cells
        bins, step = self.cells.keys[BIN], 10 ** (self.digits - score_digits(*span))
        return self.cells.with_key(BIN, bins.recode([b if b is None else b // step for b in bins.levels]))

    def _content(self) -> Json:
        sums = {
            name: (amounts.astype(np.int64) if name in ("rows", "n") else amounts).tolist()
            for name, amounts in self.cells.sums.items()
        }
        keys = {name: key.tolist() for name, key in self.cells.keys.items()}
        return {"columns": self.columns.to_dict(), "span": self.span and list(self.span), "keys": keys, "sums": sums}

    def input(self) -> Input:
        """What a result that is computed from it records."""
        return Input(files=tuple(self.files), tally_sha256=self.sha256())

    def has_label(self, cells: Cells | None = None) -> Bools:
        """Which cells hold people with a label. For regression, `LABEL` says only that."""
        key = (self.cells if cells is None else cells).keys[LABEL]
        return key.flags(bool if self.columns.task == "regression" else lambda label: label is not None)

    def without_scores(self) -> "Tally":
        """The same counts, less the score bins."""
        cells = self.cells.rollup(name for name in self.cells.keys if name != BIN)
        return replace(
            self,
            span=None,
            cells=Cells(cells.keys, {name: cells.sums[name] for name in sum_names(self.columns, False)}),
        )

    def sha256(self) -> str:
        """A hash of the settings and the counts. Fractional sums are rounded, since engines add in any order."""
        digest = hashlib.sha256(
            json_text([self.columns.to_dict(), [list(k.levels) for k in self.cells.keys.values()]]).encode()
        )
        for array in [*(key.codes for key in self.cells.keys.values()), *self.cells.sums.values()]:
            digest.update(array.astype("<f4" if array.dtype.kind == "f" and (array % 1).any() else "<f8").tobytes())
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

    @classmethod
    def from_dict(cls, saved: Json) -> "Tally":
        """Rebuild a tally from what `to_dict` gave."""
        task = saved["columns"].get("task")
        columns = replace(Columns.of(**saved["columns"] | {"task": None if task in LIST_SUMS else task}), task=task)
        span = saved["span"] and (float(saved["span"][0]), float(saved["span"][1]))
        sums = {name: np.array(saved["sums"][name], dtype=float) for name in sum_names(columns, span is not None)}
        names = [*columns.keys, DECISION, LABEL, *[BIN] * (span is not None), *[BUCKET] * (task in LIST_SUMS)]
        keys = {name: Factor.of(saved["keys"][name]) for name in names}
        if {len(key.codes) for key in keys.values()} | set(map(len, sums.values())) != {len(sums["n"])}:
            raise ValueError("its lists differ in length")
        if not all(np.isfinite(v).all() for v in sums.values()) or min(sums[k].min() for k in ("n", "w", "w2")) < 0:
            raise ValueError("a count is negative or missing")
        if not task and not ({*keys[DECISION].levels} <= {0, 1} and {*keys[LABEL].levels} <= {0, 1, None}):
            raise ValueError("an outcome is not 0 or 1")
        files = tuple(InputFile(file["name"], file["sha256"]) for file in saved["files"])
        account = Account() if saved["format"] == 1 else Account.from_dict(saved["account"])
        return cls.pool([cls(columns, Cells(keys, sums), span, tuple(saved["notes"]), files, account)])

    @classmethod
    def load(cls, path: PathLike) -> "Tally":
        """Read a tally that `save` wrote."""
        with stored(path, ["tally"], FORMAT, "tally") as saved:
            return cls.from_dict(saved)


def sum_names(columns: Columns, scored: bool) -> list[str]:
    """The sums that a tally holds."""
    if columns.task in LIST_SUMS:
        return ["rows", "n", "w", "w2", *LIST_SUMS[columns.task]]
    if columns.task == "regression":
        quantities = REGRESSION_QUANTITIES if columns.label else REGRESSION_QUANTITIES[:1]
        return ["rows", "n", "w", "w2", *(f"{name} {power}" for name in quantities for power in POWERS)]
    return ["rows", "n", "w", "w2", *(["s", "s2"] if scored else [])]


def missing_last(level: int | None) -> tuple[bool, int]:
    """A sort key for whole numbers and None."""
    return level is None, level or 0
